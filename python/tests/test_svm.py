"""Support vector machines have scikit-learn's interface, and survive awkward data."""

import inspect
import warnings

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse
from sklearn import svm
from sklearn.base import clone
from sklearn.exceptions import ConvergenceWarning, NotFittedError
from sklearn.metrics import log_loss

import mercer
from mercer.kernels import RBF

PROBLEMS = ["SVC", "NuSVC", "SVR", "NuSVR", "OneClassSVM"]


def blobs(rng, sizes, spread=0.4):
    """Classes of these sizes around the points of a circle, in no order."""
    y = rng.permutation(np.repeat(np.arange(len(sizes)), sizes))
    angles = 2 * np.pi * y / len(sizes)
    return 3 * np.c_[np.cos(angles), np.sin(angles)] + spread * rng.normal(size=(len(y), 2)), y


def scores(model, Q):
    return getattr(model, "decision_function", model.predict)(Q)


@pytest.mark.parametrize("name", PROBLEMS)
def test_the_defaults_are_scikit_learn_s(name):
    theirs = getattr(svm, name)().get_params()
    ours = inspect.signature(getattr(mercer, name)).parameters
    centers = set() if name.startswith("Nu") else {"n_centers", "random_state"} - theirs.keys()
    assert ours.keys() - theirs.keys() == {"device", "n_jobs", "memory_limit", *centers}
    assert all(ours[key].default == theirs[key] for key in theirs.keys() - {"probability"})


