"""What a model predicts across one feature or two, and the training rows that decide it."""

from collections.abc import Sequence
from typing import Any, TypeAlias

import numpy as np
from contourpy import contour_generator
from matplotlib.artist import Artist
from matplotlib.axes import Axes
from matplotlib.collections import LineCollection
from matplotlib.colors import ListedColormap, Normalize, to_rgb
from matplotlib.patheffects import withStroke
from numpy.typing import ArrayLike, NDArray
from scipy import ndimage
from sklearn.base import is_classifier, is_outlier_detector, is_regressor

from .._parameters import integer
from .._types import Floats, Indices, MatrixLike
from . import _style
from ._inputs import Columns, Feature, Unwrapped, dense, name_of, take, targets
from ._style import BLUE, COLORS, INK, ORANGE, PLAIN, SEQUENTIAL, brief

Entries: TypeAlias = list[tuple[Artist, str]]

#: The most Voronoi cells that can be told apart.
_MAX_CELLS = 1000


def decision_regions(
    model: Any,
    X: MatrixLike,
    y: ArrayLike | None = None,
    *,
    features: Sequence[Feature] | None = None,
    resolution: int = 300,
    ax: Axes | None = None,
) -> Axes:
    """Color the plane by the model's prediction, and draw the rows of X on it, colored by y.

    Support vectors are circled, and a binary SVM shows its margin. A neighbor model with up to
    1,000 rows shows their Voronoi cells under its metric. A regressor gets a color scale.

    If X has more than two columns, `features` gives the names or positions of the two to draw. The
    others are held at their median or most common value. The model is evaluated on a grid of
    `resolution` × `resolution` points.
    """
    inner, columns = Unwrapped(model), Columns(X, features, 2)
    truth = None if y is None else targets(y, len(columns.values))
    grid = _Grid(columns, integer("resolution", resolution, 2))
    ax = _style.axes(ax, 5.5 + _style.legend_width(getattr(model, "classes_", ())), 5)
    subject, entries = "Decision regions", []
    if is_regressor(model):
        subject = "Predictions"
        _surface(ax, grid, grid.evaluate(model.predict), truth, name_of(y, "prediction"))
    elif is_classifier(model) or is_outlier_detector(model):
        entries += _regions(ax, grid, model, truth)
    elif hasattr(inner.estimator, "kneighbors"):
        subject = "Voronoi cells"
        entries += _rows(ax, columns.values, truth, [])
    else:
        raise TypeError(f"{inner.name} neither predicts nor finds neighbors")
    if hasattr(inner.estimator, "kneighbors") and 1 < inner.estimator.n_samples_fit_ <= _MAX_CELLS:
        found = grid.evaluate(
            lambda rows: np.hstack(inner.estimator.kneighbors(inner.transform(rows), 2))
        )
        cells = grid.outlines(found[..., 2].astype(np.intp), found[..., 1] - found[..., 0])
        lines = LineCollection(cells, colors="0.6", linewidths=0.4, zorder=1, gid="cells")
        entries.append((ax.add_collection(lines), "Voronoi cell"))
    if len(getattr(inner.estimator, "n_support_", ())) == 2:
        field = contour_generator(grid.xs, grid.ys, grid.evaluate(model.decision_function))
        margin: list[Any] = [*field.lines(-1), *field.lines(1)]
        lines = LineCollection(margin, colors=INK, linewidths=0.7, linestyles="--", gid="margin")
        entries.append((ax.add_collection(lines), "margin"))
    if (support := _support(inner, X)) is not None:
        entries += _circles(ax, columns.values[support], len(columns.values))
    elif _keeps_raw_vectors(inner):
        vectors = dense(inner.estimator.support_vectors_)[:, columns.positions]
        entries += _circles(ax, vectors, len(columns.values))
    ax.set(xlim=grid.xs[[0, -1]], ylim=grid.ys[[0, -1]])
    # A regressor's color scale is beside the axes already.
    _style.legend(ax, entries, is_full=not is_regressor(model))
    return _style.describe(ax, f"{subject} of {inner.name}{columns.caveat}", *columns.names)


