"""Compare queries with every point: directly, behind an integer screen, or through sparse columns.

`keys` and `ids` hold a shortlist of k for each query. Whatever a screen lets through is ranked by
`distance_key`, so a screen decides the speed and never the result.
"""

import numpy as np

from algorithms.core.arrays import Array
from algorithms.core.intrinsics import wide_vectors
from algorithms.core.jit import exact_kernel, inline, kernel
from algorithms.core.shortlist import VACANT, offer
from algorithms.core.simd import TILE_BYTES, bits, item, largest, load, lowest_bit, pair_dot, select
from algorithms.neighbors.distance import distance_key

#: The points in a panel, whose codes lie side by side.
PANEL = TILE_BYTES // 4
#: Codes lie in a ball of this radius: their coordinates fit 16 bits, and their products 32.
RADIUS = 32_000.0
_NO_FLOOR, _SHUT = -(2**31), 2**31 - 1
_SCAN_BLOCK = 4096
#: Beyond this many axes, a panel's likeliest points go first, and raise the floor for the rest.
_DEAR_AXES = 48


@exact_kernel
def scan(points: Array, p: float, queries: Array, k: int, keys: Array, ids: Array) -> None:
    """Compute every distance, over blocks of points that stay in the cache."""
    wide_vectors()
    (n, d), places = points.shape, keys.shape[1]
    block = max(_SCAN_BLOCK // d, 8)
    for start in range(0, n, block):
        for query in range(len(queries)):
            last = query * places + k - 1
            for row in range(start, min(start + block, n)):
                key = distance_key(queries, query * d, points, row * d, d, p, item(keys, last))
                offer(keys, ids, query * places, k, key, row)


@inline
def _scaled(value: float, centre: float, scale: float) -> float:
    return min(max((value - centre) * scale, -1e100), 1e100)


@kernel
def encode(rows: Array, centre: Array, scale: float, halves: Array, codes: Array) -> None:
    """Round rows to 16-bit codes x̃, after pulling those outside the ball in to its surface.

    Projection on a ball never lengthens a distance, so outliers keep the screen's bound valid.
    `codes` (int32) and `halves` (int16) view one array, whose rows are −‖x̃‖²/2 and then x̃.
    """
    wide_vectors()
    n, d = rows.shape
    for row in range(n):
        squares = 0.0
        for axis in range(d):
            value = _scaled(rows[row, axis], centre[axis], scale)
            squares += value * value
        pull = RADIUS / max(np.sqrt(squares), RADIUS)
        squares = 0.0
        for axis in range(d):
            value = np.rint(_scaled(rows[row, axis], centre[axis], scale) * pull)
            halves[row, axis + 2] = np.int32(value)
            squares += value * value
        codes[row, 0] = -np.int32(squares / 2)


@inline
def _floor(worst: float, scale: float, d: int, own: int) -> int:
    """The score q̃·x̃ − ‖x̃‖²/2 that any point within √worst of the query exceeds.

    Rounding moves each of the two codes by at most √d / 2. `own` is −‖q̃‖²/2.
    """
    if worst == 0:
        return _SHUT  # Equal points come in order, and a later one loses the tie.
    reach = scale * np.sqrt(worst) + np.sqrt(d) + 1
    floor = -own - reach * reach / 2 - 2
    return int(floor) if floor > _NO_FLOOR else _NO_FLOOR


@exact_kernel
def screen(
    points: Array,
    first_row: int,
    panels: Array,
    scale: float,
    queries: Array,
    codes: Array,
    k: int,
    keys: Array,
    ids: Array,
) -> None:
    """Euclidean search among the points from `first_row` on, whose codes are in `panels`.

    `panels` is (panels, code's length, PANEL), and `codes` is the queries', padded to a multiple of
    six rows. Six queries meet a panel at a time, with all their sums in registers.
    """
    wide_vectors()
    (n, d), places, length = points.shape, keys.shape[1], codes.shape[1]
    floors = np.empty(6, np.int32)
    for top in range(0, len(queries), 6):
        for r in range(6):
            worst = keys[top + r, k - 1] if top + r < len(queries) else 0.0
            floors[r] = _floor(worst, scale, d, codes[top + r, 0])
        for panel in range(len(panels)):
            s0 = s1 = s2 = s3 = s4 = s5 = load(panels, panel * length * PANEL, PANEL)
            for pair in range(1, length):
                x, at = load(panels, (panel * length + pair) * PANEL, PANEL), top * length + pair
                s0 += pair_dot(x, item(codes, at))
                s1 += pair_dot(x, item(codes, at + length))
                s2 += pair_dot(x, item(codes, at + 2 * length))
                s3 += pair_dot(x, item(codes, at + 3 * length))
                s4 += pair_dot(x, item(codes, at + 4 * length))
                s5 += pair_dot(x, item(codes, at + 5 * length))
            passed = (s0 > floors[0]) | (s1 > floors[1]) | (s2 > floors[2])
            if not bits(passed | (s3 > floors[3]) | (s4 > floors[4]) | (s5 > floors[5])):
                continue
            sums = (s0, s1, s2, s3, s4, s5)
            for r in range(min(6, len(queries) - top)):
                query, scores = top + r, sums[r]
                while bits(scores > floors[r]):
                    taken = scores > (largest(scores) - 1 if d > _DEAR_AXES else floors[r])
                    lanes, scores = bits(taken), select(taken, _NO_FLOOR, scores)
                    while lanes:
                        row = first_row + panel * PANEL + lowest_bit(lanes)
                        lanes &= lanes - 1
                        if row < n:
                            key = distance_key(queries, query * d, points, row * d, d, 2.0, np.inf)
                            offer(keys, ids, query * places, k, key, row)
                    floors[r] = _floor(keys[query, k - 1], scale, d, codes[query, 0])


#: A compressed sparse matrix: its values, their indices, and the edges of its rows or columns.
Compressed = tuple[Array, Array, Array]


@inline
def _power(value: float, p: float) -> float:
    return value * value if p == 2 else abs(value) if p == 1 else float(abs(value) ** p)


@inline
def _align(a: Compressed, i: int, b: Compressed, j: int, pairs: Array) -> int:
    """Write row i of a and row j of b, over the columns that either has, as the rows of `pairs`."""
    (a_values, a_columns, a_edges), (b_values, b_columns, b_edges) = a, b
    s, t, count = a_edges[i], b_edges[j], 0
    while s < a_edges[i + 1] or t < b_edges[j + 1]:
        left = item(a_columns, s) if s < a_edges[i + 1] else _SHUT
        right = item(b_columns, t) if t < b_edges[j + 1] else _SHUT
        pairs[0, count] = item(a_values, s) if left <= right else 0.0
        pairs[1, count] = item(b_values, t) if right <= left else 0.0
        s, t, count = s + (left <= right), t + (right <= left), count + 1
    return count


@exact_kernel
def scan_sparse(
    points: Compressed,
    columns: Compressed,
    sizes: Array,
    p: float,
    queries: Compressed,
    pairs: Array,
    k: int,
    keys: Array,
    ids: Array,
) -> None:
    """Search sparse points, given by rows and by columns; `sizes` holds each one's Σ|x|ᵖ.

    Σ|x − q|ᵖ is Σ|x|ᵖ + Σ|q|ᵖ corrected on the shared columns. That sum cancels, so it only
    screens: a point gets its exact distance unless, with a margin for rounding on both sides, k
    others are nearer. `pairs` is scratch space for `_align`.
    """
    values, rows, edges = columns
    places, width = keys.shape[1], pairs.shape[1]
    margin = 1e-15 * (width + 1000) * p
    shared, bounds = np.zeros(sizes.size), np.empty(sizes.size)
    passed = np.empty(sizes.size, np.int32)
    for query in range(len(keys)):
        own = 0.0
        for entry in range(queries[2][query], queries[2][query + 1] if p < np.inf else 0):
            q, column = queries[0][entry], queries[1][entry]
            size = _power(q, p)
            own += size
            for at in range(edges[column], edges[column + 1]):
                x = item(values, at)
                change = -2 * x * q if p == 2 else _power(x - q, p) - _power(x, p) - size
                shared[np.uint32(item(rows, at))] += change
        limit, count, first = np.inf, 0, query * places
        for row in range(sizes.size):
            both, change, shared[row] = sizes[row] + own, shared[row], 0.0
            bound = both * (1 - margin) + change
            if not limit < bound < np.inf:
                passed[count], bounds[count], count = row, bound, count + 1
                most = both * (1 + margin) + change
                if most >= 0:
                    offer(keys, ids, first, k, most, row)
                    limit = keys[query, k - 1] + 1e-300
        for place in range(places):
            keys[query, place], ids[query, place] = np.inf, VACANT
        for at in range(count):
            if not limit < bounds[at] < np.inf:
                length = _align(queries, query, points, passed[at], pairs)
                key = distance_key(pairs, 0, pairs, width, length, p, keys[query, k - 1])
                offer(keys, ids, first, k, key, passed[at])
