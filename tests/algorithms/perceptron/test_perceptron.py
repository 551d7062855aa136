import numpy as np
import pytest
from scipy import sparse
from sklearn import linear_model

from algorithms import Perceptron
from algorithms.perceptron.kernels import shuffle
from tests.algorithms.textbook import example

PLAIN = {"average": False, "shuffle": False}


def table(n_classes, noise=1.0, n=150):
    rng = np.random.default_rng(0)
    X = rng.normal(size=(n, 11)) * (rng.random((n, 11)) < 0.7)
    scores = X @ rng.normal(size=(11, n_classes)) + noise * rng.normal(size=(n, n_classes))
    return X, scores.argmax(axis=1), rng.integers(1, 4, n).astype(float)


def naive_average(X, y, weights, epochs):
    X = np.column_stack([X, np.ones(len(X))])
    W, history = np.zeros((y.max() + 1, X.shape[1])), []
    for i in list(range(len(X))) * epochs:
        scores = W @ X[i]
        rival = np.where(np.arange(len(W)) == y[i], -np.inf, scores).argmax()
        if scores[y[i]] <= scores[rival]:
            W[y[i]] += weights[i] * X[i]
            W[rival] -= weights[i] * X[i]
        history.append(W.copy())
    return np.mean(history, axis=0)[-1 if len(W) == 2 else 0 :]


#: In the examples, the epochs end after these updates.
EPOCH_ENDS = {1: 2, 2: 3, 3: 4, 4: 6, 5: 7}


@pytest.mark.parametrize(("epochs", "updates"), EPOCH_ENDS.items())
def test_the_primal_form_follows_example_2_1(epochs, updates):
    given, expected = example("perceptron-2.1")
    model = Perceptron(max_iter=epochs, **PLAIN).fit(given["X"], given["y"])
    assert model.coef_[0].tolist() == expected["w_after_update"][updates - 1]
    assert model.intercept_[0] == expected["b_after_update"][updates - 1]


@pytest.mark.parametrize(("epochs", "updates"), EPOCH_ENDS.items())
def test_the_dual_form_follows_example_2_2(epochs, updates):
    given, expected = example("perceptron-2.2")
    model = Perceptron(form="dual", max_iter=epochs, **PLAIN).fit(given["X"], given["y"])
    assert model.alpha_.tolist() == expected["alpha_after_update"][updates - 1]
    assert model.intercept_[0] == expected["b_after_update"][updates - 1]


@pytest.mark.parametrize(("form", "name"), [("primal", "2.1"), ("dual", "2.2")])
def test_both_forms_end_at_the_textbooks_hyperplane(form, name):
    given, expected = example(f"perceptron-{name}")
    model = Perceptron(form=form, **PLAIN).fit(given["X"], given["y"])
    assert (model.coef_[0].tolist(), model.intercept_[0]) == (expected["w"], expected["b"])
    assert (model.training_.stop_reason, model.n_iter_) == ("perfect_fit", 6)


def test_another_order_of_mistakes_ends_at_another_hyperplane():
    given, expected = example("perceptron-2.1")
    other = expected["other_order"]
    X, y = (np.array(given[name])[other["update_indices"]] for name in "Xy")
    model = Perceptron(**PLAIN).fit(X, y)
    assert (model.coef_[0].tolist(), model.intercept_[0]) == (other["w"], other["b"])


@pytest.mark.parametrize("layout", [np.asarray, sparse.csr_array])
@pytest.mark.parametrize("form", ["primal", "dual"])
@pytest.mark.parametrize("n_classes", [2, 3, 10])
def test_the_average_is_that_of_a_naive_perceptron(layout, form, n_classes):
    X, y, weights = table(n_classes)
    model = Perceptron(form=form, shuffle=False, max_iter=4, learning_rate=0.5)
    model.fit(layout(X), y, weights)
    found = np.column_stack([model.coef_, model.intercept_])
    np.testing.assert_allclose(found, 0.5 * naive_average(X, y, weights, 4), atol=1e-9)


@pytest.mark.parametrize("fit_intercept", [True, False])
def test_the_plain_perceptron_agrees_with_scikit_learn(fit_intercept):
    X, y, weights = table(2)
    options = {"max_iter": 7, "tol": None, "shuffle": False, "fit_intercept": fit_intercept}
    ours = Perceptron(average=False, **options).fit(X, y, weights)
    peer = linear_model.Perceptron(**options).fit(X, y, sample_weight=weights)
    np.testing.assert_allclose(ours.decision_function(X), peer.decision_function(X))
    assert ours.training_.stop_reason == "max_iter"


@pytest.mark.parametrize("n_classes", [2, 4])
def test_the_average_separates_separable_rows(n_classes):
    X, y, _ = table(n_classes, noise=0, n=80)
    model = Perceptron().fit(X, y)
    assert (model.training_.stop_reason, model.score(X, y)) == ("perfect_fit", 1)


def test_rows_that_no_hyperplane_separates_end_without_claiming_convergence():
    model = Perceptron().fit([[0, 0], [1, 1], [0, 1], [1, 0]], [0, 0, 1, 1])
    assert model.training_.stop_reason == "no_progress"
    assert model.n_iter_ < 300


def test_the_dual_form_refuses_a_gram_matrix_that_is_too_large():
    with pytest.raises(ValueError, match="form='primal' learns the same model"):
        Perceptron(form="dual").fit(np.ones((20_000, 1)), np.arange(20_000) % 2)


def test_the_shuffle_gives_every_order_equally_often():
    orders = np.tile(np.arange(3, dtype=np.int32), (6000, 1))
    shuffle(orders, 1)
    counts = np.unique(orders, axis=0, return_counts=True)[1]
    np.testing.assert_allclose(counts, [1000] * 6, rtol=0.1)
