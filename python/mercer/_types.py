"""Names for the types that many signatures share."""

from typing import Any, TypeAlias

import numpy as np
from numpy.typing import NDArray

#: Rows as users have them: an array, nested lists, a data frame or a SciPy sparse matrix.
MatrixLike: TypeAlias = Any
#: Rows as the native module takes them: an array of numbers, or a CSR matrix of floats.
Rows: TypeAlias = Any
Floats: TypeAlias = NDArray[np.floating[Any]]
Indices: TypeAlias = NDArray[np.intp]
#: Each query's neighbors as the parts of a CSR matrix: distances, row numbers and offsets.
Found: TypeAlias = tuple[Floats, Indices, Indices]
Seed: TypeAlias = int | np.random.RandomState | None
#: A kernel, as the core and the model file describe it.
KernelTree: TypeAlias = dict[str, Any]
