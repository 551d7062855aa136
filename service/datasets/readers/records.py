"""JSON and JSON Lines: rows as objects, or sequences as objects of arrays.

Records are decoded one by one and packed into columns a batch at a time, so that a large file
never stands in memory as Python objects, and other threads get their turn.
"""

import json
import re
from collections.abc import Generator, Iterable, Iterator
from contextlib import suppress
from itertools import chain, islice
from pathlib import Path
from typing import Any

import numpy as np
import orjson
import polars as pl

from service.datasets import numbers
from service.datasets.cells import CellRule, Place, clean, shown
from service.datasets.dataset import Indices
from service.datasets.options import TableOptions, items
from service.datasets.readers.table import TOKEN_NAMES, TOKENS, Table, check_width, column_names
from service.errors import Invalid, TooLarge
from service.settings import Settings

_SHAPES = 'Send an array of row objects, {"rows": [...]} or {"sequences": [{"token": [...]}]}.'
_OPENING = re.compile(r'\s*(?:\{\s*"(?P<key>rows|sequences)"\s*:\s*)?\[\s*')
_BETWEEN = re.compile(r"\s*(?:(?P<end>\])|,)\s*")
_SPACE = re.compile(r"\s*")
_DTYPES = {str: pl.String, bool: pl.Boolean, int: pl.Int64, float: pl.Float64}
_BATCH = 5_000
_decode = json.JSONDecoder().raw_decode


def read(path: Path, options: TableOptions, settings: Settings) -> Table:
    text = path.read_text(encoding="utf-8-sig")
    starts: list[int] = []

    def place(record: int) -> str:
        line = text.count("\n", 0, starts[record]) + 1
        return f"line {line}" if options.format == "jsonl" else f"record {record + 1}, line {line}"

    try:
        return _table(_records(text, starts), place, items(options.columns), settings)
    except json.JSONDecodeError as error:
        where = f"line {error.lineno}, column {error.colno}"
        raise Invalid(f"The JSON is malformed at {where}: {error.msg}. {_SHAPES}") from None
    except RecursionError:
        raise TooLarge(f"The JSON is nested too deeply. {_SHAPES}") from None
    except (ValueError, orjson.JSONEncodeError) as error:  # half a surrogate pair, endless digits
        raise Invalid(f"The JSON holds a value that cannot be read: {error}.") from None


def _records(text: str, starts: list[int]) -> Iterator[Any]:
    """The records of any of the shapes, noting in `starts` where each one begins."""
    if opening := _OPENING.match(text):
        end = yield from _elements(text, opening.end(), starts)
        shell = opening[0] + text[end - 1 :]  # the text without its records must be well formed too
        try:
            json.loads(shell)
        except json.JSONDecodeError as error:
            raise json.JSONDecodeError(
                error.msg, text, error.pos + len(text) - len(shell)
            ) from None
        return
    at = _after_space(text, 0)
    while at < len(text):
        record, end = _decode(text, at)
        for inner in _unwrapped(record):
            starts.append(at)
            yield inner
        at = _after_space(text, end)


def _elements(text: str, at: int, starts: list[int]) -> Generator[Any, None, int]:
    """The elements of the array that is open at `at`; returns the place just past its end."""
    if text.startswith("]", at):
        return at + 1
    while True:
        starts.append(at)
        record, at = _decode(text, at)
        yield record
        if not (between := _BETWEEN.match(text, at)):
            raise json.JSONDecodeError("Expecting ',' or ']'", text, at)
        if between["end"]:
            return between.end("end")
        at = between.end()


def _after_space(text: str, at: int) -> int:
    space = _SPACE.match(text, at)
    return space.end() if space else at


def _unwrapped(value: object) -> list[Any]:
    for key in ("rows", "sequences"):
        inner = value.get(key) if isinstance(value, dict) else None
        if isinstance(inner, list) and inner and isinstance(inner[0], dict):
            return inner
    return [value]


def _table(records: Iterator[Any], place: Place, names: list[str], settings: Settings) -> Table:
    columns = _Columns(settings)
    lengths: list[int] = []
    sequences, seen = None, 0
    while batch := list(islice(records, _BATCH)):
        batch = [_object(record, names, place, seen + n) for n, record in enumerate(batch)]
        if sequences is None:
            values = batch[0].values()
            sequences = bool(values) and all(isinstance(value, list) for value in values)
            sequences |= isinstance(batch[0].get("token", batch[0].get("tokens")), list)
        if sequences:
            sizes = [_length(record, place, seen + n) for n, record in enumerate(batch)]
            columns.add(_token_cells(batch, sizes), sum(sizes))
            lengths += sizes
        else:
            columns.add(
                ((key, [row.get(key) for row in batch]) for key in _keys(batch)), len(batch)
            )
        seen += len(batch)
    frame = columns.frame()
    if not sequences:
        return Table(frame, place, quoted=True, nested=columns.nested)
    return _sequences(frame, columns.nested, np.array(lengths, dtype=np.int64), place)


