"""The records of the internal topics as plain data, in the JSON that Kafka's formatters print."""

from base64 import b64encode
from collections.abc import Callable
from typing import Any, NamedTuple

from odradek.coordinator.coordinators import OFFSETS_TOPIC, SHARE_STATE_TOPIC, TRANSACTIONS_TOPIC
from odradek.coordinator.groups.log_format import decode_entry
from odradek.coordinator.groups.records import Entry
from odradek.coordinator.share_state import log_format as share_log_format
from odradek.coordinator.transactions.log_format import TransactionLogKey, TransactionLogValue
from odradek.coordinator.transactions.states import State
from odradek.wire.codec import decode
from odradek.wire.declaration import Struct
from odradek.wire.errors import MalformedMessage
from odradek.wire.fields import ArrayOf, WireType, declared_fields
from odradek.wire.uuids import uuid_text

_STATES = {state.value: state.label for state in State}


class InternalRecord(NamedTuple):
    kind: str  # such as OffsetCommit, GroupMetadata, ConsumerGroupMemberMetadata or TransactionLog
    key: dict[str, Any]  # type and data
    value: dict[str, Any] | None  # version and data; None is a tombstone

    def as_json(self) -> dict[str, Any]:
        """Return the record with names for what Kafka leaves as numbers: its kind, and a transaction's state."""
        named: dict[str, Any] = {"kind": self.kind}
        if self.value and "transactionStatus" in self.value["data"]:
            named["state"] = _STATES.get(self.value["data"]["transactionStatus"])
        return named | {"key": self.key, "value": self.value}


def _decode_transaction(key: bytes, value: bytes | None) -> Entry | None:
    if int.from_bytes(key[:2]) != 0:
        return None
    content = None if value is None else decode(TransactionLogValue, int.from_bytes(value[:2]), value[2:])
    return Entry(decode(TransactionLogKey, 0, key[2:]), content)


# Not a column of `COORDINATORS`, as the state machines import that table.
DECODERS: dict[str, Callable[[bytes, bytes | None], Entry | None]] = {
    OFFSETS_TOPIC: decode_entry,
    TRANSACTIONS_TOPIC: _decode_transaction,
    SHARE_STATE_TOPIC: share_log_format.decode_entry,
}


def decode_internal(topic: str, key: bytes | None, value: bytes | None) -> InternalRecord | None:
    """Decode a record of a coordinator's topic. Returns None for other topics, unknown kinds and damage."""
    try:
        entry = DECODERS[topic](key, value) if key and topic in DECODERS else None
    except MalformedMessage:
        return None
    if key is None or entry is None:
        return None
    version = int.from_bytes((value or b"")[:2])
    return InternalRecord(
        type(entry.key).__name__.removesuffix("Key"),
        {"type": int.from_bytes(key[:2]), "data": stored_fields(entry.key, 0)},
        None if entry.value is None else {"version": version, "data": stored_fields(entry.value, version)},
    )


def camel_case(name: str) -> str:
    first, *rest = name.split("_")
    return first + "".join(map(str.title, rest))


def stored_fields(struct: Struct, version: int) -> dict[str, Any]:
    """Return the fields that were stored. A tagged field at its default was not."""
    return {
        camel_case(field.name): _plain(getattr(struct, field.name), field.type, version)
        for field in declared_fields(type(struct))
        if field.exists_in(version) and (field.tag is None or getattr(struct, field.name) != field.default)
    }


def _plain(value: Any, wire_type: WireType, version: int) -> Any:
    if isinstance(value, Struct):
        return stored_fields(value, version)
    if isinstance(value, list) and isinstance(wire_type, ArrayOf):
        return [_plain(element, wire_type.element, version) for element in value]
    if isinstance(value, bytes):
        return b64encode(value).decode() if wire_type == "bytes" else uuid_text(value)
    return value
