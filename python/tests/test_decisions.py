"""Rare classes: ranking scores, warnings, thresholds and decision values."""

import io
import json
import pickle
from functools import partial

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from sklearn import metrics

import mercer

LOGISTIC = "--model logistic -C 1 --gamma 0.1"


def rare(rng, n):
    """About 6 % of the rows are fraud, and it is almost nowhere the likelier class."""
    X = pd.DataFrame(rng.normal(size=(n, 2)), columns=["a", "b"])
    chance = 0.3 / (1 + np.exp(3 - 3 * X["a"]))
    return X, np.where(rng.random(n) < chance, "fraud", "fair")


@pytest.fixture
def files(rng, run):
    for name, n in [("train", 1200), ("test", 3000)]:
        X, y = rare(rng, n)
        X.assign(y=y).to_csv(f"{name}.csv", index=False)
    return X, y


def predicted(run, flags=""):
    return pd.read_csv(io.StringIO(run(f"predict m test.csv {flags}")[0]))


@pytest.mark.parametrize(
    "model", [LOGISTIC, "--model knn --neighbors 9", "--model svm -C 1 --gamma 1"]
)
@pytest.mark.parametrize("classes", [2, 4])
def test_the_ranking_scores_are_scikit_learns(rng, run, model, classes):
    for name in ["train", "test"]:
        X = pd.DataFrame(rng.normal(size=(200, 2)), columns=["a", "b"])
        y = pd.qcut(X["a"] + rng.normal(size=200), classes, labels=list("pqrs")[:classes])
        X.assign(y=y).to_csv(f"{name}.csv", index=False)
    run(f"train train.csv --target y {model} -o m")
    found, truth = json.loads(run("evaluate m test.csv --json")[0]), pd.get_dummies(y).to_numpy()
    table = predicted(run, "--scores" if "svm" in model else "--probabilities").iloc[:, 1:]
    if "svm" not in model:
        assert found["log_loss"] == pytest.approx(metrics.log_loss(y, table))
    first = -table["score"] if "score" in table else table.iloc[:, 0]
    wanted = metrics.average_precision_score(truth[:, 0], first)
    assert found["average_precisions"]["p"] == pytest.approx(wanted)
    if classes == 2:
        truth, table = truth[:, 1], table.iloc[:, -1]
    assert found["roc_auc"] == pytest.approx(metrics.roc_auc_score(truth, table))
    assert found["average_precision"] == pytest.approx(
        metrics.average_precision_score(truth, table)
    )


def test_a_model_that_finds_nothing_is_warned_of_everywhere(files, run):
    never = 'never predicts the class "fraud"'
    model = "--model logistic -C 0.01 --gamma 0.1 --score accuracy"
    trained = run(f"train train.csv --target y {model} -o m")[1]
    assert never in trained
    assert "no better than a constant" in trained
    for line in ["evaluate m test.csv", "report m test.csv -o page.html"]:
        warned = run(line)[1]
        assert never in warned
        assert 'no better than the baseline of always predicting "fair"' in warned
    with open("page.html", encoding="utf-8") as file:
        page = file.read()
    assert page.index("never predicts") < page.index("<dt>Accuracy")
    assert all(
        title in page for title in ["ROC curve", "Precision and recall", "Calibration curve"]
    )
    with pytest.warns(UserWarning, match="on held-out rows"):
        mercer.AutoKernelClassifier().fit(files[0][:600], files[1][:600])


def test_a_regression_of_noise_is_warned_of(rng, run):
    for name in ["train", "test"]:
        pd.DataFrame(rng.normal(size=(80, 2)), columns=["a", "y"]).to_csv(name, index=False)
    run("train train --target y --model knn --neighbors 1 -o m")
    assert "no better than the baseline" in run("evaluate m test")[1]
    assert run("evaluate m train")[1] == ""


