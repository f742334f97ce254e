"""What all support vector machines share, and those with one function: regression and one-class."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import ArrayLike, NDArray
from scipy import sparse
from sklearn.base import OutlierMixin, RegressorMixin

from . import _native
from ._family import Family, Parameter
from ._input import Data
from ._intervals import Intervals
from ._kernel_argument import KernelLike
from ._native import Model
from ._parameters import count, flag, optional, real, seed
from ._parts import Parts
from ._restricted import TakesParts
from ._types import Floats, MatrixLike, Rows, Seed

if TYPE_CHECKING:
    from typing_extensions import Self


class BaseSVM(TakesParts):
    """One of LIBSVM's five problems. The data, and which of C, ν and ε it has, tell them apart."""

    _family = Family(
        "svm",
        {
            "c": Parameter("C", real),
            "nu": Parameter("nu", real),
            "epsilon": Parameter("epsilon", real),
            "break_ties": Parameter("break_ties", flag),
            "centers": Parameter("n_centers", optional(count)),
            "probabilities": Parameter("probability", flag),
            "tolerance": Parameter("tol", real),
            "max_iterations": Parameter(
                "max_iter", lambda name, value: None if value == -1 else count(name, value)
            ),
        },
    )

    @property
    def support_(self) -> NDArray[np.int32]:
        """The numbers among the training rows of the support vectors, or of the centers."""
        return self._model.support.astype(np.int32)

    @property
    def support_vectors_(self) -> Rows:
        """Those rows, sparse if X was. A precomputed or callable kernel has none."""
        return np.empty((0, 0)) if self._is_precomputed() else self._model.rows

    @property
    def n_support_(self) -> NDArray[np.int32]:
        """How many support vectors there are: for a classifier, of each class."""
        return np.array(self._model.class_sizes or [len(self._model.support)], np.int32)

    @property
    def dual_coef_(self) -> Rows:
        """The a in f(x) = Σ aᵢk(x, zᵢ) + b, of shape (1, support vectors), sparse if X was."""
        return self._like_rows(self._model.coefficients.T)

    @property
    def intercept_(self) -> Floats:
        """Each function's constant b."""
        return self._model.intercepts

    @property
    def coef_(self) -> Rows:
        """With the linear kernel, each function's weights in a row, sparse if X was."""
        return self._like_rows(self._model.linear_weights)

    @property
    def n_iter_(self) -> Any:
        """The SMO steps, or with centers the Newton steps."""
        return sum(self._model.steps)

    @property
    def fit_status_(self) -> int:
        """0 if the fit reached `tol`, and 1 if not."""
        return int(not self.fit_report_.converged)

    @property
    def shape_fit_(self) -> tuple[int, int]:
        """The shape of the training rows."""
        return self._model.training_rows, self.n_features_in_

    def _like_rows(self, values: Floats) -> Rows:
        return sparse.csr_matrix(values) if self._model.is_sparse else values

    def _fit(self, data: Data | Parts) -> Self:
        has_centers = getattr(self, "n_centers", None) is not None
        if has_centers and (self.kernel == "precomputed" or self._kernel_choice().function):
            raise ValueError("n_centers cannot be combined with a precomputed or callable kernel")
        kernel, data, resources = self._problem(data)
        # Only the centers and the probabilities are random, so without them no seed is drawn.
        is_random = has_centers or getattr(self, "probability", False)
        drawn = seed(self.random_state) if is_random else 0
        params = self._family.params(self, kernel=kernel, seed=drawn)
        return self._adopt(_native.fit(data, resources, params))

    @classmethod
    def _accepts(cls, model: Model) -> bool:
        return super()._accepts(model) and hasattr(cls(), "nu") == (model.params["nu"] is not None)


class _Regressor(RegressorMixin, Intervals, BaseSVM):
    def fit(self, X: MatrixLike, y: ArrayLike, sample_weight: ArrayLike | None = None) -> Self:
        """Fit to X of shape (n, d) and y of shape (n,)."""
        if parts := self._parts(X, y, sample_weight):
            return self._fit(parts)
        data = self._regression_data(X, y, multi_output=False)
        return self._fit(data.weighted(sample_weight))

    def predict(self, X: MatrixLike) -> Floats:
        """f at each row of X, of shape (n,)."""
        return self._evaluate(Model.scores, X)[:, 0]


