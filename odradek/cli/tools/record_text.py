"""A record as text: in the layout of Kafka's console consumer, or in one like kcat's."""

import re
import struct
from collections.abc import Callable
from datetime import UTC, datetime, timedelta
from typing import Any

import click

from odradek.cli.logs import printable
from odradek.cli.tools.flags import as_typed, is_true, unescaped
from odradek.cli.tools.like_kafka.java import double_text, float_text
from odradek.cli.tools.spelling import prints_like_kafka
from odradek.cli.tools.terminal import json_lines
from odradek.client.fetcher import Chunk
from odradek.coordinator.coordinators import OFFSETS_TOPIC, SHARE_STATE_TOPIC, TRANSACTIONS_TOPIC
from odradek.coordinator.internal_records import InternalRecord, decode_internal
from odradek.wire.records.record import Record

Layout = Callable[[Chunk, Record], bytes]

_NUMBERS: dict[str, tuple[str, Callable[[Any], str]]] = {
    "Short": (">h", str),
    "Integer": (">i", str),
    "Long": (">q", str),
    "Float": (">f", float_text),
    "Double": (">d", double_text),
}
# Which topic each of Kafka's formatters reads, and how the kinds of record that it shows begin.
_FORMATTERS = {
    "OffsetsMessageFormatter": (OFFSETS_TOPIC, "OffsetCommit"),
    "GroupMetadataMessageFormatter": (OFFSETS_TOPIC, "GroupMetadata"),
    "ConsumerGroupMessageFormatter": (OFFSETS_TOPIC, "ConsumerGroup"),
    "TransactionLogMessageFormatter": (TRANSACTIONS_TOPIC, "TransactionLog"),
    "ShareGroupMessageFormatter": (OFFSETS_TOPIC, "ShareGroup"),
    "ShareGroupStateMessageFormatter": (SHARE_STATE_TOPIC, "Share"),
}


def on_a_terminal(data: bytes) -> bytes:
    return printable(data.decode(errors="backslashreplace")).encode()


def formatter_layout(name: str) -> Layout | None:
    """The layout that a `--formatter` class stands for.

    None for the default one. Packages have changed over the years, and a shell may have eaten from a `$` on.
    """
    short = re.split(r"[.$]", name.strip("\"' "))[-1]
    if short == "DefaultMessageFormatter":
        return None
    if short in ("GroupMetadataManager", "OffsetManager"):
        short = "OffsetsMessageFormatter"
    if short not in _FORMATTERS:
        raise click.BadParameter(f"we run no Java, and know only {', '.join(_FORMATTERS)}", param_hint="--formatter")
    topic, kind = _FORMATTERS[short]
    end = -1 if prints_like_kafka() else None  # Kafka's formatters put no line feed between records

    def layout(_: Chunk, record: Record) -> bytes:
        decoded = decode_internal(topic, record.key, record.value)
        if decoded is None or not decoded.kind.startswith(kind):
            return b""
        value = decoded.value and with_named_state(decoded, decoded.value)
        return json_lines([{"key": decoded.key, "value": value}])[:end]

    return layout


def with_named_state(decoded: InternalRecord, value: dict[str, Any]) -> dict[str, Any]:
    """A record's value as Kafka's tools show it, with a transaction's state by name."""
    state = decoded.as_json().get("state")
    return value | {"data": value["data"] | {"transactionStatus": state}} if state else value


def _separator(properties: dict[str, str], name: str, default: str) -> bytes:
    r"""For Kafka's tool, \t is those two characters."""
    text = properties.pop(name, default)
    return as_typed(text if prints_like_kafka() else unescaped(text))


