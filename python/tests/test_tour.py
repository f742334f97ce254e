"""The tour runs, and draws the figures that its page shows."""

import gzip
import re
import runpy
import sys
from pathlib import Path

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

ROOT = Path(__file__).parents[2]


@pytest.fixture(scope="module")
def tour():
    return runpy.run_path(str(ROOT / "examples/tour.py"))


def test_the_tour_draws_the_figures_of_its_page(tour, tmp_path, monkeypatch, capsys):
    monkeypatch.setattr(sys, "argv", ["tour.py", "--output", str(tmp_path)])
    tour["main"]()
    shown = set(re.findall(r"\(figures/(.+?)\)", (ROOT / "docs/tour.md").read_text("utf-8")))
    assert {path.name for path in tmp_path.iterdir()} == shown
    assert shown <= {path.name for path in (ROOT / "docs/figures").iterdir()}
    printed = capsys.readouterr().out
    identities = re.findall(r"(?:differs?.* by|(?:²|order 12):.* by) (\S+)", printed)
    assert len(identities) == 4
    assert max(map(float, identities)) < 1e-6


def test_the_tour_reads_idx_files_whether_gzipped_or_not(tour, tmp_path, rng):
    pixels, labels = rng.integers(0, 256, (3, 784), np.uint8), np.uint8([7, 0, 4])
    for name, content in {
        "images-idx3-ubyte": np.array([0x803, 3, 28, 28], ">u4").tobytes() + pixels.tobytes(),
        "labels-idx1-ubyte": np.array([0x801, 3], ">u4").tobytes() + labels.tobytes(),
    }.items():
        (tmp_path / f"train-{name}").write_bytes(content)
        (tmp_path / f"t10k-{name}.gz").write_bytes(gzip.compress(content))
    digits = tour["mnist"](tmp_path)
    assert_allclose([digits.X, digits.X_test], [pixels / 255] * 2, rtol=1e-6)
    assert_array_equal([digits.y, digits.y_test], [labels] * 2)
