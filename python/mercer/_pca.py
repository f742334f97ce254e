"""Kernel principal component analysis."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

import numpy as np
from scipy import sparse
from sklearn.base import ClassNamePrefixFeaturesOutMixin
from sklearn.exceptions import NotFittedError

from . import _native
from ._expansion import FullExpansion
from ._family import SOLVER_OPTIONS, Family, Parameter
from ._input import Data, float_type
from ._kernel_argument import KernelLike
from ._native import Model
from ._parameters import choice, count, flag, optional, real
from ._ridge import KernelRidge
from ._transformer import Transformer
from ._types import Floats, MatrixLike, Rows, Seed

if TYPE_CHECKING:
    from typing_extensions import Self


class KernelPCA(ClassNamePrefixFeaturesOutMixin, Transformer, FullExpansion):
    """The directions in which φ(x) varies most: the eigenvectors of the centered kernel matrix.

    A few components are found without that n × n matrix.

    Parameters
    ----------
    n_components : int
        None keeps every component that has any variance.
    kernel, gamma, degree, coef0, kernel_params
        As in `KernelRidge`.
    fit_inverse_transform, alpha
        Whether to fit kernel ridge from the components back to the rows, and its penalty.
    tol, max_iter
        Each eigenvector's residual relative to the largest eigenvalue, and the most passes over
        the kernel matrix. 0 and None leave them to the solver.
    remove_zero_eig : bool
        Whether to drop the components with no variance, even if fewer than `n_components` remain.
    random_state : int or RandomState
        Seeds the starting vectors, which move the result only within the tolerance.
    eigen_solver, iterated_power, copy_X
        Accepted and ignored: Mercer picks an exact method, and always keeps its own rows.
    device, n_jobs, memory_limit, verbose
        As in `KernelRidge`.

    Examples
    --------
    >>> KernelPCA().fit_transform([[0, 0], [3, 4], [15, 20]]).round(6).ravel()
    array([-10.,  -5.,  15.])
    """

    _family = Family(
        "pca",
        {
            "components": Parameter("n_components", optional(count)),
            **SOLVER_OPTIONS,
            "tolerance": Parameter("tol", lambda name, value: real(name, value) or None),
        },
    )
    _two_rows = True
    _inverse: KernelRidge | None = None

    def __init__(
        self,
        n_components: int | None = None,
        *,
        kernel: KernelLike = "linear",
        gamma: float | str | None = None,
        degree: int = 3,
        coef0: float = 1,
        kernel_params: dict[str, Any] | None = None,
        alpha: float = 1.0,
        fit_inverse_transform: bool = False,
        eigen_solver: str = "auto",
        tol: float = 0,
        max_iter: int | None = None,
        iterated_power: int | str = "auto",
        remove_zero_eig: bool = False,
        random_state: Seed = None,
        copy_X: bool = True,
        device: str = "cpu",
        n_jobs: int | None = None,
        memory_limit: int | str | None = None,
        verbose: int = False,
    ) -> None:
        self._store(locals())

    def fit(self, X: MatrixLike, y: object = None) -> Self:
        """Find the components of X, of shape (n, d)."""
        return self._fit(self._validate(X))

    def fit_transform(self, X: MatrixLike, y: object = None) -> Floats:
        """Fit, and return the training rows' coordinates, which the eigenvectors already hold."""
        rows = self._validate(X)
        return self._fit(rows)._coordinates().astype(float_type(rows), copy=False)

    def transform(self, X: MatrixLike) -> Floats:
        """Each row's coordinates along the components, of shape (n, components)."""
        rows = self._queries(X)
        scores: Floats = np.concatenate(self._batches(Model.scores, rows))
        return scores[:, : self._n_features_out].astype(float_type(rows), copy=False)

    def inverse_transform(self, X: MatrixLike) -> Floats:
        """Rows of shape (n, d) whose coordinates are near X, if `fit_inverse_transform` was set."""
        return self._fitted_inverse().predict(X)

    @property
    def eigenvalues_(self) -> Floats:
        """Those of the centered kernel matrix, from the largest down."""
        values = self._model.eigenvalues
        return values[values > 0] if self.remove_zero_eig else values

    @property
    def eigenvectors_(self) -> Floats:
        """Their unit eigenvectors, of shape (n, components). Those of eigenvalue 0 are 0."""
        coefficients: Floats = self._for_every_row(self._model.coefficients)
        return coefficients[:, : self._n_features_out] * np.sqrt(self.eigenvalues_)

    @property
    def gamma_(self) -> float:
        """The kernel's γ as a number, or 1/d for a kernel that has none."""
        kernel = self._fitted_kernel()
        return getattr(kernel, "gamma", 1 / self._model.features)

    @property
    def dual_coef_(self) -> Floats:
        """The coefficients of the inverse transform, of shape (n, d)."""
        return self._fitted_inverse().dual_coef_

    @property
    def X_transformed_fit_(self) -> Rows:
        """The training rows' coordinates, which the inverse transform starts from."""
        return self._fitted_inverse().X_fit_

    @property
    def _n_features_out(self) -> int:
        return len(self.eigenvalues_)

    def _coordinates(self) -> Floats:
        return self.eigenvectors_ * np.sqrt(self.eigenvalues_)

    def _fit(self, rows: Rows) -> Self:
        choice("eigen_solver", self.eigen_solver, ("auto", "dense", "arpack", "randomized"))
        inverts = flag("fit_inverse_transform", self.fit_inverse_transform)
        if inverts and (self.kernel == "precomputed" or sparse.issparse(rows)):
            raise ValueError("fit_inverse_transform needs dense rows, and no precomputed kernel")
        kernel, data, resources = self._kernel_problem(Data(rows))
        params = self._family.params(self, kernel=kernel)
        return self._adopt(_native.fit(data, resources, params))._fit_inverse()

    def _fit_inverse(self) -> Self:
        self._inverse = None
        if self.fit_inverse_transform:
            kernel = self.kernel if self._callable else self._fitted_kernel()
            shared = ("alpha", "kernel_params", "device", "n_jobs", "memory_limit", "verbose")
            ridge = KernelRidge(kernel=kernel, **{name: getattr(self, name) for name in shared})
            self._inverse = ridge.fit(self._coordinates(), self.X_fit_)
        return self

    def _fitted_inverse(self) -> KernelRidge:
        if self._inverse is None:
            raise NotFittedError(
                "the inverse transform needs a fit with fit_inverse_transform=True"
            )
        return self._inverse

    def _restore(self, model: Model, attributes: dict[str, Any]) -> Self:
        # A file holds one model, and the inverse follows from it.
        return super()._restore(model, attributes)._fit_inverse()
