"""Runs each measurement in a new process.

That way the peak memory is the measurement's own, one library's threads cannot disturb another's,
and two builds of Mercer can take turns.
"""

import importlib
import multiprocessing
import resource
import sys
from collections.abc import Callable
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path
from typing import TypeVar

T = TypeVar("T")


def peak_bytes() -> int:
    peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss
    return peak * (1 if sys.platform == "darwin" else 1024)


def in_new_process(work: Callable[..., T], *arguments: object, build: Path | None = None) -> T:
    """Calls `work`. With a `build`, Mercer comes from that folder and not from the environment."""
    with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as process:
        if build is not None:
            process.submit(_import_mercer, build).result()
        return process.submit(work, *arguments).result()


def _import_mercer(build: Path) -> None:
    sys.path.insert(0, str(build))
    found = Path(importlib.import_module("mercer").__path__[0])
    # Timing one build against itself would pass every comparison.
    if not found.is_relative_to(build):
        raise ImportError(f"mercer was imported from {found}, not from {build}")
