"""Commands that move leadership. A coordinator is the leader of a partition of an internal topic."""

import re

from odradek.broker.coordination.partitioning import partition_of
from odradek.broker.hosting.host import Host
from odradek.commands.cluster import FindCoordinator, MoveCoordinator, MoveLeader
from odradek.coordinator.controller import commands as controller_commands
from odradek.coordinator.coordinators import COORDINATOR_BY_NAME
from odradek.coordinator.share_state.key import SharePartitionKey
from odradek.testkit.control.locating import indexes_of, topic_named
from odradek.testkit.control.registry import CommandFailed, performs
from odradek.testkit.control.topics import partition_now
from odradek.testkit.harness import Harness


@performs(MoveLeader)
async def move_leader(command: MoveLeader, harness: Harness) -> int:
    host = harness.host
    partition = partition_now(host, command.topic, command.index)
    # A broker that was just killed is in the ISR until the controller notices.
    able = [replica for replica in partition.isr if replica not in host.brokers or host.brokers[replica].node]
    target = command.to
    if target is None:
        target = next((replica for replica in able if replica != partition.leader), None)
    if target is None or target not in able:
        who = "no other broker can" if target is None else f"broker {target} cannot"
        raise CommandFailed(f"{who} lead {command.topic}-{command.index}: running and in sync are {able}")
    if target != partition.leader:
        move = controller_commands.MoveLeader(command.topic, command.index, target)
        for verdict in await host.best_informed().controller.submit(move):
            verdict.check()
    await host.settle()
    return target


async def _partition_of(command: FindCoordinator | MoveCoordinator, host: Host) -> tuple[str, int]:
    topic = await host.best_informed().controller.ensure_internal_topic(COORDINATOR_BY_NAME[command.kind].topic)
    await host.settle()
    key = _share_key(host, command.key) if command.kind == "share" else command.key
    return topic.name, partition_of(key, len(topic.partitions))


def _share_key(host: Host, text: str) -> str:
    """Return the share coordinator's key, which has the topic's id where a command has its name."""
    if (match := re.fullmatch(r"(.+):([^:]+):([0-9]{1,9})", text, re.DOTALL)) is None:
        raise CommandFailed(f"key: expected GROUP:TOPIC:PARTITION, not {text!r}")
    topic = topic_named(host, match[2])
    [index] = indexes_of(topic, int(match[3]))
    return SharePartitionKey(match[1], topic.id, index).text


@performs(FindCoordinator)
async def find_coordinator(command: FindCoordinator, harness: Harness) -> int:
    partition = partition_now(harness.host, *await _partition_of(command, harness.host))
    if partition.leader is None:
        raise CommandFailed(f"{command.key!r} has no coordinator: {partition.topic}-{partition.index} has no leader")
    return partition.leader


@performs(MoveCoordinator)
async def move_coordinator(command: MoveCoordinator, harness: Harness) -> int:
    topic, index = await _partition_of(command, harness.host)
    return await move_leader(MoveLeader(topic=topic, index=index, to=command.to), harness)
