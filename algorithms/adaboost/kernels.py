"""The loops of a round of AdaBoost, and the step from votes to probabilities.

A member says `choices[outcomes[row]]` of a row: a tree's outcomes are its leaves.
"""

from algorithms.core.arrays import Array
from algorithms.core.jit import exact_kernel, kernel
from algorithms.core.simd import item
from algorithms.core.softmax import logistic
from algorithms.core.vector_math import exp


@kernel
def weighted_error(choices: Array, outcomes: Array, y: Array, weights: Array) -> float:
    wrong = total = 0.0
    for row in range(y.size):
        wrong += weights[row] * (item(choices, outcomes[row]) != y[row])
        total += weights[row]
    return wrong / total


@kernel
def reweight(
    choices: Array, outcomes: Array, y: Array, weights: Array, if_right: float, if_wrong: float
) -> None:
    """Scale each weight by one of the two factors, but never let it underflow to 0."""
    for row in range(y.size):
        factor = if_right if item(choices, outcomes[row]) == y[row] else if_wrong
        weights[row] = max(weights[row] * factor, min(weights[row], 1e-150))


@exact_kernel
def decide(scores: Array, labels: Array, probabilities: Array) -> None:
    """The exponential loss is least where the scores are half the log-probabilities.

    `scores` is (rows, classes), or for two classes (rows, 1): the second's lead.
    """
    for row in range(scores.shape[0]):
        if scores.shape[1] == 1:
            labels[row] = scores[row, 0] > 0
            probabilities[row, 0], probabilities[row, 1] = logistic(2 * scores[row, 0])
            continue
        top, total = 0, 0.0
        for k in range(scores.shape[1]):
            top = k if scores[row, k] > scores[row, top] else top
        for k in range(scores.shape[1]):
            probabilities[row, k] = exp(2 * (scores[row, k] - scores[row, top]))
            total += probabilities[row, k]
        for k in range(scores.shape[1]):
            probabilities[row, k] /= total
        labels[row] = top
