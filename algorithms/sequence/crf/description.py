"""A CRF's weights in the names of its features and tags."""

import math
from collections.abc import Sequence
from typing import Any

import numpy as np

from algorithms.core.arrays import Array, Json
from algorithms.sequence.crf.attributes import Attributes, Observer
from algorithms.sequence.crf.weights import Weights

_SHOWN_FOR_A_TOKEN = 8


def strongest(values: Array, count: int) -> list[int]:
    """The positions of the largest positive values, the largest first."""
    top = np.argpartition(-values, count)[:count] if count < values.size else np.arange(values.size)
    return [int(n) for n in top[np.argsort(-values[top], kind="stable")] if values[n] > 0]


def features_by_tag(observer: Observer, weights: Weights, tags: Sequence[Any], count: int) -> Json:
    """The features that speak most for each tag, and most against it."""
    values, attributes, outcomes = (
        weights.values,
        weights.layout.attributes,
        weights.layout.outcomes,
    )
    order = np.argsort(outcomes.astype(np.int16), kind="stable")
    groups = np.split(order, np.bincount(outcomes, minlength=len(tags)).cumsum()[:-1])
    return {
        str(tag): {
            side: [
                {"feature": observer.name(attributes[feature]), "weight": float(values[feature])}
                for feature in group[strongest(sign * values[group], count)]
            ]
            for side, sign in (("for", 1), ("against", -1))
        }
        for tag, group in zip(tags, groups, strict=True)
    }


def pair_features(
    observer: Observer, weights: Weights, tags: Sequence[Any], count: int
) -> list[Json]:
    """The strongest features of pairs of tags."""
    values, layout = weights.values, weights.layout
    attributes, (previous, tag) = (
        layout.attributes,
        np.divmod(layout.outcomes, layout.blank.size // len(tags)),
    )
    return [
        {
            "feature": observer.name(attributes[feature]),
            "from": tags[previous[feature]],
            "to": tags[tag[feature]],
            "weight": float(values[feature]),
        }
        for feature in strongest(np.abs(values), count)
    ]


def mean_transitions(weights: Weights, n_tags: int) -> list[list[float]]:
    """The score of each pair of tags; where it depends on the tokens, its mean over training."""
    layout, shares = weights.layout, weights.counts / max(weights.counts.max(initial=0), 1)
    sums = np.bincount(
        layout.outcomes, weights.values * shares[layout.attributes], layout.blank.size
    )
    rows: list[list[float]] = sums.reshape(n_tags, -1)[:, :n_tags].tolist()
    return rows


def influence(weights: Weights) -> Array:
    """For each attribute, its occurrences times the sum of its absolute weights."""
    sums = np.bincount(weights.layout.attributes, np.abs(weights.values), weights.counts.size)
    amounts: Array = sums * weights.counts
    return amounts


def contributions(
    observer: Observer, weights: Weights, attributes: Attributes, path: Array, steps: Array
) -> list[Json]:
    """Each token's score as its transition (the base) plus its strongest features and the rest."""
    starts, numbers, values = attributes
    amounts = weights.of_outcomes(numbers, path.repeat(np.diff(starts)))
    if values.size:
        amounts *= values
    explanations = []
    for first, stop, base in zip(starts[:-1], starts[1:], steps.tolist(), strict=True):
        own = amounts[first:stop]
        shown: dict[str, float] = {}
        for entry in strongest(np.abs(own), _SHOWN_FOR_A_TOKEN):
            name = observer.name(numbers[first + entry])
            shown[name] = shown.get(name, 0.0) + float(own[entry])
        state = math.fsum(own.tolist())
        if np.count_nonzero(own) > _SHOWN_FOR_A_TOKEN:
            shown["(other features)"] = state - math.fsum(shown.values())
        explanations.append({"base": base, "contributions": shown, "score": base + state})
    return explanations
