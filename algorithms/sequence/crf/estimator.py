"""The linear-chain conditional random field.

Model: P(y | x) = exp(Σₜ Σₖ λₖ tₖ(yₜ₋₁, yₜ, x, t) + Σₜ Σₗ μₗ sₗ(yₜ, x, t)) / Z(x), with transition
features t and state features s.
Strategy: minimise -Σ ln P(y | x) + c1·Σ|w| + c2·Σw².
Algorithm: L-BFGS (OWL-QN when c1 > 0), gradient descent, averaged SGD, GIS or IIS, on the
marginals of forward-backward; Viterbi to tag.
"""

from collections.abc import Mapping, Sequence
from typing import Any, ClassVar, Literal

import numpy as np

from algorithms.core.arrays import Array, Json
from algorithms.core.catalogue import Method
from algorithms.core.params import param
from algorithms.core.saved import DamagedState, Saved, require
from algorithms.core.threads import serial_blas, thread_count
from algorithms.optimize import Penalty, Stopping
from algorithms.sequence.corpus import Corpus, as_corpus, as_list, batches, is_real, tag_pairs
from algorithms.sequence.crf import description, solvers, templates
from algorithms.sequence.crf.attributes import everywhere
from algorithms.sequence.crf.dictionaries import DictionaryObserver
from algorithms.sequence.crf.features import TemplateObserver
from algorithms.sequence.crf.likelihood import Factor, Likelihood, make_batches
from algorithms.sequence.crf.weights import Weights, choose_features
from algorithms.sequence.lattice import Chain, Lattice, padded, width_of
from algorithms.sequence.tagger import BATCH_CELLS, Tagger

_IIS_TOTALS = 8
_SGD_TOKENS = 256
_FEATURES_SHOWN = 20


