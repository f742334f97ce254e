"""Rows and weights as images, laid out in a grid on one pair of axes."""

import math
from collections.abc import Sequence
from itertools import combinations
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.colors import CenteredNorm, Normalize
from matplotlib.patches import Rectangle
from numpy.typing import ArrayLike
from sklearn.base import is_classifier

from .._images import flattened
from .._parameters import integer
from .._types import Floats, Indices, MatrixLike
from . import _style
from ._inputs import Unwrapped, dense, length, take, targets
from ._style import DIVERGING, PLAIN, brief

#: The most queries in one gallery.
_MAX_QUERIES = 40
#: With fewer features than this, weights are drawn as images only if a shape is given.
_MIN_PIXELS = 64
#: The most features whose names fit along a table.
_MAX_NAMED_FEATURES = 36
#: The horizontal and vertical distance between images, in image widths. It fits the captions.
_SPACING = (1.15, 1.5)


def gallery(
    model: Any,
    X: MatrixLike,
    X_train: MatrixLike,
    y_train: ArrayLike | None = None,
    *,
    top: int = 5,
    by: str = "contribution",
    shape: Sequence[int] | None = None,
    ax: Axes | None = None,
) -> Axes:
    """Draw each row of X as an image, beside the `top` rows of `X_train` behind its prediction.

    For a neighbor model, those are the nearest rows. For a kernel model, they are the rows that
    `explain` lists first, `by` "contribution" or "similarity". Pass `y_train` to show their labels.

    `shape` is an image's (height, width), or (height, width, 3) in color. The default is that of
    arrays with 3 or 4 axes, and otherwise a square.
    """
    if length(X) > _MAX_QUERIES:
        raise ValueError(f"X has {length(X):,} rows, but a gallery holds at most {_MAX_QUERIES}")
    (X, found), (X_train, _) = flattened(X, None), flattened(X_train, None)
    if found and shape is None:
        shape = found[:2] if found[2] == 1 else found
    queries = dense(X)
    shape = _image_shape(shape, queries.shape[1])
    numbers, values, measure = _influential_rows(Unwrapped(model), X, integer("top", top, 1), by)
    listed = np.concatenate(numbers)
    if listed.max() >= length(X_train):
        raise ValueError(
            f"X_train has {length(X_train):,} rows, fewer than the model was fitted to"
        )
    labels = None if y_train is None else targets(y_train, length(X_train))
    images = take(X_train, listed)
    predictions = model.predict(X) if hasattr(model, "predict") else None

    wide = 1 + max(map(len, numbers))
    ax = _style.axes(ax, max(wide, 4) + 0.7, 1.3 * max(len(queries), 1.5) + 0.7)
    scale = Normalize(min(queries.min(), images.min()), max(queries.max(), images.max()))
    remaining, sign = iter(images), "+" * (measure == "contribution")
    for down, query in enumerate(queries):
        tiles = [(-0.3, query, "" if predictions is None else f"→ {brief(predictions[down], 12)}")]
        for across, (number, value) in enumerate(zip(numbers[down], values[down], strict=True)):
            label = "" if labels is None else f"{brief(labels[number], 12)}\n"
            tiles.append((across + 1, next(remaining), f"{label}{value:{sign}.3g}"))
        for place, row, caption in tiles:
            # matplotlib applies no scale to an image in color.
            pixels = (scale(row) if len(shape) == 3 else row).reshape(shape)
            _tile(ax, place, down, pixels, caption, cmap="gray_r", norm=scale)
    _frame(ax, -0.3, wide, len(queries))
    kind = "that weigh most" if measure == "contribution" else "nearest to them"
    captions = measure if labels is None else f"label and {measure}"
    side = "query" if predictions is None else "query → prediction"
    return _style.describe(ax, f"Queries, and the training rows {kind}", captions, side)


