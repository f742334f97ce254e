"""Kernels and distances that the user wrote in Python, which the core gets as matrices."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import Any

import numpy as np
from sklearn.metrics import pairwise_kernels
from sklearn.utils import assert_all_finite, gen_batches

from ._input import as_float_rows
from ._objects import are_objects
from ._resources import Resources
from ._types import Floats, Rows

#: The entries of one batch, unless the memory limit asks for fewer.
_BATCH = 2**20


@dataclass
class PairFunction:
    """A function that gives the (n, m) matrix of values between n rows and m rows."""

    function: Callable[..., Any]
    keywords: dict[str, Any]

    def matrix(self, X: Rows, Z: Rows, resources: Resources) -> tuple[Floats, Resources]:
        """The whole matrix, and the resources that it leaves."""
        if resources.gpu is not None:
            raise ValueError(
                "a callable cannot run on the GPU; use a built-in kernel, or device='cpu'"
            )
        n, m = X.shape[0], Z.shape[0]
        resources = resources.spend(8 * n * m, f"the callable's {n} × {m} matrix")
        values = self._evaluate(self.checked(X), _for_callable(Z))
        assert_all_finite(values, input_name="the callable's result")
        return values, resources

    def batches(self, X: Rows, Z: Rows, resources: Resources) -> Iterator[tuple[Floats, Resources]]:
        """The matrix some rows at a time, leaving room for the function's own temporaries."""
        Z = _for_callable(Z)
        entries = min(_BATCH, resources.budget() // 64)
        for batch in gen_batches(X.shape[0], max(entries // Z.shape[0], 1)):
            yield self.matrix(X[batch], Z, resources)

    @staticmethod
    def checked(X: Rows) -> Rows:
        """X as floats, if it is finite. The core never sees these rows, so it cannot tell."""
        if not are_objects(X):
            assert_all_finite(X, input_name="X")
        return _for_callable(X)

    def _evaluate(self, X: Rows, Z: Rows) -> Any:
        values = self.function(X, Z, **self.keywords)
        values = values.toarray() if hasattr(values, "toarray") else values
        if np.shape(values) != (shape := (X.shape[0], Z.shape[0])):
            raise ValueError(f"the callable must return shape {shape}, not {np.shape(values)}")
        return as_float_rows(values, "the callable's result")


class RowFunction(PairFunction):
    """A function of two rows, where scikit-learn would call it so."""

    def _evaluate(self, X: Rows, Z: Rows) -> Any:
        if are_objects(X):
            return np.array([[self.function(x, z, **self.keywords) for z in Z] for x in X], float)
        return pairwise_kernels(X, Z, metric=self.function, **self.keywords)


class KernelDistance(PairFunction):
    """√(k(x, x) − 2k(x, z) + k(z, z)) to the training rows z, for a kernel of two matrices."""

    def __init__(self, kernel: PairFunction, training: Rows) -> None:
        super().__init__(kernel.function, kernel.keywords)
        self._training_diagonal = self._diagonal(_for_callable(training))

    def _evaluate(self, X: Rows, Z: Rows) -> Any:
        squares = self._diagonal(X)[:, None] - 2 * super()._evaluate(X, Z) + self._training_diagonal
        return np.sqrt(np.maximum(squares, 0))

    def _diagonal(self, X: Rows) -> Floats:
        kernel = super()._evaluate
        blocks = (X[batch] for batch in gen_batches(X.shape[0], 64))
        return np.concatenate([kernel(block, block).diagonal() for block in blocks], dtype=float)


def _for_callable(X: Rows) -> Rows:
    return X if are_objects(X) else as_float_rows(X)
