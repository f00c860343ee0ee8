"""Which records a ShareFetch acquires (KIP-932)."""

from odradek.conformance.check import check
from odradek.conformance.drivers.batches import batch, now_ms, timed_batch
from odradek.conformance.drivers.partitions import missing_partition, new_partition, new_partitions
from odradek.conformance.drivers.producers import new_transactional
from odradek.conformance.drivers.share_consumers import (
    ACCEPT,
    GAP,
    RECORD_LIMIT,
    RELEASE,
    SETTING_UP,
    ShareConsumer,
    acks,
    acquired_in,
    holding,
    queue_of,
    share_consumer,
    share_group,
)
from odradek.conformance.matching import including
from odradek.conformance.probe import Probe
from odradek.wire.errors import ErrorCode
from odradek.wire.messages.share_fetch import FetchPartition, FetchTopic
from odradek.wire.records.batch import iter_batches

_NEEDS = f"{SETTING_UP}, ShareAcknowledge"
_TRANSACTIONS = f"{_NEEDS}, InitProducerId, AddPartitionsToTxn, EndTxn, ListOffsets"
_HOUR_MS = 3_600_000


@check("ShareFetch", needs=_NEEDS, only="4.4")
async def members_share_a_partition(t: Probe) -> None:
    """Each member acquires whole batches up to its max_records, and none that another holds."""
    first = await queue_of(t, 3, 3, 3, 3)
    second = await first.another()
    answer = await first.expect_records((0, 5, 1), max_records=4)
    t.equal("batches", [header.base_offset for header, _ in iter_batches(answer.records)], [0, 3])
    await second.expect_records((6, 8, 1), max_records=3)
    await first.expect_records((9, 11, 1))
    await second.expect_nothing()


@check("ShareFetch", needs=_NEEDS, only="4.4")
async def batch_size(t: Probe) -> None:
    """Acquired ranges have at least batch_size records, and end where record batches do."""
    await (await queue_of(t, 2, 2, 2, 3, 1)).expect_records((0, 3, 1), (4, 8, 1), (9, 9, 1), batch_size=3)


@check("ShareFetch", needs=_NEEDS, only="4.4")
async def max_bytes(t: Probe) -> None:
    """The first batch comes whole whatever max_bytes says, and no more is acquired than is sent."""
    await (await queue_of(t, 3, 3)).expect_records((0, 2, 1), max_bytes=1)


@check("ShareFetch 2+", needs=_NEEDS, only="4.4")
async def record_limit(t: Probe) -> None:
    """In the mode record_limit a member gets no more than max_records, and others get the rest of the batch."""
    first = await queue_of(t, 10)
    await first.expect_records((0, 3, 1), max_records=4, share_acquire_mode=RECORD_LIMIT)
    await (await first.another()).expect_records((4, 6, 1), max_records=3, share_acquire_mode=RECORD_LIMIT)
    await first.expect_records((7, 9, 1), max_records=1)


@check("ShareFetch", needs=_NEEDS, only="4.4")
async def max_records_spans_partitions(t: Probe) -> None:
    """max_records is for all partitions together."""
    partitions = await new_partitions(t, 2)
    consumer = await share_group(partitions[0])
    for partition in partitions:
        await (await consumer.another(partition)).until_loaded()
        await partition.fill(batch(), batch())
    entries = [FetchPartition(partition_index=each.index) for each in partitions]
    topics, got = [FetchTopic(topic_id=partitions[0].topic.id, partitions=entries)], []
    for _ in range(4):
        response = t.expect(await consumer.send_fetch(topics=topics, max_records=1, max_wait_ms=1000))
        answer = t.only([each for each in t.only(response.responses).partitions if each.acquired_records])
        got.append((answer.partition_index, *acquired_in(answer)))
    expected = [(each.index, (offset, offset, 1)) for each in partitions for offset in (0, 1)]
    t.equal("acquired", sorted(got), sorted(expected))


@check("ShareFetch", needs=_NEEDS, only="4.4")
async def long_poll(t: Probe) -> None:
    """A fetch that finds nothing waits, and is answered when a record is written."""
    consumer = await holding(t, 1)
    waiting = await consumer.connection.send(consumer.fetch_request(max_wait_ms=int(t.timeout_s * 2000)))
    await consumer.connection.expect_silence()
    await consumer.partition.fill(batch())
    response = t.expect(await consumer.connection.answer_to(waiting))
    t.equal("acquired", acquired_in(t.only(t.only(response.responses).partitions)), [(1, 1, 1)])


@check("ShareFetch", needs=_NEEDS, only="4.4")
async def record_locks_are_limited(t: Probe) -> None:
    """With share.partition.max.record.locks in flight nothing new is acquired, until the first is complete."""
    consumer = await queue_of(t, 50, 50, 50, settings={"share.partition.max.record.locks": "100"})
    await consumer.expect_records((0, 99, 1))
    t.expect(await consumer.acknowledge(acks(1, 99, ACCEPT)))
    await consumer.expect_nothing()
    t.expect(await consumer.acknowledge(acks(0, 0, RELEASE)))
    await consumer.expect_records((0, 0, 2))
    t.expect(await consumer.acknowledge(acks(0, 0, ACCEPT)))
    await consumer.expect_records((100, 149, 1))


