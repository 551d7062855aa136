"""Scores of predicted tags against the true ones. Spans are counted as conlleval counts them."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from algorithms.core.arrays import Array, Json
from algorithms.sequence.schemes import Scheme


def _figures(correct: int, predicted: int, true: int) -> Json:
    return {
        "precision": correct / predicted if predicted else 0.0,
        "recall": correct / true if true else 0.0,
        "f1": 2 * correct / (predicted + true) if correct else 0.0,
        "support": true,
        "predicted": predicted,
    }


def _by_label(names: Sequence[Any], correct: Array, predicted: Array, true: Array) -> Json:
    """Figures for each name, from the labels of the correct, the predicted and the true items."""
    counts = (np.bincount(one, minlength=len(names)).tolist() for one in (correct, predicted, true))
    return {
        str(name): _figures(*row) for name, *row in zip(names, *counts, strict=True) if any(row)
    }


def token_metrics(tags: Sequence[Any], true: Array, predicted: Array, unseen: Array | None) -> Json:
    """Accuracy over the tokens that have a true tag. Both paths hold positions in `tags`, or -1."""
    tagged, right = true >= 0, (true == predicted) & (true >= 0)
    metrics: Json = {"accuracy": float(right[tagged].mean()), "n_tokens": int(tagged.sum())}
    if unseen is not None and (novel := unseen & tagged).any():
        metrics |= {"unseen_accuracy": float(right[novel].mean()), "n_unseen": int(novel.sum())}
    answered = predicted[tagged & (predicted >= 0)]
    return metrics | {"per_tag": _by_label(tags, true[right], answered, true[tagged])}


def span_metrics(scheme: Scheme, true: Array, predicted: Array, edges: Array) -> Json:
    """Precision, recall and F1 of spans, over the sequences whose true tags are all known."""
    gold, found = (_whole_spans(scheme, path, edges) for path in (true, predicted))
    found = found[_complete(true, edges)[found[:, 0]]]
    # No two spans of one path start at the same token.
    ours, theirs = (edges[spans[:, 0]] + spans[:, 1] for spans in (gold, found))
    _, in_gold, in_found = np.intersect1d(ours, theirs, assume_unique=True, return_indices=True)
    correct = gold[in_gold][(gold[in_gold] == found[in_found]).all(axis=1)]
    overall = _figures(len(correct), len(found), len(gold))
    return {f"span_{name}": overall[name] for name in ("precision", "recall", "f1")} | {
        "per_label": _by_label(scheme.labels, correct[:, 3], found[:, 3], gold[:, 3])
    }


def _complete(path: Array, edges: Array) -> Array:
    """Whether each sequence has a tag at every token."""
    complete: Array = np.diff(np.r_[0, np.cumsum(path < 0)][edges]) == 0
    return complete


def _whole_spans(scheme: Scheme, path: Array, edges: Array) -> Array:
    spans = scheme.spans(np.maximum(path, 0), edges)
    kept: Array = spans[_complete(path, edges)[spans[:, 0]]]
    return kept
