"""What a kernel does without φ equals what linear methods do with it."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from sklearn import linear_model, neighbors

import mercer
from mercer import GaussianFeatureMap, PolynomialFeatureMap, check_mercer
from mercer.kernels import RBF, Polynomial, Sigmoid

POLYNOMIALS = [(2, 1.0, 1.0), (2, 1.0, 0.0), (3, 0.4, 2.0), (1, 2.0, 0.5)]


@pytest.mark.parametrize(("degree", "gamma", "coef0"), POLYNOMIALS)
class TestPolynomial:
    @pytest.fixture
    def phi(self, degree, gamma, coef0, problem):
        return PolynomialFeatureMap(degree, gamma, coef0).fit(problem[0]).transform

    def test_inner_products_are_kernel_values(self, degree, gamma, coef0, phi, problem):
        X, _, Q = problem
        assert_allclose(phi(Q) @ phi(X).T, (gamma * Q @ X.T + coef0) ** degree, rtol=1e-12)

    def test_dual_ridge_is_primal_ridge(self, degree, gamma, coef0, phi, problem):
        X, y, Q = problem
        kernel = Polynomial(degree, gamma, coef0)
        dual = mercer.KernelRidge(kernel=kernel, solver="cholesky").fit(X, y)
        primal = linear_model.Ridge(fit_intercept=False).fit(phi(X), y)
        assert_allclose(dual.predict(Q), primal.predict(phi(Q)), atol=1e-9)
        assert_allclose(phi(X).T @ dual.dual_coef_, primal.coef_, atol=1e-9)

    def test_kernel_neighbors_are_euclidean_ones(self, degree, gamma, coef0, phi, problem):
        X, _, Q = problem
        ours = mercer.NearestNeighbors(metric="kernel", kernel=Polynomial(degree, gamma, coef0))
        euclidean = neighbors.NearestNeighbors().fit(phi(X))
        assert_allclose(ours.fit(X).kneighbors(Q), euclidean.kneighbors(phi(Q)), atol=1e-9)


def test_each_feature_is_named_by_its_monomial():
    frame = pd.DataFrame({"a": [2.0], "b": [3.0], "c": [5.0]})
    phi = PolynomialFeatureMap(2).set_output(transform="pandas").fit_transform(frame).iloc[0]
    assert len(phi) == 10
    assert_allclose(phi[["1", "b", "c^2", "a b"]], [1, 3 * 2**0.5, 25, 6 * 2**0.5])


def test_the_gaussian_series_converges_to_the_kernel(rng):
    X = rng.uniform(-1, 1, (20, 2))
    maps = (GaussianFeatureMap(0.5, order).fit_transform(X) for order in (2, 6, 10, 18))
    errors = [np.abs(phi @ phi.T - RBF(0.5)(X)).max() for phi in maps]
    assert errors == sorted(errors, reverse=True)
    assert errors[-1] < 1e-12


def test_a_map_too_large_to_hold_is_refused_with_its_size():
    with pytest.raises(ValueError, match="80931145 terms"):
        PolynomialFeatureMap(3).fit(np.ones((1, 784)))
    with pytest.raises(MemoryError, match="1000 × 66"):
        PolynomialFeatureMap(memory_limit="100kB").fit_transform(np.ones((1000, 10)))


@pytest.mark.parametrize("dtype", [np.float32, np.float64])
@pytest.mark.parametrize("name", ["linear", "poly", "rbf", "matern", "cosine", "chi2", "tanimoto"])
def test_mercer_kernels_pass_despite_rounding(name, dtype, problem):
    X = problem[0].astype(dtype)
    assert check_mercer(X, kernel=name)
    check = check_mercer(mercer.pairwise_kernels(X, metric=name))
    assert check
    assert check.witness is None


@pytest.mark.parametrize("kernel", [Sigmoid(1, -1), lambda A, B: np.tanh(A @ B.T - 1)])
def test_an_indefinite_kernel_is_refuted_by_a_witness(kernel, rng):
    X = rng.normal(size=(25, 3))
    K, check = kernel(X, X), check_mercer(X, kernel=kernel)
    assert not check
    assert check.min_eigenvalue == pytest.approx(np.linalg.eigvalsh(K)[0])
    assert check.witness @ K @ check.witness == pytest.approx(check.min_eigenvalue)


def test_an_indefinite_kernel_defines_no_distance(problem):
    with pytest.raises(ValueError, match="not a Mercer kernel"):
        mercer.NearestNeighbors(metric="kernel", kernel="sigmoid").fit(problem[0])


def test_an_asymmetric_matrix_fails():
    check = check_mercer([[2, 1], [0, 2]])
    assert_array_equal([bool(check), check.symmetric, check.asymmetry], [False, False, 1])
