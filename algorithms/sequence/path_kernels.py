"""Single paths through a lattice: Viterbi's best, and the score and the counts of a given one.

The arrays are laid out as for the forward and backward recursions, in `lattice_kernels`.
"""

import numpy as np

from algorithms.core.arrays import Array
from algorithms.core.jit import bare, exact_kernel
from algorithms.core.simd import item, load, maximum, splat, store
from algorithms.sequence.lattice_kernels import matrix_of
from algorithms.sequence.triples import LANES


@exact_kernel
@bare
def trace(edges: Array, delta: Array, transitions: Array, following: int, path: Array) -> None:
    """Read the best paths back from δ; `following` is the tag after a sequence's end, or -1.

    Finding each backpointer only when the path needs it keeps them out of Viterbi's inner loop.
    """
    _, n_tags, width = transitions.shape
    for s in range(edges.size - 1):
        tag = following
        for t in range(edges[s + 1] - 1, edges[s] - 1, -1):
            column = matrix_of(transitions, t + 1) * n_tags * width + tag
            best, choice = -np.inf, 0
            for i in range(n_tags):
                score = item(delta, t * width + i)
                if tag >= 0:
                    score += item(transitions, column + i * width)
                if score > best:
                    best, choice = score, i
            path[t] = tag = choice


@exact_kernel
@bare
def viterbi(edges: Array, scores: Array, transitions: Array, delta: Array, path: Array) -> None:
    """δₜ(j) = maxᵢ (δₜ₋₁(i) + transition(i, j)) + scoreₜ(j), and the best paths.

    `delta` may be `scores` itself. A sequence that has no possible path gets -1 all through.
    """
    _, n_tags, width = transitions.shape
    for s in range(edges.size - 1):
        for t in range(edges[s], edges[s + 1]):
            matrix, before = matrix_of(transitions, t) * n_tags * width, (t - 1) * width
            for j in range(0, width, LANES):
                best = splat(0.0)
                if t > edges[s]:
                    best = splat(-np.inf)
                    for i in range(n_tags):
                        step = load(transitions, matrix + i * width + j)
                        best = maximum(step + item(delta, before + i), best)
                store(delta, t * width + j, best + load(scores, t * width + j))
    trace(edges, delta, transitions, -1, path)
    for s in range(edges.size - 1):
        if edges[s] < edges[s + 1] and delta[edges[s + 1] - 1, path[edges[s + 1] - 1]] == -np.inf:
            for t in range(edges[s], edges[s + 1]):
                path[t] = -1


@exact_kernel
@bare
def score_paths(
    edges: Array, scores: Array, transitions: Array, log_scales: Array, path: Array, logs: Array
) -> None:
    """Each path's log-probability. ln Z is taken off token by token, so that nothing cancels."""
    for s in range(edges.size - 1):
        logs[s] = 0.0
        for t in range(edges[s], edges[s + 1]):
            term = scores[t, path[t]] - log_scales[t] if path[t] >= 0 else -np.inf
            if t > edges[s] and path[t] >= 0:
                term += transitions[matrix_of(transitions, t), path[t - 1], path[t]]
            logs[s] += term


@exact_kernel
@bare
def count_paths(edges: Array, path: Array, weights: Array, tags: Array, pairs: Array) -> None:
    """Add each sequence's weight to the tags, and the pairs of tags, that its path goes through."""
    for s in range(edges.size - 1):
        for t in range(edges[s], edges[s + 1]):
            tags[t, path[t]] += weights[s]
            if t > edges[s]:
                pairs[matrix_of(pairs, t), path[t - 1], path[t]] += weights[s]
