"""Every source of a table gives the same model, and each kind of column is read for what it is."""

import datetime as dt
import json
import pickle
from pathlib import Path

import numpy as np
import pandas as pd
import polars as pl
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.model_selection import ShuffleSplit

import mercer
from mercer import AutoKernelClassifier, AutoKernelRegressor

pytestmark = pytest.mark.filterwarnings("ignore:column ")

RIDGE = "--model ridge --alpha 0.1 --gamma 0.1"
ONCE = ShuffleSplit(1, test_size=0.3, random_state=0)
START = pd.Timestamp("2019-06-01")


def regressor(**parameters):
    return AutoKernelRegressor(cv=ONCE, **parameters)


def predicted(run, line):
    return np.array(run(f"predict {line}")[0].split()[1:], float)


def random_table(rng, rows):
    """A random choice of columns of every kind, some with missing values, and a target."""

    def pick(*options):
        return options[rng.integers(len(options))]

    level = rng.normal(size=rows)
    seconds = pd.to_timedelta(rng.integers(0, 10 ** rng.integers(6, 9), rows), "s")
    days = START + pd.to_timedelta(rng.integers(0, 900, rows), "D")
    kinds = {
        "float": level,
        "integer": pd.array(rng.integers(-5, 5, rows), "Int64"),
        "flag": pd.array(rng.random(rows) < 0.4, "boolean"),
        "word": rng.choice(["oak", "Oak ", "elm", "?"], rows, p=[0.6, 0.05, 0.3, 0.05]),
        "category": pd.Categorical(rng.choice(["a", "b", "c, d"], rows)),
        "digits": np.where(rng.random(rows) < 0.1, "?", rng.normal(size=rows).round(3).astype(str)),
        "price": [f"${price:,.2f}" for price in rng.uniform(0, 3000, rows)],
        "date": days,
        "written": days.strftime(pick("%d/%m/%Y", "%m/%d/%Y", "%d %b %Y", "%B %d, %Y")),
        "moment": (START + seconds / 8).as_unit(pick("ms", "us", "ns")),
        "zoned": (START + seconds).tz_localize("UTC").tz_convert("America/New_York"),
        "duration": (seconds - pd.Timedelta(days=2)).as_unit(pick("s", "ms", "ns")),
    }
    table = pd.DataFrame({name: kinds[name] for name in rng.permutation(list(kinds))[:9].tolist()})
    for name in table:
        table[name] = table[name].mask(rng.random(rows) < pick(0, 0.1))
    return table, (level + np.sin(days.day_of_week.to_numpy())).round(3)


@pytest.mark.parametrize("seed", range(5))
def test_a_random_table_gives_the_same_predictions_from_every_source(seed, run):
    X, y = random_table(np.random.default_rng(seed), 40)
    table = X.assign(y=y)
    table.to_csv("t.csv", index=False)
    table.to_parquet("t.parquet")
    pl.from_pandas(table).write_parquet("polars.parquet")
    files = ["t.csv", "t.parquet", "polars.parquet"]
    frames = [X, pl.from_pandas(X), X.to_numpy(), X.to_numpy().tolist()]

    run("train t.csv --target y --cv 2 -o m")
    expected = predicted(run, "m t.csv")
    for file in files[1:]:
        assert_array_equal(predicted(run, f"m {file}"), expected)
        run(f"train {file} --target y --cv 2 -o other")
        assert_array_equal(predicted(run, "other t.csv"), expected)
    model = mercer.load("m")
    for frame in frames:
        assert_array_equal(model.predict(frame), expected)
        for rows in (slice(0, 3), slice(3, 4), slice(4, 5)):
            assert_allclose(model.predict(frame[rows]), expected[rows], rtol=1e-9, atol=1e-9)
        assert_array_equal(AutoKernelRegressor(cv=2).fit(frame, y).predict(X), expected)


