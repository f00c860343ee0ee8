"""Commands that make topics and look at partitions."""

import trio

from odradek.broker.hosting.host import Host
from odradek.broker.settings.topic import validate_topic_overrides
from odradek.commands.cluster import CreateTopic, DescribePartition, PartitionDescription, WaitForIsr
from odradek.commands.records import DeleteTopic, ListTopics, TopicDescription
from odradek.coordinator.controller.commands import CreateTopics, DeleteTopics, NewTopic
from odradek.coordinator.controller.image import NO_LEADER
from odradek.coordinator.coordinators import INTERNAL_TOPICS
from odradek.testkit.control.registry import CommandFailed, WaitTimedOut, performs
from odradek.testkit.harness import Harness
from odradek.wire.errors import ErrorCode

_ASK_ANOTHER_BROKER_S = 0.25


@performs(CreateTopic)
async def create_topic(command: CreateTopic, harness: Harness) -> None:
    validate_topic_overrides(command.config)
    topic = NewTopic(command.name, command.partitions, command.replication_factor, command.config)
    (verdict,) = await harness.host.best_informed().controller.submit(CreateTopics([topic]))
    if not (command.exist_ok and verdict.code == ErrorCode.TOPIC_ALREADY_EXISTS):
        verdict.check()
    await harness.host.settle()


@performs(DeleteTopic)
async def delete_topic(command: DeleteTopic, harness: Harness) -> None:
    node = harness.host.best_informed()
    if command.name not in node.metadata.image.topics or command.name in INTERNAL_TOPICS:
        raise CommandFailed(f"name: there is no topic {command.name!r} that can be deleted")
    (verdict,) = await node.controller.submit(DeleteTopics([node.metadata.image.topics[command.name].id]))
    verdict.check()
    await harness.host.settle()


@performs(ListTopics)
async def list_topics(command: ListTopics, harness: Harness) -> list[TopicDescription]:
    image = harness.host.best_informed().metadata.image
    return [
        TopicDescription(
            name=name,
            partitions=len(topic.partitions),
            replication_factor=len(topic.partitions[0].replicas),
            config=dict(image.topic_overrides(name)),
        )
        for name, topic in sorted(image.topics.items())
        if name not in INTERNAL_TOPICS
    ]


def partition_now(host: Host, topic: str, index: int) -> PartitionDescription:
    image = host.best_informed().metadata.image
    state = image.partition(topic, index)
    if state is None:
        missing = f"partition {index} of topic" if topic in image.topics else "topic"
        raise CommandFailed(f"there is no {missing} {topic!r}")
    return PartitionDescription(
        topic=topic,
        index=index,
        leader=None if state.leader == NO_LEADER else state.leader,
        leader_epoch=state.leader_epoch,
        replicas=list(state.replicas),
        isr=list(state.isr),
    )


@performs(DescribePartition)
async def describe_partition(command: DescribePartition, harness: Harness) -> PartitionDescription:
    return partition_now(harness.host, command.topic, command.index)


@performs(WaitForIsr)
async def wait_for_isr(command: WaitForIsr, harness: Harness) -> PartitionDescription:
    host = harness.host
    deadline = trio.current_time() + command.timeout_s
    while True:
        seen = partition_now(host, command.topic, command.index)
        wanted = sorted(seen.replicas if command.isr is None else command.isr)
        if sorted(seen.isr) == wanted:
            await host.settle()
            return seen
        if not trio.current_time() < deadline:
            raise WaitTimedOut(
                f"the ISR of {command.topic}-{command.index} is {sorted(seen.isr)} and not {wanted} "
                f"after {command.timeout_s:g} s; its leader is {seen.leader}"
            )
        metadata = host.best_informed().metadata
        with trio.move_on_at(min(deadline, trio.current_time() + _ASK_ANOTHER_BROKER_S)):  # this one may be stopped
            await metadata.reach(metadata.image.revision + 1)
