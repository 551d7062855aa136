"""A dataset's columns as a tagger's lists."""

import polars as pl

from service.pipelines.tagging.inputs import listed


def test_a_long_column_lists_each_text_as_one_object():
    cells = ["the", None, "", "Tromsø", "the "] * 20_000
    found = listed(pl.Series(cells))
    assert found == cells
    assert found[3] is found[8]


def test_a_long_column_of_gaps_lists_as_gaps():
    assert listed(pl.Series([None] * 100_000, dtype=pl.String)) == [None] * 100_000
