import numpy as np
import pytest
from scipy import sparse
from scipy.optimize import linprog
from sklearn import svm
from sklearn.metrics.pairwise import pairwise_kernels

from algorithms import SVC
from algorithms.core.progress import watch
from algorithms.svm import pairs
from tests.algorithms.textbook import example

KERNELS = [
    {"kernel": "linear"},
    {"kernel": "rbf", "gamma": 0.2},
    {"kernel": "poly", "gamma": 0.2, "degree": 3, "coef0": 1.0},
    {"kernel": "sigmoid", "gamma": 0.01, "coef0": -0.5},
]
EXACT_LINEAR = [{"margin": "hard"}, {"C": 1e3}, {"C": 1e3, "solver": "dual_cd"}]


def overlapping(n, d=6, seed=0):
    rng = np.random.default_rng(seed)
    X = rng.normal(size=(n, d))
    return X, np.where(X[:, 0] + X[:, 1] * X[:, 2] + rng.normal(0, 0.4, n) > 0.3, 1, -1)


def betas(model, n):
    beta = np.zeros(n)
    beta[model.support_] = model.dual_coef_[0]
    return beta


def gram(X, kernel, **params):
    return pairwise_kernels(X, metric=kernel, **params)


def dual_by_pairs(K, y, C):
    """SMO as the textbook has it: one pair a step, here the one that violates most."""
    beta, low, high = np.zeros(y.size), np.minimum(C * y, 0), np.maximum(C * y, 0)
    while True:
        errors = y - K @ beta
        i = np.where(beta < high - 1e-12, errors, -np.inf).argmax()
        j = np.where(beta > low + 1e-12, errors, np.inf).argmin()
        if errors[i] - errors[j] < 1e-7:
            return beta @ K @ beta / 2 - y @ beta
        exact = (errors[i] - errors[j]) / (K[i, i] + K[j, j] - 2 * K[i, j])
        beta[[i, j]] += np.array([1, -1]) * min(exact, high[i] - beta[i], beta[j] - low[j])


@pytest.mark.parametrize("params", EXACT_LINEAR)
@pytest.mark.parametrize("name", ["svm-7.1", "svm-7.2", "svm-exercise-7.2"])
def test_the_textbooks_examples(name, params):
    given, expected = example(name)
    X, y = np.array(given["X"]), np.array(given["y"])
    model = SVC(kernel="linear", tol=1e-9, **params).fit(X, y)
    w = model.coef_[0]
    found = {
        "w": w,
        "b": model.intercept_[0],
        "alpha": betas(model, y.size) * y,
        "gram": X @ X.T,
        "support_indices": model.support_,
        "functional_margins": y * model.decision_function(X),
        "margin_width": 2 / np.linalg.norm(w),
        "primal_objective": w @ w / 2,
        "dual_minimum": model.training_.history[-1],
    }
    for quantity, value in expected.items():
        np.testing.assert_allclose(found[quantity], value, atol=1e-6, err_msg=quantity)


@pytest.mark.parametrize("params", KERNELS[:3])
def test_the_optimum_is_that_of_plain_smo(params):
    X, y = overlapping(60)
    model = SVC(tol=1e-7, **params).fit(X, y)
    assert model.training_.history[-1] == pytest.approx(dual_by_pairs(gram(X, **params), y, 1.0))


@pytest.mark.parametrize("params", KERNELS)
def test_scores_are_libsvms(params):
    X, y = overlapping(900)
    weights = np.random.default_rng(1).uniform(0.2, 3, y.size)
    ours, peer = (
        model.fit(X, y, sample_weight=weights)
        for model in (SVC(tol=1e-6, solver="smo", **params), svm.SVC(tol=1e-6, **params))
    )
    np.testing.assert_allclose(ours.decision_function(X), peer.decision_function(X), atol=2e-3)
    assert ours.training_.stop_reason == "converged"
    assert (np.diff(ours.training_.history) <= 0).all()


@pytest.mark.parametrize("shrinking", [True, False])
@pytest.mark.parametrize("cache_size", [0, 0.3, 100])
def test_every_row_meets_the_optimality_conditions_whatever_is_cached(cache_size, shrinking):
    X, y = overlapping(1500)
    model = SVC(C=30, gamma=0.2, cache_size=cache_size, shrinking=shrinking).fit(X, y)
    beta = betas(model, y.size)
    margins, alpha = y * (gram(X, "rbf", gamma=0.2) @ beta + model.intercept_), y * beta
    assert abs(beta.sum()) < 1e-9
    assert 0 <= alpha.min() <= alpha.max() <= 30
    assert margins[alpha < 30].min() > 1 - 1e-3
    assert margins[alpha > 0].max() < 1 + 1e-3


