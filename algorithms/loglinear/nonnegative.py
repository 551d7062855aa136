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
from algorithms.optimize import ScalingForm, round_totals


def rescaled(loss: LinearLikelihood) -> LinearLikelihood:
    """The same loss, with features whose non-zero values have a mean square of 1.

    Only features that are mostly non-zero are centred, so a sparse matrix stays sparse.
    """
    means, deviations = loss.moments
    filled = loss.row_shares @ (loss.X != 0)
    centres, filled = loss.centres * (filled > 0.5), np.where(filled > 0.5, 1.0, filled)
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


def scaling_form(loss: LinearLikelihood, n_totals: int) -> ScalingForm:
    """The features of a `rescaled` loss, with rows grouped by the total that their f# rounds to."""
    weights = loss.row_shares
    positive, negative = _split(loss)
    ups, downs = positive.sum(axis=1), negative.sum(axis=1)
    sums = np.maximum(ups, downs) if loss.outputs == 1 else ups + (loss.outputs - 1) * downs
    totals, levels = round_totals(sums * (weights > 0), n_totals)
    members = [np.flatnonzero(levels == level) for level in range(totals.size)]
    groups = [(rows, positive[rows].T, negative[rows].T) for rows in members]

    def feature_sums(shares: Array) -> Array:
        """(totals, weights), when each row's classes have these shares."""
        inside = shares * weights[:, None]
        outside = weights[:, None] - inside
        parts = [up @ inside[rows] + down @ outside[rows] for rows, up, down in groups]
        return np.reshape(parts, (totals.size, -1))

    def expect(point: Array, expected: Array) -> float:
        expected[:] = feature_sums(loss.probabilities(loss.planes(point), loss.X))
        return loss(point, np.empty(point.size))

    labels = loss.y[:, None] == np.arange(max(loss.outputs, 2))[-loss.outputs :]
    return ScalingForm(expect, feature_sums(labels).sum(axis=0), totals)
