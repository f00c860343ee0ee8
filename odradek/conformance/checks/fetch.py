"""Fetch without a session: offsets, sizes and waiting."""

import trio

from odradek.conformance.check import check
from odradek.conformance.drivers.batches import batch, headers_in, offsets_in, values_in
from odradek.conformance.drivers.groups import LONG_MS
from odradek.conformance.drivers.partitions import (
    MEBIBYTE,
    READ_COMMITTED,
    Partition,
    fetch_request,
    missing_partition,
    new_partition,
    new_partitions,
    partitions_in,
    shared_partition,
)
from odradek.conformance.matching import at_least, between, including, one_of
from odradek.conformance.probe import Probe
from odradek.wire.errors import ErrorCode
from odradek.wire.messages import fetch


async def _three_batches(t: Probe) -> Partition:
    """Offsets 0-1, 2-4 and 5."""
    return await (await new_partition(t)).fill(batch(b"0", b"1"), batch(b"2", b"3", b"4"), batch(b"5"))


def _bases(fetched: fetch.PartitionData) -> list[int]:
    return [header.base_offset for header in headers_in(fetched)]


async def _filled(t: Probe, count: int) -> list[Partition]:
    return [await partition.fill(batch(bytes(500))) for partition in await new_partitions(t, count)]


@check("Fetch", needs="Produce")
async def from_an_offset(t: Probe) -> None:
    """A fetch returns the batches from its offset on, in order."""
    partition = await _three_batches(t)
    t.equal("offsets", offsets_in(await partition.read(2)), [2, 3, 4, 5])


@check("Fetch", needs="Produce")
async def inside_a_batch(t: Probe) -> None:
    """An offset inside a batch returns that whole batch, the last batch too."""
    partition = await (await new_partition(t)).fill(batch(b"0", b"1"), batch(b"2", b"3", b"4"))
    t.equal("offsets", offsets_in(t.expect(await partition.fetch(1)))[:2], [0, 1])
    t.equal("offsets", offsets_in(t.expect(await partition.fetch(4))), [2, 3, 4])


@check("Fetch", needs="Produce")
async def fills_the_response(t: Probe) -> None:
    """A fetch returns as many batches as fit, not one at a time."""
    t.equal("batches", _bases(t.expect(await (await _three_batches(t)).fetch())), [0, 2, 5])


@check("Fetch", needs="Produce")
async def watermarks(t: Probe) -> None:
    """A good answer has the high watermark, the last stable offset and the log start, with records or without."""
    partition = await (await new_partition(t)).fill(batch(b"0", b"1"))
    for offset in (0, 2):
        t.expect(await partition.fetch(offset), high_watermark=2, last_stable_offset=2, log_start_offset=0)


@check("Fetch 11+")
async def no_preferred_replica(t: Probe) -> None:
    """With no rack the preferred read replica is -1, not 0."""
    t.expect(await (await shared_partition(t)).fetch(), preferred_read_replica=-1)


@check("Fetch")
async def topic_is_echoed(t: Probe) -> None:
    """The answer names the topic as the request did, by name or by id."""
    partition = await shared_partition(t)
    topic = t.only(t.expect(await t.ask(fetch_request(partition.at(0)), partition.broker)).responses)
    t.expect(topic, topic=partition.name, topic_id=partition.topic.id)


@check("Fetch")
async def at_the_end(t: Probe) -> None:
    """The log end offset is a valid offset, and its records are empty, never null."""
    t.expect(await (await shared_partition(t)).fetch(0), records=b"", high_watermark=0)


@check("Fetch")
async def past_the_end(t: Probe) -> None:
    """An offset past the end, or a negative one, gets OFFSET_OUT_OF_RANGE."""
    partition = await shared_partition(t)
    for offset in (1, 2**63 - 1, -1):
        t.expect(await partition.fetch(offset), ErrorCode.OFFSET_OUT_OF_RANGE)


@check("Fetch", needs="Produce, DeleteRecords")
async def below_the_start(t: Probe) -> None:
    """An offset below the log start gets OFFSET_OUT_OF_RANGE, and the start itself is served."""
    partition = await _three_batches(t)
    t.given(await partition.delete_before(3), "delete records")
    t.expect(await partition.fetch(2), ErrorCode.OFFSET_OUT_OF_RANGE)
    t.equal("offsets", offsets_in(t.expect(await partition.fetch(3), log_start_offset=3)), including(3, 4))


