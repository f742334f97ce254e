"""The automatic model as a sum of models: its second model, intervals by row and time limit."""

import pickle
import subprocess
import sys

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy.special import softmax
from sklearn.metrics import log_loss

import mercer
from mercer import AutoKernelClassifier, AutoKernelRegressor


def steps(X):
    return 2.0 * (X[:, 0] > 0.5) + 1.0 * (X[:, 1] > -0.3) + abs(X[:, 2])


def rmse(predicted, truth):
    return np.sqrt(np.mean((predicted - truth) ** 2))


@pytest.fixture(scope="module")
def rows():
    """Training rows, their noise, and new rows."""
    random = np.random.default_rng(0)
    return random.normal(size=(400, 5)), random.normal(size=400), random.normal(size=(500, 5))


@pytest.fixture(scope="module", params=["plain", "skewed", "classes"])
def summed(request, rows):
    X, noise, _ = rows
    y = steps(X) + 0.1 * noise
    if request.param == "classes":
        return AutoKernelClassifier().fit(X, np.digitize(y, [1.5, 3]))
    return AutoKernelRegressor().fit(X, np.exp(y) if request.param == "skewed" else y)


def outputs(model, X):
    return getattr(model, "decision_function", model.predict)(X)


def test_a_second_model_takes_over_where_the_target_has_steps(summed, rows):
    assert summed.best_params_["warped_share"] > 0.5
    assert summed.feature_importances_[:3].sum() > 0.9
    truth, Q = steps(rows[2]), rows[2]
    if hasattr(summed, "classes_"):
        probabilities = summed.predict_proba(Q)
        assert log_loss(np.digitize(truth, [1.5, 3]), probabilities) < 0.3
        assert_allclose(probabilities, softmax(summed.decision_function(Q), axis=1), atol=1e-12)
        assert_array_equal(summed.predict(Q), probabilities.argmax(axis=1))
    else:
        assert max(summed.score(Q, truth), summed.score(Q, np.exp(truth))) > 0.93


def test_the_explanation_of_a_sum_adds_up(summed, rows):
    Q = rows[2][:3]
    expected = outputs(summed, Q).reshape(3, -1).max(axis=1)
    for why, value in zip(summed.explain(Q, top=400), expected, strict=True):
        assert len(set(why.rows)) == len(why.rows) == 400
        assert_allclose(why.intercept + why.contributions.sum(), value, rtol=1e-3, atol=1e-3)


def test_a_sum_survives_its_files(summed, rows, tmp_path):
    summed.save(tmp_path / "m")
    for copy in (mercer.load(tmp_path / "m"), pickle.loads(pickle.dumps(summed))):
        assert_array_equal(outputs(copy, rows[2]), outputs(summed, rows[2]))
        assert copy.best_params_ == summed.best_params_


def test_gross_errors_in_the_target_do_not_ruin_the_model(rows):
    X, noise, Q = rows
    y = steps(X) + 0.1 * noise - 1
    y[::70] = 500
    assert rmse(AutoKernelRegressor().fit(X, y).predict(Q), steps(Q) - 1) < 3


def test_rare_large_targets_are_kept_where_the_features_explain_them(rows):
    X, noise, Q = (own.copy() for own in rows)
    X[:, 4], Q[:, 4] = np.arange(400) % 25 == 0, 1
    model = AutoKernelRegressor().fit(X, steps(X) + 0.1 * noise - 1 + 500 * X[:, 4])
    assert abs(np.median(model.predict(Q)) - 501) < 25


def test_intervals_are_wider_where_the_noise_is_and_hold_overall(rng, tmp_path):
    X = rng.uniform(-1, 1, (7000, 2))
    y = np.sin(3 * X[:, 0]) + np.where(X[:, 1] > 0, 0.5, 0.05) * rng.normal(size=7000)
    AutoKernelRegressor().fit(X[:2000], y[:2000]).save(tmp_path / "m")
    lower, upper = mercer.load(tmp_path / "m").predict_interval(X[2000:], 0.9)
    holds, is_noisy = (lower <= y[2000:]) & (y[2000:] <= upper), X[2000:, 1] > 0
    assert 0.86 < holds.mean() < 0.95
    assert (upper - lower)[is_noisy].mean() > 3 * (upper - lower)[~is_noisy].mean()


