"""B, the emission probabilities: categorical for a column of symbols, Gaussian for numbers.

Each kind reads its columns, adds ln P(observation | state) to a lattice's scores, and is refitted
from weighted states. A missing observation adds nothing.
"""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import repeat
from typing import Any, NamedTuple, Self

import numpy as np
from scipy.special import xlogy

from algorithms.core.arrays import Array, Json, plain
from algorithms.core.saved import Saved, require
from algorithms.mixture.gaussians import CovarianceType, Gaussians, Scatter
from algorithms.sequence.corpus import Column, Corpus, as_list, ordered, real_matrix, saved_symbols
from algorithms.sequence.hmm.kernels import add_rows
from algorithms.sequence.hmm.unseen import Guesser
from algorithms.sequence.lattice import padded, width_of

_IN_ORDER = np.empty(0, np.int32)
#: The guess from a word's spelling counts as this many tokens of it.
_GUESS_TOKENS = 0.5
_SYMBOLS_SHOWN = 50


def logarithm(probabilities: Array) -> Array:
    with np.errstate(divide="ignore"):
        logs: Array = np.log(probabilities)
    return logs


def normalised(counts: Array, otherwise: Array) -> Array:
    """Rows that sum to 1; a row with no counts is taken from `otherwise`."""
    totals = counts.sum(axis=-1, keepdims=True)
    rows: Array = np.divide(counts, totals, out=otherwise.astype(np.float64), where=totals > 0)
    return rows


def saved_probabilities(saved: Saved, name: str, *shape: int) -> Array:
    rows = saved.array(name, shape)
    proper = (
        (rows >= 0).all() and (rows <= 1).all() and np.allclose(rows.sum(axis=-1), 1, atol=1e-4)
    )
    require(proper, f"'{name}' does not hold probabilities that sum to 1")
    return rows


def _small_whole_numbers(cells: Column) -> bool:
    """Whether a table from each number to its code is the quicker way to read a column."""
    whole = isinstance(cells, np.ndarray) and cells.dtype in (np.int32, np.int64) and cells.size
    return bool(whole and 0 <= cells.min() <= cells.max() < cells.size)


class Vocabulary:
    """The symbols of a column. After their codes come one for unseen and one for missing."""

    def __init__(self, column: str, symbols: list[Any]) -> None:
        self.column, self.symbols, self.unseen = column, symbols, len(symbols)
        self.codes = {symbol: code for code, symbol in enumerate(symbols)} | {None: self.unseen + 1}

    @classmethod
    def of(cls, corpus: Corpus, column: str) -> Self:
        try:
            symbols = ordered(set(as_list(corpus.columns[column])))
        except TypeError:
            raise ValueError(f"Column '{column}' must hold text or numbers.") from None
        whole = all(isinstance(symbol, float) and symbol.is_integer() for symbol in symbols)
        return cls(column, list(map(int, symbols)) if whole else symbols)

    def read(self, corpus: Corpus) -> Array:
        cells = corpus.columns[self.column]
        if _small_whole_numbers(cells):
            codes = [self.codes.get(number, self.unseen) for number in range(cells.max() + 1)]
            found: Array = np.array(codes, np.int32)[cells]
            return found
        cells = as_list(cells)
        try:
            return np.fromiter(
                map(self.codes.get, cells, repeat(self.unseen)), np.int32, len(cells)
            )
        except TypeError:
            raise ValueError(f"Column '{self.column}' must hold text or numbers.") from None


class Spelling(NamedTuple):
    """The model of unseen words, and the counts (words, states) that it was made from."""

    counts: Array
    guesser: Guesser

    @classmethod
    def of(cls, vocabulary: Vocabulary, counts: Array) -> Self:
        return cls(counts, Guesser([str(word) for word in vocabulary.symbols], counts))

    def prior(self, vocabulary: Vocabulary) -> Array:
        guesses = self.guesser.guess([str(word) for word in vocabulary.symbols])
        prior: Array = _GUESS_TOKENS * np.vstack([guesses, self.guesser.overall]).T
        return prior


