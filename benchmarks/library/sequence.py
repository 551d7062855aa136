"""HMM against hmmlearn, and CRF against CRFsuite."""

import logging
import tempfile
from functools import partial
from typing import Any

import numpy as np

from algorithms import CRF, HMM
from benchmarks.corpora import (
    TEMPLATE,
    Hidden,
    Sentences,
    attributes,
    conll2000,
    dictionaries,
    hidden_states,
)
from benchmarks.harness import Case, Run, Target

_EM_ITERATIONS = 10
#: CRFsuite's defaults: its penalty, its set of weights, and its rule for stopping.
_AS_CRFSUITE = {"c2": 1.0, "all_possible_transitions": False, "tol": 1e-5}
#: Enough iterations for a model to have about its final accuracy.
_BRIEFLY = 60


def _our_hmm(data: Hidden, max_iter: int) -> HMM:
    start = dict(data.start)
    if "emissionprob" in start:
        start["symbols"] = list(range(start["emissionprob"].shape[1]))
    return HMM(alpha=0, max_iter=max_iter, tol=0, covariance_type="diag", **start)


def _our_baum_welch(data: Hidden) -> Run:
    hmm = _our_hmm(data, _EM_ITERATIONS)
    return Run(lambda: hmm.fit(data.X), lambda _: hmm.log_likelihood(data.X).mean())


def _their_hmm(data: Hidden) -> Any:
    from hmmlearn import hmm

    kind = hmm.CategoricalHMM
    if "means" in data.start:
        kind = partial(hmm.GaussianHMM, covars_prior=0)
    options = {"n_iter": _EM_ITERATIONS, "tol": -np.inf, "init_params": ""}
    peer = kind(len(data.start["startprob"]), implementation="scaling", **options)
    for name, value in data.start.items():
        setattr(peer, "covars_" if name == "covariances" else f"{name}_", value)
    return peer


def _flat(data: Hidden) -> tuple[np.ndarray, list[int]]:
    return np.concatenate(data.X), [data.X.shape[1]] * len(data.X)


def _hmmlearn(data: Hidden) -> Run:
    logging.getLogger("hmmlearn").setLevel(logging.ERROR)
    flat = _flat(data)
    return Run(lambda: _their_hmm(data).fit(*flat), lambda peer: peer.score(*flat) / len(data.X))


def _asking(work: str, ours: str, theirs: str, quality: str, *shape: Any) -> Case:
    """One question to a given model. Both answers are summed up by their mean."""
    return Case(
        work=f"HMM {work}",
        data=partial(hidden_states, *shape),
        quality=quality,
        ours=lambda data: Run(
            partial(getattr(_our_hmm(data, 0).fit(data.X), ours), data.X), np.mean
        ),
        peers={
            "hmmlearn": lambda data: Run(
                partial(getattr(_their_hmm(data), theirs), *_flat(data)), np.mean
            )
        },
    )


def _baum_welch(work: str, *shape: Any, **targets: Target) -> Case:
    return Case(
        work=f"Baum-Welch, {work}",
        data=partial(hidden_states, *shape),
        quality="log-likelihood",
        ours=_our_baum_welch,
        peers={"hmmlearn": _hmmlearn},
        **targets,
    )


def _our_fit(data: Sentences, given: bool = False, **params: Any) -> Run:
    X, source = data.X, {"template": TEMPLATE}
    if given:
        X, source = [attributes(sentence) for sentence in X], {"feature_set": "given"}
    crf = CRF(**_AS_CRFSUITE | source | params)
    return Run(lambda: crf.fit(X, data.y), lambda _: crf.training_.history[-1])


def _train_crfsuite(features: list[Any], y: list[Any], path: str, **params: Any) -> Any:
    import pycrfsuite

    trainer = pycrfsuite.Trainer(params=params, verbose=False)
    for sentence, tags in zip(features, y, strict=True):
        trainer.append(sentence, tags)
    trainer.train(path)
    return trainer


def _crfsuite_fit(data: Sentences, max_iter: int = 1000, c1: float = 0.0) -> Run:
    """Its attributes are made beforehand, whereas ours are made in the timed fit."""
    features = [attributes(sentence) for sentence in data.X]
    work = partial(_train_crfsuite, features, data.y, "", max_iterations=max_iter, c1=c1)
    return Run(work, lambda trainer: trainer.logparser.last_iteration["loss"])


def _fit(work: str, data: Any, ours: Any = _our_fit, params: Any = (), **targets: Target) -> Case:
    return Case(
        work=f"CRF fit, {work}",
        data=data,
        quality="objective",
        ours=partial(ours, **dict(params)),
        peers={"CRFsuite": partial(_crfsuite_fit, **dict(params))},
        **targets,
    )


def _accuracy(data: Sentences, predicted: list[Any]) -> float:
    return float(np.mean(np.concatenate(predicted) == np.concatenate(data.y_test)))


def _with_dictionaries(n_tags: int) -> Sentences:
    X, y, X_test, y_test = conll2000(n_tags, 1000)
    return Sentences([*map(dictionaries, X)], y, [*map(dictionaries, X_test)], y_test)


