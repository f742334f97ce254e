"""The marginal likelihood as a function of a kernel's `theta`, and the search for its maximum."""

import warnings
from collections.abc import Callable
from contextlib import nullcontext
from functools import cache
from typing import Any, TypeAlias

import numpy as np
from scipy.optimize import minimize
from sklearn.base import clone
from sklearn.exceptions import ConvergenceWarning
from threadpoolctl import ThreadpoolController

from ._kernel_argument import PRECOMPUTED
from ._native import Likelihood
from ._resources import Resources
from ._sklearn_kernels import translate
from ._types import Floats, KernelTree

#: Gives the core's likelihood of the training targets for a kernel, and if that is precomputed, K.
Opener: TypeAlias = Callable[[KernelTree, Floats | None], Likelihood]
#: Takes theta and whether the gradient is wanted, and gives the value with the gradient or zeros.
Objective: TypeAlias = Callable[[Floats, bool], tuple[float, Floats]]


def objective(kernel: Any, X: Any, opener: Opener, resources: Resources) -> Objective:
    """The likelihood for one of scikit-learn's kernels. It is −inf where that is no covariance."""
    if (tree := translate(kernel)) is None:
        return _of_callable(clone(kernel), X, opener, resources)
    start, origin = kernel.theta, _coordinates(kernel)
    moved = [_coordinates(kernel.clone_with_theta(start + step)) for step in np.eye(len(start))]
    # The coordinates are affine in theta, so unit steps give their derivatives.
    jacobian = np.reshape(moved, (len(start), len(origin))) - origin
    likelihood = opener(tree, None)

    def evaluate(theta: Floats, has_gradient: bool) -> tuple[float, Floats]:
        coordinates = origin + (theta - start) @ jacobian
        found = likelihood.at(coordinates.tolist(), has_gradient, resources)
        if found is None or not has_gradient:
            return -np.inf if found is None else found[0], np.zeros(len(theta))
        return found[0], jacobian @ found[1]

    return evaluate


def _coordinates(kernel: Any) -> Floats:
    return np.array(Likelihood.coordinates(translate(kernel) or {}))


def _of_callable(kernel: Any, X: Any, opener: Opener, resources: Resources) -> Objective:
    def evaluate(theta: Floats, has_gradient: bool) -> tuple[float, Floats]:
        size = 8 * len(X) ** 2 * (2 + len(theta) * has_gradient)
        left = resources.spend(size, f"the kernel {kernel}, which runs in Python,")
        kernel.theta = theta
        matrix, slopes = kernel(X, eval_gradient=True) if has_gradient else (kernel(X), None)
        found = opener(PRECOMPUTED, np.asarray(matrix, np.float64)).adjoint(left)
        if found is None or slopes is None:
            return -np.inf if found is None else found[0], np.zeros(len(theta))
        return found[0], 0.5 * np.tensordot(found[1], slopes, 2)

    return evaluate


def maximize(
    kernel: Any, likelihood: Objective, optimizer: Any, restarts: int, random: np.random.RandomState
) -> Any:
    """The kernel at the optimizer's best result, from its own theta and from random ones."""
    bounds = kernel.bounds
    if restarts and not np.isfinite(bounds).all():
        raise ValueError(
            "Multiple optimizer restarts (n_restarts_optimizer>0) requires that all bounds "
            "are finite."
        )

    def loss(theta: Floats, eval_gradient: bool = True) -> float | tuple[float, Floats]:
        value, gradient = likelihood(np.asarray(theta, np.float64), eval_gradient)
        return (-value, -gradient) if eval_gradient else -value

    search = optimizer if callable(optimizer) else _lbfgsb
    starts = [kernel.theta, *(random.uniform(*bounds.T) for _ in range(restarts))]
    # L-BFGS-B wakes the threads of BLAS, which then spin on the cores that the engine needs.
    with _blas().limit(limits=1) if search is _lbfgsb and translate(kernel) else nullcontext():
        ends = [search(loss, start, bounds=bounds) for start in starts]
    theta, _ = min(ends, key=lambda end: end[1])
    best = kernel.clone_with_theta(theta)
    # scikit-learn warns in this method of each hyperparameter that ended at a bound.
    getattr(best, "_check_bounds_params", lambda: None)()
    return best


@cache
def _blas() -> Any:
    return ThreadpoolController().select(user_api="blas")


def _lbfgsb(loss: Callable[[Floats], Any], start: Floats, bounds: Floats) -> tuple[Floats, float]:
    # An evaluation costs far more than a step, so the search remembers more than by default.
    result = minimize(
        loss, start, method="L-BFGS-B", jac=True, bounds=bounds, options={"maxcor": 50}
    )
    # A line search that fails has met the rounding of the likelihood, and cannot do better.
    if result.status == 1:
        message = f"L-BFGS-B stopped at its limit of {result.nit} iterations, before it converged"
        warnings.warn(message, ConvergenceWarning, stacklevel=5)
    return result.x, result.fun