@dataclass(frozen=True, eq=False)
class Categorical:
    vocabulary: Vocabulary
    #: (states, symbols + 1). The last column is the probability of an unseen symbol.
    probabilities: Array
    #: Imaginary counts that are added to the real ones; a number, or in the same shape.
    prior: Any = 0.0
    spelling: Spelling | None = None

    @property
    def columns(self) -> list[str]:
        return [self.vocabulary.column]

    @property
    def holds_words(self) -> bool:
        return any(isinstance(symbol, str) for symbol in self.vocabulary.symbols)

    @cached_property
    def _table(self) -> Array:
        logs = np.vstack([logarithm(self.probabilities.T), np.zeros(len(self.probabilities))])
        if not self.probabilities[:, -1].all():
            logs[-2] = 0.0  # With no smoothing, an unseen symbol can only be left out.
        return padded(logs, 0.0)

    def read(self, corpus: Corpus) -> Array:
        return self.vocabulary.read(corpus)

    def score(self, codes: Array, scores: Array) -> None:
        add_rows(self._table, codes, scores, _IN_ORDER)

    def score_new(self, corpus: Corpus, scores: Array) -> None:
        """`score` for tokens that may be unseen."""
        codes = self.read(corpus)
        self.score(codes, scores)
        if self.spelling and (novel := np.flatnonzero(codes == self.vocabulary.unseen)).size:
            cells, guesser = corpus.columns[self.vocabulary.column], self.spelling.guesser
            guesses = guesser.guess([str(cells[t]) for t in novel.tolist()])
            scores[novel, : guesses.shape[1]] += np.log(guesses / guesser.overall)

    def tallies(self, n_tokens: int, n_threads: int) -> list[Array]:
        return list(
            np.zeros((n_threads, self.vocabulary.unseen + 2, width_of(len(self.probabilities))))
        )

    def tally(self, codes: Array, tokens: slice, states: Array, into: Array) -> None:
        add_rows(states, _IN_ORDER, into, codes[tokens])

    def counts(self, tallies: Sequence[Array]) -> Array:
        """(states, symbols + 1)."""
        counts: Array = sum(tallies[1:], tallies[0])[:-1, : len(self.probabilities)].T
        return counts

    def refit(self, codes: Array, tallies: Sequence[Array]) -> Self:
        counts = self.counts(tallies) + self.prior
        return replace(self, probabilities=plain(normalised(counts, self.probabilities)))

    def n_parameters(self) -> int:
        return len(self.probabilities) * max(self.vocabulary.unseen - 1, 0)

    def log_prior(self) -> float:
        return log_prior(self.prior, self.probabilities)

    def information(self, shares: Array) -> dict[str, float]:
        """The mutual information of the state and the symbol."""
        joint = shares[:, None] * self.probabilities
        overall = joint.sum(axis=0)
        nats = xlogy(joint, self.probabilities).sum() - xlogy(overall, overall).sum()
        return {self.vocabulary.column: max(float(nats), 0.0)}

    def describe(self, states: Sequence[Any]) -> Json:
        symbols, rows = self.vocabulary.symbols, self.probabilities[:, :-1]
        likeliest = (np.argsort(-row, kind="stable")[:_SYMBOLS_SHOWN] for row in rows)
        return {
            "type": "categorical",
            "columns": self.columns,
            "n_symbols": len(symbols),
            "symbols_shown": min(len(symbols), _SYMBOLS_SHOWN),
            "states": {
                str(state): {str(symbols[code]): float(row[code]) for code in codes}
                for state, row, codes in zip(states, rows, likeliest, strict=True)
            },
        }

    def save(self) -> Json:
        return {
            "column": self.vocabulary.column,
            "symbols": self.vocabulary.symbols,
            "probabilities": self.probabilities,
            "tagged": plain(self.spelling.counts) if self.spelling else None,
        }

    @classmethod
    def restore(cls, saved: Saved, n_states: int) -> Self:
        vocabulary = Vocabulary(saved.value("column", str), saved_symbols(saved, "symbols"))
        rows, spelling = (
            saved_probabilities(saved, "probabilities", n_states, vocabulary.unseen + 1),
            None,
        )
        if "tagged" in saved:
            counts = saved.array("tagged", (vocabulary.unseen, n_states))
            require(
                counts.size and 0 <= counts.min() <= counts.max() < 1e200,
                "'tagged' must hold counts",
            )
            spelling = Spelling.of(vocabulary, counts)
        return cls(vocabulary, rows, spelling=spelling)


