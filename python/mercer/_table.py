"""Converts data frames, arrays of objects and lists of rows to the core's typed table.

This module only passes on the types that the source has. The core infers the type of text.
"""

import datetime as dt
import warnings
from collections.abc import Iterable, Sequence
from decimal import Decimal
from numbers import Integral, Real
from typing import Any, Literal, NamedTuple, TypeAlias

import narwhals.stable.v2 as nw
import numpy as np
from narwhals.dependencies import is_pandas_dataframe, is_polars_dataframe
from numpy.typing import NDArray
from scipy import sparse
from sklearn.utils import check_array

from . import _native
from ._cuda import refuse_gpu_arrays
from ._native import Model
from ._parameters import choice
from ._resources import Resources
from ._types import Floats, MatrixLike, Rows

#: A column's type and its cells. Numbers, and datetimes and durations in seconds, are float64 with
#: NaN for a missing value. The last two types are lists of None, bool, int, float or str.
Column: TypeAlias = tuple[
    Literal["numbers", "booleans", "datetimes", "durations", "categories", "objects"], Any
]

_PLAIN_TYPES = frozenset({type(None), bool, int, float, str})
_TEXT_AND_TIME_TYPES = (str, bytes, dt.date, dt.time, dt.timedelta, np.datetime64, np.timedelta64)
#: The types of pandas' `NA` and `NaT`, which are recognized without importing pandas.
_NULL_TYPE_NAMES = ("NAType", "NaTType")
#: Up to this many rows, converting all of a frame's cells is quicker than visiting each column.
_FEW_ROWS = 16


class Frame(NamedTuple):
    """A table's columns, their names if it has any, and how to read them."""

    names: list[str] | None
    columns: list[Column]
    shape: tuple[int, int]
    date_order: str | None = None
    #: The columns, by name or position, that training takes as they are.
    as_is: Sequence[str | int] = ()
    #: Whether a first column that counts the rows is dropped, as in a file with no header.
    starts_without_header: bool = False

    @classmethod
    def of(
        cls, X: MatrixLike, date_order: str | None = None, as_is: Iterable[str | int] | None = None
    ) -> "Frame":
        """The table in a data frame, an array or a list of rows."""
        options = _checked_order(date_order), _checked_columns(as_is)
        if is_frame(X):
            frame = nw.from_native(X, eager_only=True)
            columns = [_series_column(frame.get_column(name)) for name in frame.columns]
            names = _names(frame.columns)
            return cls(names, columns, frame.shape, *options, names is None)
        if (array := mixed_array(X)) is not None:
            return cls(None, list(map(_array_column, array.T)), array.shape, *options, True)
        refuse_gpu_arrays(X)
        X = X.toarray() if sparse.issparse(X) else X
        array = check_array(X, dtype=np.float64, ensure_all_finite="allow-nan", input_name="X")
        return cls(None, [("numbers", column) for column in array.T], array.shape, *options)

    @classmethod
    def of_queries(cls, X: MatrixLike, date_order: str | None) -> "Frame":
        """The same for a fitted model, which knows the types and so needs only the cells."""
        is_pandas = is_pandas_dataframe(X)
        if not (is_pandas or is_polars_dataframe(X)) or not 0 < len(X) <= _FEW_ROWS:
            return cls.of(X, date_order)
        if not is_pandas:
            rows = X.rows()
        elif len(X) == 1:
            # For a single row, this is several times quicker than `to_numpy`.
            rows = [X.iloc[0].tolist()]
        else:
            rows = X.to_numpy(object).tolist()
        cells = zip(*rows, strict=True)
        columns: list[Column] = [("objects", _plain_cells(column)) for column in cells]
        names = _names(X.columns.tolist() if is_pandas else X.columns)
        return cls(names, columns, X.shape, _checked_order(date_order))

    @classmethod
    def verbatim(cls, X: MatrixLike) -> "Frame":
        """The table as a model in format 1 expects it: whatever is not a number is its `str`."""
        if not is_frame(X):
            try:
                return cls.of(X if sparse.issparse(X) else np.asarray(X, np.float64))
            except (TypeError, ValueError):
                return cls.of(X)
        frame = nw.from_native(X, eager_only=True)
        columns = [_verbatim_column(frame.get_column(name)) for name in frame.columns]
        return cls(_names(frame.columns), columns, frame.shape)