class SVR(_Regressor):
    """Minimize C·Σ sᵢ·max(0, |yᵢ − f(xᵢ)| − ε) + ½‖f‖² over f(x) = Σ aᵢk(x, xᵢ) + b.

    `epsilon` is the error that costs nothing. The other parameters are those of `SVC`.

    >>> model = SVR(kernel="linear", C=10, epsilon=0.5).fit([[0], [1], [2]], [0, 2, 4])
    >>> model.coef_.round(3), model.support_.tolist()
    (array([[1.5]]), [0, 2])
    """

    def __init__(
        self,
        *,
        kernel: KernelLike = "rbf",
        degree: int = 3,
        gamma: float | str = "scale",
        coef0: float = 0.0,
        tol: float = 1e-3,
        C: float = 1.0,
        epsilon: float = 0.1,
        shrinking: bool = True,
        cache_size: float = 200,
        max_iter: int = -1,
        device: str = "cpu",
        n_jobs: int | None = None,
        memory_limit: int | str | None = None,
        verbose: int = False,
        n_centers: int | None = None,
        random_state: Seed = None,
    ) -> None:
        self._store(locals())


class NuSVR(_Regressor):
    """`SVR` that finds its own ε, at a cost of C·ν·Σsᵢ for each unit of it.

    At most a fraction `nu` of the rows lie outside the tube, and at least that fraction are
    support vectors. The other parameters are those of `SVC`.

    >>> NuSVR(kernel="linear", C=10).fit([[0], [1], [2]], [0, 2, 4]).predict([[3]]).round(3)
    array([6.])
    """

    def __init__(
        self,
        *,
        nu: float = 0.5,
        C: float = 1.0,
        kernel: KernelLike = "rbf",
        degree: int = 3,
        gamma: float | str = "scale",
        coef0: float = 0.0,
        shrinking: bool = True,
        tol: float = 1e-3,
        cache_size: float = 200,
        max_iter: int = -1,
        device: str = "cpu",
        n_jobs: int | None = None,
        memory_limit: int | str | None = None,
        verbose: int = False,
    ) -> None:
        self._store(locals())


class OneClassSVM(OutlierMixin, BaseSVM):
    """Minimize Σ sᵢ·max(0, ρ − f(xᵢ)) − ν·Σsᵢ·ρ + ½‖f‖². A row is an outlier where f < ρ.

    At most a fraction `nu` of the training rows are outliers, and at least that fraction are
    support vectors. The other parameters are those of `SVC`.

    >>> OneClassSVM(nu=0.1).fit([[0], [1], [2], [3]]).predict([[3], [9]]).tolist()
    [1, -1]
    """

    def __init__(
        self,
        *,
        kernel: KernelLike = "rbf",
        degree: int = 3,
        gamma: float | str = "scale",
        coef0: float = 0.0,
        tol: float = 1e-3,
        nu: float = 0.5,
        shrinking: bool = True,
        cache_size: float = 200,
        max_iter: int = -1,
        device: str = "cpu",
        n_jobs: int | None = None,
        memory_limit: int | str | None = None,
        verbose: int = False,
        n_centers: int | None = None,
        random_state: Seed = None,
    ) -> None:
        self._store(locals())

    def fit(self, X: MatrixLike, y: None = None, sample_weight: ArrayLike | None = None) -> Self:
        """Fit to X of shape (n, d)."""
        return self._fit(Data(self._validate(X)).weighted(sample_weight))

    def predict(self, X: MatrixLike) -> NDArray[np.intp]:
        """1 for each row of X that is like the training rows and −1 for the others, shape (n,)."""
        return np.where(self._evaluate(Model.classify, X), 1, -1)

    def decision_function(self, X: MatrixLike) -> Floats:
        """f − ρ at each row of X, of shape (n,), negative for outliers."""
        return self._evaluate(Model.scores, X)[:, 0]

    def score_samples(self, X: MatrixLike) -> Floats:
        """f at each row of X, of shape (n,)."""
        return self.decision_function(X) + self.offset_

    def _class_labels(self) -> NDArray[Any]:
        return np.array([-1, 1])

    @property
    def offset_(self) -> Floats:
        """ρ, of shape (1,)."""
        return -self.intercept_

    @classmethod
    def _accepts(cls, model: Model) -> bool:
        return True
