"""Early stopping: choose the number of rounds by the loss on rows that the trees never saw.

One small held-out part is a noisy judge, and leaves rows unused that a small table cannot spare. So
several parts are held out in turn where need be, and the chosen rounds are fitted to all the rows.
"""

import math
from dataclasses import dataclass, replace
from operator import methodcaller

import numpy as np

from algorithms.boosting.booster import Additive, Booster, Plan, boost
from algorithms.core.arrays import Array
from algorithms.core.progress import StopReason, portion, report

_JUDGING_ROWS, _MOST_PARTS = 1000, 5
#: Beyond this, the held-out rows would add too little to be worth a second fit.
_MOST_ROWS_TO_REFIT = 50_000


@dataclass(frozen=True)
class EarlyStopping:
    #: The share of the rows in one part.
    share: float
    most_rounds: int
    patience: int
    tol: float

    def boost(self, plan: Plan, weights: Array, strata: Array) -> Additive:
        """The model with the best number of rounds. Each part has its share of every stratum."""
        parts = self._parts(weights, strata, plan.seed)
        refit = len(parts) > 1 or np.count_nonzero(weights) <= _MOST_ROWS_TO_REFIT
        searching = len(parts) / (len(parts) + refit)
        with portion(0, searching):
            model = self._search(plan, [Booster(plan, weights - part, part) for part in parts])
        if not refit:
            return model
        n_rounds, reason = len(model.rounds), model.stop_reason
        with portion(searching, 1):
            model = boost(plan, weights, n_rounds)
        return replace(model, stop_reason=reason) if model.stop_reason == "completed" else model

    def _parts(self, weights: Array, strata: Array, seed: int) -> list[Array]:
        """For each part, the weights of its rows, and 0 for all others."""
        rows = np.random.default_rng(seed).permutation(np.flatnonzero(weights))
        rows = rows[np.argsort(strata[rows], kind="stable")]
        # A row's place in each cycle of 1 / share rows says which part takes it.
        part_of = np.full(weights.size, -1, np.int32)
        part_of[rows] = (np.arange(rows.size) + 0.5) % (1 / self.share)
        # The first row of a stratum always trains, so that every booster knows every class.
        part_of[rows[np.unique(strata[rows], return_index=True)[1]]] = -1
        wanted = min(math.ceil(_JUDGING_ROWS / (rows.size * self.share)), _MOST_PARTS)
        filled = np.flatnonzero(np.bincount(part_of + 1)[1:])[:wanted]
        if not filled.size:
            raise ValueError(
                "Early stopping has no rows to hold out, as there is only one of each class or "
                "one in all; set early_stopping to false."
            )
        return [weights * (part_of == part) for part in filled]

    def _search(self, plan: Plan, boosters: list[Booster]) -> Additive:
        """Advance the boosters in step; return the first one's model at their best round."""
        best, lowest, last_gain, to_beat = 1, np.inf, 0, np.inf
        model = boosters[0].model
        reason: StopReason = "max_iter"
        for done in range(1, self.most_rounds + 1):
            advance = methodcaller("advance", (done - 1) / self.most_rounds)
            # The threads go to the boosters or to each one's trees, whichever are more.
            if len(boosters) > plan.n_outputs:
                plan.each(advance, boosters)
            else:
                for booster in boosters:
                    advance(booster)
            report(done / self.most_rounds, model.history[-1])
            loss = sum(booster.held_out_loss for booster in boosters)
            if loss < lowest:
                best, lowest = done, loss
            if loss < to_beat:
                last_gain, to_beat = done, loss * (1 - self.tol)
            if done - last_gain >= self.patience or all(booster.stalled for booster in boosters):
                reason = "early_stopping"
                break
        rounds, history = model.rounds[:best], model.history[:best]
        return replace(model, rounds=rounds, history=history, stop_reason=reason)
