"""Create the database, and bring its schema up to date."""

import fcntl
import os
from pathlib import Path

from alembic import command
from alembic.config import Config
from alembic.runtime.migration import MigrationContext
from alembic.script import ScriptDirectory
from sqlalchemy import Connection, func, select

from service.database.engine import Database
from service.errors import Conflict

_MIGRATION_LOCK = int.from_bytes(b"tenfold")


def alembic_config(connection: Connection) -> Config:
    config = Config(attributes={"connection": connection})
    config.set_main_option("script_location", "migrations:.")
    return config


def migrate(db: Database) -> None:
    """Upgrade in one transaction. Any number of processes may call this at once."""
    if db.file:
        _create_sqlite_file(db, db.file)
    with db.write() as connection:
        if not db.file:
            connection.execute(select(func.pg_advisory_xact_lock(_MIGRATION_LOCK)))
        config = alembic_config(connection)
        known = {script.revision for script in ScriptDirectory.from_config(config).walk_revisions()}
        current = MigrationContext.configure(connection).get_current_revision()
        if current and current not in known:
            raise Conflict(
                f"The database has schema {current}, which is newer than this Tenfold knows. "
                "Upgrade Tenfold, or restore a backup from before the upgrade."
            )
        command.upgrade(config, "head")


def _create_sqlite_file(db: Database, file: Path) -> None:
    file.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
    folder = os.open(file.parent, os.O_RDONLY)
    try:
        # The switch to WAL does not wait for other processes, so they take turns.
        fcntl.flock(folder, fcntl.LOCK_EX)
        if not file.exists():
            file.touch(mode=0o600)
        with db.read() as connection:
            # Large pages write blobs several times faster. This affects only a new file.
            connection.exec_driver_sql("PRAGMA page_size = 65536")
            connection.exec_driver_sql("PRAGMA journal_mode = WAL")
    finally:
        os.close(folder)
