"""Check a spec against a dataset's profile, and settle what it leaves open."""

import re
from collections.abc import Iterable
from dataclasses import dataclass, replace

from algorithms.core.catalogue import Task
from algorithms.core.estimator import ESTIMATORS
from service.datasets.dataset import Column
from service.datasets.names import match_names
from service.datasets.store import DatasetDocument
from service.errors import Invalid, listing, suggestion
from service.pipelines.base import Recipe
from service.pipelines.kinds import PIPELINES
from service.settings import Settings
from service.training.spec import METHODS, METRICS, Auto, Metric, TrainSpec

#: A target of whole numbers with no more values than this holds classes.
_MOST_NUMBERED_CLASSES = 20


@dataclass(frozen=True)
class Plan:
    name: str
    #: The one method asked for, or each that `auto` tries. They differ in nothing else.
    recipes: list[Recipe]
    warnings: list[str]

    @property
    def recipe(self) -> Recipe:
        return self.recipes[0]

    @property
    def columns(self) -> list[str]:
        recipe = self.recipe
        return [c for c in (*recipe.features, recipe.target, recipe.weights) if c is not None]


def make_plan(spec: TrainSpec, dataset: DatasetDocument, settings: Settings) -> Plan:
    """Raises `Invalid`, with the cause, if the spec cannot work on this dataset."""
    columns = dataset.columns_by_name()
    warnings: list[str] = []
    tasks = _tasks(spec, dataset)
    target = _target(spec, dataset, columns, tasks)
    task = _task(spec, target, tasks, warnings)
    if target:
        _check_target(target, task, settings)
        if task == "classification" and target.distinct > max(
            dataset.n_rows / 2, _MOST_NUMBERED_CLASSES
        ):
            warnings.append(
                f"'{target.name}' has {target.distinct:,} classes in {dataset.n_rows:,} rows, so "
                "there is little to learn each from. Is it the column to predict?"
            )
    weights = _weights(spec, columns, target)
    taken = [column.name for column in (target, weights) if column]
    base = Recipe(
        task,
        spec.algorithm.type,
        _features(spec, dataset, columns, taken, warnings),
        target.name if target else None,
        weights.name if weights else None,
        seed=spec.seed,
        scale=spec.scale,
    )
    if isinstance(spec.algorithm, Auto):
        recipes = _suitable(base, spec.algorithm.methods, columns)
    else:
        recipes = [checked(replace(base, params=spec.algorithm.params), columns)]
    if (fewest := recipes[0].estimator().fewest_rows()) > dataset.n_rows:
        raise Invalid(f"'algorithm' needs {fewest:,} rows, and the dataset has {dataset.n_rows:,}.")
    _check_metric(spec.metric, task, target)
    if spec.metric == "log_loss":
        _check_probabilities(spec, recipes)
    stem = re.sub(r"[^\w.-]+|_", "-", dataset.name)[:70].strip("-.") or "model"
    return Plan(spec.name or f"{stem}-{spec.algorithm.type}", recipes, warnings)


def checked(recipe: Recipe, columns: dict[str, Column]) -> Recipe:
    """The recipe, if its parameters can work together and on these columns."""
    known = ESTIMATORS[recipe.method][recipe.task]().get_params(deep=False)
    if foreign := [name for name in recipe.params if name not in known]:
        raise Invalid(f"'{recipe.method}' has no parameter {listing(foreign)} in {recipe.task}.")
    try:
        recipe.estimator().check_params()
    except ValueError as error:
        raise Invalid(f"'algorithm' cannot work: {error}") from None
    PIPELINES[recipe.task].check(recipe, columns)
    return recipe


def _check_metric(metric: Metric | None, task: Task, target: Column | None) -> None:
    able = METRICS["clustering" if target is None else task]
    if target and target.distinct > 2:
        able = [name for name in able if name != "accuracy_and_auc"]
    if metric and metric not in able:
        raise Invalid(f"'{metric}' is not a metric of {task} here. Choose from {listing(able)}.")


