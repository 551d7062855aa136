"""`tenfold worker`."""

import sys
from pathlib import Path
from typing import Annotated

from typer import Option


def worker(
    heartbeat: Annotated[
        Path | None, Option(help="A file to touch every second while connected to the broker.")
    ] = None,
) -> None:
    """Run jobs from TENFOLD_BROKER_URL, on any machine that reaches the database."""
    from service.cli.startup import prepare, read_settings

    settings = read_settings()
    if not settings.broker_url:
        sys.exit("A worker needs TENFOLD_BROKER_URL. Without one, `tenfold serve` runs the jobs.")
    prepare(settings)

    from service.jobs.broker import run_worker

    run_worker(settings.broker_url.get_secret_value(), settings, heartbeat)
