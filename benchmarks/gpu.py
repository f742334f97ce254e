"""Times the GPU benchmarks against PyTorch, checks the results, and prints a Markdown table.

Mercer's times include moving the data, and PyTorch's do not. Neither includes the first call, which
compiles. Each row has its own process, so a fault in one leaves the others to run. The exit
status is 1 if a result is wrong or a benchmark is too slow.
"""

import argparse
import subprocess
import sys
import time
from collections.abc import Callable
from pathlib import Path
from typing import Any, NamedTuple

import data
import numpy as np
import torch
from markdown_table import check_cell, print_header, print_row

import mercer

# Work is repeated, up to five times, until it has taken this many seconds. The fastest run counts.
TIME_BUDGET = 6.0
# The seconds after which a row is stopped, if several are to run.
ROW_SECONDS = 90
# The exit status of a row that ran, and was wrong or too slow.
MISSED = 3


class Outcome(NamedTuple):
    seconds: float
    answer: float
    is_right: bool
    peer_seconds: float | None = None


def fastest(work: Callable[[], Any]) -> tuple[float, Any]:
    """The time of the fastest run after a first one, and the result."""
    result, runs = work(), []
    while len(runs) < 5 and sum(runs) < TIME_BUDGET:
        del result
        torch.cuda.synchronize()
        start = time.perf_counter()
        result = work()
        torch.cuda.synchronize()
        runs.append(time.perf_counter() - start)
    return min(runs), result


def peer(work: Callable[..., Any], *arrays: Any) -> float:
    """PyTorch's time, with its arrays already on the GPU."""
    tensors = [torch.as_tensor(array, device="cuda") for array in arrays]
    seconds = fastest(lambda: work(*tensors))[0]
    torch.cuda.empty_cache()
    return seconds


def product(_: Path) -> Outcome:
    """The answer is the relative error against float64, on 500 rows."""
    random = np.random.default_rng(0)
    X, Z = (random.standard_normal((rows, 8), np.float32) for rows in (1_000_000, 20_000))
    v = random.standard_normal(len(Z), np.float32)
    seconds, found = fastest(lambda: mercer.kernel_matmul(X, Z, v, gamma=0.5, device="cuda"))
    exact = np.array([np.exp(-0.5 * ((Z - x) ** 2).sum(1)) @ v for x in X[::2000].astype(float)])
    error = float(np.linalg.norm(found[::2000] - exact) / np.linalg.norm(exact))

    @torch.compile
    def fused(X: Any, Z: Any, v: Any) -> Any:
        squares = sum((X[:, None, j] - Z[None, :, j]) ** 2 for j in range(X.shape[1]))
        return (torch.exp(-0.5 * squares) * v).sum(1)

    def in_parts(X: Any, Z: Any, v: Any) -> Any:
        # So that offsets within a part fit in 32 bits, and none could fill the GPU's memory.
        return torch.cat([fused(part, Z, v) for part in X.split(100_000)])

    return Outcome(seconds, error, error <= 1e-5, peer(in_parts, X, Z, v))


def knn(folder: Path) -> Outcome:
    X, y, Q, truth = data.mnist(folder)
    model = mercer.KNeighborsClassifier(3, metric="cosine", device="cuda").fit(X, y)
    seconds, predicted = fastest(lambda: model.predict(Q))
    accuracy = float(np.mean(predicted == truth))

    def vote(units: Any, y: Any, Q: Any) -> Any:
        return y[(Q @ units.T).topk(3).indices].mode().values

    units = X / np.linalg.norm(X, axis=1, keepdims=True)
    return Outcome(seconds, accuracy, abs(accuracy - 0.9733) < 5e-5, peer(vote, units, y, Q))


def fit(model: Any, split: data.Split, low: float, high: float) -> Outcome:
    """The answer is the model's score on the test rows, which must lie between `low` and `high`."""
    model.set_params(device="cuda")
    seconds, _ = fastest(lambda: model.fit(split.X, split.y))
    score = model.score(split.X_test, split.y_test)
    return Outcome(seconds, score, low <= score <= high and model.fit_report_.converged)


