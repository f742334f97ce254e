"""The estimators that choose everything for themselves."""

from __future__ import annotations

import sys
from collections.abc import Callable, Sequence
from typing import TYPE_CHECKING, Any, TypeAlias

import numpy as np
from numpy.typing import ArrayLike
from scipy import sparse
from sklearn.base import MultiOutputMixin, RegressorMixin
from sklearn.model_selection import LeaveOneOut
from sklearn.utils import Tags
from sklearn.utils.validation import check_consistent_length, validate_data

from . import _native
from ._base import Classifier
from ._explain import Explains
from ._images import Shape, flattened, given_shape
from ._input import ClassWeight, Data
from ._intervals import Intervals
from ._native import Model
from ._parameters import choice, flag, integer, limit, real, seed
from ._table import (
    Frame,
    encode_table,
    ends_in_totals,
    is_frame,
    mixed_array,
    relay,
    target_values,
    time_values,
    without_last_row,
)
from ._tuned import Tuned, group_codes
from ._types import Floats, MatrixLike, Rows, Seed

if TYPE_CHECKING:
    from typing_extensions import Self

#: A column's name, or a date or number for each row.
Time: TypeAlias = str | ArrayLike | None


class _Auto(Tuned, Explains):
    n_centers: int | None
    random_state: Seed
    date_order: str | None
    as_is: Sequence[str | int] | None
    totals: bool | None
    time_limit: float | None

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.allow_nan = True
        return tags

    @property
    def best_params_(self) -> dict[str, Any]:
        """The scale, kernel, nu, metric, gamma, alpha and n_centers of the first model.

        `warped_share` is the second model's share of the weight, which is 0 if there is none.
        A model on convolutional features has `features`, `model` and their settings instead.
        """
        tuning = self._tuning()
        centers = tuning["chosen"].pop("centers", None)
        return _params(tuning["choices"], tuning["chosen"]) | {
            "n_centers": centers and int(centers)
        }

    @property
    def cv_results_(self) -> dict[str, Any]:
        """Each candidate's scores, in the order tried, with the keys of `GridSearchCV`."""
        trials = self._tuning()["trials"]
        return self._results(trials, [_params(one["choices"], one["parameters"]) for one in trials])

    @property
    def held_out_(self) -> dict[str, float] | None:
        """The score on rows that took no part in the choice, or None if none were held out.

        The keys are `rows` for their number, `score`, `spread` for its standard error, and
        `baseline` for the score of a constant prediction.
        """
        if (held_out := self._tuning()["held_out"]) is None:
            return None
        scores = {name: float(self._signed(held_out[name])) for name in ("score", "baseline")}
        return {"rows": held_out["rows"], "spread": float(np.float64(held_out["spread"]))} | scores

    @property
    def length_scales_(self) -> Floats:
        """What each column of X is divided by after its scaling: 1, unless it was learned."""
        return np.array(self._model.length_scales or np.ones(self.n_features_in_))

    @property
    def feature_importances_(self) -> Floats:
        """Each column's permutation importance, as a fraction. All are equal if not measured."""
        shares = self._model.feature_importances
        return np.array(shares or np.full(self.n_features_in_, 1 / self.n_features_in_))

    def _without_totals(self, X: MatrixLike, y: Any, *per_row: Any) -> tuple[Any, ...]:
        """The arguments of `fit`, without a last row of totals."""
        if self.totals is None:
            # Splits of the user's own may name the last row.
            has_totals = (self.cv is None or np.isscalar(self.cv)) and ends_in_totals(X, y)
        else:
            has_totals = flag("totals", self.totals)
        arguments = X, y, *per_row
        return tuple(map(without_last_row, arguments)) if has_totals else arguments

    def _validate(self, X: MatrixLike, y: Any = "no_validation", **options: Any) -> Any:
        """A data frame, or an array with text, dates or missing values, is a table."""
        table = X if is_frame(X) else mixed_array(X)
        if table is None:
            rows, y = super()._validate(X, y, **options)
            return Frame.of(rows, self.date_order, self.as_is) if _has_nan(rows) else rows, y
        self._fitted, self._any_width = None, False
        y = validate_data(self, y=y, **options)
        validate_data(self, table, skip_check_array=True)
        check_consistent_length(table, y)
        return Frame.of(table, self.date_order, self.as_is), y

    def _queries(self, X: MatrixLike) -> Rows:
        """Queries may have missing values even if the training rows had none."""
        if shape := self._model.image_shape:
            X, _ = flattened(X, shape)
        if not self._model.table_columns and mixed_array(X) is None:
            X = super()._queries(X)
            if not _has_nan(X):
                return X
        return encode_table(self._model, X, self._resources(), self.date_order)

    def _fit(
        self,
        X: MatrixLike,
        data: Data,
        groups: ArrayLike | None,
        time: Time,
        shape: Shape | None = None,
        threshold: float | str | None = None,
    ) -> Self:
        times = None if time is None else time_values(X, time, self.date_order)
        if isinstance(time, str):
            # A row counter is a feature if it is the time.
            data = data._replace(rows=data.rows._replace(as_is=[*data.rows.as_is, time]))
        X = X if is_frame(X) or isinstance(data.rows, Frame) else data.rows
        cv = choice("cv", self.cv, ["loo"]) if isinstance(self.cv, str) else self.cv
        is_usual = cv is None or isinstance(cv, str | LeaveOneOut)
        is_count = not is_usual and np.isscalar(cv)
        if times is not None and is_usual and cv is not None:
            raise ValueError(
                "leave-one-out would predict rows from later ones, so it cannot be used with time; "
                "give a number of folds instead"
            )
        score, scorer = self._scoring(X, data)
        settings: _native.AutoSettings = {
            "centers": limit("n_centers", self.n_centers),
            "folds": integer("cv", cv, 2) if is_count else None,
            "splits": None if is_usual or is_count else self._splits(cv, X, data, groups),
            "groups": group_codes(groups, data),
            "times": times,
            "time_limit": _seconds(self.time_limit),
            "image_shape": shape,
            "threshold": _threshold(threshold),
            "score": score,
            "scorer": scorer,
            "seed": seed(self.random_state),
        }
        model, remarks = _native.fit_auto(data, self._resources(), settings)
        if times is None and settings["splits"] is None and model.date_column:
            remarks.append(
                f"{model.date_column} holds dates; to score the model on later rows, "
                "pass that column to fit as time"
            )
        held_out = (model.tuning or {}).get("held_out") or {}
        relay([*remarks, *held_out.get("warnings", [])], stacklevel=3)
        self._adopt(model)
        if self.verbose:
            print(self.best_params_, *self._tuning()["reasons"], sep="\n", file=sys.stderr)
        return self

    @classmethod
    def _accepts(cls, model: Model) -> bool:
        return model.is_automatic and super()._accepts(model)

    @classmethod
    def _parameters_of(cls, model: Model) -> dict[str, Any]:
        return {} if model.threshold is None else {"threshold": model.threshold}


