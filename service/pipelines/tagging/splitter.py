"""Split raw text into tokens the way that a model's training data was split.

A regular expression cuts words, numbers, addresses and signs. The training tokens settle whether
hyphens and clitics (n't, 's) part words, and which runs of pieces are one token, such as "Mr." or
a Chinese word; of those, the longest is taken.
"""

import re
import unicodedata
from collections import Counter
from collections.abc import Mapping
from functools import cache, cached_property
from typing import Self

from pydantic import BaseModel, ConfigDict

#: The start and the end of a token, in code points.
Offsets = tuple[int, int]

# Thai, Lao, Myanmar, Khmer, kana and Chinese characters: scripts that put no space between words.
_UNSPACED = "\u0e00-\u0eff\u1000-\u109f\u1780-\u17ff\u3040-\u30ff\u3400-\u9fff\U00020000-\U0003ffff"
_CLITIC = r"(?i:n['’]t|['’](?:s|m|d|re|ve|ll))\b"
_IS_UNSPACED = re.compile(f"[{_UNSPACED}]")
_HYPHENATED = re.compile(r"\w+(?:-\w+)+")
_CONTRACTED = re.compile(rf"(\w*?){_CLITIC}")
_LONGEST_RUN = 12


@cache
def _marks() -> str:
    """Accents and vowel signs, which `\\w` leaves out, as the ranges of a character class."""
    kinds = "".join(unicodedata.category(chr(point))[0] for point in range(0x10000))
    return "".join(f"{chr(run.start())}-{chr(run.end() - 1)}" for run in re.finditer("M+", kinds))


@cache
def _pieces(hyphens: bool, clitics: bool) -> re.Pattern[str]:
    """`hyphens` and `clitics` say whether those stay inside a word."""
    letter = rf"(?:[^\W{_UNSPACED}]|[{_marks()}])"
    inner = letter if clitics else rf"(?:(?!{_CLITIC}){letter})"
    joint = "[-'’&]" if hyphens else "['’&]"
    link = rf"(?:{joint}|(?<=\d)[.,:/](?=\d))"
    if not clitics:
        link = rf"(?!{_CLITIC}){link}"
    kinds = (
        r"(?:https?://|www\.)[!-~]*[\w/]",
        r"(?a:\w[\w.+-]{0,63}@\w[\w-]{0,63}(?:\.[\w-]{1,63})+)",
        rf"(?<!\w)[@#](?!\d){letter}+",
        r"(?a:(?:[A-Za-z]\.){2,})",
        _CLITIC,
        rf"(?![{_UNSPACED}]){letter}{inner}*(?:{link}{inner}+)*",
        r"\.{2,}|-{2,}",
        rf"\S(?:[{_marks()}\U0001f3fb-\U0001f3ff]|\u200d\S)*",
    )
    return re.compile("|".join(kinds))


class Splitter(BaseModel):
    model_config = ConfigDict(frozen=True, extra="forbid")

    #: Every character is a token; white space too, if `spaces`.
    characters: bool = False
    spaces: bool = False
    #: Whether most of the training text is in a script that puts no space between words.
    unspaced: bool = False
    hyphens: bool = False
    clitics: bool = False
    #: The training tokens that are made of several pieces.
    compounds: tuple[str, ...] = ()

    @classmethod
    def learn(cls, counts: Mapping[str, int]) -> Self:
        """From how often training saw each token."""
        if all(len(token) <= 1 for token in counts):
            return cls(characters=True, spaces=any(map(str.isspace, counts)))
        tally: Counter[str] = Counter()
        for token, count in counts.items():
            tally["unspaced" if _IS_UNSPACED.match(token) else "spaced"] += count
            if not token.isalnum():
                tally["hyphenated"] += count * bool(_HYPHENATED.fullmatch(token))
                if contracted := _CONTRACTED.fullmatch(token):
                    tally["contracted" if contracted[1] else "clitic"] += count
        hyphens = tally["hyphenated"] >= counts.get("-", 0) / 2
        clitics = tally["contracted"] > tally["clitic"]
        pattern = _pieces(hyphens, clitics)
        compounds = (
            token
            for token, count in counts.items()
            if len(token) > 1 and not (token.isascii() and token.isalnum())
            if not pattern.fullmatch(token) or len(pattern.findall(token)) > 1
            # "Mr." is a token, but a stray "bark." among many "bark" is not.
            if (bare := token.rstrip(".,:;!?")) == token or count > counts.get(bare, 0)
        )
        unspaced = tally["unspaced"] > tally["spaced"]
        return cls(
            unspaced=unspaced, hyphens=hyphens, clitics=clitics, compounds=tuple(sorted(compounds))
        )

    @property
    def joiner(self) -> str:
        """What stands between the tokens of a span."""
        return "" if self.characters or self.unspaced else " "

    @cached_property
    def _compounds(self) -> frozenset[str]:
        return frozenset(self.compounds)

    def split(self, text: str) -> list[Offsets]:
        if self.characters:
            return [(n, n + 1) for n, one in enumerate(text) if self.spaces or not one.isspace()]
        pieces = [found.span() for found in _pieces(self.hyphens, self.clitics).finditer(text)]
        tokens, first, known = [], 0, self._compounds
        while first < len(pieces):
            start, last = pieces[first][0], first
            for n in range(first + 1, min(first + _LONGEST_RUN, len(pieces))):
                if pieces[n][0] > pieces[n - 1][1]:
                    break
                if text[start : pieces[n][1]] in known:
                    last = n
            tokens.append((start, pieces[last][1]))
            first = last + 1
        return tokens
