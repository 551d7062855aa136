"""Choose among recipes by cross-validation, within a time that also has to cover the refits.

`auto` and `search` both run here. The order of the trials never depends on the clock, so a search
that the clock does not cut short always makes the same choice.
"""

import math
import random
import statistics
import time
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field

from algorithms.core.arrays import Json
from algorithms.core.params import checked_params
from algorithms.core.progress import listening, report, watch
from service.datasets.dataset import Dataset
from service.errors import Invalid, listing
from service.models.documents import Entry
from service.pipelines.base import Outcome, Pipeline, Recipe
from service.pipelines.kinds import PIPELINES
from service.training import splits
from service.training.candidates import neighbours
from service.training.spec import METRICS

_FOLDS = 5
#: Large data uses only as many of the folds as hold out this many rows, and at least two.
_HELD_OUT_ROWS = 6000
#: Larger data is screened on a sample; the best then move up to samples that grow by `_GROWTH`.
_SCREENING_ROWS = 50_000
_GROWTH = 4
_PROMOTED = 3
#: The rounds of tuning: how many of the best methods take part, and the trials that each gets.
_ROUNDS = ((3, 4), (2, 6), (1, 8))
#: This many times the expected cost of the refits is kept for them, in case the machine gets busy.
_CAUTION = 1.75
_LOWER_IS_BETTER = {"log_loss", "rmse", "mae"}


class OutOfTime(Exception):
    """A fit was abandoned at its deadline."""


@contextmanager
def until(deadline: float) -> Iterator[None]:
    """Abandon a fit inside the block at its first report of progress after `deadline`."""
    outer = listening()

    def check(fraction: float, objective: float | None) -> None:
        if time.monotonic() > deadline:
            raise OutOfTime
        if outer:
            outer(fraction, objective)

    with watch(check):
        yield


def _figures(outcome: Outcome) -> Json:
    figures = outcome.metrics()
    if "roc_auc" in figures and len(figures["per_class"]) == 2:
        figures["accuracy_and_auc"] = (figures["accuracy"] + figures["roc_auc"]) / 2
    return figures


@dataclass
class Trial:
    recipe: Recipe
    n_rows: int
    score: float | None = None
    spread: float | None = None
    fit_seconds: float = 0.0
    predict_seconds: float = 0.0
    #: The power of the number of rows by which its time grows: a guess, until it is measured.
    growth: float = 1.5
    error: str | None = None
    algorithm: Json = field(init=False)

    def __post_init__(self) -> None:
        self.algorithm = {"type": self.recipe.method, **checked_params(self.recipe.estimator())}

    def seconds_for(self, n_rows: float) -> float:
        """The expected time to fit on this many rows, and to answer for a quarter as many."""
        fitted = self.n_rows * (1 - 1 / _FOLDS)
        once = self.fit_seconds + self.predict_seconds * self.n_rows / _FOLDS / 1000
        return once * math.pow(n_rows / fitted, self.growth)


@dataclass(frozen=True)
class Choice:
    recipe: Recipe
    leaderboard: list[Entry] | None = None
    #: The best fit that the search itself made, for when no time is left for a better one.
    fallback: Pipeline | None = None
    warnings: Sequence[str] = ()


