"""Three replicas, acks=all and min.insync.replicas=2: throughput, and the pause when the leader dies."""

import time
from contextlib import ExitStack
from dataclasses import replace
from functools import partial

from benchmarks import raw_load
from benchmarks.figures import KAFKA, KAFKA_AGAIN, ODRADEK, ONE_PROCESS, PURE, Figures, Measure, Readings
from benchmarks.one_broker import Load, throughput
from benchmarks.servers import Kafka, Odradek, Server, SpreadOdradek, poll, spread_odradek
from benchmarks.topics import fresh_topic, look_up
from odradek.wire.messages.describe_quorum import DescribeQuorumRequest, PartitionData, TopicData
from tests.support.raw import RawClient

BATCHES = Measure("three brokers, acks=all, batches of 256 x 1 KiB", "records/s", 1)
SINGLES = Measure("three brokers, acks=all, single records of 1 KiB", "records/s", 1)
ONE_AT_A_TIME = Measure("the same, one request at a time", "records/s")
FAILOVER = Measure("from killing the leader to the next acknowledged write", "s", 0.2, lower_is_better=True)
WITH_CONTROLLER = Measure("the same, when the leader was the controller too", "s", lower_is_better=True)

_BROKERS = [1, 2, 3]


def _controller_of(server: Server) -> int:
    asked = TopicData(topic_name="__cluster_metadata", partitions=[PartitionData()])
    with RawClient(server.bootstrap_servers) as client:
        return int(client.request(DescribeQuorumRequest(topics=[asked]), 0).topics[0].partitions[0].leader_id)


def _failover(measure: Measure, server: Kafka | SpreadOdradek) -> Readings:
    """The client asks a survivor for the leader every 5 ms, so its own back-off is not in the figure."""
    controller = _controller_of(server)
    replicas = sorted(_BROKERS, key=lambda broker: (broker == controller) != (measure is WITH_CONTROLLER))
    survivor = server.bootstrap_servers.split(",")[replicas[1] - 1]
    batch = raw_load.make_batch(1, 1024)
    with fresh_topic(server, replicas) as topic:

        def acknowledged_at() -> str | None:
            leader, _ = look_up(survivor, topic.name)
            if leader is None:
                return None
            with RawClient(leader) as client:
                response = client.request(raw_load.produce_request(topic.name, batch, acks=-1), raw_load.VERSION)
            return None if response.responses[0].partition_responses[0].error_code else leader

        before = raw_load.produce(topic.address, topic.name, batch, in_flight=1, seconds=5, max_batches=50, acks=-1)
        killed_at = time.perf_counter()
        server.kill(replicas[0])
        leader = poll(acknowledged_at, "a new leader")
        seconds = time.perf_counter() - killed_at
        raw_load.read_back(leader, topic.name, batch, before.batches + 1)
        server.start(replicas[0])
        poll(lambda: len(look_up(survivor, topic.name)[1]) == len(replicas), "the old leader to be in sync again")
    return {measure: seconds}


def measure(figures: Figures) -> None:
    effort, singles = figures.effort, Load(1, 1024, replicas=_BROKERS)
    runs = [
        partial(throughput, BATCHES, Load(256, 1024, replicas=_BROKERS), effort),
        partial(throughput, SINGLES, singles, effort),
        partial(throughput, ONE_AT_A_TIME, replace(singles, in_flight=1), effort),
    ]
    with ExitStack() as stack:
        killable: dict[str, Kafka | SpreadOdradek] = {ODRADEK: stack.enter_context(spread_odradek(3))}
        if effort.with_kafka:
            killable[KAFKA] = stack.enter_context(Kafka(3))
            # Four JVMs share the cores with their compilers, and a replicated round is slow, so this takes longer.
            figures.warm_up(killable[KAFKA], [runs[0], partial(throughput, SINGLES, singles, effort.longer(14))])
        with Odradek(brokers=3) as one_process, spread_odradek(3, pure_python=True) as pure:
            sides: dict[str, Server] = {**killable, ONE_PROCESS: one_process, PURE: pure}
            if effort.with_kafka:
                sides[KAFKA_AGAIN] = sides[KAFKA]
            for run in runs:
                figures.alternate(sides, run, rounds=10)
        figures.alternate(killable, partial(_failover, FAILOVER), rounds=3)
        # The reference Kafka has one controller, a process apart, and without it elects nobody.
        figures.alternate({ODRADEK: killable[ODRADEK]}, partial(_failover, WITH_CONTROLLER), rounds=3)
