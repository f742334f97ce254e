"""What `kernel=` takes: a name, `"precomputed"`, a kernel object or a callable.

A kernel object is Mercer's or scikit-learn's. One that the engine lacks runs as a callable.
"""

from collections.abc import Callable
from typing import Any, NamedTuple, TypeAlias

from . import kernels
from ._callables import PairFunction, RowFunction
from ._parameters import choice
from ._sklearn_kernels import translate
from ._types import KernelTree

KernelLike: TypeAlias = str | kernels.Kernel | Callable[..., Any]

PRECOMPUTED = {"leaf": {"name": "precomputed"}}
_NAMED: dict[str, type[kernels.Kernel]] = {
    # The others have parameters that no estimator takes, or are of use only within a sum.
    name: kind
    for name, kind in (kernels._BY_NAME | {"poly": kernels._BY_NAME["polynomial"]}).items()
    if name not in ("rational_quadratic", "periodic", "constant", "white")
}


class KernelChoice(NamedTuple):
    """The kernel that the core gets, and the callable, if any, that computes its values."""

    tree: KernelTree
    function: PairFunction | None = None

    @classmethod
    def of(
        cls,
        kernel: KernelLike,
        keywords: dict[str, Any] | None = None,
        *,
        two_rows: bool = False,
        **parameters: Any,
    ) -> "KernelChoice":
        """A callable gets the `keywords`, and a name those of the `parameters` that it has."""
        if isinstance(kernel, kernels.Kernel):
            return cls(kernel._tree())
        if not keywords and (tree := translate(kernel)):
            return cls(tree)
        if callable(kernel):
            kind = RowFunction if two_rows else PairFunction
            return cls(PRECOMPUTED, kind(kernel, keywords or {}))
        if choice("kernel", kernel, [*_NAMED, "precomputed"]) == "precomputed":
            return cls(PRECOMPUTED)
        if parameters.get("gamma") is None:
            # scikit-learn's defaults.
            parameters["gamma"] = 1.0 if kernel == "chi2" else "auto"
        own = parameters_of(kernel) & parameters.keys()
        return cls(_NAMED[kernel](**{name: parameters[name] for name in own})._tree())


def parameters_of(kernel: KernelLike) -> set[str]:
    """The parameters of the kernel with this name. Other kernels carry their own."""
    is_named = isinstance(kernel, str) and kernel in _NAMED
    return set(vars(_NAMED[str(kernel)]())) if is_named else set()


def argument_for(tree: KernelTree) -> KernelLike:
    """The `kernel=` that stands for a fitted model's kernel."""
    return "precomputed" if tree == PRECOMPUTED else kernels._from_tree(tree)
