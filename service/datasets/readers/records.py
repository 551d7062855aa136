"""JSON and JSON Lines: rows as objects, or sequences as objects of arrays.

Records are decoded and packed into columns a batch at a time, so that a large file
never stands in memory as Python objects, and other threads get their turn.
"""

import json
from collections.abc import Iterator
from functools import partial
from itertools import chain, count, islice, repeat
from pathlib import Path
from typing import Any

import numpy as np
import orjson
import polars as pl

from service.datasets.cells import CellRule, Place, shown
from service.datasets.options import ReadOptions, TableOptions, items
from service.datasets.readers.json_columns import Columns, too_deep
from service.datasets.readers.json_text import Records
from service.datasets.readers.table import TOKEN_NAMES, TOKENS, Table
from service.errors import Invalid, listing
from service.settings import Settings

_SHAPES = 'Send an array of row objects, {"rows": [...]} or {"sequences": [{"token": [...]}]}.'
_BATCH = 2_000
_CELLS_A_BYTE = 10  # absent keys cost the file nothing, but each takes a cell
_FEATURES = CellRule(type="text", exact=True)  # a token's object of features, as JSON text
Batch = list[dict[str, Any]]


def read(path: Path, options: TableOptions, settings: Settings) -> Table:
    text = path.read_text(encoding="utf-8-sig")
    source = Records(text)

    def place(record: int) -> str:
        line = source.line(record)
        return f"line {line}" if options.format == "jsonl" else f"record {record + 1}, line {line}"

    try:
        runs = iter(source)
        head = list(islice(runs, 2))
        sequences = _are_sequences([*chain(*head)], source)
        columns = Columns(settings, most_cells=max(_CELLS_A_BYTE * len(text), 10_000_000))
        objects = _objects(chain(head, runs), items(options.columns), place)
        if sequences:
            return _sequences(objects, columns, place)
        return _rows(objects, columns, place, note_keys=not isinstance(options, ReadOptions))
    except json.JSONDecodeError as error:
        where = f"line {error.lineno}, column {error.colno}"
        raise Invalid(f"The JSON is malformed at {where}: {error.msg}. {_SHAPES}") from None
    except RecursionError:
        raise too_deep(settings) from None
    except (ValueError, orjson.JSONEncodeError) as error:  # half a surrogate pair, endless digits
        raise Invalid(f"The JSON holds a value that cannot be read: {error}.") from None


def _are_sequences(head: list[Any], source: Records) -> bool:
    """Unless the text says, records are sequences if they hold tokens, or only arrays."""
    if source.key:
        return source.key == "sequences"
    first = head[0] if head and isinstance(head[0], dict) else {}
    if any(isinstance(first.get(name), list) for name in TOKEN_NAMES):
        return True
    alone = len(head) == 1 and not source.in_array
    if alone and any(isinstance(v, list | dict) for v in first.values()):
        raise Invalid(
            f"The JSON is one object with the keys {listing(first)}. {_SHAPES} "
            'From pandas, use to_json(orient="records").'
        )
    return bool(first) and all(isinstance(value, list) for value in first.values())


def _objects(runs: Iterator[list[Any]], names: list[str], place: Place) -> Iterator[Batch]:
    """The records as objects, a batch at a time."""

    def named(number: int, record: object) -> dict[str, Any]:
        if isinstance(record, dict):
            return record
        if isinstance(record, list) and names and len(record) == len(names):
            return dict(zip(names, record, strict=True))
        raise Invalid(
            f"{place(number).capitalize()} is {shown(record)}, not an object. {_SHAPES} "
            "Rows that are arrays need a name for each value, from columns=a,b,…"
        )

    batch: Batch = []
    done = 0
    for run in runs:
        batch += run if set(map(type, run)) == {dict} else map(named, count(done), run)
        done += len(run)
        while len(batch) >= _BATCH:
            yield batch[:_BATCH]
            del batch[:_BATCH]
    if batch:
        yield batch


def _rows(batches: Iterator[Batch], columns: Columns, place: Place, *, note_keys: bool) -> Table:
    key_sets: dict[tuple[str, ...], int] = {}
    for number, batch in enumerate(batches):
        columns.add(_keys(batch), partial(_row_cells, batch), len(batch))
        for row, record in enumerate(batch if note_keys else (), number * _BATCH):
            key_sets.setdefault(tuple(record), row)
    frame = columns.frame()
    quoted = {*frame.columns} - columns.mixed
    return Table(frame, place, quoted=quoted, nested=columns.nested, key_sets=key_sets)


def _keys(batch: Batch) -> list[str]:
    """In the order in which they first occur."""
    first_has_all = len(batch[0]) == len(set[str]().union(*batch))
    return list(batch[0] if first_has_all else dict.fromkeys(chain.from_iterable(batch)))


def _row_cells(batch: Batch, key: str) -> list[Any]:
    return list(map(dict.get, batch, repeat(key)))


def _length(record: dict[str, Any], place: Place, number: int) -> int:
    sizes = {key: len(value) for key, value in record.items() if isinstance(value, list)}
    if len(set(sizes.values())) != 1:
        found = ", ".join(f"'{key}' has {size}" for key, size in sizes.items()) or "it has none"
        raise Invalid(f"A sequence needs arrays of one length, but at {place(number)} {found}.")
    return next(iter(sizes.values()))


def _token_cells(batch: Batch, sizes: list[int], key: str) -> list[Any]:
    """A cell for each token. A value that is no array, such as an id, holds for its sequence."""
    values = zip(_row_cells(batch, key), sizes, strict=True)
    return [*chain.from_iterable(v if isinstance(v, list) else [v] * n for v, n in values)]


def _sequences(batches: Iterator[Batch], columns: Columns, place: Place) -> Table:
    sizes: list[int] = []
    for batch in batches:
        more = [_length(record, place, n) for n, record in enumerate(batch, len(sizes))]
        columns.add(_keys(batch), partial(_token_cells, batch, more), sum(more))
        sizes += more
    frame, lengths = columns.frame(), np.array(sizes, dtype=np.int64)
    plain = [name for name in frame.columns if name not in columns.nested]
    words = [name for name in plain if frame[name].dtype == pl.String]
    named = [name for name in plain if name.lower() in TOKEN_NAMES]
    first = [name for name in frame.columns[:1] if name in words and name != "tag"]
    exact = [name for name in words if name not in columns.mixed or name in (*named, "tag")]
    empty = [place(n) for n in np.flatnonzero(lengths == 0)[:1]]
    return Table(
        frame,
        lambda row: place(int(np.searchsorted(np.cumsum(lengths), row, side="right"))),
        quoted={*frame.columns} - columns.mixed,
        declared=dict.fromkeys(exact, TOKENS) | dict.fromkeys(columns.nested, _FEATURES),
        lengths=lengths[lengths > 0],
        token=next(iter(named + first), None),
        warnings=tuple(f"Empty sequences were left out, the first at {at}." for at in empty),
    )
