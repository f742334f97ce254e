"""Compares the current build of Mercer with a baseline, which is a build of an earlier commit."""

from functools import partial
from pathlib import Path
from statistics import geometric_mean, median

import small
from markdown_table import check_cell, error_cell, print_header, print_row
from measure import Measurement, measure
from processes import in_new_process
from rows import ROWS
from slowdown import PairedTimes, alternate
from work import is_in_mercer

TIME_COLUMNS = ("Current", "Baseline", "Speedup", "Range", "Rounds")


def run(names: list[str], folder: Path, current: Path | None, baseline: Path, rounds: int) -> bool:
    """Prints the tables, and returns whether every benchmark passed."""
    builds, passed = {"current": current, "baseline": baseline}, []
    if large := [name for name in names if name in ROWS and _can_run(name, baseline)]:
        print_header("Benchmark", "Result", *TIME_COLUMNS, "Peak memory", "Check")
        passed += [_compare(name, folder, builds, rounds) for name in large]
        print()
    if "small" in names:
        timers = (partial(_time_small, build) for build in builds.values())
        times = alternate(*timers, rounds)
        print_header("Small benchmark", *TIME_COLUMNS, "Check")
        for name, paired in times.items():
            print_row(name, *_time_cells(paired, "ms", 1e3), check_cell(_slowdown(paired)))
            passed.append(not paired.is_slower())
        print()
    return all(passed)


def _can_run(name: str, baseline: Path) -> bool:
    needs = ROWS[name].needs
    return needs is None or in_new_process(is_in_mercer, needs, build=baseline)


def _compare(name: str, folder: Path, builds: dict[str, Path | None], rounds: int) -> bool:
    results: dict[str, list[Measurement]] = {label: [] for label in builds}
    running = ""

    def time(label: str) -> dict[str, float]:
        nonlocal running
        running = label
        results[label].append(in_new_process(measure, name, "mercer", folder, build=builds[label]))
        return {name: results[label][-1].seconds}

    try:
        paired = alternate(partial(time, "current"), partial(time, "baseline"), rounds)[name]
    except Exception as error:
        print_row(name, *[""] * (len(TIME_COLUMNS) + 2), error_cell(running, error))
        return False

    failures = _slowdown(paired) + sorted(
        {
            f"{label}: {failure}"
            for label, measurements in results.items()
            for measurement in measurements
            for failure in measurement.failures(ROWS[name])
        }
    )
    answers = (measurements[-1].answer for measurements in results.values())
    peaks = (max(one.peak_bytes for one in measurements) / 1e9 for measurements in results.values())
    print_row(
        name,
        "{:.4g} ({:.4g})".format(*answers),
        *_time_cells(paired, "s", 1),
        "{:.2f} GB ({:.2f})".format(*peaks),
        check_cell(failures),
    )
    return not failures


def _time_small(build: Path | None) -> dict[str, float]:
    """A fit's time is the geometric mean over the generated data sets."""
    fits, predictions = in_new_process(small.measure, "mercer", build=build)
    times = {f"{name}, {rows:,} rows": geometric_mean(each) for (name, rows), each in fits.items()}
    return times | {f"{name}, predicting one row": each for name, each in predictions.items()}


def _time_cells(paired: PairedTimes, unit: str, per_second: float) -> list[str]:
    return [
        f"{median(paired.current) * per_second:.3g} {unit}",
        f"{median(paired.baseline) * per_second:.3g} {unit}",
        f"**{1 / paired.ratio():.2f}×**",
        f"{1 / max(paired.ratios()):.2f} to {1 / min(paired.ratios()):.2f}",
        str(len(paired.current)),
    ]


def _slowdown(paired: PairedTimes) -> list[str]:
    return [f"{100 * (paired.ratio() - 1):.0f} % slower"] if paired.is_slower() else []
