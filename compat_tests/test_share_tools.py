"""Kafka's share-groups tool and formatters. With --reference-kafka the same lines must come from Kafka."""

import re

import pytest
from confluent_kafka import Producer

from compat_tests.observer import PATIENCE_S, unique
from compat_tests.process import Process
from compat_tests.reference import ToolFailed, run_tool
from compat_tests.reference.tools import tool_command
from compat_tests.test_stored_formats import json_sequence
from odradek.wire.messages.delete_groups import DeleteGroupsRequest
from odradek.wire.uuids import uuid_text
from tests.support.share_groups import ShareGroup, batch
from tests.support.waiting import wait_until

pytestmark = pytest.mark.toolchain

ACKNOWLEDGED = 2


@pytest.fixture
def group(server, observer):
    """A share group whose member "m" has both partitions of a topic, with ten records in the first."""
    topic = observer.create_topic("jobs", 2)
    producer = Producer(observer.config)
    for n in range(10):
        producer.produce(topic, str(n), partition=0)
    assert producer.flush(PATIENCE_S) == 0
    group = ShareGroup(server.bootstrap_servers, topic, unique("workers"))
    assert group.join() == [0, 1]
    assert group.write(batch(5, 6, ACKNOWLEDGED), start_offset=3, delivery_complete_count=2) == 0
    return group


def test_the_share_groups_tool(server, group):
    def tool(*arguments):
        """The lines that it prints, without the names and the padding that differ from run to run."""
        try:
            text = run_tool("share-groups", "--bootstrap-server", server.bootstrap_servers, *arguments)
        except ToolFailed as failure:
            text = str(failure)
        text = re.sub(r"[\w.]+:\d+ +\(\d+\)", "BROKER", text.replace(group.id, "workers").replace(group.topic, "jobs"))
        return [" ".join(line.split()) for line in text.splitlines() if line.strip()]

    ours, topic = ("--group", group.id), ("--topic", group.topic)
    assert "workers Stable" in tool("--list", "--state")
    assert tool("--describe", *ours, "--state", "--verbose") == [
        "GROUP COORDINATOR (ID) STATE GROUP-EPOCH ASSIGNMENT-EPOCH #MEMBERS",
        "workers BROKER Stable 3 3 1",
    ]
    assert tool("--describe", *ours, "--members", "--verbose") == [
        "GROUP CONSUMER-ID HOST CLIENT-ID #PARTITIONS MEMBER-EPOCH ASSIGNMENT",
        "workers m /127.0.0.1 raw 2 3 jobs:0,1",
    ]
    assert tool("--describe", *ours, "--verbose") == [
        "GROUP TOPIC PARTITION LEADER-EPOCH START-OFFSET LAG",
        "workers jobs 0 0 3 5",
        "workers jobs 1 - - -",
    ]
    assert "Share group 'workers' is not EMPTY." in " ".join(tool("--delete", *ours))
    group.leave()
    assert sorted(tool("--reset-offsets", *ours, *topic, "--to-earliest", "--execute")) == [
        "GROUP TOPIC PARTITION NEW-OFFSET",
        "workers jobs 0 0",
        "workers jobs 1 0",
    ]
    assert group.positions() == {0: (0, 10), 1: (0, 0)}
    assert tool("--delete-offsets", *ours, *topic) == ["TOPIC STATUS", "jobs Successful"]
    assert tool("--delete", *ours) == ["Deletion of requested share groups ('workers') was successful."]
    assert "Group workers not found." in " ".join(tool("--describe", *ours))


@pytest.fixture
def printed(server, group, tmp_path):
    """Deletes the group, and gives what a formatter prints of it: the type and value of each record."""
    group.leave()
    assert group.ask(DeleteGroupsRequest(groups_names=[group.id]), lambda answer: answer.results[0]).error_code == 0

    def read(topic, formatter, last_type):
        arguments = ("--bootstrap-server", server.bootstrap_servers, "--topic", topic, "--from-beginning")
        command = tool_command(
            "console-consumer", *arguments, "--formatter", f"org.apache.kafka.tools.consumer.{formatter}"
        )
        with Process(command, tmp_path / f"{formatter}.log", output=tmp_path / f"{formatter}.out") as consumer:

            def records():
                found = [
                    (each["key"]["type"], each["value"] and _steady(each["value"]["data"]))
                    for each in json_sequence(consumer.output.read_text(encoding="utf-8"))
                    if each["key"]["data"]["groupId"] == group.id and not each["key"]["data"].get("partition")
                ]
                return (last_type, None) in found and found

            return wait_until(records, PATIENCE_S)

    return read


def _steady(fields):
    return {name: value for name, value in fields.items() if not name.endswith(("Timestamp", "Hash"))}


def test_the_formatters_read_the_state_and_the_group(group, printed):
    done = {"firstOffset": 5, "lastOffset": 6, "deliveryState": ACKNOWLEDGED, "deliveryCount": 1}
    assert printed("__share_group_state", "group.share.ShareGroupStateMessageFormatter", 0) == [
        (0, {"snapshotEpoch": 0, "stateEpoch": 2, "leaderEpoch": 0, "startOffset": -1, "stateBatches": []}),
        (
            1,
            {
                "snapshotEpoch": 0,
                "leaderEpoch": 0,
                "startOffset": 3,
                "deliveryCompleteCount": 2,
                "stateBatches": [done],
            },
        ),
        (0, None),
    ]

    topic = {"topicId": uuid_text(group.topic_id), "topicName": group.topic}
    named, assigned = [topic | {"partitions": [0, 1]}], [{"topicId": topic["topicId"], "partitions": [0, 1]}]
    none = {"initializingTopics": [], "initializedTopics": [], "deletingTopics": []}
    expected = [
        (10, {"rackId": None, "clientId": "raw", "clientHost": "/127.0.0.1", "subscribedTopicNames": [group.topic]}),
        *((11, {"epoch": 2}), (13, {"topicPartitions": []}), (12, {"assignmentEpoch": 2})),
        (14, {"memberEpoch": 2, "previousMemberEpoch": 0, "state": 0, "assignedPartitions": []}),
        *((15, none | {"initializingTopics": named}), (15, none | {"initializedTopics": named})),
        *((11, {"epoch": 3}), (13, {"topicPartitions": assigned}), (12, {"assignmentEpoch": 3})),
        (14, {"memberEpoch": 3, "previousMemberEpoch": 2, "state": 0, "assignedPartitions": assigned}),
        *((14, None), (13, None), (10, None), (11, {"epoch": 4}), (12, {"assignmentEpoch": 4})),
        *((15, none | {"deletingTopics": [topic]}), (12, None), (15, None), (11, None)),
    ]
    records = printed("__consumer_offsets", "ShareGroupMessageFormatter", 11)
    assert [each for each in records if each != (15, none)] == expected  # Odradek notes that the state is deleted
