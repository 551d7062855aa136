"""Convert a CSV's plainest columns while Polars reads it, so that their text is never kept.

The first rows only propose a conversion. Every cell must then pass it, or the file is read again
as text; so a column gets the same type and values either way.
"""

from collections.abc import Callable, Sequence
from contextlib import suppress

import polars as pl

from service.datasets import numbers
from service.datasets.cells import TRUTHS
from service.datasets.options import ReadOptions, TableOptions
from service.datasets.readers.grid import Layout

_LARGE_BYTES = 8 * 2**20  # in a smaller file, looking at a sample costs more than it saves
_SAMPLE_CELLS = 200_000
_SAMPLE_ROWS = 20_000


def load(
    scan: Callable[..., pl.LazyFrame], layout: Layout, options: TableOptions, size: int
) -> pl.DataFrame | None:
    """The cells of a file of `size` bytes that `scan` reads by a schema; None if Polars cannot."""
    strings = {str(column): pl.String() for column in range(len(layout.body[0].cells))}
    schemas: list[dict[str, pl.DataType]] = [dict(strings)]
    if isinstance(options, ReadOptions) and not options.types and options.decimal != ",":
        if plain := _plain_dtypes(layout, options):
            schemas.insert(0, strings | plain)
        if size >= _LARGE_BYTES and not (options.missing or options.sequence_by):
            with suppress(pl.exceptions.PolarsError):
                if (frame := _packed(scan(schema=schemas[0]))) is not None:
                    return frame
    for schema in schemas:
        with suppress(pl.exceptions.PolarsError):
            return _collect(scan(schema=schema))
    return None


def _plain_dtypes(layout: Layout, options: ReadOptions) -> dict[str, pl.DataType]:
    """The columns of fractions and of truth values, which Polars' parser may have outright.

    A cell such as 0.25 shows that a column holds no codes, and that its point groups no thousands.
    """
    found: dict[str, pl.DataType] = {}
    for column, cells in enumerate(zip(*(row.cells for row in layout.body[:20]), strict=True)):
        filled = [cell for cell in cells if cell]
        if all(map(numbers.PLAIN.fullmatch, filled)):
            if any(numbers.shows_mark(cell, ".") for cell in filled):
                found[str(column)] = pl.Float64()
        elif not options.missing and all(cell.lower() in TRUTHS for cell in filled):
            found[str(column)] = pl.Boolean()
    return found


def _packed(rows: pl.LazyFrame) -> pl.DataFrame | None:
    """With integers as Int64 and recurring words as Categoricals; None if an integer is a code."""
    schema = rows.collect_schema()
    if pl.String not in schema.dtypes():
        return _collect(rows)
    sample = rows.head(min(_SAMPLE_ROWS, _SAMPLE_CELLS // len(schema) + 20)).collect()
    dtypes = {c.name: dtype for c in sample if c.dtype == pl.String and (dtype := _proposal(c))}
    integers = [pl.col(name) for name, dtype in dtypes.items() if dtype == pl.Int64]
    padded = [cells.str.starts_with("0") & (cells != "0") for cells in integers]
    return _collect(rows, [pl.col(name).cast(dtype) for name, dtype in dtypes.items()], padded)


def _collect(
    rows: pl.LazyFrame, casts: Sequence[pl.Expr] = (), doubts: Sequence[pl.Expr] = ()
) -> pl.DataFrame | None:
    """The rows, unless one is in doubt. Polars does not see a quote that follows a space as one."""
    doubt = pl.any_horizontal(False, pl.col(pl.String).str.starts_with(' "'), *doubts)
    frame = rows.with_columns(*casts, doubt=doubt).collect()
    return None if frame.drop_in_place("doubt").any() else frame


def _proposal(sample: pl.Series) -> pl.DataType | None:
    texts = sample.drop_nulls()
    if texts.is_empty():
        return None
    if texts.str.contains("^(0|-?[1-9][0-9]{0,17})$").all():
        return pl.Int64()
    if texts[0][:1].isalpha() and texts.n_unique() < 0.8 * len(texts):
        return pl.Categorical(pl.Categories.random())
    return None
