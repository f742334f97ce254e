"""Integers, booleans and categories, which are never held as dense float64 outside the limit."""

import pickle
import tracemalloc

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.base import clone

import mercer


def inner_product(x, z):
    """It would overflow on bytes, and so would `distance`."""
    return (x @ z) / 1e4


def distance(x, z):
    return abs(x - z).sum()


ESTIMATORS = [
    mercer.KernelRidge(kernel="rbf", gamma="scale"),
    mercer.KernelRidge(kernel=inner_product),
    mercer.KernelRidgeCV(),
    mercer.KernelLogisticRegression(n_centers=10, random_state=0),
    mercer.SVC(),
    mercer.KNeighborsClassifier(metric=distance),
    mercer.KNeighborsRegressor(),
    mercer.AutoKernelClassifier(),
    mercer.KernelPCA(2),
    mercer.Nystroem(gamma=1e-4, n_components=5, random_state=0),
    mercer.RBFSampler(n_components=5, random_state=0),
    mercer.PolynomialFeatureMap(),
]


def outputs(estimator, X, y):
    model = clone(estimator).fit(X, y)
    method = next(m for m in ("transform", "decision_function", "predict") if hasattr(model, m))
    return getattr(pickle.loads(pickle.dumps(model)), method)(X), getattr(model, method)(X)


@pytest.mark.parametrize("estimator", ESTIMATORS, ids=lambda estimator: type(estimator).__name__)
def test_integers_give_what_their_float64_copy_gives(estimator, rng):
    pixels, y = rng.integers(0, 256, (24, 6), dtype=np.uint8), np.arange(24) % 2
    for X in (pixels, pixels > 127, np.asfortranarray(pixels.astype(np.int32) - 100)):
        expected = outputs(estimator, X.astype(np.float64), y)[0]
        for found in outputs(estimator, X, y):
            assert_array_equal(found, expected, strict=True)


@pytest.mark.parametrize("dtype", [bool, np.uint8, np.int16, np.int64])
def test_python_makes_no_float_copy_of_integers(dtype, rng):
    X, y = rng.integers(0, 2, (2000, 500)).astype(dtype), rng.normal(size=2000)
    tracemalloc.start()
    try:
        mercer.KernelRidge(kernel="rbf", n_centers=10).fit(X, y).predict(X)
        mercer.KNeighborsRegressor().fit(X[:20], y[:20]).predict(X)
        mercer.kernel_matmul(X, X[:20], y[:20])
        peak = tracemalloc.get_traced_memory()[1]
    finally:
        tracemalloc.stop()
    assert peak < X.size


def test_a_tight_limit_keeps_categories_sparse_and_as_accurate(rng, tmp_path):
    codes = rng.integers(0, 100, (4, 1500))
    frame = pd.DataFrame(
        {name: "s" + pd.Series(codes[j]).astype(str) for j, name in enumerate("abcd")}
    )
    frame["year"] = rng.integers(2000, 2020, 1500)
    y = rng.normal(size=100)[codes[0]] + (frame.year - 2010) / 5 + rng.normal(0, 0.1, 1500)
    roomy, tight = (
        mercer.AutoKernelRegressor(memory_limit=limit).fit(frame[:1200], y[:1200])
        for limit in (None, "24MB")
    )
    assert (roomy._model.is_sparse, tight._model.is_sparse) == (False, True)
    assert tight.score(frame[1200:], y[1200:]) > roomy.score(frame[1200:], y[1200:]) - 0.005
    # Queries are sparse under a tight limit too, whichever way the model stores its rows.
    for model in (roomy, tight):
        model.save(tmp_path / "m")
        copy = mercer.load(tmp_path / "m").set_params(memory_limit="24MB")
        assert_allclose(copy.predict(frame), model.set_params(memory_limit=None).predict(frame))
