"""Closed pipes, full disks and kills, and input past the limits, each in a process of its own."""

import os
import pickle
import signal
import subprocess
import sys

import numpy as np
import pytest
from sklearn.base import clone

import mercer
from mercer.kernels import RBF

pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="needs Linux's resource limits")


def python(code, folder):
    line = [sys.executable, "-c", code]
    return subprocess.run(line, cwd=folder, capture_output=True, text=True, timeout=300)


def test_a_closed_pipe_ends_the_script_quietly(run):
    with open("t", "w") as rows:
        rows.writelines(f"{i % 2} 1:{i}\n" for i in range(20))
    run("train t -o m --model svm --gamma 1 -C 1 --probabilities")
    reader, closed = os.pipe()
    os.close(reader)
    for line, status in [
        ("predict m t", 0),
        ("export-libsvm m", 0),
        ("--help", 0),
        ("inspect t", 1),
    ]:
        command = [sys.executable, "-m", "mercer", *line.split()]
        assert subprocess.run(command, stdout=closed, stderr=closed).returncode == status
        told = subprocess.run(command, stdout=closed, stderr=subprocess.PIPE, text=True).stderr
        assert told == run(line, status)[1]
    os.close(closed)


def test_a_full_disk_or_a_kill_during_a_save_leaves_the_old_file(tmp_path):
    (tmp_path / "m").write_text("precious")
    code = """if True:
        import os, resource, signal, mercer
        model = mercer.KernelRidge().fit([[i] for i in range(200)], range(200))
        resource.setrlimit(resource.RLIMIT_CORE, (0, 0))
        resource.setrlimit(resource.RLIMIT_FSIZE, (1000, 1000))
        try:
            model.save("m")
        except OSError as error:
            print(error.errno, error.filename, os.listdir(), flush=True)
        signal.signal(signal.SIGXFSZ, signal.SIG_DFL)
        model.save("m")
    """
    child = python(code, tmp_path)
    assert (child.stdout, child.returncode) == ("27 m ['m']\n", -signal.SIGXFSZ), child.stderr
    assert (tmp_path / "m").read_text() == "precious"


def test_input_past_the_limits_is_refused_within_caps_on_memory_and_time(tmp_path):
    code = """if True:
        import resource, warnings, numpy as np, mercer
        from functools import reduce
        from scipy.sparse import csr_array
        from mercer.kernels import RBF
        warnings.simplefilter("ignore")
        used = int(open("/proc/self/statm").read().split()[0]) * resource.getpagesize()
        resource.setrlimit(resource.RLIMIT_AS, (used + 2**30,) * 2)
        resource.setrlimit(resource.RLIMIT_CPU, (60, 60))
        ridge = lambda kernel: mercer.KernelRidge(kernel=kernel, n_jobs=1)
        grown = lambda step, count: ridge(reduce(lambda k, _: step(k), range(count), RBF()))
        wide = lambda n: csr_array(([1.0, 2.0], [0, n - 1], [0, 1, 2]), (2, n))
        twice = lambda n: (np.arange(2.0 * n)[:, None], np.arange(2 * n) // 2)
        few = [[0], [1]], [0, 1]
        for model, data in [
            (grown(lambda k: 2 * k, 5000), few),
            (grown(lambda k: k + RBF(), 5000), few),
            (grown(lambda k: k * k, 64), few),
            (ridge("rbf"), (wide(2**32), [0, 1])),
            (ridge(RBF(length_scale=2)), (wide(2**32 - 1), [0, 1])),
            (mercer.KernelRidgeClassifier(n_jobs=1), twice(65_537)),
            (mercer.KernelLogisticRegression(n_jobs=1), twice(65_537)),
            (mercer.SVC(n_jobs=1), twice(2049)),
        ]:
            try:
                model.fit(*data)
            except ValueError as error:
                print(error)
    """
    child = python(code, tmp_path)
    limits = [32, 128, 128, 2**32 - 1, 50_000_000, 65_536, 65_536, 2048]
    assert child.returncode == 0, child.stderr
    for message, limit in zip(child.stdout.splitlines(), limits, strict=True):
        assert f"at most {limit}" in message


def test_the_largest_kernel_is_cloned_pickled_and_saved(problem, tmp_path):
    X, y, Q = problem
    model = mercer.KernelRidge(kernel=sum([RBF(0.5)] * 127, RBF(0.5)))
    clone(model).fit(X, y).save(tmp_path / "m")
    found = pickle.loads(pickle.dumps(mercer.load(tmp_path / "m"))).predict(Q)
    assert np.allclose(found, mercer.KernelRidge(kernel=128 * RBF(0.5)).fit(X, y).predict(Q))