def _seconds(time_limit: Any) -> float | None:
    if time_limit is not None and not real("time_limit", time_limit) > 0:
        raise ValueError(f"time_limit must be a number of seconds above 0, not {time_limit!r}")
    return None if time_limit is None else float(time_limit)


def _threshold(threshold: Any) -> dict[str, float] | str | None:
    if isinstance(threshold, str):
        names = ["balanced-accuracy", "balanced_accuracy", "f1"]
        return choice("threshold", threshold, names).replace("-", "_")
    return None if threshold is None else {"value": real("threshold", threshold)}


def _has_nan(rows: Rows) -> bool:
    return not sparse.issparse(rows) and bool(np.isnan(rows.min()))


def _params(choices: dict[str, str], numbers: dict[str, float]) -> dict[str, Any]:
    return {**choices, "nu": None, "warped_share": 0.0, **numbers}


class AutoKernelRegressor(MultiOutputMixin, RegressorMixin, _Auto, Intervals):
    """A kernel model that chooses its scaling, kernels, length scales or metric, and α.

    It compares ridge candidates on a sample, and adds a second model on learned warps of the
    columns if that helps. It scores the result on rows that it set aside, and fits it to
    all rows: exactly where that is affordable, and otherwise with centers. X may be an array, a
    sparse matrix, a list of rows, or a pandas or polars frame, with text, dates, durations and
    missing values. The columns of later frames are matched by name.

    Parameters
    ----------
    cv : int, splitter, iterable of (train, test), "loo" or None
        The splits of the sample on which candidates are compared. Each candidate learns its
        parameters again on every split, by leave-one-out. With None or "loo" the sample is split
        into four folds, and just enough of them are used to cover 300 rows. A number is that many
        shuffled folds, or periods if `fit` is given `time`. With splits of your own, no rows are
        set aside for `held_out_`.
    scoring : str or callable
        What candidates are compared by, as in `KernelRidgeCV`. None is R².
    n_centers : int
        Fits with this many centers, whatever the number of rows.
    random_state : int or RandomState
        Seeds the splits, the samples and the centers.
    device, n_jobs, memory_limit, verbose
        As in `KernelRidge`.
    date_order : {"dmy", "mdy", "ymd"}
        The order of dates such as 03/04/2021, where no cell of their column shows it.
    as_is : list of str or int
        Columns, by name or position, to use as they are: a row counter is kept, and no spellings
        of a category are merged.
    totals : bool
        Whether the last training row holds totals, and must be skipped. With None this is detected
        in a table, unless `cv` is a splitter or a list of splits.
    time_limit : float
        Ends the search early enough to finish in about this many seconds, with the best model so
        far. The final fit is never cut short. Results may then differ between runs.

    Examples
    --------
    >>> X = np.random.default_rng(0).normal(size=(80, 3))
    >>> model = AutoKernelRegressor().fit(X, np.sin(2 * X[:, 1]))
    >>> model.held_out_["score"] > 0.99, int(model.feature_importances_.argmax())
    (True, 1)
    """

    def __init__(
        self,
        *,
        cv: Any = None,
        scoring: str | Callable[..., float] | None = None,
        n_centers: int | None = None,
        random_state: Seed = None,
        device: str = "cpu",
        n_jobs: int | None = None,
        memory_limit: int | str | None = None,
        verbose: int = False,
        date_order: str | None = None,
        as_is: Sequence[str | int] | None = None,
        totals: bool | None = None,
        time_limit: float | None = None,
    ) -> None:
        self._store(locals())

    def fit(
        self,
        X: MatrixLike,
        y: ArrayLike,
        sample_weight: ArrayLike | None = None,
        groups: ArrayLike | None = None,
        time: Time = None,
    ) -> Self:
        """Choose and fit, on X of shape (n, d) and y of shape (n,) or (n, targets).

        No row is scored by a model that has seen its label in `groups`, or a copy of the row.

        `time` is the name of a column of X, or an array of n dates or numbers. With it, every row
        is scored only by models of earlier rows, so `held_out_` and the intervals describe
        forecasts. A column stays a feature, and the final model is fitted to all rows.
        """
        X, y, sample_weight, groups, time = self._without_totals(X, y, sample_weight, groups, time)
        return self._fit(
            X, self._regression_data(X, target_values(y)).weighted(sample_weight), groups, time
        )

    def score(self, X: MatrixLike, y: ArrayLike, sample_weight: ArrayLike | None = None) -> float:
        """The R² of the predictions for X. As in `fit`, y may be text with a unit."""
        return float(super().score(X, target_values(y), sample_weight))

    def predict(self, X: MatrixLike) -> Floats:
        """The prediction for each row of X, of shape (n,) or (n, targets) as y was."""
        return self._shaped(self._evaluate(Model.scores, X))


