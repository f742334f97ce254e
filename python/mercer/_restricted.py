"""The bases of the estimators that can take centers, and with them rows that are not in memory."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Iterator
from itertools import repeat
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import ArrayLike
from sklearn.base import is_classifier
from sklearn.utils.validation import check_consistent_length, validate_data

from . import _native
from ._base import Classifier
from ._expansion import FullExpansion, KernelEstimator
from ._family import SOLVER_OPTIONS, Parameter
from ._input import Data
from ._mapped import is_large_map, row_bytes, slices
from ._native import Model
from ._parameters import count, flag, optional
from ._parts import Batches, Encoder, Parts, Tally, tally
from ._resources import Resources
from ._types import Floats, KernelTree, MatrixLike

if TYPE_CHECKING:
    from typing_extensions import Self

#: The labels that are counted at a time.
_TALLIED = 1 << 20

#: The parameters that ridge and logistic regression share.
SHARED_PARAMETERS = {
    "intercept": Parameter("fit_intercept", flag),
    "centers": Parameter("n_centers", optional(count)),
    **SOLVER_OPTIONS,
}


class TakesParts(KernelEstimator):
    """An estimator that, with centers, can read its rows a part at a time."""

    def _problem(self, data: Data | Parts) -> tuple[KernelTree, Data | Parts, Resources]:
        """The kernel, data and resources for the core."""
        if isinstance(data, Data):
            return self._kernel_problem(data)
        kernel, function = self._kernel_choice()
        if function:
            raise ValueError("a callable kernel needs rows that are in memory")
        return kernel, data, self._resources()

    def _parts(self, X: MatrixLike, y: Any, sample_weight: Any) -> Parts | None:
        """Begin a fit that reads X in parts. Give None if X is to be held in memory instead."""
        streams = getattr(self, "n_centers", None) is not None and self.kernel != "precomputed"
        if not (streams and y is not None and is_large_map(X, self._resources)):
            return None
        y, weights = np.asanyarray(y), np.asanyarray(sample_weight)
        check_consistent_length(X, y, weights if weights.ndim else None)

        def targets_and_weights(rows: int) -> Iterator[tuple[Any, Any]]:
            each = slices(weights, rows) if weights.ndim else repeat(sample_weight)
            return zip(slices(y, rows), each, strict=False)

        def batches(size: int) -> Iterator[Data]:
            rows = max(size // row_bytes(X), 1)
            for part, rest in zip(slices(X, rows), targets_and_weights(rows), strict=True):
                yield encoder(part, *rest)

        tallies = (tally(*part) for part in targets_and_weights(_TALLIED))
        encoder = self._begin(X[:1], y.ndim, lambda: tallies)
        return Batches(batches)

    def _begin(
        self, example: MatrixLike, y_axes: int, tallies: Callable[[], Iterable[Tally | None]]
    ) -> Encoder:
        """Learn what a fit in memory learns from its input: the columns, and any classes."""
        self._fitted = self._callable = None
        self._any_width = False
        validate_data(self, example, skip_check_array=True)
        if not is_classifier(self):
            self._flat = y_axes == 1
            return Encoder()
        encoder = Encoder.of(tallies(), self.class_weight)
        self.classes_ = encoder.classes
        return encoder


class Restrictable(FullExpansion, TakesParts):
    n_centers: int | None

    @property
    def dual_coef_(self) -> Floats:
        """The coefficients a, of shape (n, outputs), or for one output or two classes (n,)."""
        return self._shaped(self._for_every_row(self._model.coefficients))

    def _fit(self, data: Data | Parts) -> Self:
        kernel, data, resources = self._problem(data)
        return self._adopt(_native.fit(data, resources, self._family.params(self, kernel=kernel)))


class RestrictableClassifier(Classifier, Restrictable):
    """A classifier with a function f for each class, or one that two classes share."""

    def fit(self, X: MatrixLike, y: ArrayLike, sample_weight: ArrayLike | None = None) -> Self:
        """Fit to X of shape (n, d) and labels y of shape (n,)."""
        if parts := self._parts(X, y, sample_weight):
            return self._fit(parts)
        return self._fit(self._classification_data(*self._validate(X, y)).weighted(sample_weight))

    def decision_function(self, X: MatrixLike) -> Floats:
        """The scores, of shape (n, classes), or for two classes (n,), positive for the second."""
        return self._shaped(self._evaluate(Model.scores, X))

    @property
    def intercept_(self) -> Floats:
        """Each score's constant b."""
        return self._model.intercepts

    @property
    def coef_(self) -> Floats:
        """With the linear kernel, each score's weights, of shape (1, d) or (classes, d)."""
        return self._model.linear_weights
