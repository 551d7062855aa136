import io
import os

import pytest

from service.database import blobs, tables
from service.errors import NotFound, Unavailable
from tests.support.jobs import count
from tests.support.servers import until


@pytest.fixture(autouse=True)
def small_chunks(monkeypatch):
    monkeypatch.setattr(blobs, "CHUNK_BYTES", 10)


def store(db, source):
    with blobs.stage(db, source) as blob, db.write() as connection:
        return blob.publish(connection)


def change(db, statement):
    with db.write() as connection:
        connection.execute(statement)


def test_blobs_of_any_size_and_source_come_back_whole(db, tmp_path):
    for size in (0, 1, 10, 11, 30):
        data, path = os.urandom(size), tmp_path / "file"
        path.write_bytes(data)
        for source in (data, path, io.BytesIO(data)):
            blob_id = store(db, source)
            blobs.sweep(db)
            blobs.save(db, blob_id, tmp_path / "copy")
            assert blobs.read(db, blob_id) == (tmp_path / "copy").read_bytes() == data
            assert blobs.size(db, blob_id) == size


def test_a_staged_blob_is_hidden_and_spared_until_its_writer_gives_up(db):
    with blobs.stage(db, bytes(35)) as blob:
        blobs.sweep(db)
        assert count(db, tables.chunks) == 3
        with pytest.raises(NotFound):
            blobs.read(db, blob.id)
        with db.write() as connection:
            blob.publish(connection)
            connection.rollback()
    blobs.sweep(db)
    assert count(db, tables.blobs) == count(db, tables.chunks) == 0


def test_a_living_writer_renews_its_lease(db):
    db.lease_seconds = 0.1
    with blobs.stage(db, bytes(15)):
        change(db, tables.blobs.update().values(lease_until=1))
        until(lambda: count(db, tables.blobs, tables.blobs.c.lease_until > 1))


def test_a_blob_that_a_sweep_has_touched_cannot_be_published(db):
    with blobs.stage(db, bytes(35)) as blob:
        change(db, tables.blobs.update().values(lease_until=1))
        blobs.sweep(db, most_chunks=1)
        with pytest.raises(Unavailable, match="lease"), db.write() as connection:
            blob.publish(connection)


def test_a_blob_with_a_missing_chunk_cannot_be_published(db):
    with blobs.stage(db, bytes(35)) as blob:
        change(db, tables.chunks.delete().where(tables.chunks.c.position == 1))
        with pytest.raises(Unavailable, match="lost"), db.write() as connection:
            blob.publish(connection)


def test_a_damaged_chunk_is_never_returned(db):
    blob_id = store(db, bytes(25))
    change(db, tables.chunks.update().where(tables.chunks.c.position == 1).values(data=b"rot"))
    with pytest.raises(Unavailable, match="damaged"):
        blobs.read(db, blob_id)


def test_a_blob_deleted_under_its_reader_is_an_error_not_a_short_file(db):
    blob_id = store(db, bytes(25))
    reader = blobs.stream(db, blob_id)
    next(reader)
    with db.write() as connection:
        blobs.delete(connection, blob_id)
    blobs.sweep(db)
    assert count(db, tables.blobs) == count(db, tables.chunks) == 0
    with pytest.raises(NotFound):
        next(reader)
