"""What a whole column shows about how its numbers and dates are written.

`1,234` and `01/02/2024` each have two readings. Another cell of the column, such as `0,5` or
`31/01/2024`, may rule one out; otherwise an option has to.
"""

import re
from dataclasses import dataclass

import polars as pl

from service.datasets import dates, numbers
from service.datasets.cells import GAPS, CellRule, Place, holds_strings, shown, simplified
from service.datasets.cleaning import clean_all
from service.errors import Invalid

_SAMPLE = 500
_NUMERAL = r"[-+−]?[0-9][0-9.,]*"
_UNITS = (
    re.compile(rf"[-+−]?(?P<unit>[A-Z]{{0,2}}[$€£¥₹₩]|USD|EUR|GBP|CHF) ?{_NUMERAL}"),
    re.compile(rf"{_NUMERAL}\s?(?P<unit>[%‰°$€£¥₹₩][CF]?)"),
    re.compile(rf"{_NUMERAL}\s(?P<unit>[^\W\d_][^\s\d]{{0,9}})"),
    re.compile(rf"{_NUMERAL}(?P<unit>[kmµc]?[gm]|m[ls]|lbs?|kWh?|[KMGT]B)"),
)


@dataclass(frozen=True)
class Source:
    """A column as its file has it, for messages that point at a cell."""

    cells: pl.Series
    place: Place
    decimal_commas: bool = False
    """Whether some column of the file is plainly written with decimal commas."""

    def cite(self, value: str) -> str:
        """The value and its first place: `'about 12' (line 7)`."""
        rows = (clean_all(simplified(self.cells)) == value).arg_true()
        return f"{shown(value)} ({self.place(rows[0])})" if len(rows) else shown(value)

    def has(self, value: str) -> str:
        return f"Column '{self.cells.name}' has {self.cite(value)}"


def gaps_among(texts: pl.Series) -> pl.Series:
    short = texts.filter(texts.str.len_bytes() <= max(map(len, GAPS)))
    return short.filter(short.str.to_lowercase().is_in(list(GAPS)))


def without_gaps(texts: pl.Series) -> pl.Series:
    return texts.filter(~texts.is_in(gaps_among(texts).implode()))


def lost_only_gaps(texts: pl.Series, found: pl.Series) -> bool:
    """Whether each of the texts that `found` has no value for spells a gap."""
    if found.null_count() == texts.null_count():
        return True
    return without_gaps(texts.filter(found.is_null()).drop_nulls().unique()).is_empty()


def has_decimal_commas(frame: pl.DataFrame) -> bool:
    for cells in map(simplified, filter(holds_strings, frame.head(_SAMPLE))):
        if cells.str.contains("^[^a-zA-Z]*[0-9],[0-9]").any():
            texts = without_gaps(clean_all(cells).drop_nulls())
            point, comma = (numbers.read_numbers(texts, mark) for mark in (".", ","))
            if point.has_nulls() and not comma.has_nulls():
                return True
    return False


def common_unit(texts: pl.Series) -> str:
    """The currency or unit that stands beside each of the values, if there is one."""
    found = next(filter(None, (form.fullmatch(texts[0]) for form in _UNITS)), None)
    unit = found["unit"] if found else ""
    return unit if unit and texts.str.contains(unit, literal=True).sum() > 0.8 * len(texts) else ""


def without_unit(texts: pl.Series, unit: str) -> pl.Series:
    return clean_all(texts.str.replace(unit, "", literal=True)) if unit else texts


def decimal_mark(texts: pl.Series, rule: CellRule, source: Source) -> numbers.Mark | None:
    """The mark that the values `texts` show, or else the rule's. Refuses to guess."""
    bare = without_unit(texts, rule.unit)
    by_point, by_comma = (numbers.read_numbers(bare, mark) for mark in (".", ","))
    points = texts.filter(by_point.is_not_null() & by_comma.is_null())
    commas = texts.filter(by_comma.is_not_null() & by_point.is_null())
    either = texts.filter(by_point != by_comma)
    if len(points) and len(commas):
        if rule.decimal:
            return rule.decimal
        raise Invalid(
            f"{source.has(commas[0])} with a decimal comma, and {source.cite(points[0])} with a "
            "decimal point. Write them alike, or set decimal=. or decimal=, to accept both."
        )
    if len(points) or len(commas):
        return "." if len(points) else ","
    if rule.decimal is None and len(either):
        with_comma = either.filter(either.str.contains(",", literal=True))
        if len(with_comma) or source.decimal_commas:
            raise Invalid(
                f"{source.has(with_comma[0] if len(with_comma) else either[0])}, whose mark may "
                "begin the decimals or group the thousands. Say which sign is the decimal mark, "
                "with decimal=. for the point or decimal=, for the comma."
            )
    return rule.decimal


def date_order(texts: pl.Series, rule: CellRule, source: Source) -> dates.DateOrder | None:
    """The rule's order, or else the one that the values `texts` show. Refuses to guess."""
    if rule.date_order:
        return rule.date_order
    texts = texts.filter(texts.str.contains(dates.TWO_WAYS))
    parts = texts.str.extract_groups("^([0-9]+).([0-9]+)").struct.unnest().cast(pl.Int64)
    first, second = parts.get_columns()
    days, months = texts.filter(first > 12), texts.filter(second > 12)
    if len(days) and len(months):
        raise Invalid(
            f"{source.has(days[0])} with the day first, and {source.cite(months[0])} with the "
            f"month first. Write them alike, or set types={source.cells.name}:categorical."
        )
    if len(days) or len(months):
        return "day_first" if len(days) else "month_first"
    if len(either := texts.filter(first != second)):
        raise Invalid(
            f"{source.has(either[0])}, which could have the day or the month first. "
            "Set date_order=day_first or date_order=month_first."
        )
    return None


def settled(rule: CellRule, source: Source) -> CellRule:
    """The rule, completed by what the column shows of its decimal mark or its date order."""
    if not holds_strings(source.cells) or rule.type not in ("numeric", "datetime"):
        return rule
    cells = simplified(source.cells)
    if rule.type == "datetime":
        texts = clean_all(cells.filter(cells.str.contains(r"^\s*[0-9]{1,2}[-/]")), rule.missing)
        return rule.model_copy(update={"date_order": date_order(texts.drop_nulls(), rule, source)})
    commas = source.decimal_commas or rule.decimal == ","
    if not commas and not cells.str.contains(",", literal=True).any():
        return rule
    texts = clean_all(cells, rule.missing).drop_nulls()
    return rule.model_copy(update={"decimal": decimal_mark(texts, rule, source)})
