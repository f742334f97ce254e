"""Kernel logistic regression."""

from __future__ import annotations

from typing import Any

from ._family import Family, Parameter
from ._input import ClassWeight
from ._kernel_argument import KernelLike
from ._native import Model
from ._parameters import one_of, real
from ._restricted import SHARED_PARAMETERS, RestrictableClassifier
from ._types import Floats, MatrixLike, Seed

_SOLVERS = {"auto": "auto", "newton-cg": "newton_cg", "primal": "primal"}


class KernelLogisticRegression(RestrictableClassifier):
    """Minimize C·Σ sᵢ·crossentropy + ½‖f‖² over f(x) = Σ aᵢk(x, xᵢ) + b, exactly.

    Two classes share one f, the log-odds of the second. More have one each, and their probabilities
    are its softmax. With the linear kernel this is scikit-learn's `LogisticRegression`.

    Parameters
    ----------
    C : float
        The weight of the loss against the penalty.
    kernel : str, kernel object or callable
        A name, "precomputed", an object from `mercer.kernels`, or a function of two matrices. It
        must be a Mercer kernel, so "sigmoid" is refused.
    gamma, degree, coef0, kernel_params
        As in `KernelRidge`.
    class_weight : "balanced" or dict
        Multiplies the row weights.
    fit_intercept : bool
        Whether f has the constant b, which is not penalized.
    n_centers : int
        Restricts f to at most this many of the rows, as in `KernelRidge`.
    solver : {"auto", "newton-cg", "primal"}
        "newton-cg" finds `dual_coef_`, and needs no n × n matrix. "primal" finds `coef_` alone and
        keeps no rows; it needs the linear kernel, for which "auto" takes it.
    tol : float
        The gradient's size to reach, relative to the root of the objective. None is 1e-4, and lets
        fits of up to 1,024 rows go on toward machine precision.
    max_iter : int
        The most steps. A step is one of Newton's method, or a run of L-BFGS updates. None is 200.
    random_state : int or RandomState
        Seeds the centers, and the preconditioner, which moves the result only within `tol`.
    device, n_jobs, memory_limit, verbose
        As in `KernelRidge`.

    Examples
    --------
    >>> model = KernelLogisticRegression(C=10).fit([[0], [1], [5], [6]], ["a", "a", "b", "b"])
    >>> model.predict([[0.5]]).tolist(), model.predict_proba([[3]]).round(3)
    (['a'], array([[0.5, 0.5]]))
    """

    _family = Family(
        "logistic",
        {
            "c": Parameter("C", real),
            "solver": Parameter("solver", one_of(_SOLVERS)),
            **SHARED_PARAMETERS,
        },
    )

    def __init__(
        self,
        C: float = 1.0,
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

    def predict_proba(self, X: MatrixLike) -> Floats:
        """Each class's probability, of shape (n, classes)."""
        return self._evaluate(Model.probabilities, X)

    def predict_log_proba(self, X: MatrixLike) -> Floats:
        """The logarithms of `predict_proba`, which stay finite where it underflows."""
        return self._evaluate(Model.log_probabilities, X)

    def _for_every_row(self, values: Any) -> Any:
        if not len(self._model.support):
            raise AttributeError("the primal solver keeps only coef_; try solver='newton-cg'")
        return super()._for_every_row(values)
