"""How numbers are written: `1234.5`, `1,234.5`, `1.234,5`, `1 234,5`, `1.2e3`.

The patterns are read by both Python and Polars, so they keep to the syntax that the two share.
"""

import math
import re
from typing import Literal, TypeVar

import polars as pl

Mark = Literal[".", ","]
Texts = TypeVar("Texts", pl.Series, pl.Expr)
OTHER_MARK: dict[Mark, Mark] = {".": ",", ",": "."}

_SPACERS = " \u00a0\u202f\u2009'’"
_TYPOGRAPHY = str.maketrans("−０１２３４５６７８９．，＋－", "-0123456789.,+-")


def _pattern(mark: Mark) -> str:
    other = OTHER_MARK[mark]
    thousands = f"[1-9][0-9]{{0,2}}(?:[{other}{_SPACERS}][0-9]{{3}})+"
    lakhs = "|[1-9][0-9]?(?:,[0-9]{2})+,[0-9]{3}" if mark == "." else ""
    digits = f"(?:(?:[0-9]+|{thousands}{lakhs})(?:[{mark}][0-9]*)?|[{mark}][0-9]+)"
    return f"[+-]?{digits}(?:[eE][+-]?[0-9]+)?"


_NUMBER = {mark: re.compile(_pattern(mark)) for mark in OTHER_MARK}
_TO_PLAIN = {mark: str.maketrans(mark, ".", other + _SPACERS) for mark, other in OTHER_MARK.items()}

PLAIN = re.compile(r"[+-]?(?:[0-9]+\.?[0-9]*|\.[0-9]+)(?:[eE][+-]?[0-9]+)?")
ZERO_PADDED = re.compile(r"^[+-]?0[0-9]+$")


def read_number(text: str, mark: Mark) -> float | None:
    """The finite number that `text` spells with that decimal mark, if it spells one."""
    text = text.translate(_TYPOGRAPHY)
    if not _NUMBER[mark].fullmatch(text):
        return None
    number = float(text.translate(_TO_PLAIN[mark]))
    return number if math.isfinite(number) else None


def read_numbers(texts: pl.Series, mark: Mark) -> pl.Series:
    """`read_number` for a column: null where a cell spells no number."""
    letters = {chr(old): chr(new) for old, new in _TYPOGRAPHY.items()}
    texts = texts.str.replace_many(letters)
    valid = texts.str.contains(f"^{_pattern(mark)}$")
    plain = texts.str.replace_many(dict.fromkeys(OTHER_MARK[mark] + _SPACERS, "") | {mark: "."})
    numbers = plain.cast(pl.Float64, strict=False)
    return numbers.set(~(valid & numbers.is_finite()).fill_null(False), None)


def is_number(text: str) -> bool:
    return any(read_number(text, mark) is not None for mark in OTHER_MARK)


def shows_mark(text: str, mark: Mark) -> bool:
    """Whether `text` is a number with that decimal mark, and none with the other."""
    return read_number(text, mark) is not None and read_number(text, OTHER_MARK[mark]) is None


def has_leading_zero(integers: Texts) -> Texts:
    """Marks the likes of 042, which are codes."""
    return integers.str.starts_with("0") & (integers != "0")


def finite(numbers: pl.Series) -> pl.Series:
    """With null in place of NaN and the infinities."""
    if math.isfinite(numbers.sum()):
        return numbers
    return numbers.set(~numbers.is_finite().fill_null(True), None)


def spell(number: float) -> str:
    """A number as a category: 7 and 7.0 are both "7"."""
    return str(int(number)) if isinstance(number, int) or number.is_integer() else repr(number)
