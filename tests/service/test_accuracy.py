"""With default settings, through HTTP, the table methods reach these figures on public data."""

from functools import cache

import pytest

from tests.shared_data import data_file
from tests.support.api import ok, predict, train, upload
from tests.support.public_splits import SPLITS

pytestmark = pytest.mark.sqlite_only


@pytest.fixture(scope="module")
def on_test_split(client):
    @cache
    def uploaded(data):
        training, test, target = SPLITS[data]()
        return upload(client, training), upload(client, test), target

    def metrics(data, method):
        training, test, target = uploaded(data)
        model = train(client, training, method, target=target, validation={"dataset": test})
        return model["metrics"]["validation"]

    return metrics


@pytest.mark.parametrize(
    ("data", "method", "least"),
    [
        ("adult", "gbdt", 0.870),
        ("adult", "svm", 0.857),
        ("adult", "logistic_regression", 0.850),
        ("adult", "maxent", 0.850),
        ("adult", "adaboost", 0.850),
        ("adult", "decision_tree", 0.855),
        ("adult", "perceptron", 0.845),
        ("adult", "knn", 0.830),
        ("letter", "gbdt", 0.960),
        ("letter", "knn", 0.944),
        ("letter", "svm", 0.940),
        ("sms", "naive_bayes", 0.980),
    ],
)
def test_defaults_reach_their_accuracy(on_test_split, data, method, least):
    assert on_test_split(data, method)["accuracy"] >= least


def test_gbdt_reaches_its_error_on_california_housing(on_test_split):
    assert on_test_split("housing", "gbdt")["rmse"] <= 46_500


def test_gmm_finds_the_likeliest_two_components_of_old_faithful(client):
    dataset = upload(client, data_file("tables/old-faithful.csv"))
    model = train(client, dataset, {"type": "gmm", "n_components": 2})
    rows = ok(client.get(f"/v1/datasets/{dataset}/rows?limit=1000"))["rows"]
    total = model["metrics"]["training"]["log_likelihood"]
    assert total >= -1130.3
    assert sum(predict(client, model, rows)["log_density"]) == pytest.approx(total)
