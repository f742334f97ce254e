"""Input as users have it, and the messages for input that will not do."""

import tracemalloc

import numpy as np
import pandas as pd
import polars as pl
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse
from sklearn.exceptions import NotFittedError
from sklearn.preprocessing import StandardScaler

from mercer import KernelPCA, KernelRidge, KernelRidgeClassifier, KNeighborsRegressor

NAMES = list("abcde")


def unaligned(X):
    return np.frombuffer(b"\0" + X.tobytes(), X.dtype, offset=1).reshape(X.shape)


def wide_indices(X):
    S = sparse.csr_matrix(X)
    S.indices, S.indptr = S.indices.astype(np.int64), S.indptr.astype(np.int64)
    return S


def scrambled(X):
    """Every entry is stored twice, as halves, with the columns in falling order."""
    n, d = X.shape
    columns = np.tile(np.arange(d)[::-1], 2 * n)
    return sparse.csr_matrix(
        (np.tile(X[:, ::-1] / 2, 2).ravel(), columns, np.arange(n + 1) * 2 * d)
    )


CONTAINERS = {
    "fortran": np.asfortranarray,
    "strided": lambda X: X.repeat(2, axis=1)[:, ::2],
    "reversed": lambda X: X[::-1].copy()[::-1],
    "unaligned": unaligned,
    "big-endian": lambda X: X.astype(">f8"),
    "float16": np.float16,
    "float32": np.float32,
    "uint8": np.uint8,
    "object": lambda X: X.astype(object),
    "list": np.ndarray.tolist,
    "pandas": lambda X: pd.DataFrame(X, columns=NAMES).astype({"a": "Int64"}),
    "polars": lambda X: pl.DataFrame(X, schema=NAMES),
    "csc": sparse.csc_array,
    "coo": lambda X: sparse.coo_matrix(X.astype(int)),
    "int64 indices": wide_indices,
    "scrambled": scrambled,
}


@pytest.mark.parametrize("container", CONTAINERS.values(), ids=CONTAINERS)
@pytest.mark.parametrize("model", [KernelRidge(kernel="rbf"), KNeighborsRegressor()], ids=repr)
def test_every_container_gives_the_same_model(model, container, problem):
    X, y, Q = problem
    X, Q = np.round(2 * X), np.round(2 * Q)
    expected = model.fit(X, y).predict(Q)
    assert_allclose(model.fit(container(X), y).predict(container(Q)), expected, atol=1e-10)


def test_sparse_input_is_left_as_it_was(problem):
    X, y, _ = problem
    S = scrambled(X)
    KernelRidge().fit(S, y).predict(S)
    for part in ("data", "indices", "indptr"):
        assert_array_equal(getattr(S, part), getattr(scrambled(X), part))


@pytest.mark.parametrize("dtype", [np.float32, np.float64])
def test_python_makes_no_copy_of_c_contiguous_floats(dtype):
    X = np.ones((500, 1000), dtype)
    tracemalloc.start()
    KNeighborsRegressor().fit(X[:200], np.ones(200)).predict(X)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < X.nbytes / 5


@pytest.mark.parametrize("frame", ["pandas", "polars"])
def test_frames_give_their_feature_names(frame, problem):
    X, y = CONTAINERS[frame](problem[0].round()), problem[1]
    if not hasattr(StandardScaler().fit(X), "feature_names_in_"):
        pytest.skip(f"this scikit-learn cannot read names from this version of {frame}")
    model = KernelRidge().fit(X, y)
    assert model.feature_names_in_.tolist() == NAMES
    with pytest.raises(ValueError, match="same order"):
        model.predict(X[NAMES[::-1]])
    with pytest.warns(UserWarning, match="valid feature names"):
        model.predict(problem[0])


@pytest.mark.parametrize("kernel", ["rbf", lambda A, B: np.ones((len(A), len(B)))])
@pytest.mark.parametrize(("value", "word"), [(np.nan, "NaN"), (np.inf, "infinity")])
def test_values_that_are_not_finite_are_refused(value, word, kernel, problem, labels):
    X, _, Q = problem
    model = KernelRidgeClassifier(kernel=kernel).fit(X, labels)
    X[3, 1] = Q[3, 1] = value
    with pytest.raises(ValueError, match=word):
        model.predict(Q)
    with pytest.raises(ValueError, match=word):
        model.fit(X, labels)
    with pytest.raises(NotFittedError):
        model.predict(Q[:1])


def test_a_corrupt_sparse_index_is_refused(problem):
    for S in (sparse.csr_matrix(problem[0]), wide_indices(problem[0])):
        S.indices[0] = -1
        with pytest.raises(ValueError, match="sparse matrix"):
            KernelRidge().fit(S, problem[1])


@pytest.mark.parametrize(
    ("kind", "name", "value"),
    [
        (KernelRidge, "alpha", -1),
        (KernelRidge, "alpha", [1, 2]),
        (KernelRidge, "kernel", "additive_chi2"),
        (KernelRidge, "solver", "lsqr"),
        (KernelRidge, "max_iter", 0),
        (KernelRidge, "fit_intercept", "no"),
        (KernelRidge, "random_state", -1),
        (KernelRidge, "device", "tpu"),
        (KernelRidge, "n_jobs", 0),
        (KernelRidge, "memory_limit", "lots"),
        (KernelRidgeClassifier, "gamma", np.nan),
        (KernelRidgeClassifier, "class_weight", "even"),
        (KernelRidgeClassifier, "class_weight", {"0": 2}),
        (KNeighborsRegressor, "n_neighbors", 0),
        (KNeighborsRegressor, "metric", "correlation"),
        (KNeighborsRegressor, "p", -3),
        (KNeighborsRegressor, "metric_params", {"w": [1] * 5}),
        (KNeighborsRegressor, "weights", "gaussian"),
        (KernelPCA, "n_components", 0.5),
    ],
    ids=str,
)
def test_a_bad_or_unsupported_parameter_is_refused_by_name(kind, name, value, problem, labels):
    with pytest.raises(ValueError, match=rf"\b{name}\b"):
        kind(**{name: value}).fit(problem[0], labels)


def test_unknown_devices_and_negative_weights_are_refused(problem):
    X, y, _ = problem
    with pytest.raises(ValueError, match="'cuda:N', not 'gpu'"):
        KernelRidge(device="gpu").fit(X, y)
    with pytest.raises(ValueError, match="not negative"):
        KernelRidge().fit(X, y, sample_weight=-np.ones(60))
