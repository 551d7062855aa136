"""Which distribution each column follows, and where its counts are kept."""

from typing import Literal, Self, get_args

import numpy as np
from numpy.typing import ArrayLike
from scipy import sparse

from algorithms.core.arrays import Array, Json, Matrix
from algorithms.core.saved import Saved, require
from algorithms.core.threads import run_blocks
from algorithms.naive_bayes.kernels import BERNOULLI, CATEGORICAL, GAUSSIAN, MULTINOMIAL

Kind = Literal["gaussian", "multinomial", "bernoulli", "categorical"]
#: By the kernels' code for each.
KINDS: tuple[Kind, ...] = get_args(Kind)
# The slots of each kind; a categorical column has one more for each of its levels.
_SLOTS = np.array([0, 1, 3, 1])


def _levels(start: int, stop: int, X: Matrix) -> list[Array]:
    """The distinct values of each of these columns."""
    found = []
    for column in range(start, stop):
        if sparse.issparse(X):
            stored = X.data[X.indptr[column] : X.indptr[column + 1]]
            values = np.unique(stored if stored.size == X.shape[0] else np.append(stored, 0.0))
        else:
            values = np.unique(X[:, column])
        found.append(values[~np.isnan(values)])
    return found


def levels_of(parts: list[Matrix], columns: Array) -> list[Array]:
    """The values that each of these columns takes in any of the tables."""
    found = []
    for X in parts:
        chosen = X if columns.size == X.shape[1] else X[:, columns]
        chosen = chosen.tocsc() if sparse.issparse(X) else chosen
        blocks = run_blocks(_levels, columns.size, chosen, grain=1 + 50_000 // X.shape[0])
        found.append([levels for block in blocks for levels in block])
    return found[0] if len(parts) == 1 else list(map(np.union1d, *found))


class Layout:
    """The `plan` and the `levels` that the kernels read."""

    def __init__(self, kinds: Array, sizes: Array, levels: Array) -> None:
        self.kinds, self.levels = kinds, levels
        gaussian = kinds == GAUSSIAN
        places = np.where(gaussian, gaussian.cumsum() - 1, sizes.cumsum() - sizes)
        self.plan = np.empty((kinds.size, 3), np.int32)
        self.plan[:, 0], self.plan[:, 1], self.plan[:, 2] = kinds, places, sizes
        #: The Gaussian columns, and those that hold counts.
        self.gaussians = np.flatnonzero(gaussian)
        self.counted = np.flatnonzero(kinds == MULTINOMIAL)
        self.count_slots = places[self.counted]

    @classmethod
    def of(cls, kinds: Array, thresholds: ArrayLike, categories: list[Array]) -> Self:
        """From the Bernoulli columns' thresholds and the categorical columns' sorted levels."""
        sizes, categorical = _SLOTS[kinds], np.flatnonzero(kinds == CATEGORICAL)
        sizes[categorical] += np.array([levels.size for levels in categories], np.int64)
        layout = cls(kinds, sizes, np.zeros(sizes.sum()))
        layout.levels[layout.plan[kinds == BERNOULLI, 1]] = thresholds
        for column, levels in zip(categorical.tolist(), categories, strict=True):
            layout.levels[layout.level_slots(column)] = levels
        return layout

    def level_slots(self, column: int) -> slice:
        _, place, size = self.plan[column]
        return slice(place, place + size - 1)

    def by_column(self, by_slot: Array) -> Array:
        """Sum the last axis over the slots of each column that has any."""
        summed: Array = np.add.reduceat(by_slot, self.plan[self.kinds != GAUSSIAN, 1], axis=-1)
        return summed

    def save(self) -> Json:
        return {"kinds": self.kinds, "sizes": self.plan[:, 2].copy(), "levels": self.levels}

    @classmethod
    def restore(cls, saved: Saved, n_features: int) -> Self:
        kinds = saved.indices("kinds", (n_features,), len(KINDS), np.int8)
        sizes = saved.indices("sizes", (n_features,), 2**31).astype(np.int64)
        fitting = np.where(kinds == CATEGORICAL, sizes >= 1, sizes == _SLOTS[kinds])
        require(fitting.all(), "'sizes' do not suit the kinds of feature")
        return cls(kinds, sizes, saved.array("levels", (int(sizes.sum()),)))
