"""Attributes that the caller gives, in the forms that python-crfsuite takes.

    {"word": "Dogs"}          word:Dogs with the value 1
    {"length": 0.4}           length with the value 0.4; True is 1 and False is 0
    {"tail": ["s", "gs"]}     tail:s and tail:gs
    {"next": {"word": "bark"}}  next:word:bark
    ["capital", "first"]      capital and first

Several columns are read as one dictionary, whose keys are their names.
"""

from collections.abc import Iterator, Mapping, Sequence
from itertools import repeat
from typing import Any

import numpy as np

from algorithms.core.arrays import Array, Json
from algorithms.core.progress import report
from algorithms.core.saved import Saved
from algorithms.sequence.corpus import MAX_NUMBER, Corpus, as_list, is_text, positions
from algorithms.sequence.crf.attributes import NO_VALUES, Attributes

_BATCH_TOKENS = 4096
_MAX_DEPTH = 16
_NUMBERS = frozenset([bool, int, float])
_WHOLE_TOKENS = dict, list, tuple, set, type(None), Mapping


def _entries(name: str, value: Any, depth: int = 0) -> Iterator[tuple[str, float]]:
    """The attributes that a value gives under a name, which is empty at the top."""
    prefix = f"{name}:" if name else ""
    if isinstance(value, str):
        yield prefix + value, 1.0
    elif isinstance(value, int | float | np.integer | np.floating | np.bool_):
        if abs(value.item() if isinstance(value, np.generic) else value) > MAX_NUMBER:
            raise ValueError(f"Feature '{name}' has a value beyond ±{MAX_NUMBER:g}.")
        if value == value:
            yield name, float(value)
    elif isinstance(value, Mapping) and depth < _MAX_DEPTH:
        for key, inner in value.items():
            yield from _entries(f"{prefix}{key}", inner, depth + 1)
    elif isinstance(value, list | tuple | set) and all(isinstance(one, str) for one in value):
        yield from ((prefix + one, 1.0) for one in (sorted(value) if type(value) is set else value))
    elif value is not None:
        raise ValueError(
            f"Feature '{name}' must be text, a number, a list of text or a dictionary of those, "
            f"not {value!r:.40}."
        )


def _flatten(tokens: Sequence[Any], falses: bool) -> tuple[list[str], dict[int, float], list[int]]:
    """Every attribute's name, the values that are not 1 by position, and where each token ends.

    An attribute that is False scores nothing, and is left out unless `falses` asks for it.
    """
    names: list[str] = []
    values, ends = {}, []
    for token in tokens:
        for key, value in token.items() if type(token) is dict else [("", token)]:
            # The commonest kinds of value are spelled out, for speed.
            if (kind := type(value)) is str and key:
                names.append(f"{key}:{value}")
            elif kind is bool and not falses:
                if value:
                    names.append(f"{key}")
            elif kind in _NUMBERS and -MAX_NUMBER <= value <= MAX_NUMBER:
                if value != 1:
                    values[len(names)] = value
                names.append(f"{key}")
            elif value is token and kind is list and is_text(value):
                names += value
            else:
                for name, amount in _entries(f"{key}", value):
                    if amount != 1:
                        values[len(names)] = amount
                    names.append(name)
        ends.append(len(names))
    return names, values, ends


class _Growing(dict[str, int]):
    def __missing__(self, name: str) -> int:
        self[name] = number = len(self)
        return number


class DictionaryObserver:
    """An `Observer` of feature dictionaries."""

    def __init__(self, columns: Sequence[str]) -> None:
        self.columns = columns
        #: The keys at the top of the dictionaries.
        self._keys: set[str] = set()
        self._know([])

    def _know(self, names: list[str]) -> None:
        self._names = names
        self._numbers = _Growing(zip(names, range(len(names)), strict=True))

    @property
    def size(self) -> int:
        return len(self._names)

    def observe(self, corpus: Corpus, *, learn: bool = False) -> Attributes:
        tokens, *others = [as_list(corpus.columns[name]) for name in self.columns]
        if others or (tokens and not isinstance(tokens[0], _WHOLE_TOKENS)):
            rows = zip(tokens, *others, strict=True)
            tokens = [dict(zip(self.columns, row, strict=True)) for row in rows]
        return self._learn(tokens) if learn else self._number(tokens, learn=False)

    def _number(self, tokens: Sequence[Any], *, learn: bool) -> Attributes:
        names, amounts, ends = _flatten(tokens, learn)
        if learn:
            numbers = positions(names, self._numbers)
        else:
            numbers = np.fromiter(map(self._numbers.get, names, repeat(-1)), np.int32, len(names))
        values = NO_VALUES
        if amounts:
            values = np.ones(len(names))
            values[np.fromiter(amounts, np.int64)] = np.fromiter(amounts.values(), np.float64)
        return Attributes(np.array([0, *ends]), numbers, values)

    def _learn(self, tokens: Sequence[Any]) -> Attributes:
        """In batches, so that the names of all the entries are never held at once."""
        parts = []
        for first in range(0, len(tokens), _BATCH_TOKENS):
            parts.append(self._number(tokens[first : first + _BATCH_TOKENS], learn=True))
            report(0.0)
        self._names = list(self._numbers)
        self._keys = set(map(str, set().union(*(one for one in tokens if type(one) is dict))))
        return Attributes.joined(parts)

    def keep(self, attributes: Array) -> None:
        self._know([self._names[attribute] for attribute in attributes.tolist()])

    def name(self, attribute: int) -> str:
        return self._names[attribute]

    def by_column(self, amounts: Array) -> dict[str, float]:
        shares: dict[str, float] = {}
        for name, amount in zip(self._names, amounts.tolist(), strict=True):
            while name and name not in self._keys:
                name = name.rpartition(":")[0]
            key = name or self.columns[0]
            shares[key] = shares.get(key, 0.0) + amount
        return shares

    def save(self) -> Json:
        return {"names": self._names, "keys": sorted(self._keys)}

    def restore(self, saved: Saved) -> None:
        self._know(saved.strings("names"))
        self._keys = set(saved.strings("keys"))
