"""CSV and its kin.

Polars reads a regular file (`regular_csv`). It pads short rows and cannot name a line, so any other
file goes through the standard library's reader, which either copes or says where the fault is.
"""

import csv
import re
from collections import Counter
from collections.abc import Generator, Iterable, Iterator
from contextlib import closing, suppress
from dataclasses import dataclass, replace
from itertools import islice
from pathlib import Path

import polars as pl

from service.datasets import numbers
from service.datasets.cleaning import SPACES
from service.datasets.options import TableOptions
from service.datasets.readers import early_types, grid
from service.datasets.readers.layout import HEAD_ROWS, Layout, Row, find_layout
from service.datasets.readers.regular_csv import RegularCsv
from service.datasets.readers.table import Table, check_width
from service.errors import Invalid
from service.settings import Settings

csv.field_size_limit(2**31 - 1)

_USUAL = "\t;|,"  # among equally good ones the rarer wins: `1,5;2,5` has two fields
_HEAD_CHARACTERS = 1 << 18
_BATCH_CELLS = 500_000
Record = tuple[int, list[str]]


class _BadQuotes(Invalid):
    """Double quotes that do not pair up as CSV has them."""


@dataclass(frozen=True)
class _Text:
    path: Path
    delimiter: str
    quoting: bool = True

    def records(self, skip: int) -> Generator[Record, None, None]:
        """Each record after the first `skip` lines, with the line on which it starts."""
        with self.path.open(encoding="utf-8-sig", newline="") as file:
            yield from self.parse(islice(file, skip, None), skip)

    def parse(self, lines: Iterable[str], skip: int) -> Iterator[Record]:
        if self.delimiter == " ":
            lines = (line.rstrip(" \r\n") + "\n" for line in lines)
        elif self.quoting:
            padding = re.compile(rf'(?<!")" +(?={re.escape(self.delimiter)}|\r?$)')
            lines = (padding.sub('"', line) if '" ' in line else line for line in lines)
        quote = '"' if self.quoting else None
        reader = csv.reader(
            lines, delimiter=self.delimiter, quotechar=quote, skipinitialspace=True, strict=True
        )
        line = skip + 1
        try:
            for cells in reader:
                yield line, cells
                line = skip + reader.line_num + 1
        except csv.Error:
            raise _BadQuotes(
                f"Line {line} has a quoted field that does not end at its closing quote. Put the "
                'whole field in double quotes, and write each quote inside it twice ("").'
            ) from None


def read(path: Path, options: TableOptions, settings: Settings) -> Table:
    skip = options.skip_rows or 0
    with path.open(encoding="utf-8-sig", newline="") as file:
        next(islice(file, skip, skip), None)
        lines = file.readlines(_HEAD_CHARACTERS)
        lines += islice(file, 3 if len(lines) < 3 else 0)
    delimiter = options.delimiter
    if lines and (hint := re.fullmatch(r'"?sep=([,;|\t])"?[,;\s]*', lines[0])):  # Excel's own
        delimiter, lines, skip = delimiter or hint[1], lines[1:], skip + 1
    check_width(max(map("".join(lines[:1]).count, delimiter or _USUAL)) + 1, settings)
    text = _Text(path, delimiter or _find_delimiter(path, lines))
    try:
        return _read(text, skip, lines, options, settings)
    except _BadQuotes:
        if text.delimiter != "\t":
            raise
    # Many tab-separated files use no quoting: a quote in them is a character like any other.
    return _read(replace(text, quoting=False), skip, lines, options, settings)


def _rows(records: Iterable[Record]) -> Iterator[Row]:
    rows = (Row(line, [cell.strip(SPACES) for cell in cells]) for line, cells in records)
    return (row for row in rows if any(row.cells))


def _find_delimiter(path: Path, lines: list[str]) -> str:
    """The usual sign that cuts the most of the first rows into the same number of fields."""

    def head(delimiter: str, quoting: bool) -> list[Row]:
        rows: list[Row] = []
        with suppress(_BadQuotes):
            rows.extend(islice(_rows(_Text(path, delimiter, quoting).parse(lines, 0)), 30))
        return rows

    def fit(delimiter: str, quoting: bool) -> tuple[bool, int, bool]:
        """Whether most rows agree, how many do, and whether the first is one of them."""
        widths = [len(row.cells) for row in head(delimiter, quoting)]
        width, count = (Counter(w for w in widths if w > 1).most_common(1) or [(0, 0)])[0]
        return count * 2 > len(widths), count, widths[:1] == [width]

    fits = {delimiter: fit(delimiter, quoting=True) for delimiter in _USUAL}
    fits["\t"] = max(fits["\t"], fit("\t", quoting=False))
    best = max(fits, key=fits.__getitem__)
    most_agree, _, first_agrees = fits[best]
    if most_agree or first_agrees:
        return best
    spaced = head(" ", quoting=True)
    regular = len({len(row.cells) for row in spaced}) == 1 and len(spaced[0].cells) > 1
    return " " if regular and any(map(numbers.is_number, spaced[-1].cells)) else ","