def regression_curve(
    model: Any,
    X: MatrixLike,
    y: ArrayLike,
    *,
    feature: Feature | None = None,
    level: float | None = None,
    resolution: int = 300,
    ax: Axes | None = None,
) -> Axes:
    """Draw a regressor's prediction along one feature, over the rows of X and their targets y.

    Support vectors among those rows are circled, and `SVR` shows its ε-tube. A `level` such as 0.9
    adds the model's `predict_interval`. If X has several columns, `feature` gives the name or
    position of the one to draw. The others are held at their median or most common value.
    """
    inner, columns = Unwrapped(model), Columns(X, None if feature is None else [feature], 1)
    if not is_regressor(model):
        raise TypeError(f"{inner.name} is not a regressor; try decision_regions")
    if level is not None and not hasattr(inner.estimator, "predict_interval"):
        raise TypeError(f"{inner.name} has no prediction intervals; leave out level")
    points = np.column_stack([columns.values, targets(y, len(columns.values))]).astype(np.float64)
    xs = columns.span(0, integer("resolution", resolution, 2))
    curve = _one_output(columns.evaluate(model.predict, xs[:, None]), 1)
    ax = _style.axes(ax, 7, 4)
    dots = _style.dots(ax, points, _area(len(points)), color=BLUE, gid="rows")
    entries: Entries = [
        (dots, "rows"),
        (ax.plot(xs, curve, color=ORANGE, lw=2, zorder=3)[0], "prediction"),
    ]
    if hasattr(inner.estimator, "support_") and (half := getattr(inner.estimator, "epsilon", 0)):
        tube = ax.fill_between(xs, curve - half, curve + half, color=ORANGE, alpha=0.25, lw=0)
        entries.append((tube, "ε-tube"))
    if level is not None:
        lower, upper = columns.evaluate(
            lambda rows: np.column_stack(
                inner.estimator.predict_interval(inner.transform(rows), level)
            ),
            xs[:, None],
        ).T
        band = ax.fill_between(xs, lower, upper, color=INK, alpha=0.12, lw=0)
        entries.append((band, f"{100 * level:g} % interval"))
    if (support := _support(inner, X)) is not None:
        entries += _circles(ax, points[support], len(points))
    ax.set_xlim(xs[0], xs[-1])
    _style.legend(ax, entries, is_full=True)
    title = f"Predictions of {inner.name}{columns.caveat}"
    return _style.describe(ax, title, columns.names[0], name_of(y, "target"))


def posterior(
    model: Any,
    X: MatrixLike,
    y: ArrayLike,
    *,
    features: Sequence[Feature] | None = None,
    level: float = 0.9,
    resolution: int = 200,
    ax: Axes | None = None,
) -> Axes:
    """Draw a regressor's mean and its `predict_interval`, over the rows of X and their targets y.

    Along one feature, the interval is a band around the curve. Across two, the mean is in color and
    contours give the interval's half-width. If X has more columns, `features` gives the names or
    positions of the one or two to draw. The others are held at their median or most common value.
    """
    inner = Unwrapped(model)
    if not hasattr(inner.estimator, "predict_interval"):
        raise TypeError(f"{inner.name} has no prediction intervals; try regression_curve")
    if (np.shape(X)[-1] if features is None else len(features)) == 1:
        feature = None if features is None else features[0]
        return regression_curve(
            model, X, y, feature=feature, level=level, resolution=resolution, ax=ax
        )
    columns = Columns(X, features, 2)
    truth, grid = (
        targets(y, len(columns.values)),
        _Grid(columns, integer("resolution", resolution, 2)),
    )
    ends = grid.evaluate(
        lambda rows: np.stack(
            inner.estimator.predict_interval(inner.transform(rows), level), axis=1
        )
    )
    lower, upper = (_one_output(ends[:, :, end], 2) for end in (0, 1))
    ax = _style.axes(ax, 7, 5)
    _surface(ax, grid, (lower + upper) / 2, truth, name_of(y, "mean"))
    radii = (upper - lower) / 2
    if np.ptp(radii) > 1e-9 * radii.max():
        contours = ax.contour(grid.xs, grid.ys, radii, 4, colors="white", linewidths=0.9, zorder=3)
        contours.set_gid("half-width")
        ax.clabel(contours, fmt=lambda radius: f"±{radius:.3g}", fontsize="small")
    ax.set(xlim=grid.xs[[0, -1]], ylim=grid.ys[[0, -1]])
    title = f"Mean and {100 * level:g} % interval of {inner.name}{columns.caveat}"
    return _style.describe(ax, title, *columns.names)


