"""A record as one line of JSON, both ways and without loss.

Bytes that are not UTF-8 go in a field whose name ends in `_base64`, as in seed files and over HTTP.
"""

from contextlib import suppress
from datetime import datetime
from typing import Annotated, Any, NamedTuple

import msgspec
from msgspec import Meta, Raw

from odradek.client.topic_partition import TopicPartition
from odradek.commands.record_json import record_as_json
from odradek.coordinator.internal_records import decode_internal
from odradek.wire.records.record import Header, Record


class Incoming(NamedTuple):
    key: bytes | None
    value: bytes | None
    headers: list[Header]
    timestamp: int | None = None
    topic: str | None = None
    partition: int | None = None
    is_copy: bool = False
    as_json: dict[str, bytes] | None = None  # from --json: the "key" and the "value" as they were written
    decoded_parts: tuple[str, ...] = ()  # those that `consume` took out of a schema's encoding
    key_message: str | None = None  # of a Protobuf schema
    value_message: str | None = None

    def json_of(self, part: str) -> bytes | None:
        """The JSON that a schema is to encode for the "key" or the "value"."""
        given: bytes | None = getattr(self, part)
        return given if self.as_json is None else self.as_json.get(part)


class _Header(msgspec.Struct, forbid_unknown_fields=True):
    name: Raw = Raw()
    name_base64: bytes | None = None
    value: Raw = Raw()
    value_base64: bytes | None = None


class _Line(msgspec.Struct, forbid_unknown_fields=True):
    """A Raw keeps JSON as it was written: a float could not hold every number."""

    key: Raw = Raw()
    value: Raw = Raw()
    key_base64: bytes | None = None
    value_base64: bytes | None = None
    headers: dict[str, Raw] | list[_Header] | None = None
    timestamp: Annotated[int, Meta(ge=-(2**63), le=2**63 - 1)] | str | None = None
    topic: str | None = None
    partition: Annotated[int, Meta(ge=0, le=2**31 - 1)] | None = None
    offset: int | None = None
    decoded: Raw = Raw()
    key_schema_id: int | str | None = None
    value_schema_id: int | str | None = None
    key_message: str | None = None
    value_message: str | None = None
    key_error: str | None = None
    value_error: str | None = None


_decode_line = msgspec.json.Decoder(_Line, strict=False).decode  # which takes "1" and 1.0 for a partition


def as_document(tp: TopicPartition, record: Record) -> dict[str, Any]:
    return tp._asdict() | record_with_decoded(tp.topic, record)


def with_json_values(document: dict[str, Any]) -> dict[str, Any]:
    """A record whose key and value stand as JSON, if they are an object or a list, and not as text that holds it.

    They stay as they were written, but for line breaks, so that `produce --json` sends the same bytes.
    """
    for part in ("key", "value"):
        text = document.get(part)
        if isinstance(text, str) and text.lstrip(" \t\r\n")[:1] in ("{", "[") and f"{part}_schema_id" not in document:
            with suppress(msgspec.DecodeError, RecursionError):
                parsed = msgspec.json.decode(text, type=Raw)
                document[part] = Raw(msgspec.json.format(parsed, indent=-1)) if "\n" in text or "\r" in text else parsed
    return document


def record_with_decoded(topic: str, record: Record) -> dict[str, Any]:
    """A record as JSON, and under `decoded` its meaning if the topic is an internal one."""
    document = record_as_json(record, exact_names=True)
    if decoded := decode_internal(topic, record.key, record.value):
        document["decoded"] = decoded.as_json()
    return document


def from_line(text: bytes) -> Incoming:
    """Parse one line of `produce --json`. Raises ValueError."""
    try:
        line = _decode_line(text)
    except msgspec.ValidationError as error:
        is_no_record = str(error).startswith(("Object contains unknown", "Expected `object`")) and "$" not in str(error)
        advice = '. A record is like {"key": ..., "value": ...}; to send each line as a value, leave out --json'
        raise ValueError(f"{error}{advice * is_no_record}") from None
    except (msgspec.DecodeError, RecursionError) as error:
        raise ValueError(f"{error}. Each line must be one whole JSON object: `jq -c` writes them so") from None
    if not line.value and line.value_base64 is None:
        raise ValueError('it has no "value": a tombstone is written "value": null')
    decoded = tuple(part for part in ("key", "value") if getattr(line, f"{part}_schema_id") is not None)
    texts = {"key": bytes(line.key), "value": bytes(line.value)}
    return Incoming(
        key=_bytes("key", line.key, line.key_base64),
        value=_bytes("value", line.value, line.value_base64),
        headers=_headers(line.headers or []),
        timestamp=_timestamp(line.timestamp) if isinstance(line.timestamp, str) else line.timestamp,
        topic=line.topic,
        partition=line.partition,
        is_copy=line.offset is not None,
        as_json={part: text for part, text in texts.items() if text and (text != b"null" or part in decoded)},
        decoded_parts=decoded,
        key_message=line.key_message,
        value_message=line.value_message,
    )


def _bytes(name: str, given: Raw, binary: bytes | None = None) -> bytes | None:
    text = bytes(given)
    if text in (b"", b"null"):
        return binary
    if binary is not None:
        raise ValueError(f"it has both {name} and {name}_base64")
    try:
        return msgspec.json.decode(text, type=str).encode() if text.startswith(b'"') else text
    except msgspec.DecodeError as error:
        raise ValueError(f"{name}: {error}") from None


def _headers(given: dict[str, Raw] | list[_Header]) -> list[Header]:
    if isinstance(given, dict):
        return [(name, _bytes("value", value)) for name, value in given.items()]
    headers = []
    for header in given:
        if (name := _bytes("name", header.name, header.name_base64)) is None:
            raise ValueError('a header has no "name"')
        headers.append((name.decode(errors="surrogateescape"), _bytes("value", header.value, header.value_base64)))
    return headers


def _timestamp(text: str) -> int:
    try:
        moment = None if text.isdigit() else datetime.fromisoformat(text)
    except ValueError:
        moment = None
    if moment is None or moment.tzinfo is None:
        raise ValueError(
            f"timestamp is {text!r}: expected a number of ms, or a time with a zone like 2026-01-31T12:00:00Z"
        )
    return round(moment.timestamp() * 1000)
