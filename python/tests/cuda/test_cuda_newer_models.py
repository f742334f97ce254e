"""The models that were written for the CPU first: each runs on the GPU, or refuses it by name."""

import numpy as np
import pytest
from numpy.testing import assert_allclose
from sklearn.base import clone

import mercer


@pytest.fixture
def rows(rng):
    X = rng.normal(size=(70, 4))
    return X[:60], (X[:60, 0] + X[:60, 1] > 0).astype(int), X[60:]


@pytest.mark.parametrize(
    ("model", "method"),
    [
        (mercer.SVC(n_centers=12, random_state=0, tol=1e-6), "decision_function"),
        (mercer.SVR(n_centers=12, random_state=0, tol=1e-6), "predict"),
        (mercer.OneClassSVM(n_centers=12, random_state=0, tol=1e-6), "decision_function"),
        (mercer.LocalOutlierFactor(5, novelty=True), "score_samples"),
        (mercer.KNeighborsTransformer(), "transform"),
        (mercer.RadiusNeighborsTransformer(radius=2), "transform"),
    ],
    ids=lambda each: type(each).__name__,
)
def test_these_agree_with_the_cpu(rows, model, method):
    X, y, Q = rows
    found = (
        getattr(clone(model).set_params(device=own).fit(X, y), method)(Q) for own in ["cuda", "cpu"]
    )
    assert_allclose(*(own.toarray() if method == "transform" else own for own in found), atol=1e-3)


def test_a_fit_on_a_cluster_agrees_with_the_cpu(rows):
    X, y, Q = rows
    distributed, da = map(pytest.importorskip, ["distributed", "dask.array"])
    settings = {"kernel": "rbf", "n_centers": 12, "random_state": 0, "tol": 1e-8}
    with distributed.Client(processes=False, threads_per_worker=1, dashboard_address=None):
        model = mercer.dask.KernelRidge(**settings, device="cuda")
        model.fit(da.from_array(X, chunks=(25, -1)), y)
    expected = mercer.KernelRidge(**settings).fit(X, y)
    assert_allclose(model.predict(Q), expected.predict(Q), atol=1e-6)


def test_sums_with_a_tolerance_and_explanations_agree_with_the_cpu(rows):
    X, y, Q = rows
    sums = (mercer.kernel_matmul(Q, X, y, rtol=1e-6, device=own) for own in ["cuda", "cpu"])
    assert_allclose(*sums, rtol=1e-6)
    model = mercer.SVR().fit(X, y)
    parts = [
        model.set_params(device=own).explain_features(Q[:1], X[:3])[0] for own in ["cuda", "cpu"]
    ]
    assert_allclose(*parts, atol=1e-9)


@pytest.mark.parametrize(
    ("model", "method", "name"),
    [
        (mercer.GaussianProcessRegressor(), "predict", "Gaussian ?[Pp]rocess"),
        (mercer.KernelDensity(), "score_samples", "[Dd]ensity"),
        (mercer.KNeighborsRegressor(metric="chebyshev"), "predict", "metric"),
        (mercer.ConvolutionalFeatureMap((8, 8)), "transform", "convolutional"),
    ],
    ids=lambda each: type(each).__name__,
)
def test_these_refuse_it_by_name_in_a_fit_and_afterward(rng, model, method, name):
    X, y = rng.random((30, 64)), rng.random(30)
    with pytest.raises(ValueError, match=f"{name}.*(CUDA|GPU|cuda)"):
        clone(model).set_params(device="cuda").fit(X, y)
    fitted = clone(model).fit(X, y).set_params(device="cuda")
    with pytest.raises(ValueError, match=f"{name}.*(CUDA|GPU|cuda)"):
        getattr(fitted, method)(X)


def test_the_automatic_model_of_images_has_its_kernel_on_the_gpu(rng):
    images, turns = rng.random((48, 7, 7)), np.arange(48) % 2
    for image, turn in zip(images, turns, strict=True):
        (image.T if turn else image)[rng.integers(1, 6), 1:6] = 9
    model = mercer.AutoKernelClassifier(device="cuda", time_limit=1e-3)
    assert model.fit(images[:42], turns[:42]).score(images[42:], turns[42:]) == 1
