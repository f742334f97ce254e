"""Every model on the GPU against the same model on the processor."""

import pickle

import numpy as np
import pytest
import scipy.sparse
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.base import clone, is_classifier

import mercer
from mercer import (
    SVC,
    SVR,
    KernelLogisticRegression,
    KernelPCA,
    KernelRidge,
    KernelRidgeClassifier,
    KernelRidgeCV,
    KNeighborsClassifier,
    KNeighborsRegressor,
    NuSVC,
    NuSVR,
    Nystroem,
    OneClassSVM,
    RBFSampler,
)

# Narrow rows are fused, and wide ones go by tiles.
WIDTHS = pytest.mark.parametrize("d", [3, 40])


def sample(rng, n, d, classes=3, dtype=float):
    """Rows, numbers that depend on them, classes, and queries."""
    X = (rng.normal(size=(n + 9, d)) * (rng.random((n + 9, d)) < 0.8)).astype(dtype)
    y = np.sin(X[:n, 0]) + X[:n, 1] + 0.1 * rng.normal(size=n)
    return X[:n], y, np.digitize(y, np.quantile(y, np.arange(1, classes) / classes)), X[n:]


def output(model, Q):
    names = ["decision_function", "transform", "predict_proba", "predict"]
    return getattr(model, next(name for name in names if hasattr(model, name)))(Q)


def assert_agree(model, X, y, Q, within, **fitting):
    """Compares two fits, and each one's output on the other device. Returns the GPU's."""
    cpu = clone(model).set_params(memory_limit=None).fit(X, y, **fitting)
    gpu = clone(model).set_params(device="cuda").fit(X, y, **fitting)
    expected, found = output(cpu, Q), output(gpu, Q)
    size = abs(expected).max()
    assert_allclose(found, expected, rtol=0, atol=within * size)
    rounding = size * (1e-9 if Q.dtype == float else 1e-4)
    assert_allclose(output(cpu.set_params(device="cuda"), Q), expected, rtol=0, atol=rounding)
    moved = pickle.loads(pickle.dumps(gpu)).set_params(device="cpu", memory_limit=None)
    assert_allclose(output(moved, Q), found, rtol=0, atol=rounding)
    return gpu


MODELS = [
    KernelRidge(kernel="rbf", solver="cholesky", fit_intercept=True),
    KernelRidge(kernel="rbf", solver="cg", alpha=0.1),
    KernelRidge(kernel="linear", solver="primal"),
    KernelRidge(kernel="rbf", n_centers=25, random_state=0, fit_intercept=True),
    KernelRidgeClassifier(solver="cg"),
    KernelRidgeCV(alphas=[0.1, 1], gammas=[0.01, 0.1], cv=3),
    KernelLogisticRegression(tol=1e-9),
    KernelLogisticRegression(kernel="linear", tol=1e-9),
    KernelLogisticRegression(n_centers=25, random_state=0, tol=1e-9),
    SVC(tol=1e-8),
    SVC(kernel="linear", C=0.05, tol=1e-8),
    NuSVC(tol=1e-8),
    SVR(tol=1e-8),
    NuSVR(tol=1e-8),
    OneClassSVM(tol=1e-8),
    KNeighborsClassifier(weights="distance"),
    KNeighborsRegressor(),
    KernelPCA(3, kernel="rbf"),
    Nystroem(n_components=20, random_state=0),
    RBFSampler(random_state=0),
]


def name(model):
    return "".join(repr(model).split())


@WIDTHS
@pytest.mark.parametrize("model", MODELS, ids=name)
def test_small_fits_agree(rng, model, d):
    X, y, classes, Q = sample(rng, 60, d)
    assert_agree(model, X, classes if is_classifier(model) else y, Q, 1e-6)


@pytest.mark.parametrize("model", [MODELS[i] for i in (1, 3, 6, 7, 8, 9, 10)], ids=name)
def test_weighted_sparse_fits_of_two_classes_agree(rng, model):
    X, y, classes, Q = sample(rng, 60, 200, classes=2)
    X, Q = (scipy.sparse.csr_array(rows * (rng.random(rows.shape) < 0.03)) for rows in (X, Q))
    target, weights = classes if is_classifier(model) else y, rng.integers(0, 3, 60)
    assert_agree(model, X, target, Q, 1e-6, sample_weight=weights)


@pytest.mark.parametrize("model", [MODELS[i] for i in (0, 1, 6, 9)], ids=name)
def test_precomputed_kernels_agree(rng, model):
    X, y, classes, Q = sample(rng, 60, 3)
    K, across = (mercer.pairwise_kernels(rows, X, "rbf") for rows in (X, Q))
    model = clone(model).set_params(kernel="precomputed")
    assert_agree(model, K, classes if is_classifier(model) else y, across, 1e-6)


