"""Parameters are validated by the core, and come back from a model with their types."""

import math

import numpy as np
import pytest
from sklearn.base import is_classifier

import mercer
from mercer import kernels
from mercer._load import _ESTIMATORS
from mercer._native import ModelKind


@pytest.mark.parametrize(
    ("name", "parameter", "value", "problem"),
    [
        ("KernelRidge", "alpha", -1, "must be finite and 0 or above, not -1"),
        ("KernelRidge", "alpha", [1, math.nan], "must be finite and 0 or above, not NaN"),
        ("KernelRidge", "alpha", "1", "must be a number, not '1'"),
        ("KernelRidge", "tol", 0, "must be finite and positive, not 0"),
        ("KernelRidge", "max_iter", 0, "must allow at least one iteration"),
        ("KernelRidgeCV", "n_centers", 0, "must allow at least one center"),
        ("KernelRidgeClassifier", "n_centers", 2.5, "must be a positive whole number"),
        ("KernelLogisticRegression", "C", 0, "must be positive, not 0"),
        ("KernelLogisticRegression", "fit_intercept", "yes", "must be True or False"),
        ("SVC", "C", math.nan, "must be positive, not NaN"),
        ("SVC", "max_iter", -2, "must be a positive whole number"),
        ("SVR", "epsilon", math.inf, "must be finite and 0 or above, not inf"),
        ("OneClassSVM", "nu", 1.5, "must be above 0 and at most 1, not 1.5"),
        ("KNeighborsRegressor", "n_neighbors", 0, "must be at least 1"),
        ("KernelPCA", "n_components", 0, "must be at least 1"),
        ("KernelPCA", "tol", -1, "must be finite and positive, not -1"),
    ],
)
def test_a_wrong_value_is_refused_under_its_python_name(name, parameter, value, problem):
    model = getattr(mercer, name)(**{parameter: value})
    with pytest.raises(ValueError, match=f"^{parameter} {problem}"):
        model.fit(np.eye(6), np.arange(6) % 2)


@pytest.mark.parametrize(
    "model",
    [
        mercer.KernelRidge(0.25, kernel=kernels.RBF(0.5), fit_intercept=True, n_centers=9),
        mercer.KernelRidgeClassifier([0.5, 1.0, 2.0], kernel=kernels.RBF(0.5), fit_intercept=False),
        mercer.KernelLogisticRegression(math.inf, kernel=kernels.Linear()),
        mercer.SVC(C=3.0, kernel=kernels.Laplacian(0.5), probability=True, break_ties=True),
        mercer.SVR(C=2.0, epsilon=0.25, kernel=kernels.RBF(0.5)),
        mercer.NuSVR(C=2.0, nu=0.25, kernel=kernels.RBF(0.5)),
        mercer.OneClassSVM(nu=0.25, kernel=kernels.RBF(0.5)),
        mercer.KNeighborsRegressor(3, metric="kernel", weights="kernel", kernel=kernels.RBF(0.5)),
        mercer.KNeighborsClassifier(4, metric="cosine", weights="distance"),
        mercer.KernelPCA(3, kernel=kernels.RBF(0.5)),
        mercer.Nystroem(kernels.RBF(0.5), n_components=7),
        mercer.RBFSampler(gamma=0.25, n_components=7),
    ],
    ids=lambda model: type(model).__name__,
)
def test_a_file_from_rust_gives_back_the_parameters(problem, labels, tmp_path, model):
    X, y, _ = problem
    # The native model's own bytes lack the note in which Python keeps its parameters.
    (bare,) = model.fit(X, labels if is_classifier(model) else y)._model.__reduce__()[1]
    (tmp_path / "m").write_bytes(bare)
    found = mercer.load(tmp_path / "m")
    assert type(found) is type(model)
    assert repr(found.get_params()) == repr(model.get_params())


def test_every_kind_of_model_has_an_estimator():
    kinds = [value for value in vars(ModelKind).values() if isinstance(value, ModelKind)]
    assert set(kinds) == _ESTIMATORS.keys()
