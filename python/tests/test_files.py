"""Model files and pickles, and models that move between Python and the command line."""

import io
import pickle
import subprocess
import sys

import numpy as np
import pandas as pd
import polars as pl
import pytest
from numpy.testing import assert_allclose, assert_array_equal, assert_equal
from scipy import sparse
from sklearn.datasets import dump_svmlight_file

import mercer
from mercer.kernels import RBF, Linear, Matern


@pytest.fixture
def path(tmp_path):
    return tmp_path / "model.mercer"


def command(*arguments):
    line = [sys.executable, "-m", "mercer", *map(str, arguments)]
    return subprocess.run(line, capture_output=True, text=True, check=True).stdout


def answers(model, Q):
    methods = ("predict", "predict_proba", "decision_function", "kneighbors", "transform")
    return [getattr(model, name)(Q) for name in methods if hasattr(model, name)]


@pytest.mark.parametrize(
    "container", [lambda X: pd.DataFrame(X, columns=list("abcde")), sparse.csr_array]
)
@pytest.mark.parametrize(
    "model",
    [
        mercer.KernelRidge(
            np.float32(0.5), kernel=2 * Matern(length_scale=[1, 2] * 2 + [3]) + Linear()
        ),
        mercer.KernelRidgeClassifier(class_weight={0: 2.0}, memory_limit="1GB"),
        mercer.KNeighborsClassifier(3, weights=None, p=1),
        mercer.KNeighborsRegressor(weights="kernel", metric="kernel"),
        mercer.NearestNeighbors(radius=np.inf),
        mercer.NearestNeighbors(p=3),
        mercer.KernelPCA(2, kernel="rbf"),
        mercer.SVC(probability=True, class_weight="balanced", decision_function_shape="ovo"),
        mercer.NuSVC(nu=0.3, kernel="poly", break_ties=True),
        mercer.SVR(kernel="linear"),
        mercer.NuSVR(kernel=Matern()),
        mercer.OneClassSVM(),
        mercer.KernelLogisticRegression(3.0),
    ],
    ids=lambda model: type(model).__name__,
)
def test_a_file_and_a_pickle_give_the_same_estimator(model, container, problem, labels, path):
    X, Q = container(problem[0]), container(problem[2])
    model.fit(X, labels).save(path)
    for copy in (mercer.load(path), pickle.loads(pickle.dumps(model))):
        assert type(copy) is type(model)
        assert copy.get_params() == model.get_params()
        assert copy.fit_report_ == model.fit_report_
        assert_equal(answers(copy, Q), answers(model, Q))


@pytest.mark.parametrize(
    "names",
    [
        np.array([False, True]),
        np.array([-1, 1], np.int8),
        np.array([2**63, 2**63 + 1], np.uint64),
        np.array([1, 2], np.float32),
        np.array(["naïve", "猫"]),
        np.array(["no", "yes"], object),
        np.array([3, 7], object),
        np.array(["2001-01-01", "2002-01-01"], "datetime64[D]"),
    ],
    ids=lambda names: str(names.dtype),
)
@pytest.mark.filterwarnings("ignore:invalid value encountered in cast")
def test_labels_keep_their_type(names, path):
    X, y = [[0], [1], [8], [9]], names.repeat(2)
    mercer.KernelRidgeClassifier().fit(X, y).save(path)
    assert_array_equal(mercer.load(path).predict(X), y, strict=True)


def test_outputs_keep_their_shape(problem, labels, path):
    X, y, Q = problem
    for model in (
        mercer.KernelRidge().fit(X, y[:, None]),
        mercer.KNeighborsClassifier().fit(X, np.c_[labels, labels > 0]),
    ):
        model.save(path)
        assert_array_equal(mercer.load(path).predict(Q), model.predict(Q), strict=True)


