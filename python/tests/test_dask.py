"""Fits on a real cluster of processes, against fits in memory."""

import os
import re
import signal
import subprocess
import sys

import dask.array as da
import dask.dataframe as dd
import numpy as np
import pandas as pd
import pytest
from distributed import Client, LocalCluster
from numpy.testing import assert_allclose, assert_array_equal

import mercer
from mercer._cluster import Workers, worker_threads

SETTINGS = {"kernel": "rbf", "gamma": "scale", "n_centers": 30, "random_state": 0, "tol": 1e-8}
#: Some chunks are empty, and as the rows are sorted, most lack a class.
CHUNKS = (0, 150, 1, 0, 249, 200)

random = np.random.default_rng(0)
X = random.normal(size=(600, 3))
X = X[np.argsort(X[:, 0])]
LABELS = np.array(["low", "middle", "high"])[np.digitize(X[:, 0] + X[:, 1] / 4, [-0.5, 0.5])]
VALUES = np.c_[np.sin(X).sum(axis=1), X[:, 0] * X[:, 1]]


def chunked(array):
    return da.from_array(array, chunks=(CHUNKS, *[2] * (array.ndim - 1)))


@pytest.fixture(scope="module")
def client():
    options = {"host": "127.0.0.1", "dashboard_address": "127.0.0.1:0", "silence_logs": 50}
    with (
        LocalCluster(n_workers=2, threads_per_worker=1, **options) as cluster,
        Client(cluster) as it,
    ):
        yield it


def test_without_a_client_the_chunks_are_streamed():
    model = mercer.dask.KernelLogisticRegression(**SETTINGS).fit(chunked(X), LABELS)
    expected = mercer.KernelLogisticRegression(**SETTINGS).fit(X, LABELS)
    assert_allclose(model.predict_proba(X), expected.predict_proba(X), atol=1e-6)


@pytest.mark.parametrize(
    ("name", "y", "method", "settings"),
    [
        ("KernelRidge", VALUES, "predict", {"alpha": [0.1, 2], "fit_intercept": True}),
        ("KernelRidgeClassifier", LABELS, "decision_function", {"class_weight": "balanced"}),
        ("KernelLogisticRegression", LABELS, "predict_proba", {}),
    ],
)
def test_a_fit_on_workers_is_the_fit_in_memory(client, name, y, method, settings):
    weights = np.r_[np.zeros(150), np.arange(450) % 3]
    held = getattr(mercer, name)(**SETTINGS, **settings).fit(X, y, weights)
    model = getattr(mercer.dask, name)(**SETTINGS, **settings)
    model.fit(chunked(X), chunked(y), chunked(weights))
    assert_array_equal(model.X_fit_, held.X_fit_)
    lazy = getattr(model, method)(chunked(X))
    assert lazy.chunks[0] == CHUNKS
    assert_allclose(lazy.compute(), getattr(held, method)(X), atol=1e-6)


@pytest.mark.parametrize(
    ("name", "y", "method"),
    [("SVC", LABELS, "decision_function"), ("SVR", VALUES[:, 0], "predict")],
)
def test_a_support_vector_machine_on_workers_is_the_one_in_memory(client, name, y, method):
    settings = SETTINGS | {"n_centers": 8}
    held = getattr(mercer, name)(**settings).fit(X, y)
    model = getattr(mercer.dask, name)(**settings).fit(chunked(X), chunked(y))
    assert_array_equal(model.support_, held.support_)
    assert_allclose(
        getattr(model, method)(chunked(X)).compute(), getattr(held, method)(X), atol=1e-3
    )


def test_a_float32_sketch_is_sent_in_float32_and_preconditions_as_well(client, monkeypatch):
    rows = np.random.default_rng(1).normal(size=(1500, 6)).astype(np.float32)
    y = np.sin(rows).sum(axis=1)
    settings = {"kernel": "rbf", "gamma": 0.5, "n_centers": 520, "random_state": 0}
    replies, send = [], Workers.send
    monkeypatch.setattr(Workers, "send", lambda *own: replies.append(send(*own)) or replies[-1])
    model = mercer.dask.KernelRidge(**settings).fit(da.from_array(rows, chunks=(400, -1)), y)
    held = mercer.KernelRidge(**settings).fit(rows, y)
    assert b'"sums":{"dtype":"F32"' in max(replies, key=len)
    assert "float32" in model.fit_report_.reason
    assert model.fit_report_.iterations <= held.fit_report_.iterations + 1
    assert_allclose(model.predict(rows), held.predict(rows), atol=1e-4 * y.std())


