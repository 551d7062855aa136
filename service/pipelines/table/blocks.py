"""The features that numbers, dates, texts and LIBSVM's columns become."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import chain, repeat
from typing import NamedTuple, Self

import numpy as np

from algorithms.core.arrays import Array, Json, Matrix
from algorithms.core.catalogue import Encoding
from algorithms.core.names import Feature
from algorithms.core.saved import Saved, require
from service.pipelines.table.inputs import Input, each_column
from service.pipelines.table.words import Texts

_DAY = 86_400
_CONTINUOUS = "days_since_1970"
#: Rows that are encoded together, few enough to stay in the processor's cache.
BLOCK_ROWS = 8192


class Entries(NamedTuple):
    """The non-zero cells of some features, in order of row and then of column."""

    rows: Array
    columns: Array
    values: Array


#: The calendar repeats after 400 years. From 1970: the day on which each of their months begins,
#: and the month of each of their days.
_MONTH_STARTS = np.arange(400 * 12 + 1).astype("datetime64[M]").astype("datetime64[D]").view(int)
_MONTHS = np.arange(400 * 12, dtype=np.int16).repeat(np.diff(_MONTH_STARTS))
_DATE_PARTS = (_CONTINUOUS, "year", "month", "day", "weekday", "hour")


def _date_parts(seconds: Array) -> dict[str, Array]:
    """Each of `_DATE_PARTS`, for moments with no gap among them. Monday is 1."""
    days = np.floor(seconds).astype(np.int64) // _DAY
    cycles = days // len(_MONTHS)
    day = days - cycles * len(_MONTHS)
    month = _MONTHS[day]
    year = month // 12
    parts = (
        seconds / _DAY,
        1970 + 400 * cycles + year,
        month - 12 * year + 1,
        day - _MONTH_STARTS[month] + 1,
        (day + 3) % 7 + 1,
        (seconds - days * _DAY) / 3600,
    )
    return dict(zip(_DATE_PARTS, parts, strict=True))


def _mean_and_deviation(values: Array) -> tuple[float, float]:
    """Of the values that are there. The deviation of a constant is given as 1."""
    if np.isnan(values.min()):
        values = values[~np.isnan(values)]
    if not values.size or (low := values.min()) == (high := values.max()):
        return (float(values[0]) if values.size else 0.0), 1.0
    unit = max(-low, high)  # in this unit no square overflows or vanishes
    centred = values / unit
    centred -= (mean := centred.mean())
    deviation = np.sqrt(np.einsum("i,i", centred, centred) / values.size) * unit
    return float(mean * unit), float(deviation) or 1.0


@dataclass(frozen=True)
class Numbers:
    """Numbers, truth values and the parts of dates; then an indicator for each column with gaps."""

    inputs: Sequence[Input]
    encoding: Encoding
    #: For each input, the parts that stand for it if it is a date.
    parts: list[list[str]]
    #: One entry for each feature but the indicators.
    means: Array
    deviations: Array

    @classmethod
    def fit(cls, inputs: Sequence[Input], encoding: Encoding, numbers: Array) -> Self:
        parts = [
            _varying_parts(numbers[:, j]) if column.rule.type == "datetime" else []
            for j, column in enumerate(inputs)
        ]
        moments = np.array(
            each_column(_mean_and_deviation, _expanded(numbers, parts).T, len(numbers))
        )
        return cls(inputs, encoding, parts, *moments.reshape(-1, 2).T.copy())

    @classmethod
    def restore(cls, inputs: Sequence[Input], encoding: Encoding, saved: Saved) -> Self:
        parts = [part.strings("parts") for part in saved.parts("dates")]
        dated = [column.rule.type == "datetime" for column in inputs]
        known = set(chain.from_iterable(parts)) <= set(_DATE_PARTS)
        require(
            known and [_CONTINUOUS in p for p in parts] == dated, "the dates' parts are not known"
        )
        shape = (sum(len(p) or 1 for p in parts),)
        deviations = saved.array("deviations", shape)
        require((deviations > 0).all(), "a feature's deviation is not positive")
        return cls(inputs, encoding, parts, saved.array("means", shape), deviations)

    def save(self) -> Json:
        dates = [{"parts": parts} for parts in self.parts]
        return {"dates": dates, "means": self.means, "deviations": self.deviations}

    @cached_property
    def _dated(self) -> bool:
        return any(self.parts)

    @cached_property
    def _marked(self) -> list[int]:
        """The inputs whose gaps get an indicator."""
        return [j for j, column in enumerate(self.inputs) if column.gaps and self.encoding.one_hot]

    @cached_property
    def _sources(self) -> list[tuple[Input, str]]:
        pairs = zip(self.inputs, self.parts, strict=True)
        return [(column, part) for column, parts in pairs for part in parts or [""]]

    @cached_property
    def _scaling(self) -> tuple[Array, Array]:
        scaled = [self.encoding.scale and c.rule.type != "boolean" for c, _ in self._sources]
        return np.where(scaled, self.means, 0.0), np.where(scaled, self.deviations, 1.0)

    def features(self) -> Iterator[Feature]:
        for (column, part), offset, scale in zip(self._sources, *self._scaling, strict=True):
            name = f"{column.name}:{part}" if part else column.name
            if column.rule.type != "boolean":
                yield Feature(name, column.name, offset=float(offset), scale=float(scale))
            elif self.encoding.one_hot:
                yield Feature(name, column.name, "indicator")
            else:
                yield Feature(name, column.name, "category", (False, True))
        for j in self._marked:
            yield Feature(f"{self.inputs[j].name} is missing", self.inputs[j].name, "indicator")

    def typical(self) -> Json:
        """For each input, a cell near its mean."""
        cells: Json = {}
        for (column, part), mean in zip(self._sources, self.means.tolist(), strict=True):
            if part == _CONTINUOUS:
                cells[column.name] = str(np.datetime64(round(min(max(mean, -7e5), 2.9e6)), "D"))
            elif not part:
                cells[column.name] = mean > 0.5 if column.rule.type == "boolean" else _short(mean)
        return cells

    def encode(self, numbers: Array) -> Array:
        values = _expanded(numbers, self.parts) if self._dated else numbers
        if self.encoding.one_hot and (gaps := np.isnan(values)).any():
            values = np.where(gaps, self.means, values)
        if self.encoding.scale:
            offsets, scales = self._scaling
            values = values - offsets
            values /= scales
        return np.hstack([values, np.isnan(numbers[:, self._marked])]) if self._marked else values


def _short(number: float) -> float:
    return round(number) if 100 <= abs(number) < 2**53 else float(f"{number:.3g}")


def _varying_parts(seconds: Array) -> list[str]:
    seen = seconds[~np.isnan(seconds)]
    varying = [part for part, values in _date_parts(seen).items() if seen.size and np.ptp(values)]
    return varying or [_CONTINUOUS]


def _expanded(numbers: Array, parts: list[list[str]]) -> Array:
    if not any(parts):
        return numbers
    expanded = np.empty((len(numbers), sum(len(own) or 1 for own in parts)), order="F")
    columns = iter(expanded.T)
    for values, own in zip(numbers.T, parts, strict=True):
        if not own:
            next(columns)[:] = values
            continue
        gaps = np.isnan(values)
        found = _date_parts(np.where(gaps, 0.0, values))
        for part in own:
            next(columns)[:] = np.where(gaps, np.nan, found[part])
    return expanded


@dataclass(frozen=True)
class Numbered:
    """Those of LIBSVM's columns that hold a value in training. A file may number millions."""

    first_index: int
    #: In order.
    positions: Array
    #: What each is divided by: its largest size, which keeps zeros zero.
    scales: Array

    @classmethod
    def fit(cls, first_index: int, encoding: Encoding, block: Matrix | None) -> Self:
        if block is None:
            return cls(first_index, np.zeros(0, np.int32), np.zeros(0))
        largest = np.zeros(block.shape[1])
        np.maximum.at(largest, block.indices, np.abs(block.data))
        positions = np.flatnonzero(largest).astype(np.int32)
        scales = largest[positions] if encoding.scale else np.ones(len(positions))
        return cls(first_index, positions, scales)

    @classmethod
    def restore(cls, numbering: range, saved: Saved) -> Self:
        positions = saved.indices("positions", (None,), len(numbering))
        scales = saved.array("scales", positions.shape)
        require((scales > 0).all() and (np.diff(positions) > 0).all(), "the columns are unsound")
        return cls(numbering.start, positions, scales)

    def save(self) -> Json:
        return {"positions": self.positions, "scales": self.scales}

    def names(self, most: int | None = None) -> list[str]:
        return list(map(str, (self.positions[:most] + self.first_index).tolist()))

    def features(self) -> Iterator[Feature]:
        pairs = zip(self.names(), self.scales.tolist(), strict=True)
        return (Feature(name, name, scale=scale) for name, scale in pairs)

    @cached_property
    def _columns(self) -> Array:
        """Each position's feature, or -1; the last entry stands for all positions beyond."""
        columns = np.full(self.positions.max(initial=0) + 2, -1, np.int32)
        columns[self.positions] = np.arange(len(self.positions))
        return columns

    def encode(self, block: Matrix) -> Entries:
        rows = np.repeat(np.arange(block.shape[0]), np.diff(block.indptr))
        columns = self._columns.take(block.indices, mode="clip")
        kept = columns >= 0
        return Entries(rows[kept], columns[kept], block.data[kept] / self.scales[columns[kept]])


