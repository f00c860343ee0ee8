"""Produce: offsets, acknowledgements and limits. What a batch may hold is in records.py."""

from odradek.conformance.check import check
from odradek.conformance.drivers.batches import batch, records_in, values_in
from odradek.conformance.drivers.partitions import (
    MEBIBYTE,
    PLACEMENT_TRIES,
    Partition,
    missing_partition,
    new_partition,
    new_partitions,
    offsets_partition,
    shared_partition,
)
from odradek.conformance.drivers.topics import new_topic
from odradek.conformance.probe import Probe
from odradek.conformance.verdicts import CouldNotRun
from odradek.wire.errors import ErrorCode
from odradek.wire.records.compression import Compression


@check("Produce")
async def offsets_are_consecutive(t: Probe) -> None:
    """A partition's offsets start at 0, and each batch begins where the last one ended."""
    partition = await new_partition(t)
    for count, offset in ((3, 0), (1, 3), (2, 4)):
        t.expect(await partition.produce(batch(*[b"value"] * count)), base_offset=offset, index=partition.index)


@check("Produce")
async def success_fields(t: Probe) -> None:
    """A success echoes the topic and has the log start, no append time, no record errors and no message."""
    partition = await new_partition(t)
    topic = t.only((await t.ask(partition.produce_request(batch()), partition.broker)).responses)
    t.expect(topic, name=partition.name, topic_id=partition.topic.id)
    t.expect(
        t.only(topic.partition_responses),
        log_append_time_ms=-1,
        log_start_offset=0,
        record_errors=[],
        error_message=None,
    )


@check("Produce", needs="Fetch")
async def acks_all_is_readable(t: Probe) -> None:
    """Once a write is acknowledged with acks=-1, a consumer can read it."""
    partition = await new_partition(t)
    t.expect(await partition.produce(batch(b"kept")))
    t.equal("values", values_in(await partition.read()), [b"kept"])


@check("Produce", needs="Fetch")
async def acks_one(t: Probe) -> None:
    """With acks=1 the leader answers with the offset."""
    partition = await new_partition(t)
    t.expect(await partition.produce(batch(b"a", b"b"), acks=1), base_offset=0)
    await t.eventually(partition.fetch, high_watermark=2)


@check("Produce")
async def acks_zero(t: Probe) -> None:
    """With acks=0 the batch is written and nothing is answered."""
    partition = await new_partition(t)
    connection = await t.new_connection(partition.broker)
    await connection.send(partition.produce_request(batch(), acks=0), is_answered=False)
    after = await connection.ask(partition.produce_request(batch()))
    t.expect(t.only(t.only(after.responses).partition_responses), base_offset=1)


@check("Produce")
async def acks_zero_failure(t: Probe) -> None:
    """With acks=0 a failed write closes the connection, so that the client refreshes its metadata."""
    connection = await t.new_connection()
    await connection.send(missing_partition(t).produce_request(batch(), acks=0), is_answered=False)
    await connection.expect_closed()


@check("Produce", needs="ListOffsets")
async def invalid_acks(t: Probe) -> None:
    """Acks other than -1, 0 and 1 get INVALID_REQUIRED_ACKS, and nothing is written."""
    partition = await shared_partition(t)
    for acks in (2, -2):
        t.expect(await partition.produce(batch(), acks=acks), ErrorCode.INVALID_REQUIRED_ACKS, base_offset=-1)
    await partition.expect_end(0)


@check("Produce 3-12")
async def unknown_topic(t: Probe) -> None:
    """An unknown topic gets UNKNOWN_TOPIC_OR_PARTITION and offset -1."""
    t.expect(await missing_partition(t).produce(batch()), ErrorCode.UNKNOWN_TOPIC_OR_PARTITION, base_offset=-1)


@check("Produce 13+", only="4.4")
async def unknown_topic_id(t: Probe) -> None:
    """An unknown topic id gets UNKNOWN_TOPIC_ID."""
    t.expect(await missing_partition(t).produce(batch()), ErrorCode.UNKNOWN_TOPIC_ID, base_offset=-1)


@check("Produce")
async def unknown_partition(t: Probe) -> None:
    """A partition that the topic lacks gets UNKNOWN_TOPIC_OR_PARTITION."""
    partition = await shared_partition(t)
    for index in (9999, -1):
        t.expect(await partition.sibling(index).produce(batch()), ErrorCode.UNKNOWN_TOPIC_OR_PARTITION, index=index)


@check("Produce", needs="ListOffsets")
async def partitions_fail_alone(t: Probe) -> None:
    """The partitions of one request succeed or fail each on its own."""
    good, bad = await new_partitions(t, 2)
    request = good.produce_request(batch())
    request.topic_data[0].partition_data += bad.produce_data(batch()[:-1] + b"!").partition_data
    answers = {each.index: each for each in t.only((await t.ask(request, good.broker)).responses).partition_responses}
    t.expect(answers[good.index], base_offset=0)
    t.expect(answers[bad.index], ErrorCode.CORRUPT_MESSAGE)
    await bad.expect_end(0)


