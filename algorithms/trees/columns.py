"""Sort each column of the training rows once, for all the nodes of a tree to search."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property, partial
from itertools import pairwise
from typing import Any

import numpy as np
from scipy import sparse

from algorithms.core.arrays import Array, Matrix
from algorithms.core.threads import run_each, thread_count
from algorithms.trees.column_kernels import ROW, RUN, halve, hash_rows, regroup
from algorithms.trees.sorting import enter_dense, enter_sparse, pack_keys

_CELLS_SORTED_AT_ONCE = 1 << 16
_ENTRIES_FOR_A_THREAD = 1 << 16
#: The fixed cost of visiting a run, in entries.
_RUN_COST = 12
#: A feature is rare if it is non-zero in less than this share of the rows.
_RARE = 0.05


@dataclass
class Columns:
    """Some rows of a matrix, in the form that `column_kernels` describes."""

    X: Matrix
    #: The rows of X that take part, as int32, or None for all. Entries count among these.
    rows: Array | None
    entries: Array
    #: (features,): the runs of the root.
    runs: Array
    #: (features,): the number of distinct values, with "missing" as one.
    n_values: Array

    @property
    def n_rows(self) -> int:
        return int(self.X.shape[0] if self.rows is None else self.rows.size)

    @cached_property
    def has_ties(self) -> Array:
        """(features,): whether any two of a column's entries have the same value."""
        lengths = self.runs["length"]
        tied: Array = self.n_values - (lengths < self.n_rows) < lengths
        return tied

    @cached_property
    def search_order(self) -> Array:
        """The runs in the order in which they win ties: by feature, after the rarest features.

        In a small node many words part the rows alike. A split on the rarest misleads the fewest
        new rows.
        """
        presence = np.minimum(self.runs["length"], _RARE * self.n_rows)
        ordered: Array = self.runs[presence.argsort(kind="stable")]
        return ordered

    def cells(self, rows: Array, features: Array) -> Array:
        """The values at these places; a negative row stands for a zero that has no entry."""
        if not rows.size:
            return np.empty(0)
        found = self.X[rows if self.rows is None else self.rows[rows], features]
        return np.where(rows < 0, 0.0, found)

    def row_hashes(self, seed: int) -> Array:
        """Random numbers that depend on each row's content, but not on its place or its units."""
        hashes = np.zeros(self.n_rows, np.int64)
        hash_rows(self.runs, self.entries, seed, hashes)
        return hashes


def sort_columns(X: Matrix, rows: Array | None = None) -> Columns:
    if X.shape[0] > ROW:
        raise ValueError(f"A tree takes at most {ROW:,} rows, and there are {X.shape[0]:,}.")
    runs = np.zeros(X.shape[1], RUN)
    runs["feature"] = np.arange(runs.size)
    n_values = np.zeros(runs.size, np.int32)
    sort = _sort_sparse if sparse.issparse(X) else _sort_dense
    return Columns(X, rows, sort(X, rows, runs, n_values), runs, n_values)


def _sort_dense(X: Array, rows: Array | None, runs: Array, n_values: Array) -> Array:
    n_rows = X.shape[0] if rows is None else rows.size
    runs["start"] = np.arange(runs.size) * n_rows
    entries = np.empty(runs.size * n_rows, np.uint32)
    step = max(1, _CELLS_SORTED_AT_ONCE // n_rows)

    chosen = np.arange(n_rows, dtype=np.int32) if rows is None else rows

    # Made here, since memory that another thread frees is not reused by this one.
    spaces = list(np.empty((thread_count(), min(step, runs.size), n_rows), np.int64))

    def sort(first: int) -> None:
        some, space = slice(first, first + step), spaces.pop()
        keys = space[: runs[some].size]
        is_exact = pack_keys(X, chosen, first, keys)
        keys.sort(axis=1)
        enter_dense(X, chosen, keys, is_exact, runs[some], n_values[some], entries)
        spaces.append(space)

    run_each(sort, range(0, runs.size, step))
    return entries


def _sort_sparse(X: Matrix, rows: Array | None, runs: Array, n_values: Array) -> Array:
    X = X if rows is None else X[rows]
    lengths = np.bincount(X.indices, minlength=runs.size)
    runs["start"] = lengths.cumsum() - lengths
    entries = np.empty(X.nnz, np.uint32)
    # NaN becomes infinity, since NumPy leaves its vector sort when it meets one.
    cells = np.fmin(X.data, np.inf)
    owners = np.repeat(np.arange(X.shape[0], dtype=np.int32), np.diff(X.indptr))
    enter_sparse(cells, owners, X.indices, cells.argsort(), runs, n_values, entries)
    n_values += runs["length"] < X.shape[0]
    return entries


def visit_runs(
    kernel: Callable[..., None], runs: Array, scratch: Callable[[], Any], entries: Array, *more: Any
) -> None:
    """Call `kernel(first, last, runs, scratch(), entries, *more)` in parallel, on equal shares."""
    n_shares = (entries.size + _RUN_COST * runs.size) // _ENTRIES_FOR_A_THREAD
    if n_shares >= 2:  # That was only a bound, since leaves' entries belong to no run.
        work = (runs["length"] + _RUN_COST).cumsum()
        n_shares = min(4 * thread_count(), work[-1] // _ENTRIES_FOR_A_THREAD)
    if n_shares < 2:
        kernel(0, runs.size, runs, scratch(), entries, *more)
        return
    inner = work.searchsorted(np.arange(1, n_shares) * (work[-1] / n_shares), "right").tolist()
    shares = pairwise([0, *inner, runs.size])
    run_each(lambda share: kernel(*share, runs, scratch(), entries, *more), shares)


def deal(
    columns: Columns, runs: Array, node_of: Array, first_node: int, is_open: Array, n_rows: Array
) -> Array:
    """Divide runs that siblings share, until each node that `is_open` has its own.

    `is_open` and `n_rows` are for the nodes from `first_node` on. Two siblings take one pass.
    """
    entries, has_ties = columns.entries, columns.has_ties
    n_open = np.zeros(is_open.size + 1, np.int64)
    np.add.accumulate(is_open, dtype=np.int64, out=n_open[1:])
    spare, shared = partial(np.empty, node_of.size, np.uint32), True
    while shared and runs.size:
        n_left, halves = np.empty(runs.size, np.int32), np.empty(2 * runs.size, RUN)
        visit_runs(halve, runs, spare, entries, has_ties, node_of, first_node, n_open, n_left)
        count, shared = regroup(runs, n_left, entries, n_open, n_rows, halves)
        halves.resize(count, refcheck=False)
        runs = halves
    return runs
