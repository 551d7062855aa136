"""The one set of cell rules, for upload, predict and batch scoring.

`cell_parser` states them for a single value. `conform` applies them to a column: it lets Polars
convert the cells whose reading is beyond doubt, and hands every other cell to the same parser.
"""

import math
from collections.abc import Callable, Collection, Hashable
from datetime import date, datetime
from typing import Any, Literal

import polars as pl
from pydantic import BaseModel, ConfigDict, Field

from service.datasets import dates, numbers
from service.datasets.cleaning import SPACES, clean, clean_all
from service.datasets.names import by_key, folded
from service.errors import Invalid

ColumnType = Literal["numeric", "categorical", "boolean", "text", "datetime"]
Cell = float | str | bool | None
Place = Callable[[int], str]
"""Names where a row came from: 0 -> "line 2"."""

# Missing among numbers, dates and booleans. Among categories they may be real codes.
GAPS = frozenset({"", "na", "n/a", "#n/a", "<na>", "nan", "nat", "null", "none", "?", "-", "\\n"})
DOUBTFUL_GAPS = ("-", "none")  # either may mean zero, so they get a warning
TRUTHS = {"true": True, "false": False}


class CellRule(BaseModel):
    """How the cells of one column are read. A model keeps the rule of each of its features."""

    model_config = ConfigDict(frozen=True, extra="forbid")

    type: ColumnType
    missing: tuple[str, ...] = Field((), description="Further values that stand for a gap.")
    decimal: numbers.Mark | None = Field(None, description="What settles `1,234` and `1.234`.")
    unit: str = Field("", description="What may stand beside each number, such as `$` or `kg`.")
    date_order: dates.DateOrder | None = Field(None, description="What settles `01/02/2024`.")
    merge: bool = Field(False, description="Whether spellings such as `Oak` and `oak` are one.")
    exact: bool = Field(False, description="Whether cells are kept untouched, as tokens are.")


class BadCell(Invalid):
    """A value that its column's rule cannot read."""

    def __init__(self, name: str, value: object, fault: str, where: str = "") -> None:
        at = f" ({where})" if where else ""
        super().__init__(f"Column '{name}' has {shown(value)}{at}, which {fault}")
        self.value, self.fault = value, fault


def shown(value: object) -> str:
    text = repr(value)
    return text if len(text) <= 60 else text[:59] + "…"


def row_number(row: int) -> str:
    return f"row {row + 1}"


def likeness(category: str) -> str:
    """What the spellings of one category share: `New  York.` and `new york` have the same."""
    return " ".join(folded(category).split()).rstrip(".") or category


def cell_parser(
    name: str, rule: CellRule, categories: Collection[str] = ()
) -> Callable[[object], Cell]:
    """A function from one JSON value to a cell: a moment is seconds since 1970, a gap is None.

    `categories` are the values that a model knows; a cell that means one of them comes back in
    their spelling. The function raises `Invalid` for a value that it cannot read.
    """
    if rule.type == "numeric":
        return _number_parser(name, rule)
    if rule.type == "boolean":
        return _truth_parser(name, rule)
    if rule.type != "datetime":
        return _category_parser(name, rule, categories)
    moment = _moment_parser(name, rule)

    def seconds(value: object) -> float | None:
        found = moment(value)
        return None if found is None else (found - dates.EPOCH).total_seconds()

    return seconds


def _is_gap(value: object, rule: CellRule) -> bool:
    if isinstance(value, str):
        text = clean(value)
        return text.lower() in GAPS or text in rule.missing
    return value is None or value != value


def missing_numbers(rule: CellRule) -> frozenset[float]:
    """The numbers, such as -999, that stand for a gap."""
    found = (numbers.read_number(text, rule.decimal or ".") for text in rule.missing)
    infinite = (float(t) for t in rule.missing if t.lower().lstrip("+-") in ("inf", "infinity"))
    return frozenset(number for number in (*found, *infinite) if number is not None)


def _number_parser(name: str, rule: CellRule) -> Callable[[object], float | None]:
    gaps = missing_numbers(rule)
    mark = rule.decimal or "."

    def from_text(value: str) -> float:
        text = clean(clean(value).replace(rule.unit, "", 1))
        if mark == "." and numbers.PLAIN.fullmatch(text):
            return float(text)
        number = numbers.read_number(text, mark)
        other = numbers.read_number(text, numbers.OTHER_MARK[mark])
        if number is None and other is not None:
            return other
        if number is None:
            raise BadCell(name, value, "is not a number.")
        if rule.decimal is None and other not in (None, number) and "," in text:
            fix = "Set decimal=. if its comma groups thousands, or decimal=, if it is the mark."
            raise BadCell(name, value, f"could be {number:g} or {other:g}. {fix}")
        return number

    def parse(value: Any) -> float | None:
        kind = type(value)
        if kind is float or (kind is int and value.bit_length() < 1024):
            number = float(value)
        elif _is_gap(value, rule):
            return None
        elif kind is str:
            number = from_text(value)
        else:
            raise BadCell(name, value, "is not a number.")
        if number in gaps or number != number:
            return None
        if math.isinf(number):
            raise BadCell(name, value, "is not a finite number.")
        return number

    return parse


