"""How `produce` makes a record of a line."""

from collections.abc import Callable
from typing import Any

import click

from odradek.cli.tools.flags import (
    as_typed,
    is_true,
    unescaped,
)
from odradek.cli.tools.input_lines import NOT_TEXT_ADVICE
from odradek.cli.tools.kcat_json import from_kcat
from odradek.cli.tools.record_json import Incoming, from_line
from odradek.wire.records.record import Header


def line_parser(flags: dict[str, Any]) -> Callable[[bytes], Incoming]:
    """A line is [headers TAB] [key TAB] value, as for Kafka's console producer. The parser raises ValueError."""
    properties = flags["property"]

    def separator(name: str, default: str, flag: str | None = None) -> bytes:
        text = properties.pop(name, default)
        if not (text := text if flag is None else flag):
            raise click.UsageError(f"{name} is empty.")
        return as_typed(unescaped(text))

    has_key = is_true(properties, "parse.key") or flags["key_separator"] is not None
    has_headers, is_lenient = is_true(properties, "parse.headers"), is_true(properties, "ignore.error")
    after_key, after_headers = (
        separator("key.separator", "\t", flags["key_separator"]),
        separator("headers.delimiter", "\t"),
    )
    between_headers, in_header = separator("headers.separator", ","), separator("headers.key.separator", ":")
    marker = properties.pop("null.marker", flags["null_marker"])
    null = None if marker is None else as_typed(marker)
    if flags["whole_file"] and (
        has_key or has_headers or null is not None or flags["as_json"] or flags["encoding"] or flags["file"] != "-"
    ):
        raise click.UsageError("--whole-file sends a file as it is. A key and headers go after --key and --header.")
    if flags["as_json"]:
        if has_key or has_headers or null is not None:
            raise click.UsageError("With --json, keys, headers and nulls are in the JSON.")
        return _from_json

    def cut(text: bytes, at: bytes, what: str) -> tuple[bytes | None, bytes]:
        before, found, after = text.partition(at)
        if not found and not is_lenient:
            raise ValueError(f"it has no {at.decode(errors='replace')!r} after {what}")
        return (None if before == null else before, after) if found else (None, text)

    def parse(line: bytes) -> Incoming:
        listed, line = cut(line, after_headers, "the headers") if has_headers else (None, line)
        key, line = cut(line, after_key, "the key") if has_key else (None, line)
        headers: list[Header] = []
        for pair in listed.split(between_headers) if listed else ():
            name, value = cut(pair, in_header, "a header's name")
            text = (value if name is None else name).decode(errors="surrogateescape")
            headers.append((text, None if name is None or value == null else value))
        return Incoming(key, None if line == null else line, headers)

    return parse


def _from_json(line: bytes) -> Incoming:
    if incoming := from_kcat(line):
        return incoming
    try:
        line.decode()
    except UnicodeDecodeError:
        raise ValueError(f"it is not UTF-8 text: {NOT_TEXT_ADVICE}") from None
    return from_line(line)
