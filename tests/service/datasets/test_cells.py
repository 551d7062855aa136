import unicodedata
from datetime import datetime

import polars as pl
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from service.datasets import dates
from service.datasets.cells import CellRule, cell_parser, conform
from service.datasets.cleaning import clean, clean_all
from service.datasets.dates import EPOCH
from service.datasets.names import match_names
from service.errors import Invalid

NUMBER, MOMENT = CellRule(type="numeric"), CellRule(type="datetime")
CATEGORY, TRUTH = CellRule(type="categorical"), CellRule(type="boolean")


@pytest.mark.parametrize(
    ("rule", "value", "cell"),
    [
        (NUMBER, " 1.5e3 ", 1500),
        (NUMBER, "−１２.５", -12.5),
        (NUMBER, "1 234,5", 1234.5),
        (NUMBER, "1,234,567", 1234567),
        (NUMBER, "1.234", 1.234),
        (NUMBER, "n/a", None),
        (NUMBER, float("nan"), None),
        (CellRule(type="numeric", decimal=","), "1.234", 1234),
        (CellRule(type="numeric", decimal=","), 1.234, 1.234),
        (CellRule(type="numeric", unit="$"), "-$5.50", -5.5),
        (CellRule(type="numeric", missing=("-999",)), -999.0, None),
        (TRUTH, "FALSE", False),
        (TRUTH, 1, True),
        (MOMENT, "1970-01-02", 86_400),
        (MOMENT, "1970-01-01T02:00:00+01:00", 3600),
        (MOMENT, "2 Jan 1970 12:00 AM", 86_400),
        (CellRule(type="datetime", date_order="month_first"), "1/2/70", 86_400),
        (CATEGORY, " cafe\u0301\u00a0", "café"),
        (CATEGORY, "NA", "NA"),
        (CATEGORY, " ", None),
        (CellRule(type="categorical", exact=True), " e\u0301", " e\u0301"),
    ],
)
def test_a_value_is_read_by_its_rule(rule, value, cell):
    assert cell_parser("x", rule)(value) == cell


@pytest.mark.parametrize(
    ("rule", "value", "hint"),
    [
        (NUMBER, "about 12", "not a number"),
        (NUMBER, "10²", "not a number"),
        (NUMBER, "1_000", "not a number"),
        (NUMBER, True, "not a number"),
        (NUMBER, 10**400, "not a number"),
        (NUMBER, "1e999", "finite"),
        (NUMBER, "1,234", "decimal="),
        (MOMENT, "01/02/2024", "date_order="),
        (MOMENT, "2024-02-30", "not a date"),
        (MOMENT, 45296, "not a date"),
        (TRUTH, 2, "neither"),
        (CATEGORY, ["a"], "single value"),
    ],
)
def test_an_unreadable_value_is_refused_with_its_column(rule, value, hint):
    with pytest.raises(Invalid, match=f"Column 'depth' has .*{hint}"):
        cell_parser("depth", rule)(value)


@pytest.mark.parametrize(
    ("known", "value", "category"),
    [
        (["7", "7b"], 7, "7"),
        (["7", "7b"], 7.0, "7"),
        (["7", "7b"], "7.0", "7"),
        (["1.50", "none"], 1.5, "1.50"),
        (["042", "42", "0042"], 42, "42"),
        (["02134"], 2134, "02134"),
        (["42"], "042", "042"),
        (["True", "maybe"], True, "True"),
        (["2024-01-05", "soon"], datetime(2024, 1, 5), "2024-01-05"),
        (["oak"], "Oak", "Oak"),
    ],
)
def test_a_value_finds_the_known_category_that_it_means(known, value, category):
    assert cell_parser("x", CATEGORY, known)(value) == category
    assert conform(pl.Series("x", [value]), CATEGORY, known).to_list() == [category]


def test_merged_spellings_stay_merged_at_predict_time():
    rule = CellRule(type="categorical", merge=True)
    assert conform(pl.Series(["OAK.", "yew"]), rule, ["Oak"]).to_list() == ["Oak", "yew"]


def test_a_fault_in_a_column_names_its_first_row():
    with pytest.raises(Invalid, match=r"'b' \(row 3\)"):
        conform(pl.Series("x", ["1", "NA", "b", "a", "b"]), NUMBER)


