"""Export to ONNX."""

from typing import Any

import numpy as np

from ._base import Estimator
from ._resources import Resources


def to_onnx(model: Any) -> bytes:
    """The bytes of an ONNX file that predicts what a fitted estimator does, with no need of Mercer.

    The input is `X`, of shape (n, d), in float32 if the model was fitted to that and otherwise in
    float64. An automatic model of a table has an input of shape (n, 1) for each column that it
    uses, under the column's name: strings for text, empty if missing, and otherwise float64, NaN if
    missing, with dates and durations in seconds. The outputs are `prediction` and, if the model has
    them, `probabilities`.

    Ridge, logistic regression, SVMs, neighbors, a Gaussian process's mean and the automatic model
    can be exported. Anything else raises a `ValueError` that names it.

    >>> import mercer, onnxruntime
    >>> model = mercer.SVC().fit([[0.0], [1.0]], ["low", "high"])
    >>> session = onnxruntime.InferenceSession(to_onnx(model))
    >>> session.run(["prediction"], {"X": np.array([[0.9]])})[0].tolist()
    ['high']
    """
    if not isinstance(model, Estimator):
        raise ValueError(
            f"a {type(model).__name__} cannot be exported to ONNX; only Mercer's predictors can"
        )
    native = model._model
    model._check_native_prediction("ONNX export")
    # The export computes little, and must work where the model was not trained.
    resources = Resources.of("cpu", model.n_jobs, model.memory_limit)
    is_boolean = np.asarray(getattr(model, "classes_", [])).dtype == bool
    return native.to_onnx(resources, not model._flat, is_boolean)
