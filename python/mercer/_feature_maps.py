"""Explicit feature maps φ, with ⟨φ(x), φ(z)⟩ = k(x, z)."""

from __future__ import annotations

from abc import ABC, abstractmethod
from typing import TYPE_CHECKING

import numpy as np
from numpy.typing import ArrayLike, NDArray
from sklearn.base import OneToOneFeatureMixin
from sklearn.utils import assert_all_finite
from sklearn.utils.validation import check_is_fitted, validate_data

from ._base import Base
from ._input import row_options
from ._native import ExplicitMap
from ._parameters import integer, number
from ._transformer import Transformer
from ._types import Floats, MatrixLike

if TYPE_CHECKING:
    from typing_extensions import Self


class _FeatureMap(OneToOneFeatureMixin, Transformer, Base, ABC):
    """A map learns nothing but the width of its input, so each call builds it anew."""

    def fit(self, X: MatrixLike, y: object = None) -> Self:
        """Take the number and names of the features from X, of shape (n, d)."""
        self._resources()
        assert_all_finite(validate_data(self, X, **row_options(X)), input_name="X")
        self.n_output_features_ = self._map().size()
        return self

    def transform(self, X: MatrixLike) -> Floats:
        """φ of each row, as a dense array of shape (n, n_output_features_)."""
        check_is_fitted(self, "n_output_features_")
        return self._map().apply(self._queries(X), self._resources())

    def get_feature_names_out(self, input_features: ArrayLike | None = None) -> NDArray[np.object_]:
        """The monomial that each output is a multiple of, such as "x0^2 x1"."""
        inputs = super().get_feature_names_out(input_features)
        return np.array(self._map().names(list(map(str, inputs))), dtype=object)

    @abstractmethod
    def _map(self) -> ExplicitMap: ...


class PolynomialFeatureMap(_FeatureMap):
    """The exact φ of (γ⟨x, z⟩ + coef0)^degree.

    It has C(d + degree, degree) entries, or with `coef0=0` only those of full degree. A map too
    large to hold is refused with its size.

    >>> phi = PolynomialFeatureMap(degree=2, coef0=0).fit([[1, 3]])
    >>> phi.get_feature_names_out().tolist(), phi.transform([[1, 3]]).round(3)
    (['x0^2', 'x0 x1', 'x1^2'], array([[1.   , 4.243, 9.   ]]))
    """

    def __init__(
        self,
        degree: int = 2,
        gamma: float = 1.0,
        coef0: float = 1.0,
        *,
        device: str = "cpu",
        n_jobs: int | None = None,
        memory_limit: int | str | None = None,
        verbose: int = False,
    ) -> None:
        self._store(locals())

    def _map(self) -> ExplicitMap:
        gamma, coef0 = number("gamma", self.gamma, 0), number("coef0", self.coef0)
        degree = integer("degree", self.degree, 0)
        return ExplicitMap.polynomial(self.n_features_in_, gamma, coef0, degree)


class GaussianFeatureMap(_FeatureMap):
    """The φ of exp(−γ‖x − z‖²) = exp(−γ‖x‖²)·exp(−γ‖z‖²)·Σⱼ (2γ⟨x, z⟩)ʲ/j!, up to j = `order`.

    It has C(d + order, order) entries, and is accurate where 2γ‖x‖‖z‖ is well below the order.

    >>> a, b = GaussianFeatureMap(gamma=1, order=12).fit_transform([[-0.5], [0.5]])
    >>> bool(np.isclose(a @ b, np.exp(-1)))
    True
    """

    def __init__(
        self,
        gamma: float = 1.0,
        order: int = 3,
        *,
        device: str = "cpu",
        n_jobs: int | None = None,
        memory_limit: int | str | None = None,
        verbose: int = False,
    ) -> None:
        self._store(locals())

    def _map(self) -> ExplicitMap:
        gamma, order = number("gamma", self.gamma, 0), integer("order", self.order, 0)
        return ExplicitMap.gaussian(self.n_features_in_, gamma, order)
