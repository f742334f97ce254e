"""Exact Gaussian processes, against scikit-learn's and against the formulas."""

import pickle

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from sklearn import gaussian_process
from sklearn.exceptions import ConvergenceWarning
from sklearn.gaussian_process.kernels import (
    RBF,
    ConstantKernel,
    DotProduct,
    ExpSineSquared,
    Matern,
    PairwiseKernel,
    RationalQuadratic,
    WhiteKernel,
)

import mercer
from mercer import GaussianProcessRegressor

SCALES = [1.0, 2.0, 0.7, 3.0, 1.5]
ON_THE_ENGINE = [
    RBF(1.3),
    RBF(SCALES, "fixed") + WhiteKernel(0.2),
    *(2.0 * Matern(SCALES, nu=nu) for nu in (0.5, 1.5, 2.5, np.inf)),
    RationalQuadratic(1.2, 0.7),
    ExpSineSquared(3.0, 40.0),
    DotProduct(0.5) ** 2 + 0.3,
    DotProduct(0, "fixed") * ConstantKernel(0.5, "fixed") + Matern(),
    (RBF(2.0) + WhiteKernel(0.1)) * (DotProduct() + 0.5 * RationalQuadratic()) + WhiteKernel(0.3),
    (3.0 * RBF(SCALES) * RationalQuadratic(2.0)) ** 0.5,
    (Matern(2.0) + WhiteKernel(0.1)) ** 2,
]
IN_PYTHON = [Matern(1.5, nu=2.5) ** 0.5 + WhiteKernel(), 2.0 * PairwiseKernel(0.3, metric="rbf")]


@pytest.mark.parametrize("targets", [1, 2])
@pytest.mark.parametrize("kernel", ON_THE_ENGINE + IN_PYTHON, ids=str)
def test_it_equals_scikit_learns_at_fixed_hyperparameters(kernel, targets, problem, rng):
    X, y, Q = problem
    y = y if targets == 1 else np.c_[y, 1e3 * X[:, 2]]
    options = {"alpha": rng.uniform(0.1, 0.3, len(X)), "optimizer": None, "normalize_y": True}
    ours = GaussianProcessRegressor(kernel, **options).fit(X, y)
    theirs = gaussian_process.GaussianProcessRegressor(kernel, **options).fit(X, y)
    assert (ours._objects is None) == any(kernel is own for own in ON_THE_ENGINE)
    for name in ("X_train_", "y_train_", "L_", "alpha_", "log_marginal_likelihood_value_"):
        assert_allclose(getattr(ours, name), getattr(theirs, name), rtol=1e-8, atol=1e-9)
    queries = np.r_[Q, X[:3]]
    for asked in ({"return_std": True}, {"return_cov": True}):
        for found, wanted in zip(
            ours.predict(queries, **asked), theirs.predict(queries, **asked), strict=True
        ):
            assert_allclose(found, wanted, rtol=0, atol=1e-8 * abs(wanted).max(), strict=True)
    theta = kernel.theta + rng.uniform(-0.2, 0.2, kernel.n_dims)
    found, wanted = (model.log_marginal_likelihood(theta, True) for model in (ours, theirs))
    assert_allclose(np.r_[found], np.r_[wanted], rtol=1e-7, atol=1e-5)


@pytest.mark.parametrize("kernel", ON_THE_ENGINE, ids=str)
def test_other_estimators_run_scikit_learns_kernels_on_the_engine(kernel, problem, tmp_path):
    X, y, Q = problem
    model = mercer.KernelRidge(kernel=kernel).fit(X, y)
    assert_allclose(
        model.predict(Q),
        kernel(Q, X) @ np.linalg.solve(kernel(X, X) + np.eye(len(X)), y),
        atol=1e-8,
    )
    model.save(tmp_path / "m")
    assert mercer.load(tmp_path / "m").kernel == kernel


def universal_kriging(kernel, noise, basis, X, y, Q):
    """The restricted likelihood, the mean and the covariance, by the formulas."""
    A, H, cross = kernel(X) + noise * np.eye(len(X)), basis(X), kernel(X, Q)
    inverse = np.linalg.inv(A)
    information = H.T @ inverse @ H
    beta, left = np.linalg.solve(information, H.T @ inverse @ y), basis(Q) - cross.T @ inverse @ H
    a = inverse @ (y - H @ beta)
    logs = np.linalg.slogdet(A)[1] + np.linalg.slogdet(information)[1]
    likelihood = -(y @ a + logs + (len(X) - H.shape[1]) * np.log(2 * np.pi)) / 2
    covariance = kernel(Q) - cross.T @ inverse @ cross + left @ np.linalg.solve(information, left.T)
    return likelihood, basis(Q) @ beta + cross.T @ a, covariance


BASES = {"constant": lambda X: np.ones((len(X), 1)), "linear": lambda X: np.c_[np.ones(len(X)), X]}
SMOOTH = 2.0 * Matern(SCALES, nu=2.5) + WhiteKernel(0.05)