@dataclass(frozen=True)
class Words:
    """The words of one text column. One that training did not keep is passed over."""

    name: str
    encoding: Encoding
    vocabulary: list[str]
    #: Each word's inverse document frequency.
    rarity: Array

    @classmethod
    def fit(cls, name: str, encoding: Encoding, texts: Texts) -> Self:
        seen, n_rows = texts.vocabulary, len(texts.edges) - 1
        holding = np.zeros(len(seen), np.int64)
        for start in range(0, n_rows, BLOCK_ROWS):
            np.add.at(holding, texts.between(start, start + BLOCK_ROWS).counts()[1], 1)
        by_spelling = np.array(sorted(range(len(seen)), key=seen.__getitem__), np.intp)
        kept = by_spelling[np.argsort(-holding[by_spelling], kind="stable")[: encoding.max_words]]
        rarity = 1 + np.log((1 + n_rows) / (1 + holding[kept]))
        return cls(name, encoding, [seen[position] for position in kept.tolist()], rarity)

    @classmethod
    def restore(cls, name: str, encoding: Encoding, saved: Saved) -> Self:
        vocabulary = saved.strings("vocabulary")
        rarity = saved.array("rarity", (len(vocabulary),))
        require((rarity > 0).all(), "a word's rarity is not positive")
        return cls(name, encoding, vocabulary, rarity)

    def save(self) -> Json:
        return {"vocabulary": self.vocabulary, "rarity": self.rarity}

    @cached_property
    def _positions(self) -> dict[str, int]:
        return {word: position for position, word in enumerate(self.vocabulary)}

    def features(self) -> Iterator[Feature]:
        return (Feature(f"{self.name}:{word}", self.name, "word") for word in self.vocabulary)

    def renumber(self, texts: Texts) -> Texts:
        """The same texts in this vocabulary, which is how `encode` takes them."""
        positions = np.fromiter(map(self._positions.get, texts.vocabulary, repeat(-1)), np.int32)
        return Texts(self.vocabulary, positions[texts.ids], texts.edges)

    def encode(self, texts: Texts) -> Entries:
        rows, columns, counts = texts.counts()
        if self.encoding.text == "tfidf":
            values = (1 + np.log(counts)) * self.rarity[columns]
            return Entries(rows, columns, values / np.sqrt(np.bincount(rows, values**2))[rows])
        values = counts.astype(np.float64) if self.encoding.text == "counts" else np.ones(len(rows))
        return Entries(rows, columns, values)
