"""Measures how time and memory grow with the size of generated data, and prints Markdown tables.

"tenfold" fits each kind of model to ten times the rows, features and outputs within a memory limit.
"long" fits with centers to millions of rows, and streams a file that exceeds the limit. "linear"
gives ten times the rows to the methods that take about linear time. Each fit runs in a new process,
so that its peak memory is its own. The exit status is 1 if a check fails.
"""

import argparse
import sys
import tempfile
from pathlib import Path
from typing import Any, NamedTuple

import data
import gp
import numpy as np
import sums
from markdown_table import check_cell, print_header, print_row
from processes import in_new_process, peak_bytes
from work import estimator, timed

LIMIT = 200e6
# Time may grow this much faster than the operation count, as iterations and cache misses grow too.
SLACK = 2.5


class Shape(NamedTuple):
    rows: int
    features: int
    # Classes, targets or components.
    outputs: int


class Model(NamedTuple):
    name: str
    parameters: dict[str, Any]
    # How much more work its method needs for ten times the rows, features and outputs.
    expected: Shape


BASE = Shape(1500, 50, 10)
EXACT, LINEAR = Shape(100, 10, 10), Shape(10, 10, 10)
MODELS = {
    "Ridge": Model("KernelRidge", {"kernel": "rbf"}, EXACT),
    "Ridge, centers": Model("KernelRidge", {"kernel": "rbf", "n_centers": 500}, LINEAR),
    "Logistic": Model("KernelLogisticRegression", {}, EXACT),
    "Logistic, centers": Model("KernelLogisticRegression", {"n_centers": 500}, LINEAR),
    "SVC": Model("SVC", {}, EXACT),
    "Neighbors": Model("KNeighborsClassifier", {}, LINEAR),
    "PCA": Model("KernelPCA", {"kernel": "rbf"}, EXACT),
}


#: Each benchmark's data for a number of rows, its work, and the numbers of rows.
NEAR_LINEAR = {
    "sum-2d": (lambda rows: data.points(rows, 2), sums.matern_sum, (10**5, 10**6, 10**7)),
    "sum-3d": (lambda rows: data.points(rows, 3), sums.matern_sum, (10**5, 10**6)),
    "million-ridge": (data.square, sums.square_ridge, (10**5, 10**6)),
    "gp-field": (data.field, gp.fill_field, (10**4, 10**5, 10**6)),
}
#: How many times the time and the memory those may take for ten times the rows.
MAX_GROWTH = 15


def fit_and_predict(model: Model, shape: Shape) -> tuple[float, int, bool]:
    """The seconds, the memory that it added to the process's peak, and whether it converged."""
    # The classes overlap equally for any number of features.
    X, labels, values = data.clusters(*shape, separation=2 / shape.features**0.5)
    own = {"n_components": shape.outputs} if model.name == "KernelPCA" else {}
    fresh = estimator("mercer", model.name, memory_limit=LIMIT, **model.parameters, **own)
    y = values if model.name == "KernelRidge" else labels
    before = peak_bytes()
    seconds, _ = timed(
        lambda: getattr(fresh.fit(X, y), "transform" if own else "predict")(X[:1000])
    )
    return seconds, peak_bytes() - before, fresh.fit_report_.converged


def tenfold() -> bool:
    """Prints the table, and returns whether every row passed."""
    print_header("Model", "Base", "10× rows", "10× features", "10× outputs", "Check")
    passed = True
    for name, model in MODELS.items():
        larger = [BASE._replace(**{axis: 10 * size}) for axis, size in BASE._asdict().items()]
        runs = [in_new_process(fit_and_predict, model, shape) for shape in (BASE, *larger)]
        seconds, peaks, converged = map(np.array, zip(*runs, strict=True))
        growths = seconds[1:] / seconds[0]
        checks = {
            "too slow": all(growths <= SLACK * np.array(model.expected)),
            "too much memory": all(peaks <= LIMIT),
            "did not converge": all(converged),
        }
        times = [f"{seconds[0]:.2g} s"]
        times += [
            f"{each:.1f}× ({need}×)" for each, need in zip(growths, model.expected, strict=True)
        ]
        cells = (f"{time}, {peak / 1e6:.0f} MB" for time, peak in zip(times, peaks, strict=True))
        failures = [failure for failure, holds in checks.items() if not holds]
        print_row(name, *cells, check_cell(failures))
        passed &= not failures
    return passed


