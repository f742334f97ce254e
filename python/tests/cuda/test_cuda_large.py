"""Sizes at which the default memory limit's tiles, panels and 32-bit offsets are full.

Samples of each result are compared with float64. These need a real GPU, with 40 GB or more free.
"""

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy.spatial.distance import cdist

import mercer

GPU = {"device": "cuda"}


def sample(count):
    """The first rows, the last ones, and some between."""
    return np.r_[0:20, np.linspace(20, count - 21, 60).astype(int), count - 20 : count]


@pytest.mark.parametrize(("dtype", "within"), [(np.float32, 1e-5), (np.float64, 1e-12)])
@pytest.mark.parametrize(
    ("kernel", "metric", "n", "m", "d"),
    [
        # A panel has at most 2²¹ rows, and a tile at most 2²⁶ entries.
        ("rbf", "sqeuclidean", 2**21 + 1001, 2003, 8),
        ("rbf", "sqeuclidean", 1003, 2**21 + 1001, 8),
        ("rbf", "sqeuclidean", 20_011, 17_001, 784),
        ("laplacian", "cityblock", 9001, 9003, 100),
    ],
)
def test_products(rng, kernel, metric, n, m, d, dtype, within):
    X, Z, V = (rng.random(shape).astype(dtype) for shape in [(n, d), (m, d), (m, 3)])
    found = mercer.kernel_matmul(X, Z, V, kernel=kernel, gamma=3 / d, **GPU)
    rows = sample(n)
    assert_allclose(found[rows], np.exp(-3 / d * cdist(X[rows], Z, metric)) @ V, rtol=within)


def test_a_symmetric_product_from_stored_tiles(rng):
    X = rng.random((30_011, 64), np.float32)
    model = mercer.KernelRidge(kernel="rbf", gamma=0.1, solver="cg", tol=1e-5, **GPU).fit(
        X, X[:, 0]
    )
    rows, a = sample(len(X)), model.dual_coef_
    fitted = np.exp(-0.1 * cdist(X[rows], X, "sqeuclidean")) @ a + a[rows]
    assert_allclose(fitted, X[rows, 0], atol=1e-3)


def test_neighbors_across_several_tiles(rng):
    X, Q = rng.random((300_007, 64), np.float32), rng.random((5003, 64), np.float32)
    found = mercer.NearestNeighbors(n_neighbors=5, **GPU).fit(X).kneighbors(Q)[1]
    rows = sample(len(Q))
    assert_array_equal(found[rows], cdist(Q[rows], X).argsort(axis=1, kind="stable")[:, :5])


def test_machines_that_share_a_matrix_of_more_than_2_to_the_31_entries(rng):
    y = np.arange(47_000) % 5
    X = (rng.normal(size=(len(y), 40)) + 4 * np.eye(5, 40)[y]).astype(np.float32)
    found, wanted = (
        mercer.SVC(decision_function_shape="ovo", **own).fit(X, y).decision_function(X[-200:])
        for own in [GPU, {}]
    )
    assert_allclose(found, wanted, atol=1e-2)


def test_an_eigendecomposition_whose_workspace_needs_64_bits(rng):
    X = rng.normal(size=(27_000, 3))
    options = {"kernel": "sigmoid", "gamma": 1, "coef0": -1, "alpha": 0.3, "solver": "cholesky"}
    model = mercer.KernelRidge(**options, **GPU).fit(X, X[:, 0])
    assert model.fit_report_.solver == "eigen"
    rows, a = sample(len(X)), model.dual_coef_
    assert_allclose(np.tanh(X[rows] @ X.T - 1) @ a + 0.3 * a[rows], X[rows, 0], atol=1e-6)
