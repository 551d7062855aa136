"""Datasets in the database: a document that describes each, and a blob with its rows."""

import operator
import re
from collections.abc import Callable, Collection, Iterable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from datetime import datetime
from typing import Any

import numpy as np
import polars as pl
from pydantic import BaseModel, Field
from scipy.sparse import csr_array
from sqlalchemy import select

from service.database import Database, blobs, new_id
from service.database.columns import now
from service.database.ids import ID_PATTERN, newest_first
from service.database.tables import datasets
from service.datasets import parts
from service.datasets.dataset import Column, Dataset, Kind
from service.errors import NotFound
from service.jobs.store import refuse_if_in_use

_ROWS_FOR_TWO = 50_000  # over shorter columns, two threads would mostly wait for the GIL


class SparseBlock(BaseModel):
    """LIBSVM's features, which are named by their indices."""

    n_columns: int
    first_index: int
    n_values: int = Field(description="The number of values that are written out.")


class DatasetDocument(BaseModel):
    """A dataset and its profile."""

    id: str
    name: str
    created_at: datetime
    kind: Kind
    n_rows: int = Field(description="In sequences, the number of tokens.")
    n_sequences: int | None
    columns: list[Column]
    token: str | None = Field(description="The column that holds the tokens of sequences.")
    characters: bool = Field(description="Whether `segment` has made each character a token.")
    sequence_by: str | None
    sparse: SparseBlock | None
    warnings: list[str]

    def columns_by_name(self) -> dict[str, Column]:
        return {column.name: column for column in self.columns}


def save_dataset(
    db: Database, dataset: Dataset, name: str, profilers: Iterable[Callable[[], Column]] = ()
) -> DatasetDocument:
    """If the dataset lacks its `columns`, `profilers` make them while the rows are written."""
    with ThreadPoolExecutor(2 if dataset.n_rows >= _ROWS_FOR_TWO else 1) as pool:
        # Packing goes first, so that profiling fills the time in which the last parts are written.
        pieces = parts.encode(dataset, pool)
        profiles = pool.map(operator.call, profilers)
        with blobs.stage(db, parts.as_file(pieces)) as blob:
            document = _document(dataset, name, dataset.columns or list(profiles))
            row = document.model_dump(include={"id", "name", "created_at"})
            row["document"] = document.model_dump(mode="json")
            with db.write() as connection:
                row["blob_id"] = blob.publish(connection)
                connection.execute(datasets.insert().values(row))
    return document


def _document(dataset: Dataset, name: str, columns: Sequence[Column]) -> DatasetDocument:
    sparse = None
    if (block := dataset.sparse) is not None:
        first = dataset.first_index
        sparse = SparseBlock(n_columns=block.shape[1], first_index=first, n_values=block.nnz)
    return DatasetDocument(
        id=new_id("ds"),
        name=name,
        created_at=now(),
        kind=dataset.kind,
        n_rows=dataset.n_rows,
        n_sequences=None if dataset.lengths is None else len(dataset.lengths),
        columns=list(columns),
        token=dataset.token,
        characters=dataset.characters,
        sequence_by=dataset.sequence_by,
        sparse=sparse,
        warnings=list(dataset.warnings),
    )


def get_dataset(db: Database, dataset_id: str) -> DatasetDocument:
    """By its id, or the newest by its name. A job keeps the `id`, since a name may move on."""
    return _find(db, dataset_id)[0]


def list_datasets(
    db: Database, limit: int, cursor: str | None
) -> tuple[list[DatasetDocument], str | None]:
    with db.read() as connection:
        query = select(datasets.c.id, datasets.c.document)
        rows, following = newest_first(connection, query, limit, cursor)
    return [DatasetDocument.model_validate(row.document) for row in rows], following


def delete_dataset(db: Database, dataset_id: str) -> None:
    """Models that were trained on it keep working."""
    _, blob_id = _find(db, dataset_id, by_name=False)
    with db.write() as connection:
        refuse_if_in_use(connection, dataset_id)
        connection.execute(datasets.delete().where(datasets.c.id == dataset_id))
        blobs.delete(connection, blob_id)


