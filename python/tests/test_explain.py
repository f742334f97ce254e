import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.exceptions import NotFittedError
from sklearn.metrics.pairwise import rbf_kernel

import mercer
from mercer._native import command

NAMES = np.array(["low", "middle", "high"])


def totals(explanations):
    return [why.intercept + why.contributions.sum() for why in explanations]


@pytest.mark.parametrize("kernel", ["rbf", "callable", "precomputed"])
@pytest.mark.parametrize("kind", [mercer.KernelRidge, mercer.SVR, mercer.NuSVR])
def test_contributions_add_up_to_a_regressors_prediction(kind, kernel, problem):
    X, y, Q = problem
    K = rbf_kernel(Q, X, gamma=0.3)
    if kernel == "precomputed":
        X, Q = rbf_kernel(X, gamma=0.3), K
    if kernel == "callable":

        def kernel(A, B):
            values = rbf_kernel(np.atleast_2d(A), np.atleast_2d(B), gamma=0.3)
            return values if A.ndim == 2 else values.item()

        X, y, Q, K = X[:12], y[:12], Q[:3], K[:3, :12]
    model = kind(kernel=kernel, gamma=0.3).fit(X, y)
    explanations = model.explain(Q, top=None)
    assert_allclose(totals(explanations), model.predict(Q), atol=1e-10)
    for why, values in zip(explanations, K, strict=True):
        assert_allclose(why.similarities, values[why.rows])
        assert_array_equal(why.labels, y[why.rows])


@pytest.mark.parametrize("classes", [2, 3])
@pytest.mark.parametrize(
    "model",
    [
        mercer.KernelRidgeClassifier(),
        mercer.KernelRidgeClassifier(n_centers=15, random_state=0),
        mercer.KernelLogisticRegression(),
        mercer.SVC(decision_function_shape="ovo"),
        mercer.NuSVC(nu=0.2, decision_function_shape="ovo"),
        mercer.KNeighborsClassifier(weights="distance"),
    ],
    ids=str,
)
def test_contributions_add_up_to_each_decision_value(model, classes, problem, labels):
    X, _, Q = problem
    y = NAMES[labels % classes]
    model.fit(X, y)
    decisions = getattr(model, "decision_function", None) or model.predict_proba
    for output, column in enumerate(decisions(Q).reshape(len(Q), -1).T):
        assert_allclose(totals(model.explain(Q, None, output=output)), column, atol=1e-10)
    for why, predicted in zip(model.explain(Q, 3), model.predict(Q), strict=True):
        assert why.prediction == predicted
        assert predicted in (why.positive, why.negative)
        assert why.labels.tolist() == y[why.rows].tolist()
        assert totals([why])[0] + why.remainder == pytest.approx(why.value)


def test_a_one_class_machine_has_rows_but_no_labels(problem):
    X, _, Q = problem
    model = mercer.OneClassSVM().fit(X)
    explanations = model.explain(Q, None)
    assert_allclose(totals(explanations), model.decision_function(Q), atol=1e-10)
    assert [why.prediction for why in explanations] == model.predict(Q).tolist()
    assert explanations[0].labels is None


def test_a_linear_model_is_explained_by_its_features(problem, labels):
    X, _, Q = problem
    model = mercer.KernelLogisticRegression(kernel="linear").fit(X, labels)
    (why,) = model.explain(Q[:1])
    assert why.rows is None
    assert_allclose(why.contributions, (model.coef_[why.output] * Q[0])[why.features])
    assert totals([why])[0] == pytest.approx(model.decision_function(Q[:1]).max())


def test_an_imported_machine_is_explained_in_the_order_of_its_classes(tmp_path):
    lines = ["svm_type c_svc", "kernel_type rbf", "gamma 1", "nr_class 3", "total_sv 3"]
    lines += ["rho 0.1 0.2 0.3", "label 7 2 5", "nr_sv 1 1 1", "SV"]
    lines += ["1 2 1:1", "-1 3 1:2", "-2 -3 1:3", ""]
    source, saved = tmp_path / "libsvm", tmp_path / "saved"
    source.write_text("\n".join(lines))
    assert command(["mercer", "import-libsvm", str(source), "-o", str(saved)]) == 0
    model, Q = mercer.load(saved).set_params(decision_function_shape="ovo"), [[1.2]]
    for output, pair in enumerate([(2, 5), (2, 7), (5, 7)]):
        (why,) = model.explain(Q, output=output)
        assert (why.output, why.positive, why.negative) == (output, *pair)
        assert totals([why])[0] == pytest.approx(model.decision_function(Q)[0, output])
        assert sorted(why.labels) == list(pair)


def test_the_nearest_rows_and_the_printed_table():
    X, y = [[0], [1], [9], [10]], ["low", "low", "high", "high"]
    ridge = mercer.KernelRidgeClassifier().fit(X, y)
    assert ridge.explain([[8]], by="similarity")[0].rows.tolist() == [2, 3, 1, 0]
    assert str(mercer.KNeighborsClassifier(4).fit(X, y).explain([[8]], 1)[0]).splitlines() == [
        "predicted high; the score is for high",
        "row  label  distance  share  contribution",
        "  2   high         1   0.25          0.25",
        "remainder                            0.25",
        "intercept                               0",
        "value                                 0.5",
    ]


def test_what_cannot_be_explained_is_refused(problem, labels):
    X, y, Q = problem
    for unfitted in (mercer.SVC(), mercer.KNeighborsRegressor()):
        with pytest.raises(NotFittedError):
            unfitted.explain(Q)
    with pytest.raises(ValueError, match="no score 3"):
        mercer.SVC().fit(X, labels).explain(Q, output=3)
    with pytest.raises(ValueError, match="top"):
        mercer.SVR().fit(X, y).explain(Q, -1)
    with pytest.raises(ValueError, match="callable weights"):
        mercer.KNeighborsRegressor(weights=np.ones_like).fit(X, y).explain(Q)
    with pytest.raises(ValueError, match="several columns"):
        mercer.KNeighborsClassifier().fit(X, np.c_[labels, labels]).explain(Q)
    with pytest.raises(MemoryError, match="explaining"):
        mercer.KernelRidge().fit(X, y).set_params(memory_limit=20_000).explain(Q, None)
