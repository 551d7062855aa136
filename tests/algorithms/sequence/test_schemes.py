"""Tag schemes: recognising them, keeping to them, and counting and weighing their spans."""

import re
from collections import Counter

import numpy as np
import pytest
from seqeval.metrics import classification_report
from seqeval.metrics.sequence_labeling import get_entities

from algorithms.sequence.corpus import edges_of
from algorithms.sequence.lattice import Posterior
from algorithms.sequence.metrics import span_metrics, token_metrics
from algorithms.sequence.schemes import Scheme, recognise
from tests.algorithms.sequence.reference import all_paths, lattice_of

#: Each scheme's tags, and a pattern for the sequences that it allows.
SCHEMES = {
    "iob1": ("O B-x I-x B-y I-y", r"(O|I-(.)([BI]-\2)*)*"),
    "iob2": ("O B-x I-x B-y I-y", r"(O|B-(.)(I-\2)*)*"),
    "bioes": ("O B-x I-x E-x S-x B-y E-y", r"(O|S-.|B-(.)(I-\2)*E-\2)*"),
    "bmes": ("B M E S", r"(S|BM*E)*"),
}


def encoded(*corpora):
    tags = sorted({tag for corpus in corpora for sequence in corpus for tag in sequence} - {None})
    number = {None: -1} | {tag: n for n, tag in enumerate(tags)}
    paths = [np.array([number[t] for one in corpus for t in one], np.int32) for corpus in corpora]
    return tags, *paths, edges_of(map(len, corpora[0]))


@pytest.mark.parametrize(
    ("sequences", "name"),
    [
        (["B-PER I-PER O B-LOC"], "iob2"),
        (["I-PER I-PER O I-LOC B-LOC", "I-LOC"], "iob1"),
        (["I-PER O I-LOC"], "iob1"),
        (["B-PER I-PER O B-LOC", "B-LOC", "O I-LOC"], "iob2"),
        (["B I O B"], "iob2"),
        (["S-SKU B-SKU E-SKU O"], "bioes"),
        (["U-PER B-LOC I-LOC L-LOC O"], "bioes"),
        (["B M E S"], "bmes"),
        (["B-LOC M-LOC E-LOC O"], "bmes"),
        (["N V : N"], None),
        (["B-NP NN"], None),
        (["S M L L S B B B"], None),
    ],
)
def test_the_scheme_is_recognised_from_tags(sequences, name):
    scheme = recognise(*encoded([one.split() for one in sequences]))
    assert (scheme and scheme.name) == name


def entities(tags):
    return get_entities([{"M": "I"}.get(tag, tag) for tag in tags])


@pytest.mark.parametrize("spread", [1, 900])
@pytest.mark.parametrize("constrained", [True, False])
@pytest.mark.parametrize("name", SCHEMES)
def test_constraints_and_span_confidence_agree_with_enumeration(name, constrained, spread):
    tags, pattern = SCHEMES[name][0].split(), SCHEMES[name][1]
    rng, scheme = np.random.default_rng(len(tags)), Scheme(name, tags)
    scores, transitions = rng.normal(size=(4, len(tags))), rng.normal(size=(len(tags),) * 2)
    scores[0, 2] += spread

    def allowed(path):
        return not constrained or re.fullmatch(pattern, "".join(tags[tag] for tag in path))

    paths, _ = all_paths(scores, transitions, allowed)
    lattice = lattice_of(scores, transitions, rules=scheme.rules if constrained else None)
    ranked = [path for path, _ in lattice.ranked_paths(lattice.viterbi()[1], 0, 150)]
    assert list(map(tuple, ranked)) == list(paths)[:150]

    mass, posterior = Counter(), Posterior(lattice, beta=True)
    for path, log in paths.items():
        mass.update(dict.fromkeys(entities(tags[tag] for tag in path), np.exp(log)))
    for path in ranked[:20]:
        spans, true = scheme.spans(path, lattice.edges), entities(tags[tag] for tag in path)
        assert spans[:, 1:3].tolist() == [[start, last + 1] for _, start, last in true]
        assert scheme.confidences(spans, posterior) == pytest.approx(
            [mass[one] for one in true], abs=1e-9
        )


@pytest.mark.parametrize("name", ["iob1", "iob2", "bioes"])
def test_span_metrics_equal_conllevals_even_on_ill_formed_tags(name):
    rng, names = np.random.default_rng(0), SCHEMES[name][0].split()
    true = [rng.choice(names, rng.integers(1, 9)).tolist() for _ in range(200)]
    found = [[t if rng.random() < 0.7 else str(rng.choice(names)) for t in one] for one in true]
    tags, *paths = encoded(true, found)
    ours, theirs = (
        span_metrics(Scheme(name, tags), *paths),
        classification_report(true, found, output_dict=True),
    )
    for mine, peer in ("precision", "precision"), ("recall", "recall"), ("f1", "f1-score"):
        assert ours[f"span_{mine}"] == pytest.approx(theirs["micro avg"][peer])
        assert [ours["per_label"][x][mine] for x in "xy"] == pytest.approx(
            [theirs[x][peer] for x in "xy"]
        )


def test_a_single_and_a_pair_are_not_one_span_of_three():
    tags, *paths = encoded([["S-SKU", "B-SKU", "E-SKU"]], [["B-SKU", "I-SKU", "E-SKU"]])
    metrics = span_metrics(Scheme("bioes", tags), *paths)
    figures = metrics["per_label"]["SKU"]
    assert (figures["support"], figures["predicted"], metrics["span_f1"]) == (2, 1, 0)


def test_tokens_with_no_true_tag_count_in_no_metric():
    true, found = [["B-x", None], ["B-x", "O"]], [["B-x", "I-x"], ["B-x", "B-x"]]
    tags, *paths, edges = encoded(true, found)
    tokens = token_metrics(tags, *paths, np.array([False, True, False, True]))
    assert (tokens["accuracy"], tokens["unseen_accuracy"], tokens["n_unseen"]) == (2 / 3, 0, 1)
    spans = span_metrics(Scheme("iob2", tags), *paths, edges)
    assert (spans["span_precision"], spans["span_recall"]) == (0.5, 1)
