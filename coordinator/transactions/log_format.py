"""The records of `__transaction_state`, in Kafka's format. Key and value each begin with a 16-bit version."""

from functools import lru_cache
from typing import Annotated

from odradek.coordinator.transactions.states import State
from odradek.coordinator.transactions.transaction import NO_EPOCH, NO_PRODUCER_ID, IdExpired, Transaction, by_topic
from odradek.wire import codec
from odradek.wire.declaration import Int8, Int16, Int32, Int64, Since, Struct, Tag, schema

_KEY_VERSION = 0
_VALUE_VERSION = 1
_KEYS_KEPT = 128  # an id may take 32 KB


@schema()
class TransactionLogKey(Struct, kw_only=True):
    transactional_id: str = ""


class PartitionsSchema(Struct, kw_only=True):
    topic: str = ""
    partition_ids: list[Int32] = []


@schema(flexible_since=1)
class TransactionLogValue(Struct, kw_only=True):
    producer_id: Int64 = 0
    previous_producer_id: Annotated[Int64, Since(1), Tag(0)] = -1
    next_producer_id: Annotated[Int64, Since(1), Tag(1)] = -1
    producer_epoch: Int16 = 0
    next_producer_epoch: Annotated[Int16, Since(1), Tag(3)] = -1
    transaction_timeout_ms: Int32 = 0
    transaction_status: Int8 = 0
    transaction_partitions: list[PartitionsSchema] | None = []
    transaction_last_update_timestamp_ms: Int64 = 0
    transaction_start_timestamp_ms: Int64 = 0
    client_transaction_version: Annotated[Int16, Since(1), Tag(2)] = 0


def encode(record: Transaction | IdExpired, *, has_tags: bool = True) -> tuple[bytes, bytes | None]:
    """Encode a record. Without `has_tags` it gets version 0, unless that would lose what a tagged field says."""
    key = _encode_key(record.id)
    if isinstance(record, IdExpired):
        return key, None
    topics = [PartitionsSchema(topic=name, partition_ids=ids) for name, ids in by_topic(record.partitions).items()]
    value = TransactionLogValue(
        producer_id=record.producer_id,
        previous_producer_id=record.previous_producer_id,
        next_producer_id=record.next_producer_id,
        producer_epoch=record.epoch,
        next_producer_epoch=NO_EPOCH if record.next_producer_id == NO_PRODUCER_ID else 0,
        transaction_timeout_ms=record.timeout_ms,
        transaction_status=record.state,
        transaction_partitions=None if record.state is State.EMPTY else topics,
        transaction_last_update_timestamp_ms=record.updated_ms,
        transaction_start_timestamp_ms=record.started_ms,
        client_transaction_version=record.version,
    )
    needs_tags = record.version or (record.previous_producer_id, record.next_producer_id) != (NO_PRODUCER_ID,) * 2
    return key, _versioned(value, _VALUE_VERSION if has_tags or needs_tags else 0)


def decode(key: bytes, value: bytes | None) -> Transaction | IdExpired | None:
    """Decode a record. Returns None for a kind that only a later release knows (KIP-915)."""
    if int.from_bytes(key[:2]) != _KEY_VERSION:
        return None
    transactional_id = codec.decode(TransactionLogKey, _KEY_VERSION, key[2:]).transactional_id
    if value is None:
        return IdExpired(transactional_id)
    version = int.from_bytes(value[:2])
    if version > _VALUE_VERSION:
        return None
    stored = codec.decode(TransactionLogValue, version, value[2:])
    topics = stored.transaction_partitions or []
    return Transaction(
        id=transactional_id,
        producer_id=stored.producer_id,
        previous_producer_id=stored.previous_producer_id,
        next_producer_id=stored.next_producer_id,
        epoch=stored.producer_epoch,
        timeout_ms=stored.transaction_timeout_ms,
        state=State(stored.transaction_status),
        partitions=frozenset((topic.topic, index) for topic in topics for index in topic.partition_ids),
        updated_ms=stored.transaction_last_update_timestamp_ms,
        started_ms=stored.transaction_start_timestamp_ms,
        version=stored.client_transaction_version,
    )


@lru_cache(_KEYS_KEPT)
def _encode_key(transactional_id: str) -> bytes:
    return _versioned(TransactionLogKey(transactional_id=transactional_id), _KEY_VERSION)


def _versioned(struct: Struct, version: int) -> bytes:
    return version.to_bytes(2) + codec.encode(struct, version)