def test_booleans_and_numbered_categories_match_by_value(rng):
    shop, member = rng.integers(0, 3, 40), rng.random(40) < 0.5
    X = pd.DataFrame({"shop": pd.Categorical(shop), "member": member})
    model = regressor().fit(X, np.array([4.0, -4, 0])[shop] + member)
    expected = model.predict(X)
    assert_allclose(expected, np.array([4.0, -4, 0])[shop] + member, atol=0.1)
    for later in (
        X.to_numpy(float),
        X.astype(float).astype("category"),
        X.astype(str),
        pl.DataFrame({"member": member.astype(int), "shop": shop.astype(float)}),
    ):
        assert_array_equal(model.predict(later), expected)


@pytest.mark.parametrize(
    ("hours", "effect"),
    [
        (24 * 20, lambda t: np.cos(2 * np.pi * t.hour / 24)),
        (24 * 200, lambda t: 1.0 * (t.day_of_week >= 5)),
        (24 * 2000, lambda t: np.sin(2 * np.pi * t.day_of_year / 365)),
    ],
    ids=["day", "week", "year"],
)
def test_a_cycle_carries_into_later_dates(hours, effect, rng):
    times = START + pd.to_timedelta(np.sort(rng.integers(0, hours, 150)), "h")
    X, y = pd.DataFrame({"when": times, "noise": rng.normal(size=150)}), np.asarray(effect(times))
    model = regressor().fit(X[:110], y[:110])
    assert model.score(X[110:], y[110:]) > 0.9
    assert model.feature_importances_.shape == model.length_scales_.shape == (2,)
    assert model.feature_importances_[0] > 0.9


def test_ambiguous_dates_name_the_option_that_settles_them(run):
    days = pd.to_datetime([f"2021-{month}-{day}" for month in range(1, 7) for day in (1, 5, 9)])
    X, y = pd.DataFrame({"day": days.strftime("%d/%m/%Y")}), np.arange(18) + 0.5
    X.assign(y=y).to_csv("t.csv", index=False)
    pd.DataFrame({"day": days, "y": y}).to_csv("iso.csv", index=False)
    error = run(f"train t.csv --target y {RIDGE} -o m", 1)[1]
    assert 't.csv, line 3: in column "day", "05/01/2021" is ambiguous' in error
    assert "--date-order" in error

    run(f"train iso.csv --target y {RIDGE} -o iso")
    expected = predicted(run, "iso iso.csv")
    assert "--date-order" in run("predict iso t.csv", 1)[1]
    assert_array_equal(predicted(run, "iso t.csv --date-order dmy"), expected)
    run(f"train t.csv --target y {RIDGE} -o m --date-order dmy")
    assert_array_equal(predicted(run, "m t.csv"), expected)

    with pytest.raises(ValueError, match=r"row 1 .* is ambiguous.*date_order"):
        regressor().fit(X, y)
    with pytest.raises(ValueError, match="date_order='ydm' is not supported"):
        regressor(date_order="ydm").fit(X, y)
    model = regressor(date_order="dmy").fit(X, y)
    assert_array_equal(model.predict(X), model.predict(pd.DataFrame({"day": days})))


def test_durations_and_times_of_day_keep_their_length(run, rng):
    minutes = rng.integers(1, 1400, 30)
    waits, y = pd.to_timedelta(minutes, "min"), minutes / 100 + 0.005
    pd.DataFrame({"wait": waits.as_unit("s"), "y": y}).to_parquet("t.parquet")
    run(f"train t.parquet --target y {RIDGE} -o m")
    expected, model = predicted(run, "m t.parquet"), mercer.load("m")
    clock = [dt.time(*divmod(each, 60)) for each in minutes]
    for wait in (waits.as_unit("ns"), clock, [f"{each} min" for each in minutes]):
        pd.DataFrame({"wait": wait}).to_parquet("later.parquet")
        assert_array_equal(predicted(run, "m later.parquet"), expected)
        assert_array_equal(model.predict(pd.DataFrame({"wait": wait})), expected)
    assert_array_equal(model.predict(minutes.astype("m8[m]")[:, None]), expected)
    with pytest.raises(ValueError, match='column "wait", "90" is not a duration'):
        model.predict(pd.DataFrame({"wait": [90]}))


