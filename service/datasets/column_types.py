"""Find each column's type, from all of its cells."""

import re
from collections import defaultdict
from dataclasses import dataclass, field
from functools import cached_property
from statistics import median_high

import polars as pl

from service.datasets import dates, notation, numbers
from service.datasets.cells import (
    GAPS,
    TRUTHS,
    BadCell,
    CellRule,
    ColumnType,
    clean,
    clean_all,
    conform,
    likeness,
    shown,
)
from service.datasets.notation import Source
from service.datasets.options import ReadOptions, items
from service.datasets.profile import tally
from service.errors import Invalid

FEW_LEVELS = 20
_SAMPLE = 200
_WORD = re.compile(r"[\u0e00-\u0e7f]{4}|[\u3040-\u30ff\u3400-\u9fff]{2}|[^\s\u3040-\u9fff]+")
_LIKE_A_GAP = ("?", "n/a", "N/A", "#N/A", "null", "NULL", "nan", "NaN", "\\N")
_DOUBTFUL_GAPS = ("-", "none")  # either may mean zero
_LETTERED_CODE = r"^[A-Za-z]+[-/]?[0-9][0-9A-Za-z.]*$"
_NAMED_AS_DATE = re.compile(r"(?i)(^|[\W_])(date|day|datum)($|[\W_])")


@dataclass(frozen=True)
class Typed:
    cells: pl.Series
    rule: CellRule
    warnings: list[str] = field(default_factory=list)
    counts: pl.DataFrame | None = None
    """The `tally` of the cells, when finding the type has made it anyway."""


def type_column(
    source: Source, declared: CellRule | None, options: ReadOptions, quoted: bool
) -> Typed:
    """The column as its declared type, or else as the type that its cells show.

    `quoted` says that the format tells strings from numbers, and so meant its strings as such.
    """
    column = _Column(source, options)
    if declared and declared.exact:
        return Typed(conform(source.cells, declared, place=source.place), declared)
    if declared and declared.type == "numeric":
        return column.read_as("numeric", column.unit())
    if declared:
        return column.read_as(declared.type)
    dtype = source.cells.dtype
    if dtype == pl.String:
        return column.read_text(quoted)
    return column.read_as(
        "numeric" if dtype.is_numeric() else "boolean" if dtype == pl.Boolean else "datetime"
    )


