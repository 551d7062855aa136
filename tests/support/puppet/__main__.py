"""`tenfold` with scripted jobs in place of the real ones, and a route to submit them."""

import sys

from service.cli import main
from service.jobs.handlers import HANDLERS, REHEARSALS
from service.jobs.processes import PRELOADED


def add_routes():
    from service.app import ROUTERS
    from service.jobs.routes import StartJob
    from service.web.routing import api_router

    ROUTERS.append(router := api_router("Tests"))

    @router.post("/puppets", status_code=202)
    async def submit(spec: dict, start: StartJob):
        return await start("puppet", spec, spec.get("datasets", ()), spec.get("time_limit"))

    @router.get("/bug")
    async def bug(secret: str):
        raise RuntimeError(secret)


# Without the real handlers and their kernels, the forkserver starts sooner.
PRELOADED.remove("service.jobs.preload")
REHEARSALS.clear()
HANDLERS.clear()
HANDLERS["puppet"] = "tests.support.puppet:run"
if "serve" in sys.argv:
    add_routes()
main()
