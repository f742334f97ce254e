"""NumPy memory maps, read a slice at a time so that their pages do not pile up in memory."""

import mmap
from collections.abc import Callable, Iterator
from typing import Any

import numpy as np

from ._resources import Resources

_SLICE_BYTES = 1 << 24


def row_bytes(X: Any) -> int:
    """The size of a row once it has been converted."""
    return int(X.shape[1]) * (4 if X.dtype == np.float32 else 8)


def is_large_map(X: Any, resources: Callable[[], Resources]) -> bool:
    """Whether X is a memory map that would take a good share of the memory limit.

    Smaller ones, such as those that joblib passes to its workers, are quicker held whole.
    """
    if not (isinstance(X, np.memmap) and X.ndim == 2):
        return False
    return len(X) * row_bytes(X) > resources().budget() // 4


def slices(array: Any, rows: int | None = None) -> Iterator[Any]:
    """An array's rows in turn, with each slice's pages given back when the next is asked for."""
    rows = rows or max(_SLICE_BYTES // row_bytes(array), 1)
    for first in range(0, len(array), rows):
        yield array[first : first + rows]
        _release(array)


def _release(array: Any) -> None:
    # The pages of a copy-on-write map may hold changes that exist nowhere else.
    if not isinstance(array, np.memmap) or array.mode == "c" or not hasattr(mmap, "MADV_DONTNEED"):
        return
    while isinstance(array, np.ndarray):
        array = array.base
    if isinstance(array, mmap.mmap):
        array.madvise(mmap.MADV_DONTNEED)
