"""Prune a tree to the subtree of least loss + α·leaves, and choose α by cross-validation.

With Σ N_t H_t as the loss this is the pruning of ID3 and C4.5. With the Gini index or the squared
error it is CART's. In both, the best subtrees are nested, each one the last less its weakest link.
"""

from collections.abc import Callable
from dataclasses import replace

import numpy as np

from algorithms.core.arrays import Array, Matrix, plain
from algorithms.core.progress import portion
from algorithms.core.threads import run_each
from algorithms.trees.forest import LEAF, Forest
from algorithms.trees.growing import Grown
from algorithms.trees.pruning_kernels import held_out_losses, weakest_links

#: Fewer distinct rows than this cannot tell one α from another.
_FEWEST_ROWS = 20
#: More held-out rows than this no longer change the choice.
_ENOUGH_HELD_OUT = 50_000
#: With so many cells, folds are grown side by side. A smaller tree is mostly the interpreter's
#: work, and a larger one fills the threads by itself.
_SIDE_BY_SIDE = range(20_000, 400_000)


def prune(tree: Forest, loss: Array, alpha: float) -> tuple[Forest, Array]:
    """The smallest of the best subtrees, and its nodes' losses; α = 0 prunes nothing."""
    if alpha == 0:
        return tree, loss
    is_split = weakest_links(tree.parent, loss) > alpha
    kept = is_split[tree.parent]
    kept[0] = True
    n_codes = np.diff(tree.edges)
    listed = np.repeat(is_split, n_codes)
    pruned = replace(
        tree,
        feature=np.where(is_split, tree.feature, LEAF)[kept],
        threshold=tree.threshold[kept],
        child=(kept.cumsum() - 1)[tree.child[kept]],
        fallback=tree.fallback[kept],
        value=tree.value[kept],
        cover=tree.cover[kept],
        edges=np.append(0, (n_codes * is_split)[kept].cumsum()),
        codes=tree.codes[listed],
        branches=tree.branches[listed],
    )
    return pruned, loss[kept]


def deal_folds(hashes: Array, y: Array, weights: Array | None, n_folds: int) -> list[Array]:
    """The rows to hold out in turn: stratified, and the same whatever their order."""
    order = np.lexsort((hashes, y) if weights is None else (weights, hashes, y))
    n_distinct = 1 + np.count_nonzero(np.diff(hashes[order]))
    if n_distinct < _FEWEST_ROWS:
        return []
    n_needed = -(-_ENOUGH_HELD_OUT * n_folds // y.size)
    return [np.sort(order[fold::n_folds]) for fold in range(min(n_folds, n_needed, y.size))]


def cross_validated_alpha(
    full: Grown,
    X: Matrix,
    y: Array,
    weights: Array | None,
    folds: list[Array],
    grow_without: Callable[[Array], Grown],
) -> float:
    """The α, among one for each subtree of `full`, whose trees do best on rows that they never saw.

    `grow_without` grows a tree on the rows outside a fold.
    """
    links = np.unique(np.append(weakest_links(full.tree.parent, full.loss), 0.0))
    # A subtree is best from one link's strength to the next; their geometric mean stands for it.
    alphas = np.sqrt(links) * np.sqrt(np.append(links[1:], 4 * links[-1]))
    weights = np.ones(y.size) if weights is None else weights

    def losses_in(number: int) -> Array:
        held = folds[number]
        with portion(number / len(folds), (number + 1) / len(folds)):
            tree, loss, *_ = grow_without(held)
        leaves = tree.leaves(X)[held, 0]
        at_node = held_out_losses(tree.parent, tree.value, leaves, plain(y[held]), weights[held])
        return _pruned_losses(tree, loss, at_node, alphas * (tree.cover[0] / full.tree.cover[0]))

    each = run_each if X.size in _SIDE_BY_SIDE else map
    losses = np.sum(list(each(losses_in, range(len(folds)))), axis=0)
    # Of equally good trees, the largest keeps all that the data showed.
    return float(alphas[np.argmax(losses <= losses.min() + 1e-12 * losses.max())])


def _pruned_losses(tree: Forest, loss: Array, at_node: Array, alphas: Array) -> Array:
    """The sum of `at_node` over the leaves of the tree, when it is pruned at each α."""
    # A node is a leaf from its own link's strength until its parent's; α = 0 prunes nothing.
    first = np.maximum(alphas.searchsorted(weakest_links(tree.parent, loss)), tree.feature != LEAF)
    last = np.append(alphas.size, first[tree.parent[1:]])
    n = alphas.size + 1
    return (np.bincount(first, at_node, n) - np.bincount(last, at_node, n)).cumsum()[:-1]
