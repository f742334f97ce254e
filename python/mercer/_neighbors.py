"""Exact search for the nearest training rows."""

from __future__ import annotations

import warnings
from collections.abc import Callable
from functools import partial
from typing import TYPE_CHECKING, Any, TypeVar

import numpy as np
from scipy import sparse
from sklearn import get_config
from sklearn.utils import Tags, assert_all_finite
from sklearn.utils.validation import check_non_negative

from . import _native
from ._base import Estimator
from ._callables import KernelDistance, PairFunction, RowFunction
from ._family import Family, Parameter
from ._input import Data
from ._kernel_argument import KernelChoice, KernelLike, argument_for
from ._metrics import METRICS, MetricChoice
from ._native import Model
from ._neighbor_lists import in_graph, joined, others, ragged, select
from ._parameters import choice, count, integer, unbounded
from ._resources import Resources
from ._types import Found, MatrixLike, Rows

if TYPE_CHECKING:
    from typing_extensions import Self

T = TypeVar("T")

#: The metrics that only neighbor models have.
_OWN_METRICS = ("cosine", "kernel", "precomputed")


class NeighborSearch(Estimator):
    """The base of the neighbor estimators."""

    _family = Family(
        "neighbors",
        {"count": Parameter("n_neighbors", lambda name, k: 1 if k is None else count(name, k))},
    )
    _noted = (*Estimator._noted, "effective_metric_")
    #: The training matrix of a precomputed metric, which only a query with X=None reads.
    _distances: Rows | None = None

    @property
    def n_samples_fit_(self) -> int:
        """The number of training rows."""
        return self._model.training_rows

    @property
    def effective_metric_params_(self) -> dict[str, Any]:
        """The parameters of the metric, or the keyword arguments of a callable metric or kernel."""
        if self._model and self._callable:
            return dict(self._callable[0].keywords)
        if self.effective_metric_ == "minkowski":
            return {"p": self._model.params["metric"]["minkowski"], "w": None}
        return dict(self.metric_params or {}) if self.effective_metric_ == "mahalanobis" else {}

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.pairwise = tags.input_tags.positive_only = self.metric == "precomputed"
        return tags

    def _fit(self, data: Data, weighting: Any = "uniform", **settings: Any) -> Self:
        # The search is exact whatever these are, so they are only checked.
        choice("algorithm", self.algorithm, ("auto", "ball_tree", "kd_tree", "brute"))
        integer("leaf_size", self.leaf_size, 1)
        metric, function = self._core_metric(data.rows)
        self.effective_metric_ = self.metric if function else _name_of_metric(metric)
        is_default = isinstance(self.kernel, str) and self.kernel == "rbf"
        if not is_default and self.metric != "kernel" and weighting in ("uniform", "distance"):
            message = (
                f"kernel={self.kernel!r} has no effect without metric='kernel' or weights='kernel'"
            )
            warnings.warn(message, stacklevel=3)
        self._distances = None
        if self.metric == "precomputed":
            assert_all_finite(data.rows, input_name="X")
            check_non_negative(data.rows, type(self).__name__)
            self._distances = data.rows
            if sparse.issparse(data.rows):
                data = data._replace(rows=sparse.csr_matrix(data.rows.shape))
        elif function:
            # The core needs only the shape of the training distances, so none is computed.
            self._callable = function, function.checked(data.rows).copy()
            data = data._replace(rows=sparse.csr_matrix((data.rows.shape[0],) * 2))
        params = self._family.params(self, metric=metric, weighting=weighting, **settings)
        return self._adopt(_native.fit(data, self._resources(), params))

    def _calls_back(self) -> bool:
        return callable(self.metric) or (self.metric == "kernel" and bool(self._kernel().function))

    def _core_metric(self, rows: Rows) -> tuple[Any, PairFunction | None]:
        """The metric that the core gets, and the callable, if any, that computes its distances."""
        keywords = dict(self.metric_params or {})
        if callable(self.metric):
            return "precomputed", RowFunction(self.metric, keywords)
        name = choice("metric", self.metric, [*METRICS, *_OWN_METRICS])
        if name not in _OWN_METRICS:
            power = {"p": self.p} if name in ("minkowski", "p") else {}
            metric, factors = MetricChoice.of(name, power | keywords)
            if factors and name != "seuclidean":
                raise ValueError(
                    "the weights w in metric_params are not supported; scale the features instead"
                )
            return {
                "mahalanobis": np.diag(np.square(factors)).tolist()
            } if factors else metric, None
        tree, kernel = self._kernel() if name == "kernel" else (None, None)
        if kernel:
            return "precomputed", KernelDistance(kernel, rows)
        if keywords:
            raise ValueError(f"metric_params={keywords!r} is not supported with metric={name!r}")
        return {"kernel": tree} if tree else name, None

    def _kernel(self) -> KernelChoice:
        return KernelChoice.of(
            self.kernel, self.metric_params, gamma=self.gamma, degree=self.degree, coef0=self.coef0
        )

    def _is_graph(self, X: Any) -> bool:
        """Whether X holds only some of the distances. The core would take the rest for zeros."""
        return self.effective_metric_ == "precomputed" and sparse.issparse(X)

    def _batches(self, method: Callable[[Model, Rows, Resources], T], rows: Rows) -> list[T]:
        if self._is_graph(rows):
            raise ValueError("this method does not support a sparse graph; pass every distance")
        return super()._batches(method, rows)

    def _own_rows(self) -> Rows:
        """The training rows, as queries."""
        rows = self._callable[1] if self._callable else self._distances
        rows = self._model.rows if rows is None else rows
        if rows.shape[0] != self.n_samples_fit_ or self._model.is_prepared:
            raise ValueError("X=None needs every training row as given, which this model lacks")
        return rows

    def _search(self, rows: Rows, **limit: Any) -> Found:
        """The neighbors of the rows, up to a `count` or within a `radius`."""
        if self._is_graph(rows):
            return in_graph(rows, **limit)
        method = Model.nearest if "count" in limit else Model.within
        return joined(self._batches(partial(method, **limit), rows))

    def _graph(self, found: Found, mode: str) -> Any:
        distances, rows, offsets = found
        if choice("mode", mode, ("connectivity", "distance")) == "connectivity":
            distances = np.ones_like(distances)
        wants_array = get_config().get("sparse_interface") == "sparray"
        kind = sparse.csr_array if wants_array else sparse.csr_matrix
        return kind((distances, rows, offsets), shape=(len(offsets) - 1, self.n_samples_fit_))

    @classmethod
    def _parameters_of(cls, model: Model) -> dict[str, Any]:
        kernel = {"kernel": argument_for(model.kernel)} if model.kernel else {}
        metric = model.params["metric"]
        name = _name_of_metric(metric)
        own = {"metric": name} if name in _OWN_METRICS else MetricChoice(metric).arguments()
        return super()._parameters_of(model) | own | kernel

    def _restore(self, model: Model, attributes: dict[str, Any]) -> Self:
        self.effective_metric_ = _name_of_metric(model.params["metric"])
        return super()._restore(model, attributes)


