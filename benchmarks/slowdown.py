"""Decides whether the current build is slower than a baseline build, on a noisy machine.

The builds are timed in rounds. Each round times one right after the other, so a slow spell on the
machine affects both, and they take turns at going first. The verdict comes from the median of the
rounds' ratios, which a disturbed round cannot move far. Rounds are added while they disagree.
"""

import statistics
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field

#: The current build may take this many times as long as the baseline.
ALLOWED_RATIO = 1.1
#: The most rounds that are added to the minimum for the sake of an unclear result.
EXTRA_ROUNDS = 6

#: Times one build once, and returns the seconds for each of some benchmarks.
Timer = Callable[[], Mapping[str, float]]


@dataclass
class PairedTimes:
    """The seconds that each build took for one benchmark, round by round."""

    current: list[float] = field(default_factory=list)
    baseline: list[float] = field(default_factory=list)

    def ratios(self) -> list[float]:
        return [new / old for new, old in zip(self.current, self.baseline, strict=True)]

    def ratio(self) -> float:
        """The current build's time over the baseline's."""
        return statistics.median(self.ratios())

    def is_slower(self) -> bool:
        return self.ratio() > ALLOWED_RATIO

    def is_settled(self, min_rounds: int) -> bool:
        """Whether the rounds agree well enough to stop. A failure needs a wider majority."""
        lead = sum(1 if ratio <= ALLOWED_RATIO else -1 for ratio in self.ratios())
        return lead >= min(min_rounds, 2) or lead <= -3


def alternate(current: Timer, baseline: Timer, min_rounds: int) -> dict[str, PairedTimes]:
    """Times both builds for at least `min_rounds`, and for more until every result is clear."""
    times: dict[str, PairedTimes] = {}
    for done in range(1, min_rounds + EXTRA_ROUNDS + 1):
        if done % 2:
            new, old = current(), baseline()
        else:
            old, new = baseline(), current()
        for name in new:
            paired = times.setdefault(name, PairedTimes())
            paired.current.append(new[name])
            paired.baseline.append(old[name])
        if done >= min_rounds and all(each.is_settled(min_rounds) for each in times.values()):
            break
    return times
