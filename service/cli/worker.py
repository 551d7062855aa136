"""`tenfold worker`."""

import sys


def worker() -> None:
    """Run jobs from TENFOLD_BROKER_URL, on any machine that reaches the database."""
    from service.cli.startup import prepare, read_settings

    settings = read_settings()
    if not settings.broker_url:
        sys.exit("A worker needs TENFOLD_BROKER_URL. Without one, `tenfold serve` runs the jobs.")
    prepare(settings)

    from service.jobs.broker import run_worker

    run_worker(settings.broker_url.get_secret_value(), settings)
