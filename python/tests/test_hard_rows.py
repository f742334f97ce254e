"""Rows that cancel, overflow, underflow or repeat, for every model and solver that they reach."""

import warnings
from functools import cache, partial

import numpy as np
import pytest
from catalog import (
    ANY_KERNEL,
    AUTOMATIC,
    INNER_PRODUCT,
    MODELS,
    answers,
    assert_agree,
    each,
    fit,
    problem,
)
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse
from scipy.spatial.distance import cdist
from sklearn.exceptions import ConvergenceWarning

import mercer

FORMS = pytest.mark.parametrize("form", [np.asarray, sparse.csr_matrix], ids=["dense", "sparse"])
DTYPES = pytest.mark.parametrize("dtype", [np.float32, np.float64])
X, Y, Q = problem(1, 40, 3)
#: Those that take a kernel's matrix in place of its rows.
PRECOMPUTABLE = ANY_KERNEL - {"neighbors-kernel", "ridge-streamed"}


def rbf(A, B, gamma):
    return np.exp(-gamma * cdist(A, B, "sqeuclidean"))


def outcome(name, rows, queries, y=Y, **parameters):
    return answers(fit(name, rows, y, **parameters), queries)


@cache
def fitted(name):
    return fit(name, X, Y)


def by_definition(name, kernel, rows, queries, y=Y, **parameters):
    """The model's answers from NumPy's float64 kernel matrices."""
    matrices = kernel(rows, rows), kernel(queries, rows)
    return outcome(name, *matrices, y, kernel="precomputed", gammas=None, **parameters)


# Cancellation.


@FORMS
@pytest.mark.parametrize("features", [3, 30])
@each(PRECOMPUTABLE)
def test_two_far_clusters_keep_their_digits(name, features, form):
    rows, y, queries = problem(2, 40, features)
    rows, queries = (
        part + 5000.0 * (-1) ** np.arange(len(part))[:, None] for part in (rows, queries)
    )
    narrow = (form(part.astype(np.float32)) for part in (rows, queries))
    # Two lone rows look alike to the kernel, so which of them goes to which fold is a toss-up.
    parameters = {"gamma": 1 / features, "probability": False}
    kernel = partial(rbf, gamma=1 / features)
    wanted = by_definition(name, kernel, rows, queries, y, probability=False)
    assert_agree(outcome(name, *narrow, y, **parameters), wanted, 1e-5)


@FORMS
@pytest.mark.parametrize(("dtype", "offset"), [(np.float32, 2**13), (np.float64, 2**31)])
@each(
    {"ridge-cholesky", "ridge-cg", "ridge-classifier", "logistic-primal", "pca"}
    | {"svc", "nu-svc", "svr", "nu-svr"}
)
def test_a_column_of_timestamps_moves_only_a_linear_model_s_intercept(name, dtype, offset, form):
    far = (form((part + np.array([offset, 0, -offset])).astype(dtype)) for part in (X, Q))
    parameters = {"kernel": "linear", "probability": False, "nu": 0.5}
    assert_agree(outcome(name, *far, **parameters), outcome(name, X, Q, **parameters), 1e-4)


@each(AUTOMATIC)
def test_the_automatic_model_learns_as_well_far_from_the_origin(name):
    rows, y, _ = problem(3, 160, 2)
    truth = np.digitize(y, [-0.4, 0.4]) if name == "auto-classifier" else y
    for far in (rows + 8000).astype(np.float32), rows * 1e-170, rows * 1e170:
        assert fit(name, far[:80], y[:80]).score(far[80:], truth[80:]) > 0.8


@FORMS
@pytest.mark.parametrize(("dtype", "offset"), [(np.float32, 2**13), (np.float64, 2**20)])
def test_random_features_keep_their_phases_far_from_the_origin(dtype, offset, form):
    model = fit("fourier", form((X + offset).astype(dtype)), Y)
    draws = fit("fourier", X, Y)
    phases = (Q + offset) @ draws.random_weights_ + draws.random_offset_
    found = answers(model, form((Q + offset).astype(dtype)))
    assert_agree(found, np.sqrt(2 / 30) * np.cos(phases), 1e-6)