@check("Fetch")
async def failed_partition_fields(t: Probe) -> None:
    """A failed partition has empty records, never null, and a high watermark of -1."""
    partition = await shared_partition(t)
    t.expect(await partition.fetch(1), ErrorCode.OFFSET_OUT_OF_RANGE, records=b"", high_watermark=-1)
    t.expect(
        await partition.sibling(9999).fetch(), ErrorCode.UNKNOWN_TOPIC_OR_PARTITION, records=b"", high_watermark=-1
    )


@check("Fetch 4-12")
async def unknown_topic(t: Probe) -> None:
    """An unknown topic gets UNKNOWN_TOPIC_OR_PARTITION."""
    t.expect(await missing_partition(t).fetch(), ErrorCode.UNKNOWN_TOPIC_OR_PARTITION)


@check("Fetch 13+")
async def unknown_topic_id(t: Probe) -> None:
    """An unknown topic id gets UNKNOWN_TOPIC_ID, with the id echoed."""
    missing = missing_partition(t)
    topic = t.expect(t.only(t.expect(await t.ask(fetch_request(missing.at(0)))).responses), topic_id=missing.topic.id)
    t.expect(t.only(topic.partitions), ErrorCode.UNKNOWN_TOPIC_ID)


@check("Fetch")
async def no_topics(t: Probe) -> None:
    """A fetch of no topics is answered at once with none."""
    t.expect(await t.ask(fetch_request(min_bytes=1, max_wait_ms=LONG_MS)), responses=[])


@check("Fetch")
async def request_order(t: Probe) -> None:
    """Every partition comes back once, under one entry for its topic, in the order of the request."""
    first, second, third = await new_partitions(t, 3)
    response = await t.ask(fetch_request(third.at(0), first.at(0), second.at(0)), first.broker)
    t.equal(
        "partitions",
        [each.partition_index for each in t.only(response.responses).partitions],
        [third.index, first.index, second.index],
    )


@check("Fetch", needs="Produce")
async def partitions_fail_alone(t: Probe) -> None:
    """A failed partition does not keep the records of another from being served."""
    partition = await (await new_partition(t)).fill(batch(b"kept"))
    response = await t.ask(fetch_request(partition.sibling(9999).at(0), partition.at(0)), partition.broker)
    answers = {each.partition_index: each for each in partitions_in(t.expect(response))}
    t.expect(answers[9999], ErrorCode.UNKNOWN_TOPIC_OR_PARTITION)
    t.equal("values", values_in(t.expect(answers[partition.index])), [b"kept"])


@check("Fetch", needs="Produce")
async def first_batch_beats_partition_limit(t: Probe) -> None:
    """The first batch comes whole, and alone, even if it is above partition_max_bytes."""
    partition = await _three_batches(t)
    t.equal("batches", _bases(t.expect(await partition.fetch(partition.at(2, partition_max_bytes=1)))), [2])


@check("Fetch", needs="Produce")
async def first_batch_beats_response_limit(t: Probe) -> None:
    """The first batch comes whole, and alone, even if it is above max_bytes."""
    t.equal("batches", _bases(t.expect(await (await _three_batches(t)).fetch(max_bytes=1))), [0])


@check("Fetch", needs="Produce")
async def partition_limit(t: Probe) -> None:
    """After the first batch, partition_max_bytes holds."""
    each = batch(bytes(500))
    partition = await (await new_partition(t)).fill(each, each, each)
    limit = 2 * len(each) + 100
    fetched = t.expect(await partition.fetch(partition.at(0, limit)))
    t.equal("size", len(fetched.records or b""), between(2 * len(each), limit))


@check("Fetch", needs="Produce")
async def response_limit_in_request_order(t: Probe) -> None:
    """max_bytes is spent on partitions in the order of the request."""
    first, second = await _filled(t, 2)
    for one, other in ((first, second), (second, first)):
        answers = partitions_in(await t.ask(fetch_request(one.at(0), other.at(0), max_bytes=700), first.broker))
        t.equal(
            "batches",
            {each.partition_index: _bases(t.expect(each)) for each in answers},
            {one.index: [0], other.index: []},
        )