class _Grid:
    """A grid across two columns. Arrays of values on it are indexed by y and then x."""

    def __init__(self, columns: Columns, steps: int) -> None:
        self.columns = columns
        self.xs, self.ys = columns.span(0, steps), columns.span(1, steps)

    def evaluate(self, function: Any) -> NDArray[Any]:
        points = np.stack(np.meshgrid(self.xs, self.ys), axis=-1)
        values = self.columns.evaluate(function, points.reshape(-1, 2))
        return values.reshape(points.shape[:2] + values.shape[1:])

    def show(self, ax: Axes, values: NDArray[Any], **options: Any) -> Any:
        dx, dy = (self.xs[1] - self.xs[0]) / 2, (self.ys[1] - self.ys[0]) / 2
        extent = (self.xs[0] - dx, self.xs[-1] + dx, self.ys[0] - dy, self.ys[-1] + dy)
        options |= {"origin": "lower", "aspect": "auto", "interpolation": "nearest"}
        return ax.imshow(values, extent=extent, **options)

    def outlines(self, winners: Indices, lead: Floats | None) -> list[Any]:
        """The borders between regions, smoothed by the winner's lead or else by a blur."""
        lines: list[Any] = []
        for winner, box in enumerate(ndimage.find_objects(winners + 1)):
            if box:
                down, across = (slice(max(side.start - 3, 0), side.stop + 3) for side in box)
                signs = np.where(winners[down, across] == winner, 1.0, -1.0)
                if lead is None:
                    field = ndimage.gaussian_filter(signs, 0.7)
                else:
                    field = signs * np.maximum(lead[down, across], 1e-30)
                lines += contour_generator(self.xs[across], self.ys[down], field).lines(0)
        return lines


def _regions(ax: Axes, grid: _Grid, model: Any, truth: NDArray[Any] | None) -> Entries:
    classes = model.classes_ if is_classifier(model) else np.array([1, -1])
    names = list(map(brief, classes)) if is_classifier(model) else ["inlier", "outlier"]
    predictions = _one_output(grid.evaluate(model.predict), 2)
    winners = (predictions[..., None] == classes).argmax(axis=-1)
    tints = [0.78 + 0.22 * np.array(to_rgb(COLORS[at % len(COLORS)])) for at in range(len(names))]
    grid.show(ax, winners, cmap=ListedColormap(tints), vmin=-0.5, vmax=len(names) - 0.5)
    borders = grid.outlines(winners, _lead(grid, model))
    ax.add_collection(LineCollection(borders, colors=INK, linewidths=0.8, gid="borders"))
    if truth is None or len(names) > len(COLORS):
        _name_regions(ax, grid, winners, names)
    return _rows(ax, grid.columns.values, truth, classes.tolist(), names)


def _lead(grid: _Grid, model: Any) -> Floats | None:
    """How far the best score is ahead of the next, if the scores are continuous."""
    is_vote = len(getattr(Unwrapped(model).estimator, "n_support_", ())) > 2
    if is_vote or not hasattr(model, "decision_function"):
        return None
    scores = grid.evaluate(model.decision_function)
    lead: Floats = abs(scores) if scores.ndim == 2 else np.diff(np.sort(scores))[..., -1]
    return lead


