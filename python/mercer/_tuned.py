"""What the tuners share: scikit-learn's scorers and splitters, and the record of a search."""

import copy
import os
from collections.abc import Callable
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray
from scipy.stats import rankdata
from sklearn.base import BaseEstimator, ClassifierMixin, RegressorMixin, is_classifier
from sklearn.metrics import get_scorer
from sklearn.model_selection import check_cv
from sklearn.utils import _safe_indexing

from ._base import Estimator
from ._input import Data
from ._types import Floats, Indices, MatrixLike

#: The scores that the core computes itself. It does not negate errors, as scikit-learn does.
_SCORES = {
    "r2": "r2",
    "neg_mean_squared_error": "mse",
    "neg_root_mean_squared_error": "rmse",
    "neg_mean_absolute_error": "mae",
    "accuracy": "accuracy",
    "balanced_accuracy": "balanced_accuracy",
    "f1_macro": "f1",
    "neg_log_loss": "log_loss",
    "roc_auc": "roc_auc",
    "roc_auc_ovr": "roc_auc",
}


class Tuned(Estimator):
    """An estimator whose model records how its parameters were chosen."""

    cv: Any
    scoring: str | Callable[..., float] | None

    def save(self, path: str | os.PathLike[str]) -> None:
        """Write a model file. It holds no code, so a splitter or a scorer loads as None."""
        plain = copy.copy(self)
        plain.cv = self.cv if np.isscalar(self.cv) else None
        plain.scoring = None if callable(self.scoring) else self.scoring
        Estimator.save(plain, path)

    @property
    def best_score_(self) -> float:
        """The cross-validated score of `best_params_`. It is optimistic, since it chose them."""
        return float(self._signed(self._tuning()["best_score"]))

    def _tuning(self) -> dict[str, Any]:
        return self._model.tuning or {}

    def _signed(self, scores: Any) -> Floats:
        is_error = self._tuning()["score"] in ("mse", "rmse", "mae", "log_loss")
        return np.array(scores, np.float64) * (-1 if is_error else 1)

    def _results(self, trials: list[Any], params: list[dict[str, Any]]) -> dict[str, Any]:
        """The trials of these parameters, with the keys of scikit-learn's `GridSearchCV`."""
        means = self._signed([trial["score"] for trial in trials])
        count = max((len(trial["by_split"]) for trial in trials), default=0)
        splits = self._signed([trial["by_split"] or [None] * count for trial in trials])
        ranks = rankdata(np.where(np.isnan(means), np.inf, -means), method="min")
        names = dict.fromkeys(name for one in params for name in one)
        return {
            **{f"param_{name}": np.array([one.get(name) for one in params]) for name in names},
            "params": params,
            **{f"split{split}_test_score": splits[:, split] for split in range(count)},
            "mean_test_score": means,
            "std_test_score": splits.std(axis=1) if count else np.full(len(means), np.nan),
            "rank_test_score": ranks.astype(np.int32),
        }

    def _scoring(self, X: MatrixLike, data: Data) -> tuple[str, "_Scorer | None"]:
        """The name of the core's score, and the scorer that replaces it if the core lacks it."""
        usual = "accuracy" if is_classifier(self) else "r2"
        score = None if callable(self.scoring) else _SCORES.get(self.scoring or usual)
        return score or usual, None if score else _Scorer(self, X, data)

    def _splits(self, cv: Any, X: MatrixLike, data: Data, groups: Any) -> list[tuple[Any, Any]]:
        rows = np.arange(data.rows.shape[0], dtype=np.uintp)
        pairs = check_cv(cv).split(X, self._given_target(data), groups)
        return [(rows[train], rows[test]) for train, test in pairs]

    def _given_target(self, data: Data) -> NDArray[Any]:
        """The target, as the user gave it."""
        if data.labels:
            return np.asarray(self.classes_[data.labels[1]])
        return self._shaped(np.asarray(data.values))


def group_codes(groups: ArrayLike | None, data: Data) -> Any:
    if groups is None:
        return None
    if np.shape(groups) != (rows := data.rows.shape[0],):
        raise ValueError(f"groups must have shape ({rows},), not {np.shape(groups)}")
    return np.unique(groups, return_inverse=True)[1].astype(np.uintp)


class _HeldOut(BaseEstimator):
    """A stand-in estimator, which gives the held-out predictions to a scikit-learn scorer."""

    def __init__(self, outputs: Floats) -> None:
        self.outputs = outputs

    def _for(self, X: MatrixLike) -> Floats:
        if (asked := np.shape(X)[0]) != (given := len(self.outputs)):
            raise ValueError(f"a scorer can predict the {given} rows given, not {asked}")
        return self.outputs


class _HeldOutRegressor(RegressorMixin, _HeldOut):
    def predict(self, X: MatrixLike) -> Floats:
        return self._for(X)


class _HeldOutClassifier(ClassifierMixin, _HeldOut):
    def __init__(self, outputs: Floats, classes_: NDArray[Any]) -> None:
        self.outputs, self.classes_ = outputs, classes_

    def predict(self, X: MatrixLike) -> NDArray[Any]:
        return np.asarray(self.classes_[self._for(X).argmax(axis=1)])

    def predict_proba(self, X: MatrixLike) -> Floats:
        return np.exp(self._for(X))


class _Scorer:
    """A scikit-learn scorer, as the core calls it. A classifier's outputs are log probabilities."""

    def __init__(self, tuner: Tuned, X: MatrixLike, data: Data) -> None:
        self.scorer, self.X, self.y = get_scorer(tuner.scoring), X, tuner._given_target(data)
        self.weights, self.classes = data.weights, tuner.classes_ if data.labels else None

    def __call__(self, rows: Indices, target: int | None, outputs: Floats) -> float:
        y = self.y[rows] if target is None or self.y.ndim == 1 else self.y[rows, target]
        stand_in: _HeldOut
        if self.classes is None:
            stand_in = _HeldOutRegressor(outputs.reshape(y.shape))
        else:
            stand_in = _HeldOutClassifier(outputs, self.classes)
        weighted = {} if self.weights is None else {"sample_weight": self.weights[rows]}
        return float(self.scorer(stand_in, _safe_indexing(self.X, rows), y, **weighted))
