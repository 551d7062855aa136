"""Count the values of a column. A tally is a frame of each `value` and its `count`, in no order."""

import numpy as np
import polars as pl
from numpy.typing import NDArray

_GLANCE = 1000
_WORTH_THREADS = 100_000


def tally(cells: pl.Series) -> pl.DataFrame:
    """Gaps are left out."""
    cells = cells.alias("value").drop_nulls()
    if isinstance(cells.dtype, pl.Categorical):
        values = cells.dtype.categories.to_series()
        counts = np.zeros(len(values), dtype=np.int64)
        for codes in cells.to_physical().get_chunks():
            np.add.at(counts, codes.to_numpy(), 1)
        return pl.DataFrame({"value": values, "count": counts}).filter(counts > 0)
    like_ids = len(cells) > _GLANCE and cells.head(_GLANCE).n_unique() == _GLANCE
    if like_ids and not _sorted_and_repeats(cells.hash())[1].size:
        return cells.to_frame().with_columns(count=pl.lit(1, pl.Int64))
    return cells.value_counts(parallel=len(cells) > _WORTH_THREADS).cast({"count": pl.Int64})


def commonest(counts: pl.DataFrame, most: int) -> pl.DataFrame:
    """The top of a tally, in order. Which of equals make the cut does not depend on row order."""
    if counts.height > most:
        rank = counts["count"].cast(pl.UInt64) * 2**32 + counts["value"].hash() // 2**32
        counts = counts[np.argpartition(rank.to_numpy(), -most)[-most:]]
    return counts.sort("count", "value", descending=[True, False])


def may_recur(texts: pl.Series) -> pl.Series:
    """Marks the texts whose hash another has too."""
    hashes = texts.hash()
    return hashes.is_in(pl.Series(_sorted_and_repeats(hashes)[1]).implode())


def top_of_tally(texts: pl.Series, most: int) -> tuple[int, pl.DataFrame]:
    """The number of distinct texts, and a tally that holds the `most` commonest of them."""
    hashes = texts.hash()
    ordered, repeats = _sorted_and_repeats(hashes)
    values, counts = np.unique(repeats, return_counts=True)
    top = values[np.argsort(counts, kind="stable")[-most:]]
    if len(top) < most:  # filled up with texts that occur once
        top = np.r_[top, ordered[: len(repeats) + most]]
    return len(ordered) - len(repeats), tally(texts.filter(hashes.is_in(pl.Series(top).implode())))


def _sorted_and_repeats(hashes: pl.Series) -> tuple[NDArray[np.uint64], NDArray[np.uint64]]:
    """Where few texts repeat, sorting their hashes is ten times as fast as a table of them all."""
    ordered = np.sort(hashes.to_numpy())
    return ordered, ordered[1:][ordered[1:] == ordered[:-1]]
