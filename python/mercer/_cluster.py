"""Chunks of training rows that stay on their Dask workers, and reply to a solver's requests."""

import warnings
from concurrent import futures
from itertools import accumulate
from typing import Any

import numpy as np
from dask.delayed import delayed
from distributed import Client, Future, wait

from . import _native
from ._input import Data
from ._resources import Resources

#: The replies that one task merges.
_FAN_IN = 8
#: The seconds between checks that the workers are still there.
_POLL_SECONDS = 1.0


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
        self._chunks = [(held[i], ends[i]) for i, (_, present) in enumerate(counts) if present]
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
        client, chunks = self._client, [chunk for chunk, _ in self._chunks]
        wait(chunks)
        owners = client.who_has(chunks)
        if not all(owners[chunk.key] for chunk in chunks):
            # A chunk that cannot be made again raises its error here.
            client.gather(client.map(_count, chunks, pure=False))
            return None
        # Left to itself, the scheduler would move rows to whichever worker is idle.
        replies = [
            client.submit(
                _reply,
                *(request, self._basis, chunk, before, self._options),
                workers=owners[chunk.key],
                pure=False,
            )
            for chunk, before in self._chunks
        ]
        while len(replies) > 1:
            groups = [replies[at : at + _FAN_IN] for at in range(0, len(replies), _FAN_IN)]
            replies = [client.submit(_merge, group, pure=False) for group in groups]
        needed = {worker for workers in owners.values() for worker in workers}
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


def _reply(
    request: bytes, basis: bytes, data: Data, before: tuple[int, int], options: dict[str, Any]
) -> bytes:
    return _native.reply(request, basis, data, before, Resources.of(**options))


def _merge(replies: list[bytes]) -> bytes:
    return _native.merge(replies)