@pytest.mark.parametrize("form", [np.asarray, sparse.csr_array])
def test_coordinate_descent_reaches_smos_optimum(form):
    X, y = overlapping(700, d=40)
    X[:, 3:][np.random.default_rng(0).random((700, 37)) < 0.95] = 0
    X[:, 0] += 50
    weights = np.random.default_rng(1).integers(0, 4, y.size)
    smo, descent = (
        SVC(kernel="linear", solver=solver, tol=1e-7).fit(form(X), y, sample_weight=weights)
        for solver in ("smo", "dual_cd")
    )
    assert descent.training_.stop_reason == "converged"
    assert descent.training_.history[-1] == pytest.approx(smo.training_.history[-1], rel=1e-6)
    np.testing.assert_allclose(descent.decision_function(X), smo.decision_function(X), atol=2e-3)


def test_the_interior_point_method_finds_the_support_vectors_of_smo():
    X, y = overlapping(400)
    weights = np.random.default_rng(1).uniform(0.2, 3, y.size)
    smo, interior = (
        SVC(kernel="linear", solver=solver, tol=1e-7).fit(X, y, sample_weight=weights)
        for solver in ("smo", "auto")
    )
    assert smo.n_iter_ < 5 < interior.n_iter_ < 30
    np.testing.assert_array_equal(interior.support_vectors_, smo.support_vectors_)
    np.testing.assert_allclose(interior.dual_coef_, smo.dual_coef_, atol=1e-3)
    np.testing.assert_allclose(interior.decision_function(X), smo.decision_function(X), atol=1e-5)


@pytest.mark.parametrize("form", [np.asarray, sparse.csr_array])
@pytest.mark.parametrize(("C", "orders"), [(1e6, 0), (1, 5)])
@pytest.mark.parametrize("n", [120, 2500])
def test_a_large_cost_or_unequal_scales_still_reach_the_least_hinge_loss(n, C, orders, form):
    X, y = overlapping(n)
    X[np.random.default_rng(0).random(X.shape) < (0.9 if n > 1000 else 0)] = 0
    weights = np.random.default_rng(1).integers(0, 4, y.size)
    scaled = form(X * np.logspace(orders, orders / 2, 6))
    model = SVC(kernel="linear", C=C).fit(scaled, y, sample_weight=weights)
    hinge = weights @ np.maximum(1 - y * model.decision_function(scaled), 0)
    # The penalty is negligible here, which leaves a linear programme in w, b and the slacks.
    margins = sparse.hstack([y[:, None] * np.c_[X, np.ones(y.size)], sparse.eye_array(y.size)])
    bounds = [(None, None)] * 7 + [(0, None)] * y.size
    least = linprog(np.r_[np.zeros(7), weights], -margins, -np.ones(y.size), bounds=bounds).fun
    assert model.training_.stop_reason == "converged"
    assert hinge == pytest.approx(least, rel=1e-5)
    assert np.abs(model.dual_coef_).sum() == pytest.approx(C * least, rel=1e-3)


def test_wide_rows_give_one_model_from_the_whole_kernel_matrix_and_from_working_sets():
    X, y = overlapping(450, d=400)
    whole, parts = (SVC(tol=1e-8, cache_size=size).fit(X, y) for size in (100, 0))
    assert whole.n_iter_ == 1 < parts.n_iter_
    np.testing.assert_allclose(whole.decision_function(X), parts.decision_function(X), atol=1e-6)


@pytest.mark.parametrize("params", KERNELS)
def test_sparse_rows_give_the_model_of_dense_ones(params):
    X = sparse.random_array((500, 70), density=0.07, rng=0, format="csr")
    y = X[:, :35].sum(axis=1) > X[:, 35:].sum(axis=1)
    models = [SVC(tol=1e-8, solver="smo", **params).fit(rows, y) for rows in (X, X.toarray())]
    scores = [model.decision_function(rows) for model in models for rows in (X, X.toarray())]
    np.testing.assert_allclose(scores, [scores[0]] * 4, atol=1e-6)


@pytest.mark.parametrize("form", [np.asarray, sparse.csr_array])
@pytest.mark.parametrize("params", [*KERNELS[:2], {"kernel": "linear", "solver": "dual_cd"}])
def test_a_large_offset_changes_no_score(params, form):
    X, y = overlapping(120, d=3)
    X = np.hstack([(X * 64).round() / 64, np.zeros((120, 30))])
    moved = X + np.eye(33)[0] * 2e9
    near, far = (SVC(tol=1e-7, **params).fit(form(rows), y) for rows in (X, moved))
    np.testing.assert_allclose(
        far.decision_function(form(moved)), near.decision_function(form(X)), atol=2e-3
    )


