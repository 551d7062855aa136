"""The forward and backward recursions over a lattice of tags.

All sequences lie end to end: sequence s holds tokens `edges[s]` to `edges[s + 1]`. An array of
tokens by tags is padded to `width`, a whole number of vectors, and a padding tag scores -inf.
Transitions have the axes (token, previous tag, tag); a first axis of length 1 serves every token.

`work` is (planes, tokens, width), and holds `ahead`, α, β and the marginals. The marginals take the
last plane, so where β is not wanted, three planes do.
"""

import math

import numpy as np

from algorithms.core.alignment import aligned
from algorithms.core.arrays import Array
from algorithms.core.inlining import keep_apart
from algorithms.core.intrinsics import wide_vectors
from algorithms.core.jit import bare, exact_kernel, inline, kernel
from algorithms.core.simd import fma, item, largest, load, maximum, splat, store, total
from algorithms.core.vector_math import exp, log
from algorithms.sequence.triples import LANES, TRIPLE, fma3, load3, store3

_LOWEST = -1e300
# A scaled recursion drops what falls under 1e-308 of its row. Each β is raised by a floor that
# exceeds whatever it dropped, so it bounds from above how much a dropped α could come to matter.
# A sequence whose β stays under the limit has therefore lost nothing that a float could show.
_BETA_FLOOR, _BETA_LIMIT = 1e-150, 1e100
#: A transition that scores this much is too strong for the scaled recursions.
_EXTREME = 100.0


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


@inline
def _multiply_wide(rows: Array, t: int, matrices: Array, into: int, out: Array, at: int) -> int:
    """Put as much of `rows[t] @ matrix` in `out[at]` as whole triples hold; say how many tags."""
    _, n_tags, width = matrices.shape
    wide: int = width - width % TRIPLE
    zero = splat(0.0)
    for j in range(0, wide, TRIPLE):
        row, cell = t * width, matrix_of(matrices, into) * n_tags * width + j
        even = odd = zero, zero, zero
        for _ in range(n_tags >> 1):
            even = fma3(item(rows, row), load3(matrices, cell), even)
            odd = fma3(item(rows, row + 1), load3(matrices, cell + width), odd)
            row, cell = row + 2, cell + 2 * width
        if n_tags & 1:
            even = fma3(item(rows, row), load3(matrices, cell), even)
        store3(out, at * width + j, fma3(1.0, even, odd))
    return wide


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


@exact_kernel
@bare
def restrict(scores: Array, known: Array) -> None:
    """Rule out every tag but the known one, at each token that has one (-1 is unknown)."""
    for t in range(known.size):
        if known[t] >= 0:
            for j in range(scores.shape[1]):
                scores[t, j] = scores[t, j] if j == known[t] else -np.inf


@kernel
@bare
def _exponentiate(values: Array) -> None:
    wide_vectors()
    for cell in range(values.size):
        values[cell] = exp(values[cell])


@kernel
@bare
def _take_logs(values: Array) -> None:
    wide_vectors()
    for t in range(values.size):
        values[t] = log(values[t]) if values[t] > 0 else -np.inf


@exact_kernel
def factorise(transitions: Array) -> Array:
    """The matrices M = exp(transitions), and after them their transposes; empty if too extreme."""
    n_matrices, n_tags, width = transitions.shape
    factors = aligned(2, n_matrices, n_tags, width)
    for matrix in range(n_matrices):
        for i in range(n_tags):
            for j in range(width):
                if not transitions[matrix, i, j] < _EXTREME:
                    return factors[:0]
            for j in range(width):
                factors[0, matrix, i, j] = exp(transitions[matrix, i, j])
        for j in range(n_tags):
            for i in range(width):
                factors[1, matrix, j, i] = factors[0, matrix, i, j] if i < n_tags else 0.0
    return factors


@exact_kernel
@bare
def _forward(
    edges: Array, emitted: Array, factors: Array, alpha: Array, spare: Array, scales: Array
) -> None:
    """αₜ = (αₜ₋₁ / scaleₜ₋₁) M ∘ emittedₜ, where scaleₜ = Σ αₜ.

    Dividing a step late keeps the sum and the division out of the way of the next product.
    `alpha` may be `emitted` itself; `spare` is a row to work in.
    """
    width = alpha.shape[1]
    for s in range(edges.size - 1):
        share = 1.0
        for t in range(edges[s], edges[s + 1]):
            mass = splat(0.0)
            wide = _multiply_wide(alpha, t - 1, factors, t, spare, 0) if t > edges[s] else 0
            for j in range(0, width, LANES):
                row = load(emitted, t * width + j) * share
                if j < wide:
                    row *= load(spare, j)
                elif t > edges[s]:
                    row *= _product(alpha, t - 1, factors, t, j)
                store(alpha, t * width + j, row)
                mass += row
            scales[t] = total(mass)
            share = 1.0 / scales[t]


