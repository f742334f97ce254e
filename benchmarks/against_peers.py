"""Compares Mercer with other libraries, which are called its peers."""

import importlib.util
from pathlib import Path

import operations
import small
from markdown_table import check_cell, error_cell, print_header, print_row
from measure import measure
from processes import in_new_process
from rows import ROWS


def run(
    names: list[str], folder: Path, build: Path | None, baseline: Path | None, all_peers: bool
) -> bool:
    """Prints the tables, and returns whether every benchmark passed."""
    builds, passed = (
        {"mercer": build, "memory": build} | dict.fromkeys(["direct", "ridge"], baseline or build),
        [],
    )
    if large := [name for name in names if name in ROWS]:
        rate = in_new_process(operations.machine_rate)
        print(f"NumPy's float32 matrix product: {rate / 1e9:.0f} billion multiply-adds a second.\n")
        print_header(
            "Benchmark", "Result", "Mercer", "Peer", "Speedup", "Efficiency", "Peak memory", "Check"
        )
        passed += [_compare(name, folder, builds, all_peers, rate) for name in large]
        print()
    if "small" in names:
        libraries = ("mercer", "sklearn")
        times = [in_new_process(small.measure, library, build=build) for library in libraries]
        passed.append(small.report(*times))
        print()
    return all(passed)


def _compare(
    name: str, folder: Path, builds: dict[str, Path | None], all_peers: bool, rate: float
) -> bool:
    row = ROWS[name]
    peers = [p for p in row.peers if p != "intelex" or importlib.util.find_spec("sklearnex")]
    results = {}
    for library in ["mercer", *(peers if all_peers else peers[:1])]:
        try:
            results[library] = in_new_process(
                measure, name, library, folder, build=builds.get(library)
            )
        except Exception as error:
            print_row(name, *[""] * 6, error_cell(library, error))
            return False
    ours = results.pop("mercer")
    peer, theirs = min(results.items(), key=lambda item: item[1].seconds)

    speedup = theirs.seconds / ours.seconds
    failures = ours.failures(row)
    if speedup < row.min_speedup:
        failures.append(f"speedup below {row.min_speedup:g}×")
    is_estimate = theirs.answer is None
    print_row(
        name,
        f"{ours.answer:.4g}" + ("" if is_estimate else f" ({theirs.answer:.4g})"),
        f"{ours.seconds:.3g} s",
        f"{peer} {float(f'{theirs.seconds:.3g}'):,g} s",
        f"**{speedup:.{1 if speedup >= 1 else 2}f}×**",
        f"{100 * ours.operations / (ours.seconds * rate):.0f} %" if ours.operations else "",
        f"{ours.peak_bytes / 1e9:.2f} GB"
        + ("" if is_estimate else f" ({theirs.peak_bytes / 1e9:.2f})"),
        check_cell(failures),
    )
    return not failures
