"""Numbers, labels, times and the API's terms, as a page shows them."""

import json
import math
import re
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from datetime import UTC, datetime
from typing import Any, Literal

from markupsafe import Markup, escape

from algorithms.core.arrays import Json
from service.models.documents import ModelSummary
from service.training.spec import METHODS

_NOTHING = "–"


@dataclass(frozen=True)
class Metric:
    title: str
    lower_is_better: bool = False
    #: How it is drawn: as a share of 1, as a size beside the baseline's, or not, having no zero.
    scale: Literal["share", "size"] | None = "share"


#: Of those that a model has, the first is its headline.
METRICS = {
    "span_f1": Metric("Span F1"),
    "span_precision": Metric("Span precision"),
    "span_recall": Metric("Span recall"),
    "accuracy": Metric("Accuracy"),
    "unseen_accuracy": Metric("Accuracy on new words"),
    "accuracy_and_auc": Metric("Mean of accuracy and AUC"),
    "roc_auc": Metric("ROC AUC"),
    "f1_macro": Metric("Macro F1"),
    "log_loss": Metric("Log loss", lower_is_better=True, scale="size"),
    "rmse": Metric("RMSE", lower_is_better=True, scale="size"),
    "mae": Metric("MAE", lower_is_better=True, scale="size"),
    "r2": Metric("R²"),
    "mean_log_likelihood": Metric("Mean log-likelihood", scale=None),
    "bic": Metric("BIC", lower_is_better=True, scale=None),
    "aic": Metric("AIC", lower_is_better=True, scale=None),
}
VALIDATIONS = {
    "holdout": "on held-out data",
    "folds": "by cross-validation",
    "dataset": "on a second dataset",
}
STOP_REASONS = {
    "converged": "Converged",
    "completed": "Completed",
    "max_iter": "Iterations ran out",
    "early_stopping": "Stopped early",
    "perfect_fit": "No training error left",
    "no_progress": "No further progress",
}
JOB_KINDS = {"train": "Training", "evaluate": "Evaluation", "batch-predict": "Batch prediction"}
_AGES = (("day", 86_400), ("hour", 3600), ("minute", 60))


def method_title(method: str) -> str:
    return METHODS[method].title if method in METHODS else method.capitalize()


def metric_title(metric: str) -> str:
    return METRICS[metric].title


def figures_of(model: ModelSummary) -> Json:
    return model.metrics.validation or model.metrics.training or {}


def metrics_in(*figures: Json) -> list[str]:
    """The metrics that any of these have, the headline first."""
    return [name for name in METRICS if any(each.get(name) is not None for each in figures)]


def commonest_first(by_tag: Json, model: ModelSummary) -> list[tuple[str, Any]]:
    counts = {tag: own["support"] for tag, own in figures_of(model).get("per_tag", {}).items()}
    return sorted(by_tag.items(), key=lambda pair: -counts.get(pair[0], 0))


def differences(algorithms: Sequence[Json]) -> list[Json]:
    """Of each algorithm, the parameters on which those of its type do not all agree."""
    return [
        {
            name: value
            for name, value in own.items()
            if any(
                other["type"] == own["type"] and other.get(name) != value for other in algorithms
            )
        }
        for own in algorithms
    ]


def label(value: object, indent: int | None = None) -> str:
    """A cell, class or parameter in full, spelled as the API spells it."""
    return value if isinstance(value, str) else json.dumps(value, ensure_ascii=False, indent=indent)


def number(value: object) -> str:
    """A value to about four digits, if it is a number."""
    if type(value) is int:
        return f"{value:,}" if abs(value) >= 10_000 else str(value)
    if not isinstance(value, float):
        return _NOTHING if value is None else label(value)
    return (f"{value:,.0f}" if 10_000 <= abs(value) < 1e12 else f"{value + 0:.4g}").replace(
        "-", "−"
    )


def figure(value: float | None) -> str:
    """A measurement, with its trailing zeros so that a column of them lines up."""
    if value is None or not (value == 0 or 0.001 <= abs(value) < 1e12):
        return number(value)
    decimals = max(3 - int(math.log10(max(abs(value), 1))), 0)
    return f"{value + 0:,.{decimals}f}".replace("-", "−")


def counted(amount: float, noun: str) -> str:
    plural = noun + ("es" if noun.endswith(("s", "ch")) else "s")
    text = f"{amount:,.0f}" if amount == int(amount) else number(amount)
    return f"{text} {noun if amount == 1 else plural}"


def percent(share: float, decimals: int = 1) -> str:
    least = 0.1 ** (decimals + 2)
    return f"<{least:.{decimals}%}" if 0 < share < least else f"{share:.{decimals}%}"


def duration(seconds: float | None) -> str:
    if seconds is None:
        return _NOTHING
    if seconds < 0.9995:
        return f"{seconds * 1000:.3g} ms"
    return f"{seconds:.3g} s" if seconds < 120 else f"{seconds / 60:,.0f} min"


def ago(moment: datetime) -> str:
    age = (datetime.now(UTC) - moment).total_seconds()
    spans = (f"{counted(age // size, unit)} ago" for unit, size in _AGES if age >= size)
    return next(spans, "just now")


def condition(test: Json) -> str:
    """A tree's test, with its threshold rounded for reading."""
    if "threshold" not in test:
        return str(test["text"])
    return f"{test['feature']} {test['operator'].replace('<=', '≤')} {test['threshold']:.6g}"


def prose(description: str) -> Markup:
    """A description from a schema, with its `quoted` words as code."""
    return Markup(re.sub(r"`([^`]+)`", r"<code>\1</code>", str(escape(description))))


FILTERS: dict[str, Callable[..., Any]] = {
    function.__name__: function
    for function in (
        *(label, number, figure, counted, percent, duration, ago),
        *(condition, prose, method_title, metric_title, figures_of),
    )
}
