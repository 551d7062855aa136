"""Saved state gives the same model back, and no damage to it gets past the checks."""

import copy

import numpy as np
import pytest

from algorithms.core.estimator import dump, load
from algorithms.core.saved import DamagedState, Saved
from tests.algorithms.contract.subjects import (
    DEFAULTS,
    SUBJECTS,
    assert_same,
    each_subject,
    strict_json,
)


def stored(state):
    """The state as a file would give it back: read-only arrays of numbers, and strict JSON."""
    if isinstance(state, np.ndarray):
        assert state.dtype.kind in "fiub"
        return np.frombuffer(state.tobytes(), state.dtype).reshape(state.shape)
    if isinstance(state, dict):
        assert all(isinstance(key, str) for key in state)
        return {key: stored(value) for key, value in state.items()}
    if isinstance(state, list | tuple):
        return [stored(item) for item in state]
    return strict_json(state)


def places(state, path=()):
    """The path and value of every part of the state; of a list, only the first item's."""
    parts = state.items() if isinstance(state, dict) else enumerate(state[:1])
    for key, value in parts:
        yield (*path, key), value
        if isinstance(value, dict | list):
            yield from places(value, (*path, key))


def damaged(value):
    """Wrong things to find in place of `value`."""
    yield None
    if isinstance(value, np.ndarray) and value.ndim and value.size:
        yield from (value[:-1], value[..., :0], np.concatenate([value, value]), value[None])
        yield from (
            value[::-1],
            np.zeros_like(value),
            np.ones_like(value),
            value.astype(np.float16),
        )
        if value.dtype.kind in "iuf":
            limits = np.finfo(value.dtype) if value.dtype.kind == "f" else np.iinfo(value.dtype)
            odd = np.nan if value.dtype.kind == "f" else value.max() + (value.max() < limits.max)
            for position, wrong in ((0, limits.min), (-1, limits.max), (value.size // 2, odd)):
                changed = value.copy()
                changed.flat[position] = wrong
                yield changed
    elif isinstance(value, list):
        yield from (value[:-1], value + value, [])
    elif isinstance(value, bool):
        yield not value
    elif isinstance(value, int):
        yield from (value - 1, value + 1, -1, 0, 2**40)
    elif isinstance(value, float):
        yield from (-1.0, 0.0, 1e308)
    elif isinstance(value, str):
        yield "unknown"


def replaced(state, path, value):
    changed = copy.copy(state)
    changed[path[0]] = replaced(state[path[0]], path[1:], value) if path[1:] else value
    return changed


def refused_or_in_bounds(state, X):
    try:
        estimator = load(Saved(state))
    except DamagedState:
        return "refused"
    # The service checks the number of features against its encoder's.
    if estimator.n_features_in_ == X.shape[1]:
        answer = estimator.answer(X)
        assert len(answer.predictions) == len(X)
        if estimator.task == "classification":
            assert (
                0 <= answer.predictions.min() <= answer.predictions.max() < estimator.classes_.size
            )
    return "loaded"


@each_subject
@pytest.mark.parametrize("classes", [2, 3])
def test_a_loaded_model_is_the_one_that_was_saved(subject, classes):
    estimator, X, names = subject.fitted(classes), subject.queries(), subject.table(classes).names
    loaded = load(Saved(stored(dump(estimator))))
    assert type(loaded) is subject.cls
    assert_same(loaded.answer(X), estimator.answer(X))
    assert loaded.explain(X[:3], names) == estimator.explain(X[:3], names)
    assert loaded.describe(names) == estimator.describe(names)
    assert loaded.training_ == estimator.training_
    np.testing.assert_equal(stored(dump(loaded)), stored(dump(estimator)))


@pytest.mark.parametrize(
    "subject", [s for s in SUBJECTS if s in DEFAULTS or s.params in s.cls.facts.variants], ids=str
)
def test_damaged_state_is_refused_or_stays_in_bounds(subject):
    """With NUMBA_BOUNDSCHECK=1, a read out of bounds is certain to fail this."""
    state, X = stored(dump(subject.fitted())), subject.queries()[:8]
    outcomes, faults = set(), {}
    with np.errstate(all="ignore"):
        for path, value in places(state):
            for number, wrong in enumerate(damaged(value)):
                try:
                    outcomes.add(refused_or_in_bounds(replaced(state, path, wrong), X))
                except Exception as error:
                    faults[path, number] = repr(error)
    assert faults == {}
    assert "refused" in outcomes


@pytest.mark.parametrize("subject", DEFAULTS, ids=str)
def test_state_under_the_parameters_of_another_form_is_refused_or_stays_in_bounds(subject):
    forms = [stored(dump(each.fitted())) for each in SUBJECTS if each.cls is subject.cls]
    X = subject.queries()[:8]
    assert refused_or_in_bounds(forms[0], X) == "loaded"
    for other in forms[1:]:
        refused_or_in_bounds(forms[0] | {"params": other["params"]}, X)
        refused_or_in_bounds(other | {"params": forms[0]["params"]}, X)
