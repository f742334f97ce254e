"""scikit-learn's Gaussian process kernels as Mercer's own, and back."""

import math
from functools import reduce
from operator import add, mul
from typing import Any

import numpy as np
from sklearn.gaussian_process import kernels as theirs

from . import kernels as ours
from ._types import KernelTree

#: The classes that the engine can run. A subclass may compute anything, so it is not among them.
CLASSES = (
    theirs.ConstantKernel,
    theirs.DotProduct,
    theirs.Exponentiation,
    theirs.ExpSineSquared,
    theirs.Matern,
    theirs.Product,
    theirs.RationalQuadratic,
    theirs.RBF,
    theirs.Sum,
    theirs.WhiteKernel,
)
#: A whole power of any kernel is written out as a product, up to this one.
_MAX_POWER = 8


class _NoEquivalent(Exception):
    """The engine has no such kernel."""


def is_sklearn(kernel: object) -> bool:
    return isinstance(kernel, theirs.Kernel)


def translate(kernel: object) -> KernelTree | None:
    """The core's kernel for one of scikit-learn's, if it has one.

    The logarithms of its hyperparameters are an affine function of the kernel's `theta`.
    """
    try:
        return _power(kernel, 1)._tree()
    except _NoEquivalent:
        return None


def _power(kernel: Any, p: float) -> ours.Kernel:
    """The kernel, raised to a positive power."""
    kind, is_whole = type(kernel), float(p).is_integer()
    if kind is theirs.Exponentiation and kernel.exponent > 0:
        # A fractional power of a power may differ in sign from the product of the exponents.
        if is_whole or type(kernel.kernel) not in (theirs.DotProduct, theirs.Sum, theirs.Product):
            return _power(kernel.kernel, p * kernel.exponent)
    elif kind is theirs.Product:
        left, right = _power(kernel.k1, p), _power(kernel.k2, p)
        for one, other in ((left, right), (right, left)):
            if isinstance(one, ours.Scaled) and isinstance(one.kernel, ours.Constant):
                return ours.Scaled(one.factor, other)
        return left * right
    elif kind is theirs.ConstantKernel:
        return ours.Scaled(_positive(kernel.constant_value) ** p, ours.Constant())
    elif kind is theirs.WhiteKernel:
        return ours.Scaled(_positive(kernel.noise_level) ** p, ours.White())
    elif kind is theirs.RBF or (kind is theirs.Matern and kernel.nu == math.inf):
        return ours.RBF(0.5 * p, length_scale=kernel.length_scale)
    elif kind is theirs.RationalQuadratic:
        alpha, scale = _positive(kernel.alpha), _positive(kernel.length_scale)
        return ours.RationalQuadratic(0.5 * p, alpha * p, length_scale=scale)
    elif kind is theirs.ExpSineSquared:
        period, scale = _positive(kernel.periodicity), _positive(kernel.length_scale)
        return ours.Periodic(period, 2 * p / scale**2)
    elif kind is theirs.DotProduct and is_whole and np.size(kernel.sigma_0) == 1:
        return ours.Polynomial(int(p), 1.0, float(np.ravel(kernel.sigma_0)[0]) ** 2)
    elif is_whole and p <= _MAX_POWER:
        if kind is theirs.Sum:
            return reduce(mul, [_power(kernel.k1, 1) + _power(kernel.k2, 1)] * int(p))
        if kind is theirs.Matern and kernel.nu in (0.5, 1.5, 2.5):
            matern: ours.Kernel = ours.Matern(kernel.nu, length_scale=kernel.length_scale)
            return reduce(mul, [matern] * int(p))
    raise _NoEquivalent


def _positive(value: Any) -> float:
    if np.size(value) != 1 or not 0 < (number := float(np.ravel(value)[0])) < math.inf:
        raise _NoEquivalent
    return number


def describe_automatic(tree: KernelTree) -> Any:
    """A kernel that the core chose, in scikit-learn's classes. It is a sum of scaled leaves."""

    def bounds(value: Any) -> tuple[float, float]:
        return 1e-5 * float(np.min(value)), 1e5 * float(np.max(value))

    def term(kernel: Any) -> Any:
        factor, leaf = kernel.factor, kernel.kernel
        if isinstance(leaf, ours.White):
            return theirs.WhiteKernel(factor, bounds(factor))
        scale = leaf.length_scale
        amplitude = theirs.ConstantKernel(factor, bounds(factor))
        if isinstance(leaf, ours.Matern):
            return amplitude * theirs.Matern(scale, bounds(scale), leaf.nu)
        return amplitude * theirs.RBF(scale, bounds(scale))

    return reduce(add, (term(ours._from_tree(part)) for part in tree["sum"]))
