import numpy as np
import polars as pl
import pytest

from tests.shared_data import data_file
from tests.support.api import (
    ORCHARD_FEATURES,
    job_on,
    ok,
    orchard,
    predict,
    refusal,
    submit,
    succeeded,
    train,
    upload,
)

sqlite_only = pytest.mark.sqlite_only
LOGISTIC = "logistic_regression"


@pytest.fixture(scope="module")
def table(client):
    return upload(client, orchard())


def warned(model, words):
    return any(words in warning for warning in model["warnings"])


def test_a_model_has_its_metrics_beside_a_baseline_and_every_parameter(client, table):
    model = train(
        client, table, {"type": LOGISTIC, "C": 2}, target="fruit", features=ORCHARD_FEATURES
    )
    metrics = model["metrics"]
    assert (model["task"], model["version"], model["dataset"]) == ("classification", 1, table)
    assert (model["algorithm"]["C"], model["algorithm"]["penalty"]) == (2, "l2")
    assert [f["type"] for f in model["features"]] == [
        "numeric", "numeric", "categorical", "boolean", "datetime", "text",
    ]  # fmt: skip
    assert metrics["validation"]["n_rows"] == 24
    assert metrics["validation"]["accuracy"] > metrics["baseline"]["accuracy"] + 0.1
    assert model["training"]["n_rows"] == 120
    assert model["training"]["stop_reason"] == "converged"
    assert next(iter(model["importances"])) == "width"


@sqlite_only
def test_folds_judge_every_row_once(client, table):
    model = train(
        client, table, "knn", target="price", features=["width", "wood"], validation={"folds": 4}
    )
    assert model["task"] == "regression"
    assert model["metrics"]["validation"]["n_rows"] == 120
    assert model["metrics"]["validation"]["rmse"] < model["metrics"]["baseline"]["rmse"]


@sqlite_only
def test_validating_on_a_dataset_and_evaluating_on_it_agree(client, table):
    other = upload(client, orchard(60, seed=1).write_csv())
    model = train(
        client,
        table,
        LOGISTIC,
        target="grade",
        features=ORCHARD_FEATURES,
        validation={"dataset": other},
    )
    result = succeeded(job_on(client, model, "evaluate", dataset=other))["result"]
    assert result["metrics"] == model["metrics"]["validation"]
    rows = orchard(60, seed=1).with_columns(pl.col("picked").cast(str))
    hits = (
        np.array(predict(client, model, rows.to_dicts())["predictions"]) == rows["grade"].to_numpy()
    )
    assert result["metrics"]["accuracy"] == pytest.approx(hits.mean())
    unlabelled = upload(client, orchard().drop("grade"))
    assert "no column 'grade'" in refusal(job_on(client, model, "evaluate", dataset=unlabelled))


@sqlite_only
def test_the_same_seed_gives_the_same_model_and_another_gives_another_split(client, table):
    spec = {"target": "fruit", "features": ORCHARD_FEATURES}
    first, again, other = (train(client, table, "gbdt", seed=s, **spec) for s in (1, 1, 2))
    assert first["metrics"] == again["metrics"] != other["metrics"]
    rows = first["example"]["rows"]
    assert (
        predict(client, first, rows)["probabilities"]
        == predict(client, again, rows)["probabilities"]
    )


@sqlite_only
def test_bookkeeping_is_left_out_and_a_leak_is_named(client):
    frame = orchard().select("width", "fruit", order_id=pl.int_range(120), farm=pl.lit("north"))
    frame = frame.with_columns(shelf=pl.col("fruit").replace({"apple": "A1", "pear": "B2"}))
    model = train(client, upload(client, frame), LOGISTIC, target="fruit")
    assert [feature["name"] for feature in model["features"]] == ["width", "shelf"]
    assert warned(model, "identifiers: 'order_id'")
    assert warned(model, "constants: 'farm'")
    assert warned(model, "'shelf' alone gives the target away")
    assert not warned(model, "'width' alone")


@sqlite_only
def test_data_too_small_to_split_trains_with_a_warning(client):
    dataset = upload(client, "x,y\n1700000001,1\n1700000002,2\n")
    model = train(client, dataset, {"type": "decision_tree", "alpha": 0}, target="y")
    assert model["metrics"]["validation"] is None
    assert warned(model, "too small to split")
    assert predict(client, model, [[1700000002], [1700000001]])["predictions"] == [2, 1]


@sqlite_only
def test_a_few_whole_numbers_are_classes_with_a_warning(client):
    dataset = upload(client, {"x": np.arange(30) / 7, "stars": np.arange(30) // 10})
    model = train(client, dataset, "knn", target="stars")
    assert (model["task"], model["classes"]) == ("classification", [0, 1, 2])
    assert warned(model, "taken as classes")
    assert train(client, dataset, "knn", target="stars", task="regression")["classes"] is None


@sqlite_only
def test_a_fit_that_never_returns_ends_at_its_time_limit_and_frees_the_worker(client):
    dataset = upload(client, "x,y\n900,a\n900,b\n901,a\n901,b\n")
    hard = {"type": "svm", "kernel": "poly", "degree": 9, "C": 1e9}
    job = ok(submit(client, dataset, hard, target="y", time_limit=2))
    assert job["status"] == "succeeded" or "time limit" in job["error"]
    assert train(client, dataset, LOGISTIC, target="y")["classes"] == ["a", "b"]


@sqlite_only
def test_the_catalogue_lists_what_suits_a_task_or_a_dataset(client, table):
    def types(**query):
        return [item["type"] for item in ok(client.get("/v1/algorithms", params=query))["items"]]

    assert len(types()) == 13
    assert types(task="tagging") == ["hmm", "crf"]
    assert types(dataset=table, target="price") == ["knn", "decision_tree", "gbdt"]
    assert "Did you mean" in refusal(client.get(f"/v1/algorithms?dataset={table}&target=prise"))
    method = ok(client.get("/v1/algorithms/svm"))
    assert (method["loss"], method["example"]["type"]) == ("hinge", "svm")
    assert method["parameters"]["properties"]["C"]["description"]


@sqlite_only
@pytest.mark.parametrize(
    ("name", "target", "least"),
    [
        ("titanic.csv", "Survived", 0.75),
        ("mushroom.csv.gz", "class", 0.99),
        ("credit-g.arff", "class", 0.68),
        ("heart_scale.libsvm", "label", 0.75),
        ("weather.nominal.arff", "play", 0.3),
    ],
)
def test_public_files_train_as_they_are(client, name, target, least):
    model = train(client, upload(client, data_file(f"tables/{name}")), LOGISTIC, target=target)
    assert model["metrics"]["validation"]["accuracy"] >= least
    assert not warned(model, "gives the target away")
    assert predict(client, model, model["example"]["rows"])["warnings"] == []
