"""An encoder and a table estimator, from a dataset or a request to answers."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, Self, cast

import numpy as np
import polars as pl
from sklearn.utils.validation import has_fit_parameter

from algorithms.core.arrays import Array, Json, Matrix
from algorithms.core.estimator import dump, load
from algorithms.core.names import Names
from algorithms.core.progress import watch
from algorithms.core.saved import Saved, require
from algorithms.core.tabular import Answer, TableEstimator
from service.datasets.dataset import Column, Dataset
from service.datasets.names import absent
from service.errors import Invalid, listing
from service.pipelines.base import Outcome, Pipeline, Recipe
from service.pipelines.table.encoder import MOST_CATEGORIES, Encoder, read
from service.pipelines.table.importances import column_importances
from service.pipelines.table.inputs import Surprises
from service.pipelines.table.metrics import Clustered
from service.pipelines.table.target import Target, row_weights

#: A model lists this many of LIBSVM's numbered features at most.
_MOST_LISTED = 1000


@dataclass(frozen=True, eq=False)
class TablePipeline(Pipeline):
    encoder: Encoder
    estimator: TableEstimator
    #: None in clustering, whose trivial model is `single`, a mixture of one component.
    target: Target | None
    single: TableEstimator | None
    #: The name of the column of row weights.
    weights: str | None
    #: The dataset's row number of each training row, where some were left out.
    rows: Array | None

    @classmethod
    def check(cls, recipe: Recipe, columns: Mapping[str, Column]) -> None:
        if recipe.weights and not has_fit_parameter(recipe.estimator(), "sample_weight"):
            raise Invalid(f"'{recipe.method}' cannot use row weights. Leave out 'weights'.")
        inputs = [columns[name] for name in recipe.features]
        _check_starts(recipe.params.get("means_init") or (), inputs)
        if recipe.params.get("numbers") == "multinomial":
            _check_counts(inputs)

    @classmethod
    def fit(cls, recipe: Recipe, data: Dataset) -> Self:
        estimator = cast(TableEstimator, recipe.estimator())
        weights = row_weights(data, recipe.weights)
        labelled = np.ones(data.n_rows, bool)
        if recipe.target is not None:
            labelled = data.frame.get_column(recipe.target).is_not_null().to_numpy()
        counted = np.ones(data.n_rows, bool) if weights is None else weights > 0
        used, rows = data, None
        if not (labelled & counted).all():
            rows = np.flatnonzero(labelled & counted)
            used, weights = data.take(rows), None if weights is None else weights[rows]
        if not used.n_rows:
            raise ValueError("No row has both a target and a weight above 0.")

        # Rows that lack only the label also teach the encoder, when the method learns from them.
        semi = has_fit_parameter(estimator, "X_unlabelled") and not labelled[counted].all()
        seen = data.take(np.flatnonzero(counted)) if semi else used
        encoding, sparse_allowed = estimator.encoding(), estimator.accepts_sparse
        encoding = replace(encoding, scale=encoding.scale and recipe.scale)
        encoder, cells = Encoder.fit(seen, recipe.features, encoding, sparse_allowed)
        X = encoder.encode(cells)
        del cells
        extra: Json = {} if weights is None else {"sample_weight": weights}
        if semi:
            X, extra["X_unlabelled"] = X[labelled[counted]], X[~labelled[counted]]
        library_params = estimator.params_for(list(encoder.features()))
        estimator.set_params(**library_params)

        if recipe.target is not None:
            target, y = Target.fit(used, recipe.target, recipe.task, weights)
            estimator.fit(X, y, **extra)
            return cls(encoder, estimator, target, None, recipe.weights, rows)
        estimator.fit(X, **extra)
        single = cast(TableEstimator, replace(recipe, params=_one_component(recipe)).estimator())
        with watch(None):
            single.set_params(**library_params).fit(X, **extra)
        return cls(encoder, estimator, None, single, recipe.weights, rows)

    @classmethod
    def restore(cls, saved: Saved) -> Self:
        encoder = Encoder.restore(saved.part("encoder"))

        def estimator_at(name: str) -> TableEstimator:
            found = load(saved.part(name))
            fits = isinstance(found, TableEstimator) and found.n_features_in_ == encoder.width
            require(fits, "the estimator does not take the encoder's features")
            assert isinstance(found, TableEstimator)
            require(found.accepts_sparse or not encoder.makes_sparse, "the features must be dense")
            require(found.accepts_nan or encoder.encoding.one_hot, "the features must be complete")
            return found

        estimator, target, single = estimator_at("estimator"), None, None
        if estimator.task == "clustering":
            single = estimator_at("single")
            require(single.task == "clustering", "the trivial model is not a mixture")
        else:
            target = Target.restore(saved.part("target"))
            n_classes = len(getattr(estimator, "classes_", ()))
            require(len(target.labels) == n_classes, "the labels are not the estimator's classes")
        weights = saved.value("weights", str) if "weights" in saved else None
        rows = saved.array("rows", (None,), np.int64) if "rows" in saved else None
        return cls(encoder, estimator, target, single, weights, rows)

    def save(self) -> Json:
        return {
            "encoder": self.encoder.save(),
            "estimator": dump(self.estimator),
            "target": self.target and self.target.save(),
            "single": None if self.single is None else dump(self.single),
            "weights": self.weights,
            "rows": self.rows,
        }

    def features(self) -> list[Json]:
        reader = self.encoder.reader
        return [{"name": column.name, "type": column.rule.type} for column in reader.inputs] + [
            {"name": str(index), "type": "numeric"} for index in reader.sparse_range[:_MOST_LISTED]
        ]

    def labels(self) -> list[object] | None:
        return self._labels

    @cached_property
    def _labels(self) -> list[Any] | None:
        if self.target:
            return self.target.labels or None
        return list(range(len(self.estimator.weights_)))

    @cached_property
    def names(self) -> Names:
        return Names(list(self.encoder.features()), self._labels or (), self.rows)

    def warnings(self) -> list[str]:
        findings = {
            0: "has no category that is common enough to learn from.",
            MOST_CATEGORIES: f"keeps only its {MOST_CATEGORIES:,} commonest categories.",
        }
        return super().warnings() + [
            f"'{column.name}' {finding}"
            for column in self.encoder.reader.categories
            if (finding := findings.get(len(column.categories)))
        ]

    def describe(self) -> Json:
        return self.estimator.describe(self.names)

    def importances(self, data: Dataset) -> dict[str, float] | None:
        return column_importances(self.estimator, self.names, data, self._matrix)

    def example(self) -> Json:
        return {"rows": [self.encoder.example()]}

    def _matrix(self, data: Dataset, surprises: Surprises | None = None) -> Matrix:
        return self.encoder.encode(read(self.encoder.reader, data, surprises or Surprises()))

    def _answer(self, X: Matrix) -> Answer:
        """With scores only if there are no probabilities."""
        answer = self.estimator.answer(X)
        if answer.probabilities is not None:
            figures = answer.probabilities
            answer = Answer(answer.predictions, figures, None, answer.log_density)
        else:
            figures = answer.predictions if answer.scores is None else answer.scores
        if not (finite := np.isfinite(figures)).all():
            row = finite.reshape(len(finite), -1).all(1).argmin()
            raise Invalid(f"Row {row + 1} holds a number too large for the model to score.")
        return answer

    def reply(self, rows: Sequence[Any] | Array | pl.DataFrame, explain: bool = False) -> Json:
        if not len(rows):
            if isinstance(rows, pl.DataFrame) and not rows.width:
                raise absent(list(self.encoder.rules), (), "The table")
            shape = self.reply(**self.example(), explain=explain)
            return {name: part if name == "classes" else [] for name, part in shape.items()}
        reader, surprises = self.encoder.reader, Surprises()
        if isinstance(rows, pl.DataFrame):
            cells = reader.read_frame(rows, surprises, "The table")
        elif isinstance(rows, np.ndarray):
            cells = reader.read_matrix(rows, surprises)
        else:
            cells = reader.read_rows(rows, surprises)
        X = self.encoder.encode(cells)
        reply = self._answer(X)._asdict()
        if labels := self._labels:
            reply["predictions"] = [labels[k] for k in reply["predictions"].tolist()]
        reply = {name: part for name, part in reply.items() if part is not None}
        if labels:
            reply["classes"] = labels
        if explain:
            reply["explanations"] = self.estimator.explain(X, self.names)
        reply["warnings"] = self.encoder.warnings(surprises)
        return reply

    def annotate(self, batches: Iterator[Dataset], warnings: list[str]) -> Iterator[pl.DataFrame]:
        surprises, labels = Surprises(), self._labels
        for batch in batches:
            answer = self._answer(self._matrix(batch, surprises))
            predictions = pl.Series(answer.predictions)
            columns = {"prediction": pl.Series(labels)[predictions] if labels else predictions}
            for name, part in zip(("probability", "score", "log_density"), answer[1:], strict=True):
                if part is not None and part.ndim == 2:
                    for label, values in zip(labels or (), part.T, strict=True):
                        spelled = str(label).lower() if isinstance(label, bool) else label
                        columns[f"{name}_{spelled}"] = pl.Series(values)
                elif part is not None:
                    columns[name] = pl.Series(part)
            yield pl.DataFrame(columns)
        warnings += self.encoder.warnings(surprises)

    def evaluate(self, data: Dataset) -> Outcome:
        weights = row_weights(data, self.weights)
        weights = np.ones(data.n_rows) if weights is None else weights
        truth = self.target.read(data) if self.target else None
        judged = (weights > 0) & (True if truth is None else truth.is_not_null().to_numpy())
        if not judged.any():
            raise Invalid("The dataset has no row with both a target and a weight above 0.")
        if not judged.all():
            return self.evaluate(data.take(np.flatnonzero(judged)))
        X = self._matrix(data, surprises := Surprises())
        answer, warnings = self._answer(X), self.encoder.warnings(surprises)
        if self.target and truth is not None:
            return replace(self.target.outcome(truth, answer, weights), warnings=warnings)
        assert self.single is not None
        densities = cast(list[Array], [answer.log_density, self.single.answer(X).log_density])
        sizes = [self.estimator.n_parameters(), self.single.n_parameters()]
        shown = X[:, [0, min(1, X.shape[1] - 1)]]
        shown = shown.toarray() if self.encoder.makes_sparse else shown
        return Clustered(
            weights,
            np.column_stack(densities),
            np.tile(sizes, (data.n_rows, 1)),
            np.column_stack([shown, answer.predictions]),
            warnings=warnings,
        )


def _check_starts(means: Sequence[Any], inputs: Sequence[Column]) -> None:
    """Only complete numbers are sure to be one feature each, before the encoder is fitted."""
    known = inputs and all(column.type == "numeric" and not column.missing for column in inputs)
    if known and (wrong := [mean for mean in means if np.size(mean) != len(inputs)]):
        raise Invalid(
            "Each entry of means_init needs one number for each feature "
            f"({listing([column.name for column in inputs])}), and one has {np.size(wrong[0])}."
        )


def _check_counts(inputs: Sequence[Column]) -> None:
    if negative := [c.name for c in inputs if isinstance(c.min, int | float) and c.min < 0]:
        raise Invalid(
            f"numbers='multinomial' takes counts, but {listing(negative)} can be negative. "
            "Use numbers='gaussian'."
        )


def _one_component(recipe: Recipe) -> Json:
    """The parameters of the trivial mixture: the same form, with no given start."""
    form = {name: value for name, value in recipe.params.items() if not name.endswith("_init")}
    return form | {"n_components": 1}
