"""Plots of a kernel alone: its feature map, its matrix and that matrix's eigenvalues."""

from typing import Any

import numpy as np
from matplotlib.artist import Artist
from matplotlib.axes import Axes
from matplotlib.colors import CenteredNorm
from numpy.typing import ArrayLike, NDArray
from sklearn.utils import assert_all_finite, check_array

from .._feature_maps import PolynomialFeatureMap
from .._input import as_float_rows
from .._kernel_argument import KernelLike
from .._pairwise import pairwise_kernels
from .._svc import SVC
from .._types import Floats, Indices, MatrixLike
from . import _style
from ._inputs import Columns, dense, length, take, targets
from ._predictions import decision_regions
from ._style import DIVERGING, INK, PLAIN, SEQUENTIAL, brief

#: The most rows whose matrix is drawn, which is about as many as a picture has pixels across.
_MAX_ROWS = 1000
#: The most classes whose names fit along a matrix.
_MAX_CLASSES = 40


def lift(
    X: MatrixLike | None = None, y: ArrayLike | None = None, *, ax: Axes | None = None
) -> tuple[Axes, Axes]:
    """Draw two classes in the plane, beside their image under φ(x) = (x₁², √2·x₁x₂, x₂²).

    A support vector machine finds the plane that best separates the mapped points. In the original
    space, that boundary is a conic section. X has shape (n, 2), and y has two classes. Without
    them, the data is two rings.

    `ax` is replaced by the two axes that are returned, of which the second is 3-D.
    """
    if (X is None) != (y is None):
        raise ValueError("lift takes both X and y, or neither")
    X, y = _rings() if y is None else (X, y)
    points = Columns(X, None, 2).values
    labels = targets(y, len(points))
    if len(classes := np.unique(labels)) != 2:
        raise ValueError(f"lift needs two classes, but y has {len(classes)}")
    # This γ only sets the units in which the margin is measured.
    gamma = 1 / (np.mean(points**2) or 1)
    conic = SVC(C=10, kernel="poly", degree=2, gamma=gamma, coef0=0).fit(points, labels)
    # The squares span the floor, so that the plane between two rings stands upright.
    lifted = PolynomialFeatureMap(degree=2, coef0=0).fit_transform(points)[:, [0, 2, 1]]
    normal = gamma**2 * conic.dual_coef_[0] @ lifted[conic.support_]
    corners = _plane_corners(normal, conic.intercept_[0], lifted)

    flat, space = _split(_style.axes(ax, 10.5, 4.5))
    decision_regions(conic, points, labels, ax=flat).set_aspect("equal")
    _style.describe(flat, "In the plane, a curve separates the classes", "x₁", "x₂")
    for at, label in enumerate(classes):
        style = _style.class_style(at) | {"s": 16, "edgecolors": "white", "linewidths": 0.3}
        space.scatter(*lifted[labels == label].T, depthshade=False, **style)
    space.plot_surface(*corners, color="0.6", alpha=0.25, shade=False, edgecolor=INK, linewidth=0.6)
    # Seen nearly edge on, the plane plainly has a class on each side.
    space.view_init(elev=24, azim=np.degrees(np.arctan2(normal[1], normal[0])) % 180 - 100)
    space.locator_params(nbins=4)
    space.set_box_aspect((1, 1, 0.85), zoom=0.92)
    space.set_zlabel("√2·x₁x₂")
    _style.describe(space, "Lifted by φ, a plane does", "x₁²", "x₂²")
    return flat, space


def kernel_matrix(
    X: MatrixLike,
    y: ArrayLike | None = None,
    *,
    kernel: KernelLike = "rbf",
    gamma: float | str | None = "scale",
    degree: int = 3,
    coef0: float = 1,
    ax: Axes | None = None,
) -> Axes:
    """Draw K[i, j] = k(X[i], X[j]) for up to 1,000 evenly spaced rows, sorted by y.

    A kernel that suits the labels shows a block for each class. The kernel's arguments are those of
    `check_mercer`. With "precomputed", X is the matrix.
    """
    rows = _evenly_spaced(length(X))
    labels = None if y is None else targets(y, length(X))[rows]
    if labels is not None:
        order = labels.argsort(kind="stable")
        rows, labels = rows[order], labels[order]
    matrix = _matrix(X, rows, kernel, gamma=gamma, degree=degree, coef0=coef0)
    ax = _style.axes(ax, 6.2, 5.2)
    is_signed = matrix.min() < 0
    scale: dict[str, Any] = (
        {"cmap": DIVERGING, "norm": CenteredNorm()} if is_signed else {"cmap": SEQUENTIAL}
    )
    _style.colorbar(ax, ax.imshow(matrix, **scale), "k(x, z)")
    axis = "rows" if labels is None else "rows, by target"
    if labels is not None and len(np.unique(labels)) <= min(_MAX_CLASSES, len(labels) / 2):
        axis = "rows, by class"
        _name_blocks(ax, labels)
    return _style.describe(ax, f"Kernel matrix of {len(rows):,} rows", axis, axis)