@FORMS
@DTYPES
@pytest.mark.parametrize("features", [3, 30])
def test_kernel_matrices_and_products_keep_their_digits(features, dtype, form):
    rows, y, queries = problem(4, 40, features)
    queries[0] = rows[7]
    A, B = (form((part + 6000).astype(dtype)) for part in (queries, rows))
    wanted, tolerance = rbf(queries, rows, 0.1), 50 * np.finfo(dtype).eps
    found = mercer.pairwise_kernels(A, B, metric="rbf", gamma=0.1)
    assert found[0, 7] == 1
    assert_agree(found, wanted, tolerance)
    assert_agree(mercer.kernel_matmul(A, B, y, kernel="rbf", gamma=0.1), wanted @ y, tolerance)


# Range.


@FORMS
@each(MODELS.keys() - INNER_PRODUCT - AUTOMATIC)
def test_the_unit_of_the_rows_changes_nothing(name, form):
    wanted = outcome(name, X, Q, gamma="scale")
    for dtype, power in (np.float32, -90), (np.float32, 90), (np.float64, -400), (np.float64, 400):
        scaled = (form((part * 2.0**power).astype(dtype)) for part in (X, Q))
        assert_agree(outcome(name, *scaled, gamma="scale"), wanted, 1e-5)


@pytest.mark.parametrize(("unit", "cause"), [(1e-170, "underflows"), (1e170, "overflow")])
@each(MODELS.keys() - AUTOMATIC - {"neighbors", "logistic-primal"})
def test_a_variance_beyond_float64_is_named(name, unit, cause):
    with pytest.raises(ValueError, match=cause):
        fit(name, X * unit, Y, gamma="scale")


@pytest.mark.parametrize(
    ("rows", "features", "form", "method"),
    [
        (40, 3, sparse.csr_matrix, "scan"),
        (300, 40, np.asarray, "scan"),
        (3000, 2, np.asarray, "tree"),
    ],
)
def test_distances_whose_squares_underflow_are_exact(rows, features, form, method):
    stored, _, queries = problem(5, rows, features)
    distances, unit = cdist(queries, stored), 2.0**-600
    model = mercer.NearestNeighbors(n_neighbors=4).fit(form(stored * unit))
    assert model.fit_report_.solver == method
    found, numbers = model.kneighbors(form(queries * unit))
    assert_array_equal(numbers, distances.argsort(axis=1, kind="stable")[:, :4])
    assert_allclose(found / unit, np.sort(distances)[:, :4], rtol=1e-14)
    radius = np.median(distances) + 1e-9
    within = model.radius_neighbors_graph(form(queries * unit), radius * unit)
    assert_array_equal(within.toarray(), distances <= radius)
    assert_allclose(model.kneighbors(np.ones((1, features)))[0], np.sqrt(features))


@FORMS
@each(PRECOMPUTABLE)
def test_a_row_whose_square_overflows_float32_is_merely_far(name, form):
    rows, queries = X.astype(np.float32), Q.astype(np.float32)
    rows[3, 1], queries[0, 2] = 3e21, -3e38
    wanted = by_definition(name, lambda A, B: rbf(A, B, 0.4), rows, queries)
    assert_agree(outcome(name, form(rows), form(queries), gamma=0.4), wanted, 1e-5)


@FORMS
@each(PRECOMPUTABLE - {"one-class"})
def test_the_cosine_ignores_length_and_is_zero_for_a_zero_row(name, form):
    def cosine(A, B):
        return np.nan_to_num(1 - cdist(A, B, "cosine"))

    rows = np.vstack([np.zeros(3), X[1:]])
    lengths = 2.0 ** np.resize([-85, 0, 85], (40, 1))
    stretched = (form((part * lengths[: len(part)]).astype(np.float32)) for part in (rows, Q))
    found = outcome(name, *stretched, kernel="cosine", gammas=None, nu=0.6)
    assert_agree(found, by_definition(name, cosine, rows, Q, nu=0.6), 1e-5)


