"""The training rows, and the features, behind a prediction."""

from __future__ import annotations

from dataclasses import dataclass
from functools import partial
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from ._base import Estimator
from ._native import Model
from ._parameters import choice, integer, seed
from ._types import Floats, Indices, MatrixLike, Seed


@dataclass(frozen=True, eq=False, kw_only=True)
class Explanation:
    """A score, split into parts: `value = intercept + contributions.sum() + remainder`.

    Each array has an entry for each of the `contributions`, or is None if it does not apply to the
    model. An explanation prints as a table.
    """

    #: The predicted label, or in regression `value`.
    prediction: Any
    #: The column of the model's scores that is explained.
    output: int
    #: The label that a high value favors.
    positive: Any
    #: The label that a low value favors, if the score sets two classes against each other.
    negative: Any
    value: float
    intercept: float
    #: The sum of the contributions that are not listed. If all are, it is only rounding error.
    remainder: float
    #: aᵢk(x, zᵢ), a neighbor's share times its vote or target, or a feature's wⱼxⱼ.
    contributions: Floats
    #: The rows' positions in the X that `fit` was given.
    rows: Indices | None
    #: Their labels, or in regression their targets.
    labels: NDArray[Any] | None
    #: For a kernel model, k(x, zᵢ).
    similarities: Floats | None
    #: For neighbors, their distances and their shares of the vote.
    distances: Floats | None
    shares: Floats | None
    #: In place of rows, for a linear model that keeps none: the features' positions.
    features: Indices | None

    def __str__(self) -> str:
        named = {
            "row": self.rows,
            "feature": self.features,
            "label": self.labels,
            "similarity": self.similarities,
            "distance": self.distances,
            "share": self.shares,
            "contribution": self.contributions,
        }
        columns = [[name, *map(_text, cells)] for name, cells in named.items() if cells is not None]
        widths = [max(map(len, column)) for column in columns]
        lines = ["  ".join(map(str.rjust, line, widths)) for line in zip(*columns, strict=True)]
        heading = f"predicted {_text(self.prediction)}"
        if self.positive is not None:
            against = "" if self.negative is None else f" against {self.negative}"
            heading += f"; the score is for {self.positive}{against}"
        sums = {"remainder": self.remainder, "intercept": self.intercept, "value": self.value}
        ends = [f"{name} {_text(x):>{len(lines[0]) - len(name) - 1}}" for name, x in sums.items()]
        return "\n".join([heading, *lines, *ends])


class FeatureExplanation(NamedTuple):
    """Outputs, split into parts: they are `baseline + contributions.sum(axis=1)`."""

    #: Each column's Shapley value, of shape (n, d), or (n, d, outputs) for several outputs.
    contributions: Floats
    #: The mean output over the background: a number, or an array of shape (outputs,).
    baseline: Any


class Explains(Estimator):
    """An estimator that predicts from its training rows, and so can show them."""

    def explain(
        self,
        X: MatrixLike,
        top: int | None = 10,
        *,
        output: int | None = None,
        by: str = "contribution",
    ) -> list[Explanation]:
        """For each row of X, the training rows that contribute most to its prediction.

        Parameters
        ----------
        top : int or None
            How many rows to list, or None for all.
        output : int
            The column to explain, of `decision_function` ("ovo" for support vector machines), of
            neighbors' `predict_proba`, or of a regressor's `predict`. The default is the first
            target, or the predicted class. For an SVM it is that class against the runner-up.
        by : {"contribution", "similarity"}
            Whether to list the rows that contribute most, or the nearest.
        """
        method = partial(
            Model.explain,
            top=None if top is None else integer("top", top, 0),
            score=self._score_of(None if output is None else integer("output", output, 0)),
            nearest=choice("by", by, ("contribution", "similarity")) == "similarity",
        )
        batches = self._batches(method, self._queries(X))
        return [self._explanation(parts) for batch in batches for parts in batch]

    def explain_features(
        self,
        X: MatrixLike,
        background: MatrixLike | None = None,
        *,
        evaluations: int = 512,
        random_state: Seed = 0,
    ) -> FeatureExplanation:
        """For each row of X, how much each of its columns contributes to its prediction.

        The contributions are Shapley values. They explain `predict_proba` if the model has it, any
        other classifier's `decision_function` (in the "ovr" form), and a regressor's `predict`.

        Parameters
        ----------
        background : rows like X
            The rows that X is compared with. All of them are used, so give about 100. The default
            is 50 of the training rows that the model keeps. An SVM keeps only its support vectors,
            which are not typical rows.
        evaluations : int
            About how many predictions to make for each pair of a row and a background row. The
            values are exact if 2ᵏ are allowed for the k columns in which the two differ, and are
            otherwise estimated from random orders of the columns. They add up either way.
        random_state : int or RandomState
            Seeds those orders.
        """
        model, rows = self._model, self._queries(X)
        self._check_native_prediction("explain_features")
        values, baseline = model.explain_features(
            rows,
            self._resources(),
            None if background is None else self._queries(background),
            integer("evaluations", evaluations, 1),
            seed(random_state),
        )
        parts = self._in_class_order(values.reshape(rows.shape[0], -1, len(baseline)))
        means = self._in_class_order(np.array(baseline))
        if self._flat and len(baseline) == 1:
            return FeatureExplanation(parts[..., 0], float(means[0]))
        return FeatureExplanation(parts, means)

    def _in_class_order(self, outputs: Floats) -> Floats:
        """The native model's outputs, which are along the last axis, in this estimator's order."""
        return outputs

    def _score_of(self, output: int | None) -> int | None:
        """The native model's column for one of this estimator's."""
        return output

    def _class_labels(self) -> NDArray[Any] | None:
        """The labels, in the native model's order."""
        return getattr(self, "classes_", None)

    def _explanation(self, parts: dict[str, Any]) -> Explanation:
        classes = self._class_labels()

        def label(name: str) -> Any:
            return None if classes is None or parts[name] is None else classes[parts[name]]

        def listed(name: str) -> NDArray[Any] | None:
            return np.array(parts[name]) if parts[name] else None

        return Explanation(
            prediction=parts["value"] if classes is None else label("predicted"),
            output=parts["score"],
            positive=label("positive"),
            negative=label("negative"),
            value=parts["value"],
            intercept=parts["intercept"],
            remainder=parts["remainder"],
            contributions=np.array(parts["contributions"], np.float64),
            rows=listed("rows"),
            labels=label("labels") if parts["labels"] else listed("targets"),
            similarities=listed("similarities"),
            distances=listed("distances"),
            shares=listed("shares"),
            features=listed("features"),
        )


def _text(cell: Any) -> str:
    return f"{cell:.6g}" if isinstance(cell, float) else str(cell)
