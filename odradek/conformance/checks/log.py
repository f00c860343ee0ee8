"""Offsets in a log: ListOffsets, leader epochs, DeleteRecords and cleaning."""

from typing import Any

import trio

from odradek.conformance.check import check
from odradek.conformance.drivers.batches import batch, headers_in, now_ms, offsets_in, timed_batch, values_in
from odradek.conformance.drivers.partitions import (
    EARLIEST,
    EARLIEST_LOCAL,
    EARLIEST_PENDING_UPLOAD,
    GREATEST_TIMESTAMP,
    LATEST,
    LATEST_TIERED,
    Partition,
    missing_partition,
    new_partition,
    offsets_partition,
    shared_partition,
)
from odradek.conformance.drivers.producers import new_transactional
from odradek.conformance.probe import Probe
from odradek.wire.errors import ErrorCode
from odradek.wire.messages import fetch
from odradek.wire.messages.list_offsets import ListOffsetsPartition, ListOffsetsRequest, ListOffsetsTopic
from odradek.wire.records.build import build_batch
from odradek.wire.records.compression import Compression
from odradek.wire.records.record import Record

_DAY_MS = 86_400_000
_CLEANER_S = 50  # Kafka's cleaner looks for work every 15 s


async def _timed(t: Probe, *batches: list[int], **options: Any) -> tuple[Partition, int]:
    """Batches with these timestamps, counted from the time that is returned too."""
    base = now_ms() - 10_000
    built = [timed_batch(*(base + each for each in timestamps), **options) for timestamps in batches]
    return await (await new_partition(t)).fill(*built), base


async def _five_records(t: Probe) -> Partition:
    return await (await new_partition(t)).fill(batch(b"0", b"1", b"2"), batch(b"3", b"4"))


@check("ListOffsets", needs="Produce")
async def start_and_end(t: Probe) -> None:
    """Timestamp -2 gives the log start and -1 the offset after the last record, both with timestamp -1."""
    partition = await _five_records(t)
    t.expect(await partition.offset_at(EARLIEST), offset=0, timestamp=-1, partition_index=partition.index)
    t.expect(await partition.offset_at(LATEST), offset=5, timestamp=-1)


@check("ListOffsets")
async def empty_log(t: Probe) -> None:
    """An empty log starts and ends at 0, and has no offset for any time."""
    partition = await shared_partition(t)
    for timestamp, offset in ((EARLIEST, 0), (LATEST, 0), (0, -1)):
        t.expect(await partition.offset_at(timestamp), offset=offset)


@check("ListOffsets", needs="Produce")
async def by_time(t: Probe) -> None:
    """A time gives the first record at or after it, with that record's timestamp, inside a batch too."""
    partition, base = await _timed(t, [10, 20, 30], [40])
    for target, offset, found in ((0, 0, 10), (20, 1, 20), (21, 2, 30), (31, 3, 40)):
        t.expect(await partition.offset_at(base + target), offset=offset, timestamp=base + found)


@check("ListOffsets", needs="Produce")
async def by_time_out_of_order(t: Probe) -> None:
    """Where timestamps repeat or go backwards, the lowest offset that is late enough wins."""
    partition, base = await _timed(t, [10, 50], [20, 30], [50, 60, 60])
    for target, offset in ((20, 1), (50, 1), (51, 5)):
        t.expect(await partition.offset_at(base + target), offset=offset)


@check("ListOffsets", needs="Produce")
async def by_time_compressed(t: Probe) -> None:
    """A time finds its record inside a compressed batch."""
    partition, base = await _timed(t, [10, 20, 30], compression=Compression.GZIP)
    t.expect(await partition.offset_at(base + 15), offset=1, timestamp=base + 20)


@check("ListOffsets", needs="Produce")
async def later_than_all(t: Probe) -> None:
    """A time after every record gives offset -1 and timestamp -1, with no error."""
    partition, base = await _timed(t, [10, 20])
    t.expect(await partition.offset_at(base + 21), offset=-1, timestamp=-1, leader_epoch=-1)


@check("ListOffsets", needs="Produce, DeleteRecords")
async def by_time_after_deletion(t: Probe) -> None:
    """A time never gives an offset below the log start."""
    partition, base = await _timed(t, [10, 20, 30])
    t.given(await partition.delete_before(2), "delete records")
    t.expect(await partition.offset_at(base), offset=2, timestamp=base + 30)


@check("ListOffsets 7+", needs="Produce")
async def greatest_timestamp(t: Probe) -> None:
    """Timestamp -3 gives the first record with the greatest timestamp (KIP-734)."""
    partition, base = await _timed(t, [10], [20, 90, 30], [90, 40])
    t.expect(await partition.offset_at(GREATEST_TIMESTAMP), offset=2, timestamp=base + 90)


@check("ListOffsets 7+")
async def greatest_timestamp_of_nothing(t: Probe) -> None:
    """In an empty log timestamp -3 gives offset -1."""
    t.expect(await (await shared_partition(t)).offset_at(GREATEST_TIMESTAMP), offset=-1, timestamp=-1)