@FORMS
@pytest.mark.parametrize("value", [np.nan, np.inf])
@each(MODELS)
def test_a_value_that_is_not_finite_is_refused(name, value, form):
    spoilt = X.copy()
    spoilt[5, 1] = value
    cause = "NaN" if np.isnan(value) else "inf"
    # The automatic model takes NaN among dense rows for a missing value.
    if not (name in AUTOMATIC and np.isnan(value) and form is np.asarray):
        with pytest.raises(ValueError, match=cause):
            fit(name, form(spoilt), Y)
        with pytest.raises(ValueError, match=cause):
            answers(fitted(name), form(spoilt))
    else:
        with pytest.warns(UserWarning, match="missing value"):
            assert np.isfinite(fitted(name).predict(spoilt)).all()


@pytest.mark.parametrize("power", [-160, 160])
@each(ANY_KERNEL - {"neighbors-kernel"})
def test_kernel_values_beyond_float32_are_those_of_float64(name, power):
    def scaled_by(size):
        """With the kernel and the penalty both this many times as large."""
        rows, queries = ((size ** (1 / 4) * part).astype(np.float32) for part in (X, Q))
        kernel = {"kernel": "poly", "degree": 2, "coef0": 0, "gamma": 1, "nu": 0.4}
        y = np.square(X).sum(axis=1) / 2 - 1.3
        return outcome(name, rows, queries, y, **kernel, alpha=size, alphas=[size], C=1 / size)

    size, has_no_cost = 2.0**power, name in {"nu-svc", "one-class"}
    with warnings.catch_warnings():
        # Their slopes are as large as the kernel, and so is the rounding in the gap.
        warnings.simplefilter("ignore" if has_no_cost and power > 0 else "error")
        found = scaled_by(size)
    unit = size ** {"one-class": 1, "pca": 0.5, "nystroem": 0.5}.get(name, 0)
    assert_agree(found / unit, scaled_by(1), 1e-2 if has_no_cost else 1e-4)


@pytest.mark.parametrize("kernel", ["linear", "poly"])
@each(ANY_KERNEL | {"logistic-primal"})
def test_unscaled_rows_end_converged_or_flagged(name, kernel):
    rows = X * [1, 1, 3e5] if kernel == "linear" else 700 + 30 * X
    y = np.random.default_rng(6).normal(size=40)
    with warnings.catch_warnings(record=True) as raised:
        warnings.simplefilter("always", ConvergenceWarning)
        model = fit(name, rows, y, kernel=kernel, gammas=None, gamma=1, max_iter=20_000)
    report = model.fit_report_
    assert np.isfinite(answers(model, rows)).all()
    assert report.converged != any("scal" in str(one.message) for one in raised)
    assert not report.converged or report.residual is None or report.residual <= report.tolerance


# Singular and indefinite systems.


@DTYPES
@each({"ridge-cholesky", "ridge-cg", "ridge-centers", "ridge-streamed", "ridge-cv"})
def test_twin_rows_are_fitted_by_their_mean_as_alpha_vanishes(name, dtype):
    x = np.arange(10, dtype=dtype)[:, None]
    y = np.cos(x[:, 0], dtype=float)
    found = outcome(name, np.tile(x, (2, 1)), x, np.r_[y + 0.25, y - 0.25], gamma=1, **tiny(1e-8))
    assert_agree(found, y, 1e-5)


def tiny(alpha):
    return {"alpha": alpha, "alphas": [alpha], "fit_intercept": False}


