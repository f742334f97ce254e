"""Maps z with ⟨z(x), z(y)⟩ ≈ k(x, y), after which a linear model stands in for a kernel one."""

from __future__ import annotations

import threading
import warnings
from typing import TYPE_CHECKING, Any

import numpy as np
from sklearn.base import ClassNamePrefixFeaturesOutMixin
from sklearn.utils import assert_all_finite

from . import _native
from ._base import Estimator
from ._expansion import KernelEstimator
from ._family import Family
from ._input import Data, float_type
from ._kernel_argument import KernelChoice, KernelLike
from ._native import Model
from ._objects import are_objects
from ._parameters import gamma, integer, seed
from ._transformer import Transformer
from ._types import Floats, Indices, MatrixLike, Rows, Seed

if TYPE_CHECKING:
    from typing_extensions import Self


class _Generator(threading.local):
    """Each thread's own generator, since making one takes longer than a small fit."""

    def __init__(self) -> None:
        self.state = np.random.RandomState(0)


_generator = _Generator()


class _Approximation(ClassNamePrefixFeaturesOutMixin, Transformer, Estimator):
    n_components: int
    random_state: Seed

    def transform(self, X: MatrixLike) -> Floats:
        """z of each row, as a dense array of shape (n, n_components) in the rows' precision."""
        rows = self._queries(X)
        parts = self._batches(Model.transform, rows)
        features: Floats = parts[0] if len(parts) == 1 else np.concatenate(parts)
        return features.astype(float_type(rows), copy=False)

    @property
    def _n_features_out(self) -> int:
        return len(self._model.intercepts)

    def _random(self) -> np.random.RandomState:
        """scikit-learn's generator, so that a seed gives the same draws here as there."""
        if isinstance(self.random_state, np.random.RandomState):
            return self.random_state
        _generator.state.seed(seed(self.random_state))
        return _generator.state


class Nystroem(_Approximation, KernelEstimator):
    """z(x) = K(Z, Z)^(−½) k(Z, x), for rows Z drawn at random. It is exact on their span.

    For ridge or logistic regression, `n_centers` gives such a model without holding the features.

    Parameters
    ----------
    kernel, gamma, coef0, degree, kernel_params
        As in `KernelRidge`, where None is the kernel's default. A rule for γ is applied to Z.
    n_components : int
        The number of rows in Z, and of features.
    random_state : int or RandomState
        Draws the rows that scikit-learn's `Nystroem` would.
    device, n_jobs, memory_limit, verbose
        As in `KernelRidge`.

    Examples
    --------
    >>> a, b = Nystroem(gamma=1, n_components=2).fit_transform([[0], [1]])
    >>> bool(np.isclose(a @ b, np.exp(-1)))
    True
    """

    _family = Family("nystroem", {})
    _two_rows = True
    _noted = (*Estimator._noted, "n_features_in_", "component_indices_")

    def __init__(
        self,
        kernel: KernelLike = "rbf",
        *,
        gamma: float | str | None = None,
        coef0: float | None = None,
        degree: int | None = None,
        kernel_params: dict[str, Any] | None = None,
        n_components: int = 100,
        random_state: Seed = None,
        device: str = "cpu",
        n_jobs: int | None = None,
        memory_limit: int | str | None = None,
        verbose: int = False,
    ) -> None:
        self._store(locals())

    def fit(self, X: MatrixLike, y: object = None) -> Self:
        """Draw the centers from X, of shape (n, d)."""
        rows = self._validate(X)
        if not are_objects(rows):
            assert_all_finite(rows, input_name="X")
        count, n, d = integer("n_components", self.n_components, 1), rows.shape[0], rows.shape[-1]
        if count > n:
            message = f"n_components > n_samples, so all {n} rows are centers, for {n} features"
            warnings.warn(message, stacklevel=2)
        self.component_indices_: Indices = self._random().permutation(n)[:count].copy()
        centers = rows[self.component_indices_]
        if self.kernel == "precomputed":
            if n != d:
                raise ValueError(f"a precomputed kernel must be a square matrix, not {n} × {d}")
            centers = centers[:, self.component_indices_]
        kernel, data, resources = self._kernel_problem(Data(centers))
        return self._adopt(_native.fit(data, resources, self._family.params(self, kernel=kernel)))

    @property
    def components_(self) -> Rows:
        """A copy of the centers Z."""
        if self.kernel == "precomputed":
            raise AttributeError("a model does not keep its precomputed kernel matrix")
        return self._callable[1].copy() if self._callable else self._model.rows

    @property
    def normalization_(self) -> Floats:
        """K(Z, Z)^(−½), in which the directions that Z does not span count as 0."""
        return self._model.coefficients

    def _kernel_choice(self) -> KernelChoice:
        given = {name: getattr(self, name) for name in ("gamma", "coef0", "degree")}
        given = {name: value for name, value in given.items() if value is not None}
        is_named = isinstance(self.kernel, str) and self.kernel != "precomputed"
        parameters = {**(self.kernel_params or {}), **given} if is_named else {}
        kernel = KernelChoice.of(self.kernel, self.kernel_params, two_rows=True, **parameters)
        if given and (kernel.function or self.kernel == "precomputed"):
            raise ValueError("a callable or precomputed kernel takes no gamma, coef0 or degree")
        return kernel

    def _queries(self, X: MatrixLike) -> Rows:
        rows = super()._queries(X)
        if self.kernel != "precomputed" or not hasattr(self, "component_indices_"):
            return rows
        assert_all_finite(rows, input_name="X")
        return rows[:, self.component_indices_]

    @classmethod
    def _parameters_of(cls, model: Model) -> dict[str, Any]:
        return super()._parameters_of(model) | {"n_components": model.params["components"]}