@exact_kernel
@bare
def _backward(edges: Array, reverse: Array, work: Array, scales: Array, doubtful: Array) -> None:
    """βₜ₋₁ = M aheadₜ, where aheadₜ = emittedₜ ∘ βₜ / scaleₜ; and the marginals αₜ ∘ βₜ.

    On entry, `ahead` holds `emitted`. Marks the sequences whose range may have been too wide for
    the scaling.
    """
    ahead, alpha, beta, marginals = work[0], work[1], work[2], work[-1]
    width = alpha.shape[1]
    for s in range(edges.size - 1):
        growth = splat(0.0)
        for t in range(edges[s + 1] - 1, edges[s] - 1, -1):
            share, last = 1.0 / scales[t], t == edges[s + 1] - 1
            wide = 0 if last else _multiply_wide(ahead, t + 1, reverse, t + 1, beta, t)
            for j in range(0, width, LANES):
                cell, future = t * width + j, splat(1.0)
                if j < wide:
                    future = load(beta, cell) + _BETA_FLOOR
                elif not last:
                    future = _product(ahead, t + 1, reverse, t + 1, j) + _BETA_FLOOR
                past = load(alpha, cell) * share
                store(ahead, cell, load(ahead, cell) * share * future)
                store(alpha, cell, past)
                store(beta, cell, future)
                store(marginals, cell, past * future)
                growth = fma(future, share, growth)
        doubtful[s] = not total(growth) < _BETA_LIMIT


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
def _recurse_in_logs(
    first: int, stop: int, scores: Array, transitions: Array, work: Array, log_scales: Array
) -> None:
    """Forward and backward over one sequence of any range; `ahead`, α and β hold logarithms."""
    keep_apart()
    ahead, alpha, beta, marginals = work[0], work[1], work[2], work[-1]
    n_tags, possible = transitions.shape[1], True
    for t in range(first, stop):
        matrix = transitions[matrix_of(transitions, t)]
        for j in range(scores.shape[1]):
            ahead[t, j], alpha[t, j], beta[t, j] = -np.inf, scores[t, j], 0.0
            if t > first and j < n_tags:
                alpha[t, j] += _log_dot(alpha[t - 1], matrix[:, j], n_tags)
        log_scales[t] = _log_dot(alpha[t], beta[t], n_tags)
        possible &= log_scales[t] > -np.inf
        for j in range(n_tags):
            alpha[t, j] -= max(log_scales[t], _LOWEST)
    for t in range(stop - 1, first, -1):
        matrix = transitions[matrix_of(transitions, t)]
        for j in range(n_tags):
            ahead[t, j] = scores[t, j] + beta[t, j] - max(log_scales[t], _LOWEST)
        for i in range(n_tags):
            beta[t - 1, i] = _log_dot(ahead[t], matrix[i], n_tags)
    for t in range(first, stop):
        mass = _log_dot(alpha[t], beta[t], n_tags)
        for j in range(scores.shape[1]):
            marginals[t, j] = exp(alpha[t, j] + beta[t, j] - mass) if possible else 0.0


@exact_kernel
@bare
def smooth(
    edges: Array,
    scores: Array,
    transitions: Array,
    factors: Array,
    work: Array,
    log_scales: Array,
    in_logs: Array,
) -> None:
    """Forward-backward: fill `work` and `log_scales`, and mark the sequences done in logarithms.

    Those are the ones whose range is too wide for scaled products, or all if `factors` is empty.
    """
    if factors.size:
        emitted = work[0, : edges[-1]].reshape(-1)
        for cell in range(0, emitted.size, LANES):
            store(emitted, cell, load(scores, cell))
        _exponentiate(emitted)
        _forward(edges, work[0], factors[0], work[1], work[2], log_scales)
        _backward(edges, factors[1], work, log_scales, in_logs)
        _take_logs(log_scales[: edges[-1]])
    for s in range(edges.size - 1):
        if in_logs[s] or not factors.size:
            in_logs[s] = True
            _recurse_in_logs(edges[s], edges[s + 1], scores, transitions, work, log_scales)


@exact_kernel
def forward_alone(edges: Array, scores: Array, factors: Array, log_scales: Array) -> None:
    """The forward recursion, over `scores` itself. Nothing checks its range."""
    _exponentiate(scores.reshape(-1))
    _forward(edges, scores, factors[0], scores, np.empty((1, scores.shape[1])), log_scales)
    _take_logs(log_scales)


@kernel
@bare
def add_up(edges: Array, terms: Array, sums: Array) -> None:
    """Add each sequence's terms to its sum. Its peaks and its `log_scales` add up to ln Z."""
    for s in range(edges.size - 1):
        part = 0.0
        for t in range(edges[s], edges[s + 1]):
            part += item(terms, t)
        sums[s] += part
