"""Probabilities from scores: softmax(a·score), with the one slope a > 0 fitted on held-out rows.

This is Platt's sigmoid without its offset, which would let the most probable class differ from the
class on whose side of the boundary a row lies.
"""

from collections.abc import Callable

import numpy as np
from scipy import optimize, special

from algorithms.core.arrays import Array
from algorithms.core.progress import portion

_FOLDS = 5
#: One number needs no more held-out rows than this, so large data sets skip the later folds.
_ENOUGH_ROWS = 2000


def _by_class(scores: Array) -> Array:
    return np.column_stack([np.zeros_like(scores), scores]) if scores.ndim == 1 else scores


def probabilities(scores: Array, slope: float) -> Array:
    logits = slope * _by_class(scores)
    odds = np.exp(logits - logits.max(axis=1, keepdims=True))
    shares: Array = odds / odds.sum(axis=1, keepdims=True)
    return shares


def folds_of(y: Array, weights: Array, rng: np.random.Generator) -> list[Array]:
    """Stratified rows to hold out. A class's only row is never among them."""
    rows = rng.permutation(np.flatnonzero(weights))
    rows = rows[np.argsort(y[rows], kind="stable")]
    rows = rows[np.bincount(y[rows])[y[rows]] > 1]
    needed = -(-_ENOUGH_ROWS * _FOLDS // max(rows.size, 1))
    return [np.sort(rows[fold::_FOLDS]) for fold in range(min(_FOLDS, needed, rows.size))]


def fit_slope(
    held_out_scores: Callable[[Array], Array], folds: list[Array], y: Array, weights: Array
) -> float:
    """Minimise the log loss against Platt's softened targets, which keep the slope finite."""
    if not folds:
        return 1.0
    parts = []
    for fold, rows in enumerate(folds):
        with portion(fold / len(folds), (fold + 1) / len(folds)):
            parts.append(_by_class(held_out_scores(rows)))
    scores, rows = np.vstack(parts), np.concatenate(folds)
    y, weights, n_classes = y[rows], weights[rows], scores.shape[1]
    own = scores[np.arange(y.size), y]
    doubt = 1 / (np.bincount(y)[y] + 2)
    expected = (1 - doubt) * own + doubt * (scores.sum(axis=1) - own) / (n_classes - 1)

    def loss(log_slope: float) -> float:
        slope = np.exp(log_slope)
        return float(weights @ (special.logsumexp(slope * scores, axis=1) - slope * expected))

    return float(np.exp(optimize.minimize_scalar(loss, bounds=(-7, 12), method="bounded").x))
