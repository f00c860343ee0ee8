"""The rule that an idempotent producer leaves out no sequence number.

It goes by what the producer sent, not by OUT_OF_ORDER_SEQUENCE_NUMBER: an innocent batch gets that answer whenever the
one before it was refused.
"""

from typing import NamedTuple

from odradek.testkit.findings import kinds
from odradek.testkit.findings.ledger import Ledger, Recent, short
from odradek.testkit.findings.traffic import ClientConnection, first_batch, topic_of
from odradek.wire.messages.produce import ProduceRequest
from odradek.wire.records.batch import NO_TIMESTAMP, BatchHeader

_SEQUENCES = 2**31


class _Sent(NamedTuple):
    epoch: int
    next_sequence: int
    on: ClientConnection


class Sequences:
    def __init__(self, ledger: Ledger) -> None:
        self._ledger = ledger
        self._sent: Recent[tuple[int, str, int], _Sent] = Recent()

    def asked(self, connection: ClientConnection, request: ProduceRequest) -> None:
        for topic in request.topic_data:
            for data in topic.partition_data:
                batch = first_batch(data.records)
                if batch is None:
                    continue
                if batch.max_timestamp == NO_TIMESTAMP and batch.base_timestamp >= 0:
                    message = "sent a batch without its greatest timestamp"
                    self._ledger.add(kinds.UNSET_MAX_TIMESTAMP, connection.client_id, "", message)
                if batch.producer_id >= 0 and batch.base_sequence >= 0:
                    self._follow(connection, batch, short(topic_of(topic)), data.index)

    def _follow(self, connection: ClientConnection, batch: BatchHeader, topic: str, index: int) -> None:
        key = (batch.producer_id, topic, index)
        next_sequence = (batch.last_sequence + 1) % _SEQUENCES
        if last := self._sent.get(key):
            if batch.producer_epoch < last.epoch:
                return
            due = last.next_sequence if batch.producer_epoch == last.epoch else 0
            if _is_after(batch.base_sequence, due) and _nothing_was_lost(last.on, connection):
                message = (
                    f"sent sequence {batch.base_sequence} to partition {index} of {topic!r} where {due} was due, "
                    f"as producer {batch.producer_id} with epoch {batch.producer_epoch}"
                )
                self._ledger.add(kinds.SEQUENCE_GAP, connection.client_id, f"{topic}-{index}", message)
            if _is_after(due, next_sequence):  # a retry
                next_sequence = due
        self._sent.put(key, _Sent(batch.producer_epoch, next_sequence, connection))


def _is_after(sequence: int, other: int) -> bool:
    return 0 < (sequence - other) % _SEQUENCES < _SEQUENCES // 2


def _nothing_was_lost(before: ClientConnection, now: ClientConnection) -> bool:
    """Whether every batch sent must have arrived.

    Batches may have been on their way to a former leader, or on a connection that the broker cut.
    """
    return before is now or (before.broker == now.broker and before.closed_by != "broker")
