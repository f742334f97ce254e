"""`explain_features` against the definition of Shapley values, and shap's own explainers."""

import json
from itertools import combinations
from math import comb

import numpy as np
import pandas as pd
import pytest
import scipy.sparse
from catalog import MODELS, answers, each, fit, problem
from numpy.testing import assert_allclose, assert_array_equal

import mercer


def shapley(predict, row, background):
    """The values of a frame's one row, by the sum over all coalitions."""
    names = list(background.columns)

    def worth(own):
        return predict(background.assign(**{name: row[name] for name in own})).mean(axis=0)

    sets = [own for size in range(len(names) + 1) for own in combinations(names, size)]
    worths = {frozenset(own): worth(own) for own in sets}
    return np.array(
        [
            sum(
                (worths[own | {name}] - value) / (len(names) * comb(len(names) - 1, len(own)))
                for own, value in worths.items()
                if name not in own
            )
            for name in names
        ]
    )


@pytest.fixture(scope="module")
def houses():
    rng = np.random.default_rng(0)
    X = pd.DataFrame(
        {
            "area": rng.uniform(30, 200, 150),
            "view": rng.choice(["sea", "park", "road"], 150),
            "id": [f"house {i}" for i in range(150)],
            "age": rng.uniform(0, 90, 150),
            "sold": pd.Timestamp("2020-01-01") + pd.to_timedelta(rng.integers(0, 900, 150), "D"),
        }
    )
    y = X["area"] * (1 + (X["view"] == "sea")) * (2 - X["age"] / 90) + 9 * X["sold"].dt.day_of_week
    X.loc[::9, "age"] = np.nan
    return X, y


@pytest.mark.filterwarnings("ignore::UserWarning")
@pytest.mark.parametrize("is_classifier", [False, True])
def test_a_tables_own_columns_get_their_exact_values(houses, is_classifier):
    X, y = houses
    if is_classifier:
        model = mercer.AutoKernelClassifier().fit(X, np.digitize(y, [180, 280]))
    else:
        model = mercer.AutoKernelRegressor().fit(X, y)
    predict = model.predict_proba if is_classifier else model.predict
    contributions, baseline = model.explain_features(X[:2], X[20:32])
    wanted = [shapley(predict, X.iloc[i], X[20:32]) for i in range(2)]
    assert_allclose(contributions, wanted, rtol=0, atol=1e-8 * np.abs(wanted).max())
    assert_allclose(baseline, predict(X[20:32]).mean(axis=0))
    assert not contributions[:, 2].any()
    # The default background stands for the training rows.
    assert_allclose(model.explain_features(X[:1]).baseline, predict(X).mean(axis=0), rtol=0.25)


@each(MODELS.keys() - {"fourier", "nystroem", "nu-svc"})
@pytest.mark.parametrize("features", [3, 14])
def test_the_parts_add_up_for_every_model(name, features):
    X, y, Q = problem(1, 60, features)
    model = fit(name, X, y)
    contributions, baseline = model.explain_features(Q[:2], X[:5], evaluations=40)
    assert contributions.shape[:2] == (2, features)
    assert_allclose(baseline + contributions.sum(axis=1), answers(model, Q[:2]), atol=1e-9)


def test_estimates_are_exact_for_pairs_of_columns_and_close_for_more(rng):
    X = rng.normal(size=(200, 11))
    y = X[:, 0] * X[:, 1] * (1 + X[:, 2]) + X[:, 3]
    for kernel, within in [("poly", 1e-9), ("rbf", 0.02)]:
        model = mercer.KernelRidge(kernel=kernel, degree=2, alpha=0.1).fit(X, y)
        exact = model.explain_features(X[:2], X[9:29], evaluations=2**11).contributions
        estimate = model.explain_features(X[:2], X[9:29]).contributions
        assert_allclose(estimate, exact, rtol=0, atol=within * np.abs(exact).max())
    assert np.abs(estimate - exact).max() > 1e-9
    assert_allclose(model.explain_features(X[1:2], X[9:29]).contributions, estimate[1:])


def test_sparse_rows_give_what_dense_ones_do(problem):
    X, y, Q = problem
    dense = mercer.SVR(tol=1e-9).fit(X, y).explain_features(Q[:3], X[:9])
    X, Q = map(scipy.sparse.csr_matrix, (X, Q))
    sparse = mercer.SVR(tol=1e-9).fit(X, y).explain_features(Q[:3], X[:9])
    assert_allclose(sparse.contributions, dense.contributions, atol=1e-7)


def test_a_row_that_is_its_own_background_has_no_contributions(problem):
    X, y, _ = problem
    assert_array_equal(mercer.SVR().fit(X, y).explain_features(X[:1], X[:1])[0], np.zeros((1, 5)))


def test_what_cannot_be_explained_is_named(problem, labels):
    X, y, _ = problem
    with pytest.raises(ValueError, match="no features to explain"):
        mercer.SVR(kernel="precomputed").fit(X @ X.T, y).explain_features(X @ X.T)
    with pytest.raises(ValueError, match="needs a background"):
        mercer.KernelLogisticRegression(kernel="linear").fit(X, labels).explain_features(X)


def test_the_command_lists_the_same_values(houses, run):
    X, y = houses
    X.assign(dear=np.where(y > 250, "yes", "no")).to_csv("rows.csv", index=False)
    X[20:32].to_csv("others.csv", index=False)
    run("train rows.csv --target dear --model logistic -C 9 --gamma 0.1 -o m")
    line = "explain m rows.csv --row 2 --features --background others.csv --class yes --top 3"
    found = json.loads(run(f"{line} --json")[0])
    with pytest.warns(UserWarning, match="missing"):
        wanted = shapley(mercer.load("m").predict_proba, X.iloc[1], X[20:32])[:, 1]
    order = np.argsort(-np.abs(wanted))
    assert [each["feature"] for each in found["contributions"]] == list(X.columns[order[:3]])
    assert_allclose([each["contribution"] for each in found["contributions"]], wanted[order[:3]])
    assert_allclose(found["remainder"], wanted[order[3:]].sum())
    assert (found["output"], found["positive"], found["exact"]) == ("probability", "yes", True)
    assert X["view"][1] in run(line)[0]


@pytest.mark.filterwarnings("ignore")
def test_shaps_explainers_agree(houses, problem, labels):
    shap = pytest.importorskip("shap")
    X, y = houses
    model = mercer.AutoKernelRegressor().fit(X, y)
    found = shap.KernelExplainer(model.predict, X[20:32]).shap_values(X[:2], silent=True)
    assert_allclose(found, model.explain_features(X[:2], X[20:32]).contributions, atol=1e-6)

    rows = pd.DataFrame(problem[0], columns=list("abcde"))
    model = mercer.SVC(probability=True).fit(rows, labels)
    wanted = model.explain_features(rows[:2], rows[20:32]).contributions
    assert_allclose(shap.Explainer(model.predict_proba, rows[20:32])(rows[:2]).values, wanted)
    found = shap.KernelExplainer(model.predict_proba, rows[20:32]).shap_values(rows[:2])
    assert_allclose(found, wanted, atol=1e-9)
    assert list(model.feature_names_in_) == list("abcde")
