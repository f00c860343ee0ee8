"""`kafka-reassign-partitions --throttle`."""

import pytest

from compat_tests.observer import PATIENCE_S
from compat_tests.test_replication_tools import Trio
from compat_tests.workload import assert_each_once, numbered
from tests.support.waiting import wait_until

pytestmark = pytest.mark.toolchain


def test_a_throttled_move_lasts_until_the_throttle_is_raised(three_brokers, tmp_path):
    trio = Trio(three_brokers, tmp_path)
    first, second, _ = trio.ids
    topic = trio.observer.create_topic("slow", 1, {"min.insync.replicas": "1"}, assignment=[[first]])
    for start in range(0, 60_000, 20_000):  # several megabytes, since the first fetch is never held back
        trio.observer.write(topic, numbered(20_000, start))
    move = {"version": 1, "partitions": [{"topic": topic, "partition": 0, "replicas": [second]}]}
    plan = ("reassign-partitions", "--reassignment-json-file", trio.json_file(move))

    assert "throttle limit was set to 1000 B/s" in trio.tool(*plan, "--execute", "--throttle", 1000)
    assert "is still in progress" in trio.tool(*plan, "--verify")

    trio.tool(*plan, "--execute", "--additional", "--throttle", 100_000_000)
    wait_until(lambda: trio.in_sync_replicas(topic) == [[second]], PATIENCE_S, "the move to end")
    assert "Clearing broker-level throttles" in trio.tool(*plan, "--verify")
    wait_until(lambda: not trio.observer.topic_setting(topic, "leader.replication.throttled.replicas"))
    assert_each_once(trio.observer.read(topic), numbered(60_000))
