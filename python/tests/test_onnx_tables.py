"""Models of tables, and the automatic model's sums, exported to ONNX."""

from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from serving import assert_same, outputs, session

import mercer

pytestmark = pytest.mark.filterwarnings("ignore::UserWarning")
ROOT = Path(__file__).parents[2]
TABLES = ROOT.parent / "shared/data/tables"


def table(rng, n):
    """A column of every type, most with missing values, and a target that depends on them all."""
    start = pd.Timestamp("1968-01-01")
    X = pd.DataFrame(
        {
            "size": rng.lognormal(3, 1, n),
            "mercer.1": rng.integers(0, 4, n),
            "is new": rng.random(n) < 0.4,
            "color": rng.choice(["red", "Dark Green", "blå", "7"], n),
            "street": [f"street {i}" for i in rng.integers(0, 200, n)],
            "sold": start + pd.to_timedelta(rng.integers(0, 10**8, n), "s"),
            "wait": pd.to_timedelta(rng.integers(0, 10**6, n), "s"),
            "id": [f"house {i}" for i in range(n)],
        }
    )
    y = np.log(X["size"]) + (X["color"] == "red") + (X["sold"].dt.day_of_week > 4) + X["is new"]
    y += X["street"].str[-1].astype(int) / 5 + X["wait"].dt.days / 9 + 0.1 * rng.normal(size=n)
    for name in ["size", "color", "sold", "street"]:
        X[name] = X[name].mask(rng.random(n) < 0.1)
    return X, y


def with_surprises(X):
    """The rows, with cells that training never saw."""
    X = X.reset_index(drop=True)
    X.loc[:4, "color"] = ["RED", "dark green", "violet", "N/A", "7.0"]
    X.loc[5, "street"], X.loc[6, "wait"], X.loc[7, "size"] = "nowhere", None, 1e5
    return X


@pytest.mark.parametrize("classes", [0, 2, 3])
def test_the_automatic_model_of_a_raw_table(rng, classes):
    X, y = table(rng, 760)
    if classes:
        model = mercer.AutoKernelClassifier(threshold=0.2 if classes == 2 else None)
        y = pd.qcut(y, classes, labels=list("abc")[:classes]).astype(str)
    else:
        model, y = mercer.AutoKernelRegressor(), np.exp(y)
    served = assert_same(model.fit(X[:600], y[:600]), with_surprises(X[600:]))
    assert model.best_params_["warped_share"] > 0
    assert [each.name for each in served.get_inputs()] == list(X.columns.drop("id"))


@pytest.mark.parametrize("scale", ["standard", "quantile"])
@pytest.mark.parametrize("model", ["svm -C 3 --gamma 0.05", "knn --neighbors 3"])
def test_the_commands_models_keep_their_scaling(rng, run, scale, model):
    X, y = table(rng, 300)
    X = X.drop(columns="wait").assign(same=3.0)
    X.assign(y=y)[:240].to_csv("rows.csv", index=False)
    run(f"train rows.csv --target y --model {model} --scale {scale} -o m")
    assert_same(mercer.load("m"), X[200:])


@pytest.mark.parametrize("is_complete", [True, False])
def test_the_automatic_model_of_an_array_takes_missing_values(problem, is_complete):
    X, y, Q = problem
    X[3, 1], Q[0, 1], Q[1, 0] = 1 if is_complete else np.nan, np.nan, np.nan
    assert_same(mercer.AutoKernelRegressor().fit(X, y), Q)


def test_the_correction_by_neighbors_is_exported_on_a_grid_where_they_tie(rng):
    model = mercer.load(ROOT / "crates/mercer/tests/models/v2/auto-corrected.mercer")
    assert any("corrected" in reason for reason in model._tuning()["reasons"])
    assert_same(model, rng.integers(-2, 66, (150, 4)).astype(np.float32), 1e-4)


def test_an_array_of_objects_has_an_input_for_each_position():
    X = np.array([[i / 4, "ab"[i % 2]] for i in range(30)], object)
    model = mercer.AutoKernelRegressor().fit(X, [i / 4 + i % 2 for i in range(30)])
    found = outputs(session(mercer.to_onnx(model)), pd.DataFrame(X, columns=["x0", "x1"]))
    np.testing.assert_allclose(found["prediction"], model.predict(X), atol=1e-6)


def test_a_column_named_as_an_output_is_refused(problem):
    X = pd.DataFrame(problem[0][:, :2], columns=["a", "prediction"])
    with pytest.raises(ValueError, match='the column "prediction" cannot be an ONNX input'):
        mercer.to_onnx(mercer.AutoKernelRegressor().fit(X, problem[1]))


@pytest.mark.skipif(not TABLES.exists(), reason="the benchmark tables are not beside the checkout")
@pytest.mark.parametrize("name", ["ames", "credit_data"])
def test_real_tables(name):
    entry = pd.read_csv(TABLES / "index.csv").set_index("name").loc[name]
    X = pd.read_csv(TABLES / f"{name}.csv.gz")
    y, rows = X.pop(entry["target"]), entry["train_rows"]
    kind = "Regressor" if entry["task"] == "regression" else "Classifier"
    assert_same(getattr(mercer, f"AutoKernel{kind}")().fit(X[:rows], y[:rows]), X[rows:])
