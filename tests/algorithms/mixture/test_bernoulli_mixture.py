import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy import sparse

from algorithms import BernoulliMixture
from tests.algorithms.textbook import example

both_forms = pytest.mark.parametrize("form", [np.array, sparse.csr_array])


def answers(rows, columns, k=3):
    """Rows of zeros and ones, their components, and each component's chances."""
    rng = np.random.default_rng(0)
    labels, chances = np.arange(rows) % k, rng.choice([0.1, 0.8], (k, columns))
    return (rng.random((rows, columns)) < chances[labels]).astype(float), labels, chances


@pytest.mark.parametrize("name", ["em-9.1-a", "em-9.1-b", "em-exercise-9.1"])
def test_the_three_coins(name):
    given, expected = example(name)
    X, start = np.c_[given["observations"]], given["start"]
    params = {
        "weights_init": [start["pi"], 1 - start["pi"]],
        "means_init": [start["p"], start["q"]],
    }
    model = BernoulliMixture(**params).fit(X)
    assert_allclose(
        [model.weights_[0], *model.means_.ravel()], [expected[n] for n in ("pi", "p", "q")]
    )
    assert model.score(X) * len(X) == pytest.approx(expected["log_likelihood"])
    assert model.converged_
    # The first step reaches a fixed point, so the responsibilities stay those of the start.
    first = [expected["first_responsibility_of_1"], expected["first_responsibility_of_0"]]
    assert_allclose(model.predict_proba([[1], [0]])[:, 0], first)


@both_forms
@pytest.mark.parametrize("alpha", [0.0, 2.0])
def test_a_step_follows_the_formulas_and_leaves_missing_values_out(form, alpha):
    X, _, chances = answers(50, 7)
    X[::5, 2] = np.nan
    ones, zeros, weights = X == 1, X == 0, np.linspace(1, 2, 50)
    joint = np.exp(ones @ np.log(chances.T) + zeros @ np.log(1 - chances.T))
    shares = weights * (joint / joint.sum(axis=1, keepdims=True)).T
    model = BernoulliMixture(means_init=chances, alpha=alpha, max_iter=1)
    model.fit(form(X), sample_weight=weights)
    assert_allclose(model.weights_, shares.sum(axis=1) / weights.sum())
    assert_allclose(model.means_, (shares @ ones + alpha) / (shares @ (ones | zeros) + 2 * alpha))


@pytest.mark.parametrize("alpha", [0.0, 1.0])
def test_em_never_lowers_its_objective(alpha):
    model = BernoulliMixture(6, alpha=alpha, weight_pseudocount=alpha, tol=0, max_iter=60)
    assert np.diff(model.fit(answers(40, 6)[0]).training_.history).min() > -1e-10


@both_forms
@pytest.mark.parametrize("columns", [30, 300])
def test_auto_finds_the_hidden_classes(form, columns):
    X, labels, chances = answers(600, columns)
    model = BernoulliMixture().fit(form(X))
    found = model.predict(form(X))
    assert model.n_components_ == 3
    assert (found == found[labels]).mean() > 0.98
    assert_allclose(model.means_[found[:3]], chances, atol=0.12)
    assert model.n_parameters() == 2 + 3 * columns
    assert not model.training_.warnings


def test_the_probabilities_of_all_rows_sum_to_one():
    model = BernoulliMixture(3).fit(answers(100, 4)[0])
    every_row = np.indices((2,) * 4).reshape(4, -1).T
    assert np.exp(model.score_samples(every_row)).sum() == pytest.approx(1)


def test_a_value_never_seen_still_has_a_density():
    assert BernoulliMixture(1).fit([[0], [0]]).score([[1]]) == pytest.approx(np.log(1e-10))


@both_forms
def test_other_numbers_are_cut_at_their_mean(form):
    X = np.array([[1, 20, -8, 0], [1, 30, -4, 0.3], [1, np.nan, 0, 1], [1, 70, 0, 1]])
    model = BernoulliMixture(1).fit(form(X))
    assert_allclose(model.thresholds_, [0.5, 40, -3, 0.5])
    assert_allclose(model.means_, [[1, 1 / 3, 0.5, 0.5]])
    assert "2 of the features" in model.training_.warnings[0]
    assert_allclose(BernoulliMixture(1, binarize=25).fit(form(X)).means_[0, 1], 2 / 3)
