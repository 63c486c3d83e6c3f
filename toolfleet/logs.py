"""The log of a long-running process, as text or as JSON lines, with the run and step where there is one."""

import logging
from datetime import UTC, datetime

import msgspec

from toolfleet.settings import Settings


class _Formatter(logging.Formatter):
    def __init__(self, as_json: bool) -> None:
        super().__init__()
        self._as_json = as_json

    def format(self, record: logging.LogRecord) -> str:
        at = datetime.fromtimestamp(record.created, UTC).isoformat(timespec="milliseconds")
        ids = {name: value for name in ("run", "step") if (value := getattr(record, name, None))}
        message = super().format(record)
        if self._as_json:
            line = {"at": at, "level": record.levelname, "logger": record.name, "message": message, **ids}
            return msgspec.json.encode(line).decode()
        return " ".join((at, record.levelname, *(f"{name}={value}" for name, value in ids.items()), message))


def set_up_logging(settings: Settings, *, quiet: bool = False) -> None:
    """`quiet` is for a worker that shares its terminal with a command."""
    handler = logging.StreamHandler()
    handler.setFormatter(_Formatter(settings.log_format == "json"))
    level = "ERROR" if quiet and settings.log_level != "DEBUG" else settings.log_level
    # Libraries never go below WARNING, where HTTP clients log URLs, which may hold secrets.
    logging.basicConfig(handlers=[handler], level="ERROR" if level == "ERROR" else "WARNING", force=True)
    logging.getLogger("toolfleet").setLevel(level)
