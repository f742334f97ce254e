"""The engine's operations against their definitions in float64, at sizes around its edges."""

import numpy as np
import pytest
import scipy.sparse
from numpy.testing import assert_array_equal

from mercer import NearestNeighbors, kernel_matmul, pairwise_kernels
from mercer import kernels as k

DTYPES = pytest.mark.parametrize("dtype", [np.float32, np.float64])
# So little that rows stream, and tiles are a few dozen rows a side.
TIGHT = "1MB"


def definitions(d):
    """Each kernel, with its value for arrays of pairs whose last axis holds the features."""
    g, scales = 1 / d, np.linspace(0.5, 2, d)

    def dot(x, z):
        return (x * z).sum(-1)

    def square(x, z):
        return dot(x - z, x - z)

    def over(a, b):
        return np.divide(a, b, out=np.zeros(np.broadcast(a, b).shape), where=b > 0)

    def rbf(x, z):
        return np.exp(-g * square(x, z))

    def matern(x, z):
        r = np.sqrt(5 * square(x, z) / d)
        return (1 + r + r * r / 3) * np.exp(-r)

    plain = {
        "linear": (k.Linear(), dot),
        "poly": (k.Polynomial(3, g, 1.0), lambda x, z: (g * dot(x, z) + 1) ** 3),
        "sigmoid": (k.Sigmoid(g, -0.5), lambda x, z: np.tanh(g * dot(x, z) - 0.5)),
        "rbf": (k.RBF(g), rbf),
        "matern": (k.Matern(2.5, g / 2), matern),
        "laplacian": (k.Laplacian(g), lambda x, z: np.exp(-g * abs(x - z).sum(-1))),
        "chi2": (k.Chi2(g), lambda x, z: np.exp(-g * over((x - z) ** 2, x + z).sum(-1))),
        "scaled": (k.RBF(g, length_scale=scales), lambda x, z: rbf(x / scales, z / scales)),
    }
    kernels, values = zip(*plain.values(), strict=True)

    def mixture(x, z):
        v = [value(x, z) for value in values]
        return g * v[0] + v[1] * v[3] + 2 * (v[2] + v[4] * v[5]) + v[6] * v[7]

    a = kernels
    return {
        **plain,
        "mixture": (g * a[0] + a[1] * a[3] + 2 * (a[2] + a[4] * a[5]) + a[6] * a[7], mixture),
        "cosine": (k.Cosine(), lambda x, z: over(dot(x, z), np.sqrt(dot(x, x) * dot(z, z)))),
        "tanimoto": (k.Tanimoto(), lambda x, z: over(dot(x, z), square(x, z) + dot(x, z))),
    }


def oracle(value, X, Z):
    return np.array([value(x, Z.astype(float)) for x in X.astype(float)])


def tolerance(d, dtype):
    """The bound that the processor's engine is held to, for values of size 1."""
    return 8 * (2 + d**0.5) * float(np.finfo(dtype).epsneg)


def rows(rng, n, d, dtype, filled=0.7):
    """Rows with no negative entry. The first is 0, and the last repeats the second."""
    X = rng.uniform(0.1, 2, (n, d)) * (rng.random((n, d)) < filled)
    X[0], X[-1] = 0, X[1 % n]
    return X.astype(dtype)


# The features and their fill choose the method: differences, products, or merging sparse rows.
LAYOUTS = [(3, 0.7, np.asarray), (45, 0.7, np.asarray), (45, 0.3, scipy.sparse.csr_array)]
LAYOUTS += [(200, 0.02, scipy.sparse.csr_array)]


@DTYPES
@pytest.mark.parametrize(("d", "filled", "form"), LAYOUTS)
@pytest.mark.parametrize("name", definitions(1))
def test_blocks_match_the_oracle(rng, name, d, filled, form, dtype):
    kernel, value = definitions(d)[name]
    Z = rows(rng, 67, d, dtype, filled)
    X = np.vstack([rows(rng, 65, d, dtype, filled), Z[:5]])
    expected = oracle(value, X, Z)
    found = pairwise_kernels(form(X), form(Z), kernel, device="cuda")
    assert found.dtype == dtype
    assert abs(found - expected).max() <= tolerance(d, dtype) * abs(expected).max()


def assert_product(kernel, value, X, Z, V, form=np.asarray, **resources):
    K, d = oracle(value, X, Z), X.shape[1]
    found = kernel_matmul(form(X), form(Z), V, kernel, device="cuda", **resources)
    bound = tolerance(d, X.dtype) * abs(K).max() * abs(V).sum(0)
    assert (abs(found - K @ V) <= bound).all()


@DTYPES
@pytest.mark.parametrize(("d", "filled", "form"), LAYOUTS)
def test_products_match_the_oracle_for_every_leaf(rng, d, filled, form, dtype):
    X, Z = rows(rng, 31, d, dtype, filled), rows(rng, 300, d, dtype, filled)
    assert_product(*definitions(d)["mixture"], X, Z, rng.normal(size=(300, 3)), form)


@DTYPES
@pytest.mark.parametrize("d", [3, 45])
@pytest.mark.parametrize(
    ("m", "n", "columns"), [(1, 1, 1), (515, 127, 1), (2, 1281, 3), (129, 530, 19)]
)
def test_products_match_the_oracle_at_awkward_sizes(rng, m, n, columns, d, dtype):
    X, Z = (rng.normal(size=(count, d)).astype(dtype) for count in (m, n))
    assert_product(*definitions(d)["rbf"], X, Z, rng.normal(size=(n, columns)))


