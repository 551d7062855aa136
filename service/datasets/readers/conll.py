"""A token on each line and an empty line between sentences: CoNLL, CoNLL-U and `iob2`."""

import re
from array import array
from collections.abc import Iterable, Iterator
from pathlib import Path

import numpy as np
import polars as pl

from service.datasets.cells import CellRule, shown
from service.datasets.options import TableOptions, items
from service.datasets.readers.table import TOKEN_NAMES, TOKENS, Table, check_width, column_names
from service.errors import Invalid
from service.settings import Settings

_CONLLU = ["id", "form", "lemma", "upos", "xpos", "feats", "head", "deprel", "deps", "misc"]
_NOT_A_WORD = re.compile(r"[0-9]+[-.][0-9]+\t")  # CoNLL-U's multiword tokens and empty nodes
_BATCH_LINES = 100_000


def read(path: Path, options: TableOptions, settings: Settings) -> Table:
    lines, starts = array("q"), []
    batches: list[pl.Series] = []
    batch: list[str] = []
    with path.open(encoding="utf-8-sig") as file:
        for line, text, opens in _token_lines(file, options):
            if opens:
                starts.append(len(lines))
            lines.append(line)
            batch.append(text)
            if len(batch) == _BATCH_LINES:
                batches.append(pl.Series(batch))
                batch = []
    if not lines:
        raise Invalid("The file has no tokens.")
    texts = pl.concat([*batches, pl.Series(batch, dtype=pl.String)])
    fields = _split(texts, options)
    widths = fields.list.len()
    check_width(widths[0], settings)
    names = _names(widths[0], options)
    if (odd := (widths != len(names)).arg_true()).len():
        raise _ragged(lines[odd[0]], texts[odd[0]], widths[odd[0]], len(names), options)
    cells = (fields.list.get(n).alias(name) for n, name in enumerate(names))
    frame = pl.DataFrame([column.set(column == "", None) for column in cells])
    numbered = options.format != "conll" and frame.width > 1
    declared = dict.fromkeys(names, TOKENS)
    if numbered:
        declared[names[0]] = CellRule(type="numeric")
    return Table(
        frame,
        lambda row: f"line {lines[row]}",
        declared=declared,
        lengths=np.diff(starts, append=len(lines)).astype(np.int64),
        token=next((name for name in names if name.lower() in TOKEN_NAMES), names[numbered]),
    )


def _token_lines(file: Iterable[str], options: TableOptions) -> Iterator[tuple[int, str, bool]]:
    """The number and text of each token's line, and whether it opens a sentence."""
    comments, skip = options.format != "conll", options.skip_rows or 0
    opens = True
    for line, written in enumerate(file, 1):
        text = written.rstrip(" \n")
        if line <= skip or (comments and (text.startswith("#") or _NOT_A_WORD.match(text))):
            continue
        if not text.strip(" \t") or text.startswith("-DOCSTART-"):
            opens = True
        else:
            yield line, text, opens
            opens = False


def _split(texts: pl.Series, options: TableOptions) -> pl.Series:
    """The fields of each line. Where tabs part them, a token may hold spaces."""
    head = [text.rstrip("\t") for text in texts.head(100)]
    delimiter = options.delimiter or ("\t" if any("\t" in text for text in head) else " ")
    if delimiter == " ":
        return texts.str.extract_all(r"[^ \t]+")
    # A separator at the end of a line stands before an empty last field, or before nothing.
    width = max(text.count(delimiter) for text in head) + 1
    fields = texts.str.split(delimiter)
    if (fields.list.len() > width).any():
        spare = fields.list.slice(width).list.join("") == ""
        fields = fields.list.head(width).zip_with(spare, fields)
    return fields


def _names(width: int, options: TableOptions) -> list[str]:
    if options.columns:
        return column_names(items(options.columns))
    if options.format == "conllu":
        return _CONLLU
    names = [f"column_{number}" for number in range(1, width + 1)]
    if options.format == "iob2":
        return ["index", "token", "tag", *names[3:]]
    return ["token", *names[1:-1], "tag"][:width]


def _ragged(line: int, text: str, width: int, wanted: int, options: TableOptions) -> Invalid:
    fix = "Give each token the same fields, with tabs between them if a token holds a space."
    if options.columns:
        fix = f"columns gives {wanted} names. {fix}"
    if options.format == "conll":
        fix += " If the file has # comments, set format=conllu or format=iob2."
    count = f"{width} field{'s' * (width != 1)}"
    return Invalid(f"Line {line} ({shown(text)}) has {count}, not {wanted}. {fix}")
