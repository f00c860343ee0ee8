"""Commands on consumer groups: their state, their offsets and their lag."""

from functools import partial

from odradek.broker.hosting.host import Host
from odradek.broker.replication.partition import Partition
from odradek.broker.replication.record_reader import count_records
from odradek.commands.faults import ForceRebalance
from odradek.commands.groups import (
    DescribeGroup,
    GroupDescription,
    MemberDescription,
    PartitionLag,
    Position,
    Positions,
    ReadLag,
    ReadOffsets,
    SetOffsets,
    WaitForCommit,
    WaitForGroup,
    WaitForZeroLag,
)
from odradek.commands.lag import partition_lag
from odradek.coordinator.coordinators import OFFSETS_TOPIC
from odradek.coordinator.groups.group_type import Group
from odradek.coordinator.groups.table import GroupTable
from odradek.testkit.control.group_waits import until_commit, until_group, until_zero_lag
from odradek.testkit.control.locating import (
    UnknownKey,
    coordinating_node,
    indexes_of,
    leading_replica,
    let_writes_land,
    topic_named,
)
from odradek.testkit.control.registry import CommandFailed, performs
from odradek.testkit.control.share_groups import require_assignments, set_start_offsets, share_lag, share_progress
from odradek.testkit.control.waiting import NotYet, after_failover
from odradek.testkit.harness import Harness

Offsets = dict[str, dict[int, int]]


def _group(table: GroupTable, group_id: str) -> Group:
    if group_id not in table.groups:
        raise UnknownKey(f"there is no group {group_id!r}")
    return table.groups[group_id]


def describe_in(group_id: str, table: GroupTable) -> GroupDescription:
    group = _group(table, group_id)
    members = table.type_of(group).summarize_members(group, table.image())
    return GroupDescription(
        id=group.id,
        protocol=group.kind,
        state=group.state.value,
        generation=group.epoch,
        members=[MemberDescription(**member._asdict()) for member in members],
        rebalance_reason=group.rebalance_reason,
    )


async def _description(host: Host, group_id: str) -> GroupDescription:
    runtime = coordinating_node(host, "group", group_id).groups.runtime
    return await runtime.read(group_id, partial(describe_in, group_id))


@performs(DescribeGroup)
async def describe_group(command: DescribeGroup, harness: Harness) -> GroupDescription:
    return await after_failover(partial(_description, harness.host, command.group))


@performs(WaitForGroup)
async def wait_for_group(command: WaitForGroup, harness: Harness) -> GroupDescription:
    async def describe() -> GroupDescription:
        group = await _description(harness.host, command.group)
        if group.protocol != "share" or len(group.members) != command.members:
            return group
        runtime = coordinating_node(harness.host, "group", group.id).groups.runtime
        await runtime.read(group.id, partial(require_assignments, group.id))
        return await _description(harness.host, group.id)

    return await until_group(command, harness, describe)


@performs(ForceRebalance)
async def force_rebalance(command: ForceRebalance, harness: Harness) -> None:
    async def attempt() -> None:
        if not (await _description(harness.host, command.group)).members:
            raise CommandFailed(f"group {command.group!r} has no members to rebalance")
        await coordinating_node(harness.host, "group", command.group).groups.force_rebalance(command.group)

    await after_failover(attempt)


async def committed_offsets(host: Host, group_id: str) -> Offsets:
    def query(table: GroupTable) -> Offsets:
        image, committed = table.image(), table.offsets.committed(group_id)
        offsets = {
            topic: {index: one.value.offset for index, one in sorted(commits.items()) if not one.outlived(topic, image)}
            for topic, commits in sorted(committed.items())
        }
        return {topic: partitions for topic, partitions in offsets.items() if partitions}

    if OFFSETS_TOPIC not in host.best_informed().metadata.image.topics:
        return {}
    if (progress := await share_progress(host, group_id)) is not None:
        return {topic: {index: one.start_offset for index, one in each.items()} for topic, each in progress.items()}
    runtime = coordinating_node(host, "group", group_id).groups.runtime
    await let_writes_land(host, [(await runtime.hosted(group_id)).partition])
    return await runtime.read(group_id, query)