class _Column:
    def __init__(self, source: Source, options: ReadOptions) -> None:
        self.source, self.options = source, options
        self.cells, self.name = source.cells, source.cells.name
        self.missing = tuple(items(options.missing))
        self.warnings: list[str] = []

    @cached_property
    def _written(self) -> pl.DataFrame:
        return tally(self.cells)

    @cached_property
    def _cleaned(self) -> pl.Series:
        return clean_all(self._written["value"], self.missing)

    @cached_property
    def _is_clean(self) -> bool:
        return self._cleaned.equals(self._written["value"])

    @cached_property
    def counts(self) -> pl.DataFrame:
        """Each value of a column of strings, cleaned, and how often it occurs."""
        if self._is_clean:
            return self._written
        cleaned = self._written.with_columns(self._cleaned).drop_nulls()
        return cleaned.group_by("value").sum()

    def unit(self) -> str:
        strings = self.cells.dtype == pl.String
        values = notation.without_gaps(_spread(self.counts)) if strings else pl.Series()
        return notation.common_unit(values) if len(values) else ""

    def read_as(self, kind: ColumnType, unit: str = "") -> Typed:
        if kind in ("categorical", "text"):
            return self._categories(kind)
        rule = CellRule(
            type=kind,
            missing=self.missing,
            unit=unit,
            decimal=self.options.decimal if kind == "numeric" else None,
            date_order=self.options.date_order if kind == "datetime" else None,
        )
        rule = notation.settled(rule, self.source)
        try:
            cells = conform(self.cells, rule, place=self.source.place)
        except BadCell as error:
            raise Invalid(f"{error} {self._ways_out(str(error.value))}") from None
        return self._typed(cells, rule)

    def _typed(self, cells: pl.Series, rule: CellRule) -> Typed:
        dated = cells.dtype.is_numeric() and _NAMED_AS_DATE.search(self.name)
        if dated and cells.count() and cells.is_between(25_000, 60_000).all():
            self._warn("holds numbers that may be a spreadsheet's dates; they stay numbers.")
        if self.cells.dtype == pl.String and cells.null_count() > self.cells.null_count():
            gaps = map(clean, self.cells.filter(cells.is_null()).drop_nulls().unique().sort())
            for gap in gaps:
                if gap.lower() in _DOUBTFUL_GAPS and gap not in self.missing:
                    self._warn(f"has {self.source.cite(gap)}, which was read as a missing value.")
        return Typed(cells, rule, self.warnings)

    def _warn(self, finding: str) -> None:
        self.warnings.append(f"Column '{self.name}' {finding}")

    def _ways_out(self, value: str) -> str:
        return (
            f"Correct the cell, or set missing={value[:40]} to count it as a gap, or "
            f"types={self.name}:categorical if the column holds codes."
        )

    def read_text(self, quoted: bool) -> Typed:
        if not quoted and (plain := self._plain_numbers()):
            return plain
        counts = self.counts
        short = counts["value"].str.len_bytes() <= max(map(len, GAPS))
        if short.any():
            counts = counts.filter(~(short & counts["value"].str.to_lowercase().is_in(list(GAPS))))
        values = counts["value"]
        if values.is_empty():
            return self._categories("categorical")
        if not quoted and len(values) < 20 and all(text.lower() in TRUTHS for text in values):
            return self.read_as("boolean")
        sample = _spread(counts)
        if sum(map(_is_date, sample)) * 2 > len(sample):
            return self._dates(counts)
        if (unit := notation.common_unit(sample)) and _are_measures(counts):
            if typed := self._numbers(counts, quoted, unit):
                return typed
        elif any(map(numbers.is_number, sample)) and (typed := self._numbers(counts, quoted)):
            return typed
        return self._categories("text" if self._is_prose(sample) else "categorical")

    def _plain_numbers(self) -> Typed | None:
        """The usual column of numbers, settled without counting its values."""
        cells = self.cells
        head = [clean(text) for text in cells.head(8) if text]
        if (
            self.options.decimal == ","
            or self.missing
            or not any(map(numbers.PLAIN.fullmatch, head))
        ):
            return None
        found = cells.cast(pl.Int64, strict=False)
        if found.null_count() == cells.null_count():
            padded = (cells.str.starts_with("0") & (cells != "0")).any()
            if padded:
                return None
        else:
            found = cells.cast(pl.Float64, strict=False)
            odd = cells.filter(~found.is_finite().fill_null(False)).drop_nulls().unique()
            if len(odd) > len(GAPS) or any(clean(text).lower() not in GAPS for text in odd):
                return None
            if self.source.decimal_commas or (found == found.floor()).all():
                return None
            found = found.fill_nan(None)
        return self._typed(found, CellRule(type="numeric", decimal=self.options.decimal))

    def _dates(self, counts: pl.DataFrame) -> Typed:
        values = counts["value"]
        odd = values
        for order in dates.ORDERS:
            odd = odd.filter(dates.read_dates(odd, order).is_null())
        if len(odd):
            value = min(odd)
            raise Invalid(f"{self.source.has(value)} among dates. {self._ways_out(value)}")
        return self.read_as("datetime")

    def _numbers(self, counts: pl.DataFrame, quoted: bool, unit: str = "") -> Typed | None:
        """The column as numbers, or None if it holds codes. A stray cell among numbers stops it."""
        bare = notation.without_unit(counts["value"], unit)
        found = bare.cast(pl.Float64, strict=False)
        is_number = found.is_finite().fill_null(False)
        if len(rest := (~is_number).arg_true()):
            point, comma = (numbers.read_numbers(bare.gather(rest), mark) for mark in (".", ","))
            is_number.scatter(rest, point.is_not_null() | comma.is_not_null())
        figures, others = counts.filter(is_number), counts.filter(~is_number)
        digits = figures["value"].str.contains("^[+-]?[0-9]+$").all()
        if figures.is_empty():
            return None
        if digits and len(codes := _codes(figures["value"])):
            if len(codes) * 10 < counts.height:
                code = self.source.cite(min(codes))
                self._warn(f"has codes such as {code}, so all are categories. {self._to_numeric}")
            return None
        if others.height:
            self._judge_mixture(figures, others, digits)
            return None
        if quoted and digits and _are_levels(figures):
            self._warn(f"holds digits as strings, so they are categories. {self._to_numeric}")
            return None
        if unit:
            self._warn(f"was read as numbers, without the {shown(unit)} beside each.")
        elif quoted and counts.height == self.counts.height:
            self._warn("holds numbers as strings; they were read as numbers.")
        return self.read_as("numeric", unit)

    @property
    def _to_numeric(self) -> str:
        return f"For numbers, set types={self.name}:numeric."

    def _judge_mixture(self, figures: pl.DataFrame, others: pl.DataFrame, digits: bool) -> None:
        """Numbers among other values are codes (`7`, `7b`), or else the column has a fault."""
        n_others = int(others["count"].sum())
        share = n_others / (n_others + int(figures["count"].sum()))
        varied = others.height > 3
        if varied and share > 0.8:
            return
        lettered = others["value"].str.contains(_LETTERED_CODE).all()
        codes = varied and (lettered or share >= (0.1 if digits else 0.5))
        recurring = n_others >= 2 * others.height
        least = 0.5 if not digits else 0.03 if recurring else 0.25
        levels = figures.height <= FEW_LEVELS and share >= least  # such as 0, 1, 2, 3+
        first = clean_all(self.cells)
        value = first.filter(first.is_in(others["value"].implode()))[0]
        if not (codes or levels):
            more = f", and {n_others - 1:,} more such," if n_others > 1 else ""
            top = value == first.first(ignore_nulls=True)
            units = " For a row of units, set skip_after_header=1." if top else ""
            raise Invalid(
                f"{self.source.has(value)}{more} among numbers. {self._ways_out(value)}{units}"
            )
        self._warn(
            f"mixes numbers with values such as {self.source.cite(value)}, so all are categories. "
            f"For numbers, list the other values in missing."
        )

    def _is_prose(self, sample: pl.Series) -> bool:
        """Free text has several words, and seldom repeats."""
        words = median_high(len(_WORD.findall(text[:200])) for text in sample)
        distinct = self.counts.height
        varied = distinct * 2 > self.counts["count"].sum()
        return (
            (words >= 5 and distinct > 5)
            or (words >= 3 and (varied or distinct > 1000))
            or (words >= 2 and varied and distinct > FEW_LEVELS)
        )

    def _categories(self, kind: ColumnType) -> Typed:
        merge = kind == "categorical" and self.options.spellings == "merge"
        rule = CellRule(type=kind, missing=self.missing, merge=merge)
        if self.cells.dtype != pl.String:
            return Typed(conform(self.cells, rule, place=self.source.place), rule, self.warnings)
        cells = self.cells if self._is_clean else clean_all(self.cells, self.missing)
        if kind == "text":
            return Typed(cells, rule, self.warnings, self.counts)
        values = self.counts["value"]
        if len(gaps := values.filter(values.is_in(_LIKE_A_GAP)).sort()):
            self._warn(f"has '{gaps[0]}' as a category. If it is a gap, set missing={gaps[0]}")
        groups = [] if self.options.spellings == "keep" else _alike(self.counts)
        if groups and merge:
            usual = {other: group[0] for group in groups for other in group[1:]}
            return Typed(cells.replace(usual), rule, self.warnings)
        if groups:
            self._question_spellings(groups)
        return Typed(cells, rule, self.warnings, self.counts)

    def _question_spellings(self, groups: list[list[str]]) -> None:
        """Case may well matter in single letters, and in a column where little repeats."""
        words = [group for group in groups if len(group[0]) > 1]
        usual, other = (words or groups)[0][:2]
        doubt = (
            f"{self.source.has(other)} and {self.source.cite(usual)}, which differ only in case, "
            "width, spacing or a final stop. Set spellings=merge if they are one category, or "
            "spellings=keep if they are two."
        )
        if words and self.counts.height <= 100:
            raise Invalid(doubt)
        self.warnings.append(doubt)


