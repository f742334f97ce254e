"""`mercer train` on files beyond its memory limit, against the same fits in memory."""

import json
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import mercer

SMALL = "--memory-limit 2MB"
ROWS = 12_000
RIDGE = "--model ridge --alpha 1 --gamma 0.1 --centers 12 --tol 1e-9"
LOGISTIC = "--model logistic -C 0.1 --gamma 0.1 --centers 12 --tol 1e-9"


def both_ways(run, line):
    """The models, and the warnings, from memory and from a stream."""
    (whole, said), (parts, told) = (
        run(f"train {line} --json -o {end}") for end in ("whole", f"parts {SMALL}")
    )
    assert "streamed" in told
    assert "streamed" not in said
    for key in ("task", "task_reason", "classes", "rows", "columns", "features", "scale"):
        assert json.loads(parts)[key] == json.loads(whole)[key]
    assert told.splitlines()[1:] == said.splitlines()
    return mercer.load("whole"), mercer.load("parts")


def scores(model, X):
    return getattr(model, "decision_function", model.predict)(X)


@pytest.mark.parametrize(
    ("order", "labels", "flags"),
    [("C", "y.npy", RIDGE), ("F", "y.csv", f"{LOGISTIC} --scale standard --class-weight balanced")],
)
def test_an_array_and_its_labels_stream(order, labels, flags, run, rng):
    X = rng.normal(size=(ROWS, 12))
    X = X[np.argsort(X[:, 0])]
    np.save("X.npy", np.asarray(X, order=order))
    np.save("y.npy", np.c_[np.sin(X[:, 0]), X[:, 1] * X[:, 2]])
    # The rows are sorted, so most batches lack a class.
    pd.Series(np.array(["c", "a", "b"])[np.digitize(X[:, 0], [0, 1.5])]).to_csv(
        "y.csv", index=False, header=["kind"]
    )
    whole, parts = both_ways(run, f"X.npy --labels {labels} {flags}")
    assert_allclose(scores(parts, X[::50]), scores(whole, X[::50]), atol=1e-6)


@pytest.fixture
def frame(run, rng):
    """A table whose later rows bring a category, a class and fractions that the first lack."""
    frame = pd.DataFrame(rng.normal(size=(ROWS, 4)) * [1, 10, 100, 1], columns=list("abcd"))
    late = np.arange(ROWS) > 0.9 * ROWS
    frame["zone"] = np.where(late, 7, rng.integers(0, 3, ROWS))
    frame["view"] = rng.choice(["sea", "road", None], ROWS)
    frame["rooms"] = rng.choice([1, 2, 2, 2, 3, np.nan], ROWS)
    frame["note"] = [[1]] * ROWS
    frame["weight"] = np.where(np.arange(ROWS) < 3000, 0, rng.integers(0, 3, ROWS))
    frame["kind"] = np.where(late, 2, frame.a + rng.normal(size=ROWS) > 0.5).astype(float)
    frame["size"] = frame.kind + late * frame.d
    frame.loc[4000:6500, ["kind", "size"]] = np.nan
    frame.to_parquet("t.parquet")
    return frame


@pytest.mark.parametrize(
    "flags",
    [
        f"--target size --ignore note kind {RIDGE}",
        f"--target kind --ignore note size --class-weight balanced {LOGISTIC}",
    ],
)
def test_a_table_streams_with_every_flag(flags, frame, run):
    whole, parts = both_ways(run, f"t.parquet --weights weight --categorical zone {flags}")
    rows = frame.drop(columns="note").dropna()[::20]
    assert_allclose(scores(parts, rows), scores(whole, rows), atol=1e-6)
    named = (
        json.loads(run(f"explain {m} t.parquet --row 1 --json")[0]) for m in ("whole", "parts")
    )
    assert_array_equal(*([row["row"] for row in why["contributions"]] for why in named))


def test_what_is_left_out_is_tuned_on_a_sample(frame, run):
    line = "train t.parquet --target a --ignore note --group zone --model ridge --centers 12 -o m"
    out, err = run(f"{line} --gamma 0.05 {SMALL} --json")
    assert "streamed" in err
    assert json.loads(out)["rows"] == ROWS
    assert json.loads(out)["tuning"]


def test_what_cannot_stream_is_refused_with_the_remedy(run, rng):
    X = rng.normal(size=(ROWS, 24))
    np.save("X.npy", X)
    np.save("y.npy", X[:, 0])
    _, err = run(f"train X.npy --labels y.npy --model svm -o m {SMALL}", 1)
    assert "X.npy: its rows need about 2.3 MB, but the memory limit is 2.0 MB" in err
    assert "to stream them, leave out --model, or give --centers M" in err
    Path("t.csv").write_text(f"{','.join(['0.1234567'] * 24)}\n" * ROWS)
    _, err = run(f"train t.csv --target 1 {RIDGE} -o m {SMALL}", 1)
    assert err.endswith("to stream them, save them as Parquet or .npy\n")

    line = f"train X.npy --labels y.npy {RIDGE} -o m {SMALL}"
    np.save("y.npy", X[1:, 0])
    assert f"y.npy: it has {ROWS - 1} labels for {ROWS} rows" in run(line, 1)[1]
    np.save("y.npy", X[:, 0])
    X[-1, 3] = np.nan
    np.save("X.npy", X)
    assert f"X.npy: the input contains NaN at row {ROWS - 1}, column 3" in run(line, 1)[1]
    assert not Path("m").exists()