def _check_probabilities(spec: TrainSpec, recipes: list[Recipe]) -> None:
    searched = spec.search is not None and "probability" in (spec.search.params or ())
    if not (searched or any(hasattr(recipe.estimator(), "predict_proba") for recipe in recipes)):
        raise Invalid(
            f"'log_loss' needs probabilities, which {listing([r.method for r in recipes])} will "
            'not give. Choose another metric, or give an svm "probability": true.'
        )


def _suitable(base: Recipe, wanted: list[str] | None, columns: dict[str, Column]) -> list[Recipe]:
    able = _methods_for([base.task])
    if unable := [name for name in wanted or () if name not in able]:
        raise Invalid(f"{listing(unable)} cannot do {base.task}. Choose from {listing(able)}.")
    recipes, refusals = [], []
    for method in dict.fromkeys(wanted or able):
        try:
            recipes.append(checked(replace(base, method=method), columns))
        except Invalid as refusal:
            refusals.append(refusal)
    if not recipes:
        raise refusals[0]
    return recipes


def _methods_for(tasks: Iterable[Task]) -> list[str]:
    return [name for name in METHODS if ESTIMATORS[name].keys() & set(tasks)]


def _tasks(spec: TrainSpec, dataset: DatasetDocument) -> list[Task]:
    """The tasks that the method, the kind of dataset and the spec all allow."""
    method = spec.algorithm.type
    able: list[Task] = ["classification", "regression", "tagging"]
    if method != "auto":
        able = list(ESTIMATORS[method])
    if spec.task and spec.task not in able:
        others = listing(_methods_for([spec.task]))
        raise Invalid(f"'{method}' cannot do {spec.task}. For that, choose from {others}.")
    sequences = dataset.kind == "sequences"
    tasks = [t for t in able if (t == "tagging") == sequences and spec.task in (None, t)]
    if not tasks and sequences:
        taggers = listing(_methods_for(["tagging"]))
        raise Invalid(f"The dataset holds sequences, so the task is tagging. Choose {taggers}.")
    if not tasks:
        raise Invalid(
            "Tagging needs sequences, and the dataset is a table. Upload a CoNLL file, or name "
            "the column that groups the rows with the upload option sequence_by."
        )
    return tasks


def named_columns(names: list[str], columns: dict[str, Column], key: str) -> list[Column]:
    found = match_names(names, columns)
    for name in names:
        if name not in found:
            advice = suggestion(name, columns) or f" It has {listing(columns, 30)}."
            raise Invalid(f"'{key}': the dataset has no column {name[:200]!r}.{advice}")
    return [columns[name] for name in dict.fromkeys(found.values())]


def _target(
    spec: TrainSpec, dataset: DatasetDocument, columns: dict[str, Column], tasks: list[Task]
) -> Column | None:
    if tasks == ["clustering"]:
        if spec.target is not None:
            raise Invalid(
                f"'{spec.algorithm.type}' clusters, and takes no 'target'. To keep "
                f"{spec.target[:200]!r} out of the features, put it in 'exclude'."
            )
        return None
    if spec.target is not None:
        return named_columns([spec.target], columns, "target")[0]
    if tasks == ["tagging"] and "target" in spec.model_fields_set:
        return None
    if tasks == ["tagging"] and (len(columns) == 1 or dataset.token is None or "tag" in columns):
        return columns.get("tag")
    if dataset.sparse:
        return dataset.columns[0]
    raise Invalid(f"Name the column to predict in 'target'. There are {listing(columns, 30)}.")


