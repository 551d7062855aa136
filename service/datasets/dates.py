"""How dates are written. A moment is a naive datetime in UTC, the zone of a date without one."""

import re
from collections.abc import Collection
from dataclasses import dataclass
from datetime import UTC, datetime, timedelta
from typing import Literal

import polars as pl

DateOrder = Literal["day_first", "month_first"]
ORDERS: tuple[DateOrder, ...] = ("day_first", "month_first")
MOMENT = pl.Datetime("us")
EPOCH = datetime(1970, 1, 1)
TWO_WAYS = r"^[0-9]{1,2}[-/][0-9]{1,2}[-/]"  # how the dates begin whose order matters

_MONTH_NAMES = (
    *("january", "february", "march", "april", "may", "june", "july", "august"),
    *("september", "october", "november", "december"),
)
_MONTHS = {name[:size]: n for n, name in enumerate(_MONTH_NAMES, 1) for size in (3, 4, 9)}
_TIME = (
    r"(?:(?:T|,? +)(?P<hour>\d\d?):(?P<minute>\d\d)(?::(?P<second>\d\d)(?P<fraction>[.,]\d+)?)?"
    r" ?(?P<half>[AP]M)? ?(?:Z|UTC|GMT|(?P<zone>[+-]\d\d:?(?:\d\d)?))?)?"
)
_DAYS = (
    r"(?P<year>\d{4})([-/.])(?P<month>\d\d?)\2(?P<day>\d\d?)",
    r"(?P<day>\d\d?)\.(?P<month>\d\d?)\.(?P<year>\d{4})",
    r"(?P<first>\d\d?)/(?P<next>\d\d?)/(?P<year>\d{4}|\d\d)",
    r"(?P<first>\d\d?)-(?P<next>\d\d?)-(?P<year>\d{4})",
    r"(?P<day>\d\d?)[- ](?P<month>[a-z]{3,9})\.?,?[- ](?P<year>\d{4}|\d\d)",
    r"(?P<month>[a-z]{3,9})\.? (?P<day>\d\d?),? (?P<year>\d{4})",
)
_FORMS = [re.compile(day + _TIME, re.ASCII | re.IGNORECASE) for day in _DAYS]
_BY_ORDER = {
    "day_first": {"first": "day", "next": "month"},
    "month_first": {"first": "month", "next": "day"},
}

# For each part of a date: its code for Polars, which is far faster than `read_date`, and the
# spellings on which the two agree. Polars would also take short years and leap seconds, for one.
_PARTS = {
    "year": ("%Y", "[1-8][0-9]{3}"),
    "short year": ("%y", "(?:[0-57-9][0-9]|6[0-8])"),
    "month": ("%m", "[0-9]{1,2}"),
    "short name": ("%b", "[A-Za-z]{3}"),
    "name": ("%B", "[A-Za-z]{3,9}"),
    "day": ("%d", "[0-9]{1,2}"),
    "hour": ("%H", "[0-9]{1,2}"),
    "hour of half": ("%I", "[0-9]{1,2}"),
    "minute": ("%M", "[0-5][0-9]"),
    "second": ("%S", "[0-5][0-9]"),
    "fraction": ("%.f", r"\.[0-9]{1,9}"),
    "half": ("%p", "[AP]M"),
    "zone": ("%#z", "[+-][01][0-9](?::?[0-5][0-9])?"),
}
_MANY = 100


def read_date(text: str, order: DateOrder) -> datetime | None:
    """The moment that `text` spells, if any. `order` matters only to dates such as 01/02/2024."""
    if not (found := _match(text)):
        return None
    parts = found.groupdict("")
    if "first" in parts:
        parts |= {part: parts[group] for group, part in _BY_ORDER[order].items()}
    try:
        return _moment(parts)
    except (ValueError, OverflowError):
        return None


def orders_that_fit(texts: Collection[str], given: DateOrder | None) -> list[DateOrder | None]:
    """The orders in which each text is a date. Where the order is of no account, only `given`."""
    open_ = given is None and any(re.match(TWO_WAYS, text) for text in texts)
    orders: list[DateOrder | None] = [*ORDERS] if open_ else [given]
    return [order for order in orders if all(read_date(t, order or "day_first") for t in texts)]