def _read(
    text: _Text, skip: int, lines: list[str], options: TableOptions, settings: Settings
) -> Table:
    size = min(HEAD_ROWS, max(len(lines), 4)) + (options.skip_after_header or 0)
    with closing(text.records(skip)) as records:
        head = list(islice(_rows(records), size))
    layout = find_layout(head, options, "line")
    check_width(len(layout.names), settings)
    with closing(text.records(skip)) as records:
        below = (line for line, _ in records if line > layout.above)
        first = next(below, None) if layout.keeps_empty_rows else layout.body[0].line
    if first is None:
        return grid.finish(_frame([], len(layout.names)), layout, str, options)
    start, frame = first - 1, None
    old_mac = any(line.endswith("\r") for line in lines)
    if text.quoting and text.delimiter != " " and not old_mac and not layout.keeps_empty_rows:
        frame = _read_regular(text, start, layout, options)
    if frame is None:
        frame, warnings = _read_irregular(text, start, layout, options)
        layout = replace(layout, warnings=layout.warnings + warnings)

    def place(row: int) -> str:
        with closing(text.records(start)) as records:
            return f"line {next(islice(records, row, None))[0]}"

    return grid.finish(frame, layout, place, options)


def _read_regular(
    text: _Text, start: int, layout: Layout, options: TableOptions
) -> pl.DataFrame | None:
    """The cells by Polars, if every row turns out to have the same number of fields."""
    width = len(layout.body[0].cells)
    if width < layout.n_named or any(len(row.cells) != width for row in layout.body):
        return None
    file = RegularCsv(text.path, text.delimiter, start, width)
    for plan in early_types.plans(file, layout, options):
        if (frame := file.read(plan)) is not None:
            return _fitted(frame, len(layout.names))
    return None


def _fitted(frame: pl.DataFrame, width: int) -> pl.DataFrame | None:
    """Even out a trailing separator that only the header has, or only the rows."""
    if any(cells.count() for cells in frame.get_columns()[width:]):
        return None
    empty = {str(column): pl.lit(None, pl.String) for column in range(frame.width, width)}
    return frame[:, :width].with_columns(**empty)


def _read_irregular(
    text: _Text, start: int, layout: Layout, options: TableOptions
) -> tuple[pl.DataFrame, tuple[str, ...]]:
    width = len(layout.names)
    needed = layout.n_named
    footer = options.skip_footer or 0
    frames, batch, padded = [], [], []
    ragged: Invalid | None = None
    n_filled = end = 0
    for number, (line, cells) in enumerate(text.records(start), 1):
        end = number if cells else end
        if "".join(cells).strip(SPACES):
            n_filled += 1
            if not ragged and (len(cells) < needed or "".join(cells[width:]).strip(SPACES)):
                ragged = _ragged(text, line, cells, needed)
            if ragged and (footer := footer - 1) < 0:  # only a skipped footer may be ragged
                raise ragged
            if len(cells) > width:
                padded.append(line)
        batch.append(cells if len(cells) == width else (cells + [""] * width)[:width])
        if len(batch) * width >= _BATCH_CELLS:
            frames.append(_frame(batch, width))
            batch = []
    # Bare line ends after the last row are nothing, unless a lone column has only those.
    frame = pl.concat([*frames, _frame(batch, width)]).head(end or int(width == 1))
    if 0 < len(padded) < n_filled:
        return frame, (f"Line {padded[0]} has more fields than the header, but they are empty.",)
    return frame, ()


def _ragged(text: _Text, line: int, cells: list[str], width: int) -> Invalid:
    fix = (
        f"Put a field that holds {text.delimiter!r} in double quotes, or set delimiter."
        if len(cells) > width
        else "Give an empty field for each missing value."
    )
    return Invalid(
        f"Line {line} has {len(cells)} field{'s' * (len(cells) != 1)}, but the header has {width}. "
        f"{fix} skip_rows and skip_footer leave out lines above and below the table."
    )


def _frame(rows: list[list[str]], width: int) -> pl.DataFrame:
    columns = zip(*rows, strict=True) if rows else [()] * width
    return pl.DataFrame([pl.Series(str(n), cells, pl.String) for n, cells in enumerate(columns)])
