"""The HMM against the textbook, plain counting and hmmlearn."""

import numpy as np
import pytest
from hmmlearn import hmm as hmmlearn

from algorithms import HMM
from algorithms.sequence.hmm import learning
from tests.algorithms.sequence.reference import corpus
from tests.algorithms.textbook import example


def textbook(name):
    given, expected = example(name)
    hmm = HMM.given(
        states=given["states"],
        symbols=given["symbols"],
        startprob=given["initial"],
        transmat=given["transition"],
        emissionprob=given["emission"],
    )
    return hmm, given["observations"], expected


def table(rows):
    return np.array([list(row.values()) for row in rows])


@pytest.mark.parametrize("name", ["hmm-10.2", "hmm-exercise-10.1", "hmm-exercise-10.2"])
def test_textbook_forward_and_backward_probabilities(name):
    hmm, seen, expected = textbook(name)
    [answer] = hmm.tag([seen], marginals=True, filtered=True)
    alpha, beta = np.exp(hmm.forward_backward(seen))
    found = {"alpha": alpha, "beta": beta, "gamma": table(answer["marginals"])}
    for part in found.keys() & expected.keys():
        assert found[part] == pytest.approx(np.array(expected[part]))
    assert np.exp(answer["log_likelihood"]) == pytest.approx(expected["probability"])
    assert table(answer["filtered"]) == pytest.approx(alpha / alpha.sum(axis=1, keepdims=True))


@pytest.mark.parametrize("name", ["hmm-10.3", "hmm-exercise-10.3"])
def test_textbook_viterbi(name):
    hmm, seen, expected = textbook(name)
    [answer], lattice = hmm.tag([seen]), hmm.lattice(hmm._request([seen])[0])
    delta = np.exp(lattice.viterbi()[1][:, :3] + lattice.peaks.cumsum()[:, None])
    assert delta == pytest.approx(np.array(expected["delta"]))
    assert answer["tags"] == expected["path"]
    joint = np.exp(answer["log_probability"] + answer["log_likelihood"])
    assert joint == pytest.approx(expected["path_probability"])


def test_counting_gives_smoothed_frequencies():
    X, y = [["a", "b", "a"], ["b"]], ["NVN", "N"]
    plain, laplace = (HMM(alpha=alpha, unseen_words="uniform").fit(X, y) for alpha in (0, 1))
    assert plain.transmat_.tolist() == [[0, 1], [1, 0]]
    assert plain.emissions_[0].probabilities == pytest.approx(
        np.array([[2 / 3, 1 / 3, 0], [0, 1, 0]])
    )
    assert laplace.startprob_ == pytest.approx([3 / 4, 1 / 4])
    assert laplace.emissions_[0].probabilities[0] == pytest.approx([3 / 6, 2 / 6, 1 / 6])


@pytest.mark.parametrize(
    "params", [{}, {"unseen_words": "uniform"}, {"unseen_words": "uniform", "alpha": 0}]
)
def test_one_unseen_symbol_leaves_a_finite_probability(params):
    [answer] = HMM(**params).fit([["dogs", "bark"]], [["N", "V"]]).tag([["otters", "bark"]])
    assert answer["tags"] == ["N", "V"]
    assert -np.inf < answer["log_likelihood"] <= 0


@pytest.mark.parametrize("symbols", [["a", "b"], [1.0, 2.0]])
def test_nan_among_symbols_is_a_gap(symbols):
    def likelihood(gap):
        X = [[*symbols, gap, symbols[0]], symbols]
        return HMM(emission="categorical").fit(X, ["NVNN", "VN"]).log_likelihood(X).tolist()

    assert likelihood(float("nan")) == likelihood(None)


def test_unseen_words_are_tagged_by_ending_shape_and_case():
    words = {
        "V": "walking singing reading",
        "N": "table river stone",
        "P": "Oslo Apia Peru",
        "C": "12 7 300",
    }
    pairs = [([word], [tag]) for tag, some in words.items() for word in some.split() * 2]
    hmm = HMM().fit(*zip(*pairs, strict=True))
    assert hmm.predict([["jumping"], ["Lima"], ["45"], ["RIVER"]]) == [["V"], ["P"], ["C"], ["N"]]


def drawn_start(rng, k):
    return {"startprob": rng.dirichlet(np.ones(k)), "transmat": rng.dirichlet(np.ones(k), k)}


