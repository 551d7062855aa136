"""The upload options that make sequences: `sequence_by` and `segment`."""

from dataclasses import replace

import numpy as np
import polars as pl

from service.datasets.cells import shown
from service.datasets.cleaning import clean_all
from service.datasets.readers.table import TOKEN_NAMES, TOKENS, Table
from service.errors import Invalid, TooLarge
from service.settings import Settings

_TAG_NAMES = ("tag", "pos")


def by_runs(table: Table, name: str) -> Table:
    """A sequence for each run of equal values in a column. An empty cell continues a run."""
    if table.lengths is not None or table.sparse is not None:
        raise Invalid("sequence_by applies to plain tables, and this file is not one.")
    keys = table.frame[name]
    keys = clean_all(keys) if keys.dtype == pl.String else keys
    warnings = list(table.warnings)
    if keys.has_nulls():
        where = table.place(keys.is_null().arg_true()[0])
        if keys[0] is None:
            raise Invalid(f"Column '{name}' is empty at {where}, so that row has no sequence.")
        warnings.append(f"Where '{name}' is empty, as at {where}, the sequence above goes on.")
        keys = keys.fill_null(strategy="forward")
    starts = keys.ne_missing(keys.shift()).arg_true()
    if len(again := starts.filter(~keys.gather(starts).is_first_distinct())):
        warnings.append(
            f"Column '{name}' comes back to {shown(keys[again[0]])} at {table.place(again[0])}, "
            "which starts a new sequence. If those rows belong together, sort the file first."
        )
    table = replace(
        table,
        frame=table.frame.with_columns(keys),
        lengths=np.diff(starts.to_numpy(), append=len(keys)).astype(np.int64),
        warnings=tuple(warnings),
    )
    return _with_tokens(table, [column for column in table.frame.columns if column != name])


def _with_tokens(table: Table, names: list[str]) -> Table:
    """If a column is named as tokens are, it and its tags are not put through the cell rules."""
    token = next((name for name in names if name.lower() in TOKEN_NAMES), None)
    if token is None:
        return table
    words = [table.frame[name] for name in names if name == token or name.lower() in _TAG_NAMES]
    words = [cells for cells in words if cells.dtype == pl.String]
    declared = {**table.declared, **{cells.name: TOKENS for cells in words}}
    words = [c.str.strip_chars(" ").replace("", None) for c in words if c.name not in table.quoted]
    return replace(table, frame=table.frame.with_columns(words), declared=declared, token=token)


def check(table: Table, settings: Settings) -> None:
    """Refuse a sequence that is too long, or that has a hole in place of a token."""
    if table.lengths is None:
        return
    longest = int(table.lengths.argmax())
    if table.lengths[longest] > settings.max_sequence_length:
        raise TooLarge(
            f"The sequence at {table.place(int(table.lengths[:longest].sum()))} has "
            f"{table.lengths[longest]:,} tokens, and the limit is "
            f"{settings.max_sequence_length:,}. Split it, or raise TENFOLD_MAX_SEQUENCE_LENGTH."
        )
    if table.token and (tokens := table.frame[table.token]).has_nulls():
        where = table.place(tokens.is_null().arg_true()[0])
        raise Invalid(f"Column '{table.token}' has no token at {where}. Fill or remove that row.")


def into_characters(table: Table) -> Table:
    """A row for each character, tagged as its word's Beginning, Middle or End, or as Single."""
    if table.lengths is None or table.token is None:
        raise Invalid("segment=true needs sequences of words, such as a CoNLL or CoNLL-U file.")
    words = table.frame[table.token].cast(pl.String)
    sizes = words.str.len_chars().to_numpy().astype(np.int64)
    ends = np.cumsum(sizes)
    codes = np.zeros(ends[-1], dtype=np.int64)
    codes[(ends - sizes)[sizes > 0]] += 1
    codes[(ends - 1)[sizes > 0]] += 2
    frame = pl.DataFrame(
        {
            "token": words.str.join("").str.extract_all("(?s).").explode().drop_nulls(),
            "tag": pl.Series(["M", "B", "E", "S"]).gather(codes),
        }
    )
    lengths = np.add.reduceat(sizes, np.cumsum(table.lengths) - table.lengths)
    return replace(
        table,
        frame=frame,
        place=lambda row: table.place(int(np.searchsorted(ends, row, side="right"))),
        declared={"token": TOKENS, "tag": TOKENS},
        lengths=lengths[lengths > 0],
        token="token",
    )
