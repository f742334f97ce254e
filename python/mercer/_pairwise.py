"""Kernel matrices, and products with them."""

from typing import Any, cast

import numpy as np

from . import _native
from ._callables import PairFunction
from ._input import as_columns, as_rows
from ._kernel_argument import KernelChoice, KernelLike, parameters_of
from ._objects import as_objects, needs_objects
from ._parameters import unbounded
from ._resources import Resources
from ._types import Floats, MatrixLike


def pairwise_kernels(
    X: MatrixLike,
    Y: MatrixLike | None = None,
    metric: KernelLike = "linear",
    *,
    filter_params: bool = False,
    device: str = "cpu",
    n_jobs: int | None = None,
    memory_limit: int | str | None = None,
    verbose: int = False,
    **kwds: Any,
) -> Floats:
    """The (n, m) matrix K[i, j] = k(X[i], Y[j]), as scikit-learn's function gives it.

    `metric` is a kernel's name, a kernel object, a function of two rows or `"precomputed"`, and
    `kwds` are its parameters. Y defaults to X. The result is float32 if both inputs are.

    >>> pairwise_kernels([[0], [1]], metric="rbf", gamma=1).round(3)
    array([[1.   , 0.368],
           [0.368, 1.   ]])
    """
    resources = Resources.of(device, n_jobs, memory_limit, verbose)
    kernel = KernelChoice.of(metric, kwds, two_rows=True, **kwds)
    if kernel.function and needs_objects(X):
        return kernel.function.matrix(as_objects(X), as_objects(X if Y is None else Y), resources)[
            0
        ]
    X = as_rows(X)
    Y = X if Y is None else as_rows(Y, "Y")
    if kernel.function:
        return kernel.function.matrix(X, Y, resources)[0]
    if metric == "precomputed":
        if X.shape[1] != Y.shape[0]:
            raise ValueError(f"a precomputed kernel needs {Y.shape[0]} columns, not {X.shape[1]}")
        return cast(Floats, PairFunction.checked(X))
    if (unknown := kwds.keys() - parameters_of(metric)) and not filter_params:
        raise TypeError(f"the kernel {metric!r} does not take {', '.join(sorted(unknown))}")
    return _native.kernel_matrix(kernel.tree, X, Y, resources)


def kernel_matmul(
    X: MatrixLike,
    Z: MatrixLike,
    V: MatrixLike,
    kernel: KernelLike = "rbf",
    gamma: float | str | None = "scale",
    *,
    degree: int = 3,
    coef0: float = 1,
    device: str = "cpu",
    n_jobs: int | None = None,
    memory_limit: int | str | None = None,
    verbose: int = False,
    rtol: float | None = None,
) -> Floats:
    """K(X, Z) · V, without ever holding the kernel matrix.

    X is (n, d), Z is (m, d), and V is (m,) or (m, t). The result is (n,) or (n, t), and float32 if
    all three are. A rule for γ is applied to Z. A callable kernel takes two matrices.

    With `rtol`, the error's norm is at most `rtol` times the norm of |K|·|V|, and the fastest
    method that meets that is used. For a stationary kernel on up to three features, the time is
    then about linear in the rows. An `rtol` below 1e-6 always gives a float64 result.

    >>> kernel_matmul([[0], [1]], [[0], [1]], [1, 1], kernel="rbf", gamma=1).round(3)
    array([1.368, 1.368])
    """
    resources = Resources.of(device, n_jobs, memory_limit, verbose)
    rtol = None if rtol is None else unbounded("rtol", rtol)
    chosen = KernelChoice.of(kernel, gamma=gamma, degree=degree, coef0=coef0)
    X, Z, columns = as_rows(X), as_rows(Z, "Z"), as_columns(V, "V")
    if chosen.function:
        blocks = chosen.function.batches(X, Z, resources)
        product = np.concatenate([block @ columns for block, _ in blocks])
    else:
        product = _native.kernel_product(chosen.tree, X, Z, columns, rtol, resources)
    is_float32 = X.dtype == Z.dtype == getattr(V, "dtype", None) == np.float32
    if is_float32 and (rtol is None or rtol >= 1e-6):
        product = product.astype(np.float32)
    return product[:, 0] if np.ndim(V) == 1 else product
