"""An estimator's class, parameters and attributes, as the note that `save` leaves in a model file.

The note is part of the format, which docs/model-file.md specifies. Reading one builds only plain
values, arrays and known classes of kernels, so it runs no code.
"""

import json
import math
from collections.abc import Mapping
from typing import Any

import numpy as np

from . import _sklearn_kernels, kernels

_KERNELS = {name: getattr(kernels, name) for name in kernels.__all__}
_SKLEARN_KERNELS = {kind.__name__: kind for kind in _sklearn_kernels.CLASSES}

#: What the format calls each attribute, so that private names may change.
_STORED_NAMES = {
    "classes_": "classes",
    "class_weight_": "class_weights",
    "component_indices_": "component_indices",
    "effective_metric_": "effective_metric",
    "feature_names_in_": "feature_names",
    "kernel_": "kernel",
    "n_features_in_": "features",
    "n_neighbors_": "neighbors",
    "negative_outlier_factor_": "outlier_scores",
    "offset_": "outlier_offset",
    "_any_width": "any_width",
    "_densities": "local_densities",
    "_flat": "flat_target",
    "_is_unweighted": "unweighted",
    "_order": "class_order",
    "_radii": "neighbor_radii",
    "_rule": "voting",
}


def write(
    kind: str, parameters: Mapping[str, Any], attributes: Mapping[str, Any]
) -> dict[str, str]:
    """The metadata for an estimator of the class named `kind`."""
    note = {
        "class": kind,
        # The machine that opens the file may lack this one's device.
        "parameters": {name: _encode(v) for name, v in parameters.items() if name != "device"},
        "attributes": {_STORED_NAMES[name]: _encode(v) for name, v in attributes.items()},
    }
    metadata = {"mercer.python": json.dumps(note)}
    if "feature_names_in_" in attributes:
        metadata["mercer.feature_names"] = json.dumps(list(attributes["feature_names_in_"]))
    return metadata


def read(text: str) -> tuple[str, dict[str, Any], dict[str, Any]]:
    """The arguments that `write` was given."""
    note = json.loads(text)
    stored = _decode_each(note["attributes"])
    attributes = {name: stored[key] for name, key in _STORED_NAMES.items() if key in stored}
    return note["class"], _decode_each(note["parameters"]), attributes


def _encode(value: Any) -> Any:
    """A value that JSON has. Every object in it has one key, which names its type."""
    if type(value) is float and not math.isfinite(value):
        return {"float": str(value)}
    if value is None or type(value) in (bool, int, float, str):
        return value
    if isinstance(value, np.ndarray | np.generic):
        plain = value.astype(np.int64) if value.dtype.kind in "mM" else value
        return {"array": [value.dtype.str, _encode(plain.tolist())]}
    if isinstance(value, list | tuple):
        return [_encode(item) for item in value]
    if isinstance(value, Mapping):
        return {"dict": _encode(list(value.items()))}
    if type(value) in _KERNELS.values():
        parameters = {name: _encode(v) for name, v in value.get_params(deep=False).items()}
        return {"kernel": [type(value).__name__, parameters]}
    if type(value) in _SKLEARN_KERNELS.values():
        parameters = {name: _encode(v) for name, v in value.get_params(deep=False).items()}
        return {"sklearn_kernel": [type(value).__name__, parameters]}
    if isinstance(value, np.random.RandomState):
        # The fit has drawn its seed, and a prediction needs none.
        return None
    if hasattr(value, "__array__"):
        return _encode(np.asarray(value))
    what = "the callable " if callable(value) else ""
    raise ValueError(f"a model file holds no code, so it cannot hold {what}{value!r}; use pickle")


def _decode(value: Any) -> Any:
    match value:
        case {"float": text}:
            return float(text)
        case {"array": [dtype, items]}:
            return np.array(_decode(items), dtype)[()]
        case {"dict": items}:
            return dict(_decode(items))
        case {"kernel": [name, parameters]}:
            return _KERNELS[name](**_decode_each(parameters))
        case {"sklearn_kernel": [name, parameters]}:
            own = _decode_each(parameters)
            bounds = {
                key: tuple(v)
                for key, v in own.items()
                if key.endswith("_bounds") and type(v) is list
            }
            return _SKLEARN_KERNELS[name](**own | bounds)
        case list():
            return [_decode(item) for item in value]
    return value


def _decode_each(values: Mapping[str, Any]) -> dict[str, Any]:
    return {name: _decode(value) for name, value in values.items()}
