from contextlib import closing

import pytest

from service.database import Database
from service.database.schema import migrate
from service.settings import Settings
from tests.support.services import PUPPET


@pytest.fixture(scope="session")
def puppets(database, shared_service):
    """A shared service that also takes the scripted jobs of `tests.support.puppet`."""
    return shared_service(
        database,
        module=PUPPET,
        job_niceness=1,
        max_job_memory_bytes=400 << 20,
        lease_seconds=3,
        max_request_bytes=100_000,
    )


@pytest.fixture
def gate(tmp_path):
    """A scripted job with this path in its spec runs until the file exists."""
    yield (path := tmp_path / "gate")
    path.touch()


@pytest.fixture
def settings(database, new_database_url, tmp_path):
    return Settings(home=tmp_path / "home", database_url=new_database_url(database))


@pytest.fixture
def db(settings):
    """An empty, migrated database with no service on it."""
    with closing(Database(settings)) as db:
        migrate(db)
        yield db
