"""Keep the k smallest of a stream of (key, id) pairs, in order. For kernels only.

A list is `keys.flat[first:]` (float64) with `ids.flat[first:]` (int32), and has k places rounded up
to whole vectors. Of equal keys the smaller id comes first, so the result does not depend on the
order of the stream. Sorted insertion beats a heap here, because vectors do it without a branch.
"""

import numpy as np

from algorithms.core.arrays import Array
from algorithms.core.jit import inline
from algorithms.core.simd import item, load, select, slide, splat, store

#: The id of a place that nothing has taken; its key is infinity.
VACANT = 2**31 - 1


def shortlists(count: int, k: int) -> tuple[Array, Array]:
    """The keys and ids of `count` empty lists, one a row."""
    shape = count, k + -k % 8
    keys, ids = np.empty(shape), np.empty(shape, np.int32)
    keys.fill(np.inf)
    ids.fill(VACANT)
    return keys, ids


@inline
def precedes(key: float, identity: int, keys: Array, ids: Array, place: int) -> bool:
    """Whether a pair sorts before the one at `place`."""
    held = item(keys, place)
    return bool(key < held or (key == held and identity < item(ids, place)))


@inline
def insert(keys: Array, ids: Array, first: int, k: int, key: float, identity: int) -> None:
    """Put a pair in its place, moving the later ones along; the last drops out."""
    start, stop = first, first + k
    while start + 32 < stop and item(keys, start + 31) < key:
        start += 32
    earlier_keys, earlier_ids = splat(-np.inf), splat(np.int32(0), 8)
    for at in range(start, stop, 8):
        held_keys, held_ids = load(keys, at), load(ids, at, 8)
        left_keys, left_ids = slide(earlier_keys, held_keys), slide(earlier_ids, held_ids)
        beaten = (held_keys > key) | ((held_keys == key) & (held_ids > identity))
        pushed = (left_keys > key) | ((left_keys == key) & (left_ids > identity))
        store(keys, at, select(pushed, left_keys, select(beaten, key, held_keys)))
        store(ids, at, select(pushed, left_ids, select(beaten, identity, held_ids)))
        earlier_keys, earlier_ids = held_keys, held_ids


@inline
def offer(keys: Array, ids: Array, first: int, k: int, key: float, identity: int) -> None:
    """Insert a pair if it beats the list's k-th."""
    if precedes(key, identity, keys, ids, first + k - 1):
        insert(keys, ids, first, k, key, identity)
