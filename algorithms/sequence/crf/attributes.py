"""What a CRF observes at each token, whichever way its features are made."""

from collections.abc import Sequence
from typing import NamedTuple, Protocol

import numpy as np

from algorithms.core.arrays import Array, Json
from algorithms.sequence.corpus import Corpus

NO_VALUES = np.empty(0)


class Attributes(NamedTuple):
    """A sparse matrix of tokens by attributes, in which the number -1 is to be skipped."""

    #: int64: token t has the entries from `starts[t]` to `starts[t + 1]`.
    starts: Array
    numbers: Array
    #: Empty when all are 1.
    values: Array = NO_VALUES

    @classmethod
    def joined(cls, parts: Sequence["Attributes"]) -> "Attributes":
        """The tokens of whole matrices, one after another."""
        starts = np.concatenate([[0], *(np.diff(one.starts) for one in parts)]).cumsum()
        numbers = np.concatenate([one.numbers for one in parts])
        if not any(one.values.size for one in parts):
            return cls(starts, numbers)
        values = [one.values if one.values.size else np.ones(one.numbers.size) for one in parts]
        return cls(starts, numbers, np.concatenate(values))

    def rows(self, first: int, stop: int) -> "Attributes":
        return Attributes(self.starts[first : stop + 1], self.numbers, self.values)


def everywhere(n_tokens: int) -> Attributes:
    """Attribute 0 at every token."""
    return Attributes(np.arange(n_tokens + 1), np.zeros(n_tokens, np.int32))


class Observer(Protocol):
    """Numbers the attributes of tokens."""

    @property
    def size(self) -> int:
        """How many attributes it knows."""

    def observe(self, corpus: Corpus, *, learn: bool = False) -> Attributes:
        """The known attributes of each token; with `learn`, all become known."""

    def keep(self, attributes: Array) -> None:
        """Forget all but these, which are numbered afresh in that order."""

    def name(self, attribute: int) -> str: ...

    def by_column(self, amounts: Array) -> dict[str, float]:
        """Share an amount for each attribute among the input columns that it was made from."""

    def save(self) -> Json: ...