def log_prior(imaginary: Any, probabilities: Array) -> float:
    """The log density of a Dirichlet prior, less a constant. A given 0 has no part in it."""
    if not np.count_nonzero(imaginary):
        return 0.0
    return float(xlogy(imaginary, np.where(probabilities > 0, probabilities, 1.0)).sum())


def complete_rows(readings: Array) -> Array | slice:
    gaps = np.isnan(readings).any(axis=1)
    return np.flatnonzero(~gaps) if gaps.any() else slice(None)


@dataclass(frozen=True, eq=False)
class Normal:
    """One Gaussian over all the measured columns for each state."""

    columns: list[str]
    gaussians: Gaussians
    #: Of the training data; it sets the floor of the variances.
    scatter: Scatter | None = None

    def read(self, corpus: Corpus) -> Array:
        return real_matrix(corpus, self.columns)

    def score(self, readings: Array, scores: Array) -> None:
        rows = complete_rows(readings)
        scores[rows, : len(self.gaussians.means)] += self.gaussians.log_density(readings[rows])

    def score_new(self, corpus: Corpus, scores: Array) -> None:
        self.score(self.read(corpus), scores)

    def tallies(self, n_tokens: int, n_threads: int) -> list[Array]:
        """Threads share one array of responsibilities, since each writes its own rows."""
        return [np.empty((n_tokens, len(self.gaussians.means)))] * n_threads

    def tally(self, readings: Array, tokens: slice, states: Array, into: Array) -> None:
        into[tokens] = states[:, : into.shape[1]]

    def refit(self, readings: Array, tallies: Sequence[Array]) -> Self:
        assert self.scatter is not None
        rows = complete_rows(readings)
        fitted = self.gaussians.refit(readings[rows], tallies[0][rows], self.scatter)
        return replace(self, gaussians=fitted)

    def n_parameters(self) -> int:
        means = self.gaussians.means
        return means.size + self.gaussians.form.n_parameters(*means.shape)

    def log_prior(self) -> float:
        return 0.0

    def information(self, shares: Array) -> dict[str, float]:
        """How much knowing the state narrows each column: half the log of the variances' ratio."""
        means = self.gaussians.means
        within = self.gaussians.form.variances(self.gaussians.spreads)
        overall = shares @ (within + (means - shares @ means) ** 2)
        nats = np.maximum(0.5 * (np.log(overall) - shares @ np.log(within)), 0.0)
        return dict(zip(self.columns, nats.tolist(), strict=True))

    def describe(self, states: Sequence[Any]) -> Json:
        by_state = dict(zip(map(str, states), self.gaussians.describe(), strict=True))
        return {"type": "gaussian", "columns": self.columns, "states": by_state}

    def save(self) -> Json:
        return {"columns": self.columns} | self.gaussians.save()

    @classmethod
    def restore(cls, saved: Saved, n_states: int, covariance_type: CovarianceType) -> Self:
        columns = saved.strings("columns")
        return cls(columns, Gaussians.restore(saved, covariance_type, n_states, len(columns)))


Emission = Categorical | Normal
