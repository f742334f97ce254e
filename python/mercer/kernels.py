"""Kernels as objects, which add, multiply, and take a length scale for each feature.

Pass one as any estimator's `kernel`, where it overrides `gamma`, `degree` and `coef0`. A search
reaches its parameters as `kernel__gamma`, or within a sum as `kernel__k1__gamma`.

`gamma` is a number, `"auto"` for 1/d, or `"scale"` for 1/(d · the variance of the training rows).
`length_scale` is one number or one for each feature, and divides the features. It is keyword-only:
unlike in scikit-learn, the first argument of `RBF` is γ, and that of `Matern` is ν.

>>> kernel = 2 * RBF(length_scale=[1, 5]) + Linear()
>>> kernel
2 * RBF(length_scale=[1, 5]) + Linear()
>>> kernel([[0, 0], [1, 5]]).round(3)
array([[ 2.   ,  0.736],
       [ 0.736, 28.   ]])
"""

from __future__ import annotations

import re
from abc import ABC, abstractmethod
from dataclasses import dataclass, field
from functools import reduce
from numbers import Real
from typing import Any

import numpy as np
from numpy.typing import ArrayLike
from sklearn.base import BaseEstimator

from . import _native, _parameters
from ._input import as_rows
from ._resources import Resources
from ._types import Floats, KernelTree, MatrixLike

__all__ = [
    "RBF",
    "Chi2",
    "Constant",
    "Cosine",
    "Kernel",
    "Laplacian",
    "Linear",
    "Matern",
    "Periodic",
    "Polynomial",
    "Product",
    "RationalQuadratic",
    "Scaled",
    "Sigmoid",
    "Sum",
    "Tanimoto",
    "White",
]

_SMOOTHNESS = {0.5: "half", 1.5: "three_halves", 2.5: "five_halves"}
#: The core's limits, which must hold before a kernel is written out for it.
_MAX_DEPTH, _MAX_LEAVES = 32, 128


class Kernel(BaseEstimator, ABC):
    """A kernel k(x, z). Its parameters are checked when it is used."""

    def __call__(self, X: MatrixLike, Z: MatrixLike | None = None) -> Floats:
        """The (n, m) matrix of k between the n rows of X and the m rows of Z, or of X again."""
        X = as_rows(X)
        Z = X if Z is None else as_rows(Z, "Z")
        return _native.kernel_matrix(self._tree(), X, Z, Resources.of())

    def __add__(self, other: Kernel) -> Kernel:
        return Sum(self, other) if isinstance(other, Kernel) else NotImplemented

    def __mul__(self, other: Kernel | float) -> Kernel:
        if isinstance(other, Kernel):
            return Product(self, other)
        return Scaled(other, self) if isinstance(other, Real) else NotImplemented

    __rmul__ = __mul__

    def __eq__(self, other: Any) -> bool:
        if type(other) is not type(self):
            return False
        return all(np.array_equal(value, vars(other)[name]) for name, value in vars(self).items())

    @abstractmethod
    def _tree(self) -> KernelTree:
        """The checked kernel, as the core and the model file describe it."""


@dataclass(eq=False, repr=False)
class _Named(Kernel):
    """A kernel that the core knows by its class's name."""

    length_scale: ArrayLike | None = field(default=None, kw_only=True)

    def _tree(self) -> KernelTree:
        name = next(name for name, kind in _BY_NAME.items() if isinstance(self, kind))
        leaf: dict[str, Any] = {"name": name}
        if isinstance(self, Periodic):
            leaf["gamma"] = _parameters.number("gamma", self.gamma, 0)
        elif hasattr(self, "gamma"):
            leaf["gamma"] = _parameters.gamma(self.gamma)
        for own in ("coef0", "alpha", "period"):
            if hasattr(self, own):
                leaf[own] = _parameters.number(own, getattr(self, own))
        if hasattr(self, "degree"):
            leaf["degree"] = _parameters.integer("degree", self.degree, 0)
        if hasattr(self, "nu"):
            if _parameters.number("nu", self.nu) not in _SMOOTHNESS:
                raise ValueError(f"nu={self.nu!r} is not supported; the choices are 0.5, 1.5, 2.5")
            leaf["smoothness"] = _SMOOTHNESS[self.nu]
        if self.length_scale is not None:
            leaf["length_scales"] = [_parameters.numbers("length_scale", self.length_scale)]
        return {"leaf": leaf}


class Linear(_Named):
    """⟨x, z⟩."""


@dataclass(eq=False, repr=False)
class Polynomial(_Named):
    """(γ⟨x, z⟩ + coef0)^degree."""

    degree: int = 3
    gamma: float | str = 1.0
    coef0: float = 1.0


@dataclass(eq=False, repr=False)
class RBF(_Named):
    """exp(−γ‖x − z‖²), the Gaussian kernel. The default γ is that of σ = 1."""

    gamma: float | str = 0.5

    @classmethod
    def from_sigma(cls, sigma: float) -> RBF:
        """The kernel of width σ, which has γ = 1/(2σ²)."""
        if _parameters.number("sigma", sigma) <= 0:
            raise ValueError(f"sigma must be positive, not {sigma!r}")
        return cls(0.5 / sigma**2)


@dataclass(eq=False, repr=False)
class Laplacian(_Named):
    """exp(−γ‖x − z‖₁)."""

    gamma: float | str = 1.0


