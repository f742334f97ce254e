"""Kernel logistic regression is logistic regression on the kernel's feature map."""

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import optimize, sparse, special
from sklearn.exceptions import ConvergenceWarning
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import pairwise_kernels

from mercer import KernelLogisticRegression, PolynomialFeatureMap
from mercer.kernels import RBF, Polynomial


def sample(rng, rows, classes, features=3, noise=0.7):
    """Rows, labels that depend on them but not linearly, and 40 queries."""
    X = rng.normal(size=(rows + 40, features))
    logits = np.sin(X @ rng.normal(size=(features, classes)) / np.sqrt(features) * 2) * 2
    y = (logits + noise * rng.gumbel(size=logits.shape)).argmax(axis=1)
    return X[:rows], y[:rows], X[rows:]


def reference(**parameters):
    return LogisticRegression(solver="newton-cholesky", tol=1e-12, max_iter=500, **parameters)


def suboptimality(model, K, y):
    """The duality gap over the objective, which bounds how far that is above its minimum."""
    a, f = model.dual_coef_, K @ model.dual_coef_ + model.intercept_
    penalty = np.vdot(a, K @ a) / 2
    log_p = special.log_softmax(np.c_[0 * f, f] if f.ndim == 1 else f, axis=1)
    objective = penalty - model.C * log_p[np.arange(len(y)), y].sum()
    # At the optimum a = C·(y − p), and the gap is half the squared norm of the difference.
    residual = (np.eye(log_p.shape[1])[y] - np.exp(log_p))[:, -1 if f.ndim == 1 else slice(None)]
    difference = a - model.C * residual
    return np.vdot(difference, K @ difference) / 2 / objective


@pytest.mark.parametrize("fit_intercept", [True, False])
@pytest.mark.parametrize("classes", [2, 4])
@pytest.mark.parametrize(
    ("rows", "dtype", "error"),
    [(120, np.float64, 1e-7), (1500, np.float64, 1e-3), (1500, np.float32, 1e-3)],
)
def test_probabilities_are_those_of_the_explicit_map(
    rows, dtype, error, classes, fit_intercept, rng
):
    X, y, Q = sample(rng, rows, classes)
    X, Q, weights = X.astype(dtype), Q.astype(dtype), rng.uniform(0, 2, rows)
    parameters = {"C": 3.0, "fit_intercept": fit_intercept, "class_weight": {0: 2}}
    ours = KernelLogisticRegression(kernel=Polynomial(3, 0.5, 1), **parameters).fit(X, y, weights)
    phi = PolynomialFeatureMap(degree=3, gamma=0.5, coef0=1).fit(X).transform
    theirs = reference(**parameters).fit(phi(X.astype(float)), y, weights)
    features = phi(Q.astype(float))
    assert_allclose(ours.predict_proba(Q), theirs.predict_proba(features), atol=error)
    assert_array_equal(ours.predict(Q), theirs.predict(features))
    assert ours.intercept_.shape == theirs.intercept_.shape
    assert ours.intercept_.any() == fit_intercept


@pytest.mark.parametrize("solver", ["primal", "newton-cg"])
@pytest.mark.parametrize("classes", [2, 3])
@pytest.mark.parametrize(("rows", "error"), [(100, 1e-7), (1500, 1e-3)])
def test_the_linear_kernel_is_scikit_learn_s_model(rows, error, classes, solver, rng):
    X, y, Q = sample(rng, rows, classes, features=6)
    ours = KernelLogisticRegression(kernel="linear", solver=solver, class_weight="balanced")
    theirs = reference(class_weight="balanced").fit(X, y)
    assert ours.fit(X, y).fit_report_.solver == solver
    assert hasattr(ours, "dual_coef_") == (solver == "newton-cg")
    for name in ("coef_", "intercept_"):
        assert_allclose(getattr(ours, name), getattr(theirs, name), atol=error)
    for name in ("decision_function", "predict_log_proba"):
        assert_allclose(getattr(ours, name)(Q), getattr(theirs, name)(Q), atol=5 * error)


@pytest.mark.parametrize("classes", [2, 3])
@pytest.mark.parametrize(
    ("rows", "C"), [(200, 1e-4), (200, 1), (200, 1e4), (1300, 1e-4), (1300, 30)]
)
def test_the_gaussian_kernel_reaches_its_optimum(rows, C, classes, rng):
    X, y, Q = sample(rng, rows, classes)
    model = KernelLogisticRegression(C, gamma=0.5).fit(X, y)
    assert suboptimality(model, pairwise_kernels(X, metric="rbf", gamma=0.5), y) < 1e-5
    f = pairwise_kernels(Q, X, metric="rbf", gamma=0.5) @ model.dual_coef_ + model.intercept_
    assert_allclose(model.decision_function(Q), f, atol=1e-8)


@pytest.mark.parametrize("kernel", ["linear", "rbf"])
@pytest.mark.parametrize("C", [1e4, 1e8])
@pytest.mark.parametrize(("rows", "classes"), [(60, 2), (60, 3), (1200, 2), (1200, 3)])
def test_separable_classes_at_a_large_cost(rows, classes, C, kernel, rng):
    y = np.arange(rows) % classes
    X = 4 * np.eye(3)[y] + rng.uniform(-1, 1, (rows, 3))
    model = KernelLogisticRegression(C, kernel=kernel).fit(X, y)
    assert model.fit_report_.converged
    assert_array_equal(model.predict(X), y)
    if kernel == "rbf":
        assert suboptimality(model, RBF(1 / (3 * X.var()))(X), y) < 1e-5
    else:
        residual = np.eye(classes)[y] - model.predict_proba(X)
        stationary = C * residual.T[-len(model.coef_) :] @ X
        assert_allclose(model.coef_, stationary, atol=1e-2 * abs(stationary).max())


