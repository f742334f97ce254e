"""Parameters and attributes as JSON, for the note that `save` leaves in a model file.

Reading a note builds only plain values, arrays and Mercer's own kernels, so it runs no code.
"""

from collections.abc import Mapping
from typing import Any

import numpy as np

from . import kernels

_KERNELS = {name: getattr(kernels, name) for name in kernels.__all__}


def encode(value: Any) -> Any:
    """A value that `json` can write. Every object in it has one key, which names its type."""
    if value is None or type(value) in (bool, int, float, str):
        return value
    if isinstance(value, np.ndarray | np.generic):
        plain = value.astype(np.int64) if value.dtype.kind in "mM" else value
        return {"array": [value.dtype.str, encode(plain.tolist())]}
    if isinstance(value, list | tuple):
        return [encode(item) for item in value]
    if isinstance(value, Mapping):
        return {"dict": encode(list(value.items()))}
    if type(value) in _KERNELS.values():
        return {"kernel": [type(value).__name__, encode(value.get_params(deep=False))]}
    if isinstance(value, np.random.RandomState):
        # The fit has drawn its seed, and a prediction needs none.
        return None
    if hasattr(value, "__array__"):
        return encode(np.asarray(value))
    what = "the callable " if callable(value) else ""
    raise ValueError(f"a model file holds no code, so it cannot hold {what}{value!r}; use pickle")


def decode(value: Any) -> Any:
    """The inverse of `encode`."""
    match value:
        case {"array": [dtype, items]}:
            return np.array(decode(items), dtype)[()]
        case {"dict": items}:
            return dict(decode(items))
        case {"kernel": [name, parameters]}:
            return _KERNELS[name](**decode(parameters))
        case list():
            return [decode(item) for item in value]
    return value
