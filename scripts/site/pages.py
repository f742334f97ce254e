"""MkDocs hooks that add the README, the gallery and the API reference to the pages in docs/."""

import ast
import importlib
import os
import re
import subprocess
import sys
import tempfile
from collections.abc import Iterator
from pathlib import Path

from mkdocs.config.defaults import MkDocsConfig
from mkdocs.exceptions import PluginError
from mkdocs.structure.files import File, Files
from mkdocs.structure.pages import Page

ROOT = Path(__file__).parents[2]
#: What the manual links to outside docs/. On the site, docs/ is the root and these lie within it.
OUTSIDE = ["CONTRIBUTING.md", "LICENSE-*", "fuzz/README.md", "interface/*", "examples/*.*"]
OUTSIDE += ["crates/mercer/examples/*.rs"]
#: A row of the gallery's table, which links a title to its script.
EXAMPLE = re.compile(r"^\| \[(.+?)\]\(\.\./examples/(\w+)\.py\)", re.MULTILINE)
MODULES = ["mercer.kernels", "mercer.plot", "mercer.dask"]


def examples() -> list[tuple[str, str]]:
    return EXAMPLE.findall((ROOT / "docs/gallery.md").read_text(encoding="utf-8"))


def public_names() -> dict[str, str]:
    """The page of the reference for each public name or module."""
    package = importlib.import_module("mercer")
    names = sorted(set(package.__all__) - {"kernels"}, key=str.lower)
    pages = {name: f"::: {getattr(package, name).__module__}.{name}" for name in names}
    for module in map(importlib.import_module, MODULES):
        members = (f"{getattr(module, name).__module__}.{name}" for name in module.__all__)
        blocks = (f"::: {member}\n    options:\n      heading_level: 2" for member in members)
        own = f"::: {module.__name__}\n    options:\n      members: false"
        pages[module.__name__] = "\n\n".join([own, *blocks])
    return pages


def gallery_files(title: str, name: str) -> Iterator[tuple[str, str | bytes]]:
    """Runs an example, and gives its page and its figures."""
    script = ROOT / f"examples/{name}.py"
    source = script.read_text(encoding="utf-8")
    tree = ast.parse(source)
    code = "\n".join(source.splitlines()[tree.body[0].end_lineno :]).strip()
    with tempfile.TemporaryDirectory() as folder:
        environment = os.environ | {"MPLBACKEND": "agg", "PYTHONUTF8": "1"}
        done = subprocess.run(
            [sys.executable, script], cwd=folder, env=environment, capture_output=True
        )
        if done.returncode:
            raise PluginError(f"{script} failed:\n{done.stderr.decode()}")
        figures = {path.name: path.read_bytes() for path in Path(folder).glob("*.png")}
    parts = [f"# {title}", ast.get_docstring(tree) or ""]
    parts += [f"![The figure that the script draws]({figure})" for figure in figures]
    parts += [f"```text\n{done.stdout.decode()}```", f"```python\n{code}\n```"]
    yield f"{name}.md", "\n\n".join([*parts, f"[Download the script](examples/{name}.py)"])
    yield from figures.items()


def on_config(config: MkDocsConfig) -> None:
    sections = {title: pages for entry in config.nav or [] for title, pages in entry.items()}
    sections["Gallery"] += [f"{name}.md" for _, name in examples()]
    sections["Reference"] += [{name: f"reference/{name}.md"} for name in public_names()]


def on_files(files: Files, config: MkDocsConfig) -> None:
    contents: dict[str, str | bytes] = {"index.md": (ROOT / "README.md").read_bytes()}
    for path in (path for pattern in OUTSIDE for path in ROOT.glob(pattern)):
        contents[path.relative_to(ROOT).as_posix()] = path.read_bytes()
    for title, name in examples():
        contents.update(gallery_files(title, name))
    contents |= {f"reference/{name}.md": text for name, text in public_names().items()}
    for address, content in contents.items():
        files.append(File.generated(config, address, content=content))


def on_page_markdown(markdown: str, page: Page, **_: object) -> str:
    """Turns the links that work in the repository into those of the site."""
    if page.file.src_uri == "gallery.md":
        markdown = EXAMPLE.sub(r"| [\1](\2.md)", markdown)
    if "/" in page.file.src_uri:
        return markdown.replace("](../docs/", "](../")
    return re.sub(r"\]\((docs|\.\.)/", "](", markdown)
