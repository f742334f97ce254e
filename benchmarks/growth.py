"""Times fits with centres on ever more generated rows, and streams a file past the memory limit.

Each fit has a process of its own, so that its peak memory is its own.
"""

import argparse
import tempfile
from pathlib import Path
from typing import Any

import numpy as np
from compare import in_new_process, peak_bytes
from rows import timed


def generated(rows: int, features: int, seed: int = 0) -> tuple[Any, Any]:
    random = np.random.default_rng(seed)
    X = random.standard_normal((rows, features), np.float32)
    return X, np.sin(X[:, 0]) + X[:, 1] * X[:, 2] + random.standard_normal(rows, np.float32)


def fit(X: Any, y: Any, **settings: Any) -> str:
    import mercer

    model = mercer.KernelRidge(kernel="rbf", fit_intercept=True, random_state=0, **settings)
    seconds, _ = timed(lambda: model.fit(X, y))
    steps, peak = model.fit_report_.iterations, peak_bytes()
    return f"{len(X):,} × {X.shape[1]}: {seconds:.3g} s, {steps} steps, {peak / 1e6:.0f} MB at most"


def in_memory(rows: int, centres: int) -> str:
    return fit(*generated(rows, 8), gamma=0.5, n_centers=centres)


def write(folder: Path) -> None:
    X = np.lib.format.open_memmap(folder / "x.npy", "w+", np.float32, (4_000_000, 256))
    y = np.empty(len(X))
    for first in range(0, len(X), 100_000):
        X[first : first + 100_000], y[first : first + 100_000] = generated(100_000, 256, first)
    X.flush()
    np.save(folder / "y.npy", y)


def from_disk(folder: Path) -> str:
    X, y = (np.load(folder / name, mmap_mode="r") for name in ("x.npy", "y.npy"))
    return fit(X, y, gamma="scale", n_centers=100, memory_limit="500MB")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--centers", type=int, default=1000)
    centres = parser.parse_args().centers
    for rows in (1_000_000, 3_000_000, 10_000_000):
        print("in memory,", in_new_process(in_memory, rows, centres), flush=True)
    with tempfile.TemporaryDirectory() as folder:
        in_new_process(write, Path(folder))
        print("from a 4 GB file,", in_new_process(from_disk, Path(folder)))


if __name__ == "__main__":
    main()
