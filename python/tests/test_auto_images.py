"""The automatic classifier on images, in Python and on the command line."""

import json
import subprocess
import sys

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import mercer
from mercer import AutoKernelClassifier

STROKES = np.array([np.eye(4), np.eye(4)[::-1], np.tile([[0], [1], [0], [0]], 4)])


def strokes(count, seed):
    """One of three strokes, anywhere in a noisy image, which no pixel alone gives away."""
    rng = np.random.default_rng(seed)
    images, labels = rng.integers(0, 60, (count, 13, 15)), rng.integers(3, size=count)
    for image, label, (y, x) in zip(images, labels, rng.integers(0, 10, (count, 2)), strict=True):
        image[y : y + 4, x : x + 4] += (150 * STROKES[label]).astype(int)
    return images.astype(np.uint8), labels


X, Y = strokes(300, 0)
Q, TRUTH = strokes(100, 1)


def command(*arguments):
    line = [sys.executable, "-m", "mercer", *map(str, arguments)]
    return subprocess.run(line, capture_output=True, text=True, check=False)


@pytest.mark.parametrize(
    ("options", "kind"),
    [
        ({"scoring": "neg_log_loss", "cv": 3}, "ridge svm"),
        ({"n_centers": 150}, "ridge"),
        ({"memory_limit": "25MB"}, "svm"),
    ],
)
def test_convolutional_features_win_where_position_does_not_matter(options, kind, tmp_path):
    # Exact ridge on the larger set would not fit in that memory.
    images, labels = strokes(2600, 0) if kind == "svm" else (X, Y)
    model = AutoKernelClassifier(random_state=0, **options).fit(images, labels)
    assert model.best_params_["model"] in kind.split()
    assert "patches" in model.best_params_["features"]
    assert model.score(Q, TRUTH) > 0.95
    assert len(model.cv_results_["params"]) > 4
    assert model.decision_function(Q).shape == (100, 3)
    assert_array_equal(model.predict_proba(Q).argmax(axis=1), model.predict(Q))
    (why,) = model.explain(Q[:1], top=None)
    assert_allclose(why.intercept + why.contributions.sum(), why.value, atol=1e-3)
    assert_array_equal(why.labels, labels[why.rows])
    assert len(mercer.plot.gallery(model, Q[:2], images, labels, top=3).images) == 8
    model.save(tmp_path / "model.mercer")
    loaded = mercer.load(tmp_path / "model.mercer")
    assert_array_equal(loaded.predict_proba(Q.reshape(100, -1)), model.predict_proba(Q))
    with pytest.raises(ValueError, match="must be 13 × 15, but these are 15 × 13"):
        loaded.predict(Q.transpose(0, 2, 1))


@pytest.mark.parametrize("shape", [(7, 7), (2, 2)])
def test_the_pixels_stay_where_they_do_better_or_no_patch_fits(shape, rng):
    images = rng.normal(size=(300, *shape))
    labels = (images * rng.choice([-1, 1], shape)).sum(axis=(1, 2)) > 0
    model = AutoKernelClassifier(image_shape=shape).fit(images[:260].reshape(260, -1), labels[:260])
    assert "features" not in model.best_params_
    assert model.score(images[260:], labels[260:]) > 0.8


def test_the_command_line_trains_on_images_and_shows_them(tmp_path):
    for name, array in {
        "x": X,
        "y": Y,
        "q": Q,
        "truth": TRUTH,
        "turned": Q.transpose(0, 2, 1),
    }.items():
        np.save(tmp_path / f"{name}.npy", array)
    x, y, q, truth, turned = (
        tmp_path / f"{name}.npy" for name in ("x", "y", "q", "truth", "turned")
    )
    model, page = tmp_path / "model.mercer", tmp_path / "report.html"
    assert "patches against" in command("train", x, "--labels", y, "-o", model).stdout
    scores = json.loads(command("report", model, q, "--labels", truth, "-o", page, "--json").stdout)
    assert scores["accuracy"] == mercer.load(model).score(Q, TRUTH) > 0.95
    np.save(truth, np.roll(TRUTH, 1))
    command("report", model, q, "--labels", truth, "-o", page)
    assert page.read_text().count("data:image/png") > 10
    assert (
        "takes images of 13 × 15, but these are 15 × 13" in command("predict", model, turned).stderr
    )
    refused = command("train", x, "--labels", y, "-o", model, "--image", "15x13")
    assert "--image is 15 × 13, but" in refused.stderr


@pytest.mark.filterwarnings("ignore:column .* far outside")
def test_a_table_of_pixels_is_images_when_the_flag_says_so(tmp_path):
    table, model = tmp_path / "pixels.csv", tmp_path / "model.mercer"
    # The first pixel is always dark, as a corner often is.
    frames = [
        pd.DataFrame(own.reshape(len(own), -1)).add_prefix("p").assign(p0=0) for own in (X, Q)
    ]
    frames[0].assign(label=Y).to_csv(table, index=False)
    train = ["train", table, "--target", "label", "-o", model, "--image"]
    assert "patches against" in command(*train, "13x15").stdout
    assert mercer.load(model).score(frames[1], TRUTH) > 0.95
    assert (
        "an image of 14 × 14 has 196 values, but the rows have 195"
        in command(*train, "14x14").stderr
    )
    assert "--image" in command(*train, "13x15", "--model", "svm").stderr
