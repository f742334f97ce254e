"""Kernel density estimation, against direct float64 sums and against scikit-learn."""

import math

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import integrate, stats
from scipy.spatial.distance import cdist
from scipy.special import logsumexp
from sklearn import neighbors
from sklearn.metrics import DistanceMetric

import mercer
from mercer import KernelDensity

PROFILES = {
    "gaussian": lambda r: -(r**2) / 2,
    "exponential": lambda r: -r,
    "tophat": lambda r: np.log(1.0 * (r < 1)),
    "epanechnikov": lambda r: np.log(np.maximum(1 - r**2, 0)),
    "linear": lambda r: np.log(np.maximum(1 - r, 0)),
    "cosine": lambda r: np.log(np.where(r < 1, np.cos(np.pi / 2 * r), 0)),
}
each_kernel = pytest.mark.parametrize("kernel", PROFILES)
pytestmark = pytest.mark.filterwarnings("ignore:divide by zero")


def radial_mass(kernel, features, reach=None):
    reach = reach or {"gaussian": 40, "exponential": 200}.get(kernel, 1)
    return integrate.quad(
        lambda r: np.exp(PROFILES[kernel](r)) * r ** (features - 1), 0, reach, epsabs=0, limit=200
    )[0]


def log_density(kernel, distances, bandwidth, features, weights=None):
    """By definition, with the kernel's integral found by quadrature."""
    weights = np.ones(distances.shape[1]) if weights is None else weights
    sphere = 2 * np.pi ** (features / 2) / math.gamma(features / 2)
    scale = np.log(sphere * radial_mass(kernel, features)) + features * np.log(bandwidth)
    terms = PROFILES[kernel](distances / bandwidth) + np.log(weights / weights.sum())
    return logsumexp(terms, axis=1) - scale


def clusters(random, rows, features):
    centers, which = 3 * random.normal(size=(5, features)), random.integers(5, size=rows)
    return centers[which] + random.normal(size=(rows, features)) * 0.4 ** which[:, None]


@each_kernel
@pytest.mark.parametrize("features", [1, 2, 3, 7, 30])
def test_the_log_density_is_the_direct_sums(kernel, features):
    random = np.random.default_rng(features)
    X, Q = np.split(clusters(random, 800, features), [701])
    Q, weights = (
        Q * np.geomspace(1, 1e3, 99)[:, None] ** (random.random((99, 1)) < 0.3),
        random.random(701),
    )
    for bandwidth in [0.01, 0.6, 50]:
        model = KernelDensity(kernel=kernel, bandwidth=bandwidth).fit(X, sample_weight=weights)
        wanted = log_density(kernel, cdist(Q, X), bandwidth, features, weights)
        assert_allclose(model.score_samples(Q), wanted, rtol=1e-12, atol=1e-10)
    assert np.isfinite(wanted).sum() > 50


@pytest.mark.parametrize("kernel", ["gaussian", "exponential", "linear"])
@pytest.mark.parametrize("features", [1, 2, 3, 5])
@pytest.mark.parametrize("rtol", [0, 1e-6, 1e-2])
def test_every_query_of_many_is_within_rtol(kernel, features, rtol):
    random = np.random.default_rng(features)
    X, Q = np.split(clusters(random, 16_000, features) + 1e6, 2)
    Q[:400:2] += random.standard_cauchy(size=(200, features))
    found = KernelDensity(kernel=kernel, bandwidth=0.5, rtol=rtol).fit(X).score_samples(Q)[:400]
    wanted = log_density(kernel, cdist(Q[:400], X), 0.5, features)
    assert_allclose(found, wanted, rtol=1e-12, atol=1e-10 - np.log1p(-rtol))
    if rtol == 1e-2 and kernel != "linear":
        assert abs(found - wanted).max() > 1e-8, "the tolerance saved no work"


def test_atol_bounds_the_density():
    X, Q = np.split(clusters(np.random.default_rng(0), 4200, 4), [4000])
    exact, found = (np.exp(KernelDensity(atol=atol).fit(X).score_samples(Q)) for atol in (0, 1e-4))
    assert 1e-9 < abs(found - exact).max() <= 1e-4


