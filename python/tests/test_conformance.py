"""Every estimator keeps scikit-learn's conventions."""

import numpy as np
import pytest
from numpy.testing import assert_allclose
from sklearn.base import BaseEstimator, clone, is_classifier, is_regressor
from sklearn.linear_model import Ridge
from sklearn.model_selection import GridSearchCV, ShuffleSplit, cross_val_predict
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.utils import estimator_checks

import mercer
from mercer.kernels import RBF, Linear

PUBLIC = [getattr(mercer, name) for name in mercer.__all__]
DEFAULTS = [kind() for kind in PUBLIC if isinstance(kind, type) and issubclass(kind, BaseEstimator)]
# These match a frame's columns by name, and have nothing to search. One split keeps them quick.
AUTOMATIC = (mercer.AutoKernelClassifier, mercer.AutoKernelRegressor)
DEFAULTS = [estimator for estimator in DEFAULTS if not isinstance(estimator, AUTOMATIC)]
VARIANTS = [
    *(kind(cv=ShuffleSplit(1, test_size=0.3, random_state=0)) for kind in AUTOMATIC),
    mercer.KernelRidge(kernel=RBF("scale") + 2 * Linear(), fit_intercept=True, solver="cg"),
    mercer.KernelRidge(kernel="precomputed"),
    mercer.KNeighborsRegressor(metric="kernel", weights="distance"),
    mercer.KNeighborsClassifier(metric="precomputed"),
    mercer.LocalOutlierFactor(5, novelty=True),
    mercer.SVC(kernel="precomputed"),
    mercer.SVC(probability=True, break_ties=True),
    mercer.NuSVC(class_weight="balanced"),
    mercer.SVR(kernel="linear"),
    mercer.Nystroem("precomputed", n_components=5),
    mercer.KernelLogisticRegression(kernel="linear"),
    mercer.GaussianProcessRegressor(kernel="auto"),
]


def expected_failures(estimator):
    repetition = [f"check_sample_weight_equivalence_on_{form}_data" for form in ("dense", "sparse")]
    checks, reason = [], ""
    if isinstance(estimator, AUTOMATIC):
        checks, reason = repetition, "a row is left out whole, but its copies one at a time"
    elif is_classifier(estimator) and estimator.kernel == "precomputed":
        checks = ["check_classifiers_one_label_sample_weights"]
        reason = "the check passes a matrix that is not symmetric"
    elif isinstance(estimator, mercer.NuSVC):
        checks = ["check_class_weight_classifiers", *([] if estimator.class_weight else repetition)]
        reason = "these weights leave a class too light for nu = 0.5"
    return dict.fromkeys(checks, reason)


# Most checks have fewer rows than Nystroem's default number of centers.
# Some have fewer than the local outlier factor's default number of neighbors.
pytestmark = pytest.mark.filterwarnings(
    "ignore:n_components > n_samples", "ignore:n_neighbors .* exceeds"
)


# Some checks fit random labels, which leave NuSVC no margin.
@pytest.mark.filterwarnings("ignore:some classes overlap")
# A Gaussian process takes random targets for noise, at the bound of its length scale.
@pytest.mark.filterwarnings("ignore:The optimal value found")
# One subtracts a constant from a precomputed kernel.
@pytest.mark.filterwarnings("ignore:the kernel is indefinite")
@estimator_checks.parametrize_with_checks(
    DEFAULTS + VARIANTS, expected_failed_checks=expected_failures
)
def test_scikit_learn_checks(estimator, check):
    check(estimator)


@pytest.mark.parametrize("estimator", DEFAULTS, ids=repr)
def test_feature_names_are_checked(estimator):
    estimator_checks.check_dataframe_column_names_consistency(type(estimator).__name__, estimator)


def closeness(pipeline, X, y=None):
    if hasattr(pipeline, "score_samples"):
        return pipeline.score_samples(X).mean()
    return -pipeline[-1].kneighbors(pipeline[:-1].transform(X))[0].mean()


@pytest.mark.parametrize("estimator", DEFAULTS, ids=repr)
def test_a_search_in_worker_processes_equals_one_in_this_process(estimator, problem, labels):
    X, y, _ = problem
    last = [Ridge()] if hasattr(estimator, "transform") else []
    pipeline = make_pipeline(StandardScaler(), clone(estimator), *last)
    names = ("n_neighbors", "gammas", "gamma", "bandwidth")
    name = next(name for name in names if hasattr(estimator, name))
    grid = {f"{pipeline.steps[1][0]}__{name}": [1, 2]}
    scoring = None if is_classifier(pipeline) or is_regressor(pipeline) else closeness
    here, there = (
        GridSearchCV(pipeline, grid, scoring=scoring, cv=2, n_jobs=n_jobs, error_score="raise")
        .fit(X, labels if is_classifier(estimator) else y)
        .cv_results_["mean_test_score"]
        for n_jobs in (1, 2)
    )
    assert_allclose(there, here, rtol=1e-10)


def test_a_search_reaches_into_a_kernel_object(problem):
    X, y, _ = problem
    kernel, gammas = 1 * RBF(), [1e-3, 0.3, 100]
    nested = GridSearchCV(mercer.KernelRidge(kernel=kernel), {"kernel__kernel__gamma": gammas})
    named = GridSearchCV(mercer.KernelRidge(kernel="rbf"), {"gamma": gammas})
    scores = [search.fit(X, y).cv_results_["mean_test_score"] for search in (nested, named)]
    assert_allclose(*scores, rtol=1e-10)
    assert nested.best_estimator_.kernel == 1 * RBF(0.3)
    assert kernel == 1 * RBF()


def test_cross_validation_slices_precomputed_matrices(problem):
    X, y, _ = problem
    distances = np.linalg.norm(X[:, None] - X, axis=2)
    for given, matrix, computed in [
        (mercer.KernelRidge(kernel="precomputed"), RBF()(X), mercer.KernelRidge(kernel=RBF())),
        (mercer.KNeighborsRegressor(metric="precomputed"), distances, mercer.KNeighborsRegressor()),
    ]:
        assert_allclose(cross_val_predict(given, matrix, y), cross_val_predict(computed, X, y))
