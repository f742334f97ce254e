"""The GPU engine where there is no GPU: its errors, and the tests in cuda/ on a simulator.

The simulator stands in for NVIDIA's libraries, and runs our kernels on the processor. It checks
their logic, barriers and bounds, and the engine around them. It says nothing of a real card's
speed, or of how the real libraries behave.
"""

import ctypes.util
import importlib.util
import os
import shutil
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
from catalog import MODELS, answers, each, fit

import mercer
from mercer import KernelRidge

TESTS = Path(__file__).parent / "cuda"
LIBRARIES = {"cuda": "so", "nvrtc": "so.13", "cublas": "so.13", "cusolver": "so.12"}
FIT = """
import mercer, numpy as np
mercer.KernelRidge(solver="cholesky", device="cuda").fit(np.eye(2000), np.ones(2000))
"""
# The simulator would take hours over the tests at full size.
MODULES = sorted({path.name for path in TESTS.glob("test_*.py")} - {"test_cuda_large.py"})


@pytest.mark.skipif(ctypes.util.find_library("cuda"), reason="this machine has an NVIDIA driver")
def test_without_a_driver_the_error_says_so(problem, run, tmp_path):
    with pytest.raises(RuntimeError, match="no NVIDIA driver was found"):
        KernelRidge(device="cuda").fit(*problem[:2])
    (tmp_path / "rows").write_text("1 1:1\n-1 1:2\n")
    assert "no NVIDIA driver was found" in run("train rows -o m --device cuda:1", status=1)[1]
    assert not (tmp_path / "m").exists()


@pytest.fixture(scope="module")
def simulator(tmp_path_factory):
    """The simulator's library, and the settings that it needs."""
    if sys.platform != "linux" or not (compiler := shutil.which("c++")):
        pytest.skip("the simulated GPU needs Linux and a C++ compiler")
    folder, sources = tmp_path_factory.mktemp("simulator"), TESTS / "simulator"
    # Fortified builds forbid the jumps between stacks that coroutines make.
    build = f"{compiler} -std=c++17 -shared -fPIC -U_FORTIFY_SOURCE"
    library = folder / "simulator.so"
    subprocess.run([*build.split(), "-O2", *sources.glob("*.cpp"), "-o", library], check=True)
    # NVRTC does not notice a switch that misses a statistic or a profile, so this compiler must.
    kernels = f"{build} -O1 -Werror=switch -fvisibility=hidden -include '{sources}/device.h'"
    kernels += f" -Wl,--no-as-needed '{library}'"
    return library, {"SIMULATED_COMPILER": kernels, "SIMULATED_CACHE": str(folder)}


@pytest.fixture
def simulate(simulator, tmp_path):
    """Runs Python with the simulator in the place of NVIDIA's libraries, and gives its outcome."""
    library, needed = simulator

    def simulate(*arguments, without=None, **settings):
        for name in set(LIBRARIES) - {without}:
            (tmp_path / f"lib{name}.{LIBRARIES[name]}").symlink_to(library)
        # This hides any real libraries that pip has installed.
        (tmp_path / "cuda.py").touch()
        paths = [str(tmp_path), *os.environ.get("PYTHONPATH", "").split(os.pathsep)]
        settings["PYTHONPATH"] = os.pathsep.join(filter(None, paths))
        environment = {**os.environ, **needed, **settings, "LD_LIBRARY_PATH": str(tmp_path)}
        command = [sys.executable, *arguments]
        return subprocess.run(command, env=environment, capture_output=True, text=True)

    return simulate


@pytest.mark.parametrize("module", MODULES)
def test_the_gpu_tests_pass_on_the_simulator(simulate, module):
    options = ["-q", "--capture=sys", "-p", "no:cacheprovider"]
    outcome = simulate("-m", "pytest", *options, TESTS / module, MERCER_NEEDS_GPU="1")
    assert outcome.returncode == 0, outcome.stdout + outcome.stderr
    assert "skipped" not in outcome.stdout


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"SIMULATED_STATUS": "34"}, "no NVIDIA driver was found"),
        ({"SIMULATED_STATUS": "100"}, "the NVIDIA driver sees no GPU; check nvidia-smi"),
        ({"SIMULATED_DRIVER": "12040"}, "for CUDA 12, and the libraries need CUDA 13; update"),
        ({"SIMULATED_TAKEN": "1070000000"}, "cuda:0 is full: it has 1.1 GB in all, and no room"),
        pytest.param(
            {"without": "cusolver"},
            "cuSOLVER library was not found; install the Python package's extra, mercer[cuda]",
            marks=pytest.mark.skipif(ctypes.util.find_library("cuda"), reason="it may be there"),
        ),
    ],
)
def test_what_is_missing_is_named_with_its_remedy(simulate, settings, message):
    last = simulate("-c", FIT, **settings).stderr.splitlines()[-1]
    assert last.startswith("RuntimeError")
    assert message in last


