"""Find the header of a table that people lay out by hand, in a CSV file or on a sheet.

A title or a row of units might be data, so it stops the upload with the option that says which.
"""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import pairwise

from service.datasets import numbers
from service.datasets.cells import GAPS, shown
from service.datasets.options import TableOptions, items
from service.errors import Invalid

HEAD_ROWS = 60


@dataclass(frozen=True)
class Row:
    """One of a file's first rows that are not empty. Its cells have no outer spaces."""

    line: int
    cells: list[str]

    @property
    def filled(self) -> int:
        return sum(map(bool, self.cells))

    def cell(self, column: int) -> str:
        return self.cells[column] if column < len(self.cells) else ""

    def __str__(self) -> str:
        return shown(", ".join(filter(None, self.cells)))


@dataclass(frozen=True)
class Layout:
    names: list[str]
    """As written: empty for a column that has none."""
    body: list[Row]
    """The first rows of data."""
    above: int
    """The line of the last row that is no data, or of the last that was skipped."""
    warnings: tuple[str, ...] = ()

    @property
    def n_named(self) -> int:
        """The number of columns up to the last that has a name."""
        return max((n for n, name in enumerate(self.names, 1) if name), default=len(self.names))

    @property
    def keeps_empty_rows(self) -> bool:
        """With one column, or no other row, an empty row is how missing values are written."""
        return len(self.names) == 1 or not self.body


def find_layout(head: list[Row], options: TableOptions, noun: str) -> Layout:
    """Part the header from the data. `noun` is what the format calls a line."""
    if not head:
        raise Invalid(
            "The file is empty." if not options.skip_rows else "skip_rows leaves no rows."
        )
    first, given = head[0], items(options.columns)
    if given and (any(first.cells[len(given) :]) or len(first.cells) < len(given)):
        raise Invalid(
            f"columns gives {len(given)} names, but {noun} {first.line} has "
            f"{len(first.cells)} fields."
        )
    has_header = options.header
    warnings: tuple[str, ...] = ()
    if has_header is None and given:
        has_header = first.cells[: len(given)] == given
        if not has_header and _words_above_numbers(head):
            has_header = True
            warnings = (f"The names in columns replace {noun} {first.line} ({first}).",)
    n_above = (has_header is not False) + (options.skip_after_header or 0)
    body = head[n_above:]
    above = head[:n_above][-1].line if n_above else options.skip_rows or 0
    if has_header is False:
        return Layout(given or [f"column_{n + 1}" for n in range(len(first.cells))], body, above)
    if options.skip_rows is None:
        _refuse_title(head, noun)
    if has_header is None:
        warnings = _check_header(first, body, noun)
    if options.skip_after_header is None and len(_words_above_numbers(body)) > 1:
        raise Invalid(
            f"{noun.title()} {body[0].line} ({body[0]}) has words above columns of numbers. If "
            "they are units, set skip_after_header=1; if they are the header, "
            f"skip_rows={body[0].line - 1}; if they are data, skip_after_header=0."
        )
    return Layout(given or first.cells, body, above, warnings)


def _refuse_title(head: list[Row], noun: str) -> None:
    """A title, or a row of group names, fills fewer cells than the row of names below it."""
    first = head[0]
    usual_width = Counter(len(row.cells) for row in head).most_common(1)[0][0]
    most = max(row.filled for row in head)
    unnamed_index = not first.cell(0) and first.filled == most - 1
    if first.filled >= min(most, usual_width) or unnamed_index:
        return
    for row in head[1:20]:
        if row.filled >= max(most - 1, first.filled + 1) and not any(
            map(numbers.is_number, row.cells)
        ):
            raise Invalid(
                f"{noun.title()} {first.line} ({first}) looks like a title, and {noun} {row.line} "
                f"like the header. Set skip_rows={row.line - 1} to start there, or skip_rows=0 if "
                f"{noun} {first.line} is the header."
            )


def _numeric_columns(rows: Sequence[Row]) -> list[int]:
    """Those of the first columns in which these rows hold numbers and nothing else."""
    found = []
    for column in range(min(len(rows[0].cells), 100) if rows else 0):
        cells = {cell for row in rows if (cell := row.cell(column)).lower() not in GAPS}
        if cells and all(map(numbers.is_number, cells)):
            found.append(column)
    return found


def _check_header(header: Row, body: list[Row], noun: str) -> tuple[str, ...]:
    """Refuse a first row that is plainly data. Years or wavelengths do make a header."""
    numeric = _numeric_columns(body[:10])
    named = [column for column in numeric if header.cell(column)]
    if any(not numbers.is_number(header.cell(column)) for column in named):
        return ()
    recurring = sum(
        bool(name) and any(row.cell(column) == name for row in body if row.cells != header.cells)
        for column, name in enumerate(header.cells[:100])
        if column not in numeric
    )
    values = [numbers.read_number(header.cells[column], ".") or 0 for column in named]
    steps = {(after > before) - (after < before) for before, after in pairwise(values)}
    doubt = f"{noun.title()} {header.line} ({header}) looks like data, not like names."
    fix = "For a file without a header, set columns=a,b,… or header=false"
    if recurring > (0 if named else header.filled / 2) or (named and steps not in ({1}, {-1})):
        raise Invalid(f"{doubt} {fix}; if they are names, set header=true.")
    return (f"{doubt} It was taken for the header. {fix}.",) if named else ()


def _words_above_numbers(rows: list[Row]) -> set[str]:
    """The first row's cells above columns of numbers, if they are all words: units, or names."""
    cells = {rows[0].cell(column) for column in _numeric_columns(rows[1:])}
    words = {cell for cell in cells if cell.lower() not in GAPS}
    figures = any(word[0].isdigit() or numbers.is_number(word) for word in words)
    return set() if figures or len(rows) < 3 else words
