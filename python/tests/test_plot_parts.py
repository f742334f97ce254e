"""The pictures of rows, weights, kernels and searches hold the numbers that they claim to."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse
from scipy.spatial.distance import cdist
from sklearn.datasets import load_digits
from sklearn.model_selection import GridSearchCV, learning_curve
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import Normalizer, StandardScaler

import mercer
from mercer import plot
from mercer.kernels import RBF, Linear, Sigmoid


@pytest.fixture(scope="module")
def digits():
    X, y = load_digits(return_X_y=True)
    return X[:100] / 16, y[:100], X[100:102] / 16


def tiles(ax):
    return np.array([image.get_array().ravel() for image in ax.images])


def words(texts):
    return [text.get_text() for text in texts]


def scatter(ax, name):
    return next(item.get_offsets() for item in ax.collections if item.get_gid() == name)


@pytest.mark.parametrize("form", [np.asarray, pd.DataFrame, sparse.csr_matrix])
def test_a_gallery_shows_the_nearest_rows_as_they_were_given(form, digits, ax):
    X, y, Q = digits
    model = make_pipeline(Normalizer(), mercer.KNeighborsClassifier(1)).fit(form(X), y)
    plot.gallery(model, form(Q), form(X), y, top=3, ax=ax)
    nearest = cdist(Q, X, "cosine").argsort()[:, :3]
    assert_array_equal(tiles(ax).reshape(2, 4, 64), np.concatenate([Q[:, None], X[nearest]], 1))
    label, distance = y[nearest[0, 0]], np.sqrt(2 * cdist(Q, X, "cosine")[0].min())
    assert words(ax.texts)[:2] == [f"→ {label}", f"{label}\n{distance:.3g}"]


@pytest.mark.parametrize("by", ["contribution", "similarity"])
def test_a_gallery_shows_the_rows_behind_a_kernel_model(by, digits, ax):
    X, y, Q = digits
    model = mercer.KernelRidge(kernel="rbf", gamma=0.1).fit(X, y)
    plot.gallery(model, Q[:1], X, top=4, by=by, ax=ax)
    terms = np.exp(-0.1 * cdist(Q[:1], X, "sqeuclidean")[0])
    terms *= model.dual_coef_ if by == "contribution" else 1
    first = np.argsort(-abs(terms))[:4]
    assert_array_equal(tiles(ax)[1:], X[first])
    assert_allclose(list(map(float, words(ax.texts)[1:])), terms[first], rtol=5e-3)
    with pytest.raises(ValueError, match="keeps no training rows"):
        plot.gallery(mercer.KernelLogisticRegression(kernel="linear").fit(X, y), Q, X, ax=ax)


def test_a_gallery_takes_color_and_refuses_what_is_no_image(rng, ax):
    X = rng.integers(0, 256, (50, 18))
    X[0, :2] = 0, 255
    model = mercer.NearestNeighbors().fit(X)
    plot.gallery(model, X[:1], X, top=1, shape=(2, 3, 3), ax=ax)
    assert_allclose(ax.images[1].get_array(), X[0].reshape(2, 3, 3) / 255, atol=1e-6)
    with pytest.raises(ValueError, match=r"18 features do not make an image of shape \(4, 4\)"):
        plot.gallery(model, X[:1], X, ax=ax)
    with pytest.raises(ValueError, match="at most 40"):
        plot.gallery(model, X, X, ax=ax)
    with pytest.raises(ValueError, match="X_train has 5 rows"):
        plot.gallery(model, X[-1:], X[:5], shape=(3, 6), ax=ax)


def test_weights_are_images_on_one_scale(digits, ax):
    model = mercer.KernelLogisticRegression(kernel="linear").fit(*digits[:2])
    plot.weights(model, ax=ax)
    assert_array_equal(tiles(ax), model.coef_)
    top = abs(model.coef_).max()
    assert {image.get_clim() for image in ax.images} == {(-top, top)}
    assert words(ax.texts) == list("0123456789")
    with pytest.raises(TypeError, match="kernel='linear'"):
        plot.weights(mercer.SVC().fit(*digits[:2]), ax=ax)


def test_weights_of_a_table_are_named_and_pairs_are_summed_by_class(problem, labels, ax):
    frame = pd.DataFrame(problem[0], columns=list("abcde"))
    model = make_pipeline(StandardScaler(), mercer.SVC(kernel="linear")).fit(frame, labels)
    plot.weights(model, ax=ax)
    ab, ac, bc = model[-1].coef_
    assert_allclose(ax.images[0].get_array(), [ab + ac, bc - ab, -ac - bc])
    assert words(ax.get_xticklabels()) == list("abcde")
    ax.clear()
    plot.weights(model.fit(frame, labels == 1), ax=ax)
    assert_allclose([bar.get_width() for bar in ax.patches], model[-1].coef_[0])
    assert ax.get_xlabel() == "weight for True against False"


def test_the_lifted_rings_lie_on_two_sides_of_the_drawn_plane(ax, monkeypatch):
    corners = []
    monkeypatch.setattr(
        "mpl_toolkits.mplot3d.Axes3D.plot_surface", lambda _, *sheet, **style: corners.extend(sheet)
    )
    figure = ax.figure
    flat, space = plot.lift(ax=ax)
    assert figure.axes == [flat, space]
    a, b, c, _ = np.reshape(corners, (3, 4)).T
    sides = []
    rings = [item.get_offsets().T for item in flat.collections if item.get_gid() == "rows"]
    for (u, v), dots in zip(rings, space.collections, strict=True):
        lifted = np.c_[u * u, v * v, np.sqrt(2) * u * v]
        assert_allclose(dots.get_offsets(), lifted[:, :2])
        sides += set(np.sign((lifted - a) @ np.cross(b - a, c - a)).tolist())
    assert sorted(sides) == [-1, 1]


@pytest.mark.parametrize("how", ["name", "object", "callable", "precomputed"])
def test_a_kernel_matrix_is_in_the_order_of_its_labels(how, problem, labels, ax):
    X, K = problem[0], np.exp(-0.3 * cdist(problem[0], problem[0], "sqeuclidean"))
    kernel = {"name": "rbf", "object": RBF(0.3), "callable": RBF(0.3).__call__}.get(how, how)
    plot.kernel_matrix(K if how == "precomputed" else X, labels, kernel=kernel, gamma=0.3, ax=ax)
    order = labels.argsort(kind="stable")
    assert_allclose(ax.images[0].get_array(), K[order][:, order])
    assert labels[order][ax.get_xticks().astype(int)].tolist() == [0, 1, 2]


def test_a_spectrum_shows_negative_eigenvalues_but_not_rounding(problem, ax):
    X = problem[0]
    plot.spectrum(X.astype(np.float32), kernel="linear", ax=ax)
    assert words(ax.get_legend().get_texts()) == ["5 positive", "0 negative"]
    ax.clear()
    plot.spectrum(X, kernel=Sigmoid(0.2, -1), ax=ax)
    values = np.linalg.eigvalsh(np.tanh(0.2 * X @ X.T - 1))
    assert_allclose(scatter(ax, "negative")[:, 1], -values[values < 0], atol=1e-12)


def test_a_surface_takes_the_best_over_the_parameters_that_it_leaves_out(problem, ax):
    grid = {"alpha": [1, 0.01, 0.1], "gamma": [1, "scale", 0.1], "fit_intercept": [True, False]}
    search = GridSearchCV(mercer.KernelRidge(kernel="rbf"), grid, cv=2).fit(*problem[:2])
    plot.tuning_surface(search, ax=ax)
    scores = search.cv_results_["mean_test_score"].reshape(3, 2, 3).max(axis=1)
    expected = scores[[1, 2, 0]][:, [2, 0, 1]]
    assert_array_equal(ax.images[0].get_array(), expected.T)
    assert words(ax.get_yticklabels()) == ["0.1", "1", "scale"]
    assert expected[tuple(scatter(ax, "best")[0].astype(int))] == search.best_score_
    ax.clear()
    plot.tuning_surface(search.cv_results_, parameters=["alpha"], ax=ax)
    assert_array_equal(ax.lines[0].get_ydata(), expected.max(axis=1))
    with pytest.raises(ValueError, match="one or two of"):
        plot.tuning_surface(search, parameters=["C"], ax=ax)
    with pytest.raises(TypeError, match="no cv_results_"):
        plot.tuning_surface(search.best_estimator_, ax=ax)


def test_a_surface_follows_the_scorer_that_chose_and_takes_kernel_objects(problem, ax):
    scoring = {"scoring": ["r2", "neg_mean_absolute_error"], "refit": "neg_mean_absolute_error"}
    search = GridSearchCV(mercer.KernelRidge(), {"kernel": [Linear(), RBF()]}, cv=2, **scoring)
    plot.tuning_surface(make_pipeline(StandardScaler(), search).fit(*problem[:2]), ax=ax)
    assert max(ax.lines[0].get_ydata()) == search.best_score_
    assert words(ax.get_xticklabels()) == ["Linear()", "RBF()"]


def test_the_star_is_on_the_choice_of_a_widening_search(problem, ax):
    model = mercer.KernelRidgeCV(gammas="search").fit(*problem[:2])
    plot.tuning_surface(model, parameters=["alpha", "gamma"], ax=ax)
    scores = ax.images[0].get_array().compressed()
    assert_array_equal(np.sort(scores), np.sort(model.cv_results_["mean_test_score"]))
    assert ax.get_title().endswith(f"alpha = {model.alpha_:.3g}, gamma = {model.gamma_:.3g}")


def test_learned_length_scales_come_with_their_importance(rng, ax):
    frame = pd.DataFrame({"noise": rng.normal(size=80), "signal": rng.normal(size=80)})
    frame["id"] = [f"row {at}" for at in range(80)]
    with pytest.warns(UserWarning, match="id"):
        model = mercer.AutoKernelRegressor().fit(frame, np.sin(2 * frame.signal))
    plot.length_scales(model, ax=ax)
    assert words(ax.get_yticklabels()) == ["signal", "noise"]
    assert_array_equal(ax.lines[0].get_xdata(), model.length_scales_[[1, 0]])
    assert words(ax.child_axes[0].get_yticklabels())[0] == f"{model.feature_importances_[1]:.1%}"


def test_a_kernel_shows_its_own_length_scales_shortest_first(problem, ax):
    frame = pd.DataFrame(problem[0], columns=list("abcde"))
    kernel = 2 * RBF(length_scale=[3, 1, 9, 2, 5]) + Linear()
    plot.length_scales(mercer.KernelRidge(kernel=kernel).fit(frame, problem[1]), ax=ax)
    assert ax.lines[0].get_xdata().tolist() == [1, 2, 3, 5, 9]
    assert words(ax.get_yticklabels()) == list("bdaec")
    with pytest.raises(ValueError, match="one length_scale for each feature"):
        plot.length_scales(RBF(), ax=ax)


def test_a_learning_curve_is_the_mean_over_the_folds(problem, ax):
    model, (X, y, _) = mercer.KernelRidge(kernel="rbf"), problem
    plot.learning_curve(model, X, y, sizes=[10, 40], cv=3, ax=ax)
    options = {"train_sizes": [10, 40], "cv": 3, "shuffle": True, "random_state": 0}
    rows, *scores = learning_curve(model, X, y, **options)
    for line, folds in zip(ax.lines, scores, strict=True):
        assert_allclose(line.get_data(), [rows, folds.mean(axis=1)])
    plot.learning_curve(mercer.KNeighborsRegressor(10), X, y, cv=2, ax=ax)
    assert ax.get_xticks()[[0, -1]].tolist() == [15, 30]
