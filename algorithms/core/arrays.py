"""The array types that pass between modules."""

from typing import Any, TypeAlias

import numpy as np
from numpy.typing import ArrayLike, DTypeLike, NDArray

Array: TypeAlias = NDArray[Any]
#: Rows by features: a C-contiguous float64 array, or a canonical float64 `scipy.sparse.csr_array`
#: with int32 indices.
Matrix: TypeAlias = Any
Json: TypeAlias = dict[str, Any]


def plain(values: ArrayLike, dtype: DTypeLike = np.float64) -> Array:
    """A contiguous, writable array, copied only if need be: any other layout compiles again."""
    array = np.asarray(values, dtype, order="C")
    return array if array.flags.behaved else array.copy()
