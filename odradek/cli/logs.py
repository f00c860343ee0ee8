"""Logs on standard error: one line for each event, and nothing in it that a terminal would obey."""

import json
import logging
import re
import sys
from collections.abc import Iterable
from datetime import UTC, datetime
from typing import IO, Any

import click

LEVELS = ("debug", "info", "warning", "error")
FORMATS = ("text", "json")
_CONTROL = re.compile(r"[\x00-\x1f\x7f-\x9f\u2028\u2029\u202a-\u202e\u2066-\u2069]")

log = logging.getLogger("odradek")


def printable(text: str) -> str:
    """Escape line breaks and control characters, which client ids, names and paths from outside may hold."""
    return _CONTROL.sub(lambda found: found[0].encode("unicode_escape").decode(), text)


class _Formatter(logging.Formatter):
    def formatMessage(self, record: logging.LogRecord) -> str:
        broker = _broker_of(record)
        source = "" if broker is None else f"[broker {broker}] "
        when = self.formatTime(record, "%Y-%m-%d %H:%M:%S")
        return f"{when} {record.levelname:<7} {source}{printable(record.message)}"


class _JsonFormatter(logging.Formatter):
    """One object on each line. JSON escapes all but printable ASCII, so it needs no `printable`."""

    def format(self, record: logging.LogRecord) -> str:
        event: dict[str, object] = {
            "time": datetime.fromtimestamp(record.created, UTC).isoformat(timespec="milliseconds"),
            "level": record.levelname.lower(),
            "logger": record.name,
            "message": record.getMessage(),
        }
        if (broker := _broker_of(record)) is not None:
            event["broker"] = broker
        if record.exc_info:
            event["exception"] = self.formatException(record.exc_info)
        return json.dumps(event)


def _broker_of(record: logging.LogRecord) -> int | None:
    broker = record.name.removeprefix("odradek.broker.").partition(".")[0]
    return int(broker) if broker.isdigit() else None


_handler = logging.StreamHandler()


def log_to_stderr(level: str, log_format: str = "text") -> None:
    _handler.setStream(sys.stderr)
    _handler.setFormatter(_JsonFormatter() if log_format == "json" else _Formatter())
    logging.getLogger().addHandler(_handler)
    logging.captureWarnings(log_format == "json")
    log.setLevel(level.upper())


def _is_json() -> bool:
    return isinstance(_handler.formatter, _JsonFormatter)


def announce(lines: Iterable[str], level: int = logging.INFO) -> None:
    """Tell the user something, whatever the log level. Among JSON logs it is one more event."""
    if _is_json():
        _handler.handle(log.makeRecord(log.name, level, "", 0, "\n".join(lines), (), None))
    else:
        click.echo("\n".join(map(printable, lines)), err=True)


class Fatal(click.ClickException):
    """Ends a command that logs, in the format of its logs."""

    def show(self, file: IO[Any] | None = None) -> None:
        announce([self.message if _is_json() else f"Error: {self.message}"], logging.ERROR)
