"""Fill templates and number their attributes, without building a string for any of them."""

import numpy as np

from algorithms.core.arrays import Array
from algorithms.core.inlining import int64
from algorithms.core.intrinsics import prefetch, wide_vectors
from algorithms.core.jit import bare, inline, kernel
from algorithms.core.simd import bits, item, load, lowest_bit

#: The code of a string that training never saw, or of a view that does not apply.
ABSENT = -1
#: A slot of the hash table holds a key's high bits above these, and the attribute's number + 1.
NUMBER_BITS = 28
_NUMBER = (1 << NUMBER_BITS) - 1
#: Slots come in buckets of one cache line, which is searched as one vector.
BUCKET = 8
_LOOK_AHEAD = 16


@kernel
def fill_gaps(edges: Array, codes: Array, gaps: Array) -> Array:
    """(gaps, tokens): the code of the string that each gap sees from each token.

    `codes` holds a (tokens, views) block for each column. A gap is (offset, views before its
    column, views of its column, its view). d tokens before a sequence is -2d, and after it -2d - 1.
    """
    n_tokens = edges[-1]
    filled = np.empty((gaps.shape[0], n_tokens), np.int32)
    for s in range(edges.size - 1):
        first, last = edges[s], edges[s + 1] - 1
        for gap in range(gaps.shape[0]):
            offset, step = gaps[gap, 0], gaps[gap, 2]
            block = gaps[gap, 1] * n_tokens + gaps[gap, 3]
            for t in range(first, last + 1):
                at = t + offset
                if at < first:
                    filled[gap, t] = 2 * (at - first)
                elif at > last:
                    filled[gap, t] = 2 * (last - at) - 1
                else:
                    filled[gap, t] = item(codes, block + at * step)
    return filled


@inline
def _mix(key: int, code: int) -> int:
    mixed = np.uint64(key ^ code) * np.uint64(0x9E3779B97F4A7C15)
    mixed = (mixed ^ (mixed >> np.uint64(32))) * np.uint64(0xD6E8FEB86659FD93)
    return np.int64(mixed ^ (mixed >> np.uint64(32)))  # type: ignore[return-value]


@kernel
def make_keys(filled: Array, recipes: Array) -> Array:
    """(templates, tokens): 64 bits that stand for each attribute, or 0 if there is none.

    A recipe is (the number of the template's text, how many gaps it has, those gaps).
    """
    wide_vectors()
    keys = np.empty((recipes.shape[0], filled.shape[1]), np.int64)
    for template in range(recipes.shape[0]):
        row, seed = keys[template], _mix(recipes[template, 0], -1)
        for t in range(row.size):
            row[t] = seed
        for gap in range(recipes[template, 1]):
            codes = filled[recipes[template, 2 + gap]]
            for t in range(row.size):
                row[t] = _mix(row[t], codes[t]) if (row[t] != 0) & (codes[t] != ABSENT) else 0
    return keys


@kernel
@bare
def number_keys(keys: Array, table: Array, count: int, numbers: Array, firsts: Array) -> int:
    """Write each key's number, or -1, token by token. The table holds `count` keys.

    Given room in `firsts`, an unknown key is added and its position noted. Returns the new count.
    """
    (n_templates, n_tokens), mask, before = keys.shape, table.size - BUCKET, count
    lead = _LOOK_AHEAD // max(n_templates, 1) + 1
    for t in range(n_tokens):
        later = min(t + lead, n_tokens - 1)
        for template in range(n_templates):
            prefetch(table, item(keys, template * n_tokens + later) & mask)
            key = item(keys, template * n_tokens + t)
            bucket, ends = key & mask, 0
            # A bucket fills from its start, so the key comes before any empty slot.
            while not ends:
                slots = load(table, bucket)
                ends = bits(((slots ^ key) >> NUMBER_BITS == 0) | (slots == 0))
                if not ends:
                    bucket = (bucket + BUCKET) & mask
            slot, position = bucket + lowest_bit(ends), t * n_templates + template
            entry = item(table, slot)
            if firsts.size > 0 and entry == 0 and key != 0:
                firsts[count - before] = position
                count += 1
                table[slot] = entry = (key & ~_NUMBER) | count
            numbers[position] = (entry & _NUMBER) - 1 if key != 0 else -1
    return count


@kernel
def look_up(edges: Array, codes: Array, gaps: Array, recipes: Array, table: Array) -> Array:
    """The number of each template's attribute, or -1, token by token."""
    keys = make_keys(fill_gaps(edges, codes, gaps), recipes)
    numbers = np.empty(keys.size, np.int32)
    number_keys(keys, table, int64(0), numbers, edges[:0])
    return numbers