@pytest.mark.parametrize(
    ("metric", "parameters"),
    [
        *[
            (name, {})
            for name in neighbors.BallTree.valid_metrics
            if name not in ("pyfunc", "seuclidean", "mahalanobis")
        ],
        ("minkowski", {"p": 3.5}),
        ("minkowski", {"p": np.inf}),
        ("minkowski", {"p": 1.5, "w": np.array([2, 0, 0.3, 1, 1.0])}),
        ("seuclidean", {"V": np.array([2, 0.1, 0.3, 1, 9])}),
        ("mahalanobis", {"V": np.eye(5) + 0.5}),
        ("mahalanobis", {"VI": np.eye(5) + 0.5}),
    ],
)
def test_metrics_are_scikit_learns(metric, parameters, tmp_path):
    random, features = np.random.default_rng(1), 2 if metric == "haversine" else 5
    rows = random.uniform(-1.5, 1.5, (540, features)) * (random.random((540, features)) < 0.7)
    rows[:, 0] += rows[:, 0] == 0
    X, Q = np.split(rows, [500])
    distances = DistanceMetric.get_metric(metric, **parameters).pairwise(Q, X)
    for kernel, bandwidth in [("gaussian", 0.03), ("exponential", 0.3), ("epanechnikov", 0.93)]:
        settings = {"metric": metric, "metric_params": parameters, "bandwidth": bandwidth}
        model = KernelDensity(kernel=kernel, **settings).fit(X)
        wanted = log_density(kernel, distances, bandwidth, features)
        assert_allclose(model.score_samples(Q), wanted, rtol=1e-9, atol=1e-9)
    model.save(tmp_path / "model")
    assert_array_equal(mercer.load(tmp_path / "model").score_samples(Q), model.score_samples(Q))


@pytest.mark.parametrize("kernel", [*PROFILES][:5])
@pytest.mark.parametrize("bandwidth", [0.7, "scott", "silverman"])
def test_it_agrees_with_scikit_learn_near_the_rows(kernel, bandwidth):
    random = np.random.default_rng(2)
    X, weights = random.normal(size=(300, 2)), random.random(300)
    ours, theirs = (
        kind(kernel=kernel, bandwidth=bandwidth).fit(X, sample_weight=weights)
        for kind in (KernelDensity, neighbors.KernelDensity)
    )
    assert ours.bandwidth_ == pytest.approx(theirs.bandwidth_, rel=1e-14)
    assert_allclose(ours.score_samples(X), theirs.score_samples(X), atol=1e-7)
    assert ours.score(X) == pytest.approx(theirs.score(X))
    assert_array_equal(ours.tree_.data, theirs.tree_.data)
    assert_array_equal(ours.tree_.sample_weight, weights)


@pytest.mark.parametrize("bandwidth", [1, 5, math.sqrt(2), math.sqrt(13)])
def test_a_row_at_exactly_the_bandwidth_is_outside(bandwidth):
    X = np.mgrid[:20, :20].reshape(2, -1).T
    found = KernelDensity(kernel="tophat", bandwidth=bandwidth).fit(X).score_samples(X)
    assert_allclose(found, log_density("tophat", cdist(X, X), bandwidth, 2))


@each_kernel
@pytest.mark.parametrize("unit", [2.0**-600, 2.0**600])
def test_any_unit_only_shifts_the_log_density(kernel, unit):
    X = np.random.default_rng(3).normal(size=(200, 2))
    plain, scaled = (KernelDensity(kernel=kernel, bandwidth=u).fit(u * X) for u in (1, unit))
    assert_allclose(scaled.score_samples(unit * X) + 2 * np.log(unit), plain.score_samples(X))
    assert scaled.score_samples([[1e308, -1e308]])[0] < -1e100


def leave_one_out(kernel, X, weights, bandwidth):
    terms = PROFILES[kernel](cdist(X, X) / bandwidth) + np.log(weights)
    np.fill_diagonal(terms, -np.inf)
    return np.average(logsumexp(terms, axis=1), weights=weights) - X.shape[1] * np.log(bandwidth)


@each_kernel
@pytest.mark.parametrize(("features", "unit"), [(1, 1e-8), (2, 1), (6, 1e9)])
def test_loo_maximizes_the_likelihood(kernel, features, unit):
    random = np.random.default_rng(features)
    X, weights = unit * clusters(random, 150, features), 0.2 + random.random(150)
    chosen = KernelDensity(kernel=kernel, bandwidth="loo").fit(X, sample_weight=weights).bandwidth_
    best = max(leave_one_out(kernel, X, weights, h) for h in unit * np.geomspace(0.01, 30, 150))
    # The likelihood of the tophat kernel jumps wherever two rows come within reach.
    slack = 0.02 if kernel == "tophat" else 0.003
    assert leave_one_out(kernel, X, weights, chosen) > best - slack


