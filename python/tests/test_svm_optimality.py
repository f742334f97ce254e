"""The five SVM problems reach their optimum, on every path through the solver.

Each is: minimize ½βᵀKβ − tᵀβ within l ≤ β ≤ u, keeping the sum of β over each group. Here that is
restated in float64 from the public attributes alone, for our fits and for scikit-learn's.
"""

from itertools import combinations
from typing import NamedTuple

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse
from sklearn import svm
from sklearn.base import clone, is_classifier
from sklearn.metrics import pairwise_kernels

import mercer

PROBLEMS = ["SVC", "NuSVC", "SVR", "NuSVR", "OneClassSVM"]


class Group(NamedTuple):
    """Variables that share a sum. Each lies between 0 and its limit, and has its row's Kβ."""

    values: np.ndarray
    limits: np.ndarray
    targets: np.ndarray
    fitted: np.ndarray

    def gap(self):
        slack, slopes = 1e-10 * abs(self.limits), self.targets - self.fitted
        room_above = np.maximum(self.limits, 0) - self.values
        room_below = self.values - np.minimum(self.limits, 0)
        assert (np.minimum(room_above, room_below) >= -slack).all()
        highest = slopes[room_above > slack].max(initial=-np.inf)
        return highest - slopes[room_below > slack].min(initial=np.inf)

    def objective(self):
        return self.values @ (self.fitted / 2 - self.targets)


def dense(values):
    return values.toarray() if sparse.issparse(values) else values


def classifier_groups(model, K, y, weights):
    coefficients = np.zeros((len(model.classes_) - 1, len(y)))
    coefficients[:, model.support_] = dense(model.dual_coef_)
    for i, j in combinations(range(len(model.classes_)), 2):
        rows = np.flatnonzero((y == i) | (y == j))
        beta = coefficients[np.where(y[rows] == i, j - 1, i), rows]
        signs = np.where(y[rows] == i, 1, -1) * (-1 if len(coefficients) == 1 else 1)
        limits = signs * weights[rows]
        assert abs(beta.sum()) <= 1e-10 * abs(beta).sum()
        if isinstance(model, mercer.SVC | svm.SVC):
            yield Group(beta, model.C * limits, signs, K[np.ix_(rows, rows)] @ beta)
            continue
        # The coefficients were scaled to put the margin at 1.
        beta *= model.nu * weights[rows].sum() / abs(beta).sum()
        fitted = K[np.ix_(rows, rows)] @ beta
        for side in (signs > 0, signs < 0):
            yield Group(beta[side], limits[side], 0 * beta[side], fitted[side])


def groups(model, K, y, weights):
    if is_classifier(model):
        return list(classifier_groups(model, K, y, weights))
    beta = np.zeros(len(K))
    beta[model.support_] = dense(model.dual_coef_)[0]
    name, fitted = type(model).__name__, K @ beta
    if name == "OneClassSVM":
        assert beta.sum() == pytest.approx(model.nu * weights.sum(), rel=1e-10)
        return [Group(beta, weights, 0 * beta, fitted)]
    assert abs(beta.sum()) <= 1e-10 * abs(beta).sum()
    above = Group(
        np.maximum(beta, 0), model.C * weights, y - model.get_params().get("epsilon", 0), fitted
    )
    below = Group(np.minimum(beta, 0), -model.C * weights, 2 * y - above.targets, fitted)
    if name == "SVR":
        return [Group(*map(np.concatenate, zip(above, below, strict=True)))]
    assert abs(beta).sum() == pytest.approx(model.C * model.nu * weights.sum(), rel=1e-10)
    return [above, below]


