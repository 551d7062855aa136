"""Feature templates: CRF++'s, read from text, and the built-in ones.

A template is a pattern whose gaps are filled from the tokens around a position. Each different
filling is an attribute, and an attribute paired with a tag (or with two, for a transition template)
is a feature.
"""

import re
from collections.abc import Callable, Sequence
from typing import NamedTuple

from algorithms.sequence.spelling import shape

MAX_TEMPLATES, MAX_GAPS, MAX_OFFSET = 500, 10, 100

#: The ways of looking at a cell. None means that the view does not apply to it.
VIEWS: dict[str, Callable[[str], str | None]] = {
    "": str,
    "lower": str.lower,
    "shape": shape,
    "length": lambda word: str(min(len(word), 8)),
    "prefix1": lambda word: word[:1],
    "prefix2": lambda word: word[:2].lower() if len(word) > 2 else None,
    "prefix3": lambda word: word[:3].lower() if len(word) > 3 else None,
    "prefix4": lambda word: word[:4].lower() if len(word) > 4 else None,
    "suffix1": lambda word: word[-1:].lower(),
    "suffix2": lambda word: word[-2:].lower(),
    "suffix3": lambda word: word[-3:].lower(),
    "suffix4": lambda word: word[-4:].lower() if len(word) > 3 else None,
}


class Gap(NamedTuple):
    offset: int
    column: int
    view: str = ""


class Template(NamedTuple):
    #: The text before, between and after the gaps. Templates with the same text share attributes.
    pieces: tuple[str, ...]
    gaps: tuple[Gap, ...] = ()
    #: Whether it weighs pairs of tags.
    transition: bool = False

    def fill(self, values: Sequence[str]) -> str:
        return "".join(map(str.__add__, self.pieces, [*values[: len(self.gaps)], ""]))


PLAIN_TRANSITION = Template(("B",), transition=True)

_MACRO = re.compile(r"%x\[\s*([-+]?[0-9]{1,9})\s*,\s*([0-9]{1,9})\s*\]")


def parse(text: str, n_columns: int | None = None) -> list[Template]:
    """Read a CRF++ template file; a ValueError names the line that is wrong."""
    templates = []
    for number, raw in enumerate(text.split("\n"), 1):
        if (line := raw.strip()) and not line.startswith("#"):
            try:
                templates.append(_parse_line(line, n_columns))
            except ValueError as error:
                raise ValueError(f"template, line {number} ({line[:60]!r}): {error}.") from None
    if not 0 < len(templates) <= MAX_TEMPLATES:
        raise ValueError(f"template must have from 1 to {MAX_TEMPLATES} lines of features.")
    return templates


def _parse_line(line: str, n_columns: int | None) -> Template:
    if line[0] not in "UB":
        raise ValueError("a line starts with U (features of a tag) or B (of a pair of tags)")
    parts = _MACRO.split(line)
    pieces, gaps = tuple(parts[::3]), tuple(map(Gap, map(int, parts[1::3]), map(int, parts[2::3])))
    if any("%" in piece for piece in pieces):
        raise ValueError("the only macro is %x[row,column], such as %x[-1,0]")
    if len(gaps) > MAX_GAPS:
        raise ValueError(f"a line may have {MAX_GAPS} macros at most")
    for gap in gaps:
        if abs(gap.offset) > MAX_OFFSET:
            raise ValueError(f"a row may be {MAX_OFFSET} tokens away at most")
        if n_columns is not None and gap.column >= n_columns:
            raise ValueError(
                f"there is no column {gap.column}; columns count from 0 among the features, "
                f"of which there are {n_columns}"
            )
    return Template(pieces, gaps, line[0] == "B")


def _each(view: str, *windows: tuple[int, ...], column: int = 0) -> list[list[Gap]]:
    return [[Gap(offset, column, view) for offset in window] for window in windows]


_AROUND = (-2,), (-1,), (0,), (1,), (2,)
_PAIRS = (-2, -1), (-1, 0), (0, 1), (1, 2)
_TRIPLES = (-2, -1, 0), (-1, 0, 1), (0, 1, 2)


def _word_features(column: int) -> list[list[Gap]]:
    return [
        *([Gap(0, column, view)] for view in VIEWS if view != "lower"),
        *_each("lower", *_AROUND, (-1, 0), (0, 1), column=column),
        *_each("shape", (-1,), (1,), (-1, 0), (0, 1), column=column),
        *_each("suffix2", (-1,), (1,), column=column),
    ]


def _character_features(column: int) -> list[list[Gap]]:
    return [
        *_each("", *_AROUND, *_PAIRS, (-1, 1), column=column),
        *_each("shape", (0,), (-1, 0, 1), column=column),
    ]


def _annotation_features(column: int, word: int) -> list[list[Gap]]:
    crossed = (0, 0), (-1, 0), (1, 0), (0, -1), (0, 1)
    return [
        *_each("", *_AROUND, *_PAIRS, *_TRIPLES, column=column),
        *([Gap(at, word, "lower"), Gap(offset, column)] for at, offset in crossed),
    ]


def built_in(names: Sequence[str], symbolic: Sequence[int], characters: bool) -> list[Template]:
    """Features of the first symbolic column as words or characters, and of the rest as their
    annotations (such as parts of speech)."""
    features: list[list[Gap]] = []
    if symbolic:
        word, *annotations = symbolic
        features += (_character_features if characters else _word_features)(word)
        for column in annotations:
            features += _annotation_features(column, word)
    return [PLAIN_TRANSITION, Template(("bias",)), *(_named(gaps, names) for gaps in features)]


def _named(gaps: Sequence[Gap], names: Sequence[str]) -> Template:
    """A template whose attributes read like `token[-1].lower=the & pos[0]=NN`."""
    labels = (f"{names[gap.column]}[{gap.offset}].{gap.view}".rstrip(".") for gap in gaps)
    first, *others = (f"{label}=" for label in labels)
    return Template((first, *(f" & {label}" for label in others), ""), tuple(gaps))
