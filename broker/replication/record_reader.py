"""Reads a partition's log as a consumer would see it, with no Fetch request.

Which batches are hidden is decided by `AbortedTransactions`, as it is for a client that has fetched them. Kafka's
counterpart of that rule is in its consumer, in CompletedFetch.
"""

from collections.abc import AsyncGenerator
from contextlib import aclosing
from typing import Literal

import trio

from odradek.storage.log import Log
from odradek.wire.records.batch import BatchHeader
from odradek.wire.records.isolation import AbortedTransactions
from odradek.wire.records.record import read_records

_RECORDS_PER_STEP = 1000  # then other tasks may run


def visible_end(log: Log, committed: bool) -> int:
    """The offset that a consumer reads up to: the last stable offset, or else the high watermark."""
    return log.last_stable_offset if committed else log.high_watermark


async def data_batches(
    log: Log, start: int, end: int, committed: bool
) -> AsyncGenerator[tuple[BatchHeader, memoryview], None]:
    """The batches that a consumer would take records from. The first may begin before `start`."""
    start = max(start, log.start_offset)
    aborted = _aborted_between(log, start, end) if committed and start < end else AbortedTransactions(())
    work = 0
    for header, batch in log.batches(start, end):
        if not aborted.hide(header) and header.record_count:
            yield header, batch
        work += header.record_count + 1
        if work > _RECORDS_PER_STEP:
            work = 0
            await trio.lowlevel.checkpoint()


async def count_records(log: Log, start: int, end: int, committed: bool, enough: int) -> int:
    """Count the records that a consumer would get, and stop once there are `enough`."""
    start, count = max(start, log.start_offset), 0
    async with aclosing(data_batches(log, start, end, committed)) as batches:
        async for header, batch in batches:
            whole = header.base_offset >= start
            count += header.record_count if whole else sum(one.offset >= start for one in read_records(batch))
            if count >= enough:
                break
    return count


def transaction_outcome(log: Log, header: BatchHeader) -> Literal["committed", "aborted", "uncommitted"] | None:
    """What became of the transaction of a batch of records, or None if it is in none.

    The last stable offset does not tell: a transaction may have committed behind another that is still open.
    """
    if not header.is_transactional:
        return None
    if _aborted_between(log, header.base_offset, header.last_offset + 1).hide(header):
        return "aborted"
    producer = log.producers.get(header.producer_id)
    open_since = producer.transaction_start if producer else None
    return "uncommitted" if open_since is not None and open_since <= header.base_offset else "committed"


def _aborted_between(log: Log, start: int, end: int) -> AbortedTransactions:
    return AbortedTransactions((one.producer_id, one.first_offset) for one in log.aborted_between(start, end))
