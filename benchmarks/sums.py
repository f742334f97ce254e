"""The benchmarks of the methods that take less than n² time.

The peer "direct" is Mercer's own direct summation, from the baseline build if there is one. It
would take up to hours, so it is timed on a share of the queries and scaled up.
"""

from collections.abc import Callable
from functools import partial
from typing import Any

import data
import numpy as np
from data import Split
from work import Row, Run, estimator, near, rmse, timed

SAMPLE = 1000


def matern(nu: float, length_scale: float) -> Any:
    import mercer

    return mercer.kernels.Matern(nu, length_scale=length_scale)


def direct(X: Any, Z: Any, V: Any, kernel: Any) -> Any:
    """K·V for the first queries. So few are always summed directly."""
    import mercer

    parts = np.split(X[:SAMPLE], 2)
    return np.concatenate([mercer.kernel_matmul(part, Z, V, kernel) for part in parts])


def direct_seconds(X: Any, kernel: Any) -> float:
    return timed(lambda: direct(X, X, np.ones(len(X), X.dtype), kernel))[0] * len(X) / SAMPLE


def product(kernel: Any, rtol: float | None, library: str, split: Split) -> Run:
    """K·v, whose answer is its error on the first queries, relative to |K|·|v|."""
    import mercer

    X, v, _, _ = split
    if library == "direct":
        return Run(direct_seconds(X, kernel), None)
    seconds, found = timed(lambda: mercer.kernel_matmul(X, X, v, kernel, rtol=rtol))
    exact, sizes = (direct(X, X, column, kernel) for column in (v, abs(v)))
    return Run(seconds, float(np.linalg.norm(found[:SAMPLE] - exact) / np.linalg.norm(sizes)))


def matern_sum(library: str, split: Split) -> Run:
    return product(matern(1.5, 0.5), 1e-6, library, split)


def cluster_sum(library: str, split: Split) -> Run:
    import mercer

    return product(mercer.kernels.RBF(0.5), None, library, split)


def ridge(split: Split, **parameters: Any) -> Run:
    """The answer is the RMSE, or infinity if the fit did not converge."""
    model = estimator("mercer", "KernelRidge", **parameters)
    seconds, predicted = timed(lambda: model.fit(split.X, split.y).predict(split.X_test))
    return Run(seconds, rmse(predicted, split.y_test) if model.fit_report_.converged else np.inf)


def satellite_ridge(library: str, split: Split) -> Run:
    """With direct sums, the fit takes 136 iterations, each over half of K in float32."""
    kernel = matern(0.5, 1.3)
    if library == "direct":
        return Run(136 / 2 * direct_seconds(split.X.astype(np.float32), kernel), None)
    return ridge(split, alpha=0.003, kernel=kernel, fit_intercept=True)


def square_ridge(library: str, split: Split) -> Run:
    """With direct sums, the fit is estimated at 40 products."""
    kernel = matern(1.5, 0.05)
    if library == "direct":
        return Run(40 * direct_seconds(split.X, kernel), None)
    return ridge(split, alpha=0.1, kernel=kernel, tol=1e-6)


def density(library: str, split: Split) -> Run:
    """The answer is the greatest relative error of a density, on every 200th query."""
    fresh = estimator(library, "neighbors.KernelDensity", bandwidth=0.1, rtol=1e-6)
    seconds, logs = timed(lambda: fresh.fit(split.X).score_samples(split.X_test))
    sums = [np.exp(-50 * ((split.X - x) ** 2).sum(axis=1)).mean() for x in split.X_test[::200]]
    return Run(seconds, float(abs(np.exp(logs[::200]) * 0.02 * np.pi / sums - 1).max()))


def generated(load: Callable[..., Split], *arguments: int) -> Callable[[Any], Split]:
    return lambda _: load(*arguments)


# Builds from before the fast sums have no `KernelDensity` either.
row = partial(Row, needs="KernelDensity")
DIRECT = ("direct",)
ROWS = {
    "sum-2d": row(generated(data.points, 10**6, 2), matern_sum, DIRECT, (0, 1e-6), 300),
    "sum-3d": row(generated(data.points, 10**6, 3), matern_sum, DIRECT, (0, 1e-6), 60),
    "sum-clusters": row(data.separated, cluster_sum, DIRECT, (0, 1e-14), 10),
    "satellite-ridge": row(data.satellite, satellite_ridge, DIRECT, near(1.514, 0.001), 40),
    "million-ridge": row(generated(data.square, 10**6), square_ridge, DIRECT, (0, 0.1), 200),
    "density": row(data.satellite, density, ("sklearn",), (0, 1e-6), 20),
}
