"""Exact search for the nearest training rows."""

from __future__ import annotations

from collections.abc import Callable
from functools import partial
from itertools import pairwise
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import NDArray
from scipy import sparse
from sklearn import get_config
from sklearn.utils import Tags
from sklearn.utils.validation import check_non_negative

from . import _native
from ._base import Estimator
from ._callables import KernelDistance, PairFunction, RowFunction
from ._family import Family, Parameter
from ._input import Data
from ._kernel_argument import KernelChoice, KernelLike, argument_for
from ._native import Model
from ._parameters import choice, count, integer, unbounded
from ._resources import Resources
from ._types import Found, MatrixLike, Rows

if TYPE_CHECKING:
    from typing_extensions import Self

_METRICS = ("euclidean", "manhattan", "cosine", "kernel", "precomputed")
_ALIASES = {"l2": "euclidean", "l1": "manhattan", "cityblock": "manhattan"}
_MINKOWSKI = {1.0: "manhattan", 2.0: "euclidean"}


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
        """The keyword arguments of a callable metric or kernel."""
        return dict(self._callable[0].keywords) if self._model and self._callable else {}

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

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.pairwise = tags.input_tags.positive_only = self.metric == "precomputed"
        tags.input_tags.sparse = not tags.input_tags.pairwise
        return tags

    def _fit(self, data: Data, weighting: Any = "uniform") -> Self:
        # The search is exact whatever these are, so they are only checked.
        choice("algorithm", self.algorithm, ("auto", "ball_tree", "kd_tree", "brute"))
        integer("leaf_size", self.leaf_size, 1)
        self.effective_metric_ = self._effective_metric()
        metric, function = self._core_metric(data.rows)
        self._distances = None
        if self.metric == "precomputed":
            check_non_negative(_dense_distances(data.rows), type(self).__name__)
            self._distances = data.rows
        elif function:
            # The core needs only the shape of the training distances, so none is computed.
            self._callable = function, function.checked(data.rows).copy()
            data = data._replace(rows=sparse.csr_matrix((data.rows.shape[0],) * 2))
        params = self._family.params(self, metric=metric, weighting=weighting)
        return self._adopt(_native.fit(data, self._resources(), params))

    def _effective_metric(self) -> Any:
        if callable(self.metric):
            return self.metric
        name = choice("metric", self.metric, ["minkowski", *_METRICS, *_ALIASES])
        keywords = dict(self.metric_params or {})
        if name == "minkowski":
            if (p := keywords.pop("p", self.p)) not in _MINKOWSKI:
                raise ValueError(f"p={p!r} is not supported; the choices are 1 and 2")
            name = _MINKOWSKI[p]
        if keywords and not (name == "kernel" and self._kernel().function):
            raise ValueError(f"metric_params={keywords!r} is not supported with metric={name!r}")
        return _ALIASES.get(name, name)

    def _core_metric(self, rows: Rows) -> tuple[Any, PairFunction | None]:
        """The metric that the core gets, and the callable, if any, that computes its distances."""
        if callable(self.metric):
            return "precomputed", RowFunction(self.metric, self.metric_params or {})
        if self.metric != "kernel":
            return self.effective_metric_, None
        tree, kernel = self._kernel()
        if kernel:
            return "precomputed", KernelDistance(kernel, rows)
        return {"kernel": tree}, None

    def _kernel(self) -> KernelChoice:
        return KernelChoice.of(
            self.kernel, self.metric_params, gamma=self.gamma, degree=self.degree, coef0=self.coef0
        )

    def _queries(self, X: MatrixLike) -> Rows:
        rows = super()._queries(X)
        return _dense_distances(rows) if self.effective_metric_ == "precomputed" else rows

    def _own_rows(self) -> Rows:
        """The training rows, as queries."""
        rows = self._callable[1] if self._callable else self._distances
        rows = self._model.rows if rows is None else rows
        if rows.shape[0] != self.n_samples_fit_ or self._model.is_prepared:
            raise ValueError("X=None needs every training row as given, which this model lacks")
        return rows

    def _search(self, method: Callable[[Model, Rows, Resources], Found], rows: Rows) -> Found:
        batches = self._batches(method, rows)
        if len(batches) == 1:
            return batches[0]
        distances, numbers, offsets = zip(*batches, strict=True)
        counts = np.concatenate([[0], *map(np.diff, offsets)])
        return np.concatenate(distances), np.concatenate(numbers), np.cumsum(counts)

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
            return self._search(partial(Model.nearest, count=k), rows)
        found = self._search(partial(Model.nearest, count=k + 1), rows)
        others = _others(found).reshape(-1, k + 1)
        # A row with many earlier copies does not find itself, so its farthest neighbor is dropped.
        others[others.all(axis=1), -1] = False
        return _select(found, others.ravel())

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
        return super()._parameters_of(model) | {"metric": name_of(model, "metric"), **kernel}

    def _restore(self, model: Model, attributes: dict[str, Any]) -> Self:
        self.effective_metric_ = name_of(model, "metric")
        return super()._restore(model, attributes)


class NearestNeighbors(NeighborSearch):
    """Exact search for the k nearest training rows, or for all within a radius.

    Parameters
    ----------
    n_neighbors, radius
        The defaults of `kneighbors` and `radius_neighbors`.
    algorithm, leaf_size
        Accepted and ignored: every method is exact, and Mercer picks its own.
    metric : str or callable
        "minkowski" with `p` of 1 or 2, "euclidean", "manhattan", "cosine", "precomputed", a
        function of two rows, or "kernel" for √(k(x, x) − 2k(x, z) + k(z, z)).
    metric_params : dict
        Keyword arguments for a callable metric or kernel.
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
        numbers = _ragged(rows, offsets)
        return (_ragged(distances, offsets), numbers) if return_distance else numbers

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
        found = self._search(partial(Model.within, radius=radius), rows)
        return _select(found, _others(found)) if X is None else found


def name_of(model: Model, field: str) -> str:
    """The name of a model's metric or weighting. One that holds a kernel comes as a dict."""
    value = model.params[field]
    return value if isinstance(value, str) else "kernel"


def _dense_distances(rows: Rows) -> Rows:
    if sparse.issparse(rows):
        raise ValueError(
            "metric='precomputed' does not support a sparse graph; pass every distance"
        )
    return rows


def _others(found: Found) -> NDArray[np.bool_]:
    """For a search from the training rows, which entries are not the query itself."""
    _, rows, offsets = found
    return np.not_equal(rows, np.repeat(np.arange(len(offsets) - 1), np.diff(offsets)))


def _select(found: Found, kept: NDArray[np.bool_]) -> Found:
    distances, rows, offsets = found
    return distances[kept], rows[kept], np.concatenate([[0], np.cumsum(kept)])[offsets]


def _ragged(values: NDArray[Any], offsets: NDArray[np.intp]) -> NDArray[np.object_]:
    return np.fromiter((values[start:end] for start, end in pairwise(offsets)), dtype=object)
