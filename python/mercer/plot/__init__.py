"""Plots of kernels and of fitted models. They need `pip install mercer[plot]`.

Each function draws on `ax`, or on a new figure, and returns its axes. A `model` is a fitted
estimator, alone or within a pipeline or a search.

>>> import mercer
>>> from matplotlib.figure import Figure
>>> corners, labels = [[0, 0], [0, 1], [1, 0], [1, 1]], ["same", "other", "other", "same"]
>>> model = mercer.SVC().fit(corners, labels)
>>> mercer.plot.decision_regions(model, corners, labels, ax=Figure().subplots()).get_title()
'Decision regions of SVC'
"""

try:
    import matplotlib  # noqa: F401
except ModuleNotFoundError as error:
    message = "mercer.plot needs matplotlib; install it with: pip install 'mercer[plot]'"
    raise ModuleNotFoundError(message, name=error.name) from error

from ._images import gallery, weights
from ._kernels import kernel_matrix, lift, spectrum
from ._predictions import decision_regions, posterior, regression_curve
from ._tuning import learning_curve, length_scales, tuning_surface

__all__ = [
    "decision_regions",
    "gallery",
    "kernel_matrix",
    "learning_curve",
    "length_scales",
    "lift",
    "posterior",
    "regression_curve",
    "spectrum",
    "tuning_surface",
    "weights",
]
