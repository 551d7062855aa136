"""What a fit depends on, and what it does not."""

import numpy as np
import pytest
from scipy import sparse

from algorithms.core.params import schema_of
from algorithms.core.progress import watch
from algorithms.core.tabular import kernel_form
from tests.algorithms.contract.subjects import (
    DEFAULTS,
    ORDER_MATTERS,
    WEIGHTS_ARE_NOT_COUNTS,
    assert_same,
    assert_sound,
    each_default,
    each_subject,
    numbers_only,
    strict_json,
)

#: By method: parameters that take the luck of the draw out of a fit, and run a solver to its end.
EXACT = {
    "svm": {"tol": 1e-10},
    "decision_tree": {"alpha": 2.0},
}


def each_default_but(exceptions):
    subjects = [each for each in DEFAULTS if each.cls.facts.type not in exceptions]
    return pytest.mark.parametrize("subject", subjects, ids=str)


def exact_answer(subject, table, weights=None):
    estimator = subject.fit(table, weights, **EXACT.get(subject.cls.facts.type, {}))
    return estimator.answer(subject.queries())


def rows_of(table, rows):
    return table._replace(X=table.X[rows], y=table.y[rows])


def assert_usable(estimator, table):
    assert_sound(estimator, estimator.answer(table.X), table.X.shape[0])
    assert strict_json(estimator.describe(table.names))
    assert len(strict_json(estimator.explain(table.X, table.names))) == table.X.shape[0]


@each_subject
def test_the_same_seed_gives_the_same_model_and_leaves_the_input_alone(subject):
    table = subject.table()
    copy = table._replace(X=table.X.copy(), y=table.y.copy())
    again = subject.fit(copy)
    assert_same(again.answer(subject.queries()), subject.fitted().answer(subject.queries()))
    assert again.training_ == subject.fitted().training_
    np.testing.assert_array_equal(copy.X, table.X)
    np.testing.assert_array_equal(copy.y, table.y)


@each_default
def test_a_second_fit_forgets_the_first(subject):
    estimator = subject.fit(subject.table(classes=2, seed=5))
    estimator.answer(subject.queries())
    estimator.fit(*subject.table()[:2])
    assert_same(estimator.answer(subject.queries()), subject.fitted().answer(subject.queries()))


@each_default_but(ORDER_MATTERS)
def test_the_order_of_the_training_rows_does_not_matter(subject):
    table = subject.table()
    shuffled = rows_of(table, np.random.default_rng(0).permutation(table.y.size))
    assert_same(exact_answer(subject, shuffled), exact_answer(subject, table), 1e-5)


@each_default_but(WEIGHTS_ARE_NOT_COUNTS)
def test_a_whole_weight_is_that_many_copies_of_the_row(subject):
    table = subject.table()
    weights = np.random.default_rng(0).integers(0, 4, table.y.size)
    repeated = rows_of(table, np.arange(table.y.size).repeat(weights))
    assert_same(exact_answer(subject, table, weights), exact_answer(subject, repeated), 1e-5)


@each_subject
def test_heavier_rows_pull_the_model_towards_them(subject):
    table = subject.table(classes=2)
    upper = table.y > 0.5
    X = table.X[upper] if subject.cls.task == "clustering" else subject.queries(classes=2)

    def pull(heavy):
        answer = subject.fit(table, np.where(heavy, 5.0, 1.0)).answer(X)
        if subject.cls.task == "clustering":
            return np.median(answer.log_density)
        if answer.probabilities is not None:
            return answer.probabilities[:, 1].mean()
        return (answer.predictions if answer.scores is None else answer.scores).mean()

    assert pull(upper) > pull(~upper)


@each_subject
def test_sparse_training_rows_give_the_same_model(subject):
    table = subject.table()
    compressed = table._replace(X=kernel_form(sparse.csr_array(table.X)))
    # Iterative scaling creeps up on the optimum, and by another road when zeros must stay zeros.
    tolerance = 0.02 if subject.params.get("solver") in ("gis", "iis") else 1e-5
    assert_same(exact_answer(subject, compressed), exact_answer(subject, table), tolerance)


@each_subject
def test_one_column_is_enough(subject):
    X, y, _ = subject.table()
    table = numbers_only(subject, np.abs(np.nan_to_num(X[:, :1]) + 3), y)
    assert_usable(subject.fit(table), table)


@each_subject
@pytest.mark.parametrize("varying", [0, 1])
def test_constant_columns_do_no_harm(subject, varying):
    X, y, _ = subject.table()
    columns = [np.zeros((y.size, 1)), np.full((y.size, 1), 7.0), np.nan_to_num(X[:, :varying]) ** 2]
    table = numbers_only(subject, np.hstack(columns), y)
    assert_usable(subject.fit(table), table)


@each_default
def test_one_row_for_each_class_is_enough(subject):
    n_rows = 2 if subject.cls.task == "classification" else 1
    table = numbers_only(subject, np.array([[1.0, 2.0], [3.0, 0.0]])[:n_rows], np.arange(n_rows))
    assert_usable(subject.fit(table), table)


@each_default
def test_nan_is_either_used_or_refused_by_name(subject):
    X, y, _ = subject.table()
    X = np.nan_to_num(X)
    X[::7, 0] = X[:, 1] = X[3] = np.nan
    table = numbers_only(subject, X, y)
    if subject.cls.accepts_nan:
        assert_usable(subject.fit(table), table)
    else:
        with pytest.raises(ValueError, match="NaN"):
            subject.fit(table)


@each_subject
def test_a_fit_reports_its_progress_and_keeps_a_record(subject):
    fractions = []
    with watch(lambda fraction, _: fractions.append(fraction)):
        training = subject.fit(subject.table()).training_
    assert fractions
    assert fractions[0] >= 0
    assert np.diff([*fractions, 1]).min() > -1e-9, "progress went backwards"
    assert training.objective
    assert np.isfinite(training.history).all()


@each_default
def test_a_listener_can_abandon_a_fit(subject):
    def abandon(*_):
        raise TimeoutError

    with watch(abandon), pytest.raises(TimeoutError):
        subject.fit(subject.table())


@each_subject
def test_running_out_of_iterations_is_not_convergence(subject):
    limited = {"max_iter": 1} if "max_iter" in schema_of(subject.cls).model_fields else {}
    training = subject.fit(subject.table(), **limited).training_
    assert training.warnings or training.stop_reason != "max_iter"
    if limited and training.iterations < subject.fitted().training_.iterations:
        assert training.stop_reason == "max_iter"
