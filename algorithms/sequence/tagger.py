"""What HMM and CRF do alike: read sequences, and answer from the lattice that the model fills."""

import math
from abc import abstractmethod
from collections.abc import Callable, Sequence
from functools import partial
from typing import Any, ClassVar, Literal, NamedTuple, Self, TypeVar

import numpy as np
from sklearn.utils.validation import check_is_fitted

from algorithms.core.arrays import Array, Json
from algorithms.core.catalogue import Task
from algorithms.core.estimator import Estimator
from algorithms.core.params import param
from algorithms.core.saved import Saved, require
from algorithms.core.tabular import checked_weights
from algorithms.core.threads import run_each
from algorithms.sequence.corpus import (
    MAX_TAGS,
    Corpus,
    as_corpus,
    batches,
    flat_tags,
    ordered,
    positions,
    saved_symbols,
)
from algorithms.sequence.lattice import Chain, Lattice, Posterior, width_of
from algorithms.sequence.schemes import SCHEME_NAMES, Scheme, recognise, spells_spans

Result = TypeVar("Result")

#: The cells (tokens times tags) of a lattice that is worked on at once; it stays in the cache.
BATCH_CELLS = 1 << 16
#: More tokens at once than this cost memory, and save no time.
_BATCH_TOKENS = 1000


class Options(NamedTuple):
    """What an answer holds beside the best tags, and which paths it may use."""

    marginals: bool = False
    #: The probability of each tag given only the tokens so far.
    filtered: bool = False
    n_best: int | None = None
    explain: bool = False
    #: Keep to the sequences that the tag scheme allows.
    constrain: bool = True


PLAIN = Options()
_NO_TAGS = np.empty(0, np.int32)


