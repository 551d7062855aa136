"""A guess at a word's state from its spelling, for words that are rare or unseen.

Words that training saw rarely are most like those that it never saw. Their tags are counted by
shape, then by shape and ever longer endings, and each estimate is smoothed towards the one before.
A word that was seen in another case also takes after that word.
"""

from collections.abc import Sequence

import numpy as np
from scipy import sparse

from algorithms.core.arrays import Array
from algorithms.sequence.spelling import shape

_LONGEST_ENDING = 5
#: A word is rare up to this many tokens.
_RARE = 10
#: How many words' votes the wider context is worth.
_SMOOTHING = 3.0
#: How much more a well-known word in another case counts than the ending.
_CASE_WEIGHT = 3.0


def _contexts(word: str) -> list[str]:
    """From the widest to the narrowest."""
    kinds, lower = shape(word), word.lower()
    group = "".join(dict.fromkeys(kinds))[:3]
    return [
        f"{group} {lower[-n:] if n else ''}" for n in range(min(len(word), _LONGEST_ENDING) + 1)
    ]


def _sums(groups: Sequence[int], members: Array, rows: Array, n_groups: int) -> Array:
    membership = np.ones(members.size), (groups, members)
    sums: Array = sparse.csr_array(membership, (n_groups, len(rows))) @ rows
    return sums


class Guesser:
    def __init__(self, words: Sequence[str], counts: Array) -> None:
        """`counts` is (words, states), from the tagged tokens."""
        totals = counts.sum(axis=1, keepdims=True)
        # Each word has one vote, and a common word less than one.
        votes = counts / np.maximum(totals, 1e-300) / np.maximum(totals / _RARE, 1.0)
        self._context = {"": 0}
        parents, depths, groups, members = [0], [0], [], []
        for number, word in enumerate(words):
            parent = 0
            for depth, context in enumerate(_contexts(word), 1):
                group = self._context.setdefault(context, len(parents))
                if group == len(parents):
                    parents.append(parent)
                    depths.append(depth)
                groups.append(parent := group)
                members.append(number)
        shares = _sums(groups, np.array(members), votes, len(parents))
        shares[0] = (votes.sum(axis=0) + 0.1) / (votes.sum() + 0.1 * votes.shape[1])
        above, level = np.array(parents), np.array(depths)
        for depth in range(1, _LONGEST_ENDING + 2):
            rows = shares[level == depth] + _SMOOTHING * shares[above[level == depth]]
            shares[level == depth] = rows / rows.sum(axis=1, keepdims=True)
        self._shares = shares

        self._folded: dict[str, int] = {}
        groups = [self._folded.setdefault(word.lower(), len(self._folded)) for word in words]
        # The last row, of zeros, is for a word that was seen in no case.
        cased = _sums(groups, np.arange(len(words)), counts, len(self._folded) + 1)
        self._cased = cased / (cased.sum(axis=1, keepdims=True) + 1)

    @property
    def overall(self) -> Array:
        """The guess for a word of which nothing is known."""
        shares: Array = self._shares[0]
        return shares

    def _narrowest(self, word: str) -> int:
        return next(filter(None, map(self._context.get, reversed(_contexts(word)))), 0)

    def guess(self, words: Sequence[str]) -> Array:
        """(words, states): P(state | spelling)."""
        shares = self._shares[[self._narrowest(word) for word in words]]
        cased = self._cased[[self._folded.get(word.lower(), -1) for word in words]]
        mixed: Array = shares + _CASE_WEIGHT * cased
        mixed /= mixed.sum(axis=1, keepdims=True)
        return mixed
