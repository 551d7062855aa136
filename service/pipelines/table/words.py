"""Split text into the words that become features."""

import re
import unicodedata
from functools import cache

# Scripts that put no spaces between words: Thai, Lao, Tibetan, Burmese, Khmer, kana and Han.
_UNSPACED = (
    "\u0e01-\u0eff\u0f40-\u0fbc\u1000-\u109f\u1780-\u17d3\u3041-\u30fa\u30fc-\u30ff"
    "\u3400-\u4dbf\u4e00-\u9fff\uf900-\ufaff\U00020000-\U0003134f"
)
_UNSPACED_RUN = re.compile(f"([{_UNSPACED}]+)")
_ASCII_BREAKS = {code: " " for code in range(128) if not chr(code).isalnum()}


@cache
def _word_pattern() -> re.Pattern[str]:
    # `\w` leaves out combining marks, and so would cut Hindi or Tamil words at each vowel sign.
    marks = "".join(c for c in map(chr, range(0x300, 0xFE30)) if unicodedata.category(c)[0] == "M")
    return re.compile(rf"(?:[^\W_]|[{marks}])+|[\u2600-\u27bf\U0001f300-\U0001faff]")


def words(text: str) -> list[str]:
    """Runs of letters and digits in lower case, and emoji.

    A script without spaces gives each character, and each pair of neighbours.
    """
    if text.isascii():
        return text.lower().translate(_ASCII_BREAKS).split()
    found: list[str] = []
    for position, piece in enumerate(_UNSPACED_RUN.split(text.casefold())):
        if position % 2:
            found += piece
            found += map(str.__add__, piece, piece[1:])
        else:
            found += _word_pattern().findall(piece)
    return found
