"""Logs on standard error: one line for each event, and nothing in it that a terminal would obey."""

import logging
import re

LEVELS = ("debug", "info", "warning", "error")
_CONTROL = re.compile(r"[\x00-\x1f\x7f-\x9f\u2028\u2029\u202a-\u202e\u2066-\u2069]")

log = logging.getLogger("odradek")


def printable(text: str) -> str:
    """Client ids, names and paths come from outside, and may hold line breaks or escape sequences."""
    return _CONTROL.sub(lambda found: found[0].encode("unicode_escape").decode(), text)


class _Formatter(logging.Formatter):
    def formatMessage(self, record: logging.LogRecord) -> str:
        broker = record.name.removeprefix("odradek.broker.").partition(".")[0]
        source = f"[broker {broker}] " if broker.isdigit() else ""
        when = self.formatTime(record, "%Y-%m-%d %H:%M:%S")
        return f"{when} {record.levelname:<7} {source}{printable(record.message)}"


def log_to_stderr(level: str) -> None:
    handler = logging.StreamHandler()
    handler.setFormatter(_Formatter())
    logging.getLogger().addHandler(handler)
    log.setLevel(level.upper())