def _name_regions(ax: Axes, grid: _Grid, winners: Indices, names: list[str]) -> None:
    """Write each region's class where the region is widest, if the name fits there."""
    halo = [withStroke(linewidth=3, foreground="white")]
    style: dict[str, Any] = {"ha": "center", "va": "center", "weight": "bold", **PLAIN}
    inches_per_step = min(ax.bbox.size) / ax.figure.dpi / len(winners)
    for winner in np.unique(winners):
        name = brief(names[winner], 12)
        depth = ndimage.distance_transform_edt(np.pad(winners == winner, 1))[1:-1, 1:-1]
        regions, _ = ndimage.label(depth)
        roomy = np.unique(regions[depth * inches_per_step > 0.05 * (len(name) + 1)])
        for down, across in ndimage.maximum_position(depth, regions, roomy) if len(roomy) else []:
            ax.text(grid.xs[across], grid.ys[down], name, path_effects=halo, **style)


def _rows(
    ax: Axes,
    points: Floats,
    truth: NDArray[Any] | None,
    classes: list[Any],
    names: Sequence[str] = (),
) -> Entries:
    """The rows by class, which includes any that the model never saw."""
    area = _area(len(points))
    if truth is None:
        _style.dots(ax, points, area, color=INK, gid="rows")
        return []
    unseen = [label for label in np.unique(truth).tolist() if label not in classes]
    entries: Entries = []
    for at, (label, name) in enumerate(
        zip(classes + unseen, [*names, *map(brief, unseen)], strict=True)
    ):
        style = _style.class_style(at) | {"edgecolors": "white", "linewidths": area / 60}
        entries.append((_style.dots(ax, points[truth == label], area, gid="rows", **style), name))
    return entries


def _surface(ax: Axes, grid: _Grid, values: Floats, truth: Floats | None, label: str) -> None:
    values, points = _one_output(values, 2), grid.columns.values
    both = values if truth is None else np.append(values, truth.astype(np.float64))
    scale: dict[str, Any] = {
        "cmap": SEQUENTIAL,
        "norm": Normalize(*np.nanquantile(both, [0, 1])),
    }
    _style.colorbar(ax, grid.show(ax, values, **scale), label)
    area = _area(len(points))
    colors = {"c": INK} if truth is None else {"c": truth, **scale}
    _style.dots(ax, points, area, edgecolors="white", linewidths=area / 60, gid="rows", **colors)


def _support(inner: Unwrapped, X: MatrixLike) -> Indices | None:
    """The support vectors' indices, if the model has them and X is what it was trained on."""
    svm = inner.estimator
    if not hasattr(svm, "support_"):
        return None
    rows = inner.transform(X)
    if np.shape(rows)[0] != svm.shape_fit_[0]:
        return None
    vectors = svm.support_vectors_
    if vectors.shape[0] and not _is_prepared(svm):
        shown = take(rows, svm.support_)
        if not np.allclose(shown, dense(vectors), atol=1e-6 * abs(shown).max()):
            return None
    return np.asarray(svm.support_, np.intp)


def _keeps_raw_vectors(inner: Unwrapped) -> bool:
    vectors = getattr(inner.estimator, "support_vectors_", np.empty(0))
    return bool(vectors.shape[0]) and not inner.steps and not _is_prepared(inner.estimator)


def _is_prepared(estimator: Any) -> bool:
    """Whether the model scales rows itself, as those from the command line do."""
    return hasattr(estimator, "_model") and estimator._model.is_prepared


def _circles(ax: Axes, points: Floats, rows: int) -> Entries:
    area = _area(rows)
    style = {"facecolors": "none", "edgecolors": INK, "linewidths": area / 30, "zorder": 1.9}
    return [(_style.dots(ax, points, 3 * area, gid="support", **style), "support vector")]


def _area(rows: int) -> float:
    """A marker's area in square points, which shrinks as the rows crowd."""
    return float(np.clip(400 / np.sqrt(rows), 3, 26))


def _one_output(values: NDArray[Any], axes: int) -> NDArray[Any]:
    if values.ndim > axes and values.shape[axes] != 1:
        raise ValueError(f"only one output can be drawn, but the model has {values.shape[axes]}")
    return values.reshape(values.shape[:axes])
