"""Structured logs on standard error: `log.info("event", extra={"field": value})`."""

import logging
import sys
import traceback
from contextvars import ContextVar
from datetime import UTC, datetime
from typing import Any

import orjson

from service.settings import Settings

log = logging.getLogger("tenfold")
request_id: ContextVar[str | None] = ContextVar("request_id", default=None)

_NOT_FIELDS = {*vars(logging.makeLogRecord({})), "message", "color_message", "data"}


class _Formatter(logging.Formatter):
    def __init__(self, as_json: bool, with_messages: bool) -> None:
        super().__init__()
        self._as_json = as_json
        self._with_messages = with_messages

    def format(self, record: logging.LogRecord) -> str:
        time = datetime.fromtimestamp(record.created, UTC)
        level, event = record.levelname.lower(), record.getMessage().strip()
        fields: dict[str, Any] = {k: v for k, v in vars(record).items() if k not in _NOT_FIELDS}
        if request := request_id.get():
            fields["request_id"] = request
        if record.exc_info and record.exc_info[1]:
            fields["traceback"] = self._trace(record.exc_info[1])
        if self._as_json:
            line = {"time": time, "level": level, "event": event, **fields}
            return orjson.dumps(line, default=str).decode()
        pairs = (f"{name}={value}" for name, value in fields.items())
        return " ".join([f"{time.astimezone():%H:%M:%S} {level:7}", event, *pairs])

    def _trace(self, error: BaseException) -> str:
        """An exception's message may quote a user's data, so it is left out unless asked for."""
        if self._with_messages:
            return "".join(traceback.format_exception(error))
        return "".join(traceback.format_tb(error.__traceback__)) + type(error).__name__


def configure_logs(settings: Settings) -> None:
    style = settings.log_format
    as_json = style == "json" or (style == "auto" and not sys.stderr.isatty())
    handler = logging.StreamHandler()
    handler.setFormatter(_Formatter(as_json, with_messages=settings.log_level == "debug"))
    logging.basicConfig(handlers=[handler], level=logging.WARNING, force=True)
    log.setLevel(settings.log_level.upper())