@check("ShareFetch", needs=_NEEDS, only="4.4")
async def suspect_batches_shrink(t: Probe) -> None:
    """A batch that keeps coming back is delivered in smaller parts, and a record's last delivery is of it alone."""
    consumer = await queue_of(t, 8, settings={"share.delivery.count.limit": "5"})
    for count, last in enumerate((7, 7, 7, 3, 0), 1):
        await consumer.expect_records((0, last, count))
        t.expect(await consumer.acknowledge(acks(0, last, RELEASE)))
    await consumer.expect_records((1, 1, 5))


@check("ShareFetch", needs=_NEEDS, only="4.4")
async def starts_at_latest(t: Probe) -> None:
    """With share.auto.offset.reset=latest a group gets only what is written after its first fetch."""
    consumer = await queue_of(t, 3, settings={"share.auto.offset.reset": "latest"})
    await consumer.until_loaded()
    await consumer.partition.fill(batch())
    await consumer.expect_records((3, 3, 1))


@check("ShareFetch", needs=_NEEDS, only="4.4")
async def starts_by_duration(t: Probe) -> None:
    """With by_duration a group starts at the first record that young. With none it gets OFFSET_NOT_AVAILABLE."""
    partition = await (await new_partition(t)).fill(timed_batch(now_ms() - 3 * _HOUR_MS))
    consumer = await share_group(partition, {"share.auto.offset.reset": "by_duration:PT1H"})
    t.expect(await consumer.fetch(), ErrorCode.OFFSET_NOT_AVAILABLE)
    await partition.fill(timed_batch(now_ms() - 2 * _HOUR_MS, now_ms(), now_ms()))
    await consumer.expect_records((2, 3, 1))


async def _after_transactions(t: Probe, isolation_level: str) -> ShareConsumer:
    """An aborted record and its marker, a committed one and its marker, and one whose transaction is open."""
    partition, producer = await new_partition(t), await new_transactional(t)
    for end, commit in ((2, False), (4, True)):
        await producer.write(partition)
        await producer.finish(commit)
        await partition.until_stable(end)
    await producer.write(partition)
    consumer = await share_group(partition, {"share.isolation.level": isolation_level})
    consumer.gaps = (0, 1, 3) if isolation_level == "read_committed" else (1, 3)
    return consumer


@check("ShareFetch", needs=_TRANSACTIONS, only="4.4")
async def read_committed(t: Probe) -> None:
    """With read_committed the broker leaves out aborted and open transactions. Markers are acquired, as gaps."""
    consumer = await _after_transactions(t, "read_committed")
    await consumer.expect_records((1, 3, 1))
    t.expect(await consumer.acknowledge(acks(1, 3, GAP, ACCEPT, GAP)))
    await consumer.expect_nothing()


@check("ShareFetch", needs=_TRANSACTIONS, only="4.4")
async def read_uncommitted(t: Probe) -> None:
    """With read_uncommitted a group gets the records of aborted and open transactions too."""
    await (await _after_transactions(t, "read_uncommitted")).expect_records((0, 4, 1))


@check("ShareFetch", needs=f"{_NEEDS}, DeleteRecords", only="4.4")
async def deleted_records_are_passed(t: Probe) -> None:
    """Records before the log's start are not delivered again, and acknowledging them is no error."""
    consumer = await queue_of(t, 4, 2, 2)
    await consumer.expect_records((0, 3, 1), max_records=1)
    t.expect(await consumer.acknowledge(acks(0, 1, RELEASE)))
    t.given(await consumer.partition.delete_before(6), "delete records")
    await consumer.expect_records((6, 7, 1))
    t.expect(await consumer.acknowledge(acks(2, 3, ACCEPT), acks(6, 7, ACCEPT)))


@check("ShareFetch", "ShareAcknowledge", needs=SETTING_UP, only="4.4")
async def unknown_partitions(t: Probe) -> None:
    """An unknown topic id gets UNKNOWN_TOPIC_ID, and an unknown partition UNKNOWN_TOPIC_OR_PARTITION."""
    for partition, error in (
        (missing_partition(t), ErrorCode.UNKNOWN_TOPIC_ID),
        ((await new_partition(t)).sibling(9999), ErrorCode.UNKNOWN_TOPIC_OR_PARTITION),
    ):
        consumer = await share_consumer(t.name("group"), partition)
        has_failed = (await consumer.send_fetch()).error_code == ErrorCode.UNKNOWN_SERVER_ERROR
        if has_failed and error == ErrorCode.UNKNOWN_TOPIC_ID and "authorizer.class.name" in t.target.settings:
            continue  # Kafka asks its authorizer about a topic without a name
        t.expect(await consumer.fetch(), error, records=b"")
        t.expect(await consumer.fetch(acks(0, 0, ACCEPT)), error, acknowledge_error_code=error)
        t.expect(await consumer.acknowledge(acks(0, 0, ACCEPT)), error)


@check("ShareFetch", needs=_NEEDS, brokers=2, only="4.4")
async def leader_hint(t: Probe) -> None:
    """Another broker answers NOT_LEADER_OR_FOLLOWER, with the leader and its address."""
    partition = await new_partition(t)
    response = t.expect(await (await share_consumer(t.name("group"), partition.at_other_broker())).send_fetch())
    answer = t.expect(t.only(t.only(response.responses).partitions), ErrorCode.NOT_LEADER_OR_FOLLOWER)
    t.equal("leader", answer.current_leader.leader_id, partition.broker)
    addresses = [(each.node_id, each.host, each.port) for each in response.node_endpoints]
    t.equal("addresses", addresses, including((partition.broker, *t.target.brokers[partition.broker])))
