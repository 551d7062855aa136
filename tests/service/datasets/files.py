"""Write small files in each format, and read them back as an upload would."""

import csv
import io
import json
import tempfile
from pathlib import Path

import polars as pl
import pytest
import xlsxwriter

from service.datasets.options import ReadOptions
from service.datasets.reading import read_file
from service.errors import Problem
from service.settings import Settings

TABLE_FORMATS = ("csv", "tsv", "json", "jsonl", "parquet", "xlsx")
GRID_FORMATS = ("csv", "xlsx")


def written(rows, format):
    """The bytes of a file with these rows, the first of which is the header."""
    if format in ("csv", "tsv"):
        text = io.StringIO()
        csv.writer(text, delimiter="," if format == "csv" else "\t").writerows(rows)
        return text.getvalue().encode()
    if format == "xlsx":
        return workbook(Data=rows)
    objects = [dict(zip(rows[0], row, strict=True)) for row in rows[1:]]
    if format == "parquet":
        file = io.BytesIO()
        pl.DataFrame(objects, strict=False, infer_schema_length=None).write_parquet(file)
        return file.getvalue()
    lines = list(map(json.dumps, objects))
    return ("\n".join(lines) if format == "jsonl" else "[\n" + ",\n".join(lines) + "]").encode()


def workbook(**sheets):
    file = io.BytesIO()
    with xlsxwriter.Workbook(file, {"in_memory": True, "default_date_format": "d/m/yy"}) as book:
        for name, rows in sheets.items():
            sheet = book.add_worksheet(name)
            for number, row in enumerate(rows):
                sheet.write_row(number, 0, row)
    return file.getvalue()


def read(content, suffix="csv", limits=None, **options):
    """The dataset in some text, bytes or rows, sent as a file with that suffix."""
    if isinstance(content, list):
        content = written(content, suffix)
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder, f"file.{suffix}")
        path.write_bytes(content.encode() if isinstance(content, str) else content)
        return read_file(path, ReadOptions(**options), Settings(**limits or {}))


def refusal(*arguments, **options):
    with pytest.raises(Problem) as caught:
        read(*arguments, **options)
    return str(caught.value)


def column(values, name="x"):
    """The rows of a table with these values beside a second column."""
    return [[name, "side"], *([value, ("left", "right")[n % 2]] for n, value in enumerate(values))]


def cells(dataset):
    return dataset.frame.to_dict(as_series=False)


def says(message, *phrases):
    assert [phrase for phrase in phrases if phrase not in message] == [], message
