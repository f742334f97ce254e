"""Mercer as a guest in a process: signals, threads, forks, memory and progress."""

import multiprocessing
import os
import signal
import subprocess
import sys
import threading
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from numpy.testing import assert_array_equal
from sklearn.exceptions import NotFittedError

from mercer import KernelRidge, NearestNeighbors, _native
from mercer._resources import Display, Resources

posix = pytest.mark.skipif(os.name != "posix", reason="needs fork and POSIX signals")


@pytest.fixture
def large(rng):
    """Enough work to wake the thread pool."""
    return rng.normal(size=(800, 30)), rng.normal(size=800)


@pytest.fixture
def ctrl_c():
    """Python's usual handler, which a test run that was started in the background lacks."""
    previous = signal.signal(signal.SIGINT, signal.default_int_handler)
    yield
    signal.signal(signal.SIGINT, previous)


@posix
@pytest.mark.usefixtures("ctrl_c")
def test_a_fit_can_be_interrupted(rng, monkeypatch):
    # This fit would take hours. Its first report of progress tells the thread that it is under way.
    X, y = rng.normal(size=(200_000, 20)), rng.normal(size=200_000)
    model = KernelRidge(1e-9, kernel="rbf", memory_limit="300MB", verbose=True)
    started = threading.Lock()
    started.acquire()
    monkeypatch.setattr(Display, "show", lambda *_: started.locked() and started.release())

    def interrupt():
        started.acquire()
        os.kill(os.getpid(), signal.SIGINT)

    threading.Thread(target=interrupt, daemon=True).start()
    with pytest.raises(KeyboardInterrupt):
        model.fit(X, y)
    with pytest.raises(NotFittedError):
        model.predict(X[:1])
    assert model.fit(X[:50], y[:50]).fit_report_.converged


def test_the_gil_is_released_during_a_fit(large, monkeypatch):
    # With no forced switches, the other thread can run only while this one lets go of the GIL.
    native_fit, go, ran = _native.fit, threading.Event(), threading.Event()

    def fit(*arguments):
        go.set()
        model = native_fit(*arguments)
        assert ran.is_set()
        return model

    monkeypatch.setattr(_native, "fit", fit)
    threading.Thread(target=lambda: go.wait() and ran.set(), daemon=True).start()
    interval = sys.getswitchinterval()
    sys.setswitchinterval(1000)
    try:
        KernelRidge(kernel="rbf").fit(*large)
    finally:
        sys.setswitchinterval(interval)


@posix
@pytest.mark.usefixtures("ctrl_c")
def test_ctrl_c_stops_the_command(tmp_path):
    os.mkfifo(pipe := tmp_path / "model.mercer")
    line = [sys.executable, "-m", "mercer", "inspect", pipe]
    # Opening the pipe returns once the command is reading it, and then nothing is written.
    with subprocess.Popen(line) as process, pipe.open("wb"):
        process.send_signal(signal.SIGINT)
        assert process.wait(60) == -signal.SIGINT


def test_the_command_starts_without_scikit_learn():
    script = "import sys, mercer.__main__; print('sklearn' in sys.modules)"
    assert subprocess.check_output([sys.executable, "-c", script], text=True).strip() == "False"


def work(X, y):
    ridge = KernelRidge(kernel="rbf", n_jobs=2).fit(X, y)
    return np.c_[ridge.predict(X), NearestNeighbors(n_jobs=2).fit(X).kneighbors(X)[1]]


@posix
@pytest.mark.filterwarnings("ignore:.*fork:DeprecationWarning")
def test_a_child_forked_after_a_fit_can_fit(large):
    expected = work(*large)
    with multiprocessing.get_context("fork").Pool(1) as pool:
        assert_array_equal(pool.apply_async(work, large).get(60), expected)


def test_threads_share_a_model_and_do_not_change_its_answers(large):
    X, y = large
    model = KernelRidge(kernel="rbf", n_jobs=3).fit(X, y)
    expected = KernelRidge(kernel="rbf", n_jobs=1).fit(X, y).predict(X)
    with ThreadPoolExecutor(4) as pool:
        assert_array_equal(list(pool.map(model.predict, [X] * 8)), [expected] * 8)


@pytest.mark.parametrize(
    ("n_jobs", "variable", "threads"),
    [(None, "", 0), (None, "3", 3), (None, "4,2", 4), (5, "3", 5), (-1, "3", 0), (-999, "", 1)],
)
def test_only_no_n_jobs_defers_to_the_environment(n_jobs, variable, threads, monkeypatch):
    monkeypatch.setenv("OMP_NUM_THREADS", variable)
    assert Resources.of(n_jobs=n_jobs).threads == threads


def test_a_fit_beyond_the_memory_limit_is_refused_with_its_size(large):
    with pytest.raises(MemoryError, match=r"needs .*B, but the memory limit is 1\.0 MB"):
        KernelRidge(kernel="rbf", solver="cholesky", memory_limit="1MB").fit(*large)


def test_prediction_needs_no_matrix_of_queries_by_rows(rng):
    X, Q = rng.normal(size=(400, 2)), rng.normal(size=(20_000, 2))
    model = KernelRidge(kernel="rbf").fit(X, X[:, 0])
    assert_array_equal(model.predict(Q), model.set_params(memory_limit="4MB").predict(Q))


@pytest.mark.parametrize("notebook", [False, True])
def test_progress_is_redrawn_in_a_notebook_but_not_in_a_log(notebook, large, capsys, monkeypatch):
    KernelRidge(kernel="rbf").fit(*large)
    assert capsys.readouterr() == ("", "")
    if notebook:
        monkeypatch.setitem(sys.modules, "ipykernel", sys)
    model = KernelRidge(kernel="rbf", verbose=True).fit(*large)
    out, err = capsys.readouterr()
    assert not out
    assert ("%" in err and "\r" in err) == notebook
    assert model.fit_report_.reason in err
