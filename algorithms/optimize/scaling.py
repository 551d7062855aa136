"""Iterative scaling for log-linear models whose features are not negative.

Let f#(x, y) be the sum of all features. Jensen's inequality bounds the loss by a function in which
each weight's step δᵢ stands alone, and is best where

    Σ P̃(x) P(y|x) fᵢ(x, y) exp(δᵢ f#(x, y)) = Σ P̃(x, y) fᵢ(x, y) - (the penalty's slope).

That is improved iterative scaling (IIS). The bound still holds when f# is rounded up: to one of a
few totals, or to its greatest value everywhere, which is generalised iterative scaling (GIS).
"""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from algorithms.core.arrays import Array, plain
from algorithms.core.progress import Training
from algorithms.core.threads import run_blocks
from algorithms.optimize.kernels import rescale
from algorithms.optimize.problem import Monitor, Penalty, Stopping

#: `expect(weights, expected)` returns the unpenalised loss, and overwrites `expected` (totals,
#: weights) with each feature's expectation under the model, split by the total that f# rounds to.
Expect = Callable[[Array, Array], float]


class ScalingForm(NamedTuple):
    """A model's loss, in the terms that `iterative_scaling` takes."""

    expect: Expect
    observed: Array
    totals: Array


def round_totals(sums: Array, count: int) -> tuple[Array, Array]:
    """At most `count` ascending totals, and for each of `sums` (f#) the position of the least that
    is no smaller. One total gives GIS."""
    totals = np.unique(sums)
    if totals.size > count:
        shares = np.arange(1, count + 1) / count
        totals = np.unique(np.quantile(sums, shares, method="higher"))
    return (totals if totals[-1] > 0 else np.ones(1)), np.searchsorted(totals, sums)


def iterative_scaling(
    expect: Expect,
    start: Array,
    penalty: Penalty,
    stopping: Stopping,
    training: Training,
    *,
    observed: Array,
    totals: Array,
) -> Array:
    """Minimise from `start`, which is overwritten. `observed` is the data's feature sums."""
    weights, observed, totals = plain(start), plain(observed), plain(totals)
    expected = np.empty((totals.size, weights.size))
    monitor = Monitor(stopping, training)
    while True:
        value = expect(weights, expected) + penalty.value(weights)
        if monitor.ends_at(value) or monitor.exhausted():
            return weights
        run_blocks(rescale, weights.size, weights, observed, expected, totals, penalty.terms)
