"""Prediction intervals, for a regressor whose model was tuned."""

import numpy as np

from ._base import Estimator
from ._native import Model
from ._parameters import number
from ._types import Floats, MatrixLike


class Intervals(Estimator):
    def predict_interval(self, X: MatrixLike, level: float = 0.9) -> tuple[Floats, Floats]:
        """The lower and upper ends of a prediction interval for each row of X.

        The intervals hold the true value for a fraction `level` of new rows. Each end has the shape
        of a prediction, and lies one conformal quantile of the held-out errors away from it. So the
        model must come from a tuner or from `mercer train`.
        """
        radii = np.array(self._model.interval_radii(number("level", level)))
        predicted = self._evaluate(Model.scores, X)
        return self._shaped(predicted - radii), self._shaped(predicted + radii)
