"""Parquet, whose columns come typed."""

from datetime import date
from pathlib import Path

import polars as pl

from service.datasets.cells import CellRule, row_number, simplified
from service.datasets.dates import EPOCH
from service.datasets.options import TableOptions
from service.datasets.readers.table import Table, check_width, column_names, too_large_unpacked
from service.errors import Invalid
from service.settings import Settings


def read(path: Path, _options: TableOptions, settings: Settings) -> Table:
    try:
        scan = pl.scan_parquet(path, glob=False)
        width = scan.collect_schema().len()
        check_width(width, settings)
        # Parquet packs repeats into almost nothing; unpacked, a cell takes four bytes or more.
        if 4 * width * scan.select(pl.len()).collect().item() > settings.max_upload_bytes:
            raise too_large_unpacked(settings)
        frame = scan.collect()
    except (pl.exceptions.PolarsError, pl.exceptions.PanicException, OSError) as error:
        cause = str(error).splitlines()[0].replace(str(path), "it")
        raise Invalid(f"The file cannot be read as Parquet: {cause}.") from None
    frame.columns = column_names(frame.columns)
    for cells in frame:
        _check_years(cells)
    coded = [cells.name for cells in frame if isinstance(cells.dtype, pl.Categorical | pl.Enum)]
    return Table(
        pl.DataFrame([simplified(cells) for cells in frame]),
        quoted=frame.columns,
        declared=dict.fromkeys(coded, CellRule(type="categorical")),
        nested=[
            cells.name for cells in frame if cells.dtype.is_nested() or cells.dtype == pl.Binary
        ],
    )


def _check_years(cells: pl.Series) -> None:
    """Databases export an "infinite" date as one that no calendar has."""
    if cells.dtype in (pl.Date, pl.Datetime):
        days = cells.cast(pl.Date).cast(pl.Int64) + EPOCH.toordinal()
        if len(odd := (~days.is_between(1, date.max.toordinal())).arg_true()):
            raise Invalid(
                f"Column '{cells.name}' has a date outside the years 1 to 9999 "
                f"({row_number(odd[0])}). Make it null."
            )
