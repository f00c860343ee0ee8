"""Encodes and decodes the records of `__consumer_offsets`.

A key starts with the number of its type, and a value with its version. Kafka's counterpart is
`GroupCoordinatorRecordSerde`.
"""

import struct

from odradek.coordinator.groups.all_types import GROUP_TYPES
from odradek.coordinator.groups.group_type import GroupTypes
from odradek.coordinator.groups.records import Entry, RecordType
from odradek.coordinator.offsets import shortcut
from odradek.coordinator.offsets.records import OffsetCommitKey, OffsetCommitValue, OffsetsCommitted
from odradek.wire.codec import decode, encode
from odradek.wire.errors import ErrorCode, Refusal, UnencodableMessage

_OFFSET_COMMIT = RecordType(1, OffsetCommitKey, OffsetCommitValue, version=4)
_OFFSET_COMMIT_NUMBERS = (0, 1)  # the older is only read


def encode_record(
    record: Entry | OffsetsCommitted, types: GroupTypes = GROUP_TYPES
) -> list[tuple[bytes, bytes | None]]:
    try:
        if isinstance(record, OffsetsCommitted):
            return shortcut.encode_offsets(record)
        if isinstance(record.key, OffsetCommitKey):
            assert record.value is None, "an offset with a value belongs in an OffsetsCommitted"
            return [(shortcut.encode_key(record.key), None)]
        kind = types.record_by_key[type(record.key)]
        value = None if record.value is None else kind.version.to_bytes(2) + encode(record.value, kind.version)
        return [(kind.number.to_bytes(2) + encode(record.key, 0), value)]
    except (UnencodableMessage, struct.error) as error:
        raise Refusal(ErrorCode.INVALID_REQUEST, str(error)) from None


def decode_record(key: bytes, value: bytes | None, types: GroupTypes = GROUP_TYPES) -> Entry | OffsetsCommitted | None:
    """Decode a record into the form that a shard replays."""
    if value is not None and (offsets := shortcut.decode_offset(key, value)):
        return offsets
    entry = decode_entry(key, value, types)
    if entry is not None and entry.value is not None and isinstance(entry.key, OffsetCommitKey):
        return OffsetsCommitted(entry.key.group, entry.key.topic, [entry.key.partition], [entry.value])
    return entry


def decode_entry(key: bytes, value: bytes | None, types: GroupTypes = GROUP_TYPES) -> Entry | None:
    """Decode a record. Returns None for a type that is not in the table, such as a later release's."""
    number = int.from_bytes(key[:2])
    kind = _OFFSET_COMMIT if number in _OFFSET_COMMIT_NUMBERS else types.record_by_number.get(number)
    if kind is None:
        return None
    decoded = None if value is None else decode(kind.value, int.from_bytes(value[:2]), value[2:])
    return Entry(decode(kind.key, 0, key[2:]), decoded)