def fitted_peer(peer, start, X):
    for name, value in start.items():
        setattr(peer, "covars_" if name == "covariances" else f"{name}_", value)
    peer.set_params(n_iter=8, tol=-np.inf, init_params="")
    return peer.fit(np.concatenate(X), [len(one) for one in X])


@pytest.mark.parametrize("k", [3, 11])
def test_baum_welch_follows_hmmlearn_on_symbols(k):
    rng = np.random.default_rng(0)
    X = [rng.integers(6, size=(rng.integers(1, 90), 1)) for _ in range(250)]
    start = drawn_start(rng, k) | {"emissionprob": rng.dirichlet(np.ones(6), k)}
    ours = HMM(alpha=0, max_iter=8, tol=0, symbols=list(range(6)), **start).fit(X)
    peer = fitted_peer(hmmlearn.CategoricalHMM(k, implementation="scaling"), start, X)
    assert ours.training_.stop_reason == "max_iter"
    history = np.array(ours.training_.history[:-1]) * sum(map(len, X))
    assert history == pytest.approx(list(peer.monitor_.history)[1:])
    assert ours.startprob_ == pytest.approx(peer.startprob_)
    assert ours.transmat_ == pytest.approx(peer.transmat_)
    assert ours.emissions_[0].probabilities[:, :-1] == pytest.approx(peer.emissionprob_)