@pytest.mark.parametrize(("d", "filled", "form"), [LAYOUTS[0], LAYOUTS[1], LAYOUTS[3]])
@pytest.mark.parametrize("long", ["X", "Z"])
def test_rows_that_do_not_fit_stream_through(rng, long, d, filled, form):
    sizes = (300_000 // int(8 * d * (1 if form is np.asarray else 1.5 * filled)), 5)
    X, Z = (rows(rng, n, d, float, filled) for n in (sizes if long == "X" else sizes[::-1]))
    V = rng.normal(size=(len(Z), 1))
    assert_product(*definitions(d)["rbf"], X, Z, V, form, memory_limit=TIGHT)


@pytest.mark.parametrize("d", [3, 45])
def test_columns_of_any_size_keep_their_digits_in_float32(rng, d):
    X, V = rows(rng, 31, d, np.float32), rng.normal(size=(31, 4)) * [1e-30, 0, 1, 1e30]
    assert_product(*definitions(d)["rbf"], X, X, V)


@pytest.mark.parametrize("d", [33, 784, 5000])
@pytest.mark.parametrize("kind", ["positive", "bits", "spike"])
def test_tensor_cores_give_inner_products_to_a_few_roundings(rng, kind, d):
    """Sums of like signs are where truncation would add up."""
    X = {
        "positive": rng.uniform(0.5, 1, (20, d)),
        "bits": rng.random((20, d)) < 0.9,
        "spike": rng.normal(size=(20, d)) * np.r_[1e3, np.ones(d - 1)],
    }[kind].astype(np.float32)
    wide = X.astype(float)
    norms = np.linalg.norm(wide, axis=1)
    error = abs(pairwise_kernels(X, device="cuda") - wide @ wide.T) / np.outer(norms, norms)
    # Equal entries round alike in float16, so errors add up: √d for each r, and 2√d for z.
    roundings = 8 + (4 * d**0.5 if kind == "bits" else 0)
    assert error.max() <= roundings * 2.0**-24


@DTYPES
@pytest.mark.parametrize("d", [3, 45])
@pytest.mark.parametrize("offsets", [[4096], [4096, -4096], [0] * 20 + [4096]])
def test_distances_far_from_the_origin_keep_their_digits(rng, offsets, d, dtype):
    X = (rng.integers(-16, 17, (42, d)) / 16 + np.resize(offsets, 42)[:, None]).astype(dtype)
    for name in ["rbf", "matern", "laplacian"]:
        kernel, value = definitions(d)[name]
        found = pairwise_kernels(X, metric=kernel, device="cuda")
        assert abs(found - oracle(value, X, X)).max() <= tolerance(d, dtype)
        assert (found.diagonal() == 1).all()


def test_cosines_do_not_depend_on_length():
    X = np.outer([0, 1e-25, 1, 1e25], [3, 4, 0]).astype(np.float32)
    found = pairwise_kernels(X, X[2:3], "cosine", device="cuda")
    assert found.ravel() == pytest.approx([0, 1, 1, 1], abs=tolerance(3, np.float32))


METRICS = {
    "euclidean": {},
    "manhattan": {"metric": "manhattan"},
    "cosine": {"metric": "cosine"},
    "radial": {"metric": "kernel", "kernel": k.RBF(0.1) + k.Laplacian(0.1)},
    "polynomial": {"metric": "kernel", "kernel": k.Polynomial(2, 0.5, 1.0)},
}


def assert_same_neighbors(X, Q, count, limit=None, **settings):
    """The processor's lists are tested against brute force, and these must be the very same."""
    cpu = NearestNeighbors(n_neighbors=count, **settings).fit(X)
    gpu = NearestNeighbors(n_neighbors=count, device="cuda", memory_limit=limit, **settings).fit(X)
    expected = cpu.kneighbors(Q)
    assert_array_equal(gpu.kneighbors(Q), expected)
    radius = np.median(expected[0][:, -1])
    for ours, theirs in zip(*(m.radius_neighbors(Q, radius) for m in (gpu, cpu)), strict=True):
        assert [list(row) for row in ours] == [list(row) for row in theirs]


@DTYPES
@pytest.mark.parametrize(("d", "filled", "form"), [LAYOUTS[0], LAYOUTS[1], LAYOUTS[3]])
@pytest.mark.parametrize("metric", METRICS)
def test_neighbors_are_exact(rng, metric, d, filled, form, dtype):
    X = rows(rng, 300, d, dtype, filled)
    Q = np.vstack([rows(rng, 6, d, dtype, filled), X[:3]])
    assert_same_neighbors(form(X), form(Q), 5, **METRICS[metric])


@pytest.mark.parametrize("d", [3, 45])
@pytest.mark.parametrize(("count", "limit"), [(1, None), (70, None), (700, None), (7, TIGHT)])
def test_tied_neighbors_come_in_row_order(rng, count, limit, d):
    X, Q = (rng.integers(0, 2, (n, d)).astype(np.float32) for n in (700, 9))
    assert_same_neighbors(X, Q, count, limit)


def test_neighbors_from_given_distances(rng):
    assert_same_neighbors(rng.random((40, 40)), rng.random((9, 40)), 3, metric="precomputed")
