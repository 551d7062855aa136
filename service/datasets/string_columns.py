"""Tell categories from free text, and catch a category that is spelled in two ways."""

import re
from collections import defaultdict
from collections.abc import Iterable
from statistics import median_high

import polars as pl

from service.datasets import dates, numbers
from service.datasets.cells import CellRule, ColumnType, conform, holds_strings, likeness
from service.datasets.cleaning import clean, clean_all
from service.datasets.raw_column import FEW_LEVELS, RawColumn, Typed
from service.datasets.tally import may_recur
from service.errors import Invalid

_MANY = 1000
_WORD = re.compile(r"[\u0e00-\u0e7f]{4}|[\u3040-\u30ff\u3400-\u9fff]{2}|[^\s\u3040-\u9fff]+")
_LIKE_A_GAP = ("?", "n/a", "N/A", "#N/A", "null", "NULL", "nan", "NaN", "\\N")


def plain_prose(column: RawColumn) -> Typed | None:
    """Long runs of varied phrases, settled without counting the values."""
    if len(column.source.cells) < 10 * _MANY or not column.head or _words(column.head) < 3:
        return None
    spread = column.cells.gather_every(len(column.cells) // (2 * _MANY)).drop_nulls()
    sample = spread.gather_every(10)
    if spread.n_unique() <= _MANY or _words(sample) < 3:
        return None
    if any(dates.is_date(text) or numbers.is_number(text) for text in map(clean, sample)):
        return None
    return Typed(clean_all(column.cells), CellRule(type="text"))


def is_prose(column: RawColumn) -> bool:
    """Free text has several words, and seldom repeats."""
    words = _words(column.sample)
    distinct = column.counts.height
    varied = distinct * 2 > column.counts["count"].sum()
    return (
        (words >= 5 and distinct > 5)
        or (words >= 3 and (varied or distinct > _MANY))
        or (words >= 2 and varied and distinct > FEW_LEVELS)
    )


def _words(texts: Iterable[str]) -> int:
    """How many words the usual text has. Scripts without spaces are counted by their length."""
    return median_high(len(_WORD.findall(text[:200])) for text in texts)


def as_strings(column: RawColumn, kind: ColumnType) -> Typed:
    """The column as categories or as text."""
    merge = kind == "categorical" and column.options.spellings == "merge"
    rule = CellRule(type=kind, missing=column.missing, merge=merge)
    if not holds_strings(column.source.cells):
        return Typed(conform(column.cells, rule, place=column.source.place), rule, column.warnings)
    cells = column.source.cells if column.is_clean else clean_all(column.cells, column.missing)
    if kind == "text":
        return Typed(cells, rule, column.warnings, column.counts)
    values = column.counts["value"]
    if len(gaps := values.filter(values.is_in(_LIKE_A_GAP)).sort()):
        column.warn(f"has '{gaps[0]}' as a category. If it is a gap, set missing={gaps[0]}")
    groups = [] if column.options.spellings == "keep" else _alike(column.counts)
    if groups and merge:
        usual = {other: group[0] for group in groups for other in group[1:]}
        return Typed(cells.cast(pl.String).replace(usual), rule, column.warnings)
    if groups:
        _question_spellings(column, groups)
    return Typed(cells, rule, column.warnings, column.counts)


def _question_spellings(column: RawColumn, groups: list[list[str]]) -> None:
    """Case may well matter in single letters, and in a column where little repeats."""
    words = [group for group in groups if len(group[0]) > 1]
    usual, other = (words or groups)[0][:2]
    doubt = (
        f"{column.source.has(other)} and {column.source.cite(usual)}, which differ only in case, "
        "width, spacing or a final stop. Set spellings=merge if they are one category, or "
        "spellings=keep if they are two."
    )
    if words and column.counts.height <= 100:
        raise Invalid(doubt)
    column.warnings.append(doubt)


def _spelled_one_way(values: pl.Series) -> bool:
    """Whether all are ASCII codes in one case, with no space or final stop, as ids tend to be."""
    # From "!" to "~", less the small letters or less the capitals.
    kept = "!-`{-~" if "".join(values.head(20)).isupper() else r"!-@\[-~"
    other = pl.first().str.contains(rf"[^{kept}]|\.$")
    return not values.to_frame().lazy().select(other.any()).collect().item()


def _alike(counts: pl.DataFrame) -> list[list[str]]:
    """The groups of categories that look like spellings of one; in each, the commonest first."""
    values = counts["value"]
    if counts.height > 200:  # Polars sifts, so that Python sees only the likely ones
        if _spelled_one_way(values):
            return []
        rough = values.str.replace_all(r"[\s.]+", "").str.to_uppercase()
        if not rough.str.len_bytes().equals(rough.str.len_chars()):
            rough = rough.str.normalize("NFKC")
        counts = counts.filter(may_recur(rough))
    groups = defaultdict(list)
    for value in counts.sort("count", "value", descending=[True, False])["value"]:
        groups[likeness(value)].append(value)
    return [group for group in groups.values() if len(group) > 1]
