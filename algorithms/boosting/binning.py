"""Turn each column into at most 255 bins, so that a split is sought among bins, not values."""

from dataclasses import dataclass, replace
from functools import cached_property
from itertools import chain
from typing import NamedTuple

import numpy as np
from scipy import sparse

from algorithms.boosting.bin_kernels import (
    FULL,
    GROUP,
    Bins,
    Scales,
    bin_dense,
    bin_runs,
    choose_thresholds,
    merge_equal,
)
from algorithms.core.arrays import Array, Matrix, plain
from algorithms.core.progress import report
from algorithms.core.threads import run_blocks

MAX_BINS = FULL - 1
#: A feature with more bins than this is given them all, which makes its cells quicker to count.
_NEARLY_FULL = 200
#: A dense matrix's thresholds are chosen on about this many rows.
_SAMPLE_ROWS = 100_000
#: A column of a sparse matrix is kept sparse unless more than this share of it is filled.
_DENSE_SHARE = 0.2
_CELLS_FOR_A_THREAD = 1 << 17
_CELLS_BETWEEN_REPORTS = 1 << 24
_HIGHEST = np.finfo(np.float64).max


class _Feature(NamedTuple):
    column: int
    marks: Array


@dataclass(frozen=True)
class Binned:
    """The binned rows, and what their bins stand for.

    A column that cannot be split gives no feature, and one with very many categories gives several.
    """

    bins: Bins
    n_columns: int
    #: (features,): the column that each was made from.
    source: Array
    scales: Scales


