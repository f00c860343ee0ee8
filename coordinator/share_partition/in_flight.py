"""The records between a share partition's start offset and the furthest that it has handed out.

    done with          in flight                                             never delivered
    ............. | ACQUIRED | ACKNOWLEDGED | AVAILABLE | ACQUIRED | .............................
                  start_offset                                      end_offset

Neighbours in the same state are one `Run`, so the cost follows the fetches and not the records. An offset between two
runs has not been delivered as far as this leader knows: the leader before it had a lock there, which was never stored.
"""

from bisect import bisect_left
from operator import attrgetter

import msgspec

from odradek.coordinator.share_partition.states import COMPLETE, RecordState

_LAST = attrgetter("last")


class InFlightBatch(msgspec.Struct, eq=False, gc=False):
    """Offsets that were first acquired together, and so are delivered again together. It may span record batches."""

    size: int
    is_split: bool = False  # whether its records have been treated one by one


class Lock(msgspec.Struct, eq=False, gc=False):
    """An acquisition lock. All that one fetch acquires of a partition shares one."""

    member_id: str
    expires_at_ms: int  # on the ageing clock


class Run(msgspec.Struct, eq=False, gc=False):
    """Consecutive offsets of one in-flight batch that are in the same state."""

    first: int
    last: int
    batch: InFlightBatch
    state: RecordState
    delivery_count: int
    lock: Lock | None = None  # while ACQUIRED
    next_state: RecordState | None = None  # while a change is being stored. Nothing else may touch the run until then
    was_rejected: bool = False  # tells its dead letter from that of a record whose deliveries ran out

    @property
    def size(self) -> int:
        return self.last - self.first + 1


class InFlight:
    """The runs in order of offset. Kafka's counterpart is the `cachedState` of a `SharePartition`."""

    def __init__(self, start_offset: int) -> None:
        self.start_offset = start_offset
        self.runs: list[Run] = []

    @property
    def end_offset(self) -> int:
        """The offset after the last run."""
        return self.runs[-1].last + 1 if self.runs else self.start_offset

    @property
    def size(self) -> int:
        """What the limit on record locks counts. One record that is not complete holds all after it in flight."""
        return self.end_offset - self.start_offset

    def first_deliverable(self) -> int:
        """The lowest offset that is available, or has never been delivered."""
        offset = self.start_offset
        for run in self.runs:
            if offset < run.first or run.state is RecordState.AVAILABLE:
                break
            offset = run.last + 1
        return offset

    def overlapping(self, first: int, last: int) -> list[Run]:
        """The runs that hold any of these offsets."""
        runs = self.runs
        start = stop = bisect_left(runs, first, key=_LAST)
        while stop < len(runs) and runs[stop].first <= last:
            stop += 1
        return runs[start:stop]

    def isolate(self, first: int, last: int) -> list[Run]:
        """Split the runs that reach beyond these offsets, and return those within."""
        self._split_before(first)
        self._split_before(last + 1)
        return self.overlapping(first, last)

    def _split_before(self, offset: int) -> None:
        at = bisect_left(self.runs, offset, key=_LAST)
        if at < len(self.runs) and (run := self.runs[at]).first < offset and run.next_state is None:
            run.batch.is_split = True
            self.runs.insert(at, msgspec.structs.replace(run, last=offset - 1))
            run.first = offset

    def add(self, run: Run) -> None:
        """Put a run where there is none."""
        self.runs.insert(bisect_left(self.runs, run.first, key=_LAST), run)

    def drop_before(self, offset: int) -> None:
        """Move the start offset forward, whatever the state of the records before it."""
        self.start_offset = max(self.start_offset, offset)
        del self.runs[: bisect_left(self.runs, offset, key=_LAST)]
        if self.runs and self.runs[0].first < offset:
            self.runs[0].first = offset

    def drop_complete(self) -> None:
        """Move the start offset past the records that are complete."""
        count = 0
        for run in self.runs:
            if run.first > self.start_offset or run.state not in COMPLETE:
                break
            self.start_offset, count = run.last + 1, count + 1
        del self.runs[:count]
