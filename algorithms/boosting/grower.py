"""Plan the growing of trees on some binned rows, and turn the grown trees into a `Forest`."""

from collections.abc import Sequence

import numpy as np

from algorithms.boosting.bin_kernels import Bins
from algorithms.boosting.binning import Binned
from algorithms.boosting.growing import NODE, TURNS, Rules, Space, grow
from algorithms.boosting.splitting import SPLIT
from algorithms.core.arrays import Array
from algorithms.core.threads import run_team
from algorithms.trees.forest import LEAF, Forest

#: Seeking splits costs a tree about this many counted cells for each slot of a histogram.
_CELLS_A_SLOT = 40
_CELLS_FOR_A_THREAD = 150_000
#: From this many cells a slot, adding up the members' histograms costs less than sharing rows.
_TALL = 100
_POOL_BYTES = 1 << 27


def _cells(bins: Bins) -> int:
    return bins.by_row.size + bins.row_slots.size


def useful_threads(bins: Bins) -> int:
    """How many threads one tree has work for."""
    return max(1, (_cells(bins) + _CELLS_A_SLOT * int(bins.slots[-1])) // _CELLS_FOR_A_THREAD)


class Grower:
    """Grows one tree at a time, on `size` threads, from the derivatives put in `pairs`."""

    def __init__(self, bins: Bins, rules: Rules, size: int) -> None:
        self._bins, self._rules, self._size = bins, rules, size
        n_rows, n_slots = bins.by_row.shape[0], int(bins.slots[-1])
        tall = size > 1 and _cells(bins) > _TALL * n_slots
        own_rows = n_rows // size + TURNS if tall else n_rows
        # Of m leaves in the end, at most m / 2 at a time are yet to be split.
        n_histograms = min(rules.max_leaves // 2, _POOL_BYTES // (16 * n_slots + 1)) + 2
        self._space = Space(
            pairs=np.empty(2 * n_rows, np.int64),
            leaf_of=np.empty(n_rows, np.uint16),
            idle=np.empty(n_rows, np.uint8),
            pool=_histograms(n_histograms, n_slots),
            partial=_histograms(size if tall else 0, n_slots),
            shares=bins.slots.searchsorted(np.linspace(0, n_slots, size + 1)),
            offers=np.empty((size, 2 * rules.max_leaves - 1), SPLIT),
            totals=np.empty((size, 3), np.int64),
            rows=np.empty((size, own_rows), np.int32),
            spare=np.empty((size, own_rows), np.int32),
            column=np.zeros((size, n_rows), np.uint8),
        )
        #: (rows × 2,): gradients and Hessians, not yet weighted. Growing a tree spoils them.
        self.pairs = self._space.pairs.view(np.float64)
        #: (rows,): each row's leaf in the latest tree.
        self.leaf_of = self._space.leaf_of

    def grow(self, weights: Array, sums: tuple[float, float, float], seed: int) -> Array:
        """The nodes of a new tree."""
        tree = np.zeros(2 * self._rules.max_leaves - 1, NODE)
        shared = (self._bins, self._space, self._rules, weights, sums, seed, tree)
        n_nodes = run_team(grow, self._size, *shared)
        return tree if n_nodes == tree.size else tree[:n_nodes].copy()


def _histograms(count: int, n_slots: int) -> Array:
    """Room for histograms, each starting on a cache line."""
    words = -(-n_slots // 4) * 8
    memory = np.empty(count * words + 8, np.int64)
    first = -memory.ctypes.data % 64 // 8
    return memory[first : first + count * words].reshape(count, words)


def as_forest(
    trees: Sequence[Array], binned: Binned, n_outputs: int, rows_a_weight: float
) -> tuple[Forest, Array]:
    """The trees in the columns' own values, and the total gain of the splits on each column."""
    sizes = np.array([tree.size for tree in trees])
    roots = sizes.cumsum() - sizes
    nodes = np.concatenate([tree.view(np.uint8) for tree in trees]).view(NODE)
    splits = np.flatnonzero(nodes["child"])
    features, right = nodes["feature"][splits], nodes["right"]
    first = binned.bins.slots[features].astype(np.int64)
    n_bins = binned.bins.slots[features + 1] - first - 1

    def side(node: Array, bin_: Array) -> Array:
        sides: Array = right[node, bin_ >> 6] >> (bin_ & 63) & 1
        return sides

    column = np.full(nodes.size, LEAF, np.int32)
    threshold, fallback = np.zeros(nodes.size), np.zeros(nodes.size, np.int32)
    column[splits], fallback[splits] = binned.source[features], side(splits, n_bins)
    threshold[splits] = binned.scales.marks[first + nodes["cut"][splits]]
    # A split on categories lists those that do not take its fallback.
    counts = n_bins * binned.bins.is_category[features]
    owners = np.repeat(splits, counts)
    bins = np.arange(owners.size) - np.repeat(counts.cumsum() - counts, counts)
    listed = side(owners, bins) != fallback[owners]
    forest = Forest(
        n_features=binned.n_columns,
        feature=column,
        threshold=threshold,
        child=nodes["child"] + np.repeat(roots, sizes),
        fallback=fallback,
        value=nodes["value"][:, None],
        cover=nodes["cover"] * rows_a_weight,
        edges=owners[listed].searchsorted(np.arange(nodes.size + 1)),
        codes=binned.scales.marks[(np.repeat(first, counts) + bins)[listed]],
        branches=1 - fallback[owners[listed]],
        roots=roots,
        output=np.arange(len(trees)) % n_outputs,
    )
    gains = np.bincount(column[splits], nodes["gain"][splits], binned.n_columns)
    return forest, gains.astype(np.float64)