def weights(model: Any, *, shape: Sequence[int] | None = None, ax: Axes | None = None) -> Axes:
    """Draw a linear model's weight vector for each class or target, on one scale centered at 0.

    Each vector is drawn as an image if `shape` is given, or if the number of features is a square
    of at least 64. Otherwise several vectors are drawn as a heat map, and a single one as bars.

    `SVC` has one vector for each pair of classes. A class's vector is the sum over its pairs, with
    each signed in its favor.
    """
    inner = Unwrapped(model)
    vectors, names = _weight_vectors(inner)
    features = vectors.shape[1]
    title, kind = f"Weights of {inner.name}", "class" if is_classifier(model) else "target"
    scale: dict[str, Any] = {"cmap": DIVERGING, "norm": CenteredNorm(0, abs(vectors).max() or 1)}
    if shape is not None or (features >= _MIN_PIXELS and math.isqrt(features) ** 2 == features):
        shape = _image_shape(shape, features)
        if len(shape) == 3:
            raise ValueError(
                "weights can be negative, so they cannot be a color image; leave out shape"
            )
        wide = min(len(names), math.ceil(math.sqrt(2.5 * len(names))))
        high = math.ceil(len(names) / wide)
        ax = _style.axes(ax, max(1.15 * wide, 3.3) + 1.3, 1.5 * max(high, 2) + 0.7)
        for at, (vector, name) in enumerate(zip(vectors, names, strict=True)):
            caption = brief(name, 14 if wide > 1 else 40)
            image = _tile(ax, at % wide, at // wide, vector.reshape(shape), caption, **scale)
        _frame(ax, 0, wide, high)
        _style.colorbar(ax, image, "weight")
        return _style.describe(ax, title, kind, "")
    columns = [brief(name) for name in inner.feature_names() or range(features)]
    if len(vectors) == 1 and features <= _MAX_NAMED_FEATURES:
        ax = _style.axes(ax, 7, 1.5 + 0.22 * features)
        ax.barh(range(features), vectors[0], color=_style.BLUE)
        ax.set_yticks(range(features), columns, **PLAIN)
        ax.set_ylim(features - 0.4, -0.6)
        measure = f"weight for {brief(names[0], 50)}" if is_classifier(model) else "weight"
        return _style.describe(ax, title, measure, "feature")
    ax = _style.axes(ax, 7.5, 1.8 + 0.2 * len(names) + 0.07 * max(map(len, columns)))
    image = ax.imshow(vectors, aspect="auto", interpolation="nearest", **scale)
    ax.set_yticks(range(len(names)), map(brief, names), **PLAIN)
    if features <= _MAX_NAMED_FEATURES:
        ax.set_xticks(range(features), columns, rotation=90, fontsize="small", **PLAIN)
    _style.colorbar(ax, image, "weight")
    return _style.describe(ax, title, "feature", kind)


def _influential_rows(
    inner: Unwrapped, X: MatrixLike, top: int, by: str
) -> tuple[list[Indices], list[Floats], str]:
    """For each query, the top training rows' indices and values, and the name of those values."""
    if hasattr(inner.estimator, "kneighbors"):
        distances, numbers = inner.estimator.kneighbors(inner.transform(X), top)
        return list(numbers), list(distances), "distance"
    if not hasattr(inner.estimator, "explain"):
        raise TypeError(f"{inner.name} has neither kneighbors nor explain")
    explanations = inner.estimator.explain(inner.transform(X), top, by=by)
    if any(each.rows is None for each in explanations):
        raise ValueError(f"this {inner.name} keeps no training rows; try weights")
    values = [r.contributions if by == "contribution" else r.similarities for r in explanations]
    return [each.rows for each in explanations], values, by


def _weight_vectors(inner: Unwrapped) -> tuple[Floats, list[str]]:
    """A row of weights for each score, and the scores' names."""
    model = inner.estimator
    if not hasattr(model, "coef_"):
        raise TypeError(f"this {inner.name} has no weights; they need kernel='linear'")
    vectors = dense(model.coef_.reshape(-1, model.coef_.shape[-1]))
    if not is_classifier(model):
        return vectors, list(map(str, range(len(vectors))))
    names = list(map(str, model.classes_))
    if len(names) == 2:
        return vectors, [f"{names[1]} against {names[0]}"]
    if hasattr(model, "n_support_"):
        signs = np.zeros((len(names), len(vectors)))
        for pair, classes in enumerate(combinations(range(len(names)), 2)):
            signs[classes, pair] = 1, -1
        vectors = signs @ vectors
    return vectors, names


def _image_shape(shape: Sequence[int] | None, features: int) -> tuple[int, ...]:
    shape = (math.isqrt(features),) * 2 if shape is None else tuple(shape)
    if math.prod(shape) != features or len(shape) < 2 or shape[2:] not in ((), (3,)):
        raise ValueError(
            f"{features} features do not make an image of shape {shape}; give shape=(height, width)"
        )
    return shape


def _tile(ax: Axes, across: float, down: int, pixels: Floats, caption: str, **scale: Any) -> Any:
    """Draw an image at the bottom of a unit square, with a caption below."""
    height, width = np.divide(pixels.shape[:2], max(pixels.shape[:2]))
    middle, bottom = across * _SPACING[0] + 0.5, down * _SPACING[1] + 1
    left, top = middle - width / 2, bottom - height
    ax.add_patch(Rectangle((left, top), width, height, fill=False, color="0.75", linewidth=0.6))
    ax.text(middle, bottom + 0.07, caption, ha="center", va="top", fontsize="small", **PLAIN)
    return ax.imshow(
        pixels, extent=(left, left + width, bottom, top), interpolation="nearest", **scale
    )


def _frame(ax: Axes, first: float, wide: int, high: int) -> None:
    ax.set(xticks=[], yticks=[], frame_on=False)
    ax.set_xlim(first * _SPACING[0] - 0.05, (wide - 1) * _SPACING[0] + 1.05)
    ax.set_ylim(high * _SPACING[1] - 0.08, -0.05)
