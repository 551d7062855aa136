"""Models in the database, under their names, versions and aliases."""

from collections import defaultdict
from collections.abc import Sequence
from typing import Any

from sqlalchemy import Connection, Row, Select, delete, insert, select, update

from algorithms.core.arrays import Json
from service.database import Database, blobs, new_id
from service.database.engine import upsert
from service.database.ids import newest_first
from service.database.tables import aliases, model_names, models, registry_epoch
from service.errors import Conflict, NotFound, listing, suggestion
from service.models.artifact import Artifact
from service.models.documents import ID_PREFIX, Identity, Model, ModelSummary

_Row = Row[*tuple[Any, ...]]
_IDENTITY = (models.c.id, models.c.name, models.c.version)
_MOST_NAMES_SUGGESTED = 1000


def epoch(connection: Connection) -> int:
    """A number that grows with every change to what a reference means."""
    return int(connection.execute(select(registry_epoch.c.epoch)).scalar_one())


def _begin_change(connection: Connection) -> None:
    """Its row lock also makes changes take turns, so that none acts on what another undoes."""
    connection.execute(update(registry_epoch).values(epoch=registry_epoch.c.epoch + 1))


def _query(ref: str, *columns: Any) -> Select[*tuple[Any, ...]]:
    query = select(*_IDENTITY, *columns)
    name, at, choice = ref.partition("@")
    if ref.startswith(f"{ID_PREFIX}_"):
        return query.where(models.c.id == ref)
    query = query.where(models.c.name == name)
    if not at:
        return query.order_by(models.c.version.desc()).limit(1)
    if choice.isascii() and choice.isdigit() and len(choice) < 10:
        return query.where(models.c.version == int(choice))
    return query.join(aliases, aliases.c.model_id == models.c.id).where(aliases.c.alias == choice)


def lookup(connection: Connection, ref: str, *columns: Any) -> _Row | None:
    """The identity, and these columns, of an id, `name`, `name@3` or `name@alias`."""
    return None if "\0" in ref else connection.execute(_query(ref, *columns)).first()


def versions(connection: Connection, name: str) -> Sequence[int]:
    query = select(models.c.version).where(models.c.name == name).order_by(models.c.version)
    return connection.scalars(query).all()


def find(connection: Connection, ref: str, *columns: Any) -> _Row:
    if row := lookup(connection, ref, *columns):
        return row
    name = ref.partition("@")[0].replace("\0", "")
    if own := versions(connection, name):
        known = connection.scalars(select(aliases.c.alias).where(aliases.c.name == name)).all()
        advice = f" '{name}' has the versions {listing(own[::-1])}"
        advice += f", and the aliases {listing(known)}." if known else ", and no alias."
    else:
        names = select(models.c.name).distinct().limit(_MOST_NAMES_SUGGESTED)
        advice = suggestion(name, connection.scalars(names)) or " GET /v1/models lists them."
    raise NotFound(f"There is no model {ref[:200]!r}.{advice}")


def identity_of(row: _Row) -> Identity:
    return Identity(id=row.id, name=row.name, version=row.version)


def _documents(artifact: Artifact) -> Json:
    """The columns that describe a model. A list shows only the metrics that are one number."""
    pipeline, report = artifact.pipeline, artifact.report.model_dump()
    algorithm = pipeline.algorithm()
    headline = {
        part: {name: x for name, x in figures.items() if not isinstance(x, dict | list)}
        for part, figures in report["metrics"].items()
        if isinstance(figures, dict)
    }
    summary = {"task": pipeline.estimator.task, "algorithm": algorithm}
    summary |= {name: report[name] for name in ("dataset", "target")}
    details = {
        "features": pipeline.features(),
        "classes": pipeline.labels(),
        "example": pipeline.example(),
    }
    return {
        "task": summary["task"],
        "algorithm": algorithm["type"],
        "summary": summary | {"metrics": report["metrics"] | headline},
        "document": summary | report | details,
    }


def add(
    connection: Connection,
    name: str,
    artifact: Artifact,
    blob: blobs.Staged,
    job_id: str | None = None,
) -> str:
    """Store a model, whose file is `blob`, as the next version of `name`. Returns its id."""
    _begin_change(connection)
    following = {"last_version": model_names.c.last_version + 1}
    version = connection.scalar(
        upsert(connection, model_names)
        .values(name=name, last_version=1)
        .on_conflict_do_update(index_elements=["name"], set_=following)
        .returning(model_names.c.last_version)
    )
    model_id = new_id(ID_PREFIX)
    connection.execute(
        insert(models).values(
            id=model_id,
            name=name,
            version=version,
            dataset_id=artifact.report.dataset if job_id else None,
            job_id=job_id,
            blob_id=blob.publish(connection),
            **_documents(artifact),
        )
    )
    return model_id


def _shown(connection: Connection, rows: Sequence[_Row]) -> list[Json]:
    """Rows that end in `created_at` and a document, with their aliases."""
    pointing = defaultdict(list)
    query = select(aliases.c.model_id, aliases.c.alias).order_by(aliases.c.alias)
    for model_id, alias in connection.execute(
        query.where(aliases.c.model_id.in_([row.id for row in rows]))
    ):
        pointing[model_id].append(alias)
    return [
        {"id": id, "name": name, "version": version, "aliases": pointing[id], "created_at": created}
        | document
        for id, name, version, created, document in rows
    ]


def get(db: Database, ref: str) -> Model:
    with db.read() as connection:
        row = find(connection, ref, models.c.created_at, models.c.document)
        return Model.model_validate(_shown(connection, [row])[0])


def page(
    db: Database, limit: int, cursor: str | None = None, **filters: str | None
) -> tuple[list[ModelSummary], str | None]:
    """The newest models whose columns equal the `filters` that are given, and the next cursor."""
    query = select(*_IDENTITY, models.c.created_at, models.c.summary).where(
        *(models.c[column] == value for column, value in filters.items() if value is not None)
    )
    with db.read() as connection:
        rows, following = newest_first(connection, query, limit, cursor)
        return list(map(ModelSummary.model_validate, _shown(connection, rows))), following


def file_of(db: Database, ref: str) -> tuple[Identity, str]:
    """The model's identity, and the id of the blob that holds its file."""
    with db.read() as connection:
        row = find(connection, ref, models.c.blob_id)
    return identity_of(row), row.blob_id


def remove(db: Database, ref: str) -> None:
    with db.write() as connection:
        _begin_change(connection)
        row = find(connection, ref, models.c.blob_id)
        query = select(aliases.c.alias).where(aliases.c.model_id == row.id)
        if pointing := connection.scalars(query).all():
            raise Conflict(
                f"{row.name}@{row.version} cannot be deleted while the alias {listing(pointing)} "
                "points to it. Point the alias at another version, or delete it, first."
            )
        connection.execute(delete(models).where(models.c.id == row.id))
        blobs.delete(connection, row.blob_id)


def set_alias(db: Database, name: str, alias: str, version: int) -> Identity:
    with db.write() as connection:
        _begin_change(connection)
        row = find(connection, f"{name}@{version}")
        connection.execute(
            upsert(connection, aliases)
            .values(name=name, alias=alias, model_id=row.id)
            .on_conflict_do_update(index_elements=["name", "alias"], set_={"model_id": row.id})
        )
    return identity_of(row)


def remove_alias(db: Database, name: str, alias: str) -> None:
    with db.write() as connection:
        _begin_change(connection)
        find(connection, f"{name}@{alias}")
        connection.execute(delete(aliases).where(aliases.c.name == name, aliases.c.alias == alias))
