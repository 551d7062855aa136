"""Read a model's input columns from JSON rows or from a frame, into one form for the encoder."""

import struct
from collections import Counter, defaultdict
from collections.abc import Callable, Iterable, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from itertools import chain, compress, repeat, starmap
from operator import itemgetter
from typing import Any, NamedTuple, TypeVar

import numpy as np
import polars as pl
from pydantic import BaseModel, ConfigDict
from scipy import sparse

from algorithms.core.arrays import Array, Matrix
from algorithms.core.threads import run_each
from service.datasets.cells import CellRule, cell_parser, conform, row_number
from service.datasets.names import absent, match_names
from service.errors import Invalid, listing
from service.pipelines.table.words import Texts

Result = TypeVar("Result")

#: The code of a category, or of a gap, that training did not see.
UNSEEN = -1
_PLAIN_NUMBERS = {float, int, type(None)}
_MOST_EXAMPLES = 5
_FEW_ROWS = 64
#: On shorter columns, threads would spend their time waiting for the interpreter.
_PARALLEL_ROWS = 30_000
NUMBER = CellRule(type="numeric")


class Input(BaseModel):
    """One column, as training found it."""

    model_config = ConfigDict(frozen=True, extra="forbid")

    name: str
    rule: CellRule
    categories: tuple[str, ...] = ()
    #: Whether any training row lacked it. Among categories, a gap then has the next code.
    gaps: bool = False


class Cells(NamedTuple):
    """Some rows, with the columns of each kind side by side."""

    #: (rows, numbers, truth values and dates): NaN is a gap; a date is seconds since 1970.
    numbers: Array
    #: (rows, categorical columns).
    codes: Array
    #: One for each text column.
    texts: list[Texts]
    #: LIBSVM's columns.
    sparse: Matrix | None

    def between(self, start: int, stop: int) -> "Cells":
        rows = slice(start, stop)
        block = None if self.sparse is None else self.sparse[rows]
        texts = [column.between(start, stop) for column in self.texts]
        return Cells(self.numbers[rows], self.codes[rows], texts, block)


@dataclass
class Surprises:
    """The cells, by column, that are like nothing in training."""

    gaps: Counter[str] = field(default_factory=Counter)
    unseen: Counter[str] = field(default_factory=Counter)
    examples: defaultdict[str, list[str]] = field(default_factory=lambda: defaultdict(list))

    def add_unseen(self, name: str, count: int, values: Iterable[str]) -> None:
        self.unseen[name] += count
        self.examples[name] = [*dict.fromkeys([*self.examples[name], *values])][:_MOST_EXAMPLES]

    def add(self, other: "Surprises") -> None:
        self.gaps.update(other.gaps)
        for name, count in other.unseen.items():
            self.add_unseen(name, count, other.examples[name])


def _picker(keys: Sequence[Any]) -> Callable[[Any], Sequence[Any]]:
    """A function from a row to the tuple of its cells under `keys`."""
    return itemgetter(*keys) if len(keys) > 1 else lambda row: [row[key] for key in keys]


def each_column(
    function: Callable[[Any], Result], columns: Iterable[Any], n_rows: int
) -> list[Result]:
    return list(map(function, columns)) if n_rows < _PARALLEL_ROWS else run_each(function, columns)


def columns_of(frame: pl.DataFrame, names: Sequence[str], where: str) -> list[pl.Series]:
    """The frame's columns that go by these names."""
    found = match_names(names, frame.columns)
    if lacking := [name for name in names if name not in found]:
        raise absent(lacking, set(frame.columns) - set(found.values()), where)
    return [frame.get_column(found[name]) for name in names]


def as_numbers(series: pl.Series, rule: CellRule) -> Array:
    series = conform(series, rule)
    if rule.type == "datetime":
        return (series.to_physical() / 1e6).to_numpy()
    return series.cast(pl.Float64).to_numpy()


