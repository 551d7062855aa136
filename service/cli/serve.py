"""`tenfold serve`."""

import gc
import os
import signal
import sys
import tempfile
from typing import Annotated

from typer import Option


def serve(
    host: Annotated[str, Option(help="Any address but loopback needs a key.")] = "127.0.0.1",
    port: Annotated[int, Option(min=1, max=65535, help="The port to listen on.")] = 8000,
    processes: Annotated[int, Option(min=1, help="How many API processes to run.")] = 1,
) -> None:
    """Run the API and, unless TENFOLD_BROKER_URL is set, its jobs."""
    import uvicorn

    from service.cli.startup import prepare, read_settings
    from service.jobs.processes import start_forkserver
    from service.logs import log
    from service.web.access import is_loopback

    settings = read_settings()
    if not (settings.api_key or is_loopback(host)):
        sys.exit(f"Others could reach {host}, so set TENFOLD_API_KEY to a long secret first.")
    prepare(settings)
    if processes == 1:
        gc.disable()  # while the application is imported; its start turns collection on again
        if settings.warm_up and not settings.broker_url:
            start_forkserver()
    address = f"[{host}]" if ":" in host else host
    log.info("serving", extra={"url": f"http://{address}:{port}"})
    # Uvicorn raises the signal again after draining, which by default would skip all cleaning up.
    signal.signal(signal.SIGTERM, lambda *_: sys.exit(0))
    if processes > 1:
        os.environ["PROMETHEUS_MULTIPROC_DIR"] = tempfile.mkdtemp(prefix="metrics-")
    uvicorn.run(
        "service.app:create_app",
        factory=True,
        host=host,
        port=port,
        workers=processes,
        ws="none",
        log_config=None,
        access_log=False,
        proxy_headers=False,
        server_header=False,
        timeout_graceful_shutdown=settings.drain_seconds,
        timeout_worker_healthcheck=60,
    )
