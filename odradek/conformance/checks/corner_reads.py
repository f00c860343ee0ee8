"""Fetches and look-ups of offsets on which generated scripts showed brokers to differ."""

from functools import partial

from odradek.conformance.check import check
from odradek.conformance.drivers.batches import batch, headers_in, timed_batch
from odradek.conformance.drivers.partitions import (
    GREATEST_TIMESTAMP,
    LATEST,
    READ_COMMITTED,
    Partition,
    fetch_request,
    missing_partition,
    new_partition,
    new_partitions,
    partitions_in,
    shared_partition,
)
from odradek.conformance.drivers.producers import new_transactional
from odradek.conformance.drivers.sessions import open_session
from odradek.conformance.drivers.topics import create, delete, look_up, new_topic, placed, ready
from odradek.conformance.matching import one_of
from odradek.conformance.probe import Probe
from odradek.conformance.verdicts import Blocked
from odradek.wire.errors import ErrorCode
from odradek.wire.messages.fetch import ForgottenTopic
from odradek.wire.messages.list_offsets import ListOffsetsRequest, ListOffsetsTopic

# Kafka's code is that of an uncaught exception, so a broker may as well name the fault.
_REFUSED = one_of(ErrorCode.UNKNOWN_SERVER_ERROR, ErrorCode.INVALID_REQUEST)


@check("Fetch", "ListOffsets 2+")
async def unknown_isolation_level(t: Probe) -> None:
    """An isolation level other than 0 and 1 is refused."""
    partition = await shared_partition(t)
    t.expect(await partition.offset_at(LATEST, isolation_level=2), _REFUSED)
    answer = await t.ask(fetch_request(partition.at(0), isolation_level=2), partition.broker)
    t.equal("the error", answer.error_code or t.only(partitions_in(answer)).error_code, _REFUSED)


@check("Fetch 4-12")
async def isolation_level_with_nothing_to_read(t: Probe) -> None:
    """A fetch of an unknown topic alone gets UNKNOWN_TOPIC_OR_PARTITION, whatever its isolation level."""
    t.expect(await missing_partition(t).fetch(isolation_level=2), ErrorCode.UNKNOWN_TOPIC_OR_PARTITION)


@check("Fetch", needs="Produce")
async def negative_size(t: Probe) -> None:
    """A negative `partition_max_bytes` is refused once there are records to read."""
    partition = await (await new_partition(t)).fill(batch())
    t.expect(await partition.fetch(partition.at(1, -1)), high_watermark=1)
    t.expect(await partition.fetch(partition.at(0, -1)), _REFUSED)


@check("Fetch", needs="Produce")
async def no_aborted_list_without_room(t: Probe) -> None:
    """A read_committed fetch has a null list of aborted transactions for a partition whose first batch does not fit."""
    first, second = [await each.fill(batch()) for each in await new_partitions(t, 2)]
    request = fetch_request(first.at(0), second.at(0, 1), isolation_level=READ_COMMITTED)
    lists = [each.aborted_transactions for each in partitions_in(await t.ask(request, first.broker))]
    t.equal("the aborted transactions", lists, [[], None])


@check("Fetch 12+")
async def no_aborted_list_on_divergence(t: Probe) -> None:
    """A read_committed fetch that reports a diverging epoch has a null list of aborted transactions."""
    partition = await shared_partition(t)
    ahead = partition.at(5, last_fetched_epoch=partition.epoch)
    answer = t.expect(await partition.fetch(ahead, isolation_level=READ_COMMITTED), aborted_transactions=None)
    t.equal("the end of the epoch", answer.diverging_epoch.end_offset, 0)


@check("Fetch 7+", needs="Produce")
async def turns_within_a_session(t: Probe) -> None:
    """A session serves its partitions in the order it got them, and moves each that returns records to the end."""
    first, second = await new_partitions(t, 2)
    session = await open_session(t, first, second)
    t.expect(await session.fetch())
    for each in (second, first):
        await each.fill(batch())
    for served in (first, second) * 5:  # often enough that a random order does not pass
        with_records = [each for each in partitions_in(await session.fetch(max_bytes=1)) if each.records]
        t.equal("the partition served", t.only(with_records).partition_index, served.index)


