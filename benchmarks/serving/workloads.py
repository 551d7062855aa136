"""The data of the interface sweep: each shape at each size, and the methods to try on it."""

from collections.abc import Callable, Iterator, Mapping
from functools import partial
from itertools import chain, cycle, islice
from typing import NamedTuple

import numpy as np
import polars as pl

from algorithms.core.estimator import ESTIMATORS
from benchmarks import data
from benchmarks.corpora import conll2000
from service.training.spec import METHODS

#: The column whose runs make a frame into sequences. The target is always `y`.
SEQUENCE = "sequence"
_TAGGERS = ("hmm", "crf")


class Workload(NamedTuple):
    shape: str
    method: str
    #: In sequences, a row is a token.
    training: pl.DataFrame
    #: Rows that training does not see, without the target.
    asked: pl.DataFrame


def _frame(table: data.Table, cells: Callable[[np.ndarray], pl.DataFrame]) -> list[pl.DataFrame]:
    return [cells(table.X).with_columns(y=table.y), cells(table.X_test)]


def _numbers(
    rows: int, columns: int = 20, classes: int = 2, asked: int = 10_000
) -> list[pl.DataFrame]:
    table = data.nonlinear(rows, columns, classes, asked)
    return _frame(table, lambda X: pl.DataFrame(X.round(4), orient="row"))


def _bits(rows: int) -> list[pl.DataFrame]:
    return _frame(data.nonlinear(rows, 20), lambda X: pl.DataFrame(1.0 * (X > 0)))


def _categories(rows: int) -> list[pl.DataFrame]:
    def named(codes: np.ndarray) -> pl.DataFrame:
        return pl.DataFrame(codes.astype(int)).select(
            ("level " + pl.all().cast(pl.String)).name.keep()
        )

    return _frame(data.categorical(rows, 20), named)


def _text(rows: int) -> list[pl.DataFrame]:
    def written(counts) -> pl.DataFrame:
        words = "w" + pl.Series(np.repeat(counts.indices, counts.data.astype(int))).cast(pl.String)
        return words.reshape((counts.shape[0], -1)).arr.join(" ").to_frame("text")

    return _frame(data.words(rows, 20_000), written)


def _tokens(rows: int, joined: bool = False) -> list[pl.DataFrame]:
    """CoNLL-2000's noun phrases, repeated if need be; `joined`, all in one sequence."""

    def frame(sentences: list, tags: list, n_tokens: int) -> pl.DataFrame:
        tokens = chain.from_iterable(
            ((0 if joined else number, word, tag) for (word, _), tag in zip(*pair, strict=True))
            for number, pair in enumerate(cycle(zip(sentences, tags, strict=True)))
        )
        return pl.DataFrame(list(islice(tokens, n_tokens)), [SEQUENCE, "token", "y"], orient="row")

    corpus = conll2000(3)
    asked = frame(corpus.X_test, corpus.y_test, 10_000)
    return [frame(corpus.X, corpus.y, rows), asked.drop("y")]


class _Shape(NamedTuple):
    make: Callable[[int], list[pl.DataFrame]]
    #: The methods for each number of rows.
    sizes: Mapping[int, tuple[str, ...]]


_ON_NUMBERS = tuple(
    m for m in METHODS if "tagging" not in ESTIMATORS[m] and m != "bernoulli_mixture"
)
#: The others' cost grows with the square of the rows, in the fit or in a batch job.
_SCALABLE = tuple(m for m in _ON_NUMBERS if m not in ("svm", "knn"))
#: Between them, they take each of the encoder's forms.
_TYPICAL = ("logistic_regression", "naive_bayes", "decision_tree")

SHAPES = {
    "20 numbers": _Shape(_numbers, {100: _ON_NUMBERS, 100_000: _ON_NUMBERS, 10**6: _SCALABLE}),
    "20 bits": _Shape(_bits, dict.fromkeys((100, 100_000, 10**6), ("bernoulli_mixture",))),
    "20 categories": _Shape(_categories, {100: _TYPICAL, 100_000: _TYPICAL, 10**6: _TYPICAL[:2]}),
    "Text of 30 words": _Shape(_text, {100: _TYPICAL, 10_000: _TYPICAL, 100_000: _TYPICAL[:2]}),
    "2,000 numbers": _Shape(
        partial(_numbers, columns=2000, asked=1000),
        {100: _TYPICAL[:1], 1000: _TYPICAL, 10_000: _TYPICAL[:2]},
    ),
    "100 classes": _Shape(
        partial(_numbers, classes=100),
        {1000: _TYPICAL[:1], 10_000: _TYPICAL, 100_000: _TYPICAL[:2]},
    ),
    "Sentences": _Shape(_tokens, {1000: _TAGGERS, 100_000: _TAGGERS, 10**6: ("hmm",)}),
    "One sequence": _Shape(
        partial(_tokens, joined=True), {1000: _TAGGERS, 100_000: _TAGGERS, 10**6: ("hmm",)}
    ),
}


def workloads(wanted: Callable[[str], bool]) -> Iterator[Workload]:
    """Those whose label, such as "20 numbers/100/svm", is wanted."""
    for shape, (make, sizes) in SHAPES.items():
        for rows, methods in sizes.items():
            if chosen := [method for method in methods if wanted(f"{shape}/{rows}/{method}")]:
                frames = make(rows)
                yield from (Workload(shape, method, *frames) for method in chosen)
