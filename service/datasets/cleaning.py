"""What every cell and name loses: its outer spaces, and the choice of how to write an accent."""

import unicodedata
from collections.abc import Collection

import polars as pl

SPACES = " \t\n\r\v\f\u00a0\u2007\u2009\u202f\u3000\u200b\ufeff\0"
# The commonest of the characters that NFC neither changes nor joins to the one before.
_SETTLED = (
    "\0-\u02ff\u0388-\u0482\u2002-\u20cf\u3000-\u3029\u3041-\u3096\u309b-\u30ff\u4e00-\u9fff"
    "\uac00-\ud7a3\uff00-\uffef\U0001f000-\U0001faff"
)
_FEW = 5000  # cells, which are sooner stripped than looked at


def clean(text: str) -> str:
    """Without outer spaces, and with accents composed."""
    return unicodedata.normalize("NFC", text.strip(SPACES))


def clean_all(texts: pl.Series, missing: Collection[str] = ()) -> pl.Series:
    """`clean` for a column, with null for the cells that are empty or among `missing`.

    Each step would copy all the text, so it first looks whether it has anything to do.
    """
    if len(texts) < _FEW or _has_outer_spaces(texts):
        texts = texts.str.strip_chars(SPACES)
    sizes = texts.str.len_bytes()
    if not sizes.equals(texts.str.len_chars()):
        texts = _composed(texts)
    gaps = texts.is_in(["", *missing]) if missing else sizes == 0
    return texts.set(gaps.fill_null(False), None) if gaps.any() else texts


def _has_outer_spaces(texts: pl.Series) -> bool:
    raw = texts.cast(pl.Binary)
    for end, spaced in ((0, f"^[{SPACES}]"), (-1, f"[{SPACES}]$")):
        # With a sign, the bytes that are not ASCII come before the space too.
        maybe = raw.bin.get(end, null_on_oob=True).reinterpret(signed=True) <= ord(" ")
        if maybe.any() and texts.filter(maybe).str.contains(spaced).any():
            return True
    return False


def _composed(texts: pl.Series) -> pl.Series:
    unsettled = pl.first().str.contains(f"[^{_SETTLED}]")
    rows = texts.to_frame().lazy().select(unsettled).collect().to_series().arg_true()
    if rows.is_empty():
        return texts
    return texts.clone().scatter(rows, texts.gather(rows).str.normalize("NFC"))
