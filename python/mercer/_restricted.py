"""The base of the estimators that can take centres, and with them rows that are not in memory."""

from collections.abc import Callable, Iterable, Iterator
from itertools import repeat
from typing import Any

import numpy as np
from sklearn.base import is_classifier
from sklearn.utils.validation import check_consistent_length, validate_data

from ._expansion import FullExpansion
from ._input import Data
from ._mapped import is_large_map, row_bytes, slices
from ._native import Model
from ._parameters import integer
from ._parts import Batches, Encoder, Parts, Tally, tally
from ._resources import Resources
from ._types import MatrixLike

#: The labels that are counted at a time.
_TALLIED = 1 << 20


class Restrictable(FullExpansion):
    n_centers: int | None

    def _centers(self) -> int | None:
        return None if self.n_centers is None else integer("n_centers", self.n_centers, 1)

    def _problem(self, data: Data | Parts) -> tuple[str, Data | Parts, Resources]:
        if isinstance(data, Data):
            return self._kernel_problem(data)
        if (kernel := self._kernel_choice()).function:
            raise ValueError("a callable kernel needs rows that are in memory")
        return kernel.json, data, self._resources()

    def _parts(self, X: MatrixLike, y: Any, sample_weight: Any) -> Parts | None:
        """Begin a fit to rows that are not to be held whole, if these are such rows."""
        streams = self.n_centers is not None and self.kernel != "precomputed"
        if not (streams and y is not None and is_large_map(X, self._resources)):
            return None
        y, weights = np.asanyarray(y), np.asanyarray(sample_weight)
        check_consistent_length(X, y, weights if weights.ndim else None)

        def answers(rows: int) -> Iterator[tuple[Any, Any]]:
            each = slices(weights, rows) if weights.ndim else repeat(sample_weight)
            return zip(slices(y, rows), each, strict=False)

        def batches(size: int) -> Iterator[Data]:
            rows = max(size // row_bytes(X), 1)
            for part, rest in zip(slices(X, rows), answers(rows), strict=True):
                yield encoder(part, *rest)

        encoder = self._begin(X[:1], y.ndim, lambda: [tally(*part) for part in answers(_TALLIED)])
        return Batches(batches)

    def _begin(
        self, example: MatrixLike, y_axes: int, tallies: Callable[[], Iterable[Tally | None]]
    ) -> Encoder:
        """Learn what a fit in memory learns from its input: the columns, and any classes."""
        self._fitted = self._callable = None
        self._any_width = False
        validate_data(self, example, skip_check_array=True)
        if not is_classifier(self):
            self._flat = y_axes == 1
            return Encoder()
        encoder = Encoder.of(tallies(), self.class_weight)
        self.classes_ = encoder.classes
        return encoder

    @classmethod
    def _parameters_of(cls, model: Model) -> dict[str, Any]:
        centers = model.parameters.get("centers")
        return super()._parameters_of(model) | {"n_centers": int(centers) if centers else None}
