"""The ways to minimise a CRF's penalised loss. Each returns the weights as in the table."""

from itertools import pairwise

import numpy as np

from algorithms.core.arrays import Array
from algorithms.core.progress import Training, report
from algorithms.optimize import Penalty, Stopping, iterative_scaling, lbfgs, round_totals
from algorithms.optimize.problem import Monitor
from algorithms.sequence.crf.likelihood import Batch, Likelihood

#: AdaGrad's rate, and the sum of squared slopes that it starts from.
_SGD_RATE, _SGD_START = 0.3, 8.0
_SNAPSHOTS = 4


def quasi_newton(
    likelihood: Likelihood, penalty: Penalty, stopping: Stopping, training: Training, memory: int
) -> Array:
    """L-BFGS; with no memory, gradient descent."""
    # The loss curves most along frequent features. Shrinking their variables a little speeds the
    # first iterations; evening the curvature out fully would slow the last, as features overlap.
    scales = (1 + 0.05 * np.abs(likelihood.observed(likelihood.batches))) ** -0.18
    likelihood.scales, scaled = scales, Penalty(penalty.l1, penalty.l2, scales * penalty.factors)
    start = np.zeros(scales.size)
    return scales * lbfgs(likelihood, start, scaled, stopping, training, memory=memory)


def _most_features(batch: Batch) -> float:
    """An upper bound on f#, the sum of all features along any path of any of the sequences."""
    sums = np.zeros(batch.path.size)
    for cuts, _, values in batch.terms:
        if (values < 0).any():
            raise ValueError(
                "GIS and IIS need features that are not negative; use another solver, or split "
                "each such feature into its positive and negative parts."
            )
        running = np.r_[0, values.cumsum()][cuts[::2]] if values.size else cuts[::2]
        sums += np.diff(running)
    return float(np.diff(np.r_[0, sums.cumsum()][batch.edges]).max())


def scale_iteratively(
    likelihood: Likelihood, penalty: Penalty, stopping: Stopping, training: Training, n_totals: int
) -> Array:
    """GIS (the textbook's algorithm S) with one total of features; with more, IIS (its T)."""
    batches = likelihood.batches
    if not all(batch.complete for batch in batches):
        raise ValueError("GIS and IIS need a tag for every token; use another solver.")
    totals, levels = round_totals(np.array([_most_features(one) for one in batches]), n_totals)
    groups = [[batches[n] for n in np.flatnonzero(levels == level)] for level in range(totals.size)]
    observed = np.array([likelihood.observed(group) for group in groups])

    def expect(weights: Array, expected: Array) -> float:
        likelihood.set_weights(weights)
        loss = sum(map(likelihood.evaluate, groups, expected))
        expected += observed
        np.maximum(expected, 0.0, out=expected)
        return loss

    start = np.zeros(likelihood.cells.size)
    return iterative_scaling(
        expect, start, penalty, stopping, training, observed=observed.sum(axis=0), totals=totals
    )


def averaged_sgd(
    likelihood: Likelihood,
    penalty: Penalty,
    stopping: Stopping,
    training: Training,
    random: np.random.Generator,
) -> Array:
    """Step on one small batch at a time, and answer with an average that favours later weights."""
    table, cells, batches = likelihood.table, likelihood.cells, likelihood.batches
    memory = np.zeros((2, table.size))
    memory[1] = np.inf
    curvature = penalty.curvature(cells.size)
    memory[0, cells] = curvature / np.maximum(likelihood.by_feature(likelihood.counts), 1)
    memory[1, cells] = _SGD_START
    memories = [np.ascontiguousarray(half.T) for half in likelihood.halves(memory.T)]
    average, gradient = np.zeros((2, cells.size))
    monitor, n_snapshots = Monitor(stopping, training), 0
    while True:
        current = table.copy()
        value = likelihood(average, gradient) + float(curvature @ average**2) / 2
        if monitor.ends_at(value) or monitor.exhausted():
            return average
        table[:] = current
        order = random.permutation(len(batches))
        for a, b in pairwise(np.linspace(0, order.size, _SNAPSHOTS + 1).astype(int)):
            for position in order[a:b]:
                batch = batches[position]
                _, slopes = likelihood.slopes(batch, likelihood.chain(batch))
                parts = batch.terms, slopes, likelihood.halves(table), memories
                for layout, terms, slope, half, own in zip(likelihood.layouts, *parts, strict=True):
                    layout.descend(terms, slope, _SGD_RATE, half, own)
            n_snapshots += 1
            average += (table[cells] - average) * (4 / (n_snapshots + 3))
            report(monitor.done)
