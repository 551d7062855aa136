import gzip
import io
import json
from datetime import UTC, date, datetime, timedelta, timezone
from decimal import Decimal

import polars as pl
import pytest
import xlsxwriter

from service.datasets.cells import CellRule
from service.datasets.options import TableOptions
from service.datasets.readers import json_text, xlsx
from service.datasets.reading import read_file, read_rows
from service.errors import Invalid, TooLarge
from service.settings import Settings
from tests.service.datasets.files import (
    TABLE_FORMATS,
    cells,
    read,
    refusal,
    says,
    workbook,
    written,
)
from tests.shared_data import data_file

ROWS = [["kind", "mm"], ["oak", 1.5], ["elm", None]]
CELLS = {"kind": ["oak", "elm"], "mm": [1.5, None]}
ARFF = """% trees
@RELATION trees
@attribute 'tree kind' {oak, 'red elm', 1}
@attribute\trings\tINTEGER
@attribute felled date "yyyy-MM-dd"
@data
oak,3.5,2024-01-31
% gaps
'red elm',?,?
"""


@pytest.mark.parametrize("format", TABLE_FORMATS)
def test_a_format_is_known_by_name_or_by_content_plain_or_gzipped(format):
    content = written(ROWS, format)
    assert cells(read(content, format.upper())) == CELLS
    assert cells(read(gzip.compress(content), f"{format}.gz")) == CELLS
    assert cells(read(content, "dat")) == CELLS
    assert cells(read(content, "arff", format=format)) == CELLS


@pytest.mark.parametrize("format", ["parquet", "xlsx", "json", "arff", "libsvm"])
def test_a_file_that_is_not_of_its_format_is_refused(format):
    assert format in refusal("a,b\n1,2\n", format).lower()


@pytest.mark.parametrize("format", ["parquet", "xlsx", "json"])
def test_a_file_that_is_cut_short_is_refused(format):
    assert format in refusal(written(ROWS, format)[:-9], format).lower()
    assert "gzip" in refusal(gzip.compress(written(ROWS, format))[:-9], format)


def test_an_option_that_would_do_nothing_is_refused():
    says(refusal(ROWS, "json", sheet="1"), "sheet does not apply to json")


@pytest.mark.parametrize(
    "text",
    [
        '{"rows": [{"kind": "oak", "mm": 1.5}, {"kind": "elm"}]}',
        '{"rows": [{"kind": "oak", "mm": 1.5}, {"mm": NaN, "kind": "elm"}], "n": 2}',
        '{"n": 2, "rows": [{"kind": "oak", "mm": 1.5}, {"Kind": "elm", "mm": null}]}',
        '{"kind": "oak", "mm": 1.5}\r\n\r\n{"kind": "elm", "mm": ""}\r\n',
    ],
)
def test_json_rows_come_in_several_wrappings(text):
    assert cells(read(text, "json")) == CELLS


def test_a_key_or_a_kind_that_comes_late_is_not_lost():
    rows = [{"a": 1}] * 6000 + [{"a": 2.5, "b": "x"}]
    assert read(json.dumps(rows), "json").frame[-2:].rows() == [(1, None), (2.5, "x")]
    says(refusal(json.dumps([{"a": n} for n in range(6000)] + [{"a": True}]), "json"), "6001")


@pytest.mark.parametrize(
    ("text", "phrases"),
    [
        ('[{"a": 1},\n{"a": 2},]', ["line 2, column 10"]),
        ('{"rows": [{"a": 1}]\n,}', ["line 2"]),
        ('[{"a": 1}] [{"a": 2}]', ["line 1, column 12"]),
        ('[{"a": 1}, 2]', ["Record 2", "not an object"]),
        ('[{"a": 1, "b": 2}, {"a": {"c": 3}}]', ["Column 'a'", "record 2", "drop=a"]),
        ('{"a": [1, 2], "b": [3, 4]}', ["one object", "orient"]),
        ('[{"a": "\\ud800"}]', ["cannot be read"]),
        ('[{"\\ud800": 1}]', ["cannot be read"]),
        ('[{"a": Infinity}]', ["finite"]),
        ('[{"a": ' + "[" * 40 + "]" * 40 + "}]", ["TENFOLD_MAX_JSON_DEPTH"]),
        ("[" * 200_000, ["TENFOLD_MAX_JSON_DEPTH"]),
        ("[]", ["no rows"]),
        ("[" + '{"a": 1.5}, ' * 5 + '{"a": 1' + "0" * 400 + "}]", ["record 6"]),
    ],
    ids=range(13),
)
def test_a_fault_in_json_is_named(text, phrases):
    says(refusal(text, "json"), *phrases)


