"""Each loss's derivatives, best constant and quantiles agree with its value."""

from functools import partial

import numpy as np
import pytest
from scipy.special import expit, softmax
from sklearn import metrics

from algorithms.boosting.loss_kernels import group_quantiles
from algorithms.boosting.losses import AbsoluteError, Huber, LogLoss, Quantile, SquaredError

LOSSES = {
    "squared": SquaredError,
    "absolute": AbsoluteError,
    "quantile": partial(Quantile, level=0.8),
    "huber": partial(Huber, level=0.6),
    "logistic": partial(LogLoss, n_classes=2),
    "softmax": partial(LogLoss, n_classes=3),
}


def case(name, n_rows=30):
    rng = np.random.default_rng(0)
    n_classes = {"logistic": 2, "softmax": 3}.get(name)
    y = np.arange(float(n_rows)) % n_classes if n_classes else rng.normal(size=n_rows)
    loss = LOSSES[name](y, rng.random(n_rows))
    return loss, rng.normal(size=(loss.constant().size, n_rows))


def derivatives(loss, scores):
    loss.totals(scores)
    pairs = np.empty(2 * scores.shape[1])
    loss.derivatives(scores, 0, pairs)
    return pairs[::2], pairs[1::2]


@pytest.mark.parametrize("name", LOSSES)
def test_gradients_match_finite_differences(name):
    loss, scores = case(name)
    if name == "huber":  # Where the δ that is learned with is the δ that is measured with.
        scores[:] = loss.constant()
    slopes = []
    for row in range(scores.shape[1]):
        nudge = np.zeros_like(scores)
        nudge[0, row] = 1e-6
        slopes.append((loss.totals(scores + nudge)[0] - loss.totals(scores - nudge)[0]) / 2e-6)
    expected = np.array(slopes) / loss.weights / loss.factor
    np.testing.assert_allclose(derivatives(loss, scores)[0], expected, atol=1e-5)


@pytest.mark.parametrize(("name", "factor"), [("squared", 1), ("logistic", 1), ("softmax", 1.5)])
def test_hessians_match_finite_differences(name, factor):
    loss, scores = case(name)
    nudge = 1e-6 * (np.arange(len(scores)) == 0)[:, None]
    slopes = (derivatives(loss, scores + nudge)[0] - derivatives(loss, scores - nudge)[0]) / 2e-6
    np.testing.assert_allclose(derivatives(loss, scores)[1], factor * slopes, atol=1e-7)


@pytest.mark.parametrize("name", sorted(LOSSES.keys() - {"huber"}))
def test_no_other_constant_has_a_lower_loss(name):
    loss, scores = case(name)
    best = np.zeros_like(scores) + loss.constant()[:, None]
    others = [loss.totals(best + 0.01 * shift[:, None])[0] for shift in scores.T]
    assert loss.totals(best)[0] < min(others)


@pytest.mark.parametrize(
    ("name", "metric"),
    [
        ("squared", metrics.mean_squared_error),
        ("absolute", metrics.mean_absolute_error),
        ("quantile", partial(metrics.mean_pinball_loss, alpha=0.8)),
        ("logistic", lambda y, f, **weights: metrics.log_loss(y, expit(f), **weights)),
        ("softmax", lambda y, f, **weights: metrics.log_loss(y, softmax(f, axis=1), **weights)),
    ],
)
def test_totals_are_the_usual_measures(name, metric):
    loss, scores = case(name, 1300)
    held_out = loss.weights[::-1].copy()
    expected = [
        metric(loss.y, scores.T.squeeze(), sample_weight=weights) * weights.sum()
        for weights in (loss.weights, held_out)
    ]
    assert loss.totals(scores, held_out) == pytest.approx(expected)


@pytest.mark.parametrize("level", [0.013, 0.5, 0.771, 0.999])
def test_weighted_quantiles_match_numpy_among_ties_and_zero_weights(level):
    rng = np.random.default_rng(1)
    values, weights = rng.normal(size=900).round(1), rng.integers(0, 4, 900).astype(float)
    groups, found = rng.integers(0, 6, 900, np.uint16), np.zeros(7)
    group_quantiles(values, weights, groups, level, found)
    expected = [
        np.quantile(values[own], level, weights=weights[own], method="inverted_cdf")
        for own in groups == np.arange(6)[:, None]
    ]
    np.testing.assert_array_equal(found, [*expected, 0])
