"""The recursions over a lattice of tags.

All sequences lie end to end: sequence s holds tokens `edges[s]` to `edges[s + 1]`. An array of
tokens by tags is padded to `width`, a whole number of vectors, and a padding tag scores -inf.
Transitions have the axes (token, previous tag, tag); a first axis of length 1 serves every token.
"""

import math

import numpy as np

from algorithms.core.arrays import Array
from algorithms.core.intrinsics import wide_vectors
from algorithms.core.jit import bare, exact_kernel, inline, kernel
from algorithms.core.simd import fma, item, largest, load, maximum, splat, store, total
from algorithms.core.vector_math import exp, log

LANES = 8
_LOWEST = -1e300
# A scaled recursion drops what falls under 1e-308 of its row. Each β is raised by a floor that
# exceeds whatever it dropped, so it bounds from above how much a dropped α could come to matter.
# A sequence whose β stays under the limit has therefore lost nothing that a float could show.
_BETA_FLOOR, _BETA_LIMIT = 1e-150, 1e100


@inline
def matrix_of(transitions: Array, t: int) -> int:
    """Which matrix leads into token t."""
    return t if transitions.shape[0] > 1 else 0


@inline
def _product(rows: Array, t: int, matrices: Array, into: int, j: int) -> float:
    """The vector at tag j of `rows[t] @ matrix`, in two sums so that neither waits on the other."""
    _, n_tags, width = matrices.shape
    row, cell = t * width, matrix_of(matrices, into) * n_tags * width + j
    even = odd = splat(0.0)
    for _ in range(n_tags >> 1):
        even = fma(item(rows, row), load(matrices, cell), even)
        odd = fma(item(rows, row + 1), load(matrices, cell + width), odd)
        row, cell = row + 2, cell + 2 * width
    if n_tags & 1:
        even = fma(item(rows, row), load(matrices, cell), even)
    both: float = even + odd
    return both


@exact_kernel
@bare
def level(scores: Array, edges: Array, ends: Array, peaks: Array) -> None:
    """Add `ends[0]` to each first token and `ends[1]` to each last, then move the best score of
    each token out of its row and add it to `peaks`."""
    width = scores.shape[1]
    for s in range(edges.size - 1):
        for t in range(edges[s], edges[s + 1]):
            top = splat(_LOWEST)
            for j in range(0, width, LANES):
                row = load(scores, t * width + j)
                if t == edges[s]:
                    row += load(ends, j)
                if t == edges[s + 1] - 1:
                    row += load(ends, width + j)
                store(scores, t * width + j, row)
                top = maximum(row, top)
            peak = largest(top)
            for cell in range(t * width, (t + 1) * width, LANES):
                store(scores, cell, load(scores, cell) - peak)
            peaks[t] += peak


@kernel
@bare
def exponentiate(values: Array, powers: Array) -> None:
    wide_vectors()
    for cell in range(values.size):
        powers[cell] = exp(values[cell])


@exact_kernel
@bare
def forward(edges: Array, emitted: Array, factors: Array, alpha: Array, scales: Array) -> None:
    """αₜ = (αₜ₋₁ / scaleₜ₋₁) M ∘ emittedₜ, where scaleₜ = Σ αₜ.

    Dividing a step late keeps the sum and the division out of the way of the next product.
    """
    width = alpha.shape[1]
    for s in range(edges.size - 1):
        share = 1.0
        for t in range(edges[s], edges[s + 1]):
            mass = splat(0.0)
            for j in range(0, width, LANES):
                row = load(emitted, t * width + j) * share
                if t > edges[s]:
                    row *= _product(alpha, t - 1, factors, t, j)
                store(alpha, t * width + j, row)
                mass += row
            scales[t] = total(mass)
            share = 1.0 / scales[t]


