"""The code in the README and the manual runs, with no warning from Python.

A page's blocks run in order, in a temporary folder that holds a copy of `examples/`. Its Python
blocks share their variables, and its shell blocks run if they call `mercer`. A block that cannot
run, as it needs outside data or hardware, says so on the line above its fence:

    <!-- not run: needs the MNIST files -->
"""

import os
import re
import shlex
import shutil
import subprocess
import sys
import textwrap
from pathlib import Path
from typing import NamedTuple

import pytest

ROOT = Path(__file__).parents[2]
PAGES = [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md"))]

FENCE = re.compile(
    r"(?P<mark><!-- not run: [^\n]+ -->\s*)?^ *```(?P<language>\w*)\n(?P<code>.*?)^ *```$",
    re.MULTILINE | re.DOTALL,
)
CALLS_MERCER = re.compile(r"(^|[|(;&]) *(mercer|cargo run) ", re.MULTILINE)
# Mercer is installed already, and its package holds the same command that cargo would build.
SHELL = f"""\
python() {{ {shlex.quote(sys.executable)} "$@"; }}
mercer() {{ python -m mercer "$@"; }}
pip() {{ :; }}
cargo() {{
    [ "$1" = run ] || return 0
    while [ "$1" != -- ]; do shift; done
    shift
    mercer "$@"
}}
"""


class Block(NamedTuple):
    language: str
    code: str
    line: int


def blocks(text):
    """The fenced blocks that are not marked."""
    return [
        Block(
            found["language"],
            textwrap.dedent(found["code"]),
            text.count("\n", 0, found.start("code")),
        )
        for found in FENCE.finditer(text)
        if not found["mark"]
    ]


def run(page):
    variables = {"__name__": "__main__"}
    for language, code, line in blocks(page.read_text(encoding="utf-8")):
        if language == "python":
            # The padding makes a traceback show the page's own lines.
            exec(compile("\n" * line + code, page, "exec"), variables)
        elif language in ("sh", "bash") and CALLS_MERCER.search(code):
            done = subprocess.run(
                ["bash", "-e", "-o", "pipefail", "-c", SHELL + code],
                env=os.environ | {"HOME": os.getcwd()},
                stdin=subprocess.DEVNULL,
                capture_output=True,
                text=True,
            )
            assert done.returncode == 0, f"{page.name}:{line}\n{code}\n{done.stderr}"
        elif language == "rust":
            library = (ROOT / "crates/mercer/src/lib.rs").read_text(encoding="utf-8")
            hint = "Rust blocks run as doc tests: include_str! this page in lib.rs"
            assert f'/{page.name}")' in library, hint


@pytest.fixture
def folder(tmp_path, monkeypatch):
    shutil.copytree(ROOT / "examples", tmp_path / "examples")
    monkeypatch.chdir(tmp_path)
    return tmp_path


pytestmark = pytest.mark.skipif(os.name != "posix", reason="needs bash")


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
@pytest.mark.usefixtures("folder")
def test_a_page_runs(page):
    run(page)


@pytest.mark.parametrize(
    ("block", "error"),
    [
        ("```python\n1 / 0\n```", ZeroDivisionError),
        ("```sh\nmercer inspect missing.mercer | cat\nmercer --version\n```", AssertionError),
        ("```sh\ncargo run --release -- inspect missing.mercer\n```", AssertionError),
    ],
)
def test_a_broken_block_fails_unless_it_is_marked(block, error, folder):
    page = folder / "page.md"
    page.write_text(f"<!-- not run: a reason -->\n{block}\n")
    run(page)
    page.write_text(f"{page.read_text()}\n{block}\n")
    with pytest.raises(error):
        run(page)


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_a_page_links_to_files_and_headings_that_exist(page):
    prose = FENCE.sub("", page.read_text(encoding="utf-8"))
    for name, anchor in re.findall(r"\]\((?!https?:)([^)#]*)#?([^)]*)\)", prose):
        target = page.parent / name if name else page
        assert target.exists()
        if anchor:
            headings = re.findall(r"^#+ (.+)", target.read_text(encoding="utf-8").lower(), re.M)
            assert anchor in [re.sub(r"[^\w -]", "", text).replace(" ", "-") for text in headings]
