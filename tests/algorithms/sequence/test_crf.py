"""The CRF's objective, its solvers and its answers."""

import numpy as np
import pycrfsuite
import pytest

from algorithms import CRF
from algorithms.core.estimator import dump, load
from algorithms.core.saved import Saved
from algorithms.sequence.corpus import as_corpus, flat_tags
from tests.algorithms.sequence.reference import corpus

X, Y = corpus()
FEATURES = [
    [{"word": word, "first": t == 0, "length": len(word) / 5} for t, word in enumerate(words)]
    for words in X
]
PAIR_TEMPLATE = "U0:%x[0,0]\nU1:%x[-1,0]\nB\nB1:%x[0,0]"


def crfsuite_objective(**params):
    trainer = pycrfsuite.Trainer(params={"delta": 1e-10, "epsilon": 1e-10, **params}, verbose=False)
    for features, tags in zip(FEATURES, Y, strict=True):
        trainer.append(features, tags)
    trainer.train("")
    return trainer.logparser.last_iteration["loss"]


@pytest.mark.parametrize(
    ("solver", "tolerance"),
    [("lbfgs", 1e-4), ("gd", 1e-4), ("iis", 1e-3), ("gis", 1e-3), ("sgd", 1e-2)],
)
def test_every_solver_reaches_crfsuites_objective(solver, tolerance):
    crf = CRF(solver=solver, c2=0.5, all_possible_transitions=False).fit(FEATURES, Y)
    assert crf.training_.stop_reason == "converged"
    assert crf.training_.history[-1] == pytest.approx(crfsuite_objective(c2=0.5), rel=tolerance)
    assert solver == "sgd" or (np.diff(crf.training_.history) <= 1e-12).all()


def test_owl_qn_reaches_crfsuites_objective_with_fewer_features():
    every = {"all_possible_states": True, "c2": 0.01, "tol": 1e-9}
    sparse, dense = (CRF(c1=c1, **every).fit(FEATURES, Y) for c1 in (0.5, 0))
    peer = {"feature.possible_states": True, "feature.possible_transitions": True}
    assert sparse.training_.history[-1] == pytest.approx(
        crfsuite_objective(c1=0.5, c2=0.01, **peer), rel=1e-5
    )
    assert sparse.describe()["n_features"] < dense.describe()["n_features"] * 0.6


def test_the_objective_is_that_of_the_answers():
    crf = CRF(c2=0.3, c1=0.1, template=PAIR_TEMPLATE).fit(X, Y)
    logs = [
        next(one["log_probability"] for one in answer["alternatives"] if one["tags"] == tags)
        for answer, tags in zip(crf.tag(X, n_best=200), Y, strict=True)
    ]
    saved = crf._save()
    weights = np.concatenate([saved["states"]["values"], saved["pairs"]["values"]])
    penalty = 0.3 * weights @ weights + 0.1 * np.abs(weights).sum()
    assert crf.training_.history[-1] == pytest.approx(penalty - sum(logs))


@pytest.mark.parametrize("partly", [False, True])
@pytest.mark.parametrize(("data", "template"), [(FEATURES, None), (X, None), (X, PAIR_TEMPLATE)])
def test_the_gradient_agrees_with_finite_differences(data, template, partly):
    rng, sequences = np.random.default_rng(0), as_corpus(data)
    crf = CRF(template=template, max_iter=1).fit(data, Y)
    path = crf.encode_tags(flat_tags(Y, sequences.edges))
    path[rng.random(path.size) < 0.4 * partly] = -1
    loss = crf._likelihood(sequences, path, rng.random(len(Y)))
    loss.scales = rng.random(loss.cells.size) + 0.5
    weights, direction, gradient, unused = rng.normal(size=(4, loss.cells.size)) / 3
    loss(weights, gradient)
    rise = loss(weights + 1e-5 * direction, unused) - loss(weights - 1e-5 * direction, unused)
    assert rise / 2e-5 == pytest.approx(gradient @ direction, rel=1e-6)


def test_transitions_can_depend_on_the_token():
    """A "flip" changes the tag and a "keep" does not, which no feature of a single tag can say."""
    rng = np.random.default_rng(0)
    flips = rng.integers(2, size=(40, 6))
    words = [["start", *np.where(row, "flip", "keep").tolist()] for row in flips]
    tags = [[0, *(row.cumsum() % 2).tolist()] for row in flips]
    plain, paired = (
        CRF(template=f"U:%x[0,0]\n{line}").fit(words, tags) for line in ("B", "B:%x[0,0]")
    )
    assert plain.score(words, tags) < 0.8 < paired.score(words, tags) == 1
    assert paired.describe()["transition_features"][0]["feature"] in ("B:flip", "B:keep")


