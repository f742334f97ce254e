"""Training rows that come a part at a time, and are turned into `Data` alike."""

from collections.abc import Callable, Iterable, Iterator
from typing import Any, NamedTuple, Protocol, TypeAlias

import numpy as np
from numpy.typing import NDArray
from sklearn.utils import column_or_1d

from ._input import (
    ClassWeight,
    Data,
    as_columns,
    as_float_rows,
    as_weights,
    check_labels,
    class_factors,
)
from ._types import Floats, MatrixLike

#: Some labels, and the weight of the rows that have each.
Tally: TypeAlias = tuple[NDArray[Any], Floats]


class Batches(NamedTuple):
    """Rows that are read again for each pass, in batches of about the bytes that are asked for."""

    batches: Callable[[int], Iterator[Data]]


class Cluster(Protocol):
    """Rows on other machines, each part of which runs `_native.reply`."""

    rows: int

    def share(self, basis: bytes) -> None:
        """Give every part the basis for the requests that follow."""

    def send(self, request: bytes) -> bytes:
        """The parts' replies, combined in their order by `_native.merge`."""


Parts: TypeAlias = Batches | Cluster


def tally(y: MatrixLike, sample_weight: Any) -> Tally | None:
    """The labels of one part, unless it is empty."""
    if not len(y):
        return None
    labels, codes = np.unique(column_or_1d(y), return_inverse=True)
    weights = None if sample_weight is None else as_weights(sample_weight, len(codes))
    return labels, np.bincount(codes, weights).astype(np.float64)


class Encoder(NamedTuple):
    """What all the parts must agree on: for a classifier, its classes and their weights."""

    classes: NDArray[Any] | None = None
    factors: Floats | None = None

    @classmethod
    def of(cls, tallies: Iterable[Tally | None], class_weight: ClassWeight) -> "Encoder":
        if not (found := [each for each in tallies if each is not None]):
            raise ValueError("there are no rows to fit")
        labels, totals = map(np.concatenate, zip(*found, strict=True))
        classes, codes = np.unique(labels, return_inverse=True)
        # Twice over, since labels that never repeat look like numbers to regress on.
        check_labels(np.tile(classes, 2))
        if class_weight is None:
            return cls(classes)
        data = Data(codes).labeled(classes, codes, class_weight)._replace(weights=totals)
        return cls(classes, class_factors(class_weight, classes, data))

    def __call__(self, X: MatrixLike, y: MatrixLike, sample_weight: Any) -> Data:
        """One part's data. If none of its rows has weight, it has no targets."""
        data = Data(as_float_rows(X)).weighted(sample_weight)
        if self.classes is None:
            data = data._replace(values=as_columns(y, "y"))
        else:
            codes = np.searchsorted(self.classes, column_or_1d(y))
            data = data.labeled(self.classes, codes, None)
            data = data.weighted(None if self.factors is None else self.factors[codes])
        return data if data.weights is None or data.weights.any() else Data(data.rows)
