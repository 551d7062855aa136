"""Pack JSON values into columns, without letting Polars turn one kind into another."""

from collections.abc import Callable, Iterable
from contextlib import suppress
from itertools import chain
from typing import Any

import orjson
import polars as pl

from service.datasets import numbers
from service.datasets.cleaning import clean
from service.datasets.names import folded
from service.datasets.readers.table import check_width, column_names
from service.errors import Invalid, TooLarge
from service.settings import Settings

_DTYPES = {str: pl.String, bool: pl.Boolean, int: pl.Int64, float: pl.Float64}


class Columns:
    """Gathers batches of JSON values into columns."""

    def __init__(self, settings: Settings, most_cells: int) -> None:
        self.nested: set[str] = set()
        """The columns that hold arrays or objects, which are kept as their JSON text."""
        self.mixed: set[str] = set()
        """The columns of strings in which some values were numbers or truth values."""
        self._settings, self._most_cells = settings, most_cells
        self._parts: dict[str, list[pl.Series]] = {}
        self._height = 0

    def add(self, keys: list[str], values: Callable[[str], list[Any]], height: int) -> None:
        """Append `height` rows, which have the `values` of some keys and gaps for the others."""
        self._parts |= {key: [_nulls(self._height)] for key in keys if key not in self._parts}
        self._height += height
        check_width(len(self._parts), self._settings)
        if len(self._parts) * self._height > self._most_cells:
            raise TooLarge(
                f"The rows have {len(self._parts):,} different keys, and few in common. "
                "Send sparse data as LIBSVM."
            )
        present = set(keys)
        for key, parts in self._parts.items():
            parts.append(self._series(key, values(key)) if key in present else _nulls(height))

    def _series(self, key: str, values: list[Any]) -> pl.Series:
        kinds = set(map(type, values)) - {type(None)}
        if kinds & {list, dict}:
            _check_depth(values, self._settings)
            self.nested.add(clean(key))
        elif not kinds:
            return _nulls(len(values))
        elif kinds == {int, float}:
            floats = pl.Series(values, dtype=pl.Float64, strict=False)
            if not floats.has_nulls() or floats.null_count() == values.count(None):
                return floats
        elif len(kinds) == 1:
            with suppress(OverflowError, TypeError):  # integers beyond 64 bits are codes
                return pl.Series(values, dtype=_DTYPES[kinds.pop()])
        self.mixed.add(clean(key))
        return _spelled(values)

    def frame(self) -> pl.DataFrame:
        for key, parts in self._parts.items():
            if len({part.dtype for part in parts} - {pl.Null()}) > 1:
                self.mixed.add(clean(key))
        columns = _merged_spellings(_joined(parts).alias(key) for key, parts in self._parts.items())
        names = column_names([cells.name for cells in columns])
        return pl.DataFrame(list(map(pl.Series.alias, columns, names)))


def _nulls(length: int) -> pl.Series:
    return pl.Series(dtype=pl.Null).clear(length)


def _spelled(values: Iterable[Any]) -> pl.Series:
    """Values of mixed kinds as text, so that the cell rules judge them as they would in a CSV."""

    def spell(value: Any) -> str | None:
        if value is None or value != value:
            return None
        if isinstance(value, bool | list | dict):
            return orjson.dumps(value).decode()
        return value if isinstance(value, str) else numbers.spell(value)

    texts = [spell(value) for value in values]
    "".join(filter(None, texts)).encode()  # refuses half a surrogate pair
    return pl.Series(texts, dtype=pl.String)


def _joined(parts: list[pl.Series]) -> pl.Series:
    dtypes = {part.dtype for part in parts} - {pl.Null()}
    if dtypes == {pl.Int64(), pl.Float64()}:
        dtypes = {pl.Float64()}
    if len(dtypes) == 1:
        dtype = dtypes.pop()
        return pl.concat([part.cast(dtype) for part in parts])
    return pl.concat([part if part.dtype == pl.String else _spelled(part) for part in parts])


def _merged_spellings(columns: Iterable[pl.Series]) -> list[pl.Series]:
    """Keys such as `Age` and `age` are one column, provided that no row has both."""
    merged: dict[tuple[str, str], pl.Series] = {}
    for cells in columns:
        key = folded(cells.name), ""
        if (other := merged.get(key)) is None:
            merged[key] = cells
        elif (other.is_not_null() & cells.is_not_null()).any():
            merged[key[0], cells.name] = cells
        else:
            both = _joined([other, cells])
            above, below = both.head(len(cells)), both.tail(len(cells))
            merged[key] = above.zip_with(above.is_not_null(), below).alias(other.name)
    return list(merged.values())


def _check_depth(values: list[Any], settings: Settings) -> None:
    for _ in range(settings.max_json_depth - 1):
        inner = (v.values() if type(v) is dict else v for v in values if type(v) in (list, dict))
        if not (values := list(chain.from_iterable(inner))):
            return
    raise too_deep(settings)


def too_deep(settings: Settings) -> Invalid:
    return Invalid(
        f"The JSON nests deeper than {settings.max_json_depth} levels, "
        "which TENFOLD_MAX_JSON_DEPTH sets."
    )
