"""Finds a share partition's records in the log. Kafka's counterpart is `ShareFetchUtils`."""

from typing import NamedTuple

from odradek.broker.replication.record_reader import visible_end
from odradek.coordinator.share_partition.acquiring import Demand, choose
from odradek.coordinator.share_partition.in_flight import Lock
from odradek.coordinator.share_partition.partition import SharePartition
from odradek.coordinator.share_partition.rules import Rules
from odradek.storage.log import Log
from odradek.storage.segment import Segment, Span
from odradek.storage.segments import LogSlice
from odradek.wire.messages.share_fetch import AcquiredRecords
from odradek.wire.records.batch import iter_batches
from odradek.wire.records.isolation import AbortedTransactions

Acquired = tuple[bytes, list[AcquiredRecords]]
"""Whole record batches, and the offsets in them that are the member's."""


class Room(NamedTuple):
    """What a reply has left for one partition's records."""

    max_bytes: int
    at_least_one: bool
    """Whether the first batch comes whole whatever its size (KIP-74)."""


def acquire(state: SharePartition, log: Log, rules: Rules, demand: Demand, lock: Lock, room: Room) -> Acquired:
    """Acquire as many records as fit. Only their batches are read, and before any is locked."""
    end = visible_end(log, rules.read_committed)
    while (offset := state.next_fetch_offset(rules)) is not None and offset < end:
        if offset < log.start_offset:
            state.follow_log_start(log.start_offset)
            break
        batches = _Batches(log, offset, end)
        if batches.first_offset > offset:
            state.skip(offset, batches.first_offset - 1)
            continue
        if not (chosen := choose(state.in_flight, rules, demand, offset, batches.end - 1, batches.at)):
            break
        found = batches.through(last := chosen[-1].last, room)
        if found.next_offset > last:
            found = log.read(offset, found.size, found.next_offset, room.at_least_one, found)
        if found.next_offset <= last:
            end = found.next_offset  # the rest does not fit, or is damaged, so choose again
            continue
        aborted = _aborted_batches(log, offset, found) if rules.read_committed else []
        acquired = state.acquire(chosen, lock, aborted)
        return _batches_around(acquired, found.data()) if aborted else found.data(), acquired
    return b"", []


class _Batches:
    """Where the record batches from an offset on lie, as far as one read can go. Each is looked up only once."""

    def __init__(self, log: Log, offset: int, end: int) -> None:
        self._log = log
        self._offset = offset
        self._visible_end = self.first_offset = self.end = end
        first = log.locate(offset, 0, end)
        self._segment = segment = first.segment
        if segment is not None:
            self._first = self._latest = self._span(segment, first.position)
            self.first_offset = self._first.base_offset
            self.end = min(end, log.segments.upper_bound(log.segments.number_of(segment.base_offset)))
            if segment.check.holes:
                self.end = log.locate(offset, segment.size, end).next_offset

    def at(self, offset: int) -> tuple[int, int]:
        """The offsets of the first batch that ends at or after `offset`, or `end` twice if there is none."""
        span = self._find(offset)
        return (span.base_offset, span.last_offset) if span else (self.end, self.end)

    def through(self, offset: int, room: Room) -> LogSlice:
        """The batches up to the one with `offset`, or as many of them as fit."""
        start = self._first.position
        if (last := self._find(offset)) and (size := last.position + last.size - start) <= room.max_bytes:
            return LogSlice(self._segment, start, size, last.last_offset + 1)
        end = last.last_offset + 1 if last else self.end
        return self._log.locate(self._offset, room.max_bytes, end, room.at_least_one)

    def _find(self, offset: int) -> Span | None:
        if not self._latest.base_offset <= offset <= self._latest.last_offset:
            found = self._log.locate(offset, 0, self._visible_end)
            if found.segment is None or found.segment is not self._segment:
                return None
            self._latest = self._span(found.segment, found.position)
        return self._latest

    def _span(self, segment: Segment, position: int) -> Span:
        with self._log.directory.io():
            return next(segment.spans(position))


def _batches_around(acquired: list[AcquiredRecords], records: bytes) -> bytes:
    """Leave out the batches before the first acquired record and after the last."""
    first, last = (acquired[0].first_offset, acquired[-1].last_offset) if acquired else (0, -1)
    return b"".join(
        batch for header, batch in iter_batches(records) if header.last_offset >= first and header.base_offset <= last
    )


def _aborted_batches(log: Log, offset: int, found: LogSlice) -> list[tuple[int, int]]:
    """The offsets of the aborted records. Markers are not among them: a client acknowledges those as gaps."""
    if not (transactions := log.aborted_between(offset, found.next_offset)):
        return []
    aborted = AbortedTransactions((one.producer_id, one.first_offset) for one in transactions)
    return [
        (header.base_offset, header.last_offset)
        for header, _ in iter_batches(found.data())
        if aborted.hide(header) and not header.is_control
    ]
