"""What every estimator shares: resources, input, the fitted model, its report and its file."""

from __future__ import annotations

import inspect
import os
import sys
import warnings
from collections.abc import Callable
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, ClassVar, TypeVar

import numpy as np
from numpy.typing import ArrayLike, NDArray
from scipy import sparse
from sklearn.base import BaseEstimator, ClassifierMixin, is_classifier
from sklearn.exceptions import ConvergenceWarning, NotFittedError
from sklearn.utils import Tags
from sklearn.utils.validation import validate_data

from . import _note
from ._callables import PairFunction
from ._cuda import refuse_gpu_arrays
from ._family import Family
from ._input import (
    ClassWeight,
    Data,
    are_ready,
    as_columns,
    as_rows,
    encode_labels,
    is_ready,
    row_options,
)
from ._mapped import is_large_map, slices
from ._native import Model
from ._objects import are_objects, as_objects, needs_objects
from ._resources import Resources
from ._table import encode_table
from ._types import Floats, Indices, MatrixLike, Rows

if TYPE_CHECKING:
    from typing_extensions import Self

T = TypeVar("T")


@dataclass(frozen=True, kw_only=True)
class FitReport:
    """How a model was fitted, and how close it is to the exact solution."""

    #: The method, such as "cholesky", "cg" or "tree".
    solver: str
    #: Why that method was used.
    reason: str
    iterations: int
    #: How far the solution is from optimal, for the float64 kernel. None if nothing was solved.
    residual: float | None
    #: What `residual` had to reach.
    tolerance: float | None
    converged: bool
    #: What went wrong, and what to try.
    warnings: list[str]


class Base(BaseEstimator):
    """An estimator that takes resources, and dense or sparse rows."""

    device: str
    n_jobs: int | None
    memory_limit: int | str | None
    verbose: int

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.sparse = True
        return tags

    def __setstate__(self, state: dict[str, Any]) -> None:
        """Unpickle. A parameter that was added after the pickle was made takes its default."""
        parameters = inspect.signature(type(self).__init__).parameters.values()
        defaults = {
            each.name: each.default for each in parameters if each.default is not each.empty
        }
        super().__setstate__(defaults | state)

    def _store(self, arguments: dict[str, Any]) -> None:
        """Keep a constructor's `locals()` as they are, which is all that scikit-learn allows."""
        for name, value in arguments.items():
            if name != "self":
                setattr(self, name, value)

    def _resources(self) -> Resources:
        return Resources.of(self.device, self.n_jobs, self.memory_limit, self.verbose)

    def _queries(self, X: MatrixLike) -> Rows:
        is_plain = is_ready(X) and not hasattr(self, "feature_names_in_")
        if is_plain and X.shape[1] == self.n_features_in_:
            return X
        # A plain array gets here only to be refused, so it is also checked for NaN and infinity.
        return validate_data(
            self, X, reset=False, **row_options(X) | {"ensure_all_finite": is_plain}
        )