def test_a_target_may_have_a_unit(run, rng):
    X = pd.DataFrame({"area": rng.uniform(20, 90, 40).round(1)})
    prices = (X.area * 31.7).round(2)
    written = prices.map("${:,.2f}".format)
    X.assign(price=prices).to_csv("plain.csv", index=False)
    X.assign(price=written).to_csv("t.csv", index=False)
    X.assign(price=written).to_parquet("t.parquet")
    run(f"train plain.csv --target price {RIDGE} -o plain")
    for file in ("t.csv", "t.parquet"):
        run(f"train {file} --target price {RIDGE} -o m")
        assert run(f"evaluate m {file} --json") == run("evaluate plain plain.csv --json")
    model = regressor().fit(X, written)
    assert_array_equal(model.predict(X), regressor().fit(X, prices).predict(X))
    assert model.score(X, written) == model.score(X, prices)


def test_a_row_counter_is_left_out_unless_it_is_asked_for(run, rng):
    table = pd.DataFrame({"dose": rng.normal(size=30), "effect": np.arange(30) + 0.5})
    table.to_csv("t.csv")
    table.to_csv("bare.csv", header=False)
    for line in ("t.csv --target effect", "bare.csv --target 3"):
        out, err = run(f"train {line} {RIDGE} -o m --json")
        assert json.loads(out)["features"] == 1
        assert (
            'column "1" is a row counter, so it is left out; to use it, name the column in --as-is'
            in err
        )
        assert json.loads(run(f"train {line} {RIDGE} -o m --json --as-is 1")[0])["features"] == 2

    X = pd.read_csv("t.csv")
    y = X.pop("effect")
    with pytest.warns(UserWarning, match='"Unnamed: 0" is a row counter.*as_is'):
        model = regressor().fit(X, y)
    assert_array_equal(model.predict(X[["dose"]]), model.predict(X.to_numpy()))
    assert regressor(as_is=["Unnamed: 0"]).fit(X, y).score(X, y) > 0.99
    with pytest.raises(ValueError, match='no column "row"'):
        regressor(as_is=["row"]).fit(X, y)


def test_stray_spellings_are_merged_unless_they_are_asked_for(run):
    X = pd.DataFrame({"color": ["red"] * 18 + ["Red"] * 2 + ["blue"] * 10})
    y = np.r_[np.zeros(18), 5, 5, np.ones(10)] + 0.5
    X.assign(y=y).to_csv("t.csv", index=False)
    out, err = run(f"train t.csv --target y {RIDGE} -o m --json")
    assert json.loads(out)["features"] == 2
    assert '"Red" is read as "red"' in err
    assert (
        json.loads(run(f"train t.csv --target y {RIDGE} -o m --json --as-is color")[0])["features"]
        == 3
    )
    with pytest.warns(UserWarning, match='"Red" is read as "red"'):
        assert np.ptp(regressor().fit(X, y).predict([["red"], ["Red"], ["RED "]])) == 0
    assert np.ptp(regressor(as_is=[0]).fit(X, y).predict([["red"], ["Red"]])) > 1


def test_class_labels_are_matched_like_categories(run):
    table = pd.DataFrame({"x": np.arange(30) / 2, "kind": ["yes"] * 14 + ["Yes"] + ["no"] * 15})
    table.assign(big=table.x > 7).to_csv("t.csv", index=False)
    table.assign(big=table.x > 7).to_parquet("t.parquet")
    line = "train t.csv --model knn --neighbors 1 -o m --json --target"
    assert json.loads(run(f"{line} kind --as-is kind")[0])["classes"] == ["Yes", "no", "yes"]
    for target, classes in [("kind", ["no", "yes"]), ("big", ["False", "True"])]:
        assert json.loads(run(f"{line} {target}")[0])["classes"] == classes
        assert json.loads(run("evaluate m t.parquet --json")[0])["accuracy"] == 1


