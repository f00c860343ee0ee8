"""A tool that has done or seen only a part does not end with status 0."""

import os
import signal
import sys

import pytest

from odradek.wire.errors import ErrorCode
from tests.entry_points.programs import serving
from tests.support.command_line import CommandLine

IMPATIENT = "--timeout-ms 50 --timeout 1.5"


@pytest.fixture
def odradek(cluster):
    cluster.create_topic("orders")
    return CommandLine(cluster.bootstrap_servers)


@pytest.mark.parametrize("start", ["--exit-at-end", "--from-beginning", "--exit-at-end --group billing"])
def test_consume_fails_if_the_time_runs_out_with_records_unread(cluster, odradek, start):
    cluster.produce("orders", "a", "b")
    cluster.fault("Fetch", hold=True)
    assert "2 offsets are unread" in odradek(f"consume orders {start} {IMPATIENT}", status=3).errors


def test_records_that_are_slower_than_the_timeout_are_waited_for(cluster, odradek):
    cluster.produce("orders", "a", "b")
    cluster.fault("Fetch", delay=0.2)
    for start in ("--exit-at-end", "--from-beginning"):
        assert odradek(f"consume orders {start} --timeout-ms 0").lines == ["a", "b"]


def test_a_silent_topic_is_told_from_a_silent_broker(cluster, odradek):
    assert odradek("consume orders --timeout-ms 50").data == b""
    assert odradek("consume --include none.* --timeout-ms 50").data == b""
    cluster.fault("Fetch", hold=True)
    with cluster.fault("ListOffsets", nth=2, times=1000, hold=True):
        assert "whether there are more" in odradek(f"consume orders {IMPATIENT}", status=3).errors
    with cluster.fault("ListOffsets", hold=True):
        odradek(f"consume orders {IMPATIENT}", status=3)


@pytest.mark.skipif(sys.platform == "win32", reason="it has no SIGSTOP")
def test_consume_fails_when_its_broker_is_stopped_halfway(tmp_path):
    with serving(tmp_path, "--port", 0) as server:
        odradek = CommandLine(server.ready["bootstrap_servers"])
        odradek("produce orders", feed=(b"x" * 100_000 + b"\n") * 100)
        with odradek.started("consume orders --exit-at-end --timeout-ms 200 --timeout 3") as consumer:
            first = consumer.stdout.readline()  # the full pipe holds it back
            os.kill(server.pid, signal.SIGSTOP)
            try:
                count = len((first + consumer.stdout.read()).splitlines())
            finally:
                os.kill(server.pid, signal.SIGCONT)
            assert (consumer.wait(30), 0 < count < 100) == (3, True)
            assert f"{100 - count} offsets are unread".encode() in consumer.stderr.read()


@pytest.mark.soak  # the consumer waits 5 s for its coordinator
def test_consume_fails_if_its_last_commit_is_not_answered(cluster, odradek):
    cluster.produce("orders", "a")
    cluster.fault("OffsetCommit", hold=True)
    ended = odradek("consume orders --exit-at-end --group billing", status=3)
    assert (ended.lines, "may read the last records again" in ended.errors) == (["a"], True)


@pytest.mark.parametrize(("fault", "status"), [({"hold": True}, 3), ({"error": ErrorCode.NOT_ENOUGH_REPLICAS.name}, 1)])
def test_produce_fails_without_every_acknowledgement(cluster, odradek, fault, status):
    cluster.fault("Produce", nth=2, times=1000, **fault)
    ended = odradek("produce orders --timeout 1.5", feed=(b"x" * 400_000 + b"\n") * 2, status=status)
    assert "Acknowledged so far: 1 record." in ended.errors


def test_produce_says_when_its_input_is_empty_and_takes_a_partition_in_any_spelling(cluster, odradek):
    assert odradek("produce orders").errors == "Wrote 0 records.\n"
    odradek("produce orders --json", feed=b'{"value": "a", "partition": "0"}\n{"value": "b", "partition": 0.0}')
    assert [record.value for record in cluster.records("orders")] == [b"a", b"b"]


def test_groups_and_lag_behind_a_stopped_broker_are_not_shown_as_none(start_cluster):
    cluster = start_cluster(brokers=2, topics={"orders": 2}, config={"offsets.topic.replication.factor": 1})
    odradek = CommandLine(cluster.bootstrap_servers)
    cluster.set_offsets("billing", {"orders": 0})
    assert odradek("groups describe billing --json").json[0]["lag"] == 0
    cluster.broker(3 - cluster.coordinator(group="billing")).stop()
    listed = odradek("groups list", status=1)
    assert (listed.lines, "groups may be missing" in listed.errors) == (["billing"], True)
    assert "lag unknown" in odradek("groups describe --all-groups", status=1).lines[0]


def test_settings_that_the_broker_hides_are_not_shown_as_none(cluster, odradek):
    cluster.fault("DescribeConfigs", error="TOPIC_AUTHORIZATION_FAILED")
    assert odradek("topics describe orders --json").json[0]["config"] is None
    assert "is left out" in odradek("topics describe --under-min-isr-partitions", status=1).errors