def is_frame(X: MatrixLike) -> bool:
    return isinstance(nw.from_native(X, eager_only=True, pass_through=True), nw.DataFrame)


def mixed_array(X: MatrixLike) -> NDArray[Any] | None:
    """X as a two-dimensional array, if it is an array or a list of rows with more than numbers."""
    if not isinstance(X, np.ndarray | list | tuple):
        return None
    array = np.asarray(X)
    if array.ndim != 2 or not _has_more_than_numbers(array):
        return None
    # NumPy would turn the numbers in a list into text.
    return array if isinstance(X, np.ndarray) else np.array(X, object)


def encode_table(
    model: Model, X: MatrixLike, resources: Resources, date_order: str | None = None
) -> Rows:
    """A frame's columns are found by name, and an array's are matched by position."""
    frame = Frame.verbatim(X) if model.has_verbatim_categories else Frame.of_queries(X, date_order)
    rows, remarks = model.encode(frame, resources)
    relay(remarks, stacklevel=5)
    return rows


def target_values(y: Any) -> Any:
    """A regression target, with any text such as `8.90%` read as numbers."""
    if y is None or sparse.issparse(y):
        return y
    refuse_gpu_arrays(y)
    array = np.asarray(y)
    if array.dtype.kind not in "OU" or array.ndim not in (1, 2):
        return y
    if not any(isinstance(cell, str) for cell in array.flat):
        return y
    columns = list(map(_array_column, array.reshape(len(array), -1).T))
    names = ["y"] if array.ndim == 1 else [f"y[:, {j}]" for j in range(len(columns))]
    frame = Frame(names, columns, (len(array), len(columns)))
    values = [_native.column_numbers(frame, j) for j in range(len(columns))]
    return np.column_stack(values).reshape(array.shape)


def ends_in_totals(X: MatrixLike, y: Any) -> bool:
    """Whether X is a table whose last row, with that of y, holds totals. If so, it warns."""
    if y is None or sparse.issparse(y) or not (is_frame(X) or mixed_array(X) is not None):
        return False
    try:
        frame, targets = Frame.of(X), np.asarray(y)
        targets = targets.reshape(frame.shape[0], -1)
        columns = [*frame.columns, *map(_array_column, targets.T)]
        found, remark = _native.ends_in_totals(Frame(None, columns, (len(targets), len(columns))))
    except ValueError:
        # The usual checks follow, and describe invalid input better.
        return False
    relay([remark] if remark else [], stacklevel=4)
    return found


def without_last_row(values: Any) -> Any:
    """A table or a sequence without its last row. A scalar, a name or None stays as it is."""
    if values is None or np.isscalar(values):
        return values
    return getattr(values, "iloc", values)[:-1]


def time_values(X: MatrixLike, time: Any, date_order: str | None) -> Floats:
    """Numbers that put the rows in the order of `time`, a column's name or an array.

    Datetimes and durations are in seconds, and a missing value is NaN.
    """
    name = "time"
    if isinstance(time, str):
        frame = nw.from_native(X, eager_only=True) if is_frame(X) else None
        if frame is None or time not in frame.columns:
            raise ValueError(f"time={time!r} must name a column of a data frame X")
        name, time = time, frame.get_column(time)
    series = nw.from_native(time, series_only=True, pass_through=True)
    if isinstance(series, nw.Series):
        column = _series_column(series)
    elif (array := np.asarray(time)).ndim == 1:
        column = _array_column(array)
    else:
        raise ValueError(f"time must be a column's name or have shape (n,), not {array.shape}")
    shape = (len(column[1]), 1)
    return _native.column_ordering(Frame([name], [column], shape, _checked_order(date_order)), 0)


def relay(remarks: Iterable[str], stacklevel: int) -> None:
    for remark in remarks:
        warnings.warn(remark, UserWarning, stacklevel=stacklevel + 1)


def _checked_order(date_order: str | None) -> str | None:
    return None if date_order is None else choice("date_order", date_order, ["dmy", "mdy", "ymd"])


