"""The symbols of a column, and their codes."""

from itertools import repeat
from typing import Any, Self

import numpy as np

from algorithms.core.arrays import Array, plain
from algorithms.sequence.corpus import Column, Corpus, as_list, ordered


def _numbers(cells: Column) -> range | None:
    """The range from 0 that holds a column of whole numbers, if it is short enough for a table."""
    if not (isinstance(cells, np.ndarray) and cells.dtype.kind in "iu" and cells.size):
        return None
    most = int(cells.max())
    return range(most + 1) if cells.min() >= 0 and most < cells.size else None


class Vocabulary:
    """The symbols of a column. After their codes come one for unseen and one for missing."""

    def __init__(self, column: str, symbols: list[Any]) -> None:
        self.column, self.symbols, self.unseen = column, symbols, len(symbols)
        self.codes = {symbol: code for code, symbol in enumerate(symbols)} | {None: self.unseen + 1}

    @classmethod
    def of(cls, corpus: Corpus, column: str) -> Self:
        cells = corpus.columns[column]
        if numbers := _numbers(cells):
            present = np.zeros(len(numbers), bool)
            present[cells] = True
            return cls(column, np.flatnonzero(present).tolist())
        try:
            symbols = ordered(set(as_list(cells)))
        except TypeError:
            raise ValueError(f"Column '{column}' must hold text or numbers.") from None
        whole = all(isinstance(symbol, float) and symbol.is_integer() for symbol in symbols)
        return cls(column, list(map(int, symbols)) if whole else symbols)

    def read(self, corpus: Corpus) -> Array:
        """The code of each cell, as int64. Numbers that are their own codes are not copied."""
        cells = corpus.columns[self.column]
        if numbers := _numbers(cells):
            codes = [self.codes.get(number, self.unseen) for number in numbers]
            return plain(cells if codes == list(numbers) else np.array(codes)[cells], np.int64)
        try:
            found = map(self.codes.get, as_list(cells), repeat(self.unseen))
            read = np.fromiter(found, np.int64, len(cells))
        except TypeError:
            raise ValueError(f"Column '{self.column}' must hold text or numbers.") from None
        for t in (read == self.unseen).nonzero()[0].tolist():
            if cells[t] != cells[t]:  # NaN is a gap, as None is.
                read[t] = self.unseen + 1
        return read

    def read_known(self, corpus: Corpus) -> Array:
        """`read` for training, where no symbol may be unseen."""
        codes = self.read(corpus)
        if codes.max() >= self.unseen and (strange := codes == self.unseen).any():
            cell = corpus.columns[self.column][strange.argmax()]
            raise ValueError(f"Column '{self.column}' has {cell!r}, which is not among `symbols`.")
        return codes