def _task(spec: TrainSpec, target: Column | None, tasks: list[Task], warnings: list[str]) -> Task:
    if target is None or spec.task or tasks == ["tagging"]:
        return tasks[0]
    if target.type != "numeric":
        return "classification"
    few = target.distinct <= _MOST_NUMBERED_CLASSES
    if "regression" in tasks and not (target.whole and few):
        return "regression"
    advice = f'set "task": "regression", with {listing(_methods_for(["regression"]))}'
    if not (target.whole or few):
        raise Invalid(
            f"'{spec.algorithm.type}' classifies, but '{target.name}' has {target.distinct:,} "
            f"different fractional numbers. To predict a quantity, {advice}."
        )
    if target.distinct > 2:
        warnings.append(
            f"The {target.distinct:,} numbers in '{target.name}' were taken as classes. To predict "
            f"a quantity, {advice}."
        )
    return "classification"


def _check_target(target: Column, task: Task, settings: Settings) -> None:
    if target.distinct == 0:
        raise Invalid(f"The target '{target.name}' is missing in every row.")
    if target.distinct == 1:
        only = target.commonest[0].value if target.commonest else target.min
        what = "value" if task == "regression" else "class"
        raise Invalid(f"The target '{target.name}' has only one {what}, {only!r}; it needs two.")
    if target.type == "datetime" or (task == "regression" and target.type != "numeric"):
        raise Invalid(f"The target '{target.name}' is {target.type}, which {task} cannot predict.")
    if task != "regression" and target.distinct > settings.max_classes:
        raise Invalid(
            f"The target '{target.name}' has {target.distinct:,} classes, over the limit of "
            f"{settings.max_classes:,} that TENFOLD_MAX_CLASSES sets."
        )


def _weights(spec: TrainSpec, columns: dict[str, Column], target: Column | None) -> Column | None:
    if spec.weights is None:
        return None
    [column] = named_columns([spec.weights], columns, "weights")
    if column is target:
        raise Invalid(f"'{column.name}' cannot be both the target and the weights.")
    low, high = column.min, column.max
    numbers = isinstance(low, int | float) and isinstance(high, int | float) and 0 <= low <= high
    if column.type != "numeric" or column.missing or not numbers or not high:
        raise Invalid(
            f"The weights in '{column.name}' must be numbers, none missing or negative, and not "
            "all 0."
        )
    return column


def _features(
    spec: TrainSpec,
    dataset: DatasetDocument,
    columns: dict[str, Column],
    taken: list[str],
    warnings: list[str],
) -> list[str]:
    if dataset.sparse:
        if spec.features or spec.exclude:
            raise Invalid("A LIBSVM dataset uses all its features: drop 'features' and 'exclude'.")
        return []
    if spec.features:
        chosen = [column.name for column in named_columns(spec.features, columns, "features")]
        if both := [name for name in chosen if name in taken]:
            raise Invalid(f"{listing(both)} is the target or the weights, so cannot be a feature.")
        return chosen
    excluded = {c.name for c in named_columns(spec.exclude, columns, "exclude")}
    excluded |= {*taken, dataset.sequence_by or ""}
    left = [column for name, column in columns.items() if name not in excluded]
    if dataset.token is not None:
        left = [column for column in left if column.name == dataset.token]
    elif dataset.kind == "sequences":
        left = [c for c in left if c.type == "numeric" and not c.identifier] or left[:1]
    else:
        left = _informative(left, warnings)
    if not left:
        raise Invalid(
            "No feature is left: every column is the target, excluded, constant or an identifier. "
            "Name the ones to use in 'features'."
        )
    return [column.name for column in left]


def _informative(columns: list[Column], warnings: list[str]) -> list[Column]:
    if len(columns) == 1:
        return columns
    varying = [column for column in columns if not column.constant]
    identifiers = [c.name for c in varying if c.identifier and len(varying) > 1]
    constants = [column.name for column in columns if column.constant]
    for kind, names in (("identifiers", identifiers), ("constants", constants)):
        if names:
            warnings.append(
                f"Left out as {kind}: {listing(names, 50)}. To use one, name it in 'features'."
            )
    left_out = set(identifiers)
    return [column for column in varying if column.name not in left_out]
