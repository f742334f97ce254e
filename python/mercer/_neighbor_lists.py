"""Each query's neighbors, as distances, row numbers and the offsets where each query's start."""

import math
from itertools import pairwise
from typing import Any

import numpy as np
from numpy.typing import NDArray
from sklearn.utils import assert_all_finite
from sklearn.utils.validation import check_non_negative

from ._types import Found


def joined(batches: list[Found]) -> Found:
    if len(batches) == 1:
        return batches[0]
    distances, numbers, offsets = zip(*batches, strict=True)
    counts = np.concatenate([[0], *map(np.diff, offsets)])
    return np.concatenate(distances), np.concatenate(numbers), np.cumsum(counts)


def in_graph(graph: Any, count: int | None = None, radius: float = math.inf) -> Found:
    """The nearest entries in each row of a CSR matrix of distances. It stores those that are 0."""
    assert_all_finite(graph, input_name="X")
    check_non_negative(graph, "the precomputed distances")
    offsets = graph.indptr.astype(np.intp)
    if count and count > (fewest := np.diff(offsets).min()):
        raise ValueError(
            f"{count} neighbors are needed for each row, but a row of the sparse graph has only "
            f"{fewest}; store more of them, or lower n_neighbors"
        )
    queries = _queries(offsets)
    order = np.lexsort((graph.indices, graph.data, queries))
    distances, rows = graph.data[order].astype(np.float64), graph.indices[order].astype(np.intp)
    ranks = np.arange(len(rows)) - offsets[queries]
    return select((distances, rows, offsets), (ranks < (count or math.inf)) & (distances <= radius))


def others(found: Found) -> NDArray[np.bool_]:
    """For a search from the training rows, which entries are not the query itself."""
    _, rows, offsets = found
    return np.not_equal(rows, _queries(offsets))


def select(found: Found, kept: NDArray[np.bool_]) -> Found:
    distances, rows, offsets = found
    return distances[kept], rows[kept], np.concatenate([[0], np.cumsum(kept)])[offsets]


def ragged(values: NDArray[Any], offsets: NDArray[np.intp]) -> NDArray[np.object_]:
    return np.fromiter((values[start:end] for start, end in pairwise(offsets)), dtype=object)


def _queries(offsets: NDArray[np.intp]) -> NDArray[np.intp]:
    """Each entry's query."""
    return np.repeat(np.arange(len(offsets) - 1), np.diff(offsets))