def generated(rows: int, features: int, seed: int = 0) -> tuple[Any, Any]:
    random = np.random.default_rng(seed)
    X = random.standard_normal((rows, features), np.float32)
    return X, np.sin(X[:, 0]) + X[:, 1] * X[:, 2] + random.standard_normal(rows, np.float32)


def fit(X: Any, y: Any, **settings: Any) -> list[str]:
    """Fits ridge, and returns the cells that describe the fit."""
    import mercer

    model = mercer.KernelRidge(kernel="rbf", fit_intercept=True, random_state=0, **settings)
    seconds, _ = timed(lambda: model.fit(X, y))
    sizes = [f"{size:,}" for size in (*X.shape, model.n_centers)]
    iterations, peak = model.fit_report_.iterations, peak_bytes()
    return [*sizes, f"{seconds:.3g} s", str(iterations), f"{peak / 1e6:,.0f} MB"]


def in_memory(rows: int, centers: int) -> list[str]:
    return fit(*generated(rows, 8), gamma=0.5, n_centers=centers)


def write(folder: Path) -> None:
    X = np.lib.format.open_memmap(folder / "x.npy", "w+", np.float32, (4_000_000, 256))
    y = np.empty(len(X))
    for first in range(0, len(X), 100_000):
        X[first : first + 100_000], y[first : first + 100_000] = generated(100_000, 256, first)
    X.flush()
    np.save(folder / "y.npy", y)


def from_disk(folder: Path) -> list[str]:
    X, y = (np.load(folder / name, mmap_mode="r") for name in ("x.npy", "y.npy"))
    return fit(X, y, gamma="scale", n_centers=100, memory_limit="500MB")


def long(centers: int) -> None:
    print_header("Data", "Rows", "Features", "Centers", "Fit time", "Iterations", "Peak memory")
    for rows in (1_000_000, 3_000_000, 10_000_000):
        print_row("In memory", *in_new_process(in_memory, rows, centers))
    with tempfile.TemporaryDirectory() as folder:
        in_new_process(write, Path(folder))
        print_row("A 4 GB file", *in_new_process(from_disk, Path(folder)))


def near_linear(name: str, rows: int) -> tuple[float, int]:
    """The seconds, and the memory that the work added to the process's peak."""
    import mercer.kernels  # noqa: F401

    load, work, _ = NEAR_LINEAR[name]
    split = load(rows)
    before = peak_bytes()
    return work("mercer", split).seconds, peak_bytes() - before


def linear() -> bool:
    """Prints the table, and returns whether every row passed."""
    print_header("Benchmark", "Rows", "Time", "Memory", "Growth in time", "In memory", "Check")
    passed = True
    for name, (_, _, sizes) in NEAR_LINEAR.items():
        last = None
        for rows in sizes:
            run = np.array(in_new_process(near_linear, name, rows))
            growths = [] if last is None else run / last
            failures = ["grows too fast"] * any(each > MAX_GROWTH for each in growths)
            cells = [f"{each:.1f}×" for each in growths] or ["", ""]
            sizes = f"{run[0]:.3g} s", f"{run[1] / 1e6:,.0f} MB"
            print_row(name, f"{rows:,}", *sizes, *cells, check_cell(failures))
            last, passed = run, passed and not failures
    return passed


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("part", choices=("tenfold", "long", "linear"))
    parser.add_argument(
        "--centers", type=int, default=1000, help="the centers for the in-memory fits of 'long'"
    )
    arguments = parser.parse_args()
    if arguments.part != "long":
        return 0 if {"tenfold": tenfold, "linear": linear}[arguments.part]() else 1
    long(arguments.centers)
    return 0


if __name__ == "__main__":
    sys.exit(main())
