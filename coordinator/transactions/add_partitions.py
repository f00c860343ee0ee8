"""AddPartitionsToTxn: a partition is added before it is written to, so that it is sure to get a marker."""

from collections.abc import Collection

from msgspec.structs import replace

from odradek.coordinator.outcome import Now, Outcome, Producer
from odradek.coordinator.transactions.states import State
from odradek.coordinator.transactions.transaction import LAST_EPOCH, TopicPartition, Transaction, change
from odradek.wire.errors import ErrorCode, Refusal


def add_partitions(
    current: Transaction | None, producer: Producer, partitions: Collection[TopicPartition], version: int, now: Now
) -> Outcome[None]:
    """Add partitions to the transaction. The first partition begins the transaction and starts its timeout."""
    # Before the id is checked: the producer may hold the next one already, which counts only after the markers.
    if current is not None and current.state.is_ending:
        raise Refusal(ErrorCode.CONCURRENT_TRANSACTIONS)
    current = _held_by(current, producer)
    is_open = current.state is State.ONGOING
    if is_open and current.partitions.issuperset(partitions):
        return Outcome(None)
    new = replace(
        current,
        state=State.ONGOING,
        partitions=current.partitions.union(partitions),
        started_ms=current.started_ms if is_open else now.ms,
        updated_ms=now.ms,
        version=version,
    )
    return change(current, new, None)


def partitions_in_transaction(current: Transaction | None, producer: Producer) -> frozenset[TopicPartition]:
    """Return where this producer may write. A leader asks, as a write elsewhere would never get a marker (KIP-890)."""
    current = _held_by(current, producer)
    if current.state.is_ending:
        raise Refusal(ErrorCode.CONCURRENT_TRANSACTIONS)
    return current.partitions


def _held_by(current: Transaction | None, producer: Producer) -> Transaction:
    if current is None or current.producer_id != producer.producer_id:
        raise Refusal(ErrorCode.INVALID_PRODUCER_ID_MAPPING)
    if current.epoch != producer.producer_epoch or current.epoch == LAST_EPOCH:
        raise Refusal(ErrorCode.PRODUCER_FENCED)
    return current