@pytest.mark.parametrize("format", ["json", "jsonl"])
def test_json_is_read_alike_wherever_it_is_cut(monkeypatch, format):
    monkeypatch.setattr(json_text, "_STRETCH", 50)
    rows = [[n, "a},{b" if n % 7 else "c", 2**64 + n if n == 9 else n] for n in range(30)]
    found = read([["n", "note", "code"], *rows], format, types="code:categorical").frame.rows()
    assert found == [(n, note, str(code)) for n, note, code in rows]
    rows = [["n"], *(["x" if n == 21 else n + 0.5] for n in range(40))]
    says(refusal(rows, format), "record 22, line 23" if format == "json" else "line 22")


def test_parquet_types_become_ours():
    frame = pl.DataFrame(
        {
            "small": pl.Series([1], dtype=pl.UInt8),
            "huge": pl.Series([2**64 - 1], dtype=pl.UInt64),
            "nan": [float("nan")],
            "money": [Decimal("1.10")],
            "code": pl.Series(["7"], dtype=pl.Categorical),
            "day": [date(2024, 1, 31)],
            "zoned": [
                datetime(2024, 1, 31, 1, tzinfo=timezone(timedelta(hours=1))).astimezone(UTC)
            ],
            "wait": [timedelta(minutes=1)],
            "list": [[1]],
        }
    )
    frame.write_parquet(file := io.BytesIO())
    says(refusal(file.getvalue(), "parquet"), "drop=list")
    day = datetime(2024, 1, 31)
    found = read(file.getvalue(), "parquet", drop="list").frame.row(0)
    assert found == (1, str(2**64 - 1), None, 1.1, "7", day, day, 60)


def test_a_sheet_keeps_every_digit_and_its_dates():
    rows = [["x", "on"], [1.23456789012345, datetime(2024, 2, 1)], [1e-12, None], ["n/a", "NA"]]
    found = cells(read([[], *([None, *row] for row in rows)], "xlsx"))
    assert found == {"x": [1.23456789012345, 1e-12, None], "on": [datetime(2024, 2, 1), None, None]}


def test_a_decimal_comma_leaves_the_number_cells_of_a_sheet_alone():
    rows = [["real", "typed"], [1.234, "1,234"], [2.125, "2,500"]]
    assert cells(read(rows, "xlsx", decimal=",")) == {"real": [1.234, 2.125], "typed": [1.234, 2.5]}


def test_a_spreadsheet_error_is_named(monkeypatch):
    monkeypatch.setattr(xlsx, "_PIECE_BYTES", 50)
    with xlsxwriter.Workbook(file := io.BytesIO()) as book:
        sheet = book.add_worksheet()
        sheet.write_column(0, 0, ["x", 1, None, 2])
        sheet.write_formula(2, 0, "=1/0", None, "#DIV/0!")
    dataset = read(file.getvalue(), "xlsx")
    assert cells(dataset) == {"x": [1, None, 2]}
    says(dataset.warnings[0], "'A3'")


def test_the_first_sheet_is_read_unless_it_may_be_notes():
    assert cells(read(workbook(Empty=[], Data=ROWS, Notes=[["hi"]]), "xlsx")) == CELLS
    book = workbook(Notes=[["hi"]], Data=ROWS)
    says(refusal(book, "xlsx"), "Set sheet", "'Data'")
    assert cells(read(book, "xlsx", sheet="data")) == cells(read(book, "xlsx", sheet="2")) == CELLS
    says(refusal(book, "xlsx", sheet="Other"), "no sheet 'Other'")


