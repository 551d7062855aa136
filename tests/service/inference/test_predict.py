import io
import json

import numpy as np
import polars as pl
import pytest

from service.errors import Invalid
from service.offline import load
from service.settings import Settings
from tests.support.api import job_on, ok, parquet, predict, refusal, succeeded, train, upload

pytestmark = pytest.mark.sqlite_only
LOGISTIC = "logistic_regression"


@pytest.fixture(scope="module")
def model(client):
    rng = np.random.default_rng(0)
    w, t = rng.normal(5, 2, (2, 60)).round(2)
    table = {"w": w, "t": t + 20, "wood": ["oak", "elm"] * 30, "y": np.where(w > t, "wide", "tall")}
    return train(client, upload(client, table), LOGISTIC, target="y")


def post(client, model, **request):
    return client.post(f"/v1/models/{model['id']}/predict", **request)


def test_keys_match_by_name_in_any_order_or_case_and_arrays_by_position(client, model):
    rows = [
        {"w": 1, "t": 29, "wood": "oak"},
        {"wood": "oak", "t": 29, "extra": [1], "w": 1},
        {" W ": "1", "T": 29.0, "Wood": " oak "},
        [1, 29, "oak"],
    ]
    reply = predict(client, model, rows)
    assert reply["model"] == {key: model[key] for key in ("id", "name", "version")}
    assert (reply["classes"], reply["predictions"]) == (["tall", "wide"], ["tall"] * 4)
    assert reply["probabilities"] == [reply["probabilities"][0]] * 4
    assert reply["warnings"] == []


def test_an_unseen_category_gets_an_answer_and_a_warning(client, model):
    reply = predict(client, model, [{"w": 9, "t": 21, "wood": "yew"}])
    assert reply["predictions"] == ["wide"]
    assert "'yew'" in reply["warnings"][0]


def test_an_evaluation_warns_of_an_unseen_category_too(client, model):
    other = upload(client, "w,t,wood,y\n9,21,yew,wide\n")
    job = succeeded(job_on(client, model, "evaluate", dataset=other))
    again = train(client, model["dataset"], LOGISTIC, target="y", validation={"dataset": other})
    assert "'yew'" in job["result"]["warnings"][0]
    assert "'yew'" in again["warnings"][-1]


@pytest.mark.parametrize(
    ("cell", "cause"), [(0, ""), (None, ""), ("1.5", ""), (True, "True"), (1e400, "inf")]
)
def test_many_rows_are_read_as_one_is(client, model, cell, cause, tmp_path):
    (path := tmp_path / "m").write_bytes(client.get(f"/v1/models/{model['id']}/artifact").content)
    offline, rows = load(path), [[2.5, 21, "oak"]] * 99 + [[cell, 22, "elm"]]
    if cause:
        with pytest.raises(Invalid, match=f"Row 100: Column 'w' has {cause}"):
            offline.predict(rows)
    else:
        alone = offline.predict(rows[-1:])["probabilities"]
        assert offline.predict(rows)["probabilities"][-1:] == alone


def test_a_gap_that_training_never_saw_is_the_mean_with_a_warning(client, model):
    dataset = ok(client.get(f"/v1/datasets/{model['dataset']}"))
    reply = predict(client, model, [[5, None, "oak"], [5, dataset["columns"][1]["mean"], "oak"]])
    assert reply["probabilities"][0] == pytest.approx(reply["probabilities"][1])
    assert "'t' is missing in 1 row" in reply["warnings"][0]


@pytest.mark.parametrize(
    ("body", "cause"),
    [
        ({"rows": [{"w": 1, "T2": 31, "wood": "oak"}]}, "Row 1 lacks the feature 't'"),
        ({"rows": [[1, 2, "oak"], [1, 2]]}, "Row 2 has 2 values"),
        ({"rows": [[1, 2, "oak"], [1, "warm", "oak"]]}, "Row 2: Column 't' has 'warm'"),
        ({"rows": [[True, 2, "oak"]]}, "Column 'w' has True"),
        ({"rows": [[1, 2, ["oak"]]]}, "not a single value"),
        ({"rows": ["abc"]}, "must be an object"),
        ({"row": []}, "Did you mean 'rows'?"),
        ({"w": 1, "t": 2, "wood": "oak"}, "must look like"),
    ],
)
def test_a_wrong_request_names_its_fault(client, model, body, cause):
    assert cause in refusal(post(client, model, json=body))


@pytest.mark.parametrize("text", ["w,t\n1,2\n", "a,b,c\n1,2,oak\n", "1,2,oak\n3,4,elm\n"])
def test_a_file_without_the_features_is_refused(client, model, text):
    assert "'wood'. Give every feature" in refusal(post(client, model, content=text))


def test_extreme_numbers_never_give_nan(client, model):
    reply = post(client, model, json={"rows": [[1.7e308, -1.7e308, "oak"]]})
    assert "too large" in reply.text or ok(reply)["probabilities"] == [[0, 1]]


