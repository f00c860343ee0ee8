"""A Produce that takes the shortcut must fare as one that goes the long way."""

from random import Random

import pytest

from odradek.broker.apis import produce
from odradek.wire.errors import ErrorCode
from odradek.wire.frames import request_frame
from odradek.wire.messages.metadata import MetadataRequest
from odradek.wire.records.compression import Compression
from tests.support.inside import inside
from tests.support.partitions import BY_NAME, TopicDriver, batch, produce_request


@pytest.fixture
def unwatched(start_cluster):
    def start(**options):
        cluster = start_cluster(**options)
        cluster.limit_journal(0)
        cluster.watch_clients(False)
        return cluster

    return start


def write(client, version=BY_NAME, topic_id=bytes(16), **options):
    request = produce_request("t", batch(b"v"), **options)
    request.topic_data[0].topic_id = topic_id
    result = client.request(request, version).responses[0].partition_responses[0]
    return result.error_code, result.base_offset


async def test_only_the_first_write_to_each_partition_goes_the_long_way(monkeypatch):
    admitted, admit = [], produce._admit
    monkeypatch.setattr(produce, "_admit", lambda *arguments: admitted.append(1) or admit(*arguments))
    async with inside(partitions=3) as broker:
        with await broker.connect() as client:
            for count in range(30):
                response = await client.request(produce_request("t", batch(b"v" * count**2), count % 3), BY_NAME)
                assert response.responses[0].partition_responses[0].base_offset == count // 3
    assert len(admitted) == 3


def some_records(random, sequences):
    value, times = random.randbytes(random.choice((0, 5, 300, 3000))), [random.randrange(10**12)]
    match random.randrange(12):
        case 0:
            whole = batch(value, timestamps=times)
            return random.choice((None, b"", whole[:-1], whole + whole, whole[:-1] + b"!", whole + b"!"))
        case 1:
            return batch(value, timestamps=times, producer_id=8, producer_epoch=0, base_sequence=0, transactional=True)
        case 2:
            return batch(bytes(300_000), timestamps=times, compression=Compression.ZSTD)
        case 3 | 4 | 5:
            sequences.append(sequences[-1] + random.choice((0, 1, 1, 1)))
            return batch(value, timestamps=times, producer_id=7, producer_epoch=0, base_sequence=sequences[-1])
    return batch(value, timestamps=times)


@pytest.mark.parametrize(
    "config", [{"max.message.bytes": 2000}, {"compression.type": "lz4"}, {"flush.messages": 3}], ids=str
)
@pytest.mark.parametrize("version", [3, 8, BY_NAME])
def test_replies_and_logs_are_the_same_as_under_the_journal(cluster, unwatched, config, version):
    topics = [TopicDriver(each, config={"retention.ms": -1, **config}) for each in (cluster, unwatched())]
    random, sequences = Random(version), [0]
    with topics[0].connect() as long_way, topics[1].connect() as short_way:
        for number in range(150):
            request = produce_request("t", some_records(random, sequences), random.randrange(20) // 19, acks=1)
            frame = request_frame(request, version, number)
            for client in (long_way, short_way):
                client.socket.sendall(frame)
            assert long_way.receive_payload() == short_way.receive_payload(), number
    assert topics[0].log_bytes(1) == topics[1].log_bytes(1) != b""


def test_a_fault_that_comes_later_is_met(unwatched):
    topic = TopicDriver(unwatched())
    with topic.connect() as client:
        assert [write(client), write(client)] == [(0, 0), (0, 1)]
        topic.cluster.fault(api="Produce", error="NOT_ENOUGH_REPLICAS", times=1)
        assert [write(client), write(client)] == [(ErrorCode.NOT_ENOUGH_REPLICAS, -1), (0, 2)]


def test_an_old_id_does_not_reach_a_new_topic_of_the_same_name(unwatched):
    topic = TopicDriver(unwatched())
    with topic.connect() as client:
        old_id = client.request(MetadataRequest(topics=None), 12).topics[0].topic_id
        assert [write(client, 13, old_id), write(client, 13, old_id)] == [(0, 0), (0, 1)]
        topic.cluster.delete_topic("t")
        topic.cluster.create_topic("t")
        assert write(client, 13, old_id) == (ErrorCode.UNKNOWN_TOPIC_ID, -1)


def test_a_deposed_leader_names_its_successor(unwatched):
    topic = TopicDriver(unwatched(brokers=2), replicas=2)
    with topic.connect() as client:
        assert [write(client, acks=1), write(client, acks=1)] == [(0, 0), (0, 1)]
        successor = topic.cluster.move_leader("t")
        response = client.request(produce_request("t", batch(b"v"), acks=1), BY_NAME)
    result = response.responses[0].partition_responses[0]
    assert (result.error_code, result.current_leader.leader_id) == (ErrorCode.NOT_LEADER_OR_FOLLOWER, successor)
    assert [endpoint.node_id for endpoint in response.node_endpoints] == [successor]
