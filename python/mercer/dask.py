"""Ridge, logistic regression and SVMs with centers, over Dask arrays and data frames.

The estimators take the parameters of Mercer's own, and need `n_centers`. With a `distributed`
client the rows stay on their workers, and a fit survives the loss of a worker. Without a client,
chunks are computed in this process, in turn, for each pass. Predictions for a Dask collection are a
lazy Dask array. `save` writes an ordinary model, which loads without Dask.

>>> import dask.array as da
>>> X = da.linspace(0, 5, 1000, chunks=250)[:, None]
>>> model = KernelRidge(alpha=1e-6, kernel="rbf", n_centers=20).fit(X, da.sin(X[:, 0]))
>>> model.predict(X)[:2].compute().round(3) + 0
array([0.   , 0.005])
"""

from __future__ import annotations

from collections.abc import Iterator
from typing import Any

import numpy as np
from sklearn.base import is_classifier
from sklearn.metrics import accuracy_score, r2_score
from sklearn.utils.validation import check_is_fitted, validate_data

from . import _logistic, _ridge, _svc, _svm
from ._input import Data
from ._parts import Batches, Encoder, Parts, tally
from ._resources import Resources
from ._restricted import TakesParts
from ._types import KernelTree, MatrixLike

try:
    import dask.array as da
    from dask.base import compute, is_dask_collection
    from dask.delayed import delayed
    from distributed import get_client

    from ._cluster import Workers, worker_threads
except ModuleNotFoundError as error:
    raise ModuleNotFoundError("mercer.dask needs Dask: pip install 'mercer[dask]'") from error

__all__ = ["SVC", "SVR", "KernelLogisticRegression", "KernelRidge", "KernelRidgeClassifier"]


class _Chunked(TakesParts):
    def predict(self, X: MatrixLike, **options: Any) -> Any:
        """The predictions, which for a Dask collection are lazy, and chunked as it is."""
        return self._lazily("predict", X, **options)

    def score(self, X: MatrixLike, y: Any, sample_weight: Any = None) -> float:
        """The accuracy, or R². The predictions and y are gathered here to find it."""
        (predicted,), (y,), (sample_weight,) = map(compute, [self.predict(X), y, sample_weight])
        metric = accuracy_score if is_classifier(self) else r2_score
        return float(metric(y, predicted, sample_weight=sample_weight))

    def _problem(self, data: Data | Parts) -> tuple[KernelTree, Data | Parts, Resources]:
        kernel, data, resources = super()._problem(data)
        if isinstance(data, Workers) and self.n_jobs is None:
            resources = resources._replace(threads=data.client_threads() or resources.threads)
        return kernel, data, resources

    def _parts(self, X: MatrixLike, y: Any, sample_weight: Any) -> Parts | None:
        if not is_dask_collection(X):
            return super()._parts(X, y, sample_weight)
        if getattr(self, "n_centers", None) is None:
            raise ValueError("a fit to a Dask collection needs n_centers; try 1000")
        if y is None:
            raise ValueError(f"{type(self).__name__} requires y to be passed, but y is None")
        X = _whole_rows(X)
        rows = list(np.ravel(X.to_delayed()))
        targets, weights = _aligned(y, X, "y"), _aligned(sample_weight, X, "sample_weight")
        encoder = self._begin(
            _example(X),
            np.ndim(y),
            lambda: compute(*map(delayed(tally), targets, weights)),
        )
        parts = zip(rows, targets, weights, strict=True)
        chunks = [delayed(_encode)(*part, *encoder) for part in parts]
        try:
            client = get_client()
        except ValueError:

            def batches(_: int) -> Iterator[Data]:
                return filter(None, (chunk.compute() for chunk in chunks))

            return Batches(batches)
        return Workers(client, chunks, {"device": self.device, "n_jobs": self.n_jobs})

    def _lazily(self, method: str, X: MatrixLike, **options: Any) -> Any:
        if not is_dask_collection(X):
            return getattr(super(), method)(X, **options)
        check_is_fitted(self)
        if options:
            raise ValueError(f"{', '.join(options)} needs rows that are in memory")
        X = _whole_rows(X)
        validate_data(self, _example(X), reset=False, skip_check_array=True)
        # The columns have just been checked, and the chunks will have no names.
        plain = _copy(self, verbose=False)
        vars(plain).pop("feature_names_in_", None)
        empty = getattr(plain, method)(np.zeros((1, self.n_features_in_)))[:0]
        X = X if isinstance(X, da.Array) else X.to_dask_array()
        return da.blockwise(
            _predict,
            "ik"[: empty.ndim],
            *(X, "ij", delayed(plain), None, method, None, empty, None),
            new_axes={"k": empty.shape[1]} if empty.ndim == 2 else {},
            concatenate=True,
            meta=empty,
        )