@pytest.mark.parametrize(
    "values", [[1.0, 2, 2, 2, 3], ["a", "b"], [START, START + dt.timedelta(9)]]
)
def test_whether_a_value_is_missing_can_be_learned(values, rng):
    missing = rng.random(90) < 0.3
    X = pd.DataFrame({"x": pd.Series(values * 45)[:90].mask(missing), "noise": rng.normal(size=90)})
    model = AutoKernelClassifier(cv=ONCE).fit(X[:60], missing[:60])
    assert model.score(X[60:], missing[60:]) == 1


def test_a_missing_value_that_training_never_had_takes_the_median(rng):
    X = rng.lognormal(size=(41, 3))
    model = regressor().fit(X, X.sum(axis=1))
    expected = model.predict([[1, np.median(X[:, 1]), 2]])
    for fitted in (model, pickle.loads(pickle.dumps(model))):
        for missing in (np.nan, None, "?", pd.NA):
            with pytest.warns(UserWarning, match="column 2 has a missing value in 1 row"):
                assert_allclose(fitted.predict([[1, missing, 2]]), expected, rtol=1e-9)


def test_a_bad_cell_is_named_with_its_place(run):
    table = pd.DataFrame({"mass": [f"{kg} kg" for kg in range(30)], "y": np.arange(30) + 0.5})
    table.loc[17, "mass"] = "17 lb"
    table.to_csv("t.csv", index=False)
    table.to_parquet("t.parquet")
    cause = 'column "mass", "17 lb" is in "lb", but the column is in "kg"'
    assert f"t.csv, line 19: in {cause}" in run("train t.csv --target y -o m", 1)[1]
    assert f"t.parquet: in row 18, {cause}" in run("train t.parquet --target y -o m", 1)[1]
    with pytest.raises(ValueError, match=rf"in row 17 \(counting from 0\), {cause}"):
        regressor().fit(table[["mass"]], table.y)


def test_a_streamed_table_is_prepared_as_in_memory(run):
    X, y = random_table(np.random.default_rng(0), 16_000)
    # Few rows have any weight, so the streamed medians come from all of those.
    X.assign(y=y, w=X.index % 8 == 0).reset_index().to_parquet("t.parquet", row_group_size=2000)
    line = f"train t.parquet --target y --weights w {RIDGE} --centers 12 --tol 1e-9"
    said, told = run(f"{line} -o whole")[1], run(f"{line} -o parts --memory-limit 4MB")[1]
    assert "streamed" in told
    assert told.splitlines()[1:] == said.splitlines()
    assert_allclose(
        mercer.load("parts").predict(X[:50]), mercer.load("whole").predict(X[:50]), atol=1e-6
    )


def test_explanations_and_reports_show_the_original_columns(run):
    days = pd.date_range("2021-03-01", periods=30)
    table = pd.DataFrame({"day": days, "wait": pd.to_timedelta(np.arange(30) % 4 + 1, "h")})
    table = table.assign(rain=np.where(np.arange(30) % 3, 0.25, np.nan), busy=days.day_of_week > 4)
    table.to_parquet("t.parquet")
    run("train t.parquet --target busy --model logistic --kernel linear -C 10 -o m")
    why = json.loads(run("explain m t.parquet --row 7 --top 20 --json")[0])
    named = {part["feature"] for part in why["contributions"]}
    assert {"day", "day is a Sunday", "wait", "rain is missing"} <= named

    table.assign(busy=np.arange(30) % 5 + 0.5).to_parquet("t.parquet")
    run("train t.parquet --target busy --model knn --neighbors 2 -o m")
    run("report m t.parquet -o page.html")
    page = Path("page.html").read_text(encoding="utf-8")
    assert "2021-03-0" in page
    assert "02:00:00" in page
    assert "Sunday" not in page
