"""What consumers see of transactions: the last stable offset, the aborted list, and markers."""

import struct
from typing import Any

from odradek.conformance.check import check
from odradek.conformance.drivers.batches import batch, batches_in, headers_in, now_ms, timed_batch, values_in
from odradek.conformance.drivers.groups import LONG_MS
from odradek.conformance.drivers.partitions import (
    LATEST,
    READ_COMMITTED,
    Partition,
    fetch_request,
    missing_partition,
    new_partition,
    new_partitions,
    partitions_in,
)
from odradek.conformance.drivers.producers import Transactional, new_transactional
from odradek.conformance.matching import at_least
from odradek.conformance.probe import Probe
from odradek.wire.errors import ErrorCode
from odradek.wire.messages import fetch
from odradek.wire.messages.write_txn_markers import (
    WritableTxnMarker,
    WritableTxnMarkerPartitionResult,
    WritableTxnMarkerTopic,
    WriteTxnMarkersRequest,
)
from odradek.wire.records.record import read_records


async def _open_after_one(t: Probe) -> tuple[Transactional, Partition]:
    """A plain record, a record of an open transaction, and another plain one."""
    partition, producer = await new_partition(t), await new_transactional(t)
    await partition.fill(batch(b"before"))
    await producer.write(partition, b"open")
    return producer, await partition.fill(batch(b"after"))


async def _ended(t: Probe, commit: bool) -> tuple[Transactional, Partition]:
    """A record and its marker."""
    partition, producer = await new_partition(t), await new_transactional(t)
    await producer.write(partition)
    await producer.finish(commit)
    await partition.until_stable(2)
    return producer, partition


def _aborted(fetched: fetch.PartitionData) -> list[tuple[int, int]]:
    return [(each.producer_id, each.first_offset) for each in fetched.aborted_transactions or ()]


async def _write_marker(
    t: Probe, partition: Partition, producer: Transactional, **fields: Any
) -> WritableTxnMarkerPartitionResult:
    """An abort, as an operator sends it to end a transaction that hangs (KIP-664)."""
    topics = [WritableTxnMarkerTopic(name=partition.name, partition_indexes=[partition.index])]
    marker = WritableTxnMarker(producer_id=producer.id, producer_epoch=producer.epoch, topics=topics, **fields)
    response = await t.ask(WriteTxnMarkersRequest(markers=[marker]), partition.broker)
    return t.only(t.only(t.expect(t.only(response.markers), producer_id=producer.id).topics).partitions)


@check("Fetch", needs="Produce, InitProducerId, AddPartitionsToTxn")
async def stops_at_open_transaction(t: Probe) -> None:
    """read_committed stops before the first record of an open transaction, and read_uncommitted does not."""
    _, partition = await _open_after_one(t)
    committed = t.expect(await partition.fetch(isolation_level=READ_COMMITTED))
    later = values_in(committed) + values_in(t.expect(await partition.fetch(1, isolation_level=READ_COMMITTED)))
    t.equal("unstable values", [each for each in later if each != b"before"], [])
    t.equal("committed", values_in(committed), [b"before"])
    t.expect(committed, last_stable_offset=1, high_watermark=3)
    t.equal(
        "uncommitted", values_in(t.expect(await partition.read(), last_stable_offset=1)), [b"before", b"open", b"after"]
    )


@check("Fetch", needs="Produce, InitProducerId, AddPartitionsToTxn")
async def beyond_the_stable_offset(t: Probe) -> None:
    """Between the last stable offset and the end, read_committed gets nothing and no error."""
    _, partition = await _open_after_one(t)
    t.expect(await partition.fetch(2, isolation_level=READ_COMMITTED), records=b"")


@check("ListOffsets 2+", needs="Produce, InitProducerId, AddPartitionsToTxn")
async def end_by_isolation(t: Probe) -> None:
    """For read_committed the log ends at the last stable offset."""
    _, partition = await _open_after_one(t)
    t.expect(await partition.offset_at(LATEST, READ_COMMITTED), offset=1)
    t.expect(await partition.offset_at(LATEST), offset=3)


