"""Fill the kernel cache, by fitting every method on a little made-up data."""

import fcntl
import hashlib
import sys
from collections.abc import Iterator
from contextlib import suppress

import numpy as np
import polars as pl

from algorithms.core.arrays import Json
from algorithms.core.catalogue import Encoding, Task
from algorithms.core.estimator import ESTIMATORS
from algorithms.core.jit import cache_folder, source_key
from service.datasets import parts
from service.datasets.cells import CellRule, ColumnType
from service.datasets.dataset import Dataset
from service.datasets.profile import profile
from service.errors import Invalid
from service.pipelines.base import Recipe
from service.pipelines.kinds import PIPELINES
from service.pipelines.table.encoder import Encoder
from service.pipelines.table.target import Target
from service.training import splits
from service.training.leaks import leak_warnings
from service.training.spec import METHODS

#: What a newcomer is likely to train first.
_FIRST = ("logistic_regression", "crf", "gbdt")
#: More than the working set of SMO, so that its selection runs too.
_ROWS = 1500
_FEW_ROWS = 50
#: Enough numbers to leave the kd-tree for brute force, and words to make the features sparse.
_NUMBERS = [f"x{j}" for j in range(20)]
_TABLE_FEATURES = (_NUMBERS[:2], [*_NUMBERS, "kind"], ["x0", "text"])


def _made_up(n_rows: int = _ROWS, n_numbers: int = len(_NUMBERS)) -> tuple[Dataset, Dataset]:
    """A table, and the same rows as sequences."""
    rng = np.random.default_rng(0)
    numbers = rng.normal(size=(n_numbers, n_rows))
    level = numbers[0] + rng.normal(size=n_rows) / 2
    cells: dict[ColumnType, Json] = {
        "numeric": {**dict(zip(_NUMBERS, numbers, strict=False)), "amount": level},
        "text": {"text": [f"w{n} w{n % 7}" for n in range(n_rows)]},
        "categorical": {
            "kind": rng.choice(list("abcd"), n_rows),
            "two": np.where(level > 0, "yes", "no"),
            "three": np.array(["B-X", "I-X", "O"])[np.digitize(level, [-0.5, 0.5])],
        },
    }
    typed = [
        (pl.Series(name, values), CellRule(type=kind))
        for kind, group in cells.items()
        for name, values in group.items()
    ]
    frame = pl.DataFrame(series for series, _ in typed)
    columns = tuple(profile(series, rule) for series, rule in typed)
    return Dataset(frame, columns), Dataset(frame, columns, np.full(n_rows // 10, 10), "kind")


def _recipes(method: str, params: Json) -> Iterator[Recipe]:
    targets: dict[Task, list[str | None]] = {
        "classification": ["two", "three"],
        "regression": ["amount"],
        "clustering": [None],
        "tagging": ["three", None],
    }
    for task in ESTIMATORS[method]:
        for features in [["kind"], _NUMBERS[:2]] if task == "tagging" else _TABLE_FEATURES:
            for target in targets[task]:
                yield Recipe(task, method, features, target, params=params)


def fill_cache() -> None:
    table, sequences = _made_up()
    methods = [*_FIRST, *(method for method in METHODS if method not in _FIRST)]
    specs: list[tuple[str, Json]] = [(method, {}) for method in methods]
    specs += [(method, dict(params)) for method in methods for params in METHODS[method].variants]
    for method, params in specs:
        for recipe in _recipes(method, params):
            data = sequences if recipe.task == "tagging" else table
            with suppress(ValueError, TypeError, Invalid):  # not every spec suits every task
                kind = PIPELINES[recipe.task]
                kind.check(recipe, {column.name: column for column in data.columns})
                pipeline = kind.fit(recipe, data)
                pipeline.evaluate(data)
                pipeline.reply(**pipeline.example(), explain=True)
                pipeline.describe()


def rehearse() -> None:
    """Take a small table through the steps around a fit. No kernel runs, so none compiles."""
    table, _ = _made_up(_FEW_ROWS, 1)
    [(_, parquet)] = parts.split(parts.as_file(parts.encode(table)))
    table = parts.decode([parquet], table, range(len(table.columns)))
    recipe = Recipe("classification", _FIRST[0], ["x0", "kind", "text"], "two")
    [split] = splits.holdout(table, recipe, 0.2)
    encoder, cells = Encoder.fit(table.take(split.train), recipe.features, Encoding(), True)
    encoder.encode(cells)
    Target.fit(table, "two", recipe.task, None)
    leak_warnings(table, recipe)


def main() -> None:
    """Do nothing if the cache is full, or if another process is filling it."""
    if (folder := cache_folder()) is None:
        return
    modules = sorted(name for name in sys.modules if name.startswith("algorithms."))
    key = hashlib.sha256("".join(map(source_key, modules)).encode()).hexdigest()[:16]
    with (folder / f"filled-{key}").open("a+") as mark:
        try:
            fcntl.flock(mark, fcntl.LOCK_EX | (0 if "--wait" in sys.argv else fcntl.LOCK_NB))
        except BlockingIOError:
            return
        if not mark.seek(0, 2):
            fill_cache()
            mark.write("full\n")


if __name__ == "__main__":
    main()