def test_arff_follows_its_header_and_loses_nothing():
    assert cells(read(ARFF, "arff")) == {
        "tree kind": ["oak", "red elm"],
        "rings": [3.5, None],
        "felled": [datetime(2024, 1, 31), None],
    }


@pytest.mark.parametrize("row", ["yew,1,?", "oak,1", "oak,1,?,4", "oak,many,?", "oak,inf,?"])
def test_a_fault_in_arff_names_its_line(row):
    assert "line 10" in refusal(f"{ARFF}{row}\n", "arff").lower()


@pytest.mark.parametrize("row", ["'red elm',1e2,?", "oak,'4',2024-02-01", "1,-1,?"])
def test_plain_and_spaced_arff_rows_are_read_alike(row):
    assert cells(read(ARFF + row, "arff")) == cells(read(ARFF + row.replace(",", ", "), "arff"))


def test_libsvm_is_read_alike_with_and_without_comments():
    text = "+1 0:.5  7:-2e-3 \n\n2\n-1.5 3:0"
    plain, noted = read(text, "libsvm"), read(text + " # note", "libsvm")
    assert cells(plain) == cells(noted) == {"label": [1, 2, -1.5]}
    assert plain.sparse.toarray().tolist() == noted.sparse.toarray().tolist()


@pytest.mark.parametrize(
    ("format", "header"), [("csv", "a\n"), ("arff", "@relation r\n@attribute a string\n@data\n")]
)
def test_text_that_starts_like_compressed_data_is_text(format, header):
    assert cells(read(header + "x^2\ny\n", format)) == {"a": ["x^2", "y"]}


def test_libsvm_stays_sparse_however_wide():
    dataset = read("+1 1:0.5 3000000:2 \n-1 2:1 # note\n", "libsvm")
    assert cells(dataset) == {"label": [1, -1]}
    assert (dataset.sparse.shape, dataset.sparse.nnz) == ((2, 3_000_000), 3)
    assert dataset.sparse[0, 2_999_999] == 2
    assert read("0.5 0:1 2:1\n", "txt").sparse_names == ["0", "1", "2"]


@pytest.mark.parametrize("row", ["1 2:1 1:1", "1 1:x", "a 1:1", "1 1:nan", "1 99999999999:1"])
def test_a_fault_in_libsvm_names_its_line(row):
    says(refusal("1 1:1\n" * 6 + row + "\n1 1:1\n", "libsvm"), "Line 7 ")


@pytest.mark.parametrize("format", TABLE_FORMATS)
def test_too_many_columns_are_refused(format):
    says(refusal([list("abc"), [1, 2, 3]], format, {"max_columns": 2}), "TENFOLD_MAX_COLUMNS")


@pytest.mark.parametrize(
    ("suffix", "content"),
    [
        ("csv.gz", lambda: gzip.compress(b"a,b\n" * 300_000)),
        ("parquet", lambda: written([["a", "b"]] + [[1, 2]] * 20_000, "parquet")),
        ("xlsx", lambda: workbook(Data=[["a"], *[[]] * 5000, [*[None] * 500, 1]])),
    ],
)
def test_the_size_limit_holds_after_unpacking(suffix, content):
    says(refusal(content(), suffix, {"max_upload_bytes": 100_000}), "TENFOLD_MAX_UPLOAD_BYTES")


def test_a_sparse_index_past_the_limit_is_refused():
    says(refusal("1 11:1\n", "libsvm", {"max_sparse_columns": 10}), "TENFOLD_MAX_SPARSE_COLUMNS")


RULES = {"mm": CellRule(type="numeric"), "code": CellRule(type="categorical")}


@pytest.mark.parametrize("format", TABLE_FORMATS)
def test_rows_for_a_model_are_read_by_its_rules_and_under_its_names(format):
    body = written(
        [["CODE", "extra", " mm"], ["042", "01/02/2024", "1,5"], ["7", "", "NA"]], format
    )
    assert read_rows(body, None, RULES).rows() == [(1.5, "042"), (None, "7")]


