"""What the server draws, without a browser."""

import re
from html import unescape

import numpy as np
import polars as pl
import pytest

from service.training.spec import METHODS
from tests.support.api import fresh_name, job_on, ok, orchard, succeeded, train, upload

pytestmark = pytest.mark.sqlite_only

FRUIT = {"target": "fruit", "features": ["width", "height", "wood", "ripe", "picked"]}
#: For each method: a spec, and what its model's page must show.
SHOWN = {
    "perceptron": (FRUIT, ["Weights for fruit = pear", "Confusion matrix", "ROC curve"]),
    "knn": ({"target": "price"}, ["Units of distance", "Residuals", "RMSE"]),
    "naive_bayes": ({"target": "grade"}, ["wood = oak", "Calibration", "By class"]),
    "decision_tree": (FRUIT, ["The tree", "width ≤", "Importances"]),
    "logistic_regression": ({"target": "grade"}, ["Weights for grade = top", "Training curve"]),
    "maxent": (FRUIT, ["Weights for fruit = pear"]),
    "svm": (FRUIT, ["Support vectors"]),
    "adaboost": (FRUIT, ["The first members"]),
    "gbdt": (FRUIT, ["The first tree", "score for fruit = pear"]),
    "bernoulli_mixture": ({"features": ["wood", "ripe"]}, ["Probabilities", "wood=oak"]),
    "gmm": ({"features": ["width", "price"]}, ["Each ellipse", "How many components"]),
    "hmm": ({}, ["Transitions", "likeliest values of token"]),
    "crf": ({}, ["Transitions", "Span F1", "By kind of span"]),
}


def words(client, path, status=200):
    reply = client.get(path)
    assert reply.status_code == status, reply.text
    assert "default-src 'none'" in reply.headers["content-security-policy"]
    return " ".join(unescape(re.sub(r"<[^>]*>", "", reply.text)).split())


@pytest.fixture(scope="module")
def table(client):
    return upload(client, orchard())


@pytest.mark.parametrize("method", METHODS)
def test_a_models_page_has_the_views_that_suit_it(client, table, method):
    spec, expected = SHOWN.get(method, (FRUIT, []))
    sentences = "to O\nOslo B-CITY\n\nfrom O\nSan B-CITY\nJose I-CITY\n\n" * 10
    dataset = table if spec else upload(client, sentences, format="conll")
    page = words(client, f"/console/models/{train(client, dataset, method, **spec)['id']}")
    assert [view for view in (METHODS[method].title, *expected) if view not in page] == []


def test_a_search_shows_its_leaderboard_and_versions_show_how_they_differ(client, table):
    spec = FRUIT | {"name": fresh_name()}
    train(client, table, {"type": "logistic_regression", "C": 7}, validation=None, **spec)
    train(client, table, "logistic_regression", search={"params": {"C": [0.25, 4]}}, **spec)
    searched = words(client, f"/console/models/{spec['name']}")
    assert re.search(r"Leaderboard.*chosen.*Versions.*@1 Logistic regression C=7 –", searched)
    assert "was not validated" in words(client, f"/console/models/{spec['name']}@1")


def test_a_models_page_outlives_its_dataset(client):
    dataset = upload(client, orchard())
    model = train(client, dataset, "logistic_regression", **FRUIT)
    client.delete(f"/v1/datasets/{dataset}").raise_for_status()
    assert "Trained on" not in words(client, f"/console/models/{model['id']}")
    assert "Logistic regression, for fruit" in words(client, "/console/jobs")


def test_an_evaluations_page_shows_its_warnings(client):
    model = train(client, upload(client, orchard()), "naive_bayes", **FRUIT)
    other = upload(client, orchard().with_columns(wood=pl.lit("yew")))
    job = succeeded(job_on(client, model, "evaluate", dataset=other))
    page = words(client, f"/console/jobs/{job['id']}")
    assert "Confusion matrix" in page
    assert "'wood' has a category that the model does not know" in page


def test_the_columns_of_a_wide_table_come_in_pages(client):
    dataset = upload(client, {f"c{j}": np.arange(3.0) + j for j in range(2000)})
    last = words(client, f"/console/datasets/{dataset}?start=1960")
    assert "1961 to 2000 of 2000" in last
    assert last.count("mean") < 100


def test_following_the_pages_of_a_list_meets_each_item_once(client):
    made = {upload(client, "a,b\n1,2\n3,4\n", format="csv") for _ in range(30)}
    met, query = [], [""]
    while query:
        page = client.get(f"/console/datasets{query[0]}").text
        met += re.findall(r'href="/console/datasets/(\w+)"', page)
        query = re.findall(r'href="(\?cursor=\w+)"', page)
    assert made <= set(met)
    assert len(met) == len(set(met))


def test_the_catalogue_shows_every_method(client):
    page = words(client, "/console/methods")
    assert all(method.strategy in page and method.summary in page for method in METHODS.values())


@pytest.mark.parametrize(
    ("path", "status", "cause"),
    [
        ("/console/models/<b>", 404, "There is no model '<b>'"),
        ("/console/jobs/job_1", 404, "There is no job"),
        ("/console/nowhere", 404, "There is no page at /console/nowhere"),
        ("/console/models?cursor=1", 422, "cursor"),
    ],
)
def test_a_refusal_is_a_page_that_gives_the_cause(client, path, status, cause):
    assert cause in words(client, path, status)


def test_the_pages_are_no_part_of_the_schema(client):
    paths = ok(client.get("/openapi.json"))["paths"]
    assert not [path for path in paths if path == "/" or path.startswith("/console")]