class SearchByCount(NeighborSearch):
    """The search for the k nearest rows."""

    def kneighbors(
        self,
        X: MatrixLike | None = None,
        n_neighbors: int | None = None,
        return_distance: bool = True,
    ) -> Any:
        """The distances and numbers of the training rows nearest to each row of X.

        Both have shape (n, n_neighbors), ordered by distance and then by number. Without X the
        queries are the training rows, and none is its own neighbor.
        """
        distances, rows, offsets = self._nearest(X, n_neighbors)
        rows = rows.reshape(len(offsets) - 1, -1)
        return (distances.reshape(rows.shape), rows) if return_distance else rows

    def kneighbors_graph(
        self,
        X: MatrixLike | None = None,
        n_neighbors: int | None = None,
        mode: str = "connectivity",
    ) -> Any:
        """`kneighbors` as a sparse (n, training rows) matrix, of ones or of the "distance"."""
        return self._graph(self._nearest(X, n_neighbors), mode)

    def _nearest(self, X: MatrixLike | None, n_neighbors: int | None) -> Found:
        rows = self._own_rows() if X is None else self._queries(X)
        k = integer("n_neighbors", self.n_neighbors if n_neighbors is None else n_neighbors, 1)
        if k + (X is None) > self.n_samples_fit_:
            relation = "<" if X is None else "<="
            raise ValueError(
                f"Expected n_neighbors {relation} n_samples_fit, but n_neighbors = {k} and "
                f"n_samples_fit = {self.n_samples_fit_}"
            )
        if X is not None:
            return self._search(rows, count=k)
        found = self._search(rows, count=k + 1)
        kept = others(found).reshape(-1, k + 1)
        # A row with many earlier copies does not find itself, so its farthest neighbor is dropped.
        kept[kept.all(axis=1), -1] = False
        return select(found, kept.ravel())