def _our_tagging(data: Sentences, singly: bool = False, template: str | None = TEMPLATE) -> Run:
    crf = CRF(template=template, max_iter=_BRIEFLY, **_AS_CRFSUITE).fit(data.X, data.y)
    if singly:
        return Run(lambda: [crf.predict([one])[0] for one in data.X_test], partial(_accuracy, data))
    return Run(lambda: crf.predict(data.X_test), partial(_accuracy, data))


def _crfsuite_tagging(data: Sentences, make: Any = attributes) -> Run:
    import pycrfsuite

    tagger, features = pycrfsuite.Tagger(), [make(sentence) for sentence in data.X]
    with tempfile.NamedTemporaryFile() as file:
        _train_crfsuite(features, data.y, file.name, max_iterations=_BRIEFLY)
        tagger.open(file.name)
    return Run(lambda: [tagger.tag(make(one)) for one in data.X_test], partial(_accuracy, data))


def _tagging(work: str, n_tags: int, ours: Any = _our_tagging, **targets: Target) -> Case:
    return Case(
        work=f"CRF tagging, {work}",
        data=partial(conll2000, n_tags, 2000),
        ours=ours,
        peers={"python-crfsuite": _crfsuite_tagging},
        **targets,
    )


def _tagging_dictionaries(work: str, n_tags: int, singly: bool) -> Case:
    return Case(
        work=f"CRF tagging, ready dictionaries, {work}",
        data=partial(_with_dictionaries, n_tags),
        ours=partial(_our_tagging, singly=singly, template=None),
        peers={"python-crfsuite": partial(_crfsuite_tagging, make=list)},
    )


def _defaults(kind: Any, **params: Any) -> Any:
    def side(data: Sentences) -> Run:
        tagger = kind(**params)
        return Run(lambda: tagger.fit(data.X, data.y), lambda _: tagger.score(*data[2:]))

    return side


def _answers(**options: Any) -> Any:
    def side(data: Sentences) -> Run:
        crf = CRF().fit(data.X, data.y)
        return Run(lambda: crf.tag(data.X_test, **options))

    return side


_TAGS = (3, 22, 44)
#: With 44 tags, CRFsuite takes minutes over the whole corpus.
_FITS = {
    "CoNLL-2000, 3 tags": (3,),
    "CoNLL-2000, 22 tags": (22,),
    "2k sentences of CoNLL-2000, 44 tags": (44, 2000),
}
ROWS = [
    *(
        _baum_welch(
            f"10k sequences of 25, {k} states", 10_000, 25, k, must=Target(10), goal=Target(25)
        )
        for k in (8, 32)
    ),
    *(
        _fit(work, partial(conll2000, *shape), must=Target(5), goal=Target(10))
        for work, shape in _FITS.items()
    ),
    *(_tagging(f"from tokens, {k} tags", k, must=Target(8), goal=Target(20)) for k in _TAGS),
]

_SMALL = partial(conll2000, 22, 1000)
SWEEP = [
    *(_baum_welch(f"2k sequences of 25, {k} states", 2000, 25, k, must=Target(10)) for k in _TAGS),
    _baum_welch("4 sequences of 25", 4, 25, 3, 10),
    _baum_welch("one sequence of a million", 1, 1_000_000, 8),
    _baum_welch("Gaussian, 1k sequences of 250", 1000, 250, 8, None),
    _baum_welch("2 states, one sequence of 100", 1, 100, 2, 4),
    _baum_welch("3 states, one sequence of 200k", 1, 200_000, 3, 8),
    *(
        _asking(f"{work}, {k} states, one sequence of {n:,}", *how, 1, n, k, 8)
        for work, *how in [
            ("Viterbi", "predict", "predict", "mean state"),
            ("forward", "log_likelihood", "score", "log-likelihood"),
        ]
        for n, k in [(20, 3), (200_000, 3), (1_000_000, 8)]
    ),
    _fit("4 sentences", partial(conll2000, 22, 4)),
    _fit("a million tokens, 7 iterations", partial(conll2000, 22, None, 5), params={"max_iter": 7}),
    _fit("given attributes, 1k sentences", _SMALL, partial(_our_fit, given=True)),
    _fit("OWL-QN, 200 sentences", partial(conll2000, 22, 200), params={"c1": 0.5}),
    _tagging("a sentence at a time", 22, partial(_our_tagging, singly=True)),
    _tagging_dictionaries("3 tags", 3, singly=False),
    _tagging_dictionaries("22 tags, a sentence at a time", 22, singly=True),
    Case(work="CRF fit, defaults, 1k sentences", data=_SMALL, ours=_defaults(CRF)),
    Case(work="CRF fit, averaged SGD", data=_SMALL, ours=_defaults(CRF, solver="sgd", max_iter=20)),
    Case(work="HMM counting, CoNLL-2000", data=partial(conll2000, 44), ours=_defaults(HMM)),
    Case(work="CRF spans with confidence", data=_SMALL, ours=_answers()),
    Case(work="CRF 10 best", data=_SMALL, ours=_answers(n_best=10)),
    Case(work="CRF explanations", data=_SMALL, ours=_answers(explain=True)),
]