def shops(rng, count):
    """A frame with 400 shops, and the shop's and the size's effects."""
    shop, size = rng.integers(0, 400, count), rng.normal(size=count)
    frame = pd.DataFrame({"shop": [f"shop {own}" for own in shop], "size": size})
    return frame, rng.normal(size=400)[shop] + size


@pytest.mark.filterwarnings("ignore:column")
def test_every_category_of_a_column_with_hundreds_is_used(rng, tmp_path):
    frame, y = shops(rng, 2500)
    AutoKernelRegressor().fit(frame[:2000], y[:2000]).save(tmp_path / "m")
    model = mercer.load(tmp_path / "m")
    # The 128 most common shops alone would leave an error of 0.75.
    assert rmse(model.predict(frame[2000:]), y[2000:]) < 0.5
    assert abs(model.predict(pd.DataFrame({"shop": ["new"], "size": [1.0]}))[0] - 1) < 0.4
    (why,) = model.explain(frame[-1:], top=2000)
    assert_allclose(why.intercept + why.contributions.sum(), model.predict(frame[-1:]), atol=1e-2)


@pytest.mark.filterwarnings("ignore:column")
@pytest.mark.parametrize("order", ["none", "groups", "time"])
def test_the_means_of_categories_do_not_leak_into_the_score(rng, order):
    frame, y = shops(rng, 700)
    options = {"groups": {"groups": frame["shop"]}, "time": {"time": np.arange(700)}, "none": {}}
    target = y - frame["size"] if order == "groups" else rng.normal(size=700)
    with pytest.warns(UserWarning, match="no better than a constant"):
        model = AutoKernelRegressor().fit(frame, target, **options[order])
    assert model.held_out_["score"] < 0.05


def test_a_time_limit_too_short_for_a_search_gives_the_simplest_model(rows):
    X, _, Q = rows
    with pytest.warns(Warning, match="time limit"):
        model = AutoKernelRegressor(time_limit=1e-6).fit(X, steps(X))
    assert (model.best_params_["metric"], model.best_params_["warped_share"]) == ("euclidean", 0)
    assert model.score(Q, steps(Q)) > 0.6
    generous, unlimited = (
        AutoKernelRegressor(time_limit=limit).fit(X[:60], steps(X)[:60]) for limit in (1e6, None)
    )
    assert_array_equal(generous.predict(Q), unlimited.predict(Q))
    for limit in (0, -1, np.nan):
        with pytest.raises(ValueError, match="time_limit"):
            AutoKernelRegressor(time_limit=limit).fit(X, steps(X))


def test_neighbors_add_the_detail_that_centers_miss(rng, tmp_path):
    X = rng.uniform(0, 1, (12_500, 4)).astype(np.float32)
    y = np.sin(40 * X[:, 0]) * np.sin(40 * X[:, 1])
    AutoKernelRegressor(memory_limit="12MB").fit(X[500:], y[500:]).save(tmp_path / "m")
    model = mercer.load(tmp_path / "m")
    assert model.best_params_["n_centers"]
    assert model.score(X[:500], y[:500]) > 0.95
    (why,) = model.explain(X[:1], top=12_000)
    assert_allclose(why.intercept + why.contributions.sum(), model.predict(X[:1]), atol=1e-2)


def test_the_command_line_streams_a_file_that_exceeds_the_limit(rng, tmp_path):
    X = rng.normal(size=(60_000, 12))
    np.save(tmp_path / "x.npy", X)
    np.save(tmp_path / "y.npy", np.sin(X[:, 0]) + X[:, 1])
    line = "train x.npy --labels y.npy --memory-limit 8MB -o m"
    done = subprocess.run(
        [sys.executable, "-m", "mercer", *line.split()],
        cwd=tmp_path,
        capture_output=True,
        text=True,
    )
    assert done.returncode == 0, done.stderr
    assert "all 60000 rows with" in done.stdout + done.stderr
    Q = rng.normal(size=(300, 12))
    assert rmse(mercer.load(tmp_path / "m").predict(Q), np.sin(Q[:, 0]) + Q[:, 1]) < 0.15