@pytest.mark.parametrize(
    "layout",
    [
        "{y}-{m:02}-{d:02}T{h:02}:05:{s:02}.25-03:30",
        "{y}.{m}.{d} {h}:05:{s:02} +0100",
        "{y}/{m:02}/{d:02} {h:02}:{s:02}:07.1234567Z",
        "{m}/{d}/{y} {h}:{s:02} PM",
        "{m:02}/{d:02}/{short:02} {h:02}:05 UTC",
        "{d}-{name:.3}-{short:02}",
        "{name} {d}, {y}, {h}:05AM+02",
        "{d}.{m}.{y}",
    ],
)
def test_a_column_of_dates_is_read_as_its_cells_are(layout):
    names = ("January", "FEBRUARY", "may", "Sept", "Never")
    texts = [
        layout.format(y=y, short=y % 100, m=m, name=names[m % 5], d=d, h=h, s=s)
        for y in (2024, 1969, 1968, 1900)
        for m in (1, 2, 12, 13, 0, 4)
        for d in (1, 11, 29, 31, 0)
        for h, s in ((1, 0), (12, 59), (0, 0), (13, 0), (24, 0), (11, 60))
    ]
    expected = [dates.read_date(text, "month_first") for text in texts]
    assert dates.read_dates(pl.Series(texts), "month_first").to_list() == expected
    assert dates.in_first_layout(pl.Series(texts), "month_first").count() > 20


def test_a_column_is_cleaned_as_its_cells_are():
    letters = map(chr, (*range(0xD800), *range(0xE000, 0x10000), *range(0x1F000, 0x1FB00)))
    texts = [f"e{letter}" for letter in letters if unicodedata.category(letter) != "Cn"]
    assert clean_all(pl.Series(texts)).to_list() == list(map(clean, texts))


def test_narrow_floats_keep_their_decimal_value():
    assert conform(pl.Series([0.1], dtype=pl.Float32), NUMBER).to_list() == [0.1]


def test_names_match_loosely_only_where_that_is_unambiguous():
    assert match_names(["Age", "größe"], [" age", "GRO\u0308SSE"]) == {
        "Age": " age",
        "größe": "GRO\u0308SSE",
    }
    assert match_names(["t", "T"], ["T"]) == {"T": "T"}
    assert match_names(["age"], ["Age", "AGE"]) == {}
    assert match_names(["Age", "AGE"], ["age"]) == {}


RULES = st.sampled_from(
    [
        *(NUMBER, MOMENT, CATEGORY, TRUTH),
        CellRule(type="numeric", decimal=",", missing=("-9", "x")),
        CellRule(type="numeric", decimal=".", unit="kg"),
        CellRule(type="datetime", date_order="month_first", missing=("1900-01-01",)),
        CellRule(type="datetime", date_order="day_first"),
        CellRule(type="categorical", merge=True, missing=("?",)),
        CellRule(type="text"),
    ]
)
TEXTS = st.one_of(
    st.text("0123456789.,-+e −", max_size=7),
    st.from_regex(r" ?-?[0-9]{1,3}([., ][0-9]{3})?([.,][0-9]{1,2})?( ?kg)?", fullmatch=True),
    st.from_regex(
        r"(20|00)24-[01][0-9]-[0-3]1([T ][0-2]4:[056]0(:[056]0(\.5)?(Z|[+-]01:00)?)?)?",
        fullmatch=True,
    ),
    st.from_regex(r"[01][0-4][/.][01][0-4][/.](20)?24", fullmatch=True),
    st.sampled_from(
        ["", "NA", "?", "x", "-9", "inf", "NaN", "TRUE", "oak ", "e\u0301", "1900-01-01"]
    ),
)
COLUMNS = st.one_of(
    *(
        st.lists(st.none() | values, min_size=1, max_size=3)
        for values in (TEXTS, TEXTS, TEXTS, st.integers(-10, 50), st.floats(), st.booleans())
    )
)


@settings(max_examples=500, derandomize=True, database=None, deadline=None)
@given(RULES, COLUMNS, st.sampled_from([(), ("7", "042", "Oak", "True", "1.50", "é")]))
def test_a_column_is_read_as_its_cells_are_one_by_one(rule, values, known):
    series = pl.Series("x", values)
    try:
        expected = list(map(cell_parser("x", rule, known), values))
    except Invalid:
        with pytest.raises(Invalid):
            conform(series, rule, known)
        return
    found = conform(series, rule, known).to_list()
    if rule.type == "datetime":
        found = [moment and (moment - EPOCH).total_seconds() for moment in found]
    assert found == expected
