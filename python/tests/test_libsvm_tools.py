"""Exported and imported models predict what LIBSVM's own svm-predict does."""

import io
import os
import shutil
import subprocess
from pathlib import Path

import numpy as np
import pytest
from numpy.testing import assert_allclose

#: Mercer's flags for each of svm-train's problems, in the order of its -s option.
PROBLEMS = [
    "svm -C 1",
    "svm --nu 0.5",
    "one-class",
    "svm --task regress -C 1",
    "svm --task regress --nu 0.5 -C 1",
]


@pytest.fixture(autouse=True)
def _libsvm_tools():
    missing = [name for name in ("svm-train", "svm-predict") if not shutil.which(name)]
    if missing:
        reason = f"PATH lacks {' and '.join(missing)}; install LIBSVM (Debian's libsvm-tools)"
        if os.environ.get("CI") == "true":
            pytest.fail(reason)
        pytest.skip(reason)


def tool(line):
    done = subprocess.run(line.split(), capture_output=True, text=True)
    assert done.returncode == 0, done


def sample(count, phase):
    """Irregular rows of five features, and their labels from three overlapping classes."""
    i, j = np.arange(count), np.arange(1, 6)
    X = np.sin(phase + np.outer(i * i + 1, j))
    side = X[:, 0] + X[:, 1] + 0.4 * np.cos(i)
    return X, np.array([8, -2, 3])[np.digitize(side, [-0.5, 0.5])]


def kernel_rows(X, training):
    """Each row's serial number, followed by its kernel values against the training rows."""
    distances = np.abs(X[:, None] - training).sum(axis=2)
    return [[serial, *row] for serial, row in enumerate(np.exp(-distances), 1)]


def write(name, X, y, first_index):
    lines = (
        " ".join([str(label), *(f"{j}:{value}" for j, value in enumerate(row, first_index))])
        for row, label in zip(X, y, strict=True)
    )
    Path(name).write_text("\n".join(lines) + "\n")


@pytest.mark.parametrize(
    ("ours", "theirs", "first_index"),
    [
        ("linear", "-t 0", 1),
        ("polynomial --gamma 0.3", "-t 1 -g 0.3 -r 1", 1),
        ("rbf --gamma auto", "-t 2", 1),
        ("rbf --gamma auto", "-t 2", 0),
        ("sigmoid --gamma 0.1 --coef0 -0.2", "-t 3 -g 0.1 -r -0.2", 1),
        ("precomputed", "-t 4", 0),
    ],
)
def test_svm_predict_agrees_in_both_directions(ours, theirs, first_index, run):
    train, test = sample(60, 0.0), sample(40, 1.0)
    for name, (X, y) in {"train": train, "test": test}.items():
        write(name, kernel_rows(X, train[0]) if ours == "precomputed" else X, y, first_index)
    for number, problem in enumerate(PROBLEMS):
        run(f"train train -o exported --model {problem} --kernel {ours}")
        assert run("export-libsvm exported -o exported.txt")[1] == ""
        tool(f"svm-train -s {number} {theirs} train imported.txt")
        run("import-libsvm imported.txt -o imported")
        for model in ("exported", "imported"):
            tool(f"svm-predict test {model}.txt out")
            predicted = np.loadtxt(io.StringIO(run(f"predict {model} test")[0]), skiprows=1)
            assert predicted.shape == (40,)
            assert_allclose(
                predicted, np.loadtxt("out"), rtol=0, atol=1e-9, err_msg=f"{problem}, {model}"
            )