@dataclass(eq=False, repr=False)
class Matern(_Named):
    """e⁻ʳ, (1 + r)e⁻ʳ or (1 + r + r²/3)e⁻ʳ for ν = 0.5, 1.5 or 2.5, with r = √(2ν)‖x − z‖/σ.

    γ = 1/(2σ²) as in `RBF`. With the default γ, this is the `Matern` of scikit-learn's Gaussian
    processes for the same `nu` and `length_scale`.
    """

    nu: float = 1.5
    gamma: float | str = 0.5


class Cosine(_Named):
    """⟨x, z⟩ / (‖x‖‖z‖), and 0 for a zero row."""


@dataclass(eq=False, repr=False)
class Sigmoid(_Named):
    """tanh(γ⟨x, z⟩ + coef0). It is not positive semi-definite."""

    gamma: float | str = 1.0
    coef0: float = 1.0


@dataclass(eq=False, repr=False)
class Chi2(_Named):
    """exp(−γ Σ (xᵢ − zᵢ)² / (xᵢ + zᵢ)), for histograms and other rows with no negative entry."""

    gamma: float | str = 1.0


class Tanimoto(_Named):
    """⟨x, z⟩ / (‖x‖² + ‖z‖² − ⟨x, z⟩), and 0 for a zero row. On bits it is the Jaccard index."""


@dataclass(eq=False, repr=False)
class RationalQuadratic(_Named):
    """(1 + γ‖x − z‖²/α)^−α, a mixture of Gaussian kernels that approaches `RBF` as α grows."""

    gamma: float | str = 0.5
    alpha: float = 1.0


@dataclass(eq=False, repr=False)
class Periodic(_Named):
    """exp(−γ sin²(π‖x − z‖/period)). It is sure to be a Mercer kernel only on one feature."""

    period: float = 1.0
    gamma: float = 2.0


class Constant(_Named):
    """1."""


class White(_Named):
    """Noise of variance 1 on each observation of a Gaussian process. Elsewhere it is 0."""


@dataclass(eq=False, repr=False)
class Sum(Kernel):
    """k₁(x, z) + k₂(x, z), written `k1 + k2`."""

    k1: Kernel
    k2: Kernel

    def _tree(self) -> KernelTree:
        _check_size(self)
        return _join("sum", self.k1, self.k2)

    def __repr__(self) -> str:
        return f"{self.k1!r} + {self.k2!r}"


@dataclass(eq=False, repr=False)
class Product(Kernel):
    """k₁(x, z) · k₂(x, z), written `k1 * k2`."""

    k1: Kernel
    k2: Kernel

    def _tree(self) -> KernelTree:
        _check_size(self)
        return _join("product", self.k1, self.k2)

    def __repr__(self) -> str:
        return f"{_as_factor(self.k1)} * {_as_factor(self.k2)}"


@dataclass(eq=False, repr=False)
class Scaled(Kernel):
    """A positive multiple of a kernel, written `factor * kernel`."""

    factor: float
    kernel: Kernel

    def _tree(self) -> KernelTree:
        _check_size(self)
        return {"scaled": [_parameters.number("factor", self.factor), self.kernel._tree()]}

    def __repr__(self) -> str:
        return f"{self.factor} * {_as_factor(self.kernel)}"


_BY_NAME: dict[str, type[_Named]] = {
    re.sub("(?<=[a-z])(?=[A-Z])", "_", kind.__name__).lower(): kind
    for kind in _Named.__subclasses__()
}


def _check_size(kernel: Kernel) -> None:
    """Check the limits without recursion, and stop early: each `k = k * k` doubles a kernel."""
    pending, leaves = [(kernel, 0)], 1
    while pending:
        kernel, depth = pending.pop()
        if isinstance(kernel, Scaled):
            pending.append((kernel.kernel, depth + 1))
        elif isinstance(kernel, Sum | Product):
            leaves += 1
            pending += [(k, depth + (type(k) is not type(kernel))) for k in (kernel.k1, kernel.k2)]
        if depth > _MAX_DEPTH:
            raise ValueError(f"a kernel may be nested at most {_MAX_DEPTH} deep")
        if leaves > _MAX_LEAVES:
            raise ValueError(f"a kernel may combine at most {_MAX_LEAVES} named kernels")


def _join(operation: str, *kernels: Kernel) -> KernelTree:
    """One flat sum or product, since the core limits how deep a kernel nests."""
    trees = [kernel._tree() for kernel in kernels]
    return {operation: [part for tree in trees for part in tree.get(operation, [tree])]}


def _as_factor(kernel: Kernel) -> str:
    return f"({kernel!r})" if isinstance(kernel, Sum) else repr(kernel)


def _from_tree(tree: KernelTree) -> Kernel:
    """The inverse of `Kernel._tree`."""
    ((operation, body),) = tree.items()
    if operation == "scaled":
        return Scaled(body[0], _from_tree(body[1]))
    if operation != "leaf":
        return reduce(Sum if operation == "sum" else Product, map(_from_tree, body))
    parameters = dict(body)
    if smoothness := parameters.pop("smoothness", None):
        parameters["nu"] = next(nu for nu, name in _SMOOTHNESS.items() if name == smoothness)
    if scales := parameters.pop("length_scales", None):
        parameters["length_scale"] = np.squeeze(reduce(np.multiply, scales)).tolist()
    return _BY_NAME[parameters.pop("name")](**parameters)
