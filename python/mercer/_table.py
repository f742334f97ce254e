"""Queries for a model that was trained on a table, with its categories and gaps."""

import warnings

import narwhals.stable.v2 as nw
import numpy as np

from ._input import as_columns
from ._native import Model
from ._types import Floats, MatrixLike, Rows


def encode_table(model: Model, X: MatrixLike) -> Rows:
    """A frame's columns are found by name, and an array's are matched by position."""
    frame = nw.from_native(X, eager_only=True, pass_through=True)
    names = None
    columns: list[Floats | list[str | None]]
    if isinstance(frame, nw.DataFrame):
        columns = [_cells(frame.get_column(name)) for name in frame.columns]
        if all(isinstance(name, str) for name in frame.columns):
            names = frame.columns
    else:
        columns = list(as_columns(X, "X").T)
    rows, remarks = model.encode(names, columns)
    for remark in remarks:
        warnings.warn(remark, UserWarning, stacklevel=5)
    return rows


def _cells(series: nw.Series[MatrixLike]) -> Floats | list[str | None]:
    if series.dtype.is_numeric():
        return np.asarray(series.cast(nw.Float64).to_numpy(), np.float64)
    gaps = series.is_null().to_list()
    return [None if gap else str(cell) for cell, gap in zip(series.to_list(), gaps, strict=True)]
