import struct
import zlib
from contextlib import asynccontextmanager

import pytest
import trio

from odradek.coordinator.controller.commands import CreateTopics, DeleteTopics, NewTopic
from odradek.wire.errors import ErrorCode
from odradek.wire.messages.describe_producers import DescribeProducersRequest, TopicRequest
from odradek.wire.messages.find_coordinator import FindCoordinatorRequest
from odradek.wire.messages.init_producer_id import InitProducerIdRequest
from odradek.wire.messages.metadata import MetadataRequest, MetadataRequestTopic
from odradek.wire.messages.produce import PartitionProduceData
from odradek.wire.records.batch import has_valid_crc, iter_batches
from odradek.wire.records.compression import Compression
from tests.support.inside import inside, until
from tests.support.partitions import BY_NAME, TopicDriver, batch, produce_request
from tests.support.waiting import wait_until


@pytest.fixture
def topic(cluster):
    return TopicDriver(cluster, partitions=2)


def test_batches_get_consecutive_offsets_in_every_version(topic):
    for count, version in enumerate(range(3, BY_NAME + 1)):
        result = topic.produce(batch(b"a", b"b"), version=version)
        assert (result.error_code, result.base_offset, result.log_append_time_ms) == (0, 2 * count, -1)


def test_a_topic_can_be_named_by_id(topic):
    request = produce_request("", batch(b"a"))
    request.topic_data[0].topic_id = b"x" * 16
    assert topic.ask(request).responses[0].partition_responses[0].error_code == ErrorCode.UNKNOWN_TOPIC_ID
    topic_id = topic.ask(MetadataRequest(topics=[MetadataRequestTopic(name="t")])).topics[0].topic_id
    request.topic_data[0].topic_id = topic_id
    assert topic.ask(request).responses[0].topic_id == topic_id
    assert topic.values() == [b"a"]


def test_each_partition_succeeds_or_fails_alone(topic):
    request = produce_request("t", batch(b"a")[:-1] + b"\x01", index=1)
    request.topic_data[0].partition_data += [PartitionProduceData(index=i, records=batch(b"b")) for i in (7, -1, 0)]
    results = topic.ask(request, BY_NAME).responses[0].partition_responses
    assert [(result.index, result.error_code, result.base_offset) for result in results] == [
        (1, ErrorCode.CORRUPT_MESSAGE, -1),
        (7, ErrorCode.UNKNOWN_TOPIC_OR_PARTITION, -1),
        (-1, ErrorCode.UNKNOWN_TOPIC_OR_PARTITION, -1),
        (0, ErrorCode.NONE, 0),
    ]


def test_what_cannot_be_appended_is_refused_with_kafkas_code(topic):
    in_transaction = batch(b"a", producer_id=1, producer_epoch=0, base_sequence=0, transactional=True)
    for code, records, options in [
        (ErrorCode.INVALID_REQUIRED_ACKS, batch(b"a"), {"acks": 2}),
        (ErrorCode.INVALID_RECORD, None, {}),
        (ErrorCode.INVALID_RECORD, batch(b"a") + batch(b"b"), {}),
        (ErrorCode.UNSUPPORTED_COMPRESSION_TYPE, batch(b"a", compression=Compression.ZSTD), {"version": 6}),
        (ErrorCode.TRANSACTIONAL_ID_AUTHORIZATION_FAILED, in_transaction, {}),
    ]:
        result = topic.produce(records, **options)
        assert (result.error_code, result.base_offset, result.log_start_offset) == (code, -1, -1)
    assert topic.bounds() == (0, 0)


def test_an_old_message_format_gets_one_log_line_with_the_client_and_the_cause(topic, raw, caplog):
    body = struct.pack(">bbqii", 1, 0, 1000, -1, 1) + b"a"
    message = struct.pack(">qiI", 0, 4 + len(body), zlib.crc32(body)) + body
    for records in (message, message, b""):  # the last is another mistake, and its line shows that the log is complete
        result = raw.request(produce_request("t", records), 3).responses[0].partition_responses[0]
        assert result.error_code == ErrorCode.INVALID_RECORD
    wait_until(lambda: "INVALID_RECORD" in caplog.text)
    (line,) = [line for line in caplog.messages if "api_version" in line]
    assert "'raw'" in line


def test_clients_cannot_write_to_internal_topics(cluster, raw):
    cluster.coordinator(group="g")
    response = raw.request(produce_request("__consumer_offsets", batch(b"a")), BY_NAME)
    assert response.responses[0].partition_responses[0].error_code == ErrorCode.INVALID_TOPIC_EXCEPTION


def test_acks_0_gets_no_reply_and_a_failure_closes_the_connection(topic, raw):
    raw.send(produce_request("t", batch(b"a"), acks=0), BY_NAME, expect_reply=False)
    assert raw.request(produce_request("t", batch(b"b")), BY_NAME).responses[0].partition_responses[0].base_offset == 1
    raw.send(produce_request("t", batch(b"c"), index=9, acks=0), BY_NAME)
    with pytest.raises(ConnectionError):
        raw.receive()


def test_a_repeated_batch_gets_its_first_offset_also_after_a_crash(cluster, topic):
    def send(sequence, epoch=1):
        result = topic.produce(batch(b"%d" % sequence, producer_id=7, producer_epoch=epoch, base_sequence=sequence))
        return result.error_code, result.base_offset

    assert [send(0), send(1), send(0)] == [(0, 0), (0, 1), (0, 0)]
    cluster.broker(1).kill()
    cluster.broker(1).start()
    assert send(1) == (0, 1)
    assert send(3) == (ErrorCode.OUT_OF_ORDER_SEQUENCE_NUMBER, -1)
    assert send(2, epoch=0) == (ErrorCode.INVALID_PRODUCER_EPOCH, -1)
    assert topic.values() == [b"0", b"1"]


