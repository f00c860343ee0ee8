"""Groups with `group.protocol=consumer` (KIP-848): members come, go and die, and a live group changes its protocol."""

import json
import re

import pytest
from confluent_kafka import ConsumerGroupType
from confluent_kafka.admin import AlterConfigOpType, ConfigEntry, ConfigResource, ResourceType

from compat_tests.clients.catalog import CONFLUENT, FRANZ_GO, JAVA, case, records_of
from compat_tests.observer import PATIENCE_S, unique
from compat_tests.reference import run_tool
from compat_tests.workload import number_of, numbered, sizes
from tests.support.waiting import wait_until

QUICK = {
    "consumer.heartbeat.interval.ms": 100,
    "consumer.session.timeout.ms": 3000,
    "consumer.assignment.interval.ms": 0,
}
NEW = {"group.protocol": "consumer"}
CLASSIC = {"session.timeout.ms": 3000, "heartbeat.interval.ms": 100}


class Group:
    """Consumer processes, known by their client ids. Records are written just before each change of members."""

    def __init__(self, observer, launcher, client, count):
        self._observer, self._launcher, self._client, self._count = observer, launcher, client, count
        self.id, self.topic = unique("group"), observer.create_topic("shared")
        self.processes, self.written = {}, 0
        entries = [
            ConfigEntry(name, str(value), incremental_operation=AlterConfigOpType.SET) for name, value in QUICK.items()
        ]
        resource = ConfigResource(ResourceType.GROUP, self.id, incremental_configs=entries)
        observer.admin.incremental_alter_configs([resource])[resource].result()

    def start(self, name, settings, topics=None, **job):
        job |= {"topics": topics or [self.topic], "group": self.id, "consumer_config": {"client.id": name, **settings}}
        self.processes[name] = self._launcher.start(self._client, "consume", **job)

    def write(self):
        self._observer.write(self.topic, numbered(self._count, first=self.written))
        self.written += self._count

    def kill(self, name):
        self.write()
        self.processes[name].kill()

    def settle(self, protocol, *names):
        """Wait until just these members share the six partitions evenly."""

        def is_settled():
            for name in names:
                self.processes[name].check_running()
            shares = self._observer.assignments(self.id)
            is_even = {name: len(share) for name, share in shares.items()} == dict.fromkeys(names, 6 // len(names))
            return is_even and len(set.union(*shares.values())) == 6

        wait_until(is_settled, PATIENCE_S, f"an even share for each of {names}")
        assert self._observer.describe_group(self.id).type == protocol

    def assert_nothing_lost(self):
        self.write()
        wait_until(lambda: self._observer.has_caught_up(self.id, self.topic), PATIENCE_S, "commits of all records")
        read = {number_of(record) for process in self.processes.values() for record in records_of(process)}
        assert not set(range(self.written)) - read


@sizes("count", 120, 20_000)
@pytest.mark.parametrize("client", [case(CONFLUENT), case(JAVA), case(FRANZ_GO)])
def test_nothing_is_lost_while_members_join_leave_and_die(observer, launcher, client, count):
    group = Group(observer, launcher, client, count)
    group.start("steady", NEW)
    group.start("doomed", NEW)
    group.start("visitor", NEW, count=1)
    group.settle(ConsumerGroupType.CONSUMER, "steady", "doomed", "visitor")
    group.write()
    group.processes["visitor"].finish()
    group.kill("doomed")
    group.start("newcomer", NEW)
    group.write()
    group.settle(ConsumerGroupType.CONSUMER, "steady", "newcomer")
    group.assert_nothing_lost()


@pytest.mark.parametrize(
    ("client", "strategy"),
    [
        case(CONFLUENT, "cooperative-sticky"),
        case(CONFLUENT, "range", marks=[pytest.mark.soak]),
        case(JAVA, "org.apache.kafka.clients.consumer.RangeAssignor"),
        case(FRANZ_GO, "default"),
    ],
)
def test_a_live_group_moves_to_the_new_protocol_one_member_at_a_time_and_back(observer, launcher, client, strategy):
    group = Group(observer, launcher, client, 120)
    classic = CLASSIC | {"partition.assignment.strategy": strategy}
    group.start("old", classic)
    group.settle(ConsumerGroupType.CLASSIC, "old")
    group.write()
    group.start("new", NEW)
    group.settle(ConsumerGroupType.CONSUMER, "old", "new")
    group.kill("old")
    group.start("old-again", classic)
    group.settle(ConsumerGroupType.CONSUMER, "old-again", "new")
    group.kill("new")
    group.settle(ConsumerGroupType.CLASSIC, "old-again")
    group.assert_nothing_lost()


@pytest.mark.toolchain
def test_kafka_decodes_the_records_of_a_group_that_subscribes_by_pattern(own_server, observer, launcher):
    group = Group(observer, launcher, CONFLUENT, 120)
    group.start("reader", NEW, topics=[f"^{group.topic[:-1]}."])
    group.settle(ConsumerGroupType.CONSUMER, "reader")
    group.assert_nothing_lost()

    files = [
        file for file in own_server.folder.rglob("__consumer_offsets-*/*.log") if group.id.encode() in file.read_bytes()
    ]
    output = run_tool("dump-log", "--files", str(files[0]), "--offsets-decoder")
    values = {
        int(json.loads(key)["type"]): json.loads(value)["data"]
        for key, value in re.findall(r"key: (\{.*\}) payload: (\{.*\})$", output, re.MULTILINE)
        if group.id in key
    }
    assert values[3]["epoch"] == values[6]["assignmentEpoch"] == values[8]["memberEpoch"]
    assert (values[5]["clientId"], values[16]["topics"]) == ("reader", [group.topic])
    for [topic] in (values[7]["topicPartitions"], values[8]["assignedPartitions"]):
        assert sorted(topic["partitions"]) == list(range(6))
