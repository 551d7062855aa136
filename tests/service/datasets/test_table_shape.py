import csv
import gzip
import io

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from tests.service.datasets.files import GRID_FORMATS, TABLE_FORMATS, cells, read, refusal, says

CLEAN = "kind,mm,note\noak,1.5,old\nelm,2.25,\nyew,4.5,thin\n"
CELLS = {"kind": ["oak", "elm", "yew"], "mm": [1.5, 2.25, 4.5], "note": ["old", None, "thin"]}
ROWS = [["kind", "mm", "age"], ["oak", 1.5, 10], ["elm", 2.5, 30], ["yew", 4.5, 20]]
grids = pytest.mark.parametrize("format", GRID_FORMATS)

SAME = {
    "byte-order mark": "\ufeff" + CLEAN,
    "CRLF": CLEAN.replace("\n", "\r\n"),
    "CR": CLEAN.replace("\n", "\r"),
    "no last line end": CLEAN.strip(),
    "semicolons and decimal commas": CLEAN.replace(",", ";").replace(".", ","),
    "tabs": CLEAN.replace(",", "\t"),
    "pipes": CLEAN.replace(",", "|"),
    "spaces around cells": CLEAN.replace(",", " , "),
    "padded quotes": CLEAN.replace(",old", ', "old" '),
    "empty rows": "\n" + CLEAN.replace("elm", "\n,,\n  \nelm") + ",,\n\n",
    "trailing separators": CLEAN.replace("\n", ",\n"),
    "trailing separator in the header": CLEAN.replace("\n", ",\n", 1),
    "trailing separators in the data": CLEAN.replace("\n", ",\n").replace(",\n", "\n", 1),
    "Excel's sep line": "sep=;\n" + CLEAN.replace(",", ";"),
    "gzip": gzip.compress(CLEAN.encode()),
}


@pytest.mark.parametrize("form", SAME)
def test_other_ways_to_save_a_csv_give_the_same_table(form):
    dataset = read(SAME[form])
    assert (cells(dataset), dataset.warnings) == (CELLS, ())


def test_columns_lined_up_with_spaces_are_found():
    assert cells(read("x   y\n 1  2.5 \n10  3.5\n", "txt")) == {"x": [1, 10], "y": [2.5, 3.5]}
    assert cells(read("full name\nAnn Lee\n")) == {"full name": ["Ann Lee"]}


@pytest.mark.parametrize(
    ("suffix", "text"),
    [
        ("csv", "grade,mm\na,1\n"),
        ("csv", '"grade",mm\na,1\n'),
        ("json", '[{"grade": "a", "mm": 1}]'),
        ("jsonl", '{"grade": "a", "mm": 1}'),
        ("arff", "@relation r\n@attribute grade {a}\n@attribute mm real\n@data\na,1\n"),
    ],
)
def test_a_byte_order_mark_is_no_part_of_the_first_name(suffix, text):
    assert cells(read("\ufeff" + text, suffix)) == {"grade": ["a"], "mm": [1]}


def test_a_byte_order_mark_is_no_part_of_the_first_cell():
    assert cells(read("\ufeff1,a\n2,b\n", columns="n,s")) == {"n": [1, 2], "s": ["a", "b"]}


@pytest.mark.parametrize("format", TABLE_FORMATS)
def test_names_are_kept_as_they_are(format):
    names = ["net wt", "net_wt", "größe [cm]", "Net_wt", "*", "^a", "value", "count"]
    rows = [
        names,
        ["a", 1, 2.5, "b", "NA", " c", "d", "e"],
        ["f", 3, None, "g", "2.5", "h", "i", "j"],
    ]
    dataset = read(rows, format)
    assert dataset.frame.columns == [column.name for column in dataset.columns] == names
    assert dataset.frame.row(0) == ("a", 1, 2.5, "b", None, "c", "d", "e")


@grids
def test_a_repeated_name_is_refused(format):
    rows = [["a", "a"], [1, 2]]
    says(refusal(rows, format), "2 columns are named 'a'", "columns=")
    assert cells(read(rows, format, columns="a,b", header=True)) == {"a": [1], "b": [2]}


@pytest.mark.parametrize("row", ["5,6,7,8", "5,6", "5"])
@pytest.mark.parametrize("before", [0, 3, 5000])
@pytest.mark.parametrize("filler", ["1,2.5,x\n", '1,2.5,"x,y"\n', "1,2.5,\n"])
def test_a_ragged_row_is_refused_with_its_line(row, before, filler):
    text = "a,b,c\n" + filler * before + row + "\n" + filler * 3
    says(refusal(text), f"Line {before + 2} has {row.count(',') + 1} field", "the header has 3")


def test_lines_are_counted_through_line_breaks_in_cells_and_empty_rows():
    text = 'n,s\n1.5,"a\nb"\n\n2.5,c\n3.5,d\noops,e\n'
    says(refusal(text), "'oops' (line 7)")


def test_an_open_quote_is_refused_with_its_line():
    says(refusal('a,b\n1,x\n2,"y\n3,z\n'), "Line 3", "quote")


def test_quotes_inside_a_field_are_plain_characters():
    assert cells(read('a,b\n1,5" x\n2,y\n3,6" z\n'))["b"] == ['5" x', "y", '6" z']
    assert cells(read('a\tb\n1\t"Hi" you\n2\t"open\n', "tsv"))["b"] == ['"Hi" you', '"open']


