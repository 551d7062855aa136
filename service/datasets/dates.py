"""How dates are written. A moment is a naive datetime in UTC, the zone of a date without one."""

import re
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
    r"(?:(?:T|,? +)(?P<hour>\d\d?):(?P<minute>\d\d)(?::(?P<second>\d\d)(?:[.,](?P<part>\d+))?)?"
    r" ?(?P<half>[AP]M)? ?(?:Z|UTC|GMT|(?P<sign>[+-])(?P<east>\d\d):?(?P<east_minutes>\d\d)?)?)?"
)
_DAYS = (
    r"(?P<year>\d{4})(?P<gap>[-/.])(?P<month>\d\d?)(?P=gap)(?P<day>\d\d?)",
    r"(?P<day>\d\d?)\.(?P<month>\d\d?)\.(?P<year>\d{4})",
    r"(?P<first>\d\d?)/(?P<next>\d\d?)/(?P<year>\d{4}|\d\d)",
    r"(?P<first>\d\d?)-(?P<next>\d\d?)-(?P<year>\d{4})",
    r"(?P<day>\d\d?)[- ](?P<month>[a-z]{3,9})\.?,?[- ](?P<year>\d{4}|\d\d)",
    r"(?P<month>[a-z]{3,9})\.? (?P<day>\d\d?),? (?P<year>\d{4})",
)
_FORMS = [re.compile(day + _TIME, re.ASCII | re.IGNORECASE) for day in _DAYS]

# The layouts that Polars reads for us, far faster than `read_date` can.
_QUICK_DAYS = {
    "day_first": ("%Y-%m-%d", "%Y/%m/%d", "%d.%m.%Y", "%d/%m/%Y", "%d-%m-%Y"),
    "month_first": ("%Y-%m-%d", "%Y/%m/%d", "%d.%m.%Y", "%m/%d/%Y", "%m-%d-%Y"),
}
_QUICK_TIMES = {
    "": "",
    " 00:00": " %H:%M",
    " 00:00:00": " %H:%M:%S",
    "T00:00:00": "T%H:%M:%S",
    "T00:00:00Z": "T%H:%M:%SZ",
    " 00:00:00+00:00": " %H:%M:%S%:z",
    "T00:00:00+00:00": "T%H:%M:%S%:z",
}


def read_date(text: str, order: DateOrder) -> datetime | None:
    """The moment that `text` spells, if any. `order` matters only to dates such as 01/02/2024."""
    found = next(filter(None, (form.fullmatch(text) for form in _FORMS)), None)
    if not found:
        return None
    parts = found.groupdict("")
    if "first" in parts:
        pair = parts["first"], parts["next"]
        parts["day"], parts["month"] = pair if order == "day_first" else pair[::-1]
    try:
        return _moment(parts)
    except (ValueError, OverflowError):
        return None


def is_date(text: str) -> bool:
    return len(text) >= len("1/2/24") and any(read_date(text, order) for order in ORDERS)


def _moment(parts: dict[str, str]) -> datetime:
    year, day = int(parts["year"]), int(parts["day"])
    if len(parts["year"]) == 2:
        year += 1900 if year >= 69 else 2000  # as POSIX has it
    month = _MONTHS.get(parts["month"].lower()) or int(parts["month"])
    hour, minute, second, east, east_minutes = (
        int(parts[name] or 0) for name in ("hour", "minute", "second", "east", "east_minutes")
    )
    if parts["half"]:
        hour = hour % 12 + (12 if parts["half"].upper() == "PM" else 0)
    local = datetime(year, month, day, hour, minute, second, int(parts["part"][:6].ljust(6, "0")))
    offset = timedelta(hours=east, minutes=east_minutes)
    return local + offset if parts["sign"] == "-" else local - offset


def read_dates(texts: pl.Series, order: DateOrder) -> pl.Series:
    """`read_date` for a column: null where a cell spells no date."""
    moments = in_first_layout(texts, order)
    rest = (moments.is_null() & texts.is_not_null()).arg_true()
    if rest.is_empty():
        return moments
    left = texts.gather(rest)
    known = {text: read_date(text, order) for text in left.unique()}
    return moments.scatter(rest, pl.Series([known[text] for text in left], dtype=MOMENT))


def in_first_layout(texts: pl.Series, order: DateOrder) -> pl.Series:
    """The cells that are laid out like the first one; null for the others."""
    first = texts.first(ignore_nulls=True)
    shape = re.sub(r"[0-9]", "0", str(first)).replace("-00:00", "+00:00")
    day_shape, time_shape = shape[:10], re.sub(r"\.0+", "", shape[10:])
    for day in _QUICK_DAYS[order]:
        if re.sub("%.", "00", day.replace("%Y", "0000")) != day_shape:
            continue
        if (time := _QUICK_TIMES.get(time_shape)) is None:
            break
        if "." in shape[10:]:
            time = time.replace("%S", "%S%.f")
        moments = texts.str.to_datetime(day + time, strict=False, time_unit="us", cache=False)
        # Polars is more lenient than the rules: it takes short years and leap seconds, for one.
        exact = re.escape(shape).replace("0", "[0-9]").replace(r"\+", "[+-]")
        exact = exact.replace(":[0-9]", ":[0-5]").replace("[0-9]" * 4, "[1-8]" + "[0-9]" * 3, 1)
        alike = texts.str.contains(f"^{exact}$").fill_null(False)
        moments = as_moments(moments)
        return moments if alike.all() else moments.set(~alike, None)
    return pl.Series(texts.name, dtype=MOMENT).extend_constant(None, len(texts))


def as_moments(series: pl.Series) -> pl.Series:
    """A column of dates or datetimes, in any zone and unit, as moments."""
    if isinstance(series.dtype, pl.Datetime) and series.dtype.time_zone:
        series = series.dt.convert_time_zone("UTC").dt.replace_time_zone(None)
    return series.cast(MOMENT)


def as_moment(value: datetime) -> datetime:
    return value.astimezone(UTC).replace(tzinfo=None) if value.tzinfo else value
