"""What a call may use: the device, threads and memory. And how it shows its progress."""

import os
import sys
from functools import cache
from numbers import Integral, Real
from typing import NamedTuple

import joblib

from . import _native
from ._cuda import gpu_number

_default_memory_limit = cache(_native.default_memory_limit)


class Display:
    """Progress on standard error: one line that is redrawn, or in a log a line for each stage."""

    def __init__(self) -> None:
        self._redraws = sys.stderr.isatty() or "ipykernel" in sys.modules
        self._line = ""

    def show(self, stage: str, fraction: float) -> None:
        if self._redraws:
            line = f"{stage} [{'#' * int(20 * fraction):<20}] {fraction:4.0%}"
            self._write(f"\r{line:<{len(self._line)}}")
        elif (line := stage) != self._line:
            self._write(f"{stage}\n")
        self._line = line

    def clear(self) -> None:
        if self._redraws:
            self._write(f"\r{'':<{len(self._line)}}\r")
        self._line = ""

    def _write(self, text: str) -> None:
        print(text, end="", file=sys.stderr, flush=True)


class Resources(NamedTuple):
    """Checked resources. No threads means every core, and no limit means the default one."""

    threads: int
    memory_limit: int | None
    display: Display | None
    gpu: int | None

    @classmethod
    def of(
        cls,
        device: str = "cpu",
        n_jobs: int | None = None,
        memory_limit: int | str | None = None,
        verbose: int = False,
    ) -> "Resources":
        gpu = None if device == "cpu" else gpu_number(device)
        limit = None if memory_limit is None else _size(memory_limit)
        return cls(_threads(n_jobs), limit, Display() if verbose else None, gpu)

    def budget(self) -> int:
        return self.memory_limit or _default_memory_limit()

    def spend(self, size: int, task: str) -> "Resources":
        """What is left once Python has allocated `size` bytes for a task."""
        if size >= (limit := self.budget()):
            raise MemoryError(f"{task} needs {size:,} bytes, but the memory limit is {limit:,}")
        return self._replace(memory_limit=limit - size)


def _threads(n_jobs: object) -> int:
    if n_jobs is None:
        # joblib sets this in its workers, so that nested work does not oversubscribe the cores.
        outermost = os.environ.get("OMP_NUM_THREADS", "").partition(",")[0].strip()
        return int(outermost) if outermost.isdecimal() else 0
    if not isinstance(n_jobs, Integral) or (count := int(n_jobs)) == 0:
        raise ValueError(f"n_jobs must be None or a whole number other than 0, not {n_jobs!r}")
    if count == -1:
        return 0
    return count if count > 0 else max(int(joblib.cpu_count()) + 1 + count, 1)


def _size(limit: object) -> int:
    size = _native.parse_size(limit) if isinstance(limit, str) else limit
    if isinstance(size, Real) and 1 <= float(size) < 2**63:
        return int(float(size))
    raise ValueError(f"memory_limit must be bytes, or a size such as '2GB', not {limit!r}")
