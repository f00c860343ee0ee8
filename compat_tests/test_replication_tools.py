"""Kafka's reassignment and leader-election tools, on three brokers."""

import json

import pytest

from compat_tests.observer import PATIENCE_S, Observer
from compat_tests.reference import run_tool
from compat_tests.workload import assert_each_once, numbered
from tests.support.waiting import wait_until

pytestmark = pytest.mark.toolchain


class Trio:
    def __init__(self, server, folder):
        self.observer = Observer(server.bootstrap_servers)
        self.ids = self.observer.broker_ids[:3]
        self._server, self._folder = server, folder

    def tool(self, name, *arguments):
        return run_tool(name, "--bootstrap-server", self._server.bootstrap_servers, *arguments)

    def json_file(self, content):
        path = self._folder / "orders.json"
        path.write_text(json.dumps(content))
        return path

    def reassign(self, topic, assignment):
        partitions = [{"topic": topic, "partition": at, "replicas": replicas} for at, replicas in enumerate(assignment)]
        plan = ("--reassignment-json-file", self.json_file({"version": 1, "partitions": partitions}))
        assert "Successfully started" in self.tool("reassign-partitions", *plan, "--execute")
        wait_until(lambda: self.in_sync_replicas(topic) == assignment, PATIENCE_S, f"{topic} on {assignment}")
        assert self.tool("reassign-partitions", *plan, "--verify").count("is completed") == len(assignment)

    def in_sync_replicas(self, topic):
        states = [state for _, state in sorted(self.observer.partitions(topic).items())]
        return [state.replicas for state in states if set(state.isrs) == set(state.replicas)]

    def leader(self, topic):
        return self.observer.partitions(topic)[0].leader


@pytest.fixture
def trio(three_brokers, tmp_path):
    return Trio(three_brokers, tmp_path)


def test_a_generated_plan_moves_partitions_and_another_adds_replicas(trio):
    first, second, third = trio.ids
    topic = trio.observer.create_topic("moving", 2, {"min.insync.replicas": "1"}, assignment=[[first], [first]])
    trio.observer.write(topic, numbered(2000))

    topics = trio.json_file({"version": 1, "topics": [{"topic": topic}]})
    request = ("--generate", "--topics-to-move-json-file", topics, "--broker-list", f"{second},{third}")
    proposal = json.loads(trio.tool("reassign-partitions", *request).splitlines()[-1])
    assignment = [each["replicas"] for each in sorted(proposal["partitions"], key=lambda each: each["partition"])]
    assert sorted(assignment) == [[second], [third]]
    trio.reassign(topic, assignment)
    assert_each_once(trio.observer.read(topic), numbered(2000))

    trio.reassign(topic, [[first, second, third], [third, first, second]])
    assert "No partition reassignments found." in trio.tool("reassign-partitions", "--list")
    trio.observer.write(topic, numbered(100, first=2000))
    assert_each_once(trio.observer.read(topic), numbered(2100))


def test_a_preferred_election_moves_the_leader_to_the_first_replica(trio):
    first, second, third = trio.ids
    topic = trio.observer.create_topic("elected", 1, assignment=[[first, second, third]])
    trio.observer.write(topic, numbered(100))
    trio.reassign(topic, [[third, first, second]])
    assert trio.leader(topic) == first
    election = ("leader-election", "--topic", topic, "--partition", 0, "--election-type")

    assert f"Successfully completed leader election (PREFERRED) for partitions {topic}-0" in trio.tool(
        *election, "preferred"
    )

    wait_until(lambda: trio.leader(topic) == third)
    assert "Valid replica already elected" in trio.tool(*election, "preferred")
    assert "Valid replica already elected" in trio.tool(*election, "unclean")
    assert_each_once(trio.observer.read(topic), numbered(100))
