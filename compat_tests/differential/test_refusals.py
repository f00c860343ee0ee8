"""What refusals carry beside their code, as the differential test found it on Kafka 4.4."""

from compat_tests.differential.script import Step, values_of
from compat_tests.differential.setups import SETUPS, Setup, running_odradek
from compat_tests.differential.side import Side
from odradek.wire.errors import ErrorCode
from odradek.wire.records.compression import Compression


def test_denials_have_kafkas_messages_and_repeat_what_the_request_repeats():
    def denied(api, version, **body):
        side.send(step := Step(1, api, version, body, user="bob"))
        return values_of(side.receive(step), "error_code", "error_message")

    with running_odradek(SETUPS["authorizer"]) as target:
        side = Side(target, "denials-", 0)
        assert denied("FindCoordinator", 6, key_type=2, coordinator_keys=["@x"]) == [31, "(text)"]
        for resource_type, message in ((16, "(text)"), (4, None)):
            resources = [{"resource_type": resource_type, "resource_name": "1"}]
            assert denied("IncrementalAlterConfigs", 1, resources=resources) == [31, message]
        twice = [{"topic_id": "#a", "partitions": [{"partition": 0}]}] * 2
        assert denied("ReadShareGroupState", 0, group_id="@g", topics=twice) == [31, "(text)"] * 2
        twice = [{"name": "@a", "partitions": [{"partition_index": 0}]}] * 2
        side.send(step := Step(2, "OffsetCommit", 3, {"group_id": "@g", "topics": twice}, user="bob"))
        assert values_of(side.receive(step), "name") == ["@a", "@a"]
        side.close()


def test_a_broker_that_is_not_the_coordinator_answers_as_kafkas():
    def astray(api, version, **body):
        side.send(step := Step(1, api, version, {"group_id": "@g", **body}, astray=1))
        answer = side.receive(step)
        answer = answer["groups"][0] if "groups" in answer else answer
        assert answer["error_code"] == ErrorCode.NOT_COORDINATOR
        return answer

    with running_odradek(Setup(brokers=2)) as target:
        side = Side(target, "astray-", 0)
        assert astray("JoinGroup", 9, member_id="m", session_timeout_ms=10_000)["member_id"] == ""
        assert astray("DeleteShareGroupOffsets", 0)["error_message"]
        assert astray("AlterShareGroupOffsets", 0)["error_message"]
        assert astray("ShareGroupDescribe", 1, group_ids=["@g"])["error_message"]
        assert astray("DescribeShareGroupOffsets", 1, groups=[{"group_id": "@g", "topics": None}])["error_message"]
        side.close()


def test_a_broker_that_is_not_the_leader_first_refuses_a_batch_that_none_would_take():
    def produce(codec):
        batches = [{"index": 0, "records": {"records": [(b"k", b"v", 1)], "codec": codec}}]
        side.send(step := Step(1, "Produce", 5, {"acks": 1, "topic_data": [{"name": "@a", "partition_data": batches}]}))
        return values_of(side.receive(step), "error_code")

    with running_odradek(Setup(brokers=2)) as target:
        side = Side(target, "astray-", 0)
        placed = {"num_partitions": -1, "replication_factor": -1}
        layout = [{"partition_index": 0, "broker_ids": [2]}]
        side.ask("CreateTopics", 7, topics=[{"name": "@a", "assignments": layout, **placed}], timeout_ms=30_000)
        assert produce(Compression.GZIP) == [ErrorCode.NOT_LEADER_OR_FOLLOWER]
        assert produce(Compression.ZSTD) == [ErrorCode.UNSUPPORTED_COMPRESSION_TYPE]
        side.close()
