"""Imports point down the layers that docs/architecture.md describes."""

import ast
import importlib
from graphlib import CycleError, TopologicalSorter
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[2]

#: For a folder of a crate, its modules from the lowest layer up. Those that share a string share a
#: layer, and may not import each other.
LAYERS = {
    ("mercer", ""): [
        "error context",
        "data",
        "kernel tensors",
        "engine",
        "solver",
        "model",
        "select",
        "internal",
    ],
    ("mercer", "engine"): [
        "budget loss real rows vecchia",
        "algebra normal search smo",
        "cpu",
        "cuda",
        "backend",
    ],
    ("mercer", "engine/cuda"): ["driver", "operations"],
    ("mercer", "model"): ["kernels params", "fitted", "explain fit io"],
    ("mercer-cli", ""): ["failure", "flags", "input", "output", "report", "commands", "main"],
}


@pytest.fixture
def read_crate(monkeypatch):
    monkeypatch.syspath_prepend(ROOT / "scripts/interface")
    return importlib.import_module("rust_crate").Crate


def upward_imports(crate, folder, layers):
    """The imports among a folder's modules that do not point to a lower layer."""
    folder = tuple(filter(None, folder.split("/")))
    height = {name: level for level, layer in enumerate(layers) for name in layer.split()}

    def member(module):
        is_inside = module[: len(folder)] == folder and len(module) > len(folder)
        return module[len(folder)] if is_inside else None

    assert set(map(member, crate.modules)) - {None} == height.keys(), "list every module's layer"
    pairs = ((a, b) for a, b in crate.dependencies() if member(a) and member(b))
    return sorted(
        f"{'::'.join(a)} imports {'::'.join(b)}"
        for a, b in pairs
        if member(a) != member(b) and height[member(a)] <= height[member(b)]
    )


def cycle_in(pairs):
    sorter = TopologicalSorter()
    for importer, imported in pairs:
        sorter.add(importer, imported)
    try:
        sorter.prepare()
    except CycleError as error:
        return error.args[1]
    return None


@pytest.mark.parametrize(("name", "folder"), LAYERS)
def test_rust_imports_point_down(read_crate, name, folder):
    crate = read_crate(ROOT / "crates" / name / "src")
    assert upward_imports(crate, folder, LAYERS[name, folder]) == []


def test_no_files_of_the_model_layer_import_each_other(read_crate):
    pairs = read_crate(ROOT / "crates/mercer/src").dependencies()
    within = [(a, b) for a, b in pairs if a[:1] == b[:1] == ("model",)]
    assert (("model", "fit", "ridge"), ("model", "params", "ridge")) in within
    assert cycle_in(within) is None


def test_no_python_modules_import_each_other():
    package, pairs = ROOT / "python/mercer", []
    for file in package.rglob("*.py"):
        module = file.relative_to(package).with_suffix("").parts
        for node in ast.walk(ast.parse(file.read_text(encoding="utf-8"))):
            if isinstance(node, ast.ImportFrom) and node.level:
                names = [node.module] if node.module else [each.name for each in node.names]
                pairs += [(module, (*module[: -node.level], *name.split("."))) for name in names]
    assert (("_svc",), ("_svm",)) in pairs
    assert cycle_in(pairs) is None


@pytest.mark.parametrize(
    "source",
    [
        "use crate::high::Thing;",
        "use crate::{Thing, low};",
        "use super::high::*;",
        "use crate::Thing::Variant;",
        'fn f() { println!("{:?}", crate::Thing::Variant); }',
        "impl super::Thing {}",
    ],
)
def test_an_upward_import_is_found_however_it_is_written(read_crate, tmp_path, source):
    (tmp_path / "lib.rs").write_text("mod high; mod low; pub use high::Thing;")
    (tmp_path / "high.rs").write_text("use crate::low::Part; pub enum Thing { Variant }")
    (tmp_path / "low.rs").write_text("pub struct Part;")
    assert upward_imports(read_crate(tmp_path), "", ["low", "high"]) == []
    (tmp_path / "low.rs").write_text(f"pub struct Part; {source}")
    crate = read_crate(tmp_path)
    assert upward_imports(crate, "", ["low", "high"]) == ["low imports high"]
    assert set(cycle_in(crate.dependencies())) == {("low",), ("high",)}
