"""Kernel ridge against scikit-learn, and on the inputs that break solvers."""

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse
from sklearn import gaussian_process, kernel_ridge, linear_model
from sklearn.exceptions import ConvergenceWarning

from mercer import KernelRidge, KernelRidgeClassifier
from mercer.kernels import RBF


@pytest.mark.filterwarnings("ignore:Singular matrix")
@pytest.mark.parametrize("container", [np.asarray, sparse.csr_matrix])
@pytest.mark.parametrize("weighted", [False, True])
@pytest.mark.parametrize("solver", ["auto", "cholesky", "cg"])
@pytest.mark.parametrize(
    "kernel", ["linear", "poly", "rbf", "laplacian", "sigmoid", "cosine", "chi2"]
)
def test_matches_scikit_learn(kernel, solver, weighted, container, problem, rng):
    X, y, Q = problem
    weights = rng.uniform(0.2, 3, len(X)) if weighted else None
    options = {"alpha": 0.3, "kernel": kernel, "gamma": 0.4 if kernel == "chi2" else None}
    theirs = kernel_ridge.KernelRidge(**options).fit(X, y, weights)
    ours = KernelRidge(solver=solver, **options).fit(container(X), y, weights)
    assert_allclose(ours.predict(container(Q)), theirs.predict(Q), atol=1e-8)
    assert_allclose(ours.dual_coef_, theirs.dual_coef_, atol=1e-8)
    assert ours.fit_report_.converged


def test_each_of_more_targets_than_rows_has_its_own_alpha(rng):
    X, Y, alphas = rng.normal(size=(5, 8)), rng.normal(size=(5, 12)), rng.uniform(0.1, 2, 12)
    theirs = kernel_ridge.KernelRidge(alphas, kernel="rbf").fit(X, Y)
    assert_allclose(KernelRidge(alphas, kernel="rbf").fit(X, Y).predict(X), theirs.predict(X))


@pytest.mark.parametrize("targets", [(), (2,)], ids=str)
def test_the_linear_kernel_with_an_intercept_is_ridge(targets, problem, rng):
    X, y, weights = problem[0], rng.normal(size=(60, *targets)), rng.uniform(0.2, 3, 60)
    ours = KernelRidge(0.3, fit_intercept=True).fit(X, y, weights)
    theirs = linear_model.Ridge(0.3).fit(X, y, weights)
    for name in ("coef_", "intercept_"):
        assert getattr(ours, name).shape == getattr(theirs, name).shape
        assert_allclose(getattr(ours, name), getattr(theirs, name))
    assert not hasattr(ours.set_params(kernel="rbf").fit(X, y), "coef_")


@pytest.mark.parametrize("classes", [2, 3])
@pytest.mark.parametrize("class_weight", [None, "balanced", {0: 4.0}], ids=str)
def test_the_linear_classifier_is_ridge_classifier(class_weight, classes, problem, labels):
    (X, _, Q), y = problem, np.minimum(labels, classes - 1)
    ours = KernelRidgeClassifier(kernel="linear", class_weight=class_weight).fit(X, y)
    theirs = linear_model.RidgeClassifier(class_weight=class_weight).fit(X, y)
    assert_allclose(ours.decision_function(Q), theirs.decision_function(Q))
    assert_allclose(Q @ ours.coef_.T + ours.intercept_, ours.decision_function(Q).reshape(25, -1))
    assert_array_equal(ours.predict(Q), theirs.predict(Q))


@pytest.mark.parametrize(
    "options",
    [
        {"kernel": lambda x, z, c: np.minimum(x, z).sum() + c, "kernel_params": {"c": 2}},
        {"kernel": gaussian_process.kernels.RationalQuadratic()},
    ],
    ids=["two rows", "gaussian process"],
)
def test_a_callable_is_called_as_scikit_learn_calls_it(options, problem):
    X, y, Q = problem
    theirs = kernel_ridge.KernelRidge(**options).fit(X, y)
    assert_allclose(KernelRidge(**options).fit(X, y).predict(Q), theirs.predict(Q))


def test_a_callable_of_two_matrices_predicts_in_batches(problem, labels):
    X, _, Q = problem
    queries, heights = np.tile(Q, (20, 1)), []

    def gaussian(A, B):
        heights.append(len(A))
        return RBF()(A, B)

    model = KernelRidgeClassifier(kernel=gaussian).fit(X, labels).set_params(memory_limit="1MB")
    expected = KernelRidgeClassifier(kernel=RBF()).fit(X, labels).decision_function(queries)
    assert_allclose(model.decision_function(queries), expected)
    assert max(heights) < len(queries)
    with pytest.raises(MemoryError, match="60 × 60"):
        model.set_params(memory_limit=20_000).fit(X, labels)
    with pytest.raises(ValueError, match=r"must return shape \(60, 60\)"):
        KernelRidgeClassifier(kernel=lambda A, B: A).fit(X, labels)