def test_clusters_far_apart_are_each_resolved():
    X, y = overlapping(120, d=3)
    X, side = (X * 64).round() / 64, np.arange(120)[:, None] % 2
    near, far = (
        SVC(gamma=1.0, tol=1e-8).fit(rows, y).decision_function(rows)
        for rows in (X + side * 50, X + side * 2e9)
    )
    np.testing.assert_allclose(far, near, atol=1e-5)


def test_a_distant_row_does_not_hide_a_hard_margin():
    model = SVC(kernel="linear", margin="hard").fit([[0], [1], [-1e6], [1e6]], [0, 1, 0, 1])
    assert [model.coef_.item(), model.intercept_.item()] == pytest.approx([2, -1])


def test_a_hard_margin_leaves_every_row_outside():
    X, y = overlapping(400)
    model = SVC(margin="hard", gamma=0.5).fit(X, y)
    assert (y * model.decision_function(X)).min() > 1 - 1e-3


@pytest.mark.parametrize(
    ("X", "y", "kernel"),
    [
        ([[0, 0], [1, 1], [0, 1], [1, 0]], [0, 0, 1, 1], "linear"),
        ([[1], [1], [2]], [0, 1, 1], "rbf"),
        (*overlapping(600), "linear"),
    ],
)
def test_a_hard_margin_is_refused_where_none_exists(X, y, kernel):
    with pytest.raises(ValueError, match="cannot separate"):
        SVC(margin="hard", kernel=kernel).fit(X, y)


@pytest.mark.parametrize("gamma", ["scale", 1.0])
def test_a_problem_beyond_floating_point_ends_at_once(gamma):
    X = [[900], [900], [901], [901]]
    model = SVC(kernel="poly", degree=9, C=1e9, gamma=gamma).fit(X, list("abab"))
    assert model.training_.iterations < 5
    assert model.training_.stop_reason == "no_progress"
    assert "Rounding errors" in model.training_.warnings[0]
    assert np.isfinite(model.decision_function(X)).all()


def test_a_kernel_that_overflows_is_refused():
    with pytest.raises(ValueError, match="overflow"):
        SVC(kernel="poly", degree=40, gamma=1.0).fit([[1e9], [2e9]], [0, 1])


@pytest.mark.parametrize("params", [{}, {"kernel": "linear", "solver": "dual_cd", "C": 100}])
def test_running_out_of_iterations_is_not_convergence(params):
    training = SVC(max_iter=2, **params).fit(*overlapping(1500)).training_
    assert (training.stop_reason, training.iterations) == ("max_iter", 2)


@pytest.mark.parametrize("n_classes", [2, 6])
def test_a_listener_can_abandon_the_fit(n_classes):
    def give_up(fraction, objective):
        raise TimeoutError

    X, _ = overlapping(900)
    with watch(give_up), pytest.raises(TimeoutError):
        SVC().fit(X, np.arange(900) % n_classes)


@pytest.mark.parametrize("kernel", ["rbf", "linear", "poly"])
@pytest.mark.parametrize("layout", [np.asarray, sparse.csr_array])
def test_small_classes_solved_together_are_as_solved_apart(kernel, layout, monkeypatch):
    rng = np.random.default_rng(0)
    y = rng.permutation(np.repeat(range(7), [1, 9, 140, 2, 17, 5, 30]))
    X = layout(rng.normal(size=(y.size, 30)) * (rng.random((y.size, 30)) < 0.1))
    weights = rng.random(y.size) * (y != 5) * (rng.random(y.size) < 0.98)
    params = {"kernel": kernel, "multi_class": "ovo", "solver": "smo", "tol": 1e-8}
    together = SVC(**params).fit(X, y, weights)
    monkeypatch.setattr(pairs, "_MOST_ROWS", 0)
    apart = SVC(**params).fit(X, y, weights)
    assert together.decision_function(X) == pytest.approx(apart.decision_function(X), abs=1e-6)
    assert together.training_.history == pytest.approx(apart.training_.history)


def test_a_weight_next_to_nothing_is_as_none():
    X = np.random.default_rng(0).normal(size=(401, 4))
    y, weights = X[:, 0] + X[:, 1] ** 2 > 1, np.r_[1e-310, np.ones(400)]
    fits = (SVC(kernel="linear").fit(X[n:], y[n:], weights[n:]) for n in (0, 1))
    assert next(fits).coef_ == pytest.approx(next(fits).coef_, abs=1e-3)
