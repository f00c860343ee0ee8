"""Finding the broker of this process that a command must act on."""

from contextlib import suppress

import trio

from odradek.broker.coordination.partitioning import partition_of
from odradek.broker.hosting.host import Host
from odradek.broker.hosting.node import Node
from odradek.broker.replication.partition import Partition
from odradek.coordinator.controller.image import Topic
from odradek.coordinator.coordinators import COORDINATOR_BY_NAME
from odradek.testkit.control.registry import CommandFailed
from odradek.testkit.control.waiting import InTransition, NotYet
from odradek.wire.errors import Refusal

# Replicas and markers take milliseconds, unless the test has stalled them on purpose.
_REPLICATION_S = 1
_MARKERS_S = 5  # several hops, each slow on a busy machine, and used up only while a partition takes no writes


class UnknownKey(NotYet):
    """No coordinator knows this group or transactional id."""


def topic_named(host: Host, name: str) -> Topic:
    topics = host.best_informed().metadata.image.topics
    if name not in topics:
        others = sorted(other for other in topics if not other.startswith("__"))
        known = f"the topics are {others[:10]}" + " and more" * (len(others) > 10) if others else "there are none yet"
        raise NotYet(f"there is no topic {name!r}: {known}")
    return topics[name]


def indexes_of(topic: Topic, index: int | None) -> range:
    if index is None:
        return range(len(topic.partitions))
    if index >= len(topic.partitions):
        raise NotYet(f"there is no partition {index} of topic {topic.name!r}, which has {len(topic.partitions)}")
    return range(index, index + 1)


def leading_node(host: Host, topic: Topic, index: int) -> Node:
    state = topic.partitions[index]
    hosted = host.brokers.get(state.leader)
    if hosted is not None and hosted.node is not None:
        return hosted.node
    if hosted is None and state.leader >= 0:
        raise CommandFailed(f"{topic.name}-{index} is led by broker {state.leader}, which is in another process")
    able = (*state.isr, *state.elr, *state.last_known_elr)
    if all(replica in host.brokers and host.brokers[replica].broker.node is None for replica in able):
        raise NotYet(f"{topic.name}-{index} has no leader: no broker that was in sync is running")
    raise InTransition(f"{topic.name}-{index} has no leader")


def leading_replica(host: Host, topic: Topic, index: int) -> Partition:
    partition = leading_node(host, topic, index).replicas.led_here(topic.name, index)
    if partition.log.high_watermark < partition.leading().start_offset and not partition.is_under_min_isr:
        raise InTransition(f"the new leader of {partition.name} has yet to learn how far its followers are")  # KIP-207
    return partition


def coordinating_node(host: Host, kind: str, key: str) -> Node:
    coordinator = COORDINATOR_BY_NAME[kind]
    topic = host.best_informed().metadata.image.topics.get(coordinator.topic)
    if topic is None:
        raise UnknownKey(f"there is no {coordinator.key_name} {key!r}")
    return leading_node(host, topic, partition_of(key, len(topic.partitions)))


async def let_writes_land(host: Host, partitions: list[Partition]) -> None:
    """Wait briefly until what has been acknowledged can be read.

    A commit is acknowledged before its markers are written, and a write with acks=1 before it is replicated.
    """
    with trio.move_on_after(_MARKERS_S):
        if any(partition.log.last_stable_offset < partition.log.end_offset for partition in partitions):
            for node in host.nodes():
                with suppress(Refusal):
                    await node.transactions.until_markers_are_written()
    with trio.move_on_after(_REPLICATION_S):
        for partition in partitions:
            if partition.log.high_watermark < partition.log.end_offset and not partition.is_under_min_isr:
                await partition.replicated(partition.log.end_offset, partition.leader_epoch, 2 * _REPLICATION_S)


def require_whole_cluster(host: Host, what: str) -> None:
    image = host.best_informed().metadata.image if host.nodes() else None
    if image and (others := [broker_id for broker_id in image.brokers if broker_id not in host.brokers]):
        raise CommandFailed(f"{what} needs all brokers in this process, and broker {others[0]} is in another")
