"""Support vector classification, with a machine for each pair of classes."""

from __future__ import annotations

from collections.abc import Callable, Iterable
from typing import TYPE_CHECKING, Any, TypeVar

import numpy as np
from numpy.typing import ArrayLike, NDArray
from sklearn.exceptions import NotFittedError
from sklearn.utils.metaestimators import available_if

from . import _pairs
from ._base import Classifier
from ._explain import Explanation
from ._input import ClassWeight, class_factors
from ._kernel_argument import KernelLike
from ._native import Model
from ._parameters import choice, flag
from ._parts import Encoder, Tally
from ._svm import BaseSVM
from ._types import Floats, Indices, MatrixLike, Rows, Seed

if TYPE_CHECKING:
    from typing_extensions import Self

F = TypeVar("F")


def _has_probabilities(estimator: _OneAgainstOne) -> bool:
    if not estimator.probability:
        raise AttributeError("there are no probabilities unless probability=True")
    return True


if_probability: Callable[[F], F] = available_if(_has_probabilities)


class _OneAgainstOne(Classifier, BaseSVM):
    _noted = (*BaseSVM._noted, "class_weight_", "_order")
    #: The native model's position for each of `classes_`.
    _order: Indices

    def fit(self, X: MatrixLike, y: ArrayLike, sample_weight: ArrayLike | None = None) -> Self:
        """Fit to X of shape (n, d) and labels y of shape (n,)."""
        if parts := self._parts(X, y, sample_weight):
            return self._fit(parts)
        X, labels = self._validate(X, y)
        data = self._classification_data(X, labels).weighted(sample_weight)
        self.class_weight_ = class_factors(self.class_weight, self.classes_, data)
        self._order = np.arange(len(self.classes_))
        self._breaks_ties()  # It refuses `break_ties` with "ovo".
        return self._fit(data)

    def _begin(
        self, example: MatrixLike, y_axes: int, tallies: Callable[[], Iterable[Tally | None]]
    ) -> Encoder:
        self._breaks_ties()
        encoder, count = super()._begin(example, y_axes, tallies), len(self.classes_)
        self.class_weight_ = np.ones(count) if encoder.factors is None else encoder.factors
        self._order = np.arange(count)
        return encoder

    def predict(self, X: MatrixLike) -> NDArray[Any]:
        """The class with the most votes for each row of X, of shape (n,)."""
        # As in scikit-learn, `break_ties` may change after the fit.
        break_ties = self._breaks_ties()
        if self._model.threshold is not None:
            return self._labels(self._order.argsort()[self._evaluate(Model.classify, X)])
        tally = self._evaluate(Model.class_scores, X)
        if tally.shape[1] == 1:
            winners = (tally[:, 0] >= 0).astype(np.intp)
        else:
            winners = (tally if break_ties else tally.round()).argmax(axis=1)
        return self._labels(self._order.argsort()[winners])

    def decision_function(self, X: MatrixLike) -> Floats:
        """The scores of each row of X. Two classes have shape (n,), positive for the second.

        "ovr" gives (n, classes): each class's votes, and up to ±⅓ for their margins. "ovo" gives a
        column for each pair i < j, positive for i.
        """
        if self._is_ovo() or len(self._model.intercepts) == 1:
            return self._shaped(_pairs.by_pair(self._evaluate(Model.scores, X), self._order))
        return self._evaluate(Model.class_scores, X).take(self._order, axis=1)

    @if_probability
    def predict_proba(self, X: MatrixLike) -> Floats:
        """Each class's probability, of shape (n, classes). The predicted class has the greatest."""
        if not self._model.has_probabilities:
            raise NotFittedError("this model was fitted with probability=False; fit it again")
        return self._evaluate(Model.probabilities, X).take(self._order, axis=1)

    @if_probability
    def predict_log_proba(self, X: MatrixLike) -> Floats:
        """The logarithms of `predict_proba`."""
        with np.errstate(divide="ignore"):
            logarithms: Floats = np.log(self.predict_proba(X))
        return logarithms

    @property
    def support_(self) -> NDArray[np.int32]:
        """The training rows' numbers of the support vectors, class by class, or of the centers."""
        numbers, sizes = super().support_, self._model.class_sizes
        return numbers[_pairs.support_order(sizes, self._order)] if sizes else numbers

    @property
    def support_vectors_(self) -> Rows:
        """Those rows, sparse if X was. A precomputed or callable kernel has none."""
        rows, sizes = super().support_vectors_, self._model.class_sizes
        return rows[_pairs.support_order(sizes, self._order)] if rows.shape[0] and sizes else rows

    @property
    def n_support_(self) -> NDArray[np.int32]:
        """How many support vectors each class has. With centers it is just their number."""
        return super().n_support_[self._order if self._model.class_sizes else [0]]

    @property
    def dual_coef_(self) -> Rows:
        """Each support vector's coefficient against each other class: (classes − 1, vectors).

        With centers, every pair of classes uses all of them, and the shape is (pairs, centers).
        """
        values, sizes = self._model.coefficients, self._model.class_sizes
        ordered = _pairs.coefficients(values, sizes, self._order) if sizes else None
        return self._like_rows(
            (_pairs.by_pair(values, self._order) if ordered is None else ordered).T
        )

    @property
    def intercept_(self) -> Floats:
        """Each pair's constant b."""
        return _pairs.by_pair(self._model.intercepts, self._order)

    @property
    def coef_(self) -> Rows:
        """With the linear kernel, the weights, of shape (pairs, d), sparse if X was."""
        return self._like_rows(_pairs.by_pair(self._model.linear_weights.T, self._order).T)

    @property
    def n_iter_(self) -> NDArray[np.int64]:
        """Each pair's SMO steps, or with centers its Newton steps. An imported model has none."""
        return np.array(self._model.steps, np.int64)

    def _check_native_prediction(self, task: str) -> None:
        if self._breaks_ties() != self._model.params["break_ties"]:
            raise ValueError(f"{task} does not support a new break_ties without a new fit")

    def _in_class_order(self, outputs: Floats) -> Floats:
        if outputs.shape[-1] == 1:
            return -outputs if self._order[0] else outputs
        return outputs.take(self._order, axis=-1)

    def _score_of(self, output: int | None) -> int | None:
        if output is None or output >= len(self._model.intercepts):
            return output
        return abs(self._signed_columns()[output]) - 1

    def _class_labels(self) -> NDArray[Any]:
        return self._labels(self._order.argsort())

    def _explanation(self, parts: dict[str, Any]) -> Explanation:
        if (np.diff(self._order) < 0).any():
            columns = self._signed_columns()
            parts["score"] = np.abs(columns).tolist().index(parts["score"] + 1)
            if columns[parts["score"]] < 0:
                parts["positive"], parts["negative"] = parts["negative"], parts["positive"]
                for name in ("value", "intercept", "remainder", "contributions"):
                    parts[name] = np.negative(parts[name]).tolist()
        return super()._explanation(parts)

    def _signed_columns(self) -> list[int]:
        """Each pair's native column, counted from 1, and negative if the pair is reversed."""
        columns = np.arange(1.0, len(self._model.intercepts) + 1)
        return [int(column) for column in _pairs.by_pair(columns, self._order)]

    def _is_ovo(self) -> bool:
        shape = self.decision_function_shape
        return choice("decision_function_shape", shape, ("ovr", "ovo")) == "ovo"

    def _breaks_ties(self) -> bool:
        break_ties = flag("break_ties", self.break_ties)
        if self._is_ovo() and break_ties:
            raise ValueError("break_ties must be False when decision_function_shape is 'ovo'")
        return break_ties

    @classmethod
    def _parameters_of(cls, model: Model) -> dict[str, Any]:
        return super()._parameters_of(model) | {"probability": model.has_probabilities}

    def _restore(self, model: Model, attributes: dict[str, Any]) -> Self:
        super()._restore(model, attributes)
        if "_order" not in attributes:
            self._order = self.classes_.argsort()
            self.classes_ = self.classes_[self._order]
        return self