@check("ListOffsets 8+", needs="Produce, DeleteRecords")
async def local_start(t: Probe) -> None:
    """Without tiered storage, timestamp -4 gives the log start."""
    partition = await _five_records(t)
    t.given(await partition.delete_before(2), "delete records")
    t.expect(await partition.offset_at(EARLIEST_LOCAL), offset=2)


@check("ListOffsets 9+", needs="Produce")
async def tiered_end(t: Probe) -> None:
    """Without tiered storage, timestamp -5 gives offset -1."""
    t.expect(await (await _five_records(t)).offset_at(LATEST_TIERED), offset=-1)


@check("ListOffsets 11+", needs="Produce", only="4.4")
async def pending_upload(t: Probe) -> None:
    """Without tiered storage, timestamp -6 gives offset -1."""
    t.expect(await (await _five_records(t)).offset_at(EARLIEST_PENDING_UPLOAD), offset=-1)


@check("ListOffsets")
async def special_timestamp_too_early(t: Probe) -> None:
    """A special timestamp that the request's version does not have gets UNSUPPORTED_VERSION."""
    partition = await shared_partition(t)
    since = {GREATEST_TIMESTAMP: 7, EARLIEST_LOCAL: 8, LATEST_TIERED: 9, EARLIEST_PENDING_UPLOAD: 11, -99: 99}
    for timestamp, version in since.items():
        if t.version(ListOffsetsRequest) < version:
            t.expect(await partition.offset_at(timestamp), ErrorCode.UNSUPPORTED_VERSION, offset=-1)


@check("ListOffsets")
async def offsets_of_unknown_partition(t: Probe) -> None:
    """An unknown topic or partition gets UNKNOWN_TOPIC_OR_PARTITION and offset -1."""
    for partition in (missing_partition(t), (await shared_partition(t)).sibling(9999)):
        t.expect(await partition.offset_at(LATEST), ErrorCode.UNKNOWN_TOPIC_OR_PARTITION, offset=-1, timestamp=-1)


@check("ListOffsets")
async def partition_named_twice(t: Probe) -> None:
    """A partition that is named twice gets INVALID_REQUEST."""
    partition = await shared_partition(t)
    topic = ListOffsetsTopic(name=partition.name, partitions=[ListOffsetsPartition(timestamp=LATEST)] * 2)
    response = await t.ask(ListOffsetsRequest(replica_id=-1, topics=[topic]), partition.broker)
    t.expect(t.only(response.topics).partitions[0], ErrorCode.INVALID_REQUEST)


@check("ListOffsets 4+", needs="Metadata 7+, Produce")
async def epoch_of_offset(t: Probe) -> None:
    """An offset comes with its leader epoch, which is the one that Metadata told."""
    partition = await _five_records(t)
    for timestamp in (EARLIEST, LATEST, 0):
        t.expect(
            await partition.offset_at(timestamp, current_leader_epoch=partition.epoch), leader_epoch=partition.epoch
        )


@check("Fetch 9+", "ListOffsets 4+", "OffsetForLeaderEpoch")
async def epoch_from_the_future(t: Probe) -> None:
    """A leader epoch above the leader's own gets UNKNOWN_LEADER_EPOCH."""
    partition = await shared_partition(t)
    ahead = partition.epoch + 5
    t.expect(await partition.fetch(partition.at(0, current_leader_epoch=ahead)), ErrorCode.UNKNOWN_LEADER_EPOCH)
    t.expect(await partition.offset_at(LATEST, current_leader_epoch=ahead), ErrorCode.UNKNOWN_LEADER_EPOCH)
    t.expect(await partition.end_of_epoch(0, current_leader_epoch=ahead), ErrorCode.UNKNOWN_LEADER_EPOCH)


@check("OffsetForLeaderEpoch", needs="Produce")
async def end_of_current_epoch(t: Probe) -> None:
    """The current epoch ends at the log end offset."""
    partition = await _five_records(t)
    t.expect(await partition.end_of_epoch(partition.epoch), leader_epoch=partition.epoch, end_offset=5)


@check("OffsetForLeaderEpoch", needs="Produce")
async def end_of_unknown_epoch(t: Probe) -> None:
    """An epoch that has not begun, or -1, has epoch -1 and offset -1, with no error."""
    partition = await _five_records(t)
    for epoch in (partition.epoch + 5, -1):
        t.expect(await partition.end_of_epoch(epoch), leader_epoch=-1, end_offset=-1)


@check("OffsetForLeaderEpoch")
async def epoch_of_unknown_partition(t: Probe) -> None:
    """An unknown topic or partition gets UNKNOWN_TOPIC_OR_PARTITION."""
    for partition in (missing_partition(t), (await shared_partition(t)).sibling(9999)):
        t.expect(await partition.end_of_epoch(0), ErrorCode.UNKNOWN_TOPIC_OR_PARTITION, end_offset=-1)


