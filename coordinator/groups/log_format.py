"""The records of `__consumer_offsets` as bytes. A key starts with the number of its kind, a value with its version."""

import struct
from typing import Any

import msgspec

import odradek.coordinator.groups.consumer.records as consumer
from odradek.coordinator.groups.classic.records import GroupMetadataKey, GroupMetadataValue
from odradek.coordinator.offsets import shortcut
from odradek.coordinator.offsets.records import NO_EXPIRY, OffsetCommitKey, OffsetCommitValue
from odradek.wire.codec import decode, encode
from odradek.wire.declaration import Struct
from odradek.wire.errors import ErrorCode, Refusal, UnencodableMessage


class Entry(msgspec.Struct, frozen=True, gc=False):
    key: Any
    value: Any  # None is a tombstone


class _Kind(msgspec.Struct, frozen=True):
    number: int
    key: type[Struct]
    value: type[Struct]
    version: int  # the one that Kafka 4.4 writes


_KINDS = (
    _Kind(0, OffsetCommitKey, OffsetCommitValue, 0),  # only read: the same key under its oldest number
    _Kind(1, OffsetCommitKey, OffsetCommitValue, 4),
    _Kind(2, GroupMetadataKey, GroupMetadataValue, 3),
    _Kind(3, consumer.ConsumerGroupMetadataKey, consumer.ConsumerGroupMetadataValue, 0),
    _Kind(5, consumer.ConsumerGroupMemberMetadataKey, consumer.ConsumerGroupMemberMetadataValue, 0),
    _Kind(6, consumer.ConsumerGroupTargetAssignmentMetadataKey, consumer.ConsumerGroupTargetAssignmentMetadataValue, 0),
    _Kind(7, consumer.ConsumerGroupTargetAssignmentMemberKey, consumer.ConsumerGroupTargetAssignmentMemberValue, 0),
    _Kind(8, consumer.ConsumerGroupCurrentMemberAssignmentKey, consumer.ConsumerGroupCurrentMemberAssignmentValue, 0),
    _Kind(16, consumer.ConsumerGroupRegularExpressionKey, consumer.ConsumerGroupRegularExpressionValue, 0),
)
_BY_NUMBER = {kind.number: kind for kind in _KINDS}
_BY_KEY = {kind.key: kind for kind in _KINDS}


def encode_entry(entry: Entry) -> tuple[bytes, bytes | None]:
    try:
        if isinstance(entry.key, OffsetCommitKey):
            value = None if entry.value is None else shortcut.encode_value(entry.value)
            if value or entry.value is None:
                return shortcut.encode_key(entry.key), value
        return _encode(entry)
    except (UnencodableMessage, struct.error) as error:
        raise Refusal(ErrorCode.INVALID_REQUEST, str(error)) from None


def _encode(entry: Entry) -> tuple[bytes, bytes | None]:
    kind = _BY_KEY[type(entry.key)]
    key = kind.number.to_bytes(2) + encode(entry.key, 0)
    if entry.value is None:
        return key, None
    has_own_expiry = isinstance(entry.value, OffsetCommitValue) and entry.value.expire_timestamp != NO_EXPIRY
    version = 1 if has_own_expiry else kind.version
    return key, version.to_bytes(2) + encode(entry.value, version)


def decode_entry(key: bytes, value: bytes | None) -> Entry | None:
    """None for a kind that we don't keep, such as those of share groups in a log that Kafka wrote."""
    if offset_key := shortcut.decode_key(key):
        offset = None if value is None else shortcut.decode_value(value)
        if offset or value is None:
            return Entry(offset_key, offset)
    kind = _BY_NUMBER.get(int.from_bytes(key[:2]))
    if kind is None:
        return None
    decoded = None if value is None else decode(kind.value, int.from_bytes(value[:2]), value[2:])
    return Entry(decode(kind.key, 0, key[2:]), decoded)
