"""Forward stagewise fitting: add trees to a model, one round at a time."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field, replace
from functools import partial

import numpy as np

from algorithms.boosting.bin_kernels import Bins
from algorithms.boosting.grower import Grower, plan_threads
from algorithms.boosting.growing import Rules
from algorithms.boosting.loss_kernels import add_leaves
from algorithms.boosting.losses import ROWS_FOR_A_THREAD, Loss
from algorithms.core.arrays import Array
from algorithms.core.progress import StopReason, report
from algorithms.core.threads import Item, Result, run_blocks, run_each

#: A total loss beyond this would soon overflow.
_DIVERGED = 1e250


@dataclass(frozen=True)
class Additive:
    """A boosted model on binned rows, and the record of its fit."""

    objective: str
    #: (outputs,): the scores before any tree.
    base: Array
    #: For each round, a tree for each output, and the mean training loss after it.
    rounds: list[list[Array]] = field(default_factory=list)
    history: list[float] = field(default_factory=list)
    stop_reason: StopReason = "completed"


class Plan:
    """What the boosters of one fit have in common. `loss` makes the loss for some row weights."""

    def __init__(
        self,
        bins: Bins,
        rules: Rules,
        loss: Callable[[Array], Loss],
        n_outputs: int,
        learning_rate: float,
        seed: int,
    ) -> None:
        self.loss, self.n_outputs, self.learning_rate, self.seed = (
            loss,
            n_outputs,
            learning_rate,
            seed,
        )
        self.is_random = rules.row_share < 1 or rules.feature_share < 1
        self.side_by_side, team = plan_threads(bins, n_outputs)
        self._new_grower = partial(Grower, bins, rules, team)
        self._idle_growers: list[Grower] = []

    def each(self, function: Callable[[Item], Result], items: Sequence[Item]) -> list[Result]:
        """Call a function that grows trees, on threads if they are grown side by side."""
        threaded = self.side_by_side and len(items) > 1
        return run_each(function, items) if threaded else list(map(function, items))

    def with_grower(self, fit: Callable[..., Array], *arguments: int) -> Array:
        """Call `fit(grower, *arguments)` with a grower that no other thread is using."""
        try:
            grower = self._idle_growers.pop()
        except IndexError:
            grower = self._new_grower()
        tree = fit(grower, *arguments)
        self._idle_growers.append(grower)
        return tree


class Booster:
    """An additive model, and its scores on all the rows.

    It learns from the rows that have a weight in `weights`, and is judged on those of `held_out`.
    """

    def __init__(self, plan: Plan, weights: Array, held_out: Array | None = None) -> None:
        self._plan, self._weight = plan, float(weights.sum())
        self._held_out = np.empty(0) if held_out is None else held_out
        self._random = np.random.default_rng(plan.seed)
        loss = self._loss = plan.loss(weights)
        self.model = Additive(loss.name, loss.constant())
        self._scores = np.repeat(self.model.base[:, None], weights.size, axis=1)
        #: Why further rounds would change nothing, once that is so.
        self.stalled: StopReason | None = None
        _, self.held_out_loss = loss.totals(self._scores, self._held_out)

    def advance(self, progress: float) -> None:
        """Add a round: one tree for each output. `progress` is reported meanwhile."""
        plan, seed = self._plan, int(self._random.integers(2**62))

        def new_tree(output: int) -> Array:
            report(progress)
            return plan.with_grower(self._fit_tree, output, seed + (output << 32))

        trees = plan.each(new_tree, range(plan.n_outputs))
        trained, self.held_out_loss = self._loss.totals(self._scores, self._held_out)
        if not trained < _DIVERGED:
            raise ValueError("Boosting diverged; lower learning_rate.")
        self.model.rounds.append(trees)
        self.model.history.append(trained / self._weight)
        if trained == 0:
            self.stalled = "perfect_fit"
        elif not plan.is_random and all(tree.size == 1 for tree in trees):
            self.stalled = "converged"

    def _fit_tree(self, grower: Grower, output: int, seed: int) -> Array:
        loss, scores = self._loss, self._scores
        sums = loss.derivatives(scores, output, grower.pairs)
        tree = grower.grow(loss.weights, (*sums, self._weight), seed)
        steps = loss.leaf_values(tree["value"], scores, grower.leaf_of)
        tree["value"] = values = steps * self._plan.learning_rate
        shared = (values, grower.leaf_of, scores[output])
        run_blocks(add_leaves, scores.shape[1], *shared, grain=4 * ROWS_FOR_A_THREAD)
        return tree


def boost(plan: Plan, weights: Array, n_rounds: int) -> Additive:
    """Fit so many rounds, or fewer if the rest would change nothing."""
    booster = Booster(plan, weights)
    for done in range(n_rounds):
        booster.advance(done / n_rounds)
        report((done + 1) / n_rounds, booster.model.history[-1])
        if booster.stalled:
            return replace(booster.model, stop_reason=booster.stalled)
    return booster.model