@grids
@pytest.mark.parametrize(
    "above",
    [[["Trees"], []], [["Trees", "", ""]], [["Made", "today"], ["By", "me"]], [["", "Size", ""]]],
)
def test_a_title_is_refused_with_the_option_that_skips_it(format, above):
    says(refusal(above + ROWS, format), " 1 (", f"skip_rows={len(above)}")
    assert cells(read(above + ROWS, format, skip_rows=len(above))) == cells(read(ROWS))


@grids
def test_a_row_of_units_is_refused_with_the_option_that_skips_it(format):
    rows = [ROWS[0], ["", "mm", "years"], *ROWS[1:]]
    says(refusal(rows, format), " 2 (", "skip_after_header=1")
    assert cells(read(rows, format, skip_after_header=1)) == cells(read(ROWS))


@grids
@pytest.mark.parametrize("label", ["Total", "Summe:", "Grand total", ""])
def test_a_row_of_totals_is_refused_with_the_options_that_settle_it(format, label):
    rows = [*ROWS, *ROWS[1:], [label, 17, 120]]
    says(refusal(rows, format), " 8)", "skip_footer=1")
    assert read(rows, format, skip_footer=1).n_rows == 6
    assert read(rows, format, skip_footer=0).n_rows == 7


def test_a_last_row_that_only_resembles_totals_is_data():
    assert read([*ROWS, ["Total Recall", 1.5, 7]]).n_rows == 4
    assert read("a,b\n1,0\n2,0\n3,0\n").n_rows == 3


def test_a_ragged_footer_can_be_skipped():
    assert cells(read(CLEAN + "\n(3 rows)\n", skip_footer=1)) == CELLS


@grids
def test_a_file_without_a_header_is_noticed(format):
    says(refusal([["oak", 5.1, 3], *ROWS[1:]], format), "looks like data", "columns=")
    assert cells(read(ROWS[1:], format, columns="kind,mm,age")) == cells(read(ROWS))
    assert read(ROWS[1:], format, header=False).frame.columns[0] == "column_1"


@grids
def test_years_make_a_header(format):
    rows = [["land", 2019, 2020], ["a", 1.5, 7], ["b", 2.5, 3]]
    assert read(rows, format).frame.columns == ["land", "2019", "2020"]


@grids
def test_given_names_replace_an_evident_header(format):
    dataset = read(ROWS, format, columns="a,b,c")
    assert cells(dataset)["b"] == [1.5, 2.5, 4.5]
    says(dataset.warnings[0], "replace")


def test_a_header_among_the_data_is_refused():
    says(refusal("a,b\nx,y\na,b\nz,w\n"), "header comes again", "line 3")


@pytest.mark.parametrize("text", ["t\n7\n\n8\n\n", 't\n7\n""\n8'])
def test_an_empty_line_in_a_lone_column_is_a_missing_value(text):
    assert cells(read(text)) == {"t": [7, None, 8]}


@pytest.mark.parametrize("text", ["", "\n\n", "a,b\n", "a,b\n,\n"])
def test_a_file_without_data_is_refused(text):
    assert refusal(text) in ("The file is empty.", "The file has no rows of data.")


@pytest.mark.parametrize("before", [1, 60_000])
def test_bytes_that_are_not_utf8_are_refused_with_their_line(before):
    data = ("a,b\n" + "1,xyz\n" * before + "2,größe\n").encode("cp1252")
    says(refusal(data), f"Line {before + 2} ", "encoding")
    assert cells(read(data, encoding="cp1252"))["b"][-1] == "größe"


def test_utf16_needs_its_option():
    says(refusal(CLEAN.encode("utf-16")), "Line 1", "utf-16")
    assert cells(read(CLEAN.encode("utf-16"), encoding="utf-16")) == CELLS


@settings(max_examples=120, derandomize=True, database=None, deadline=None)
@given(
    st.lists(st.tuples(*[st.text('ab,;"\t \né', max_size=4)] * 2), min_size=1, max_size=4),
    st.sampled_from(",;\t"),
    st.sampled_from(["\n", "\r\n"]),
    st.sampled_from([csv.QUOTE_MINIMAL, csv.QUOTE_ALL]),
)
def test_whatever_a_csv_writer_writes_comes_back(rows, delimiter, line_end, quoting):
    file = io.StringIO()
    writer = csv.writer(file, delimiter=delimiter, lineterminator=line_end, quoting=quoting)
    writer.writerows([("n", "p", "q"), *((n, *row) for n, row in enumerate(rows))])
    dataset = read(file.getvalue(), spellings="keep")
    expected = [(n, *(cell.strip() or None for cell in row)) for n, row in enumerate(rows)]
    assert dataset.frame.rows() == expected


def test_a_name_that_would_select_other_columns_is_refused():
    says(refusal("^a.*$,ab\n1,2\n"), "Rename '^a.*$'")


@pytest.mark.parametrize("other", ['3,"x,y",z', ","])
def test_separators_elsewhere_do_not_hide_a_short_row(other):
    rows = ["a,b,c", *["1,x,z"] * 70, "2,x", other, "4,x,z"]
    says(refusal("\n".join(rows)), "Line 72 has 2 fields")


def test_a_skipped_line_may_end_in_a_lone_carriage_return():
    assert cells(read("title\ra,b\n1,2\n3,4\n", skip_rows=1)) == {"a": [1, 3], "b": [2, 4]}


def test_a_separator_that_ends_the_file_does_not_hide_a_short_row():
    says(refusal("a,b,c\n" + "1,2,x\n" * 300 + "5,6\n7,8,x,"), "Line 302")
