"""Gradient boosting written plainly: every split of every leaf is tried on the raw values."""

import numpy as np
from scipy.special import expit, softmax


def _splits(cells):
    """Masks of the rows that go left, with the missing cells on either side."""
    for value in np.unique(cells[~np.isnan(cells)]):
        yield cells <= value
        yield ~(cells > value)


def _best_split(X, rows, gradient, hessian, min_leaf, l2):
    def score(part):
        return gradient[part].sum() ** 2 / (hessian[part].sum() + l2)

    sides = [
        (rows[left], rows[~left])
        for cells in X[rows].T
        for left in _splits(cells)
        if min_leaf <= left.sum() <= rows.size - min_leaf
    ]
    gains = [score(left) + score(right) - score(rows) for left, right in sides]
    return (max(gains), sides[np.argmax(gains)]) if sides else (0, ())


def grow(X, gradient, hessian, max_leaves, min_leaf, l2):
    """The rows of each leaf."""

    def leaf(rows):
        return rows, *_best_split(X, rows, gradient, hessian, min_leaf, l2)

    leaves = [leaf(np.arange(len(X)))]
    while len(leaves) < max_leaves and max(gain for _, gain, _ in leaves) > 1e-9:
        leaves += map(leaf, leaves.pop(np.argmax([gain for _, gain, _ in leaves]))[2])
    return [rows for rows, _, _ in leaves]


def _quantile(values, level):
    return np.quantile(values, level, method="inverted_cdf")


def _start(loss, y, alpha):
    if loss == "softmax":
        return np.log(np.bincount(y) / y.size)
    if loss == "logistic":
        return np.log(y.mean() / (1 - y.mean()))
    if loss == "squared_error":
        return y.mean()
    return _quantile(y, alpha if loss == "quantile" else 0.5)


def _derivatives(loss, y, scores, alpha):
    """(rows, outputs) each, and how a leaf's value follows from its residuals, if not by Newton."""
    if loss == "softmax":
        p, n_classes = softmax(scores, axis=1), scores.shape[1]
        return p - np.eye(n_classes)[y], p * (1 - p) * n_classes / (n_classes - 1), None
    if loss == "logistic":
        p = expit(scores)
        return p - y[:, None], p * (1 - p), None
    errors, ones = scores - y[:, None], np.ones_like(scores)
    if loss == "squared_error":
        return errors, ones, None
    if loss == "huber":
        delta = _quantile(abs(errors), alpha)

        def step(residuals):
            median = _quantile(residuals, 0.5)
            return median + (residuals - median).clip(-delta, delta).mean()

        return errors.clip(-delta, delta), ones, step
    level = alpha if loss == "quantile" else 0.5
    gradient = (errors > 0) * (1 - level) - (errors < 0) * level
    return gradient, ones, lambda residuals: _quantile(residuals, level)


def boost(X, y, loss, rounds, rate, max_leaves, min_leaf, l2, alpha):
    """The scores of the training rows, as (rows, outputs)."""
    scores = np.tile(_start(loss, y, alpha), (len(X), 1))
    for _ in range(rounds):
        gradients, hessians, step = _derivatives(loss, y, scores, alpha)
        for own, gradient, hessian in zip(scores.T, gradients.T, hessians.T, strict=True):
            for rows in grow(X, gradient, hessian, max_leaves, min_leaf, l2):
                newton = -gradient[rows].sum() / (hessian[rows].sum() + l2)
                own[rows] += rate * (step(y[rows] - own[rows]) if step else newton)
    return scores
