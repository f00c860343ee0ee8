"""A record as `kcat -J` prints it. That is JSON whose strings may hold bytes that are not UTF-8."""

import json
from typing import Annotated

import msgspec
from msgspec import Meta, Raw

from odradek.cli.tools.record_json import Incoming
from odradek.wire.records.record import Header

LINE_START = b'{"topic":"'


class _Probe(msgspec.Struct):
    payload: Raw = Raw()
    value: Raw = Raw()


class _Line(msgspec.Struct, forbid_unknown_fields=True):
    payload: Raw
    key: Raw = Raw()
    headers: list[Raw] | dict[str, Raw] | None = None  # names and values in turn, or each name's values
    ts: Annotated[int, Meta(ge=-(2**63), le=2**63 - 1)] | None = None
    tstype: str | None = None
    topic: str | None = None
    partition: Annotated[int, Meta(ge=0, le=2**31 - 1)] | None = None
    offset: int | None = None
    broker: int | None = None
    key_schema_id: int | None = None
    value_schema_id: int | None = None
    key_error: str | None = None
    payload_error: str | None = None


def from_kcat(text: bytes) -> Incoming | None:
    """Parse a line, or give None if it has no "payload" and so is not kcat's. Raises ValueError."""
    try:
        if b'"payload"' not in text or not (probe := msgspec.json.decode(text, type=_Probe)).payload or probe.value:
            return None
    except (msgspec.DecodeError, RecursionError):
        return None
    try:
        line = msgspec.json.decode(text, type=_Line, strict=False)
        headers = _headers(line.headers or [])
    except msgspec.ValidationError as error:
        raise ValueError(f"{error}, for a line of kcat's. To send each line as a value, leave out --json") from None
    if problem := line.key_error or line.payload_error:  # the null in its place would be a tombstone
        raise ValueError(f"kcat could not decode this record: {problem}")
    texts = {"key": bytes(line.key), "value": bytes(line.payload)}
    decoded = tuple(part for part in texts if getattr(line, f"{part}_schema_id") is not None)
    return Incoming(
        key=_bytes(line.key),
        value=_bytes(line.payload),
        headers=headers,
        timestamp=None if line.tstype == "unknown" else line.ts,
        topic=line.topic,
        partition=line.partition,
        is_copy=line.offset is not None,
        as_json={part: texts[part] for part in decoded},
        decoded_parts=decoded,
    )


def _bytes(given: Raw) -> bytes | None:
    if (text := bytes(given)).startswith(b'"'):
        string: str = json.loads(text.decode(errors="surrogateescape"))
        return string.encode(errors="surrogateescape")
    return None if text in (b"", b"null") else text


def _headers(given: list[Raw] | dict[str, Raw]) -> list[Header]:
    if isinstance(given, dict):
        lists = {
            name: msgspec.json.decode(own, type=list[Raw]) if bytes(own)[:1] == b"[" else [own]
            for name, own in given.items()
        }
        return [(name, _bytes(value)) for name, values in lists.items() for value in values]
    if len(given) % 2 or not all(bytes(name).startswith(b'"') for name in given[::2]):
        raise ValueError('its "headers" are not names and values in turn')
    names = [(_bytes(name) or b"").decode(errors="surrogateescape") for name in given[::2]]
    return list(zip(names, map(_bytes, given[1::2]), strict=True))
