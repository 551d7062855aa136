"""The E and M steps of a Gaussian mixture, fused over tiles of rows that stay in the cache.

Throughout, `means` is (components, columns) and `constants` holds each component's log density at
its mean, with its log weight added where the mixture is meant. `whiteners` holds inverse Cholesky
factors, (components, padded columns, padded columns), or for diagonal covariances inverse standard
deviations, (components, 1, columns). A row is always centred before anything is squared, so that
a large offset costs no precision.
"""

import numpy as np

from algorithms.core.alignment import aligned
from algorithms.core.arrays import Array
from algorithms.core.intrinsics import prefetch, wide_vectors
from algorithms.core.jit import bare, exact_kernel, inline
from algorithms.core.outer import outer_sums
from algorithms.core.rows import LANES
from algorithms.core.simd import fma, item, load, minimum, splat, store
from algorithms.core.vector_math import exp, log

TILE = 64
#: Rows of a whitener that are applied at once; whiteners are padded to a multiple of it.
BAND = 4
# Rows scored at once: two vectors by `BAND` sums keep the multiply-add units busy.
_STRIP = 2 * LANES
# A squared distance is held below this, so that no input gives an infinite or NaN density.
_FARTHEST = 1e300
# A smaller responsibility vanishes in the sums' rounding, so the M step passes over it.
_NEGLIGIBLE = 1e-14
# Moments lose precision if a mean lies over a thousand standard deviations from their centre.
_TOO_FAR = 1e6


