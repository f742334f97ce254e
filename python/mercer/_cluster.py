"""Chunks of training rows that stay on their Dask workers, and reply to a solver's requests."""

import warnings
from concurrent import futures
from itertools import accumulate, groupby, pairwise
from typing import Any

import numpy as np
from dask.delayed import delayed
from distributed import Client, Future, LocalCluster, get_worker, wait
from scipy import sparse

from . import _native
from ._input import Data
from ._resources import Resources

#: The replies that one task merges.
_FAN_IN = 8
#: The seconds between checks that the workers are still there.
_POLL_SECONDS = 1.0


#: The share of a worker's memory limit in which its chunks may cache kernel values.
_CACHE_SHARE = 0.25


class _Chunk:
    """A chunk's rows. `before` counts the earlier rows, and those of them that have weight."""

    def __init__(self, data: Data, before: tuple[int, int]) -> None:
        self.data, self.before = data, before
        self._kept: tuple[int, _native.Chunk] | None = None

    def joined(self, run: "list[_Chunk]") -> _native.Chunk:
        """The adjacent chunks that begin with this one, as one. It is kept for later requests."""
        if self._kept is None or self._kept[0] != len(run):
            self._kept = len(run), _native.Chunk(_join([own.data for own in run]), self.before)
        return self._kept[1]

    def __reduce__(self) -> tuple[Any, ...]:
        return type(self), (self.data, self.before)


class Workers:
    """A `Cluster` over delayed `Data`, or None for an empty chunk.

    Chunks and the basis are results of tasks, never scattered, so that Dask can make them again
    when their worker is lost.
    """

    def __init__(self, client: Client, chunks: list[Any], options: dict[str, Any]) -> None:
        self._client, self._options = client, options
        held = client.compute(chunks)
        counts = client.gather(client.map(_count, held))
        ends = list(accumulate(counts, lambda a, b: (a[0] + b[0], a[1] + b[1]), initial=(0, 0)))
        self.rows: int = ends[-1][0]
        self._chunks = [
            client.submit(_chunk, held[i], ends[i], pure=False)
            for i, (_, present) in enumerate(counts)
            if present
        ]
        self._basis: Future[bytes] | bytes = b""

    def client_threads(self) -> int | None:
        """The threads for the client's own part of a fit, during which the workers are idle.

        Starting a `LocalCluster` sets `OMP_NUM_THREADS` to 1 in the client's process too.
        """
        if isinstance(self._client.cluster, LocalCluster):
            return sum(self._client.nthreads().values()) or None
        return worker_threads()

    def share(self, basis: bytes) -> None:
        self._basis = self._broadcast(basis)

    def send(self, request: bytes) -> bytes:
        if not self._chunks:
            return _native.merge([])
        sent = self._broadcast(request)
        while (reply := self._attempt(sent)) is None:
            pass
        return reply

    def _broadcast(self, message: bytes) -> "Future[bytes]":
        with warnings.catch_warnings():
            warnings.filterwarnings("ignore", "Sending large graph")
            sent: Future[bytes] = self._client.compute(delayed(message, traverse=False))
        return sent

    def _attempt(self, request: "Future[bytes]") -> bytes | None:
        """The merged replies, or None if a worker was lost first."""
        client, chunks = self._client, self._chunks
        wait(chunks)
        owners = client.who_has(chunks)
        if not all(owners[chunk.key] for chunk in chunks):
            # A chunk that cannot be made again raises its error here.
            client.gather(client.map(bool, chunks, pure=False))
            return None
        # Left to itself, the scheduler would move rows to whichever worker is idle. A worker merges
        # the replies of consecutive chunks itself, since a reply can be large.
        homes = [min(owners[chunk.key]) for chunk in chunks]
        replies = [
            client.submit(
                _reply,
                *(request, self._basis, [chunk for _, chunk in run], homes.count(home)),
                self._options,
                workers=home,
                pure=False,
            )
            for home, run in groupby(zip(homes, chunks, strict=True), lambda pair: pair[0])
        ]
        while len(replies) > 1:
            groups = [replies[at : at + _FAN_IN] for at in range(0, len(replies), _FAN_IN)]
            replies = [client.submit(_merge, group, pure=False) for group in groups]
        needed = set(homes)
        # A timeout in `result` can cancel a transfer that the whole client shares.
        with futures.ThreadPoolExecutor(1) as thread:
            reply = thread.submit(replies[0].result)
            try:
                while not futures.wait([reply], _POLL_SECONDS).done:
                    if not needed <= client.nthreads().keys():
                        return None
                return bytes(reply.result())
            finally:
                if not reply.done():
                    client.cancel(replies)


def _count(data: Data | None) -> tuple[int, int]:
    """A chunk's rows, and those of them that have weight."""
    if data is None:
        return 0, 0
    rows = data.rows.shape[0]
    if data.values is None and data.labels is None:
        return rows, 0
    return rows, rows if data.weights is None else int(np.count_nonzero(data.weights))


def worker_threads() -> int | None:
    """The threads of the Dask worker that runs this task. Dask sets `OMP_NUM_THREADS` to 1."""
    try:
        return int(get_worker().state.nthreads)
    except ValueError:
        return None


def _chunk(data: Data, before: tuple[int, int]) -> _Chunk:
    return _Chunk(data, before)


def _join(parts: list[Data]) -> Data:
    def joined(arrays: list[Any]) -> Any:
        return None if arrays[0] is None else np.concatenate(arrays)

    first, rows = parts[0], [own.rows for own in parts]
    if len(parts) == 1:
        return first
    return Data(
        sparse.vstack(rows, "csr") if any(map(sparse.issparse, rows)) else joined(rows),
        joined([own.values for own in parts]),
        first.labels and (first.labels[0], joined([own.labels and own.labels[1] for own in parts])),
        joined([own.weights for own in parts]),
    )


def _reply(
    request: bytes, basis: bytes, chunks: list[_Chunk], count: int, options: dict[str, Any]
) -> bytes:
    """The reply of some of the `count` chunks that this worker holds."""
    resources = Resources.of(options["device"], options["n_jobs"] or worker_threads())
    runs = [[chunks[0]]]
    for last, chunk in pairwise(chunks):
        # Chunks without weight are never asked, and leave gaps in the rows' numbers.
        if last.before[0] + last.data.rows.shape[0] < chunk.before[0]:
            runs.append([])
        runs[-1].append(chunk)
    limit = get_worker().memory_manager.memory_limit or 0
    spare = int(_CACHE_SHARE * limit * len(chunks) / count / len(runs))
    return _native.reply(request, basis, [run[0].joined(run) for run in runs], spare, resources)


def _merge(replies: list[bytes]) -> bytes:
    return _native.merge(replies)
