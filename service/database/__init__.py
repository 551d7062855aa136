"""The one store of datasets, models and jobs: SQLite or PostgreSQL, with the same code for both."""

from service.database.engine import Database
from service.database.ids import new_id

__all__ = ["Database", "new_id"]