def _truth_parser(name: str, rule: CellRule) -> Callable[[object], bool | None]:
    spellings = TRUTHS | {"1": True, "0": False, "1.0": True, "0.0": False}
    spellings |= {"yes": True, "no": False}

    def parse(value: object) -> bool | None:
        if value is True or value is False:
            return value
        if _is_gap(value, rule):
            return None
        if (truth := spellings.get(clean(str(value)).lower())) is None:
            raise BadCell(name, value, "is neither true nor false.")
        return truth

    return parse


def _moment_parser(name: str, rule: CellRule) -> Callable[[object], datetime | None]:
    def parse(value: object) -> datetime | None:
        if isinstance(value, datetime):
            return dates.as_moment(value)
        if _is_gap(value, rule):
            return None
        text = clean(str(value)) if isinstance(value, str | date) else ""
        orders = (rule.date_order,) if rule.date_order else dates.ORDERS
        readings = {dates.read_date(text, order) for order in orders} - {None}
        if len(readings) > 1:
            fix = "Set date_order=day_first or month_first, or write it as 2024-01-31."
            raise BadCell(name, value, f"could have the day or the month first. {fix}")
        if not readings:
            raise BadCell(name, value, "is not a date such as 2024-01-31 or 2024-01-31T09:30:00Z.")
        return readings.pop()

    return parse


def _meaning(text: str) -> Hashable:
    """What a category stands for when it is a number, a truth value or a date; else None."""
    if text.lower() in TRUTHS:
        return text.lower()
    if numbers.PLAIN.fullmatch(text):
        return int(text) if text.isdigit() and len(text) < 100 else float(text)
    return dates.read_date(text, "day_first") if text[:4].isdigit() else None


def _category_parser(
    name: str, rule: CellRule, categories: Collection[str]
) -> Callable[[object], str | None]:
    known = frozenset(categories)
    by_meaning = {} if rule.exact else by_key(known, _meaning)
    by_likeness = by_key(known, likeness) if rule.merge else {}

    def parse(value: object) -> str | None:
        if type(value) is str and value in known:
            return value
        if value is None or value != value:
            return None
        text = _as_text(name, value)
        if rule.exact:
            return text
        text = clean(text)
        if not text or text in rule.missing:
            return None
        if text in known:
            return text
        if by_meaning and not numbers.ZERO_PADDED.match(text):  # 042 is a code, and not 42
            text = by_meaning.get(_meaning(text), text)
        return by_likeness.get(likeness(text), text) if by_likeness else text

    return parse


def _as_text(name: str, value: object) -> str:
    if isinstance(value, str):
        return value
    if isinstance(value, bool):
        return str(value).lower()
    if isinstance(value, int | float):
        return numbers.spell(value)
    if isinstance(value, datetime):
        return dates.as_moment(value).isoformat().removesuffix("T00:00:00")
    raise BadCell(name, value, "is not a single value.")


def conform(
    series: pl.Series, rule: CellRule, categories: Collection[str] = (), place: Place = row_number
) -> pl.Series:
    """A column of any dtype as its rule's type, cell for cell what `cell_parser` gives.

    Numbers come back as Int64 or Float64, and moments as datetimes. Errors name the `place`.
    """
    series = simplified(series)
    if series.dtype == pl.Object or series.dtype.is_nested() or series.dtype == pl.Binary:
        row = int(series.is_not_null().arg_max() or 0)
        raise Invalid(f"Column '{series.name}' holds lists, objects or bytes ({place(row)}).")
    parse: Callable[[object], object]
    if rule.type == "numeric":
        sure, parse = _sure_numbers(series, rule), _number_parser(series.name, rule)
    elif rule.type == "datetime":
        sure, parse = _sure_moments(series, rule), _moment_parser(series.name, rule)
    elif rule.type == "boolean":
        sure, parse = _sure_truths(series, rule), _truth_parser(series.name, rule)
    else:
        sure = _sure_categories(series, rule, categories)
        if sure.null_count() == series.null_count():
            return sure
        parse = _category_parser(series.name, rule, categories)
    return _parse_the_rest(series, sure, parse, place)