@performs(ReadOffsets)
async def read_offsets(command: ReadOffsets, harness: Harness) -> Offsets:
    return await after_failover(partial(committed_offsets, harness.host, command.group))


@performs(WaitForCommit)
async def wait_for_commit(command: WaitForCommit, harness: Harness) -> int:
    async def offsets() -> Offsets:
        indexes_of(topic_named(harness.host, command.topic), command.partition)
        return await committed_offsets(harness.host, command.group)

    return await until_commit(command, harness, offsets)


def resolve(host: Host, positions: Positions) -> dict[tuple[str, int], int]:
    offsets = {}
    for name, given in positions.items():
        topic = topic_named(host, name)
        each: dict[int, Position] = given if isinstance(given, dict) else dict.fromkeys(indexes_of(topic, None), given)
        for index, position in each.items():
            indexes_of(topic, index)
            if isinstance(position, str):
                log = leading_replica(host, topic, index).log
                position = log.start_offset if position == "earliest" else log.high_watermark
            offsets[name, index] = position
    return offsets


async def commit(host: Host, group_id: str, offsets: dict[tuple[str, int], int], *, share: bool = False) -> None:
    if offsets:
        await host.best_informed().controller.ensure_internal_topic(OFFSETS_TOPIC)
        await host.settle()
        if share or await share_progress(host, group_id) is not None:
            await set_start_offsets(host, group_id, offsets)
        else:
            await coordinating_node(host, "group", group_id).groups.set_offsets(group_id, offsets)


@performs(SetOffsets)
async def set_offsets(command: SetOffsets, harness: Harness) -> None:
    host = harness.host
    await after_failover(lambda: commit(host, command.group, resolve(host, command.offsets), share=command.share))


async def _lags(host: Host, group_id: str, only: str | None) -> list[PartitionLag]:
    committed = await committed_offsets(host, group_id)
    if only is not None:
        names = [only]
    else:
        runtime = coordinating_node(host, "group", group_id).groups.runtime
        subscribed = await runtime.read(group_id, lambda shard: set(_group(shard, group_id).subscribed_topics() or ()))
        names = sorted(subscribed.union(committed) & host.best_informed().metadata.image.topics.keys())
        if not names:
            raise NotYet(f"group {group_id!r} has committed nothing and subscribes to no topic that exists")
    topics = [topic_named(host, name) for name in names]
    partitions = [leading_replica(host, topic, index) for topic in topics for index in indexes_of(topic, None)]
    await let_writes_land(host, partitions)
    if (progress := await share_progress(host, group_id)) is not None:
        return [await share_lag(host, group_id, one, progress.get(one.topic, {}).get(one.index)) for one in partitions]
    return [await _lag(one, committed.get(one.topic, {}).get(one.index)) for one in partitions]


async def _lag(partition: Partition, committed: int | None) -> PartitionLag:
    end = partition.log.high_watermark
    return PartitionLag(
        topic=partition.topic,
        partition=partition.index,
        committed=committed,
        end=end,
        lag=partition_lag(committed, end),
        unread=await _unread(partition, committed, end),
    )


async def _unread(partition: Partition, committed: int | None, end: int) -> int:
    """The offsets left to read, or 0 if no record is among them: many clients never commit past a marker."""
    start = max(committed or 0, partition.log.start_offset)
    is_done = start >= end or not await count_records(partition.log, start, end, committed=True, enough=1)
    return 0 if is_done else end - start


@performs(ReadLag)
async def read_lag(command: ReadLag, harness: Harness) -> list[PartitionLag]:
    return await after_failover(partial(_lags, harness.host, command.group, command.topic))


@performs(WaitForZeroLag)
async def wait_for_zero_lag(command: WaitForZeroLag, harness: Harness) -> list[PartitionLag]:
    lags = partial(_lags, harness.host, command.group, command.topic)
    return await until_zero_lag(command, harness, lags, partial(_description, harness.host, command.group))
