import numpy as np
import pytest
from scipy import optimize, sparse, special
from sklearn import linear_model

from algorithms import LogisticRegression
from algorithms.core.tabular import kernel_form
from algorithms.loglinear import curvature
from algorithms.loglinear.likelihood import LinearLikelihood

SOLVERS = ["auto", "lbfgs", "newton", "gd", "gis", "iis"]
layouts = pytest.mark.parametrize("layout", [np.asarray, sparse.csr_array])


def table(n_classes, n=150, width=5):
    rng = np.random.default_rng(0)
    X = rng.normal(size=(n, width)) * (rng.random((n, width)) < np.linspace(0.3, 1, width))
    scores = X @ rng.normal(size=(width, n_classes)) + 2 * rng.gumbel(size=(n, n_classes))
    return X, scores.argmax(axis=1).astype(np.int32), rng.integers(4, size=n).astype(float)


def naive_loss(coef, intercept, X, y, weights):
    scores = X @ coef.T + intercept
    scores = np.hstack([0 * scores, scores]) if len(coef) == 1 else scores
    return -np.average(special.log_softmax(scores, axis=1)[np.arange(len(y)), y], weights=weights)


def objective(model, X, y, weights, l1, l2):
    penalty = l1 * abs(model.coef_).sum() + l2 * (model.coef_**2).sum() / 2
    return naive_loss(model.coef_, model.intercept_, X, y, weights) + penalty / weights.sum()


@layouts
@pytest.mark.parametrize(("n_classes", "width"), [(2, 3), (2, 19), (3, 10), (11, 4)])
def test_the_loss_is_the_naive_one_and_its_derivatives_are_finite_differences(
    layout, n_classes, width, monkeypatch
):
    X, y, weights = table(n_classes, width=width)
    rows = kernel_form(layout(X))
    loss = LinearLikelihood.of(rows, y, weights, n_classes, intercept=True, strength=0.1)
    point, direction = np.random.default_rng(1).normal(size=(2, loss.size))
    direction[-loss.outputs :] -= direction[-loss.outputs :].mean()

    def gradient(at):
        loss(at, found := np.empty(loss.size))
        return found

    def naive(at):
        return naive_loss(loss.planes(at).coef, loss.planes(at).intercept, X, y, weights)

    assert loss(point, np.empty(loss.size)) == pytest.approx(naive(point), rel=1e-12)
    np.testing.assert_allclose(gradient(point), optimize.approx_fprime(point, naive), atol=1e-6)
    bend = (gradient(point + 1e-5 * direction) - gradient(point - 1e-5 * direction)) / 2e-5
    np.testing.assert_allclose(curvature.hessian(loss, point) @ direction, bend, atol=1e-8)
    monkeypatch.setattr(curvature, "MAX_ORDER", 0)
    np.testing.assert_allclose(curvature.hessian(loss, point)(direction), bend, atol=1e-8)


@layouts
@pytest.mark.parametrize("n_classes", [2, 3])
@pytest.mark.parametrize(
    ("penalty", "l1", "l2"), [("none", 0, 0), ("l2", 0, 8), ("l1", 8, 0), ("elasticnet", 4, 4)]
)
def test_every_solver_reaches_scikit_learns_optimum(layout, n_classes, penalty, l1, l2):
    X, y, weights = table(n_classes)
    peer = linear_model.LogisticRegression(
        C=1 / (l1 + l2 + 1e-12), l1_ratio=l1 / 8, solver="saga", tol=1e-9, max_iter=10_000
    ).fit(X, y, weights)

    for solver in SOLVERS:
        ours = LogisticRegression(penalty=penalty, C=1 / 8, solver=solver, tol=1e-7)
        reached = objective(ours.fit(layout(X), y, weights), X, y, weights, l1, l2)
        assert reached == pytest.approx(objective(peer, X, y, weights, l1, l2), rel=1e-6), solver
        assert ours.training_.history[-1] == pytest.approx(reached)
        assert ours.training_.stop_reason == "converged"
        np.testing.assert_array_equal(ours.coef_ == 0, peer.coef_ == 0)


@pytest.mark.parametrize("solver", SOLVERS)
def test_a_model_without_intercepts_agrees_with_scikit_learn(solver):
    X, y, _ = table(3)
    ours = LogisticRegression(fit_intercept=False, solver=solver, tol=1e-8).fit(X + 0.5, y)
    peer = linear_model.LogisticRegression(fit_intercept=False, tol=1e-10).fit(X + 0.5, y)
    np.testing.assert_allclose(ours.coef_, peer.coef_, atol=1e-3)
    assert not ours.intercept_.any()


