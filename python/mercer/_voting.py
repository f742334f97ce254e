"""Classification and regression by the nearest training rows."""

from __future__ import annotations

from collections.abc import Callable
from typing import TYPE_CHECKING, Any, TypeAlias

import numpy as np
from numpy.typing import ArrayLike, NDArray
from scipy import sparse
from sklearn.base import MultiOutputMixin, RegressorMixin
from sklearn.utils import Tags, column_or_1d
from sklearn.utils.multiclass import check_classification_targets

from ._base import Classifier
from ._explain import Explains
from ._input import ClassWeight, Data
from ._intervals import Intervals
from ._kernel_argument import KernelLike
from ._native import Model
from ._neighbors import SearchByCount
from ._parameters import choice
from ._types import Floats, MatrixLike

if TYPE_CHECKING:
    from typing_extensions import Self

Weights: TypeAlias = str | Callable[[Floats], Floats] | None


class _NeighborPredictor(MultiOutputMixin, SearchByCount, Explains):
    """The core averages the neighbors' targets, in the way that was fixed by the fit.

    scikit-learn allows more: callable weights, X=None, a sparse graph of distances, and a change of
    `n_neighbors` or `weights` with no new fit. For those the average is taken here.
    """

    _noted = (*SearchByCount._noted, "_rule", "_is_unweighted")
    #: The `n_neighbors` and `weights` that the core votes by.
    _rule: list[Any]
    #: Whether the rows are known to weigh the same. Only Python's own files say so.
    _is_unweighted = False

    def _fit_predictor(self, data: Data) -> Self:
        self._rule = [self.n_neighbors, None if callable(self.weights) else self.weights]
        weights = self._rule[1] or "uniform"
        self._is_unweighted = data.weights is None and not data.balanced
        if callable(self.weights) and not self._is_unweighted:
            raise ValueError("callable weights cannot be combined with sample or class weights")
        if choice("weights", weights, ("uniform", "distance", "kernel")) != "kernel":
            return self._fit(data, weights)
        tree, function = self._kernel()
        if function:
            raise ValueError("weights='kernel' does not support a callable kernel")
        return self._fit(data, {"kernel": tree})

    def _core_votes(self, X: MatrixLike | None) -> bool:
        return X is not None and (
            not self._fitted
            or (self._rule == [self.n_neighbors, self.weights] and not self._is_graph(X))
        )

    def _average(self, X: MatrixLike | None) -> Floats:
        if self._core_votes(X):
            return self._evaluate(Model.scores, X)
        graph = self.kneighbors_graph(X, mode="distance")
        targets = self._model.targets
        if targets is None or not self._is_unweighted or self.weights == "kernel":
            raise ValueError(
                "X=None, a sparse graph, and new n_neighbors or weights without a new fit are not "
                "supported with sample, class or kernel weights, or for a model that Python did "
                "not fit"
            )
        weights = self._weigh(graph.data.reshape(graph.shape[0], -1))
        totals = weights.sum(axis=1, keepdims=True)
        if not totals.all():
            raise ValueError("weights gave 0 to every neighbor of some row")
        graph.data = (weights / totals).ravel()
        means = graph @ (_one_hot(targets) if targets.ndim == 1 else targets)
        return np.asarray(means.toarray() if sparse.issparse(means) else means)

    def _check_native_prediction(self, task: str) -> None:
        if self._model and self._rule != [self.n_neighbors, self.weights]:
            raise ValueError(
                f"{task} does not support callable weights, or new n_neighbors or weights without "
                "a new fit; kneighbors gives the rows"
            )
        if isinstance(self._class_labels(), list):
            raise ValueError(
                f"{task} does not support several columns of labels; kneighbors gives the rows"
            )

    def _score_of(self, output: int | None) -> int | None:
        self._check_native_prediction("explain")
        return output

    def _weigh(self, distances: Floats) -> Floats:
        if callable(self.weights):
            return np.asarray(self.weights(distances), np.float64)
        weights, nearest = np.ones_like(distances), distances[:, :1]
        if choice("weights", self.weights or "uniform", ("uniform", "distance")) == "distance":
            np.divide(nearest, distances, out=weights, where=distances > nearest)
        return weights

    @classmethod
    def _parameters_of(cls, model: Model) -> dict[str, Any]:
        weighting = model.params["weighting"]
        return super()._parameters_of(model) | {
            "weights": weighting if isinstance(weighting, str) else "kernel"
        }

    def _restore(self, model: Model, attributes: dict[str, Any]) -> Self:
        self._rule = [self.n_neighbors, self.weights]
        return super()._restore(model, attributes)