class RBFSampler(_Approximation):
    """Random Fourier features z(x) = √(2/D)·cos(Wᵀx + b), for the kernel exp(−γ‖x − y‖²).

    The error of ⟨z(x), z(y)⟩ is about 1/√D, whatever the data.

    Parameters
    ----------
    gamma : float or "scale"
        The kernel's γ, or the rule 1/(d × the variance of X).
    n_components : int
        D, the number of features.
    random_state : int or RandomState
        Draws the W and b that scikit-learn's `RBFSampler` would.
    device, n_jobs, memory_limit, verbose
        As in `KernelRidge`.

    Examples
    --------
    >>> a, b = RBFSampler(n_components=10_000).fit_transform([[0], [1]])
    >>> bool(abs(a @ b - np.exp(-1)) < 0.03)
    True
    """

    def __init__(
        self,
        *,
        gamma: float | str = 1.0,
        n_components: int = 100,
        random_state: Seed = None,
        device: str = "cpu",
        n_jobs: int | None = None,
        memory_limit: int | str | None = None,
        verbose: int = False,
    ) -> None:
        self._store(locals())

    def fit(self, X: MatrixLike, y: object = None) -> Self:
        """Draw the frequencies for rows as wide as those of X."""
        rows, rule = self._validate(X), gamma(self.gamma)
        features, count = rows.shape[1], integer("n_components", self.n_components, 1)
        task = f"drawing {features} × {count} frequencies"
        resources, random = self._resources().spend(16 * features * count, task), self._random()
        normals = random.standard_normal((features, count))
        phases = random.uniform(0, 2 * np.pi, count)
        return self._adopt(_native.fit_fourier(Data(rows), resources, rule, normals, phases))

    @property
    def random_weights_(self) -> Floats:
        """W, of shape (d, D), whose entries are normal with variance 2γ."""
        return self._model.linear_weights.T.astype(self._model.rows.dtype, copy=False)

    @property
    def random_offset_(self) -> Floats:
        """b, of shape (D,), uniform from 0 to 2π."""
        return self._model.intercepts.astype(self._model.rows.dtype, copy=False)

    @classmethod
    def _parameters_of(cls, model: Model) -> dict[str, Any]:
        return {"gamma": model.params["gamma"], "n_components": model.params["components"]}
