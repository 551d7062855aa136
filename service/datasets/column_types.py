"""Find each column's type, from all of its cells."""

from collections.abc import Iterable
from concurrent.futures import ThreadPoolExecutor

import polars as pl

from service.datasets import dates, notation
from service.datasets.cells import TRUTHS, CellRule, conform, holds_strings
from service.datasets.notation import Source
from service.datasets.number_columns import as_numbers, plain_numbers, unit_of
from service.datasets.options import ReadOptions, items
from service.datasets.raw_column import RawColumn, Typed
from service.datasets.readers.table import Table
from service.datasets.string_columns import as_strings, is_prose, plain_prose
from service.errors import Invalid

_SPREAD = 50
_MOST_FAULTS = 3
_ROWS_FOR_THREADS = 20_000


def type_columns(table: Table, options: ReadOptions) -> list[Typed]:
    declared = dict(table.declared)
    asked = options.column_types
    for name, kind in zip(table.find(list(asked), "types"), asked.values(), strict=True):
        if name not in declared or declared[name].type != kind:
            declared[name] = CellRule(type=kind)
    commas = options.decimal is None and notation.has_decimal_commas(table.frame)

    missing, quoted = items(options.missing), set(table.quoted)

    def one(cells: pl.Series) -> Typed | Invalid:
        rule = declared.get(cells.name)
        if missing and rule and rule.exact and cells.name != table.token:
            cells = cells.replace(missing, None)
        try:
            return _type_column(
                notation.Source(cells, table.place, commas), rule, options, cells.name in quoted
            )
        except Invalid as fault:
            return fault

    if table.frame.height < _ROWS_FOR_THREADS:
        return _all_or_faults(map(one, table.frame))
    with ThreadPoolExecutor(pl.thread_pool_size()) as pool:
        largest_first = sorted(table.frame, key=pl.Series.estimated_size, reverse=True)
        futures = {cells.name: pool.submit(one, cells) for cells in largest_first}
        return _all_or_faults(futures[name].result() for name in table.frame.columns)


def _all_or_faults(results: Iterable[Typed | Invalid]) -> list[Typed]:
    """Several faults are told at once, so that one more upload can settle them all."""
    done, faults = [], []
    for result in results:
        if isinstance(result, Invalid):
            faults.append(str(result))
        else:
            done.append(result)
        if len(faults) == _MOST_FAULTS:
            break
    if faults:
        raise Invalid(" ".join(faults))
    return done


def _type_column(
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
