"""The approximations of a Gaussian process, and its automatic kernel."""

import numpy as np
import pytest
from numpy.testing import assert_allclose
from sklearn.gaussian_process.kernels import Matern, WhiteKernel

from mercer import GaussianProcessRegressor

KERNEL = 2.0 * Matern([0.2, 0.3]) + WhiteKernel(0.04)


def field(seed, rows):
    """Rows with a hole and their targets, and new rows and theirs, from a process of `KERNEL`."""
    rng = np.random.default_rng(seed)
    X = rng.random((rows + 300, 2))
    y = np.linalg.cholesky(KERNEL(X)) @ rng.normal(size=len(X))
    kept = 300 + np.flatnonzero(np.linalg.norm(X[300:] - 0.5, axis=1) > 0.2)
    return X[kept], y[kept], X[:300], y[:300]


@pytest.mark.parametrize("trend", [None, "linear"])
@pytest.mark.parametrize("method", ["n_neighbors", "n_centers"])
def test_an_approximation_that_keeps_every_row_is_exact(method, trend):
    X, y, Q, _ = field(0, 50)
    exact, whole = (
        GaussianProcessRegressor(KERNEL, optimizer=None, trend=trend, **own).fit(X, y)
        for own in ({}, {method: len(X)})
    )
    found, wanted = (model.log_marginal_likelihood(KERNEL.theta, True) for model in (whole, exact))
    assert_allclose(np.r_[found], np.r_[wanted], atol=1e-5)
    for asked in ({"return_std": True}, {"return_cov": True}):
        for found, wanted in zip(
            whole.predict(Q[:9], **asked), exact.predict(Q[:9], **asked), strict=True
        ):
            assert_allclose(found, wanted, atol=1e-6)


@pytest.mark.parametrize(
    ("method", "gap"), [({"n_neighbors": 30}, 5), ({"n_centers": 800}, 5)], ids=str
)
def test_an_approximation_is_close_even_in_a_hole(method, gap):
    X, y, Q, _ = field(1, 1200)
    exact, near = (
        GaussianProcessRegressor(KERNEL, optimizer=None, **own).fit(X, y) for own in ({}, method)
    )
    assert abs(near.log_marginal_likelihood() - exact.log_marginal_likelihood()) < gap
    (mean, std), (right_mean, right_std) = (m.predict(Q, return_std=True) for m in (near, exact))
    assert_allclose(std, right_std, rtol=0.1)
    assert (abs(mean - right_mean) < 0.2 * right_std).all()
    covariance = near.predict(Q[:40], return_cov=True)[1]
    assert_allclose(covariance.diagonal(), std[:40] ** 2, rtol=1e-7)
    assert np.linalg.eigvalsh(covariance).min() > 0


def test_the_automatic_kernel_recovers_a_field_in_any_units():
    X, y, Q, truth = field(2, 1200)
    units, shift = np.array([3e6, 2e-7]), np.array([5e7, 0])
    model = GaussianProcessRegressor("auto").fit(X * units + shift, 1e-6 * y + 1)
    lower, upper = (np.array(model.predict_interval(Q * units + shift)) - 1) * 1e6
    assert 0.85 < np.mean((lower < truth) & (truth < upper)) < 0.95
    signal, noise = model.kernel_.k1.k2, model.kernel_.k2.noise_level
    assert signal.nu == 1.5
    assert_allclose(signal.length_scale / units, [0.2, 0.3], rtol=0.5)
    assert_allclose(noise * y.var(), 0.04, rtol=0.2)


def test_the_automatic_kernel_approximates_what_memory_cannot_hold():
    X, y, Q, _ = field(3, 2000)
    best = GaussianProcessRegressor(KERNEL, optimizer=None).fit(X, y).predict(Q, return_std=True)
    model = GaussianProcessRegressor("auto", memory_limit="20MB").fit(X, y)
    assert model.fit_report_.solver == "vecchia"
    mean, std = model.predict(Q, return_std=True)
    assert np.mean(abs(mean - best[0]) / best[1]) < 0.1
    assert_allclose(std, best[1], rtol=0.2)


def test_the_automatic_kernel_interpolates_a_few_exact_values(rng):
    def branin(X):
        a, b = X.T
        return (b - 0.1292 * a**2 + 1.5915 * a - 6) ** 2 + 9.6021 * np.cos(a) + 10

    X, Q = (rng.uniform([-5, 0], [10, 15], (count, 2)) for count in (50, 200))
    model = GaussianProcessRegressor("auto").fit(X, branin(X))
    assert_allclose(model.predict(X), branin(X), atol=0.02)
    assert np.median(abs(model.predict(Q) - branin(Q))) < 0.1


@pytest.mark.parametrize(
    ("X", "y"),
    [
        ([[3.0, 1.0]], [7.0]),
        ([[0.0], [1.0], [2.0]], [0.1] * 3),
        ([[5.0]] * 4, [1.0, 2.0, 3.0, 2.0]),
        ([[0.0, 4.0], [1.0, 4.0], [2.0, 4.0]] * 20, [1.0, 3.0, 2.0] * 20),
    ],
    ids=["one row", "a constant target", "one place", "copies with no noise"],
)
def test_the_automatic_kernel_takes_degenerate_data(X, y):
    mean, std = GaussianProcessRegressor("auto").fit(X, y).predict(X, return_std=True)
    same = (np.array(X)[:, None] == X).all(axis=2)
    assert_allclose(mean, same @ y / same.sum(axis=1), atol=1e-4)
    assert np.isfinite(std).all()
