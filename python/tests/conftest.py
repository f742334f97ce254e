import numpy as np
import pytest
from matplotlib import pyplot
from matplotlib.figure import Figure

from mercer import _native

pyplot.switch_backend("agg")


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