@check("Fetch 7+")
async def last_fetch_of_a_session(t: Probe) -> None:
    """A fetch that empties its session ends it, and is answered for the partitions that it names."""
    partition = await shared_partition(t)
    session = await open_session(t, partition)
    forgotten = ForgottenTopic(topic=partition.name, topic_id=partition.topic.id, partitions=[partition.index])
    answer = t.expect(await session.fetch(partition.at(0), forgotten_topics_data=[forgotten]), session_id=0)
    t.expect(t.only(partitions_in(answer)), high_watermark=0)


async def _delete_topic_of(partition: Partition) -> None:
    t = partition.t
    t.given(await delete(t, partition.name), "delete a topic")
    await t.eventually(partial(look_up, t, partition.name, partition.broker), ErrorCode.UNKNOWN_TOPIC_OR_PARTITION)


@check("Fetch 13+", needs="CreateTopics, DeleteTopics")
async def deleted_topic_in_a_session(t: Probe) -> None:
    """A session reports a deleted topic as UNKNOWN_TOPIC_OR_PARTITION, and as INCONSISTENT_TOPIC_ID once remade."""
    partition = Partition(t, await new_topic(t), 0)
    session = await open_session(t, partition)
    await _delete_topic_of(partition)
    t.expect(t.only(partitions_in(await session.fetch())), ErrorCode.UNKNOWN_TOPIC_OR_PARTITION)
    async for _ in t.attempts():  # some brokers choose a leader at random, whatever the assignment says
        t.given(await create(t, placed(partition.name, [partition.broker])), "create the topic again")
        if Partition(t, await ready(t, partition.name), 0).broker == partition.broker:
            break
        await _delete_topic_of(partition)
    else:
        raise Blocked("could not create the topic again with the same leader")
    t.expect(t.only(partitions_in(await session.fetch())), ErrorCode.INCONSISTENT_TOPIC_ID)


@check("Fetch", needs="Produce, InitProducerId, AddPartitionsToTxn, EndTxn")
async def timestamp_type_of_a_marker(t: Probe) -> None:
    """On a LogAppendTime topic a transaction's marker is marked LogAppendTime too."""
    partition = await new_partition(t, {"message.timestamp.type": "LogAppendTime"})
    producer = await new_transactional(t)
    await producer.write(partition)
    await producer.finish(commit=True)
    await partition.until_stable(2)
    marks = [(header.is_control, header.has_log_append_time) for header in headers_in(await partition.read())]
    t.equal("control and LogAppendTime", marks, [(False, True), (True, True)])


@check("ListOffsets 7+", needs="Produce")
async def greatest_of_no_timestamps(t: Probe) -> None:
    """Among records that have no timestamps, the first has the greatest."""
    partition = await (await new_partition(t)).fill(timed_batch(-1, -1), timed_batch(-1))
    t.expect(await partition.offset_at(GREATEST_TIMESTAMP), offset=0, timestamp=-1)


@check("ListOffsets")
async def topic_without_partitions(t: Probe) -> None:
    """A topic that a ListOffsets names with no partition is left out of the response, though not by Kafka 3.9."""
    partition = await shared_partition(t)
    request = ListOffsetsRequest(replica_id=-1, topics=[ListOffsetsTopic(name=partition.name)])
    names = [topic.name for topic in (await t.ask(request, partition.broker)).topics]
    t.equal("the topics answered", names, t.by_release(kafka_3=[partition.name], kafka_4=[]))


@check("OffsetForLeaderEpoch", needs="Produce")
async def end_of_an_epoch_below_minus_one(t: Probe) -> None:
    """Only epoch -1 is unknown: -2 is one before the first, and ends where that starts."""
    partition = await (await new_partition(t)).fill(batch())
    t.expect(await partition.end_of_epoch(-2), leader_epoch=-2, end_offset=0)


@check("Fetch 13+")
async def order_of_the_unknown(t: Probe) -> None:
    """A fetch answers for the partitions that exist, then for unknown topic ids, and then for unknown partitions."""
    partition = await shared_partition(t)
    request = fetch_request(partition.sibling(99).at(0), missing_partition(t).at(0), partition.at(0))
    errors = [each.error_code for each in partitions_in(await t.ask(request, partition.broker))]
    t.equal("the errors", errors, [ErrorCode.NONE, ErrorCode.UNKNOWN_TOPIC_ID, ErrorCode.UNKNOWN_TOPIC_OR_PARTITION])
