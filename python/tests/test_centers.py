"""Logistic regression with centers, and memory maps that are read in batches."""

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy.special import softmax
from sklearn.base import clone
from sklearn.datasets import make_classification
from sklearn.metrics.pairwise import rbf_kernel

from mercer import KernelLogisticRegression, KernelRidge, KernelRidgeClassifier


def sample(rows, classes, features=6):
    X, y = make_classification(
        rows, features, n_informative=4, n_classes=classes, class_sep=1.5, random_state=0
    )
    return X / np.sqrt(features), y


def decrement(model, X, y, weights):
    """Newton's decrement over the root of the objective, from the whole float64 Hessian."""
    a = model.dual_coef_.reshape(len(X), -1)
    centers, q = np.flatnonzero(a.any(axis=1)), a.shape[1]
    K = rbf_kernel(X.astype(float), X[centers].astype(float), gamma=model.gamma)
    L = np.linalg.cholesky(K[centers])
    features = np.linalg.solve(L, K.T).T
    w, scores = L.T @ a[centers], K @ a[centers] + model.intercept_
    penalty = np.ones(len(centers))
    if model.fit_intercept:
        features, w = np.c_[features, np.ones(len(X))], np.r_[w, np.zeros((1, q))]
        penalty = np.r_[penalty, 1e-9]
    p = softmax(scores if q > 1 else np.c_[0 * scores, scores], axis=1)
    s, truth = model.C * weights, np.eye(p.shape[1])[y]
    objective = -s @ np.log(p[truth == 1]) + (w * w).sum() / 2
    gradient = (features.T @ (s[:, None] * (p - truth)[:, -q:]) + w).T.ravel()
    p = p[:, -q:].T
    blocks = [
        [(features.T * (s * p[i] * ((i == j) - p[j]))) @ features for j in range(q)]
        for i in range(q)
    ]
    hessian = np.block(blocks) + np.diag(np.tile(penalty, q))
    return np.sqrt(gradient @ np.linalg.solve(hessian, gradient) / objective)


@pytest.mark.parametrize("classes", [2, 4])
@pytest.mark.parametrize("intercept", [True, False])
def test_the_objective_is_minimized_over_the_centers(classes, intercept):
    X, y = sample(400, classes)
    weights = np.arange(400) % 4 * 1.5
    model = KernelLogisticRegression(C=30, gamma=0.7, n_centers=37, fit_intercept=intercept)
    model.fit(X, y, weights)
    assert model.fit_report_.solver == "nystroem"
    assert np.count_nonzero(model.dual_coef_.reshape(400, -1).any(axis=1)) == 37
    assert decrement(model, X, y, weights) < 1e-8


@pytest.mark.parametrize(("classes", "tol"), [(2, 1e-4), (3, 1e-4), (3, 1e-8)])
def test_the_residual_is_true_with_float32_tiles_and_a_sampled_hessian(classes, tol):
    X, y = sample(5000, classes, 40)
    X = X.astype(np.float32)
    model = KernelLogisticRegression(C=20, gamma=0.5, n_centers=520, tol=tol, random_state=0)
    assert "float32" in model.fit(X, y).fit_report_.reason
    assert decrement(model, X, y, np.ones(5000)) < model.fit_report_.residual <= tol
    assert_array_equal(clone(model).set_params(n_jobs=3).fit(X, y).dual_coef_, model.dual_coef_)


@pytest.mark.parametrize("classes", [2, 3])
@pytest.mark.parametrize("kernel", ["rbf", "linear"])
def test_with_every_row_a_center_it_is_the_exact_model(classes, kernel):
    X, y = sample(150, classes)
    exact = KernelLogisticRegression(C=10, kernel=kernel)
    restricted = clone(exact).set_params(n_centers=150).fit(X[30:], y[30:])
    expected = exact.fit(X[30:], y[30:]).decision_function(X)
    assert_allclose(restricted.decision_function(X), expected, atol=1e-6)


