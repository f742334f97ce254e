"""Kernel ridge regression and classification."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any, Literal, overload

from numpy.typing import ArrayLike
from sklearn.base import MultiOutputMixin, RegressorMixin

from ._family import Family, Parameter
from ._input import ClassWeight
from ._intervals import Intervals
from ._kernel_argument import KernelLike
from ._native import Model
from ._parameters import one_of, reals
from ._restricted import SHARED_PARAMETERS, Restrictable, RestrictableClassifier
from ._types import Floats, MatrixLike, Seed

if TYPE_CHECKING:
    from typing_extensions import Self

_SOLVERS = {"auto": "auto", "cholesky": "cholesky", "primal": "primal", "cg": "conjugate_gradient"}


class _Ridge(Restrictable):
    _family = Family(
        "ridge",
        {
            "alphas": Parameter("alpha", reals, lambda own: own[0] if len(own) == 1 else own),
            "solver": Parameter("solver", one_of(_SOLVERS)),
            **SHARED_PARAMETERS,
        },
    )


class RidgeRegressor(MultiOutputMixin, RegressorMixin, Intervals, _Ridge):
    @overload
    def predict(self, X: MatrixLike, return_std: Literal[False] = False) -> Floats: ...
    @overload
    def predict(self, X: MatrixLike, return_std: Literal[True]) -> tuple[Floats, Floats]: ...
    def predict(self, X: MatrixLike, return_std: bool = False) -> Floats | tuple[Floats, Floats]:
        """f at each row of X, of shape (n,) or (n, targets) as y was.

        With `return_std`, also its standard deviation under the Gaussian process with this kernel
        and noise of variance α. It is in the kernel's units: for error bars in the target's, use
        `GaussianProcessRegressor`. The model keeps the factorization, if memory allows.
        """
        predicted = self._shaped(self._evaluate(Model.scores, X))
        if not return_std:
            return predicted
        return predicted, self._shaped(self._evaluate(Model.deviations, X))

    @property
    def intercept_(self) -> float | Floats:
        """The constant b: a number, or one for each target."""
        intercept: float | Floats = self._shaped(self._model.intercepts[None])[0]
        return intercept

    @property
    def coef_(self) -> Floats:
        """With the linear kernel, the w in f(x) = ⟨w, x⟩ + b, of shape (d,) or (targets, d)."""
        return self._shaped(self._model.linear_weights.T).T


class KernelRidge(RidgeRegressor):
    """Minimize Σ sᵢ(yᵢ − f(xᵢ))² + α‖f‖² over f(x) = Σ aᵢk(x, xᵢ) + b, exactly.

    Parameters
    ----------
    alpha : float, or one for each target
        The strength of the penalty.
    kernel : str, kernel object or callable
        A name, "precomputed", an object from `mercer.kernels` or from scikit-learn's Gaussian
        processes, or a function of two rows.
    gamma, degree, coef0
        The parameters of a named kernel. `gamma` may be "scale", or "auto" or None for 1/d.
    kernel_params : dict
        Keyword arguments for a callable kernel.
    fit_intercept : bool
        Whether f has the constant b, which is not penalized.
    n_centers : int
        Restricts f to at most this many of the rows (Nyström's method), so that time grows in
        proportion to n. The other rows have zeros in `dual_coef_` and `X_fit_`. A large NumPy
        memory map is then read a batch at a time, and need not fit in memory.
    solver : {"auto", "cholesky", "cg", "primal"}
        All are exact. "auto" takes the fastest that fits in memory; "cg" needs no n × n matrix.
    tol : float
        The relative residual to reach. None is 1e-4 for float32 rows and 1e-6 for float64, and
        lets small fits go on to machine precision.
    max_iter : int
        The most steps of "cg". None is 2,000.
    random_state : int or RandomState
        Seeds the centers, and the preconditioner, which moves the result only within `tol`.
    device, n_jobs, memory_limit, verbose
        Where to run, on how many threads (None for all), within how many bytes (or a size such
        as "2GB"), and whether to show progress.

    Examples
    --------
    >>> import numpy as np
    >>> X = np.linspace(0, 5, 50)[:, None]
    >>> model = KernelRidge(alpha=1e-6, kernel="rbf", gamma=0.5).fit(X, np.sin(X[:, 0]))
    >>> model.predict([[np.pi / 2]]).round(3), model.fit_report_.converged
    (array([1.]), True)
    """

    _two_rows = True

    def __init__(
        self,
        alpha: ArrayLike = 1,
        *,
        kernel: KernelLike = "linear",
        gamma: float | str | None = None,
        degree: int = 3,
        coef0: float = 1,
        kernel_params: dict[str, Any] | None = None,
        fit_intercept: bool = False,
        n_centers: int | None = None,
        solver: str = "auto",
        tol: float | None = None,
        max_iter: int | None = None,
        random_state: Seed = None,
        device: str = "cpu",
        n_jobs: int | None = None,
        memory_limit: int | str | None = None,
        verbose: int = False,
    ) -> None:
        self._store(locals())

    def fit(self, X: MatrixLike, y: ArrayLike, sample_weight: ArrayLike | None = None) -> Self:
        """Fit to X of shape (n, d) and y of shape (n,) or (n, targets)."""
        if parts := self._parts(X, y, sample_weight):
            return self._fit(parts)
        return self._fit(self._regression_data(X, y).weighted(sample_weight))


class KernelRidgeClassifier(RestrictableClassifier, _Ridge):
    """Kernel ridge on +1 for each class against −1 for the rest. The largest score wins.

    The parameters are those of `KernelRidge`, except that a callable kernel takes two matrices.
    `class_weight` is "balanced" or a dict from labels to weights, and multiplies the row weights.

    >>> model = KernelRidgeClassifier(alpha=0.1).fit([[0], [1], [5], [6]], ["a", "a", "b", "b"])
    >>> model.predict([[0.5], [5.5]]).tolist()
    ['a', 'b']
    """

    def __init__(
        self,
        alpha: ArrayLike = 1.0,
        *,
        kernel: KernelLike = "rbf",
        gamma: float | str | None = "scale",
        degree: int = 3,
        coef0: float = 1,
        kernel_params: dict[str, Any] | None = None,
        class_weight: ClassWeight = None,
        fit_intercept: bool = True,
        n_centers: int | None = None,
        solver: str = "auto",
        tol: float | None = None,
        max_iter: int | None = None,
        random_state: Seed = None,
        device: str = "cpu",
        n_jobs: int | None = None,
        memory_limit: int | str | None = None,
        verbose: int = False,
    ) -> None:
        self._store(locals())
