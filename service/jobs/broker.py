"""Celery on Redis, to carry job ids to workers on other machines."""

import signal
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from celery import Celery
from celery.worker import state
from kombu.exceptions import KombuError
from redis import RedisError

from service.database import Database
from service.errors import Unavailable
from service.jobs.engines import Sweeper
from service.jobs.runner import Runner
from service.logs import log
from service.settings import Settings

_QUEUE = "tenfold"
_TASK = "tenfold.run_job"


def _celery(url: str, **options: object) -> Celery:
    app = Celery("tenfold", set_as_current=False)
    # Not `broker_url`, which another program's CELERY_BROKER_URL would override.
    app.conf.update(broker_read_url=url, broker_write_url=url, task_default_queue=_QUEUE)
    app.conf.update(accept_content=["json"], task_ignore_result=True, **options)
    return app


class CeleryEngine:
    def __init__(self, url: str) -> None:
        # Fail fast: whatever is not sent now, the sweeper sends later.
        impatient = {"max_retries": 0, "socket_connect_timeout": 2, "socket_timeout": 2}
        self._app = _celery(url, task_publish_retry=False, broker_transport_options=impatient)

    def start(self) -> None:
        """It connects when it is first used."""

    def send(self, job_id: str) -> None:
        with _reaching_broker():
            self._app.send_task(_TASK, [job_id], ignore_result=True)

    def backlog(self) -> int:
        with _reaching_broker(), self._app.pool.acquire(block=True) as connection:
            return int(connection.default_channel.queue_declare(_QUEUE).message_count)

    def close(self) -> None:
        self._app.close()


@contextmanager
def _reaching_broker() -> Iterator[None]:
    try:
        yield
    except (KombuError, RedisError, OSError) as error:
        raise Unavailable(f"The broker is unavailable: {error}") from error


def run_worker(url: str, settings: Settings, heartbeat: Path | None) -> None:
    """Run jobs until SIGTERM or Ctrl-C, then hand back the unfinished ones."""
    db = Database(settings)
    runner, sweeper = Runner(db, settings), Sweeper(db, CeleryEngine(url))
    app = _celery(
        url,
        # With late acknowledgement, Redis would hand out a long, healthy job a second time.
        task_acks_late=False,
        # An id must wait in the broker, not behind a busy worker while another one idles.
        worker_prefetch_multiplier=1,
        worker_disable_prefetch=True,
        worker_enable_remote_control=False,
        broker_connection_retry_on_startup=True,
        broker_connection_max_retries=None,
    )

    def run_job(job_id: str) -> None:
        runner.run_job(job_id)

    app.task(run_job, name=_TASK)
    # Threads, because the processes of Celery's own pool may not have children.
    worker = app.WorkController(
        pool_cls="threads",
        concurrency=settings.job_slots,
        without_mingle=True,
        without_gossip=True,
        without_heartbeat=True,
        ready_callback=lambda _: log.info("worker ready", extra={"slots": settings.job_slots}),
    )
    # The event loop sees that a slot has come free only when something wakes it.
    worker.timer.call_repeatedly(0.02, lambda: None)
    if heartbeat:
        worker.timer.call_repeatedly(1, heartbeat.touch)

    def stop(*_: object) -> None:
        runner.stop()
        state.should_stop = 0

    signal.signal(signal.SIGTERM, stop)
    signal.signal(signal.SIGINT, stop)
    runner.start()
    sweeper.start()
    try:
        worker.start()
    finally:
        runner.stop()
        sweeper.stop()
    raise SystemExit(worker.exitcode)
