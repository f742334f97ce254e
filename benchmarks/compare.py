"""Runs benchmark rows beside their peers, checks the answers, and prints a Markdown table.

Each contender gets a process of its own, so that its peak memory is its own and no library's
threads disturb another's. Figures in brackets are the peer's. The exit status is 1 if an answer is
wrong, a ratio is below Must, or a contender dies.
"""

import argparse
import importlib.util
import multiprocessing
import resource
import sys
from collections.abc import Callable
from concurrent.futures import BrokenExecutor, ProcessPoolExecutor
from pathlib import Path
from typing import NamedTuple, TypeVar

import operations
import small
from rows import ROWS, near, timed

# Work is repeated, up to five times, until it has taken this many seconds. The fastest run counts.
PATIENCE = 6.0

T = TypeVar("T")


class Result(NamedTuple):
    seconds: float
    answer: float | None
    operations: float
    peak_bytes: int


def peak_bytes() -> int:
    peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss
    return peak * (1 if sys.platform == "darwin" else 1024)


def measure(name: str, library: str, folder: Path) -> Result:
    row = ROWS[name]
    split = row.load(folder)
    spent, runs = 0.0, []
    while len(runs) < 5 and spent < PATIENCE:
        elapsed, run = timed(lambda: row.work(library, split))
        spent += elapsed
        runs.append(run)
    return Result(*min(runs, key=lambda run: run.seconds), peak_bytes())


def in_new_process(work: Callable[..., T], *arguments: object) -> T:
    with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as process:
        return process.submit(work, *arguments).result()


def compare(name: str, folder: Path, all_peers: bool, rate: float) -> bool:
    """Prints one row, and returns whether it passed."""
    row = ROWS[name]
    peers = [p for p in row.peers if p != "intelex" or importlib.util.find_spec("sklearnex")]
    results = {}
    for library in ["mercer", *(peers if all_peers else peers[:1])]:
        try:
            results[library] = in_new_process(measure, name, library, folder)
        except BrokenExecutor:
            print(f"| {name} |{' |' * 7} {library} crashed or was killed |", flush=True)
            return False
    ours = results.pop("mercer")
    peer, theirs = min(results.items(), key=lambda item: item[1].seconds)

    low, high = row.answer or near(theirs.answer or 0, 0.002)
    ratio = theirs.seconds / ours.seconds
    checks = {
        "wrong answer": ours.answer is not None and low <= ours.answer <= high,
        "too slow": ratio >= row.must,
        "too much memory": row.most_bytes is None or ours.peak_bytes <= row.most_bytes,
    }
    faults = [fault for fault, holds in checks.items() if not holds]
    estimated = theirs.answer is None
    cells = [
        name,
        f"{ours.answer:.4g}" + ("" if estimated else f" ({theirs.answer:.4g})"),
        f"{ours.seconds:.3g} s",
        f"{peer} {theirs.seconds:.3g} s",
        f"**{ratio:.1f}×**",
        f"{row.must:g}×" + (f" / {row.goal:g}×" if row.goal else ""),
        f"{100 * ours.operations / (ours.seconds * rate):.0f} %",
        f"{ours.peak_bytes / 1e9:.2f} GB"
        + ("" if estimated else f" ({theirs.peak_bytes / 1e9:.2f})"),
        ", ".join(faults) or "ok",
    ]
    print("|", " | ".join(cells), "|", flush=True)
    return not faults


def main() -> int:
    parser = argparse.ArgumentParser(prog="benchmarks/run", description=__doc__)
    parser.add_argument("data", type=Path, help="the folder that holds the data sets")
    known = [*ROWS, "small"]
    parser.add_argument("rows", nargs="*", help=f"any of {', '.join(known)}; all by default")
    parser.add_argument("--all-peers", action="store_true", help="run the slower peers too")
    arguments = parser.parse_args()
    if unknown := [name for name in arguments.rows if name not in known]:
        parser.error(f"there is no row named {unknown[0]}")
    if not arguments.data.is_dir():
        parser.error(f"{arguments.data} is not a folder")

    names, passed = arguments.rows or known, []
    if large := [name for name in names if name in ROWS]:
        rate = in_new_process(operations.machine_rate)
        print(f"NumPy's float32 matrix product: {rate / 1e9:.0f} billion multiply-adds a second.\n")
        print("| Row | Answer | Mercer | Peer | Ratio | Must / Goal |", end=" ")
        print("Share of limit | Peak memory | Check |\n|" + " --- |" * 9, flush=True)
        passed += [compare(name, arguments.data, arguments.all_peers, rate) for name in large]
    if "small" in names:
        times = [in_new_process(small.measure, library) for library in ("mercer", "sklearn")]
        print()
        passed.append(small.report(*times))
    return 0 if all(passed) else 1


if __name__ == "__main__":
    sys.exit(main())
