"""Take a column from a dataset that was typed on its own, without regard to the model.

Codes such as `1.10`, `5%` or `NA` are categories beside `beta`. In a file that happens to hold
only the likes of them they became numbers or gaps, and their spelling has to be found again.
"""

from collections import defaultdict
from collections.abc import Collection
from contextlib import suppress
from typing import Any

import polars as pl

from service.datasets.cells import CellRule, cell_parser, conform
from service.datasets.dataset import Column
from service.datasets.numbers import ZERO_PADDED
from service.errors import Invalid, listing


def _spellings(column: Column, categories: Collection[str]) -> dict[Any, list[str]]:
    """The categories that the column could have held, by the value that each would have become."""
    parse, readable = cell_parser(column.name, column.rule), []
    for category in categories:
        with suppress(Invalid):
            parse(category)
            if not ZERO_PADDED.match(category):  # one of these keeps a column categorical
                readable.append(category)
    found = defaultdict(list, {None: [""]})
    values = conform(pl.Series(readable, dtype=pl.String), column.rule)
    for value, category in zip(values, readable, strict=True):
        found[value].append(category)
    return found


def respelled(
    series: pl.Series, column: Column, rule: CellRule, categories: Collection[str]
) -> pl.Series:
    """The cells of `column`, for a model that reads them by `rule` and knows these categories."""
    if series.dtype == pl.String or not categories:
        return series
    spellings, values = _spellings(column, categories), series.unique()
    texts = conform(values, rule, categories).to_list()
    for position, value in enumerate(values):
        candidates = spellings.get(value, [texts[position]])
        if len(candidates) > 1:
            raise Invalid(
                f"The dataset's column '{column.name}' was read as {column.type}, which does not "
                f"tell the model's categories {listing(candidates)} apart. Upload it again with "
                f"the option types={column.name}:categorical."
            )
        texts[position] = candidates[0] or None
    return series.replace_strict(values, pl.Series(texts, dtype=pl.String), return_dtype=pl.String)
