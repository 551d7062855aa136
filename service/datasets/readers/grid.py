"""The rows below the header, in a CSV file or on a sheet.

Empty rows and empty unnamed columns mean nothing and are passed over. A row of totals might be
data, so it stops the upload with the option that says whether it is.
"""

import math
import re
from dataclasses import replace

import polars as pl

from service.datasets import numbers
from service.datasets.cells import GAPS, Place, holds_strings, simplified
from service.datasets.cleaning import SPACES
from service.datasets.options import TableOptions
from service.datasets.readers.layout import Layout
from service.datasets.readers.table import Table, column_names
from service.errors import Invalid

_TOTAL = (
    r"(?i)^((grand|sub) ?)?(totals?|totale|totaal|sum|summe|suma|somme|gesamt|average|mean"
    r"|合计|合計|总计|итого|всего)\b.{0,20}$"
)


def blank_rows(frame: pl.DataFrame) -> pl.Series:
    """Marks the rows that hold nothing but spaces."""
    blank = pl.repeat(True, frame.height, eager=True)
    # A full column settles it, and one of numbers does so at no cost.
    for column in sorted(frame, key=lambda cells: (cells.null_count(), holds_strings(cells))):
        blank &= _blank(column)
        if not blank.any():
            break
    return blank


def _blank(cells: pl.Series) -> pl.Series:
    if not holds_strings(cells):
        return cells.is_null()
    return (simplified(cells).str.strip_chars(SPACES) == "").fill_null(True)


def finish(frame: pl.DataFrame, layout: Layout, place: Place, options: TableOptions) -> Table:
    """The table in a grid of data rows. `place` names a row of that grid."""
    blank = blank_rows(frame) & (not layout.keeps_empty_rows)
    if blank.any():
        frame = frame.filter(~blank)
    frame = frame.head(max(frame.height - (options.skip_footer or 0), 0))
    names = column_names(layout.names)
    frame = pl.DataFrame(
        [
            cells.alias(name)
            for cells, name, written in zip(frame.get_columns(), names, layout.names, strict=True)
            if written or not _blank(cells).all()
        ]
    )
    table = Table(frame, lambda row: place((~blank).arg_true()[row]), warnings=layout.warnings)
    if blank.head(frame.height).any():
        where = place(blank.arg_true()[0])
        table = replace(table, remark=f"Empty rows, such as {where}, were passed over.")
    if options.skip_footer is None and frame.height > 2:
        _refuse_totals(table)
    _refuse_repeated_header(table)
    return table


def _refuse_totals(table: Table) -> None:
    """A last row that calls itself a total, or whose every number is the sum of those above."""
    last = {
        name: str(cell).strip(SPACES)
        for name, cell in table.frame.row(-1, named=True).items()
        if cell is not None and str(cell).strip(SPACES).lower() not in GAPS
    }
    above = table.frame.head(-1)
    figures = [name for name, cell in last.items() if numbers.is_number(cell)]
    words = [name for name in last if name not in figures]
    labelled = any(
        re.match(_TOTAL, last[name]) and not above[name].cast(pl.String).str.contains(_TOTAL).any()
        for name in words
    )
    sums = (_is_sum(last[name], above[name]) for name in figures)
    if labelled:
        bare = (
            bool(figures)
            and len(words) == 1
            and last[words[0]].lower().rstrip(":s").endswith("total")
        )
        total = bare or any(sums)
    else:
        total = len(figures) > 1 and len(words) < 2 and above.height > 4 and all(sums)
    if total:
        raise Invalid(
            f"The last row ({table.place(above.height)}) looks like totals. Set skip_footer=1 to "
            "leave it out, or skip_footer=0 if it is data."
        )


def _is_sum(cell: str, above: pl.Series) -> bool:
    mark: numbers.Mark = "," if numbers.read_number(cell, ".") is None else "."
    total = numbers.read_number(cell, mark)
    if holds_strings(above):
        above = simplified(above).str.strip_chars(SPACES)
        plain = numbers.PLAIN.fullmatch(cell)
        above = above.cast(float, strict=False) if plain else numbers.read_numbers(above, mark)
    if not total or not math.isclose(above.sum(), total, rel_tol=1e-6, abs_tol=0.005):
        return False
    return (above != 0).sum() > 1


def _refuse_repeated_header(table: Table) -> None:
    """Files that were joined end to end carry their headers among the data."""
    columns = table.frame.get_columns()
    if len(columns) < 2 or not all(map(holds_strings, columns)):
        return
    again = simplified(columns[0]) == columns[0].name
    for cells in columns[1:]:
        if not again.any():
            return
        again &= simplified(cells).str.strip_chars(SPACES) == cells.name
    if again.any():
        raise Invalid(f"The header comes again at {table.place(again.arg_true()[0])}. Remove it.")
