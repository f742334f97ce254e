"""Builds a wheel of any commit, and installs wheels in folders of their own."""

import os
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path

ROOT = Path(__file__).resolve().parents[1]


def find_wheel(revision_or_wheel: str, repository: Path = ROOT) -> Path:
    """The wheel at this path, or one built from this git revision.

    Built wheels are kept under target/, since building one takes minutes.
    """
    if revision_or_wheel.endswith(".whl"):
        return Path(revision_or_wheel)
    git = ["git", "-C", str(repository)]
    lookup = ["rev-parse", "--quiet", "--verify", "--end-of-options"]
    commit = subprocess.run(
        [*git, *lookup, f"{revision_or_wheel}^{{commit}}"], stdout=subprocess.PIPE, text=True
    ).stdout.strip()
    if not commit:
        raise ValueError(f"{revision_or_wheel} is neither a .whl file nor a git revision")

    cache = repository / "target" / "benchmark-wheels" / commit
    if not any(cache.glob("*.whl")):
        print(f"Building a wheel of commit {commit[:7]}.", file=sys.stderr)
        with tempfile.TemporaryDirectory() as folder:
            archive, source, output = (Path(folder, name) for name in ("tar", "source", "output"))
            source.mkdir()
            subprocess.run([*git, "archive", "--output", archive, commit], check=True)
            subprocess.run(["tar", "-xf", archive, "-C", source], check=True)
            # In a shared target folder, Cargo could mistake a newer build for this commit's.
            target = str(source / "target")
            _pip("wheel", "--wheel-dir", output, source, CARGO_TARGET_DIR=target)
            shutil.copytree(output, cache, dirs_exist_ok=True)
    return next(cache.glob("*.whl"))


def install(wheel: Path, folder: Path) -> Path:
    """Installs only the wheel, so that all builds share the environment's NumPy and SciPy."""
    if not wheel.is_file():
        raise ValueError(f"there is no wheel at {wheel}")
    _pip("install", "--no-index", "--target", folder, wheel.resolve())
    return folder


def _pip(command: str, *arguments: str | Path, **variables: str) -> None:
    # Standard output is kept for the tables.
    pip = [sys.executable, "-m", "pip", command, "--quiet", "--no-deps", *arguments]
    subprocess.run(pip, check=True, stdout=sys.stderr, env=os.environ | variables)
