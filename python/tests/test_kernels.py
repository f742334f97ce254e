"""Kernel objects, kernel matrices and products with them."""

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from numpy.testing import assert_allclose
from scipy import sparse
from sklearn import gaussian_process, metrics
from sklearn.base import clone

import mercer
from mercer import kernels
from mercer.kernels import RBF, Linear, Matern

SHARED_NAMES = ["linear", "poly", "polynomial", "rbf", "laplacian", "sigmoid", "cosine", "chi2"]


@pytest.mark.parametrize("container", [np.asarray, sparse.csr_array])
@pytest.mark.parametrize("parameters", [{}, {"gamma": 0.3, "degree": 2, "coef0": 0.5}], ids=str)
@pytest.mark.parametrize("name", SHARED_NAMES)
def test_pairwise_kernels_match_scikit_learn(name, parameters, container, problem):
    X, _, Q = problem
    options = {"metric": name, "filter_params": True, **parameters}
    ours = mercer.pairwise_kernels(container(Q), container(X), **options)
    assert_allclose(ours, metrics.pairwise_kernels(Q, X, **options), rtol=1e-12, atol=1e-14)


def test_pairwise_kernels_take_a_function_of_two_rows_or_a_precomputed_matrix(problem):
    X, _, Q = problem
    K = mercer.pairwise_kernels(Q, X, metric=lambda x, z, shift: x @ z + shift, shift=2)
    assert_allclose(K, Q @ X.T + 2)
    assert mercer.pairwise_kernels(K, X, metric="precomputed") is K
    with pytest.raises(ValueError, match="needs 25 columns"):
        mercer.pairwise_kernels(K, Q, metric="precomputed")
    with pytest.raises(TypeError, match="does not take degree"):
        mercer.pairwise_kernels(X, metric="rbf", degree=2)


@pytest.mark.parametrize("nu", [0.5, 1.5, 2.5, np.inf])
@pytest.mark.parametrize("length_scale", [0.7, [1, 2, 0.5, 3, 1]], ids=str)
def test_length_scales_match_gaussian_process_kernels(nu, length_scale, problem):
    X, _, Q = problem
    ours = (RBF() if nu == np.inf else Matern(nu)).set_params(length_scale=length_scale)
    theirs = gaussian_process.kernels.Matern(length_scale, nu=nu)
    assert_allclose(ours(Q, X), theirs(Q, X), rtol=1e-12)


def test_tanimoto_on_bits_is_the_jaccard_index(problem):
    bits = problem[0] > 0
    jaccard = 1 - metrics.pairwise_distances(bits, metric="jaccard")
    assert_allclose(kernels.Tanimoto()(bits), jaccard)


def test_sigma_is_the_width():
    assert_allclose(RBF.from_sigma(3)([[0]], [[3]]), np.exp(-0.5))


def expressions():
    """A kernel, with the arithmetic that it stands for."""
    named = [RBF(), Linear(length_scale=2), Matern(2.5), kernels.Cosine(), kernels.Polynomial(2)]
    return st.recursive(
        st.sampled_from([(kernel, kernel) for kernel in named]),
        lambda parts: st.one_of(
            st.builds(lambda a, b: (a[0] + b[0], lambda X: a[1](X) + b[1](X)), parts, parts),
            st.builds(lambda a, b: (a[0] * b[0], lambda X: a[1](X) * b[1](X)), parts, parts),
            st.builds(lambda c, a: (c * a[0], lambda X: c * a[1](X)), st.floats(0.1, 9), parts),
        ),
        max_leaves=5,
    )


@settings(derandomize=True, deadline=None, max_examples=40, database=None)
@given(expressions())
def test_algebra_on_kernels_is_algebra_on_their_matrices(expression):
    kernel, arithmetic = expression
    X = np.random.default_rng(1).random((7, 3))
    assert_allclose(kernel(X), arithmetic(X), rtol=1e-12)
    assert_allclose(eval(repr(kernel), vars(kernels))(X), kernel(X), rtol=1e-12)
    assert clone(kernel) == kernel
    assert mercer.check_mercer(X, kernel=kernel)


def test_a_long_sum_is_not_too_deep():
    assert sum([Linear()] * 49, Linear())([[1.0]]) == 50


def test_equality_compares_types_and_parameters():
    assert RBF(length_scale=[1, 2]) == RBF(length_scale=np.array([1.0, 2.0]))
    assert RBF(1.0) != RBF(2.0)
    assert RBF(1.0) != kernels.Laplacian(1.0)
    assert RBF() + Linear() != RBF() + Linear(length_scale=2)


@pytest.mark.parametrize(
    ("kernel", "message"),
    [
        (RBF(-1), "gamma"),
        (RBF("wide"), "gamma='wide'"),
        (RBF(length_scale=[1, 2, 3]), "2 features but 3 length scales"),
        (RBF(length_scale=0), "length scales must be positive"),
        (Matern(2), "nu=2"),
        (kernels.Polynomial(2.5), "degree"),
        (-1 * Linear(), "factor must be positive"),
    ],
    ids=repr,
)
def test_a_bad_parameter_is_named_when_the_kernel_is_used(kernel, message):
    with pytest.raises(ValueError, match=message):
        kernel([[1, 2]])


@pytest.mark.parametrize("shape", [(60,), (60, 1), (60, 3)], ids=str)
@pytest.mark.parametrize(("dtype", "tolerance"), [(np.float64, 1e-12), (np.float32, 1e-5)])
def test_kernel_matmul_is_the_product_with_the_matrix(dtype, tolerance, shape, problem, rng):
    Z, X, V = (part.astype(dtype) for part in (problem[0], problem[2], rng.random(shape)))
    product = mercer.kernel_matmul(X, Z, V, kernel="rbf", gamma=0.4)
    assert product.dtype == dtype
    expected = metrics.pairwise.rbf_kernel(X.astype(float), Z.astype(float), 0.4) @ V
    assert_allclose(product, expected, rtol=tolerance)


def test_a_callable_may_not_return_nan():
    with pytest.raises(ValueError, match="callable's result contains NaN"):
        mercer.kernel_matmul([[1]], [[1]], [1], kernel=lambda A, B: A * np.nan)


def test_kernel_matmul_gives_a_callable_what_memory_allows(problem):
    Z, v, X = problem
    heights = []

    def linear(A, B):
        heights.append(len(A))
        return A @ B.T

    product = mercer.kernel_matmul(X, Z, v, kernel=linear, memory_limit="20kB")
    assert_allclose(product, X @ Z.T @ v)
    assert max(heights) < len(X) == sum(heights)
