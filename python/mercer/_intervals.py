"""Prediction intervals, for a regressor whose model was tuned."""

import numpy as np

from ._base import Estimator
from ._native import Model
from ._parameters import number
from ._types import Floats, MatrixLike


class Intervals(Estimator):
    def predict_interval(self, X: MatrixLike, level: float = 0.9) -> tuple[Floats, Floats]:
        """The lower and upper bounds that hold the truth for a share `level` of new rows.

        Each has the shape of a prediction. They lie one conformal quantile of the held-out errors
        to each side of it, so they need a model from a tuner or from `mercer train`.
        """
        radii = np.array(self._model.interval_radii(number("level", level)))
        predicted = self._evaluate(Model.scores, X)
        return self._shaped(predicted - radii), self._shaped(predicted + radii)