@pytest.mark.parametrize("kind", [mercer.KNeighborsClassifier, mercer.KNeighborsRegressor])
def test_loaded_neighbors_vote_by_a_new_rule(kind, problem, labels, path):
    X, _, Q = problem
    kind(3).fit(X, labels).save(path)
    changed = mercer.load(path).set_params(n_neighbors=7, weights="distance")
    refitted = kind(7, weights="distance").fit(X, labels)
    assert_allclose(changed.predict(Q), refitted.predict(Q))
    assert_allclose(changed.predict(None), refitted.predict(None))

    kind(3).fit(X, labels, sample_weight=1 + labels).save(path)
    with pytest.raises(ValueError, match="not supported"):
        mercer.load(path).predict(None)


def test_the_inverse_transform_survives_a_file(problem, path):
    model = mercer.KernelPCA(2, kernel="rbf", fit_inverse_transform=True).fit(problem[0])
    model.save(path)
    assert_equal(mercer.load(path).inverse_transform([[0, 1]]), model.inverse_transform([[0, 1]]))


def test_rows_that_need_nine_digits_survive_a_file(path):
    X, y = 123456789 + 17 * np.arange(6.0)[:, None], np.arange(6) % 2
    model = mercer.KernelRidge(kernel=RBF(0.003)).fit(X, y)
    model.save(path)
    assert_array_equal(mercer.load(path).predict(X + 1), model.predict(X + 1))


def test_a_callable_pickles_but_is_not_saved(problem, path):
    X, y, Q = problem
    model = mercer.KernelRidge(kernel=np.dot).fit(X, y)
    assert_array_equal(pickle.loads(pickle.dumps(model)).predict(Q), model.predict(Q))
    with pytest.raises(ValueError, match="callable"):
        model.save(path)
    assert not path.exists()


def test_missing_and_damaged_files_raise_the_usual_errors(problem, path):
    model = mercer.KernelRidge().fit(*problem[:2])
    with pytest.raises(FileNotFoundError) as caught:
        mercer.load(path)
    assert caught.value.filename == str(path)
    with pytest.raises(FileNotFoundError):
        model.save(path / "deeper.mercer")
    model.save(path)
    path.write_bytes(path.read_bytes()[:-1])
    with pytest.raises(ValueError, match="damaged"):
        mercer.load(path)


def test_the_command_line_predicts_with_a_model_from_python(problem, labels, path, tmp_path):
    X, _, Q = problem
    model = mercer.KernelRidgeClassifier().fit(X, np.array(["low", "mid", "top"])[labels])
    model.save(path)
    np.save(tmp_path / "queries.npy", Q)
    printed = pd.read_csv(io.StringIO(command("predict", path, tmp_path / "queries.npy")))
    assert printed["prediction"].tolist() == model.predict(Q).tolist()


@pytest.mark.filterwarnings("ignore:column .* missing value")
@pytest.mark.parametrize(
    ("flags", "expected"),
    [
        (
            "--target price --ignore size --model ridge --kernel matern52 --gamma 0.2 --alpha 0.1",
            mercer.KernelRidge(0.1, kernel=Matern(2.5, 0.2), fit_intercept=True),
        ),
        (
            "--target price --ignore size --model knn --neighbors 3 --metric manhattan",
            mercer.KNeighborsRegressor(3, metric="manhattan"),
        ),
        (
            "--target size --model ridge --gamma 0.2 --alpha 0.1",
            mercer.KernelRidgeClassifier(0.1, kernel=RBF(0.2)),
        ),
    ],
    ids=["ridge", "knn", "classifier"],
)
def test_python_predicts_from_frames_with_a_model_from_the_command_line(
    flags, expected, path, tmp_path, rng
):
    area, view = rng.uniform(20, 90, 40).round(), rng.choice(["sea", "road", "park"], 40)
    table = pd.DataFrame({"area": area, "view": view, "lift": area % 2 == 0})
    table["price"], table["size"] = area * 3.1 + 40 * (view == "sea"), np.where(area > 50, "L", "S")
    table.loc[3, "area"] = table.loc[5, "view"] = None
    table.to_csv(csv := tmp_path / "flats.csv", index=False)
    command("train", csv, "-o", path, *flags.split())
    printed = pd.read_csv(io.StringIO(command("predict", path, csv)))["prediction"]

    model = mercer.load(path)
    assert (type(model), model.get_params()) == (type(expected), expected.get_params())
    compare = assert_array_equal if hasattr(model, "classes_") else assert_allclose
    for frame in (table[table.columns[::-1]], pl.read_csv(csv)):
        compare(model.predict(frame), printed)
    with pytest.warns(UserWarning, match="lake"):
        model.predict(table.assign(view="lake"))


