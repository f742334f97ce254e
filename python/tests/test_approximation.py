"""Nystroem and RBFSampler, against scikit-learn's and against the kernels that they stand for."""

import pickle

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse
from sklearn import kernel_approximation as peer
from sklearn.exceptions import ConvergenceWarning

import mercer
from mercer.kernels import RBF, Linear, Matern


def dot_plus(x, z, shift):
    return (x @ z + shift) ** 3


@pytest.mark.parametrize(
    "options",
    [
        {},
        {"kernel": "poly", "degree": 4, "gamma": 0.5},
        {"kernel": "laplacian", "kernel_params": {"gamma": 0.7}},
        {"kernel": "chi2"},
        {"kernel": dot_plus, "kernel_params": {"shift": 2}},
    ],
    ids=["default", "poly", "laplacian", "chi2", "callable"],
)
def test_nystroem_is_scikit_learns(options, problem):
    X, _, Q = problem
    ours, theirs = (m.Nystroem(n_components=20, random_state=3, **options) for m in (mercer, peer))
    assert_allclose(ours.fit(X).transform(Q), theirs.fit(X).transform(Q), atol=1e-8)
    assert_array_equal(ours.component_indices_, theirs.component_indices_)
    assert_array_equal(ours.components_, theirs.components_)
    assert_allclose(ours.normalization_, theirs.normalization_, atol=1e-8)
    assert_array_equal(ours.get_feature_names_out(), theirs.get_feature_names_out())


@pytest.mark.parametrize("container", [np.asarray, sparse.csr_matrix])
@pytest.mark.parametrize(("dtype", "error"), [(np.float64, 1e-14), (np.float32, 2e-6)])
@pytest.mark.parametrize(("gamma", "count"), [(2.0, 403), ("scale", 3)])
def test_the_sampler_is_scikit_learns(gamma, count, dtype, error, container, problem):
    X = container(problem[0].astype(dtype))
    ours, theirs = (
        m.RBFSampler(gamma=gamma, n_components=count, random_state=np.random.RandomState(5)).fit(X)
        for m in (mercer, peer)
    )
    for name in ("random_weights_", "random_offset_"):
        assert getattr(ours, name).dtype == dtype
        assert_allclose(getattr(ours, name), getattr(theirs, name), rtol=error)
    # A few rows and many take different paths.
    for rows in (X[:2], X):
        assert ours.transform(rows).dtype == dtype
        assert_allclose(ours.transform(rows), theirs.transform(rows), rtol=0, atol=error)


@pytest.mark.parametrize("container", [np.asarray, sparse.csr_matrix])
def test_with_every_row_nystroem_gives_the_kernel(container, problem):
    X, kernel = problem[0], 2 * Matern() + Linear()
    with pytest.warns(UserWarning, match="n_components > n_samples"):
        Z = mercer.Nystroem(kernel).fit_transform(container(X))
    assert_allclose(Z @ Z.T, kernel(X), atol=1e-10)


def test_a_precomputed_kernel_gives_the_same_features(problem, tmp_path):
    X, _, Q = problem
    given, computed = (mercer.Nystroem(k, n_components=9) for k in ("precomputed", RBF(0.3)))
    given.fit(RBF(0.3)(X)).save(tmp_path / "m")
    features = mercer.load(tmp_path / "m").transform(RBF(0.3)(Q, X))
    assert_allclose(features, computed.fit(X).transform(Q), atol=1e-12)


def test_float32_survives_repeated_and_nearly_dependent_centers(rng):
    repeated = np.tile(rng.normal(size=(5, 3)), (12, 1)).astype(np.float32)
    for X, count in [(repeated, 30), (rng.uniform(-3, 3, (300, 1)).astype(np.float32), 100)]:
        Z = mercer.Nystroem(gamma=0.5, n_components=count).fit_transform(X)
        assert Z.dtype == np.float32
        assert_allclose(Z @ Z.T, RBF(0.5)(X.astype(float)), atol=2e-6)


def test_an_indefinite_kernel_is_clipped_with_a_warning(rng):
    X = rng.normal(size=(20, 3))
    with pytest.warns(ConvergenceWarning, match="indefinite"):
        Z = mercer.Nystroem("sigmoid", gamma=1, coef0=-1, n_components=20).fit_transform(X)
    values, vectors = np.linalg.eigh(np.tanh(X @ X.T - 1))
    assert_allclose(Z @ Z.T, vectors * np.maximum(values, 0) @ vectors.T, atol=1e-10)


@pytest.mark.parametrize("kind", [mercer.Nystroem, mercer.RBFSampler])
def test_files_pickles_and_the_memory_limit(kind, problem, tmp_path):
    X, Q = problem[0], np.tile(problem[2], (80, 1))
    model = kind(gamma=0.4, n_components=50).fit(X)
    model.save(tmp_path / "m")
    for copy in (mercer.load(tmp_path / "m"), pickle.loads(pickle.dumps(model))):
        assert copy.get_params() == model.get_params()
        assert_array_equal(copy.transform(Q), model.transform(Q))
    whole = model.transform(Q)
    assert_allclose(model.set_params(memory_limit="1200KB").transform(Q), whole, atol=1e-12)
    with pytest.raises(MemoryError, match="a feature map of 2000 × 50"):
        model.set_params(memory_limit="700KB").transform(Q)