class KNeighborsRegressor(RegressorMixin, Intervals, _NeighborPredictor):
    """The mean target of the k nearest training rows.

    `weights` is "uniform", "distance" for 1/d, "kernel" for k(x, z), or a function from the (n, k)
    distances to their weights. The other parameters are those of `NearestNeighbors`.

    >>> KNeighborsRegressor(2).fit([[0], [1], [9]], [10, 20, 90]).predict([[2]])
    array([15.])
    """

    def __init__(
        self,
        n_neighbors: int = 5,
        *,
        weights: Weights = "uniform",
        algorithm: str = "auto",
        leaf_size: int = 30,
        p: float = 2,
        metric: str | Callable[..., float] = "minkowski",
        metric_params: dict[str, Any] | None = None,
        kernel: KernelLike = "rbf",
        gamma: float | str | None = "scale",
        degree: int = 3,
        coef0: float = 1,
        device: str = "cpu",
        n_jobs: int | None = None,
        memory_limit: int | str | None = None,
        verbose: int = False,
    ) -> None:
        self._store(locals())

    def fit(self, X: MatrixLike, y: ArrayLike, sample_weight: ArrayLike | None = None) -> Self:
        """Store X of shape (n, d) and y of shape (n,) or (n, targets).

        A row of weight s counts as s rows, both toward k and in the mean.
        """
        return self._fit_predictor(self._regression_data(X, y).weighted(sample_weight))

    def predict(self, X: MatrixLike | None) -> Floats:
        """The mean for each row of X, or with None for each training row without itself."""
        return self._shaped(self._average(X))

    @classmethod
    def _accepts(cls, model: Model) -> bool:
        return model.targets is not None


class KNeighborsClassifier(Classifier, _NeighborPredictor):
    """The vote of the k nearest training rows. A tie goes to the lowest class.

    The parameters are those of `KNeighborsRegressor`. `class_weight` is "balanced" or a dict from
    labels to weights, and multiplies the row weights.

    >>> model = KNeighborsClassifier(3).fit([[0], [1], [9], [10]], ["low", "low", "high", "high"])
    >>> model.predict([[8]]).tolist(), model.predict_proba([[8]]).round(2)
    (['high'], array([[0.67, 0.33]]))
    """

    def __init__(
        self,
        n_neighbors: int = 5,
        *,
        weights: Weights = "uniform",
        algorithm: str = "auto",
        leaf_size: int = 30,
        p: float = 2,
        metric: str | Callable[..., float] = "minkowski",
        metric_params: dict[str, Any] | None = None,
        kernel: KernelLike = "rbf",
        gamma: float | str | None = "scale",
        degree: int = 3,
        coef0: float = 1,
        class_weight: ClassWeight = None,
        device: str = "cpu",
        n_jobs: int | None = None,
        memory_limit: int | str | None = None,
        verbose: int = False,
    ) -> None:
        self._store(locals())

    @property
    def outputs_2d_(self) -> bool:
        """Whether y had several columns. `classes_` is then a list, with an array for each."""
        return self._model.classes is None

    def fit(self, X: MatrixLike, y: ArrayLike, sample_weight: ArrayLike | None = None) -> Self:
        """Store X of shape (n, d) and labels y of shape (n,) or (n, outputs).

        A row of weight s counts as s rows, both toward k and in the vote.
        """
        X, labels = self._validate(X, y, multi_output=True)
        labels = labels.toarray() if sparse.issparse(labels) else labels
        if labels.ndim == 1 or labels.shape[1] == 1:
            vector = labels if labels.ndim == 1 else column_or_1d(labels, warn=True)
            data = self._classification_data(X, vector)
        else:
            data = Data(X, self._indicators(labels))
        return self._fit_predictor(data.weighted(sample_weight))

    def predict(self, X: MatrixLike | None) -> NDArray[Any]:
        """The label of each row of X, or with None of each training row without itself."""
        if self._fitted and isinstance(self.classes_, list):
            outputs = zip(self.classes_, self.predict_proba(X), strict=True)
            return np.stack([names[shares.argmax(axis=1)] for names, shares in outputs], axis=1)
        if self._core_votes(X):
            return super().predict(X)
        return self._labels(self._average(X).argmax(axis=1))

    def predict_proba(self, X: MatrixLike | None) -> Any:
        """Each class's share of the vote, of shape (n, classes), or a list with one per output."""
        shares = self._average(X)
        if not isinstance(self.classes_, list):
            return shares
        return np.hsplit(shares, np.cumsum([len(names) for names in self.classes_[:-1]]))

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.classifier_tags.multi_label = True
        return tags

    def _indicators(self, labels: NDArray[Any]) -> Floats:
        """A column of 0 and 1 for each class of each output. Their means are shares of the vote."""
        if self.class_weight is not None:
            raise ValueError("class_weight is not supported with several outputs")
        check_classification_targets(labels)
        outputs = [np.unique(column, return_inverse=True) for column in labels.T]
        self.classes_ = [names for names, _ in outputs]
        return np.hstack([_one_hot(codes).toarray() for _, codes in outputs])


def _one_hot(codes: NDArray[Any]) -> Any:
    return sparse.csr_matrix((np.ones(len(codes)), codes, np.arange(len(codes) + 1)))
