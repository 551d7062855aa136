"""Read an estimator's saved state, trusting none of it.

Kernels do not check bounds, so each array's type, shape and indices are checked as it is read.
"""

from collections.abc import Mapping
from typing import Any, TypeVar

import numpy as np
from numpy.typing import DTypeLike
from scipy import sparse

from algorithms.core.arrays import Array, Json, Matrix, plain

Value = TypeVar("Value")
#: None stands for any length.
Shape = tuple[int | None, ...]


class DamagedState(ValueError):
    """Saved state that is incomplete or contradicts itself."""


def require(condition: object, fault: str) -> None:
    if not condition:
        raise DamagedState(fault)


def save_matrix(X: Matrix) -> Json:
    """A dense or sparse matrix, in the form that `Saved.matrix` reads."""
    if sparse.issparse(X):
        return {"data": X.data, "indices": X.indices, "indptr": X.indptr}
    return {"dense": X}


class Saved:
    """A tree of dicts and lists, whose leaves are arrays and JSON values."""

    def __init__(self, state: object) -> None:
        if not isinstance(state, Mapping):
            raise DamagedState("a part of the saved state is not an object")
        self.state: Mapping[str, Any] = state

    def __contains__(self, name: str) -> bool:
        return self.state.get(name) is not None

    def value(self, name: str, kind: type[Value]) -> Value:
        found = self.state.get(name)
        if not isinstance(found, kind):
            raise DamagedState(f"'{name}' is missing or is not of type {kind.__name__}")
        return found

    def integer(self, name: str, low: int, high: int = 2**31 - 1) -> int:
        """A whole number from `low` to `high`."""
        found = self.value(name, int)
        require(low <= found <= high, f"'{name}' is not between {low} and {high}")
        return found

    def number(self, name: str) -> float:
        return self.value(name, float)

    def strings(self, name: str) -> list[str]:
        found = self.value(name, list)
        require(all(isinstance(item, str) for item in found), f"'{name}' must hold only text")
        return found

    def part(self, name: str) -> "Saved":
        return Saved(self.value(name, dict))

    def parts(self, name: str) -> list["Saved"]:
        return [Saved(item) for item in self.value(name, list)]

    def array(
        self, name: str, shape: Shape, dtype: DTypeLike = np.float64, *, finite: bool = True
    ) -> Array:
        """An array of that shape and type, contiguous and writable as the kernels expect."""
        found = self.value(name, np.ndarray)
        require(found.dtype == dtype, f"'{name}' holds {found.dtype}, not {np.dtype(dtype)}")
        fits = found.ndim == len(shape) and all(
            wanted in (None, length) for wanted, length in zip(shape, found.shape, strict=True)
        )
        require(fits, f"'{name}' has shape {found.shape}, not {shape}")
        require(not finite or np.isfinite(found).all(), f"'{name}' holds NaN or infinity")
        return plain(found, dtype)

    def indices(
        self, name: str, shape: Shape, stop: int, dtype: DTypeLike = np.int32, *, start: int = 0
    ) -> Array:
        """An array whose entries all lie in `range(start, stop)`."""
        found = self.array(name, shape, dtype, finite=False)
        inside = not found.size or start <= found.min() <= found.max() < stop
        require(inside, f"'{name}' holds an index outside {start} to {stop - 1}")
        return found

    def offsets(self, name: str, count: int | None, total: int, dtype: DTypeLike) -> Array:
        """The `count + 1` edges that cut `range(total)` into `count` runs."""
        edges = self.array(name, (None if count is None else count + 1,), dtype, finite=False)
        whole = edges.size and edges[0] == 0 and edges[-1] == total
        require(
            whole and (edges[1:] >= edges[:-1]).all(), f"'{name}' does not run from 0 to {total}"
        )
        return edges

    def matrix(self, name: str, n_rows: int | None, n_columns: int) -> Matrix:
        part = self.part(name)
        if "dense" in part:
            return part.array("dense", (n_rows, n_columns))
        data = part.array("data", (None,))
        indices = part.indices("indices", data.shape, n_columns)
        indptr = part.offsets("indptr", n_rows, data.size, np.int32)
        return sparse.csr_array((data, indices, indptr), (indptr.size - 1, n_columns))
