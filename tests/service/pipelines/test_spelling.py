"""A second dataset is typed on its own, and must still be read as the training set was."""

import pytest

from service.errors import Invalid
from tests.support.pipelines import dataset_of, trained


def table(codes):
    return "code,y\n" + "".join(f"{code},{code or 'gap'}\n" for code in codes)


def pipeline_for(codes):
    return trained(table(codes * 2), "logistic_regression", target="y", validation=None).pipeline


@pytest.mark.parametrize(
    ("known", "given"),
    [
        (["5%", "10%", "some", "none at all"], ["5%", "10%"]),
        (["1.10", "1.2", "beta", "rc"], ["1.10", "1.2"]),
        (["01/22/2024", "never", "soon"], ["01/22/2024"]),
        (["042", "42", "7"], ["42", "7"]),
        (["TRUE", "FALSE", "maybe", "unsure"], ["TRUE", "FALSE"]),
    ],
)
def test_codes_that_a_dataset_took_for_something_else_are_found_again(known, given):
    pipeline, data, warnings = pipeline_for(known), dataset_of(table(given)), []
    assert data.column("code").type != "categorical"
    [answers] = pipeline.annotate(iter([data]), warnings)
    assert (answers["prediction"].to_list(), warnings) == (given, [])
    assert pipeline.evaluate(data).metrics()["accuracy"] == 1


def test_gaps_and_unseen_codes_stay_what_they_are():
    pipeline, warnings = pipeline_for(["7", "7b", "7c", ""]), []
    [answers] = pipeline.annotate(iter([dataset_of(table(["7", "", "8"]))]), warnings)
    assert answers["prediction"].to_list()[:2] == ["7", "gap"]
    assert "in 1 row: '8'" in warnings[0]


@pytest.mark.parametrize("given", [["1.10", "1.1"], ["NA", "1"], ["+1", "1"]])
def test_codes_that_a_dataset_merged_are_refused_until_it_keeps_them(given):
    pipeline = pipeline_for([*given, "beta", "rc"])
    with pytest.raises(Invalid, match="types=code:categorical"):
        list(pipeline.annotate(iter([dataset_of(table(given))]), []))
    kept = dataset_of(table(given), types="code:categorical")
    [answers] = pipeline.annotate(iter([kept]), [])
    assert answers["prediction"].to_list() == given
