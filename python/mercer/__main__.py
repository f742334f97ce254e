"""The `mercer` command."""

import signal
import sys

from . import _native
from ._cuda import load_libraries


def main() -> int:
    """Run the command line, and return its exit status."""
    # Python's handler would only note Ctrl-C, and wait for the command to end.
    if signal.getsignal(signal.SIGINT) is signal.default_int_handler:
        signal.signal(signal.SIGINT, signal.SIG_DFL)
    if any(argument.removeprefix("--device=").startswith("cuda") for argument in sys.argv[1:]):
        load_libraries()
    return _native.command(["mercer", *sys.argv[1:]])


if __name__ == "__main__":
    sys.exit(main())
