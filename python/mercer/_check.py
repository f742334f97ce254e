"""Mercer's condition, tested on a sample."""

from dataclasses import dataclass, field

import numpy as np

from . import _native
from ._input import as_rows
from ._kernel_argument import KernelChoice, KernelLike
from ._resources import Resources
from ._types import Floats, MatrixLike

#: The most rows that a callable is tested on, as for the core's own kernels.
_SAMPLE = 1500


@dataclass(frozen=True, eq=False, kw_only=True)
class MercerCheck:
    """What `check_mercer` found. It is true if the matrix passed."""

    #: Whether the matrix is symmetric, and has no eigenvalue below −`tolerance`.
    passed: bool
    symmetric: bool
    #: The largest |Kᵢⱼ − Kⱼᵢ|.
    asymmetry: float
    #: The smallest eigenvalue of (K + Kᵀ)/2.
    min_eigenvalue: float
    #: How far rounding, in the matrix's precision, can move an eigenvalue.
    tolerance: float
    #: The number of rows that were tested.
    rows: int
    #: If an eigenvalue is negative, a unit vector a with aᵀKa < 0. It is 0 on untested rows.
    witness: Floats | None = field(repr=False)

    def __bool__(self) -> bool:
        return self.passed


def check_mercer(
    X: MatrixLike,
    kernel: KernelLike = "precomputed",
    *,
    gamma: float | str | None = "scale",
    degree: int = 3,
    coef0: float = 1,
    device: str = "cpu",
    n_jobs: int | None = None,
    memory_limit: int | str | None = None,
    verbose: int = False,
) -> MercerCheck:
    """Test whether a kernel matrix is symmetric and positive semi-definite.

    X is that (n, n) matrix, or with a `kernel` it is (n, d) rows, of which up to 1,500 are tested.
    A callable takes two matrices. A failure refutes that k is a Mercer kernel, and no pass can
    prove that it is.

    >>> bool(check_mercer([[0], [1], [3]], kernel="rbf"))
    True
    >>> K = np.array([[1.0, 2.0], [2.0, 1.0]])
    >>> check = check_mercer(K)
    >>> bool(check), round(float(check.witness @ K @ check.witness), 6)
    (False, -1.0)
    """
    resources = Resources.of(device, n_jobs, memory_limit, verbose)
    chosen = KernelChoice.of(kernel, gamma=gamma, degree=degree, coef0=coef0)
    X = as_rows(X)
    count = X.shape[0]
    tested = np.arange(count)
    if chosen.function:
        tested = np.linspace(0, count - 1, min(count, _SAMPLE)).round().astype(np.intp)
        sample = chosen.function.checked(X)[tested]
        X, resources = chosen.function.matrix(sample, sample, resources)
    found = _native.check_kernel(chosen.tree, X, resources)
    if found["witness"] is not None:
        found["witness"] = np.bincount(tested, found["witness"], minlength=count)
    return MercerCheck(**found)