@check("Produce", needs="Fetch")
async def several_topics(t: Probe) -> None:
    """One request can write to several topics."""
    first = await new_partitions(t, 1)
    for _ in range(PLACEMENT_TRIES):
        second = Partition(t, await new_topic(t, leader=first[0].broker), 0)
        if second.broker == first[0].broker:
            break
    else:
        raise CouldNotRun("the target gave the two topics different leaders")
    request = first[0].produce_request(batch(b"one"))
    request.topic_data.append(second.produce_data(batch(b"two")))
    topics = (await t.ask(request, second.broker)).responses
    codes = [partition.error_code for topic in topics for partition in topic.partition_responses]
    t.equal("errors", codes, [ErrorCode.NONE, ErrorCode.NONE])
    t.equal("values", values_in(await first[0].read()) + values_in(await second.read()), [b"one", b"two"])


@check("Produce")
async def pipelined_order(t: Probe) -> None:
    """Batches in flight on one connection are written in the order in which they were sent."""
    partition = await new_partition(t)
    connection = await t.new_connection(partition.broker)
    sent = [await connection.send(partition.produce_request(batch(b"%d" % number))) for number in range(5)]
    for number, exchange in enumerate(sent):
        t.expect(
            t.only(t.only((await connection.answer_to(exchange)).responses).partition_responses), base_offset=number
        )


@check("Produce", needs="Fetch")
async def concurrent_writers(t: Probe) -> None:
    """Batches from several connections get distinct offsets, at which they can be read."""
    partition = await new_partition(t)
    connections = [await t.new_connection(partition.broker) for _ in range(3)]
    sent = [
        await connection.send(partition.produce_request(batch(b"%d" % number)))
        for number, connection in enumerate(connections)
    ]
    promised = {}
    for number, (connection, exchange) in enumerate(zip(connections, sent, strict=True)):
        answer = t.expect(t.only(t.only((await connection.answer_to(exchange)).responses).partition_responses))
        promised[answer.base_offset] = b"%d" % number
    t.equal("offsets", sorted(promised), [0, 1, 2])
    t.equal("records", {record.offset: record.value for record in records_in(await partition.read())}, promised)


@check("Produce")
async def size_limit(t: Probe) -> None:
    """A batch of exactly max.message.bytes is taken, and one byte more gets MESSAGE_TOO_LARGE."""
    fitting = batch(bytes(1000))
    partition = await new_partition(t, {"max.message.bytes": str(len(fitting))})
    t.expect(await partition.produce(fitting))
    t.expect(await partition.produce(batch(bytes(1001))), ErrorCode.MESSAGE_TOO_LARGE, base_offset=-1)


@check("Produce")
async def size_limit_is_per_batch(t: Probe) -> None:
    """max.message.bytes limits the whole batch, not each record."""
    partition = await new_partition(t, {"max.message.bytes": "1000"})
    t.expect(await partition.produce(batch(*[bytes(300)] * 4)), ErrorCode.MESSAGE_TOO_LARGE)


@check("Produce")
async def size_limit_counts_compressed_bytes(t: Probe) -> None:
    """max.message.bytes applies to the batch as compressed."""
    partition = await new_partition(t, {"max.message.bytes": "1000"})
    t.expect(await partition.produce(batch(bytes(5000), compression=Compression.GZIP)))


@check("Produce")
async def size_limit_after_recompression(t: Probe) -> None:
    """A batch that outgrows max.message.bytes when the topic inflates it gets MESSAGE_TOO_LARGE."""
    partition = await new_partition(t, {"max.message.bytes": "1000", "compression.type": "uncompressed"})
    t.expect(await partition.produce(batch(bytes(5000), compression=Compression.GZIP)), ErrorCode.MESSAGE_TOO_LARGE)


@check("Produce")
async def larger_than_a_segment(t: Probe) -> None:
    """A batch larger than segment.bytes gets RECORD_LIST_TOO_LARGE."""
    partition = await new_partition(t, {"max.message.bytes": str(2 * MEBIBYTE), "segment.bytes": str(MEBIBYTE)})
    t.expect(await partition.produce(batch(bytes(MEBIBYTE))), ErrorCode.RECORD_LIST_TOO_LARGE)


@check("Produce 3-12", broker_wide=True)
async def internal_topic(t: Probe) -> None:
    """A client's write to the topic of committed offsets gets INVALID_TOPIC_EXCEPTION."""
    t.expect(await (await offsets_partition(t)).produce(batch()), ErrorCode.INVALID_TOPIC_EXCEPTION)


@check("Produce 5+", needs="DeleteRecords")
async def log_start_offset(t: Probe) -> None:
    """The answer's log start offset follows DeleteRecords."""
    partition = await (await new_partition(t)).fill(batch(b"a", b"b", b"c"))
    t.given(await partition.delete_before(2), "delete records")
    t.expect(await partition.produce(batch()), base_offset=3, log_start_offset=2)
