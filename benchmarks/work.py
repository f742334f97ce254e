"""What a benchmark is, and the helpers that every kind of benchmark uses."""

import importlib
import time
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from data import Split


class Run(NamedTuple):
    seconds: float
    answer: float | None
    # The multiply-adds that Mercer's method needs.
    operations: float = 0.0


# Does the work, given a library's name and the data.
Work = Callable[[str, Split], Run]


@dataclass(frozen=True)
class Row:
    load: Callable[[Path], Split]
    work: Work
    # The other libraries. The first is the fastest, and the only one that runs by default.
    peers: tuple[str, ...]
    # The interval that Mercer's answer must lie in.
    answer: tuple[float, float]
    # The benchmark fails if Mercer is less than this many times as fast as the peer.
    min_speedup: float
    # The limit on Mercer's peak memory.
    max_bytes: float | None = None
    # A public name of Mercer's that earlier builds may lack. They then skip the benchmark.
    needs: str | None = None


def timed(action: Callable[[], Any]) -> tuple[float, Any]:
    start = time.perf_counter()
    result = action()
    return time.perf_counter() - start, result


def estimator(library: str, name: str, **parameters: Any) -> Any:
    module, _, name = name.rpartition(".")
    package = {"sklearn": "sklearn", "intelex": "sklearnex"}.get(library)
    kind = getattr(importlib.import_module(f"{package}.{module}" if package else "mercer"), name)
    if package and module == "svm":
        parameters["cache_size"] = 4000
    if package and name.startswith("KNeighbors"):
        parameters["n_jobs"] = -1
    return kind(**parameters)


def score(predicted: Any, truth: Any) -> float:
    """Accuracy, or R² if the targets are not integers."""
    if truth.dtype.kind == "i":
        return float(np.mean(predicted == truth))
    return float(1 - np.mean((predicted - truth) ** 2) / np.var(truth))


def near(value: float, within: float = 0.0005) -> tuple[float, float]:
    return value - within, value + within


def rmse(predicted: Any, truth: Any) -> float:
    return float(np.sqrt(np.mean((predicted - truth) ** 2)))


def is_in_mercer(name: str) -> bool:
    return hasattr(importlib.import_module("mercer"), name)
