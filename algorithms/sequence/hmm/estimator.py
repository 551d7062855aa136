"""The hidden Markov model.

Model: P(x, y) = π(y₁) B(y₁, x₁) Πₜ A(yₜ₋₁, yₜ) B(yₜ, xₜ). Given the state, columns of symbols are
independent of each other and of the numbers, which are jointly Gaussian.
Strategy: maximum likelihood, or MAP when counts are smoothed.
Algorithm: counting where the states are known and Baum-Welch (EM) where they are not; the forward
and backward recursions for probabilities; Viterbi to tag.
"""

from dataclasses import replace
from typing import Any, ClassVar, Literal, Self

import numpy as np

from algorithms.core.arrays import Array, Json, plain
from algorithms.core.catalogue import Method
from algorithms.core.em import run_em
from algorithms.core.params import param
from algorithms.core.saved import Saved, require
from algorithms.core.threads import serial_blas
from algorithms.mixture.gaussians import CovarianceType, Gaussians
from algorithms.sequence.corpus import MAX_TAGS, Corpus, is_real, real_matrix
from algorithms.sequence.hmm.distributions import are_probabilities, estimated, saved_probabilities
from algorithms.sequence.hmm.emissions import Categorical, Emission, Normal
from algorithms.sequence.hmm.learning import Learner, Model, counted, drawn, maximise
from algorithms.sequence.hmm.vocabulary import Vocabulary
from algorithms.sequence.lattice import Chain, Lattice, Posterior
from algorithms.sequence.tagger import Tagger

_OBJECTIVE = "log-likelihood per token, with the prior"


def _probabilities(name: str, given: Any, *shape: int) -> Array:
    try:
        rows = plain(given)
    except ValueError:
        raise ValueError(f"The rows of {name} must be of one length.") from None
    if rows.shape != shape:
        raise ValueError(f"{name} must have shape {shape}, not {rows.shape}.")
    if not are_probabilities(rows, 1e-3):
        raise ValueError(f"{name} must hold probabilities, and each row must sum to 1.")
    return estimated(rows, rows)