def test_the_model_or_an_option_settles_what_the_rows_leave_open():
    body = b'mm,code\n"1,234",a\n'
    with pytest.raises(Invalid, match=r"line 2.*decimal="):
        read_rows(body, "text/csv", RULES)
    assert read_rows(body, "text/csv", RULES, TableOptions(decimal="."))["mm"][0] == 1234
    assert (
        read_rows(body, "text/csv", {"mm": CellRule(type="numeric", decimal=",")})["mm"][0] == 1.234
    )


@pytest.mark.parametrize("body", [b"mm\n\n", b'mm\n""\n', b"mm,code\n,\n"])
def test_a_lone_row_of_missing_values_is_a_row(body):
    assert read_rows(body, "text/csv", RULES)["mm"].to_list() == [None]


def test_a_model_is_told_of_rows_that_get_no_answer():
    rows = read_rows(b"mm,code\n1,a\n,\n2,b\n", "text/csv", RULES, warnings=(warnings := []))
    assert (rows.height, warnings) == (2, ["Empty rows, such as line 3, were passed over."])


def test_too_many_rows_for_one_request_are_refused():
    with pytest.raises(TooLarge, match="batch-predict"):
        read_rows(b"mm\n1\n2\n", "text/csv", RULES, settings=Settings(max_request_rows=1))


@pytest.mark.parametrize(
    ("name", "shape", "n_numeric", "n_missing"),
    [
        ("adult-train.csv.gz", (32_561, 15), 6, 0),
        ("adult-test.csv.gz", (16_281, 15), 6, 0),
        ("titanic.csv", (891, 12), 7, 177 + 687 + 2),
        ("letter-recognition.csv.gz", (20_000, 17), 16, 0),
        ("california-housing.csv.gz", (20_640, 10), 9, 207),
        ("mushroom.csv.gz", (8124, 23), 0, 0),
        ("sms-spam.csv.gz", (5574, 2), 0, 0),
        ("old-faithful.csv", (272, 2), 2, 0),
        ("heart_scale.libsvm", (270, 1), 1, 0),
        ("credit-g.arff", (1000, 21), 7, 0),
        ("weather.nominal.arff", (14, 5), 0, 0),
    ],
)
def test_public_tables_need_no_options(name, shape, n_numeric, n_missing):
    dataset = read_file(data_file(f"tables/{name}"))
    assert dataset.frame.shape == shape
    assert sum(column.type == "numeric" for column in dataset.columns) == n_numeric
    assert sum(column.missing for column in dataset.columns) == n_missing
    texts = [column.name for column in dataset.columns if column.type == "text"]
    assert texts == {"titanic.csv": ["Name"], "sms-spam.csv.gz": ["text"]}.get(name, [])


def test_a_row_of_json_lines_that_lacks_a_feature_is_refused():
    body = b'{"mm": 1, "code": "a"}\n\n{"mm": 2, "cod": "b"}\n'
    with pytest.raises(Invalid, match=r"Line 3 lacks the feature \W?code\W.*misspelt"):
        read_rows(body, "application/x-ndjson", RULES)


def test_rows_of_json_lines_may_differ_in_extra_keys_and_in_case():
    body = b'{"mm": 1, "code": "a", "extra": 0}\n{"code": null, "MM": 2}\n'
    frame = read_rows(body, "application/x-ndjson", RULES, warnings=(warnings := []))
    assert (frame.rows(named=True), warnings) == (
        [{"mm": 1, "code": "a"}, {"mm": 2, "code": None}],
        [],
    )


@pytest.mark.parametrize("dtype", [pl.Categorical(), pl.Categorical("own"), pl.Enum(["1", "2"])])
def test_parquets_categories_stay_categories(dtype):
    pl.Series("x", ["1", "2"], dtype).to_frame().write_parquet(file := io.BytesIO())
    dataset = read(file.getvalue(), "parquet")
    assert (dataset.columns[0].type, cells(dataset)) == ("categorical", {"x": ["1", "2"]})


@pytest.mark.parametrize(("value", "dtype"), [(2**31 - 1, pl.Date), (2**63 - 1, pl.Datetime)])
def test_an_infinite_date_in_parquet_is_refused(value, dtype):
    pl.Series("until", [0, value]).cast(dtype).to_frame().write_parquet(file := io.BytesIO())
    says(refusal(file.getvalue(), "parquet"), "'until'", "row 2")
