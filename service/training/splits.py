"""Divide a dataset's rows, or its sequences, into those to fit on and those to judge by."""

from typing import NamedTuple

import numpy as np
import polars as pl

from algorithms.core.arrays import Array
from service.datasets.dataset import Dataset
from service.pipelines.base import Recipe

#: Fewer rows, or sequences, than this are not worth holding any out of.
_FEWEST = {"table": 10, "sequences": 5}


class Split(NamedTuple):
    train: Array
    test: Array


def _shuffled(data: Dataset, recipe: Recipe) -> Array:
    """The rows that may be held out, at random, but with each class's rows together.

    Taking every k-th of them therefore stratifies. A row without a target, and the only row of its
    class, always stay in training.
    """
    order = np.random.default_rng(recipe.seed).permutation(len(data))
    if recipe.target is None or data.kind == "sequences":
        return order
    target = data.frame.get_column(recipe.target)
    order = order.compress(target.is_not_null().to_numpy()[order])
    return _by_class(target, order) if recipe.task == "classification" else order


def _by_class(target: pl.Series, order: Array) -> Array:
    labels = target.drop_nulls().unique().sort()
    classes = labels.search_sorted(target.fill_null(labels[0])).to_numpy()[order]
    kept = np.bincount(classes)[classes] > 1
    small = classes[kept].astype(np.min_scalar_type(len(labels)))  # these sort by radix
    return order.compress(kept).take(np.argsort(small, kind="stable"))


def _split(n: int, test: Array) -> Split:
    held = np.zeros(n, bool)
    held[test] = True
    return Split(np.flatnonzero(~held), np.flatnonzero(held))


def _share(order: Array, share: float) -> Array:
    count = min(max(round(share * len(order)), 1), len(order) - 1)
    return order[((np.arange(count) + 0.5) * (len(order) / count)).astype(np.intp)]


def holdout(data: Dataset, recipe: Recipe, share: float) -> list[Split]:
    """One split, or none if the data is too small."""
    order = _shuffled(data, recipe)
    return [_split(len(data), _share(order, share))] if len(order) >= _FEWEST[data.kind] else []


def folds(data: Dataset, recipe: Recipe, k: int, first: int | None = None) -> list[Split]:
    """k splits (or the `first` of them), or none if the data is too small."""
    order = _shuffled(data, recipe)
    if len(order) < k:
        return []
    return [_split(len(data), order[fold::k]) for fold in range(k)[:first]]


def sample(data: Dataset, recipe: Recipe, n_rows: int) -> Dataset:
    """About `n_rows` rows or tokens, with the classes in proportion."""
    order = _shuffled(data, recipe)
    if n_rows >= data.n_rows or len(order) < _FEWEST[data.kind]:
        return data
    share = max(n_rows / data.n_rows, _FEWEST[data.kind] / len(order))
    return data.take(np.sort(_share(order, share)))
