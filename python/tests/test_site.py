"""The documentation site builds with no warning, has every page, and fits a phone."""

import os
import subprocess
import sys
from pathlib import Path

import pytest

import mercer

ROOT = Path(__file__).parents[2]


@pytest.fixture(scope="module")
def site(tmp_path_factory):
    pytest.importorskip("mkdocs")
    folder = tmp_path_factory.mktemp("site")
    # The theme has a notice about later versions of MkDocs, which says nothing of this site.
    environment = os.environ | {"NO_MKDOCS_2_WARNING": "1"}
    command = [sys.executable, "-m", "mkdocs", "build", "--site-dir", folder]
    done = subprocess.run(command, cwd=ROOT, env=environment, capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
    assert "warning" not in done.stderr.lower()
    return folder


def test_the_reference_has_every_name_and_the_gallery_its_output(site):
    for name in set(mercer.__all__) - {"kernels"}:
        page = (site / f"reference/{name}.html").read_text(encoding="utf-8")
        assert "doc-contents" in page
        assert "<blockquote>" not in page
    assert "explain_features" in (site / "reference/SVC.html").read_text(encoding="utf-8")
    assert "The accuracy is 8" in (site / "many_rows.html").read_text(encoding="utf-8")


@pytest.mark.parametrize("name", ["index", "performance", "many_rows", "reference/SVC"])
def test_a_page_fits_a_phone_and_needs_no_network(site, browser, name):
    page, requests = browser.new_page(viewport={"width": 360, "height": 740}, offline=True), []
    page.on("request", lambda request: requests.append(request.url))
    page.goto((site / f"{name}.html").as_uri())
    assert page.evaluate("document.documentElement.scrollWidth") == 360
    assert page.evaluate("[...document.images].every(image => image.naturalWidth > 0)")
    assert all(url.startswith(("file:", "data:")) for url in requests)
    page.close()
