"""Models of arrays, exported to ONNX and run in ONNX Runtime."""

import json

import numpy as np
import pytest
import scipy.sparse
from catalog import MODELS, each, fit, problem
from numpy.testing import assert_array_equal
from serving import assert_same, outputs, session
from sklearn.linear_model import Ridge

import mercer
from mercer import kernels as k

REFUSED = {"pca", "nystroem", "fourier", "neighbors-kernel"}


@each(MODELS.keys() - REFUSED)
@pytest.mark.parametrize(("dtype", "within"), [(np.float64, 1e-6), (np.float32, 1e-4)])
def test_every_model_predicts_the_same_from_its_training_type(name, dtype, within):
    X, y, Q = problem(0, 90, 4)
    assert_same(fit(name, X.astype(dtype), y), np.r_[Q, X[:9]].astype(dtype), within)


KERNELS = [
    k.Linear(),
    k.Polynomial(3, 0.2, 1.0),
    k.Sigmoid(0.1, -0.5),
    k.RBF(0.3, length_scale=[1, 2, 3, 4, 5]),
    *(k.Matern(nu, 0.4) for nu in (0.5, 1.5, 2.5)),
    k.Laplacian(0.3),
    k.Chi2(0.3),
    k.Cosine(),
    k.Tanimoto(),
    k.RationalQuadratic(),
    k.Periodic() * k.RBF(2.0),
    2 * k.Linear() * k.Laplacian(0.1) + k.Constant() + k.Cosine() * k.Cosine(),
]


@pytest.mark.parametrize("kernel", KERNELS, ids=repr)
def test_every_kernel(problem, kernel):
    X, y, Q = problem
    model = mercer.KernelRidge(kernel=kernel, alpha=2).fit(X, np.c_[y, -y * y])
    assert_same(model, np.r_[Q, X[:5], np.zeros((1, 5))])


@pytest.mark.parametrize("kernel", [k.RBF(0.5), k.Matern(0.5, 0.5), k.Laplacian(0.5)], ids=repr)
@pytest.mark.parametrize("apart", [0, 1e7])
def test_rows_far_from_the_origin_and_from_each_other_keep_their_digits(rng, kernel, apart):
    X = 1.7e9 + rng.normal(size=(120, 6)) + apart * rng.integers(0, 2, (120, 1))
    y = np.sin(X[:, 0])
    assert_same(mercer.KernelRidge(kernel=kernel, alpha=1e-7).fit(X[:90], y[:90]), X[80:])
    wide = np.tile(X, 20)
    assert_same(mercer.KNeighborsRegressor(3).fit(wide[:90], y[:90]), wide[80:])


def test_a_primal_polynomial_uses_its_weights_where_its_rows_would_cancel(rng):
    X = rng.uniform(100, 200, (200, 2))
    model = mercer.KernelRidge(kernel="poly", gamma=1, alpha=1e-9, solver="primal")
    assert_same(model.fit(X, X[:, 0] * X[:, 1] + 100 * rng.normal(size=200)), X)


@pytest.mark.parametrize("classes", [2, 3, 7])
@pytest.mark.parametrize("options", [{}, {"break_ties": True}, {"n_centers": 25}], ids=str)
def test_votes_and_coupled_probabilities_on_classes_that_overlap(rng, classes, options):
    X, labels = rng.normal(size=(700, 2)), rng.integers(0, classes, 700)
    model = mercer.SVC(C=5, probability=True, random_state=0, **options)
    assert_same(model.fit(X[:150], labels[:150]), X)


def test_classes_with_no_weight_and_machines_with_no_support(problem, labels):
    X, y, Q = problem
    assert_same(mercer.SVC(probability=True).fit(X, labels, sample_weight=labels != 1), Q)
    assert_same(mercer.SVR(epsilon=100).fit(X, y), Q[:1])


METRICS = ["euclidean", "sqeuclidean", "manhattan", "chebyshev", "hamming", "jaccard", "dice"]
METRICS += ["rogerstanimoto", "russellrao", "sokalsneath"]


@pytest.mark.filterwarnings("ignore:Data was converted to boolean")
@pytest.mark.parametrize("metric", METRICS)
@pytest.mark.parametrize(("rows", "features"), [(40, 3), (900, 7), (200, 37)])
def test_neighbors_that_tie_or_all_but_tie_are_the_same_ones(rng, metric, rows, features):
    # Tenths are not exact, so rounding decides among the equal distances.
    X, Q = np.split(rng.integers(0, 3, (rows + 60, features)) / 10, [rows])
    model = mercer.KNeighborsRegressor(4, metric=metric).fit(X, rng.normal(size=rows))
    assert_same(model, Q, 1e-12)


