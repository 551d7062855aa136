"""The one encoder: fitted on training rows, saved in the model, and used by every route.

Its features come in this order: numbers, categories, words, and LIBSVM's columns.
"""

from collections.abc import Iterator, Sequence
from dataclasses import asdict, dataclass, replace
from functools import cached_property
from typing import Self

import numpy as np
import polars as pl
from pydantic import TypeAdapter
from scipy import sparse

from algorithms.core.arrays import Array, Json, Matrix, plain
from algorithms.core.catalogue import Encoding
from algorithms.core.names import Feature
from algorithms.core.saved import Saved, require
from algorithms.core.tabular import kernel_form
from algorithms.core.threads import run_each
from service.datasets.cells import CellRule
from service.datasets.dataset import Dataset
from service.datasets.names import match_names
from service.errors import Invalid, listing
from service.pipelines.table.blocks import BLOCK_ROWS, Entries, Numbered, Numbers, Words
from service.pipelines.table.inputs import NUMBER, UNSEEN, Cells, Input, Reader, Surprises
from service.pipelines.table.spelling import respelled

_FEW_CATEGORIES, MOST_CATEGORIES = 32, 10_000
#: A wide table is encoded in blocks of fewer rows, which hold about this many numbers.
_BLOCK_CELLS = 1 << 18
_NARROW = 200
_LARGE_CELLS = 1 << 27


def input_of(data: Dataset, name: str, encoding: Encoding) -> Input:
    series, rule = data.frame.get_column(name), data.column(name).rule
    categories: list[str] = []
    if rule.type == "categorical":
        seen = series.drop_nulls().to_frame("value").group_by("value").len()
        if seen.height > _FEW_CATEGORIES and encoding.min_category_rows > 1:
            seen = seen.filter(pl.col("len") >= encoding.min_category_rows)
        if seen.height > MOST_CATEGORIES:
            seen = seen.sort(["len", "value"], descending=[True, False]).head(MOST_CATEGORIES)
        categories = sorted(seen.get_column("value").to_list())
    return Input(name=name, rule=rule, categories=tuple(categories), gaps=series.null_count() > 0)


def read(reader: Reader, data: Dataset, surprises: Surprises) -> Cells:
    if reader.sparse_range and data.sparse is not None:
        return reader.read_sparse(data.sparse, data.first_index)
    if data.sparse is not None:
        raise Invalid(f"The dataset is a LIBSVM file, but the model takes {listing(reader.names)}.")
    frame, found = data.frame, match_names(reader.names, data.frame.columns)
    for column in reader.categories:
        if (name := found.get(column.name)) and data.column(name).type != column.rule.type:
            cells = respelled(frame[name], data.column(name), column.rule, column.categories)
            frame = frame.with_columns(cells)
    return reader.read_frame(frame, surprises, "The dataset")


