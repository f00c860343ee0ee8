"""How far a share group has got in one partition, by what its share coordinator has stored."""

from typing import NamedTuple

from odradek.coordinator.share_partition.partition import SharePartition
from odradek.coordinator.share_partition.states import COMPLETE
from odradek.coordinator.share_state.key import SharePartitionKey
from odradek.coordinator.share_state.shard import ShareShard


class ShareProgress(NamedTuple):
    start_offset: int
    """That of the first record that is not done with. The stored one is behind by the last write."""
    complete: list[range]
    """The later offsets that are done with, in order."""

    def unfinished(self, start: int, end: int) -> list[range]:
        """The offsets between these two that have yet to be accepted, rejected or given up."""
        ranges, at = [], max(start, self.start_offset)
        for done in self.complete:
            ranges.append(range(at, min(done.start, end)))
            at = max(at, done.stop)
        return [each for each in (*ranges, range(at, end)) if each]

    def lag(self, end: int) -> int:
        return sum(map(len, self.unfinished(0, end)))


def progress_in(key: SharePartitionKey, shard: ShareShard) -> ShareProgress | None:
    """None until the group has acknowledged a record there, or has had its offset set."""
    state = shard.states.get(key)
    if state is None or state.value.start_offset < 0:
        return None
    in_flight = SharePartition(state.value.start_offset, state.value.state_batches).in_flight
    complete = [range(run.first, run.last + 1) for run in in_flight.runs if run.state in COMPLETE]
    return ShareProgress(in_flight.start_offset, complete)