def holds_strings(series: pl.Series) -> bool:
    return isinstance(series.dtype, pl.String | pl.Categorical)


def simplified(series: pl.Series) -> pl.Series:
    """The same values as Int64, Float64, String, Boolean or moments, where they are scalars."""
    dtype = series.dtype
    if dtype in (pl.String, pl.Int64, pl.Float64, pl.Boolean):
        return series
    if dtype.is_integer():
        whole = series.cast(pl.Int64, strict=False)
        return whole if whole.null_count() == series.null_count() else series.cast(pl.String)
    if dtype.is_numeric():  # through text, so that a 32-bit 0.1 is the 0.1 of every other format
        return series.cast(pl.String).cast(pl.Float64)
    if dtype in (pl.Date, pl.Datetime):
        return dates.as_moments(series)
    if dtype == pl.Duration:
        return series.dt.total_microseconds() / 1e6
    spelled = isinstance(dtype, pl.Categorical | pl.Enum | pl.Time | pl.Null)
    return series.cast(pl.String) if spelled else series


def _nulls(series: pl.Series, dtype: pl.DataType) -> pl.Series:
    return pl.Series(series.name, dtype=dtype).clear(len(series))


def _without(series: pl.Series, doubtful: pl.Series) -> pl.Series:
    return series.set(doubtful.fill_null(False), None) if doubtful.any() else series


def _sure_numbers(series: pl.Series, rule: CellRule) -> pl.Series:
    if series.dtype == pl.String:
        series = _numbers_in(series, rule)
    elif not series.dtype.is_numeric():
        return _nulls(series, pl.Float64())
    series = numbers.finite(series) if series.dtype == pl.Float64 else series
    gaps = list(missing_numbers(rule))
    return _without(series, series.cast(pl.Float64).is_in(gaps)) if gaps else series


def _numbers_in(texts: pl.Series, rule: CellRule) -> pl.Series:
    if rule.unit:
        texts = texts.str.replace(rule.unit, "", literal=True)
    texts = texts.str.strip_chars(SPACES)
    whole = texts.cast(pl.Int64, strict=False)
    if whole.null_count() == texts.null_count():
        return whole
    if rule.decimal:
        found = numbers.read_numbers(texts, rule.decimal)
    else:
        found = texts.cast(pl.Float64, strict=False).fill_nan(None)
    if found.null_count() != whole.null_count():
        return found
    rest = texts.filter(whole.is_null()).drop_nulls().unique()
    return whole if all(_is_gap(text, rule) for text in rest) else found


def _sure_truths(series: pl.Series, rule: CellRule) -> pl.Series:
    if series.dtype != pl.String or rule.missing:
        return series if series.dtype == pl.Boolean else _nulls(series, pl.Boolean())
    true = series.is_in(["true", "True", "TRUE"])
    return _without(true, ~(true | series.is_in(["false", "False", "FALSE"])))


def _sure_moments(series: pl.Series, rule: CellRule) -> pl.Series:
    if series.dtype == pl.Datetime:
        return series
    if series.dtype != pl.String:
        return _nulls(series, dates.MOMENT)
    texts = clean_all(series, rule.missing)
    if rule.date_order is None:
        texts = _without(texts, texts.str.contains(dates.TWO_WAYS))
    return dates.read_dates(texts, rule.date_order or "day_first")


def _sure_categories(series: pl.Series, rule: CellRule, categories: Collection[str]) -> pl.Series:
    if series.dtype != pl.String:
        return _nulls(series, pl.String())
    if rule.exact:
        return series
    if not categories:
        return clean_all(series, rule.missing)
    return _without(series, ~series.is_in(list(categories)))


def _parse_the_rest(
    series: pl.Series, sure: pl.Series, parse: Callable[[object], object], place: Place
) -> pl.Series:
    """Fill the nulls that `sure` has in place of cells of `series`, parsing each value once."""
    if sure.null_count() == series.null_count():
        return sure
    rows = (sure.is_null() & series.is_not_null()).arg_true()
    left = series if len(rows) == len(series) else series.gather(rows)
    values = left.unique(maintain_order=True)
    parsed = []
    for value in values:
        try:
            parsed.append(parse(value))
        except BadCell as error:
            where = place(rows[left.index_of(value) or 0])
            raise BadCell(series.name, value, error.fault, where) from None
    if all(cell is None for cell in parsed):
        return sure
    cells = left.replace_strict(values, pl.Series(parsed, dtype=sure.dtype))
    return cells if left is series else sure.clone().scatter(rows, cells)
