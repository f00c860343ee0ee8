"""Commands that read records straight from the leaders' logs."""

from collections.abc import AsyncGenerator
from contextlib import aclosing

import trio

from odradek.broker.hosting.host import Host
from odradek.broker.replication.partition import Partition
from odradek.commands.record_text import as_header, text_or_base64
from odradek.commands.records import (
    PartitionOffsets,
    ReadLogOffsets,
    ReadRecords,
    StoredRecord,
    WaitForRecords,
)
from odradek.testkit.control.locating import indexes_of, leading_replica, let_writes_land, topic_named
from odradek.testkit.control.registry import CommandFailed, performs
from odradek.testkit.control.waiting import NotYet, after_failover, until
from odradek.testkit.harness import Harness
from odradek.wire.records.batch import BatchHeader
from odradek.wire.records.record import Record, read_records

MAX_RESULT_BYTES = 256 * 1024 * 1024
_BYTES_AROUND_A_RECORD = 100
_RECORDS_PER_STEP = 1000  # then clients get a turn


def visible_end(partition: Partition, committed: bool) -> int:
    return partition.log.last_stable_offset if committed else partition.log.high_watermark


async def data_batches(
    partition: Partition, start: int, end: int, committed: bool
) -> AsyncGenerator[tuple[BatchHeader, memoryview], None]:
    """The batches that a consumer would take records from. The first may begin before `start`."""
    aborted: dict[int, list[range]] = {}
    if committed and max(start, partition.log.start_offset) < end:
        for one in reversed(partition.log.aborted_between(max(start, partition.log.start_offset), end)):
            aborted.setdefault(one.producer_id, []).append(range(one.first_offset, one.last_offset))
    work = 0
    for header, batch in partition.log.batches(start, end):
        spans = aborted.get(header.producer_id, [])
        while spans and spans[-1].stop <= header.base_offset:
            spans.pop()
        is_aborted = header.is_transactional and spans and header.base_offset in spans[-1]
        if header.record_count and not header.is_control and not is_aborted:
            yield header, batch
        work += header.record_count + 1
        if work > _RECORDS_PER_STEP:
            work = 0
            await trio.lowlevel.checkpoint()


async def count_records(partition: Partition, start: int, end: int, committed: bool, enough: int) -> int:
    start, count = max(start, partition.log.start_offset), 0
    async with aclosing(data_batches(partition, start, end, committed)) as batches:
        async for header, batch in batches:
            whole = header.base_offset >= start
            count += header.record_count if whole else sum(one.offset >= start for one in read_records(batch))
            if count >= enough:
                break
    return count


def _leaders(host: Host, name: str, index: int | None) -> list[Partition]:
    topic = topic_named(host, name)
    return [leading_replica(host, topic, each) for each in indexes_of(topic, index)]


async def _read(partitions: list[Partition], start: int, committed: bool, limit: int | None) -> list[StoredRecord]:
    found: list[StoredRecord] = []
    size = 0
    for partition in partitions:
        first = max(start, partition.log.start_offset)
        batches = data_batches(partition, first, visible_end(partition, committed), committed)
        async with aclosing(batches):
            async for _, batch in batches:
                for record in read_records(batch):
                    if len(found) == limit:
                        return found
                    if record.offset >= first:
                        found.append(_stored(partition.index, record))
                        size += _size_of(record)
                if size > MAX_RESULT_BYTES:
                    raise CommandFailed(
                        f"limit: the records exceed {MAX_RESULT_BYTES >> 20} MiB, so read fewer at once"
                    )
    return found


def _size_of(record: Record) -> int:
    headers = sum(len(name) + len(value or b"") for name, value in record.headers)
    return _BYTES_AROUND_A_RECORD + len(record.key or b"") + len(record.value or b"") + headers


def _stored(index: int, record: Record) -> StoredRecord:
    (key, key_base64), (value, value_base64) = text_or_base64(record.key), text_or_base64(record.value)
    return StoredRecord(
        partition=index,
        offset=record.offset,
        timestamp=record.timestamp,
        key=key,
        value=value,
        headers=[as_header(name, content) for name, content in record.headers],
        key_base64=key_base64,
        value_base64=value_base64,
    )


@performs(ReadRecords)
async def read(command: ReadRecords, harness: Harness) -> list[StoredRecord]:
    async def attempt() -> list[StoredRecord]:
        partitions = _leaders(harness.host, command.topic, command.partition)
        await let_writes_land(harness.host, partitions)
        return await _read(partitions, command.start, command.committed, command.limit)

    return await after_failover(attempt)


@performs(WaitForRecords)
async def wait_for_records(command: WaitForRecords, harness: Harness) -> list[StoredRecord]:
    counted: dict[Partition, tuple[int, int]] = {}  # up to which offset, and how many: each look reads only what is new

    async def look() -> list[StoredRecord]:
        partitions = _leaders(harness.host, command.topic, command.partition)
        for partition in partitions:
            start, count = counted.get(partition, (command.start, 0))
            end = visible_end(partition, command.committed)
            if start < end:
                counted[partition] = (
                    end,
                    count + await count_records(partition, start, end, command.committed, command.count),
                )
        total = sum(counted[partition][1] for partition in partitions if partition in counted)
        if total >= command.count:
            records = await _read(partitions, command.start, command.committed, None)
            if (total := len(records)) >= command.count:
                return records
            counted.clear()  # some were deleted meanwhile
        open_in = [p.index for p in partitions if visible_end(p, command.committed) < p.log.high_watermark]
        raise NotYet(f"it has {total}" + (f", and an open transaction holds back partitions {open_in}" * bool(open_in)))

    where = f"topic {command.topic!r}" + ("" if command.partition is None else f" partition {command.partition}")
    return await until(
        harness, f"{command.count} record{'s' * (command.count != 1)} in {where}", command.timeout_s, look
    )


@performs(ReadLogOffsets)
async def read_log_offsets(command: ReadLogOffsets, harness: Harness) -> list[PartitionOffsets]:
    async def attempt() -> list[PartitionOffsets]:
        partitions = _leaders(harness.host, command.topic, None)
        await let_writes_land(harness.host, partitions)
        return [
            PartitionOffsets(partition=one.index, start=one.log.start_offset, end=one.log.high_watermark)
            for one in partitions
        ]

    return await after_failover(attempt)
