"""Leaves a consumer's large reads to `sendfile`."""

from typing import cast

from odradek.broker.network.file_range import FileRange
from odradek.broker.replication.log_checker import LogChecker
from odradek.broker.replication.partition import Partition
from odradek.storage.segments import LogSlice
from odradek.wire.declaration import Buffer

_SMALLEST_FILE_RANGE = 64 << 10  # below this a copy costs less than the calls that avoid it


def lend(checker: LogChecker, partition: Partition, offset: int, found: LogSlice) -> Buffer | None:
    """A stand-in for the records, or None if they must be read. The codec asks only for its length."""
    if found.size < _SMALLEST_FILE_RANGE or found.file is None or not found.was_checked:
        return None
    if not checker.may_send_unseen(partition, offset, found.next_offset):
        return None
    log, truncations = partition.log, partition.log.truncations
    lent = FileRange.of(found.file, found.position, found.size, lambda: log.truncations == truncations)
    return cast("Buffer | None", lent)
