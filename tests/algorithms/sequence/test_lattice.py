"""The lattice against enumeration of all paths, and against the textbook's CRF examples."""

import numpy as np
import pytest

from algorithms.sequence.lattice import Posterior
from tests.algorithms.sequence.reference import all_paths, expected_counts, lattice_of
from tests.algorithms.textbook import example


def drawn(seed):
    """Scores and transitions of any range, shared or by token, with some steps forbidden."""
    rng = np.random.default_rng(seed)
    k, n = [(2, 7), (3, 5), (9, 3), (17 + seed // 2, 2), (4, 1)][seed % 5]
    spread = [1, 30, 400, 1e6][seed % 4]
    transitions = rng.normal(size=(n, k, k) if seed % 3 == 0 else (k, k)) * min(
        spread, 1 + seed % 7 * 40
    )
    forbidden = rng.random(transitions.shape) < 0.3
    forbidden[..., 0, 0] = False
    return rng.normal(size=(n, k)) * spread, np.where(forbidden, -np.inf, transitions)


@pytest.mark.parametrize("seed", range(60))
def test_every_answer_agrees_with_enumeration(seed):
    scores, transitions = drawn(seed)
    k, (paths, log_z) = scores.shape[1], all_paths(scores, transitions)
    lattice = lattice_of(scores, transitions)
    posterior, (best, delta) = Posterior(lattice, beta=seed % 7 < 3), lattice.viterbi()
    assert posterior.log_partitions() == pytest.approx([log_z])
    assert tuple(best) == next(iter(paths))
    assert posterior.log_probabilities(best) == pytest.approx([paths[tuple(best)]], abs=1e-7)

    ranked = list(lattice.ranked_paths(delta, 0, 40))
    assert [tuple(path) for path, _ in ranked] == list(paths)[:40]
    gaps = [paths[tuple(best)] - log for log in paths.values()]
    assert [gap for _, gap in ranked] == pytest.approx(gaps[:40], abs=1e-7)

    (tags, pairs), (true_tags, true_pairs) = posterior.counts(np.ones(1)), expected_counts(paths, k)
    assert tags[:, :k] == pytest.approx(true_tags, abs=1e-7)
    by_token = true_pairs if len(pairs) > 1 else true_pairs.sum(axis=0, keepdims=True)
    assert pairs[..., :k] == pytest.approx(by_token, abs=1e-7)


@pytest.mark.parametrize("k", [2, 9, 26])
@pytest.mark.parametrize("spread", [1, 40, 1e4])
def test_the_forward_algorithm_alone_agrees_with_forward_backward(k, spread):
    rng, lengths = np.random.default_rng(k), [0, 300, 1, 2]
    scores, transitions = rng.normal(size=(303, k)) * spread, rng.uniform(-99, 99, (k, k))
    scores[-1] = -np.inf
    exact = Posterior(lattice_of(scores, transitions, lengths), in_logs=True).log_partitions()
    lattice = lattice_of(scores, transitions, lengths)
    assert lattice.chain.mixes
    assert lattice.log_partitions() == pytest.approx(exact)
    assert np.isfinite(exact).tolist() == [True, True, True, False]


def test_sequences_side_by_side_are_as_each_alone_with_their_weights():
    rng = np.random.default_rng(0)
    lengths, weights = [0, 4, 1, 0, 3, 0], np.array([9, 2, 0.5, 9, 3, 9.0])
    scores, transitions = rng.normal(size=(8, 3)), rng.normal(size=(3, 3))
    transitions[0, 1], scores[5:7] = -np.inf, [[2000, 0, 0], [0, 2001, 0]]
    posterior = Posterior(lattice_of(scores, transitions, lengths))
    assert posterior.in_logs.tolist() == [False, False, False, False, True, False]
    alone = [all_paths(part, transitions) for part in np.split(scores, [4, 5])]
    assert posterior.log_partitions() == pytest.approx(
        [0, alone[0][1], alone[1][1], 0, alone[2][1], 0]
    )
    pairs = (
        w * expected_counts(paths, 3)[1].sum(0)
        for w, (paths, _) in zip([2, 0.5, 3], alone, strict=True)
    )
    assert posterior.counts(weights)[1][0, :, :3] == pytest.approx(sum(pairs))


def test_a_state_that_underflows_from_both_ends_still_wins():
    """Each step is mild, but the states never mix, so each falls 1000 nats behind for a while."""
    scores = np.repeat([[1.0, 0], [0, 1], [1, 0]], [1000, 5000, 1000], axis=0)
    posterior = Posterior(lattice_of(scores, [[0, -np.inf], [-np.inf, 0]]))
    assert posterior.log_partitions() == pytest.approx([5000])
    assert posterior.marginals[:, 1] == pytest.approx(np.ones(7000))
    assert posterior.lattice.log_partitions() == pytest.approx([5000])


def test_known_tags_leave_only_the_paths_that_have_them():
    scores, transitions = np.random.default_rng(1).normal(size=(2, 4, 4))
    paths, log_z = all_paths(scores, transitions, lambda path: path[0] == 2 and path[2] == 1)
    lattice = lattice_of(scores, transitions)
    lattice.restrict(np.array([2, -1, 1, -1]))
    assert Posterior(lattice).log_partitions() == pytest.approx([log_z])
    assert [tuple(p) for p, _ in lattice.ranked_paths(lattice.viterbi()[1], 0, 99)] == list(paths)


def test_a_lattice_with_no_path_has_no_mass():
    posterior = Posterior(lattice_of([[0, -np.inf], [-np.inf, 0]], [[0, -np.inf], [0, 0]]))
    assert posterior.log_partitions().tolist() == [-np.inf]
    assert not posterior.marginals.any()
    assert posterior.lattice.viterbi()[0].tolist() == [-1, -1]


def from_features(given, t2=None):
    scores, transitions = np.zeros((3, 2)), np.zeros((3, 2, 2))
    for one in given["state_features"]:
        scores[np.subtract(one["positions"], 1), one["label"] - 1] += one["weight"]
    for one in given["transition_features"]:
        weight = t2 if t2 and one["name"] == "t2" else one["weight"]
        transitions[np.subtract(one["positions"], 1), one["previous"] - 1, one["label"] - 1] += (
            weight
        )
    return lattice_of(scores, transitions)


def from_matrices(given):
    with np.errstate(divide="ignore"):
        first, *middle, last = np.log(given["matrices"])
    scores = [first[given["start"] - 1], [0, 0], last[:, given["stop"] - 1]]
    return lattice_of(scores, [np.zeros((2, 2)), *middle])


def probabilities(posterior, labellings):
    paths = np.array(labellings, np.int32) - 1
    return np.exp([posterior.log_probabilities(path)[0] for path in paths])


def test_textbook_example_11_1():
    given, expected = example("crf-11.1")
    for t2, figures in (0.5, expected["with_t2_weight_half"]), (None, expected):
        posterior = Posterior(from_features(given, t2))
        z = np.exp(posterior.log_partitions()[0])
        assert z == pytest.approx(figures["partition_function"])
        assert probabilities(posterior, [given["labelling"]]) == pytest.approx(
            [figures["probability"]]
        )
    assert np.log(z * probabilities(posterior, expected["all_labellings"])) == pytest.approx(
        expected["all_scores"]
    )
    assert posterior.marginals[:, :2] == pytest.approx(np.array(expected["marginals"]))


def test_textbook_example_11_2():
    given, expected = example("crf-11.2")
    posterior = Posterior(from_matrices(given))
    z = np.exp(posterior.log_partitions()[0])
    assert z == pytest.approx(expected["partition_function"])
    unnormalised = z * probabilities(posterior, expected["all_labellings"])
    assert unnormalised == pytest.approx(expected["unnormalized_probabilities"])


def test_textbook_example_11_3():
    given, expected = example("crf-11.3")
    for t2, figures in (0.5, expected["with_t2_weight_half"]), (None, expected):
        lattice = from_features(given, t2)
        path, delta = lattice.viterbi()
        assert delta[:, :2] + lattice.peaks.cumsum()[:, None] == pytest.approx(
            np.array(figures["delta"])
        )
        assert (path + 1).tolist() == figures["path"]
    assert probabilities(Posterior(lattice), [expected["path"]]) == pytest.approx(
        [expected["path_probability"]]
    )


def test_textbook_exercise_11_4():
    given, expected = example("crf-exercise-11.4")
    lattice = from_matrices(given)
    assert probabilities(Posterior(lattice), expected["all_labellings"]) == pytest.approx(
        expected["probabilities"]
    )
    assert (lattice.viterbi()[0] + 1).tolist() == expected["path"]
