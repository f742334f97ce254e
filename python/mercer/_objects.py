"""Samples that only a callable can compare, such as strings or graphs."""

from typing import Any

import numpy as np
from numpy.typing import NDArray
from scipy import sparse


def are_objects(X: Any) -> bool:
    """Whether X is what `as_objects` gives."""
    return isinstance(X, np.ndarray) and X.dtype == object and X.ndim == 1


def needs_objects(X: Any) -> bool:
    """Whether X holds samples that no matrix of numbers could."""
    if sparse.issparse(X):
        return False
    try:
        array = np.asarray(X)
        if array.ndim == 2 and array.dtype.kind in "OSU":
            array.astype(float)
    except (TypeError, ValueError):
        return True
    return array.ndim > 2 or (array.ndim == 1 and array.dtype.kind in "OSU")


def as_objects(X: Any) -> NDArray[np.object_]:
    """A vector with one item for each sample, whatever the items are."""
    if isinstance(X, str | bytes) or not hasattr(X, "__len__") or sparse.issparse(X) or not len(X):
        raise ValueError(f"X must be a list with at least one sample, not {X!r:.60}")
    return np.fromiter(np.asarray(X) if hasattr(X, "columns") else X, object, len(X))
