"""The proxy's traffic on standard output. Secrets are masked and records are counted, as in the journal."""

import json
import os
import sys
from datetime import datetime
from typing import Any

import msgspec

from odradek.cli.logs import printable
from odradek.commands.findings import Finding
from odradek.testkit.findings.pacing import error_name
from odradek.testkit.findings.traffic import Exchange
from odradek.testkit.proxy.showing import DECODED, Showing
from odradek.wire.declaration import Struct
from odradek.wire.error_codes import ERROR_FIELDS

_MOST_ELEMENTS = 5
_LONGEST_TEXT = 120
_LONGEST_LINE = 2000


class TextTranscript:
    """One line a message, shortened. `>` is a request and `<` a response."""

    def __init__(self, only: frozenset[str], hidden: frozenset[str], is_quiet: bool) -> None:
        self._only, self._hidden, self._is_quiet = only, hidden, is_quiet
        self._showing = Showing()

    def request(self, connection: int, exchange: Exchange) -> None:
        self._showing.note(exchange)
        if self._shows(exchange):
            self._message(connection, exchange, "request", exchange.request, len(exchange.body))

    def response(self, connection: int, exchange: Exchange, size: int) -> None:
        if self._shows(exchange):
            self._message(connection, exchange, "response", exchange.response, size)

    def event(self, connection: int, text: str) -> None:
        if not self._is_quiet and not self._only:
            self._event(connection, text)

    def finding(self, finding: Finding) -> None:
        _print(f"{_now()} ! {finding}")

    def _shows(self, exchange: Exchange) -> bool:
        name = exchange.api.name if exchange.api else None
        return not self._is_quiet and name not in self._hidden and (not self._only or name in self._only)

    def _event(self, connection: int, text: str) -> None:
        _print(f"{_now()} #{connection} {text}")

    def _message(self, connection: int, exchange: Exchange, kind: str, message: Struct | None, size: int) -> None:
        body = f"{size} bytes, not decoded" if message is None else _fields(self._showing.fields(message, exchange))
        title = f"{exchange.title} [{exchange.header.correlation_id}]"
        if kind == "request":
            text = f"> {title} {_text(exchange.header.client_id)} {body}"
        else:
            took = f" {(exchange.answered_at - exchange.asked_at) * 1000:.0f} ms" if message is not None else ""
            text = f"< {title}{took} {''.join(f'{error_name(code)} ' for code in exchange.errors)}{body}"
        self._event(connection, text if len(text) <= _LONGEST_LINE else f"{text[:_LONGEST_LINE]}...")


class JsonTranscript(TextTranscript):
    def finding(self, finding: Finding) -> None:
        self._object("finding", **msgspec.structs.asdict(finding))

    def _event(self, connection: int, text: str) -> None:
        self._object("event", connection=connection, text=text)

    def _message(self, connection: int, exchange: Exchange, kind: str, message: Struct | None, size: int) -> None:
        self._object(
            kind,
            connection=connection,
            api=exchange.api.name if exchange.api else None,
            **msgspec.structs.asdict(exchange.header),
            errors=[error_name(code) for code in exchange.errors],
            body=None if message is None else self._showing.fields(message, exchange),
        )

    def _object(self, what: str, /, **fields: object) -> None:
        _print(json.dumps({"type": what, "time": datetime.now().astimezone().isoformat(), **fields}))


def _fields(shown: dict[str, Any]) -> str:
    return " ".join(
        f"{name.removesuffix(DECODED)}={error_name(value) if name in ERROR_FIELDS else _text(value)}"
        for name, value in shown.items()
        if name + DECODED not in shown and (value or name not in (*ERROR_FIELDS, "throttle_time_ms", "error_message"))
    )


def _text(value: object) -> str:
    if isinstance(value, dict):
        return f"{{{_fields(value)}}}"
    if isinstance(value, list):
        more = [f"and {len(value) - _MOST_ELEMENTS} more"] if len(value) > _MOST_ELEMENTS else []
        return f"[{', '.join([*map(_text, value[:_MOST_ELEMENTS]), *more])}]"
    if isinstance(value, str):
        return repr(value[:_LONGEST_TEXT]) + "..." * (len(value) > _LONGEST_TEXT)
    return json.dumps(value)


def _now() -> str:
    return datetime.now().strftime("%H:%M:%S.%f")[:-3]


def _print(line: str) -> None:
    encoding = sys.stdout.encoding or "utf-8"
    try:
        print(printable(line).encode(encoding, "backslashreplace").decode(encoding), flush=True)
    except OSError:  # as after `| head`: the clients should not notice
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
