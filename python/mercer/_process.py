"""Gaussian process regression."""

from __future__ import annotations

import os
from functools import partial
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import ArrayLike
from scipy import sparse
from sklearn.base import MultiOutputMixin, RegressorMixin, clone
from sklearn.utils import Tags, check_random_state

from . import _native, kernels
from ._family import Family, Parameter
from ._input import Data, as_columns
from ._kernel_argument import PRECOMPUTED, argument_for
from ._likelihood import maximize, objective
from ._native import Likelihood, Model
from ._parameters import choice, count, flag, integer, optional, reals, seed
from ._posterior import Posterior
from ._sklearn_kernels import describe_automatic, is_sklearn, translate
from ._types import Floats, KernelTree, MatrixLike, Seed

if TYPE_CHECKING:
    from typing_extensions import Self


def _trend(name: str, value: Any) -> str:
    return "none" if value is None else choice(name, value, ("constant", "linear"))


class GaussianProcessRegressor(MultiOutputMixin, RegressorMixin, Posterior):
    """Regression with error bars: y = trend + f(x) + noise, for a Gaussian process f.

    Parameters
    ----------
    kernel : kernel object or "auto"
        The covariance of f: one of scikit-learn's kernels, or of Mercer's. None is
        `ConstantKernel() * RBF()`. "auto" needs no other setting and no scaling. It normalizes the
        targets, and learns the amplitude, the noise, the smoothness, a length scale for each
        feature and a trend. On many rows it also chooses `n_neighbors` or `n_centers`.
    alpha : float, or one for each row
        The variance of the noise that is known beforehand, after any normalization.
    optimizer : "fmin_l_bfgs_b", callable or None
        What maximizes the marginal likelihood, as in scikit-learn. None keeps the kernel as it is.
    n_restarts_optimizer : int
        How many more searches start from random hyperparameters within the kernel's bounds.
    normalize_y : bool
        Whether the process describes each target after it is given mean 0 and variance 1.
    copy_X_train : bool
        It has no effect, since the model always keeps its own copy.
    n_targets : int
        The number of targets, for predictions before `fit`.
    random_state : int or RandomState
        Seeds the restarts, the centers and the order of the rows for `n_neighbors`.
    trend : None, "constant" or "linear"
        A mean with unknown coefficients, whose uncertainty is part of every variance.
    n_neighbors : int
        Approximates the likelihood and the variances by Vecchia's method, in time linear in the
        rows. It suits rough functions of a few features, and 30 is usually enough.
    n_centers : int
        Approximates the process through this many inducing points. It suits smooth, noisy data.
    device, n_jobs, memory_limit, verbose
        As in `KernelRidge`. The device must be "cpu".

    Examples
    --------
    >>> import numpy as np
    >>> X = np.linspace(0, 5000, 20)[:, None]
    >>> model = GaussianProcessRegressor(kernel="auto").fit(X, np.sin(X[:, 0] / 1000))
    >>> mean, std = model.predict([[1571], [30_000]], return_std=True)
    >>> float(mean[0].round(3)), bool(std[0] < 0.001), bool(std[1] > 0.5)
    (1.0, True, True)
    """

    _family = Family(
        "process",
        {
            "noise": Parameter("alpha", reals),
            "normalize": Parameter("normalize_y", flag),
            "trend": Parameter("trend", _trend, lambda name: None if name == "none" else name),
            "neighbors": Parameter("n_neighbors", optional(count)),
            "centers": Parameter("n_centers", optional(count)),
        },
    )
    _noted = (*Posterior._noted, "kernel_")

    def __init__(
        self,
        kernel: Any = None,
        *,
        alpha: ArrayLike = 1e-10,
        optimizer: Any = "fmin_l_bfgs_b",
        n_restarts_optimizer: int = 0,
        normalize_y: bool = False,
        copy_X_train: bool = True,
        n_targets: int | None = None,
        random_state: Seed = None,
        trend: str | None = None,
        n_neighbors: int | None = None,
        n_centers: int | None = None,
        device: str = "cpu",
        n_jobs: int | None = None,
        memory_limit: int | str | None = None,
        verbose: int = False,
    ) -> None:
        self._store(locals())

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.requires_fit = tags.input_tags.sparse = False
        return tags

    def fit(self, X: MatrixLike, y: ArrayLike) -> Self:
        """Learn the kernel from X of shape (n, d) and y of shape (n,) or (n, targets)."""
        kernel, restarts = self._starting_kernel(), self._check_options()
        data = self._data(X, y, kernel)
        params = partial(self._family.params, self, seed=seed(self.random_state), learn=False)
        resources = self._resources()
        if not is_sklearn(kernel):
            tree = kernel._tree() if isinstance(kernel, kernels.Kernel) else None
            model = _native.fit(
                data, resources, params(kernel=tree, learn=self.optimizer is not None)
            )
            self.kernel_ = _fitted_kernel(model)
            return self._adopt(model)

        def opener(tree: KernelTree, matrix: Floats | None) -> Likelihood:
            own = data if matrix is None else data._replace(rows=matrix)
            return Likelihood(own, resources, params(kernel=tree))

        self.kernel_ = clone(kernel)
        if self.optimizer is not None and kernel.n_dims:
            likelihood = objective(self.kernel_, data.rows, opener, resources)
            random = check_random_state(self.random_state or 0)
            self.kernel_ = maximize(self.kernel_, likelihood, self.optimizer, restarts, random)
        if tree := translate(self.kernel_):
            return self._adopt(_native.fit(data, resources, params(kernel=tree)))
        resources = resources.spend(
            8 * len(data.rows) ** 2, f"the kernel {kernel}, which runs in Python,"
        )
        matrix = np.asarray(self.kernel_(data.rows), np.float64)
        model = _native.fit(data._replace(rows=matrix), resources, params(kernel=PRECOMPUTED))
        self._objects = data.rows.copy()
        return self._adopt(model)

    def partial_fit(self, X: MatrixLike, y: ArrayLike, *, alpha: ArrayLike | None = None) -> Self:
        """Add rows, keeping `kernel_` and the normalization. The first call is `fit`.

        An exact model takes O(n²) time for each new row. `alpha` gives the new rows' noise, and is
        needed if the model's `alpha` has one value for each row.
        """
        if self._fitted is None:
            if alpha is not None:
                raise ValueError("the first rows take their noise from the estimator's own alpha")
            return self.fit(X, y)
        if self._objects is not None:
            raise ValueError(f"the kernel {self.kernel_} runs in Python, so rows cannot be added")
        if alpha is None and np.size(self.alpha) > 1:
            raise ValueError("alpha has a value for each training row, so give the new rows' too")
        noise = reals("alpha", self.alpha if alpha is None else alpha)
        data = Data(self._queries(X), as_columns(y, "y"))
        return self._adopt(_native.process_with_rows(self._model, data, self._resources(), noise))

    def log_marginal_likelihood(
        self, theta: ArrayLike | None = None, eval_gradient: bool = False, clone_kernel: bool = True
    ) -> float | tuple[float, Floats]:
        """The log marginal likelihood at these log hyperparameters of `kernel_`, or at its own.

        `eval_gradient` adds the gradient. Without `clone_kernel`, `kernel_` takes on `theta`.
        """
        if theta is None:
            if eval_gradient:
                raise ValueError("Gradient can only be evaluated for theta!=None")
            return self.log_marginal_likelihood_value_
        opener = partial(Likelihood.of_model, self._model, self._resources())
        if not is_sklearn(self.kernel_):
            raise ValueError("only scikit-learn's kernels have a theta; use one of those")
        theta = np.asarray(theta, np.float64)
        kernel = self.kernel_.clone_with_theta(theta)
        if not clone_kernel:
            self.kernel_.theta = theta
        # Any neighbors or centers stay those of the fitted kernel, so the function is smooth.
        start = self.kernel_ if translate(kernel) else kernel
        value, gradient = objective(start, self._objects, opener, self._resources())(
            theta, eval_gradient
        )
        return (np.float64(value), gradient) if eval_gradient else np.float64(value)

    @property
    def log_marginal_likelihood_value_(self) -> float:
        """The log marginal likelihood of `y_train_`. With `n_centers` it is a lower bound."""
        return np.float64(self._model.params["log_likelihood"])

    def _check_options(self) -> int:
        """Refuse what is not supported, and give the number of restarts."""
        kernel, restarts = (
            self._starting_kernel(),
            integer("n_restarts_optimizer", self.n_restarts_optimizer, 0),
        )
        if self.device != "cpu":
            raise ValueError(
                f"GaussianProcessRegressor does not support device={self.device!r}; use 'cpu'"
            )
        if not (self.optimizer is None or callable(self.optimizer)):
            choice("optimizer", self.optimizer, ["fmin_l_bfgs_b"])
        flag("copy_X_train", self.copy_X_train)
        if is_sklearn(kernel):
            return restarts
        if not (
            isinstance(kernel, kernels.Kernel) or (isinstance(kernel, str) and kernel == "auto")
        ):
            raise ValueError(f"kernel must be 'auto' or a kernel object, not {kernel!r}")
        if restarts or callable(self.optimizer):
            raise ValueError(
                "n_restarts_optimizer and a callable optimizer need one of scikit-learn's kernels"
            )
        if self.optimizer is None and isinstance(kernel, str):
            raise ValueError("kernel='auto' is always learned, so optimizer=None does not apply")
        return restarts

    def _data(self, X: MatrixLike, y: ArrayLike, kernel: Any) -> Data:
        self._fitted = self._objects = None
        if sparse.issparse(X):
            raise TypeError("GaussianProcessRegressor needs dense rows, but X is sparse")
        if is_sklearn(kernel) and translate(kernel) is None:
            rows, checked = self._python_rows(X, kernel, y=y, multi_output=True, y_numeric=True)
            self._flat, data = checked.ndim == 1, Data(rows, as_columns(checked, "y"))
        else:
            data = self._regression_data(X, y)
        n, targets = np.asarray(data.values).shape
        if self.n_targets is not None and targets != integer("n_targets", self.n_targets, 1):
            raise ValueError(
                "The number of targets seen in `y` is different from the parameter `n_targets`. "
                f"Got {targets} != {self.n_targets}."
            )
        if (size := np.size(self.alpha)) not in (1, n):
            raise ValueError(
                "alpha must be a scalar or an array with same number of entries as y. "
                f"({size} != {n})"
            )
        return data

    @classmethod
    def _parameters_of(cls, model: Model) -> dict[str, Any]:
        if model.params["is_automatic"]:
            return {"kernel": "auto", "alpha": model.params["noise"]}
        return super()._parameters_of(model) | {"kernel": _fitted_kernel(model)}

    def _restore(self, model: Model, attributes: dict[str, Any]) -> Self:
        self.kernel_ = _fitted_kernel(model)
        return super()._restore(model, attributes)

    def save(self, path: str | os.PathLike[str]) -> None:
        """Write a model file, which `mercer.load`, Rust and the command line all open."""
        if self._objects is not None:
            raise ValueError(
                f"a model file holds no code, so it cannot hold {self.kernel_}; use pickle"
            )
        super().save(path)


def _fitted_kernel(model: Model) -> Any:
    tree = model.kernel or {}
    return describe_automatic(tree) if model.params["is_automatic"] else argument_for(tree)
