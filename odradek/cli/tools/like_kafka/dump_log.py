"""What kafka-dump-log.sh prints."""

from base64 import b64decode
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path
from typing import Any, NamedTuple

import msgspec

from odradek.cli.tools.log_files import Batch, Entry, base_offset_of, batch_fields, kind_of, labelled
from odradek.cli.tools.record_text import with_named_state
from odradek.coordinator.groups.embedded import CONSUMER_PROTOCOL_TYPE
from odradek.coordinator.internal_records import decode_internal, stored_fields
from odradek.storage.producers import SEQUENCES
from odradek.storage.segment_files import LOG, OFFSET_INDEX, TIME_INDEX
from odradek.storage.snapshots import SNAPSHOT
from odradek.wire.codec import decode
from odradek.wire.errors import MalformedMessage
from odradek.wire.messages.consumer_protocol import ConsumerProtocolAssignment, ConsumerProtocolSubscription
from odradek.wire.records.batch import CorruptBatch
from odradek.wire.records.control import read_marker
from odradek.wire.records.record import Record


class Wanted(NamedTuple):
    records: bool
    metadata: bool
    data: bool
    decoded_as: str | None
    index_entries: bool
    sanity_check: bool


def opening_lines(path: Path, wanted: Wanted, is_sound: bool) -> Iterator[str]:
    kind, base = kind_of(path), base_offset_of(path) or 0
    if kind == LOG:
        yield f"Log starting offset: {base}"
    elif kind in (OFFSET_INDEX, TIME_INDEX):
        content = path.read_bytes()
        if not content and kind == OFFSET_INDEX:
            yield f"{path} is empty."
        elif wanted.sanity_check:
            yield from [f"{path} passed sanity check."] * is_sound
        elif (
            wanted.index_entries and content and not content.strip(b"\0")
        ):  # the padding of a live index counts as one entry
            yield f"offset: {base} position: 0" if kind == OFFSET_INDEX else f"timestamp: 0 offset: {base}"


def entry_lines(path: Path, entry: Entry, wanted: Wanted) -> Iterator[str]:
    if kind_of(path) == SNAPSHOT:
        fields = {name: entry.fields[name] for name in ("producer_id", "producer_epoch", "coordinator_epoch")}
        fields["current_txn_first_offset"] = _optional(entry.fields["current_txn_first_offset"])
        for one in entry.batches:
            sequences = {"first_sequence": one.first_sequence, "last_sequence": one.last_sequence}
            offsets = {"last_offset": one.last_offset, "offset_delta": one.last_offset - one.base_offset}
            yield labelled(
                fields | {"last_timestamp": one.timestamp} | sequences | offsets | {"timestamp": one.timestamp}
            )
        if not entry.batches:
            yield labelled(fields | {"last_timestamp": entry.fields["last_timestamp"]})
    elif kind_of(path) not in (OFFSET_INDEX, TIME_INDEX) or (wanted.index_entries and not wanted.sanity_check):
        yield labelled(entry.fields)


def batch_lines(batch: Batch, wanted: Wanted) -> Iterator[str]:
    yield labelled(batch_fields(batch) | {"delete_horizon_ms": _optional(batch.header.delete_horizon_ms)})
    for record in batch.records if wanted.records else ():
        fields = _metadata(batch, record) if wanted.metadata else {}
        if wanted.data and not batch.header.is_control:
            fields |= _contents(record, wanted.decoded_as)
        yield f"| {labelled(fields)}" if fields else ""


def _optional(number: int | None) -> str:
    return "OptionalLong.empty" if number is None else f"OptionalLong[{number}]"


def _metadata(batch: Batch, record: Record) -> dict[str, Any]:
    header = batch.header
    sequence = (header.base_sequence + record.offset - header.base_offset) % SEQUENCES
    fields: dict[str, Any] = {
        "offset": record.offset,
        batch.time_field: record.timestamp,
        "key_size": -1 if record.key is None else len(record.key),
        "value_size": -1 if record.value is None else len(record.value),
        "sequence": sequence if header.base_sequence >= 0 else -1,
        "header_keys": f"[{','.join(name for name, _ in record.headers)}]",
    }
    with suppress(CorruptBatch):
        if header.is_control and (marker := read_marker(batch.data)):
            fields["end_txn_marker"] = "COMMIT" if marker.commit else "ABORT"
            fields["coordinator_epoch"] = marker.coordinator_epoch
    return fields


def _contents(record: Record, topic: str | None) -> dict[str, Any]:
    if topic is None:
        parts = {"key": record.key, "payload": record.value}
        return {name: data.decode(errors="replace") for name, data in parts.items() if data is not None}
    if (decoded := decode_internal(topic, record.key, record.value)) is None:
        kind = int.from_bytes((record.key or b"")[:2], signed=True)
        return {"key": f"Unknown record type {kind} at offset {record.offset}, skipping."}
    key = msgspec.json.encode(decoded.key | {"type": str(decoded.key["type"])})
    if decoded.value is None:
        return {"key": key, "payload": "<DELETE>"}
    data = with_named_state(decoded, decoded.value)["data"]
    for member in data.get("members", ()) if data.get("protocolType") == CONSUMER_PROTOCOL_TYPE else ():
        for name, kind_of_part in (
            ("subscription", ConsumerProtocolSubscription),
            ("assignment", ConsumerProtocolAssignment),
        ):
            part = b64decode(member[name])
            with suppress(MalformedMessage):
                version = int.from_bytes(part[:2])
                member[name] = stored_fields(decode(kind_of_part, version, part[2:]), version)
    return {"key": key, "payload": msgspec.json.encode({"version": str(decoded.value["version"]), "data": data})}
