"""The bases of the estimators whose model is f(x) = Σ aᵢk(x, xᵢ) + b."""

from typing import Any, ClassVar

import numpy as np
from scipy import sparse
from sklearn.utils import Tags

from ._explain import Explains
from ._input import Data
from ._kernel_argument import KernelChoice, KernelLike, argument_for
from ._native import Model
from ._resources import Resources
from ._types import KernelTree, Rows


class KernelEstimator(Explains):
    kernel: KernelLike
    gamma: float | str | None
    degree: int
    coef0: float

    #: Whether a callable kernel takes two rows, as in the scikit-learn class, or two matrices.
    _two_rows: ClassVar[bool] = False

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.pairwise = self.kernel == "precomputed"
        return tags

    def _is_precomputed(self) -> bool:
        """Whether the core was given the kernel's values, and so keeps no rows."""
        return self._fitted_kernel() == "precomputed"

    def _fitted_kernel(self) -> KernelLike:
        """The fitted model's kernel, in which every γ is a number."""
        return argument_for(self._model.kernel or {})

    def _gamma(self) -> float | str | None:
        return self.gamma

    def _kernel_choice(self) -> KernelChoice:
        return KernelChoice.of(
            self.kernel,
            getattr(self, "kernel_params", None),
            two_rows=self._two_rows,
            gamma=self._gamma(),
            degree=self.degree,
            coef0=self.coef0,
        )

    def _calls_back(self) -> bool:
        return callable(self.kernel) and self._kernel_choice().function is not None

    def _kernel_problem(self, data: Data) -> tuple[KernelTree, Data, Resources]:
        """The kernel, data and resources for the core. A callable kernel becomes precomputed."""
        kernel, resources = self._kernel_choice(), self._resources()
        if kernel.function:
            matrix, resources = kernel.function.matrix(data.rows, data.rows, resources)
            self._callable = kernel.function, kernel.function.checked(data.rows).copy()
            data = data._replace(rows=matrix)
        return kernel.tree, data, resources

    @classmethod
    def _parameters_of(cls, model: Model) -> dict[str, Any]:
        return super()._parameters_of(model) | {"kernel": argument_for(model.kernel or {})}


class FullExpansion(KernelEstimator):
    """A model with a coefficient for every training row."""

    @property
    def X_fit_(self) -> Rows:
        """A copy of the training rows. Those of weight 0 are not kept, and read as zeros."""
        if self._callable:
            return self._callable[1].copy()
        if self._is_precomputed():
            raise AttributeError("a model does not keep its precomputed kernel matrix")
        return self._for_every_row(self._model.rows)

    @property
    def n_iter_(self) -> int:
        """The solver's iterations, where a direct solve counts as one."""
        return max(self.fit_report_.iterations, 1)

    def _for_every_row(self, values: Any) -> Any:
        """Values for the model's own rows, with zeros for the training rows that it left out."""
        support, count = self._model.support, self._model.training_rows
        if len(support) == count:
            return values
        ones = np.ones(len(support), values.dtype)
        places = (support, np.arange(len(support)))
        return sparse.csr_matrix((ones, places), shape=(count, len(support))) @ values
