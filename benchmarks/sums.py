"""Times the sums that take less than n² time: python benchmarks/sums.py DATA [ROW...]

Direct sums of these sizes would take up to hours, so they are timed on 1,000 of the queries and
scaled up. For a fit, the direct time is that of one such product for each of the fit's iterations.
"""

import sys
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from rows import timed

import mercer
from mercer.kernels import RBF, Kernel, Matern

SAMPLE = 1000


class Result(NamedTuple):
    seconds: float
    direct_seconds: float
    answer: str
    is_right: bool


def direct(X: Any, Z: Any, V: Any, kernel: Kernel) -> Any:
    """So few queries at a time are always summed directly."""
    return np.concatenate([mercer.kernel_matmul(part, Z, V, kernel) for part in np.split(X, 2)])


def direct_seconds(X: Any, kernel: Kernel) -> float:
    return timed(lambda: direct(X[:SAMPLE], X, np.ones(len(X)), kernel))[0] * len(X) / SAMPLE


def product(X: Any, kernel: Kernel, rtol: float | None) -> Result:
    v = np.random.default_rng(1).normal(size=len(X))
    seconds, found = timed(lambda: mercer.kernel_matmul(X, X, v, kernel, rtol=rtol))
    exact, sizes = direct(X[:SAMPLE], X, np.c_[v, abs(v)], kernel).T
    error = np.linalg.norm(found[:SAMPLE] - exact) / np.linalg.norm(sizes)
    is_right = bool(error <= (rtol or 1e-14))
    return Result(seconds, direct_seconds(X, kernel), f"error {error:.0e}", is_right)


def normal(rows: int, features: int, _: Path) -> Result:
    X = np.random.default_rng(0).normal(size=(rows, features))
    return product(X, Matern(1.5, gamma=2), 1e-6)


def clusters(_: Path) -> Result:
    random = np.random.default_rng(0)
    X = 10 * random.normal(size=(50, 8))[random.integers(50, size=200_000)]
    return product(X + random.normal(size=X.shape), RBF(0.5), None)


def ridge(model: Any, X: Any, y: Any, X_test: Any, y_test: Any, max_rmse: float) -> Result:
    seconds, predicted = timed(lambda: model.fit(X, y).predict(X_test))
    rmse, report = np.sqrt(np.mean((predicted - y_test) ** 2)), model.fit_report_
    # A symmetric product evaluates only half of the matrix.
    slow = report.iterations * direct_seconds(X, model.kernel) / 2
    answer = f"RMSE {rmse:.4g}, {report.iterations} iterations"
    return Result(seconds, slow, answer, report.converged and rmse <= max_rmse)


def satellite(folder: Path) -> Result:
    table = pd.read_csv(folder / "satellite.csv.gz")
    X, y, cloud = table.iloc[:, :2].to_numpy(), table.temperature.to_numpy(), table.cloud == 1
    model = mercer.KernelRidge(0.003, kernel=Matern(0.5, length_scale=1.3), fit_intercept=True)
    return ridge(model, X[~cloud], y[~cloud], X[cloud], y[cloud], 1.515)


def square(rows: int, _: Path) -> Result:
    random = np.random.default_rng(0)
    X = random.uniform(size=(rows + SAMPLE, 2))
    truth = np.sin(6 * X[:, 0]) * np.cos(4 * X[:, 1])
    y = truth[:rows] + 0.3 * random.normal(size=rows)
    model = mercer.KernelRidge(0.1, kernel=Matern(1.5, length_scale=0.05), tol=1e-6)
    return ridge(model, X[:rows], y, X[rows:], truth[rows:], 0.1)


ROWS: dict[str, Callable[[Path], Result]] = {
    "sum-2d": partial(normal, 10**6, 2),
    "sum-3d": partial(normal, 10**6, 3),
    "sum-clusters": clusters,
    "satellite-ridge": satellite,
    "million-ridge": partial(square, 10**6),
}


def main(folder: str, *names: str) -> int:
    print("| Benchmark | Result | Time | With direct sums | Speedup | Check |")
    print("| --- " * 6 + "|")
    passed = True
    for name in names or ROWS:
        seconds, slow, answer, is_right = ROWS[name](Path(folder))
        cells = f"{name} | {answer} | {seconds:.3g} s | {slow:,.0f} s | {slow / seconds:,.0f}×"
        print(f"| {cells} | {'ok' if is_right else 'wrong'} |", flush=True)
        passed &= is_right
    return 0 if passed else 1


if __name__ == "__main__":
    if len(sys.argv) < 2 or not set(sys.argv[2:]) <= ROWS.keys():
        sys.exit(f"{__doc__}\nThe rows are {', '.join(ROWS)}.")
    sys.exit(main(*sys.argv[1:]))
