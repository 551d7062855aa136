import pytest

from algorithms.core.em import run_em
from algorithms.core.progress import watch


def halve(starts, **options):
    """A stand-in for EM whose model x halves at each step, and whose objective is −x²."""
    return run_em(
        iter(starts).__next__,
        lambda x: (-x * x, x / 2),
        lambda _, half: half,
        **{"objective": "closeness", "max_iter": 100, "restarts": len(starts)} | options,
    )


def test_the_history_ends_with_the_objective_of_the_model_returned():
    model, training = halve([8.0], tol=1.0)
    assert (model, training.history) == (0.5, [-16, -4, -1, -0.25])
    assert (training.stop_reason, training.warnings) == ("converged", [])


def test_it_can_stop_on_the_parameters_instead():
    model, _ = halve([8.0], tol=0.1, distance=lambda before, after: before - after)
    assert model == 1 / 16


def test_running_out_of_iterations_is_not_convergence():
    _, training = halve([0.0], tol=0, max_iter=3)
    assert (training.stop_reason, training.iterations, len(training.warnings)) == ("max_iter", 3, 1)


def test_restarts_keep_the_best_and_share_the_progress():
    fractions = []
    with watch(lambda fraction, _: fractions.append(fraction)):
        model, training = halve([8.0, 4.0, 16.0], tol=0, max_iter=2)
    assert (model, training.history) == (1.0, [-4, -1])
    assert fractions == pytest.approx([step / 6 for step in range(1, 7)])
