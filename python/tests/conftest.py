import os
import shutil

import numpy as np
import pytest
from matplotlib import pyplot
from matplotlib.figure import Figure

from mercer import _native

pyplot.switch_backend("agg")

BROWSER_FLAGS = [
    "--disable-gpu",
    "--disable-quic",
    "--no-first-run",
    "--disable-background-networking",
    "--disable-component-update",
    "--disable-sync",
]


@pytest.fixture(autouse=True)
def _closed_figures():
    yield
    pyplot.close("all")


@pytest.fixture
def ax():
    return Figure().subplots()


@pytest.fixture
def rng():
    return np.random.default_rng(0)


@pytest.fixture
def problem(rng):
    """Training rows, their targets, and queries. No entry is negative, and a third are 0."""
    rows = rng.uniform(0.1, 2, (85, 5)) * (rng.random((85, 5)) > 0.3)
    rows[:, 0] += rng.uniform(0.1, 0.5, 85)
    X, Q = rows[:60], rows[60:]
    return X, np.sin(2 * X[:, 0]) + X[:, 1] * X[:, 2] + 0.1 * rng.normal(size=60), Q


@pytest.fixture
def labels(problem):
    """Three classes of unequal size, for the rows of `problem`."""
    return np.digitize(problem[1], np.quantile(problem[1], [0.2, 0.5]))


@pytest.fixture
def run(capfd, tmp_path, monkeypatch):
    """Runs a command line in a scratch folder, and gives what it printed on each stream."""
    monkeypatch.chdir(tmp_path)

    def run(line, status=0):
        found = _native.command(["mercer", *line.split()])
        out, err = capfd.readouterr()
        assert found == status, err
        return out, err

    return run


@pytest.fixture(scope="module")
def browser():
    """Headless Chromium: the one on PATH, or that MERCER_CHROMIUM names."""
    names = ["chromium", "chromium-browser", "google-chrome"]
    found = os.environ.get("MERCER_CHROMIUM") or next(filter(None, map(shutil.which, names)), None)
    if not found:
        pytest.skip("no Chromium is on PATH, and MERCER_CHROMIUM names none")
    api = pytest.importorskip("playwright.sync_api")
    # Chromium will not start as root with its sandbox.
    is_root = hasattr(os, "geteuid") and os.geteuid() == 0
    with api.sync_playwright() as driver:
        yield driver.chromium.launch(
            executable_path=found, args=BROWSER_FLAGS, chromium_sandbox=not is_root
        )