class KernelRidge(_Chunked, _ridge.KernelRidge):  # type: ignore[misc]
    """`mercer.KernelRidge` over Dask arrays and data frames."""


class KernelRidgeClassifier(_Chunked, _ridge.KernelRidgeClassifier):
    """`mercer.KernelRidgeClassifier` over Dask arrays and data frames."""

    def decision_function(self, X: MatrixLike) -> Any:
        """The scores, lazily for a Dask collection."""
        return self._lazily("decision_function", X)


class KernelLogisticRegression(_Chunked, _logistic.KernelLogisticRegression):
    """`mercer.KernelLogisticRegression` over Dask arrays and data frames."""

    def decision_function(self, X: MatrixLike) -> Any:
        """The scores, lazily for a Dask collection."""
        return self._lazily("decision_function", X)

    def predict_proba(self, X: MatrixLike) -> Any:
        """Each class's probability, lazily for a Dask collection."""
        return self._lazily("predict_proba", X)

    def predict_log_proba(self, X: MatrixLike) -> Any:
        """Their logarithms, lazily for a Dask collection."""
        return self._lazily("predict_log_proba", X)


class SVC(_Chunked, _svc.SVC):
    """`mercer.SVC` over Dask arrays and data frames."""

    def decision_function(self, X: MatrixLike) -> Any:
        """The scores, lazily for a Dask collection."""
        return self._lazily("decision_function", X)

    @_svc.if_probability
    def predict_proba(self, X: MatrixLike) -> Any:
        """Each class's probability, lazily for a Dask collection."""
        return self._lazily("predict_proba", X)

    @_svc.if_probability
    def predict_log_proba(self, X: MatrixLike) -> Any:
        """Their logarithms, lazily for a Dask collection."""
        return self._lazily("predict_log_proba", X)


class SVR(_Chunked, _svm.SVR):
    """`mercer.SVR` over Dask arrays and data frames."""


def _whole_rows(X: Any) -> Any:
    if X.ndim != 2:
        raise ValueError(f"X must have rows and columns, but it has {X.ndim} axes")
    return X.rechunk({1: -1}) if isinstance(X, da.Array) else X


def _example(X: Any) -> Any:
    """Something with the columns of X, and none of its rows."""
    return np.zeros((1, X.shape[1])) if isinstance(X, da.Array) else X._meta


def _aligned(values: Any, X: Any, name: str) -> list[Any]:
    """Values for the rows of X, in its chunks."""
    count = X.npartitions
    if not is_dask_collection(values) and np.ndim(values) == 0:
        return [values] * count
    values = values if is_dask_collection(values) else da.asarray(np.asarray(values))
    if isinstance(values, da.Array):
        values = values.rechunk(dict.fromkeys(range(1, values.ndim), -1))
        if isinstance(X, da.Array) and not np.isnan(X.shape[0] + values.shape[0]):
            if len(values) != len(X):
                raise ValueError(f"X has {len(X)} rows, but {name} has {len(values)}")
            values = values.rechunk({0: X.chunks[0]})
    if values.npartitions != count:
        raise ValueError(f"X has {count} chunks, but {name} has {values.npartitions}")
    return list(np.ravel(values.to_delayed()))


def _encode(X: Any, y: Any, weights: Any, classes: Any, factors: Any) -> Data | None:
    return Encoder(classes, factors)(X, y, weights) if X.shape[0] or len(y) else None


def _predict(X: Any, model: Any, method: str, empty: Any) -> Any:
    if model.n_jobs is None:
        model = _copy(model, n_jobs=worker_threads())
    return getattr(model, method)(X) if X.shape[0] else empty


def _copy(model: Any, **changes: Any) -> Any:
    """A copy that shares the native model, and what that has cached."""
    copy = object.__new__(type(model))
    vars(copy).update(vars(model), **changes)
    return copy
