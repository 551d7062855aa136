"""Fill templates and number their attributes, without building a string for any of them."""

import numpy as np

from algorithms.core.arrays import Array
from algorithms.core.intrinsics import prefetch
from algorithms.core.jit import bare, inline, kernel
from algorithms.core.simd import item

#: The code of a string that training never saw, or of a view that does not apply.
ABSENT = -1
#: A slot of the hash table holds a key's high bits above these, and the attribute's number + 1.
NUMBER_BITS = 28
_NUMBER = (1 << NUMBER_BITS) - 1
_LOOK_AHEAD = 16


@kernel
@bare
def fill_gaps(edges: Array, codes: Array, gaps: Array, filled: Array) -> None:
    """`filled[token, gap]`: the code of the string that the gap sees from that token.

    `codes` holds a (tokens, views) block for each column. A gap is (offset, views before its
    column, views of its column, its view). d tokens before a sequence is -2d, and after it -2d - 1.
    """
    n_tokens = filled.shape[0]
    for s in range(edges.size - 1):
        first, last = edges[s], edges[s + 1] - 1
        for gap in range(gaps.shape[0]):
            offset, step = gaps[gap, 0], gaps[gap, 2]
            block = gaps[gap, 1] * n_tokens + gaps[gap, 3]
            for t in range(first, last + 1):
                at = t + offset
                if at < first:
                    filled[t, gap] = 2 * (at - first)
                elif at > last:
                    filled[t, gap] = 2 * (last - at) - 1
                else:
                    filled[t, gap] = item(codes, block + at * step)


@inline
def _mix(key: int, code: int) -> int:
    mixed = np.uint64(key ^ code) * np.uint64(0x9E3779B97F4A7C15)
    mixed = (mixed ^ (mixed >> np.uint64(32))) * np.uint64(0xD6E8FEB86659FD93)
    return np.int64(mixed ^ (mixed >> np.uint64(32)))  # type: ignore[return-value]


@kernel
@bare
def make_keys(filled: Array, recipes: Array, keys: Array) -> None:
    """`keys[token, template]`: 64 bits that stand for the attribute, or 0 if there is none.

    A recipe is (the number of the template's text, how many gaps it has, those gaps).
    """
    n_tokens, n_gaps = filled.shape
    for template in range(recipes.shape[0]):
        seed, recipe = _mix(recipes[template, 0], -1), template * recipes.shape[1] + 2
        for t in range(n_tokens):
            key, present = seed, True
            for gap in range(recipes[template, 1]):
                code = item(filled, t * n_gaps + item(recipes, recipe + gap))
                key, present = _mix(key, code), present & (code != ABSENT)
            keys[t, template] = key if present else 0


@kernel
@bare
def number_keys(keys: Array, table: Array, count: int, numbers: Array, firsts: Array) -> int:
    """Find each key's number, or -1, in a table with linear probing that holds `count` keys.

    Given room in `firsts`, an unknown key is added and its position noted. Returns the new count.
    """
    mask, before = table.size - 1, count
    for position in range(keys.size):
        if position + _LOOK_AHEAD < keys.size:
            prefetch(table, item(keys, position + _LOOK_AHEAD) & mask)
        key = keys[position]
        slot = key & mask
        entry = item(table, slot)
        while entry != 0 and (entry ^ key) >> NUMBER_BITS != 0:
            slot = (slot + 1) & mask
            entry = item(table, slot)
        if entry == 0 and key != 0 and firsts.size > 0:
            firsts[count - before] = position
            count += 1
            table[slot] = entry = (key & ~_NUMBER) | count
        numbers[position] = (entry & _NUMBER) - 1 if key != 0 else -1
    return count
