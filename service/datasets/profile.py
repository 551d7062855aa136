"""Summarise a typed column: counts, range, histogram or commonest values, and flags."""

import math
import re
from datetime import timedelta
from typing import Any

import numpy as np
import polars as pl
from numpy.typing import NDArray

from service.datasets.cells import CellRule
from service.datasets.dataset import Column, Histogram, ValueCount
from service.datasets.dates import EPOCH
from service.datasets.tally import commonest, tally, top_of_tally

_BINS = 20
_COMMONEST = 20
_LONGEST_SHOWN = 200
_ROW_INDEX = re.compile(
    r"unnamed\W?_? ?\d+(\.\d+)?|_*index(_level_\d+)?_*|level_\d+|idx|#|n[or]\.?|\.\.\.1|_c0"
    r"|(row|line|record|serial|sr?|sl)\W?_? ?(n[or]?\.?|num|number|index|names?)|row|line|record",
    re.IGNORECASE,
)
_ID = re.compile(
    r"(^|[\W_])(?i:id|uu?id|guid|key|pk|identifier)($|[\W_\d])|[a-z0-9](Id|ID|Key)$|^(id|ID)[A-Z]"
    r"|(?i:(user|customer|client|passenger|patient|order|item|product|row|record|member)id)$"
    r"|(?i:(account|customer|invoice|order|serial|ticket|case)[\W_]?(no|nr|num|number))$"
)


def profile(cells: pl.Series, rule: CellRule, counts: pl.DataFrame | None = None) -> Column:
    column = Column(
        name=cells.name, type=rule.type, missing=cells.null_count(), distinct=0, rule=rule
    )
    if column.missing < len(cells):
        if rule.type in ("numeric", "datetime"):
            _describe_range(column, cells)
        elif counts is None and rule.type == "text":
            column.distinct, top = top_of_tally(cells.drop_nulls(), _COMMONEST)
            _list_commonest(column, top)
        else:
            counts = tally(cells) if counts is None else counts
            column.distinct = counts.height
            _list_commonest(column, counts)
    column.constant = column.distinct + (column.missing > 0) <= 1
    column.identifier = _is_identifier(column, cells)
    return column


def _list_commonest(column: Column, counts: pl.DataFrame) -> None:
    column.commonest = [
        ValueCount(value=value[:_LONGEST_SHOWN] if isinstance(value, str) else value, count=count)
        for value, count in commonest(counts, _COMMONEST).rows()
    ]


def _describe_range(column: Column, cells: pl.Series) -> None:
    """One sort gives the range, the distinct values and the bins, sooner than hashing would."""
    filled = (cells.drop_nulls() if cells.has_nulls() else cells).to_numpy()
    # Never in place: even an array that Polars calls writable may be the column's own memory.
    values = np.sort(filled.view(np.int64) if column.type == "datetime" else filled)
    changes = values[1:] != values[:-1]
    column.distinct = int(np.count_nonzero(changes)) + 1
    edges, counts = _bins(values)
    low, high = values[0].item(), values[-1].item()
    if column.type == "datetime":
        column.min, column.max = _moment(low), _moment(high)
        column.histogram = Histogram(
            edges=[_moment(min(max(int(edge), low), high)) for edge in edges], counts=counts
        )
        return
    column.min, column.max = low, high
    column.histogram = Histogram(edges=edges, counts=counts)
    column.whole = isinstance(low, int) or (
        low.is_integer() and bool((values == np.floor(values)).all())
    )
    with np.errstate(over="ignore", invalid="ignore"):
        mean = float(values.mean())
    column.mean = mean if math.isfinite(mean) else float((values / len(values)).sum())
    if column.distinct <= _COMMONEST:
        starts = np.flatnonzero(np.r_[True, changes, True])
        pairs = zip(values[starts[:-1]].tolist(), np.diff(starts).tolist(), strict=True)
        ranked = sorted(pairs, key=lambda pair: -pair[1])
        column.commonest = [ValueCount(value=value, count=count) for value, count in ranked]


def _bins(ordered: NDArray[Any]) -> tuple[list[float], list[int]]:
    low, high = float(ordered[0]), float(ordered[-1])
    n_bins = _BINS if low < high else 1
    if ordered.dtype.kind == "i" and high - low < _BINS and abs(low) < 2**52:
        edges = np.arange(low, high + 2)  # a bin for each integer
    else:
        edges = np.linspace(low / 2, high / 2, n_bins + 1) * 2  # high - low may overflow
    inner = edges[1:-1]
    if ordered.dtype.kind == "i":  # else NumPy would convert the whole column to floats
        inner = np.ceil(inner).clip(max=2.0**63 - 1024).astype(np.int64)
    cuts = np.searchsorted(ordered, inner)
    return edges.tolist(), np.diff(cuts, prepend=0, append=len(ordered)).tolist()


def _moment(microseconds: int) -> str:
    return (EPOCH + timedelta(seconds=microseconds // 1_000_000)).isoformat() + "Z"


def _is_identifier(column: Column, cells: pl.Series) -> bool:
    """A saved row index, unique integers named like an id, or unique codes."""
    present = len(cells) - column.missing
    if column.rule.exact or present < 2:
        return False
    named = bool(_ID.search(column.name) or _ROW_INDEX.fullmatch(column.name))
    if column.type == "numeric":
        if not column.whole:
            return False
        if column.distinct < present:  # an index repeats after tables are joined end to end
            return column.name == "unnamed_1" and column.distinct * 10 > present
        counts_rows = column.name == "X" and column.min == 1 and column.max == present > 20
        return named or (counts_rows and cells.is_sorted())
    if column.type != "categorical" or column.distinct < present:
        return False
    return (
        named
        or present >= 20
        or (present >= 5 and cells.cast(pl.String).str.contains("[0-9]").all())
    )