class SearchByRadius(NeighborSearch):
    """The search for all rows within a radius."""

    def radius_neighbors(
        self,
        X: MatrixLike | None = None,
        radius: float | None = None,
        return_distance: bool = True,
        sort_results: bool = False,
    ) -> Any:
        """The distances and numbers of the training rows within `radius` of each row of X.

        Both have shape (n,), and hold an array for each query. These are always sorted, as those
        of `kneighbors` are.
        """
        distances, rows, offsets = self._within(X, radius)
        numbers = ragged(rows, offsets)
        return (ragged(distances, offsets), numbers) if return_distance else numbers

    def radius_neighbors_graph(
        self,
        X: MatrixLike | None = None,
        radius: float | None = None,
        mode: str = "connectivity",
        sort_results: bool = False,
    ) -> Any:
        """`radius_neighbors` as a sparse (n, training rows) matrix, of ones or the "distance"."""
        return self._graph(self._within(X, radius), mode)

    def _within(self, X: MatrixLike | None, radius: float | None) -> Found:
        rows = self._own_rows() if X is None else self._queries(X)
        radius = unbounded("radius", self.radius if radius is None else radius)
        found = self._search(rows, radius=radius)
        return select(found, others(found)) if X is None else found


class NearestNeighbors(SearchByCount, SearchByRadius):
    """Exact search for the k nearest training rows, or for all within a radius.

    Parameters
    ----------
    n_neighbors, radius
        The defaults of `kneighbors` and `radius_neighbors`.
    algorithm, leaf_size
        Accepted and ignored: every method is exact, and Mercer picks its own.
    metric : str or callable
        "cosine", a named metric of scikit-learn's `BallTree` such as "jaccard" or "haversine",
        "precomputed", a function of two rows, or "kernel" for √(k(x, x) − 2k(x, z) + k(z, z)).
    p : float
        The power of the "minkowski" metric: any positive number, or infinity.
    metric_params : dict
        The parameters of the metric, or keyword arguments for a callable metric or kernel.
    kernel, gamma, degree, coef0
        The kernel of `metric="kernel"`, as in `KernelRidge`. A callable takes two matrices.
    device, n_jobs, memory_limit, verbose
        As in `KernelRidge`.

    Examples
    --------
    >>> NearestNeighbors(n_neighbors=2).fit([[0], [1], [9]]).kneighbors([[8]])
    (array([[1., 7.]]), array([[2, 1]]))
    """

    def __init__(
        self,
        *,
        n_neighbors: int = 5,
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

    def fit(self, X: MatrixLike, y: object = None) -> Self:
        """Store the rows of X, of shape (n, d), arranged for search."""
        return self._fit(Data(self._validate(X)))


def _name_of_metric(metric: str | dict[str, Any]) -> str:
    """scikit-learn's name for a metric of the core's."""
    name = metric if isinstance(metric, str) else next(iter(metric))
    return name if name in _OWN_METRICS else str(MetricChoice(metric).arguments()["metric"])