@each({"ridge-cholesky", "ridge-cg", "ridge-centers", "ridge-streamed", "ridge-cv"})
def test_smooth_float32_rows_with_a_tiny_alpha_match_the_float64_solve(name):
    rng = np.random.default_rng(7)
    x, queries = (rng.uniform(-2, 2, (count, 1)).astype(np.float32) for count in (150, 20))
    y = np.cos(2 * x[:, 0]) + 0.2 * rng.normal(size=150)
    wanted = rbf(queries, x, 0.6) @ np.linalg.solve(rbf(x, x, 0.6) + 1e-6 * np.eye(150), y)
    assert_agree(outcome(name, x, queries, y, gamma=0.6, n_centers=150, **tiny(1e-6)), wanted, 1e-4)


@each({"logistic-dual", "logistic-primal", "logistic-centers", "svc", "svr", "nu-svr"})
def test_a_large_cost_and_a_wide_kernel_lose_nothing_to_float32(name):
    y = np.square(X).sum(axis=1) / 3 - 1 + Y / 4
    narrow = (part.astype(np.float32) for part in (X, Q))
    found, wanted = (outcome(name, *rows, y, C=1e5, gamma=2e-3) for rows in (narrow, (X, Q)))
    assert_agree(found, wanted, 1e-3)


@FORMS
@DTYPES
@each({"ridge-centers", "ridge-streamed", "logistic-centers"})
def test_more_centers_than_distinct_rows_give_the_exact_model(name, dtype, form):
    rows, y = form(np.tile(X[:6], (9, 1)).astype(dtype)), np.resize(Y, 54)
    exact = "logistic-dual" if name == "logistic-centers" else "ridge-cholesky"
    assert_agree(*(outcome(one, rows, Q, y, gamma=0.3) for one in (name, exact)), 1e-5)


@each(PRECOMPUTABLE)
def test_an_indefinite_kernel_is_solved_clipped_or_refused(name):
    sigmoid = {"kernel": "sigmoid", "gamma": 1, "coef0": -1}
    if name in {"ridge-centers", "logistic-dual", "logistic-centers"}:
        with pytest.raises(ValueError, match="Mercer kernel"):
            fit(name, X, Y, **sigmoid)
        return
    with warnings.catch_warnings(record=True) as raised:
        warnings.simplefilter("always", ConvergenceWarning)
        found = outcome(name, X, Q, **sigmoid, nu=0.6)
        wanted = by_definition(name, lambda A, B: np.tanh(A @ B.T - 1), X, Q, nu=0.6)
    assert name != "nystroem" or "indefinite" in str(raised[0].message)
    assert_agree(found, wanted, 1e-6)


@each({name for name in MODELS if name.startswith("ridge")} - {"ridge-classifier"} | {"neighbors"})
def test_more_targets_than_rows_are_each_fitted_as_if_alone(name):
    rows, _, queries = problem(8, 7, 11)
    targets = np.random.default_rng(8).normal(size=(7, 16)) * np.logspace(-8, 8, 16)
    together = outcome(name, rows, queries, targets, alphas=[0.1])
    for j in 0, 7, 15:
        assert_agree(
            together[:, j], outcome(name, rows, queries, targets[:, j], alphas=[0.1]), 1e-8
        )


# Containers.


@each(MODELS.keys() - {"ridge-streamed"})
def test_unsorted_repeated_and_wide_sparse_indices_mean_the_same(name):
    # Each row lists its columns backwards, twice, with half of part value.
    values = np.tile(X[:, ::-1] / 2, 2).ravel()
    odd = sparse.csr_matrix((values.copy(), np.tile([2, 1, 0], 80), 6 * np.arange(41)), X.shape)
    odd.indices, odd.indptr = odd.indices.astype(np.int64), odd.indptr.astype(np.int64)
    plain = sparse.csr_matrix(X)
    assert_agree(outcome(name, odd, odd), outcome(name, plain, plain), 1e-6)
    assert_array_equal(odd.data, values)
    assert_array_equal(odd.indices, np.tile([2, 1, 0], 80))