class Fields:
    """The parts of a record as bytes. `properties` loses those that are understood."""

    def __init__(self, properties: dict[str, str], is_terminal: bool) -> None:
        self._safe = on_a_terminal if is_terminal else bytes
        self._is_like_kafka = prints_like_kafka()
        self._null = as_typed(properties.pop("null.literal", "null"))
        self._between_headers = _separator(properties, "headers.separator", ",")
        self._key, self._value, self._header = (
            self._with_nulls(self._reader(properties.pop(f"{part}.deserializer", "ByteArray")))
            for part in ("key", "value", "headers")
        )

    def _reader(self, deserializer: str) -> Callable[[bytes], bytes]:
        kind = deserializer.rpartition(".")[2].removesuffix("Deserializer")
        if kind == "String" and self._is_like_kafka:
            return lambda data: data.decode(errors="replace").encode()
        if kind == "Bytes" and self._is_like_kafka:
            return lambda data: re.sub(rb"[^ -~]", lambda found: b"\\x%02X" % found[0][0], data)
        if kind in ("String", "ByteArray", "Bytes"):
            return self._safe
        if kind not in _NUMBERS:
            raise click.UsageError(
                f"We run no Java, and know only the deserializers for String, Bytes, {', '.join(_NUMBERS)}."
            )
        number, text = struct.Struct(_NUMBERS[kind][0]), _NUMBERS[kind][1]
        return lambda data: text(number.unpack(data)[0]).encode() if len(data) == number.size else self._safe(data)

    def _with_nulls(self, read: Callable[[bytes], bytes]) -> Callable[[bytes | None], bytes]:
        """Kafka's tool deserializes the word for a null too, so that as an Integer it is 1853189228."""
        null = read(self._null) if self._is_like_kafka else self._null
        return lambda data: null if data is None else read(data)

    def key(self, _: Chunk, record: Record) -> bytes:
        return self._key(record.key)

    def value(self, chunk: Chunk, record: Record) -> bytes:
        if not self._is_like_kafka and (decoded := decode_internal(chunk.tp.topic, record.key, record.value)):
            return json_lines([decoded.as_json()])[:-1]
        return self._value(record.value)

    def headers(self, _: Chunk, record: Record) -> bytes:
        return self._between_headers.join(
            self._safe(as_typed(name)) + b":" + self._header(value) for name, value in record.headers
        )

    def topic(self, chunk: Chunk, _: Record) -> bytes:
        return self._safe(chunk.tp.topic.encode())


def console_layout(properties: dict[str, str], fields: Fields) -> Layout:
    known: dict[str, Layout] = {
        "timestamp": lambda chunk, record: (
            b"%s:%d" % (b"LogAppendTime" if chunk.has_append_times else b"CreateTime", record.timestamp)
        ),
        "partition": lambda chunk, _: b"Partition:%d" % chunk.tp.partition,
        "offset": lambda _, record: b"Offset:%d" % record.offset,
        "delivery": lambda chunk, _: f"Delivery:{chunk.delivery_count or 'NOT_PRESENT'}".encode(),
        "epoch": lambda _, __: b"Epoch:NOT_PRESENT",  # Kafka's tool drops it before it formats a record
        "headers": lambda chunk, record: fields.headers(chunk, record) or b"NO_HEADERS",
        "key": fields.key,
        "value": fields.value,
    }
    parts = [part for name, part in known.items() if is_true(properties, f"print.{name}", name == "value")]
    between = _separator(properties, "key.separator", "\t")
    after = _separator(properties, "line.separator", "\n") * bool(parts)
    return lambda chunk, record: between.join([part(chunk, record) for part in parts]) + after


def template_layout(template: str, fields: Fields) -> Layout:
    known: dict[str, Layout] = {
        "%t": fields.topic,
        "%p": lambda chunk, _: b"%d" % chunk.tp.partition,
        "%o": lambda _, record: b"%d" % record.offset,
        "%T": lambda _, record: b"%d" % record.timestamp,
        "%d": _date,
        "%k": fields.key,
        "%v": fields.value,
        "%s": fields.value,
        "%h": fields.headers,
        "%%": lambda _, __: b"%",
    }
    parts: list[Layout | bytes] = []
    for piece in re.split(r"(%.?)", unescaped(template)):
        if piece.startswith("%") and piece not in known:
            raise click.BadParameter(f"{piece!r} is none of {' '.join(known)}", param_hint="--format")
        parts.append(known.get(piece) or as_typed(piece))
    return lambda chunk, record: b"".join([part if isinstance(part, bytes) else part(chunk, record) for part in parts])


def _date(_: Chunk, record: Record) -> bytes:
    try:
        moment = datetime(1970, 1, 1, tzinfo=UTC) + timedelta(milliseconds=record.timestamp)
    except OverflowError:
        return b"%d" % record.timestamp
    return moment.isoformat(timespec="milliseconds").replace("+00:00", "Z").encode()