def ridge(folder: Path) -> Outcome:
    split = data.mnist(folder)
    ours = fit(mercer.KernelRidgeClassifier(gamma=0.02, alpha=0.01), split, 0.9873, 0.9879)

    def cholesky(X: Any, y: Any) -> Any:
        squares = (X * X).sum(1)
        K = (X @ X.T).mul_(-2).add_(squares).add_(squares[:, None]).mul_(-0.02).exp_()
        K.diagonal().add_(0.01)
        targets = 2 * torch.nn.functional.one_hot(y).float() - 1
        return torch.cholesky_solve(targets, torch.linalg.cholesky(K))

    return ours._replace(peer_seconds=peer(cholesky, split.X, split.y))


def svc(folder: Path) -> Outcome:
    return fit(mercer.SVC(C=10, gamma=0.02), data.mnist(folder), 0.985, 0.9856)


def logistic(folder: Path) -> Outcome:
    model = mercer.KernelLogisticRegression(C=100, gamma=0.02, n_centers=20_000, random_state=0)
    return fit(model, data.mnist(folder), 0.984, 1)


def nystroem(_: Path) -> Outcome:
    """Generated rows whose noise limits R² to 0.99. 3,000 centers of 100,000 rows reach 0.95."""
    random, rows = np.random.default_rng(0), 10_000_000
    X = random.standard_normal((rows + 100_000, 8), np.float32)
    signal = np.sin(X[:, :4].sum(1)) + X[:, 4] * np.tanh(X[:, 5])
    y = signal + signal.std() / 99**0.5 * random.standard_normal(len(X), np.float32)
    model = mercer.KernelRidge(kernel="rbf", gamma=0.25, alpha=1, n_centers=20_000, random_state=0)
    return fit(model, data.Split(X[:rows], y[:rows], X[rows:], y[rows:]), 0.95, 0.991)


# Each has a minimum speedup over PyTorch or, if there is no PyTorch version, a maximum of seconds.
ROWS = {
    "gpu-product": (product, 1.2),
    "gpu-knn": (knn, 1),
    "gpu-ridge": (ridge, 2.5),
    "gpu-svc": (svc, 3),
    "gpu-logistic": (logistic, 5),
    "gpu-nystroem": (nystroem, 30),
}


def run(name: str, folder: Path) -> bool:
    """Prints one row, and returns whether it passed."""
    work, limit = ROWS[name]
    seconds, answer, is_right, theirs = work(folder)
    if theirs is None:
        is_fast, too_slow, against = seconds <= limit, f"over {limit:g} s", ["", ""]
    else:
        is_fast, too_slow = theirs / seconds >= limit, f"speedup below {limit:g}×"
        against = [f"{theirs:.3g} s", f"**{theirs / seconds:.1f}×**"]
    failures = ["wrong result"] * (not is_right) + [too_slow] * (not is_fast)
    print_row(name, f"{answer:.4g}", f"{seconds:.3g} s", *against, check_cell(failures))
    return not failures


def run_apart(name: str, folder: Path, seconds: float | None) -> bool:
    """Does what `run` does, in a process that may crash, hang or leave the GPU unusable."""
    try:
        command = [sys.executable, __file__, "--row-only", str(folder), name]
        status = subprocess.run(command, timeout=seconds).returncode
        cause = None if status in (0, MISSED) else f"it failed with status {status}"
    except subprocess.TimeoutExpired:
        status, cause = 1, f"it was stopped after {seconds} s"
    if cause:
        print_row(name, "", "", "", "", check_cell([cause]))
    return status == 0


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path, help="the folder that holds mnist/")
    parser.add_argument("rows", nargs="*", help=f"any of {', '.join(ROWS)}; all by default")
    parser.add_argument("--row-only", action="store_true", help=argparse.SUPPRESS)
    arguments = parser.parse_args()
    if unknown := [name for name in arguments.rows if name not in ROWS]:
        parser.error(f"there is no benchmark named {unknown[0]}")

    if arguments.row_only:
        return 0 if run(arguments.rows[0], arguments.data) else MISSED
    print(f"{torch.cuda.get_device_name()}, PyTorch {torch.__version__}\n")
    print_header("Benchmark", "Result", "Mercer", "PyTorch", "Speedup", "Check")
    names = arguments.rows or list(ROWS)
    seconds = ROW_SECONDS if len(names) > 1 else None
    passed = [run_apart(name, arguments.data, seconds) for name in names]
    return 0 if all(passed) else 1


if __name__ == "__main__":
    sys.exit(main())
