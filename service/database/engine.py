"""Connections and transactions."""

import sqlite3
import threading
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any

from sqlalchemy import URL, Connection, Engine, Table, create_engine, event, exc, make_url
from sqlalchemy.dialects import postgresql, sqlite

from service.errors import Invalid, Problem, Unavailable
from service.settings import Settings

_BUSY_SECONDS = 60
_ENGINE_OPTIONS: dict[str, Any] = {"hide_parameters": True, "pool_size": 5, "max_overflow": 15}


class Database:
    """Hands out connections. Its calls block, so they belong in a thread, not on the event loop.

    A database that cannot be reached or written raises `Unavailable`.
    """

    def __init__(self, settings: Settings) -> None:
        self.lease_seconds = settings.lease_seconds
        url = _url(settings)
        #: The SQLite file, or None on PostgreSQL.
        self.file = Path(url.database or "") if url.get_backend_name() == "sqlite" else None
        self.engine = _sqlite(url) if self.file else _postgresql(url, settings.lease_seconds)
        self._autocommit = self.engine.execution_options(isolation_level="AUTOCOMMIT")
        self._turn_to_write = threading.Lock()

    @contextmanager
    def read(self) -> Iterator[Connection]:
        """A connection on which each statement sees the latest commit."""
        with _as_problems(), self._autocommit.connect() as connection:
            yield connection

    @contextmanager
    def write(self) -> Iterator[Connection]:
        """A transaction that commits when the block ends. Keep it short, and never nest it."""
        if not self.file:
            with _as_problems(), self.engine.begin() as connection:
                yield connection
            return
        # SQLite has one writer at a time. Our threads queue on a lock, where SQLite would poll;
        # and a transaction that starts as a writer waits its turn, where one that upgrades fails.
        with self._turn_to_write, _as_problems(), self.engine.begin() as connection:
            connection.exec_driver_sql("BEGIN IMMEDIATE")
            yield connection

    def close(self) -> None:
        self.engine.dispose()


def upsert(connection: Connection, table: Table) -> sqlite.Insert | postgresql.Insert:
    """An INSERT with the `on_conflict_…` methods, which the two dialects spell alike."""
    return sqlite.insert(table) if connection.dialect.name == "sqlite" else postgresql.insert(table)


def _url(settings: Settings) -> URL:
    if not settings.database_url:
        return URL.create("sqlite", database=str(settings.home.expanduser() / "tenfold.db"))
    with suppress(exc.ArgumentError, ValueError):
        url = make_url(settings.database_url.get_secret_value())
        if url.get_backend_name() in ("postgres", "postgresql"):
            return url.set(drivername="postgresql+psycopg")
        if url.get_backend_name() == "sqlite" and url.database not in (None, "", ":memory:"):
            return url
    raise Invalid(
        "TENFOLD_DATABASE_URL must be postgresql://USER:PASSWORD@HOST/NAME or sqlite:///PATH."
    )


def _sqlite(url: URL) -> Engine:
    engine = create_engine(url, connect_args={"timeout": _BUSY_SECONDS}, **_ENGINE_OPTIONS)

    @event.listens_for(engine, "connect")
    def configure(connection: sqlite3.Connection, _record: object) -> None:
        connection.executescript(
            "PRAGMA foreign_keys = ON; PRAGMA synchronous = FULL;"
            f"PRAGMA journal_size_limit = {128 * 2**20};"
        )

    return engine


def _postgresql(url: URL, lease_seconds: float) -> Engine:
    # A worker that freezes inside a transaction must not keep its locks for ever.
    idle_limit = f"-c idle_in_transaction_session_timeout={max(lease_seconds, 10):.0f}s"
    defaults = {"connect_timeout": "5", "tcp_user_timeout": "15000", "options": idle_limit}
    return create_engine(url.set(query=defaults | url.query), pool_pre_ping=True, **_ENGINE_OPTIONS)


@contextmanager
def _as_problems() -> Iterator[None]:
    try:
        yield
    except exc.TimeoutError as error:
        raise Unavailable("Every connection to the database is busy; try again.") from error
    except exc.StatementError as error:
        if isinstance(error.orig, Problem):
            raise error.orig from None
        lost = isinstance(error, exc.DBAPIError) and error.connection_invalidated
        if lost or isinstance(error, exc.OperationalError):
            cause = str(error.orig).partition("\n")[0]
            raise Unavailable(f"The database is unavailable: {cause}") from error
        raise
