"""A column on its way to a type: its cells, their tally, and what there is to warn of."""

import re
from dataclasses import dataclass, field
from functools import cached_property

import polars as pl

from service.datasets import notation
from service.datasets.cells import (
    DOUBTFUL_GAPS,
    BadCell,
    CellRule,
    ColumnType,
    conform,
    holds_strings,
    simplified,
)
from service.datasets.cleaning import clean, clean_all
from service.datasets.dataset import Column
from service.datasets.notation import Source
from service.datasets.options import ReadOptions, items
from service.datasets.profile import profile
from service.datasets.tally import commonest, tally
from service.errors import Invalid

FEW_LEVELS = 20
_SAMPLE = 200
_NAMED_AS_DATE = re.compile(r"(?i)(^|[\W_])(date|day|datum)($|[\W_])")


@dataclass(frozen=True)
class Typed:
    cells: pl.Series
    rule: CellRule
    warnings: list[str] = field(default_factory=list)
    counts: pl.DataFrame | None = None
    """The `tally` of the cells, when finding the type has made it anyway."""

    def profile(self) -> Column:
        return profile(self.cells, self.rule, self.counts)


class RawColumn:
    def __init__(self, source: Source, options: ReadOptions) -> None:
        self.source, self.options = source, options
        self.name = source.cells.name
        self.missing = tuple(items(options.missing))
        self.warnings: list[str] = []

    @cached_property
    def cells(self) -> pl.Series:
        """The source's cells. A Categorical is spelled out, which its `counts` can often spare."""
        cells = self.source.cells
        return simplified(cells) if holds_strings(cells) else cells

    @cached_property
    def _written(self) -> pl.DataFrame:
        return tally(self.source.cells)

    @cached_property
    def _cleaned(self) -> pl.Series:
        return clean_all(self._written["value"], self.missing)

    @cached_property
    def is_clean(self) -> bool:
        return self._cleaned.equals(self._written["value"])

    @cached_property
    def counts(self) -> pl.DataFrame:
        """Each value of a column of strings, cleaned, and how often it occurs."""
        if self.is_clean:
            return self._written
        cleaned = self._written.with_columns(self._cleaned).drop_nulls()
        return cleaned.group_by("value").sum()

    @cached_property
    def filled(self) -> pl.DataFrame:
        """The `counts` without the values that would be gaps among numbers or dates."""
        values = self.counts["value"]
        gaps = notation.gaps_among(values)
        return self.counts.filter(~values.is_in(gaps.implode())) if len(gaps) else self.counts

    @cached_property
    def sample(self) -> pl.Series:
        """The commonest of the `filled` values. They say which type is worth a full check."""
        return commonest(self.filled, _SAMPLE)["value"]

    @cached_property
    def head(self) -> list[str]:
        """The first cells, which say what shortcut is worth a try. `missing` rules out all."""
        return [] if self.missing else [text for text in self.source.cells.head(20) if text]

    def read_as(self, kind: ColumnType, unit: str = "") -> Typed:
        """As numbers, dates or truth values."""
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
            raise Invalid(f"{error} {self.ways_out(str(error.value))}") from None
        return self.typed(cells, rule)

    def typed(self, cells: pl.Series, rule: CellRule) -> Typed:
        dated = cells.dtype.is_numeric() and _NAMED_AS_DATE.search(self.name)
        if dated and cells.count() and cells.is_between(25_000, 60_000).all():
            self.warn("holds numbers that may be a spreadsheet's dates; they stay numbers.")
        if self.cells.dtype == pl.String and cells.null_count() > self.cells.null_count():
            gaps = map(clean, self.cells.filter(cells.is_null()).drop_nulls().unique().sort())
            for gap in gaps:
                if gap.lower() in DOUBTFUL_GAPS and gap not in self.missing:
                    self.warn(f"has {self.source.cite(gap)}, which was read as a missing value.")
        return Typed(cells, rule, self.warnings)

    def warn(self, finding: str) -> None:
        self.warnings.append(f"Column '{self.name}' {finding}")

    def ways_out(self, value: str) -> str:
        return (
            f"Correct the cell, or set missing={value[:40]} to count it as a gap, or "
            f"types={self.name}:categorical if the column holds codes."
        )
