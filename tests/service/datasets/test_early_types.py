"""A large CSV is converted as it is read, and must come out as if it had been read as text."""

import polars as pl
import pytest

from service.datasets import store
from service.datasets.readers import delimited, early_types, regular_csv
from service.datasets.reading import read_file
from service.errors import Problem
from tests.service.datasets.files import column, read, refusal, says

INTEGERS, WORDS = [str(n - 5) for n in range(70)], ["oak", "elm", ""] * 24
LATE_CELLS = [
    *((INTEGERS, late) for late in ("7", "", "007", "0.5", "NA", "-", " 7", "+7", "9" * 20, "x")),
    *((WORDS, late) for late in ("ash", "Oak", " oak", '"a,b"', ' "a,b"', '""', "?", "7", " ")),
    *((["true", "FALSE"] * 35, late) for late in ("True", "", "NA", " true", "maybe", "1")),
    *((["NA", *INTEGERS], late) for late in ("NA", '"NA"', "na", "007", "-", "x")),
    *((["NA", "0.25"] * 35, late) for late in ("NA", "?", "None", "1e3", "x")),
    *((["NA", "true"] * 35, late) for late in ("NA", "x")),
    (["NA", *WORDS], "NA"),
    *(
        (["2024-01-31 09:30:00", "NA"] * 35, late)
        for late in ("", "2024-02-30 09:30:00", "2024-01-31 23:59:60", "2024-02-01", "-", "7")
    ),
    (["NA", "1,5", "2,5"] * 24, "3,5"),
    (["NA", "01/02/2024"] * 35, "31/01/2024"),
    (["see you at the old oak", "not for me to say"] * 35, " see you at the old oak"),
]


@pytest.fixture
def both_ways(monkeypatch):
    monkeypatch.setattr(early_types, "_SAMPLE_ROWS", 30)
    monkeypatch.setattr(regular_csv, "_BLOCK_BYTES", 300)
    monkeypatch.setattr(regular_csv, "_LEAST_ROWS", 0)

    def outcome(text, **options):
        try:
            dataset = read(text, **options)
        except Problem as problem:
            return str(problem)
        return dataset.frame.schema, dataset.frame.rows(), dataset.columns, dataset.warnings

    def outcomes(text, **options):
        monkeypatch.setattr(early_types, "_LARGE_BYTES", 0)
        early = outcome(text, **options)
        monkeypatch.undo()
        monkeypatch.setattr(early_types, "_plain_dtypes", lambda *_: {})
        return early, outcome(text, **options)

    return outcomes


@pytest.mark.parametrize(("values", "late"), LATE_CELLS)
def test_a_cell_beyond_the_sample_counts(both_ways, values, late):
    separator = ";" if "," in values[1] else ","
    early, as_text = both_ways("\n".join(map(separator.join, column([*values, late, values[1]]))))
    assert early == as_text


@pytest.mark.parametrize("last", [" , ", "x,side", "Total,left", "oak", "oak,", "oak,left,more"])
def test_an_odd_row_among_words_is_noticed(both_ways, last):
    early, as_text = both_ways("\n".join([*map(",".join, column(WORDS)), last]))
    assert early == as_text


@pytest.mark.parametrize("last", ["NA,NA", ",", "NA", "NA,"])
def test_a_row_of_spelled_gaps_is_no_empty_row(both_ways, last):
    early, as_text = both_ways("a,b\n" + "NA,0.5\n7,NA\n" * 35 + last + "\n1,0.5")
    assert early == as_text


@pytest.mark.parametrize("end", ["\n", "\r\n"])
@pytest.mark.parametrize("size", [1, 7, 20])
def test_blocks_end_between_rows(monkeypatch, size, end):
    monkeypatch.setattr(regular_csv, "_BLOCK_BYTES", size)
    monkeypatch.setattr(regular_csv, "_LEAST_ROWS", 0)
    monkeypatch.delattr(delimited, "_read_irregular")
    text = "n,note\n" + '1,"a\n\n""b"",\nc"\n\n\n2,\n' * 4
    note = 'a\n\n"b",\nc'.replace("\n", end)
    assert read(text.replace("\n", end)).frame.rows() == [(1, note), (2, None)] * 4
    says(refusal((text + "x,y").replace("\n", end), types="n:numeric"), "line 30")


def test_spellings_are_merged(both_ways):
    early, as_text = both_ways(column([*WORDS, "Oak"]), spellings="merge")
    assert early == as_text


@pytest.mark.parametrize("odd", [" to the old oak", "to the old oak\t", "to the cafe\u0301", " "])
def test_one_untidy_text_among_many_is_cleaned(odd):
    texts = [f"please call me at {n}" for n in range(10_000)]
    cleaned = odd.strip().replace("e\u0301", "é") or None
    assert read(column([*texts, odd])).frame["x"].to_list() == [*texts, cleaned]


@pytest.mark.sqlite_only
def test_a_large_upload_is_stored_and_profiled_as_it_was_read(service, tmp_path):
    n = pl.int_range(early_types._LARGE_BYTES // 40, eager=True)
    frame = pl.DataFrame(
        {"n": n, "town": "Llanfairpwllgwyngyllgogerych-" + (n % 50).cast(str)}
    ).with_columns(price=n % 9000 + 0.25, paid=n % 3 == 0, code="x" + (n % 7).cast(str))
    frame.write_csv(path := tmp_path / "large.csv")
    assert path.stat().st_size > early_types._LARGE_BYTES
    dataset_id = service.client.post("/v1/datasets", content=path.read_bytes()).json()["id"]
    loaded = store.load_dataset(service.db, dataset_id)
    assert (loaded.frame.schema, loaded.frame.equals(frame)) == (frame.schema, True)
    assert loaded.columns == read_file(path).columns
    assert loaded.column("town").distinct == 50
