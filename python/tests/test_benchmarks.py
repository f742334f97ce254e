"""The comparison with an earlier build: its verdicts on made-up times, and how it gets a build."""

import importlib
import os
import subprocess
import textwrap
from pathlib import Path

import pytest

pytestmark = pytest.mark.skipif(os.name != "posix", reason="the benchmarks need a Unix system")


@pytest.fixture
def load(monkeypatch):
    monkeypatch.syspath_prepend(Path(__file__).parents[2] / "benchmarks")
    return importlib.import_module


def timer(times):
    remaining = iter(times)
    return lambda: {"fit": next(remaining)}


@pytest.mark.parametrize(
    ("current", "min_rounds", "rounds", "is_slower"),
    [
        ([1.0, 1.09, 0.5], 3, 3, False),
        ([1.2, 1.11, 1.3], 3, 3, True),
        # One disturbed round adds a round, but does not change the verdict.
        ([1.0, 5.0, 1.0, 1.0], 3, 4, False),
        ([1.3, 0.2, 1.3, 1.3, 1.3], 3, 5, True),
        # Rounds that never agree stop at the limit.
        ([1.2, 1.0] * 4 + [1.2], 3, 9, True),
        # A single round can pass a benchmark, but not fail it.
        ([1.0], 1, 1, False),
        ([2.0, 1.0, 1.0], 1, 3, False),
        ([2.0, 2.0, 2.0], 1, 3, True),
    ],
)
def test_rounds_are_added_until_the_verdict_is_clear(load, current, min_rounds, rounds, is_slower):
    paired = load("slowdown").alternate(timer(current), timer([1.0] * 9), min_rounds)["fit"]
    assert (len(paired.current), paired.is_slower()) == (rounds, is_slower)


def test_the_builds_take_turns_so_that_drift_cancels(load):
    slowing_machine = timer(1.05**turn for turn in range(8))
    paired = load("slowdown").alternate(slowing_machine, slowing_machine, 4)["fit"]
    assert paired.ratios() == pytest.approx([1 / 1.05, 1.05] * 2)
    assert paired.ratio() == pytest.approx(1, abs=0.002)


@pytest.mark.parametrize(
    ("current", "baseline", "check"),
    [
        ((1.0, 0.9755), (2.0, 0.9755), "ok"),
        ((1.5, 0.9755), (1.0, 0.9755), "50 % slower"),
        ((1.0, 0.5), (2.0, 0.9755), "current: wrong result"),
        ((1.0, 0.9755), (2.0, float("nan")), "baseline: wrong result"),
        ((1.0, 0.9755), None, "baseline failed with OSError: no data"),
    ],
)
def test_the_table_checks_both_builds(load, monkeypatch, capsys, current, baseline, check):
    def made_up(*_, build):
        if (found := baseline if build else current) is None:
            raise OSError("no data")
        return load("measure").Measurement(*found, 0, 0)

    comparison = load("against_baseline")
    monkeypatch.setattr(comparison, "in_new_process", made_up)
    assert comparison.run(["letter-svc"], Path(), None, Path("old"), 3) == (check == "ok")
    header, _, row = capsys.readouterr().out.strip().splitlines()
    assert row.endswith(f"| {check} |")
    assert row.count("|") == header.count("|")


# Builds a wheel of a package named mercer, with no compiler and no network.
PYPROJECT = '[build-system]\nrequires = []\nbuild-backend = "backend"\nbackend-path = ["."]\n'
BACKEND = """
    import zipfile

    def build_wheel(folder, config_settings=None, metadata_directory=None):
        name, info = "mercer-1-py3-none-any.whl", "mercer-1.dist-info"
        with zipfile.ZipFile(f"{folder}/{name}", "w") as wheel:
            wheel.write("source.py", "mercer/__init__.py")
            wheel.writestr(f"{info}/METADATA", "Metadata-Version: 2.1\\nName: mercer\\nVersion: 1")
            wheel.writestr(f"{info}/WHEEL", "Wheel-Version: 1.0\\nRoot-Is-Purelib: true")
            wheel.writestr(f"{info}/RECORD", "")
        return name
"""


def test_a_revision_is_built_and_imported_instead_of_the_installed_package(load, tmp_path):
    def git(*arguments):
        identity = ["-c", "user.name=Test", "-c", "user.email=test@example.com"]
        unconfigured = os.environ | {"GIT_CONFIG_GLOBAL": os.devnull}
        subprocess.run(["git", *identity, *arguments], cwd=tmp_path, env=unconfigured, check=True)

    (tmp_path / "pyproject.toml").write_text(PYPROJECT)
    (tmp_path / "backend.py").write_text(textwrap.dedent(BACKEND))
    git("init")
    for age in ("old", "new"):
        (tmp_path / "source.py").write_text(f"AGE = {age!r}")
        git("add", ".")
        git("commit", "--message", age)

    builds, in_new_process = load("builds"), load("processes").in_new_process
    wheel = builds.find_wheel("HEAD~", tmp_path)
    build = builds.install(wheel, tmp_path / "installed")
    assert in_new_process(eval, "__import__('mercer').AGE", build=build) == "old"

    wheel.write_bytes(b"cached")
    assert builds.find_wheel("HEAD~", tmp_path).read_bytes() == b"cached"
    with pytest.raises(ValueError, match="nor a git revision"):
        builds.find_wheel("missing", tmp_path)
    with pytest.raises(ImportError):
        in_new_process(int, build=tmp_path / "empty")
