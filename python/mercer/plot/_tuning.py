"""Plots of tuning results, length scales and learning curves."""

from collections.abc import Mapping, Sequence
from numbers import Real
from typing import Any

import numpy as np
from matplotlib.artist import Artist
from matplotlib.axes import Axes
from matplotlib.axis import Axis, XAxis
from matplotlib.ticker import LogLocator, NullFormatter, NullLocator, StrMethodFormatter
from numpy.typing import ArrayLike
from sklearn import model_selection
from sklearn.base import is_classifier

from .. import kernels
from .._types import Floats, Indices, MatrixLike, Seed
from . import _style
from ._inputs import Unwrapped, length
from ._style import BLUE, INK, ORANGE, PLAIN, SEQUENTIAL, brief

#: The most features, and the most values of a parameter, that are named along an axis.
_MAX_FEATURES, _MAX_TICKS = 30, 12
#: By default, a learning curve starts from at least about this many rows.
_MIN_ROWS = 40


def tuning_surface(
    search: Any,
    *,
    parameters: Sequence[str] | None = None,
    score: str | None = None,
    ax: Axes | None = None,
) -> Axes:
    """Draw a search's cross-validated score over one or two parameters, with a star on the best.

    `search` is a fitted search such as `GridSearchCV`, or its `cv_results_`. `parameters` names the
    one or two to draw, and defaults to those with the most values. Each cell shows the best score
    over any other parameters. If the search has several scorers, `score` picks one.
    """
    search = search if isinstance(search, Mapping) else Unwrapped(search).search
    results = search if isinstance(search, Mapping) else getattr(search, "cv_results_", None)
    if results is None:
        raise TypeError(f"{type(search).__name__} has no cv_results_, so it searched nothing")
    scorers = [key.removeprefix("mean_test_") for key in results if key.startswith("mean_test_")]
    refit = getattr(search, "refit", None)
    score = score or (refit if refit in scorers else scorers[0])
    if score not in scorers:
        raise ValueError(f"score={score!r} is not among the search's scores, {scorers}")
    means = np.asarray(results[f"mean_test_{score}"], np.float64)
    if not np.isfinite(means).any():
        raise ValueError("no fit in the search has a score")

    known = dict.fromkeys(name for candidate in results["params"] for name in candidate)
    by_name = {name: _ParameterAxis(name, results["params"]) for name in known}
    if parameters is None:
        by_size = sorted(known, key=lambda name: -len(by_name[name].names))
        parameters = by_size[:1] + [name for name in by_size[1:2] if len(by_name[name].names) > 1]
    parameters = [parameters] if isinstance(parameters, str) else parameters
    if len(parameters) not in (1, 2) or not known.keys() >= set(parameters):
        raise ValueError(f"parameters must be one or two of {list(known)}, not {parameters!r}")
    chosen = [by_name[name] for name in parameters]
    surface = np.full([len(parameter.names) for parameter in chosen], np.nan)
    np.fmax.at(
        surface,
        tuple(parameter.steps for parameter in chosen),
        np.where(np.isfinite(means), means, np.nan),
    )
    best = np.unravel_index(np.nanargmax(surface), surface.shape)

    ax = _style.axes(ax)
    scoring = getattr(search, "scoring", None)
    label = f"held-out {scoring if isinstance(scoring, str) else score}"
    star: dict[str, Any] = {
        "marker": "*",
        "s": 220,
        "c": "white",
        "edgecolors": INK,
        "zorder": 3,
        "gid": "best",
    }
    if len(chosen) == 1:
        ax.plot(surface, color=BLUE, marker="o")
        ax.scatter(best[0], surface[best], **star)
    else:
        # A few very bad scores would otherwise use up the whole range of colors.
        floor = np.nanquantile(surface, 0.25)
        floor = floor if floor < surface[best] else np.nanmin(surface)
        image = ax.imshow(
            surface.T,
            cmap=SEQUENTIAL,
            vmin=floor,
            origin="lower",
            aspect="auto",
            interpolation="nearest",
        )
        _style.colorbar(ax, image, label, extend="min" if np.nanmin(surface) < floor else "neither")
        ax.scatter(*best, **star)
    for parameter, axis in zip(chosen, (ax.xaxis, ax.yaxis), strict=False):
        parameter.mark(axis)
    where = ", ".join(
        f"{parameter.title} = {parameter.names[at]}"
        for parameter, at in zip(chosen, best, strict=True)
    )
    title = f"Best score {surface[best]:.4g}\nat {where}"
    return _style.describe(ax, title, parameters[0], parameters[1] if len(chosen) > 1 else label)


