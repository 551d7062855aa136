"""A spec that cannot work is refused before it is queued, with its cause."""

import pytest

from tests.shared_data import data_file
from tests.support.api import job_on, ok, orchard, refusal, submit, train, upload

pytestmark = pytest.mark.sqlite_only


@pytest.fixture(scope="module")
def table(client):
    return upload(client, orchard().with_columns(farm=1, debt=-1.5))


@pytest.mark.parametrize(
    ("algorithm", "spec", "cause"),
    [
        ("gbdt", {"target": "fruits"}, "no column 'fruits'. Did you mean 'fruit'?"),
        ("gbdt", {}, "Name the column to predict"),
        ("gbdt", {"target": "farm"}, "only one class, 1"),
        ("gbdt", {"target": "picked"}, "is datetime"),
        ("gbdt", {"target": "fruit", "task": "regression"}, "is categorical"),
        ("gbdt", {"target": "fruit", "features": ["widht"]}, "Did you mean 'width'?"),
        ("gbdt", {"target": "fruit", "features": ["fruit"]}, "cannot be a feature"),
        ("gbdt", {"target": "fruit", "features": ["wood"], "exclude": ["ripe"]}, "not both"),
        ("gbdt", {"target": "fruit", "weights": "debt"}, "none missing or negative"),
        ("gbdt", {"target": "fruit", "weights": "height"}, "none missing or negative"),
        ("gbdt", {"traget": "fruit"}, "Did you mean 'target'?"),
        ("gbdt", {"target": "fruit", "validation": {"holdout": 0.2, "folds": 3}}, "exactly one"),
        ("gbdt", {"target": "fruit", "name": "a@b"}, "use letters, digits"),
        ("gbtd", {"target": "fruit"}, "Did you mean 'gbdt'?"),
        ({"type": "gbdt", "learning_rat": 1}, {"target": "fruit"}, "Did you mean 'learning_rate'?"),
        ({"type": "gbdt", "learning_rate": -1}, {"target": "fruit"}, "greater than 0"),
        ({"type": "gbdt", "loss": "huber"}, {"target": "fruit"}, "loss='huber'"),
        ({"type": "gmm", "n_components": 121}, {}, "needs 121 rows"),
        (
            {"type": "gmm", "means_init": [[1, 2]]},
            {"features": ["width"]},
            "each feature ('width')",
        ),
        (
            {"type": "naive_bayes", "numbers": "multinomial"},
            {"target": "fruit", "features": ["debt"]},
            "'debt' can be negative",
        ),
        ("svm", {"target": "fruit", "search": {"metric": "log_loss"}}, "needs probabilities"),
        ({"type": "gmm", "means_init": [1, 2]}, {"features": ["width", "price"]}, "one has 1"),
        ("svm", {"target": "price"}, "To predict a quantity"),
        ("svm", {"target": "price", "task": "regression"}, "cannot do regression"),
        ("gmm", {"target": "fruit"}, "takes no 'target'"),
        ("crf", {"target": "fruit"}, "Tagging needs sequences"),
        ({"type": "auto", "methods": ["gmm"]}, {"target": "fruit"}, "cannot do classification"),
        ("auto", {"target": "fruit", "search": {}}, "tunes one method"),
        ("svm", {"target": "fruit", "search": {"params": {"gama": [1]}}}, "Did you mean 'gamma'?"),
        ("svm", {"target": "fruit", "search": {"params": {"C": [1, -1]}}}, "C=-1"),
        (
            "svm",
            {"target": "fruit", "search": {"metric": "rmse"}},
            "not a metric of classification",
        ),
    ],
)
def test_a_wrong_spec_is_refused_and_leaves_no_job(client, table, algorithm, spec, cause):
    newest = ok(client.get("/v1/jobs?limit=1"))["items"]
    assert cause in refusal(submit(client, table, algorithm, **spec))
    assert ok(client.get("/v1/jobs?limit=1"))["items"] == newest


def test_an_unknown_dataset_is_not_found(client):
    assert "no dataset 'ds_0'" in refusal(submit(client, "ds_0", "gbdt", target="y"), 404)


def test_a_table_method_is_refused_for_sequences(client):
    dataset = upload(client, "Dogs\tN\nbark\tV\n", format="conll")
    assert "'hmm', 'crf'" in refusal(submit(client, dataset, "gbdt"))


def test_a_validation_set_must_have_the_features(client, table):
    other = upload(client, orchard().drop("wood"))
    reply = submit(client, table, "gbdt", target="fruit", validation={"dataset": other})
    assert "lacks the feature 'wood'" in refusal(reply)


def test_cells_that_the_model_cannot_read_are_refused_before_any_job(client):
    training = upload(client, "x,code,y\n1,1.10,0.5\n2,1.1,1.5\n3,beta,2.5\n4,rc,3.5\n")
    model = train(client, training, "knn", target="y")
    for row, cause, routes in (
        ("wide,rc,0.5", "Column 'x' has 'wide'", ["evaluate", "batch-predict"]),
        ("1,1.10,0.5", "'1.1', '1.10' apart", ["evaluate", "batch-predict"]),
        ("1,rc,high", "Column 'y' has 'high'", ["evaluate"]),
        ("1,rc,", "'y' is missing in every row", ["evaluate"]),
    ):
        other = upload(client, f"x,code,y\n{row}\n")
        replies = [job_on(client, model, route, dataset=other) for route in routes]
        replies.append(submit(client, training, "knn", target="y", validation={"dataset": other}))
        assert all(cause in refusal(reply) for reply in replies), row


def test_adults_published_test_file_is_refused_with_both_lists_of_labels(client):
    training, test = (
        upload(client, data_file(f"tables/adult-{p}.csv.gz")) for p in ("train", "test")
    )
    detail = refusal(
        submit(client, training, "gbdt", target="income", validation={"dataset": test})
    )
    assert "'<=50K', '>50K'" in detail
    assert "'<=50K.', '>50K.'" in detail


def test_too_many_classes_are_refused_with_the_setting(client):
    dataset = upload(client, {"x": range(4000), "y": [f"c{k // 2}" for k in range(4000)]})
    assert "TENFOLD_MAX_CLASSES" in refusal(submit(client, dataset, "knn", target="y"))
