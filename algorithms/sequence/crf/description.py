"""A CRF's weights in the names of its features and tags."""

from collections.abc import Sequence
from functools import cache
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
    values, layout = weights.values, weights.layout
    attributes, outcomes = layout.attributes, layout.outcomes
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
    attributes = layout.attributes
    previous, tag = np.divmod(layout.outcomes, layout.blank.size // len(tags))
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
    tokens = np.arange(path.size).repeat(np.diff(starts))
    amounts = weights.of_outcomes(numbers, path[tokens])
    if values.size:
        amounts *= values
    # Each token's entries, the strongest first; then as many of them as are shown.
    ranked = np.lexsort((-np.abs(amounts), tokens))
    top = (np.arange(ranked.size) - starts[tokens] < _SHOWN_FOR_A_TOKEN) & (amounts[ranked] != 0)
    shown, hidden = ranked[top], ranked[~top & (amounts[ranked] != 0)]
    totals = steps + np.bincount(tokens, amounts, path.size)
    parts: list[dict[str, float]] = [{} for _ in range(path.size)]
    names = map(cache(observer.name), numbers[shown].tolist())
    for t, name, amount in zip(tokens[shown].tolist(), names, amounts[shown].tolist(), strict=True):
        parts[t][name] = parts[t].get(name, 0.0) + amount
    rests = np.bincount(tokens[hidden], amounts[hidden], path.size).tolist()
    for t in np.unique(tokens[hidden]).tolist():
        parts[t]["(other features)"] = rests[t]
    return [
        {"base": base, "contributions": own, "score": score}
        for base, own, score in zip(steps.tolist(), parts, totals.tolist(), strict=True)
    ]