class Race:
    def __init__(
        self, data: Dataset, metric: str | None, deadline: float, refit_rows: Sequence[int]
    ) -> None:
        """`refit_rows` are the sizes of the fits that the winner must make before `deadline`."""
        self._data, self._metric = data, metric
        self._deadline, self._refit_rows = deadline, refit_rows
        self._started = time.monotonic()
        self._trials: list[Trial] = []
        self._fallback: Pipeline | None = None
        self._cut_short = False
        self._planned = 1
        self._n_rows = 0
        self._folds: list[tuple[Dataset, Dataset]] = []

    def run(self, recipes: Sequence[Recipe], *, tune: bool) -> Choice:
        self._planned = len(recipes) + tune * sum(methods * each for methods, each in _ROUNDS)
        self._move_to(_SCREENING_ROWS, recipes[0])
        if not self._folds:
            warning = "The data is too small to compare candidates, so the first was used."
            return Choice(recipes[0], warnings=[warning])
        for position, recipe in enumerate(recipes):
            # No method may starve those after it. A search's candidates just take turns.
            self._try(recipe, min(0.7, 2 / (len(recipes) - position)) if tune else 1.0)
        if not self._ranked():
            reasons = dict.fromkeys(trial.error for trial in self._trials)
            raise Invalid(f"No candidate could be fitted. {' '.join(map(str, reasons))}")
        self._promote()
        if tune:
            self._tune(random.Random(recipes[0].seed))
        return self._choice()

    def _move_to(self, n_rows: int, recipe: Recipe) -> None:
        data = splits.sample(self._data, recipe, n_rows)
        wanted = max(2, math.ceil(_HELD_OUT_ROWS * _FOLDS / data.n_rows))
        parts = splits.folds(data, recipe, _FOLDS, wanted)
        self._folds = [(data.take(train), data.take(test)) for train, test in parts]
        self._n_rows = data.n_rows

    def _promote(self) -> None:
        while self._n_rows < self._data.n_rows:
            n_rows = min(self._n_rows * _GROWTH, self._data.n_rows)
            best = [t for t in self._ranked() if t.n_rows == self._n_rows][:_PROMOTED]
            best = [t for t in best if 2 * t.seconds_for(n_rows) < self._spare() / 2]
            if len(best) < 2:
                return
            smaller = self._n_rows, self._folds
            self._move_to(n_rows, best[0].recipe)
            for earlier in best:
                trial = self._try(earlier.recipe, 0.4)
                if trial and trial.score is not None:
                    slower = math.log(trial.fit_seconds / earlier.fit_seconds)
                    measured = slower / math.log(trial.n_rows / earlier.n_rows)
                    trial.growth = earlier.growth = min(max(measured, 1.05), 2.2)
            if self._ranked()[0].n_rows < self._n_rows:
                self._n_rows, self._folds = smaller
                return

    def _tune(self, rng: random.Random) -> None:
        for n_methods, n_trials in _ROUNDS:
            methods = list(self._leaders())[:n_methods]
            for method in methods * n_trials:
                leader = self._leaders()[method]
                if len(self._folds) * leader.seconds_for(0.8 * self._n_rows) > self._spare():
                    self._cut_short = True
                    continue
                tried = [trial.algorithm for trial in self._trials]
                fresh = (
                    r for r in neighbours(leader.recipe, rng) if Trial(r, 0).algorithm not in tried
                )
                if recipe := next(fresh, None):
                    self._try(recipe, 0.4, leader.growth)

    def _leaders(self) -> dict[str, Trial]:
        """Each method's best trial on the present sample, the best first."""
        leaders: dict[str, Trial] = {}
        for trial in self._ranked():
            if trial.n_rows == self._n_rows:
                leaders.setdefault(trial.recipe.method, trial)
        return leaders

    def _refit_seconds(self, trial: Trial) -> float:
        return sum(map(trial.seconds_for, self._refit_rows))

    def _ranked(self) -> list[Trial]:
        """Those with a score: on the largest sample first, and then the best first."""
        sign = 1 if self._metric in _LOWER_IS_BETTER else -1
        scored = [trial for trial in self._trials if trial.score is not None]
        return sorted(scored, key=lambda trial: (-trial.n_rows, sign * (trial.score or 0.0)))

    def _winner(self) -> Trial | None:
        """The best that there is still time to refit."""
        left = self._deadline - time.monotonic()
        return next((t for t in self._ranked() if self._refit_seconds(t) < left), None)

    def _spare(self) -> float:
        winner = self._winner()
        kept = _CAUTION * self._refit_seconds(winner) if winner else 0
        return self._deadline - time.monotonic() - kept

    def _try(self, recipe: Recipe, share: float, growth: float = Trial.growth) -> Trial | None:
        """Run one candidate, in `share` of the spare time. The first to work is never cut off."""
        allowed = self._spare() * share if self._ranked() else math.inf
        if allowed <= 0:
            self._cut_short = True
            return None
        trial = Trial(recipe, self._n_rows, growth=growth)
        self._trials.append(trial)
        try:
            with watch(None), until(time.monotonic() + allowed):
                pipeline = self._score(trial)
            if self._ranked()[0] is trial:
                self._fallback = pipeline
        except OutOfTime:
            trial.error, self._cut_short = "It ran out of time.", True
        except (ValueError, Invalid) as error:
            trial.error = str(error)
        elapsed = (time.monotonic() - self._started) / max(self._deadline - self._started, 1e-3)
        report(max(len(self._trials) / self._planned, elapsed))
        return trial

    def _score(self, trial: Trial) -> Pipeline:
        """Cross-validate. If time runs out, the folds that have ended still give a score."""
        outcomes, fitting, answering = [], [], []
        try:
            for train, test in self._folds:
                report(0.0)  # a look at the clock
                started = time.perf_counter()
                pipeline = PIPELINES[trial.recipe.task].fit(trial.recipe, train)
                fitted = time.perf_counter()
                outcomes.append(pipeline.evaluate(test))
                fitting.append(fitted - started)
                answering.append((time.perf_counter() - fitted) / test.n_rows * 1000)
        except OutOfTime:
            if not outcomes:
                raise
            self._cut_short = True
        figures = _figures(type(outcomes[0]).pooled(outcomes))
        preferred = (*METRICS[trial.recipe.task], *METRICS["clustering"])
        self._metric = self._metric or next(name for name in preferred if name in figures)
        if self._metric not in figures:
            known = [name for name, figure in figures.items() if isinstance(figure, float)]
            raise ValueError(f"It has no '{self._metric}' here, only {listing(known)}.")
        each = [f[self._metric] for f in map(_figures, outcomes) if self._metric in f]
        trial.spread = statistics.stdev(each) if len(each) > 1 else None
        # The first fold may have loaded kernels, so the least time is the truest.
        trial.fit_seconds, trial.predict_seconds = min(fitting), min(answering)
        trial.score = figures[self._metric]
        return pipeline

    def _choice(self) -> Choice:
        ranked = self._ranked()
        winner = self._winner() or ranked[0]
        failed = [trial for trial in self._trials if trial.score is None]
        leaderboard = [
            Entry(
                algorithm=trial.algorithm,
                metric=str(self._metric),
                score=trial.score,
                spread=trial.spread,
                fit_seconds=trial.fit_seconds or None,
                predict_seconds=trial.predict_seconds or None,
                n_rows=trial.n_rows,
                error=trial.error,
                winner=trial is winner,
            )
            for trial in (winner, *(t for t in ranked if t is not winner), *failed)
        ]
        warnings = []
        if winner is not ranked[0]:
            warnings.append(
                f"'{ranked[0].recipe.method}' scored best, but there was no time to fit it on all "
                "the rows. Raise time_limit, or train it by name."
            )
        elif self._cut_short:
            warnings.append("The time limit cut the search short; more time may find better.")
        return Choice(winner.recipe, leaderboard, self._fallback, warnings)