def is_date(text: str) -> bool:
    return len(text) >= len("1/2/24") and any(read_date(text, order) for order in ORDERS)


def _match(text: str) -> re.Match[str] | None:
    return next(filter(None, (form.fullmatch(text) for form in _FORMS)), None)


def _moment(parts: dict[str, str]) -> datetime:
    year, day = int(parts["year"]), int(parts["day"])
    if len(parts["year"]) == 2:
        year += 1900 if year >= 69 else 2000  # as POSIX has it
    month = _MONTHS.get(parts["month"].lower()) or int(parts["month"])
    hour, minute, second = (int(parts[name] or 0) for name in ("hour", "minute", "second"))
    if parts["half"]:
        hour = hour % 12 + (12 if parts["half"].upper() == "PM" else 0)
    microsecond = int(parts["fraction"][1:7].ljust(6, "0"))
    local = datetime(year, month, day, hour, minute, second, microsecond)
    east = parts["zone"][1:].replace(":", "").ljust(4, "0")
    offset = timedelta(hours=int(east[:2]), minutes=int(east[2:]))
    return local + offset if parts["zone"].startswith("-") else local - offset


def read_dates(texts: pl.Series, order: DateOrder) -> pl.Series:
    """`read_date` for a column: null where a cell spells no date."""
    moments = in_first_layout(texts, order)
    rest = (moments.is_null() & texts.is_not_null()).arg_true()
    if rest.is_empty():
        return moments
    left = texts.gather(rest)
    if _MANY < len(left) < 0.95 * texts.count():  # they may well share another layout
        return moments.scatter(rest, read_dates(left, order))
    known = {text: read_date(text, order) for text in left.unique()}
    return moments.scatter(rest, pl.Series([known[text] for text in left], dtype=MOMENT))


def in_first_layout(texts: pl.Series, order: DateOrder) -> pl.Series:
    """The cells that are laid out like the first date; null for the others."""
    example = next(filter(_match, texts.drop_nulls().head(_MANY)), "")
    if not (layout := layout_of(example, order)):
        return pl.Series(texts.name, dtype=MOMENT).clear(len(texts))
    moments = pl.when(layout.fits(pl.first())).then(layout.read(pl.first(), strict=False))
    return texts.to_frame().lazy().select(moments).collect().to_series()  # lazily, on all cores


@dataclass(frozen=True)
class DateLayout:
    """One way to write dates. What `read` gives is to be trusted where the text `fits`."""

    codes: str
    pattern: str

    def fits(self, texts: pl.Expr) -> pl.Expr:
        return texts.str.contains(self.pattern)

    def read(self, texts: pl.Expr, *, strict: bool) -> pl.Expr:
        moments = texts.str.to_datetime(self.codes, strict=strict, time_unit="us", cache=False)
        return moments.dt.replace_time_zone(None)


def layout_of(example: str, order: DateOrder) -> DateLayout | None:
    if not (found := _match(example)):
        return None
    codes, pattern, end = "", "", 0
    for group, text in found.groupdict().items():
        if text:
            code, spellings = _PARTS[_part(_BY_ORDER[order].get(group, group), text, found)]
            between, end = example[end : found.start(group)], found.end(group)
            codes += between + code
            pattern += between.replace(".", r"\.") + spellings
    return DateLayout(codes + example[end:], f"^{pattern}{example[end:]}$")


def _part(name: str, text: str, date: re.Match[str]) -> str:
    if name == "year" and len(text) == 2:
        return "short year"
    if name == "month" and text.isalpha():
        return "short name" if len(text) == 3 and text.lower() != "may" else "name"
    return "hour of half" if name == "hour" and date["half"] else name


def as_moments(series: pl.Series) -> pl.Series:
    """A column of dates or datetimes, in any zone and unit, as moments."""
    if isinstance(series.dtype, pl.Datetime) and series.dtype.time_zone:
        series = series.dt.convert_time_zone("UTC").dt.replace_time_zone(None)
    return series.cast(MOMENT)


def as_moment(value: datetime) -> datetime:
    return value.astimezone(UTC).replace(tzinfo=None) if value.tzinfo else value