def test_a_template_without_a_b_line_has_no_transitions():
    assert not np.any(CRF(template="U:%x[0,0]").fit(X, Y).describe()["transitions"])


def test_rare_attributes_can_be_left_out():
    crf = CRF(template="U:%x[0,0]", min_freq=2).fit([["a", "a", "b", "c", "c"]], ["NNNVV"])
    assert [one["feature"] for one in crf.describe()["features"]["N"]["for"]] == ["U:a"]


@pytest.mark.parametrize("value", [1e6, 1e30])
def test_a_feature_trained_near_one_is_tagged_at_a_million(value):
    sequences = [[{"x": 1.1}, {"y": 0.9}, {"z": 1.0}], [{"z": 1.0}, {"x": 1.0}]]
    crf = CRF().fit(sequences, [["B-a", "I-a", "O"], ["O", "B-a"]])
    [answer] = crf.tag([[{"z": value}, {"y": 3 * value}, {"z": value}]], marginals=True)
    assert answer["tags"] == ["B-a", "I-a", "O"]
    assert [sum(row.values()) for row in answer["marginals"]] == pytest.approx([1, 1, 1])
    assert answer["spans"] == [{"label": "a", "start": 0, "end": 2, "confidence": pytest.approx(1)}]


@pytest.mark.parametrize("solver", ["lbfgs", "sgd"])
def test_a_huge_feature_does_not_stop_the_others_from_learning(solver):
    rng = np.random.default_rng(0)
    stamped = [[token | {"time": 1.7e9 * (1 + rng.random())} for token in one] for one in FEATURES]
    plain, huge = (
        CRF(solver=solver).fit(data, Y).training_.history[-1] for data in (FEATURES, stamped)
    )
    assert huge < 1.05 * plain


@pytest.mark.parametrize(
    "params", [{"template": "B"}, {"c1": 1e6}, {"c1": 1e6, "template": "U:%x[0,0]"}]
)
def test_a_model_with_no_state_features_still_answers(params):
    crf = load(Saved(dump(CRF(**params).fit(X, Y))))
    [answer] = crf.tag([["the", "dog"]], explain=True)
    assert [token["contributions"] for token in answer["explanations"]] == [{}, {}]
    assert crf.describe()["features"]["N"] == {"for": [], "against": []}
    assert crf.importances() == {"token": 0}


def test_with_no_penalty_separable_data_keeps_finite_weights():
    crf = CRF(c2=0).fit([["a", "b"], ["b"]], ["NV", "V"])
    assert crf.tag([["a", "b"]])[0]["log_probability"] == pytest.approx(0, abs=1e-4)


def test_numbers_are_features_in_any_unit():
    rng = np.random.default_rng(0)
    tags = rng.integers(2, size=(20, 10))
    readings = tags + rng.normal(0, 0.3, tags.shape)
    small, large = (
        CRF(tol=1e-9).fit(X, tags).predict_proba(X) for X in (readings, 2e9 + 1e4 * readings)
    )
    assert np.array(small) == pytest.approx(np.array(large), abs=1e-4)
    assert (np.argmax(small, axis=2) == tags).mean() > 0.9


def test_importances_go_to_the_column_that_tells_the_tag():
    sequences = [{"noise": ["x"] * len(tags), "hint": [t.lower() for t in tags]} for tags in Y]
    shares = CRF(template="U0:%x[0,0]\nU1:%x[0,1]").fit(sequences, Y).importances()
    assert list(shares) == ["hint", "noise"]
    assert sum(shares.values()) == pytest.approx(1)
    assert set(CRF().fit(FEATURES, Y).importances()) == {"word", "first", "length"}


@pytest.mark.parametrize(
    ("params", "data", "tags", "cause"),
    [
        ({"solver": "gis"}, [[{"x": -1.0}, {"x": 1.0}]], ["NV"], "not negative"),
        ({"solver": "iis"}, [["a", "b", "c"]], [["N", None, "V"]], "a tag for every token"),
        ({"template": "U:%x[0,0]", "min_freq": 9}, [["a", "b"]], ["NV"], "No feature is left"),
        ({"template": "B", "feature_set": "words"}, X, Y, "not both"),
        ({"scheme": "iob2"}, X, Y, "needs tags such as B-PER"),
        ({}, [[["a"], ["b", "c"]]], ["NV"], 'feature_set="given"'),
        ({}, X, None, "two tags or more"),
    ],
)
def test_what_cannot_work_is_refused_with_its_cause(params, data, tags, cause):
    with pytest.raises(ValueError, match=cause):
        CRF(**params).fit(data, tags)