@pytest.mark.parametrize(
    "model",
    [
        "",
        LOGISTIC,
        "--model knn --neighbors 20",
        "--model svm -C 1 --gamma 1 --probabilities --class-weight balanced",
    ],
)
def test_a_given_threshold_is_stored_and_decides_everywhere(files, run, model):
    X, _ = files
    summary = json.loads(run(f"train train.csv --target y {model} --threshold 0.1 -o m --json")[0])
    assert summary["threshold"] == 0.1
    table = predicted(run, "--probabilities --scores")
    wanted = np.where(table["probability_fraud"] > 0.1, "fraud", "fair")
    assert (wanted != np.where(table["probability_fraud"] > 0.5, "fraud", "fair")).any()
    loaded = pickle.loads(pickle.dumps(mercer.load("m")))
    explained = [why.prediction for why in loaded.explain(X[:40], top=1)]
    assert_array_equal(explained, wanted[:40])
    for found in [table["prediction"], predicted(run)["prediction"], loaded.predict(X)]:
        assert_array_equal(found, wanted)
    accuracy = json.loads(run("evaluate m test.csv --json")[0])["accuracy"]
    assert accuracy == pytest.approx((wanted == files[1]).mean())
    assert summary["tuning"]["held_out"]["score"] != summary["tuning"]["held_out"]["baseline"]


@pytest.mark.parametrize("goal", ["balanced-accuracy", "f1"])
def test_a_tuned_threshold_is_nearly_the_best_on_new_rows(rng, files, run, goal):
    X, y = files
    macro_f1 = partial(metrics.f1_score, average="macro")
    measure = macro_f1 if goal == "f1" else metrics.balanced_accuracy_score
    run(f"train train.csv --target y {LOGISTIC} --threshold {goal} -o m")
    auto = mercer.AutoKernelClassifier(threshold=goal).fit(*rare(rng, 1200))
    assert 0 < auto.threshold_ < 0.4
    for model in [auto, mercer.load("m")]:
        chances = model.predict_proba(X)[:, 1]
        best = max(measure(y == "fraud", chances > own) for own in np.arange(0.01, 0.5, 0.01))
        assert measure(y == "fraud", model.predict(X) == "fraud") > best - 0.07


def test_the_best_threshold_lies_in_the_gap_between_two_classes():
    X = np.r_[np.linspace(0, 1, 40), np.linspace(3, 4, 10)][:, None]
    model = mercer.AutoKernelClassifier(threshold="f1").fit(X, X[:, 0] > 2)
    assert model.held_out_["score"] == 1
    assert_array_equal(model.predict(X), X[:, 0] > 2)


@pytest.mark.parametrize(
    ("flags", "status", "message"),
    [
        ("--target y --threshold 1.5", 2, "a probability from 0 to 1"),
        ("--target a --threshold 0.5", 2, "--threshold"),
        ("--target y --model ridge --threshold f1", 2, "--threshold"),
        ("--target y --model svm --threshold f1", 2, "without --probabilities"),
    ],
)
def test_a_threshold_that_cannot_apply_is_refused(files, run, flags, status, message):
    assert message in run(f"train train.csv {flags} -o m", status)[1]


@pytest.mark.parametrize(
    ("threshold", "classes", "message"),
    [
        (0.3, 3, "needs two classes, but the target has 3"),
        (2, 2, "between 0 and 1"),
        ("auc", 2, "threshold"),
    ],
)
def test_python_refuses_them_too(problem, threshold, classes, message):
    with pytest.raises(ValueError, match=message):
        mercer.AutoKernelClassifier(threshold=threshold).fit(problem[0], np.arange(60) % classes)


def test_scores_are_the_decision_function_and_the_default_output_stays(files, run):
    X, _ = files
    for flags in ["--ignore y --model one-class --nu 0.1", "--target y --model ridge --alpha 1"]:
        run(f"train train.csv {flags} --gamma 0.5 -o m")
        table = predicted(run, "--scores")
        assert list(table) == ["prediction", "score"]
        assert predicted(run).equals(table[["prediction"]])
        assert_allclose(table["score"], mercer.load("m").decision_function(X), atol=1e-12)
    run("train train.csv --target a --ignore y --model knn --neighbors 1 -o m")
    assert "--scores" in run("predict m test.csv --scores", 2)[1]
