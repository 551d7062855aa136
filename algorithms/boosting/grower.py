"""Plan the growing of trees on some binned rows, and turn the grown trees into a `Forest`."""

from collections.abc import Sequence

import numpy as np

from algorithms.boosting.bin_kernels import FULL, Bins
from algorithms.boosting.binning import Binned
from algorithms.boosting.growing import GROWN, Rules, grow, new_task
from algorithms.boosting.partition import TURNS
from algorithms.boosting.splitting import ROOM, SPLIT
from algorithms.boosting.steps import FINISHED, LINE, STATE, Space
from algorithms.core.arrays import Array
from algorithms.core.threads import run_each, thread_count
from algorithms.trees.forest import LEAF, Forest

#: Seeking splits costs a tree about this many counted cells for each slot of a histogram.
_CELLS_A_SLOT = 40
#: The work that is worth a thread of a team, and that is worth handing over as a whole tree.
_CELLS_FOR_A_THREAD, _CELLS_TO_HAND_OVER = 250_000, 50_000
#: From this many cells a slot, adding up the members' histograms costs less than sharing rows.
_TALL = 100
_POOL_BYTES = 1 << 27


def _cells(bins: Bins) -> int:
    return bins.by_row.size + bins.row_slots.size


def plan_threads(bins: Bins, n_outputs: int) -> tuple[bool, int]:
    """Whether to grow a round's trees side by side, and on how many threads each."""
    work = _cells(bins) + _CELLS_A_SLOT * int(bins.slots[-1])
    team = min(max(work // _CELLS_FOR_A_THREAD, 1), thread_count())
    # A tree to each thread wastes no time on waiting, if there are trees enough to go round.
    if work > _CELLS_TO_HAND_OVER and (team == 1 or n_outputs >= 2 * team):
        return True, 1
    return False, team


class Grower:
    """Grows one tree at a time, on `size` threads, from the derivatives put in `pairs`."""

    def __init__(self, bins: Bins, rules: Rules, size: int) -> None:
        self._bins, self._rules, self._size = bins, rules, size
        self._space = _space(bins, rules.max_leaves, size)
        #: (rows × 2,): gradients and Hessians, not yet weighted. Growing a tree spoils them.
        self.pairs = self._space.pairs.view(np.float64)
        #: (rows,): each row's leaf in the latest tree.
        self.leaf_of = self._space.leaf_of

    def grow(self, weights: Array, sums: tuple[float, float, float], seed: int) -> Array:
        """The nodes of a new tree."""
        tree = np.zeros(self._space.states.size, GROWN)
        task = new_task(self._rules, weights, sums, seed)
        shared = (self._bins, self._space, task, self._rules.max_depth, tree)
        board = self._space.board
        board.fill(0)

        def take_part(member: int) -> int:
            try:
                return grow(member, *shared)
            finally:
                if member == 0:  # The helpers go home however the leader ends.
                    board[0, FINISHED] = 1

        n_nodes = run_each(take_part, range(self._size))[0]
        tree.resize(n_nodes, refcheck=False)
        return tree


def _space(bins: Bins, max_leaves: int, n_threads: int) -> Space:
    n_rows, n_slots, n_nodes = bins.by_row.shape[0], int(bins.slots[-1]), 2 * max_leaves - 1
    n_shards = n_threads if _cells(bins) > _TALL * n_slots else 1
    own_rows = n_rows // n_shards + TURNS
    # Of m leaves in the end, at most m / 2 at a time are yet to be split.
    n_histograms = min(max_leaves // 2, _POOL_BYTES // (16 * n_slots + 1)) + 2
    return Space(
        board=np.empty((1 + n_threads, LINE), np.int64),
        pairs=np.empty(2 * n_rows, np.int64),
        idle=np.empty(n_rows, np.uint8),
        leaf_of=np.empty(n_rows, np.uint16),
        states=np.empty(n_nodes, STATE),
        offers=np.empty((n_threads, n_nodes), SPLIT),
        pool=_histograms(n_histograms, n_slots),
        partial=_histograms(n_shards if n_shards > 1 else 0, n_slots),
        shares=bins.slots.searchsorted(np.linspace(0, n_slots, n_threads + 1)),
        totals=np.empty((n_threads, 3), np.int64),
        rows=np.empty((n_shards, own_rows), np.int32),
        runs=np.empty((n_shards, n_nodes, 2, 2), np.int64),
        spare=np.empty((n_shards, own_rows), np.int32),
        column=np.zeros((n_shards, n_rows), np.uint8),
        sides=np.empty((n_shards, FULL), np.uint8),
        sums=np.empty((n_threads, 4, ROOM), np.int64),
        keys=np.empty((n_threads, ROOM)),
    )


def _histograms(count: int, n_slots: int) -> Array:
    """Room for histograms, each starting on a cache line."""
    words = -(-n_slots // 4) * 8
    memory = np.empty(count * words + 8, np.int64)
    first = -memory.ctypes.data % 64 // 8
    return memory[first : first + count * words].reshape(count, words)


def as_forest(
    rounds: Sequence[Sequence[Array]], binned: Binned, rows_a_weight: float
) -> tuple[Forest, Array]:
    """The trees in the columns' own values, and the total gain of the splits on each column."""
    trees = [tree for own in rounds for tree in own]
    sizes = np.array([tree.size for tree in trees])
    roots = sizes.cumsum() - sizes
    nodes = np.concatenate([tree.view(np.uint8) for tree in trees]).view(GROWN)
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
        output=np.arange(len(trees)) % len(rounds[0]),
    )
    gains = np.bincount(column[splits], nodes["gain"][splits], binned.n_columns)
    return forest, gains.astype(np.float64)
