"""Writes spirals-train.csv and spirals-test.csv beside this file.

Three noisy arms wind around one center, so no straight line tells them apart.
"""

import math
import random
from pathlib import Path

ARMS = ("amber", "jade", "ruby")
TURNS = 1.25
NOISE = 0.035


def point(rng: random.Random) -> str:
    arm = rng.randrange(len(ARMS))
    radius = rng.uniform(0.1, 1.0)
    angle = math.tau * (TURNS * radius + arm / len(ARMS))
    x = radius * math.cos(angle) + rng.gauss(0, NOISE)
    y = radius * math.sin(angle) + rng.gauss(0, NOISE)
    return f"{x:.3f},{y:.3f},{ARMS[arm]}\n"


def main() -> None:
    rng = random.Random(0)
    for part, rows in (("train", 600), ("test", 300)):
        text = "x,y,arm\n" + "".join(point(rng) for _ in range(rows))
        Path(__file__).with_name(f"spirals-{part}.csv").write_text(text, newline="\n")


if __name__ == "__main__":
    main()
