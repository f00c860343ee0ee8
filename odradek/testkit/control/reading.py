"""Commands that read records straight from the leaders' logs."""

from collections.abc import Callable, Iterable
from contextlib import aclosing
from itertools import islice

import trio

from odradek.broker.hosting.host import Host
from odradek.broker.replication.partition import Partition
from odradek.broker.replication.record_reader import count_records, data_batches, visible_end
from odradek.commands.record_json import Json, record_as_json
from odradek.commands.records import (
    Header,
    PartitionOffsets,
    ReadLogOffsets,
    ReadRecords,
    StoredRecord,
    WaitForQuiet,
    WaitForRecords,
)
from odradek.testkit.control.locating import indexes_of, leading_replica, let_writes_land, topic_named
from odradek.testkit.control.registry import CommandFailed, performs
from odradek.testkit.control.waiting import NotYet, after_failover, until
from odradek.testkit.harness import Harness
from odradek.wire.records.record import Record, read_records

MAX_RESULT_BYTES = 256 * 1024 * 1024
_BYTES_AROUND_A_RECORD = 100


def _leaders(host: Host, name: str, index: int | None) -> list[Partition]:
    topic = topic_named(host, name)
    return [leading_replica(host, topic, each) for each in indexes_of(topic, index)]


class Found:
    """The records of one result, up to a count and a size."""

    def __init__(self, limit: int | None) -> None:
        self.records: list[StoredRecord] = []
        self._limit = limit
        self._size = 0

    def add(self, index: int, records: Iterable[Record]) -> bool:
        """Take records of one partition, and return whether there is room for more."""
        for record in islice(records, None if self._limit is None else self._limit - len(self.records)):
            self.records.append(_stored(index, record))
            self._size += _size_of(record)
        if len(self.records) != self._limit and self._size > MAX_RESULT_BYTES:
            raise CommandFailed(f"limit: the records exceed {MAX_RESULT_BYTES >> 20} MiB, so read fewer at once")
        return len(self.records) != self._limit


class QuietWatch:
    def __init__(self, command: WaitForQuiet) -> None:
        if command.quiet_s >= command.timeout_s:
            raise CommandFailed(f"{command.quiet_s:g} s of quiet do not fit into a timeout of {command.timeout_s:g} s")
        self._quiet_s = command.quiet_s
        self._ends: list[int] = []
        self._since = 0.0

    def check(self, ends: list[int], held_back: list[int]) -> None:
        """Raise NotYet unless the partitions have had these ends for long enough, and no transaction is open."""
        if ends != self._ends:
            self._ends, self._since = ends, trio.current_time()
        if held_back:
            raise NotYet(f"a transaction is open in partitions {held_back}")
        if (quiet_s := trio.current_time() - self._since) < self._quiet_s:
            raise NotYet(f"its last write was {quiet_s:.2f} s ago")


async def _read(
    partitions: list[Partition], start_of: Callable[[int], int], committed: bool, limit: int | None
) -> list[StoredRecord]:
    found = Found(limit)
    for partition in partitions:
        first = max(start_of(partition.index), partition.log.start_offset)
        batches = data_batches(partition.log, first, visible_end(partition.log, committed), committed)
        async with aclosing(batches):
            async for _, batch in batches:
                if not found.add(partition.index, [one for one in read_records(batch) if one.offset >= first]):
                    return found.records
    return found.records


def _size_of(record: Record) -> int:
    headers = sum(len(name) + len(value or b"") for name, value in record.headers)
    return _BYTES_AROUND_A_RECORD + len(record.key or b"") + len(record.value or b"") + headers


def _stored(index: int, record: Record) -> StoredRecord:
    fields: Json = {"key": None, "value": None} | record_as_json(record)
    headers = [Header(**header) for header in fields.pop("headers")]
    return StoredRecord(partition=index, headers=headers, **fields)


async def _decoded(harness: Harness, topic: str, records: list[StoredRecord]) -> list[StoredRecord]:
    if not harness.has_schemas:
        return records
    from odradek.testkit.schemas.decoding import with_decoded

    return await with_decoded(harness, topic, records)


@performs(ReadRecords)
async def read(command: ReadRecords, harness: Harness) -> list[StoredRecord]:
    async def attempt() -> list[StoredRecord]:
        partitions = _leaders(harness.host, command.topic, command.partition)
        await let_writes_land(harness.host, partitions)
        return await _read(partitions, lambda _: command.start, command.committed, command.limit)

    return await _decoded(harness, command.topic, await after_failover(attempt))


@performs(WaitForRecords)
async def wait_for_records(command: WaitForRecords, harness: Harness) -> list[StoredRecord]:
    # Up to which offset, and how many: each attempt reads only what is new.
    counted: dict[Partition, tuple[int, int]] = {}

    def start_of(index: int) -> int:
        return max(command.start, command.after.get(index, -1) + 1)

    async def attempt() -> list[StoredRecord]:
        partitions = _leaders(harness.host, command.topic, command.partition)
        for partition in partitions:
            start, count = counted.get(partition, (start_of(partition.index), 0))
            end = visible_end(partition.log, command.committed)
            if start < end:
                counted[partition] = (
                    end,
                    count + await count_records(partition.log, start, end, command.committed, command.count),
                )
        total = sum(counted[partition][1] for partition in partitions if partition in counted)
        if total >= command.count:
            records = await _read(partitions, start_of, command.committed, None)
            if (total := len(records)) >= command.count:
                return records
            counted.clear()  # some were deleted meanwhile
        raise too_few(total, _held_back(partitions, command.committed))

    return await _decoded(harness, command.topic, await until(harness, wanted_by(command), command.timeout_s, attempt))


@performs(WaitForQuiet)
async def wait_for_quiet(command: WaitForQuiet, harness: Harness) -> list[StoredRecord]:
    watch = QuietWatch(command)

    async def attempt() -> list[StoredRecord]:
        partitions = _leaders(harness.host, command.topic, command.partition)
        watch.check([partition.log.end_offset for partition in partitions], _held_back(partitions, command.committed))
        await let_writes_land(harness.host, partitions)
        return await _read(partitions, lambda _: 0, command.committed, None)

    return await _decoded(harness, command.topic, await until(harness, wanted_by(command), command.timeout_s, attempt))


def _held_back(partitions: list[Partition], committed: bool) -> list[int]:
    """The partitions in which an open transaction hides records."""
    return [one.index for one in partitions if visible_end(one.log, committed) < one.log.high_watermark]


def wanted_by(command: WaitForRecords | WaitForQuiet) -> str:
    place = f"topic {command.topic!r}" + ("" if command.partition is None else f" partition {command.partition}")
    if isinstance(command, WaitForQuiet):
        return f"{command.quiet_s:g} s of quiet in {place}"
    return f"{command.count} record{'s' * (command.count != 1)} in {place}"


def too_few(count: int, held_back: list[int]) -> NotYet:
    return NotYet(f"it has {count}" + f", and an open transaction holds back partitions {held_back}" * bool(held_back))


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