@exact_kernel
@bare
def backward(edges: Array, reverse: Array, work: Array, scales: Array, doubtful: Array) -> int:
    """βₜ₋₁ = M aheadₜ, where aheadₜ = emittedₜ ∘ βₜ / scaleₜ; and the marginals αₜ ∘ βₜ.

    `work` holds `ahead` (on entry, `emitted`), α, β and the marginals. The scales become their
    logarithms. Marks and counts the sequences whose range may have been too wide for the scaling.
    """
    ahead, alpha, beta, marginals = work[0], work[1], work[2], work[3]
    width, n_doubtful = alpha.shape[1], 0
    for s in range(edges.size - 1):
        growth = splat(0.0)
        for t in range(edges[s + 1] - 1, edges[s] - 1, -1):
            share = 1.0 / scales[t]
            for j in range(0, width, LANES):
                cell, future = t * width + j, splat(1.0)
                if t < edges[s + 1] - 1:
                    future = _product(ahead, t + 1, reverse, t + 1, j) + _BETA_FLOOR
                past = load(alpha, cell) * share
                store(ahead, cell, load(ahead, cell) * share * future)
                store(alpha, cell, past)
                store(beta, cell, future)
                store(marginals, cell, past * future)
                growth = fma(future, share, growth)
        if edges[s] < edges[s + 1]:
            # No pair of tags ends at a first token.
            for j in range(0, width, LANES):
                store(ahead, edges[s] * width + j, splat(0.0))
        doubtful[s] = not total(growth) < _BETA_LIMIT
        n_doubtful += doubtful[s]
    for t in range(scales.size):
        scales[t] = log(scales[t])
    return n_doubtful


@inline
def _log_dot(a: Array, b: Array, n: int) -> float:
    """ln Σ exp(aᵢ + bᵢ) over the first n entries."""
    top, mass = _LOWEST, 0.0
    for i in range(n):
        top = max(top, a[i] + b[i])
    for i in range(n):
        mass += exp(a[i] + b[i] - top)
    return top + math.log(mass)


@exact_kernel
@bare
def recurse_in_logs(
    first: int, stop: int, scores: Array, transitions: Array, work: Array, log_scales: Array
) -> None:
    """Forward and backward over one sequence of any range: the logarithms of `ahead`, α and β."""
    ahead, alpha, beta = work[0], work[1], work[2]
    n_tags = transitions.shape[1]
    for t in range(first, stop):
        matrix = transitions[matrix_of(transitions, t)]
        for j in range(scores.shape[1]):
            ahead[t, j], alpha[t, j], beta[t, j] = -np.inf, scores[t, j], 0.0
            if t > first and j < n_tags:
                alpha[t, j] += _log_dot(alpha[t - 1], matrix[:, j], n_tags)
        log_scales[t] = _log_dot(alpha[t], beta[t], n_tags)
        for j in range(n_tags):
            alpha[t, j] -= max(log_scales[t], _LOWEST)
    for t in range(stop - 1, first, -1):
        matrix = transitions[matrix_of(transitions, t)]
        for j in range(n_tags):
            ahead[t, j] = scores[t, j] + beta[t, j] - max(log_scales[t], _LOWEST)
        for i in range(n_tags):
            beta[t - 1, i] = _log_dot(ahead[t], matrix[i], n_tags)


@exact_kernel
@bare
def viterbi(edges: Array, scores: Array, transitions: Array, delta: Array) -> None:
    """δₜ(j) = maxᵢ (δₜ₋₁(i) + transition(i, j)) + scoreₜ(j)."""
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
def score_paths(
    edges: Array, scores: Array, transitions: Array, log_scales: Array, path: Array, logs: Array
) -> None:
    """Each path's log-probability. ln Z is taken off token by token, so that nothing cancels."""
    for s in range(edges.size - 1):
        logs[s] = 0.0
        for t in range(edges[s], edges[s + 1]):
            term = scores[t, path[t]] - log_scales[t]
            if t > edges[s]:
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