def _checked_columns(as_is: Any) -> list[str | int]:
    if as_is is None:
        return []
    columns = list(as_is) if isinstance(as_is, Iterable) and not isinstance(as_is, str) else [as_is]
    for column in columns:
        is_position = isinstance(column, Integral) and not isinstance(column, bool)
        if not (isinstance(column, str) or (is_position and column >= 0)):
            raise ValueError(f"as_is must list columns by name or position, not {as_is!r}")
    return [column if isinstance(column, str) else int(column) for column in columns]


def _names(labels: list[Any]) -> list[str] | None:
    return labels if all(isinstance(label, str) for label in labels) else None


def _has_more_than_numbers(array: NDArray[Any]) -> bool:
    if array.dtype != object:
        return array.size > 0 and array.dtype.kind in "USTMm"
    return any(
        issubclass(kind, _TEXT_AND_TIME_TYPES) or kind.__name__ in _NULL_TYPE_NAMES
        for kind in set(map(type, array.flat))
    )


def _series_column(series: nw.Series[Any]) -> Column:
    dtype = series.dtype
    if dtype.is_numeric():
        return "numbers", np.asarray(series.cast(nw.Float64).to_numpy(), np.float64)
    if dtype in (nw.Categorical, nw.Enum):
        return "categories", _series_cells(series)
    if dtype in (nw.Boolean, nw.Date, nw.Datetime, nw.Duration):
        # Datetimes with a time zone come out in UTC.
        return _array_column(series.to_numpy())
    return "objects", _series_cells(series)


def _series_cells(series: nw.Series[Any]) -> list[Any]:
    """Equal texts share one object, since Arrow makes a new one for every cell."""
    texts: dict[str, str] = {}
    cells = _plain_cells(series.to_list())
    return [texts.setdefault(cell, cell) if type(cell) is str else cell for cell in cells]


def _array_column(values: NDArray[Any]) -> Column:
    match values.dtype.kind:
        case "b":
            return "booleans", values
        case "i" | "u" | "f":
            return "numbers", np.asarray(values, np.float64)
        case "M":
            return "datetimes", _seconds(values)
        case "m":
            return "durations", _seconds(values)
    return "objects", _plain_cells(values.tolist())


def _seconds(values: NDArray[Any]) -> Floats:
    """Datetimes since 1970, or durations, with the same bits whatever their resolution."""
    whole = values.astype(f"{values.dtype.kind}8[s]")
    fraction = (
        values.astype(np.promote_types(values.dtype, whole.dtype)) - whole
    ) / np.timedelta64(1, "s")
    seconds: Floats = whole.astype(np.int64) + fraction
    return seconds


def _plain_cells(cells: Iterable[Any]) -> list[Any]:
    return [cell if type(cell) in _PLAIN_TYPES else _plain_cell(cell) for cell in cells]


def _plain_cell(cell: Any) -> bool | int | float | str | None:
    """The cell as a built-in value. Dates and durations become text that the core reads."""
    if type(cell).__name__ in _NULL_TYPE_NAMES:
        return None
    if isinstance(cell, np.datetime64 | np.timedelta64):
        return None if np.isnat(cell) else str(cell.astype(f"{cell.dtype.kind}8[us]").item())
    if isinstance(cell, np.bool_):
        return bool(cell)
    if isinstance(cell, Integral):
        return int(cell)
    if isinstance(cell, Real | Decimal):
        return float(cell)
    return cell.decode(errors="backslashreplace") if isinstance(cell, bytes) else str(cell)


def _verbatim_column(series: nw.Series[Any]) -> Column:
    if series.dtype.is_numeric():
        return _series_column(series)
    nulls = series.is_null().to_list()
    cells = [None if null else cell for cell, null in zip(series.to_list(), nulls, strict=True)]
    # pandas holds a database's decimals, and numbers beside None, as objects.
    kinds: set[type] = set(map(type, cells)) - {type(None)}
    is_numeric = bool not in kinds and all(issubclass(kind, Real | Decimal) for kind in kinds)
    if series.dtype == nw.Object and is_numeric:
        return "numbers", np.array(cells, np.float64)
    return "categories", [None if cell is None else str(cell) for cell in cells]
