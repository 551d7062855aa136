"""Keep the k smallest of a stream of (key, id) pairs, in order. For kernels only.

A list is `keys.flat[first:first + k]` (float64) with `ids.flat[first:first + k]` (int32). Of equal
keys the smaller id comes first, so the result does not depend on the order of the stream. Sorted
insertion beats a heap here: it mispredicts one branch, and long shifts move whole vectors.
"""

import numpy as np

from algorithms.core.arrays import Array
from algorithms.core.jit import inline
from algorithms.core.simd import item, load, splat, store

#: The id of a place that nothing has taken; its key is infinity.
VACANT = 2**31 - 1


def shortlists(count: int, k: int) -> tuple[Array, Array]:
    """The keys and ids of `count` empty lists, one a row."""
    keys, ids = np.empty((count, k)), np.empty((count, k), np.int32)
    keys.fill(np.inf)
    ids.fill(VACANT)
    return keys, ids


@inline
def precedes(key: float, identity: int, keys: Array, ids: Array, place: int) -> bool:
    """Whether a pair sorts before the one at `place`."""
    held = item(keys, place)
    return bool(key < held or (key == held and identity < item(ids, place)))


@inline
def offer(keys: Array, ids: Array, first: int, k: int, key: float, identity: int) -> None:
    """Insert a pair if it beats the list's last, which then drops out."""
    place = first + k - 1
    if precedes(key, identity, keys, ids, place):
        while place - 8 >= first and key < item(keys, place - 8):
            place -= 8
            store(keys, place + 1, load(keys, place, 8))
            store(ids, place + 1, load(ids, place, 8))
        while place > first and precedes(key, identity, keys, ids, place - 1):
            store(keys, place, load(keys, place - 1, 1))
            store(ids, place, load(ids, place - 1, 1))
            place -= 1
        store(keys, place, splat(key, 1))
        store(ids, place, splat(np.int32(identity), 1))
