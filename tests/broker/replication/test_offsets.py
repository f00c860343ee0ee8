import pytest

from odradek.wire.errors import ErrorCode
from odradek.wire.messages.alter_replica_log_dirs import (
    AlterReplicaLogDir,
    AlterReplicaLogDirsRequest,
    AlterReplicaLogDirTopic,
)
from odradek.wire.messages.describe_log_dirs import DescribeLogDirsRequest
from odradek.wire.messages.list_offsets import ListOffsetsRequest, ListOffsetsTopic
from odradek.wire.messages.offset_for_leader_epoch import (
    OffsetForLeaderEpochRequest,
    OffsetForLeaderPartition,
    OffsetForLeaderTopic,
)
from odradek.wire.records.compression import Compression
from tests.support.partitions import TopicDriver, batch, list_offsets_request


@pytest.fixture
def topic(cluster):
    topic = TopicDriver(cluster, config={"retention.ms": -1})
    topic.produce(batch(b"0", b"1", b"2", timestamps=[1000, 3000, 2000], compression=Compression.GZIP))
    topic.produce(batch(b"3", b"4", timestamps=[3000, 2500]))
    return topic


def test_a_topic_that_is_named_with_no_partition_is_left_out(cluster, raw):
    cluster.create_topic("orders")
    assert raw.request(ListOffsetsRequest(replica_id=-1, topics=[ListOffsetsTopic(name="orders")])).topics == []


def test_times_and_landmarks_find_their_offsets(topic):
    expected = {
        -1: (5, -1, 0),
        -2: (0, -1, 0),
        -3: (1, 3000, 0),
        -4: (0, -1, 0),
        -5: (-1, -1, -1),
        -6: (-1, -1, -1),
        0: (0, 1000, 0),
        1500: (1, 3000, 0),
        3001: (-1, -1, -1),
    }
    found = {timestamp: topic.list_offset(timestamp) for timestamp in expected}
    assert {key: (each.offset, each.timestamp, each.leader_epoch) for key, each in found.items()} == expected


def test_a_landmark_needs_the_version_that_brought_it(topic):
    for timestamp, version in [(-3, 6), (-4, 7), (-5, 8), (-6, 10), (-7, 11)]:
        assert topic.list_offset(timestamp, version=version).error_code == ErrorCode.UNSUPPORTED_VERSION


def test_a_partition_may_be_asked_about_only_once(topic):
    request = list_offsets_request("t", -1)
    request.topics[0].partitions *= 2
    assert [each.error_code for each in topic.ask(request).topics[0].partitions] == [ErrorCode.INVALID_REQUEST]


def test_each_epoch_ends_where_the_next_began(cluster, topic):
    def end_of(epoch, current=-1):
        asked = OffsetForLeaderPartition(leader_epoch=epoch, current_leader_epoch=current)
        request = OffsetForLeaderEpochRequest(topics=[OffsetForLeaderTopic(topic="t", partitions=[asked])])
        answer = topic.ask(request).topics[0].partitions[0]
        return answer.error_code, answer.leader_epoch, answer.end_offset

    cluster.broker(1).restart()
    topic.write(b"5")
    now = topic.state.leader_epoch
    assert [end_of(0), end_of(now), end_of(now + 1)] == [(0, 0, 5), (0, now, 6), (0, -1, -1)]
    assert end_of(0, current=0) == (ErrorCode.FENCED_LEADER_EPOCH, -1, -1)
    assert end_of(0, current=now + 1) == (ErrorCode.UNKNOWN_LEADER_EPOCH, -1, -1)


def test_deleted_records_stay_deleted_after_a_crash(cluster, topic):
    assert [topic.delete_before(offset).low_watermark for offset in (2, 1)] == [2, 2]
    cluster.broker(1).kill()
    cluster.broker(1).start()
    assert topic.fetch(1).error_code == ErrorCode.OFFSET_OUT_OF_RANGE
    assert topic.list_offset(0).offset == 2
    assert topic.delete_before(-1).low_watermark == 5


def test_delete_records_stays_within_the_log_and_the_policy(cluster, topic):
    assert {topic.delete_before(offset).error_code for offset in (6, -2)} == {ErrorCode.OFFSET_OUT_OF_RANGE}
    compacted = TopicDriver(cluster, "compacted", config={"cleanup.policy": "compact"})
    assert compacted.delete_before(0).error_code == ErrorCode.POLICY_VIOLATION


def test_the_one_log_folder_is_described_and_is_the_only_place_to_move_to(topic):
    (folder,) = topic.ask(DescribeLogDirsRequest(topics=None)).results
    assert [(each.name, each.partitions[0].partition_size) for each in folder.topics] == [
        ("t", len(topic.log_bytes(1)))
    ]
    assert 0 < folder.usable_bytes <= folder.total_bytes

    def move_to(path):
        target = AlterReplicaLogDir(path=path, topics=[AlterReplicaLogDirTopic(name="t", partitions=[0, 9])])
        return [each.error_code for each in topic.ask(AlterReplicaLogDirsRequest(dirs=[target])).results[0].partitions]

    assert move_to(folder.log_dir) == [ErrorCode.NONE, ErrorCode.UNKNOWN_TOPIC_OR_PARTITION]
    assert move_to("/elsewhere") == [ErrorCode.LOG_DIR_NOT_FOUND] * 2
