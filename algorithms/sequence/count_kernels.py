"""The expected counts of tags and of pairs, from what `lattice_kernels.smooth` leaves."""

from algorithms.core.arrays import Array
from algorithms.core.intrinsics import wide_vectors
from algorithms.core.jit import bare, exact_kernel
from algorithms.core.outer import outer_sums
from algorithms.core.simd import fma, load, store
from algorithms.core.vector_math import exp
from algorithms.sequence.lattice_kernels import matrix_of
from algorithms.sequence.triples import LANES

#: The tokens whose pairs are summed at once; their rows stay in the nearest cache.
_PAIR_TOKENS = 64


@exact_kernel
@bare
def _count_scaled(
    first: int, stop: int, weight: float, factors: Array, work: Array, pairs: Array
) -> None:
    """Pairs that end at some tokens, which share an M: it comes out of the sum over them."""
    wide_vectors()
    ahead, alpha = work[0], work[1]
    _, n_tags, width = pairs.shape
    matrix = matrix_of(pairs, first) * n_tags * width
    for i in range(0, n_tags, LANES):
        for j in range(0, width, LANES):
            before, after = (first - 1) * width + i, first * width + j
            for row, sums in enumerate(outer_sums(alpha, before, ahead, after, stop - first)):
                if i + row < n_tags:
                    cell = matrix + (i + row) * width + j
                    store(pairs, cell, fma(sums * load(factors, cell), weight, load(pairs, cell)))


@exact_kernel
@bare
def count(
    edges: Array,
    weights: Array,
    transitions: Array,
    factors: Array,
    work: Array,
    in_logs: Array,
    pairs: Array,
) -> None:
    """Weigh each sequence's marginals, and add its expected pairs to `pairs`.

    P(yₜ₋₁ = i, yₜ = j) = αₜ₋₁(i) M(i, j) aheadₜ(j).
    """
    ahead, alpha, marginals = work[0], work[1], work[-1]
    n_matrices, n_tags, width = pairs.shape
    step = _PAIR_TOKENS if n_matrices == 1 else 1
    for s in range(edges.size - 1):
        first, stop, weight = edges[s], edges[s + 1], weights[s]
        if in_logs[s]:
            for t in range(first + 1, stop):
                matrix = matrix_of(pairs, t)
                for i in range(n_tags):
                    for j in range(n_tags):
                        joint = alpha[t - 1, i] + transitions[matrix, i, j] + ahead[t, j]
                        pairs[matrix, i, j] += weight * exp(min(joint, 0.0))
        else:
            for t in range(first + 1, stop, step):
                _count_scaled(t, min(t + step, stop), weight, factors, work, pairs)
        if weight != 1.0:
            for cell in range(first * width, stop * width, LANES):
                store(marginals, cell, load(marginals, cell) * weight)
