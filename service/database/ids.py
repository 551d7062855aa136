"""Ids that sort by their time of creation, and the paging that follows from it."""

import secrets
import time
from collections.abc import Sequence
from typing import Any

from sqlalchemy import Connection, Row, Select

ID_PATTERN = r"^[a-z]+_[0-9a-f]{24}$"


def new_id(prefix: str) -> str:
    """`prefix`, an underscore, then the time in microseconds and 40 random bits, in hex."""
    return f"{prefix}_{time.time_ns() // 1000:014x}{secrets.token_hex(5)}"


def newest_first(
    connection: Connection, query: Select[*tuple[Any, ...]], limit: int, cursor: str | None
) -> tuple[Sequence[Row[*tuple[Any, ...]]], str | None]:
    """One page of a query that selects an `id`, and the cursor of the next page, if any."""
    key = query.selected_columns.id
    if cursor:
        query = query.where(key < cursor)
    rows = connection.execute(query.order_by(key.desc()).limit(limit + 1)).all()
    return rows[:limit], rows[limit - 1].id if len(rows) > limit else None