def test_loo_on_many_rows_reaches_an_outlier_that_a_sample_would_miss():
    X = np.random.default_rng(4).normal(size=(2500, 2))
    X[7] = 300
    chosen = KernelDensity(bandwidth="loo").fit(X).bandwidth_
    below, at, above = (
        leave_one_out("gaussian", X, np.ones(2500), f * chosen) for f in (0.99, 1, 1.01)
    )
    assert at > max(below, above)


def test_loo_leaves_copies_out_together():
    random = np.random.default_rng(5)
    X, counts = random.normal(size=(80, 2)), random.integers(2, 5, 80)
    repeated = KernelDensity(bandwidth="loo").fit(np.repeat(X, counts, axis=0)).bandwidth_
    assert repeated == KernelDensity(bandwidth="loo").fit(X, sample_weight=counts).bandwidth_ > 0.2
    with pytest.raises(ValueError, match="2 or more distinct rows"):
        KernelDensity(bandwidth="loo").fit(np.ones((5, 2)))


@each_kernel
@pytest.mark.parametrize("features", [1, 3])
def test_samples_follow_the_density(kernel, features):
    X = np.outer([0, 1e3, 2e3], np.ones(features))
    model = KernelDensity(kernel=kernel, bandwidth=2).fit(X, sample_weight=[1, 0, 3])
    drawn = model.sample(20_000, random_state=0)
    is_last = drawn[:, 0] > 1e3
    assert is_last.mean() == pytest.approx(0.75, abs=0.01)
    steps = (drawn - 2e3 * is_last[:, None]) / 2
    assert stats.ttest_1samp(steps, 0).pvalue.min() > 1e-3
    shares = [0.1, 0.3, 0.5, 0.7, 0.9, 0.99]
    radii = np.quantile(np.linalg.norm(steps, axis=1), shares)
    masses = [radial_mass(kernel, features, r) / radial_mass(kernel, features) for r in radii]
    assert_allclose(masses, shares, atol=0.011)
    assert_array_equal(model.sample(5, random_state=1), model.sample(5, random_state=1))
    assert (model.sample(5) != model.sample(5)).all()


@pytest.mark.parametrize(
    ("parameters", "message"),
    [
        ({"bandwidth": 0}, "bandwidth must be finite and positive"),
        ({"bandwidth": "wide"}, "bandwidth='wide' is not supported"),
        ({"rtol": -1}, "rtol must be"),
        ({"rtol": np.nan}, "rtol must be"),
        ({"atol": -1}, "atol must be"),
        ({"kernel": "rbf"}, "kernel='rbf' is not supported"),
        ({"metric": "cosine"}, "metric='cosine' is not supported"),
        ({"metric": "minkowski", "metric_params": {"p": 0}}, "p must be"),
        ({"metric": "minkowski", "metric_params": {"w": [1]}}, "2 features, but the metric"),
        ({"metric": "euclidean", "metric_params": {"p": 3}}, "does not take p"),
        ({"metric": "mahalanobis"}, "needs V or VI"),
        ({"metric": "mahalanobis", "metric_params": {"VI": -np.eye(2)}}, "positive definite"),
        ({"metric": "haversine"}, "row 1 has a latitude of 48"),
        ({"device": "cuda"}, "does not support device='cuda'"),
    ],
)
def test_bad_parameters_are_refused_by_name(parameters, message):
    with pytest.raises(ValueError, match=message):
        KernelDensity(**parameters).fit([[0, 0], [48, 2]])


def test_only_a_euclidean_density_is_sampled():
    with pytest.raises(ValueError, match="needs the Euclidean metric"):
        KernelDensity(metric="manhattan").fit([[0, 0]]).sample()


def test_the_memory_limit_covers_the_tree_and_threads_change_nothing():
    X = clusters(np.random.default_rng(6), 9000, 2)
    with pytest.raises(MemoryError, match="the density's tree"):
        KernelDensity(memory_limit="600kB").fit(X)
    for kernel in ("gaussian", "cosine"):
        alone, shared = (KernelDensity(kernel=kernel, rtol=1e-3, n_jobs=n).fit(X) for n in (1, 3))
        assert_array_equal(alone.score_samples(X), shared.score_samples(X))
