"""What `serve` and `worker` do first."""

import os
import sys
from importlib.util import find_spec

from pydantic import ValidationError

from service.database import Database
from service.database.schema import migrate
from service.errors import Problem
from service.logs import configure_logs
from service.scratch import use_own_folder
from service.settings import Settings


def read_settings() -> Settings:
    try:
        return Settings()
    except ValidationError as error:
        faults = (
            "".join(f"TENFOLD_{name}: ".upper() for name in fault["loc"])
            + fault["msg"].removeprefix("Value error, ")
            for fault in error.errors()
        )
        sys.exit("\n".join(faults))


def prepare(settings: Settings) -> None:
    """Set up logs, the database and the temporary folder, or exit with a line that says why not."""
    os.umask(0o077)
    configure_logs(settings)
    try:
        if settings.broker_url and not find_spec("celery"):
            raise ModuleNotFoundError("No module named 'celery'")
        db = Database(settings)
        migrate(db)
        db.close()
        use_own_folder()
    except ModuleNotFoundError as error:
        sys.exit(f"{error}. PostgreSQL and Redis need Tenfold installed with its extra 'cluster'.")
    except (Problem, OSError) as error:
        sys.exit(str(error))
