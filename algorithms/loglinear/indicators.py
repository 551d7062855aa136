"""Indicators built from the columns: "x is this category", "x lies in this range", "x is missing".

The ranges of a number hold about equal shares of the rows. Where most rows hold zero, as with a
word's count, zero switches nothing on, so sparse data stays sparse.
"""

import math
import sys
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np
from scipy import sparse

from algorithms.core.arrays import Array, Json, Matrix
from algorithms.core.names import Feature
from algorithms.core.progress import report
from algorithms.core.rows import as_rows
from algorithms.core.saved import Saved, require
from algorithms.core.tabular import kernel_form
from algorithms.core.threads import run_blocks, run_each
from algorithms.loglinear.indicator_kernels import WINDOW, fire

_HUGE = sys.float_info.max
_ANY_NUMBER, _MISSING = np.array([[-_HUGE, _HUGE]]), np.array([[np.inf, np.inf]])


class Fired(NamedTuple):
    """The parts of a CSR matrix, which is too slow to build for a single row."""

    data: Array
    indices: Array
    indptr: Array
    shape: tuple[int, int]

    @property
    def size(self) -> int:
        return self.data.size

    def matrix(self) -> Matrix:
        matrix = sparse.csr_array(self[:3], self.shape)
        matrix.eliminate_zeros()
        return kernel_form(matrix)


def _ranges(values: Array, masses: Array, n_bins: int) -> Array:
    """The (ranges, 2) bounds that cut ascending, distinct values into bins of about equal mass."""
    ends = np.arange(values.size - 1)
    if values.size > n_bins:
        running = np.cumsum(masses)
        ends = np.searchsorted(running, running[-1] * np.arange(1, n_bins) / n_bins)
        ends = np.unique(np.minimum(ends, values.size - 2))
    below, above = values[ends], values[ends + 1]
    middles = below / 2 + above / 2
    cuts = np.where(middles < above, middles, below)
    return np.column_stack([np.append(-_HUGE, np.nextafter(cuts, np.inf)), np.append(cuts, _HUGE)])


def _column_bounds(
    cells: Array, weights: Array | None, zeros: float, categorical: bool, n_bins: int
) -> Array:
    """The indicators of a column, from its non-zero cells and the mass of zeros that count."""
    if weights is None:
        values, masses = np.unique(cells, return_counts=True)
    else:
        values, positions = np.unique(cells, return_inverse=True)
        masses = np.bincount(positions, weights)
    missing = bool(values.size and np.isnan(values[-1]))
    values, masses = values[: values.size - missing], masses[: values.size - missing]
    if zeros:
        at = np.searchsorted(values, 0)
        values, masses = np.insert(values, at, 0), np.insert(masses, at, zeros)
    bounds = np.column_stack([values, values]) if categorical else _ranges(values, masses, n_bins)
    return np.vstack([bounds, _MISSING]) if missing else bounds


