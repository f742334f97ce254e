"""Times one library on one benchmark."""

from pathlib import Path
from typing import NamedTuple

from processes import peak_bytes
from rows import ROWS
from work import Row, timed

# The work is repeated, up to five times, until it has taken this many seconds in total.
TIME_BUDGET = 6.0


class Measurement(NamedTuple):
    seconds: float
    answer: float | None
    operations: float
    peak_bytes: int

    def failures(self, row: Row) -> list[str]:
        """What is wrong with a measurement of Mercer, apart from its time."""
        low, high = row.answer
        checks = {
            "wrong result": self.answer is not None and low <= self.answer <= high,
            "too much memory": row.max_bytes is None or self.peak_bytes <= row.max_bytes,
        }
        return [failure for failure, holds in checks.items() if not holds]


def measure(name: str, library: str, folder: Path) -> Measurement:
    """The fastest of several runs."""
    row = ROWS[name]
    split = row.load(folder)
    spent, runs = 0.0, []
    while len(runs) < 5 and spent < TIME_BUDGET:
        elapsed, run = timed(lambda: row.work(library, split))
        spent += elapsed
        runs.append(run)
    return Measurement(*min(runs, key=lambda run: run.seconds), peak_bytes())