class AutoKernelClassifier(Classifier, _Auto):
    """`AutoKernelRegressor` for classes, with probabilities calibrated on held-out rows.

    `scoring` is accuracy by default. `class_weight` is "balanced" or a dict from labels to weights,
    and multiplies the row weights.

    X may hold images, with shape (n, height, width) or (n, height, width, channels), or as flat
    rows with `image_shape`. The model then uses the features of a `ConvolutionalFeatureMap` if they
    beat the pixels on validation rows.

    With two classes, `threshold` is the probability above which the second is predicted. It is a
    number, or "balanced-accuracy" or "f1" for the one with the best such score on validation rows.
    It changes `predict` and `held_out_`, and neither `predict_proba` nor `decision_function`.

    >>> model = AutoKernelClassifier().fit([[0], [1], [2], [7], [8], [9]], list("aaabbb"))
    >>> model.predict([[0.5], [8.5]]).tolist(), bool(model.predict_proba([[0.5]])[0, 0] > 0.8)
    (['a', 'b'], True)
    """

    def __init__(
        self,
        *,
        cv: Any = None,
        scoring: str | Callable[..., float] | None = None,
        class_weight: ClassWeight = None,
        n_centers: int | None = None,
        random_state: Seed = None,
        device: str = "cpu",
        n_jobs: int | None = None,
        memory_limit: int | str | None = None,
        verbose: int = False,
        date_order: str | None = None,
        as_is: Sequence[str | int] | None = None,
        totals: bool | None = None,
        time_limit: float | None = None,
        image_shape: Sequence[int] | None = None,
        threshold: float | str | None = None,
    ) -> None:
        self._store(locals())

    def fit(
        self,
        X: MatrixLike,
        y: ArrayLike,
        sample_weight: ArrayLike | None = None,
        groups: ArrayLike | None = None,
        time: Time = None,
    ) -> Self:
        """Choose and fit, on X of shape (n, d) and labels y of shape (n,).

        `groups` and `time` are as in `AutoKernelRegressor.fit`.
        """
        X, shape = flattened(X, given_shape(self.image_shape))
        X, y, sample_weight, groups, time = self._without_totals(X, y, sample_weight, groups, time)
        data = self._classification_data(*self._validate(X, y))
        return self._fit(X, data.weighted(sample_weight), groups, time, shape, self.threshold)

    @property
    def threshold_(self) -> float | None:
        """The probability above which the second class is predicted, if there is a threshold."""
        return self._model.threshold

    def decision_function(self, X: MatrixLike) -> Floats:
        """The scores, of shape (n, classes) or for two classes (n,), positive for the second."""
        return self._shaped(self._evaluate(Model.class_scores, X))

    def predict_proba(self, X: MatrixLike) -> Floats:
        """Each class's probability, of shape (n, classes)."""
        return self._evaluate(Model.probabilities, X)

    def predict_log_proba(self, X: MatrixLike) -> Floats:
        """The logarithms of `predict_proba`."""
        return self._evaluate(Model.log_probabilities, X)
