"""Convert a CSV's plainest columns while Polars reads it, so that their text is never kept.

The first rows only propose a conversion. Every cell must then pass it, or the file is read again
by a plainer plan; so a column gets the same type and values either way.
"""

from collections.abc import Iterator

import polars as pl

from service.datasets import dates, notation, numbers
from service.datasets.cells import DOUBTFUL_GAPS, TRUTHS
from service.datasets.options import ReadOptions, TableOptions
from service.datasets.readers.layout import Layout
from service.datasets.readers.regular_csv import Plan, RegularCsv

_LARGE_BYTES = 8 * 2**20  # in a smaller file, looking at a sample costs more than it saves
_SAMPLE_CELLS = 200_000
_SAMPLE_ROWS = 20_000
Schema = dict[str, pl.DataType]


def plans(file: RegularCsv, layout: Layout, options: TableOptions) -> Iterator[Plan]:
    """The ways to read the file, from the boldest to plain text."""
    if isinstance(options, ReadOptions) and not options.types and options.decimal != ",":
        is_large = file.path.stat().st_size >= _LARGE_BYTES
        if is_large and not (options.missing or options.sequence_by):
            sample = file.sample(min(_SAMPLE_ROWS, _SAMPLE_CELLS // file.width + 20))
            if sample is not None:
                yield _by_sample(sample, layout, options)
        if plain := _plain_dtypes(layout, options):
            yield Plan(plain)
    yield Plan()


def _plain_dtypes(layout: Layout, options: ReadOptions, gap: str | None = None) -> Schema:
    """The columns of fractions and of truth values, which Polars' parser may have outright.

    A cell such as 0.25 shows that a column holds no codes, and that its point groups no thousands.
    """
    found: Schema = {}
    for column, cells in enumerate(zip(*(row.cells for row in layout.body[:20]), strict=True)):
        filled = [cell for cell in cells if cell and cell != gap]
        if all(map(numbers.PLAIN.fullmatch, filled)):
            if any(numbers.shows_mark(cell, ".") for cell in filled):
                found[str(column)] = pl.Float64()
        elif not options.missing and all(cell.lower() in TRUTHS for cell in filled):
            found[str(column)] = pl.Boolean()
    return found


def _by_sample(sample: pl.DataFrame, layout: Layout, options: ReadOptions) -> Plan:
    """Also with integers, moments and Categoricals, and with gaps such as `NA` as null."""
    gap = _usual_gap(sample)
    plain = _plain_dtypes(layout, options, gap)
    casts, doubts, typed = [], [], list(plain)
    for texts in (cells.drop_nulls() for cells in sample if cells.name not in plain):
        values = texts.filter(texts != gap) if gap else texts
        if values.is_empty():
            continue
        if conversion := _conversion(values):
            casts.append(conversion[0])
            doubts.append(conversion[1])
            typed.append(texts.name)
        elif texts[0][:1].isalpha() and texts.n_unique() < 0.8 * len(texts):
            casts.append(pl.col(texts.name).cast(pl.Categorical(pl.Categories.random())))
    # Looking out for a gap slows the parser, and among words it is a value.
    gapped = gap and any((sample[name] == gap).any() for name in typed)
    return Plan(plain, dict.fromkeys(typed, gap) if gap and gapped else {}, casts, doubts)


def _usual_gap(sample: pl.DataFrame) -> str | None:
    """How the file most often spells a gap, if it does."""
    gaps = notation.gaps_among(pl.concat(sample.get_columns()))
    gaps = gaps.filter(~gaps.str.to_lowercase().is_in(["", *DOUBTFUL_GAPS]))
    return min(gaps.mode(), default=None)


def _conversion(sample: pl.Series) -> tuple[pl.Expr, pl.Expr] | None:
    """A cast to integers or to moments and its doubt, if every cell of the sample passes."""
    cells, example = pl.col(sample.name), sample[0]
    if example.removeprefix("-").isdigit():
        cast, doubt = cells.cast(pl.Int64), numbers.has_leading_zero(cells)
    # Only with the year first: for other dates, the column's rule has to record the order.
    elif example[:4].isdigit() and (layout := dates.layout_of(example, "day_first")):
        cast, doubt = layout.read(cells, strict=True), ~layout.fits(cells)
    else:
        return None
    try:
        tried = sample.to_frame().select(cast, doubt=doubt)
    except pl.exceptions.PolarsError:
        return None
    return None if tried["doubt"].any() else (cast, doubt)
