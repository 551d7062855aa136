"""Split text into the words that become features."""

import re
import unicodedata
from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from functools import cache
from itertools import chain, count
from typing import NamedTuple

import numpy as np

from algorithms.core.arrays import Array

# Scripts that put no spaces between words: Thai, Lao, Tibetan, Burmese, Khmer, kana and Han.
_UNSPACED = (
    "\u0e01-\u0eff\u0f40-\u0fbc\u1000-\u109f\u1780-\u17d3\u3041-\u30fa\u30fc-\u30ff"
    "\u3400-\u4dbf\u4e00-\u9fff\uf900-\ufaff\U00020000-\U0003134f"
)
_UNSPACED_RUN = re.compile(f"([{_UNSPACED}]+)")
_LOWER_OR_SPACE = bytes(code if bytes([code]).isalnum() else 32 for code in range(256)).lower()


@cache
def _word_pattern() -> re.Pattern[str]:
    # `\w` leaves out combining marks, and so would cut Hindi or Tamil words at each vowel sign.
    marks = "".join(c for c in map(chr, range(0x300, 0xFE30)) if unicodedata.category(c)[0] == "M")
    return re.compile(rf"[\w{marks}]+|[\u2600-\u27bf\U0001f300-\U0001faff]")


def words(text: str) -> list[str]:
    """Runs of letters and digits in lower case, and emoji.

    A script without spaces gives each character, and each pair of neighbours.
    """
    if text.isascii():
        return text.encode().translate(_LOWER_OR_SPACE).decode().split()
    found: list[str] = []
    for position, piece in enumerate(_UNSPACED_RUN.split(text.casefold().replace("_", " "))):
        if position % 2:
            found += piece
            found += map(str.__add__, piece, piece[1:])
        else:
            found += _word_pattern().findall(piece)
    return found


class Texts(NamedTuple):
    """The cells of a text column, split once, with a number for each word."""

    vocabulary: Sequence[str]
    #: The words of all the rows, as positions in `vocabulary`, or -1 if they are not in it.
    ids: Array
    #: Where each row begins in `ids`, and the last one ends.
    edges: Array

    @classmethod
    def of(cls, cells: Iterable[str | None]) -> "Texts":
        numbers, edges = defaultdict[str, int](count().__next__), [0]

        def split() -> Iterator[list[str]]:
            for cell in cells:
                yield (found := words(cell or ""))
                edges.append(edges[-1] + len(found))

        ids = np.fromiter(map(numbers.__getitem__, chain.from_iterable(split())), np.int32)
        return cls(list(numbers), ids, np.array(edges))

    def between(self, start: int, stop: int) -> "Texts":
        edges = self.edges[start : stop + 1]
        return Texts(self.vocabulary, self.ids[edges[0] : edges[-1]], edges - edges[0])

    def counts(self) -> tuple[Array, Array, Array]:
        """The row, position and count of each distinct word of each row, in that order."""
        width, edges = max(len(self.vocabulary), 1), self.edges
        cells = (np.arange(len(edges) - 1) * width).repeat(edges[1:] - edges[:-1]) + self.ids
        cells, counts = np.unique(cells[self.ids >= 0], return_counts=True)
        rows = cells // width
        return rows, cells - rows * width, counts
