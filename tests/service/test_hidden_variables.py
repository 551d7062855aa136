"""EM through the service: rows with no label, and tables with no target."""

import numpy as np
import pytest

from tests.shared_data import data_file
from tests.support.api import ok, predict, refusal, submit, train, upload

pytestmark = pytest.mark.sqlite_only


def test_naive_bayes_learns_from_rows_whose_target_is_missing(client):
    rng = np.random.default_rng(0)
    depth = np.concatenate([[1.0, 2.0, 3.0, 8.0, 9.0, 10.0], rng.normal([0, 11] * 200, 1.5)])
    dataset = upload(client, {"depth": depth, "bed": ["sand"] * 3 + ["rock"] * 3 + [None] * 400})
    model = train(client, dataset, "naive_bayes", target="bed", validation=None)
    learned = ok(client.get(f"/v1/models/{model['id']}/parameters"))
    means = dict(zip(learned["classes"], learned["features"]["depth"]["mean"], strict=True))
    assert means == pytest.approx({"sand": 0, "rock": 11}, abs=0.3)
    assert model["training"]["stop_reason"] == "converged"


@pytest.mark.parametrize("method", ["gmm", "bernoulli_mixture"])
def test_a_mixture_with_its_defaults_clusters_a_raw_table(client, method):
    dataset = upload(client, data_file("tables/titanic.csv"))
    model = train(client, dataset, method, exclude=["Name", "Ticket", "Cabin"])
    rows = ok(client.get(f"/v1/datasets/{dataset}/rows?limit=3"))["rows"]
    reply = predict(client, model, rows, explain=True)
    joint = np.log(np.max(reply["probabilities"], axis=1)) + reply["log_density"]
    assert [each["score"] for each in reply["explanations"]] == pytest.approx(joint)


def test_more_components_than_rows_are_refused_before_the_job_is_queued(client):
    dataset = upload(client, {"x": [1.5, 2.5, 4.0]})
    assert "4" in refusal(submit(client, dataset, {"type": "gmm", "n_components": 4}))