def sample(name, rows, features, classes=2, density=1.0, dtype=np.float64):
    """Rows of about unit length, noisy targets that suit the problem, and 50 queries."""
    rng = np.random.default_rng(rows)
    X = rng.normal(size=(rows + 50, features)) * (rng.random((rows + 50, features)) < density)
    X = (X / np.sqrt(features * density)).astype(dtype)
    z = X @ rng.normal(size=(features, 2))
    y = (z[:, 0] + np.sin(2 * z[:, 1]) + 0.2 * rng.normal(size=len(X)))[:rows]
    if name.endswith("SVC"):
        y = np.digitize(y, np.quantile(y, np.arange(1, classes) / classes))
    X = sparse.csr_matrix(X) if density < 1 else X
    return X[:rows], y, X[rows:]


def kernel_matrix(model, X):
    parameters = {name: getattr(model, name) for name in ("gamma", "degree", "coef0")}
    X = dense(X).astype(np.float64)
    return pairwise_kernels(X, metric=model.kernel, filter_params=True, **parameters)


def certified(model, K, y, weights):
    """The model's groups, once its report is shown to be true and within the tolerance."""
    own, report = groups(model, K, y, weights), model.fit_report_
    gap = max(group.gap() for group in own)
    assert report.converged
    assert gap <= report.residual + 1e-12
    assert report.residual <= model.tol
    # Only the allowance for rounding, which is at most half the tolerance, parts the two.
    assert report.residual - gap <= 0.75 * model.tol
    return own


def decisions(model, Q):
    if is_classifier(model):
        model.set_params(decision_function_shape="ovo")
    return getattr(model, "decision_function", model.predict)(Q)


def compare(name, X, y, Q, weights=None, memory_limit=None, atol=None, **parameters):
    ours = getattr(mercer, name)(memory_limit=memory_limit, **parameters).fit(X, y, weights)
    theirs = getattr(svm, name)(**parameters | {"tol": ours.tol / 100, "max_iter": 10**6}).fit(
        X, y, weights
    )
    K, weights = kernel_matrix(ours, X), np.ones(len(y)) if weights is None else weights
    found = sum(group.objective() for group in certified(ours, K, y, weights))
    best = sum(group.objective() for group in groups(theirs, K, y, weights))
    assert found == pytest.approx(best, rel=1e-5, abs=ours.tol)
    # ν-SVC's decisions are its slopes over its margin, which is 1 over its greatest coefficient.
    scale = abs(theirs.dual_coef_).max() if name == "NuSVC" else 1
    atol = atol or 5 * ours.tol * scale
    assert_allclose(decisions(ours, Q), decisions(theirs, Q), rtol=0, atol=atol)
    return ours


@pytest.mark.parametrize("kernel", ["rbf", "linear", "poly"])
@pytest.mark.parametrize("name", PROBLEMS)
def test_small_weighted_problems(name, kernel, rng):
    X, y, Q = sample(name, 150, 4, classes=3)
    weights = rng.uniform(0.5, 2, 150)
    parameters = {"kernel": kernel, "gamma": 0.7, "coef0": 1, "tol": 1e-4}
    # No plane parts these classes with a margin at the default nu.
    parameters |= {"nu": 0.8} if (name, kernel) == ("NuSVC", "linear") else {}
    model = compare(name, X + 0.5, y, Q + 0.5, weights, **parameters)
    assert "float64" in model.fit_report_.reason


@pytest.mark.parametrize("dtype", [np.float32, np.float64])
@pytest.mark.parametrize(
    "shape",
    [
        pytest.param({"rows": 700, "features": 5}, id="one working set"),
        pytest.param({"rows": 2100, "features": 5}, id="shrinking"),
        pytest.param({"rows": 1700, "features": 60, "classes": 3}, id="stored rows"),
        pytest.param({"rows": 1300, "features": 300, "classes": 4, "density": 0.05}, id="sparse"),
    ],
)
@pytest.mark.parametrize("name", PROBLEMS)
def test_larger_problems(name, shape, dtype):
    model = compare(name, *sample(name, **shape, dtype=dtype), gamma=1.0)
    assert ("float32" in model.fit_report_.reason) == (shape["rows"] > 1024)