@pytest.mark.parametrize(
    ("n_classes", "n", "width"), [(2, 40_000, 12), (4, 40_000, 6), (2, 60, 1600), (30, 600, 60)]
)
def test_the_default_and_newton_reach_the_optimum_on_tall_wide_and_many_class_data(
    n_classes, n, width
):
    X, y, _ = table(n_classes, n, width)
    X += X[:, :1]
    peer = linear_model.LogisticRegression(solver="newton-cg", tol=1e-8).fit(X, y)
    best = objective(peer, X, y, np.ones(n), 0, 1)
    for solver in ("auto", "newton"):
        history = LogisticRegression(solver=solver).fit(X, y).training_.history
        assert history[-1] == pytest.approx(best, rel=1e-4)


@layouts
@pytest.mark.parametrize("solver", SOLVERS)
def test_units_and_offsets_do_not_change_an_unpenalised_model(layout, solver):
    X, y, _ = table(2)
    moved = layout(
        np.column_stack([X * [1e-9, 1e9, 1, 1, 1] + [0, 0, 0, 0, 2e9], np.full(150, 1e7)])
    )
    model = LogisticRegression(penalty=None, solver=solver, tol=1e-6)
    expected = model.fit(X, y).predict_proba(X)
    np.testing.assert_allclose(model.fit(moved, y).predict_proba(moved), expected, atol=2e-3)


@pytest.mark.parametrize("solver", SOLVERS)
def test_separable_rows_without_a_penalty_get_finite_weights(solver):
    X, y = np.array([[0.0], [1], [5], [6]]), ["lo", "lo", "hi", "hi"]
    model = LogisticRegression(penalty=None, solver=solver, max_iter=200).fit(X, y)
    assert np.isfinite(model.coef_).all()
    assert model.predict(X).tolist() == y


def test_l1_ratio_is_refused_where_it_would_be_ignored():
    with pytest.raises(ValueError, match="needs penalty='elasticnet'"):
        LogisticRegression(l1_ratio=0.3).check_params()


def test_features_whose_squares_overflow_are_refused():
    with pytest.raises(ValueError, match="scale them down"):
        LogisticRegression().fit([[1e200], [-1e200]], [0, 1])


@layouts
@pytest.mark.parametrize("penalty", ["l2", "l1"])
@pytest.mark.parametrize("solver", ["auto", "lbfgs", "newton"])
def test_an_outlier_does_not_end_the_fit_early(layout, penalty, solver):
    X, y, _ = table(2)
    model = LogisticRegression(penalty=penalty, solver=solver)
    expected = model.fit(X, y).predict_proba(X)
    outlier = 1e7 * np.sign(model.coef_)

    model.fit(layout(np.vstack([outlier, X])), [1, *y])

    np.testing.assert_allclose(model.predict_proba(X), expected, atol=2e-3)


@pytest.mark.parametrize(("n_classes", "n", "width"), [(2, 10, 60), (4, 150, 5)])
def test_newton_finds_the_l1_optimum_though_its_hessian_is_singular(n_classes, n, width):
    X, y, _ = table(n_classes, n, width)
    X = np.hstack([X, -2 * X])
    newton, lbfgs = (
        LogisticRegression(penalty="l1", C=50, solver=solver, tol=1e-8).fit(X, y).training_
        for solver in ("newton", "lbfgs")
    )
    assert newton.history[-1] == pytest.approx(lbfgs.history[-1], rel=1e-5)


def test_rare_standardised_features_that_a_sample_misses_do_not_slow_the_fit():
    rng = np.random.default_rng(0)
    X = np.hstack([rng.normal(size=(20_000, 5)), rng.random((20_000, 40)) < 5e-4])
    X[:, 1] += 10 * X[:, 0]
    y = X[:, 1] - 9 * X[:, 0] + X[:, 5:] @ rng.normal(size=40) > rng.logistic(size=len(X))
    X = (X - X.mean(axis=0)) / X.std(axis=0)
    auto, newton = (LogisticRegression(solver=solver).fit(X, y) for solver in ("auto", "newton"))
    assert auto.training_.history[-1] == pytest.approx(newton.training_.history[-1], rel=1e-5)
    assert auto.n_iter_ < 25