def spectrum(
    X: MatrixLike,
    *,
    kernel: KernelLike = "rbf",
    gamma: float | str | None = "scale",
    degree: int = 3,
    coef0: float = 1,
    ax: Axes | None = None,
) -> Axes:
    """Draw the eigenvalues of `kernel_matrix` by magnitude, omitting any that round to 0.

    The faster they decay, the fewer Nyström centers are needed to approximate the kernel. A
    negative eigenvalue shows that the kernel is not positive semi-definite.
    """
    rows = _evenly_spaced(length(X))
    matrix = _matrix(X, rows, kernel, gamma=gamma, degree=degree, coef0=coef0)
    values = np.linalg.eigvalsh(matrix.astype(np.float64) / 2 + matrix.T / 2)
    # An error of ε in each entry moves no eigenvalue by more than ε times the Frobenius norm.
    rounding = (
        4 * max(float(np.finfo(matrix.dtype).eps), len(rows) * 2e-16) * np.linalg.norm(values)
    )
    values = values[abs(values) > rounding]
    values = values[np.argsort(-abs(values))]
    points = np.column_stack([np.arange(len(values)) + 1, abs(values)])
    ax = _style.axes(ax, 6, 4)
    entries: list[tuple[Artist, str]] = []
    for at, (name, shown) in enumerate({"positive": values > 0, "negative": values < 0}.items()):
        dots = _style.dots(ax, points[shown], 12, gid=name, **_style.class_style(at))
        entries.append((dots, f"{np.count_nonzero(shown):,} {name}"))
    if len(values):
        ax.set_yscale("log")
    ax.locator_params("x", integer=True, nbins=6)
    _style.legend(ax, entries)
    return _style.describe(ax, f"Spectrum of {len(rows):,} rows", "rank", "size of eigenvalue")


def _evenly_spaced(count: int) -> Indices:
    return np.linspace(0, count - 1, min(count, _MAX_ROWS)).round().astype(np.intp)


def _matrix(X: MatrixLike, rows: Indices, kernel: KernelLike, **parameters: Any) -> Floats:
    X = as_float_rows(X)
    assert_all_finite(X, input_name="X")
    if kernel == "precomputed":
        if X.shape[0] != X.shape[1]:
            raise ValueError(f"a precomputed kernel must be square, not of shape {X.shape}")
        return take(X, rows)[:, rows].astype(X.dtype)
    sample = X[rows].astype(np.float64)
    if callable(kernel):
        return dense(
            check_array(kernel(sample, sample), accept_sparse=True, input_name="the kernel")
        )
    return pairwise_kernels(sample, metric=kernel, filter_params=True, **parameters)


def _name_blocks(ax: Axes, labels: NDArray[Any]) -> None:
    """Name each run of sorted labels at its middle, unless that is too near the last name."""
    ticks: dict[float, str] = {}
    for label, start, count in zip(
        *np.unique(labels, return_index=True, return_counts=True), strict=True
    ):
        middle = start + (count - 1) / 2
        if not ticks or middle - max(ticks) >= len(labels) / _MAX_CLASSES:
            ticks[middle] = brief(label, 16)
    names = list(ticks.values())
    upright = 90 * (max(map(len, names)) > 1 and len(names) * max(map(len, names)) > 30)
    ax.set_xticks(list(ticks), names, fontsize="small", rotation=upright, **PLAIN)
    ax.set_yticks(list(ticks), names, fontsize="small", **PLAIN)


def _rings(count: int = 80) -> tuple[Floats, ArrayLike]:
    rng = np.random.default_rng(0)
    angles = np.linspace(0, 4 * np.pi, 2 * count)
    radii = np.repeat([0.5, 1], count) + rng.uniform(-0.09, 0.09, 2 * count)
    points = radii[:, None] * np.column_stack([np.cos(angles), np.sin(angles)])
    return points, np.repeat(["inner", "outer"], count)


def _split(ax: Axes) -> tuple[Axes, Any]:
    place, figure = ax.get_subplotspec(), ax.figure
    if place is None:
        raise ValueError("ax must be a subplot, so that it can be split in two")
    ax.remove()
    halves = place.subgridspec(1, 2, width_ratios=(1, 1.15))
    return figure.add_subplot(halves[0]), figure.add_subplot(halves[1], projection="3d")


def _plane_corners(normal: Floats, offset: float, points: Floats) -> Floats:
    """The corners, of shape (3, 2, 2), of the part of a plane that lies over the points."""
    if not normal.any():
        raise ValueError("these classes have the same image under φ, so no plane separates them")
    origin = -offset * normal / (normal @ normal)
    # Of the two directions within the plane, the first is as near to upright as can be.
    across = np.linalg.qr(np.column_stack([normal, (0, 0, 1), (1, 0, 0)]))[0].T[1:]
    projected = (points - origin) @ across.T
    corners = np.stack(np.meshgrid(*np.transpose([projected.min(0), projected.max(0)])), axis=-1)
    return np.asarray(origin + corners @ across).transpose(2, 0, 1)
