from datetime import datetime

import pytest

from tests.service.datasets.files import TABLE_FORMATS, cells, column, read, refusal, says

every_format = pytest.mark.parametrize("format", TABLE_FORMATS)
HUNDRED = [f"{n * 1.5}" for n in range(100)]


def typed(values, format="csv", **options):
    dataset = read(column(values), format, **options)
    return dataset.column("x").type, cells(dataset)["x"]


@every_format
def test_a_code_that_looks_like_missing_is_a_category(format):
    found = typed(["NA", "EU", "", "null", "None"], format)
    assert found == ("categorical", ["NA", "EU", None, "null", "None"])


@every_format
def test_the_usual_markers_are_missing_among_numbers(format):
    found = typed([1.5, "NA", "n/a", "?", "", 4], format)
    assert found == ("numeric", [1.5, None, None, None, None, 4])


@every_format
def test_codes_keep_their_zeros(format):
    assert typed(["042", "42", "0042"], format) == ("categorical", ["042", "42", "0042"])


@pytest.mark.parametrize("format", ["csv", "json"])
def test_long_integers_keep_every_digit(format):
    assert typed([2**62 + 1, None, 7], format) == ("numeric", [2**62 + 1, None, 7])
    assert typed([10**22 + 1, 7], format) == ("categorical", [str(10**22 + 1), "7"])


@pytest.mark.parametrize(
    ("format", "place"),
    [
        ("csv", "line 101"),
        ("xlsx", "row 101"),
        ("json", "record 100, line 101"),
        ("jsonl", "line 100"),
        ("parquet", "row 100"),
    ],
)
def test_one_bad_cell_among_numbers_is_named(format, place):
    values = [*(n * 1.5 for n in range(99)), "about 12"]
    says(refusal(column(values), format), "'about 12'", place, "missing=", "types=x:categorical")
    assert typed(values, format, missing="about 12") == ("numeric", [*values[:99], None])


@pytest.mark.parametrize("bad", ["#DIV/0!", "(3.5)", "3.5-", "12kg", "1O"])
@pytest.mark.parametrize("good", [HUNDRED, ["1", "2", "3"] * 33])
def test_other_strays_among_numbers_are_named_too(good, bad):
    says(refusal(column([*good, bad])), repr(bad), f"line {len(good) + 2}")


def test_the_whole_column_decides_its_type():
    assert typed([*range(30_000), 0.5])[1][-2:] == [29_999, 0.5]
    assert typed([*range(30_000), "007"])[0] == "categorical"
    assert "line 30002" in refusal(column([*(n + 0.5 for n in range(30_000)), "soon"]))


@pytest.mark.parametrize(
    "values",
    [
        ["7", "7b", ""],
        ["0", "1", "2", "3+"] * 10,
        [*map(str, range(100, 170)), *(f"PC {n}" for n in range(30))],
        [*map(str, range(100, 500)), *(f"C{n}" for n in range(5))],
    ],
)
def test_numbers_among_codes_are_categories_with_a_warning(values):
    dataset = read(column(values))
    assert cells(dataset)["x"] == [value or None for value in values]
    says(dataset.warnings[0], "mixes numbers", "line ")


@every_format
def test_thousands_or_decimals_are_never_guessed(format):
    values = ["1,234", "2,500"]
    says(refusal(column(values), format), "'1,234'", "decimal=")
    assert typed(values, format, decimal=".") == ("numeric", [1234, 2500])
    assert typed(values, format, decimal=",") == ("numeric", [1.234, 2.5])


@pytest.mark.parametrize(
    ("values", "numbers"),
    [
        (["1,234", "0,5"], [1.234, 0.5]),
        (["1,234", "2.5"], [1234, 2.5]),
        (["1.234", "1.234,5"], [1234, 1234.5]),
        (["1.234", "2.500"], [1.234, 2.5]),
        (["1\u00a0234,5", "−2"], [1234.5, -2]),
        (["$1,200.50", "-$3.25"], [1200.5, -3.25]),
        (["12.5 kg", "3 kg", ""], [12.5, 3, None]),
        (["12,5 %", "3 %"], [12.5, 3]),
    ],
)
def test_one_plain_cell_settles_how_a_column_writes_numbers(values, numbers):
    assert typed(values) == ("numeric", numbers)


def test_a_decimal_comma_elsewhere_casts_doubt_on_a_point():
    text = "price;count\n12,5;1.200\n3,25;7\n"
    says(refusal(text), "'1.200' (line 2)", "decimal=")
    assert cells(read(text, decimal=",")) == {"price": [12.5, 3.25], "count": [1200, 7]}


def test_two_decimal_marks_in_a_column_are_refused():
    says(refusal(column(["1.5", "2,5", "3.5"])), "'2,5' (line 3)", "'1.5' (line 2)")


def test_a_few_amounts_that_recur_stay_as_written():
    assert typed(["36 months", "60 months"] * 3) == ("categorical", ["36 months", "60 months"] * 3)


def test_a_gap_that_may_mean_zero_is_mentioned():
    says(read(column([1, 2, "none"])).warnings[0], "'none' (line 4)", "missing")


