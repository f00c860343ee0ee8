"""Finds a share partition's records in the log. Kafka's counterpart is `ShareFetchUtils`."""

from functools import partial

from odradek.broker.replication.offset_lookup import EARLIEST, LATEST, look_up
from odradek.broker.replication.partition import Partition
from odradek.broker.replication.record_reader import visible_end
from odradek.broker.settings.share_table import reset_duration_ms
from odradek.coordinator.share_partition.acquiring import Demand, choose
from odradek.coordinator.share_partition.in_flight import Lock
from odradek.coordinator.share_partition.partition import SharePartition
from odradek.coordinator.share_partition.rules import Rules
from odradek.storage.log import Log
from odradek.wire.errors import ErrorCode, Refusal
from odradek.wire.messages.share_fetch import AcquiredRecords
from odradek.wire.records.batch import iter_batches
from odradek.wire.records.isolation import AbortedTransactions

Acquired = tuple[bytes, list[AcquiredRecords]]
"""Whole record batches, and the offsets in them that are the member's."""


def first_start_offset(partition: Partition, offset_reset: str, now_ms: int) -> int:
    """Where a group begins in a partition for which it has no start offset, by its `share.auto.offset.reset`."""
    if (duration_ms := reset_duration_ms(offset_reset)) is not None:
        timestamp = max(0, now_ms - duration_ms)
    else:
        timestamp = EARLIEST if offset_reset == "earliest" else LATEST
    if (found := look_up(partition, timestamp, partition.log.high_watermark, for_client=True)) is None:
        raise Refusal(ErrorCode.OFFSET_NOT_AVAILABLE)
    return found.offset


def acquire(
    state: SharePartition, log: Log, rules: Rules, demand: Demand, lock: Lock, max_bytes: int, at_least_one: bool
) -> Acquired:
    """Acquire records within the next `max_bytes` of the log. Only their batches are read, and before any is locked."""
    end = visible_end(log, rules.read_committed)
    batch_at = partial(_batch_at, log, end)
    while (offset := state.next_fetch_offset(rules)) is not None and offset < end:
        if offset < log.start_offset:
            state.follow_log_start(log.start_offset)
            break
        if (batch_first := batch_at(offset)[0]) > offset:
            state.skip(offset, batch_first - 1)
            continue
        readable = log.locate(offset, max_bytes, end, at_least_one)
        if not readable.size:
            break
        if not (chosen := choose(state.in_flight, rules, demand, offset, readable.next_offset - 1, batch_at)):
            break
        stop = batch_at(chosen[-1].last)[1] + 1
        found = log.read(offset, max_bytes, stop, at_least_one)
        if found.next_offset < stop:
            end = found.next_offset  # the read has come upon damage, and the records before it can be served
            continue
        records = found.data()
        aborted = _aborted_batches(log, records, offset, stop) if rules.read_committed else []
        acquired = state.acquire(chosen, lock, aborted)
        return _batches_around(acquired, records) if aborted else records, acquired
    return b"", []


def _batch_at(log: Log, end: int, offset: int) -> tuple[int, int]:
    """The offsets of the first batch that ends at or after `offset`, or `end` twice if there is none before that."""
    found = log.locate(offset, 0, end)
    if found.segment is None:
        return end, end
    with log.directory.io():
        span = next(found.segment.spans(found.position))
    return span.base_offset, span.last_offset


def _batches_around(acquired: list[AcquiredRecords], records: bytes) -> bytes:
    """Leave out the batches before the first acquired record and after the last."""
    first, last = (acquired[0].first_offset, acquired[-1].last_offset) if acquired else (0, -1)
    return b"".join(
        batch for header, batch in iter_batches(records) if header.last_offset >= first and header.base_offset <= last
    )


def _aborted_batches(log: Log, records: bytes, offset: int, stop: int) -> list[tuple[int, int]]:
    """The offsets of the aborted records. Markers are not among them: a client acknowledges those as gaps."""
    if not (found := log.aborted_between(offset, stop)):
        return []
    aborted = AbortedTransactions((one.producer_id, one.first_offset) for one in found)
    return [
        (header.base_offset, header.last_offset)
        for header, _ in iter_batches(records)
        if aborted.hide(header) and not header.is_control
    ]
