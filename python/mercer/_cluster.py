"""Chunks of training rows that stay on their Dask workers, and reply to a solver's requests."""

import warnings
from concurrent import futures
from functools import cached_property
from itertools import accumulate, groupby
from typing import Any

import numpy as np
from dask.delayed import delayed
from distributed import Client, Future, get_worker, wait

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
    """A chunk's rows, and the native object that keeps what one request prepares for the next."""

    def __init__(self, data: Data, before: tuple[int, int]) -> None:
        self._arguments = data, before

    @cached_property
    def native(self) -> _native.Chunk:
        return _native.Chunk(*self._arguments)

    def __reduce__(self) -> tuple[Any, ...]:
        return type(self), self._arguments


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


def _reply(
    request: bytes, basis: bytes, chunks: list[_Chunk], count: int, options: dict[str, Any]
) -> bytes:
    """The reply of some of the `count` chunks that this worker holds."""
    resources = Resources.of(options["device"], options["n_jobs"] or worker_threads())
    spare = int(_CACHE_SHARE * (get_worker().memory_manager.memory_limit or 0) / count)
    return _native.reply(request, basis, [own.native for own in chunks], spare, resources)


def _merge(replies: list[bytes]) -> bytes:
    return _native.merge(replies)
