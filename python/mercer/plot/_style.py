"""What every plot shares: its axes, its colors, its legend, and literal text."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from matplotlib.artist import Artist
from matplotlib.axes import Axes
from matplotlib.cm import ScalarMappable
from matplotlib.collections import PathCollection
from numpy.typing import NDArray

#: Okabe and Ito's colors, which stay apart for color-blind readers.
COLORS = ("#0072b2", "#e69f00", "#009e73", "#cc79a7", "#56b4e9", "#d55e00", "#000000")
BLUE, ORANGE, INK = COLORS[0], COLORS[1], "#222222"
SEQUENTIAL, DIVERGING = "viridis", "RdBu_r"
#: Their number is coprime with that of the colors, so 56 classes each get a pair of their own.
_MARKERS = "os^DvPX*"
_LEGEND_ROWS = 18
#: Without these, matplotlib reads what lies between two dollar signs as mathematics.
PLAIN: dict[str, Any] = {"parse_math": False, "usetex": False}


def axes(ax: Axes | None, width: float = 6.0, height: float = 4.5) -> Axes:
    """The user's axes, or those of a new figure of this size in inches."""
    if ax is not None:
        return ax
    # Importing pyplot is left to those who need it, since servers draw without it.
    from matplotlib import pyplot

    return pyplot.subplots(figsize=(width, height), layout="constrained")[1]


def class_style(position: int) -> dict[str, Any]:
    return {"color": COLORS[position % len(COLORS)], "marker": _MARKERS[position % len(_MARKERS)]}


def dots(ax: Axes, points: NDArray[Any], area: float, **style: Any) -> Artist:
    """Draw a marker of this area in square points for each row, by default with no outline."""
    return ax.scatter(points[:, 0], points[:, 1], s=area, **{"linewidths": 0, "zorder": 2, **style})


def brief(value: object, length: int = 32) -> str:
    """A label or a parameter's value on one line, cut in the middle if it is long."""
    if isinstance(value, float | np.floating):
        number = float(value)
        value = int(number) if number.is_integer() and abs(number) < 1e9 else f"{number:.3g}"
    text = " ".join(str(value).split())
    if len(text) <= length:
        return text
    return f"{text[: length // 2]}…{text[len(text) - (length - 1) // 2 :]}"


def describe(ax: Axes, title: str, x: str, y: str) -> Axes:
    ax.set_title(title, **PLAIN)
    ax.set_xlabel(x, **PLAIN)
    ax.set_ylabel(y, **PLAIN)
    return ax


def legend(ax: Axes, entries: Sequence[tuple[Artist, str]], *, is_full: bool = False) -> None:
    """Add a legend, beside the axes if it is long, or if they are full and can shrink."""
    if not entries:
        return
    beside = {"loc": "upper left", "bbox_to_anchor": (1, 1), "frameon": False}
    is_beside = len(entries) > 6 or (is_full and ax.figure.figure.get_layout_engine() is not None)
    place: dict[str, Any] = beside if is_beside else {"loc": "best", "framealpha": 0.9}
    # The labels are set afterward, since one that starts with an underscore would be dropped.
    handles, blanks = [handle for handle, _ in entries], [" "] * len(entries)
    box = ax.legend(
        handles, blanks, ncols=1 + len(entries) // _LEGEND_ROWS, fontsize="small", **place
    )
    for text, (_, label) in zip(box.get_texts(), entries, strict=True):
        text.set(text=label, **PLAIN)
    for handle in box.legend_handles:
        if isinstance(handle, PathCollection):
            handle.set_sizes(np.maximum(handle.get_sizes(), 30))


def legend_width(labels: Sequence[object]) -> float:
    """About how many inches a legend of these labels takes, with room for a few more entries."""
    letters = max((len(brief(label)) for label in labels), default=0)
    return max((1 + (len(labels) + 2) // _LEGEND_ROWS) * (0.6 + 0.07 * letters), 1.5)


def colorbar(ax: Axes, colored: ScalarMappable, label: str, **options: Any) -> None:
    """Add a color bar that matches the axes' height, whatever their aspect."""
    place = ax.inset_axes((1.03, 0, 0.035, 1))
    ax.figure.colorbar(colored, cax=place, **options).set_label(label, **PLAIN)
