"""What the spelling of a word shows, in any script."""

import re
import unicodedata
from functools import lru_cache

_RUN = re.compile(r"(.)\1+", re.DOTALL)


@lru_cache(maxsize=1 << 16)
def _kind(character: str) -> str:
    if character.isupper():
        return "X"
    if character.islower():
        return "x"
    if character.isdigit():
        return "d"
    if character.isnumeric():
        return "n"
    if unicodedata.category(character)[0] in "LM":
        # A letter with no case stands for its script: C(JK), H(iragana), K(atakana), A(rabic)…
        return unicodedata.name(character, "L")[0]
    return character


@lru_cache(maxsize=1 << 12)
def _without_runs(kinds: str) -> str:
    return _RUN.sub(r"\1", kinds)


def shape(word: str) -> str:
    """The kinds of character in a word, with each run as one: "Mar-2027" is "Xx-d"."""
    return _without_runs("".join(map(_kind, word[:40])))