def length_scales(
    model: Any, *, feature_names: Sequence[str] | None = None, ax: Axes | None = None
) -> Axes:
    """Draw each feature's length scale, shortest first: a shorter one has more effect.

    `model` may be an automatic model, whose `length_scales_` are drawn with its
    `feature_importances_`. It may also be a kernel object with a `length_scale` for each feature,
    or an estimator with such a kernel. At most the 30 shortest length scales are drawn.
    """
    inner = None if isinstance(model, kernels.Kernel) else Unwrapped(model)
    source = inner.estimator if inner else model
    scales = _scales(source)
    if feature_names is None and inner:
        feature_names = inner.feature_names()
    numbered = (f"feature {at}" for at in range(len(scales)))
    names = list(numbered if feature_names is None else feature_names)
    if len(names) != len(scales):
        raise ValueError(f"there are {len(scales)} length scales, but {len(names)} feature names")
    # A column that the model left out has an infinite scale.
    shown = scales.argsort(kind="stable")[: min(np.isfinite(scales).sum(), _MAX_FEATURES)]
    ax = _style.axes(ax, 7, 1.5 + 0.22 * len(shown))
    ax.plot(scales[shown], range(len(shown)), "o", color=BLUE)
    ax.set_yticks(range(len(shown)), [brief(names[at]) for at in shown], **PLAIN)
    ax.set(xscale="log", ylim=(len(shown) - 0.5, -0.5), axisbelow=True)
    ax.xaxis.set(major_formatter=StrMethodFormatter("{x:g}"), minor_formatter=NullFormatter())
    if scales[shown[-1]] < 100 * scales[shown[0]]:
        ax.xaxis.set_major_locator(LogLocator(subs=(1, 2, 5)))
    ax.grid(axis="y", color="0.9")
    if (shares := getattr(source, "feature_importances_", None)) is not None:
        right = ax.secondary_yaxis("right", ylabel="importance")
        right.set_yticks(range(len(shown)), [f"{share:.1%}" for share in shares[shown]])
    part = f": the shortest {len(shown)} of {len(scales):,}" * (len(shown) < len(scales))
    measure = "length scale (shorter counts for more)"
    return _style.describe(ax, f"Length scales{part}", measure, "feature")


def learning_curve(
    model: Any,
    X: MatrixLike,
    y: ArrayLike,
    *,
    sizes: ArrayLike | None = None,
    cv: Any = 5,
    scoring: Any = None,
    groups: ArrayLike | None = None,
    random_state: Seed = 0,
    ax: Axes | None = None,
) -> Axes:
    """Draw the training and validation scores of a model against the number of training rows.

    `sizes` are numbers of rows, or fractions of a fold's training rows. By default there are five.
    The other arguments are those of scikit-learn's `learning_curve`. Each band shows one standard
    deviation across the folds.
    """
    if sizes is None:
        sizes = np.geomspace(np.clip(_MIN_ROWS / length(X), 1 / 16, 1 / 2), 1, 5)
    options = {"cv": cv, "scoring": scoring, "groups": groups, "random_state": random_state}
    rows, *scores = model_selection.learning_curve(
        model, X, y, train_sizes=sizes, shuffle=True, error_score="raise", **options
    )
    ax = _style.axes(ax, 6, 4)
    entries: list[tuple[Artist, str]] = []
    for folds, name, color, form in zip(
        scores, ("training", "held out"), (ORANGE, BLUE), ("s--", "o-"), strict=True
    ):
        mean, spread = folds.mean(axis=1), folds.std(axis=1)
        ax.fill_between(rows, mean - spread, mean + spread, color=color, alpha=0.2, linewidth=0)
        entries.append((ax.plot(rows, mean, form, color=color)[0], name))
    ax.set_xscale("log")
    ax.set_xticks(rows)
    ax.xaxis.set(major_formatter=StrMethodFormatter("{x:,.0f}"), minor_locator=NullLocator())
    _style.legend(ax, entries)
    default = "accuracy" if is_classifier(model) else "R²"
    measure = scoring if isinstance(scoring, str) else "score" if scoring else default
    return _style.describe(ax, "Learning curve", "training rows", measure)


class _ParameterAxis:
    """A parameter's sorted values, and the position of each search candidate among them."""

    def __init__(self, name: str, candidates: Sequence[Mapping[str, Any]]) -> None:
        self.title = name.rpartition("__")[2]
        values = [candidate.get(name, "unset") for candidate in candidates]
        # Numbers come first, by size. Anything else goes by its text, as it may not be hashable.
        keys = [
            (0, value, "") if isinstance(value, Real) else (1, 0, str(value)) for value in values
        ]
        ordered = {key: step for step, key in enumerate(sorted(set(keys)))}
        self.steps: Indices = np.array([ordered[key] for key in keys])
        self.names = [brief(text or number, 24) for _, number, text in ordered]

    def mark(self, axis: Axis) -> None:
        steps = range(0, len(self.names), -(-len(self.names) // _MAX_TICKS))
        names = [self.names[step] for step in steps]
        is_crowded = isinstance(axis, XAxis) and len(names) * max(map(len, names)) > 36
        slant: dict[str, Any] = (
            {"rotation": 45, "ha": "right", "rotation_mode": "anchor"} if is_crowded else {}
        )
        axis.set_ticks(steps, names, **PLAIN, **slant)


def _scales(source: Any) -> Floats:
    """The length scales that were learned, or those of the one part of a kernel that has them."""
    if (learned := getattr(source, "length_scales_", None)) is not None:
        return np.asarray(learned, np.float64)
    kernel = source if isinstance(source, kernels.Kernel) else getattr(source, "kernel", None)
    own = kernel.get_params() if isinstance(kernel, kernels.Kernel) else {}
    found = [value for key, value in own.items() if key.endswith("length_scale") and np.ndim(value)]
    if len(found) != 1:
        raise ValueError(
            f"this {type(source).__name__} learned no length scales, and has no single kernel with "
            "one length_scale for each feature"
        )
    return np.asarray(found[0], np.float64)
