"""The automatic estimators: frames, the options of a tuner, and their files."""

import pickle

import numpy as np
import pandas as pd
import polars as pl
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.datasets import load_wine, make_friedman1
from sklearn.ensemble import HistGradientBoostingRegressor
from sklearn.metrics import accuracy_score, log_loss, make_scorer
from sklearn.model_selection import ShuffleSplit

import mercer
from mercer import AutoKernelClassifier, AutoKernelRegressor, _native

ONCE = ShuffleSplit(1, test_size=0.25, random_state=0)


@pytest.fixture
def flats(rng):
    """A frame with a category, a gap and a useless column, and its prices."""
    area, view = rng.uniform(30, 150, 70), rng.choice(["sea", "road", "park"], 70)
    prices = 3 * area + 100 * (view == "sea") + rng.normal(size=70)
    frame = pd.DataFrame({"area": area, "view": view, "noise": rng.normal(size=70)})
    frame.loc[3, "noise"] = np.nan
    return frame, prices


def test_it_beats_boosting_on_a_smooth_function_of_a_few_features():
    X, y = make_friedman1(1200, noise=1, random_state=0)
    model = AutoKernelRegressor(cv=ONCE).fit(X[:200], y[:200])
    boosting = HistGradientBoostingRegressor().fit(X[:200], y[:200])
    assert 1 - model.score(X[200:], y[200:]) < (1 - boosting.score(X[200:], y[200:])) / 2
    assert model.feature_importances_[:5].sum() > 0.8
    assert model.length_scales_[:3].max() < model.length_scales_[5:].min()


def test_a_raw_frame_is_matched_by_name_and_survives_its_files(flats, tmp_path):
    frame, prices = flats
    with pytest.warns(UserWarning, match='"noise" has a missing value in 1 row'):
        model = AutoKernelRegressor().fit(frame, prices)
    assert model.feature_names_in_.tolist() == ["area", "view", "noise"]
    assert model.feature_importances_.argmin() == 2
    assert model.held_out_["rows"] == 70
    assert model.held_out_["score"] > 0.99 > 0.1 > model.held_out_["baseline"]

    later = pl.DataFrame(
        {"id": [1, 2], " View": ["sea", "road"], "NOISE": [0, 1], "area": [80, 80]}
    )
    assert_allclose(model.predict(later), [340, 240], atol=3)
    with pytest.raises(ValueError, match='no column "area"'):
        model.predict(later.drop("area"))
    model.save(tmp_path / "m")
    for copy in (mercer.load(tmp_path / "m"), pickle.loads(pickle.dumps(model))):
        assert_array_equal(copy.predict_interval(later), model.predict_interval(later))
        assert copy.best_params_ == model.best_params_


@pytest.mark.filterwarnings("ignore:column")
def test_the_command_pandas_and_polars_train_the_same_model(flats, tmp_path):
    frame, prices = flats
    frame.assign(price=prices).to_csv(tmp_path / "t.csv", index=False)
    train = ["train", tmp_path / "t.csv", "--target", "price", "-o", tmp_path / "m", "--cv", 2]
    assert _native.command(["mercer", *map(str, train)]) == 0
    loaded = mercer.load(tmp_path / "m")
    assert isinstance(loaded, AutoKernelRegressor)
    boxed = frame.astype({"area": object, "view": "category"})
    for X in (frame, boxed, pl.DataFrame(frame.to_dict("list"))):
        model = AutoKernelRegressor(cv=2).fit(X, prices)
        assert_array_equal(model.predict(frame), loaded.predict(frame))


def test_an_array_may_have_gaps(flats):
    X = flats[0][["area", "noise"]].to_numpy()
    with pytest.warns(UserWarning, match="column 2 has a missing value"):
        predicted = AutoKernelRegressor(cv=ONCE).fit(X, 2 * X[:, 0]).predict([[90, np.nan]])
    assert_allclose(predicted, [180], rtol=0.01)


def test_the_record_names_the_best_candidate_and_scorers_agree_with_the_core():
    X, y = load_wine(return_X_y=True)
    X, y = X[::2], np.array(["c", "a", "b"])[y[::2]]
    logarithmic = make_scorer(log_loss, greater_is_better=False, response_method="predict_proba")
    for name, scorer in [("accuracy", make_scorer(accuracy_score)), ("neg_log_loss", logarithmic)]:
        named, own = (AutoKernelClassifier(cv=ONCE, scoring=s).fit(X, y) for s in (name, scorer))
        results = named.cv_results_
        # The first three are the scalings, and do not depend on which is in the lead.
        assert_allclose(own.cv_results_["mean_test_score"][:3], results["mean_test_score"][:3])
        assert named.best_score_ == results["mean_test_score"].max()
        assert (
            named.best_params_["scale"] in results["param_scale"][results["rank_test_score"] == 1]
        )
        assert named.held_out_ is None
        assert_array_equal(named.classes_[named.predict_proba(X).argmax(axis=1)], named.predict(X))


def test_centers_seeds_and_several_targets(problem):
    X, y, Q = problem
    Y = np.c_[y, -1000 * y]
    first, again, other = (
        AutoKernelRegressor(cv=ONCE, n_centers=10, random_state=seed).fit(X, Y)
        for seed in (1, 1, 2)
    )
    assert first.best_params_["n_centers"] == 10
    assert_array_equal(first.predict(Q), again.predict(Q))
    assert not np.array_equal(first.predict(Q), other.predict(Q))
    widths = np.subtract(*first.predict_interval(Q, level=0.8))
    assert_allclose(widths[:, 1], 1000 * widths[:, 0], rtol=1e-6)


@pytest.mark.parametrize(
    ("parameters", "groups", "message"),
    [
        ({"cv": 1}, None, "cv must be a whole number from 2"),
        ({"cv": "all"}, None, "cv='all' is not supported"),
        ({"scoring": "accuracy"}, None, "accuracy is for classes"),
        ({}, [1, 2], "groups must have shape"),
        ({}, [1] * 60, "at least two groups"),
    ],
)
def test_bad_options_are_named(problem, parameters, groups, message):
    with pytest.raises(ValueError, match=message):
        AutoKernelRegressor(**parameters).fit(*problem[:2], groups=groups)
