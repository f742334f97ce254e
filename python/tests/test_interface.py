"""The public interface is the one that interface/ lists."""

import importlib
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[2]


def compare(*arguments):
    call = [sys.executable, "-X", "utf8", ROOT / "scripts/interface", *arguments]
    return subprocess.run(call, capture_output=True, encoding="utf-8")


@pytest.fixture
def lister(monkeypatch):
    monkeypatch.syspath_prepend(ROOT / "scripts/interface")
    return importlib.import_module


def test_the_interface_is_as_listed():
    done = compare()
    if done.returncode:
        pytest.fail(done.stdout + done.stderr, pytrace=False)


def test_a_break_is_told_from_an_addition(tmp_path):
    listing = shutil.copytree(ROOT / "interface", tmp_path / "interface") / "command.txt"
    listing.write_text(listing.read_text().replace("mercer train --json", "mercer train --yaml"))
    done = compare("--listing", listing.parent)
    breaks, additions = done.stdout.split("ADDITION")
    assert done.returncode == 1
    assert "- mercer train --yaml" in breaks
    assert "+ mercer train --json" in additions


def test_only_an_optional_argument_leaves_a_function_s_lines_standing(lister):
    def lines(function):
        return set(lister("list_python")._of_function("f", function))

    old = lines(lambda x, top=1: None)
    assert old < lines(lambda x, top=1, *, by=2: None)
    for changed in [
        lambda x, top=2: None,
        lambda x, *, top=1: None,
        lambda x, by=2, top=1: None,
        lambda x, top=1, *, by: None,
    ]:
        assert old - lines(changed)


def test_rust_is_listed_through_imports_and_without_what_is_private(lister, tmp_path):
    files = {
        "lib.rs": "mod a; mod b; #[doc(hidden)] pub mod c; pub use a::{Grid, Side};",
        "a.rs": """
            #[derive(Clone)] pub struct Grid { pub rows: usize, cells: Vec<f64> }
            pub enum Side { Left, Right }
            impl From<Side> for bool {}
        """,
        "b.rs": """
            use super::a::Grid;
            trait Hidden {}
            impl Hidden for Grid {}
            impl Grid {
                pub fn grow(
                    mut self,
                    by: usize,
                ) -> Self {}
                pub(crate) fn shrink(self) {}
            }
        """,
        "c.rs": "pub struct Grid; impl Grid { pub fn namesake() {} }",
    }
    for name, text in files.items():
        (tmp_path / name).write_text(text)
    assert set(lister("list_rust").promises(tmp_path)) == {
        "Grid: struct",
        "Grid: rows: usize",
        "Grid: impl Clone for Grid",
        "Grid: fn grow(self, usize) -> Self",
        "Side: enum { Left, Right }",
        "Side: Left",
        "Side: Right",
        "bool: impl From<Side> for bool",
    }
