"""Forward stagewise fitting: one round at a time, for a set number or until it stops helping."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cached_property
from queue import SimpleQueue

import numpy as np

from algorithms.boosting.bin_kernels import Bins
from algorithms.boosting.grower import Grower, useful_threads
from algorithms.boosting.growing import Rules
from algorithms.boosting.loss_kernels import add_leaves
from algorithms.boosting.losses import ROWS_FOR_A_THREAD, Loss
from algorithms.core.arrays import Array
from algorithms.core.progress import StopReason, report
from algorithms.core.threads import run_blocks, run_each, thread_count

#: Below this many cells, a tree takes less time than handing it to a thread.
_CELLS_WORTH_HANDING_OVER = 20_000


@dataclass(frozen=True)
class Plan:
    """What the boosters of one fit have in common."""

    bins: Bins
    rules: Rules
    learning_rate: float
    n_outputs: int
    #: The loss under some row weights.
    loss: Callable[[Array], Loss]
    seed: int

    @cached_property
    def side_by_side(self) -> bool:
        """Whether a round's trees grow on a thread each, which needs no meetings, or as a team."""
        cells = self.bins.by_row.size + self.bins.row_slots.size + 40 * int(self.bins.slots[-1])
        team = min(useful_threads(self.bins), thread_count())
        return cells > _CELLS_WORTH_HANDING_OVER and self.n_outputs >= (2 * team if team > 1 else 2)

    @cached_property
    def growers(self) -> "SimpleQueue[Grower]":
        """The idle growers: one for each tree that may grow at once."""
        growers = SimpleQueue[Grower]()
        if self.side_by_side:
            for _ in range(min(self.n_outputs, thread_count())):
                growers.put(Grower(self.bins, self.rules, 1))
        else:
            team = min(useful_threads(self.bins), thread_count())
            growers.put(Grower(self.bins, self.rules, team))
        return growers


class Booster:
    """An additive model, and its scores on all the rows.

    It learns from the rows that have a weight in `weights`, and is judged on those of `held_out`.
    """

    def __init__(self, plan: Plan, weights: Array, held_out: Array | None = None) -> None:
        self._plan, self._weight = plan, float(weights.sum())
        self._held_out = np.empty(0) if held_out is None else held_out
        self._random = np.random.default_rng(plan.seed)
        self.loss = plan.loss(weights)
        self.base = self.loss.constant()
        self._scores = np.repeat(self.base[:, None], weights.size, axis=1)
        self.trees: list[Array] = []
        #: The mean training loss after each round.
        self.history: list[float] = []
        #: Why further rounds would change nothing, once that is so.
        self.stalled: StopReason | None = None
        _, self.held_out_loss = self.loss.totals(self._scores, self._held_out)

    def advance(self, progress: float) -> None:
        """Add a round: one tree for each output."""
        plan, seed = self._plan, int(self._random.integers(2**62))

        def add_tree(output: int) -> Array:
            tree = self._add_tree(output, seed + (output << 32))
            report(progress)
            return tree

        outputs = range(plan.n_outputs)
        trees = run_each(add_tree, outputs) if plan.side_by_side else list(map(add_tree, outputs))
        self.trees += trees
        trained, self.held_out_loss = self.loss.totals(self._scores, self._held_out)
        if not trained < np.inf:
            raise ValueError("Boosting diverged; lower learning_rate.")
        self.history.append(trained / self._weight)
        sampled = plan.rules.row_share < 1 or plan.rules.feature_share < 1
        if trained == 0:
            self.stalled = "perfect_fit"
        elif not sampled and all(tree.size == 1 for tree in trees):
            self.stalled = "converged"

    def _add_tree(self, output: int, seed: int) -> Array:
        loss, scores = self.loss, self._scores
        grower = self._plan.growers.get()
        try:
            sums = loss.derivatives(scores, output, grower.pairs)
            tree = grower.grow(loss.weights, (*sums, self._weight), seed)
            steps = loss.leaf_values(tree["value"], scores, grower.leaf_of)
            tree["value"] = values = steps * self._plan.learning_rate
            shared = (values, grower.leaf_of, scores[output])
            run_blocks(add_leaves, scores.shape[1], *shared, grain=4 * ROWS_FOR_A_THREAD)
        finally:
            self._plan.growers.put(grower)
        return tree

    def keep(self, n_rounds: int) -> None:
        """Drop the rounds after the first `n_rounds`. No more can be added then."""
        del self.trees[n_rounds * self._plan.n_outputs :], self.history[n_rounds:]


def held_out_parts(
    strata: Array, weights: Array, share: float, count: int, seed: int
) -> list[Array]:
    """Masks for `count` separate parts of the weighted rows, each `share` of every stratum."""
    rows = np.random.default_rng(seed).permutation(np.flatnonzero(weights))
    rows = rows[np.argsort(strata[rows], kind="stable")]
    # A row's place in each cycle of 1 / share rows says which part takes it.
    part = np.full(weights.size, -1, np.int32)
    part[rows] = (np.arange(rows.size) + 0.5) % (1 / share)
    # The first row of a stratum always trains, so that every booster knows every class.
    part[rows[np.unique(strata[rows], return_index=True)[1]]] = -1
    return [part == index for index in range(count)]


def best_round(
    boosters: Sequence[Booster], limit: int, patience: int, tol: float
) -> tuple[int, bool]:
    """Advance the boosters in step until their held-out loss stops falling.

    Returns the number of rounds at which it was lowest, and whether that happened within `limit`.
    """
    best, lowest, last_gain, to_beat = 1, np.inf, 0, np.inf
    for done in range(1, limit + 1):
        for booster in boosters:
            booster.advance((done - 1) / limit)
        loss = sum(booster.held_out_loss for booster in boosters)
        report(done / limit, boosters[0].history[-1])
        if loss < lowest:
            best, lowest = done, loss
        if loss < to_beat:
            last_gain, to_beat = done, loss * (1 - tol)
        if done - last_gain >= patience or all(booster.stalled for booster in boosters):
            return best, True
    return best, False
