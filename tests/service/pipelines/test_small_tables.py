"""What a model shows of small tables, in the user's own names and units."""

import numpy as np
import pytest

from tests.algorithms.textbook import example
from tests.support.pipelines import dataset_of, trained


@pytest.mark.parametrize(
    ("name", "algorithm"),
    [
        ("perceptron-2.1", {"type": "perceptron", "average": False, "shuffle": False}),
        ("svm-7.1", {"type": "svm", "kernel": "linear", "margin": "hard"}),
    ],
)
def test_unscaled_numbers_give_the_textbooks_hyperplane(name, algorithm):
    given, expected = example(name)
    x1, x2 = zip(*given["X"], strict=True)
    model = trained({"x1": x1, "x2": x2, "y": given["y"]}, algorithm, target="y", scale=False)
    [plane] = model.pipeline.describe()["hyperplanes"]
    assert list(plane["weights"].values()) == pytest.approx(expected["w"])
    assert plane["intercept"] == pytest.approx(expected["b"])


def test_unscaled_numbers_give_the_textbooks_nearest_neighbours():
    given, expected = example("knn-3.1")
    u, v = zip(given["x2"], given["x3"], strict=True)
    for p, nearest in zip(given["p"], expected["nearest"], strict=True):
        algorithm = {"type": "knn", "n_neighbors": 1, "p": p}
        model = trained({"u": u, "v": v, "y": ["x2", "x3"]}, algorithm, target="y", scale=False)
        assert model.pipeline.reply([given["x1"]])["predictions"] == [nearest]


def test_a_sparse_neighbour_shows_a_number_that_is_at_its_mean():
    table = {"x": [1, 2, 3] * 100, "code": [f"k{k}" for k in range(300)], "y": ["a", "b"] * 150}
    spec = {"target": "y", "features": ["x", "code"], "validation": None}
    pipeline = trained(table, {"type": "knn", "n_neighbors": 1}, **spec).pipeline
    assert pipeline.encoder.makes_sparse
    [reasons] = pipeline.reply([[2, "k1"]], explain=True)["explanations"]
    assert reasons["neighbors"][0]["features"] == {"x": 2, "code=k1": 1}


def test_rare_codes_do_not_swamp_a_gaussian_mixture():
    x = np.random.default_rng(0).normal(size=200) + np.tile([0, 20], 100)
    table = {"x": x, "ticket": [f"k{k // 2}" for k in range(200)]}
    pipeline = trained(table, "gmm", validation=None).pipeline
    assert pipeline.warnings() == ["'ticket' has no category that is common enough to learn from."]
    learned = pipeline.describe()
    assert (learned["features"], len(learned["components"])) == (["x"], 2)


def test_a_category_that_is_new_to_a_component_does_not_make_a_row_impossible():
    x = np.random.default_rng(0).normal(size=200) + np.tile([0, 20], 100)
    algorithm = {"type": "gmm", "n_components": 2}
    pipeline = trained({"x": x, "wood": ["oak", "elm"] * 100}, algorithm).pipeline
    reply = pipeline.reply([[0, "oak"], [0, "elm"]])
    assert reply["predictions"][0] == reply["predictions"][1]
    # Two indicators are each 1 away from their mean, with a variance of 1/12.
    assert reply["log_density"][0] - reply["log_density"][1] == pytest.approx(12, abs=0.01)


def test_one_feature_may_have_its_starting_means_as_a_flat_list():
    model = trained({"x": [1, 2, 3, 10, 11, 12]}, {"type": "gmm", "means_init": [1, 10]})
    assert model.pipeline.estimator.means_.ravel() == pytest.approx([2, 11])


def test_weights_that_leave_one_class_are_named_as_the_cause():
    table = {"x": [1, 2, 3], "w": [1, 1, 0], "y": ["a", "a", "b"]}
    with pytest.raises(ValueError, match=r"only one class in 'y', 'a'.* weight of 0"):
        trained(table, "knn", target="y", weights="w")


def test_a_missing_libsvm_feature_is_0_with_a_warning():
    data = dataset_of("1 1:1 2:1\n-1 1:-1 2:3\n", format="libsvm")
    reply = trained(data, "logistic_regression").pipeline.reply([{"1": 1, "2": None}, {"1": 1}])
    assert reply["probabilities"][0].tolist() == reply["probabilities"][1].tolist()
    assert reply["warnings"] == ["As in a LIBSVM file, a missing value is 0: '2'."]


def test_a_target_with_a_class_for_each_row_is_questioned():
    model = trained({"x": range(30), "y": [f"c{k}" for k in range(30)]}, "knn", target="y")
    assert "30 classes in 30 rows" in model.report.warnings[0]


def test_many_rows_need_no_number():
    pipeline = trained(
        {"wood": ["oak", "elm"], "y": ["a", "b"]}, "naive_bayes", target="y"
    ).pipeline
    assert pipeline.reply([["oak"], ["elm"]] * 50)["predictions"] == ["a", "b"] * 50
