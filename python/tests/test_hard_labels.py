"""Classes that are tiny, tied or weightless, and margins that are hard, for every classifier."""

import numpy as np
import pytest
from catalog import CLASSIFIERS, MODELS, answers, assert_agree, each, problem
from numpy.testing import assert_allclose, assert_array_equal
from scipy.spatial.distance import cdist
from sklearn import linear_model, svm
from sklearn.base import clone
from sklearn.exceptions import ConvergenceWarning

import mercer

PLACES = np.array([[0.0, 0], [6, 1], [1, 7]])


def clusters(sizes):
    labels = np.repeat(np.arange(3), sizes)
    return PLACES[labels] + np.random.default_rng(0).normal(0, 0.4, (len(labels), 2)), labels


def classifier(name):
    """The model, set to be able to tell a lone row from the rest."""
    model = clone(MODELS[name])
    wanted = {"C": 100, "n_neighbors": 1, "nu": 0.1, "probability": True}
    wanted |= {"decision_function_shape": "ovr"}
    return model.set_params(**{key: wanted[key] for key in wanted.keys() & model.get_params()})


@pytest.mark.parametrize("sizes", [(1, 1, 1), (2, 2, 2), (3, 2, 4), (9, 9, 1)], ids=str)
@each(CLASSIFIERS)
def test_tiny_classes_are_found_and_have_the_greatest_score(name, sizes):
    X, y = clusters(sizes)
    model = mercer.AutoKernelClassifier() if name == "auto-classifier" else classifier(name)
    model.fit(X, y)
    assert_array_equal(model.predict(X), y)
    assert answers(model, X).shape == (len(y), 3)
    assert_array_equal(answers(model, X).argmax(axis=1), y)


@each(CLASSIFIERS - {"ridge-classifier"})
def test_probabilities_agree_with_predictions_where_classes_overlap(name):
    rng = np.random.default_rng(1)
    y = rng.choice(3, 90, p=[0.55, 0.25, 0.2])
    X, Q = PLACES[y] / 5 + rng.normal(size=(90, 2)), rng.normal(size=(400, 2)) * [[1, 2]]
    model = clone(MODELS[name])
    model.set_params(**({"probability": True, "nu": 0.5} if name == "nu-svc" else {})).fit(X, y)
    Q[0] = 1e4
    probabilities = model.predict_proba(Q)
    assert_allclose(probabilities.sum(axis=1), 1)
    assert_array_equal(probabilities.argmax(axis=1), model.predict(Q))


@each(CLASSIFIERS - {"neighbors-kernel"})
@pytest.mark.filterwarnings("ignore:The number of unique classes")
def test_row_numbers_are_no_labels(name):
    with pytest.raises(ValueError, match="row ids"):
        clone(MODELS[name]).fit(np.arange(50_000.0)[:, None], np.arange(50_000))


@each(CLASSIFIERS)
def test_weightless_rows_are_as_if_deleted_however_far(name):
    X, y = clusters((9, 9, 9))
    weights = np.ones(27)
    weights[[0, 1, 10, 26]] = 0
    deleted = classifier(name).set_params(**({"cv": None} if name == "auto-classifier" else {}))
    far = np.where(weights[:, None] > 0, X, 1e9)
    weighted = clone(deleted).fit(far, y, sample_weight=weights)
    deleted.fit(X[weights > 0], y[weights > 0])
    assert_agree(answers(weighted, X + 2), answers(deleted, X + 2), 1e-6)
    if hasattr(weighted, "support_vectors_"):
        assert_array_equal(far[weighted.support_], weighted.support_vectors_)


@pytest.mark.parametrize(
    "metric", ["precomputed", lambda a, b: np.linalg.norm(a - b)], ids=["precomputed", "callable"]
)
def test_given_distances_skip_weightless_rows(metric, tmp_path):
    X, y, Q = problem(2, 30, 3)
    weights = np.arange(30) % 3
    named = mercer.KNeighborsRegressor(weights="distance").fit(X, y, sample_weight=weights)
    rows, queries = (X, Q) if callable(metric) else (cdist(X, X), cdist(Q, X))
    model = clone(named).set_params(metric=metric).fit(rows, y, sample_weight=weights)
    if not callable(metric):
        model.save(tmp_path / "model")
        model = mercer.load(tmp_path / "model")
    assert_allclose(model.predict(queries), named.predict(Q))
    assert_array_equal(model.kneighbors(queries)[1], named.kneighbors(Q)[1])


@pytest.mark.parametrize("kernel", ["linear", "rbf"])
def test_an_infinite_cost_is_a_hard_margin(kernel, tmp_path):
    X, y = clusters((8, 8, 8))
    X /= 1000
    options = {"kernel": kernel, "C": np.inf, "decision_function_shape": "ovo"}
    mercer.SVC(**options, probability=True).fit(X, y).save(tmp_path / "model")
    model, peer = mercer.load(tmp_path / "model"), svm.SVC(**options, tol=1e-8).fit(X, y)
    assert np.isposinf(model.C)
    assert_agree(model.decision_function(X), peer.decision_function(X), 1e-5)
    assert_array_equal(model.predict_proba(X).argmax(axis=1), y)


def test_an_infinite_cost_keeps_every_row_in_the_tube():
    X, y, _ = problem(3, 30, 3)
    errors = mercer.SVR(C=np.inf, epsilon=0.05).fit(X, y).predict(X) - y
    assert_allclose(np.abs(errors).max(), 0.05, atol=1e-6)


def test_a_hard_margin_that_does_not_exist_ends_with_a_warning():
    with pytest.warns(ConvergenceWarning, match="smaller C"):
        mercer.SVC(kernel="linear", C=np.inf).fit([[0], [1], [2], [3]], [0, 1, 0, 1])


@pytest.mark.parametrize("classes", [2, 3])
def test_an_infinite_cost_is_maximum_likelihood_in_any_units(classes, tmp_path):
    rng = np.random.default_rng(4)
    X = rng.normal(size=(120, 3))
    y = (X + rng.gumbel(size=X.shape))[:, :classes].argmax(axis=1)
    peer = linear_model.LogisticRegression(C=1e15, tol=1e-12, max_iter=1000).fit(X, y)
    rows = X * [1e-5, 1, 1e4]
    model = mercer.KernelLogisticRegression(kernel="linear", C=np.inf).fit(rows, y)
    model.save(tmp_path / "model")
    assert_agree(mercer.load(tmp_path / "model").predict_proba(rows), peer.predict_proba(X), 1e-5)
    with pytest.raises(ValueError, match="C must be finite"):
        model.set_params(kernel="rbf").fit(rows, y)