def _spread(counts: pl.DataFrame) -> pl.Series:
    """Some of the values, the commonest among them: the same ones in any order of the rows."""
    if counts.height > _SAMPLE:
        shuffled = counts.with_columns(order=counts["value"].hash())
        counts = shuffled.top_k(_SAMPLE, by=["count", "order"])
    return counts.sort("count", "value", descending=True)["value"]


def _is_date(text: str) -> bool:
    return any(dates.read_date(text, order) for order in dates.ORDERS)


def _codes(digits: pl.Series) -> pl.Series:
    """Those that would lose something as numbers: leading zeros, or digits beyond 64 bits."""
    padded = digits.str.contains(numbers.ZERO_PADDED.pattern)
    return digits.filter(padded | digits.cast(pl.Int64, strict=False).is_null())


def _are_levels(counts: pl.DataFrame) -> bool:
    return counts.height <= FEW_LEVELS and counts["count"].sum() >= 2 * counts.height


def _are_measures(counts: pl.DataFrame) -> bool:
    """`12.5 kg` is a measure; `36 months` and `60 months`, over and over, are categories."""
    return not _are_levels(counts) or counts["value"].str.contains("[0-9][.,][0-9]").any()


def _alike(counts: pl.DataFrame) -> list[list[str]]:
    """The groups of categories that look like spellings of one; in each, the commonest first."""
    values = counts["value"]
    if counts.height > _SAMPLE:  # Polars sifts, so that Python sees only the likely ones
        rough = values.str.replace_all(r"[\s.]+", "").str.to_uppercase()
        if rough.str.contains(r"[^\x00-\x7f]").any():
            rough = rough.str.normalize("NFKC")
        counts = counts.filter(rough.is_duplicated())
    groups = defaultdict(list)
    for value in counts.sort("count", "value", descending=[True, False])["value"]:
        groups[likeness(value)].append(value)
    return [group for group in groups.values() if len(group) > 1]