@dataclass(frozen=True)
class Binner:
    #: (rows,).
    weights: Array
    #: (columns,).
    is_category: Array
    max_bins: int
    #: The least weight of a leaf, and of a category that is worth a bin.
    min_leaf: float
    min_category: float

    def bin(self, X: Matrix) -> Binned:
        if sparse.issparse(X):
            return self._bin_sparse(X.tocsc())
        sample = X[:: max(1, X.shape[0] // 64)]
        if X.shape[1] > 64 and np.count_nonzero(sample) < sample.size * _DENSE_SHARE / 4:
            return self._bin_sparse(sparse.csc_array(X))
        return self._bin_dense(X)

    def _bin_dense(self, X: Array) -> Binned:
        rows = np.flatnonzero(self.weights)
        if rows.size > _SAMPLE_ROWS:
            rows = rows[np.random.default_rng(0).random(rows.size) * rows.size < _SAMPLE_ROWS]
        weights = self.weights[rows]

        def features_of(start: int, stop: int) -> list[_Feature]:
            features = []
            for column in range(start, stop):
                cells, own = X[:, column], []
                # A sample would miscount rare categories, and may hold only a column's usual value.
                if not self.is_category[column]:
                    own = self._features(column, cells[rows], weights)
                features += own or self._features(column, cells, self.weights)
                report(0.0)
            return features

        # Short columns cost mostly Python, for which threads would only queue.
        grain = 1 if rows.size > 10_000 else X.shape[1]
        features = list(chain(*run_blocks(features_of, X.shape[1], grain=grain)))
        binned = self._empty(X.shape, features, [])
        shared = (X, binned.source, binned.scales, binned.bins.by_row, binned.bins.by_column)
        width = max(len(features), 1)

        def fill(start: int, stop: int) -> None:
            step = _CELLS_BETWEEN_REPORTS // width + 1
            for first in range(start, stop, step):
                bin_dense(first, min(first + step, stop), *shared)
                report(0.0)

        run_blocks(fill, X.shape[0], grain=_CELLS_FOR_A_THREAD // width)
        return binned

    def _sparse_features(self, X: Matrix) -> tuple[list[_Feature], list[_Feature]]:
        """The features of a CSC matrix that are full enough to keep as dense, and the others."""
        n_rows, filled, starts = X.shape[0], np.diff(X.indptr), X.indptr.tolist()
        total = self.weights.sum()
        dense, scattered = list[_Feature](), list[_Feature]()
        # A number that is either 0 or one other value, as a rare word's count is, has the same
        # bins as any other with that value.
        is_binary, marks_for = self._is_binary(X).tolist(), dict[float, Array]()
        # Some side of a split has no zeros, and it must be heavy enough for a leaf.
        for column in np.flatnonzero(filled * self.weights.max() >= self.min_leaf).tolist():
            start, stop = starts[column : column + 2]
            group = dense if stop - start > n_rows * _DENSE_SHARE else scattered
            if is_binary[column] and (value := X.data.item(start)) in marks_for:
                group.append(_Feature(column, marks_for[value]))
                continue
            values, weights = X.data[start:stop], self.weights.take(X.indices[start:stop])
            zeros = total - weights.sum() if values.size < n_rows else 0.0
            group += (features := self._features(column, values, weights, zeros))
            if is_binary[column] and features:
                marks_for[value] = features[0].marks
            report(0.0)
        return dense, scattered

    def _is_binary(self, X: Matrix) -> Array:
        """Which columns of numbers in a CSC matrix have weight both on 0 and on one other value."""
        filled = np.diff(X.indptr)
        is_binary: Array = (filled > 0) & (filled < np.count_nonzero(self.weights))
        used, starts = filled > 0, X.indptr[:-1][filled > 0]
        is_equal = np.minimum.reduceat(X.data, starts) == np.maximum.reduceat(X.data, starts)
        is_binary[used] &= is_equal & np.logical_or.reduceat((self.weights > 0)[X.indices], starts)
        return is_binary & ~self.is_category

    def _bin_sparse(self, X: Matrix) -> Binned:
        dense, scattered = self._sparse_features(X)
        binned = self._empty(X.shape, dense, scattered)
        bins, n_dense = binned.bins, len(dense)
        X = X[:, binned.source]
        edges, rows = plain(X.indptr, np.int64), plain(X.indices, np.int32)
        found = np.empty(X.nnz, np.uint8)
        bin_runs(X.data, edges, binned.scales, found)
        zeros, singly = np.zeros(binned.source.size), np.arange(binned.source.size + 1)
        bin_runs(zeros, singly, binned.scales, bins.zero_bin)
        del X
        for feature, column in enumerate(bins.by_column):
            own = slice(edges[feature], edges[feature + 1])
            column[:] = bins.zero_bin[feature]
            column[rows[own]] = found[own]
        bins.by_row[:] = bins.by_column.T
        rest = edges[n_dense]
        bins = _with_sparse(bins, edges[n_dense:] - rest, rows[rest:], found[rest:])
        return replace(binned, bins=bins)

    @cached_property
    def _is_even(self) -> bool:
        """Whether all the rows that have a weight have the same."""
        return bool(np.ptp(self.weights[self.weights > 0]) == 0)

    def _features(
        self, column: int, values: Array, weights: Array, zeros: float = 0.0
    ) -> list[_Feature]:
        """The features of a column that has these cells, and a further weight of zeros."""
        values, weights, has_missing = _distinct(values, weights, zeros, self._is_even)
        if values.size + has_missing < 2:
            return []
        if self.is_category[column]:
            commonest = np.argsort(-weights, kind="stable")
            codes = values[commonest[: np.count_nonzero(weights >= self.min_category)]]
            groups = range(0, codes.size, MAX_BINS)
            return [_Feature(column, np.sort(codes[first : first + MAX_BINS])) for first in groups]
        marks = np.empty(MAX_BINS)
        count = choose_thresholds(values, weights, marks[: self.max_bins - 1])
        marks[count:] = _HIGHEST
        return [_Feature(column, marks if count >= _NEARLY_FULL else marks[: count + 1].copy())]

    def _empty(
        self, shape: tuple[int, ...], dense: list[_Feature], scattered: list[_Feature]
    ) -> Binned:
        """Room for the bins of these features."""
        features = sorted(dense, key=lambda feature: feature.marks.size < MAX_BINS) + scattered
        source = np.array([feature.column for feature in features], np.int32)
        slots = np.cumsum([0, *(feature.marks.size + 1 for feature in features)], dtype=np.uint32)
        marks = np.full(slots[-1] + GROUP, np.inf)
        for first, feature in zip(slots.tolist(), features, strict=False):
            marks[first : first + feature.marks.size] = feature.marks
        ends = np.minimum(slots[:-1, None] + np.arange(1, GROUP + 1) * GROUP, slots[1:, None])
        scales = Scales(slots, self.is_category[source], marks, marks[ends - 1])
        bins = Bins(
            by_row=np.empty((shape[0], len(dense)), np.uint8),
            by_column=np.empty((len(dense), shape[0]), np.uint8),
            slots=slots,
            is_category=scales.is_category,
            zero_bin=np.zeros(source.size, np.uint8),
            row_edges=np.empty(0, np.int64),
            row_slots=np.empty(0, np.uint32),
            column_edges=np.empty(0, np.int64),
            column_rows=np.empty(0, np.int32),
            column_bins=np.empty(0, np.uint8),
        )
        return Binned(bins, shape[1], source, scales)


def _distinct(
    values: Array, weights: Array, zeros: float, is_even: bool
) -> tuple[Array, Array, bool]:
    """The distinct values that carry weight, ascending; their weights; and whether any is NaN."""
    counted = weights > 0
    values, weights = values[counted], weights[counted]
    if is_even:
        values.sort()
    else:
        order = np.argsort(values)
        values, weights = values[order], weights[order]
    merged = np.empty((2, values.size + 1))
    count, has_missing = merge_equal(values, weights, zeros, merged)
    return merged[0, :count], merged[1, :count], has_missing


def _with_sparse(bins: Bins, edges: Array, rows: Array, found: Array) -> Bins:
    """Add the sparse features, given as CSC."""
    n_rows, n_dense = bins.by_row.shape
    slots = np.repeat(bins.slots[n_dense:-1], np.diff(edges)) + found
    by_row = sparse.csc_array((slots, rows, edges.astype(np.int32)), (n_rows, edges.size - 1))
    by_row = by_row.tocsr()
    return bins._replace(
        row_edges=plain(by_row.indptr, np.int64),
        row_slots=by_row.data,
        column_edges=edges,
        column_rows=rows,
        column_bins=found,
    )
