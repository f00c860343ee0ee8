"""Consumers share a topic while members die and arrive."""

import pytest

from compat_tests.clients.catalog import CONFLUENT, JAVA, KAFKA_PYTHON, case, records_of
from compat_tests.observer import PATIENCE_S, unique
from compat_tests.workload import number_of, numbered, sizes
from tests.support.waiting import wait_until

SLOW = [pytest.mark.soak]
JAVA_ASSIGNORS = {
    "range": "org.apache.kafka.clients.consumer.RangeAssignor",
    "roundrobin": "org.apache.kafka.clients.consumer.RoundRobinAssignor",
    "sticky": "org.apache.kafka.clients.consumer.StickyAssignor",
    "cooperative-sticky": "org.apache.kafka.clients.consumer.CooperativeStickyAssignor",
}


class Members:
    """Consumer processes of one group, known by their client ids."""

    def __init__(self, observer, launcher, client, topic, settings):
        self.group = unique("members")
        self.processes = {}
        self._observer, self._launcher, self._client, self._topic = observer, launcher, client, topic
        self._settings = settings

    def add(self, name):
        settings = {"client.id": name, **self._settings}
        job = {"topics": [self._topic], "group": self.group, "consumer_config": settings}
        self.processes[name] = self._launcher.start(self._client, "consume", **job)

    def settle(self, *names):
        """Wait until just these members hold two partitions each, and return who holds which."""

        def settled():
            for name in names:
                self.processes[name].check_running()
            shares = self._observer.assignments(self.group)
            return shares if {name: len(share) for name, share in shares.items()} == dict.fromkeys(names, 2) else None

        shares = wait_until(settled, PATIENCE_S, f"an even share for each of {names}")
        assert set.union(*shares.values()) == {(self._topic, index) for index in range(6)}
        return shares

    def catch_up(self):
        wait_until(lambda: self._observer.has_caught_up(self.group, self._topic), PATIENCE_S, "commits of all records")


@sizes("count", 300, 33_000)
@pytest.mark.parametrize(
    ("client", "strategy"),
    [
        case(CONFLUENT, "range"),
        case(CONFLUENT, "roundrobin", marks=SLOW),
        case(CONFLUENT, "cooperative-sticky"),
        case(KAFKA_PYTHON, "range", marks=SLOW),
        case(KAFKA_PYTHON, "roundrobin"),
        case(KAFKA_PYTHON, "sticky"),
        case(KAFKA_PYTHON, "cooperative-sticky", marks=SLOW),
        case(JAVA, "sticky", marks=SLOW),
        case(JAVA, "cooperative-sticky"),
    ],
)
def test_nothing_is_lost_when_one_member_is_killed_and_one_added(observer, launcher, client, strategy, count):
    topic = observer.create_topic("shared")
    settings = {"session.timeout.ms": 2000, "heartbeat.interval.ms": 100}
    settings["partition.assignment.strategy"] = JAVA_ASSIGNORS[strategy] if client is JAVA else strategy
    members = Members(observer, launcher, client, topic, settings)
    for name in ("first", "second", "doomed"):
        members.add(name)
    members.settle("first", "second", "doomed")
    assert observer.describe_group(members.group).partition_assignor == strategy
    observer.write(topic, numbered(count))
    members.catch_up()
    committed = observer.committed(members.group, topic)
    read_before = {name: len(records_of(process)) for name, process in members.processes.items()}

    observer.write(topic, numbered(count // 2, first=count))
    members.processes["doomed"].kill()
    observer.write(topic, numbered(count - count // 2, first=count + count // 2))
    members.add("newcomer")
    shares = members.settle("first", "second", "newcomer")
    observer.write(topic, numbered(count, first=2 * count))
    members.catch_up()

    read = {name: records_of(process) for name, process in members.processes.items()}
    assert not set(range(3 * count)) - {number_of(record) for records in read.values() for record in records}
    assert {(topic, record.partition) for record in read["newcomer"]} >= shares["newcomer"]
    for name, records in read.items():
        reread = [
            record for record in records[read_before.get(name, 0) :] if record.offset < committed[record.partition]
        ]
        assert not reread[:3], f"{name} did not resume from the committed offsets"
