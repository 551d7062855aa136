"""The linear model in maximum-entropy form, with the non-negative features that GIS and IIS need.

Split a feature as z = z⁺ - z⁻. Adding z⁻ to the score of every class leaves P(y|x) as it was, and
turns the feature z·[y = k] into z⁺·[y = k] + z⁻·[y ≠ k], which is never negative and has the same
weight. So the penalty, and the optimum, are those of the other solvers.
"""

from dataclasses import replace

import numpy as np
from scipy import sparse

from algorithms.core.arrays import Array, Matrix
from algorithms.loglinear.likelihood import LinearLikelihood
from algorithms.optimize import round_totals


def rescaled(loss: LinearLikelihood) -> LinearLikelihood:
    """The same loss, with features whose non-zero values have a mean square of 1.

    A sparse feature is centred only if it is mostly non-zero, so that the matrix stays sparse.
    """
    means, deviations = loss.moments
    centres, filled = loss.centres, 1.0
    if sparse.issparse(loss.X):
        weights = np.ones(loss.y.size) if loss.weights is None else loss.weights
        filled = weights @ (loss.X != 0) / loss.mass
        centres, filled = centres * (filled > 0.5), np.where(filled > 0.5, 1.0, filled)
    scales = loss.scales.copy()
    spreads = np.hypot(means - centres, deviations)
    np.divide(np.sqrt(filled), spreads, out=scales[:-1], where=scales[:-1] > 0)
    return replace(loss, centres=centres, scales=scales)


def _split(loss: LinearLikelihood) -> tuple[Matrix, Matrix]:
    if not sparse.issparse(loss.X):
        Z = loss.standardised(loss.X)
        return np.maximum(Z, 0), np.maximum(-Z, 0)
    ones = sparse.csr_array(np.ones((loss.y.size, 1)))
    centred = loss.X - ones @ sparse.csr_array(loss.centres[None])
    Z = sparse.hstack([centred, ones], "csr") @ sparse.diags_array(loss.scales)
    return Z.maximum(0), (-Z).maximum(0)


class SplitFeatures:
    """The features of a `rescaled` loss, with rows grouped by the total that their f# rounds to."""

    def __init__(self, loss: LinearLikelihood, n_totals: int) -> None:
        self.loss = loss
        self.weights = (np.ones(loss.y.size) if loss.weights is None else loss.weights) / loss.mass
        positive, negative = _split(loss)
        ups, downs = positive.sum(axis=1), negative.sum(axis=1)
        sums = np.maximum(ups, downs) if loss.outputs == 1 else ups + (loss.outputs - 1) * downs
        self.totals, levels = round_totals(sums * (self.weights > 0), n_totals)
        members = [np.flatnonzero(levels == level) for level in range(self.totals.size)]
        self.groups = [(rows, positive[rows].T, negative[rows].T) for rows in members]
        labels = loss.y[:, None] == np.arange(max(loss.outputs, 2))[-loss.outputs :]
        self.observed = self._sums(labels).sum(axis=0)

    def _sums(self, shares: Array) -> Array:
        """(totals, weights): the features' sums when each row's classes have these shares."""
        inside = shares * self.weights[:, None]
        outside = self.weights[:, None] - inside
        sums = [up @ inside[rows] + down @ outside[rows] for rows, up, down in self.groups]
        return np.reshape(sums, (len(sums), -1))

    def expect(self, point: Array, expected: Array) -> float:
        expected[:] = self._sums(self.loss.probabilities(self.loss.planes(point), self.loss.X))
        return self.loss(point, np.empty(point.size))
