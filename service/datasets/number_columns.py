"""Tell a column of numbers from one of codes, and from one with a fault."""

import polars as pl

from service.datasets import notation, numbers
from service.datasets.cells import CellRule, holds_strings, shown
from service.datasets.cleaning import clean_all
from service.datasets.raw_column import FEW_LEVELS, RawColumn, Typed
from service.errors import Invalid

_LETTERED_CODE = r"^[A-Za-z]+[-/]?[0-9][0-9A-Za-z.]*$"


def plain_numbers(column: RawColumn) -> Typed | None:
    """The usual column of numbers, settled without counting its values."""
    head = [text.strip(" ") for text in column.head]
    if not any(numbers.PLAIN.fullmatch(text.replace(",", ".")) for text in head):
        return None
    cells = column.cells if head == column.head else column.cells.str.strip_chars(" ")
    mark = column.options.decimal
    if not any("." in text or "," in text for text in head):
        if numbers.has_leading_zero(cells).any():
            return None
        found = cells.cast(pl.Int64, strict=False)
    elif any(numbers.shows_mark(text, ",") for text in head):
        if cells.str.contains(".", literal=True).any():
            return None
        mark, found = ",", _floats(cells.str.replace(",", ".", literal=True))
    elif mark == "," or column.source.decimal_commas:
        return None
    else:
        found = _floats(cells)
    if not notation.lost_only_gaps(cells, found):
        return None
    return column.typed(found, CellRule(type="numeric", decimal=mark))


def _floats(texts: pl.Series) -> pl.Series:
    return numbers.finite(texts.cast(pl.Float64, strict=False))


def unit_of(column: RawColumn) -> str:
    if not holds_strings(column.source.cells) or column.sample.is_empty():
        return ""
    return notation.common_unit(column.sample)


def as_numbers(column: RawColumn, quoted: bool) -> Typed | None:
    """The column as numbers, or None if it holds words or codes. A stray cell stops the upload."""
    unit = unit_of(column)
    if unit and not _are_measures(column.filled):
        return None
    if not unit and not any(map(numbers.is_number, column.sample)):
        return None
    figures, others = _figures_and_others(column.filled, unit)
    if figures.is_empty():
        return None
    digits = figures["value"].str.contains("^[+-]?[0-9]+$").all()
    to_numeric = f"For numbers, set types={column.name}:numeric."
    if digits and len(codes := _codes(figures["value"])):
        if len(codes) * 10 < column.filled.height:
            code = column.source.cite(min(codes))
            column.warn(f"has codes such as {code}, so all are categories. {to_numeric}")
        return None
    if others.height:
        _judge_mixture(column, figures, others, digits)
        return None
    if quoted and digits and (figures.height <= 2 or _are_levels(figures)):
        column.warn(f"holds digits as strings, so they are categories. {to_numeric}")
        return None
    if unit:
        column.warn(f"was read as numbers, without the {shown(unit)} beside each.")
    elif quoted:
        column.warn("holds numbers as strings; they were read as numbers.")
    return column.read_as("numeric", unit)


def _figures_and_others(counts: pl.DataFrame, unit: str) -> tuple[pl.DataFrame, pl.DataFrame]:
    bare = notation.without_unit(counts["value"], unit)
    is_number = _floats(bare).is_not_null()
    rest = (~is_number & bare.str.contains(r"^[^a-df-zA-DF-Z]+$")).arg_true()
    if len(rest):
        point, comma = (numbers.read_numbers(bare.gather(rest), mark) for mark in (".", ","))
        is_number.scatter(rest, point.is_not_null() | comma.is_not_null())
    return counts.filter(is_number), counts.filter(~is_number)


def _judge_mixture(
    column: RawColumn, figures: pl.DataFrame, others: pl.DataFrame, digits: bool
) -> None:
    """Numbers among other values are codes (`7`, `7b`), or else the column has a fault."""
    n_others = int(others["count"].sum())
    share = n_others / (n_others + int(figures["count"].sum()))
    varied = others.height > 3
    if varied and share > 0.8:
        return
    lettered = others["value"].str.contains(_LETTERED_CODE).all()
    codes = varied and (lettered or share >= (0.1 if digits else 0.5))
    recurring = n_others >= 2 * others.height
    least = 0.5 if not digits else 0.03 if recurring else 0.25
    levels = figures.height <= FEW_LEVELS and share >= least  # such as 0, 1, 2, 3+
    first = clean_all(column.cells)
    value = first.filter(first.is_in(others["value"].implode()))[0]
    if not (codes or levels):
        more = f", and {n_others - 1:,} more such," if n_others > 1 else ""
        top = value == first.first(ignore_nulls=True)
        units = " For a row of units, set skip_after_header=1." if top else ""
        raise Invalid(
            f"{column.source.has(value)}{more} among numbers. {column.ways_out(value)}{units}"
        )
    column.warn(
        f"mixes numbers with values such as {column.source.cite(value)}, so all are categories. "
        f"For numbers, list the other values in missing."
    )


def _codes(digits: pl.Series) -> pl.Series:
    """Those that would lose something as numbers: leading zeros, or digits beyond 64 bits."""
    padded = digits.str.contains(numbers.ZERO_PADDED.pattern)
    return digits.filter(padded | digits.cast(pl.Int64, strict=False).is_null())


def _are_levels(counts: pl.DataFrame) -> bool:
    return counts.height <= FEW_LEVELS and counts["count"].sum() >= 2 * counts.height


def _are_measures(counts: pl.DataFrame) -> bool:
    """`12.5 kg` is a measure; `36 months` and `60 months`, over and over, are categories."""
    return not _are_levels(counts) or counts["value"].str.contains("[0-9][.,][0-9]").any()