class SVC(_OneAgainstOne):
    """Minimize C·Σ sᵢ·max(0, 1 − yᵢf(xᵢ)) + ½‖f‖² for each pair of classes, and let those vote.

    Parameters
    ----------
    C : float
        The cost of each unit of error.
    kernel : str, kernel object or callable
        A name, "precomputed", an object from `mercer.kernels`, or a function of two matrices.
    degree, gamma, coef0
        The parameters of a named kernel. `gamma` may be "scale", or "auto" for 1/d.
    shrinking, cache_size
        Accepted and ignored: the solver shrinks by itself, and caches within `memory_limit`.
    probability : bool
        Whether to learn `predict_proba` too, by five-fold cross-validation.
    tol : float
        The KKT gap to reach. Fits of up to 256 rows go on toward machine precision.
    class_weight : "balanced" or dict
        Multiplies the row weights.
    max_iter : int
        The most SMO steps for each problem. With −1 a fit ends when it converges or stalls.
    decision_function_shape : {"ovr", "ovo"}
        Whether `decision_function` has a column for each class or for each pair.
    break_ties : bool
        Whether a tie in the votes is broken by the margins. Otherwise the first class wins.
    random_state : int or RandomState
        Seeds the centers, and the folds behind the probabilities.
    device, n_jobs, memory_limit, verbose
        As in `KernelRidge`.
    n_centers : int
        Restricts each function to at most this many rows, so that time grows linearly with n. `tol`
        is then the relative duality gap, and `max_iter` counts Newton steps.

    Examples
    --------
    >>> model = SVC(kernel="linear").fit([[-3], [-1], [1], [4]], ["a", "a", "b", "b"])
    >>> model.support_.tolist(), model.decision_function([[2]]).round(3)
    ([1, 2], array([2.]))
    """

    def __init__(
        self,
        *,
        C: float = 1.0,
        kernel: KernelLike = "rbf",
        degree: int = 3,
        gamma: float | str = "scale",
        coef0: float = 0.0,
        shrinking: bool = True,
        probability: bool = False,
        tol: float = 1e-3,
        cache_size: float = 200,
        class_weight: ClassWeight = None,
        max_iter: int = -1,
        decision_function_shape: str = "ovr",
        break_ties: bool = False,
        random_state: Seed = None,
        device: str = "cpu",
        n_jobs: int | None = None,
        memory_limit: int | str | None = None,
        verbose: int = False,
        n_centers: int | None = None,
    ) -> None:
        self._store(locals())


class NuSVC(_OneAgainstOne):
    """`SVC` that finds its own C from `nu`.

    For each pair of classes, at most a fraction `nu` of the rows violate the margin, and at least
    that fraction are support vectors. It may be at most twice the smaller class's fraction.

    >>> NuSVC(nu=0.5).fit([[0], [1], [5], [6]], ["a", "a", "b", "b"]).predict([[2], [4]]).tolist()
    ['a', 'b']
    """

    def __init__(
        self,
        *,
        nu: float = 0.5,
        kernel: KernelLike = "rbf",
        degree: int = 3,
        gamma: float | str = "scale",
        coef0: float = 0.0,
        shrinking: bool = True,
        probability: bool = False,
        tol: float = 1e-3,
        cache_size: float = 200,
        class_weight: ClassWeight = None,
        max_iter: int = -1,
        decision_function_shape: str = "ovr",
        break_ties: bool = False,
        random_state: Seed = None,
        device: str = "cpu",
        n_jobs: int | None = None,
        memory_limit: int | str | None = None,
        verbose: int = False,
    ) -> None:
        self._store(locals())
