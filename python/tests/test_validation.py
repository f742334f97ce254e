"""The automatic estimators on rows in time order, and on rows that repeat."""

import subprocess
import sys

import numpy as np
import pandas as pd
import polars as pl
import pytest
from numpy.testing import assert_array_equal
from sklearn.model_selection import KFold, TimeSeriesSplit

from mercer import AutoKernelClassifier, AutoKernelRegressor, load


@pytest.fixture
def sales(rng):
    """Five sales on each of 60 days, in no order. Each day has a level that cannot be foreseen."""
    days = rng.permutation(np.arange(300) // 5)
    frame = pd.DataFrame({"day": pd.Timestamp("2023-02-01") + pd.to_timedelta(days, "D")})
    frame["price"] = rng.normal(size=300)
    return frame, rng.normal(size=60)[days] + 0.3 * frame.price.to_numpy(), days


def test_dates_get_a_hint_and_time_gives_the_score_on_later_rows(sales):
    frame, sold, _ = sales
    with pytest.warns(UserWarning, match='column "day" holds dates'):
        shuffled = AutoKernelRegressor().fit(frame, sold)
    with pytest.warns(UserWarning, match="no better than a constant"):
        timed = AutoKernelRegressor().fit(frame, sold, time="day")
    assert shuffled.held_out_["score"] > 0.8 > 0.3 > timed.held_out_["score"]
    assert timed.held_out_["rows"] == 60
    assert np.ptp(timed.predict_interval(frame[:1])) > 2 * np.ptp(
        shuffled.predict_interval(frame[:1])
    )
    assert timed.feature_names_in_.tolist() == ["day", "price"]


@pytest.mark.filterwarnings("ignore:on held-out rows")
def test_every_form_of_the_same_times_gives_the_same_model(sales):
    frame, sold, days = sales
    X, labels = frame[["price"]], sold > 0
    expected = AutoKernelClassifier().fit(X, labels, time=days).predict_proba(X)
    text = frame.day.dt.strftime("%d/%m/%Y")
    for time in (frame.day, frame.day.to_numpy(), text.tolist(), pl.Series(days * 0.5)):
        found = AutoKernelClassifier().fit(X, labels, time=time).predict_proba(X)
        assert_array_equal(found, expected)


def test_a_row_counter_is_a_feature_if_it_is_the_time(rng):
    frame = pd.DataFrame({"index": np.arange(80), "noise": rng.normal(size=80)})
    model = AutoKernelRegressor().fit(frame, np.arange(80.0), time="index")
    assert model.feature_importances_[0] > 0.9


def test_a_splitter_that_respects_the_times_is_followed(rng):
    X, y = rng.normal(size=(40, 2)), rng.normal(size=40)
    model = AutoKernelRegressor(cv=TimeSeriesSplit(2)).fit(X, y, time=np.arange(40))
    assert "split1_test_score" in model.cv_results_
    assert model.held_out_ is None


@pytest.mark.parametrize(
    ("cv", "arguments", "message"),
    [
        (None, {"time": "week"}, "must name a column"),
        (None, {"time": np.arange(9)}, "10 rows but 9 times"),
        (None, {"time": np.ones(10)}, "two different times"),
        (None, {"time": [*range(9), None]}, "row 9 is missing"),
        (None, {"time": pd.to_datetime(["2020-01-01", None] * 5)}, "row 1 is missing"),
        (None, {"time": "x", "groups": np.arange(10) // 2}, "times and groups"),
        ("loo", {"time": "x"}, "leave-one-out"),
        (KFold(2), {"time": "x"}, "split 0 contradicts the times"),
    ],
)
def test_what_contradicts_the_times_is_refused(cv, arguments, message):
    with pytest.raises(ValueError, match=message):
        AutoKernelRegressor(cv=cv).fit(pd.DataFrame({"x": np.arange(10.0)}), range(10), **arguments)


def test_a_streamed_file_is_tuned_in_time_order(rng, tmp_path):
    days = rng.permutation(np.arange(30_000) // 500)
    table = pd.DataFrame({"day": pd.Timestamp("2023-02-01") + pd.to_timedelta(days, "D")})
    table = table.assign(**{f"x{j}": rng.normal(size=len(days)) for j in range(12)})
    table["y"] = table.x0 + 10 * (days >= 48)
    table.to_parquet(tmp_path / "t.parquet", row_group_size=1000, index=False)
    flags = "--target y --time day --ignore day --model ridge --gamma 0.05 --centers 30"
    command = f"train t.parquet {flags} --memory-limit 8MB -o m".split()
    done = subprocess.run(
        [sys.executable, "-m", "mercer", *command], cwd=tmp_path, capture_output=True, text=True
    )
    assert "streamed" in done.stderr
    assert done.returncode == 0, done.stderr
    # Only the held-out days have the jump.
    assert load(tmp_path / "m")._model.tuning["held_out"]["score"] < -10


def test_a_frame_that_was_appended_twice_is_not_scored_on_its_copies(rng):
    frame = pd.DataFrame({"size": rng.normal(size=150), "view": rng.choice(["sea", "road"], 150)})
    prices = frame["size"] + rng.normal(size=150)
    once = AutoKernelRegressor(scoring="explained_variance").fit(frame, prices)
    twice = AutoKernelRegressor(scoring="explained_variance")
    twice.fit(pd.concat([frame, frame]), pd.concat([prices, prices]))
    assert twice.held_out_ == pytest.approx(once.held_out_, abs=1e-4)
    assert twice.best_score_ == pytest.approx(once.best_score_, abs=1e-4)


def test_repeats_in_a_few_categories_are_separate_observations(rng):
    codes = rng.integers(0, 6, (2, 600))
    frame = pd.DataFrame({"shop": np.array(list("abcdef"))[codes[0]], "size": codes[1]})
    model = AutoKernelRegressor().fit(frame, rng.normal(size=(6, 6))[tuple(codes)])
    assert model.held_out_["rows"] == 120
    assert model.held_out_["score"] > 0.99


def test_rows_that_may_come_again_are_fitted_more_closely():
    rng = np.random.default_rng(1)
    X = rng.normal(size=(500, 12))
    y = np.abs(X).sum(axis=1) / 2 + rng.normal(size=500)
    counts = 1 + (np.arange(500) % 5 == 0)
    repeated = AutoKernelRegressor().fit(X.repeat(counts, axis=0), y.repeat(counts))
    weighted = AutoKernelRegressor().fit(X, y, counts)
    assert 1 - repeated.score(X, y) < (1 - weighted.score(X, y)) / 2
    assert repeated.held_out_["score"] > weighted.held_out_["score"] - 0.03
