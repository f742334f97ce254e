"""The benchmarks of Gaussian processes."""

import warnings
from functools import partial
from pathlib import Path
from typing import Any

import data
import numpy as np
from data import Split
from work import Row, Run, estimator, rmse, timed

#: The half-width of a 95 % interval, in standard deviations.
RADIUS = 1.959964


def housing(rows: int, folder: Path) -> Split:
    return data.housing(folder).head(rows).to_float64()


def matern_process(library: str, split: Split) -> Any:
    from sklearn.gaussian_process.kernels import ConstantKernel, Matern, WhiteKernel

    kernel = ConstantKernel() * Matern(np.ones(split.X.shape[1]), nu=1.5) + WhiteKernel(0.1)
    warnings.filterwarnings("ignore", "The optimal value found")
    name = "gaussian_process.GaussianProcessRegressor"
    return estimator(library, name, kernel=kernel, normalize_y=True)


def learn(library: str, split: Split) -> Run:
    """The answer is the log marginal likelihood."""
    seconds, model = timed(lambda: matern_process(library, split).fit(split.X, split.y))
    return Run(seconds, model.log_marginal_likelihood_value_)


def predict_one(library: str, split: Split) -> Run:
    """One row's mean and deviation. The answer is the greatest difference from scikit-learn's."""
    theirs = matern_process("sklearn", split).fit(split.X, split.y)
    model = matern_process(library, split).set_params(kernel=theirs.kernel_, optimizer=None)
    model.fit(split.X, split.y)
    rows = split.X_test[:1000]
    seconds, found = timed(lambda: [model.predict(row, return_std=True) for row in rows[:, None]])
    errors = np.hstack(found) - theirs.predict(rows, return_std=True)
    return Run(seconds / len(rows), float(abs(errors).max()))


def by_mercer(split: Split, level: float) -> tuple[Any, Any]:
    model = estimator("mercer", "GaussianProcessRegressor", kernel="auto").fit(split.X, split.y)
    return model.predict_interval(split.X_test, level)


def by_gpboost(split: Split) -> tuple[Any, Any]:
    """An exponential kernel with a linear trend, and 20 of Vecchia's neighbors."""
    import gpboost

    trend, trend_test = (np.c_[np.ones(len(X)), X] for X in (split.X, split.X_test))
    model = gpboost.GPModel(
        gp_coords=split.X, cov_function="exponential", gp_approx="vecchia", num_neighbors=20
    )
    model.fit(y=split.y, X=trend)
    found = model.predict(gp_coords_pred=split.X_test, X_pred=trend_test, predict_var=True)
    radii = RADIUS * np.sqrt(found["var"])
    return found["mu"] - radii, found["mu"] + radii


def fill_holes(library: str, split: Split) -> Run:
    """The answer is the RMSE, or infinity unless the 95 % intervals hold 92 to 97 %."""
    seconds, (lower, upper) = timed(
        lambda: by_mercer(split, 0.95) if library == "mercer" else by_gpboost(split)
    )
    held = np.mean((lower <= split.y_test) & (split.y_test <= upper))
    return Run(seconds, rmse((lower + upper) / 2, split.y_test) if 0.92 <= held <= 0.97 else np.inf)


def fill_field(_: str, split: Split) -> Run:
    """The answer is the share of the values that the 90 % intervals hold."""
    seconds, (lower, upper) = timed(lambda: by_mercer(split, 0.9))
    return Run(seconds, float(np.mean((lower <= split.y_test) & (split.y_test <= upper))))


row = partial(Row, needs="GaussianProcessRegressor")
ROWS = {
    "gp-small": row(partial(housing, 2000), learn, ("sklearn",), (-1477.65, 0), 8),
    "gp-predict": row(partial(housing, 200), predict_one, ("sklearn",), (0, 1e-9), 10),
    "gp-satellite": row(data.satellite, fill_holes, ("gpboost",), (0, 1.65), 5),
}
