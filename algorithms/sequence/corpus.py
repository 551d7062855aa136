"""Sequences in the one form that the taggers work on: flat columns, cut by edges."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from itertools import accumulate, chain, pairwise
from operator import itemgetter
from typing import Any

import numpy as np

from algorithms.core.arrays import Array
from algorithms.core.saved import Saved, require

#: A cell for each token: a list, or a one-dimensional array.
Column = Any
#: More tags than this mean that the target is not a column of tags.
MAX_TAGS = 1000
#: Scores made from numbers up to this size cannot overflow.
MAX_NUMBER = 1e100
_USUAL = {list, tuple, np.ndarray}


@dataclass(slots=True)
class Corpus:
    """Sequence s holds the tokens from `edges[s]` to `edges[s + 1]` of every column."""

    columns: dict[str, Column]
    edges: Array

    def __len__(self) -> int:
        return self.edges.size - 1

    @property
    def n_tokens(self) -> int:
        total: int = self.edges.item(-1)
        return total

    def part(self, first: int, stop: int) -> "Corpus":
        """A run of the sequences."""
        a, b = self.edges[first], self.edges[stop]
        columns = {name: cells[a:b] for name, cells in self.columns.items()}
        return Corpus(columns, self.edges[first : stop + 1] - a)

    def take(self, sequences: Array) -> tuple["Corpus", Array]:
        """Any of the sequences, and the positions that their tokens had."""
        lengths = np.diff(self.edges)[sequences]
        edges = edges_of(lengths.tolist())
        tokens = np.repeat(self.edges[sequences] - edges[:-1], lengths) + np.arange(edges[-1])
        order = tokens.tolist()
        columns = {
            name: cells[tokens] if isinstance(cells, np.ndarray) else [cells[t] for t in order]
            for name, cells in self.columns.items()
        }
        return Corpus(columns, edges), tokens

    def split(self, values: Any) -> list[Any]:
        """Cut a list or an array with an entry for each token into one for each sequence."""
        if self.edges.size == 2:
            return [values]
        return [values[a:b] for a, b in pairwise(self.edges.tolist())]


def edges_of(lengths: Any) -> Array:
    return np.array([0, *accumulate(lengths)], np.int64)


def tag_pairs(path: Array, edges: Array, width: int) -> Array:
    """For each token, `previous tag * width + tag`; -1 at a start, or where either is unknown."""
    previous = np.roll(path, 1)
    previous[edges[edges < path.size]] = -1
    return np.where((previous < 0) | (path < 0), -1, previous * width + path)


def batches(edges: Array, size: int) -> list[tuple[int, int]]:
    """Runs of sequences, each with about `size` tokens, or one sequence that has more."""
    if edges[-1] <= size:
        return [(0, edges.size - 1)]
    cuts = np.searchsorted(edges, np.arange(size, edges[-1], size))
    return list(pairwise(np.unique(np.r_[0, cuts, edges.size - 1]).tolist()))


def as_corpus(X: Any, names: Sequence[str] | None = None, *, rows: bool = True) -> Corpus:
    """Read a list of sequences, whose columns must be `names` if those are given.

    A sequence is a list of tokens, a mapping of columns, or an array. With `rows`, a token that
    is a list or a tuple holds one cell for each column.
    """
    if isinstance(X, Corpus):
        return X
    if isinstance(X, np.ndarray) and X.ndim > 1 and X.size:
        # Sequences of one length are flat columns already.
        edges = np.arange(len(X) + 1) * X.shape[1]
        return _named(list(X.reshape(edges[-1], -1).T), edges, names)
    sequences = list(X)
    if kinds := set(map(type, sequences)) - _USUAL:
        for number, sequence in enumerate(sequences):
            if isinstance(sequence, str | bytes) or not hasattr(sequence, "__len__"):
                raise ValueError(
                    f"X must be a list of sequences, each a list of tokens, but X[{number}] is "
                    f"{sequence!r:.40}."
                )
        if any(issubclass(kind, Mapping) for kind in kinds):
            return _from_mappings(sequences, names)
    edges = edges_of(map(len, sequences))
    return _named(_columns([one for one in sequences if len(one)], rows), edges, names)


def _named(columns: list[Column], edges: Array, names: Sequence[str] | None) -> Corpus:
    if names is None:
        names = ["token"] if len(columns) == 1 else [f"x{n}" for n in range(len(columns))]
    if edges[-1] == 0:
        columns = [[] for _ in names]
    if len(columns) != len(names):
        raise ValueError(
            f"Each token needs {len(names)} column(s) ({', '.join(names)}), not {len(columns)}."
        )
    return Corpus(dict(zip(names, columns, strict=True)), edges)


def _columns(sequences: list[Any], rows: bool) -> list[Column]:
    if sequences and all(isinstance(sequence, np.ndarray) for sequence in sequences):
        cells = np.concatenate(sequences)
        return list(cells.reshape(len(cells), -1).T)
    tokens = list(chain.from_iterable(sequences))
    if not (rows and tokens and isinstance(tokens[0], list | tuple | np.ndarray)):
        return [tokens]
    if not {*map(type, tokens)}.isdisjoint([str, int, float]) or len({*map(len, tokens)}) > 1:
        raise ValueError(
            "The tokens have different numbers of columns. For tokens that are lists of feature "
            'names, use a CRF with feature_set="given".'
        )
    return [list(map(itemgetter(n), tokens)) for n in range(len(tokens[0]))]


def _from_mappings(sequences: list[Any], names: Sequence[str] | None) -> Corpus:
    names = names or list(next(one for one in sequences if isinstance(one, Mapping)))
    for number, sequence in enumerate(sequences):
        if not names or not isinstance(sequence, Mapping) or not set(names) <= set(sequence):
            raise ValueError(f"Sequence {number} must be a mapping with the columns {names}.")
        if len({len(sequence[name]) for name in names}) > 1:
            raise ValueError(f"The columns of sequence {number} differ in length.")
    columns = {name: [cell for one in sequences for cell in one[name]] for name in names}
    return Corpus(columns, edges_of(len(sequence[names[0]]) for sequence in sequences))


def flat_tags(y: Any, edges: Array) -> list[Any]:
    """The tag of each token, from a list for each sequence; None for a list stands for no tags."""
    if len(y) != edges.size - 1:
        raise ValueError(f"There are {edges.size - 1} sequences, but tags for {len(y)}.")
    tags: list[Any] = []
    for number, (given, length) in enumerate(zip(y, np.diff(edges).tolist(), strict=True)):
        if given is not None and (not hasattr(given, "__len__") or len(given) != length):
            raise ValueError(f"Sequence {number} has {length} tokens, and needs as many tags.")
        tags.extend([None] * length if given is None else as_list(given))
    return tags


def positions(values: Sequence[Any], index: Mapping[Any, int]) -> Array:
    """The position that `index` gives each value, as int32."""
    return np.fromiter(map(index.__getitem__, values), np.int32, len(values))


def ordered(values: set[Any]) -> list[Any]:
    """Distinct tags or symbols in a fixed order, less the missing one."""
    present = (
        value.item() if isinstance(value, np.generic) else value
        for value in values
        if value is not None and value == value
    )
    return sorted(present, key=lambda value: (isinstance(value, str), value))


def as_list(cells: Column) -> Any:
    return cells.tolist() if isinstance(cells, np.ndarray) else cells


def is_text(cells: list[Any]) -> bool:
    try:
        "".join(cells)  # The quickest test there is.
    except TypeError:
        return False
    return True


def is_real(cells: Column) -> bool:
    """Whether a column holds measurements: numbers, of which some are floats."""
    if isinstance(cells, np.ndarray) and cells.dtype != object:
        return bool(cells.dtype.kind == "f")
    kinds = set(map(type, cells)) - {type(None)}
    numbers = all(issubclass(kind, int | float | np.number) for kind in kinds)
    return numbers and any(issubclass(kind, float | np.floating) for kind in kinds)


def real_matrix(corpus: Corpus, names: Sequence[str]) -> Array:
    """Some columns as (tokens, columns) floats, with NaN for a missing cell."""
    matrix = np.empty((corpus.n_tokens, len(names)))
    for position, name in enumerate(names):
        try:
            matrix[:, position] = corpus.columns[name]
        except (TypeError, ValueError, OverflowError) as error:
            raise ValueError(f"Column '{name}' must hold numbers: {error}.") from None
    if (beyond := (matrix > MAX_NUMBER) | (matrix < -MAX_NUMBER)).any():
        name = names[int(beyond.any(axis=0).argmax())]
        raise ValueError(f"Column '{name}' holds a number beyond ±{MAX_NUMBER:g}.")
    return matrix


def saved_symbols(saved: Saved, name: str) -> list[Any]:
    """A list of distinct strings and numbers."""
    symbols = saved.value(name, list)
    simple = all(isinstance(symbol, str | int | float) for symbol in symbols)
    require(simple and len(set(symbols)) == len(symbols), f"'{name}' must hold distinct values")
    return symbols
