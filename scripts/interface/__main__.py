"""Compare the public interface with its listing in interface/, or with --write, rewrite that.

A listing has a line for each promise. So a line that is new is an addition, and one that has gone
is a break.
"""

import argparse
import sys
from pathlib import Path

import list_command
import list_python
import list_rust

ROOT = Path(__file__).parents[2]


def main() -> int:
    parser = argparse.ArgumentParser(prog="python scripts/interface", description=__doc__)
    parser.add_argument("--write", action="store_true", help="rewrite the listing")
    parser.add_argument("--listing", type=Path, default=ROOT / "interface", help="its folder")
    arguments = parser.parse_args()
    found = {
        "rust.txt": set(list_rust.promises(ROOT / "crates/mercer/src")),
        "python.txt": set(list_python.promises()),
        "command.txt": set(list_command.promises()),
    }
    gone, new = [], []
    for name, lines in found.items():
        path = arguments.listing / name
        listed = set(path.read_text(encoding="utf-8").splitlines())
        gone += [f"  - {line}" for line in sorted(listed - lines)]
        new += [f"  + {line}" for line in sorted(lines - listed)]
        if arguments.write:
            path.write_bytes("".join(f"{line}\n" for line in sorted(lines)).encode())
    if gone:
        print("BREAK: users may rely on these, which are gone or changed:", *gone, sep="\n")
    if new:
        print("ADDITION: these are new, and once listed are kept for good:", *new, sep="\n")
    if arguments.write or not (gone or new):
        return 0
    advice = "Put back what is gone. To list the rest" if gone else "To list them"
    print(f"{advice}, run: {parser.prog} --write")
    return 1


if __name__ == "__main__":
    sys.exit(main())