def load_dataset(db: Database, dataset_id: str, columns: Collection[str] | None = None) -> Dataset:
    """All the rows. Given `columns`, only those of them that it has, in the dataset's order."""
    document, blob_id = _find(db, dataset_id)
    parquets = (parquet for _, parquet in _parts(db, blob_id))
    return parts.decode(parquets, *_empty(document, columns))


def dataset_batches(db: Database, dataset_id: str, rows: int) -> Iterator[Dataset]:
    """The dataset in order, at most `rows` rows at a time, in whole sequences."""
    document, blob_id = _find(db, dataset_id)
    empty = _empty(document)
    for _, parquet in _parts(db, blob_id):
        yield from parts.decode([parquet], *empty).batches(rows)


def preview(db: Database, dataset_id: str, offset: int, limit: int) -> list[dict[str, Any]]:
    """Some rows as objects. A sparse row has a key for each of its values."""
    document, blob_id = _find(db, dataset_id)
    rows: list[dict[str, Any]] = []
    for n_rows, parquet in _parts(db, blob_id) if offset < document.n_rows else ():
        if offset < n_rows:
            part = parts.decode([parquet], *_empty(document))
            rows += _objects(part, offset, min(offset + limit - len(rows), n_rows))
        if len(rows) == limit:
            break
        offset = max(offset - n_rows, 0)
    return rows


def _objects(part: Dataset, start: int, stop: int) -> list[dict[str, Any]]:
    rows = part.frame[start:stop].to_dicts()
    for name in (column.name for column in part.columns if column.type == "datetime"):
        for row in rows:
            row[name] = row[name] and row[name].isoformat() + "Z"
    if part.sparse is not None:
        block = part.sparse[start:stop].tocoo()
        for number, column, value in zip(block.row, block.col, block.data.tolist(), strict=True):
            rows[number][str(part.first_index + column)] = value
    return rows


def _find(db: Database, ref: str, *, by_name: bool = True) -> tuple[DatasetDocument, str]:
    """The dataset with this id, or else the newest with this name, and the id of its blob."""
    is_id = re.fullmatch(ID_PATTERN, ref)
    row = None
    if is_id or (by_name and "\0" not in ref):
        query = select(datasets.c.document, datasets.c.blob_id).order_by(datasets.c.id.desc())
        query = query.where((datasets.c.id if is_id else datasets.c.name) == ref).limit(1)
        with db.read() as connection:
            row = connection.execute(query).first()
    if row is None:
        raise NotFound(
            f"There is no dataset {'' if by_name else 'with the id '}{ref[:80]!r}. Give the id "
            "(ds_…) that the upload returned; GET /v1/datasets lists them."
        )
    return DatasetDocument.model_validate(row.document), row.blob_id


def _parts(db: Database, blob_id: str) -> Iterator[tuple[int, bytes]]:
    return parts.split(parts.as_file(blobs.stream(db, blob_id)))


def _empty(
    document: DatasetDocument, names: Collection[str] | None = None
) -> tuple[Dataset, list[int]]:
    """The dataset without its rows, and the positions of the columns that it keeps."""
    wanted = None if names is None else set(names)
    kept = [n for n, c in enumerate(document.columns) if wanted is None or c.name in wanted] or [0]
    sparse = document.sparse
    dataset = Dataset(
        frame=pl.DataFrame(),
        columns=tuple(document.columns[position] for position in kept),
        lengths=None if document.kind == "table" else np.zeros(0, dtype=np.int64),
        token=document.token,
        characters=document.characters,
        sequence_by=document.sequence_by,
        sparse=csr_array((0, sparse.n_columns)) if sparse else None,
        first_index=sparse.first_index if sparse else 1,
        warnings=tuple(document.warnings),
    )
    return dataset, kept
