"""The local outlier factor (Breunig, Kriegel, Ng and Sander, 2000)."""

from __future__ import annotations

import warnings
from collections.abc import Callable
from typing import TYPE_CHECKING, Any, TypeVar

import numpy as np
from numpy.typing import NDArray
from sklearn.base import OutlierMixin
from sklearn.utils.metaestimators import available_if
from sklearn.utils.validation import check_is_fitted

from ._input import Data, float_type
from ._kernel_argument import KernelLike
from ._neighbors import SearchByCount
from ._parameters import choice, flag, integer, real
from ._types import Floats, Indices, MatrixLike, Rows

if TYPE_CHECKING:
    from typing_extensions import Self

F = TypeVar("F", bound=Callable[..., Any])

#: With `contamination="auto"`, a row is an outlier if its factor exceeds this.
_THRESHOLD = 1.5
#: It is added to each mean distance, so that a row among many copies has a finite density.
_SMALLEST_DISTANCE = 1e-10


def _if_novelty(wanted: bool) -> Callable[[F], F]:
    def check(self: LocalOutlierFactor) -> bool:
        if bool(self.novelty) != wanted:
            raise AttributeError(
                f"this method is not available when novelty={self.novelty}; predict judges new "
                "rows with novelty=True, and fit_predict the training rows with novelty=False"
            )
        return True

    decorator: Callable[[F], F] = available_if(check)
    return decorator


class LocalOutlierFactor(OutlierMixin, SearchByCount):
    """Finds rows whose density is much lower than that of their nearest neighbors.

    Parameters
    ----------
    n_neighbors : int
        The size of a neighborhood. It is lowered to the number of other rows if there are fewer.
    contamination : "auto" or float
        The share of the training rows that are outliers, up to 0.5. "auto" takes those whose factor
        exceeds 1.5.
    novelty : bool
        Whether the model judges new rows with `predict`, or its training rows with `fit_predict`.
    algorithm, leaf_size, metric, p, metric_params, kernel, gamma, degree, coef0
        As in `NearestNeighbors`.
    device, n_jobs, memory_limit, verbose
        As in `KernelRidge`.

    Attributes
    ----------
    negative_outlier_factor_ : array of shape (n,)
        Minus each training row's factor. It is near −1 for an inlier, and lower for an outlier.
    offset_ : float
        The score below which a row is an outlier.
    n_neighbors_ : int
        The number of neighbors that was used.

    Examples
    --------
    >>> LocalOutlierFactor(2).fit_predict([[0], [1], [2], [90]])
    array([ 1,  1,  1, -1])
    """

    _noted = (
        *SearchByCount._noted,
        "n_neighbors_",
        "negative_outlier_factor_",
        "offset_",
        "_radii",
        "_densities",
    )

    def __init__(
        self,
        n_neighbors: int = 20,
        *,
        algorithm: str = "auto",
        leaf_size: int = 30,
        metric: str | Callable[..., float] = "minkowski",
        p: float = 2,
        metric_params: dict[str, Any] | None = None,
        contamination: float | str = "auto",
        novelty: bool = False,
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

    def fit(self, X: MatrixLike, y: object = None) -> Self:
        """Find the factor of each row of X, of shape (n, d)."""
        rows, share = self._validate(X), self._share()
        flag("novelty", self.novelty)
        n, wanted = rows.shape[0], integer("n_neighbors", self.n_neighbors, 1)
        if n < 2:
            raise ValueError("an outlier factor needs at least 2 rows, but n_samples = 1")
        if wanted > n:
            warnings.warn(
                f"n_neighbors ({wanted}) exceeds the number of rows ({n}), so n_neighbors will be "
                "set to (n_samples - 1)",
                stacklevel=2,
            )
        self.n_neighbors_ = min(wanted, n - 1)
        self._fit(Data(rows))
        try:
            distances, neighbors = self.kneighbors(None, self.n_neighbors_)
        except BaseException:
            self._fitted = None
            raise
        #: Each training row's distance to its last neighbor, and its local reachability density.
        self._radii: Floats = distances[:, -1].copy()
        self._densities: Floats = 1 / self._reach(distances, neighbors)
        self.negative_outlier_factor_ = scores = self._scores(rows, distances, neighbors)
        self.offset_ = -_THRESHOLD if share is None else float(np.quantile(scores, share))
        if scores.min() < -1e7 and not self.novelty:
            warnings.warn(
                "some rows have n_neighbors copies or more, which makes the factors near them "
                "huge; raise n_neighbors, or drop the duplicates",
                stacklevel=2,
            )
        return self

    @_if_novelty(False)
    def fit_predict(self, X: MatrixLike, y: object = None) -> NDArray[np.int_]:
        """Fit to X, and give −1 for each of its outliers and 1 for each other row."""
        return self._labels(self.fit(X).negative_outlier_factor_)

    @_if_novelty(True)
    def predict(self, X: MatrixLike | None = None) -> NDArray[np.int_]:
        """−1 for each outlier among the rows of X, or among the training rows, and otherwise 1."""
        check_is_fitted(self)
        return self._labels(self.negative_outlier_factor_ if X is None else self.score_samples(X))

    @_if_novelty(True)
    def decision_function(self, X: MatrixLike) -> Floats:
        """`score_samples` minus `offset_`, which is negative for an outlier."""
        return self.score_samples(X) - self.offset_

    @_if_novelty(True)
    def score_samples(self, X: MatrixLike) -> Floats:
        """Minus the factor of each row of X, as a new row among the training rows."""
        rows = self._queries(X)
        distances, neighbors, _ = self._search(rows, count=self.n_neighbors_)
        shape = (-1, self.n_neighbors_)
        return self._scores(rows, distances.reshape(shape), neighbors.reshape(shape))

    def _share(self) -> float | None:
        if isinstance(self.contamination, str):
            choice("contamination", self.contamination, ["auto"])
            return None
        if not 0 < (share := real("contamination", self.contamination)) <= 0.5:
            raise ValueError(f"contamination must be above 0 and at most 0.5, not {share}")
        return share

    def _reach(self, distances: Floats, neighbors: Indices) -> Floats:
        """Each row's mean distance, where no neighbor counts as nearer than its own radius."""
        means: Floats = np.maximum(distances, self._radii[neighbors]).mean(axis=1)
        return means + _SMALLEST_DISTANCE

    def _scores(self, rows: Rows, distances: Floats, neighbors: Indices) -> Floats:
        factors = self._densities[neighbors].mean(axis=1) * self._reach(distances, neighbors)
        return np.asarray(-factors, float_type(rows))

    def _labels(self, scores: Floats) -> NDArray[np.int_]:
        return np.where(scores < self.offset_, -1, 1)
