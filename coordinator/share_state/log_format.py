"""The records of `__share_group_state`, in Kafka's format. A key starts with its type, and a value with its version.

A snapshot has a share-partition's whole state, and each update after it has what one write changed.
"""

from __future__ import annotations

from typing import Annotated

from odradek.coordinator.groups.records import Entry, RecordType
from odradek.wire.codec import decode, encode
from odradek.wire.declaration import Int32, Int64, Struct, Tag, Uuid, schema
from odradek.wire.messages.write_share_group_state import StateBatch
from odradek.wire.uuids import ZERO_UUID


@schema()
class ShareSnapshotKey(Struct, kw_only=True):
    group_id: str = ""
    topic_id: Uuid = ZERO_UUID
    partition: Int32 = 0


@schema(flexible_since=0)
class ShareSnapshotValue(Struct, kw_only=True):
    snapshot_epoch: Int32 = 0
    state_epoch: Int32 = 0
    leader_epoch: Int32 = 0
    start_offset: Int64 = 0
    delivery_complete_count: Annotated[Int32, Tag(0)] = -1
    create_timestamp: Int64 = 0
    write_timestamp: Int64 = 0
    state_batches: list[StateBatch] = []


@schema()
class ShareUpdateKey(Struct, kw_only=True):
    group_id: str = ""
    topic_id: Uuid = ZERO_UUID
    partition: Int32 = 0


@schema(flexible_since=0)
class ShareUpdateValue(Struct, kw_only=True):
    snapshot_epoch: Int32 = 0
    leader_epoch: Int32 = 0
    start_offset: Int64 = 0
    delivery_complete_count: Annotated[Int32, Tag(0)] = -1
    state_batches: list[StateBatch] = []


_TYPES = (RecordType(0, ShareSnapshotKey, ShareSnapshotValue), RecordType(1, ShareUpdateKey, ShareUpdateValue))
_BY_KEY = {kind.key: kind for kind in _TYPES}
_BY_NUMBER = {kind.number: kind for kind in _TYPES}


def encode_entry(entry: Entry) -> tuple[bytes, bytes | None]:
    kind = _BY_KEY[type(entry.key)]
    value = None if entry.value is None else kind.version.to_bytes(2) + encode(entry.value, kind.version)
    return kind.number.to_bytes(2) + encode(entry.key, 0), value


def decode_entry(key: bytes, value: bytes | None) -> Entry | None:
    """Decode a record. Returns None for a type that a later release has added."""
    if (kind := _BY_NUMBER.get(int.from_bytes(key[:2]))) is None:
        return None
    decoded = None if value is None else decode(kind.value, int.from_bytes(value[:2]), value[2:])
    return Entry(decode(kind.key, 0, key[2:]), decoded)
