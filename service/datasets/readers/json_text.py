"""The records in the text of a JSON or JSON Lines file, and the line on which each begins.

orjson decodes a stretch of records at a time. It takes no `NaN`, rounds an integer beyond 64 bits
and cannot stop after a record, so where it has no sure answer the standard library steps through.
"""

import json
import re
from collections.abc import Generator, Iterator
from contextlib import suppress
from itertools import accumulate, repeat
from typing import Any

import orjson

_OPENING = re.compile(r'\s*(?:\{\s*"(?P<key>rows|sequences)"\s*:\s*)?\[\s*')
_BETWEEN = re.compile(r"\s*(?:(?P<end>\])|,)\s*")
_BETWEEN_OBJECTS = re.compile(r"\}(\s*,\s*)\{")
_SPACE = re.compile(r"\s*")
_WRAPPERS = ("rows", "sequences")
_LONGEST_TRY = 1 << 22
_STRETCH = 1 << 18
# Makes a number's digits zeros, and a space of anything that may stand before an integer.
_AS_SHAPES = bytes.maketrans(b"123456789:,[-\t\n", b"000000000      ")
_LONG_INTEGER = b" " + b"0" * 19
_decode = json.JSONDecoder().raw_decode


class Records:
    """Gives the records several at a time, or raises `json.JSONDecodeError` at the first fault."""

    def __init__(self, text: str) -> None:
        self._text = text
        self._opening = _OPENING.match(text)
        self.in_array = self._opening is not None
        self.key = self._opening["key"] if self._opening else None
        """`rows` or `sequences`, if the text begins with an array under that key."""
        self._starts: list[tuple[int, int]] = []
        """For each record, a place in the text, and how many records from there it begins."""

    def __iter__(self) -> Iterator[list[Any]]:
        return self._array(self._opening) if self._opening else self._values()

    def line(self, record: int) -> int:
        at, n_before = self._starts[record]
        for _ in range(n_before):
            at = self._after_comma(_decode(self._text, at)[1]).end()
        return self._text.count("\n", 0, at) + 1

    def _array(self, opening: re.Match[str]) -> Iterator[list[Any]]:
        end = yield from self._elements(opening.end())
        shell = opening[0] + self._text[end:]  # the text without its records must be well formed
        try:
            json.loads(shell)
        except json.JSONDecodeError as error:
            at = error.pos + len(self._text) - len(shell)
            raise json.JSONDecodeError(error.msg, self._text, at) from None

    def _elements(self, at: int) -> Generator[list[Any], None, int]:
        """The elements of the array that is open at `at`; returns the place of its bracket."""
        text = self._text
        if text.startswith("]", at):
            return at
        stop = 0
        while True:
            if at >= stop:
                # A cut inside a record or a string leaves a stretch that does not decode.
                cut = _BETWEEN_OBJECTS.search(text, at + _STRETCH)
                stop = cut.start(1) if cut else len(text)
                if cut and (quick := _by_orjson([f"[{text[at:stop]}]"])):
                    self._starts += zip(repeat(at), range(len(quick[0])))
                    yield quick[0]
                    at = cut.end(1)
                    continue
            self._starts.append((at, 0))
            record, at = _decode(text, at)
            yield [record]
            if (between := self._after_comma(at))["end"]:
                return between.start("end")
            at = between.end()

    def _after_comma(self, at: int) -> re.Match[str]:
        if not (between := _BETWEEN.match(self._text, at)):
            raise json.JSONDecodeError("Expecting ',' or ']'", self._text, at)
        return between

    def _values(self) -> Iterator[list[Any]]:
        """Values that follow each other. One that holds `rows` or `sequences` stands for those."""
        text, at = self._text, self._after_space(0)
        while at < len(text):
            stop = text.find("\n", at + _STRETCH) + 1 or len(text)
            # A very long line is most likely a whole document, not worth decoding twice.
            lines = text[at:stop].rstrip("\n").split("\n") if stop - at < _LONGEST_TRY else []
            if _are_bare_objects(quick := _by_orjson(lines)):
                starts = accumulate((len(line) + 1 for line in lines[:-1]), initial=at)
                self._starts += zip(starts, repeat(0))
                yield quick
                at = self._after_space(stop)
            while at < stop:
                value, end = _decode(text, at)
                records = _unwrapped(value)
                self._starts += [(at, 0)] * len(records)
                yield records
                at = self._after_space(end)

    def _after_space(self, at: int) -> int:
        space = _SPACE.match(self._text, at)
        return space.end() if space else at


def _by_orjson(texts: list[str]) -> list[Any]:
    """The value of each text; none at all, unless they are what the standard library gives."""
    if _LONG_INTEGER not in " ".join(["", *texts]).encode().translate(_AS_SHAPES):
        with suppress(orjson.JSONDecodeError):
            return list(map(orjson.loads, texts))
    return []


def _are_bare_objects(values: list[Any]) -> bool:
    if set(map(type, values)) != {dict}:
        return False
    return not any(any(map(dict.get, values, repeat(key))) for key in _WRAPPERS)


def _unwrapped(value: object) -> list[Any]:
    for key in _WRAPPERS:
        inner = value.get(key) if isinstance(value, dict) else None
        if isinstance(inner, list) and inner and isinstance(inner[0], dict):
            return inner
    return [value]
