"""Times Mercer against other libraries or an earlier commit, and prints Markdown tables.

Figures in parentheses are those of the other library, or of the earlier commit. The exit status is
1 if any benchmark fails its check: a wrong result, too much memory, a crash, too small a speedup
over the other library, or a time more than 10 % longer than the earlier commit's.
"""

import argparse
import subprocess
import sys
import tempfile
from pathlib import Path

import against_baseline
import against_peers
import builds
from rows import ROWS

NAMES = [*ROWS, "small"]


def parse_arguments() -> argparse.Namespace:
    # The run script looks for --wheel too, and would not recognize an abbreviation.
    parser = argparse.ArgumentParser("benchmarks/run", description=__doc__, allow_abbrev=False)
    add = parser.add_argument
    add("data", type=Path, help="the folder that holds the data sets")
    add("benchmarks", nargs="*", help=f"any of {', '.join(NAMES)}; all by default")
    add("--wheel", type=Path, help="time this wheel instead of building the checkout")
    add("--against", metavar="REVISION_OR_WHEEL", help="also time this earlier build of Mercer")
    add("--rounds", type=int, default=3, help="the minimum rounds for --against (default: 3)")
    peers = parser.add_mutually_exclusive_group().add_argument
    peers("--all-peers", action="store_true", help="time every other library, not just the fastest")
    peers("--no-peers", action="store_true", help="with --against, time no other library")
    arguments = parser.parse_intermixed_args()
    if unknown := [name for name in arguments.benchmarks if name not in NAMES]:
        parser.error(f"there is no benchmark named {unknown[0]}")
    if not arguments.data.is_dir():
        parser.error(f"{arguments.data} is not a folder")
    if arguments.no_peers and arguments.against is None:
        parser.error("--no-peers leaves nothing to compare with; add --against")
    if arguments.rounds < 1:
        parser.error("--rounds must be at least 1")
    return arguments


def main() -> int:
    arguments = parse_arguments()
    names, data = arguments.benchmarks or NAMES, arguments.data
    current, baseline, passed = None, None, True
    with tempfile.TemporaryDirectory() as scratch:
        try:
            if arguments.wheel is not None:
                current = builds.install(arguments.wheel, Path(scratch, "current"))
            if arguments.against is not None:
                wheel = builds.find_wheel(arguments.against)
                baseline = builds.install(wheel, Path(scratch, "baseline"))
        except (ValueError, OSError, subprocess.CalledProcessError) as error:
            sys.exit(f"benchmarks/run: {error}")
        if baseline is not None:
            print(f"The baseline is {Path(arguments.against).name}.\n")
            passed &= against_baseline.run(names, data, current, baseline, arguments.rounds)
        if not arguments.no_peers:
            passed &= against_peers.run(names, data, current, baseline, arguments.all_peers)
    return 0 if passed else 1


if __name__ == "__main__":
    sys.exit(main())
