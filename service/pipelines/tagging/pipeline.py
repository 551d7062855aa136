"""A reader and a tagger, from a dataset or a request to tags and spans."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, Self, cast

import numpy as np
import polars as pl

from algorithms import CRF, HMM
from algorithms.core.arrays import Array, Json
from algorithms.core.estimator import dump, load
from algorithms.core.progress import watch
from algorithms.core.saved import Saved, require
from algorithms.sequence.corpus import Corpus, flat_tags, ordered, positions
from algorithms.sequence.crf import templates
from algorithms.sequence.tagger import PLAIN, Options, Tagger
from service.datasets.dataset import Column, Dataset
from service.datasets.tally import tally
from service.errors import Invalid, listing
from service.pipelines.base import Outcome, Pipeline, Recipe
from service.pipelines.table.target import Target, row_weights
from service.pipelines.tagging.inputs import Input, Reader, listed
from service.pipelines.tagging.outcomes import Explained, Tagged
from service.pipelines.tagging.splitter import Offsets, Splitter

_EXAMPLE_TOKENS = 12


@dataclass(frozen=True, eq=False)
class TaggingPipeline(Pipeline):
    reader: Reader
    estimator: Tagger
    #: None for a hidden Markov model with no tags, whose trivial model is `single`: one state.
    target: Target | None
    single: HMM | None
    splitter: Splitter
    #: The tokens of the training data.
    vocabulary: list[str]

    @classmethod
    def check(cls, recipe: Recipe, columns: Mapping[str, Column]) -> None:
        estimator = recipe.estimator()
        if isinstance(estimator, CRF):
            _check_crf(estimator, recipe, columns)
        elif isinstance(estimator, HMM):
            _check_hmm(estimator, recipe, columns)

    @classmethod
    def fit(cls, recipe: Recipe, data: Dataset) -> Self:
        reader = Reader([Input.of(data, name) for name in recipe.features], data.token)
        corpus, weights = reader.read_dataset(data, []), _sequence_weights(data, recipe.weights)
        estimator, target, single = cast(Tagger, recipe.estimator()), None, None
        if recipe.target is not None:
            tags = data.frame.get_column(recipe.target)
            estimator.fit(corpus, corpus.split(listed(tags)), weights)
            seen = _counted(tags)
            counts = np.array([seen.get(tag, 0) for tag in estimator.tags_])
            rule = data.column(recipe.target).rule
            target = Target(recipe.target, rule, estimator.tags_, counts / max(counts.sum(), 1))
        else:
            assert isinstance(estimator, HMM)
            estimator.fit(corpus, None, weights)
            with watch(None):
                single = estimator.with_one_state().fit(corpus, None, weights)
        counted = _counted(data.frame.get_column(name)) if (name := _text_column(reader)) else {}
        return cls(reader, estimator, target, single, Splitter.learn(counted), sorted(counted))

    @classmethod
    def restore(cls, saved: Saved) -> Self:
        inputs = [Input.model_validate(one) for one in saved.value("inputs", list)]
        reader = Reader(inputs, saved.value("token", str) if "token" in saved else None)

        def tagger_at(name: str) -> Any:
            found = load(saved.part(name))
            fits = isinstance(found, Tagger) and found.columns_ == reader.names
            require(fits, "the estimator does not take these columns")
            return found

        estimator, target, single = tagger_at("estimator"), None, None
        if "target" in saved:
            target = Target.restore(saved.part("target"))
            require(target.labels == estimator.tags_, "the labels are not the estimator's tags")
        else:
            single = tagger_at("single")
            require(isinstance(estimator, HMM) and isinstance(single, HMM), "the target is missing")
        splitter = Splitter.model_validate(saved.value("splitter", dict))
        return cls(reader, estimator, target, single, splitter, saved.strings("vocabulary"))

    def save(self) -> Json:
        return {
            "inputs": [column.model_dump(mode="json") for column in self.reader.inputs],
            "token": self.reader.token,
            "estimator": dump(self.estimator),
            "target": self.target and self.target.save(),
            "single": None if self.single is None else dump(self.single),
            "splitter": self.splitter.model_dump(mode="json"),
            "vocabulary": self.vocabulary,
        }

    def features(self) -> list[Json]:
        return [{"name": column.name, "type": column.rule.type} for column in self.reader.inputs]

    def labels(self) -> list[object]:
        return self.estimator.tags_

    def describe(self) -> Json:
        return self.estimator.describe()

    def importances(self, data: Dataset) -> dict[str, float]:
        return self.estimator.importances()

    def example(self) -> Json:
        def cells(column: Input) -> list[Any]:
            if column.dictionaries:
                return [{}]
            if column.rule.type in ("categorical", "text"):
                return list(column.categories or self.vocabulary[::-1] or ["token"])
            return [{"boolean": True, "datetime": "2024-01-31"}.get(column.rule.type, 0.0)]

        columns = {column.name: cells(column)[:_EXAMPLE_TOKENS] for column in self.reader.inputs}
        sequence = {
            name: (some * _EXAMPLE_TOKENS)[:_EXAMPLE_TOKENS] for name, some in columns.items()
        }
        try:
            self.reply([sequence])
        except Invalid:  # A model with zeros among its probabilities may rule the sequence out.
            return {"sequences": [[]]}
        return {"sequences": [sequence]}

    def reply(
        self,
        sequences: Sequence[Any] | None = None,
        texts: Sequence[str] | None = None,
        known_tags: Sequence[Any] | None = None,
        check: Callable[[Corpus], None] | None = None,
        **options: Any,
    ) -> Json:
        """The reply to a request. `check` may refuse the sequences before any is tagged."""
        warnings: list[str] = []
        if texts is not None:
            offsets = self._split(texts, warnings)
            sequences = [
                [text[a:b] for a, b in own] for text, own in zip(texts, offsets, strict=True)
            ]
        corpus, tokens = self.reader.read_sequences(sequences or (), warnings)
        if check:
            check(corpus)
        try:
            known = None if known_tags is None else self._known(known_tags, corpus)
            answers = self.estimator.answer(corpus, known, Options(**options) if options else PLAIN)
        except ValueError as error:
            raise Invalid(str(error)) from None
        replies = []
        for number, answer in enumerate(answers):
            replies.append(reply := {"tokens": tokens[number], **answer})
            if texts is None:
                self._join_spans(reply)
            else:
                _locate(reply, texts[number], offsets[number])
            if self._spelled:
                for name in reply.keys() & {"marginals", "filtered"}:
                    reply[name] = [
                        dict(zip(self._spelled, row.values(), strict=True)) for row in reply[name]
                    ]
        return {"sequences": replies, "warnings": warnings}

    @cached_property
    def _spelled(self) -> list[str]:
        """The tags as keys of JSON objects, unless they are text already."""
        tags = self.estimator.tags_
        return [] if all(type(tag) is str for tag in tags) else [str(tag).lower() for tag in tags]

    def _known(self, known_tags: Sequence[Any], corpus: Corpus) -> Array:
        try:
            return self.estimator.encode_tags(flat_tags(known_tags, corpus.edges))
        except ValueError as error:
            raise Invalid(f"'known_tags': {error}") from None

    def _split(self, texts: Sequence[str], warnings: list[str]) -> list[list[Offsets]]:
        if [_text_column(self.reader)] != self.reader.names:
            raise Invalid(
                f"The model reads {listing(self.reader.names)}, which raw text does not give. "
                "Send 'sequences', each an object of those columns."
            )
        if self.splitter.unspaced:
            warnings.append(
                "The text was split by the longest words that training saw. For better words, "
                "split it with a model trained with segment=true, and send 'sequences'."
            )
        return [self.splitter.split(text) for text in texts]

    def _join_spans(self, reply: Json) -> None:
        join, tokens = self.splitter.joiner.join, reply["tokens"]
        for span in reply["spans"]:
            try:
                span["text"] = join(tokens[span["start"] : span["end"]])
            except TypeError:
                span["text"] = " ".join(map(str, tokens[span["start"] : span["end"]]))

    def annotate(self, batches: Iterator[Dataset], warnings: list[str]) -> Iterator[pl.DataFrame]:
        tags, n_impossible = pl.Series([*self.estimator.tags_, None]), 0
        for batch in batches:
            corpus = self.reader.read_dataset(batch, warnings)
            with _as_invalid():
                path, confidence = self.estimator.decode_with_marginals(corpus)
            n_impossible += int((path < 0).sum())
            yield pl.DataFrame({"prediction": tags[path], "confidence": confidence})
        if n_impossible:
            warnings.append(
                f"{n_impossible:,} tokens have no tag: the model rules their sequences out."
            )

    def evaluate(self, data: Dataset) -> Outcome:
        warnings: list[str] = []
        corpus = self.reader.read_dataset(data, warnings)
        with _as_invalid():
            return replace(self._outcome(data, corpus), warnings=warnings)

    def _outcome(self, data: Dataset, corpus: Corpus) -> Explained | Tagged:
        if self.target is None:
            models = cast(list[HMM], [self.estimator, self.single])
            logs = np.array([model.log_likelihood(corpus).sum() for model in models])
            return Explained(
                corpus.n_tokens, logs, np.array([one.n_parameters() for one in models])
            )
        truth, scheme = listed(self.target.read(data)), self.estimator.scheme_
        if not (present := set(truth) - {None}):
            raise Invalid(f"The dataset has no token with a tag in '{self.target.name}'.")
        tags = [*self.target.labels, *ordered(present - set(self.target.labels))]
        true = positions(truth, {None: -1} | {tag: n for n, tag in enumerate(tags)})
        trivial = np.full(true.size, self.target.trivial.argmax())
        unseen = np.zeros(true.size, bool)
        if name := _text_column(self.reader):
            unseen = ~np.fromiter(
                map(set(self.vocabulary).__contains__, corpus.columns[name]), bool
            )
        paths = np.array([true, self.estimator.decode(corpus), trivial], np.int32)
        return Tagged(tags, scheme.name if scheme else None, np.diff(corpus.edges), paths, unseen)


@contextmanager
def _as_invalid() -> Iterator[None]:
    """The library's complaint about some cells is the user's to mend."""
    try:
        yield
    except ValueError as error:
        raise Invalid(str(error)) from None


def _counted(cells: pl.Series) -> dict[Any, int]:
    values, counts = tally(cells)
    return dict(zip(values.to_list(), counts.to_list(), strict=True))


def _text_column(reader: Reader) -> str:
    """The input that holds words or characters, or else nothing."""
    words = [
        c.name
        for c in reader.inputs
        if c.rule.type in ("categorical", "text") and not c.dictionaries
    ]
    return reader.token if reader.token and reader.token in words else next(iter(words), "")


def _locate(reply: Json, text: str, offsets: list[Offsets]) -> None:
    reply["offsets"] = offsets
    for span in reply["spans"]:
        start, end = offsets[span["start"]][0], offsets[span["end"] - 1][1]
        span |= {"text": text[start:end], "start_char": start, "end_char": end}


def _sequence_weights(data: Dataset, name: str | None) -> Array | None:
    if (weights := row_weights(data, name)) is None:
        return None
    assert data.lengths is not None
    firsts: Array = weights[np.minimum(data.lengths.cumsum() - data.lengths, weights.size - 1)]
    if (differs := firsts.repeat(data.lengths) != weights).any():
        raise Invalid(
            f"The weight in '{name}' changes inside a sequence, at row {differs.argmax() + 1}. "
            "A tagger weighs whole sequences."
        )
    return firsts


def _check_crf(crf: CRF, recipe: Recipe, columns: Mapping[str, Column]) -> None:
    if recipe.target is None:
        raise Invalid("'crf' learns from tags: name their column in 'target', or choose 'hmm'.")
    if crf.solver in ("gis", "iis") and columns[recipe.target].missing:
        raise Invalid(
            f"'{crf.solver}' needs a tag for every token, and '{recipe.target}' has gaps."
        )
    if crf.template is not None:
        try:
            templates.parse(crf.template, len(recipe.features))
        except ValueError as error:
            raise Invalid(f"{error} 'features' is {listing(recipe.features)}.") from None


def _check_hmm(hmm: HMM, recipe: Recipe, columns: Mapping[str, Column]) -> None:
    symbolic = [
        name for name in recipe.features if columns[name].type not in ("numeric", "datetime")
    ]
    if symbolic and (hmm.emission == "gaussian" or (hmm.means is not None and hmm.symbols is None)):
        raise Invalid(f"Gaussian emissions need numbers, which {listing(symbolic)} does not hold.")
    if recipe.target is not None and hmm.states is None:
        n_tags, n_states = columns[recipe.target].distinct, hmm.n_states_given()
        if n_states not in (None, n_tags):
            raise Invalid(
                f"'{recipe.target}' has {n_tags} tags, but the parameters are for {n_states} "
                'states. Name them all in "states", or set "target": null to ignore the tags.'
            )