@pytest.mark.parametrize("trend", BASES)
def test_a_trend_is_integrated_out(trend, problem):
    X, y, Q = problem
    model = GaussianProcessRegressor(SMOOTH, alpha=0.02, optimizer=None, trend=trend).fit(
        X, y + 100
    )
    likelihood, mean, covariance = universal_kriging(SMOOTH, 0.02, BASES[trend], X, y + 100, 2 * Q)
    assert_allclose(model.log_marginal_likelihood(), likelihood, rtol=1e-9)
    assert_allclose(model.predict(2 * Q), mean, rtol=1e-10)
    assert_allclose(model.predict(2 * Q, return_cov=True)[1], covariance, atol=1e-9)
    radii = 1.6448536269514722 * np.sqrt(covariance.diagonal() + 0.02)
    assert_allclose(model.predict_interval(2 * Q), (mean - radii, mean + radii), rtol=1e-10)
    why = model.explain(2 * Q[:1], top=None)[0]
    assert_allclose([why.value, why.intercept + why.contributions.sum()], mean[0], rtol=1e-10)


@pytest.mark.parametrize("method", [{}, {"n_neighbors": 8}, {"n_centers": 15}], ids=str)
@pytest.mark.parametrize("trend", [None, *BASES])
def test_gradients_are_the_slopes_of_the_values(trend, method, problem):
    X, y, Q = problem
    kernel = SMOOTH + 0.1 * DotProduct() * RationalQuadratic() + ExpSineSquared(3.0, 40.0) * RBF()
    model = GaussianProcessRegressor(
        kernel, optimizer=None, normalize_y=True, trend=trend, **method
    )
    model.fit(X, np.c_[y, 50 * X[:, 1] ** 2])

    def slopes(function, at):
        steps = 1e-6 * np.eye(at.shape[-1])
        return [(np.array(function(at + step)) - function(at - step)) / 2e-6 for step in steps]

    wanted = np.moveaxis(slopes(lambda rows: model.predict(rows, return_std=True), Q), 0, 2)
    assert_allclose(model.predict_gradient(Q, return_std=True), wanted, rtol=1e-4, atol=1e-4)
    found = model.log_marginal_likelihood(kernel.theta, eval_gradient=True)[1]
    assert_allclose(
        found, slopes(model.log_marginal_likelihood, kernel.theta), rtol=1e-4, atol=1e-4
    )


@pytest.mark.filterwarnings("ignore:The optimal value found")
@pytest.mark.parametrize("kernel", [SMOOTH, IN_PYTHON[0]], ids=str)
def test_learning_reaches_scikit_learns_optimum_within_the_bounds(kernel, problem):
    X, y, _ = problem
    kernel = kernel * ConstantKernel(1.0, "fixed") + ConstantKernel(2.0, (1.5, 3))
    options = {"normalize_y": True, "n_restarts_optimizer": 1, "random_state": 0}
    ours = GaussianProcessRegressor(kernel, **options).fit(X, y)
    theirs = gaussian_process.GaussianProcessRegressor(kernel, **options).fit(X, y)
    assert ours.log_marginal_likelihood() > theirs.log_marginal_likelihood() - 1e-3
    assert ours.kernel_.k1.k2.constant_value == 1
    assert 1.5 - 1e-9 <= ours.kernel_.k2.constant_value <= 3


@pytest.mark.filterwarnings("ignore:The optimal value found")
def test_mercers_own_kernels_are_learned_to_the_same_optimum(problem):
    X, y, _ = problem
    own = 1.0 * mercer.kernels.Matern(2.5, length_scale=1.0) + 0.1 * mercer.kernels.White()
    ours = GaussianProcessRegressor(own).fit(X, y)
    other = GaussianProcessRegressor(1.0 * Matern(nu=2.5) + WhiteKernel(0.1)).fit(X, y)
    assert_allclose(ours.log_marginal_likelihood(), other.log_marginal_likelihood(), atol=1e-2)
    assert_allclose(
        ours.kernel_.k1.kernel.length_scale, other.kernel_.k1.k2.length_scale, rtol=0.05
    )


@pytest.mark.parametrize("trend", [None, "linear"])
def test_added_rows_give_the_model_of_all_the_rows(trend, problem):
    X, y, Q = problem
    alpha = np.linspace(0.01, 0.1, len(X))
    options = {"kernel": SMOOTH, "optimizer": None, "trend": trend}
    whole = GaussianProcessRegressor(alpha=alpha, **options).fit(X, y)
    model = GaussianProcessRegressor(alpha=alpha[:30], **options).partial_fit(X[:30], y[:30])
    with pytest.raises(ValueError, match="give the new rows' too"):
        model.partial_fit(X[30:], y[30:])
    for part in (slice(30, 31), slice(31, None)):
        model.partial_fit(X[part], y[part], alpha=alpha[part])
    assert_allclose(
        model.predict(Q, return_std=True), whole.predict(Q, return_std=True), atol=1e-10
    )
    assert_allclose(model.log_marginal_likelihood(), whole.log_marginal_likelihood())