@exact_kernel
def _transpose(X: Array, first: int, count: int, columns: Array) -> int:
    """Copy `count` rows into `columns` (strips, columns, rows of a strip).

    The last row is repeated to fill its strip. Returns the number of rows with those repeats.
    """
    n_columns, last = X.shape[1], first + count - 1
    width = -(-count // _STRIP) * _STRIP
    for strip in range(0, width, _STRIP):
        # A few columns at a time, so that the lines being written stay in the nearest cache.
        for j in range(0, n_columns, _STRIP):
            for row in range(_STRIP):
                source = min(first + strip + row, last) * n_columns
                prefetch(X, source + TILE * n_columns + j)
                prefetch(X, source + TILE * n_columns + j + LANES)
                for column in range(j, min(j + _STRIP, n_columns)):
                    at = strip * n_columns + column * _STRIP + row
                    store(columns, at, load(X, source + column, 1))
    return width


@exact_kernel
def _score(
    columns: Array, width: int, means: Array, whiteners: Array, constants: Array, scores: Array
) -> None:
    """scores[k, row] = constants[k] − ½‖W_k (x − μ_k)‖². Vector lanes run over the rows."""
    wide_vectors()
    n_columns, side = means.shape[1], whiteners.shape[1]
    zero = splat(0.0)
    for row in range(0, width, _STRIP):
        for k in range(means.shape[0]):
            left = right = zero
            if side == 1:
                for j in range(n_columns):
                    mean, scale = item(means, k * n_columns + j), item(whiteners, k * n_columns + j)
                    u = (load(columns, row * n_columns + j * _STRIP) - mean) * scale
                    v = (load(columns, row * n_columns + j * _STRIP + LANES) - mean) * scale
                    left, right = fma(u, u, left), fma(v, v, right)
            else:
                for i in range(0, side, BAND):
                    u0 = u1 = u2 = u3 = v0 = v1 = v2 = v3 = zero
                    at = (k * side + i) * side
                    for j in range(min(i + BAND, n_columns)):
                        mean = item(means, k * n_columns + j)
                        u = load(columns, row * n_columns + j * _STRIP) - mean
                        v = load(columns, row * n_columns + j * _STRIP + LANES) - mean
                        w0, w1 = item(whiteners, at + j), item(whiteners, at + side + j)
                        w2 = item(whiteners, at + 2 * side + j)
                        w3 = item(whiteners, at + 3 * side + j)
                        u0, u1 = fma(u, w0, u0), fma(u, w1, u1)
                        u2, u3 = fma(u, w2, u2), fma(u, w3, u3)
                        v0, v1 = fma(v, w0, v0), fma(v, w1, v1)
                        v2, v3 = fma(v, w2, v2), fma(v, w3, v3)
                    left += fma(u0, u0, u1 * u1) + fma(u2, u2, u3 * u3)
                    right += fma(v0, v0, v1 * v1) + fma(v2, v2, v3 * v3)
            at = k * TILE + row
            store(scores, at, fma(minimum(left, _FARTHEST), -0.5, constants[k]))
            store(scores, at + LANES, fma(minimum(right, _FARTHEST), -0.5, constants[k]))


@exact_kernel
def _normalise(scores: Array, width: int, densities: Array, totals: Array) -> None:
    """Turn scores (components, TILE) into responsibilities, and give each row's log density."""
    wide_vectors()
    for row in range(width):
        densities[row], totals[row] = -np.inf, 0.0
    for k in range(scores.shape[0]):
        for row in range(width):
            densities[row] = max(densities[row], scores[k, row])
    for k in range(scores.shape[0]):
        for row in range(width):
            scores[k, row] = exp(scores[k, row] - densities[row])
            totals[row] += scores[k, row]
    for row in range(width):
        densities[row] += log(totals[row])
        totals[row] = 1.0 / totals[row]
    for k in range(scores.shape[0]):
        for row in range(width):
            scores[k, row] *= totals[row]


@inline
def _add_to(array: Array, index: int, vector: float) -> None:
    store(array, index, load(array, index) + vector)


@exact_kernel
def _add_products(z: Array, count: int, products: Array, k: int) -> None:
    """Add zᵀz, over z's first `count` rows, to the lower triangle of products[k], in squares."""
    wide_vectors()
    side = z.shape[1]
    for i in range(0, side, LANES):
        for j in range(0, i + 1, LANES):
            for offset, sums in enumerate(outer_sums(z, i, z, j, count)):
                _add_to(products, (k * side + i + offset) * side + j, sums)


@exact_kernel
def _add_moments(
    rows: Array,
    count: int,
    shares: Array,
    centres: Array,
    counts: Array,
    sums: Array,
    products: Array,
    z: Array,
    kept: Array,
) -> None:
    """Add a tile's moments about `centres`; `shares` (components, TILE) is used up.

    Lanes run over the columns, padded to whole vectors, so that rows with no share can be left
    out. With z = √share · (x − centre), the second moment is zᵀz.
    """
    wide_vectors()
    side, full = rows.shape[1], products.shape[1] > 1
    for k in range(centres.shape[0]):
        n_kept, total = 0, 0.0
        for row in range(count):
            kept[n_kept] = row
            n_kept += shares[k, row] > 0
            total += shares[k, row]
        counts[k] += total
        for row in range(count):
            shares[k, row] = np.sqrt(shares[k, row])
        for j in range(0, side, LANES):
            centre = load(centres, k * side + j)
            first = second = splat(0.0)
            for position in range(n_kept):
                row = kept[position]
                root = item(shares, k * TILE + row)
                scaled = (load(rows, row * side + j) - centre) * root
                first += scaled * root
                if full:
                    store(z, position * side + j, scaled)
                else:
                    second += scaled * scaled
            _add_to(sums, k * side + j, first)
            if not full:
                _add_to(products, k * side + j, second)
        if full:
            _add_products(z, n_kept, products, k)


@exact_kernel
def _pad(X: Array, first: int, count: int, rows: Array) -> None:
    n_columns = X.shape[1]
    for row in range(count):
        store(rows, (row + 1) * rows.shape[1] - LANES, splat(0.0))
        for column in range(n_columns):
            rows[row, column] = item(X, (first + row) * n_columns + column)


@exact_kernel
def log_densities(X: Array, means: Array, whiteners: Array, constants: Array, out: Array) -> None:
    """out[row, k] = the row's log density under component k."""
    columns, scores = aligned(X.shape[1], TILE), aligned(means.shape[0], TILE)
    for first in range(0, X.shape[0], TILE):
        count = min(TILE, X.shape[0] - first)
        _score(columns, _transpose(X, first, count, columns), means, whiteners, constants, scores)
        for row in range(count):
            for k in range(means.shape[0]):
                out[first + row, k] = scores[k, row]


@exact_kernel
def posteriors(
    X: Array,
    means: Array,
    whiteners: Array,
    constants: Array,
    labels: Array,
    probabilities: Array,
    log_density: Array,
) -> None:
    """Each row's most probable component, its responsibilities and its log density."""
    columns, scores = aligned(X.shape[1], TILE), aligned(means.shape[0], TILE)
    densities, totals = np.empty(TILE), np.empty(TILE)
    for first in range(0, X.shape[0], TILE):
        count = min(TILE, X.shape[0] - first)
        width = _transpose(X, first, count, columns)
        _score(columns, width, means, whiteners, constants, scores)
        _normalise(scores, width, densities, totals)
        for row in range(count):
            best, most = 0, -1.0
            for k in range(means.shape[0]):
                share = probabilities[first + row, k] = scores[k, row]
                best, most = (k if share > most else best), max(share, most)
            labels[first + row], log_density[first + row] = best, densities[row]


@exact_kernel
def expected_moments(
    X: Array,
    weights: Array,
    means: Array,
    whiteners: Array,
    constants: Array,
    centres: Array,
    counts: Array,
    sums: Array,
    products: Array,
) -> float:
    """The E step: add up moments by responsibility, and return the weighted log-likelihood."""
    columns, scores = aligned(X.shape[1], TILE), aligned(means.shape[0], TILE)
    rows, z = aligned(TILE, centres.shape[1]), aligned(TILE, centres.shape[1])
    densities, totals, kept = np.empty(TILE), np.empty(TILE), np.empty(TILE, np.int64)
    log_likelihood = 0.0
    for first in range(0, X.shape[0], TILE):
        count = min(TILE, X.shape[0] - first)
        width = _transpose(X, first, count, columns)
        _score(columns, width, means, whiteners, constants, scores)
        _normalise(scores, width, densities, totals)
        for row in range(count):
            log_likelihood += item(weights, first + row) * densities[row]
        for k in range(means.shape[0]):
            for row in range(count):
                share = scores[k, row] if scores[k, row] > _NEGLIGIBLE else 0.0
                scores[k, row] = share * item(weights, first + row)
        _pad(X, first, count, rows)
        _add_moments(rows, count, scores, centres, counts, sums, products, z, kept)
    return log_likelihood


@exact_kernel
def given_moments(
    X: Array, responsibilities: Array, centres: Array, counts: Array, sums: Array, products: Array
) -> None:
    """Add up moments by `responsibilities` (rows, components)."""
    rows, z = aligned(TILE, centres.shape[1]), aligned(TILE, centres.shape[1])
    shares, kept = aligned(centres.shape[0], TILE), np.empty(TILE, np.int64)
    for first in range(0, X.shape[0], TILE):
        count = min(TILE, X.shape[0] - first)
        for row in range(count):
            for k in range(centres.shape[0]):
                shares[k, row] = responsibilities[first + row, k]
        _pad(X, first, count, rows)
        _add_moments(rows, count, shares, centres, counts, sums, products, z, kept)


@exact_kernel
@bare
def centre_moments(
    counts: Array, sums: Array, products: Array, means: Array, spreads: Array
) -> tuple[bool, bool]:
    """From sums about the centres in `means`, find the true means and the spreads about those.

    Says whether the sums were finite, and whether a mean moved so far that precision was lost.
    """
    finite, far, full = True, False, products.shape[1] > 1
    for k in range(counts.size):
        count = counts[k] if counts[k] > 0 else 1.0
        for i in range(means.shape[1]):
            shift, row = sums[k, i] / count, i if full else 0
            for j in range(0 if full else i, i + 1):
                finite &= abs(products[k, row, j]) < np.inf
                spreads[k, row, j] = products[k, row, j] / count - shift * (sums[k, j] / count)
                if full:
                    spreads[k, j, i] = spreads[k, i, j]
            rounding = 4 * np.spacing(means[k, i])
            far |= shift * shift > _TOO_FAR * max(spreads[k, row, i], 0.0) + rounding * rounding
            means[k, i] += shift
    return finite, far
