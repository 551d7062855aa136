"""Trees and AdaBoost on a raw table, through the service's encoder."""

import pytest

from tests.shared_data import data_file
from tests.support.api import predict, train, upload


@pytest.fixture(scope="module")
def titanic(client):
    return upload(client, data_file("tables/titanic.csv"))


@pytest.mark.parametrize("method", ["cart", "id3", "c45"])
def test_a_tree_does_not_learn_ticket_numbers_by_heart(client, titanic, method):
    algorithm = {"type": "decision_tree", "method": method}
    model = train(client, titanic, algorithm, target="Survived", validation={"folds": 5})
    assert model["metrics"]["validation"]["accuracy"] >= 0.78


def test_adaboost_encodes_the_columns_as_its_base_needs(client, titanic):
    algorithm = {"type": "adaboost", "n_estimators": 3, "estimator": {"type": "perceptron"}}
    model = train(client, titanic, algorithm, target="Survived", features=["Sex", "Age"])
    rows = [{"Sex": "female", "Age": None}, {"Sex": "male", "Age": 40}]
    assert predict(client, model, rows)["predictions"] == [1, 0]