def _object(record: object, names: list[str], place: Place, number: int) -> dict[str, Any]:
    if isinstance(record, dict):
        return record
    if isinstance(record, list) and names and len(record) == len(names):
        return dict(zip(names, record, strict=True))
    raise Invalid(
        f"{place(number).capitalize()} is {shown(record)}, not an object. {_SHAPES} "
        "Rows that are arrays need a name for each value, from columns=a,b,…"
    )


def _keys(batch: list[dict[str, Any]]) -> Iterable[str]:
    return dict.fromkeys(chain.from_iterable(batch))


def _length(record: dict[str, Any], place: Place, number: int) -> int:
    sizes = {key: len(value) for key, value in record.items() if isinstance(value, list)}
    if len(set(sizes.values())) != 1:
        found = ", ".join(f"'{key}' has {size}" for key, size in sizes.items()) or "it has none"
        raise Invalid(f"A sequence needs arrays of one length, but at {place(number)} {found}.")
    return next(iter(sizes.values()))


def _token_cells(batch: list[dict[str, Any]], sizes: list[int]) -> Iterator[tuple[str, list[Any]]]:
    """A cell for each token. A value that is no array, such as an id, holds for its sequence."""
    for key in _keys(batch):
        values = zip((record.get(key) for record in batch), sizes, strict=True)
        yield key, [*chain.from_iterable(v if isinstance(v, list) else [v] * n for v, n in values)]


def _sequences(frame: pl.DataFrame, nested: set[str], lengths: Indices, place: Place) -> Table:
    ends = np.cumsum(lengths)
    strings = [cells.name for cells in frame if cells.dtype == pl.String]
    words = [name for name in strings if name not in nested]
    named = [name for name in frame.columns if name.lower() in TOKEN_NAMES and name not in nested]
    first = [name for name in frame.columns[:1] if name in words and name != "tag"]
    token = next(iter(named + first), None)
    declared = dict.fromkeys(words, TOKENS) | dict.fromkeys(
        nested, CellRule(type="text", exact=True)
    )
    empty = np.flatnonzero(lengths == 0)
    return Table(
        frame,
        lambda row: place(int(np.searchsorted(ends, row, side="right"))),
        quoted=True,
        declared=declared,
        lengths=lengths[lengths > 0],
        token=token,
        warnings=(f"Empty sequences were left out, the first at {place(empty[0])}.",)
        if len(empty)
        else (),
    )


class _Columns:
    """Gathers batches of JSON values into columns."""

    def __init__(self, settings: Settings) -> None:
        self.nested: set[str] = set()
        """The columns that hold arrays or objects, which are kept as their JSON text."""
        self._settings = settings
        self._parts: dict[str, list[pl.Series]] = {}
        self._height = 0

    def add(self, columns: Iterable[tuple[str, list[Any]]], height: int) -> None:
        absent = set(self._parts)
        for key, values in columns:
            if key not in self._parts:
                self._parts[key] = [_nulls(self._height)]
                check_width(len(self._parts), self._settings)
            self._parts[key].append(self._series(key, values))
            absent.discard(key)
        for key in absent:
            self._parts[key].append(_nulls(height))
        self._height += height

    def _series(self, key: str, values: list[Any]) -> pl.Series:
        kinds = set(map(type, values)) - {type(None)}
        if kinds & {list, dict}:
            self.nested.add(clean(key))
        elif not kinds:
            return _nulls(len(values))
        elif kinds == {int, float}:
            return pl.Series(values, dtype=pl.Float64, strict=False)
        elif len(kinds) == 1:
            with suppress(OverflowError, TypeError):  # integers beyond 64 bits are codes
                return pl.Series(values, dtype=_DTYPES[kinds.pop()])
        return _spelled(values)

    def frame(self) -> pl.DataFrame:
        names = column_names(list(self._parts))
        return pl.DataFrame(
            _joined(parts).alias(name)
            for name, parts in zip(names, self._parts.values(), strict=True)
        )


def _nulls(length: int) -> pl.Series:
    return pl.Series(dtype=pl.Null).extend_constant(None, length)


def _spelled(values: Iterable[Any]) -> pl.Series:
    """Values of mixed kinds as text, so that the cell rules judge them as they would in a CSV."""

    def spell(value: Any) -> str | None:
        if value is None or value != value:
            return None
        if isinstance(value, bool | list | dict):
            return orjson.dumps(value).decode()
        return value if isinstance(value, str) else numbers.spell(value)

    texts = [spell(value) for value in values]
    "".join(filter(None, texts)).encode()  # refuses half a surrogate pair
    return pl.Series(texts, dtype=pl.String)


def _joined(parts: list[pl.Series]) -> pl.Series:
    dtypes = {part.dtype for part in parts} - {pl.Null()}
    if dtypes == {pl.Int64(), pl.Float64()}:
        dtypes = {pl.Float64()}
    if len(dtypes) == 1:
        dtype = dtypes.pop()
        return pl.concat([part.cast(dtype) for part in parts])
    return pl.concat([part if part.dtype == pl.String else _spelled(part) for part in parts])
