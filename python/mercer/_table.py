"""Tables, with their categories and missing values, for training and as queries."""

import warnings
from collections.abc import Iterable
from decimal import Decimal
from numbers import Real
from typing import NamedTuple

import narwhals.stable.v2 as nw
import numpy as np
from scipy import sparse
from sklearn.utils import check_array

from ._native import Model
from ._types import Floats, MatrixLike, Rows


class Frame(NamedTuple):
    """Columns of numbers with NaN for a missing value, or of text with None."""

    names: list[str] | None
    cells: list[Floats | list[str | None]]
    shape: tuple[int, int]

    @classmethod
    def of(cls, X: MatrixLike) -> "Frame":
        if not is_frame(X):
            X = X.toarray() if sparse.issparse(X) else X
            array = check_array(X, dtype=np.float64, ensure_all_finite="allow-nan", input_name="X")
            return cls(None, list(array.T), array.shape)
        frame = nw.from_native(X, eager_only=True)
        is_named = all(isinstance(name, str) for name in frame.columns)
        cells = [_cells(frame.get_column(name)) for name in frame.columns]
        return cls(frame.columns if is_named else None, cells, frame.shape)


def is_frame(X: MatrixLike) -> bool:
    return isinstance(nw.from_native(X, eager_only=True, pass_through=True), nw.DataFrame)


def encode_table(model: Model, X: MatrixLike) -> Rows:
    """A frame's columns are found by name, and an array's are matched by position."""
    rows, remarks = model.encode(Frame.of(X))
    relay(remarks, stacklevel=5)
    return rows


def relay(remarks: Iterable[str], stacklevel: int) -> None:
    for remark in remarks:
        warnings.warn(remark, UserWarning, stacklevel=stacklevel + 1)


def _cells(series: nw.Series[MatrixLike]) -> Floats | list[str | None]:
    if series.dtype.is_numeric():
        return np.asarray(series.cast(nw.Float64).to_numpy(), np.float64)
    nulls = series.is_null().to_list()
    cells = [None if null else cell for cell, null in zip(series.to_list(), nulls, strict=True)]
    # pandas holds a database's decimals, and numbers beside None, as objects.
    kinds: set[type] = set(map(type, cells)) - {type(None)}
    is_numeric = bool not in kinds and all(issubclass(kind, Real | Decimal) for kind in kinds)
    if series.dtype == nw.Object and is_numeric:
        return np.array(cells, np.float64)
    return [None if cell is None else str(cell) for cell in cells]
