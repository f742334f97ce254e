"""Kernel ridge regression that chooses its own α and γ."""

from __future__ import annotations

import copy
import json
import os
from collections.abc import Callable
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import ArrayLike
from scipy.stats import rankdata
from sklearn.base import BaseEstimator, RegressorMixin
from sklearn.metrics import get_scorer
from sklearn.model_selection import GroupKFold, LeaveOneOut, check_cv

from . import _native
from ._input import Data
from ._kernel_argument import KernelLike
from ._parameters import choice, flag, integer, numbers
from ._ridge import RidgeRegressor
from ._types import Floats, Indices, MatrixLike, Seed

if TYPE_CHECKING:
    from typing_extensions import Self

#: The scores that the core computes itself. It does not negate errors, as scikit-learn does.
_SCORES = {
    "r2": "r2",
    "neg_mean_squared_error": "mse",
    "neg_root_mean_squared_error": "rmse",
    "neg_mean_absolute_error": "mae",
}


class KernelRidgeCV(RidgeRegressor):
    """Kernel ridge regression, with α and γ chosen by cross-validation.

    Held-out predictions come in closed form from one factorisation for each γ, whatever the number
    of α and of folds, unless a fit to each fold would take fewer operations.

    Parameters
    ----------
    alphas : floats, or "search"
        The penalties to try. "search" goes on for as long as the best is on the edge.
    gammas : floats, "scale", "auto" or "search"
        The values of γ to try, or one rule for it. Numbers replace a kernel object's own γ.
    cv : int, splitter, iterable of (train, test), "loo" or None
        A number is that many unshuffled folds, and "loo" leaves out each row; with `groups`, both
        keep a group's rows together. None is "loo" where that is quick, which is up to about 3,000
        rows and no groups, and otherwise five shuffled folds.
    scoring : str or callable
        One of scikit-learn's names, or a function of (estimator, X, y), which gets a stand-in that
        predicts just those rows. None is R². It is averaged over the splits, except that "loo" and
        None score all the rows together.
    alpha_per_target : bool
        Whether each target gets its own α. They share γ.

    The other parameters are those of `KernelRidge`, except that a callable takes two matrices.

    Examples
    --------
    >>> X = np.linspace(0, 5, 60)[:, None]
    >>> y = np.sin(3 * X[:, 0]) + np.resize([0.1, -0.1], 60)
    >>> model = KernelRidgeCV(alphas=[0.01, 1, 100], gammas=[0.01, 1], cv="loo").fit(X, y)
    >>> model.best_params_
    {'alpha': 0.01, 'gamma': 1.0}
    >>> lower, upper = model.predict_interval([[np.pi / 6]])
    >>> bool(lower[0] < 1 < upper[0])
    True
    """

    def __init__(
        self,
        alphas: ArrayLike = "search",
        gammas: ArrayLike | None = "scale",
        *,
        kernel: KernelLike = "rbf",
        degree: int = 3,
        coef0: float = 1,
        kernel_params: dict[str, Any] | None = None,
        cv: Any = None,
        scoring: str | Callable[..., float] | None = None,
        alpha_per_target: bool = False,
        fit_intercept: bool = True,
        n_centers: int | None = None,
        solver: str = "auto",
        tol: float | None = None,
        max_iter: int | None = None,
        random_state: Seed = None,
        device: str = "cpu",
        n_jobs: int | None = None,
        memory_limit: int | str | None = None,
        verbose: int = False,
    ) -> None:
        self._store(locals())

    def fit(
        self,
        X: MatrixLike,
        y: ArrayLike,
        sample_weight: ArrayLike | None = None,
        groups: ArrayLike | None = None,
    ) -> Self:
        """Choose and fit, on X of shape (n, d) and y of shape (n,) or (n, targets).

        The weights count in the fits and in the scores. `groups` has a label for each row.
        """
        data = self._regression_data(X, y).weighted(sample_weight)
        codes = None if groups is None else _group_codes(groups, data.rows.shape[0])
        is_loo = isinstance(self.cv, str) and bool(choice("cv", self.cv, ["loo"]))
        if isinstance(self.cv, LeaveOneOut):
            is_loo, codes = True, None
        score = _SCORES.get(self.scoring or "r2") if not callable(self.scoring) else None
        gammas = "scale" if self.gammas is None else self.gammas
        grid: _native.GridSettings = {
            "alphas": _listed("alphas", self.alphas, ["search"]),
            "gammas": _listed("gammas", gammas, ["scale", "auto", "search"]),
            "search_gamma": isinstance(gammas, str) and gammas == "search",
            "per_target": flag("alpha_per_target", self.alpha_per_target),
            "splits": None if is_loo or self.cv is None else self._splits(data, groups),
            "leave_one_out": is_loo,
            "groups": codes if is_loo or self.cv is None else None,
            "score": json.dumps(score or "r2"),
            "scorer": None if score else _Scorer(self.scoring, data, self._flat),
        }
        kernel, data, resources = self._kernel_problem(data)
        return self._adopt(_native.tune_ridge(data, resources, self._settings(kernel, [1.0]), grid))

    def save(self, path: str | os.PathLike[str]) -> None:
        """Write a model file. It holds no code, so a splitter or a scorer loads as None."""
        plain = copy.copy(self)
        plain.cv = self.cv if np.isscalar(self.cv) else None
        plain.scoring = None if callable(self.scoring) else self.scoring
        RidgeRegressor.save(plain, path)

    @property
    def alpha_(self) -> float | Floats:
        """The chosen α, or with `alpha_per_target` one for each target."""
        tuning = self._tuning()
        alphas = tuning["target_alphas"] or [tuning["chosen"]["alpha"]]
        return alphas[0] if len(alphas) == 1 else np.array(alphas)

    @property
    def gamma_(self) -> float | None:
        """The model's γ, or None if its kernel is not one with a single γ."""
        gamma: float | None = json.loads(self._model.kernel or "").get("leaf", {}).get("gamma")
        return self._tuning()["chosen"].get("gamma") if gamma is None else gamma

    @property
    def best_params_(self) -> dict[str, Any]:
        """The `alpha` and any `gamma` with which `KernelRidge` gives this model."""
        return {"alpha": self.alpha_} | ({} if self.gamma_ is None else {"gamma": self.gamma_})

    @property
    def best_score_(self) -> float:
        """Their cross-validated score. They were chosen by it, so it flatters them."""
        return float(self._signed(self._tuning()["best_score"]))

    @property
    def cv_results_(self) -> dict[str, Any]:
        """Each setting's scores, with the keys and the order of scikit-learn's `GridSearchCV`."""
        trials = self._tuning()["trials"]
        alphas = list(dict.fromkeys(trial["parameters"]["alpha"] for trial in trials))
        trials.sort(key=lambda trial: alphas.index(trial["parameters"]["alpha"]))
        params = [self.best_params_ | trial["parameters"] for trial in trials]
        means = self._signed([trial["score"] for trial in trials])
        count = max(len(trial["by_split"]) for trial in trials)
        splits = self._signed([trial["by_split"] or [None] * count for trial in trials])
        ranks = rankdata(np.where(np.isnan(means), np.inf, -means), method="min")
        return {
            **{f"param_{name}": np.array([one[name] for one in params]) for name in params[0]},
            "params": params,
            **{f"split{split}_test_score": splits[:, split] for split in range(count)},
            "mean_test_score": means,
            "std_test_score": splits.std(axis=1) if count else np.full(len(means), np.nan),
            "rank_test_score": ranks.astype(np.int32),
        }

    def _tuning(self) -> dict[str, Any]:
        tuning: dict[str, Any] = json.loads(self._model.tuning or "")
        return tuning

    def _signed(self, scores: Any) -> Floats:
        is_error = self._tuning()["score"] in ("mse", "rmse", "mae")
        return np.array(scores, np.float64) * (-1 if is_error else 1)

    def _gamma(self) -> float | str | None:
        return "auto" if isinstance(self.gammas, str) and self.gammas == "auto" else "scale"

    def _splits(self, data: Data, groups: ArrayLike | None) -> list[tuple[Any, Any]]:
        splitter = check_cv(self.cv)
        if groups is not None and np.isscalar(self.cv):
            splitter = GroupKFold(integer("cv", self.cv, 2))
        rows = np.arange(data.rows.shape[0], dtype=np.uintp)
        y = self._shaped(data.values) if data.values is not None else None
        return [(rows[train], rows[test]) for train, test in splitter.split(data.rows, y, groups)]