def test_a_task_uses_the_threads_of_its_worker(client):
    assert worker_threads() is None
    assert client.submit(worker_threads).result() == 1


@pytest.mark.parametrize(("n_jobs", "threads"), [(None, 2), (1, 1)])
def test_the_client_of_a_local_cluster_uses_the_threads_of_its_workers(
    client, monkeypatch, n_jobs, threads
):
    monkeypatch.setenv("OMP_NUM_THREADS", "1")
    fit, used = mercer._native.fit, []

    def watched(data, resources, params):
        used.append(resources.threads)
        return fit(data, resources, params)

    monkeypatch.setattr(mercer._native, "fit", watched)
    mercer.dask.KernelRidgeClassifier(**SETTINGS, n_jobs=n_jobs).fit(chunked(X), LABELS)
    assert used == [threads]


def test_a_frame_gives_a_model_that_loads_without_dask(client, tmp_path):
    frame = pd.DataFrame(X, columns=["a", "b", "c"]).assign(label=LABELS)
    parts = dd.from_pandas(frame, npartitions=5)
    parts, frame = parts[parts.a > -0.5], frame[frame.a > -0.5]
    model = mercer.dask.KernelRidgeClassifier(**SETTINGS).fit(parts[["a", "b", "c"]], parts.label)
    held = mercer.KernelRidgeClassifier(**SETTINGS).fit(frame[["a", "b", "c"]], frame.label)
    expected = held.predict(frame[["a", "b", "c"]])
    assert_array_equal(model.predict(parts[["a", "b", "c"]]).compute(), expected)
    assert model.score(parts[["a", "b", "c"]], parts.label) == np.mean(expected == frame.label)
    with pytest.raises(ValueError, match="feature names"):
        model.predict(parts[["c", "b", "a"]])

    model.save(tmp_path / "m")
    script = "import mercer, sys; print(type(mercer.load(sys.argv[1])), 'dask' in sys.modules)"
    printed = subprocess.check_output([sys.executable, "-c", script, tmp_path / "m"], text=True)
    assert printed.strip() == f"{mercer.KernelRidgeClassifier} False"


def test_what_cannot_be_fitted_is_refused_by_name(client):
    ridge, spoilt = mercer.dask.KernelRidge(**SETTINGS), X.copy()
    spoilt[160, 1] = np.inf
    # A worker joins its adjacent chunks, so where the rows start depends on which worker got which.
    pattern = r"rows from (\d+) on: .* infinity at row (\d+), column 1"
    with pytest.raises(ValueError, match=pattern) as raised:
        ridge.fit(chunked(spoilt), VALUES)
    assert sum(map(int, re.search(pattern, str(raised.value)).groups())) == 160
    with pytest.raises(ValueError, match="X has 600 rows, but y has 599"):
        ridge.fit(chunked(X), VALUES[1:])
    with pytest.raises(ValueError, match="no rows"):
        ridge.fit(chunked(X), VALUES, np.zeros(600))
    with pytest.raises(ValueError, match="needs n_centers"):
        mercer.dask.KernelRidge().fit(chunked(X), VALUES)


def test_a_fit_outlives_a_worker_that_is_killed(client, monkeypatch):
    send, sent, killed = Workers.send, [], []

    def send_and_kill(self, request):
        sent.append(request)
        if len(sent) == 4:
            (home, *_), *_ = client.who_has([self._chunks[0]]).values()
            killed.append(client.run(os.getpid)[home])
            os.kill(killed[0], signal.SIGKILL)
        return send(self, request)

    monkeypatch.setattr(Workers, "send", send_and_kill)
    model = mercer.dask.KernelRidge(**SETTINGS).fit(chunked(X), chunked(VALUES))
    assert killed
    assert len(sent) > 4
    expected = mercer.KernelRidge(**SETTINGS).fit(X, VALUES).predict(X)
    assert_allclose(model.predict(X), expected, atol=1e-6)
