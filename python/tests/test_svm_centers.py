"""Support vector machines with centers, against the exact fits and a naive objective."""

import pickle

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse
from sklearn import svm
from sklearn.metrics import log_loss
from sklearn.metrics.pairwise import rbf_kernel

import mercer
from mercer import SVC, SVR, OneClassSVM


def problem(seed, rows, classes=2):
    random = np.random.default_rng(seed)
    X = random.normal(size=(rows, 3))
    y = np.sin(2 * X[:, 0]) + X[:, 1] + 0.4 * random.normal(size=rows)
    labels = np.digitize(y, np.quantile(y, np.arange(1, classes) / classes))
    return X, y, labels, random.uniform(0.5, 2, rows)


@pytest.mark.parametrize("seed", range(6))
@pytest.mark.parametrize("kernel", ["rbf", "linear", "poly"])
def test_with_every_row_as_a_center_each_matches_libsvm(seed, kernel):
    X, y, labels, weights = problem(seed, 120, 2 + seed % 3)
    C, shared = 10.0 ** (seed % 3 - 1), {"kernel": kernel, "gamma": 0.5, "coef0": 1, "degree": 2}
    cases = [
        ("SVC", labels, {"C": C, "decision_function_shape": "ovo"}, "decision_function"),
        ("SVR", 50 * y + 1000, {"C": 50 * C, "epsilon": 10 * (seed % 2)}, "predict"),
        ("OneClassSVM", None, {"nu": 0.1 + 0.1 * seed}, "decision_function"),
    ]
    for name, target, options, method in cases:
        ours = getattr(mercer, name)(n_centers=120, **shared, **options).fit(X + 1, target, weights)
        theirs = getattr(svm, name)(tol=1e-9, **shared, **options).fit(X + 1, target, weights)
        assert ours.fit_report_.converged
        expected = getattr(theirs, method)(X + 1)
        assert_allclose(getattr(ours, method)(X + 1), expected, atol=2e-3 * expected.std() + 1e-4)


@pytest.mark.parametrize("dtype", [np.float32, np.float64])
@pytest.mark.parametrize("tol", [1e-2, 1e-4])
def test_the_reported_gap_bounds_the_excess_of_the_true_objective(dtype, tol):
    X, _, labels, _ = problem(0, 2000)
    X = np.c_[X, np.random.default_rng(1).normal(size=(2000, 2))].astype(dtype)
    model = SVC(C=3, gamma=0.7, n_centers=600, tol=tol, random_state=0).fit(X, labels)
    Z, a = X[model.support_].astype(float), model.dual_coef_[0]
    assert_array_equal(Z, model.support_vectors_)
    K, among = rbf_kernel(X.astype(float), Z, gamma=0.7), rbf_kernel(Z, gamma=0.7)

    def objective(scores, square):
        return square / 2 + 3 * np.maximum(0, 1 - (2 * labels - 1) * scores).sum()

    found = objective(K @ a + model.intercept_, a @ among @ a)
    gram = K @ np.linalg.solve(among, K.T)
    best = svm.SVC(C=3, kernel="precomputed", tol=1e-7).fit(gram, labels)
    beta, kept = best.dual_coef_[0], best.support_
    least = objective(best.decision_function(gram), beta @ gram[np.ix_(kept, kept)] @ beta)
    assert -1e-6 < (found - least) / found <= model.fit_report_.residual <= tol


def test_a_classifier_describes_its_centers_and_survives_its_files(tmp_path):
    X, _, labels, _ = problem(1, 900, 4)
    model = SVC(n_centers=40, probability=True, random_state=0).fit(X[:600], labels[:600])
    assert model.dual_coef_.shape == (6, 40)
    assert model.n_support_.sum() == len(model.support_) == 40
    pairs = rbf_kernel(X, X[model.support_], gamma=1 / (3 * X[:600].var())) @ model.dual_coef_.T
    scores = model.set_params(decision_function_shape="ovo").decision_function(X)
    assert_allclose(pairs + model.intercept_, scores, atol=1e-8)
    (why,) = model.explain(X[:1], top=40)
    assert_allclose(why.intercept + why.contributions.sum(), why.value)
    assert np.isclose(scores[0], why.value).any()

    probabilities = model.predict_proba(X[600:])
    assert_array_equal(probabilities.argmax(axis=1), model.predict(X[600:]))
    exact = SVC(probability=True, random_state=0).fit(X[:600], labels[:600])
    assert log_loss(labels[600:], probabilities) < 1.05 * log_loss(
        labels[600:], exact.predict_proba(X[600:])
    )
    model.save(tmp_path / "m")
    for copy in (mercer.load(tmp_path / "m"), pickle.loads(pickle.dumps(model))):
        assert_array_equal(copy.predict_proba(X[600:]), probabilities)
        assert copy.n_centers == 40


def test_more_machines_than_one_group_and_a_class_without_weight():
    X, _, labels, _ = problem(2, 360, 12)
    weights = (labels != 3).astype(float)
    options = {"decision_function_shape": "ovo", "kernel": "linear", "C": 5}
    ours, exact = (SVC(n_centers=count, **options).fit(X, labels, weights) for count in (9, None))
    assert np.mean(ours.predict(X) == exact.predict(X)) > 0.98
    assert_allclose(ours.coef_, exact.coef_, atol=1e-2)


@pytest.mark.parametrize("kind", [SVC, SVR])
def test_rows_on_disk_or_sparse_give_the_same_model(kind, tmp_path):
    X, y, labels, _ = problem(3, 30_000, 3)
    y = labels if kind is SVC else y
    np.save(tmp_path / "x.npy", X)
    options = {"n_centers": 20, "random_state": 0, "gamma": 0.3, "tol": 1e-5}
    expected = kind(**options).fit(X, y)
    mapped = kind(memory_limit="1400KB", **options).fit(np.load(tmp_path / "x.npy", "r"), y)
    method = "decision_function" if kind is SVC else "predict"
    for model in (mapped, kind(**options).fit(sparse.csr_array(X), y)):
        assert_array_equal(model.support_, expected.support_)
        found, wanted = (getattr(own, method)(X[:50]) for own in (model, expected))
        assert_allclose(found, wanted, atol=0.02)


def test_a_one_class_machine_leaves_out_the_fraction_nu():
    X = problem(4, 5000)[0]
    model = OneClassSVM(nu=0.2, n_centers=100, random_state=0).fit(X)
    assert model.fit_report_.converged
    assert abs(np.mean(model.predict(X) == -1) - 0.2) < 0.03


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        ({"kernel": "precomputed"}, "n_centers cannot be combined with a precomputed"),
        ({"kernel": rbf_kernel}, "callable"),
        ({"kernel": "sigmoid"}, "Mercer kernel"),
        ({"C": np.inf}, "C must be finite with centers"),
        ({"n_centers": 0}, "n_centers"),
    ],
)
def test_what_cannot_work_is_refused_by_name(options, cause):
    with pytest.raises(ValueError, match=cause):
        SVC(**{"n_centers": 2} | options).fit(np.eye(4), [0, 1, 0, 1])


def test_too_few_steps_warn():
    X, _, labels, _ = problem(5, 200)
    with pytest.warns(Warning, match="allow more iterations"):
        assert SVC(n_centers=20, max_iter=1).fit(X, labels).fit_status_ == 1