@check("ListOffsets 2+", needs="Produce, InitProducerId, AddPartitionsToTxn")
async def time_by_isolation(t: Probe) -> None:
    """For read_committed a time finds no record at or past the last stable offset."""
    _, partition = await _open_after_one(t)
    await partition.fill(timed_batch(later := now_ms() + 60_000))
    t.expect(await partition.offset_at(later, READ_COMMITTED), offset=-1)
    t.expect(await partition.offset_at(later), offset=3)


@check("Produce", needs="Fetch, ListOffsets, InitProducerId, AddPartitionsToTxn, EndTxn")
async def commit_is_visible(t: Probe) -> None:
    """A commit makes the records readable in every partition, with nothing listed as aborted."""
    partitions, producer = (
        await new_partitions(t, 2),
        await new_transactional(t),
    )
    for partition in partitions:
        await producer.write(partition)
    t.expect(await producer.end(commit=True))
    for partition in partitions:
        await partition.until_stable(2)
        fetched = await partition.read(isolation_level=READ_COMMITTED)
        t.equal("values and aborted", (values_in(fetched), _aborted(fetched)), ([b"value"], []))


@check("Fetch", needs="Produce, InitProducerId, AddPartitionsToTxn, EndTxn")
async def commit_wakes_a_fetch(t: Probe) -> None:
    """A held read_committed fetch is not answered by a transaction's write, but by its commit."""
    partition, producer = await new_partition(t), await new_transactional(t)
    connection = await t.new_connection(partition.broker)
    held = await connection.send(
        fetch_request(partition.at(0), isolation_level=READ_COMMITTED, min_bytes=1, max_wait_ms=LONG_MS)
    )
    await producer.write(partition)
    await connection.expect_silence()
    await producer.finish(commit=True)
    t.equal("values", values_in(t.only(partitions_in(await connection.answer_to(held)))), [b"value"])


@check("Fetch", needs="Produce, ListOffsets, InitProducerId, AddPartitionsToTxn, EndTxn")
async def abort_is_listed(t: Probe) -> None:
    """read_committed gets aborted records, their marker and the list by which to drop them."""
    producer, partition = await _ended(t, commit=False)
    fetched = t.expect(await partition.read(isolation_level=READ_COMMITTED), last_stable_offset=2)
    t.equal("aborted", _aborted(fetched), [(producer.id, 0)])
    t.equal("control batches", [header.is_control for header in headers_in(fetched)], [False, True])


@check("Fetch", needs="Produce, ListOffsets, InitProducerId, AddPartitionsToTxn, EndTxn")
async def uncommitted_has_no_list(t: Probe) -> None:
    """read_uncommitted gets aborted records and a null list."""
    _, partition = await _ended(t, commit=False)
    t.equal("values", values_in(t.expect(await partition.read(), aborted_transactions=None)), [b"value"])


@check("Fetch", needs="Produce, ListOffsets, InitProducerId, AddPartitionsToTxn, EndTxn")
async def aborted_list_is_complete(t: Probe) -> None:
    """Every aborted transaction that overlaps the records is listed, in the order of the markers."""
    partition, first, second = await new_partition(t), await new_transactional(t), await new_transactional(t)
    for producer in (first, second, first):
        await producer.write(partition)
    await second.finish(commit=False)
    await t.eventually(lambda: partition.offset_at(LATEST), offset=4)
    await first.finish(commit=False)
    await partition.until_stable(5)
    for offset, expected in ((2, [(second.id, 1), (first.id, 0)]), (4, [(first.id, 0)])):
        t.equal(
            f"aborted from {offset}", _aborted(await partition.fetch(offset, isolation_level=READ_COMMITTED)), expected
        )


