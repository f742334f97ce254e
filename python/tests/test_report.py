"""`mercer report`, opened in headless Chromium."""

import csv
import string
import struct

import numpy as np
import pytest

from mercer._native import command

LABEL, COLUMN = "<b>&", '"><img src=x>&amp;'
PHONE = {"width": 360, "height": 740}


@pytest.fixture
def report(browser, tmp_path, monkeypatch):
    """Trains a model, reports on the same file, and gives the page as a phone shows it."""
    monkeypatch.chdir(tmp_path)
    page = browser.new_page(viewport=PHONE, offline=True)
    requests, complaints = [], []
    page.on("request", lambda request: requests.append(request.url))
    # What the page's own policy blocks is never requested, but is complained of.
    page.on("console", lambda message: complaints.append(message.text))

    def open_page(data, *flags):
        assert command(["mercer", "train", *data, *flags, "-o", "model"]) == 0
        assert command(["mercer", "report", "model", *data, "-o", "page.html"]) == 0
        page.goto((tmp_path / "page.html").as_uri())
        assert [url for url in requests if not url.startswith("data:")] == [page.url]
        assert not complaints
        assert page.locator("script, b, img[src=x]").count() == 0
        assert page.evaluate("document.documentElement.scrollWidth") == PHONE["width"]
        return page

    yield open_page
    page.close()


def table(name, header, *columns):
    with open(name, "w", newline="", encoding="utf-8") as file:
        csv.writer(file).writerows([header, *zip(*columns, strict=True)])
    return name


def test_labels_and_column_names_stay_text_and_26_classes_fit(report, rng):
    labels = [LABEL, *(f"the class {letter}" for letter in string.ascii_lowercase[1:])] * 8
    columns = rng.normal(size=208), rng.choice([LABEL, "plain"], 208), labels
    name = table("rows.csv", [COLUMN, "tag", "kind"], *columns)
    page = report([name, "--target", "kind"], "--model", "knn", "--neighbors", "5")

    assert page.locator(".confusion [scope=row]").first.inner_text() == LABEL
    assert COLUMN in page.locator(".bars span").all_inner_texts()
    assert LABEL in page.locator(".compares td").all_inner_texts()
    edges = page.locator(".confusion [scope=col] span").evaluate_all(
        "spans => spans.map(span => span.getBoundingClientRect()).flatMap(r => [r.left, r.right])"
    )
    assert len(edges) == 52
    assert edges == sorted(edges)


def test_a_targets_name_stays_text_in_the_charts(report, rng):
    name = table("rows.csv", ["x", COLUMN], *rng.normal(size=(2, 30)))
    page = report([name, "--target", COLUMN], "--gamma", "1", "--alpha", "1")
    assert f"True {COLUMN}" in page.locator("svg text").all_text_contents()


@pytest.mark.parametrize("colors", [1, 3])
def test_pictures_are_drawn_pixel_for_pixel(report, rng, tmp_path, colors):
    pixels = rng.integers(0, 256, (20, 6, 6, colors), dtype=np.uint8)
    pixels[:, 0, 0] = 255
    (tmp_path / "images").write_bytes(struct.pack(">5I", 0x804, *pixels.shape) + pixels.tobytes())
    labels = table("labels.csv", ["digit"], np.arange(20) % 4)
    page = report(["images", "--labels", labels], "--model", "knn", "--neighbors", "5")

    case = page.locator("article").first
    shown = case.locator("img").evaluate_all(
        """images => images.map(image => {
            const canvas = new OffscreenCanvas(6, 6).getContext("2d");
            canvas.drawImage(image, 0, 0);
            return [...canvas.getImageData(0, 0, 6, 6).data];
        })"""
    )
    captions = case.locator(".pictures span:first-of-type").all_inner_texts()
    numbers = [case.locator("dd").first.inner_text(), *(text[4:] for text in captions[1:])]
    expected = pixels[[int(number) - 1 for number in numbers]]
    assert np.array_equal(np.reshape(shown, (6, 6, 6, 4))[..., :colors], expected)
