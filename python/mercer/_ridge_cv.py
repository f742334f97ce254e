"""Kernel ridge regression that chooses its own α and γ."""

from __future__ import annotations

from collections.abc import Callable
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import ArrayLike
from sklearn.model_selection import GroupKFold, LeaveOneOut

from . import _native
from ._kernel_argument import KernelLike
from ._parameters import choice, flag, integer, numbers, seed
from ._ridge import RidgeRegressor
from ._sklearn_kernels import is_sklearn
from ._tuned import Tuned, group_codes
from ._types import Floats, MatrixLike, Seed

if TYPE_CHECKING:
    from typing_extensions import Self


class KernelRidgeCV(RidgeRegressor, Tuned):
    """Kernel ridge regression, with α and γ chosen by cross-validation.

    Held-out predictions come in closed form from one factorization for each γ, whatever the number
    of α and of folds, unless a fit to each fold would take fewer operations.

    Parameters
    ----------
    alphas : floats, or "search"
        The penalties to try. "search" extends its grid for as long as the best is at an end.
    gammas : floats, "scale", "auto" or "search"
        The values of γ to try, or one rule for it. Numbers replace a kernel object's own γ.
    cv : int, splitter, iterable of (train, test), "loo" or None
        A number is that many unshuffled folds, and "loo" leaves out each row; with `groups`, both
        keep a group's rows together. None is "loo" where that is quick, which is up to about 3,000
        rows and no groups, and otherwise five shuffled folds.
    scoring : str or callable
        One of scikit-learn's names, or a function of (estimator, X, y), whose estimator can
        predict only the held-out rows X. None is R². It is averaged over the splits, except that
        "loo" and None score all the rows together.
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
        codes = group_codes(groups, data)
        is_loo = isinstance(self.cv, str) and bool(choice("cv", self.cv, ["loo"]))
        if isinstance(self.cv, LeaveOneOut):
            is_loo, codes = True, None
        score, scorer = self._scoring(data.rows, data)
        cv, splits = None if is_loo else self.cv, None
        if groups is not None and np.isscalar(cv):
            cv = GroupKFold(integer("cv", cv, 2))
        if cv is not None:
            splits = self._splits(cv, data.rows, data, groups)
        gammas = "scale" if self.gammas is None else self.gammas
        grid: _native.GridSettings = {
            "alphas": _listed("alphas", self.alphas, ["search"]),
            "gammas": _listed("gammas", gammas, ["scale", "auto", "search"]),
            # scikit-learn's kernels have length scales of their own, and no γ.
            "search_gamma": isinstance(gammas, str)
            and gammas == "search"
            and not is_sklearn(self.kernel),
            "per_target": flag("alpha_per_target", self.alpha_per_target),
            "splits": splits,
            "leave_one_out": is_loo,
            "groups": codes if cv is None else None,
            "score": score,
            "scorer": scorer,
            "seed": seed(self.random_state),
        }
        kernel, data, resources = self._kernel_problem(data)
        params = self._family.params(self, kernel=kernel, alphas=[1.0], seed=grid["seed"])
        return self._adopt(_native.tune_ridge(data, resources, params, grid))

    @property
    def alpha_(self) -> float | Floats:
        """The chosen α, or with `alpha_per_target` one for each target."""
        tuning = self._tuning()
        alphas = tuning["target_alphas"] or [tuning["chosen"]["alpha"]]
        return alphas[0] if len(alphas) == 1 else np.array(alphas)

    @property
    def gamma_(self) -> float | None:
        """The model's γ, or None if its kernel is not one with a single γ."""
        gamma: float | None = (self._model.kernel or {}).get("leaf", {}).get("gamma")
        return self._tuning()["chosen"].get("gamma") if gamma is None else gamma

    @property
    def best_params_(self) -> dict[str, Any]:
        """The `alpha` and any `gamma` with which `KernelRidge` gives this model."""
        return {"alpha": self.alpha_} | ({} if self.gamma_ is None else {"gamma": self.gamma_})

    @property
    def cv_results_(self) -> dict[str, Any]:
        """Each setting's scores, with the keys and the order of scikit-learn's `GridSearchCV`."""
        trials = self._tuning()["trials"]
        alphas = list(dict.fromkeys(trial["parameters"]["alpha"] for trial in trials))
        trials.sort(key=lambda trial: alphas.index(trial["parameters"]["alpha"]))
        params = [self.best_params_ | trial["parameters"] for trial in trials]
        return self._results(trials, params)

    def _gamma(self) -> float | str | None:
        return "auto" if isinstance(self.gammas, str) and self.gammas == "auto" else "scale"


def _listed(name: str, values: Any, rules: list[str]) -> list[float] | None:
    """The values, unless they are the name of a rule."""
    if isinstance(values, str):
        choice(name, values, rules)
        return None
    return numbers(name, values, 0)
