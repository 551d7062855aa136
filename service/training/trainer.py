"""From a plan and its data to a model: choose, validate, and fit on all the rows."""

import math
import time
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field

from algorithms.core.progress import portion, report
from service.datasets.dataset import Dataset
from service.errors import Invalid
from service.models.artifact import Artifact
from service.models.documents import Course, Metrics, Report
from service.pipelines.base import Outcome, Pipeline
from service.pipelines.kinds import PIPELINES
from service.pipelines.table.metrics import evenly
from service.training import splits
from service.training.candidates import searched
from service.training.leaks import leak_warnings
from service.training.plan import Plan
from service.training.search import Choice, OutOfTime, Race, until
from service.training.spec import TrainSpec

_LONGEST_HISTORY = 5000
#: The part of the progress bar that a search takes, beside the fits of its winner.
_SEARCH_SHARE = 0.85


@dataclass
class Trainer:
    spec: TrainSpec
    plan: Plan
    data: Dataset
    #: The second dataset, if the spec validates on one.
    other: Dataset | None = None
    #: When a search and its refits must have ended, by `time.monotonic`.
    deadline: float = math.inf
    on_stage: Callable[[str], None] = lambda _: None
    _warnings: list[str] = field(default_factory=list, init=False)

    def run(self) -> Artifact:
        parts, choice, start = self._splits(), None, 0.0
        if not self.spec.searches:
            choice = Choice(self.plan.recipe)
        elif len(parts) == 1:
            # One holdout's choice serves for the refit too. Folds each need their own, since
            # every row is held out in one of them.
            with portion(0, start := _SEARCH_SHARE):
                training = self.data.take(parts[0].train)
                choice = self._search(training, self.deadline, [training.n_rows, self.data.n_rows])
        last = start + (1 - start) * len(parts) / (len(parts) + 1)
        with portion(start, last):
            outcome = self._validate(parts, choice)
        with portion(last, 1):
            choice, pipeline, seconds = self._fit(self.data, choice, "training", self.deadline)
        self.on_stage("scoring")
        if self.other is not None:
            outcome = pipeline.evaluate(self.other)
            self._warnings += [f"In the validation dataset: {w}" for w in outcome.warnings]
        return Artifact(pipeline, self._report(pipeline, choice, outcome, seconds))

    def _validate(self, parts: list[splits.Split], choice: Choice | None) -> Outcome | None:
        outcomes, n = [], len(parts)
        for k, (train, test) in enumerate(parts):
            stage = "validating" if n == 1 else f"validating fold {k + 1} of {n}"
            # The folds that are left, and the fit on all rows, share the time evenly.
            deadline = (now := time.monotonic()) + (self.deadline - now) / (n + 1 - k)
            try:
                with portion(k / n, (k + 1) / n):
                    _, pipeline, _ = self._fit(self.data.take(train), choice, stage, deadline)
                outcomes.append(pipeline.evaluate(self.data.take(test)))
            except (ValueError, Invalid) as error:
                # If the fault is not the split's, the fit on all rows will fail the job with it.
                self._warnings.append(f"There are no validation metrics: a split failed. {error}")
                return None
        return type(outcomes[0]).pooled(outcomes) if outcomes else None

    def _splits(self) -> list[splits.Split]:
        validation, recipe = self.spec.validation, self.plan.recipe
        if validation and validation.holdout:
            parts = splits.holdout(self.data, recipe, validation.holdout)
        elif validation and validation.folds:
            parts = splits.folds(self.data, recipe, validation.folds)
        else:
            return []
        if not parts:
            self._warnings.append(
                "The data is too small to split, so there are no validation metrics."
            )
        return parts

    def _fit(
        self, data: Dataset, choice: Choice | None, stage: str, deadline: float
    ) -> tuple[Choice, Pipeline, float]:
        """Fit the choice, searching for one first if need be. Also returns the fit's time."""
        start = 0.0
        if choice is None:
            with portion(0, start := _SEARCH_SHARE):
                choice = self._search(data, deadline, [data.n_rows])
        self.on_stage(stage)
        started = time.perf_counter()
        try:
            with portion(start, 1), until(deadline if choice.fallback else math.inf):
                report(0.0)
                pipeline = PIPELINES[choice.recipe.task].fit(choice.recipe, data)
        except OutOfTime:
            assert choice.fallback
            pipeline = choice.fallback
            self._warnings.append(
                f"Time ran out while {stage}, so the search's best fit, on a part of the rows, "
                "stood in. Raise time_limit."
            )
        return choice, pipeline, time.perf_counter() - started

    def _search(self, data: Dataset, deadline: float, refit_rows: list[int]) -> Choice:
        self.on_stage("searching")
        search, recipes = self.spec.search, self.plan.recipes
        if search:
            recipes = searched(self.plan.recipe, search, {c.name: c for c in data.columns})
        return Race(data, self.spec.metric, deadline, refit_rows).run(recipes, tune=not search)

    def _report(
        self, pipeline: Pipeline, choice: Choice, outcome: Outcome | None, seconds: float
    ) -> Report:
        recipe, training, metrics = self.plan.recipe, pipeline.estimator.training_, Metrics()
        if outcome and self.spec.validation:
            metrics.method = self.spec.validation.method
            metrics.validation, metrics.baseline = outcome.metrics(), outcome.baseline()
        if recipe.target is None:
            outcome = pipeline.evaluate(self.data)
            metrics.training = outcome.metrics()
        history = training.history
        warnings = [
            *self.plan.warnings,
            *self._unlabelled_warning(),
            *leak_warnings(self.data, recipe),
            *choice.warnings,
            *self._warnings,
            *pipeline.warnings(),
        ]
        return Report(
            dataset=self.spec.dataset,
            target=recipe.target,
            metrics=metrics,
            curves=outcome.curves() if outcome else {},
            importances=pipeline.importances(self.data),
            training=Course(
                seconds=seconds,
                n_rows=self.data.n_rows,
                iterations=training.iterations,
                stop_reason=training.stop_reason,
                objective=training.objective,
                history=[history[k] for k in evenly(len(history), _LONGEST_HISTORY)],
            ),
            leaderboard=choice.leaderboard,
            warnings=list(dict.fromkeys(warnings)),
        )

    def _unlabelled_warning(self) -> Iterator[str]:
        target = self.plan.recipe.target
        if target and self.data.kind == "table" and (count := self.data.column(target).missing):
            yield (
                f"'{target}' is missing in {count:,} of the rows. They count in no metric, and "
                "only a method that learns from unlabelled rows (naive_bayes) uses them."
            )