@pytest.mark.parametrize(
    "values",
    [
        ["2024-01-31", "2024-02-01"],
        ["31/01/2024", "01/02/2024"],
        ["1/31/24", "2/1/24"],
        ["31.01.2024", "01.02.2024"],
        ["2024/01/31", "2024/02/01"],
        ["31 Jan 2024", "February 1, 2024"],
        ["2024-01-31T01:00:00+01:00", "2024-01-31T19:00:00-05:00"],
        ["2024-01-31 00:00:00.000", "2024-02-01T00:00:00Z"],
    ],
)
def test_dates_are_read_in_their_usual_forms(values):
    assert typed([*values, "NA"]) == (
        "datetime",
        [datetime(2024, 1, 31), datetime(2024, 2, 1), None],
    )


@every_format
def test_day_or_month_first_is_never_guessed(format):
    values = ["01/02/2024", "03/04/2024"]
    says(refusal(column(values), format), "'01/02/2024'", "date_order=")
    assert typed(values, format, date_order="month_first")[1][0] == datetime(2024, 1, 2)


def test_faults_among_dates_are_named():
    says(refusal(column(["31/01/2024", "01/31/2024"])), "line 2", "line 3")
    says(refusal(column(["2024-01-01", "2024-01-02", "2024-02-30"])), "'2024-02-30' (line 4)")


@every_format
def test_truth_values_are_booleans(format):
    assert typed([True, False, None], format) == ("boolean", [True, False, None])
    assert typed(["yes", "no"], format) == ("categorical", ["yes", "no"])


@pytest.mark.parametrize("format", ["json", "parquet"])
def test_labels_that_were_sent_as_strings_stay_strings(format):
    assert typed(["10", "20"] * 2, format) == ("categorical", ["10", "20"] * 2)
    assert typed(["true", "false"], format) == ("categorical", ["true", "false"])
    assert typed(HUNDRED, format)[0] == "numeric"


@every_format
def test_outer_spaces_and_unicode_form_make_no_new_category(format):
    assert typed(["café", " cafe\u0301", "café\u00a0"], format)[1] == ["café"] * 3


@every_format
def test_categories_that_differ_only_in_case_are_questioned(format):
    values = ["Oak", "Elm", "oak", "Oak"]
    says(refusal(column(values), format), "'oak'", "'Oak'", "spellings=merge", "spellings=keep")
    assert typed(values, format, spellings="merge")[1] == ["Oak", "Elm", "Oak", "Oak"]
    assert typed(values, format, spellings="keep")[1] == values


def test_case_is_kept_with_a_warning_where_it_is_likely_to_matter():
    for values in (["a", "A"], [*(f"k{n}x" for n in range(300)), "K7x"]):
        dataset = read(column(values))
        assert cells(dataset)["x"] == values
        says(dataset.warnings[0], "spellings=merge")


@pytest.mark.parametrize(
    ("code", "twin"), [("k{}x", "k7x."), ("K{}X", "K7X."), ("K{}X", "K7x"), ("k{}x", "k7\uff58")]
)
def test_a_second_spelling_is_found_among_many_codes(code, twin):
    codes = [code.format(n) for n in range(300)]
    assert not read(column(codes)).warnings
    says(read(column([*codes, twin])).warnings[0], twin, "spellings=merge")


def test_prose_is_text_and_long_category_names_are_not():
    assert typed([f"please call me at {n} tonight" for n in range(9)])[0] == "text"
    assert typed([f"今天的天气非常好我们去{n}号公园" for n in range(9)])[0] == "text"
    assert typed(["less than one hour", "near the bay"] * 9)[0] == "categorical"


@every_format
def test_options_override_what_was_found(format):
    assert typed([2134, 10001], format, types="X:categorical") == ("categorical", ["2134", "10001"])
    assert typed(["042", "7"], format, types="x:numeric") == ("numeric", [42, 7])
    assert typed([-999, 5.5], format, missing="?,-999") == ("numeric", [None, 5.5])
    assert typed(["?", "a"], format, missing="?") == ("categorical", [None, "a"])
    assert read(column([1, 2]), format, drop="side").frame.columns == ["x"]


def test_an_option_that_names_no_column_is_refused():
    says(refusal("zip,y\n1,2\n", types="zipp:text"), "'zipp'", "Did you mean 'zip'")


def test_faults_in_several_columns_are_told_at_once():
    says(refusal('a,b\n"1,234",01/02/2024\n'), "decimal=", "date_order=")


@pytest.mark.parametrize("values", [[*HUNDRED, "-inf"], [*range(100), "-inf"]])
def test_an_infinity_is_refused_unless_it_is_declared_missing(values):
    says(refusal(column(values)), "line 102", "missing=-inf")
    assert typed(values, missing="-inf")[1][-1] is None


def test_json_numbers_with_strings_for_gaps_stay_numbers():
    assert typed([1, 2, "NA", ""] * 3, "json") == ("numeric", [1, 2, None, None] * 3)
    assert typed([True, False, ""], "json") == ("boolean", [True, False, None])
