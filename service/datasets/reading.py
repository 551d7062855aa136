"""From a file to typed columns: for an upload, and for rows that are sent to a model."""

import tempfile
from collections.abc import Collection, Iterable, Mapping
from dataclasses import dataclass, replace
from pathlib import Path

import polars as pl

from service.datasets import notation, sequences
from service.datasets.cells import CellRule, conform
from service.datasets.column_types import type_columns
from service.datasets.dataset import Dataset, with_plain_strings
from service.datasets.names import absent, match_names
from service.datasets.opening import open_table
from service.datasets.options import ReadOptions, TableOptions, items
from service.datasets.raw_column import Typed
from service.datasets.readers.grid import blank_rows
from service.datasets.readers.table import Table
from service.errors import Invalid, TooLarge, UnsupportedFormat
from service.settings import Settings

_MOST_WARNINGS = 50


@dataclass(frozen=True)
class Draft:
    """A file that is read and typed, so that it can be stored while it is being profiled."""

    rows: Dataset
    """It has no `columns` yet, and its strings may be Categoricals."""
    typed: list[Typed]


def read_file(
    path: Path,
    options: ReadOptions | None = None,
    settings: Settings | None = None,
    *,
    file_name: str | None = None,
    content_type: str | None = None,
) -> Dataset:
    """Read, type and profile a file. `file_name` is the name that its sender gave it."""
    options, settings = options or ReadOptions(), settings or Settings()
    draft = read_draft(path, options, settings, file_name, content_type)
    columns = tuple(column.profile() for column in draft.typed)
    return replace(draft.rows, frame=with_plain_strings(draft.rows.frame), columns=columns)


def read_draft(
    path: Path,
    options: ReadOptions,
    settings: Settings,
    file_name: str | None,
    content_type: str | None,
) -> Draft:
    with open_table(path, options, settings, file_name or path.name, content_type) as table:
        if blank_rows(table.frame).all():
            raise Invalid("The file has no rows of data.")
        table = _without(table, table.find(items(options.drop), "drop"))
        _refuse_nested(table, table.frame.columns)
        by = None
        if options.sequence_by is not None:
            [by] = table.find([options.sequence_by], "sequence_by")
            table = sequences.by_runs(table, by)
        sequences.check(table, settings)
        if options.segment:
            table, by = sequences.into_characters(table), None
            sequences.check(table, settings)
        typed = type_columns(table, options)
    warnings = [*table.warnings, *(warning for column in typed for warning in column.warnings)]
    if (more := len(warnings) - _MOST_WARNINGS) > 0:
        warnings[_MOST_WARNINGS:] = [f"There are {more:,} more warnings."]
    rows = Dataset(
        frame=pl.DataFrame([column.cells for column in typed]),
        columns=(),
        lengths=table.lengths,
        token=table.token,
        characters=options.segment,
        sequence_by=by,
        sparse=table.sparse,
        first_index=table.first_index,
        warnings=tuple(warnings),
    )
    return Draft(rows, typed)


def read_rows(
    body: bytes,
    content_type: str | None,
    rules: Mapping[str, CellRule],
    options: TableOptions | None = None,
    settings: Settings | None = None,
    warnings: list[str] | None = None,
) -> pl.DataFrame:
    """The columns of a file that a model has `rules` for, under the model's names.

    Numbers, dates and truth values are parsed here, where a fault can be given its line.
    Categories are left for `conform`, which needs the model's known values. What the sender
    should know of how the file was read is added to `warnings`.
    """
    options, settings = options or TableOptions(), settings or Settings()
    with tempfile.NamedTemporaryFile(prefix="tenfold-") as file:
        file.write(body)
        file.flush()
        with open_table(Path(file.name), options, settings, None, content_type) as table:
            if table.lengths is not None or table.sparse is not None:
                raise UnsupportedFormat(
                    "Send rows as JSON, CSV, JSON Lines, Parquet or xlsx. To score this file, "
                    "upload it as a dataset and call batch-predict."
                )
            if table.frame.height > settings.max_request_rows:
                raise TooLarge(
                    f"The request has {table.frame.height:,} rows, and the limit is "
                    f"{settings.max_request_rows:,}. Upload them and call batch-predict."
                )
            if warnings is not None:
                warnings += filter(None, (*table.warnings, table.remark))
            names = match_names(rules, table.frame.columns)
            _refuse_absent(table, names)
            _refuse_nested(table, names.values())
            frame = pl.DataFrame([table.frame[given].alias(name) for name, given in names.items()])
            commas = notation.has_decimal_commas(table.frame)
            sources = (notation.Source(cells, table.place, commas) for cells in frame)
            return pl.DataFrame([_by_rule(s, rules[s.cells.name], options) for s in sources])


def _by_rule(source: notation.Source, rule: CellRule, options: TableOptions) -> pl.Series:
    cells, missing = source.cells, items(options.missing)
    if rule.type in ("categorical", "text"):
        if missing and cells.dtype == pl.String:
            return conform(cells, CellRule(type=rule.type, missing=tuple(missing)))
        return cells
    given = options.model_dump(include={"decimal", "date_order"}, exclude_none=True)
    rule = rule.model_copy(update=given | {"missing": (*rule.missing, *missing)})
    return conform(cells, notation.settled(rule, source), place=source.place)


def _without(table: Table, names: list[str]) -> Table:
    if not names:
        return table
    if table.token in names or set(names) == set(table.frame.columns):
        raise Invalid("drop cannot leave out the token column, or every column.")
    return replace(table, frame=pl.DataFrame([c for c in table.frame if c.name not in names]))


def _refuse_absent(table: Table, features: Collection[str]) -> None:
    for keys, row in table.key_sets.items():
        found = match_names(features, keys)
        if lacking := [name for name in features if name not in found]:
            raise absent(lacking, {*keys} - {*found.values()}, table.place(row).capitalize())


def _refuse_nested(table: Table, names: Iterable[str]) -> None:
    for name in names:
        if name in table.nested:
            cells = table.frame[name]
            nested = (
                cells.str.contains(r"^[\[{]") if cells.dtype == pl.String else cells.is_not_null()
            )
            raise Invalid(
                f"Column '{name}' holds an array or an object at "
                f"{table.place(nested.arg_max() or 0)}, but a cell is one value. Give each value "
                f"its own column, or at upload set drop={name} to leave it out."
            )
