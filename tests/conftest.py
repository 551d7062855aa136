"""Fixtures that run the real service.

A test that uses `client`, `service`, `new_service` or `database` runs once on SQLite and once on
PostgreSQL, unless it is marked `sqlite_only`.
"""

import gc
from contextlib import ExitStack, closing
from functools import cache

import pytest

from tests.shared_data import unavailable
from tests.support.servers import NotInstalled, Postgres, Redis


def pytest_configure(config):
    config.addinivalue_line("markers", "sqlite_only: skip the second run, on PostgreSQL")


def pytest_collection_finish():
    """Compiling makes many small objects, and each collection would walk all that is imported."""
    gc.freeze()
    gc.set_threshold(50_000)


def pytest_generate_tests(metafunc):
    if "database" in metafunc.fixturenames:
        both = not metafunc.definition.get_closest_marker("sqlite_only")
        names = ["sqlite", "postgresql"] if both else ["sqlite"]
        metafunc.parametrize("database", names, indirect=True, scope="session")


@pytest.hookimpl(wrapper=True)
def pytest_runtest_makereport(item):
    """Show the end of the service's log beside a failure."""
    report = yield
    if report.failed:
        for service in getattr(item, "services", []):
            for command in (service, *service.workers):
                tail = command.log()[-6000:].replace("\\n", "\n")
                report.sections.append((str(command.log_file), tail))
    return report


def started(server, client_library):
    """A new server, if this machine has what it takes."""
    try:
        __import__(client_library)
        return closing(server())
    except (NotInstalled, ImportError) as error:
        return unavailable(f"{server.__name__} is not tested: {error}")


@pytest.fixture(scope="session")
def postgres():
    """Shared by the session, so leave it running."""
    with started(Postgres, "psycopg") as server:
        yield server


@pytest.fixture(scope="module")
def own_postgres():
    """A server that the module may restart."""
    with started(Postgres, "psycopg") as server:
        yield server


@pytest.fixture(scope="module")
def redis():
    with started(Redis, "celery") as server:
        yield server


@pytest.fixture(scope="session")
def database(request):
    """`sqlite` or `postgresql`."""
    return request.param


@pytest.fixture(scope="session")
def new_database_url(request):
    """Makes an empty database of a kind. For SQLite the URL is None: the file is in `home`."""
    return lambda kind: (
        request.getfixturevalue("postgres").new_database() if kind == "postgresql" else None
    )


@pytest.fixture(scope="session")
def shared_service(tmp_path_factory, new_database_url):
    """Starts one service for each kind of database and set of options, and keeps it running."""
    from tests.support.services import Service

    with ExitStack() as stack:

        @cache
        def get(database, **options):
            folder = tmp_path_factory.mktemp(database)
            service = Service(folder, database_url=new_database_url(database), **options)
            return stack.enter_context(closing(service)).start()

        yield get


@pytest.fixture(scope="session")
def service(database, shared_service):
    """The session's service. Other tests use it too, so give models names of their own."""
    return shared_service(database)


@pytest.fixture(scope="session")
def client(service):
    return service.client


@pytest.fixture
def start_service(request, tmp_path_factory):
    """Starts a private service: `start_service(processes=2, api_key="k", max_columns=3)`."""
    from tests.support.services import Service

    with ExitStack() as stack:

        def start(**options):
            service = Service(tmp_path_factory.mktemp("service"), **options)
            request.node.services.append(service)
            return stack.enter_context(closing(service)).start()

        yield start


@pytest.fixture
def new_service(database, start_service, new_database_url):
    """`start_service` on an empty database of each kind."""
    return lambda **options: start_service(
        **{"database_url": new_database_url(database), **options}
    )


@pytest.fixture(autouse=True)
def _services_of_the_test(request):
    shared = [name for name in ("service", "puppets") if name in request.fixturenames]
    request.node.services = [request.getfixturevalue(name) for name in shared]