@check("ListOffsets 2+", needs="Produce, InitProducerId, AddPartitionsToTxn, EndTxn")
async def earliest_open_transaction(t: Probe) -> None:
    """The last stable offset stays at the earliest open transaction, whatever ends after it."""
    partition, first, second = await new_partition(t), await new_transactional(t), await new_transactional(t)
    for producer in (first, second):
        await producer.write(partition)
    await second.finish(commit=True)
    await t.eventually(lambda: partition.offset_at(LATEST), offset=3)
    t.expect(await partition.offset_at(LATEST, READ_COMMITTED), offset=0)


@check("EndTxn", needs="Produce, Fetch, ListOffsets, InitProducerId, AddPartitionsToTxn")
async def marker_format(t: Probe) -> None:
    """A marker is a control batch with a 4-byte key, 0 for abort or 1 for commit, and a 6-byte value."""
    for commit in (False, True):
        producer, partition = await _ended(t, commit)
        header, data = t.only(batches_in(await partition.read(1)))
        t.equal("flags", (header.is_control, header.is_transactional), (True, True))
        t.equal("producer", (header.producer_id, header.producer_epoch), (producer.id, producer.epoch))
        marker = t.only(list(read_records(data)))
        t.equal("key and size of value", (marker.key, len(marker.value or b"")), (struct.pack(">hh", 0, commit), 6))


@check("DescribeProducers", needs="Produce, ListOffsets, InitProducerId, AddPartitionsToTxn, EndTxn")
async def open_transaction_is_described(t: Probe) -> None:
    """DescribeProducers tells where an open transaction starts, and -1 once it has ended."""
    producer, partition = await _open_after_one(t)
    t.expect(
        t.only((await partition.producers()).active_producers), producer_id=producer.id, current_txn_start_offset=1
    )
    await producer.finish(commit=True)
    await partition.until_stable(4)
    t.expect(
        t.only((await partition.producers()).active_producers),
        current_txn_start_offset=-1,
        coordinator_epoch=at_least(0),
    )


@check("WriteTxnMarkers", needs="Produce, Fetch, InitProducerId, AddPartitionsToTxn")
async def operator_aborts(t: Probe) -> None:
    """An abort marker from an operator ends an open transaction in that partition."""
    producer, partition = await _open_after_one(t)
    t.expect(await _write_marker(t, partition, producer), partition_index=partition.index)
    t.equal(
        "aborted",
        _aborted(t.expect(await partition.read(isolation_level=READ_COMMITTED), last_stable_offset=4)),
        [(producer.id, 1)],
    )


@check("WriteTxnMarkers", needs="Produce, InitProducerId, AddPartitionsToTxn")
async def marker_of_old_producer(t: Probe) -> None:
    """A marker with an older producer epoch gets INVALID_PRODUCER_EPOCH."""
    partition, producer = await new_partition(t), await new_transactional(t)
    zombie = producer.zombie()
    t.given(await producer.init(), "start the producer again")
    await producer.write(partition)
    t.expect(await _write_marker(t, partition, zombie), ErrorCode.INVALID_PRODUCER_EPOCH)


@check("WriteTxnMarkers", needs="InitProducerId")
async def marker_of_old_coordinator(t: Probe) -> None:
    """A marker with an older coordinator epoch gets TRANSACTION_COORDINATOR_FENCED."""
    partition, producer = await new_partition(t), await new_transactional(t)
    t.expect(await _write_marker(t, partition, producer, coordinator_epoch=5))
    t.expect(await _write_marker(t, partition, producer, coordinator_epoch=4), ErrorCode.TRANSACTION_COORDINATOR_FENCED)


@check("WriteTxnMarkers", needs="InitProducerId")
async def marker_for_unknown_partition(t: Probe) -> None:
    """A marker for an unknown partition gets UNKNOWN_TOPIC_OR_PARTITION."""
    t.expect(
        await _write_marker(t, missing_partition(t), await new_transactional(t)), ErrorCode.UNKNOWN_TOPIC_OR_PARTITION
    )
