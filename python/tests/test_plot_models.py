"""The pictures of predictions show what the model predicts, and where."""

import numpy as np
import pandas as pd
import polars as pl
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse
from scipy.spatial.distance import cdist
from sklearn.compose import make_column_transformer
from sklearn.exceptions import NotFittedError
from sklearn.linear_model import Ridge
from sklearn.model_selection import GridSearchCV
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OneHotEncoder, StandardScaler

import mercer
from mercer import plot


@pytest.fixture
def plane(problem):
    return problem[0][:, :2] + problem[0][:, 2:4] * 0.1


def layer(ax, name):
    """The points of the scatters, or the vertices of the lines, that have this id."""
    parts = [np.empty((0, 2))]
    for item in ax.collections:
        if item.get_gid() == name:
            parts += item.get_segments() if hasattr(item, "get_segments") else [item.get_offsets()]
    return np.concatenate(parts)


def pixels(ax):
    """The centers of the background's pixels, and their values."""
    left, right, bottom, top = ax.images[0].get_extent()
    values = ax.images[0].get_array()
    share = (np.arange(len(values)) + 0.5) / len(values)
    grid = np.meshgrid(left + share * (right - left), bottom + share * (top - bottom))
    return np.column_stack([side.ravel() for side in grid]), values.ravel()


def key(ax):
    return [text.get_text() for text in ax.get_legend().get_texts()]


@pytest.mark.parametrize("form", [np.asarray, np.ndarray.tolist, sparse.csr_matrix, pl.DataFrame])
def test_regions_are_the_predictions(form, plane, labels, ax):
    model = mercer.KernelRidgeClassifier(0.1).fit(form(plane), labels + 5)
    assert plot.decision_regions(model, form(plane), labels + 5, resolution=40, ax=ax) is ax
    points, shown = pixels(ax)
    assert_array_equal(shown + 5, model.predict(form(points)))
    assert_array_equal(layer(ax, "rows"), plane[labels.argsort(kind="stable")])
    assert key(ax) == ["5", "6", "7"]


def test_a_machine_shows_its_margin_and_vectors_in_the_units_of_the_input(plane, labels, ax):
    X, y = plane * [100, 1], labels == 2
    search = GridSearchCV(make_pipeline(StandardScaler(), mercer.SVC()), {"svc__C": [5]}, cv=2)
    plot.decision_regions(search.fit(X, y), X, y, resolution=100, ax=ax)
    assert_array_equal(layer(ax, "support"), X[search.best_estimator_[-1].support_])
    assert abs(search.decision_function(layer(ax, "borders"))).max() < 0.01
    assert abs(abs(search.decision_function(layer(ax, "margin"))) - 1).max() < 0.01


@pytest.mark.parametrize("steps", [[], [StandardScaler()]])
def test_other_rows_are_never_ringed_as_support_vectors(steps, plane, labels, ax):
    model = make_pipeline(*steps, mercer.SVC()).fit(plane[:30], labels[:30])
    plot.decision_regions(model, plane[30:], labels[30:], resolution=5, ax=ax)
    assert_array_equal(layer(ax, "support"), plane[[] if steps else model[-1].support_])


@pytest.mark.parametrize("kind", [mercer.NearestNeighbors, mercer.KNeighborsClassifier])
@pytest.mark.parametrize("metric", ["euclidean", "cityblock"])
def test_voronoi_edges_are_equally_far_from_two_rows(kind, metric, plane, labels, ax):
    model = kind(metric=metric).fit(plane, labels)
    plot.decision_regions(model, plane, labels, resolution=100, ax=ax)
    distances = cdist(layer(ax, "cells"), plane, metric)
    gaps = np.diff(np.sort(distances)[:, :2])
    step = np.ptp(ax.get_xlim()) / 99
    assert np.median(gaps) < step / 20
    assert gaps.max() < 2 * step
    assert len(np.unique(distances.argsort()[:, :2])) == len(plane)


def test_one_class_regions_are_named(plane, ax):
    model = mercer.OneClassSVM(nu=0.2).fit(plane)
    plot.decision_regions(model, plane, resolution=40, ax=ax)
    named = {text.get_text(): model.predict([text.get_position()])[0] for text in ax.texts}
    assert named == {"inlier": 1, "outlier": -1}


