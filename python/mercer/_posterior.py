"""What a fitted Gaussian process says of new rows, and of its training data."""

from __future__ import annotations

from typing import Any, Literal, overload

import numpy as np
from sklearn.gaussian_process.kernels import RBF, ConstantKernel
from sklearn.utils import check_random_state, gen_batches
from sklearn.utils.validation import validate_data

from . import _native
from ._explain import Explains
from ._native import Model
from ._parameters import flag, integer, number
from ._sklearn_kernels import is_sklearn
from ._types import Floats, MatrixLike, Rows, Seed

#: The entries of one batch of a kernel that runs in Python.
_BATCH = 2**20


class Posterior(Explains):
    kernel: Any
    kernel_: Any
    n_targets: int | None
    trend: str | None

    #: The training rows, if the kernel runs in Python. They may then be any objects.
    _objects: Any = None

    @overload
    def predict(
        self, X: MatrixLike, return_std: Literal[False] = False, return_cov: Literal[False] = False
    ) -> Floats: ...
    @overload
    def predict(
        self, X: MatrixLike, return_std: Literal[True], return_cov: Literal[False] = False
    ) -> tuple[Floats, Floats]: ...
    @overload
    def predict(
        self, X: MatrixLike, return_std: Literal[False] = False, *, return_cov: Literal[True]
    ) -> tuple[Floats, Floats]: ...
    def predict(
        self, X: MatrixLike, return_std: bool = False, return_cov: bool = False
    ) -> Floats | tuple[Floats, Floats]:
        """The mean at each row of X, of shape (n,) or (n, targets). Before `fit` it is the prior's.

        `return_std` adds the standard deviation, in the same shape. `return_cov` adds the
        covariance, of shape (n, n) or (n, n, targets). Both count the kernel's white noise, and
        neither counts `alpha`.
        """
        if return_std and return_cov:
            raise RuntimeError("At most one of return_std or return_cov can be requested.")
        if self._fitted is None:
            return self._prior(X, return_std, return_cov)
        if return_std:
            return self._spreads(X, None)
        means = self._shaped(self._evaluate(Model.scores, X))
        if not return_cov:
            return means
        rows, resources, prior = self._queries(X), self._resources(), None
        if self._objects is not None:
            resources = resources.spend(
                8 * len(rows) * (len(rows) + len(self._objects)), "the kernel's matrices"
            )
            rows, prior = self._cross(rows), np.asarray(self.kernel_(rows), np.float64)
        return means, _by_target(_native.process_covariances(self._model, rows, resources, prior))

    def predict_interval(self, X: MatrixLike, level: float = 0.9) -> tuple[Floats, Floats]:
        """The ends of each row's interval, which holds a new observation with this probability.

        It counts the noise once: the kernel's white noise, and `alpha` if that is one number.
        """
        means, radii = self._spreads(X, number("level", level))
        return means - radii, means + radii

    @overload
    def predict_gradient(self, X: MatrixLike, return_std: Literal[False] = False) -> Floats: ...
    @overload
    def predict_gradient(
        self, X: MatrixLike, return_std: Literal[True]
    ) -> tuple[Floats, Floats]: ...
    def predict_gradient(
        self, X: MatrixLike, return_std: bool = False
    ) -> Floats | tuple[Floats, Floats]:
        """The mean's derivatives at each row, of shape (n, d) or (n, d, targets).

        `return_std` adds those of the standard deviation. At a kink of the kernel, as
        `Matern(nu=0.5)` has at each training row, that row's term counts as 0.
        """
        if self._objects is not None:
            raise ValueError(f"the kernel {self.kernel_} runs in Python, and gives no gradients")
        rows = self._queries(X)

        def gradients(of_deviations: bool) -> Floats:
            return _by_target(
                _native.process_gradients(self._model, rows, self._resources(), of_deviations)
            )

        return (
            (gradients(False), gradients(True))
            if flag("return_std", return_std)
            else gradients(False)
        )

    def sample_y(self, X: MatrixLike, n_samples: int = 1, random_state: Seed = 0) -> Floats:
        """Functions drawn from the process, of shape (n, n_samples) or (n, targets, n_samples)."""
        random, count = check_random_state(random_state), integer("n_samples", n_samples, 0)
        means, covariances = self.predict(X, return_cov=True)
        columns, n = means.reshape(len(means), -1).T, len(means)
        squares = np.moveaxis(covariances.reshape(n, n, -1), 2, 0)
        # Rounding may leave a covariance slightly indefinite, which NumPy would warn of.
        draws = [
            random.multivariate_normal(mean, square, count, check_valid="ignore").T
            for mean, square in zip(columns, squares, strict=True)
        ]
        return np.stack(draws, axis=1) if means.ndim == 2 else np.asarray(draws[0])

    @property
    def X_train_(self) -> Rows:
        """A copy of the training rows."""
        return self._model.rows if self._objects is None else self._objects.copy()

    @property
    def y_train_(self) -> Floats:
        """The training targets, after any normalization."""
        targets, offsets, scales = _native.process_targets(self._model)
        return self._as_given((targets - offsets) / scales)

    @property
    def alpha_(self) -> Floats:
        """Each row's coefficient in the mean of `y_train_`. With centers, the others have 0."""
        model, (_, _, scales) = self._model, _native.process_targets(self._model)
        coefficients = np.zeros((model.training_rows, len(scales)))
        coefficients[model.support] = model.coefficients / scales
        return self._as_given(coefficients)

    @property
    def L_(self) -> Floats:
        """The Cholesky factor of the training rows' covariance. Only an exact model has one."""
        factor = _native.process_cholesky(self._model, self._resources())
        if factor is None:
            raise AttributeError("a model with n_neighbors or n_centers has no L_")
        return factor

    @property
    def _y_train_mean(self) -> Floats:
        """scikit-learn's private name for the targets' offsets, which other libraries read."""
        return _native.process_targets(self._model)[1]

    @property
    def _y_train_std(self) -> Floats:
        """Likewise for their scales."""
        return _native.process_targets(self._model)[2]

    def _as_given(self, columns: Floats) -> Floats:
        return columns[:, 0] if self._flat else columns

    def _shaped(self, outputs: Floats) -> Floats:
        """As in scikit-learn, a lone target's predictions are a vector even if it was a column."""
        return outputs[:, 0] if outputs.shape[1] == 1 else outputs

    def _starting_kernel(self) -> Any:
        return ConstantKernel() * RBF() if self.kernel is None else self.kernel

    def _prior(
        self, X: MatrixLike, return_std: bool, return_cov: bool
    ) -> Floats | tuple[Floats, Floats]:
        kernel = self._starting_kernel()
        if not is_sklearn(kernel) or self.trend is not None:
            # With a trend the prior is improper, and Mercer's kernels may depend on the data.
            _ = self._model
        rows, count = self._python_rows(X, kernel, reset=False), self.n_targets or 1
        means = self._shaped(np.zeros((len(rows), count)))
        if return_std or return_cov:
            return means, _by_target(
                [kernel(rows) if return_cov else np.sqrt(kernel.diag(rows))] * count
            )
        return means

    def _python_rows(self, X: MatrixLike, kernel: Any, **options: Any) -> Any:
        is_numeric = kernel.requires_vector_input
        return validate_data(
            self, X, ensure_2d=is_numeric, dtype="numeric" if is_numeric else None, **options
        )

    def _queries(self, X: MatrixLike) -> Rows:
        if self._objects is None:
            return super()._queries(X)
        return self._python_rows(X, self.kernel_, reset=False)

    def _cross(self, rows: Any) -> Floats:
        return np.asarray(self.kernel_(rows, self._objects), np.float64)

    def _slices(self, rows: Any) -> list[Any]:
        return [rows[span] for span in gen_batches(len(rows), max(_BATCH // len(self._objects), 1))]

    def _batches(self, method: Any, rows: Rows) -> list[Any]:
        if self._objects is None:
            return [method(self._model, rows, self._resources())]
        return [
            method(self._model, self._cross(part), self._resources()) for part in self._slices(rows)
        ]

    def _spreads(self, X: MatrixLike, level: float | None) -> tuple[Floats, Floats]:
        """The means, with the standard deviations or with the half-widths of the intervals."""
        model, rows, resources = self._model, self._queries(X), self._resources()
        if self._objects is None:
            means, spreads = _native.process_spreads(model, rows, resources, None, level)
        else:
            pairs = (
                (self._cross(part), np.asarray(self.kernel_.diag(part), np.float64))
                for part in self._slices(rows)
            )
            parts = [
                _native.process_spreads(model, cross, resources, prior, level)
                for cross, prior in pairs
            ]
            means, spreads = map(np.concatenate, zip(*parts, strict=True))
        return means, spreads


def _by_target(arrays: list[Floats]) -> Floats:
    """A lone target's array, or every target's along a last axis."""
    return arrays[0] if len(arrays) == 1 else np.stack(arrays, axis=-1)
