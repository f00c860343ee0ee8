"""Finds the offset for a timestamp, or for one of the negative timestamps that mean earliest, latest and so on."""

from odradek.broker.replication.partition import Partition
from odradek.storage.segment import TimedOffset
from odradek.wire.errors import ErrorCode, Refusal

LATEST = -1
EARLIEST = -2
MAX_TIMESTAMP = -3
EARLIEST_LOCAL = -4
LATEST_TIERED = -5
EARLIEST_PENDING_UPLOAD = -6

# The version of ListOffsets that brought each.
LANDMARKS = {LATEST: 0, EARLIEST: 0, MAX_TIMESTAMP: 7, EARLIEST_LOCAL: 8, LATEST_TIERED: 9, EARLIEST_PENDING_UPLOAD: 11}


def look_up(partition: Partition, timestamp: int, visible_end: int, for_client: bool) -> TimedOffset | None:
    """Return the first offset that qualifies, or None if none below `visible_end` does."""
    log = partition.log
    if timestamp in (EARLIEST, EARLIEST_LOCAL):
        return TimedOffset(log.start_offset, -1, log.epochs.epoch_at(log.start_offset))
    if timestamp in (LATEST_TIERED, EARLIEST_PENDING_UPLOAD):
        return None  # there is no tiered storage
    # A new leader's watermark may trail the one that clients saw on the old, and ends must never fall (KIP-207).
    unsure = for_client and log.high_watermark < partition.leading().start_offset
    if timestamp != LATEST:
        found = log.offset_of_max_timestamp() if timestamp == MAX_TIMESTAMP else log.offset_for_time(timestamp)
        if found is not None and found.offset < visible_end:
            return found
    if unsure:
        raise Refusal(ErrorCode.OFFSET_NOT_AVAILABLE)
    return TimedOffset(visible_end, -1, partition.leader_epoch) if timestamp == LATEST else None