def test_a_forked_child_is_told_what_to_do_and_the_parent_goes_on(simulate):
    program = """
import os, mercer
model = mercer.SVC(device="cuda").fit([[0], [1]], [0, 1])
model.predict([[0]])
if os.fork() == 0:
    model.predict([[1]])
else:
    os.wait()
    print(model.predict([[1]]))
"""
    outcome = simulate("-c", program)
    assert "start processes with spawn or forkserver" in outcome.stderr
    assert outcome.stdout == "[1]\n"


def test_data_larger_than_the_card_is_fitted_and_nothing_is_left_on_it(simulate):
    program = """
import ctypes, mercer, numpy as np
X = np.random.default_rng(0).normal(size=(30_000, 40))
y, peak = X[:, 0] > 0, ctypes.CDLL("libcuda.so").simulated_peak
for model in [
    mercer.KernelRidgeClassifier(kernel="linear", n_centers=40, device="cuda"),
    mercer.KNeighborsClassifier(1, device="cuda"),
]:
    assert model.fit(X, y).score(X[:20], y[:20]) > 0.9
del model
assert 0 < peak() < X.nbytes
assert peak() == 0
"""
    outcome = simulate("-c", program, SIMULATED_BYTES="9000000")
    assert outcome.returncode == 0, outcome.stderr


def test_a_toolkits_libraries_do_not_replace_those_with_a_version(simulate, tmp_path):
    # A toolkit has the names without a version. This library has none of their functions.
    for name in ["nvrtc", "cublas", "cusolver"]:
        (tmp_path / f"lib{name}.so").symlink_to(np._core._multiarray_umath.__file__)
    program = "import mercer; print(mercer.pairwise_kernels([[3.0]], device='cuda'))"
    assert simulate("-c", program).stdout == "[[9.]]\n"


@pytest.mark.skipif(
    sys.platform != "linux" or not all(map(importlib.util.find_spec, ["cuda", "nvidia"])),
    reason="NVRTC and cuda-pathfinder are not installed",
)
def test_the_nvrtc_from_pip_is_found_by_name_and_compiles():
    program = """
import ctypes, mercer._cuda
mercer._cuda.load_libraries()
nvrtc, program = ctypes.CDLL("libnvrtc.so.13"), ctypes.c_void_p()
nvrtc.nvrtcCreateProgram(ctypes.byref(program), b"__global__ void f() {}", None, 0, None, None)
assert nvrtc.nvrtcCompileProgram(program, 0, None) == 0
"""
    environment = os.environ | {"LD_LIBRARY_PATH": ""}
    subprocess.run([sys.executable, "-c", program], env=environment, check=True)


def test_memory_that_other_programs_hold_is_left_to_them(simulate):
    program = """
import mercer, numpy as np
X = np.random.default_rng(0).normal(size=(900, 40))
model = mercer.KernelRidge(kernel="rbf", device="cuda").fit(X, X[:, 0])
assert model.fit_report_.solver == "cg" and model.fit_report_.converged
"""
    outcome = simulate("-c", program, SIMULATED_BYTES="1000000000", SIMULATED_TAKEN="995000000")
    assert outcome.returncode == 0, outcome.stderr


def test_the_pairs_of_classes_are_solved_side_by_side_from_one_kernel_matrix(simulate):
    program = """
import ctypes, mercer, numpy as np
X, y = np.random.default_rng(0).normal(size=(300, 40)), np.arange(300) % 6
card, model = ctypes.CDLL("libcuda.so"), mercer.SVC(tol=1e-6, decision_function_shape="ovo")
wanted = model.fit(X, y).decision_function(X)
model.set_params(device="cuda", n_jobs=1).fit(X, y)
assert card.simulated_blocks(b"smo") >= 10 * card.simulated_launches(b"smo") > 0
assert card.simulated_launches(b"finish") == 1
np.testing.assert_allclose(model.decision_function(X), wanted, atol=1e-5)
# With no room for the matrix, each round computes its rows.
model.set_params(memory_limit="1.6MB").fit(X, y)
assert card.simulated_launches(b"finish") > 30
np.testing.assert_allclose(model.decision_function(X), wanted, atol=1e-5)
"""
    outcome = simulate("-c", program)
    assert outcome.returncode == 0, outcome.stderr


class OnGpu:
    """What a tensor of PyTorch shows of itself while it is on a GPU."""

    def __init__(self, array):
        self.shape, self.ndim = array.shape, array.ndim

    def __len__(self):
        return self.shape[0]

    def __dlpack_device__(self):
        return 2, 0

    def __array__(self, *_, **__):
        raise RuntimeError("it cannot be converted")


@each(MODELS.keys() - {"ridge-streamed"})
def test_an_array_on_a_gpu_is_refused_with_the_remedy(problem, name):
    X, y, Q = problem
    model = fit(name, X, y - 1)
    calls = [lambda: answers(model, OnGpu(Q)), lambda: model.fit(OnGpu(X), y > 1)]
    if model.__sklearn_tags__().target_tags.required:
        calls.append(lambda: model.fit(X, OnGpu(y)))
    calls.append(lambda: mercer.kernel_matmul(X, X, OnGpu(y)))
    for call in calls:
        with pytest.raises(TypeError, match=r"is on a GPU.*x\.detach\(\)\.cpu\(\)"):
            call()
