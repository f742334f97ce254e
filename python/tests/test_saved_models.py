"""Models that stand for the files that users have. If one fails, the package must change."""

import json
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import mercer

FOLDER = Path(__file__).parents[2] / "crates/mercer/tests/models/v1"


@pytest.mark.filterwarnings("ignore:column ")
@pytest.mark.parametrize(
    "path", sorted(FOLDER.parent.glob("v*/*.mercer")), ids=lambda path: path.stem
)
def test_each_gives_the_answers_that_it_gave_when_it_was_saved(path):
    model = mercer.load(path)
    saved = json.loads(path.with_suffix(".json").read_text())
    assert type(model).__name__ == saved["class"]
    queries = saved["queries"]
    if isinstance(queries, dict):
        queries = pd.DataFrame(queries)
    elif hasattr(model, "feature_names_in_"):
        queries = pd.DataFrame(queries, columns=model.feature_names_in_)
    assert saved["python"]
    # The automatic model computes the features of images in float32.
    tolerance = 1e-4 if path.stem == "auto-images" else 1e-9
    for method, expected in saved["python"].items():
        answer = getattr(model, method)(queries)
        answer = answer.toarray() if hasattr(answer, "toarray") else answer
        # Several outputs, or distances and rows, come as several arrays.
        for found, wanted in zip(answer, expected, strict=True):
            if np.asarray(wanted).dtype.kind == "f":
                assert_allclose(found, wanted, rtol=0, atol=tolerance)
            else:
                assert_array_equal(found, wanted)


def test_every_estimator_that_can_be_saved_has_one():
    saved = {json.loads(path.read_text())["class"] for path in FOLDER.parent.glob("v*/*.json")}
    assert saved == {name for name in mercer.__all__ if hasattr(getattr(mercer, name), "save")}


def test_the_command_finds_a_frame_s_columns_by_name(run):
    saved = json.loads((FOLDER / "svr.json").read_text())
    frame = pd.DataFrame(saved["queries"], columns=list("abc")).assign(id="x")
    frame[["c", "id", "a", "b"]].to_csv("shuffled.csv", index=False)
    frame.drop(columns="b").to_csv("lacking.csv", index=False)
    frame.drop(columns="id").to_csv("bare.csv", index=False, header=False)
    mercer.load(FOLDER / "svr.mercer").save("m")
    for name in ("shuffled.csv", "bare.csv"):
        printed = run(f"predict m {name}")[0].split()[1:]
        assert_allclose(np.array(printed, float), saved["python"]["predict"])
    assert 'no column "b"' in run("predict m lacking.csv", 1)[1]


@pytest.mark.filterwarnings("ignore:column ")
def test_a_model_in_format_1_still_takes_dates_and_booleans_as_their_text():
    saved = json.loads((FOLDER / "table-verbatim.json").read_text())
    frame = pd.DataFrame(saved["queries"])
    frame = frame.assign(day=pd.to_datetime(frame.day), gift=frame.gift == "True")
    predicted = mercer.load(FOLDER / "table-verbatim.mercer").predict(frame)
    assert_allclose(predicted, saved["python"]["predict"], rtol=0, atol=1e-9)
