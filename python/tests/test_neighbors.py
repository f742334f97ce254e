"""The neighbor estimators against scikit-learn, and on ties and degenerate geometry."""

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse
from sklearn import neighbors

from mercer import KNeighborsClassifier, KNeighborsRegressor, NearestNeighbors
from mercer.kernels import RBF, Polynomial


def chebyshev(x, z, scale=1):
    return scale * np.abs(x - z).max() + np.abs(x - z).sum()


def decay(distances):
    return np.exp(-distances)


@pytest.fixture
def cloud(rng):
    """Rows and queries with no ties, on whose order scikit-learn promises nothing."""
    return rng.normal(size=(60, 4)), rng.normal(size=(20, 4))


@pytest.mark.parametrize("container", [np.asarray, sparse.csr_matrix])
@pytest.mark.parametrize("weights", ["uniform", "distance", decay])
@pytest.mark.parametrize("metric", ["minkowski", "cityblock", "cosine"])
def test_predictions_match_scikit_learn(metric, weights, container, cloud, labels, rng):
    (X, Q), Y = cloud, rng.normal(size=(60, 2))
    options = {"n_neighbors": 4, "metric": metric, "weights": weights}
    for queries in (container(Q), None):
        ours = KNeighborsClassifier(**options).fit(container(X), labels)
        theirs = neighbors.KNeighborsClassifier(**options).fit(container(X), labels)
        assert_allclose(ours.predict_proba(queries), theirs.predict_proba(queries))
        assert_array_equal(ours.predict(queries), theirs.predict(queries))
        ours = KNeighborsRegressor(**options).fit(container(X), Y)
        theirs = neighbors.KNeighborsRegressor(**options).fit(container(X), Y)
        assert_allclose(ours.predict(queries), theirs.predict(queries))


@pytest.mark.parametrize("own_rows", [False, True])
@pytest.mark.parametrize(
    "options",
    [
        {},
        {"p": 1, "radius": 2},
        {"metric": "cosine", "radius": 0.2},
        {"metric": "precomputed"},
        {"metric": chebyshev, "metric_params": {"scale": 2}, "radius": 4},
    ],
    ids=["euclidean", "manhattan", "cosine", "precomputed", "callable"],
)
def test_searches_and_graphs_match_scikit_learn(options, own_rows, cloud):
    X, Q = cloud
    if options.get("metric") == "precomputed":
        X, Q = (np.linalg.norm(rows[:, None] - X, axis=2) for rows in cloud)
    Q = None if own_rows else Q
    ours = NearestNeighbors(**options).fit(X)
    theirs = neighbors.NearestNeighbors(**options).fit(X)
    assert_allclose(ours.kneighbors(Q, 3), theirs.kneighbors(Q, 3))
    within = [model.radius_neighbors(Q, sort_results=True) for model in (ours, theirs)]
    for part, expected in zip(*within, strict=True):
        assert list(map(len, part)) == list(map(len, expected))
        assert_allclose(np.concatenate(part), np.concatenate(expected))
    for method in ("kneighbors_graph", "radius_neighbors_graph"):
        for mode in ("connectivity", "distance"):
            graph, expected = (getattr(model, method)(Q, mode=mode) for model in (ours, theirs))
            assert type(graph) is type(expected)
            assert_allclose(graph.toarray(), expected.toarray())


def test_several_outputs_vote_apart(cloud, labels, rng):
    X, Q = cloud
    Y = np.c_[np.array(["a", "b", "c"])[labels], rng.choice(["no", "yes"], 60)]
    ours, theirs = KNeighborsClassifier(4).fit(X, Y), neighbors.KNeighborsClassifier(4).fit(X, Y)
    assert_array_equal(ours.predict(Q), theirs.predict(Q))
    assert_allclose(np.hstack(ours.predict_proba(Q)), np.hstack(theirs.predict_proba(Q)))


def test_a_new_rule_applies_without_a_new_fit(problem):
    X, y, Q = problem
    rule = {"n_neighbors": 2, "weights": "distance"}
    changed = KNeighborsRegressor().fit(X, y).set_params(**rule)
    assert_allclose(changed.predict(Q), KNeighborsRegressor(**rule).fit(X, y).predict(Q))


