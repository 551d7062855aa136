"""B, the emission probabilities: categorical for a column of symbols, Gaussian for numbers.

Each kind adds ln P(observation | state) to a lattice's scores, and is refitted from its expected
counts or moments. A missing observation adds nothing.
"""

from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any, NamedTuple, Self

import numpy as np
from scipy.special import xlogy

from algorithms.core.arrays import Array, Json, plain
from algorithms.core.saved import Saved, require
from algorithms.mixture.gaussians import CovarianceType, Gaussians, Moments, Scatter
from algorithms.sequence.corpus import Corpus, real_matrix, saved_symbols
from algorithms.sequence.hmm import kernels
from algorithms.sequence.hmm.distributions import NO_PRIOR, estimated, saved_probabilities
from algorithms.sequence.hmm.unseen import Guesser
from algorithms.sequence.hmm.vocabulary import Vocabulary

#: The guess from a word's spelling counts as this many tokens of it.
_GUESS_TOKENS = 0.5
_SYMBOLS_SHOWN = 50


class Spelling(NamedTuple):
    """The model of unseen words, and the counts (words, states) that it was made from."""

    counts: Array
    guesser: Guesser

    @classmethod
    def of(cls, vocabulary: Vocabulary, counts: Array) -> Self:
        return cls(counts, Guesser([str(word) for word in vocabulary.symbols], counts))

    def prior(self, vocabulary: Vocabulary) -> Array:
        guesses = self.guesser.guess([str(word) for word in vocabulary.symbols])
        return plain(_GUESS_TOKENS * np.vstack([guesses, self.guesser.overall]).T)


@dataclass(frozen=True, eq=False)
class Categorical:
    vocabulary: Vocabulary
    #: (states, symbols + 1). The last column is the probability of an unseen symbol.
    probabilities: Array
    prior: Array = field(default_factory=lambda: NO_PRIOR)
    spelling: Spelling | None = None

    @property
    def columns(self) -> list[str]:
        return [self.vocabulary.column]

    @property
    def holds_words(self) -> bool:
        return any(isinstance(symbol, str) for symbol in self.vocabulary.symbols)

    @cached_property
    def table(self) -> Array:
        """(codes, padded states): what each code adds to a token's scores."""
        return kernels.emission_table(self.probabilities)

    def score(self, corpus: Corpus, scores: Array) -> None:
        codes = self.vocabulary.read(corpus)
        kernels.add_rows(self.table, codes, scores)
        if self.spelling and (novel := np.flatnonzero(codes == self.vocabulary.unseen)).size:
            cells, guesser = corpus.columns[self.vocabulary.column], self.spelling.guesser
            guesses = guesser.guess([str(cells[t]) for t in novel.tolist()])
            scores[novel, : guesses.shape[1]] += np.log(guesses / guesser.overall)

    def refit(self, counts: Array) -> Self:
        """The M step, for counts in the shape of `probabilities`."""
        rows = estimated(counts, self.probabilities, self.prior)
        return type(self)(self.vocabulary, rows, self.prior, self.spelling)

    def n_parameters(self) -> int:
        return len(self.probabilities) * max(self.vocabulary.unseen - 1, 0)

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
        rows = saved_probabilities(saved, "probabilities", n_states, vocabulary.unseen + 1)
        spelling = None
        if "tagged" in saved:
            counts = saved.array("tagged", (vocabulary.unseen, n_states))
            require(
                counts.size and 0 <= counts.min() <= counts.max() < 1e200,
                "'tagged' must hold counts",
            )
            spelling = Spelling.of(vocabulary, counts)
        return cls(vocabulary, rows, spelling=spelling)


def complete_rows(readings: Array) -> Array | slice:
    gaps = np.isnan(readings)
    return np.flatnonzero(~gaps.any(axis=1)) if gaps.any() else slice(None)


@dataclass(frozen=True, eq=False)
class Normal:
    """One Gaussian over all the measured columns for each state."""

    columns: list[str]
    gaussians: Gaussians
    #: Of the training data; it sets the floor of the variances.
    scatter: Scatter | None = None

    @classmethod
    def broad(cls, columns: list[str], readings: Array, k: int, form: CovarianceType) -> Self:
        """The same in every state: as wide as all the readings."""
        if not len(readings := readings[complete_rows(readings)]):
            raise ValueError(f"No token has a number in each of {', '.join(columns)}.")
        scatter = Scatter.of(readings, None)
        return cls(columns, Gaussians.broad(form, np.tile(scatter.mean, (k, 1)), scatter), scatter)

    def log_densities(self, readings: Array) -> Array:
        """(tokens, states); 0 for a token that lacks a number."""
        logs = self.gaussians.log_density(readings)
        if (gaps := np.isnan(readings)).any():
            logs[gaps.any(axis=1)] = 0.0
        return logs

    def score(self, corpus: Corpus, scores: Array) -> None:
        logs = self.log_densities(real_matrix(corpus, self.columns))
        scores[:, : logs.shape[1]] += logs

    def moments(self, readings: Array, states: Array) -> Moments:
        """Of the readings, where `states` (tokens, states) is each one's weight in each state."""
        rows = complete_rows(readings)
        return self.gaussians.moments(readings[rows], states[rows])

    def refit(self, moments: Moments) -> Self:
        assert self.scatter is not None
        return type(self)(
            self.columns, self.gaussians.maximise(moments, self.scatter), self.scatter
        )

    def n_parameters(self) -> int:
        means = self.gaussians.means
        return means.size + self.gaussians.form.n_parameters(*means.shape)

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
