"""The multiply-adds that each row's method cannot do without, and the machine's rate for them.

Preconditioners, float64 checks and moving memory count for nothing, so a share of the limit that
comes from these is a lower bound on how busy the machine was.
"""

import time
from typing import Any

import numpy as np
import scipy.sparse
from data import Split

# Reducing an exponential's argument, and its polynomial.
EXPONENTIAL = 8


def machine_rate() -> float:
    """The float32 multiply-adds a second of NumPy's matrix product, at its best of three."""
    size, seconds = 6000, []
    a, b = np.random.default_rng(0).random((2, size, size), np.float32)
    for _ in range(3):
        start = time.perf_counter()
        a @ b
        seconds.append(time.perf_counter() - start)
    return size**3 / min(seconds)


def value(X: Any) -> float:
    """One kernel value: the features that a row has, or if sparse that two share, and its exp."""
    if scipy.sparse.issparse(X):
        return float(((X.getnnz(axis=0) / X.shape[0]) ** 2).sum()) + EXPONENTIAL
    return np.count_nonzero(X) / len(X) + EXPONENTIAL


def scan(_: Any, split: Split) -> float:
    """Every query against every row, which pruning may beat."""
    return float(len(split.X_test) * split.X.size)


def prediction(model: Any, split: Split) -> float:
    functions, support = np.atleast_2d(model.dual_coef_).shape
    return len(split.X_test) * support * (value(split.X) + functions)


def machines(model: Any, split: Split) -> float:
    """Each support vector against the rows of the problems that it is a support vector of."""
    n, support = split.X.shape[0], len(model.support_)
    if len(model.n_support_) <= 2:
        return n * support * (value(split.X) + 1)
    shares = (support + np.count_nonzero(model.dual_coef_)) / len(model.n_support_)
    return n * shares * (value(split.X) + 1)


def ridge(model: Any, split: Split) -> float:
    """Each step's product with K, whose lower triangle is computed once if it is kept."""
    entries, steps = len(split.X) ** 2, model.n_iter_
    times = steps if "recomputed" in model.fit_report_.reason else 1
    return times * entries / 2 * value(split.X) + steps * entries * _functions(model)


def centers(model: Any, split: Split) -> float:
    """Each step's two products with K(X, Z), which is computed once if it is under 1 GB."""
    entries, steps = len(split.X) * model.n_centers, model.n_iter_
    times = steps if 4 * entries > 1e9 else 1
    return entries * (times * value(split.X) + 2 * steps * _functions(model))


def _functions(model: Any) -> int:
    return int(np.size(model.intercept_))