class Tagger(Estimator):
    task: ClassVar[Task] = "tagging"
    #: Whether Z is the probability of the tokens.
    generative: ClassVar[bool] = False

    scheme: Literal["auto", "none", "iob1", "iob2", "bioes", "bmes"] = param(
        "auto", "How tags spell spans. `auto` recognises the scheme from the training tags."
    )

    @abstractmethod
    def _fit(self, corpus: Corpus, path: Array, weights: Array) -> None:
        """Learn from checked input.

        `path` holds positions in `tags_`, and -1 for no tag. It is empty if no tags were given.
        """

    @abstractmethod
    def lattice(self, corpus: Corpus, rules: Chain | None = None) -> Lattice:
        """The model's scores for every path that the rules allow."""

    @abstractmethod
    def _explain(self, corpus: Corpus, path: Array) -> list[Json]:
        """The parts of each token's score along a path."""

    @abstractmethod
    def _influence(self) -> dict[str, float]:
        """How much the model makes of each input column, in any unit."""

    def describe(self) -> Json:
        """What was learned, as JSON."""
        return {"tags": self.tags_, "scheme": self.scheme_.name if self.scheme_ else None}

    def importances(self) -> dict[str, float]:
        """Each input column's share of the model, the largest first."""
        amounts = self._influence()
        total, ranked = sum(amounts.values()) or 1.0, sorted(amounts.items(), key=lambda x: -x[1])
        return {name: amount / total for name, amount in ranked}

    def _tag_set(self, seen: list[Any]) -> list[Any]:
        """The model's tags, given those that the training data has."""
        if len(seen) < 2:
            raise ValueError(f"A tagger needs two tags or more, and the data has {len(seen)}.")
        return seen

    @property
    def token_cells(self) -> int:
        """How many scores the lattice holds for a token."""
        return width_of(len(self.tags_))

    def _read(self, X: Any, names: Sequence[str] | None) -> Corpus:
        return as_corpus(X, names)

    def fit(self, X: Any, y: Any = None, sample_weight: Any = None) -> Self:
        """Learn from sequences and their tags, of which None is unknown. Weights go by sequence."""
        self.check_params()
        corpus = self._read(X, None)
        if not corpus.n_tokens:
            raise ValueError("There are no tokens to learn from.")
        tags = [] if y is None else flat_tags(y, corpus.edges)
        weights = checked_weights(sample_weight, len(corpus))
        if weights is not None and not weights.all():
            corpus, kept = corpus.take(np.flatnonzero(weights))
            y = corpus.split([tags[t] for t in kept]) if tags else None
            return self.fit(corpus, y, weights[weights > 0])
        self.columns_ = list(corpus.columns)
        self._name_tags(self._tag_set(ordered(set(tags))))
        if len(self.tags_) > MAX_TAGS:
            raise ValueError(f"There are {len(self.tags_)} tags, and the limit is {MAX_TAGS}.")
        path = self.encode_tags(tags) if tags else _NO_TAGS
        self.scheme_ = self._choose_scheme(path, corpus.edges)
        self._fit(corpus, path, np.ones(len(corpus)) if weights is None else weights)
        if self.scheme_ and (slips := self.scheme_.slips(path, corpus.edges)):
            self.training_.warnings.append(
                f"The training tags break the {self.scheme_.name.upper()} scheme {slips} time(s). "
                "Answers keep to the scheme unless `constrain` is false."
            )
        return self

    def _name_tags(self, tags: list[Any]) -> None:
        self.tags_, self._tag_array = tags, np.array(tags, object)
        self._positions = {None: -1} | {tag: position for position, tag in enumerate(tags)}

    def _choose_scheme(self, path: Array, edges: Array) -> Scheme | None:
        if self.scheme == "auto":
            return recognise(self.tags_, path, edges)
        if self.scheme == "none":
            return None
        if not spells_spans(self.tags_):
            raise ValueError(f"scheme='{self.scheme}' needs tags such as B-PER, I-PER and O.")
        return Scheme(self.scheme, self.tags_)

    def encode_tags(self, tags: Sequence[Any]) -> Array:
        """Positions in `tags_`, with -1 for None."""
        try:
            return positions(tags, self._positions)
        except KeyError as error:
            known = ", ".join(map(repr, self.tags_[:50]))
            raise ValueError(f"The model has no tag {error}; its tags are {known}.") from None

    def _request(self, X: Any, known_tags: Any = None) -> tuple[Corpus, Array | None]:
        if not self.__sklearn_is_fitted__():
            check_is_fitted(self)
        corpus = self._read(X, self.columns_)
        if known_tags is None:
            return corpus, None
        return corpus, self.encode_tags(flat_tags(known_tags, corpus.edges))

    def _in_batches(
        self, work: Callable[[Corpus, Array | None], Result], corpus: Corpus, known: Array | None
    ) -> list[Result]:
        size = max(1, min(_BATCH_TOKENS, BATCH_CELLS // self.token_cells))
        if corpus.n_tokens <= size:
            return [work(corpus, known)]

        def run(batch: tuple[int, int]) -> Result:
            tokens = slice(*corpus.edges[list(batch)])
            return work(corpus.part(*batch), None if known is None else known[tokens])

        return run_each(run, batches(corpus.edges, size))

    def _allowed(self, corpus: Corpus, known: Array | None, constrain: bool) -> Lattice:
        """The paths that keep to the scheme and the known tags."""
        lattice = self.lattice(corpus, self.scheme_.rules if self.scheme_ and constrain else None)
        if known is not None:
            lattice.restrict(known)
        return lattice

    def decode(self, corpus: Corpus, known: Array | None = None, constrain: bool = True) -> Array:
        """Each token's position in `tags_`; -1 all through a sequence that has no possible path."""

        def best(part: Corpus, fixed: Array | None) -> Array:
            return self._allowed(part, fixed, constrain).viterbi(last=True)[0]

        return _joined(self._in_batches(best, corpus, known))

    def predict(self, X: Any, *, known_tags: Any = None, constrain: bool = True) -> list[list[Any]]:
        """The most probable tags of each sequence."""
        corpus, known = self._request(X, known_tags)
        path = self.decode(corpus, known, constrain)
        if path.size and path[path.argmin()] < 0:
            number = np.searchsorted(corpus.edges, path.argmin(), side="right") - 1
            raise self._impossible(int(number), known, constrain)
        # With the columns gone, making the lists does not set the garbage collector to walk them.
        corpus = Corpus({}, corpus.edges)
        return corpus.split(self._tag_array.take(path).tolist())

    def decode_with_marginals(self, corpus: Corpus) -> tuple[Array, Array]:
        """`decode`, and the probability of each tag in it, which is 0 where there is no path."""

        def of_batch(part: Corpus, _known: Array | None) -> tuple[Array, Array]:
            lattice = self._allowed(part, None, constrain=True)
            marginals, (path, _) = Posterior(lattice).marginals, lattice.viterbi(last=True)
            return path, np.minimum(marginals[np.arange(path.size), path], 1.0)

        paths, probabilities = zip(*self._in_batches(of_batch, corpus, None), strict=True)
        return _joined(paths), _joined(probabilities)

    def predict_proba(self, X: Any) -> list[Array]:
        """For each sequence, P(tag | all its tokens) as tokens by `tags_`; 0 if it has no path."""

        def of_batch(part: Corpus, _known: Array | None) -> list[Array]:
            marginals = Posterior(self._allowed(part, None, constrain=True)).marginals
            return part.split(np.minimum(marginals[:, : len(self.tags_)], 1.0))

        return [rows for part in self._in_batches(of_batch, *self._request(X)) for rows in part]

    def score(self, X: Any, y: Any) -> float:
        """The share of the given tags that are predicted."""
        corpus, _ = self._request(X)
        pairs = zip(self.decode(corpus).tolist(), flat_tags(y, corpus.edges), strict=True)
        right = [self._positions.get(tag) == found for found, tag in pairs if tag is not None]
        return float(np.mean(right))

    def tag(self, X: Any, *, known_tags: Any = None, **options: Any) -> list[Json]:
        """For each sequence, its tags, their log-probability, its spans, and any of `Options`."""
        return self.answer(*self._request(X, known_tags), Options(**options))

    def answer(self, corpus: Corpus, known: Array | None, options: Options) -> list[Json]:
        """`tag` with no check of the input. It is safe to call from many threads at once."""
        if corpus.edges.size == 2:
            answers = self._answer(corpus, known, options)
        else:
            parts = self._in_batches(partial(self._answer, options=options), corpus, known)
            answers = [answer for part in parts for answer in part]
        for number, answer in enumerate(answers):
            if not math.isfinite(answer["log_probability"]):
                raise self._impossible(number, known, options.constrain)
        return answers

    def _impossible(self, number: int, known: Array | None, constrain: bool) -> ValueError:
        limits = ["has its `known_tags`"] * (known is not None)
        if self.scheme_ and constrain:
            limits.append(f"keeps to the {self.scheme_.name.upper()} scheme (see `constrain`)")
        which = f" that {' and '.join(limits)}" if limits else ""
        return ValueError(f"Sequence {number}: every tagging{which} has probability 0.")

    def _answer(self, corpus: Corpus, known: Array | None, options: Options) -> list[Json]:
        lattice = self._allowed(corpus, known, options.constrain)
        posterior = Posterior(lattice, beta=True)
        path, delta = lattice.viterbi()
        logs = posterior.log_probabilities(path).tolist()
        tags = corpus.split(self._tag_array.take(path).tolist())
        answers: list[Json] = [
            {"tags": one, "log_probability": min(log, 0.0), "spans": []}
            for one, log in zip(tags, logs, strict=True)
        ]
        if not math.isfinite(sum(logs)):
            return answers
        if self.scheme_:
            _add_spans(answers, self.scheme_, path, posterior)
        if options is PLAIN and not self.generative:
            return answers
        extras: Json = {}
        if self.generative:
            restricted = self.scheme_ or known is not None
            free = self.lattice(corpus) if restricted else posterior
            extras["log_likelihood"] = free.log_partitions().tolist()
        if options.marginals:
            extras["marginals"] = corpus.split(self._by_tag(posterior.marginals))
        if options.filtered:
            alpha = Posterior(lattice, in_logs=True).alpha
            extras["filtered"] = corpus.split(self._by_tag(np.exp(alpha)))
        if options.n_best:
            extras["alternatives"] = self._alternatives(lattice, delta, logs, options.n_best)
        if options.explain:
            extras["explanations"] = corpus.split(self._explain(corpus, path))
        for name, values in extras.items():
            for answer, value in zip(answers, values, strict=True):
                answer[name] = value
        return answers

    def _by_tag(self, probabilities: Array) -> list[dict[Any, float]]:
        rows = np.minimum(probabilities[:, : len(self.tags_)], 1.0).tolist()
        return [dict(zip(self.tags_, row, strict=True)) for row in rows]

    def _alternatives(
        self, lattice: Lattice, delta: Array, logs: list[float], n: int
    ) -> list[list[Json]]:
        return [
            [
                {"tags": self._tag_array[path].tolist(), "log_probability": min(log, 0.0) - gap}
                for path, gap in lattice.ranked_paths(delta, sequence, n)
            ]
            for sequence, log in enumerate(logs)
        ]

    def _save_inputs(self) -> Json:
        scheme = self.scheme_.name if self.scheme_ else None
        return {"columns": self.columns_, "tags": self.tags_, "scheme": scheme}

    def _restore_inputs(self, saved: Saved) -> None:
        self.columns_ = saved.strings("columns")
        require(0 < len(self.columns_) == len(set(self.columns_)), "'columns' must be distinct")
        self._name_tags(saved_symbols(saved, "tags"))
        require(0 < len(self.tags_) <= MAX_TAGS, f"'tags' must hold from 1 to {MAX_TAGS} tags")
        self.scheme_ = None
        if "scheme" in saved:
            names = [name for name in SCHEME_NAMES if name == saved.value("scheme", str)]
            require(names, "'scheme' is not a known scheme")
            self.scheme_ = Scheme(names[0], self.tags_)


def _joined(parts: Sequence[Array]) -> Array:
    return parts[0] if len(parts) == 1 else np.concatenate(parts)


def _add_spans(answers: list[Json], scheme: Scheme, path: Array, posterior: Posterior) -> None:
    spans = scheme.spans(path, posterior.lattice.edges)
    confidences = scheme.confidences(spans, posterior).tolist()
    labels, lists = scheme.labels, [answer["spans"] for answer in answers]
    for (sequence, start, end, label), confidence in zip(spans.tolist(), confidences, strict=True):
        lists[sequence].append(
            {"label": labels[label], "start": start, "end": end, "confidence": confidence}
        )
