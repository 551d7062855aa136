"""How routes reach the process's shared objects. These are `async` to spare them a thread."""

from typing import Annotated, cast

from fastapi import Depends, Request

from service.database import Database
from service.settings import Settings


async def _db(request: Request) -> Database:
    return cast(Database, request.app.state.db)


async def _settings(request: Request) -> Settings:
    return cast(Settings, request.app.state.settings)


Db = Annotated[Database, Depends(_db)]
Config = Annotated[Settings, Depends(_settings)]
