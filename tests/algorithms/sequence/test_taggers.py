"""What holds for every tagger: weights, batches, explanations, saving and damaged state."""

import copy
import json
import pickle
from contextlib import suppress

import numpy as np
import pytest
from sklearn.exceptions import NotFittedError
from sklearn.model_selection import GridSearchCV

from algorithms import CRF, HMM
from algorithms.core.estimator import dump, load
from algorithms.core.saved import DamagedState, Saved
from tests.algorithms.sequence.reference import corpus

WORDS, PARTS = corpus()
Y = [
    [
        {"D": "B-x", "N": "I-x" if t and tags[t - 1] == "D" else "B-x"}.get(tag, "O")
        for t, tag in enumerate(tags)
    ]
    for tags in PARTS
]
ROWS = [[(word, word[0], len(word) + t / 7) for t, word in enumerate(words)] for words in WORDS]
KINDS = {
    "crf": (CRF, {}, ROWS),
    "crf-l1-template": (
        CRF,
        {"c1": 0.1, "template": "U:%x[0,0]/%x[1,0]\nU:%x[0,0]\nB:%x[0,0]"},
        WORDS,
    ),
    "crf-dictionaries": (
        CRF,
        {},
        [[{"w": word, "n": size} for word, _, size in one] for one in ROWS],
    ),
    "hmm": (HMM, {}, ROWS),
}
EVERYTHING = {"marginals": True, "n_best": 3, "explain": True}


@pytest.fixture(scope="module", params=KINDS)
def fitted(request):
    kind, params, X = KINDS[request.param]
    return kind(**params).fit(X, Y), X


def test_an_answer_does_not_depend_on_its_batch(fitted):
    tagger, X = fitted
    alone = [tagger.tag([one])[0] for one in [*X, []]]
    together = tagger.tag([*X, []] * 250)
    assert together[-len(alone) :] == together[: len(alone)] == alone
    assert tagger.predict([*X, []] * 250) == [one["tags"] for one in together]
    assert tagger.tag([]) == tagger.predict([]) == []


def test_explanations_add_up_to_the_paths_score(fitted):
    tagger, X = fitted
    for sequence in X[:8]:
        [answer] = tagger.tag([sequence], explain=True, n_best=2, constrain=False)
        best, second = answer["alternatives"]
        [other] = tagger.tag([sequence], explain=True, known_tags=[second["tags"]], constrain=False)
        totals = [
            sum(
                token["base"] + sum(token["contributions"].values())
                for token in one["explanations"]
            )
            for one in (answer, other)
        ]
        assert totals[0] - totals[1] == pytest.approx(
            best["log_probability"] - second["log_probability"]
        )


@pytest.mark.parametrize("tagger", [CRF(tol=1e-10), HMM()], ids=["crf", "hmm"])
def test_a_weight_counts_as_that_many_copies(tagger):
    weights = np.arange(len(Y)) % 3
    copies = np.repeat(np.arange(len(Y)), weights)
    weighted = np.concatenate(tagger.fit(WORDS, Y, weights).predict_proba(WORDS))
    repeated = tagger.fit([WORDS[n] for n in copies], [Y[n] for n in copies]).predict_proba(WORDS)
    assert weighted == pytest.approx(np.concatenate(repeated), abs=1e-4)


@pytest.mark.parametrize(
    "tagger", [CRF(max_iter=5), CRF(solver="sgd", max_iter=1), HMM(max_iter=3)], ids=str
)
def test_the_same_data_and_seed_give_the_same_model(tagger):
    X, y = corpus(400)
    y = None if isinstance(tagger, HMM) else y
    assert tagger.fit(X, y).tag(X[:20]) == tagger.fit(X, y).tag(X[:20])


def test_a_saved_model_gives_the_same_answers(fitted):
    tagger, X = fitted
    loaded = load(Saved(dump(tagger)))
    assert loaded.tag(X, **EVERYTHING) == tagger.tag(X, **EVERYTHING)
    assert json.dumps(loaded.describe(), allow_nan=False) == json.dumps(tagger.describe())
    assert loaded.importances() == tagger.importances()