class CRF(Tagger):
    """Tags sequences of tokens, of rows of columns, or of feature dictionaries."""

    facts: ClassVar[Method] = Method(
        type="crf",
        title="Conditional random field",
        summary="The most accurate tagger here: names, chunks, parts of speech and word "
        "boundaries, from each token's spelling and its neighbours.",
        chapter=11,
        problem="tagging",
        kind="discriminative",
        probabilistic="both",
        form="log-linear",
        model="P(tags given tokens)",
        strategy="maximum likelihood, plain or regularised",
        loss="log loss",
        algorithm="iterative scaling, gradient descent, quasi-Newton; Viterbi",
        example={"c2": 0.1},
        search_space={"c2": [0.3, 0.03, 1.0, 0.01], "all_possible_states": [False, True]},
        variants=({"solver": "sgd", "max_iter": 2}, {"solver": "iis", "max_iter": 2}),
    )

    solver: Literal["lbfgs", "gd", "sgd", "gis", "iis"] = param(
        "lbfgs",
        "L-BFGS (OWL-QN when c1 > 0), gradient descent, averaged stochastic gradient descent, or "
        "generalised or improved iterative scaling. The first is by far the fastest.",
    )
    c1: float = param(0.0, "The L1 penalty c1·Σ|w|, which makes a small model.", ge=0, le=1e9)
    c2: float = param(0.1, "The L2 penalty c2·Σw².", ge=0, le=1e9)
    feature_set: Literal["auto", "words", "characters", "given"] = param(
        "auto",
        "Built-in features for `words` or for `characters`, or the columns as `given` (feature "
        "dictionaries). `auto` goes by the tokens.",
    )
    template: str | None = param(
        None, "The text of a CRF++ template file, in place of `feature_set`.", max_length=100_000
    )
    min_freq: int = param(
        1, "Leave out attributes that occur less often than this.", ge=1, le=10**9
    )
    all_possible_states: bool = param(
        False, "Give each attribute a weight for every tag, not only for those it was seen with."
    )
    all_possible_transitions: bool = param(
        True, "Give a weight to every pair of tags, not only to the pairs that were seen."
    )
    max_iter: int = param(1000, "The most iterations, or epochs of `sgd`.", ge=1, le=10**7)
    tol: float | None = param(
        None,
        "Stop when ten iterations lower the objective by less than this share of it. The default "
        "is 1e-3 for `lbfgs` and `sgd`, and 1e-5 for the solvers that take small steps.",
        ge=0,
        le=1,
    )
    random_state: int | None = param(0, "Seeds the order of the batches in `sgd`.", ge=0)

    def check_params(self) -> None:
        super().check_params()
        if self.c1 and self.solver == "sgd":
            raise ValueError("solver='sgd' takes no L1 penalty; set c1=0 or use 'lbfgs'.")
        if self.template is not None:
            if self.feature_set != "auto":
                raise ValueError("Give either a template or a feature_set, not both.")
            templates.parse(self.template)

    def _read(self, X: Any, names: Sequence[str] | None) -> Corpus:
        return as_corpus(X, names, rows=self.feature_set != "given")

    def _choose_features(self, corpus: Corpus) -> None:
        self.feature_set_: str = self.feature_set
        firsts = (
            next((one for one in cells if one is not None), None)
            for cells in corpus.columns.values()
        )
        if self.template is not None:
            self.feature_set_ = "template"
        elif self.feature_set == "auto" and any(isinstance(one, Mapping | list) for one in firsts):
            self.feature_set_ = "given"
        self.measured_: list[str] = []
        if self.feature_set_ not in ("template", "given"):
            self.measured_ = [name for name, cells in corpus.columns.items() if is_real(cells)]
        if self.feature_set_ == "auto":
            text = (cells for name, cells in corpus.columns.items() if name not in self.measured_)
            single = all(len(str(cell)) <= 1 for cell in as_list(next(text, [])))
            self.feature_set_ = "characters" if single else "words"
        self._make_observers()

    def _make_observers(self) -> None:
        columns, lines = self.columns_, [templates.PLAIN_TRANSITION]
        if self.template is not None:
            lines = templates.parse(self.template, len(columns))
        elif self.feature_set_ != "given":
            symbolic = [n for n, name in enumerate(columns) if name not in self.measured_]
            lines = templates.built_in(columns, symbolic, self.feature_set_ == "characters")
        self._state_observer: TemplateObserver | DictionaryObserver = (
            DictionaryObserver(columns)
            if self.feature_set_ == "given"
            else TemplateObserver(
                [one for one in lines if not one.transition], columns, self.measured_
            )
        )
        pairs = [one for one in lines if one.transition]
        #: None when the transitions do not depend on the tokens.
        self._pair_observer = (
            TemplateObserver(pairs, columns) if any(one.gaps for one in pairs) else None
        )
        self._has_transitions = bool(pairs)

    @property
    def token_cells(self) -> int:
        return width_of(len(self.tags_)) * (len(self.tags_) // 4 + 1 if self._pair_observer else 1)

    def _blanks(self) -> tuple[Array, Array]:
        row = padded(np.zeros(len(self.tags_)))
        return row, np.tile(row, len(self.tags_))

    def _fit(self, corpus: Corpus, path: Array, weights: Array) -> None:
        self._choose_features(corpus)
        if self.solver == "iis":
            # Sequences of like length have like totals of features, and so can share a batch.
            order = np.argsort(np.diff(corpus.edges), kind="stable")
            corpus, tokens = corpus.take(order)
            path, weights = path[tokens], weights[order]
        likelihood = self._likelihood(corpus, path, weights)
        with serial_blas():
            solved = self._solve(likelihood) * likelihood.units
        learned = np.split(solved, [likelihood.layouts[0].cells.size])
        self._states, self._pairs = map(Weights.of, likelihood.layouts, learned, likelihood.counts)
        del likelihood
        self._states, kept = self._states.without_zeros()
        if kept is not None:
            self._state_observer.keep(kept)
        self._prepare()

    def _likelihood(self, corpus: Corpus, path: Array, weights: Array) -> Likelihood:
        factors = self._state_factor(corpus, path), self._pair_factor(corpus, path)
        size = min(BATCH_CELLS // self.token_cells, max(512, corpus.n_tokens // thread_count() + 1))
        if self.solver == "sgd":
            size = min(_SGD_TOKENS, corpus.n_tokens // 256)
        elif self.solver == "iis":
            size = min(size, corpus.n_tokens // _IIS_TOTALS)
        runs = [run for run in batches(corpus.edges, max(size, 1)) if np.ptp(corpus.edges[[*run]])]
        return Likelihood(factors, make_batches(factors, corpus.edges, path, weights, runs))

    def _state_factor(self, corpus: Corpus, path: Array) -> Factor:
        observer, rule = self._state_observer, (self.min_freq, self.all_possible_states)
        attributes = observer.observe(corpus, learn=True)
        layout, counts = choose_features(attributes, observer.size, path, self._blanks()[0], *rule)
        return Factor.of(layout, attributes, counts)

    def _pair_factor(self, corpus: Corpus, path: Array) -> Factor:
        pairs = tag_pairs(path, corpus.edges, width_of(len(self.tags_)))
        observer, every = self._pair_observer, self.all_possible_transitions
        attributes = observer.observe(corpus, learn=True) if observer else everywhere(path.size)
        # A template with no B line asks for no transitions: none is frequent enough.
        least = self.min_freq if observer else 1 if self._has_transitions else path.size + 1
        size, blank = observer.size if observer else 1, self._blanks()[1]
        layout, counts = choose_features(attributes, size, pairs, blank, least, every)
        return Factor.of(layout, attributes if observer else None, counts)

    def _solve(self, likelihood: Likelihood) -> Array:
        if not likelihood.cells.size:
            raise ValueError("No feature is left to learn from; lower min_freq.")
        usual = 1e-3 if self.solver in ("lbfgs", "sgd") else 1e-5
        tol = usual if self.tol is None else self.tol
        training = self._begin("penalised negative log-likelihood")
        penalty = Penalty(self.c1, 2 * self.c2, likelihood.units)
        problem = likelihood, penalty, Stopping(self.max_iter, tol), training
        if self.solver == "sgd":
            return solvers.averaged_sgd(*problem, np.random.default_rng(self.random_state))
        if self.solver in ("gis", "iis"):
            return solvers.scale_iteratively(*problem, _IIS_TOTALS if self.solver == "iis" else 1)
        return solvers.quasi_newton(*problem, memory=6 if self.solver == "lbfgs" else 0)

    def _prepare(self) -> None:
        self._shared = (
            None if self._pair_observer else self._as_chain(self._pairs.scores(everywhere(1)))
        )

    def _as_chain(self, scores: Array) -> Chain:
        return Chain(scores.reshape(len(scores), len(self.tags_), width_of(len(self.tags_))))

    def _chain(self, corpus: Corpus) -> Chain:
        if self._shared:
            return self._shared
        assert self._pair_observer is not None
        return self._as_chain(self._pairs.scores(self._pair_observer.observe(corpus)))

    def lattice(self, corpus: Corpus, rules: Chain | None = None) -> Lattice:
        scores = self._states.scores(self._state_observer.observe(corpus))
        return Lattice(scores, self._chain(corpus).plus(rules), corpus.edges)

    def _explain(self, corpus: Corpus, path: Array) -> list[Json]:
        observer, steps = self._state_observer, self._chain(corpus).along(path, corpus.edges)
        attributes = observer.observe(corpus)
        return description.contributions(observer, self._states, attributes, path, steps)

    def describe(self) -> Json:
        shown = self.tags_, _FEATURES_SHOWN
        learned = super().describe() | {
            "feature_set": self.feature_set_,
            "n_features": self._states.layout.cells.size + self._pairs.layout.cells.size,
            "features": description.features_by_tag(self._state_observer, self._states, *shown),
            "features_shown": _FEATURES_SHOWN,
        }
        if self._pair_observer is not None:
            pairs = description.pair_features(self._pair_observer, self._pairs, self.tags_, 200)
            learned["transition_features"] = pairs
        return learned | {"transitions": description.mean_transitions(self._pairs, len(self.tags_))}

    def _influence(self) -> dict[str, float]:
        shares = self._state_observer.by_column(description.influence(self._states))
        if self._pair_observer is not None:
            pairs = self._pair_observer.by_column(description.influence(self._pairs))
            shares = {name: share + pairs[name] for name, share in shares.items()}
        return shares

    def _save(self) -> Json:
        return {
            "feature_set": self.feature_set_,
            "measured": self.measured_,
            "state_attributes": self._state_observer.save(),
            "states": self._states.save(),
            "pair_attributes": None if self._pair_observer is None else self._pair_observer.save(),
            "pairs": self._pairs.save(),
        }

    def _restore(self, saved: Saved) -> None:
        self.feature_set_ = saved.value("feature_set", str)
        self.measured_ = saved.strings("measured")
        kinds = ("words", "characters", "given") if self.template is None else ("template",)
        require(self.feature_set_ in kinds, "'feature_set' does not agree with the parameters")
        require(set(self.measured_) <= set(self.columns_), "'measured' names an unknown column")
        try:
            self._make_observers()
        except ValueError as error:
            raise DamagedState(str(error)) from None
        (states, pairs), n_pairs = self._blanks(), 1
        self._state_observer.restore(saved.part("state_attributes"))
        self._states = Weights.restore(saved.part("states"), self._state_observer.size, states)
        if self._pair_observer is not None:
            self._pair_observer.restore(saved.part("pair_attributes"))
            n_pairs = self._pair_observer.size
        self._pairs = Weights.restore(saved.part("pairs"), n_pairs, pairs)
        self._prepare()
