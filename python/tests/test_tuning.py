"""KernelRidgeCV, intervals and deviations, against scikit-learn and against refitting."""

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse
from sklearn import kernel_ridge, model_selection
from sklearn.gaussian_process import GaussianProcessRegressor
from sklearn.gaussian_process.kernels import RBF
from sklearn.linear_model import RidgeCV

import mercer

ALPHAS, GAMMAS = [1e-3, 0.03, 1.0], [0.02, 0.2, 2.0]


def worst_miss(estimator, X, y):
    return -np.abs(estimator.predict(X) - y).max()


@pytest.mark.parametrize(
    ("cv", "scoring"),
    [
        (4, None),
        (model_selection.GroupKFold(3), "neg_root_mean_squared_error"),
        (model_selection.TimeSeriesSplit(3), "neg_mean_absolute_error"),
        (model_selection.ShuffleSplit(3, random_state=0), "neg_median_absolute_error"),
        (model_selection.RepeatedKFold(n_splits=2, n_repeats=2, random_state=0), worst_miss),
    ],
)
def test_a_grid_equals_scikit_learns(problem, cv, scoring):
    X, y, Q = problem
    groups = np.arange(60) % 7 if isinstance(cv, model_selection.GroupKFold) else None
    grid = {"alpha": ALPHAS, "gamma": GAMMAS}
    peer = kernel_ridge.KernelRidge(kernel="rbf")
    peer = model_selection.GridSearchCV(peer, grid, cv=cv, scoring=scoring).fit(X, y, groups=groups)
    ours = mercer.KernelRidgeCV(ALPHAS, GAMMAS, cv=cv, scoring=scoring, fit_intercept=False)
    ours.fit(X, y, groups=groups)
    assert ours.best_params_ == peer.best_params_ == {"alpha": ours.alpha_, "gamma": ours.gamma_}
    assert ours.cv_results_["params"] == peer.cv_results_["params"]
    for key in (key for key in peer.cv_results_ if key.endswith("test_score")):
        assert_allclose(ours.cv_results_[key], peer.cv_results_[key], rtol=1e-7, err_msg=key)
    assert_allclose(ours.best_score_, peer.best_score_)
    assert_allclose(ours.predict(Q), peer.predict(Q))


@pytest.mark.parametrize("form", ["dense", "sparse", "precomputed", "groups"])
def test_leaving_one_out_equals_refitting(problem, rng, form):
    X, y, _ = problem
    weights, units = rng.uniform(0.5, 2, 60), np.arange(60) // (4 if form == "groups" else 1)
    expected = []
    for alpha in ALPHAS:
        ridge = mercer.KernelRidge(alpha, kernel="rbf", gamma=0.2, fit_intercept=True)
        misses = [
            ridge.fit(X, y, weights * (units != unit)).predict(X[units == unit]) - y[units == unit]
            for unit in np.unique(units)
        ]
        expected.append(-np.average(np.concatenate(misses) ** 2, weights=weights))
    model = mercer.KernelRidgeCV(ALPHAS, [0.2], cv="loo", scoring="neg_mean_squared_error")
    if form == "precomputed":
        X = mercer.kernels.RBF(0.2)(X)
        model.set_params(kernel="precomputed", gammas="scale")
    groups = units.astype(str) if form == "groups" else None
    model.fit(sparse.csr_matrix(X) if form == "sparse" else X, y, weights, groups)
    assert_allclose(model.cv_results_["mean_test_score"], expected, rtol=1e-8)


@pytest.mark.parametrize("scoring", ["neg_mean_squared_error", "neg_median_absolute_error"])
def test_each_target_can_have_its_own_alpha(problem, rng, scoring):
    X, _, Q = problem
    Y = (X @ np.arange(5.0))[:, None] + rng.normal(size=(60, 3)) * [0.01, 5, 100]
    settings = {"alphas": np.logspace(-3, 4, 8), "alpha_per_target": True, "scoring": scoring}
    ours = mercer.KernelRidgeCV(kernel="linear", **settings).fit(X, Y)
    peers = [RidgeCV(settings["alphas"], scoring=scoring).fit(X, y) for y in Y.T]
    assert_array_equal(ours.alpha_, [peer.alpha_ for peer in peers])
    assert len(set(ours.alpha_)) > 1
    assert ours.gamma_ is None
    assert_allclose(ours.predict(Q).T, [peer.predict(Q) for peer in peers])
    assert_allclose(ours.best_score_, np.mean([peer.best_score_ for peer in peers]))


def test_a_search_finds_a_fine_pattern_and_its_intervals_cover(rng, tmp_path):
    X = rng.random((2500, 1))
    y = np.sin(50 * X[:, 0]) + 0.1 * rng.normal(size=2500)
    model = mercer.KernelRidgeCV(gammas="search", cv=model_selection.KFold(4)).fit(X[:500], y[:500])
    model.save(tmp_path / "m")
    loaded = mercer.load(tmp_path / "m")
    assert (loaded.cv, loaded.best_params_) == (None, model.best_params_)
    assert loaded.score(X[500:], y[500:]) > 0.97
    lower, upper = loaded.predict_interval(X[500:], level=0.8)
    assert 0.75 < np.mean((lower <= y[500:]) & (y[500:] <= upper)) < 0.86


def test_refusals_name_their_cause(problem):
    X, y, _ = problem
    for settings, words in [
        ({"alphas": []}, "no values of alpha"),
        ({"gammas": "wide"}, "gammas='wide' is not supported"),
        ({"gammas": [1], "kernel": "linear"}, "no gamma to choose"),
        ({"cv": "all"}, "cv='all' is not supported"),
        ({"scoring": "nice"}, "not a valid scoring"),
        ({"scoring": lambda model, X, y: model.predict(X[:2])}, "predict the 60 rows given"),
    ]:
        with pytest.raises(ValueError, match=words):
            mercer.KernelRidgeCV(**settings).fit(X, y)
    with pytest.raises(ValueError, match=r"groups must have shape \(60,\)"):
        mercer.KernelRidgeCV().fit(X, y, groups=[1, 2])
    with pytest.raises(ValueError, match="between 0 and 1"):
        mercer.KernelRidgeCV().fit(X, y).predict_interval(X, 90)
    with pytest.raises(ValueError, match="this model had none"):
        mercer.KernelRidge().fit(X, y).predict_interval(X)


@pytest.mark.parametrize(("rows", "limit"), [(60, None), (1500, "12MB")])
def test_deviations_are_the_gaussian_processs(rng, tmp_path, rows, limit):
    X, Q, weights = rng.normal(size=(rows, 3)), 2 * rng.normal(size=(20, 3)), rng.random(rows) + 0.2
    y = np.sin(X[:, 0])
    peer = GaussianProcessRegressor(RBF(1.0), alpha=0.1 / weights, optimizer=None).fit(X, y)
    ours = mercer.KernelRidge(0.1, kernel="rbf", gamma=0.5, memory_limit=limit)
    ours.fit(X, y, weights).save(tmp_path / "m")
    found = mercer.load(tmp_path / "m").predict(Q, return_std=True)
    assert_allclose(found, peer.predict(Q, return_std=True), atol=1e-7)
