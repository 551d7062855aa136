"""Trees by brute force, and awkward tables to grow them on."""

from itertools import product

import numpy as np

from algorithms.core.names import Feature, Names
from algorithms.trees.forest import LEAF

#: The columns of `awkward_table` that hold categories.
CATEGORICAL = [4, 5]


def awkward_table(seed, n_classes, n_rows=70):
    """Ties, gaps, signs, mostly-zero columns and categories; no classes means regression."""
    rng = np.random.default_rng(seed)
    X = rng.normal(size=(n_rows, 6))
    X[:, 1] = X[:, 1].round()
    X[:, 2] = X[:, 2].round(1) * (rng.random(n_rows) < 0.35)
    X[:, 3] = rng.random(n_rows) < 0.3
    X[:, 4] = rng.integers(6, size=n_rows)
    X[:, 5] = rng.integers(-1, 3, n_rows) * (rng.random(n_rows) < 0.5)
    signal = X[:, :4] @ rng.normal(size=4) + rng.normal(size=6)[X[:, 4].astype(int)]
    signal += rng.normal(size=n_rows)
    X[(rng.random(X.shape) < 0.12) & (rng.random(6) < 0.6)] = np.nan
    y = signal.argsort().argsort() * n_classes // n_rows if n_classes else signal
    return X, y, rng.uniform(0.1, 3, n_rows)


def squared_error(y, w):
    return w @ (y - np.average(y, weights=w)) ** 2


def gini(y, w):
    return w.sum() - (np.bincount(y, w) ** 2).sum() / w.sum()


def entropy(y, w):
    sums = np.bincount(y, w)
    return (sums[sums > 0] * np.log2(w.sum() / sums[sums > 0])).sum()


def mistakes(y, w):
    return w.sum() - np.bincount(y, w).max()


def gain(loss, y, w, branch):
    return loss(y, w) - sum(loss(y[branch == b], w[branch == b]) for b in np.unique(branch))


def partitions(column, is_categorical, multiway=False, min_leaf=1):
    """Every way that the column could part the rows, as each row's branch."""
    values, group = np.unique(column, return_inverse=True)
    if is_categorical and multiway:
        found = [group]
    elif is_categorical:
        found = [np.array([0, *sides])[group] for sides in product((0, 1), repeat=values.size - 1)]
    else:
        gaps = np.isnan(column)
        cuts = product(values[~np.isnan(values)], range(1 + gaps.any()))
        found = [np.where(gaps, side, column > value) for value, side in cuts]
    return [branch for branch in found if (np.bincount(branch) >= min_leaf).sum() >= 2]


def best_gain(loss, X, y, w, categorical=(), **options):
    """None if the rows cannot be parted."""
    gains = [
        gain(loss, y, w, branch)
        for j, column in enumerate(X.T)
        for branch in partitions(column, j in categorical, **options)
    ]
    return max(gains, default=None)


def visits(tree, X):
    """Each node, the rows that reach it, and the branch of each (None at a leaf)."""
    paths = [tree.path(leaf) for leaf in tree.leaves(X)[:, 0]]
    for node in range(tree.feature.size):
        rows = [row for row, path in enumerate(paths) if node in path]
        if tree.feature[node] == LEAF:
            yield node, rows, None
        else:
            after = [paths[row][paths[row].index(node) + 1] for row in rows]
            yield node, rows, np.array(after) - tree.child[node]


def plain_names(model):
    features = [Feature(f"x{j}", f"x{j}") for j in range(model.n_features_in_)]
    return Names(features, getattr(model, "classes_", np.empty(0)).tolist())