class HMM(Tagger):
    """Tags sequences of symbols or of measurements, and finds hidden states in untagged ones."""

    facts: ClassVar[Method] = Method(
        type="hmm",
        title="Hidden Markov model",
        summary="A tagger that trains in one pass of counting, and that finds hidden states in "
        "sequences with few tags or none, such as sensor readings.",
        chapter=10,
        problem="tagging",
        kind="generative",
        probabilistic="yes",
        form=None,
        model="joint distribution of states and observations",
        strategy="maximum likelihood or MAP",
        loss="log loss",
        algorithm="counting; EM; Viterbi",
        example={"alpha": 0.1},
        search_space={"alpha": [0.1, 1.0, 0.01]},
    )
    generative: ClassVar[bool] = True

    n_components: int | None = param(
        None, "The number of states when there are no tags; 2 unless given.", ge=1, le=MAX_TAGS
    )
    emission: Literal["auto", "categorical", "gaussian"] = param(
        "auto", "`auto` is Gaussian for columns of numbers and categorical for the others."
    )
    covariance_type: CovarianceType = param("full", "The form of the Gaussians' covariances.")
    alpha: float = param(
        0.1, "Added to every count; 0 is maximum likelihood, and 1 is Laplace's.", ge=0, le=1e9
    )
    unseen_words: Literal["spelling", "uniform"] = param(
        "spelling",
        "How a model that learns from tags smooths its first column of text: by each word's "
        "shape and ending, or by `alpha` alone.",
    )
    tag_weight: float = param(
        100.0,
        "When only some tokens have tags: how many untagged tokens a tagged one is worth.",
        ge=1,
        le=1e9,
    )
    max_iter: int = param(
        300, "The most Baum-Welch iterations; 0 keeps given parameters as they are.", ge=0, le=10**6
    )
    tol: float = param(1e-5, "Stop when the log-likelihood per token changes by less.", ge=0)
    n_init: int = param(1, "Random starts when there are no tags; the best is kept.", ge=1, le=1000)
    states: list[str] | list[int] | None = param(
        None, "The names of the states, in the order of the given parameters.", max_length=MAX_TAGS
    )
    startprob: list[float] | None = param(None, "π: the probability of starting in each state.")
    transmat: list[list[float]] | None = param(None, "A: a row for each state that is left.")
    symbols: list[str] | list[int] | None = param(None, "The symbols of `emissionprob`, in order.")
    emissionprob: list[list[float]] | None = param(None, "B: a row of symbols for each state.")
    means: list[list[float]] | None = param(None, "Each state's mean.")
    covariances: list[float] | list[list[float]] | list[list[list[float]]] | None = param(
        None, "The states' covariances, in scikit-learn's shape for `covariance_type`."
    )
    random_state: int | None = param(0, "Seeds the start of Baum-Welch.", ge=0)

    @classmethod
    def given(cls, **params: Any) -> Self:
        """A model whose parameters are all given, and which so needs no data."""
        model = cls(max_iter=0, **params)
        model.check_params()
        emitted = model.emissionprob if model.means is None else model.means
        if model.startprob is None or model.transmat is None or emitted is None:
            raise ValueError("Give startprob, transmat, and either emissionprob or means.")
        return model.fit([plain(emitted) if model.symbols is None else list(model.symbols)])

    def with_one_state(self) -> "HMM":
        """An unfitted model with the same kind of emissions and one state: the trivial model."""
        emission = self.emission
        if emission == "auto" and self.symbols is not None and self.means is None:
            emission = "categorical"
        return HMM(
            n_components=1,
            emission=emission,
            covariance_type=self.covariance_type,
            alpha=self.alpha,
        )

    def n_states_given(self) -> int | None:
        """The number of states that the parameters ask for, if they do."""
        given = self.states, self.startprob, self.transmat, self.emissionprob, self.means
        sizes = {len(part) for part in given if part is not None} | {self.n_components} - {None}
        if len(sizes) > 1 or 0 in sizes:
            raise ValueError(
                "n_components and the given parameters must agree on the number of states."
            )
        return next(iter(sizes), None)

    def check_params(self) -> None:
        super().check_params()
        k = self.n_states_given() or 0
        for name, other in ("emissionprob", "symbols"), ("means", "covariances"):
            if (getattr(self, name) is None) != (getattr(self, other) is None):
                raise ValueError(f"Give {name} and {other} together.")
        for name, names in ("states", self.states), ("symbols", self.symbols):
            if names is not None and len(set(names)) < len(names):
                raise ValueError(f"{name} must all be different.")
        self._given_chain(k)
        self._given_symbols(k, "")
        self._given_gaussians()

    def _given_chain(self, k: int) -> dict[str, Any]:
        parts = ("start", "startprob", (k,)), ("transitions", "transmat", (k, k))
        return {
            field: _probabilities(name, getattr(self, name), *shape)
            for field, name, shape in parts
            if getattr(self, name) is not None
        }

    def _given_symbols(self, k: int, column: str) -> Categorical | None:
        if self.symbols is None:
            return None
        rows = _probabilities("emissionprob", self.emissionprob, k, len(self.symbols))
        rows = np.concatenate([rows, np.zeros((k, 1))], axis=1)
        vocabulary = Vocabulary(column, np.asarray(self.symbols, object).tolist())
        return Categorical(vocabulary, rows, np.full(1, float(self.alpha)))

    def _given_gaussians(self) -> Gaussians | None:
        if self.means is None or self.covariances is None:
            return None
        return Gaussians.given(self.covariance_type, self.means, self.covariances)

    def _tag_set(self, seen: list[Any]) -> list[Any]:
        k = self.n_states_given()
        if self.states is not None:
            return list(np.asarray(self.states, object))
        if seen and k not in (None, len(seen)):
            raise ValueError(
                f"The data has {len(seen)} tags, but the parameters are for {k} states. Name them "
                "all in `states`, or train with no target."
            )
        return super()._tag_set(seen) if seen else list(range(k or 2))

    def _fit(self, corpus: Corpus, path: Array, weights: Array) -> None:
        k, n_tagged = len(self.tags_), np.count_nonzero(path >= 0)
        measured = [name for name, cells in corpus.columns.items() if self._is_measured(cells)]
        symbolic = [name for name in corpus.columns if name not in measured]
        self._check_columns(symbolic, measured)
        given = self._given_symbols(k, symbolic[0]) if symbolic else None
        vocabularies = [given.vocabulary if given else Vocabulary.of(corpus, n) for n in symbolic]
        codes = [vocabulary.read_known(corpus) for vocabulary in vocabularies]
        readings = real_matrix(corpus, measured) if measured else None
        normal = None
        if readings is not None:
            normal = Normal.broad(measured, readings, k, self.covariance_type)
        blank = Model.even(k, vocabularies, normal, self.alpha)
        learner = Learner(corpus.edges, path, weights, codes, readings, blank)
        final = n_tagged == corpus.n_tokens or not self.max_iter
        random = np.random.default_rng(self.random_state)
        parts = self._given_chain(k)
        if given:
            parts["categoricals"] = [given]
        if normal and (gaussians := self._given_gaussians()):
            parts["normal"] = replace(normal, gaussians=gaussians)
        wanted = {"transitions": True, "categoricals": symbolic, "normal": measured}

        def start() -> Model:
            model = blank
            if n_tagged:
                spelling = self.unseen_words == "spelling"
                model = counted(blank, learner, spelling, 1.0 if final else self.tag_weight)
            elif any(wanted[name] for name in wanted.keys() - parts):
                model = drawn(blank, learner, random)
            return replace(model, **parts)

        with serial_blas():
            if final:
                self._model = start()
                self._begin(_OBJECTIVE).step(learner.expect(self._model)[0], 1.0)
            else:
                self._model, self.training_ = run_em(
                    start,
                    learner.expect,
                    maximise,
                    objective=_OBJECTIVE,
                    max_iter=self.max_iter,
                    tol=self.tol,
                    restarts=1 if n_tagged else self.n_init,
                )
        if self._model.normal and self._model.normal.gaussians.floored:
            self.training_.warnings.append(
                "A state's readings hardly vary, so its variance was held at a floor. "
                "There may be too many states."
            )

    def _check_columns(self, symbolic: list[str], measured: list[str]) -> None:
        if self.symbols is not None and len(symbolic) != 1:
            raise ValueError(f"emissionprob is for one column of symbols, not {len(symbolic)}.")
        if self.means is not None and len(self.means[0]) != len(measured):
            raise ValueError(
                f"means must have {len(measured)} number(s) for each state, one a column."
            )

    def _is_measured(self, cells: Any) -> bool:
        if self.emission == "auto" and (self.symbols is None) != (self.means is None):
            return self.means is not None
        return self.emission == "gaussian" or (self.emission == "auto" and is_real(cells))

    @property
    def startprob_(self) -> Array:
        return self._model.start

    @property
    def transmat_(self) -> Array:
        return self._model.transitions

    @property
    def emissions_(self) -> list[Emission]:
        """For each column of symbols its `probabilities`, then the `gaussians` of the numbers."""
        return self._model.emissions

    def n_parameters(self) -> int:
        """The free parameters, as BIC and AIC count them."""
        return len(self.tags_) ** 2 - 1 + sum(one.n_parameters() for one in self._model.emissions)

    def lattice(self, corpus: Corpus, rules: Chain | None = None) -> Lattice:
        scores = self._model.blank_scores(corpus.n_tokens)
        for emission in self._model.emissions:
            emission.score(corpus, scores)
        return Lattice(scores, self._model.chain.plus(rules), corpus.edges)

    def log_likelihood(self, X: Any) -> Array:
        """ln P(tokens) of each sequence."""

        def of_batch(part: Corpus, _known: Array | None) -> Array:
            return self.lattice(part).log_partitions()

        return np.concatenate(self._in_batches(of_batch, *self._request(X)))

    def forward_backward(self, sequence: Any) -> tuple[Array, Array]:
        """ln αₜ(i) = ln P(x₁…xₜ, yₜ = i) and ln βₜ(i) = ln P(xₜ₊₁… | yₜ = i), for one sequence."""
        lattice, k = self.lattice(self._request([sequence])[0]), len(self.tags_)
        scaled = Posterior(lattice, in_logs=True, beta=True)
        so_far = np.cumsum(scaled.log_scales + lattice.peaks)[:, None]
        return scaled.alpha[:, :k] + so_far, scaled.work[2, :, :k] + (so_far[-1:] - so_far)

    def _explain(self, corpus: Corpus, path: Array) -> list[Json]:
        parts = {}
        for emission in self._model.emissions:
            scores = self._model.blank_scores(path.size)
            emission.score(corpus, scores)
            parts[" & ".join(emission.columns)] = scores[np.arange(path.size), path].tolist()
        steps = self._model.chain.along(path, corpus.edges).tolist()
        return [
            {
                "base": base,
                "contributions": dict(zip(parts, row, strict=True)),
                "score": base + sum(row),
            }
            for base, *row in zip(steps, *parts.values(), strict=True)
        ]

    def describe(self) -> Json:
        return super().describe() | {
            "start": self.startprob_.tolist(),
            "transitions": self.transmat_.tolist(),
            "emissions": [emission.describe(self.tags_) for emission in self._model.emissions],
        }

    def _influence(self) -> dict[str, float]:
        parts = (emission.information(self._model.shares) for emission in self._model.emissions)
        return {name: nats for part in parts for name, nats in part.items()}

    def _save(self) -> Json:
        model = self._model
        emissions = [emission.save() for emission in model.emissions]
        chain = {"start": model.start, "transitions": model.transitions, "shares": model.shares}
        return chain | {"emissions": emissions}

    def _restore(self, saved: Saved) -> None:
        k = len(self.tags_)
        parts = saved.parts("emissions")
        categoricals = [Categorical.restore(part, k) for part in parts if "symbols" in part]
        others = [part for part in parts if "symbols" not in part]
        require(len(others) <= 1, "the numbers have more than one set of Gaussians")
        normal = Normal.restore(others[0], k, self.covariance_type) if others else None
        start, shares = (saved_probabilities(saved, name, k) for name in ("start", "shares"))
        transitions = saved_probabilities(saved, "transitions", k, k)
        self._model = Model(start, transitions, categoricals, normal, shares)
        covered = sorted(name for emission in self._model.emissions for name in emission.columns)
        require(covered == sorted(self.columns_), "the emissions are not those of the columns")
