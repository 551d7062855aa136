import pytest

from tests.support.services import PUPPET


@pytest.fixture(scope="session")
def puppets(database, shared_service):
    """A shared service that also takes the scripted jobs of `tests.support.puppet`."""
    return shared_service(database, module=PUPPET, job_niceness=1, max_job_memory_bytes=700 << 20)