def test_repeated_rows_and_a_vast_c_add_no_regularization():
    X, y = np.repeat(np.eye(3), 10, axis=0), np.arange(30) % 10 < np.repeat([2, 5, 9], 10)
    model = KernelLogisticRegression(C=1e10, n_centers=20).fit(X, y)
    assert_allclose(model.predict_proba(np.eye(3))[:, 1], [0.2, 0.5, 0.9], atol=1e-8)


def test_a_class_without_weight_has_no_probability():
    X, y = sample(200, 3)
    model = KernelLogisticRegression(n_centers=20, random_state=0)
    p = clone(model).fit(X, y, y != 1).predict_proba(X)
    assert not p[:, 1].any()
    assert_allclose(p[:, [0, 2]], model.fit(X[y != 1], y[y != 1]).predict_proba(X), atol=1e-8)


def mapped(path, array, mode="r"):
    np.save(path, array)
    return np.load(path, mmap_mode=mode)


@pytest.mark.parametrize(
    ("model", "form"),
    [
        (KernelRidge(kernel="rbf", gamma="scale"), np.asfortranarray),
        (KernelRidgeClassifier(class_weight="balanced"), np.int16),
        (KernelLogisticRegression(class_weight={0: 2}), np.float32),
    ],
)
def test_a_memory_map_larger_than_the_limit_gives_the_same_model(tmp_path, model, form):
    X, y = sample(12_000, 3, 100)
    X, weights = form(np.round(100 * X)), np.r_[np.zeros(3000), np.arange(9000) % 3]
    model = clone(model).set_params(n_centers=20, random_state=0, tol=1e-8)
    held = clone(model).fit(X, y, weights)
    files = [mapped(tmp_path / f"{at}.npy", array) for at, array in enumerate([X, y, weights])]
    model.set_params(memory_limit="4MB").fit(*files)
    assert_allclose(model.dual_coef_, held.dual_coef_, rtol=1e-4, atol=1e-6)
    assert_allclose(model.predict(files[0]), held.predict(X), atol=1e-5)


def test_changes_to_a_copy_on_write_map_are_used_and_kept(tmp_path):
    X, y = sample(12_000, 2, 100)
    changed = mapped(tmp_path / "x.npy", 0 * X, "c")
    changed[:] = X
    model = KernelRidgeClassifier(n_centers=20, random_state=0, tol=1e-9)
    expected = clone(model).fit(X, y).dual_coef_
    assert_allclose(model.set_params(memory_limit="4MB").fit(changed, y).dual_coef_, expected, 1e-5)
    assert_array_equal(changed, X)


def test_a_fault_in_a_memory_map_is_named(tmp_path):
    X, y = sample(12_000, 2, 100)
    X[7000, 3] = np.nan
    X, model = mapped(tmp_path / "x.npy", X), KernelRidge(n_centers=20, memory_limit="4MB")
    with pytest.raises(ValueError, match=r"rows from \d+ on: .* NaN at row \d+, column 3"):
        model.fit(X, y)
    with pytest.raises(ValueError, match="inconsistent numbers of samples"):
        model.fit(X, y[1:])


def test_centers_that_float32_cannot_tell_apart_are_dropped_only_if_they_add_little(rng):
    X = rng.uniform(-1, 1, (3200, 4)).astype(np.float32)
    y = np.sin(3 * X[:, 0]) * X[:, 1] + 0.1 * rng.normal(size=len(X))
    model = KernelRidge(kernel="rbf", gamma=0.9, n_centers=1200, random_state=0)
    assert "float32" in model.fit(X[200:], y[200:]).fit_report_.reason
    assert 600 <= np.count_nonzero(model.dual_coef_) < 1200
    K = rbf_kernel(X.astype(float), gamma=0.9)
    exact = K[:200, 200:] @ np.linalg.solve(K[200:, 200:] + np.eye(3000), y[200:])
    assert_allclose(model.predict(X[:200]), exact, atol=1e-3 * y.std())

    assert "float64" in model.set_params(alpha=1e-4).fit(X[200:], y[200:]).fit_report_.reason
    assert np.count_nonzero(model.dual_coef_) == 1200
