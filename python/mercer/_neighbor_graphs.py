"""Transformers that give each row's neighbors as a sparse graph."""

from __future__ import annotations

from collections.abc import Callable
from typing import TYPE_CHECKING, Any

from sklearn.base import ClassNamePrefixFeaturesOutMixin, TransformerMixin

from ._family import Family
from ._input import Data
from ._kernel_argument import KernelLike
from ._neighbors import NeighborSearch, SearchByCount, SearchByRadius
from ._parameters import choice, integer, unbounded
from ._types import MatrixLike

if TYPE_CHECKING:
    from typing_extensions import Self


class _GraphTransformer(ClassNamePrefixFeaturesOutMixin, TransformerMixin, NeighborSearch):
    def fit(self, X: MatrixLike, y: object = None) -> Self:
        """Store the rows of X, of shape (n, d), arranged for search."""
        choice("mode", self.mode, ("distance", "connectivity"))
        return self._fit(Data(self._validate(X)))

    @property
    def _n_features_out(self) -> int:
        return self.n_samples_fit_


class KNeighborsTransformer(_GraphTransformer, SearchByCount):
    """The sparse (n, training rows) graph of each row's k nearest training rows.

    scikit-learn's `TSNE`, `Isomap` and neighbor models take it with `metric="precomputed"`.

    Parameters
    ----------
    mode : {"distance", "connectivity"}
        Whether the entries are distances or ones. A graph of distances has one more neighbor than
        `n_neighbors`, because each training row finds itself, at a stored distance of 0.
    n_neighbors, algorithm, leaf_size, metric, p, metric_params, kernel, gamma, degree, coef0
        As in `NearestNeighbors`.
    device, n_jobs, memory_limit, verbose
        As in `KernelRidge`.

    Examples
    --------
    >>> KNeighborsTransformer(n_neighbors=1).fit([[0], [1], [9]]).transform([[8]]).toarray()
    array([[0., 7., 1.]])
    """

    def __init__(
        self,
        *,
        mode: str = "distance",
        n_neighbors: int = 5,
        algorithm: str = "auto",
        leaf_size: int = 30,
        metric: str | Callable[..., float] = "minkowski",
        p: float = 2,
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

    def transform(self, X: MatrixLike) -> Any:
        """The graph for the rows of X, with each row's entries in order of distance."""
        count = integer("n_neighbors", self.n_neighbors, 1) + (self.mode == "distance")
        return self.kneighbors_graph(X, count, self.mode)


class RadiusNeighborsTransformer(_GraphTransformer, SearchByRadius):
    """The sparse (n, training rows) graph of the training rows within a radius of each row.

    scikit-learn's `DBSCAN` takes it with `metric="precomputed"`. The other parameters are those of
    `KNeighborsTransformer`.

    >>> RadiusNeighborsTransformer(radius=2).fit([[0], [1], [9]]).transform([[8]]).toarray()
    array([[0., 0., 1.]])
    """

    _family = Family("neighbors", {})

    def __init__(
        self,
        *,
        mode: str = "distance",
        radius: float = 1.0,
        algorithm: str = "auto",
        leaf_size: int = 30,
        metric: str | Callable[..., float] = "minkowski",
        p: float = 2,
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

    def _fit(self, data: Data, weighting: Any = "uniform", **settings: Any) -> Self:
        unbounded("radius", self.radius)
        return super()._fit(data, weighting, count=1)

    def transform(self, X: MatrixLike) -> Any:
        """The graph for the rows of X, with each row's entries in order of distance."""
        return self.radius_neighbors_graph(X, mode=self.mode)