def test_a_callable_kernel_gives_the_named_kernel_s_distances(cloud):
    X, Q = cloud
    named = NearestNeighbors(metric="kernel", kernel=Polynomial(2)).fit(X)
    written = NearestNeighbors(metric="kernel", kernel=lambda A, B: (A @ B.T + 1) ** 2).fit(X)
    # So many queries come in several batches.
    Q = np.tile(Q, (30, 1))
    assert_allclose(written.set_params(memory_limit="1MB").kneighbors(Q), named.kneighbors(Q))


def test_a_class_weight_repeats_its_rows(cloud, labels):
    X, Q = cloud
    weighted = KNeighborsClassifier(class_weight={0: 3}).fit(X, labels)
    copies = np.where(labels == 0, 3, 1)
    repeated = KNeighborsClassifier().fit(X.repeat(copies, axis=0), labels.repeat(copies))
    assert_allclose(weighted.predict_proba(Q), repeated.predict_proba(Q))


@pytest.mark.parametrize("dtype", [np.float32, np.float64])
def test_ties_go_to_the_lower_row_even_far_from_the_origin(dtype, rng):
    X, Q = rng.integers(0, 3, (150, 3)), rng.integers(0, 3, (30, 3))
    order = np.argsort(((Q[:, None] - X) ** 2).sum(axis=2), axis=1, kind="stable")
    model = NearestNeighbors().fit((X + 8192).astype(dtype))
    for count in (1, 7, 8):
        assert_array_equal(model.kneighbors((Q + 8192).astype(dtype), count)[1], order[:, :count])


def test_a_row_among_its_twins_is_not_its_own_neighbor():
    found = NearestNeighbors(n_neighbors=2).fit(np.zeros((5, 1))).kneighbors(return_distance=False)
    assert found.tolist() == [[1, 2], [0, 2], [0, 1], [0, 1], [0, 1]]


@pytest.mark.parametrize("dtype", [np.float32, np.float64])
def test_a_copy_of_a_row_is_at_distance_zero(dtype, rng):
    X, y = (50 * rng.normal(size=(40, 25))).astype(dtype), rng.normal(size=40)
    model = KNeighborsRegressor(weights="distance").fit(X, y)
    assert not model.kneighbors(X.copy(), 1)[0].any()
    assert_array_equal(model.predict(X.copy()), y)


def test_kernel_values_that_underflow_still_rank_and_weigh():
    X, y = [[70], [50], [30]], [1, 2, 3]
    model = KNeighborsRegressor(3, metric="kernel", weights="kernel", kernel=RBF(1)).fit(X, y)
    assert model.kneighbors([[0]], return_distance=False).tolist() == [[2, 1, 0]]
    assert model.predict([[0]]) == 3


def test_cosine_ignores_extreme_lengths_and_puts_a_zero_row_at_one():
    X = np.array([[0, 0], [1e-30, 0], [1e30, 0], [-1, 0]], np.float32)
    distances, rows = NearestNeighbors(metric="cosine").fit(X).kneighbors(-X[3:], 4)
    assert (distances.tolist(), rows.tolist()) == ([[0, 0, 1, 2]], [[1, 2, 0, 3]])


def test_a_square_that_overflows_float32_is_still_a_distance():
    X = np.array([[0], [1e25]], np.float32)
    assert_allclose(NearestNeighbors().fit(X).kneighbors(X[:1], 2), [[[0, 1e25]], [[0, 1]]])


def test_a_sparse_graph_is_not_mistaken_for_distances_of_zero():
    graph = sparse.csr_matrix([[0, 3, 1], [2, 0, 0], [5, 4, 0]])
    model = KNeighborsRegressor(1, metric="precomputed").fit(graph, [10, 20, 30])
    assert_array_equal(model.predict(graph), [30, 10, 20])
    with pytest.raises(ValueError, match="a row of the sparse graph has only 1"):
        model.kneighbors(graph, 2)
    with pytest.raises(ValueError, match="sparse graph"):
        model.explain(graph)


def test_a_kernel_that_nothing_uses_is_warned_of(cloud, labels):
    with pytest.warns(UserWarning, match="kernel='poly' has no effect"):
        KNeighborsClassifier(kernel="poly").fit(cloud[0], labels)
    # Any other warning fails a test.
    KNeighborsClassifier(kernel="poly", weights="kernel").fit(cloud[0], labels)
    NearestNeighbors(kernel="poly", metric="kernel").fit(cloud[0])