@pytest.mark.parametrize("kernel", [SMOOTH, "auto"], ids=str)
def test_a_saved_or_pickled_model_is_whole(kernel, problem, tmp_path):
    X, y, Q = problem
    model = GaussianProcessRegressor(
        kernel, optimizer="fmin_l_bfgs_b" if kernel == "auto" else None
    ).fit(X, y)
    model.save(tmp_path / "m")
    for again in (mercer.load(tmp_path / "m"), pickle.loads(pickle.dumps(model))):
        assert again.kernel_ == model.kernel_
        assert_array_equal(again.predict_interval(Q), model.predict_interval(Q))
        assert_allclose(
            again.log_marginal_likelihood(again.kernel_.theta), model.log_marginal_likelihood()
        )


def test_samples_have_the_mean_and_the_covariance_of_the_prior_and_the_posterior(problem):
    X, y, Q = problem
    model = GaussianProcessRegressor(SMOOTH, optimizer=None)
    assert_allclose(np.cov(model.sample_y(Q[:4], 20_000)), SMOOTH(Q[:4]), atol=0.08)
    mean, covariance = model.fit(X, y).predict(Q[:4], return_cov=True)
    draws = model.sample_y(Q[:4], 20_000)
    assert_allclose(draws.mean(axis=1), mean, atol=0.03)
    assert_allclose(np.cov(draws), covariance, atol=0.03)


def test_jitter_is_reported_and_variances_stay_at_zero_or_above():
    X = np.repeat(np.linspace(0, 1, 20), 2)[:, None]
    with pytest.warns(ConvergenceWarning, match="a jitter of"):
        model = GaussianProcessRegressor(RBF(), alpha=0, optimizer=None).fit(X, np.sin(X[:, 0]))
    mean, std = model.predict(X, return_std=True)
    assert_allclose(mean, np.sin(X[:, 0]), atol=1e-5)
    assert 0 <= std.min() <= std.max() < 1e-4
    assert model.predict(X, return_cov=True)[1].diagonal().min() >= 0


@pytest.mark.parametrize(
    ("options", "error", "message"),
    [
        ({"alpha": -1}, ValueError, "alpha must be finite"),
        ({"alpha": [1, 2]}, ValueError, "same number of entries"),
        ({"kernel": "rbf"}, ValueError, "kernel must be 'auto'"),
        ({"kernel": "auto", "optimizer": None}, ValueError, "always learned"),
        ({"kernel": RBF([1, 2])}, ValueError, "5 features but 2 length scales"),
        ({"kernel": IN_PYTHON[0], "n_neighbors": 3}, ValueError, "needs the rows themselves"),
        ({"kernel": mercer.kernels.Sigmoid(5, -9)}, ValueError, "not positive definite"),
        ({"n_neighbors": 3, "n_centers": 3}, ValueError, "n_neighbors cannot be combined"),
        ({"trend": "cubic"}, ValueError, "trend='cubic' is not supported"),
        ({"device": "cuda"}, ValueError, "does not support device"),
        ({"memory_limit": 20_000}, MemoryError, "no neighbors or centers"),
    ],
    ids=str,
)
def test_what_cannot_be_done_is_refused_by_name(options, error, message, problem):
    with pytest.raises(error, match=message):
        GaussianProcessRegressor(**options).fit(*problem[:2])


@pytest.mark.parametrize("fit_intercept", [False, True])
def test_ridge_gives_the_same_deviations_from_its_factor_as_from_solving(fit_intercept, rng):
    X, Q = rng.normal(size=(900, 3)), rng.normal(size=(5, 3))
    model = mercer.KernelRidge([0.1, 1], kernel="rbf", fit_intercept=fit_intercept)
    model.fit(X, X[:, :2], rng.uniform(1, 3, 900))
    # The factor takes 6.5 MB.
    solved = model.set_params(memory_limit="6MB").predict(Q, return_std=True)[1]
    factored = model.set_params(memory_limit=None).predict(Q, return_std=True)[1]
    assert_allclose(factored, solved, rtol=1e-6)
    assert_array_equal(
        model.set_params(memory_limit="1MB").predict(Q, return_std=True)[1], factored
    )


def test_a_search_on_many_noisy_rows_gets_the_exact_value_and_a_close_gradient(rng):
    X = rng.uniform(0, 300, (1000, 1))
    kernel, seen = 1e-30 * Matern(0.7) + WhiteKernel(1e-32), []

    def optimizer(loss, theta, bounds):
        seen.append(loss(theta))
        return theta, 0

    model = GaussianProcessRegressor(kernel, alpha=0, optimizer=optimizer)
    model.fit(X, 1e-15 * np.sin(X[:, 0]))
    value, gradient = model.log_marginal_likelihood(kernel.theta, eval_gradient=True)
    assert_allclose(-seen[0][0], value, rtol=1e-13)
    assert_allclose(-seen[0][1], gradient, atol=1e-4 * abs(gradient).max())
