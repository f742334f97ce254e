"""Prediction intervals, for a regressor whose model was tuned."""

from functools import partial

from ._base import Estimator
from ._native import Model
from ._parameters import number
from ._types import Floats, MatrixLike


class Intervals(Estimator):
    def predict_interval(self, X: MatrixLike, level: float = 0.9) -> tuple[Floats, Floats]:
        """The lower and upper ends of a prediction interval for each row of X.

        The intervals hold the true value for a fraction `level` of new rows. Each end has the shape
        of a prediction. The intervals come from the held-out errors, so the model must come from a
        tuner, an automatic estimator or `mercer train`. An automatic model's differ by row.
        """
        radii = self._evaluate(partial(Model.radii, level=number("level", level)), X)
        predicted = self._evaluate(Model.scores, X)
        return self._shaped(predicted - radii), self._shaped(predicted + radii)