def test_an_indefinite_matrix_is_noticed_and_solved(rng):
    X, y, _, Q = sample(rng, 110, 3)
    model = KernelRidge(kernel="sigmoid", gamma=1, coef0=-1, alpha=0.3, solver="cholesky")
    assert assert_agree(model, X, y, Q, 1e-6).fit_report_.solver == "eigen"


def test_a_factorization_of_several_panels_agrees(rng):
    X, y, _, Q = sample(rng, 300, 40)
    model = KernelRidge(kernel="rbf", solver="cholesky", memory_limit="1.5MB")
    assert_agree(model, X, y, Q, 1e-9)


@pytest.mark.parametrize(("limit", "tiles"), [("1.5MB", "% kept"), ("8MB", "tiles, kept")])
def test_symmetric_products_agree_however_many_tiles_are_kept(rng, limit, tiles):
    X, _, classes, Q = sample(rng, 700, 40, dtype=np.float32)
    model = KernelRidgeClassifier(solver="cg", tol=1e-5, memory_limit=limit)
    reason = assert_agree(model, X, classes, Q, 1e-3).fit_report_.reason
    assert "float32" in reason
    assert tiles in reason


@WIDTHS
def test_float32_machines_of_several_working_sets_agree(rng, d):
    X, _, classes, Q = sample(rng, 1100, d, classes=2, dtype=np.float32)
    gpu = assert_agree(SVC(C=0.3), X, classes, Q, 3e-3)
    assert "float32" in gpu.fit_report_.reason


@WIDTHS
@pytest.mark.parametrize("kind", [KernelRidgeClassifier, KernelLogisticRegression])
@pytest.mark.parametrize("limit", [None, "1.2MB"])
def test_centers_agree_on_long_rows_that_are_kept_or_stream(rng, limit, kind, d):
    X, _, classes, Q = sample(rng, 2500, d)
    model = kind(n_centers=12, random_state=0, tol=1e-6, memory_limit=limit)
    assert_agree(model, X, classes, Q, 1e-4)


@WIDTHS
def test_float32_centers_agree(rng, d):
    X, y, _, Q = sample(rng, 520, d, dtype=np.float32)
    model = KernelRidge(
        kernel="laplacian" if d == 3 else "rbf", gamma=3 / d, n_centers=520, tol=1e-5
    )
    assert "float32" in assert_agree(model, X, y, Q, 1e-3).fit_report_.reason


def test_a_fit_repeats_bit_for_bit_at_any_thread_count(rng):
    X, _, classes, _ = sample(rng, 150, 40)
    one, several = (SVC(device="cuda", n_jobs=n).fit(X, classes) for n in (1, 3))
    assert_array_equal(one.dual_coef_, several.dual_coef_)


def test_the_automatic_model_learns(rng):
    X, y, _, _ = sample(rng, 70, 3)
    model = mercer.AutoKernelRegressor(device="cuda", random_state=0).fit(X[:40], y[:40])
    assert model.score(X[40:], y[40:]) > 0.9


@pytest.mark.parametrize("kind", [KernelRidge, SVR])
def test_a_callable_is_refused_by_name(problem, kind):
    with pytest.raises(ValueError, match="callable cannot run on the GPU"):
        kind(kernel=lambda x, z: x @ z.T, device="cuda").fit(*problem[:2])


def test_a_card_that_is_not_there_is_named(problem):
    with pytest.raises(RuntimeError, match="no GPU cuda:99; this process sees only cuda:0"):
        KernelRidge(device="cuda:99").fit(*problem[:2])


def test_the_command_trains_on_one_device_and_predicts_on_the_other(run, tmp_path):
    # Sparse queries may have columns that no training row had.
    (tmp_path / "train").write_text("1 1:1 3:1\n-1 1:-1 3:-1\n0.5 2:1\n")
    (tmp_path / "test").write_text("1 1:1 3:1 9:2\n0 2:1\n")
    found, train = [], "train train -o m --model ridge --task regress --gamma 0.3 --alpha 0.1"
    for first, second in [("cpu", "cpu"), ("cuda", "cpu"), ("cpu", "cuda:0")]:
        run(f"{train} --device {first}")
        found.append(
            [float(line) for line in run(f"predict m test --device {second}")[0].split()[1:]]
        )
    assert_allclose(found[1:], [found[0]] * 2, rtol=1e-9)