@pytest.mark.parametrize("container", [np.asarray, sparse.csr_matrix])
@pytest.mark.parametrize("kernel", ["rbf", "linear"])
@pytest.mark.parametrize(
    ("name", "classes"), [(name, 2) for name in PROBLEMS] + [("SVC", 4), ("NuSVC", 4)]
)
def test_fitted_attributes_are_scikit_learn_s(name, classes, kernel, container, problem):
    X, y, Q = container(problem[0]), problem[1], container(problem[2])
    if name.endswith("SVC"):
        y = np.array(list("dacb"))[y.argsort().argsort() * classes // len(y)]
    parameters = {"kernel": kernel} | ({"nu": 0.85} if name == "NuSVC" else {})
    ours = getattr(mercer, name)(**parameters).fit(X, y)
    theirs = getattr(svm, name)(**parameters, tol=1e-9, max_iter=10**6).fit(X, y)
    for key in dir(theirs):
        if not key.endswith("_") or key.startswith(("_", "prob")) or not hasattr(theirs, key):
            continue
        found, expected = getattr(ours, key), getattr(theirs, key)
        assert np.shape(found) == np.shape(expected), key
        assert sparse.issparse(found) == sparse.issparse(expected), key
        if sparse.issparse(found):
            found, expected = found.toarray(), expected.toarray()
        if np.asarray(expected).dtype.kind == "f":
            assert_allclose(found, expected, rtol=1e-3, atol=1e-3, err_msg=key)
        elif key != "n_iter_":
            assert_array_equal(found, expected, err_msg=key, strict=True)
    assert hasattr(ours, "coef_") == (kernel == "linear")
    for method in ("decision_function", "score_samples", "predict"):
        assert hasattr(ours, method) == hasattr(theirs, method)
    assert_allclose(scores(ours, Q), scores(theirs, Q), atol=1e-4)
    if hasattr(ours, "decision_function"):
        assert_array_equal(ours.predict(Q), theirs.predict(Q), strict=True)


def test_ties_are_broken_as_in_scikit_learn(rng):
    X, y = blobs(rng, [15] * 5, spread=3)
    Q = rng.normal(size=(500, 2))
    ours, theirs = (
        mercer.SVC(kernel="linear").fit(X, y),
        svm.SVC(kernel="linear", tol=1e-9).fit(X, y),
    )
    first = ours.predict(Q)
    assert_array_equal(first, theirs.predict(Q))
    broken = ours.set_params(break_ties=True).predict(Q)
    assert_array_equal(broken, theirs.set_params(break_ties=True).predict(Q))
    assert (first != broken).any()
    with pytest.raises(ValueError, match="break_ties"):
        ours.set_params(decision_function_shape="ovo").predict(Q)


@pytest.mark.parametrize("name", PROBLEMS)
def test_every_way_to_give_a_kernel_agrees(name, problem, labels):
    (X, _, Q), kind, kernel = problem, getattr(mercer, name), RBF(0.4)
    expected = scores(kind(gamma=0.4).fit(X, labels), Q)
    assert_array_equal(scores(kind(kernel=kernel).fit(X, labels), Q), expected)
    for model, rows, queries in [
        (kind(kernel="precomputed"), kernel(X), kernel(Q, X)),
        (kind(kernel=lambda A, B: kernel(A, B)), X, Q),
    ]:
        assert_allclose(scores(model.fit(rows, labels), queries), expected, atol=1e-9)
        assert (model.support_vectors_.shape, model.shape_fit_) == ((0, 0), rows.shape)


@pytest.mark.parametrize(
    ("model", "message"),
    [
        (mercer.SVC(C=0), "C must"),
        (mercer.NuSVR(C=np.inf), "C must"),
        (mercer.SVC(tol=0), "tol"),
        (mercer.SVC(max_iter=-2), "max_iter"),
        (mercer.SVC(probability="yes"), "probability"),
        (mercer.SVC(decision_function_shape="all"), "decision_function_shape"),
        (mercer.SVC(class_weight={0: 0, 1: 0}), "two classes"),
        (mercer.NuSVC(nu=0.9), "infeasible"),
        (mercer.SVR(epsilon=-1), "epsilon"),
        (mercer.NuSVR(nu=None), "nu must"),
        (mercer.OneClassSVM(nu=1.5), "nu must"),
    ],
    ids=str,
)
def test_bad_parameters_are_refused_by_name(model, message, problem, labels):
    with pytest.raises(ValueError, match=message):
        model.fit(problem[0], labels)


@pytest.mark.filterwarnings("ignore:The number of unique classes")
def test_row_numbers_as_labels_are_refused():
    with pytest.raises(ValueError, match="row ids"):
        mercer.SVC().fit(np.arange(50_000.0)[:, None], np.arange(50_000))


def test_running_out_of_steps_warns(problem, labels):
    with pytest.warns(ConvergenceWarning, match="more iterations"):
        model = mercer.SVC(max_iter=3).fit(problem[0], labels)
    assert (model.fit_status_, model.n_iter_.tolist()) == (1, [3, 3, 3])


def test_a_nu_that_leaves_no_margin_warns(problem):
    X, y, _ = problem
    with pytest.warns(ConvergenceWarning, match="no margin"):
        model = mercer.NuSVC(kernel="linear").fit(X, y > np.median(y))
    assert not model.fit_report_.converged
    assert abs(model.dual_coef_).max() <= 1


def test_a_tube_that_holds_every_row_has_no_support(problem):
    X, y, Q = problem
    model = mercer.SVR(epsilon=100).fit(X, y)
    assert (model.support_vectors_.shape, model.dual_coef_.shape) == ((0, 5), (1, 0))
    assert_allclose(model.predict(Q), (y.min() + y.max()) / 2)


@pytest.mark.parametrize("nu", [0.02, 0.3, 1.0])
@pytest.mark.parametrize(("rows", "dtype"), [(80, np.float64), (1500, np.float32)])
def test_nu_bounds_the_outliers_and_the_support(nu, rows, dtype, rng):
    model = mercer.OneClassSVM(nu=nu)
    outliers = model.fit_predict(X := rng.normal(size=(rows, 4)).astype(dtype)) == -1
    assert outliers.sum() <= nu * rows <= len(model.support_)
    assert_allclose(model.score_samples(X) - model.offset_, model.decision_function(X), atol=1e-12)


# Scale.


@pytest.mark.parametrize(
    ("parameters", "offset", "scale"),
    [({"kernel": "poly", "gamma": 1}, 400, 30), ({"kernel": "linear"}, 0, [1, 2e5])],
)
def test_unscaled_rows_converge_or_advise_scaling(parameters, offset, scale, rng):
    X, y = offset + rng.normal(size=(30, 2)) * scale, np.arange(30) % 2
    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always")
        model = mercer.SVC(**parameters).fit(X, y)
    assert ["scaling" in str(warning.message) for warning in caught] == [True] * model.fit_status_
    assert np.isfinite(model.decision_function(X)).all()


@pytest.mark.parametrize("dtype", [np.float32, np.float64])
def test_kernel_values_beyond_float32(dtype, rng):
    y = np.arange(8) % 2
    X = (12 + 45 * y[:, None] + rng.normal(size=(8, 2))).astype(dtype)
    assert_array_equal(mercer.SVC(kernel="poly", degree=12, gamma=1).fit(X, y).predict(X), y)


def test_float32_rows_cost_no_accuracy_at_a_large_cost(rng):
    X = rng.normal(size=(100, 2)).astype(np.float32)
    y = np.hypot(*X.T) + 0.2 * rng.normal(size=100) > 1.2
    single, double = (
        mercer.SVC(C=1e5, gamma=1e-3).fit(rows, y).decision_function(rows)
        for rows in (X, X.astype(np.float64))
    )
    assert_allclose(single, double, atol=1e-5)


@pytest.mark.parametrize("rows", [70, 1200])
def test_an_offset_changes_nothing(rows, rng):
    X = (rng.integers(-8, 9, (rows, 48)) / 8).astype(np.float32)
    y = X[:, 0] > X[:, 1]
    near, far = (mercer.SVC(tol=1e-5).fit(Z, y).decision_function(Z) for Z in (X, X + 8192))
    assert_allclose(far, near, atol=1e-4)


def test_an_offset_in_the_targets_only_moves_the_intercept(problem):
    X, y, Q = problem
    near, far = (mercer.SVR().fit(X, y + offset).predict(Q) - offset for offset in (0, 1e9))
    assert_allclose(far, near, atol=1e-5)


# Weights.


@pytest.mark.parametrize("name", PROBLEMS)
def test_weights_mean_repetition(name, rng):
    X, y = blobs(rng, [20, 20, 20], spread=2)
    X[0], weights = 1e4, np.r_[0, rng.integers(0, 4, 59)]
    weighted = getattr(mercer, name)().fit(X, y, weights)
    repeated = getattr(mercer, name)().fit(X.repeat(weights, axis=0), y.repeat(weights))
    assert_allclose(scores(weighted, X), scores(repeated, X), atol=1e-8)
    assert_array_equal(X[weighted.support_], weighted.support_vectors_)
    assert weights[weighted.support_].all()


@pytest.mark.parametrize("class_weight", ["balanced", {0: 5, 2: 0.2}])
def test_class_weights_are_scikit_learn_s(class_weight, problem, labels):
    X, _, Q = problem
    ours, theirs = (
        kind(gamma=0.5, class_weight=class_weight, tol=1e-8).fit(X, labels)
        for kind in (mercer.SVC, svm.SVC)
    )
    assert_allclose(ours.class_weight_, theirs.class_weight_)
    assert_allclose(ours.decision_function(Q), theirs.decision_function(Q), atol=1e-5)


@pytest.mark.parametrize("kind", [mercer.SVC, mercer.NuSVC])
def test_balanced_weights_are_the_ones_in_class_weight_(kind, problem, labels, rng):
    (X, _, Q), weights = problem, rng.uniform(0, 3, len(labels))
    balanced = kind(class_weight="balanced").fit(X, labels, weights)
    plain = kind().fit(X, labels, weights * balanced.class_weight_[labels])
    assert_allclose(balanced.decision_function(Q), plain.decision_function(Q), atol=1e-9)


@pytest.mark.parametrize("absent", [0, 1, 2])
def test_a_class_with_no_weight_is_kept_but_never_wins(absent, rng):
    X, y = blobs(rng, [10, 10, 10])
    model = mercer.SVC(probability=True).fit(X, y, y != absent)
    without = mercer.SVC().fit(X[y != absent], y[y != absent])
    assert_array_equal(model.predict(X), without.predict(X))
    assert (model.classes_.tolist(), model.n_support_[absent]) == ([0, 1, 2], 0)
    assert model.predict_proba(X)[:, absent].max() < 1e-6


# Probabilities.


def test_probabilities_exist_only_when_asked_for(problem, labels):
    model = mercer.SVC().fit(problem[0], labels)
    assert not hasattr(model, "predict_proba")
    assert not hasattr(model, "predict_log_proba")
    with pytest.raises(NotFittedError, match="probability=False"):
        model.set_params(probability=True).predict_proba(problem[2])


@pytest.mark.parametrize("sizes", [[1, 1], [2, 2], [2, 2, 2], [3, 3, 3], [12, 12, 1], [40, 2]])
def test_tiny_classes_have_probabilities(sizes, rng):
    X, y = blobs(rng, sizes)
    model = mercer.SVC(C=10, probability=True).fit(X, y)
    assert_array_equal(model.predict(X), y)
    assert_array_equal(model.predict_proba(X).argmax(axis=1), y)


@pytest.mark.filterwarnings("ignore:some classes overlap")
@pytest.mark.parametrize("break_ties", [False, True])
@pytest.mark.parametrize("sizes", [[90, 30], [60, 40, 30, 20, 20]])
@pytest.mark.parametrize("kind", [mercer.SVC, mercer.NuSVC])
def test_probabilities_agree_with_predictions(kind, sizes, break_ties, rng):
    X, y = blobs(rng, sizes, spread=3)
    Q = 4 * rng.normal(size=(2000, 2))
    plain = kind(break_ties=break_ties, class_weight="balanced").fit(X, y)
    model = clone(plain).set_params(probability=True).fit(X, y)
    p = model.predict_proba(Q)
    assert_array_equal(model.decision_function(Q), plain.decision_function(Q))
    assert_array_equal(p.argmax(axis=1), model.predict(Q))
    assert_allclose(p.sum(axis=1), 1, rtol=1e-12)
    assert_allclose(np.exp(model.predict_log_proba(Q)), p, rtol=1e-12)
    if len(sizes) == 2:
        assert (np.diff(p[model.decision_function(Q).argsort(), 1]) >= 0).all()


@pytest.mark.filterwarnings("ignore:The `probability` parameter")
@pytest.mark.parametrize(
    ("sizes", "spread"),
    [([420, 180], 3), ([540, 60], 3), ([570, 30], 5), ([350, 200, 50], 2.5), ([500, 50, 50], 4)],
)
def test_probabilities_are_calibrated_on_noisy_unbalanced_classes(sizes, spread, rng):
    (X, y), (Q, truth) = blobs(rng, sizes, spread), blobs(rng, 10 * np.array(sizes), spread)
    ours, theirs = (
        kind(probability=True, random_state=0).fit(X, y).predict_proba(Q)
        for kind in (mercer.SVC, svm.SVC)
    )
    assert log_loss(truth, ours) <= 1.05 * log_loss(truth, theirs)
    assert_allclose(ours.mean(axis=0), np.divide(sizes, len(y)), atol=0.03)