def test_a_pickled_model_gives_the_same_answers(fitted):
    tagger, X = fitted
    assert pickle.loads(pickle.dumps(tagger)).tag(X) == tagger.tag(X)


def test_a_second_set_of_gaussians_is_damage():
    state = dump(HMM(max_iter=1).fit([[0.1, 0.2, 5.0]]))
    state["learned"]["emissions"] *= 2
    with pytest.raises(DamagedState):
        load(Saved(state))


def leaves(tree, path=()):
    branches = isinstance(tree, list) and tree and isinstance(tree[0], dict)
    if isinstance(tree, dict) or branches:
        for key, value in enumerate(tree) if branches else tree.items():
            yield from leaves(value, (*path, key))
    else:
        yield path, tree


def damaged(value):
    if isinstance(value, np.ndarray):
        large = np.full_like(value, 2**30)
        return [value[:-1], large, -large, np.zeros_like(value), value[::-1], value.astype(np.int8)]
    return [value[:-1], value * 2, [], [[]], None] if isinstance(value, list) else [None, "x", 7]


def test_damaged_state_is_refused_or_harmless(fitted):
    tagger, X = fitted
    state, refusals = dump(tagger), 0
    for path, value in leaves({part: state[part] for part in ("inputs", "learned")}):
        for wrong in damaged(value):
            branch = changed = copy.deepcopy(state)
            for key in path[:-1]:
                branch = branch[key]
            branch[path[-1]] = wrong
            try:
                loaded = load(Saved(changed))
            except DamagedState:
                refusals += 1
                continue
            json.dumps([loaded.describe(), loaded.importances()], allow_nan=False)
            with suppress(ValueError):
                assert len(loaded.tag(X[:2], **EVERYTHING)) == 2
    assert refusals > 30


def test_slips_in_the_training_tags_are_named_and_never_repeated():
    crf = CRF().fit([["a", "b"], ["c"], ["a"], ["b"]], [["B-x", "I-x"], ["O"], ["B-x"], ["I-x"]])
    assert "break the IOB2 scheme 1 time" in crf.training_.warnings[0]
    assert crf.predict([["b"]]) != crf.predict([["b"]], constrain=False) == [["I-x"]]


def test_taggers_work_in_scikit_learns_search():
    search = GridSearchCV(CRF(), {"c2": [0.1, 1e4]}, cv=2).fit(WORDS, PARTS)
    assert search.best_params_ == {"c2": 0.1}
    with pytest.raises(NotFittedError):
        HMM().predict(WORDS)


@pytest.mark.parametrize("kind", [CRF, HMM])
@pytest.mark.parametrize(
    ("X", "y", "cause"),
    [
        (["Dogs", "bark"], ["N", "V"], "list of sequences"),
        ([["a", "b"]], [["N"]], "Sequence 0 has 2 tokens"),
        ([["a", "b"]], [], "1 sequences, but tags for 0"),
        ([[], []], [[], []], "no tokens"),
        ([["a", "b"]], [["N", "N"]], "two tags or more"),
        ([{"w": ["a", "b"], "p": ["x"]}], ["NV"], "differ in length"),
        ([[1.0, np.inf]], ["NV"], "beyond"),
    ],
)
def test_bad_input_is_refused_with_its_cause(kind, X, y, cause):
    with pytest.raises(ValueError, match=cause):
        kind().fit(X, y)


@pytest.mark.parametrize("kind", [CRF, HMM])
def test_an_array_of_sequences_is_read_as_lists_are(kind):
    X = np.random.default_rng(0).integers(5, size=(20, 6, 2))
    y = X[..., 0] % 2
    later = X + np.arange(6)[:, None] % 2 * 3
    arrays, lists = kind().fit(X, y), kind().fit(X.tolist(), y.tolist())
    assert arrays.tag(later) == lists.tag(later.tolist())