class Estimator(Base):
    """An estimator over one native model, from which its fitted attributes are read."""

    #: How its parameters reach the core.
    _family: ClassVar[Family]
    #: The fitted attributes that the native model does not hold, and so `save` must.
    _noted: ClassVar[tuple[str, ...]] = ("feature_names_in_", "classes_", "_flat", "_any_width")
    _fitted: Model | None = None
    #: The user's callable, and the training rows that it compares queries with.
    _callable: tuple[PairFunction, Rows] | None = None
    #: Whether the target was a vector, so that a lone output is one too.
    _flat = True
    #: Whether the width is only a lower bound, as it is for the rows of a LIBSVM file.
    _any_width = False

    @property
    def fit_report_(self) -> FitReport:
        """How the model was fitted, and whether it converged."""
        return FitReport(**self._model.report)

    def save(self, path: str | os.PathLike[str]) -> None:
        """Write a model file, which `mercer.load`, Rust and the command line all open."""
        # A user's subclass is code, so it is saved as the class of ours that it extends.
        kind = next(kind for kind in type(self).__mro__ if kind.__module__.startswith("mercer."))
        parameters = {name: getattr(self, name) for name in kind().get_params(deep=False)}
        attributes = {name: vars(self)[name] for name in self._noted if name in vars(self)}
        self._model.save(path, _note.write(kind.__name__, parameters, attributes))

    def __sklearn_is_fitted__(self) -> bool:
        return self._fitted is not None

    @property
    def _model(self) -> Model:
        if self._fitted is None:
            raise NotFittedError(f"This {type(self).__name__} is not fitted yet; call fit first")
        return self._fitted

    # Fitting.

    def _validate(self, X: MatrixLike, y: Any = "no_validation", **options: Any) -> Any:
        """Begin a fit. The old model is dropped, so that a failed fit cannot mix old and new."""
        self._fitted = self._callable = None
        self._any_width = False
        alone, multi_output = isinstance(y, str), options.get("multi_output", False)
        is_plain = is_ready(X) and X.flags.c_contiguous
        if is_plain and (y == "no_validation" if alone else are_ready(y, len(X), multi_output)):
            self.__dict__.pop("feature_names_in_", None)
            self.n_features_in_ = X.shape[1]
            return X if alone else (X, y)
        refuse_gpu_arrays(X, y)
        if not (self._calls_back() and needs_objects(X)):
            return validate_data(self, X, y, **row_options(X), **options)
        # Objects have no features to check or to count.
        objects = as_objects(X)
        checked = validate_data(self, np.zeros((len(objects), 1)), y, **options)
        del self.n_features_in_
        return objects if alone else (objects, checked[1])

    def _calls_back(self) -> bool:
        """Whether a callable compares the samples, so that they may be any objects."""
        return False

    def _regression_data(self, X: MatrixLike, y: ArrayLike, multi_output: bool = True) -> Data:
        X, checked = self._validate(X, y, multi_output=multi_output, y_numeric=True)
        self._flat = checked.ndim == 1
        return Data(X, as_columns(checked, "y"))

    def _adopt(self, model: Model) -> Self:
        """End a fit."""
        self._fitted = model
        report = self.fit_report_
        if self.verbose:
            print(f"{type(self).__name__}: {report.solver}, {report.reason}", file=sys.stderr)
        for warning in report.warnings:
            warnings.warn(warning, ConvergenceWarning, stacklevel=4)
        return self

    # Predicting.

    def _queries(self, X: MatrixLike) -> Rows:
        if self._model.table_columns:
            return encode_table(self._model, X, self._resources())
        if self._callable and are_objects(self._callable[1]):
            return as_objects(X)
        if not self._any_width:
            return super()._queries(X)
        rows = as_rows(X)
        return rows if rows.shape[1] == self.n_features_in_ else sparse.csr_matrix(rows)

    def _batches(self, method: Callable[[Model, Rows, Resources], T], rows: Rows) -> list[T]:
        """The model's results for the rows. There is one batch, unless a callable needs more."""
        if self._callable is None:
            return [method(self._model, rows, self._resources())]
        function, training = self._callable
        batches = function.batches(rows, training, self._resources())
        return [method(self._model, *batch) for batch in batches]

    def _evaluate(
        self, method: Callable[[Model, Rows, Resources], NDArray[Any]], X: MatrixLike
    ) -> NDArray[Any]:
        parts = slices(X) if is_large_map(X, self._resources) else [X]
        answers = [each for part in parts for each in self._batches(method, self._queries(part))]
        return answers[0] if len(answers) == 1 else np.concatenate(answers)

    def _check_native_prediction(self, task: str) -> None:
        """Refuse the task if this class, and not the native model, makes the predictions."""

    def _shaped(self, outputs: Floats) -> Floats:
        """Values with a column for each output, in the shape that the target had."""
        return outputs[:, 0] if self._flat and outputs.shape[1] == 1 else outputs

    # Loading.

    @classmethod
    def _accepts(cls, model: Model) -> bool:
        """Whether a model of this class's kind, saved with no note, belongs in this class."""
        return bool(is_classifier(cls()) == (model.classes is not None))

    @classmethod
    def _parameters_of(cls, model: Model) -> dict[str, Any]:
        """The parameters that would fit such a model."""
        return cls._family.arguments(cls(), model)

    def _restore(self, model: Model, attributes: dict[str, Any]) -> Self:
        self._fitted = model
        self.n_features_in_ = model.table_columns or model.features
        if model.table_names:
            self.feature_names_in_ = np.array(model.table_names, dtype=object)
        if model.classes and is_classifier(self):
            (names,) = model.classes.values()
            self.classes_: Any = np.array(names)
        for name in attributes.keys() & self._noted:
            setattr(self, name, attributes[name])
        return self


class Classifier(ClassifierMixin, Estimator):
    """An estimator of labels, which the native model knows by their positions in `classes_`."""

    class_weight: ClassWeight

    def predict(self, X: MatrixLike) -> NDArray[Any]:
        """The label of each row of X, of shape (n,)."""
        return self._labels(self._evaluate(Model.classify, X))

    def _labels(self, positions: Indices) -> NDArray[Any]:
        return np.asarray(self.classes_).take(positions)

    def _classification_data(self, X: Rows, y: NDArray[Any]) -> Data:
        self.classes_, codes = encode_labels(y)
        return Data(X).labeled(self.classes_, codes, self.class_weight)