@dataclass(frozen=True)
class Encoder:
    reader: Reader
    encoding: Encoding
    numbers: Numbers
    texts: list[Words]
    numbered: Numbered
    makes_sparse: bool

    @classmethod
    def fit(
        cls, data: Dataset, features: Sequence[str], encoding: Encoding, sparse_allowed: bool
    ) -> tuple[Self, Cells]:
        """The encoder, and the training rows as it read them."""
        n_sparse = 0 if data.sparse is None else data.sparse.shape[1]
        inputs = [input_of(data, name, encoding) for name in features]
        reader = Reader(inputs, range(data.first_index, data.first_index + n_sparse))
        cells = read(reader, data, Surprises())
        numbers = Numbers.fit(reader.numbers, encoding, cells.numbers)
        texts = [
            Words.fit(column.name, encoding, column_cells)
            for column, column_cells in zip(reader.texts, cells.texts, strict=True)
        ]
        numbered = Numbered.fit(data.first_index, encoding, cells.sparse)
        encoder = cls(reader, encoding, numbers, texts, numbered, makes_sparse=False)
        if not encoder.width:
            raise ValueError(
                "There is nothing to learn from: the features hold no word or value that is "
                "common enough."
            )
        density = encoder._density(cells.between(0, 1000))
        large = data.n_rows * encoder.width > _LARGE_CELLS
        worthwhile = (encoder.width > _NARROW and density < 0.1) or (large and density < 0.4)
        if worthwhile and large and not sparse_allowed:
            raise ValueError(
                f"This method needs dense features, and these columns make {encoder.width:,} of "
                "them for each row. Exclude the columns of text or of many categories."
            )
        return replace(encoder, makes_sparse=bool(worthwhile and sparse_allowed)), cells

    @classmethod
    def restore(cls, saved: Saved) -> Self:
        inputs = [Input.model_validate(column) for column in saved.value("inputs", list)]
        names_and_categories = [[c.name for c in inputs], *(c.categories for c in inputs)]
        require(all(len(set(g)) == len(g) for g in names_and_categories), "a name stands twice")
        encoding = TypeAdapter(Encoding).validate_python(saved.value("encoding", dict))
        first = saved.integer("first_index", 0, 1)
        reader = Reader(inputs, range(first, first + saved.integer("n_numbered", 0)))
        require(bool(inputs) != bool(reader.sparse_range), "the inputs are named and numbered")
        vocabularies = saved.parts("texts")
        require(len(vocabularies) == len(reader.texts), "a text column has no vocabulary")
        return cls(
            reader,
            encoding,
            Numbers.restore(reader.numbers, encoding, saved.part("numbers")),
            [
                Words.restore(column.name, encoding, part)
                for column, part in zip(reader.texts, vocabularies, strict=True)
            ],
            Numbered.restore(reader.sparse_range, saved.part("numbered")),
            saved.value("makes_sparse", bool),
        )

    def save(self) -> Json:
        return {
            "inputs": [column.model_dump(mode="json") for column in self.reader.inputs],
            "encoding": asdict(self.encoding),
            "numbers": self.numbers.save(),
            "texts": [text.save() for text in self.texts],
            "numbered": self.numbered.save(),
            "n_numbered": len(self.reader.sparse_range),
            "first_index": self.reader.sparse_range.start,
            "makes_sparse": self.makes_sparse,
        }

    def features(self) -> Iterator[Feature]:
        yield from self.numbers.features()
        for column in self.reader.categories:
            name = column.name
            if not self.encoding.one_hot:
                yield Feature(name, name, "category", column.categories)
                continue
            levels = [f"{name}={value}" for value in column.categories]
            for level in levels + [f"{name} is missing"] * column.gaps:
                yield Feature(level, name, "indicator")
        for text in self.texts:
            yield from text.features()
        yield from self.numbered.features()

    @cached_property
    def rules(self) -> dict[str, CellRule]:
        """How to read each column of a file that bears on the features."""
        named = {column.name: column.rule for column in self.reader.inputs}
        return named | dict.fromkeys(self.numbered.names(), NUMBER)

    @cached_property
    def _levels(self) -> Array:
        return np.array([len(column.categories) for column in self.reader.categories], np.intp)

    @cached_property
    def _starts(self) -> Array:
        """Where the features of each categorical column begin, of each text, LIBSVM's, the end."""
        one_hot = self.encoding.one_hot
        widths = [
            sum(1 for _ in self.numbers.features()),
            *(len(c.categories) + c.gaps if one_hot else 1 for c in self.reader.categories),
            *(len(text.vocabulary) for text in self.texts),
            self.numbered.positions.size,
        ]
        return np.cumsum(widths)

    @cached_property
    def width(self) -> int:
        return int(self._starts[-1])

    def encode(self, cells: Cells) -> Matrix:
        n, cells = len(cells.numbers), self._renumbered(cells)
        if n <= (size := self._block_rows):
            return self._encode_block(cells)
        starts = range(0, n, size)

        def block(start: int) -> Matrix:
            return self._encode_block(cells.between(start, start + size))

        if self.makes_sparse:
            return kernel_form(sparse.vstack(run_each(block, starts), "csr"))
        X = np.empty((n, self.width))
        run_each(lambda start: np.copyto(X[start : start + size], block(start)), starts)
        return X

    @cached_property
    def _block_rows(self) -> int:
        return min(max(_BLOCK_CELLS // max(len(self.reader.inputs), 1), 64), BLOCK_ROWS)

    def _density(self, cells: Cells) -> float:
        stored = sum(len(part.rows) for part in self._entries(self._renumbered(cells)))
        return (stored + int(np.count_nonzero(self._dense(cells)))) / (
            len(cells.numbers) * self.width
        )

    def _renumbered(self, cells: Cells) -> Cells:
        if not self.texts:
            return cells
        return cells._replace(texts=list(map(Words.renumber, self.texts, cells.texts)))

    def _dense(self, cells: Cells) -> Array:
        """The features that every row has a value for: numbers, and categories as codes."""
        dense = self.numbers.encode(cells.numbers)
        if cells.codes.size and not self.encoding.one_hot:
            known = (cells.codes != UNSEEN) & (cells.codes < self._levels)
            dense = np.concatenate([dense, np.where(known, cells.codes, np.nan)], axis=1)
        return dense

    def _encode_block(self, cells: Cells) -> Matrix:
        dense = self._dense(cells)
        if self.makes_sparse:
            rows, columns = dense.nonzero()
            parts = [Entries(rows, columns, dense[rows, columns]), *self._entries(cells)]
            return _csr(parts, (len(dense), self.width))
        if dense.shape[1] == self.width:
            return dense if dense.flags.c_contiguous else plain(dense)
        X = np.zeros((len(dense), self.width))
        X[:, : dense.shape[1]] = dense
        for rows, columns, values in self._entries(cells):
            X[rows, columns] = values
        return X

    def _entries(self, cells: Cells) -> Iterator[Entries]:
        if cells.codes.size and self.encoding.one_hot:
            codes = np.ascontiguousarray(cells.codes)
            known = codes != UNSEEN
            rows = np.arange(len(codes)).repeat(known.sum(1))
            yield Entries(rows, (codes + self._starts[: codes.shape[1]])[known], np.ones(len(rows)))
        starts = self._starts[len(self.reader.categories) :]
        for text, texts, start in zip(self.texts, cells.texts, starts, strict=False):
            rows, columns, values = text.encode(texts)
            yield Entries(rows, start + columns, values)
        if cells.sparse is not None:
            yield self.numbered.encode(cells.sparse)

    def warnings(self, surprises: Surprises) -> list[str]:
        """What was done about each surprise."""
        if surprises.gaps and self.reader.sparse_range:
            return [f"As in a LIBSVM file, a missing value is 0: {listing(surprises.gaps)}."]
        filled = {column.name for column in self.reader.numbers if self.encoding.one_hot}
        unknown = "It counts as none of the known categories." if self.encoding.one_hot else ""
        unknown = unknown or "The model's rule for a missing value was used."
        return [
            f"'{name}' has a category that the model does not know in {_rows(count)}: "
            f"{listing(surprises.examples[name])}. {unknown}"
            for name, count in surprises.unseen.items()
        ] + [
            f"'{name}' is missing in {_rows(count)}, though it never was in training. "
            + ("Its mean in training was used." if name in filled else unknown)
            for name, count in surprises.gaps.items()
        ]

    def example(self) -> Json:
        """A row with nothing surprising in it."""
        row: Json = dict.fromkeys(self.numbered.names(3), 1.0)
        row |= self.numbers.typical()
        row |= {c.name: next(iter(c.categories), None) for c in self.reader.categories}
        row |= {text.name: " ".join(text.vocabulary[:3]) for text in self.texts}
        return {name: row[name] for name in self.reader.names or row}


def _rows(count: int) -> str:
    return f"{count:,} row{'s' * (count != 1)}"


def _csr(parts: Sequence[Entries], shape: tuple[int, int]) -> Matrix:
    """Parts that lie side by side, from left to right, as one matrix."""
    rows, columns, values = (filled := [part for part in parts if len(part.rows)] or parts)[0]
    if len(filled) > 1:
        joined = list(map(np.concatenate, zip(*filled, strict=True)))
        order = np.argsort(joined[0], kind="stable")
        rows, columns, values = (array[order] for array in joined)
    ends = np.searchsorted(rows, np.arange(shape[0] + 1)).astype(np.int32)
    return sparse.csr_array((values, columns.astype(np.int32), ends), shape)
