"""How a fit tells of its progress while it runs, and of its course when it has ended."""

import math
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from dataclasses import dataclass, field
from typing import Literal

#: Takes the fraction done and the latest objective, if any. It may raise to abandon the fit.
Listener = Callable[[float, float | None], None]

StopReason = Literal[
    "converged",  # the stopping test was met
    "completed",  # the algorithm has a fixed amount of work, and did it all
    "max_iter",  # iterations ran out first
    "early_stopping",  # held-out rows stopped improving
    "perfect_fit",  # no training error is left
    "no_progress",  # no step improves the objective, though the stopping test is not met
]

_listener: ContextVar[Listener | None] = ContextVar("listener", default=None)


@contextmanager
def watch(listener: Listener | None) -> Iterator[None]:
    """Send the progress of the fits that this thread runs inside the block to `listener`."""
    token = _listener.set(listener)
    try:
        yield
    finally:
        _listener.reset(token)


def listening() -> Listener | None:
    """The listener of the innermost `watch`."""
    return _listener.get()


def report(fraction: float, objective: float | None = None) -> None:
    """Tell the listener, if there is one, how far the fit has come."""
    if listener := _listener.get():
        listener(min(fraction, 1.0), objective)


@contextmanager
def portion(start: float, stop: float) -> Iterator[None]:
    """Count the work inside the block as the part from `start` to `stop` of the whole."""
    outer = _listener.get()

    def scaled(fraction: float, objective: float | None) -> None:
        if outer:
            outer(start + fraction * (stop - start), objective)

    with watch(scaled):
        yield


@dataclass
class Training:
    """The record of a fit, which every estimator keeps as `training_`."""

    #: What `history` measures, such as "log loss".
    objective: str
    history: list[float] = field(default_factory=list)
    iterations: int = 0
    stop_reason: StopReason = "completed"
    warnings: list[str] = field(default_factory=list)

    def step(self, value: float, fraction: float) -> None:
        """Record one iteration's objective, and report that `fraction` of the work is done."""
        self.iterations += 1
        if finite := math.isfinite(value):  # the history is kept as JSON, which has no infinity
            self.history.append(float(value))
        report(fraction, float(value) if finite else None)

    def stop(self, reason: StopReason) -> None:
        self.stop_reason = reason
        if reason == "max_iter":
            self.warnings.append(
                f"Training stopped after {self.iterations} iterations without converging; "
                "raise max_iter to go on."
            )
