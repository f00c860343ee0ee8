"""A record as text: in the layout of Kafka's console consumer, or in one like kcat's."""

import re
import struct
from collections.abc import Callable
from datetime import UTC, datetime, timedelta

import click

from odradek.cli.logs import printable
from odradek.cli.tools.flags import as_typed, is_true, unescaped
from odradek.cli.tools.terminal import json_lines
from odradek.client.topic_partition import TopicPartition
from odradek.coordinator.coordinators import OFFSETS_TOPIC, TRANSACTIONS_TOPIC
from odradek.coordinator.internal_records import decode_internal
from odradek.wire.records.record import Record

Layout = Callable[[TopicPartition, Record], bytes]

_NUMBERS = {"Short": ">h", "Integer": ">i", "Long": ">q", "Float": ">f", "Double": ">d"}
# Which topic each of Kafka's formatters reads, and how the kinds of record that it shows begin.
_FORMATTERS = {
    "OffsetsMessageFormatter": (OFFSETS_TOPIC, "OffsetCommit"),
    "GroupMetadataMessageFormatter": (OFFSETS_TOPIC, "GroupMetadata"),
    "ConsumerGroupMessageFormatter": (OFFSETS_TOPIC, "ConsumerGroup"),
    "TransactionLogMessageFormatter": (TRANSACTIONS_TOPIC, "TransactionLog"),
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

    def layout(_: TopicPartition, record: Record) -> bytes:
        decoded = decode_internal(topic, record.key, record.value)
        is_shown = decoded is not None and decoded.kind.startswith(kind)
        return json_lines([{"key": decoded.key, "value": decoded.value}]) if decoded and is_shown else b""

    return layout


class Fields:
    """The parts of a record as bytes. `properties` loses those that are understood."""

    def __init__(self, properties: dict[str, str], is_terminal: bool) -> None:
        self._safe = on_a_terminal if is_terminal else bytes
        self._null = as_typed(properties.pop("null.literal", "null"))
        self._between_headers = as_typed(unescaped(properties.pop("headers.separator", ",")))
        self._key, self._value = (
            self._reader(properties.pop(f"{part}.deserializer", "String")) for part in ("key", "value")
        )

    def _reader(self, deserializer: str) -> Callable[[bytes], bytes]:
        kind = deserializer.rpartition(".")[2].removesuffix("Deserializer")
        if kind in ("String", "ByteArray", "Bytes"):
            return self._safe
        if kind not in _NUMBERS:
            raise click.UsageError(
                f"We run no Java, and know only the deserializers for String, {', '.join(_NUMBERS)}."
            )
        number = struct.Struct(_NUMBERS[kind])
        return lambda data: str(number.unpack(data)[0]).encode() if len(data) == number.size else self._safe(data)

    def key(self, _: TopicPartition, record: Record) -> bytes:
        return self._null if record.key is None else self._key(record.key)

    def value(self, tp: TopicPartition, record: Record) -> bytes:
        if decoded := decode_internal(tp.topic, record.key, record.value):
            return json_lines([decoded.as_json()])[:-1]
        return self._null if record.value is None else self._value(record.value)

    def headers(self, _: TopicPartition, record: Record) -> bytes:
        return self._between_headers.join(
            self._safe(as_typed(name) + b":" + (self._null if value is None else value))
            for name, value in record.headers
        )

    def topic(self, tp: TopicPartition, _: Record) -> bytes:
        return self._safe(tp.topic.encode())


def console_layout(properties: dict[str, str], fields: Fields) -> Layout:
    known: dict[str, Layout] = {
        "timestamp": lambda _, record: b"Timestamp:%d" % record.timestamp,
        "partition": lambda tp, _: b"Partition:%d" % tp.partition,
        "offset": lambda _, record: b"Offset:%d" % record.offset,
        "headers": lambda tp, record: fields.headers(tp, record) or b"NO_HEADERS",
        "key": fields.key,
        "value": fields.value,
    }
    parts = [part for name, part in known.items() if is_true(properties, f"print.{name}", name == "value")]
    between = as_typed(unescaped(properties.pop("key.separator", "\t")))
    after = as_typed(unescaped(properties.pop("line.separator", "\n")))
    return lambda tp, record: between.join([part(tp, record) for part in parts]) + after


def template_layout(template: str, fields: Fields) -> Layout:
    known: dict[str, Layout] = {
        "%t": fields.topic,
        "%p": lambda tp, _: b"%d" % tp.partition,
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
    return lambda tp, record: b"".join([part if isinstance(part, bytes) else part(tp, record) for part in parts])


def _date(_: TopicPartition, record: Record) -> bytes:
    try:
        moment = datetime(1970, 1, 1, tzinfo=UTC) + timedelta(milliseconds=record.timestamp)
    except OverflowError:
        return b"%d" % record.timestamp
    return moment.isoformat(timespec="milliseconds").replace("+00:00", "Z").encode()