@pytest.mark.parametrize("features", [5, 60])
@pytest.mark.parametrize("name", PROBLEMS)
def test_the_linear_kernel_on_many_rows(name, features):
    X, y, Q = sample(name, 1300, features)
    X, Q = X + 0.2, Q + 0.2
    model = getattr(mercer, name)(kernel="linear").fit(X, y)
    certified(model, X @ X.T, y, np.ones(len(y)))
    # As few rows as features fix the plane, which magnifies the gap, so tight fits are compared.
    compare(name, X, y, Q, kernel="linear", tol=1e-6, atol=5e-4)
    assert_allclose(model.coef_, model.dual_coef_ @ model.support_vectors_, atol=1e-9)


@pytest.mark.parametrize("features", [5, 60])
@pytest.mark.parametrize("name", PROBLEMS)
def test_a_tolerance_below_the_rounding_of_float32(name, features, rng):
    X, y, _ = sample(name, 1300, features, dtype=np.float32)
    weights = rng.integers(0, 4, 1300) / 2
    model = getattr(mercer, name)(gamma=1.0, tol=1e-8).fit(X, y, weights)
    certified(model, kernel_matrix(model, X), y, weights)


@pytest.mark.parametrize(("name", "C"), [("SVC", 1e3), ("SVC", 1e5), ("SVR", 1e2), ("NuSVR", 1e2)])
def test_large_costs(name, C):
    # scikit-learn rounds its kernel to float32, so here it is no reference.
    X, y, Q = sample(name, 1100, 5, dtype=np.float32)
    single, double = (
        getattr(mercer, name)(C=C, gamma=1.0).fit(X.astype(dtype), y)
        for dtype in (np.float32, np.float64)
    )
    for model in (single, double):
        certified(model, kernel_matrix(model, X), y, np.ones(len(y)))
        K = pairwise_kernels(Q.astype(float), X[model.support_].astype(float), "rbf", gamma=1.0)
        assert_allclose(decisions(model, Q), K @ model.dual_coef_[0] + model.intercept_, atol=1e-4)


@pytest.mark.parametrize("name", PROBLEMS)
def test_a_memory_limit_too_tight_for_the_kernel_matrix(name):
    X, y, Q = sample(name, 2400, 60, classes=3)
    compare(name, X, y, Q, memory_limit="24MB", gamma=1.0)
    with pytest.raises(MemoryError, match="support vector machine"):
        getattr(mercer, name)(memory_limit="2MB").fit(X, y)


@pytest.mark.parametrize("name", PROBLEMS)
def test_a_large_precomputed_kernel(name):
    X, y, _ = sample(name, 1300, 5, classes=3)
    K = pairwise_kernels(X, metric="rbf", gamma=1.0)
    certified(getattr(mercer, name)(kernel="precomputed").fit(K, y), K, y, np.ones(len(y)))


@pytest.mark.parametrize("name", ["SVC", "SVR"])
def test_an_indefinite_kernel_reaches_a_stationary_point(name):
    X, y, _ = sample(name, 1100, 5)
    model = getattr(mercer, name)(kernel="sigmoid", gamma=2.0, coef0=-1).fit(X, y)
    certified(model, kernel_matrix(model, X), y, np.ones(len(y)))


@pytest.mark.parametrize(("features", "density"), [(5, 1), (60, 1), (300, 0.05)])
@pytest.mark.parametrize("name", PROBLEMS)
def test_threads_change_no_bit(name, features, density):
    X, y, Q = sample(name, 1800, features, classes=3, density=density)
    model = getattr(mercer, name)(**{"probability": True} if name == "SVC" else {})
    one, three = (clone(model).set_params(n_jobs=n_jobs).fit(X, y) for n_jobs in (1, 3))
    assert_array_equal(dense(one.dual_coef_), dense(three.dual_coef_))
    assert_array_equal(decisions(one, Q), decisions(three, Q))
    if name == "SVC":
        assert_array_equal(one.predict_proba(Q), three.predict_proba(Q))