class Reader:
    """Reads named columns. `sparse_range` numbers LIBSVM's, which are 0 wherever not given."""

    def __init__(self, inputs: Sequence[Input], sparse_range: range) -> None:
        self.inputs, self.sparse_range = list(inputs), sparse_range
        self.names = [column.name for column in inputs]
        self.categories = [column for column in inputs if column.rule.type == "categorical"]
        self.texts = [column for column in inputs if column.rule.type == "text"]
        self.numbers = [c for c in inputs if c.rule.type in ("numeric", "boolean", "datetime")]
        self._plain = all(c.rule.type == "numeric" and not c.rule.missing for c in self.numbers)
        self._parsers = {c.name: cell_parser(c.name, c.rule, c.categories) for c in inputs}
        self._codes = [
            {value: code for code, value in enumerate([*c.categories, *[None] * c.gaps])}
            for c in self.categories
        ]
        grouped = [column.name for column in (*self.numbers, *self.categories, *self.texts)]
        position = {name: index for index, name in enumerate(self.names)}
        self._in_order = grouped == self.names
        self._by_name = _picker(grouped)
        self._by_position = _picker([position[name] for name in grouped])

    def read_frame(self, frame: pl.DataFrame, surprises: Surprises, where: str) -> Cells:
        if self.sparse_range:
            return self.read_rows(frame.to_dicts(), surprises)
        series = dict(zip(self.names, columns_of(frame, self.names, where), strict=True))
        n = frame.height
        numbers = np.empty((n, len(self.numbers)), order="F")
        codes = np.empty((n, len(self.categories)), np.int32, order="F")

        def read_numbers(position: int) -> int:
            column, cells = self.numbers[position], numbers[:, position]
            cells[:] = as_numbers(series[column.name], column.rule)
            return 0 if column.gaps else int(np.count_nonzero(np.isnan(cells)))

        def read_codes(position: int) -> Surprises:
            column, own = self.categories[position], Surprises()
            codes[:, position] = _series_codes(series[column.name], column, own)
            return own

        gaps = each_column(read_numbers, range(len(self.numbers)), n)
        for own in each_column(read_codes, range(len(self.categories)), n):
            surprises.add(own)
        surprises.gaps += Counter({c.name: k for c, k in zip(self.numbers, gaps, strict=True)})
        texts = [Texts.of(conform(series[c.name], c.rule).to_list()) for c in self.texts]
        return Cells(numbers, codes, texts, None)

    def read_sparse(self, block: Matrix, first_index: int) -> Cells:
        """LIBSVM rows, whose file may be narrower or wider than the one in training."""
        wanted, n = self.sparse_range, block.shape[0]
        start = wanted.start - first_index
        if start < 0:
            block, start = sparse.hstack([sparse.csr_array((n, -start)), block], "csr"), 0
        if (start, block.shape[1]) != (0, len(wanted)):
            block = block[:, start:]
            block.resize((n, len(wanted)))
        return Cells(np.empty((n, 0)), np.empty((n, 0), np.int32), [], block)

    def read_matrix(self, matrix: Array, surprises: Surprises) -> Cells:
        """`read_rows`, without a Python object for each cell when all are sound numbers."""
        fits = matrix.shape[1:] == (len(self.numbers),) == (len(self.inputs),) != (0,)
        if fits and self._plain and matrix.dtype.kind in "fiu" and np.isfinite(matrix).all():
            return Cells(matrix.astype(np.float64), np.empty((len(matrix), 0), np.int32), [], None)
        return self.read_rows(matrix.tolist(), surprises)

    def read_rows(self, rows: Sequence[Any], surprises: Surprises) -> Cells:
        if self.sparse_range:
            return self.read_sparse(self._sparse_rows(rows, surprises), self.sparse_range.start)
        try:
            picked = self._arrays(rows) if type(rows[0]) is list else list(map(self._by_name, rows))
        except (LookupError, TypeError):
            picked = [self._pick(row, number) for number, row in enumerate(rows)]
        a, b = len(self.numbers), len(self.categories)
        if a == len(self.inputs):
            numbers = self._row_numbers(picked, surprises)
            return Cells(numbers, np.empty((len(rows), 0), np.int32), [], None)
        numbers = self._row_numbers([row[:a] for row in picked], surprises)
        columns = list(zip(*picked, strict=True))
        codes = [self._row_codes(j, cells, surprises) for j, cells in enumerate(columns[a : a + b])]
        texts = list(map(Texts.of, map(self._parsed, self.texts, columns[a + b :])))
        return Cells(numbers, np.array(codes, np.int32).reshape(b, len(rows)).T, texts, None)

    def _arrays(self, rows: Sequence[Any]) -> Sequence[Sequence[Any]]:
        """`_pick` for rows that are all sound arrays."""
        if set(map(type, rows)) != {list} or set(map(len, rows)) != {len(self.names)}:
            raise TypeError
        return rows if self._in_order else list(map(self._by_position, rows))

    def _pick(self, row: Any, number: int) -> Sequence[Any]:
        if isinstance(row, dict):
            found = match_names(self.names, map(str, row))
            if lacking := [name for name in self.names if name not in found]:
                raise absent(lacking, set(map(str, row)) - {*found.values()}, f"Row {number + 1}")
            return self._by_name({name: row[key] for name, key in found.items()})
        _check_array(row, number, self.names)
        return self._by_position(row)

    def _parsed(self, column: Input, cells: Iterable[Any]) -> list[Any]:
        return _parse(self._parsers[column.name], cells)

    def _row_numbers(self, rows: Sequence[Sequence[Any]], surprises: Surprises) -> Array:
        if self._plain and (numbers := _plain_numbers(rows)) is not None:
            if np.isfinite(numbers).all():
                return numbers
            if not np.isinf(numbers).any():
                self._note_gaps(numbers, surprises)
                return numbers
        columns = list(map(self._parsed, self.numbers, zip(*rows, strict=True)))
        numbers = np.array(columns, np.float64).reshape(-1, len(rows)).T
        self._note_gaps(numbers, surprises)
        return numbers

    def _note_gaps(self, numbers: Array, surprises: Surprises) -> None:
        gaps = np.isnan(numbers)
        for position in np.flatnonzero(gaps.any(0)).tolist():
            if not (column := self.numbers[position]).gaps:
                surprises.gaps[column.name] += int(gaps[:, position].sum())

    def _row_codes(self, position: int, cells: Sequence[Any], surprises: Surprises) -> list[int]:
        known, column = self._codes[position], self.categories[position]
        try:
            return list(map(known.__getitem__, cells))
        except (KeyError, TypeError):
            values = self._parsed(column, cells)
        if None in values and not column.gaps:
            surprises.gaps[column.name] += values.count(None)
        if unseen := [value for value in values if value is not None and value not in known]:
            surprises.add_unseen(column.name, len(unseen), unseen)
        return list(map(known.get, values, repeat(UNSEEN)))

    def _sparse_rows(self, rows: Sequence[Any], surprises: Surprises) -> Matrix:
        wanted = self.sparse_range
        indices: list[int] = []
        values: list[Any] = []
        ends = [0]
        for number, row in enumerate(rows):
            if isinstance(row, dict):
                keys = {str(key).strip(): cell for key, cell in row.items()}
                given = {int(k): cell for k, cell in keys.items() if k.isdecimal() and len(k) < 12}
                if row and not given:
                    raise Invalid(
                        f"Row {number + 1} names no feature. They are numbered from "
                        f'{wanted[0]} to {wanted[-1]}, as in {{"{wanted[0]}": 0.5}}.'
                    )
            else:
                _check_array(row, number, wanted)
                given = dict(zip(wanted, row, strict=True))
            for index, cell in sorted(given.items()):
                if index not in wanted:
                    continue
                if type(cell) is not float or cell - cell:
                    [cell] = _parse(cell_parser(str(index), NUMBER), [cell], number)
                    if cell is None:
                        surprises.gaps[str(index)] += 1
                if cell:
                    indices.append(index - wanted.start)
                    values.append(cell)
            ends.append(len(values))
        return sparse.csr_array((values, indices, ends), (len(rows), len(wanted)), np.float64)


