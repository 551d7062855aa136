from functools import partial

import numpy as np
import pytest
from scipy.special import logsumexp

from algorithms.core.progress import Training
from algorithms.optimize import (
    Penalty,
    Stopping,
    gradient_descent,
    iterative_scaling,
    lbfgs,
    newton,
    round_totals,
)

rng = np.random.default_rng(0)
FEATURES = rng.random((40, 8)) * (rng.random((40, 8)) < 0.5)
COUNTS = rng.poisson(np.exp(FEATURES @ [2, -2, 1, 0, 0, 0, 0, 1.0]))
OBSERVED = COUNTS @ FEATURES


def fitted_counts(weights):
    scores = FEATURES @ weights
    value = COUNTS.sum() * logsumexp(scores) - OBSERVED @ weights
    return value, COUNTS.sum() * np.exp(scores - logsumexp(scores))


def loss(weights, gradient):
    value, counts = fitted_counts(weights)
    gradient[:] = counts @ FEATURES - OBSERVED
    return value


def hessian(weights):
    return COUNTS.sum() * np.cov(FEATURES.T, aweights=fitted_counts(weights)[1], bias=True)


def scaling(count, _loss, *arguments):
    totals, levels = round_totals(FEATURES.sum(axis=1), count)

    def expect(weights, expected):
        value, counts = fitted_counts(weights)
        expected[:] = (np.eye(totals.size)[levels].T * counts) @ FEATURES
        return value

    return iterative_scaling(expect, *arguments, observed=OBSERVED, totals=totals)


SOLVERS = {
    "lbfgs": lbfgs,
    "short memory": partial(lbfgs, memory=2),
    "preconditioned": partial(
        lbfgs, precondition=lambda w, age: None if age % 4 else lambda v: v / hessian(w).diagonal()
    ),
    "gradient descent": gradient_descent,
    "newton": partial(newton, hessian=hessian),
    "newton-cg": partial(newton, hessian=lambda weights: hessian(weights).dot),
    "gis": partial(scaling, 1),
    "iis": partial(scaling, 8),
}
FACTORS = np.array([0, 1, 2, 1, 1, 3, 1, 0.5])


@pytest.mark.parametrize("solver", SOLVERS)
@pytest.mark.parametrize(("l1", "l2"), [(0, 0), (0, 2), (3, 0), (2, 1)])
def test_every_optimiser_descends_to_where_the_subgradient_holds_zero(solver, l1, l2):
    training, gradient = Training("loss"), np.empty(8)

    weights = SOLVERS[solver](
        loss, np.zeros(8), Penalty(l1, l2, FACTORS), Stopping(5000, 1e-12), training
    )

    scaled = FACTORS * weights
    value = loss(weights, gradient) + l1 * abs(scaled).sum() + l2 * scaled @ scaled / 2
    slope = gradient + FACTORS * (l2 * scaled + l1 * np.sign(weights))
    assert (abs(slope) <= 1e-3 + l1 * FACTORS * (weights == 0)).all()
    assert (weights == 0).any() == (l1 > 0)
    assert training.stop_reason == "converged"
    assert training.history[-1] == pytest.approx(value)
    assert (np.diff(training.history) <= 1e-10).all()


@pytest.mark.parametrize("solver", SOLVERS)
def test_running_out_of_iterations_is_not_convergence(solver):
    training = Training("loss")
    SOLVERS[solver](loss, np.zeros(8), Penalty(), Stopping(2, 1e-12), training)
    assert (training.stop_reason, training.iterations) == ("max_iter", 2)


def test_a_wrong_gradient_ends_with_no_progress():
    def uphill(weights, gradient):
        gradient[:] = 1 - weights
        return (weights - 1) @ (weights - 1) / 2

    training = Training("loss")
    lbfgs(uphill, np.zeros(3), Penalty(), Stopping(50, 1e-6), training)
    assert training.stop_reason == "no_progress"


def test_lbfgs_solves_a_problem_long_enough_for_threads():
    curvatures, targets = 1 + np.arange(150_001) % 7, np.sin(np.arange(150_001))

    def bowl(weights, gradient):
        gradient[:] = curvatures * (weights - targets)
        return (gradient * (weights - targets)).sum() / 2

    found = lbfgs(bowl, np.zeros(150_001), Penalty(l2=1), Stopping(50, 1e-10), Training("loss"))
    np.testing.assert_allclose(found, targets * curvatures / (curvatures + 1), atol=1e-5)