def test_log_probabilities_outlast_underflow():
    model = KernelLogisticRegression(1e3, kernel="linear").fit([[-1], [1]], [0, 1])
    assert model.predict_proba([[1e4]])[0, 0] == 0
    assert_allclose(model.predict_log_proba([[1e4]]), [[-1e4 * model.coef_[0, 0], 0]])


@pytest.mark.parametrize("classes", [2, 3])
@pytest.mark.parametrize("rows", [150, 1500])
def test_unscaled_features(rows, classes, rng):
    X, y, Q = sample(rng, rows, classes, features=4)
    scale, offset = np.array([1e-2, 1, 1e3, 1e5]), np.array([0, 2000, 0, 3e5])
    ours = KernelLogisticRegression(kernel="linear").fit(X * scale + offset, y)

    # scikit-learn's solvers fail here, so this is the same objective in well-scaled variables.
    def log_p(v, Z):
        f = np.c_[Z, np.ones(len(Z))] @ v.reshape(5, -1)
        return special.log_softmax(np.c_[0 * f, f] if classes == 2 else f, axis=1)

    def objective(v):
        penalty = np.square(v.reshape(5, -1)[:4] / scale[:, None]).sum() / 2
        return penalty - log_p(v, X)[np.arange(rows), y].sum()

    best = optimize.minimize(objective, np.zeros(5 * len(ours.coef_)), jac="3-point").x
    assert_allclose(ours.predict_proba(Q * scale + offset), np.exp(log_p(best, Q)), atol=1e-3)


@pytest.mark.parametrize("solver", ["primal", "newton-cg"])
@pytest.mark.parametrize(("rows", "classes"), [(200, 2), (1200, 3)])
def test_wide_sparse_rows(rows, classes, solver, rng):
    X = sparse.random(rows, 20_000, density=0.002, format="csr", random_state=rng)
    y = (X @ rng.normal(size=(20_000, classes))).argmax(axis=1)
    ours = KernelLogisticRegression(10, kernel="linear", solver=solver).fit(X, y)
    theirs = LogisticRegression(C=10, solver="newton-cg", tol=1e-10).fit(X, y)
    assert_allclose(ours.predict_proba(X), theirs.predict_proba(X), atol=1e-3)
    assert_allclose(ours.coef_, theirs.coef_, atol=1e-3)


def test_every_way_to_give_a_kernel_agrees(problem, labels):
    (X, _, Q), kernel = problem, RBF(0.4)
    expected = KernelLogisticRegression(gamma=0.4).fit(X, labels).predict_proba(Q)
    for given, rows, queries in [
        (kernel, sparse.csr_array(X), Q),
        ("precomputed", kernel(X), kernel(Q, X)),
        (lambda A, B: kernel(A, B), X, Q),
    ]:
        model = KernelLogisticRegression(kernel=given).fit(rows, labels)
        assert_allclose(model.predict_proba(queries), expected, atol=1e-9)


@pytest.mark.parametrize("classes", [3, 4])
def test_a_class_with_no_weight_has_no_probability(classes, rng):
    X, y, Q = sample(rng, 100, classes)
    p = KernelLogisticRegression().fit(X, y, y != 1).predict_proba(Q)
    without = KernelLogisticRegression().fit(X[y != 1], y[y != 1]).predict_proba(Q)
    assert_allclose(p, np.insert(without, 1, 0, axis=1), atol=1e-9)


@pytest.mark.parametrize("kernel", ["linear", "rbf"])
def test_threads_change_no_bit(kernel, rng):
    X, y, Q = sample(rng, 2000, 3, features=50)
    one, three = (KernelLogisticRegression(kernel=kernel, n_jobs=n).fit(X, y) for n in (1, 3))
    assert_array_equal(one.predict_proba(Q), three.predict_proba(Q))


def test_a_memory_limit_too_tight_for_the_kernel_matrix(rng):
    X, y, Q = sample(rng, 2500, 3)
    tight, roomy = (KernelLogisticRegression(memory_limit=m).fit(X, y) for m in ("10MB", None))
    assert_allclose(tight.predict_proba(Q), roomy.predict_proba(Q), atol=1e-3)
    with pytest.raises(MemoryError, match="logistic"):
        KernelLogisticRegression(memory_limit="1MB").fit(X, y)


def test_running_out_of_steps_warns(problem, labels):
    with pytest.warns(ConvergenceWarning, match="more iterations"):
        model = KernelLogisticRegression(100, max_iter=1).fit(problem[0], labels)
    assert (model.n_iter_, model.fit_report_.converged) == (1, False)


@pytest.mark.parametrize(
    ("parameters", "message"),
    [
        ({"C": 0}, "C must"),
        ({"kernel": "sigmoid"}, "Mercer kernel"),
        ({"solver": "primal"}, "linear kernel"),
        ({"solver": "lbfgs"}, "solver"),
    ],
)
def test_bad_parameters_are_refused_by_name(parameters, message, problem, labels):
    with pytest.raises(ValueError, match=message):
        KernelLogisticRegression(**parameters).fit(problem[0], labels)
