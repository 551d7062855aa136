"""Files in the database.

A blob is written in chunks, each in a short transaction, so that a large one never holds up other
writers. It is staged under a lease until one commit publishes it together with the row that owns
it. What a dead writer leaves behind is swept once its lease has run out.
"""

import hashlib
import io
import threading
from collections.abc import Iterator, Mapping
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path
from typing import IO, TypeAlias

from sqlalchemy import Connection, select

from service.database.columns import Clock
from service.database.engine import Database
from service.database.ids import new_id
from service.database.tables import blobs, chunks
from service.errors import NotFound, Unavailable

CHUNK_BYTES = 4 * 2**20

Source: TypeAlias = bytes | Path | IO[bytes]


class Staged:
    """A blob that is written, but will be thrown away unless it is published."""

    def __init__(self, db: Database) -> None:
        self.id = new_id("blob")
        self.size = 0
        self._db = db
        self._digests: list[bytes] = []
        # The last chunk waits for `publish`, so a small blob costs no transaction of its own.
        self._last = b""
        self._released = threading.Event()

    def publish(self, connection: Connection) -> str:
        """Keep the blob if the caller's transaction commits. Returns its id."""
        published = {"size": self.size, "n_chunks": len(self._digests) + 1, "lease_until": None}
        if self._digests:
            self._update(connection, published)
            stored = select(chunks.c.digest).where(chunks.c.blob_id == self.id)
            if connection.scalars(stored.order_by(chunks.c.position)).all() != self._digests:
                raise Unavailable("Part of the file was lost while it was stored; try again.")
        else:
            connection.execute(blobs.insert().values(id=self.id, **published))
        self._insert(connection, hashlib.sha256(self._last).digest())
        return self.id

    def _append(self, data: bytes) -> None:
        if self._last:
            digest = hashlib.sha256(self._last).digest()
            with self._db.write() as connection:
                if not self._digests:
                    row = {"id": self.id, "size": 0, "n_chunks": 0, **self._lease()}
                    connection.execute(blobs.insert().values(row))
                    threading.Thread(target=self._keep_lease, daemon=True).start()
                self._update(connection, self._lease())
                self._insert(connection, digest)
            self._digests.append(digest)
        self._last = data
        self.size += len(data)

    def _insert(self, connection: Connection, digest: bytes) -> None:
        place = {"blob_id": self.id, "position": len(self._digests)}
        connection.execute(chunks.insert(), {**place, "digest": digest, "data": self._last})

    def _lease(self) -> dict[str, object]:
        return {"lease_until": Clock() + self._db.lease_seconds}

    def _update(self, connection: Connection, values: Mapping[str, object]) -> None:
        """Change the blob's row, provided that it is still staged and no sweep has begun on it."""
        ours = blobs.update().where(blobs.c.id == self.id, blobs.c.lease_until > 0)
        if not connection.execute(ours.values(**values)).rowcount:
            raise Unavailable("Storing the file stalled for longer than its lease; try again.")

    def _keep_lease(self) -> None:
        while not self._released.wait(self._db.lease_seconds / 3):
            with suppress(Unavailable), self._db.write() as connection:
                self._update(connection, self._lease())

    def _release(self) -> None:
        self._released.set()
        if self._digests:
            with suppress(Unavailable), self._db.write() as connection:
                self._update(connection, {"lease_until": 0})


@contextmanager
def stage(db: Database, source: Source) -> Iterator[Staged]:
    """Write `source`, and hold its lease during the block, which should publish it."""
    staged = Staged(db)
    with ExitStack() as stack:
        stack.callback(staged._release)
        if isinstance(source, Path):
            source = stack.enter_context(source.open("rb"))
        file = io.BytesIO(source) if isinstance(source, bytes) else source
        while data := file.read(CHUNK_BYTES):
            staged._append(data)
        yield staged


def size(db: Database, blob_id: str) -> int:
    return _published(db, blob_id)[0]


def stream(db: Database, blob_id: str) -> Iterator[bytes]:
    """The blob's chunks, each checked against its hash. No connection is held between them."""
    query = select(chunks.c.digest, chunks.c.data).where(chunks.c.blob_id == blob_id)
    for position in range(_published(db, blob_id)[1]):
        with db.read() as connection:
            chunk = connection.execute(query.where(chunks.c.position == position)).first()
        if chunk is None:
            raise NotFound("The file was deleted while it was being read.")
        if hashlib.sha256(chunk.data).digest() != chunk.digest:
            raise Unavailable(f"The stored file {blob_id} is damaged; restore it from a backup.")
        yield chunk.data


def read(db: Database, blob_id: str) -> bytes:
    whole = io.BytesIO()
    whole.writelines(stream(db, blob_id))
    return whole.getvalue()


def save(db: Database, blob_id: str, path: Path) -> None:
    with path.open("wb") as file:
        file.writelines(stream(db, blob_id))


def delete(connection: Connection, blob_id: str) -> None:
    """Give up the blob in the transaction that deletes its owner. The next sweep frees it."""
    connection.execute(blobs.update().where(blobs.c.id == blob_id).values(lease_until=0))


def sweep(db: Database, most_chunks: int = 64) -> None:
    """Remove deleted and abandoned blobs, a chunk at a time. The rest waits for the next call."""
    expired = blobs.c.lease_until < Clock()
    for _ in range(most_chunks):
        with db.read() as connection:
            blob_id = connection.scalar(select(blobs.c.id).where(expired).limit(1))
        if blob_id is None:
            return
        with db.write() as connection:
            condemn = blobs.update().where(blobs.c.id == blob_id, expired).values(lease_until=0)
            if connection.execute(condemn).rowcount:
                _remove_a_chunk(connection, blob_id)


def _remove_a_chunk(connection: Connection, blob_id: str) -> None:
    its = chunks.c.blob_id == blob_id
    positions = connection.scalars(select(chunks.c.position).where(its).limit(2)).all()
    connection.execute(chunks.delete().where(its, chunks.c.position.in_(positions[:1])))
    if len(positions) < 2:
        connection.execute(blobs.delete().where(blobs.c.id == blob_id))


def _published(db: Database, blob_id: str) -> tuple[int, int]:
    query = select(blobs.c.size, blobs.c.n_chunks).where(blobs.c.lease_until.is_(None))
    with db.read() as connection:
        blob = connection.execute(query.where(blobs.c.id == blob_id)).first()
    if blob is None:
        raise NotFound("The file has been deleted.")
    return blob.size, blob.n_chunks
