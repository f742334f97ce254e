"""Every model and solver behind one interface, for the tests that must hold for all of them."""

import dask.array as da
import numpy as np
import pytest
from scipy import sparse
from sklearn.base import clone, is_classifier
from sklearn.model_selection import ShuffleSplit
from sklearn.utils.validation import has_fit_parameter

import mercer
import mercer.dask

_RIDGE = {"kernel": "rbf", "alpha": 0.1, "fit_intercept": True}
_ONCE = ShuffleSplit(1, test_size=0.3, random_state=0)

MODELS = {
    "ridge-cholesky": mercer.KernelRidge(solver="cholesky", **_RIDGE),
    "ridge-cg": mercer.KernelRidge(solver="cg", **_RIDGE),
    "ridge-minres": mercer.KernelRidge(kernel="sigmoid", coef0=-1, alpha=30, solver="cg"),
    "ridge-primal": mercer.KernelRidge(kernel="poly", degree=2, solver="primal"),
    "ridge-centers": mercer.KernelRidge(n_centers=20, **_RIDGE),
    "ridge-streamed": mercer.dask.KernelRidge(n_centers=20, **_RIDGE),
    "ridge-classifier": mercer.KernelRidgeClassifier(alpha=0.1),
    "ridge-cv": mercer.KernelRidgeCV(alphas=[0.03, 3]),
    "logistic-dual": mercer.KernelLogisticRegression(C=10),
    "logistic-primal": mercer.KernelLogisticRegression(kernel="linear"),
    "logistic-centers": mercer.KernelLogisticRegression(C=10, n_centers=20),
    "svc": mercer.SVC(C=3, probability=True),
    "nu-svc": mercer.NuSVC(nu=0.25, decision_function_shape="ovo"),
    "svr": mercer.SVR(),
    "nu-svr": mercer.NuSVR(),
    "one-class": mercer.OneClassSVM(nu=0.2),
    "neighbors": mercer.KNeighborsRegressor(weights="distance"),
    "neighbors-kernel": mercer.KNeighborsClassifier(metric="kernel", weights="kernel"),
    "pca": mercer.KernelPCA(2, kernel="rbf"),
    "nystroem": mercer.Nystroem(n_components=12),
    "fourier": mercer.RBFSampler(n_components=30),
    "auto-regressor": mercer.AutoKernelRegressor(cv=_ONCE),
    "auto-classifier": mercer.AutoKernelClassifier(cv=_ONCE),
}
AUTOMATIC = {"auto-regressor", "auto-classifier"}
#: Those that are here for a solver that only their own kernel reaches.
INNER_PRODUCT = {"ridge-minres", "ridge-primal", "logistic-primal"}
#: Those that can be given any kernel.
ANY_KERNEL = MODELS.keys() - AUTOMATIC - INNER_PRODUCT - {"neighbors", "fourier"}
WEIGHTED = {name for name, model in MODELS.items() if has_fit_parameter(model, "sample_weight")}
CLASSIFIERS = {name for name, model in MODELS.items() if is_classifier(model)}


def each(names):
    """Runs a test for each of these models."""
    return pytest.mark.parametrize("name", sorted(names))


def problem(seed, rows, features):
    """Rows, targets and queries. Entries are multiples of 1/1024, so shifting them is exact."""
    rng = np.random.default_rng(seed)
    shape = (rows + 15, features)
    grid = np.round(256 * rng.normal(size=shape)) / 256 * (rng.random(shape) > 0.2)
    # No two rows are equal, and no query lies midway between two, so neighbors seldom tie.
    grid[:, 0] = rng.permutation(len(grid)) / 256 * max(1024 // len(grid), 1) - 2
    X, Q = grid[:rows], grid[rows:] + 1 / 1024
    return X, np.sin(X[:, 0]) + X[:, 1] / 2 + 0.1 * rng.normal(size=rows), Q


def fit(name, X, y, weights=None, **parameters):
    """The model, with those of the parameters that it has. A classifier learns y's three bands."""
    model = clone(MODELS[name])
    own = model.get_params()
    if "gamma" in parameters:
        gamma = parameters["gamma"]
        parameters.setdefault("gammas", gamma if isinstance(gamma, str) else [gamma])
    if own.get("n_centers") is None:
        parameters.pop("n_centers", None)
    model.set_params(**{key: value for key, value in parameters.items() if key in own})
    if is_classifier(model):
        y = np.digitize(y, [-0.4, 0.4])
    if name == "ridge-streamed" and not sparse.issparse(X):
        X = da.from_array(X, chunks=(len(X) // 3 + 1, -1))
    return model.fit(X, y, **({} if weights is None else {"sample_weight": weights}))


def answers(model, Q):
    """The model's finest numbers for the queries, in float64."""
    methods = ("transform", "predict_proba", "decision_function", "predict")
    method = next(getattr(model, name) for name in methods if hasattr(model, name))
    return np.asarray(method(Q), np.float64)


def assert_agree(found, wanted, tolerance):
    """Within a tolerance that is relative to the largest value."""
    assert np.isfinite(wanted).all()
    np.testing.assert_allclose(found, wanted, rtol=0, atol=tolerance * np.abs(wanted).max())
