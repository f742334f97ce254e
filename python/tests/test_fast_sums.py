"""Sums in less than n² time, and the models that use them, against direct sums."""

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy.spatial.distance import cdist
from scipy.special import expit

import mercer
from mercer.kernels import RBF, Matern

ROWS = 16_000
KERNEL = Matern(1.5, length_scale=0.3)


def matern(A, B):
    r = np.sqrt(3) * cdist(A, B) / 0.3
    return (1 + r) * np.exp(-r)


@pytest.fixture(scope="module")
def field():
    """Points of the unit square, and a smooth function of them with noise."""
    random = np.random.default_rng(0)
    X = random.uniform(size=(ROWS, 2))
    return X, np.sin(6 * X[:, 0]) * np.cos(4 * X[:, 1]) + 0.3 * random.normal(size=ROWS)


@pytest.mark.parametrize("rtol", [1e-2, 1e-6, 1e-11])
@pytest.mark.parametrize("dtype", [np.float32, np.float64])
def test_a_product_is_within_rtol(field, rtol, dtype):
    X, V = field[0].astype(dtype), np.c_[field[1], np.ones(ROWS)].astype(dtype)
    found, K = mercer.kernel_matmul(X, X, V, KERNEL, rtol=rtol), matern(X[::80], X)
    errors = np.linalg.norm(found[::80] - K @ V, axis=0)
    assert (errors <= rtol * np.linalg.norm(K @ abs(V), axis=0)).all()
    assert found.dtype == (dtype if rtol >= 1e-6 else np.float64)
    if rtol == 1e-2:
        assert errors[1] > 1e-6 * np.linalg.norm(K.sum(axis=1)), "the sums were direct"


def test_a_tolerance_at_rounding_gives_direct_sums(field):
    X, y = field[0][:4000], field[1][:4000]
    exact = mercer.kernel_matmul(X, X, y, KERNEL)
    assert_array_equal(mercer.kernel_matmul(X, X, y, KERNEL, rtol=0), exact)
    assert_allclose(exact[:50], matern(X[:50], X) @ y, rtol=0, atol=1e-11)


def test_without_rtol_even_tiny_float32_sums_keep_their_digits(field):
    Z = field[0].astype(np.float32)
    X = np.r_[Z, 2 * Z[:500]]
    found = mercer.kernel_matmul(X, Z, np.ones(ROWS, np.float32), RBF(30))[-500:]
    exact = np.exp(-30 * cdist(X[-500:], Z, "sqeuclidean")).sum(axis=1)
    assert exact.min() < 1e-15
    assert_allclose(found, exact, rtol=1e-5)


@pytest.mark.parametrize("rtol", [-1e-6, np.nan, "small"])
def test_a_wrong_rtol_is_refused(rtol):
    with pytest.raises(ValueError, match="rtol must be"):
        mercer.kernel_matmul([[0]], [[0]], [1], rtol=rtol)


@pytest.mark.parametrize(
    ("kernel", "preconditioner"), [(KERNEL, "Vecchia"), (RBF(length_scale=0.3), "of rank")]
)
def test_ridge_meets_its_optimality_conditions(field, kernel, preconditioner):
    (X, y), weights = field, 1.0 + np.arange(ROWS) % 3
    model = mercer.KernelRidge(0.003, kernel=kernel, fit_intercept=True).fit(X, y, weights)
    assert model.fit_report_.converged
    assert "multipole" in model.fit_report_.reason
    assert preconditioner in model.fit_report_.reason
    some, a = slice(7, None, 53), model.dual_coef_
    fitted = kernel(X[some], X) @ a + model.intercept_
    residual = (y[some] - fitted - 0.003 * a[some] / weights[some]) * np.sqrt(weights[some])
    assert np.linalg.norm(residual) < 2e-6 * np.linalg.norm(y[some] * np.sqrt(weights[some]))
    assert_allclose(model.predict(X)[some], fitted, rtol=0, atol=1e-9 * y.std())


def test_logistic_regression_meets_its_optimality_conditions(field):
    X, labels = field[0], field[1] > 0
    model = mercer.KernelLogisticRegression(kernel=KERNEL, tol=1e-7).fit(X, labels)
    assert model.fit_report_.converged
    scores = matern(X[::80], X) @ model.dual_coef_ + model.intercept_
    assert_allclose(model.dual_coef_[::80], labels[::80] - expit(scores), rtol=0, atol=1e-4)


def test_principal_components_are_eigenvectors(field):
    model = mercer.KernelPCA(3, kernel=KERNEL).fit(field[0])
    assert model.fit_report_.converged
    vectors = model.eigenvectors_
    images = matern(field[0][::80], field[0]) @ vectors
    # The matrix is centered, which shifts each image by a constant.
    shifts = images - vectors[::80] * model.eigenvalues_
    assert np.ptp(shifts, axis=0).max() < 1e-8 * abs(images).max()


def test_cross_validation_matches_separate_fits(field):
    X, y = field[0][:9000], field[1][:9000]
    tuned = mercer.KernelRidgeCV([0.1, 10], None, kernel=KERNEL, cv=3).fit(X, y)
    for at, alpha in enumerate([0.1, 10]):
        model = mercer.KernelRidge(alpha, kernel=KERNEL, fit_intercept=True).fit(X[3000:], y[3000:])
        wanted = model.score(X[:3000], y[:3000])
        assert tuned.cv_results_["split0_test_score"][at] == pytest.approx(wanted, abs=1e-4)


def test_a_plan_that_does_not_fit_in_memory_gives_way_to_direct_sums(field):
    X, y = field[0][:6000], field[1][:6000]
    tight = mercer.kernel_matmul(X, X, y, KERNEL, rtol=1e-2, memory_limit="600kB")
    assert_array_equal(tight, mercer.kernel_matmul(X, X, y, KERNEL))