@check("Fetch", needs="Produce")
async def first_partition_with_data(t: Probe) -> None:
    """The batch that may exceed the limits is that of the first partition with data, and no other."""
    drained, first, second = await _filled(t, 3)
    request = fetch_request(drained.at(1, 10), first.at(0, 10), second.at(0, 10))
    t.equal("batches", [_bases(each) for each in partitions_in(await t.ask(request, first.broker))], [[], [0], []])


@check("Fetch", slow=True)
async def waits_for_max_wait(t: Probe) -> None:
    """With nothing to read, the answer comes empty after max_wait_ms."""
    partition = await shared_partition(t)
    started = trio.current_time()
    t.expect(await partition.fetch(min_bytes=1, max_wait_ms=1500), records=b"")
    t.equal("seconds held", trio.current_time() - started, at_least(1.4))


@check("Fetch", needs="Produce")
async def woken_by_a_write(t: Probe) -> None:
    """A held fetch is answered as soon as a record arrives."""
    partition = await new_partition(t)
    connection = await t.new_connection(partition.broker)
    held = await connection.send(fetch_request(partition.at(0), min_bytes=1, max_wait_ms=LONG_MS))
    await connection.expect_silence()
    await partition.fill(batch(b"news"))
    t.equal("values", values_in(t.expect(t.only(partitions_in(await connection.answer_to(held))))), [b"news"])


@check("Fetch", needs="Produce")
async def waits_for_min_bytes(t: Probe) -> None:
    """A fetch is held until min_bytes are there, counted over all its partitions."""
    first, second = await new_partitions(t, 2)
    await first.fill(batch(bytes(500)))
    connection = await t.new_connection(first.broker)
    held = await connection.send(fetch_request(first.at(0), second.at(0), min_bytes=1000, max_wait_ms=LONG_MS))
    await connection.expect_silence()
    await second.fill(batch(bytes(500)))
    t.equal("batches", [_bases(each) for each in partitions_in(await connection.answer_to(held))], [[0], [0]])


@check("Fetch", needs="Produce")
async def less_than_min_bytes(t: Probe) -> None:
    """When max_wait_ms runs out, what there is gets served, though it is less than min_bytes."""
    partition = await (await new_partition(t)).fill(batch(b"little"))
    t.equal("values", values_in(t.expect(await partition.fetch(min_bytes=MEBIBYTE, max_wait_ms=20))), [b"little"])


@check("Fetch")
async def no_wait(t: Probe) -> None:
    """With min_bytes or max_wait_ms at zero, the answer comes at once."""
    partition = await shared_partition(t)
    t.expect(await partition.fetch(min_bytes=0, max_wait_ms=LONG_MS))
    t.expect(await partition.fetch(min_bytes=1, max_wait_ms=0))


@check("Fetch")
async def error_ends_the_wait(t: Probe) -> None:
    """An error on a partition that exists ends the wait at once."""
    first, second = await new_partitions(t, 2)
    request = fetch_request(first.at(0), second.at(7), min_bytes=1, max_wait_ms=LONG_MS)
    t.expect(partitions_in(await t.ask(request, first.broker))[1], ErrorCode.OFFSET_OUT_OF_RANGE)


@check("Fetch")
async def unknown_partition_and_the_wait(t: Probe) -> None:
    """An unknown partition ends the wait only if nothing else was asked for."""
    partition = await shared_partition(t)
    unknown = partition.sibling(9999)
    t.expect(await unknown.fetch(min_bytes=1, max_wait_ms=LONG_MS), ErrorCode.UNKNOWN_TOPIC_OR_PARTITION)
    connection = await t.new_connection(partition.broker)
    await connection.send(fetch_request(partition.at(0), unknown.at(0), min_bytes=1, max_wait_ms=LONG_MS))
    await connection.expect_silence()


@check("Fetch", needs="Produce")
async def committed_without_transactions(t: Probe) -> None:
    """With no transaction, read_committed sees everything and has no aborted transactions."""
    fetched = await (await _three_batches(t)).read(isolation_level=READ_COMMITTED)
    t.expect(fetched, last_stable_offset=6, aborted_transactions=one_of([], None))
    t.equal("offsets", offsets_in(fetched), list(range(6)))
