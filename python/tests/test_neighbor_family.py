"""The local outlier factor and the neighbor graphs, against scikit-learn's."""

import pytest
from numpy.testing import assert_allclose, assert_array_equal
from sklearn import neighbors
from sklearn.cluster import DBSCAN
from sklearn.manifold import TSNE, Isomap
from sklearn.pipeline import make_pipeline

import mercer
from mercer import KNeighborsTransformer, LocalOutlierFactor, RadiusNeighborsTransformer


@pytest.fixture
def cloud(rng):
    return rng.standard_t(3, size=(150, 3)), 2 * rng.normal(size=(30, 3))


@pytest.mark.parametrize("options", [{}, {"contamination": 0.2, "p": 3}, {"metric": "cosine"}])
def test_outlier_factors_match_scikit_learn(options, cloud):
    X, Q = cloud
    ours, theirs = (own.LocalOutlierFactor(7, **options) for own in (mercer, neighbors))
    assert_array_equal(ours.fit_predict(X), theirs.fit_predict(X))
    assert_allclose(ours.negative_outlier_factor_, theirs.negative_outlier_factor_)
    assert not hasattr(ours, "predict")
    ours, theirs = (own.set_params(novelty=True).fit(X) for own in (ours, theirs))
    assert_allclose(ours.decision_function(Q), theirs.decision_function(Q))
    assert_array_equal(ours.predict(Q), theirs.predict(Q))
    assert not hasattr(ours, "fit_predict")


def test_too_few_rows_lower_the_count_and_copies_are_warned_of(cloud):
    with pytest.warns(UserWarning, match="exceeds the number of rows"):
        assert LocalOutlierFactor(200).fit(cloud[0]).n_neighbors_ == 149
    with pytest.warns(UserWarning, match="drop the duplicates"):
        LocalOutlierFactor(3).fit([[0]] * 9 + [[1]])
    with pytest.raises(ValueError, match="n_neighbors = 201"):
        KNeighborsTransformer(n_neighbors=200).fit_transform(cloud[0])


def test_a_saved_model_of_outliers_gives_the_same_scores(cloud, tmp_path):
    model = LocalOutlierFactor(7, novelty=True, contamination=0.1).fit(cloud[0])
    model.save(tmp_path / "model.mercer")
    loaded = mercer.load(tmp_path / "model.mercer")
    assert_array_equal(loaded.decision_function(cloud[1]), model.decision_function(cloud[1]))
    assert_array_equal(loaded.predict(), model.predict())


@pytest.mark.parametrize("mode", ["distance", "connectivity"])
@pytest.mark.parametrize("name", ["KNeighborsTransformer", "RadiusNeighborsTransformer"])
def test_graphs_store_the_same_entries_as_scikit_learn_s(name, mode, cloud):
    ours, theirs = (getattr(own, name)(mode=mode).fit(cloud[0]) for own in (mercer, neighbors))
    assert_array_equal(ours.get_feature_names_out(), theirs.get_feature_names_out())
    for rows in cloud:
        graph, expected = ours.transform(rows), theirs.transform(rows)
        assert_array_equal(graph.indptr, expected.indptr)
        assert_allclose(graph.toarray(), expected.toarray())


@pytest.mark.parametrize(
    ("graph", "kind", "options"),
    [
        (RadiusNeighborsTransformer(radius=0.9), DBSCAN, {"eps": 0.9}),
        (KNeighborsTransformer(n_neighbors=9), Isomap, {"n_neighbors": 9, "eigen_solver": "dense"}),
        (KNeighborsTransformer(n_neighbors=9), LocalOutlierFactor, {"n_neighbors": 9}),
        (
            KNeighborsTransformer(n_neighbors=16),
            TSNE,
            {"perplexity": 5, "init": "random", "max_iter": 250, "random_state": 0},
        ),
    ],
    ids=["dbscan", "isomap", "outliers", "t-sne"],
)
def test_a_graph_gives_what_the_rows_give(graph, kind, options, cloud):
    method = "fit_predict" if hasattr(kind(), "fit_predict") else "fit_transform"
    chain = make_pipeline(graph, kind(metric="precomputed", **options))
    assert_allclose(
        getattr(chain, method)(cloud[0]), getattr(kind(**options), method)(cloud[0]), atol=1e-8
    )
