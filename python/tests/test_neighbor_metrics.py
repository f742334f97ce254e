"""Every named metric of the neighbor models, against SciPy's distances."""

import subprocess
import sys

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse
from scipy.spatial.distance import cdist
from sklearn.metrics.pairwise import haversine_distances

import mercer
from mercer import NearestNeighbors

BOOLEAN = ["jaccard", "dice", "rogerstanimoto", "russellrao", "sokalsneath", "hamming"]
NUMERIC = [(name, {}) for name in ("sqeuclidean", "chebyshev", "hamming", "canberra", "braycurtis")]
NUMERIC += [("minkowski", {"p": p}) for p in (0.3, 1.2, 3, 25, 100)]


def assert_searches_match(model, queries, distances):
    """The lists may differ only where rounding reorders equal distances."""
    k = min(9, distances.shape[1])
    found, rows = model.kneighbors(queries, k)
    assert_allclose(found, np.sort(distances)[:, :k], rtol=1e-11)
    assert_allclose(found, np.take_along_axis(distances, rows, 1), rtol=1e-11)
    assert (np.diff(rows)[np.diff(found) == 0] > 0).all()
    radius = np.median(found) * (1 + 1e-9)
    for own, wanted in zip(model.radius_neighbors(queries, radius, False), distances, strict=True):
        assert_array_equal(np.sort(own), np.flatnonzero(wanted <= radius))


@pytest.mark.parametrize("seed", range(6))
@pytest.mark.parametrize("metric", BOOLEAN)
def test_boolean_metrics_match_scipy(metric, seed):
    rng = np.random.default_rng(seed)
    n, d = rng.integers(5, 1500), rng.integers(3, 300)
    bits = rng.random((n + 8, d)) < rng.choice([0.02, 0.2, 0.7])
    # SciPy has no distance between two empty rows.
    bits[np.arange(n + 8), rng.integers(d, size=n + 8)] = True
    distances = cdist(bits[n:], bits[:n], metric)
    sizes = 1 if metric == "hamming" else rng.normal(size=bits.shape)
    for X in (bits, sparse.csr_array(bits * 1.0), bits * sizes):
        model = NearestNeighbors(metric=metric).fit(X[:n])
        assert_searches_match(model, X[n:], distances)
        assert_array_equal(model.kneighbors(X[n:])[1], distances.argsort(kind="stable")[:, :5])


@pytest.mark.parametrize("seed", range(6))
@pytest.mark.parametrize(("metric", "parameters"), NUMERIC)
def test_numeric_metrics_match_scipy(metric, parameters, seed):
    rng = np.random.default_rng(seed)
    n, d = rng.integers(5, 2500), [2, 5, 40][seed % 3]
    X = rng.lognormal(size=(n + 8, d)).round([0, 9][seed % 2]) + 0.5 * (metric == "braycurtis")
    distances = cdist(X[n:], X[:n], metric, **parameters)
    for rows in (X, sparse.csr_array(X)):
        model = NearestNeighbors(metric=metric, **parameters).fit(rows[:n])
        assert_searches_match(model, rows[n:], distances)


@pytest.mark.parametrize("size", [1e-200, 1e100])
def test_powers_neither_overflow_nor_vanish(size, rng):
    for X in (rng.normal(size=(900, 2)), rng.normal(size=(90, 20))):
        model = NearestNeighbors(p=3).fit(size * X[8:])
        assert_searches_match(model, size * X[:8], size * cdist(X[:8], X[8:], "minkowski", p=3))


@pytest.mark.parametrize("metric", ["mahalanobis", "seuclidean"])
def test_metrics_of_a_covariance_match_scipy(metric, rng):
    X = rng.normal(size=(500, 4)) @ rng.normal(size=(4, 4))
    own = {"V": X.var(axis=0)} if metric == "seuclidean" else {"VI": np.linalg.inv(np.cov(X.T))}
    model = NearestNeighbors(metric=metric, metric_params=own).fit(X[8:])
    assert_searches_match(model, X[:8], cdist(X[:8], X[8:], metric, **own))


def test_haversine_holds_across_the_date_line_and_at_the_poles(rng):
    X = rng.uniform([-np.pi / 2, -np.pi], [np.pi / 2, np.pi], (3000, 2))
    queries = np.r_[X[:5] / 2, [[0.3, np.pi], [0.3, -np.pi], [np.pi / 2, 1], [0.1, 7]]]
    model = NearestNeighbors(metric="haversine").fit(X)
    assert_searches_match(model, queries, haversine_distances(queries, X))


@pytest.mark.parametrize(
    ("parameters", "X", "message"),
    [
        ({"metric": "nearness"}, [[0, 0]], "metric"),
        ({"metric": "haversine"}, [[0, 0], [51.5, 0]], "row 1 has a latitude of 51.5"),
        ({"metric": "haversine"}, [[0, 0, 0]], "needs 2 features"),
        ({"p": 0}, [[0, 0]], "p must be"),
        ({"metric_params": {"w": [1, 2]}}, [[0, 0]], "weights w"),
        ({"metric": "jaccard", "metric_params": {"p": 3}}, [[0, 0]], "does not take p"),
    ],
)
def test_a_bad_metric_is_refused_by_name(parameters, X, message):
    with pytest.raises(ValueError, match=message):
        NearestNeighbors(**parameters).fit(X)


@pytest.mark.parametrize("flags", ["jaccard", "hamming", "haversine", "chebyshev", "minkowski"])
def test_the_command_line_has_the_same_metrics(flags, rng, tmp_path):
    X, y = rng.integers(0, 3, (50, 2)) / 2, rng.normal(size=50)
    table, path = tmp_path / "rows.csv", tmp_path / "model.mercer"
    np.savetxt(table, np.c_[X, y], delimiter=",", header="a,b,y", comments="")
    own = {"chebyshev": "--scale none", "minkowski": "--scale none --minkowski-p 3"}.get(flags, "")
    options = f"--target y --model knn --neighbors 4 --metric {flags} {own}".split()
    subprocess.run(
        [sys.executable, "-m", "mercer", "train", table, "-o", path, *options], check=True
    )
    loaded = mercer.load(path)
    assert loaded.effective_metric_ == flags
    wanted = mercer.KNeighborsRegressor(4, metric=flags, p=3).fit(X, y).predict(X)
    assert_allclose(loaded.predict(pd.DataFrame(X, columns=["a", "b"])), wanted)