@pytest.mark.parametrize(
    "options",
    [
        {"metric": "cosine"},
        {"metric": "canberra"},
        {"metric": "braycurtis"},
        {"metric": "haversine"},
        {"p": 3},
        {"metric": "mahalanobis", "metric_params": {"VI": np.array([[2, 0.5], [0.5, 1]])}},
        {"weights": "kernel", "gamma": 1e5},
        {"weights": "kernel", "kernel": "linear"},
    ],
    ids=str,
)
def test_weighted_neighbors(rng, options):
    X, Q = np.split(rng.uniform(-1, 1, (130, 2)), [90])
    model = mercer.KNeighborsClassifier(**{"weights": "distance"} | options)
    model.fit(X, rng.integers(0, 4, 90), sample_weight=rng.uniform(0.3, 2.5, 90))
    assert_same(model, np.r_[Q, X[:4]])


@pytest.mark.parametrize(
    "options", [{}, {"trend": "linear"}, {"n_centers": 15}, {"n_neighbors": 8}]
)
def test_the_mean_of_a_process(problem, options):
    X, y, Q = problem
    kernel = 2 * k.Matern(1.5, 0.2) + 0.05 * k.White()
    model = mercer.GaussianProcessRegressor(kernel, optimizer=None, normalize_y=True, **options)
    assert_same(model.fit(X + 1e6, np.c_[y, 1e3 + 3 * y]), Q + 1e6)


@pytest.mark.parametrize("names", [["b", "é <x>"], [7, -2], [1.0, 2.0], [True, False]], ids=str)
def test_labels_keep_their_type(problem, names):
    X, y, Q = problem
    model = mercer.KernelLogisticRegression(C=50).fit(X, np.array(names)[(y > 1).astype(int)])
    served = assert_same(model, Q)
    kind = outputs(served, Q)["prediction"].dtype.kind
    assert kind == model.classes_.dtype.kind.replace("U", "O")
    assert len(json.loads(served.get_modelmeta().custom_metadata_map["classes"])) == 2


def test_sparse_rows_a_column_target_and_any_number_of_queries(rng):
    X = scipy.sparse.random(3000, 30, density=0.2, format="csr", random_state=0)
    model = mercer.KernelRidge(kernel="laplacian").fit(X[:900], rng.normal(size=(900, 1)))
    # These go through the graph in batches of uneven size.
    served = assert_same(model, X[-101:])
    whole = outputs(served, X[-101:])["prediction"]
    assert_array_equal(outputs(served, X[-1:])["prediction"].round(9), whole[-1:].round(9))
    assert outputs(served, X[:0])["prediction"].shape == (0, 1)


@pytest.mark.parametrize(
    ("model", "message"),
    [
        (mercer.KernelPCA(2), "a pca model predicts no target"),
        (mercer.KernelDensity(), "a density model predicts no target"),
        (mercer.LocalOutlierFactor(5, novelty=True), "a neighbor search with no targets"),
        (mercer.KernelRidge(kernel=lambda x, z: x @ z.T), "precomputed or callable kernel"),
        (mercer.KNeighborsRegressor(metric="kernel"), "a kernel's distance"),
        (mercer.KNeighborsRegressor(weights=np.ones_like), "callable weights"),
        (mercer.KNeighborsRegressor(weights="kernel", kernel=k.RBF() + k.Linear()), "a sum or"),
        (Ridge(), "a Ridge cannot be exported"),
    ],
)
def test_what_cannot_be_exported_is_named(problem, model, message):
    with pytest.raises(ValueError, match=message):
        mercer.to_onnx(model.fit(*problem[:2]))


def test_a_setting_that_changed_after_the_fit_is_refused(problem, labels):
    with pytest.raises(ValueError, match="a new break_ties"):
        mercer.to_onnx(mercer.SVC().fit(problem[0], labels).set_params(break_ties=True))


def test_a_model_too_large_for_the_format_is_refused_before_it_is_built():
    X = scipy.sparse.csr_matrix((np.full(40, 0.1), np.arange(40), np.arange(41)), (40, 10**8))
    with pytest.raises(ValueError, match="at most 2 GB"):
        mercer.to_onnx(mercer.SVC().fit(X, np.arange(40) % 2))


def test_the_command_writes_a_whole_file_or_none(run, tmp_path, problem):
    X, y, _ = problem
    model = mercer.SVR(device="cpu").fit(X, y)
    model.save("good")
    mercer.KernelPCA(2).fit(X).save("bad")
    run("export-onnx good -o out.onnx")
    assert "bad: a pca model predicts no target" in run("export-onnx bad -o out.onnx", 1)[1]
    written = (tmp_path / "out.onnx").read_bytes()
    assert written == mercer.to_onnx(model.set_params(device="cuda"))
    assert session(written).get_inputs()[0].shape == ["rows", 5]
    assert sorted(path.name for path in tmp_path.iterdir()) == ["bad", "good", "out.onnx"]