@pytest.mark.parametrize("container", [np.asarray, sparse.csr_matrix])
def test_weights_mean_repetition_even_for_gamma(container, problem, rng):
    X, y, Q = problem
    weights = rng.integers(0, 4, len(X))
    X[weights.argmin()] = 1e3
    model = KernelRidge(kernel="rbf", gamma="scale", fit_intercept=True)
    repeated = X.repeat(weights, axis=0)
    expected = model.fit(repeated, y.repeat(weights)).predict(Q)
    assert_allclose(model.fit(container(X), y, weights).predict(Q), expected)
    # The attributes still number the rows as the input does.
    assert_array_equal(model.dual_coef_ != 0, weights > 0)
    K = RBF(1 / (5 * repeated.var()))(Q, model.X_fit_)
    assert_allclose(K @ model.dual_coef_ + model.intercept_, expected)


def test_a_large_offset_costs_float32_no_digits(rng):
    X, y = rng.integers(-8, 9, (50, 40)).astype(np.float32) / 8, rng.normal(size=50)
    near, far = (KernelRidge(kernel="rbf").fit(X + at, y).predict(X + at) for at in (0, 8192))
    assert_allclose(far, near, atol=1e-6)


def test_float32_rows_with_a_tiny_penalty_match_the_float64_solution(rng):
    X = rng.uniform(-2, 2, (150, 1)).astype(np.float32)
    y, model = np.cos(X[:, 0]) + 0.1 * rng.normal(size=150), KernelRidge(1e-6, kernel=RBF())
    exact = X.astype(np.float64)
    theirs = kernel_ridge.KernelRidge(1e-6, kernel="rbf", gamma=0.5).fit(exact, y)
    assert_allclose(model.fit(X, y).predict(X), theirs.predict(exact), atol=1e-6)


def test_twin_rows_with_different_targets_fit_their_mean():
    x = np.arange(6.0)[:, None]
    model = KernelRidge(1e-8, kernel="rbf", gamma=1).fit(np.r_[x, x], np.r_[x - 1, x + 1])
    assert_allclose(model.predict(x), x, atol=1e-5)


def test_kernel_values_beyond_float32_are_fitted_or_named():
    X, y = np.array([[9, 11], [12, 10], [48, 53], [55, 50]], np.float32), [0, 0, 1, 1]
    model = KernelRidgeClassifier(kernel="poly", gamma=1, degree=12)
    assert model.fit(X, y).predict(X).tolist() == y
    with pytest.raises(ValueError, match="overflow"):
        model.set_params(degree=200).fit(X, y)


def test_a_fit_that_stops_short_warns(rng):
    X, y = rng.normal(size=(600, 20)), rng.normal(size=600)
    with pytest.warns(ConvergenceWarning, match="residual") as caught:
        model = KernelRidge(1e-6, kernel="rbf", max_iter=1, memory_limit="2MB").fit(X, y)
    assert caught[0].filename == __file__
    assert not model.fit_report_.converged
    assert model.fit_report_.residual > model.fit_report_.tolerance


@pytest.mark.filterwarnings("ignore:The number of unique classes")
def test_a_class_may_have_one_row_but_a_row_id_is_no_class():
    model = KernelRidgeClassifier(0.01).fit([[0], [1], [5], [6], [20]], [0, 0, 1, 1, 2])
    assert model.predict([[20]]) == 2
    with pytest.raises(ValueError, match="row ids"):
        model.fit(np.arange(50_000.0)[:, None], np.arange(50_000))


def test_centers_restrict_the_same_objective():
    random = np.random.default_rng(0)
    X, y, weights = random.normal(size=(200, 3)), random.normal(size=200), random.random(200)
    model = KernelRidge(alpha=0.1, kernel="rbf", gamma=0.5, n_centers=25, random_state=0)
    chosen = np.flatnonzero(model.fit(X, y, sample_weight=weights).dual_coef_)
    K = np.exp(-0.5 * ((X[:, None] - X[chosen]) ** 2).sum(axis=2))
    a = np.linalg.solve(K.T * weights @ K + 0.1 * K[chosen], K.T @ (weights * y))
    assert len(chosen) == 25
    assert_allclose(model.dual_coef_[chosen], a, rtol=1e-7)
    assert_allclose(model.predict(X), K @ a, atol=1e-9)
