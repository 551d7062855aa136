from concurrent.futures import ThreadPoolExecutor
from contextlib import closing

import pytest
from alembic import command
from sqlalchemy import select

from service.database import Database, tables
from service.database.schema import alembic_config, migrate
from service.errors import Conflict, Invalid
from service.settings import Settings

EPOCH = tables.registry_epoch


def test_the_migrations_build_the_declared_tables(db):
    with db.write() as connection:
        command.check(alembic_config(connection))


def test_many_may_migrate_and_write_at_once(settings):
    def start_and_count(_):
        with closing(Database(settings)) as db:
            migrate(db)
            for _ in range(10):
                with db.write() as connection:
                    epoch = connection.scalar(select(EPOCH.c.epoch).with_for_update())
                    connection.execute(EPOCH.update().values(epoch=epoch + 1))
            return epoch + 1

    with ThreadPoolExecutor(5) as pool:
        assert max(pool.map(start_and_count, range(5))) == 50


def test_a_newer_schema_is_refused(db):
    with db.write() as connection:
        connection.exec_driver_sql("UPDATE alembic_version SET version_num = '9999'")
    with pytest.raises(Conflict, match="newer than this Tenfold"):
        migrate(db)


@pytest.mark.sqlite_only
def test_the_files_are_private_and_durable(db):
    files = [db.file.parent, *db.file.parent.iterdir()]
    assert [file.stat().st_mode & 0o077 for file in files] == [0] * 4
    with db.read() as connection:
        names = ("journal_mode", "synchronous", "foreign_keys")
        values = [connection.exec_driver_sql(f"PRAGMA {name}").scalar() for name in names]
    assert values == ["wal", 2, 1]


@pytest.mark.parametrize("url", ["mysql://me:hunter2@127.0.0.1/x", "hunter2", "sqlite://"])
def test_an_unusable_url_is_refused_without_being_shown(url):
    with pytest.raises(Invalid, match="TENFOLD_DATABASE_URL") as refusal:
        Database(Settings(database_url=url))
    assert "hunter2" not in str(refusal.value)
