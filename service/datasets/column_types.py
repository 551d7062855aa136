"""Find each column's type, from all of its cells."""

import polars as pl

from service.datasets import dates, notation
from service.datasets.cells import TRUTHS, CellRule, conform, holds_strings
from service.datasets.notation import Source
from service.datasets.number_columns import as_numbers, plain_numbers, unit_of
from service.datasets.options import ReadOptions
from service.datasets.raw_column import RawColumn, Typed
from service.datasets.string_columns import as_strings, is_prose, plain_prose
from service.errors import Invalid

_SPREAD = 50


def type_column(
    source: Source, declared: CellRule | None, options: ReadOptions, quoted: bool
) -> Typed:
    """The column as its declared type, or else as the type that its cells show.

    `quoted` says that the file tells strings from numbers, and has only strings in this column.
    """
    if declared and declared.exact:
        return Typed(conform(source.cells, declared, place=source.place), declared)
    column, dtype = RawColumn(source, options), source.cells.dtype
    if declared and declared.type in ("categorical", "text"):
        return as_strings(column, declared.type)
    if declared:
        return column.read_as(declared.type, unit_of(column) if declared.type == "numeric" else "")
    if dtype.is_numeric():
        return column.read_as("numeric")
    if not holds_strings(source.cells):
        return column.read_as("boolean" if dtype == pl.Boolean else "datetime")
    plain = None if quoted else plain_numbers(column)
    return plain or _plain_dates(column) or plain_prose(column) or _by_its_values(column, quoted)


def _by_its_values(column: RawColumn, quoted: bool) -> Typed:
    sample = column.sample
    if sample.is_empty():
        return as_strings(column, "categorical")
    if not quoted and all(text.lower() in TRUTHS for text in sample):
        return column.read_as("boolean")
    if sum(map(dates.is_date, sample)) * 2 > len(sample):
        return _as_dates(column)
    return as_numbers(column, quoted) or as_strings(
        column, "text" if is_prose(column) else "categorical"
    )


def _plain_dates(column: RawColumn) -> Typed | None:
    """Dates that are all laid out alike, settled without counting the values."""
    if not any(map(dates.is_date, column.head[:3])):
        return None
    spread = column.cells.gather_every(len(column.cells) // _SPREAD + 1).drop_nulls()
    texts = notation.without_gaps(spread).to_list()
    orders = dates.orders_that_fit(texts, column.options.date_order)
    if len(orders) != 1 or not texts:
        return None
    found = dates.in_first_layout(column.cells, orders[0] or "day_first")
    if not notation.lost_only_gaps(column.cells, found):
        return None
    return column.typed(found, CellRule(type="datetime", date_order=orders[0]))


def _as_dates(column: RawColumn) -> Typed:
    odd = column.filled["value"]
    for order in dates.ORDERS:
        odd = odd.filter(dates.read_dates(odd, order).is_null())
    if len(odd):
        value = min(odd)
        raise Invalid(f"{column.source.has(value)} among dates. {column.ways_out(value)}")
    return column.read_as("datetime")