@check("Fetch 12+", needs="Produce")
async def diverging_epoch(t: Probe) -> None:
    """A client that has read past the end of its last epoch is told where that epoch ends (KIP-595)."""
    partition = await _five_records(t)
    fetched = await partition.fetch(partition.at(9, last_fetched_epoch=partition.epoch))
    t.expect(fetched, diverging_epoch=fetch.EpochEndOffset(epoch=partition.epoch, end_offset=5), records=b"")


@check("DeleteRecords", needs="Produce, ListOffsets")
async def delete_records(t: Probe) -> None:
    """DeleteRecords moves the log start to the offset, inside a batch too, and leaves the end."""
    partition = await _five_records(t)
    t.expect(await partition.delete_before(2), low_watermark=2, partition_index=partition.index)
    t.expect(await partition.offset_at(EARLIEST), offset=2)
    await partition.expect_end(5)


@check("DeleteRecords", needs="Produce")
async def delete_all_records(t: Probe) -> None:
    """Offset -1 deletes up to the high watermark, and offsets go on from there."""
    partition = await _five_records(t)
    t.expect(await partition.delete_before(-1), low_watermark=5)
    t.expect(await partition.produce(batch()), base_offset=5)


@check("DeleteRecords", needs="Produce")
async def start_never_moves_back(t: Probe) -> None:
    """An offset below the log start succeeds and changes nothing."""
    partition = await _five_records(t)
    t.expect(await partition.delete_before(4))
    t.expect(await partition.delete_before(1), low_watermark=4)


@check("DeleteRecords", needs="Produce")
async def delete_out_of_range(t: Probe) -> None:
    """An offset past the high watermark, or below -1, gets OFFSET_OUT_OF_RANGE."""
    partition = await _five_records(t)
    for offset in (6, -2):
        t.expect(await partition.delete_before(offset), ErrorCode.OFFSET_OUT_OF_RANGE, low_watermark=-1)


@check("DeleteRecords")
async def delete_from_unknown_partition(t: Probe) -> None:
    """An unknown topic or partition gets UNKNOWN_TOPIC_OR_PARTITION."""
    for partition in (missing_partition(t), (await shared_partition(t)).sibling(9999)):
        t.expect(await partition.delete_before(0), ErrorCode.UNKNOWN_TOPIC_OR_PARTITION, low_watermark=-1)


@check("DeleteRecords", needs="Produce")
async def delete_from_compacted_topic(t: Probe) -> None:
    """A topic that is only compacted refuses with POLICY_VIOLATION."""
    partition = await (await new_partition(t, {"cleanup.policy": "compact"})).fill(batch())
    t.expect(await partition.delete_before(1), ErrorCode.POLICY_VIOLATION)


@check("DeleteRecords", broker_wide=True)
async def delete_from_internal_topic(t: Probe) -> None:
    """Records cannot be deleted from the topic of committed offsets: INVALID_TOPIC_EXCEPTION."""
    t.expect(await (await offsets_partition(t)).delete_before(0), ErrorCode.INVALID_TOPIC_EXCEPTION)


@check("Fetch", needs="Produce", slow=True)
async def compaction(t: Probe) -> None:
    """Compaction keeps each key's last value at its offset, each batch's last offset, and the log end offset."""
    configs = {
        "cleanup.policy": "compact",
        "segment.ms": "1000",
        "min.cleanable.dirty.ratio": "0",
        "retention.ms": "1000",
    }
    partition = await new_partition(t, configs)
    then = now_ms() - _DAY_MS  # far past retention.ms, which does not apply
    pairs = [[(b"a", b"kept"), (b"b", b"old")], [(b"b", b"new")]]
    await partition.fill(*(build_batch([Record(*pair, timestamp=then) for pair in each]) for each in pairs))
    await partition.fill(batch(b"rolls the segment"))

    async def offsets() -> list[int]:
        return offsets_in(await partition.read())

    await t.becomes("offsets", offsets, [0, 2, 3], extra_s=_CLEANER_S)
    fetched = t.expect(await partition.read(), high_watermark=4, log_start_offset=0)
    t.equal("values", values_in(fetched), [b"kept", b"new", b"rolls the segment"])
    t.equal("last offsets", [header.last_offset for header in headers_in(fetched)], [1, 2, 3])


@check("Fetch 12", needs="Produce, ListOffsets, InitProducerId, AddPartitionsToTxn, EndTxn", slow=True)
async def compaction_of_an_abort(t: Probe) -> None:
    """Compaction drops an aborted record, and keeps its marker for readers that have seen the record."""
    configs = {"cleanup.policy": "compact", "segment.ms": "1000", "min.cleanable.dirty.ratio": "0"}
    partition, producer = await new_partition(t, configs), await new_transactional(t)
    await producer.write(partition)
    await producer.finish(commit=False)
    await partition.until_stable(2)
    await trio.sleep(1.1)  # segment.ms, by the marker's timestamp
    await partition.fill(batch(b"rolls the segment"))

    async def offsets() -> list[int]:
        return offsets_in(await partition.read())

    await t.becomes("offsets", offsets, [2], extra_s=_CLEANER_S)
    t.equal("markers", [header.last_offset for header in headers_in(await partition.read()) if header.is_control], [1])
