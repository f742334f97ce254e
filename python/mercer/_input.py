"""From input as users have it to what the native module takes."""

from collections.abc import Mapping
from numbers import Real
from typing import Any, NamedTuple, TypeAlias

import numpy as np
from numpy.typing import ArrayLike, NDArray
from scipy import sparse
from sklearn.utils import check_array
from sklearn.utils.multiclass import check_classification_targets

from ._cuda import refuse_gpu_arrays
from ._parameters import choice, number
from ._types import Floats, MatrixLike, Rows

ClassWeight: TypeAlias = Mapping[Any, float] | str | None

#: The options of scikit-learn's checks that give floats. The core looks for NaN and infinity.
_FLOAT_ROWS: dict[str, Any] = {
    "accept_sparse": "csr",
    "dtype": [np.float64, np.float32],
    "order": "C",
    "ensure_all_finite": False,
}
#: The types of dense arrays that the core reads where they lie. Any other becomes the first.
_DENSE_TYPES = [np.dtype(code) for code in "df?" + np.typecodes["AllInteger"]]


def row_options(X: MatrixLike) -> dict[str, Any]:
    """The options of scikit-learn's checks that turn X into `Rows` with the least copying."""
    refuse_gpu_arrays(X)
    return _FLOAT_ROWS if sparse.issparse(X) else _FLOAT_ROWS | {"dtype": _DENSE_TYPES}


def is_ready(X: MatrixLike) -> bool:
    """Whether X is `Rows` already. scikit-learn's checks take longer than small work."""
    return type(X) is np.ndarray and X.ndim == 2 and X.size > 0 and X.dtype in _DENSE_TYPES


def are_ready(y: Any, count: int, multi_output: bool) -> bool:
    """Whether y is a target for `count` rows that scikit-learn's checks would pass unchanged."""
    if not (type(y) is np.ndarray and 1 <= y.ndim <= 1 + multi_output and len(y) == count):
        return False
    return _is_finite(y) or (y.dtype.kind == "U" and y.ndim == 1)


def _is_finite(values: Any) -> bool:
    """Whether these are an array of finite numbers, with at least one."""
    is_numeric = type(values) is np.ndarray and values.dtype.kind in "biuf" and values.size > 0
    return is_numeric and bool(np.isfinite(values).all())


def as_rows(X: MatrixLike, name: str = "X") -> Rows:
    return X if is_ready(X) else check_array(X, input_name=name, **row_options(X))


def as_float_rows(X: MatrixLike, name: str = "X") -> Rows:
    """Rows for Python code to compute with, where integers would overflow."""
    refuse_gpu_arrays(X)
    is_float = is_ready(X) and X.dtype.kind == "f"
    return X if is_float else check_array(X, input_name=name, **_FLOAT_ROWS)


def float_type(rows: Rows) -> type[np.floating[Any]]:
    """The type of the features that a transformer gives for these rows."""
    return np.float32 if rows.dtype == np.float32 else np.float64


def as_columns(values: MatrixLike, name: str) -> Floats:
    """A vector or a matrix, as a dense float64 matrix."""
    array = _as_floats(values.toarray() if hasattr(values, "toarray") else values, name)
    return array.reshape(len(array), -1)


def as_weights(sample_weight: ArrayLike, count: int) -> Floats:
    if isinstance(sample_weight, Real):
        sample_weight = np.full(count, sample_weight)
    weights = _as_floats(sample_weight, "sample_weight")
    if weights.shape != (count,):
        raise ValueError(f"sample_weight must have shape ({count},), not {weights.shape}")
    return weights


def _as_floats(values: Any, name: str) -> Floats:
    if _is_finite(values) and values.ndim in (1, 2) and values.itemsize <= 8:
        return np.asarray(values, np.float64)
    refuse_gpu_arrays(values)
    array: Floats = check_array(values, ensure_2d=False, dtype=np.float64, input_name=name)
    return array


def encode_labels(y: NDArray[Any]) -> tuple[NDArray[Any], NDArray[np.intp]]:
    """The classes, and each row's position among them."""
    # scikit-learn's check takes longer than a small fit, and has nothing to say of whole numbers
    # or text that repeat.
    if y.dtype.kind in "biufU":
        classes, codes = np.unique(y, return_inverse=True)
        numbers = map(float, classes) if y.dtype.kind == "f" else ()
        is_whole = all(each.is_integer() and abs(each) < 2**53 for each in numbers)
        if is_whole and 2 * len(classes) <= len(y):
            return classes, codes
    check_labels(y)
    return np.unique(y, return_inverse=True)


def check_labels(y: NDArray[Any]) -> None:
    # scikit-learn's check does not recognize numbers that are held as objects.
    check_classification_targets(np.array(y.tolist()) if y.dtype == object else y)


class Data(NamedTuple):
    """Training rows, with numbers to regress on or labels to classify, and weights."""

    rows: Rows
    values: Floats | None = None
    #: The classes as the core names them, and each row's position among them.
    labels: tuple[dict[str, list[Any]], NDArray[np.uintp]] | None = None
    weights: Floats | None = None
    #: Whether every class is to weigh the same.
    balanced: bool = False

    def weighted(self, sample_weight: ArrayLike | None) -> "Data":
        if sample_weight is None:
            return self
        weights = as_weights(sample_weight, self.rows.shape[0])
        return self._replace(weights=weights if self.weights is None else weights * self.weights)

    def labeled(
        self, classes: NDArray[Any], codes: NDArray[Any], class_weight: ClassWeight
    ) -> "Data":
        """These rows with row i in `classes[codes[i]]`, weighted by its class."""
        data = self._replace(labels=(_describe_classes(classes), codes.astype(np.uintp)))
        if class_weight is None:
            return data
        if not isinstance(class_weight, Mapping):
            choice("class_weight", class_weight, ["balanced"])
            return data._replace(balanced=True)
        return data.weighted(class_factors(class_weight, classes, data)[codes])


def class_factors(class_weight: ClassWeight, classes: NDArray[Any], data: Data) -> Floats:
    """What the weights of each class's rows are multiplied by."""
    if data.balanced and data.labels:
        totals = np.bincount(data.labels[1].astype(np.intp), data.weights)
        share = totals.sum() / max(np.count_nonzero(totals), 1)
        return np.array([share / total if total else 0.0 for total in totals])
    names, given = classes.tolist(), class_weight if isinstance(class_weight, Mapping) else {}
    # A fold may lack a class, so an unknown key is a mistake only if some class has no weight.
    if (unknown := given.keys() - names) and set(names) - given.keys():
        raise ValueError(f"class_weight has {list(unknown)}, but the classes are {names}")
    return np.array([number("class_weight", given.get(name, 1), 0) for name in names])


def _describe_classes(classes: NDArray[Any]) -> dict[str, list[Any]]:
    """The names that Rust and the command line know the classes by."""
    names = classes.tolist()
    if all(type(name) is int and abs(name) < 2**63 for name in names):
        return {"integers": names}
    if classes.dtype.kind == "f":
        return {"numbers": [float(name) for name in names]}
    return {"texts": [str(name) for name in classes]}
