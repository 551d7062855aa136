"""Check, before a job is queued, that a dataset can be put to a model made from another."""

from collections.abc import Mapping, Sequence
from contextlib import suppress
from typing import Any

from algorithms.core.catalogue import Encoding
from service.database import Database
from service.datasets.cells import CellRule, ColumnType, cell_parser
from service.datasets.names import absent, match_names
from service.datasets.store import DatasetDocument, load_dataset
from service.errors import Invalid, listing, suggestion
from service.models.cache import load_pipeline
from service.models.documents import Model
from service.pipelines.base import Recipe
from service.pipelines.table.encoder import input_of, read
from service.pipelines.table.inputs import Input, Reader, Surprises
from service.pipelines.table.pipeline import TablePipeline
from service.pipelines.table.spelling import respelled
from service.pipelines.table.target import distinct

_TYPES: dict[type, ColumnType] = {str: "categorical", bool: "boolean"}


def check_for_recipe(
    db: Database, dataset: DatasetDocument, recipe: Recipe, training: DatasetDocument
) -> None:
    """For the model that `recipe` will make from `training`."""
    _check_inputs(dataset, recipe.task == "tagging", recipe.features)
    if recipe.target is not None:
        labels = [] if recipe.task == "regression" else _labels_in(db, training, recipe.target)
        _check_target(db, dataset, recipe.target, labels)
    used = {*recipe.features, recipe.target}
    if names := _retyped(dataset, {c.name: c.type for c in training.columns if c.name in used}):
        data = load_dataset(db, training.id, names)
        _check_cells(db, dataset, [input_of(data, name, Encoding()) for name in names])


def check_for_model(db: Database, dataset: DatasetDocument, model: Model, *, judged: bool) -> None:
    """A model that is to be `judged` needs its target too."""
    types = {feature.name: feature.type for feature in model.features}
    _check_inputs(dataset, model.task == "tagging", list(types))
    if judged and model.target is not None:
        _check_target(db, dataset, model.target, model.classes or [])
        types[model.target] = _type_of(model.classes or [])
    if names := _retyped(dataset, types):
        _, pipeline, _ = load_pipeline(db, model.id)
        assert isinstance(pipeline, TablePipeline)
        target = [pipeline.target.as_input()] if pipeline.target else []
        inputs = [*pipeline.encoder.reader.inputs, *target]
        _check_cells(db, dataset, [column for column in inputs if column.name in names])


def _retyped(dataset: DatasetDocument, types: Mapping[str, ColumnType]) -> list[str]:
    """The columns of training that have another type in this table; only they can be unreadable."""
    if dataset.kind == "sequences" or dataset.sparse:
        return []
    theirs = {column.name: column.type for column in dataset.columns}
    return [
        name for name, found in match_names(types, theirs).items() if theirs[found] != types[name]
    ]


def _check_cells(db: Database, dataset: DatasetDocument, inputs: Sequence[Input]) -> None:
    reader = Reader(inputs, range(0))
    found = match_names(reader.names, [column.name for column in dataset.columns])
    read(reader, load_dataset(db, dataset.id, set(found.values())), Surprises())


def _type_of(labels: list[Any]) -> ColumnType:
    return _TYPES.get(type(labels[0]), "numeric") if labels else "numeric"


def _labels_in(db: Database, dataset: DatasetDocument, target: str) -> list[Any]:
    cells = load_dataset(db, dataset.id, [target]).frame.get_column(target)
    return distinct(cells)


def _check_inputs(dataset: DatasetDocument, tagging: bool, features: Sequence[str]) -> None:
    """LIBSVM's numbered features may always be absent: they are then 0."""
    if tagging != (dataset.kind == "sequences"):
        has, needs = ("a table", "sequences") if tagging else ("sequences", "a table")
        raise Invalid(f"The dataset '{dataset.name}' holds {has}, and the model needs {needs}.")
    if dataset.sparse and all(name.isdecimal() for name in features):
        return
    names = [column.name for column in dataset.columns]
    found = match_names(features, names)
    # The token column may go by another name, such as `form` in CoNLL-U.
    spared = features[:1] if tagging and dataset.token else ()
    if lacking := [name for name in features if name not in found and name not in spared]:
        raise absent(lacking, set(names) - {*found.values()}, f"The dataset '{dataset.name}'")


def _check_target(db: Database, dataset: DatasetDocument, target: str, labels: list[Any]) -> None:
    """`labels` are those of training, and empty in regression."""
    names = [column.name for column in dataset.columns]
    if not (found := match_names([target], names)):
        raise Invalid(
            f"The dataset '{dataset.name}' has no column '{target}', which is the target."
            + suggestion(target, names)
        )
    data = load_dataset(db, dataset.id, [found[target]])
    cells, column = data.frame[found[target]].drop_nulls(), data.column(found[target])
    if cells.is_empty():
        raise Invalid(f"The target '{target}' is missing in every row of '{dataset.name}'.")
    if not labels:
        return
    rule, texts = CellRule(type=_type_of(labels)), [x for x in labels if isinstance(x, str)]
    parse = cell_parser(target, rule, texts)
    known = set(map(parse, labels))
    theirs = respelled(cells.unique().sort(), column, rule, texts).to_list()
    for label in theirs:
        with suppress(Invalid):
            if parse(label) in known:
                return
    raise Invalid(
        f"The datasets share no label in '{target}': training has {listing(labels)}, and "
        f"'{dataset.name}' has {listing(theirs)}. Spell them alike in both, and upload again."
    )
