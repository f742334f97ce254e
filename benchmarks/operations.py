"""The multiply-adds that each benchmark's method needs, and the machine's peak rate for them.

Preconditioners, float64 checks and memory traffic are not counted, so the efficiency computed from
these counts is a lower bound.
"""

import time
from typing import Any

import numpy as np
import scipy.sparse
from data import Split

# The cost of one exponential: its argument reduction and its polynomial.
EXPONENTIAL = 8


def machine_rate() -> float:
    """The float32 multiply-adds per second of NumPy's matrix product, in the best of three runs."""
    size, seconds = 6000, []
    a, b = np.random.default_rng(0).random((2, size, size), np.float32)
    for _ in range(3):
        start = time.perf_counter()
        a @ b
        seconds.append(time.perf_counter() - start)
    return size**3 / min(seconds)


def value(X: Any) -> float:
    """One kernel value: a row's nonzero features, or those two sparse rows share, plus exp."""
    if scipy.sparse.issparse(X):
        return float(((X.getnnz(axis=0) / X.shape[0]) ** 2).sum()) + EXPONENTIAL
    return np.count_nonzero(X) / len(X) + EXPONENTIAL


def scan(_: Any, split: Split) -> float:
    """Every query against every row, though pruning may need less."""
    return float(len(split.X_test) * split.X.size)


def prediction(model: Any, split: Split) -> float:
    functions, support = np.atleast_2d(model.dual_coef_).shape
    return len(split.X_test) * support * (value(split.X) + functions)


def svm(model: Any, split: Split) -> float:
    """Each support vector against the rows of the problems that it is a support vector of."""
    n, support = split.X.shape[0], len(model.support_)
    if len(model.n_support_) <= 2:
        return n * support * (value(split.X) + 1)
    shares = (support + np.count_nonzero(model.dual_coef_)) / len(model.n_support_)
    return n * shares * (value(split.X) + 1)


def ridge(model: Any, split: Split) -> float:
    """Each iteration's product with K, whose lower triangle is computed once if it is cached."""
    entries, steps = len(split.X) ** 2, model.n_iter_
    times = steps if "recomputed" in model.fit_report_.reason else 1
    return times * entries / 2 * value(split.X) + steps * entries * _functions(model)


def centers(model: Any, split: Split) -> float:
    """Each iteration's two products with K(X, Z), which is computed once if it is under 1 GB."""
    entries, steps = len(split.X) * model.n_centers, model.n_iter_
    times = steps if 4 * entries > 1e9 else 1
    return entries * (times * value(split.X) + 2 * steps * _functions(model))


def _functions(model: Any) -> int:
    return int(np.size(model.intercept_))
