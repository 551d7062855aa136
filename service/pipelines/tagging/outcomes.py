"""A tagger's answers on some sequences: beside their true tags, or as their likelihood."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, Self

import numpy as np

from algorithms.core.arrays import Array, Json
from algorithms.sequence.corpus import ordered
from algorithms.sequence.metrics import span_metrics, token_metrics
from algorithms.sequence.schemes import Scheme, SchemeName
from service.pipelines.base import Outcome


@dataclass(frozen=True)
class Tagged(Outcome):
    tags: list[Any]
    scheme: SchemeName | None
    lengths: Array
    #: (3, tokens): positions in `tags`, or -1, of the true, the predicted and the commonest tag.
    paths: Array
    #: Whether training never saw each token.
    unseen: Array
    warnings: Sequence[str] = ()

    @classmethod
    def pooled(cls, parts: Sequence[Self]) -> Self:
        tags = ordered({tag for part in parts for tag in part.tags})
        paths = [
            np.array([*map(tags.index, part.tags), -1], np.int32)[part.paths] for part in parts
        ]
        return cls(
            tags,
            next((part.scheme for part in parts if part.scheme), None),
            np.concatenate([part.lengths for part in parts]),
            np.hstack(paths).copy(order="C"),
            np.concatenate([part.unseen for part in parts]),
        )

    def _figures(self, predicted: Array) -> Json:
        figures = token_metrics(self.tags, self.paths[0], predicted, self.unseen)
        if self.scheme:
            scheme, edges = Scheme(self.scheme, self.tags), np.r_[0, self.lengths.cumsum()]
            figures |= span_metrics(scheme, self.paths[0], predicted, edges)
        return figures

    def metrics(self) -> Json:
        return self._figures(self.paths[1])

    def baseline(self) -> Json:
        figures = self._figures(self.paths[2])
        return {name: figures[name] for name in ("accuracy", "span_f1") if name in figures}


@dataclass(frozen=True)
class Explained(Outcome):
    """Of a hidden Markov model with no target. Pairs are the model's, then that of one state."""

    n_tokens: int
    log_likelihoods: Array
    n_parameters: Array
    warnings: Sequence[str] = ()

    @classmethod
    def pooled(cls, parts: Sequence[Self]) -> Self:
        logs = np.sum([part.log_likelihoods for part in parts], axis=0)
        sizes = np.mean([part.n_parameters for part in parts], axis=0)
        return cls(sum(part.n_tokens for part in parts), logs, sizes)

    def _figures(self, which: int) -> Json:
        total, size = float(self.log_likelihoods[which]), float(self.n_parameters[which])
        figures = {
            "log_likelihood": total,
            "mean_log_likelihood": total / self.n_tokens,
            "bic": size * math.log(self.n_tokens) - 2 * total,
            "aic": 2 * size - 2 * total,
        }
        return (figures if math.isfinite(total) else {}) | {"n_tokens": self.n_tokens}

    def metrics(self) -> Json:
        return self._figures(0)

    def baseline(self) -> Json:
        return self._figures(1)
