"""Notice a feature that gives the target away."""

import numpy as np
import polars as pl

from algorithms.core.arrays import Array
from service.datasets.dataset import Dataset
from service.pipelines.base import Recipe

_SAMPLE_ROWS = 2000
_MOST_COLUMNS = 2000
_FEWEST_PAIRS = 10
#: The share of the target's variation that a telltale feature leaves unexplained, at most.
_LEFT_OVER = {"classification": 0.01, "tagging": 0.01, "regression": 0.001}


def _ranks(series: pl.Series) -> Array:
    return series.rank("dense").fill_null(0).to_numpy()


def _sort_keys(series: pl.Series) -> Array:
    """Numbers in the order of the cells, with gaps first."""
    if series.dtype == pl.String:
        return _ranks(series)
    keys: Array = np.fmax(series.to_physical().cast(pl.Float64).to_numpy(), -np.inf)
    return keys


def leak_warnings(data: Dataset, recipe: Recipe) -> list[str]:
    """Sort the rows by a feature: if it gives the target away, neighbours share their target."""
    if recipe.target is None:
        return []
    labelled = data.frame.get_column(recipe.target).is_not_null().arg_true().to_numpy()
    rng = np.random.default_rng(0)
    frame = data.frame[rng.choice(labelled, min(len(labelled), _SAMPLE_ROWS), replace=False)]
    target = frame.get_column(recipe.target)
    if recipe.task == "regression":
        y = target.cast(pl.Float64).to_numpy()
        y = y / (np.abs(y).max() or 1.0)
        by_chance, boundaries = 2 * float(y.var()), 0
    else:
        y = _ranks(target)
        shares = np.bincount(y) / len(y)
        by_chance, boundaries = 1 - float(shares @ shares), int(np.count_nonzero(shares)) - 1

    def tells(series: pl.Series) -> bool:
        keys = _sort_keys(series)
        order = np.argsort(keys)  # the rows are shuffled, so any order of equal cells will do
        before, after = y[order[:-1]], y[order[1:]]
        steps = (before - after) ** 2 if recipe.task == "regression" else before != after
        if series.dtype == pl.String:  # categories have no order: only equal ones are neighbours
            steps = steps[np.diff(keys[order]) == 0]
        # Even a perfect order must step from each class to the next.
        spared = 0 if series.dtype == pl.String else boundaries
        enough = len(steps) >= max(_FEWEST_PAIRS * (1 + spared), len(y) / 2)
        return enough and steps.sum() - spared < _LEFT_OVER[recipe.task] * by_chance * len(steps)

    return [
        f"'{name}' alone gives the target away. If it is not known before '{recipe.target}' is, "
        "the metrics mislead: train again without it."
        for name in recipe.features[:_MOST_COLUMNS]
        if name != data.token and tells(frame.get_column(name))
    ]
