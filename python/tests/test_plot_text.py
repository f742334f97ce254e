"""Users' words stay text and stay apart, and matplotlib stays optional."""

import subprocess
import sys
from itertools import combinations
from string import ascii_uppercase

import numpy as np
import pandas as pd
import pytest
from matplotlib import pyplot
from sklearn.model_selection import GridSearchCV

import mercer
from mercer import plot
from mercer.kernels import RBF

#: matplotlib would fail on the first as mathematics, and leave the second out of a legend.
AWKWARD = [r"$\no$", "_x", "<b>&"]


def pictures(X, y):
    """Each picture that names classes, on a figure of its own choosing."""
    near = mercer.KNeighborsClassifier(1).fit(X, y)
    linear = mercer.KernelRidgeClassifier(kernel="linear").fit(X, y)
    return [
        plot.decision_regions(near, X, y, resolution=60),
        plot.gallery(near, X[:3], X, y, top=3, shape=(1, 2)),
        plot.weights(linear, shape=(1, 2)),
        plot.weights(linear),
        plot.kernel_matrix(X, y),
    ]


@pytest.fixture
def written(monkeypatch):
    """A function that draws a picture, and gives each word that was set as text with its box."""
    found = []

    def note(renderer, context, x, y, text, font, angle, ismath=False, mtext=None):
        assert not ismath or "10^" in text
        if mtext:
            found.append((text, mtext.get_window_extent(renderer)))

    def draw(ax):
        found.clear()
        ax.figure.canvas.draw()
        return found

    monkeypatch.setattr("matplotlib.backends.backend_agg.RendererAgg.draw_text", note)
    return draw


def test_labels_and_column_names_stay_text(problem, written):
    X = pd.DataFrame(problem[0][:, :2], columns=AWKWARD[:2])
    for ax in pictures(X, np.resize(AWKWARD, 60)):
        text = " ".join(text for text, _ in written(ax))
        assert all(label in text for label in AWKWARD)
    y = pd.Series(problem[1], name=AWKWARD[0])
    model = mercer.KernelRidge(kernel=RBF(length_scale=[1, 2])).fit(X, y)
    search = GridSearchCV(model, {"kernel_params": [AWKWARD[0], None]}, cv=2).fit(X, y)
    for ax in (
        plot.regression_curve(model, X, y, feature="_x"),
        plot.decision_regions(model, X, y, resolution=5),
        plot.length_scales(model),
        plot.tuning_surface(search),
    ):
        assert AWKWARD[0] in dict(written(ax))


def test_nothing_overlaps_or_looks_alike_at_26_classes(rng, written):
    codes = np.arange(260) % 26
    X = np.c_[codes % 6, codes // 6] + rng.normal(0, 0.15, (260, 2))
    drawn = pictures(X, np.array(list(ascii_uppercase))[codes])
    for ax in drawn:
        boxes = [box for _, box in written(ax)]
        assert not any(a.overlaps(b) for a, b in combinations(boxes, 2))
        assert all(ax.figure.bbox.count_contains(box.corners()) == 4 for box in boxes)
    assert {text.get_text() for text in drawn[0].texts} == set(ascii_uppercase)
    markers = drawn[0].get_legend().legend_handles[:26]
    looks = {
        (dots.get_facecolor().tobytes(), dots.get_paths()[0].vertices.tobytes()) for dots in markers
    }
    assert len(looks) == 26


def test_drawing_on_given_axes_opens_no_figure(problem, ax):
    plot.spectrum(problem[0], ax=ax)
    assert not pyplot.get_fignums()


def test_a_missing_matplotlib_is_named_with_its_remedy():
    script = "import sys; sys.modules['matplotlib'] = None; import mercer; mercer.plot"
    done = subprocess.run([sys.executable, "-c", script], capture_output=True, text=True)
    assert done.stderr.splitlines()[-1].endswith("pip install 'mercer[plot]'")
