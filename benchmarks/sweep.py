"""Fits every estimator as one property of the data changes, and prints a Markdown table.

Each cell is scikit-learn's time over Mercer's. Its SVMs stop after a million steps, so on unscaled
data the figure is a lower bound. The exit status is 1 if any cell is below 1.
"""

import argparse
import sys
import warnings
from typing import Any

import data
import numpy as np
from markdown_table import print_header, print_row
from processes import in_new_process
from scipy import sparse
from small import CASES, Case
from work import estimator, timed

BASE = {"rows": 600, "features": 20, "classes": 3}
CHANGES: dict[str, dict[str, int]] = {
    "Base": {},
    "4× rows": {"rows": 2400},
    "2,000 features": {"features": 2000},
    "60 classes": {"classes": 60},
    "Sparse": {"features": 5000},
    "Unscaled": {},
}


def problem(change: str) -> tuple[Any, dict[str | None, Any]]:
    rows, features, classes = (BASE | CHANGES[change]).values()
    X, labels, values = data.clusters(rows, features, classes, 2 / features**0.5)
    X = X.astype(np.float64)
    if change == "Sparse":
        X = sparse.csr_matrix(X * (np.random.default_rng(1).random(X.shape) < 0.01))
    if change == "Unscaled":
        X = (X + 3) * np.logspace(-1, 2, features)
    targets = {"labels": labels, "values": values[:, 0], "indicators": np.eye(classes)[labels]}
    return X, {None: None, **targets}


def seconds(model: Any, X: Any, y: Any) -> float:
    """The better of two fits, or one long one. A neighbor search also answers some queries."""

    def work() -> None:
        model.fit(X, y)
        if hasattr(model, "kneighbors"):
            model.kneighbors(X[:200])

    first = timed(work)[0]
    return first if first > 0.5 else min(first, timed(work)[0])


def measure(library: str) -> list[list[float]]:
    """The time of each case on each problem."""
    warnings.simplefilter("ignore")

    def one(case: Case, X: Any, targets: dict[str | None, Any]) -> float:
        if library != "mercer" and case.peer:
            return seconds(case.peer(X.shape[0]), X, targets[case.peer_target or case.target])
        model = estimator(library, case.name, **case.parameters)
        if library != "mercer" and case.name.startswith("svm."):
            model.set_params(max_iter=10**6)
        return seconds(model, X, targets[case.target])

    problems = [problem(change) for change in CHANGES]
    return [[one(case, *own) for own in problems] for case in CASES.values()]


def main() -> int:
    argparse.ArgumentParser(description=__doc__).parse_args()
    speedups = np.divide(*(in_new_process(measure, library) for library in ("sklearn", "mercer")))
    print_header("Fit", *CHANGES)
    for name, ratios in zip(CASES, speedups, strict=True):
        print_row(name, *(f"{own:.1f}×" if own >= 1 else f"**{own:.2f}×**" for own in ratios))
    return int(speedups.min() < 1)


if __name__ == "__main__":
    sys.exit(main())