def _series_codes(series: pl.Series, column: Input, surprises: Surprises) -> Array:
    known, values = pl.Enum(column.categories), series
    found = series.cast(known, strict=False) if series.dtype == pl.String else None
    if found is None or found.null_count() > series.null_count():
        values = conform(series, column.rule, column.categories)
        found = values.cast(known, strict=False)
    codes = found.to_physical()
    if not codes.null_count():
        return codes.to_numpy()
    if codes.null_count() > values.null_count():
        unseen = values.filter(codes.is_null()).drop_nulls()
        first = unseen.unique(maintain_order=True).head(_MOST_EXAMPLES)
        surprises.add_unseen(column.name, len(unseen), first)
    filled: Array = codes.cast(pl.Int32).fill_null(UNSEEN).to_numpy(writable=True)
    if values.null_count() and column.gaps:
        filled[values.is_null().to_numpy()] = len(column.categories)
    elif values.null_count():
        surprises.gaps[column.name] += values.null_count()
    return filled


def _plain_numbers(rows: Sequence[Sequence[Any]]) -> Array | None:
    """Rows of only JSON's numbers and null, which mean to NumPy what they do to the cell rules."""

    def are_plain(some: Iterable[Sequence[Any]]) -> bool:
        return _PLAIN_NUMBERS.issuperset(map(type, chain.from_iterable(some)))

    if len(rows) > _FEW_ROWS:
        # Packing is quicker, and itself refuses all else but true and false, which become 1 and 0.
        with suppress(struct.error):
            packed = bytearray().join(starmap(struct.Struct(f"{len(rows[0])}d").pack, rows))
            numbers = np.frombuffer(packed).reshape(len(rows), len(rows[0]))
            doubtful = ((numbers == 0) | (numbers == 1)).any(axis=1)
            return numbers if are_plain(compress(rows, doubtful.tolist())) else None
    try:
        return np.array(rows, np.float64) if are_plain(rows) else None
    except OverflowError:
        return None


def _parse(parser: Callable[[Any], Any], cells: Iterable[Any], first_row: int = 0) -> list[Any]:
    parsed: list[Any] = []
    try:
        parsed.extend(map(parser, cells))
    except Invalid as fault:
        raise Invalid(f"{row_number(first_row + len(parsed)).capitalize()}: {fault}") from None
    return parsed


def _check_array(row: Any, number: int, names: Sequence[object]) -> None:
    if not isinstance(row, list | tuple):
        raise Invalid(f"Row {number + 1} must be an object of features, or an array of them.")
    if len(row) != len(names):
        raise Invalid(
            f"Row {number + 1} has {len(row)} values, but the model has {len(names)} features: "
            f"{listing(names)}."
        )
