"""Models and rows as users have them: pipelines and searches, frames and sparse matrices."""

from collections import Counter
from collections.abc import Callable, Sequence
from typing import Any, TypeAlias

import narwhals.stable.v2 as nw
import numpy as np
from numpy.typing import ArrayLike, NDArray
from scipy import sparse
from sklearn.pipeline import Pipeline
from sklearn.utils import column_or_1d
from sklearn.utils.validation import check_is_fitted

from .._types import Floats, Indices, MatrixLike

#: A column's name, or its position.
Feature: TypeAlias = str | int

#: The maximum number of generated feature values in one call to a model.
_BATCH = 1 << 22


class Unwrapped:
    """The estimator at the end of a pipeline or search, and the steps that lead to it."""

    def __init__(self, model: Any) -> None:
        check_is_fitted(model)
        self.steps: list[Any] = []
        searches = []
        while isinstance(model, Pipeline) or hasattr(model, "best_estimator_"):
            if isinstance(model, Pipeline):
                self.steps += [step for _, step in model.steps[:-1] if hasattr(step, "transform")]
                model = model[-1]
            else:
                searches.append(model)
                model = model.best_estimator_
        self.estimator = model
        self.name = type(model).__name__
        #: The outermost search, or else the estimator, which may have tuned itself.
        self.search = [*searches, model][0]

    def transform(self, X: MatrixLike) -> MatrixLike:
        """X after the preprocessing steps."""
        for step in self.steps:
            X = step.transform(X)
        return X

    def feature_names(self) -> list[str] | None:
        """The names of the estimator's own features, if it or the steps know them."""
        names = getattr(self.estimator, "feature_names_in_", None)
        if names is None and all(hasattr(step, "get_feature_names_out") for step in self.steps):
            for step in self.steps:
                names = step.get_feature_names_out(getattr(step, "feature_names_in_", names))
        return None if names is None else list(map(str, names))


class Columns:
    """A few columns of X that a plot varies, while the others keep a typical value."""

    def __init__(self, X: MatrixLike, features: Sequence[Feature] | None, count: int) -> None:
        frame = nw.from_native(X, eager_only=True, pass_through=True)
        self._frame = frame if isinstance(frame, nw.DataFrame) else None
        self._array = dense(X) if self._frame is None else np.empty((0, 0))
        self._all: list[Any] = list(
            range(self._array.shape[1]) if self._frame is None else frame.columns
        )
        argument = "features=" if count > 1 else "feature="
        if features is None and len(self._all) != count:
            raise ValueError(f"X has {len(self._all)} columns; choose {count} with {argument}")
        self.positions = list(map(self._position, self._all if features is None else features))
        if len(self.positions) != count or len(set(self.positions)) != count:
            raise ValueError(f"{argument} takes {count} different columns, not {features!r}")
        names = [self._all[at] for at in self.positions]
        self.names = [name if isinstance(name, str) else f"feature {name}" for name in names]
        #: Of shape (n, count), with NaN for a missing value.
        self.values: Floats = np.column_stack(list(map(self._numbers, self.positions)))
        #: The note to add to a title if some columns are not drawn.
        self.caveat = "\nwith the other features at typical values" * (len(self._all) > count)

    def span(self, axis: int, steps: int) -> Floats:
        """Evenly spaced values over one column's range, with a small margin."""
        values = self.values[np.isfinite(self.values[:, axis]), axis]
        if not len(values):
            raise ValueError(f"{self.names[axis]} has no finite value to draw")
        margin = 0.06 * np.ptp(values) or 0.5
        return np.linspace(values.min() - margin, values.max() + margin, steps)

    def evaluate(self, function: Callable[[MatrixLike], Any], points: Floats) -> NDArray[Any]:
        """Call `function` on rows with `points` in the chosen columns and typical other values."""
        rows_at = self._filler()
        size = max(_BATCH // len(self._all), 1)
        batches = (points[start : start + size] for start in range(0, len(points), size))
        return np.concatenate([function(rows_at(batch)) for batch in batches])

    def _filler(self) -> Callable[[Floats], MatrixLike]:
        frame = self._frame
        if frame is None:
            typical = np.array([column[_typical(column)] for column in self._array.T])

            def array_at(points: Floats) -> MatrixLike:
                rows = np.tile(typical, (len(points), 1))
                rows[:, self.positions] = points
                return rows

            return array_at
        # Cells are copied from a typical row of each column, so that categories keep their type.
        cells = {name: frame.get_column(name) for name in self._all}
        sources = {name: _typical(_comparable(column)) for name, column in cells.items()}

        def frame_at(points: Floats) -> MatrixLike:
            columns: dict[Any, Any] = {
                name: nw.maybe_reset_index(column[np.full(len(points), sources[name])])
                for name, column in cells.items()
            }
            columns |= {self._all[at]: points[:, axis] for axis, at in enumerate(self.positions)}
            return nw.from_dict(columns, backend=frame.implementation).to_native()

        return frame_at

    def _position(self, feature: Feature) -> int:
        if feature in self._all:
            return self._all.index(feature)
        if isinstance(feature, int | np.integer) and 0 <= feature < len(self._all):
            return int(feature)
        raise ValueError(f"X has no column {feature!r}")

    def _numbers(self, position: int) -> Floats:
        if self._frame is None:
            return self._array[:, position]
        column = self._frame.get_column(self._all[position])
        if not column.dtype.is_numeric():
            raise ValueError(f"the column {column.name!r} is not numeric, so it cannot be an axis")
        return _comparable(column)


def dense(X: MatrixLike) -> Floats:
    array = np.asarray(X.toarray() if sparse.issparse(X) else X, np.float64)
    if array.ndim != 2:
        raise ValueError(f"X must have shape (rows, features), not {array.shape}")
    return array


def length(X: MatrixLike) -> int:
    return int(X.shape[0]) if hasattr(X, "shape") else len(X)


def take(X: MatrixLike, rows: Indices) -> Floats:
    """These rows of X, as a dense array."""
    return dense(X.tocsr()[rows] if sparse.issparse(X) else np.asarray(X)[rows])


def targets(y: ArrayLike, count: int) -> NDArray[Any]:
    values: NDArray[Any] = column_or_1d(y)
    if len(values) != count:
        raise ValueError(f"X has {count} rows, but y has {len(values)}")
    return values


def name_of(y: ArrayLike | None, otherwise: str) -> str:
    return str(getattr(y, "name", None) or otherwise)


def _comparable(column: nw.Series[Any]) -> NDArray[Any]:
    """Numbers with NaN where missing, or anything else as objects with None."""
    if column.dtype.is_numeric():
        return np.asarray(column.cast(nw.Float64).to_numpy(), np.float64)
    return np.where(column.is_null().to_numpy(), np.array(None), np.array(column.to_list(), object))


def _typical(cells: NDArray[Any]) -> int:
    """The position of the median number, or of the most common category."""
    if cells.dtype != object:
        return int(cells.argsort()[np.count_nonzero(~np.isnan(cells)) // 2])
    most_common = Counter(cell for cell in cells if cell is not None).most_common(1)
    return list(cells).index(most_common[0][0]) if most_common else 0
