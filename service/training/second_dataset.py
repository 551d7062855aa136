"""Check, before a job is queued, that a dataset can be put to a model made from another."""

from collections.abc import Sequence
from contextlib import suppress
from typing import Any

from service.database import Database
from service.datasets.cells import CellRule, ColumnType, cell_parser, match_names
from service.datasets.store import DatasetDocument, load_dataset
from service.errors import Invalid, listing, suggestion
from service.pipelines.table.inputs import absent

_TYPES: dict[type, ColumnType] = {str: "categorical", bool: "boolean"}


def labels_in(db: Database, dataset: DatasetDocument, target: str) -> list[Any]:
    cells = load_dataset(db, dataset.id, [target]).frame.get_column(target)
    return cells.drop_nulls().unique().sort().to_list()


def check_inputs(dataset: DatasetDocument, tagging: bool, features: Sequence[str]) -> None:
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


def check_target(db: Database, dataset: DatasetDocument, target: str, labels: list[Any]) -> None:
    """`labels` are those of training, and empty in regression."""
    names = [column.name for column in dataset.columns]
    if not (found := match_names([target], names)):
        raise Invalid(
            f"The dataset '{dataset.name}' has no column '{target}', which is the target."
            + suggestion(target, names)
        )
    if not labels:
        return
    rule = CellRule(type=_TYPES.get(type(labels[0]), "numeric"))
    parse = cell_parser(target, rule, [label for label in labels if isinstance(label, str)])
    known, theirs = set(map(parse, labels)), labels_in(db, dataset, found[target])
    for label in theirs:
        with suppress(Invalid):
            if parse(label) in known:
                return
    raise Invalid(
        f"The datasets share no label in '{target}': training has {listing(labels)}, and "
        f"'{dataset.name}' has {listing(theirs)}. Spell them alike in both, and upload again."
    )