def test_topic_settings_take_effect_at_once(topic):
    topic.write(b"x" * 500)
    topic.configure({"max.message.bytes": 200, "cleanup.policy": "compact", "message.timestamp.type": "LogAppendTime"})
    assert topic.produce(batch(b"x" * 500)).error_code == ErrorCode.MESSAGE_TOO_LARGE
    keyless = topic.produce(batch(b"a", key=None))
    assert (keyless.error_code, [error.batch_index for error in keyless.record_errors]) == (
        ErrorCode.INVALID_RECORD,
        [0],
    )
    stamped = topic.produce(batch(b"a", timestamps=[5]))
    assert topic.records()[-1].timestamp == stamped.log_append_time_ms > 5


def test_the_minimum_isr_is_capped_at_the_number_of_replicas(cluster):
    TopicDriver(cluster, config={"min.insync.replicas": 2}).write(b"a")


class TestVerification:
    @pytest.fixture
    def send(self, topic):
        def initialised():
            topic.ask(FindCoordinatorRequest(key="tx", key_type=1), 3)
            response = topic.ask(InitProducerIdRequest(transactional_id="tx", transaction_timeout_ms=60_000), 4)
            return response if not response.error_code else None

        producer = wait_until(initialised)

        def send(version, sequence=0, epoch=producer.producer_epoch, producer_id=producer.producer_id):
            records = batch(
                b"a", producer_id=producer_id, producer_epoch=epoch, base_sequence=sequence, transactional=True
            )
            return topic.produce(records, version=version, transactional_id="tx").error_code

        return send

    def test_a_write_to_a_partition_that_was_not_added_is_refused(self, topic, send):
        assert send(10) == ErrorCode.INVALID_TXN_STATE
        assert send(11) == ErrorCode.TRANSACTION_ABORTABLE
        assert send(11, epoch=5) == ErrorCode.INVALID_PRODUCER_EPOCH
        assert send(11, producer_id=999_999) == ErrorCode.INVALID_PRODUCER_ID_MAPPING
        assert topic.bounds() == (0, 0)

    def test_from_v12_the_write_adds_its_partition(self, topic, send):
        assert [send(12), send(12, sequence=1)] == [0, 0]
        assert topic.list_offset(-1, isolation_level=1).offset == 0
        described = topic.ask(DescribeProducersRequest(topics=[TopicRequest(name="t", partition_indexes=[0])]))
        (producer,) = described.topics[0].partitions[0].active_producers
        assert (producer.last_sequence, producer.current_txn_start_offset) == (1, 0)


def test_a_large_batch_is_compressed_anew_or_refused_as_a_small_one_is(cluster):
    topic = TopicDriver(cluster, config={"compression.type": "uncompressed", "max.message.bytes": 600_000})
    fitting, too_large = (batch(bytes(size), compression=Compression.ZSTD) for size in (500_000, 700_000))
    assert [topic.produce(each).error_code for each in (fitting, too_large)] == [0, ErrorCode.MESSAGE_TOO_LARGE]
    assert topic.values() == [bytes(500_000)]
    assert len(topic.log_bytes(1)) > 500_000


@asynccontextmanager
async def large_batch_on_its_thread(broker, monkeypatch):
    """It is compressed anew until the block ends. The list then holds its result."""
    may_end, results = trio.Event(), []

    async def slowly(work):
        monkeypatch.undo()
        await may_end.wait()
        return work()

    async def write():
        results.append(await broker.produce(batch(bytes(500_000))))

    await broker.produce(batch(b"first"))
    monkeypatch.setattr(broker.disk, "offload", slowly)
    async with trio.open_nursery() as nursery:
        nursery.start_soon(write)
        await until(broker.node().services.one_large_message.locked)
        yield results
        may_end.set()


async def test_other_clients_are_served_while_a_large_batch_is_compressed_anew(monkeypatch):
    async with (
        inside(topic_config={"compression.type": "gzip"}) as broker,
        large_batch_on_its_thread(broker, monkeypatch) as results,
    ):
        small = await broker.produce(batch(b"small"))
    assert (small.base_offset, results[0].base_offset) == (1, 2)


async def test_append_times_follow_the_log_when_a_large_batch_is_overtaken(monkeypatch):
    async with inside(topic_config={"compression.type": "gzip", "message.timestamp.type": "LogAppendTime"}) as broker:
        async with large_batch_on_its_thread(broker, monkeypatch) as results:
            clock = broker.node().env.clock
            began_ms = clock.now_ms()
            await until(lambda: clock.now_ms() > began_ms)
            small = await broker.produce(batch(b"small"))
        ((header, stored),) = iter_batches((await broker.fetch(2)).records)
    assert header.max_timestamp == results[0].log_append_time_ms >= small.log_append_time_ms
    assert has_valid_crc(stored)


async def test_a_batch_that_waited_does_not_reach_a_new_topic_of_the_same_name(monkeypatch):
    async with inside(topic_config={"compression.type": "gzip"}) as broker:
        node = broker.node()
        async with large_batch_on_its_thread(broker, monkeypatch) as results:
            await node.controller.submit(DeleteTopics([node.metadata.image.topics["t"].id]))
            await node.controller.submit(CreateTopics([NewTopic("t", 1, 1, {"compression.type": "lz4"})]))
        assert (results[0].error_code, broker.partition().log.end_offset) == (ErrorCode.NOT_LEADER_OR_FOLLOWER, 0)