def _listed(name: str, values: Any, rules: list[str]) -> list[float] | None:
    """The values, unless they are the name of a rule."""
    if isinstance(values, str):
        choice(name, values, rules)
        return None
    return numbers(name, values, 0)


def _group_codes(groups: ArrayLike, rows: int) -> Any:
    if np.shape(groups) != (rows,):
        raise ValueError(f"groups must have shape ({rows},), not {np.shape(groups)}")
    return np.unique(groups, return_inverse=True)[1].astype(np.uintp)


class _HeldOut(RegressorMixin, BaseEstimator):
    """Stands for the models that did not see some rows, and gives their predictions."""

    def __init__(self, predicted: Floats) -> None:
        self.predicted = predicted

    def predict(self, X: MatrixLike) -> Floats:
        if (asked := np.shape(X)[0]) != len(self.predicted):
            raise ValueError(
                f"a scorer can predict the {len(self.predicted)} rows given, not {asked}"
            )
        return self.predicted


class _Scorer:
    """A scikit-learn scorer, as the core calls it."""

    def __init__(self, scoring: Any, data: Data, flat: bool) -> None:
        self.scorer, self.data, self.flat = get_scorer(scoring), data, flat

    def __call__(self, rows: Indices, target: int | None, predicted: Floats) -> float:
        X, y, weights = self.data.rows, np.asarray(self.data.values)[rows], self.data.weights
        if self.flat or target is not None:
            y, predicted = y[:, target or 0], predicted[:, 0]
        weighted = {} if weights is None else {"sample_weight": weights[rows]}
        return float(self.scorer(_HeldOut(predicted), X[rows], y, **weighted))
