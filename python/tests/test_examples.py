"""The examples of Gaussian processes run, and reach what they set out to."""

import runpy
from pathlib import Path

import pytest

EXAMPLES = Path(__file__).parents[2] / "examples"


@pytest.mark.parametrize("name", ["seasonal_series", "holes_in_a_map"])
def test_the_intervals_hold_and_are_drawn(name, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    assert 0.8 < runpy.run_path(str(EXAMPLES / f"{name}.py"))["held"] < 0.98
    assert (tmp_path / f"{name}.png").exists()


def test_the_optimization_finds_the_minimum():
    assert runpy.run_path(str(EXAMPLES / "bayesian_optimization.py"))["y"].min() < 0.41