@dataclass(frozen=True)
class Indicators:
    #: Column j owns the indicators from `firsts[j]` to `firsts[j + 1]`, in ascending order.
    firsts: Array
    #: (indicators, 2): the least and the greatest value of each; infinity stands for missing.
    bounds: Array
    #: For each column, whether zero has an indicator like any other value.
    full: Array

    @classmethod
    def learn(
        cls, X: Matrix, weights: Array | None, categorical: Array, n_bins: int
    ) -> "Indicators":
        if weights is not None:
            X, weights = X[weights > 0], weights[weights > 0]
        shares = np.ones(X.shape[0]) if weights is None else weights
        mass, full = shares.sum(), categorical.copy()
        by_column = X.tocsc() if sparse.issparse(X) else None

        def bounds_of(j: int) -> Array:
            if by_column is None:
                cells, rows = X[:, j].copy(), slice(None)
            else:
                stored = slice(by_column.indptr[j], by_column.indptr[j + 1])
                cells, rows = by_column.data[stored], by_column.indices[stored]
            kept = cells != 0
            kept_weights = None if weights is None else weights[rows][kept]
            cells = cells[kept]
            filled = cells.size if kept_weights is None else kept_weights.sum()
            full[j] |= 2 * filled > mass
            zeros = mass - filled if full[j] and cells.size < shares.size else 0
            return _column_bounds(cells, kept_weights, zeros, categorical[j], n_bins)

        # Most words only ever have one value, and need no look of their own.
        pending = np.arange(X.shape[1])
        if by_column is not None:
            pending = np.flatnonzero(categorical | _needs_bins(by_column, shares))
        bounds = [_ANY_NUMBER] * X.shape[1]
        for group in np.array_split(pending, 1 + X.size // 10_000_000 + pending.size // 2000):
            for j, found in zip(group, run_each(bounds_of, group), strict=True):
                bounds[j] = found
            report(0)
        return cls(np.cumsum([0, *map(len, bounds)]), np.concatenate(bounds), full)

    @cached_property
    def owners(self) -> Array:
        """The column of each indicator."""
        return np.repeat(np.arange(self.full.size), np.diff(self.firsts))

    @cached_property
    def _arrays(self) -> tuple[Array, ...]:
        lows, highs = (np.append(ends, np.zeros(WINDOW)) for ends in self.bounds.T)
        slots = np.where(self.full, np.cumsum(self.full) - 1, -1)
        return self.firsts, lows, highs, slots, np.flatnonzero(self.full)

    def fired(self, X: Matrix) -> Fired:
        n, arrays = X.shape[0], self._arrays
        size = X.size if isinstance(X, np.ndarray) else X.size + n * arrays[-1].size
        if size >= 2**31:
            raise ValueError(f"maxent takes under 2³¹ values at once, and these are {size:,}.")
        out = np.empty(size), np.empty(size, np.int32), np.zeros(n + 1, np.int32)
        run_blocks(fire, n, as_rows(X), arrays, out, grain=1 + 30_000 * n // (size + 1))
        return Fired(*out, (n, len(self.bounds)))

    def names(self, features: Sequence[Feature]) -> list[Feature]:
        return [
            Feature(_rule(features[j], low, high, self.full[j]), features[j].column, "indicator")
            for j, (low, high) in zip(self.owners.tolist(), self.bounds.tolist(), strict=True)
        ]

    def save(self) -> Json:
        return {"firsts": self.firsts, "bounds": self.bounds, "full": self.full}

    @classmethod
    def restore(cls, saved: Saved, n_features: int) -> "Indicators":
        bounds = saved.array("bounds", (None, 2), finite=False)
        require(bounds.size and (bounds[:, 0] <= bounds[:, 1]).all(), "'bounds' are not ranges")
        firsts = saved.offsets("firsts", n_features, len(bounds), np.int64)
        return cls(firsts, bounds, saved.array("full", (n_features,), np.bool_))


def _needs_bins(by_column: Matrix, shares: Array) -> Array:
    """Which columns of a CSC matrix hold differing values or NaN, or are mostly non-zero."""
    data, lengths = by_column.data, np.diff(by_column.indptr)
    starts = by_column.indptr[:-1][lengths > 0]
    varied = np.zeros(lengths.size, bool)
    varied[lengths > 0] = np.minimum.reduceat(data, starts) != np.maximum.reduceat(data, starts)
    needed: Array = varied | (2 * (shares @ (by_column != 0)) > shares.sum())
    return needed


def _rule(feature: Feature, low: float, high: float, full: bool) -> str:
    """An indicator's condition, in the user's terms."""
    name = feature.name
    if low == np.inf:
        return f"{name} is missing"
    if low == high:
        known = feature.kind == "category" and 0 <= low < len(feature.categories)
        return f"{name}={feature.value(low) if known else format(low, '.15g')}"
    cuts = math.nextafter(low, -math.inf), high
    lower, upper = (f"{cut * feature.scale + feature.offset:.15g}" for cut in cuts)
    if low == -_HUGE and high == _HUGE:
        if feature.kind in ("word", "indicator"):
            return name
        return f"{name} is given" if full else f"{name} ≠ 0"
    if low == -_HUGE:
        rule = f"{name} ≤ {upper}"
    else:
        rule = f"{name} > {lower}" if high == _HUGE else f"{lower} < {name} ≤ {upper}"
    return f"{rule}, not 0" if low <= 0 <= high and not full else rule
