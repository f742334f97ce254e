"""Kernel methods without the n × n wall, with scikit-learn's interface.

>>> import mercer
>>> corners, labels = [[0, 0], [0, 1], [1, 0], [1, 1]], ["same", "other", "other", "same"]
>>> mercer.KernelRidgeClassifier(alpha=0.01).fit(corners, labels).predict(corners).tolist()
['same', 'other', 'other', 'same']
"""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from . import _native

__version__ = _native.VERSION

# The public names are imported on first use, so that the command does not wait for scikit-learn.
if TYPE_CHECKING:
    from . import plot as plot
    from ._public import *  # noqa: F403
else:

    def __getattr__(name: str) -> Any:
        if name in ("dask", "kernels", "plot"):
            return import_module(f"mercer.{name}")
        if name == "__all__" or not name.startswith("_"):
            public = vars(import_module("mercer._public"))
            if name in public:
                return globals().setdefault(name, public[name])
        raise AttributeError(f"module 'mercer' has no attribute {name!r}")

    def __dir__() -> list[str]:
        return [*__getattr__("__all__"), "__version__"]
