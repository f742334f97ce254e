"""Images as arrays with 3 or 4 axes, or as flat rows with a shape."""

from typing import Any, TypeAlias

import numpy as np

from ._cuda import refuse_gpu_arrays
from ._parameters import integer
from ._types import MatrixLike

#: A height, a width and a number of channels.
Shape: TypeAlias = tuple[int, int, int]


def given_shape(image_shape: Any) -> Shape | None:
    """The shape that an `image_shape` parameter stands for."""
    if image_shape is None:
        return None
    if np.shape(image_shape) not in ((2,), (3,)):
        raise ValueError(
            f"image_shape must be (height, width) or (height, width, channels), not {image_shape!r}"
        )
    height, width, *channels = (integer("image_shape", side, 1) for side in image_shape)
    return height, width, channels[0] if channels else 1


def flattened(X: MatrixLike, shape: Shape | None) -> tuple[MatrixLike, Shape | None]:
    """X with a row for each image, and the images' shape if either X or `shape` gives one."""
    refuse_gpu_arrays(X)
    if isinstance(X, list | tuple) and len(X) and np.ndim(X[0]) > 1:
        if len(sizes := {np.shape(image) for image in X}) > 1:
            first, second, *_ = sorted(sizes)
            raise ValueError(f"the images must have one size, but there are {first} and {second}")
        X = np.asarray(X)
    axes = tuple(getattr(X, "shape", ()))
    if len(axes) not in (3, 4):
        if shape and len(axes) == 2 and axes[1] != np.prod(shape) and not hasattr(X, "columns"):
            raise ValueError(
                f"an image of {_text(shape)} has {np.prod(shape)} values, but X has shape {axes}"
            )
        return X, shape
    found = axes[1], axes[2], axes[3] if len(axes) == 4 else 1
    if shape and found != shape:
        raise ValueError(f"the images must be {_text(shape)}, but these are {_text(found)}")
    return np.asarray(X).reshape(axes[0], np.prod(found)), found


def _text(shape: Shape) -> str:
    return " × ".join(map(str, shape[:2] if shape[2] == 1 else shape))