def test_no_rows_get_no_predictions(client, model):
    assert predict(client, model, [])["predictions"] == []


def test_too_many_rows_are_refused_with_the_way_round(client, model):
    rows = [0] * (Settings().max_request_rows + 1)
    assert "batch-predict" in refusal(post(client, model, json={"rows": rows}), 413)


def test_the_wrong_route_names_the_right_one(client, model):
    reply = client.post(f"/v1/models/{model['id']}/tag-sequence", json={"texts": ["a"]})
    assert "/predict" in refusal(reply)
    tagger = train(client, upload(client, "Dogs\tN\nbark\tV\n", format="conll"), "hmm")
    assert "/tag-sequence" in refusal(post(client, tagger, json={"rows": [[1]]}))


def test_contributions_are_by_column_and_sum_to_the_score(client, model):
    reply = predict(client, model, [[6, 24, "elm"]], explain=True)
    [reasons], [[tall, wide]] = reply["explanations"], reply["probabilities"]
    assert reasons["contributions"].keys() == {"w", "t", "wood"}
    assert reasons["base"] + sum(reasons["contributions"].values()) == pytest.approx(
        reasons["score"]
    )
    assert reasons["score"] == pytest.approx(np.log(wide / tall))


def test_parameters_are_in_the_users_units(client, model):
    [plane] = ok(client.get(f"/v1/models/{model['id']}/parameters"))["hyperplanes"]
    weights = plane["weights"]
    score = plane["intercept"] + 6 * weights["w"] + 24 * weights["t"] + weights["wood=elm"]
    [[tall, wide]] = predict(client, model, [[6, 24, "elm"]])["probabilities"]
    assert score == pytest.approx(np.log(wide / tall))


def test_every_route_reads_a_cell_alike(client):
    table = "code,y\n" + "7,a\n7,a\n7b,b\n,b\n7,b\n,a\n7b,b\n" * 3
    model = train(client, upload(client, table), LOGISTIC, target="y")
    [expected] = predict(client, model, [{"code": "7"}])["probabilities"]
    assert expected != predict(client, model, [{"code": "8"}])["probabilities"][0]
    for request in (
        {"json": {"rows": [{"code": 7}]}},
        {"json": [{"code": 7.0}]},
        {"content": "code\n7\n"},
        {"content": "\ufeffcode;other\r\n7;x\r\n", "headers": {"content-type": "text/csv"}},
        {"content": '{"code": 7}\n', "params": {"format": "jsonl"}},
        {"content": parquet(pl.DataFrame({"code": [7]}))},
    ):
        assert ok(post(client, model, **request))["probabilities"] == [expected], request
    tensor = {"name": "code", "shape": [1], "datatype": "FP64", "data": [7.0]}
    v2 = ok(client.post(f"/v2/models/{model['id']}/infer", json={"inputs": [tensor]}))
    assert v2["outputs"][1]["data"] == expected
    job = succeeded(
        job_on(client, model, "batch-predict", dataset=upload(client, "code\n7\n"), format="jsonl")
    )
    row = json.loads(client.get(f"/v1/jobs/{job['id']}/result").text)
    assert [row["probability_a"], row["probability_b"]] == expected


@pytest.mark.parametrize("file_format", ["csv", "jsonl", "parquet"])
def test_a_batch_job_answers_every_row_in_order(client, model, file_format):
    n = 40_000  # more than one batch
    table = pl.DataFrame({"id": range(n), "w": np.arange(n) % 11, "t": 25, "wood": "yew", "row": 1})
    job = succeeded(
        job_on(client, model, "batch-predict", dataset=upload(client, table), format=file_format)
    )
    read = {"csv": pl.read_csv, "jsonl": pl.read_ndjson, "parquet": pl.read_parquet}[file_format]
    result = read(io.BytesIO(client.get(f"/v1/jobs/{job['id']}/result").content))
    assert result["row"].to_list() == result["id"].to_list() == list(range(n))
    assert result["input_row"].sum() == n
    expected = predict(client, model, table[-11:].to_dicts())
    assert result["prediction"][-11:].to_list() == expected["predictions"]
    assert result["probability_wide"][-11:].to_list() == [p[1] for p in expected["probabilities"]]
    assert "40,000 rows: 'yew'" in job["result"]["warnings"][0]


def test_text_stays_text_in_a_batch_jobs_csv(client):
    dataset = upload(client, {"=x": [-1.5, -2.5, 3.5, 4.5], "y": ["=1+1", "=1+1", "@猫", "@猫"]})
    model = train(client, dataset, LOGISTIC, target="y")
    job = succeeded(job_on(client, model, "batch-predict", dataset=dataset, keep=["=x"]))
    lines = client.get(f"/v1/jobs/{job['id']}/result").content.decode().splitlines()
    assert lines[0] == "\ufeffrow,'=x,prediction,probability_=1+1,probability_@猫"
    assert lines[1].startswith("0,-1.5,'=1+1,")
    assert lines[4].startswith("3,4.5,'@猫,")
