"""The state machine of one share partition. Kafka's counterpart is `SharePartition`.

Acquiring is soft state, and takes effect at once. Every way out of ACQUIRED takes two steps: a method marks runs with
their `next_state` and returns them, and once the caller has tried to store that, it calls `commit` or `roll_back`. So
no record is delivered again, and the start offset passes none, on the strength of a change that a failover could undo.
"""

from collections.abc import Iterable, Sequence

from odradek.coordinator.share_partition import acknowledging
from odradek.coordinator.share_partition.acquiring import Choice
from odradek.coordinator.share_partition.in_flight import InFlight, InFlightBatch, Lock, Run
from odradek.coordinator.share_partition.rules import Rules
from odradek.coordinator.share_partition.states import COMPLETE, AcknowledgeType, RecordState, state_after
from odradek.wire.messages.share_acknowledge import AcknowledgementBatch
from odradek.wire.messages.share_fetch import AcquiredRecords
from odradek.wire.messages.write_share_group_state import StateBatch

# The share coordinator stores any number. A record with another is delivered again.
_STORED_STATES = {int(state): state for state in RecordState if state is not RecordState.ACQUIRED}


class SharePartition:
    def __init__(self, start_offset: int, stored: Iterable[StateBatch] = ()) -> None:
        """Begin with what the share coordinator has stored, which is in order of offset."""
        self.in_flight = InFlight(start_offset)
        for one in stored:
            state = _STORED_STATES.get(one.delivery_state, RecordState.AVAILABLE)
            if one.delivery_count > 0 or state is not RecordState.AVAILABLE:
                batch = InFlightBatch(one.last_offset - one.first_offset + 1)
                self.in_flight.add(Run(one.first_offset, one.last_offset, batch, state, one.delivery_count))
        self.in_flight.drop_before(start_offset)
        self.in_flight.drop_complete()

    def next_fetch_offset(self, rules: Rules) -> int | None:
        """Where to read the log for the next fetch. None if no more records may be in flight."""
        in_flight = self.in_flight
        offset = in_flight.first_deliverable()
        return offset if offset < in_flight.end_offset or in_flight.size < rules.max_record_locks else None

    def delivery_complete_count(self) -> int:
        """How many records in flight are complete, or about to be. Lag leaves them out (KIP-1226)."""
        return sum(
            run.size
            for run in self.in_flight.runs
            if run.delivery_count and (run.state in COMPLETE or run.next_state in COMPLETE)
        )

    # What the log says

    def skip(self, first: int, last: int) -> None:
        """Archive the offsets in this range that could be delivered, since compaction has left no record there."""
        in_flight, offset = self.in_flight, first
        for run in in_flight.isolate(first, last):
            self._add_gap(offset, run.first - 1)
            if run.state is RecordState.AVAILABLE:
                run.state = RecordState.ARCHIVED
            offset = run.last + 1
        self._add_gap(offset, last)
        in_flight.drop_complete()

    def _add_gap(self, first: int, last: int) -> None:
        if first <= last:
            self.in_flight.add(Run(first, last, InFlightBatch(last - first + 1), RecordState.ARCHIVED, 0))

    def follow_log_start(self, log_start_offset: int) -> None:
        """Give up the records that retention or DeleteRecords has removed."""
        self.in_flight.drop_before(log_start_offset)
        self.in_flight.drop_complete()

    # Acquiring

    def acquire(
        self, chosen: Sequence[Choice], lock: Lock, aborted: Iterable[tuple[int, int]] = ()
    ) -> list[AcquiredRecords]:
        """Lock the chosen records, and return the ranges for the member. Those in `aborted` are archived instead."""
        in_flight = self.in_flight
        for first, last, new_batch_last in chosen:
            if new_batch_last is not None:
                batch = InFlightBatch(new_batch_last - first + 1)
                in_flight.add(Run(first, new_batch_last, batch, RecordState.AVAILABLE, 0))
            for run in in_flight.isolate(first, last):
                run.state, run.lock = RecordState.ACQUIRED, lock
                run.delivery_count += 1
        for first, last in aborted:
            for run in in_flight.isolate(first, last):
                if run.lock is lock:
                    run.state, run.lock = RecordState.ARCHIVED, None
        ranges = _ranges(run for run in in_flight.overlapping(chosen[0].first, chosen[-1].last) if run.lock is lock)
        if not ranges:  # no acknowledgement will follow to move the start offset
            in_flight.drop_complete()
        return ranges

    def undo_acquiring(self, member_id: str, ranges: Iterable[AcquiredRecords]) -> None:
        """Take back records that their member was never sent, as when a test's fault fails the fetch."""
        for acquired in ranges:
            for run in self.in_flight.isolate(acquired.first_offset, acquired.last_offset):
                if run.lock and run.lock.member_id == member_id and run.next_state is None:
                    run.state, run.lock = RecordState.AVAILABLE, None
                    run.delivery_count -= 1

    # Changes that must be stored

    def acknowledge(
        self, member_id: str, batches: Sequence[AcknowledgementBatch], rules: Rules, now_ms: int
    ) -> list[Run]:
        """Begin all that a member's acknowledgements ask for, or raise Refusal and change nothing."""
        changing = []
        for first, last, kind in acknowledging.check(self.in_flight, rules, member_id, batches):
            for run in self.in_flight.isolate(first, last):
                if kind is AcknowledgeType.RENEW:
                    run.lock = Lock(member_id, now_ms + rules.lock_duration_ms)
                else:
                    changing.append(_begin(run, kind, rules))
        return changing

    def expire_locks(self, rules: Rules, now_ms: int) -> list[Run]:
        """Begin to release the records whose lock has run out."""
        return [
            _begin(run, AcknowledgeType.RELEASE, rules)
            for run in self.in_flight.runs
            if run.lock and run.next_state is None and run.lock.expires_at_ms <= now_ms
        ]

    def end_locks_of(self, member_id: str, now_ms: int) -> None:
        """Let a member's locks run out now, since its session has ended."""
        for run in self.in_flight.runs:
            if run.lock and run.lock.member_id == member_id:
                run.lock.expires_at_ms = now_ms

    def next_expiry_ms(self) -> int | None:
        runs = self.in_flight.runs
        return min((run.lock.expires_at_ms for run in runs if run.lock and run.next_state is None), default=None)

    def dead_letters(self) -> list[Run]:
        """The records that wait to be written to the dead-letter topic."""
        return [run for run in self.in_flight.runs if run.state is RecordState.ARCHIVING and run.next_state is None]

    def archive(self, first: int, last: int) -> list[Run]:
        """Begin to archive the records in this range, which are in the dead-letter topic."""
        runs = [run for run in self.in_flight.isolate(first, last) if run.state is RecordState.ARCHIVING]
        for run in runs:
            run.next_state = RecordState.ARCHIVED
        return runs

    def commit(self, runs: Iterable[Run]) -> None:
        for run in runs:
            assert run.next_state is not None
            run.state, run.next_state, run.lock = run.next_state, None, None
        self.in_flight.drop_complete()

    def roll_back(self, runs: Iterable[Run]) -> None:
        """Leave the records as they were. Their locks have gone on running."""
        for run in runs:
            run.next_state = None


def _begin(run: Run, kind: AcknowledgeType, rules: Rules) -> Run:
    is_last_delivery = run.delivery_count >= rules.delivery_count_limit
    run.next_state = state_after(kind, is_last_delivery, bool(rules.dead_letter_topic))
    run.was_rejected = kind is AcknowledgeType.REJECT
    return run


def _ranges(runs: Iterable[Run]) -> list[AcquiredRecords]:
    """Join the neighbours of one in-flight batch that have been delivered equally often."""
    ranges: list[AcquiredRecords] = []
    batch = None
    for run in runs:
        if run.batch is batch and (ranges[-1].last_offset + 1, ranges[-1].delivery_count) == (
            run.first,
            run.delivery_count,
        ):
            ranges[-1].last_offset = run.last
        else:
            ranges.append(
                AcquiredRecords(first_offset=run.first, last_offset=run.last, delivery_count=run.delivery_count)
            )
        batch = run.batch
    return ranges
