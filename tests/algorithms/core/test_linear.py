import numpy as np
import pytest
from scipy import sparse, special

from algorithms.core.linear import Hyperplanes, column_moments
from algorithms.core.names import Feature, Names
from algorithms.core.tabular import kernel_form

layouts = pytest.mark.parametrize("layout", [np.asarray, sparse.csr_array])


def example(width, outputs):
    rng = np.random.default_rng(0)
    X = rng.normal(size=(301, width)) * (rng.random((301, width)) < 0.7)
    coef, intercept = rng.normal(size=(outputs, width)), rng.normal(size=outputs)
    return X, Hyperplanes.of(coef, intercept, X.std(axis=0)), X @ coef.T + intercept


def names_for(width, outputs, **units):
    features = [Feature(f"x{j}", f"x{j}", **units) for j in range(width)]
    return Names(features, list(range(max(outputs, 2))))


@layouts
@pytest.mark.parametrize(("width", "outputs"), [(1, 1), (8, 1), (21, 1), (1, 3), (21, 8), (9, 19)])
def test_answers_are_the_softmax_of_the_scores_whatever_the_batch(layout, width, outputs):
    X, planes, scores = example(width, outputs)
    full = scores if outputs > 1 else np.hstack([0 * scores, scores])

    answer = planes.answer(kernel_form(layout(X)), probabilities=True)

    np.testing.assert_allclose(answer.scores, scores.squeeze(), atol=1e-13)
    np.testing.assert_allclose(answer.probabilities, special.softmax(full, axis=1), rtol=1e-12)
    np.testing.assert_array_equal(answer.predictions, full.argmax(axis=1))
    for i in (0, 7, 130, 300):
        alone = planes.answer(kernel_form(layout(X[i : i + 1])), probabilities=True)
        np.testing.assert_array_equal(alone.probabilities[0], answer.probabilities[i])


@pytest.mark.parametrize("outputs", [1, 3])
def test_scores_that_overflow_still_give_probabilities(outputs):
    X, planes, _ = example(20, outputs)
    answer = planes.answer(np.sign(X) * 1.7e308, probabilities=True)
    np.testing.assert_allclose(answer.probabilities.sum(axis=1), 1)
    np.testing.assert_array_equal(answer.predictions, answer.probabilities.argmax(axis=1))


@layouts
@pytest.mark.parametrize("outputs", [1, 3])
def test_contributions_sum_to_the_deciding_score(layout, outputs):
    X, planes, scores = example(5, outputs)
    reasons = planes.explain(kernel_form(layout(X)), names_for(5, outputs))
    np.testing.assert_allclose([reason["score"] for reason in reasons], scores.max(axis=1))


def test_a_description_scores_rows_in_the_users_units():
    X, planes, scores = example(4, 3)
    described = planes.describe(names_for(4, 3, offset=100.0, scale=7.0))["hyperplanes"]
    for plane, expected in zip(described, scores.T, strict=True):
        found = (X * 7 + 100) @ list(plane["weights"].values()) + plane["intercept"]
        np.testing.assert_allclose(found, expected)


def test_a_huge_description_keeps_the_important_features_and_counts_the_rest():
    planes = Hyperplanes.of(np.arange(6000.0)[None], np.zeros(1), np.ones(6000))
    described = planes.describe(names_for(6000, 1))
    assert described["features_left_out"] == 1000
    assert min(described["hyperplanes"][0]["weights"].values()) == 1000


@layouts
def test_moments_survive_a_large_offset(layout):
    X = np.array([[2000000001.0, 0, 5], [2000000002, 3, 5], [2000000003, 0, 5], [9, 9, 9]])
    means, deviations = column_moments(kernel_form(layout(X)), np.array([0.1, 0.1, 0.1, 0]))
    np.testing.assert_allclose(means, [2000000002, 1, 5], rtol=1e-15)
    np.testing.assert_allclose(deviations**2, [2 / 3, 2, 0])
