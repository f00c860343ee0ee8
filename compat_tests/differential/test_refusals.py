"""What refusals carry beside their code, as the differential test found it on Kafka 4.4."""

from compat_tests.differential.script import Step, values_of
from compat_tests.differential.setups import SETUPS, Setup, make_ready, running_odradek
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
            odd = [{"name": "log.retention.ms", "config_operation": -1, "value": "1"}]
            resources = [{"resource_type": resource_type, "resource_name": "1", "configs": odd}]
            assert denied("IncrementalAlterConfigs", 1, resources=resources) == [31, message]
        assert denied("CreateDelegationToken", 3, owner_principal_type=None, owner_principal_name="@u") == [-1]
        twice = [{"topic_id": "#a", "partitions": [{"partition": 0}]}] * 2
        assert denied("ReadShareGroupState", 0, group_id="@g", topics=twice) == [31, "(text)"] * 2
        twice = [{"name": "@a", "partitions": [{"partition_index": 0}]}] * 2
        assert denied("ListOffsets", 11, topics=twice) == [29, 29]
        assert denied("ListOffsets", 11, topics=twice, isolation_level=7) == [29, 29]
        assert denied("AlterReplicaLogDirs", 2, dirs=[{"topics": [{"name": "@a", "partitions": [0, 0]}]}]) == [31, 31]
        side.send(step := Step(2, "OffsetCommit", 3, {"group_id": "@g", "topics": twice}, user="bob"))
        assert values_of(side.receive(step), "name") == ["@a", "@a"]
        side.close()


def test_a_denied_describe_bars_deletion_by_name_and_denials_come_last():
    def answer(api, version, **body):
        side.send(step := Step(1, api, version, body, user="bob"))
        return side.receive(step)

    with running_odradek(SETUPS["authorizer"]) as target:
        side = Side(target, "denials-", 0)
        side.prepare(["@g"])
        answer("CreateTopics", 7, topics=[{"name": "@a", "num_partitions": 1, "replication_factor": 1}])
        topic = {"resource_type": 2, "resource_name": "@a"}
        denial = side.all_rights("bob") | {"resource_pattern_type": 3, "operation": 8, "permission_type": 2}
        side.ask("CreateAcls", 3, creations=[topic | denial])
        asked = [{"topic": name, "partitions": [{"partition": 0}]} for name in ("@a", "@b")]
        assert values_of(answer("OffsetForLeaderEpoch", 2, topics=asked), "topic", "error_code") == ["@b", 3, "@a", 29]
        broker = {"resource_type": 4, "resource_name": "1", "configuration_keys": ["super.users"]}
        assert values_of(answer("DescribeConfigs", 4, resources=[broker, topic]), "error_code") == [0, 31]
        [hidden] = side.ask("DescribeConfigs", 4, resources=[broker]).results[0].configs
        assert (hidden.value, hidden.is_sensitive) == (None, True)
        for resource_type in (16, 32):  # the operation is looked at before the empty name
            configs = [{"name": "match", "config_operation": 3, "value": ""}]
            nameless = {"resource_type": resource_type, "resource_name": "", "configs": configs}
            assert side.ask("IncrementalAlterConfigs", 1, resources=[nameless]).responses[0].error_code == 40
        assert values_of(answer("DeleteTopics", 5, topic_names=["@a"]), "error_code") == [29]
        assert values_of(answer("DeleteTopics", 6, topics=[{"name": None, "topic_id": "#a"}]), "error_code") == [0]
        side.close()


def test_share_state_takes_each_mention_of_a_partition_and_no_batch_that_runs_backwards():
    def answer(api, *parts):
        topics = [{"topic_id": "#a", "partitions": [{"partition": 0, **part} for part in parts]}]
        side.send(step := Step(1, f"{api}ShareGroupState", 0, {"group_id": "@g", "topics": topics}))
        [result] = side.receive(step)["results"][0]["partitions"]
        return result

    with running_odradek(Setup()) as target:
        make_ready(target)
        side = Side(target, "state-", 0)
        side.send(step := Step(1, "Metadata", 12, {"topics": [{"name": "@a"}]}))
        side.receive(step)
        answer("Initialize", {"state_epoch": 5})
        stale = answer("Write", {"state_epoch": 5, "start_offset": 10}, {"state_epoch": 3})
        assert (stale["error_code"], answer("Read", {})["start_offset"]) == (ErrorCode.FENCED_STATE_EPOCH, 10)
        backwards = {"state_epoch": 5, "state_batches": [{"first_offset": 19, "last_offset": end} for end in (19, 12)]}
        assert answer("Write", backwards)["error_code"] == ErrorCode.UNKNOWN_SERVER_ERROR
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
