"""scikit-learn's names and parameters of metrics, and the core's form of each."""

import math
from collections.abc import Mapping
from typing import Any, NamedTuple

import numpy as np

from ._parameters import choice, real, reals

#: The metrics that have no parameters.
_PLAIN = {
    "euclidean": "euclidean",
    "l2": "euclidean",
    "manhattan": "manhattan",
    "cityblock": "manhattan",
    "l1": "manhattan",
    "chebyshev": "chebyshev",
    "infinity": "chebyshev",
    "sqeuclidean": "squared_euclidean",
    "haversine": "haversine",
    "hamming": "hamming",
    "canberra": "canberra",
    "braycurtis": "bray_curtis",
    "jaccard": "jaccard",
    "dice": "dice",
    "rogerstanimoto": "rogers_tanimoto",
    "sokalmichener": "rogers_tanimoto",
    "russellrao": "russell_rao",
    "sokalsneath": "sokal_sneath",
}
#: The parameters of the others.
_PARAMETERS = {
    "minkowski": {"p", "w"},
    "p": {"p", "w"},
    "seuclidean": {"V"},
    "mahalanobis": {"V", "VI"},
}
METRICS = (*_PARAMETERS, *_PLAIN)
#: The powers for which the Minkowski metric has another name.
_POWERS = {1.0: "manhattan", 2.0: "euclidean", math.inf: "chebyshev"}


class MetricChoice(NamedTuple):
    """A metric as the core describes it, and what each feature is first multiplied by."""

    metric: str | dict[str, Any]
    factors: list[float] | None = None

    @classmethod
    def of(cls, name: Any, parameters: Mapping[str, Any] | None) -> "MetricChoice":
        given = dict(parameters or {})
        known = _PARAMETERS.get(choice("metric", name, METRICS), set())
        if unknown := given.keys() - known:
            raise ValueError(f"the {name} metric does not take {', '.join(sorted(unknown))}")
        if name in _PLAIN:
            return cls(_PLAIN[name])
        if "p" in known:
            return cls._minkowski(real("p", given.get("p", 2)), given.get("w"))
        if len(given) != 1:
            raise ValueError(
                f"the {name} metric needs {' or '.join(sorted(known))} in metric_params"
            )
        if name == "seuclidean":
            if min(variances := reals("V", given["V"]), default=0) <= 0:
                raise ValueError("the variances V of the seuclidean metric must be positive")
            return cls("euclidean", [variance**-0.5 for variance in variances])
        inverse = given["VI"] if "VI" in given else np.linalg.inv(given["V"])
        return cls({"mahalanobis": np.atleast_2d(np.asarray(inverse, float)).tolist()})

    @classmethod
    def _minkowski(cls, p: float, weights: Any) -> "MetricChoice":
        metric = _POWERS.get(p) or {"minkowski": p}
        if weights is None or not p > 0:
            return cls(metric)
        if min(listed := reals("w", weights), default=0) < 0:
            raise ValueError("the weights w of the minkowski metric may not be negative")
        return cls(metric, [weight and weight ** (1 / p) for weight in listed])

    def arguments(self) -> dict[str, Any]:
        """The `metric` and `metric_params` that stand for this metric, without its factors."""
        if isinstance(self.metric, str):
            return {"metric": next(name for name, own in _PLAIN.items() if own == self.metric)}
        ((name, value),) = self.metric.items()
        return {"metric": name, "metric_params": {"p" if name == "minkowski" else "VI": value}}
