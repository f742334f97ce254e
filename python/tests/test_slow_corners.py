"""Inputs that take a path of their own, because the usual one would be slow on them."""

import threading
import time
from pathlib import Path

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy.special import softmax
from sklearn import linear_model, svm
from sklearn.metrics.pairwise import rbf_kernel

import mercer


def blobs(rows, features, classes, separation):
    random, y = np.random.default_rng(0), np.arange(rows) % classes
    centers = separation * random.normal(size=(classes, features))
    return centers[y] + random.normal(size=(rows, features)), y


def test_hundreds_of_pairs_with_few_rows_each_score_as_libsvm_does():
    X, y = blobs(200, 4, 40, 2)
    ours, theirs = (
        kind(tol=1e-9, decision_function_shape="ovo").fit(X, y) for kind in (mercer.SVC, svm.SVC)
    )
    assert_allclose(ours.decision_function(X[:37]), theirs.decision_function(X[:37]), atol=1e-5)
    assert_array_equal(ours.decision_function(X[20:21]), ours.decision_function(X[:37])[20:21])


@pytest.mark.parametrize("seed", range(4))
@pytest.mark.parametrize("kind", [mercer.SVR, mercer.NuSVR, mercer.SVC])
def test_a_linear_machine_on_unscaled_columns_closes_its_duality_gap(kind, seed):
    random = np.random.default_rng(seed)
    X = random.normal(size=([150, 1500][seed % 2], 6))
    y = X @ random.normal(size=6) + random.normal(size=len(X))
    X = (X + 2) * np.logspace(-1, 3, 6)
    model = kind(kernel="linear").fit(X, y > 0 if kind is mercer.SVC else y)
    assert model.fit_report_.converged
    w, beta = model.coef_[0], model.dual_coef_[0]
    scores = X @ w + model.intercept_
    if kind is mercer.SVC:
        loss, linear = np.maximum(0, 1 - np.sign(y) * scores).sum(), abs(beta).sum()
    elif kind is mercer.SVR:
        loss = np.maximum(0, abs(y - scores) - 0.1).sum()
        linear = beta @ y[model.support_] - 0.1 * abs(beta).sum()
    else:
        errors = abs(y - scores)
        loss, linear = np.sort(errors)[len(X) // 2 :].sum(), beta @ y[model.support_]
    assert abs(beta.sum()) < 1e-9
    assert abs(w @ w + loss - linear) < 1e-3 * loss


@pytest.mark.parametrize("condition", [1, 1000])
def test_linear_logistic_regression_on_many_features_reaches_the_optimum(condition):
    X, y = blobs(700, 200, 4, 0.1)
    rotation = np.linalg.qr(np.random.default_rng(1).normal(size=(200, 200)))[0]
    X = X * np.geomspace(1, condition, 200) @ rotation
    ours = mercer.KernelLogisticRegression(kernel="linear", tol=1e-7).fit(X, y)
    theirs = linear_model.LogisticRegression(solver="newton-cholesky", tol=1e-10).fit(X, y)
    assert_allclose(ours.predict_proba(X), theirs.predict_proba(X), atol=1e-5)


def test_logistic_regression_of_many_classes_meets_its_optimality_condition():
    X, y = blobs(3100, 5, 12, 2)
    model = mercer.KernelLogisticRegression(C=20, gamma=0.3).fit(X.astype(np.float32), y)
    assert model.fit_report_.converged
    scores = rbf_kernel(X.astype(np.float32).astype(float), gamma=0.3) @ model.dual_coef_
    slopes = np.eye(12)[y] - softmax(scores + model.intercept_, axis=1)
    assert_allclose(model.dual_coef_ / 20, slopes, atol=1e-3)


def test_importances_of_wide_rows_find_the_columns_that_matter(rng):
    X = rng.normal(size=(120, 300)) * np.r_[8, 8, np.ones(297), 0]
    importances = mercer.AutoKernelRegressor().fit(X, 2 * X[:, 0] + X[:, 1]).feature_importances_
    assert importances.argsort()[-2:].tolist() == [1, 0]
    assert 1.5 < importances[0] / importances[1] < 2.7
    assert importances[-1] == 0


@pytest.mark.parametrize("centers", [None, 1200])
@pytest.mark.parametrize("offset", [0, 30, 3000])
def test_float32_predictions_stay_within_their_bound_without_an_intercept(rng, offset, centers):
    X = rng.normal(size=(1500, 60)).astype(np.float32)
    y = offset + np.sin(X[:, 0]) + X[:, 1]
    model = mercer.KernelRidge(0.1, kernel="rbf", gamma=0.01, n_centers=centers).fit(
        X[200:], y[200:]
    )
    exact = rbf_kernel(X[:200].astype(float), X[200:].astype(float), gamma=0.01) @ model.dual_coef_
    assert abs(model.predict(X[:200]) - exact).max() < 1e-4 * y.std()


@pytest.mark.skipif(not Path("/proc/self/task").exists(), reason="it counts Linux's threads")
def test_only_a_few_thread_pools_are_kept(rng):
    X = rng.normal(size=(1200, 8))
    before = len(list(Path("/proc/self/task").iterdir())) - threading.active_count()
    for threads in range(16, 1, -1):
        mercer.kernel_matmul(X, X, X, n_jobs=threads)
    for _ in range(100):
        added = len(list(Path("/proc/self/task").iterdir())) - threading.active_count() - before
        if added <= 2 + 3 + 4:
            break
        time.sleep(0.05)
    assert added <= 2 + 3 + 4