@pytest.mark.parametrize(
    ("flags", "expected"),
    [
        ("--model svm -C 3", mercer.SVC(C=3)),
        ("--model svm --task regress -C 3 --epsilon 0.2", mercer.SVR(C=3, epsilon=0.2)),
        ("--model one-class --nu 0.2", mercer.OneClassSVM(nu=0.2)),
        ("--model logistic -C 3", mercer.KernelLogisticRegression(3)),
    ],
    ids=["svc", "svr", "one-class", "logistic"],
)
def test_a_model_of_a_libsvm_file_takes_any_width(flags, expected, problem, labels, path, tmp_path):
    X, _, Q = problem
    dump_svmlight_file(X, labels, str(data := tmp_path / "rows.libsvm"), zero_based=False)
    command("train", data, "-o", path, "--gamma", 0.3, *flags.split())
    model = mercer.load(path)
    expected.set_params(kernel=RBF(0.3)).fit(np.c_[X, np.zeros(len(X))], labels)
    assert (type(model), model.get_params()) == (type(expected), expected.get_params())
    assert hasattr(model, "classes_") == hasattr(expected, "classes_")
    wide = np.c_[Q, Q[:, 0]]
    for width in (3, 5, 6):
        padded = wide * (np.arange(6) < width)
        for found, wanted in zip(
            answers(model, wide[:, :width]), answers(expected, padded), strict=True
        ):
            assert_allclose(found, wanted, atol=1e-8)


@pytest.mark.parametrize("names", [[1, -1], [7, 2, 9, 4]], ids=str)
def test_a_model_from_libsvm_has_sorted_classes(names, problem, path, tmp_path):
    X, y, Q = problem
    codes = y.argsort().argsort() * len(names) // len(y)
    own = mercer.SVC(kernel="linear").fit(X, codes)
    sign = -1 if len(names) == 2 else 1
    lines = [
        ["svm_type c_svc\nkernel_type linear\nnr_class", len(names)],
        ["total_sv", len(own.support_)],
        ["rho", *-sign * own.intercept_],
        ["label", *names],
        ["nr_sv", *own.n_support_],
        ["SV"],
    ]
    for coefficients, row in zip(sign * own.dual_coef_.T, own.support_vectors_, strict=True):
        lines.append([*coefficients, *(f"{j}:{value}" for j, value in enumerate(row, 1))])
    (text := tmp_path / "model.txt").write_text(
        "\n".join(" ".join(map(str, line)) for line in lines)
    )
    command("import-libsvm", text, "-o", path)
    mercer.load(path).save(again := tmp_path / "again.mercer")

    names = np.array(names)
    expected = mercer.SVC(kernel="linear").fit(X := sparse.csr_matrix(X), names[codes])
    for model in (mercer.load(path), mercer.load(again)):
        assert_array_equal(model.predict(Q), names[own.predict(Q)])
        for name in ("classes_", "n_support_", "intercept_"):
            assert_allclose(getattr(model, name), getattr(expected, name), atol=1e-8)
        for name in ("support_vectors_", "dual_coef_", "coef_"):
            assert abs(getattr(model, name) - getattr(expected, name)).max() < 1e-8
        for shape in ("ovo", "ovr"):
            model.decision_function_shape = expected.decision_function_shape = shape
            assert_allclose(model.decision_function(Q), expected.decision_function(Q), atol=1e-8)


def test_the_command_s_exit_status_reaches_the_shell():
    assert command("--version").split() == ["mercer", mercer.__version__]
    with pytest.raises(subprocess.CalledProcessError) as caught:
        command("fly")
    assert caught.value.returncode == 2