@pytest.mark.parametrize(
    ("form", "covariances"), [("full", [np.eye(2)] * 3), ("diag", np.ones((3, 2)))]
)
def test_baum_welch_follows_hmmlearn_on_numbers(form, covariances):
    rng = np.random.default_rng(0)
    X = [rng.normal(size=(40, 2)) + np.arange(40)[:, None] // 10 % 3 * 2 for _ in range(6)]
    start = drawn_start(rng, 3) | {
        "means": rng.normal(2, 1, (3, 2)),
        "covariances": np.array(covariances),
    }
    ours = HMM(alpha=0, max_iter=8, tol=0, covariance_type=form, **start).fit(X)
    peer = fitted_peer(hmmlearn.GaussianHMM(3, form, covars_prior=0, covars_weight=0), start, X)
    assert ours.emissions_[0].gaussians.means == pytest.approx(peer.means_)
    assert ours.transmat_ == pytest.approx(peer.transmat_)
    assert ours.log_likelihood(X[:1]) == pytest.approx([peer.score(X[0])])
    assert ours.predict(X[:1]) == [peer.predict(X[0]).tolist()]


@pytest.mark.parametrize("form", ["full", "diag"])
def test_baum_welch_is_the_same_however_the_sequences_are_shared_out(form, monkeypatch):
    rng, lengths = np.random.default_rng(0), [0, 400, 3, *[1, 0] * 150, 60, 90, 0]
    X = [
        {"a": rng.choice(list("xyz"), n), "b": rng.integers(5, size=n), "c": rng.normal(1e6, 1, n)}
        for n in lengths
    ]
    weights, hmm = rng.random(len(X)) + 0.5, HMM(n_components=3, max_iter=4, covariance_type=form)
    whole = list(hmm.fit(X, None, weights).training_.history)
    monkeypatch.setattr(learning, "_THREAD_CELLS", 64)
    monkeypatch.setattr(learning, "_RUN_CELLS", 256)
    assert hmm.fit(X, None, weights).training_.history == pytest.approx(whole, rel=1e-9)


def test_baum_welch_counts_a_sequence_whose_states_underflow():
    """The states never mix, and the second wins after it has fallen 1,300 nats behind."""
    X = [np.repeat([0, 1, 0], [600, 3000, 600]), np.zeros(50, int)]
    start = {"startprob": [0.5, 0.5], "transmat": np.eye(2), "symbols": [0, 1]}
    hmm = HMM(alpha=0, max_iter=1, emissionprob=[[0.9, 0.1], [0.1, 0.9]], **start).fit(X)
    assert hmm.startprob_ == pytest.approx([0.5, 0.5])
    assert hmm.emissions_[0].probabilities[1, :2] == pytest.approx([2 / 7, 5 / 7])


@pytest.mark.parametrize("dtype", [np.uint8, np.int32, np.int64])
@pytest.mark.parametrize("symbols", [[0, 1, 2], [1, 4, 7], [-2, 0, 1]])
def test_an_array_of_whole_numbers_is_read_as_the_same_list_is(dtype, symbols):
    X = np.random.default_rng(0).choice(symbols, (3, 20)).astype(dtype)
    from_array, from_list = (HMM(max_iter=3).fit(one) for one in (X, X.tolist()))
    assert from_array.describe() == from_list.describe()
    later = np.array([[0, 1, 2, 3, 4, 5, 6, 7, 1]], dtype)
    assert from_array.log_likelihood(later) == from_list.log_likelihood(later.tolist())


def test_states_that_spell_spans_need_no_tags():
    hmm = HMM(states=["B-X", "I-X", "O"], max_iter=2).fit(corpus()[0])
    assert hmm.describe()["scheme"] == "iob2"


@pytest.mark.parametrize("tagged", [0, 0.3])
def test_em_never_lowers_its_objective(tagged):
    rng, (X, y) = np.random.default_rng(0), corpus(60)
    rows = [
        [(word, len(word) + rng.normal() if rng.random() < 0.9 else None) for word in one]
        for one in X
    ]
    partly = [[tag if rng.random() < tagged else None for tag in tags] for tags in y]
    hmm = HMM(n_components=4, max_iter=30, tol=0).fit(rows, partly, rng.random(60))
    assert np.diff(hmm.training_.history).min() > -1e-12
    assert hmm.training_.history[-1] > hmm.training_.history[0]


def test_untagged_sentences_teach_new_words():
    X = [["the", "dog", "runs"], ["a", "dog", "sees"]] + [["the", "wug", "daxes"]] * 200
    hmm = HMM().fit(X, ["DNV", "DNV"] + [None] * 200)
    assert hmm.predict([["wug", "daxes"], ["the", "wug"]])[1] == ["D", "N"]
    likeliest = hmm.describe()["emissions"][0]["states"]
    assert likeliest["N"]["wug"] > 5 * likeliest["V"]["wug"]


def test_a_given_zero_stays_zero():
    X = [[0.0, 0.1, 5.0, 5.2], [0.2, 4.9, 5.1]]
    hmm = HMM(startprob=[1, 0], transmat=[[0.5, 0.5], [0, 1]]).fit(X)
    assert (hmm.startprob_[1], hmm.transmat_[1, 0]) == (0, 0)
    with pytest.raises(ValueError, match="Sequence 0: every tagging that has its `known_tags`"):
        hmm.predict([[0.0, 0.0]], known_tags=[[1, 0]])


@pytest.mark.parametrize("alpha", [0, 0.1])
def test_starved_states_keep_rows_that_sum_to_one(alpha):
    hmm = HMM(n_components=4, emission="gaussian", alpha=alpha).fit([[2, 2, 2, 2, 7]])
    assert hmm.transmat_.sum(axis=1) == pytest.approx(np.ones(4))
    assert hmm.predict_proba([[2, 7, 4]])[0].sum(axis=1) == pytest.approx(np.ones(3))
    assert "floor" in hmm.training_.warnings[-1]


def test_a_large_offset_does_not_cancel_the_variance():
    X = [[2e9 + 1, 2e9 + 2, 2e9 + 3, 1.0, 4.0]]
    [normal] = HMM().fit(X, ["aaabb"]).emissions_
    assert normal.gaussians.covariances.ravel() == pytest.approx([2 / 3, 2.25])


def test_the_best_of_several_starts_is_kept():
    X, _ = corpus(40)
    one, several = (HMM(n_components=4, max_iter=20, n_init=n).fit(X).training_ for n in (1, 6))
    assert several.history[-1] > one.history[-1]


@pytest.mark.parametrize(
    ("params", "cause"),
    [
        ({"startprob": [0.5, 0.5], "n_components": 3}, "agree on the number of states"),
        ({"transmat": [[1, 0], [1]]}, "of one length"),
        ({"emissionprob": [[1.0]]}, "emissionprob and symbols together"),
        ({"emissionprob": [[1.0]], "symbols": ["a"]}, "'b', which is not among `symbols`"),
        ({"emissionprob": [[1.0, 0]], "symbols": ["a", "b"]}, "Sequence 0 has probability 0"),
        ({"means": [[0.0]], "covariances": [[[-1.0]]]}, "positive definite"),
        ({"emission": "gaussian"}, "must hold numbers"),
    ],
)
def test_parameters_that_cannot_work_are_refused_with_their_cause(params, cause):
    with pytest.raises(ValueError, match=cause):
        HMM(**params).fit([["a", "b"]])
