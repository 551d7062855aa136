import time

import numpy as np
import polars as pl
import pytest

from algorithms.core.progress import report
from service.pipelines.base import Recipe
from service.pipelines.table.pipeline import TablePipeline
from service.training import search, splits
from tests.support.api import orchard, train, upload
from tests.support.pipelines import dataset_of, trained

pytestmark = pytest.mark.sqlite_only
FEATURES = ["width", "wood"]


def test_auto_saves_the_winner_of_a_leaderboard(client):
    model = train(client, upload(client, orchard()), "auto", target="fruit", features=FEATURES)
    winner, *others = board = model["leaderboard"]
    assert len({entry["algorithm"]["type"] for entry in board}) == 9
    assert len(board) > 15
    assert winner["winner"]
    assert winner["algorithm"] == model["algorithm"]
    assert all(winner["score"] >= entry["score"] for entry in others)
    assert min(winner["spread"], winner["fit_seconds"], winner["predict_seconds"]) > 0
    assert (winner["n_rows"], model["metrics"]["validation"]["n_rows"]) == (96, 24)


def test_a_grid_tries_every_point_and_ranks_errors_from_the_lowest():
    grid = {"params": {"n_neighbors": [1, 9, 60], "weights": ["uniform", "distance"]}}
    board = trained(
        orchard(), "knn", target="price", features=FEATURES, search=grid
    ).report.leaderboard
    assert len(board) == 6
    assert [entry.score for entry in board] == sorted(entry.score for entry in board)
    assert (board[0].metric, board[0].algorithm["n_neighbors"]) == ("rmse", 9)


def test_a_random_search_draws_within_its_range_and_repeats_with_its_seed():
    drawn = {"params": {"C": {"low": 0.01, "high": 10.0, "log": True}}, "trials": 4}

    def tried():
        model = trained(
            orchard(), "logistic_regression", target="fruit", features=FEATURES, search=drawn
        )
        return [entry.algorithm["C"] for entry in model.report.leaderboard]

    values = tried()
    assert len(set(values)) == 4
    assert all(0.01 <= value <= 10 for value in values)
    assert tried() == values


@pytest.mark.parametrize("validation", [{"holdout": 0.3}, {"folds": 3}])
def test_rows_that_are_reported_on_take_no_part_in_the_choice(monkeypatch, validation):
    frame = orchard(60).with_columns(row=pl.int_range(60))
    searched, judged = [], []
    run, evaluate = search.Race.run, TablePipeline.evaluate

    def note_search(race, *arguments, **options):
        choice = run(race, *arguments, **options)
        searched.append({*race._data.frame["row"]})
        judged.clear()
        return choice

    def note_rows(pipeline, data):
        if searched and not judged:
            judged.append({*data.frame["row"]})
            overlaps.append(judged[0] & searched[-1])
        return evaluate(pipeline, data)

    overlaps = []
    monkeypatch.setattr(search.Race, "run", note_search)
    monkeypatch.setattr(TablePipeline, "evaluate", note_rows)
    grid = {"params": {"n_neighbors": [1, 3]}}
    trained(frame, "knn", target="fruit", features=FEATURES, search=grid, validation=validation)
    assert overlaps == [set()] * validation.get("folds", 1)


def test_a_candidate_that_outruns_the_clock_is_abandoned(monkeypatch):
    now, fit = [0.0], TablePipeline.fit

    def slow_svm(recipe, data):
        while recipe.method == "svm":
            now[0] += 1
            report(0.5)
        return fit(recipe, data)

    monkeypatch.setattr(time, "monotonic", lambda: now[0])
    monkeypatch.setattr(TablePipeline, "fit", slow_svm)
    auto = {"type": "auto", "methods": ["knn", "svm", "naive_bayes", "perceptron"]}
    model = trained(orchard(), auto, target="fruit", features=FEATURES, deadline=60)
    errors = {entry.algorithm["type"]: entry.error for entry in model.report.leaderboard}
    assert errors == {
        "knn": None,
        "naive_bayes": None,
        "perceptron": None,
        "svm": "It ran out of time.",
    }
    assert now[0] < 60


def test_with_no_time_at_all_there_is_still_a_model_and_a_warning():
    model = trained(orchard(), "auto", target="fruit", features=FEATURES, deadline=0)
    assert model.report.metrics.validation["accuracy"] > 0.6
    assert any("Raise time_limit" in warning for warning in model.report.warnings)


def test_large_data_is_screened_on_a_sample_and_the_best_move_up(monkeypatch):
    monkeypatch.setattr(search, "_SCREENING_ROWS", 50)
    auto = {"type": "auto", "methods": ["knn", "naive_bayes", "perceptron", "logistic_regression"]}
    board = trained(orchard(), auto, target="fruit", features=FEATURES).report.leaderboard
    assert board[0].n_rows == 96
    assert sum(entry.n_rows == 50 for entry in board) == 4


def test_splits_keep_the_classes_in_proportion_and_lone_rows_in_training():
    labels = ["a"] * 80 + ["b"] * 20 + ["lone", None]
    data = dataset_of({"x": np.arange(102.0), "y": labels})
    recipe = Recipe("classification", "knn", ["x"], "y")
    parts = splits.folds(data, recipe, 5) + splits.holdout(data, recipe, 0.2)
    for part in parts:
        assert sorted(labels[row] for row in part.test) == ["a"] * 16 + ["b"] * 4
        assert sorted([*part.train, *part.test]) == list(range(102))
    assert sorted(np.concatenate([part.test for part in parts[:5]])) == list(range(100))
