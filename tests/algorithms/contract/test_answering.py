"""What a fitted estimator says of rows, and of itself."""

import math
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from scipy import sparse

from algorithms.core.tabular import Answer, kernel_form
from tests.algorithms.contract.subjects import (
    assert_same,
    assert_sound,
    each_default,
    each_subject,
    strict_json,
)

two_and_three_classes = pytest.mark.parametrize("classes", [2, 3])


def part_of(answer, rows):
    return Answer(*(None if part is None else part[rows] for part in answer))


def raw_scores(estimator, answer):
    """What each row's contributions must sum to, if the answer shows it."""
    rows = np.arange(len(answer.predictions))
    if estimator.task == "regression":
        return answer.predictions
    if estimator.task == "clustering":
        return answer.log_density + np.log(answer.probabilities[rows, answer.predictions])
    assert answer.scores is not None, "an additive model must give its scores"
    return answer.scores if answer.scores.ndim == 1 else answer.scores[rows, answer.predictions]


@each_subject
@two_and_three_classes
def test_the_label_is_the_most_probable_class(subject, classes):
    estimator, X = subject.fitted(classes), subject.queries(classes)
    answer = estimator.answer(X)
    assert_sound(estimator, answer, len(X))
    if answer.scores is not None and answer.probabilities is None:
        best = answer.scores > 0 if answer.scores.ndim == 1 else answer.scores.argmax(axis=1)
        np.testing.assert_array_equal(answer.predictions, best)


@each_default
def test_the_defaults_learn_an_easy_table(subject):
    X, y, _ = subject.table(classes=2, seed=1)
    estimator = subject.fitted(2)
    if estimator.task == "clustering":
        assert estimator.score(X) > estimator.score(-1 - 3 * X)
    elif estimator.task == "regression":
        assert estimator.score(X, y) > 0.05
    else:
        assert estimator.score(X, y) > 0.7


@each_subject
def test_a_rows_answer_does_not_depend_on_its_batch(subject):
    estimator, X = subject.fitted(), subject.queries()
    whole = estimator.answer(X)
    many = np.random.default_rng(0).integers(len(X), size=3000)
    for rows in ([0], [89], [5, 3, 4], np.arange(17, 50), many):
        assert_same(estimator.answer(X[rows]), part_of(whole, rows))


@each_subject
def test_sparse_rows_get_the_same_answer(subject):
    estimator, X = subject.fitted(), subject.queries()
    assert_same(estimator.answer(kernel_form(sparse.csr_array(X))), estimator.answer(X), 1e-9)


@each_subject
def test_any_finite_row_gets_a_finite_answer(subject):
    estimator, X = subject.fitted(), subject.queries().copy()
    rng = np.random.default_rng(0)
    odd = rng.random(X.shape) < 0.3
    X[odd] = rng.choice([-1, 0.5, 1e-320, 4, 2**31, -(2**63), 1e30, -1e200, 1.7e308], odd.sum())
    assert_sound(estimator, estimator.answer(X), len(X))


@each_default
def test_threads_get_the_answers_that_they_would_get_alone(subject):
    estimator, X = subject.fitted(), subject.queries()
    batches = [np.tile(X[start:], (1 + start % 3 * 10, 1)) for start in range(0, 90, 4)]
    with ThreadPoolExecutor(8) as pool:
        together = list(pool.map(estimator.answer, batches))
    for batch, answer in zip(batches, together, strict=True):
        assert_same(answer, estimator.answer(batch))


@each_subject
@two_and_three_classes
@pytest.mark.parametrize("form", [np.array, sparse.csr_array])
def test_contributions_sum_to_the_score_and_other_reasons_are_given(subject, classes, form):
    estimator, names = subject.fitted(classes), subject.table(classes).names
    X = kernel_form(form(subject.queries(classes)[:12]))
    explanations = strict_json(estimator.explain(X, names))
    assert len(explanations) == 12
    if "contributions" not in explanations[0]:
        assert all({"path", "neighbors", "support_vectors", "votes"} & set(e) for e in explanations)
        return
    for explanation, score in zip(
        explanations, raw_scores(estimator, estimator.answer(X)), strict=True
    ):
        assert set(explanation["contributions"]) <= set(names.columns)
        summed = explanation["base"] + math.fsum(explanation["contributions"].values())
        assert summed == pytest.approx(score, rel=1e-9, abs=1e-9)
        assert explanation["score"] == pytest.approx(score, rel=1e-9, abs=1e-9)


@each_subject
@two_and_three_classes
def test_what_was_learned_is_strict_json(subject, classes):
    estimator, table = subject.fitted(classes), subject.table(classes)
    assert strict_json(estimator.describe(table.names))
    if (importances := estimator.importances()) is not None:
        assert importances.shape == (table.X.shape[1],)
        assert np.isfinite(importances).all()
        assert importances.min() >= 0
