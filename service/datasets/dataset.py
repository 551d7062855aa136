"""A dataset in memory, and the profile of each of its columns."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import Literal

import numpy as np
import polars as pl
from numpy.typing import NDArray
from pydantic import BaseModel, Field
from scipy.sparse import csr_array

from service.datasets.cells import CellRule, ColumnType, holds_strings

Kind = Literal["table", "sequences"]
Indices = NDArray[np.int64]


class Histogram(BaseModel):
    """Bins of equal width. Each holds its lower edge, and the last its upper edge too."""

    edges: list[float] | list[str]
    counts: list[int]


class ValueCount(BaseModel):
    value: bool | int | float | str
    count: int


class Column(BaseModel):
    """What a column holds."""

    name: str
    type: ColumnType
    missing: int = Field(description="The number of cells without a value.")
    distinct: int = Field(description="The number of different values, gaps aside.")
    min: int | float | str | None = None
    max: int | float | str | None = None
    mean: float | None = None
    whole: bool = Field(False, description="Whether it holds numbers, and all of them whole.")
    histogram: Histogram | None = None
    commonest: list[ValueCount] | None = None
    identifier: bool = Field(False, description="Whether it only tells the rows apart.")
    constant: bool = Field(False, description="Whether every row has the same cell.")
    rule: CellRule


@dataclass(frozen=True)
class Dataset:
    """Typed rows; in sequences, a row for each token.

    In `frame`, numbers are Int64 or Float64, categories and text String, and moments naive UTC
    datetimes. A gap is null, never NaN. `columns` profiles the frame's columns, in their order,
    and goes on describing the whole upload when rows are taken from it.
    """

    frame: pl.DataFrame
    columns: tuple[Column, ...]
    lengths: Indices | None = None
    token: str | None = None
    characters: bool = False
    sequence_by: str | None = None
    sparse: csr_array | None = None
    """LIBSVM's features, beside the frame's `label`."""
    first_index: int = 1
    """What the LIBSVM file calls the first sparse column: 1, or 0."""
    warnings: tuple[str, ...] = ()

    @property
    def kind(self) -> Kind:
        return "table" if self.lengths is None else "sequences"

    @property
    def n_rows(self) -> int:
        return self.frame.height

    @property
    def sparse_names(self) -> list[str]:
        width = 0 if self.sparse is None else self.sparse.shape[1]
        return [str(self.first_index + column) for column in range(width)]

    def __len__(self) -> int:
        """The number of things that `take` picks from: rows, or sequences."""
        return self.n_rows if self.lengths is None else len(self.lengths)

    def column(self, name: str) -> Column:
        return self.columns[self.frame.get_column_index(name)]

    def take(self, indices: Indices) -> "Dataset":
        """Those rows of a table, or those whole sequences."""
        rows, lengths = np.asarray(indices, dtype=np.int64), None
        if self.lengths is not None:
            lengths = self.lengths[rows]
            shifts = np.cumsum(self.lengths)[rows] - np.cumsum(lengths)
            rows = np.arange(lengths.sum()) + np.repeat(shifts, lengths)
        sparse = None if self.sparse is None else self.sparse[rows]
        return replace(self, frame=self.frame[rows], lengths=lengths, sparse=sparse)

    def batches(self, rows: int) -> Iterator["Dataset"]:
        """In order, at most `rows` rows at a time; a longer sequence comes alone."""
        ends = None if self.lengths is None else np.cumsum(self.lengths)
        start = first = 0
        while start < self.n_rows:
            stop, lengths = start + rows, None
            if ends is not None and self.lengths is not None:
                last = max(int(np.searchsorted(ends, stop, side="right")), first + 1)
                stop, lengths, first = int(ends[last - 1]), self.lengths[first:last], last
            sparse = None if self.sparse is None else self.sparse[start:stop]
            yield replace(self, frame=self.frame[start:stop], lengths=lengths, sparse=sparse)
            start = stop


def with_plain_strings(frame: pl.DataFrame) -> pl.DataFrame:
    """With String in place of Categorical, which is quicker to count and to store."""
    return pl.DataFrame([c.cast(pl.String) if holds_strings(c) else c for c in frame])