@pytest.mark.parametrize("library", [pd, pl])
def test_a_slice_holds_the_other_columns_at_their_median_and_mode(library, problem, ax):
    X, y, _ = problem
    columns = {"a": X[:59, 0], "kind": ["u", "v", "v"] * 19 + ["u", "v"], "n": np.arange(59)[::-1]}
    frame = library.DataFrame(columns | {"b": X[:59, 1]})
    if library is pd:
        frame = frame.astype({"kind": "category"}).set_index(np.arange(59) * 7)
    encoder = make_column_transformer((OneHotEncoder(), ["kind"]), remainder=StandardScaler())
    model = make_pipeline(encoder, mercer.KernelRidge(kernel="rbf")).fit(frame, y[:59])
    plot.decision_regions(model, frame, y[:59], features=["b", 0], resolution=6, ax=ax)
    points, shown = pixels(ax)
    rows = {"a": points[:, 1], "kind": ["v"] * 36, "n": [29] * 36, "b": points[:, 0]}
    assert_allclose(shown, model.predict(library.DataFrame(rows)))
    assert (ax.get_xlabel(), ax.get_ylabel()) == ("b", "a")
    with pytest.raises(ValueError, match="'kind' is not numeric"):
        plot.regression_curve(model, frame, y[:59], feature="kind", ax=ax)


@pytest.mark.parametrize("form", [np.asarray, pd.DataFrame])
def test_a_curve_shows_the_prediction_the_tube_and_the_vectors(form, problem, ax):
    X, y = problem[0][:59], problem[1][:59]
    model = mercer.SVR(epsilon=0.3).fit(X, y)
    plot.regression_curve(model, form(X), pd.Series(y, name="yield"), feature=1, ax=ax)
    xs, curve = ax.lines[0].get_data()
    rows = np.tile(np.median(X, axis=0), (len(xs), 1))
    rows[:, 1] = xs
    assert_allclose(curve, model.predict(rows))
    assert_array_equal(layer(ax, "support"), np.c_[X[:, 1], y][model.support_])
    tube = ax.collections[1].get_paths()[0].vertices
    assert_allclose(abs(tube[:, 1] - np.interp(tube[:, 0], xs, curve)), 0.3)
    assert (ax.get_xlabel(), ax.get_ylabel()) == ("feature 1", "yield")


def test_a_tuned_curve_shows_its_interval(problem, ax):
    X, y = problem[0][:, :1], problem[1]
    model = mercer.KernelRidgeCV([0.1, 1]).fit(X, y)
    plot.regression_curve(model, X, y, level=0.8, ax=ax)
    xs, edges = ax.collections[1].get_paths()[0].vertices.T
    assert_allclose(abs(edges - model.predict_interval(xs[:, None], 0.8)).min(axis=0), 0, atol=1e-9)
    assert key(ax)[-1] == "80 % interval"
    with pytest.raises(TypeError, match="Ridge has no prediction intervals"):
        plot.regression_curve(Ridge().fit(X, y), X, y, level=0.8, ax=ax)


def test_bad_input_is_named(problem, labels, ax):
    X, y, _ = problem
    model = mercer.SVC().fit(X, labels)
    with pytest.raises(NotFittedError):
        plot.decision_regions(mercer.SVC(), X, ax=ax)
    with pytest.raises(ValueError, match="X has 5 columns; choose 2 with features="):
        plot.decision_regions(model, X, ax=ax)
    with pytest.raises(ValueError, match="no column 'age'"):
        plot.decision_regions(model, X, features=[0, "age"], ax=ax)
    with pytest.raises(ValueError, match="2 different columns"):
        plot.decision_regions(model, X, features=[1, 1], ax=ax)
    with pytest.raises(ValueError, match="X has 60 rows, but y has 59"):
        plot.decision_regions(model, X, labels[1:], features=[0, 1], ax=ax)
    with pytest.raises(TypeError, match="SVC is not a regressor"):
        plot.regression_curve(model, X, y, feature=0, ax=ax)
    with pytest.raises(ValueError, match="only one output"):
        plot.regression_curve(mercer.KernelRidge().fit(X, X), X, y, feature=0, ax=ax)


def test_a_posterior_shows_its_band_along_one_feature_and_across_two(problem, ax):
    X, y, _ = problem
    model = mercer.GaussianProcessRegressor("auto").fit(X, y)
    line = mercer.plot.posterior(model, X, y, features=[0], level=0.8, resolution=20)
    assert "80 % interval" in [text.get_text() for text in line.get_legend().get_texts()]
    mercer.plot.posterior(model, X, y, features=[0, 1], resolution=20, ax=ax)
    (contours,) = (each for each in ax.collections if each.get_gid() == "half-width")
    lower, upper = model.predict_interval(X)
    assert contours.levels.max() > np.min(upper - lower) / 2
    with pytest.raises(TypeError, match="no prediction intervals"):
        mercer.plot.posterior(mercer.KernelPCA().fit(X), X, y, features=[0])
