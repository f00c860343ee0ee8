"""Commands on consumer groups: their state, their offsets and their lag."""

from functools import partial

import trio
from msgspec.structs import replace

from odradek.client import groups
from odradek.client.configs import ConfigResource, ResourceType, describe_config
from odradek.client.errors import Failure
from odradek.client.offsets import Offsets, committed_offsets
from odradek.client.share_offsets import SharePosition, share_positions
from odradek.client.topic_partition import TopicPartition, by_topic
from odradek.commands.groups import (
    DescribeGroup,
    GroupDescription,
    MemberDescription,
    PartitionLag,
    Positions,
    ReadLag,
    ReadOffsets,
    SetOffsets,
    WaitForCommit,
    WaitForGroup,
    WaitForZeroLag,
)
from odradek.commands.lag import partition_lag
from odradek.testkit.control.group_waits import until_commit, until_group, until_zero_lag
from odradek.testkit.control.locating import UnknownKey
from odradek.testkit.control.reading import Found
from odradek.testkit.control.registry import NeedsControl
from odradek.testkit.control.waiting import NotYet
from odradek.testkit.external.kafka import ExternalKafka, performs_outside
from odradek.testkit.external.records import MARKERS_S, Bounds, bounds_of, read
from odradek.testkit.external.topics import partitions_of
from odradek.wire.errors import ErrorCode


async def _description(kafka: ExternalKafka, name: str) -> GroupDescription:
    kafka.ownership.named_groups.add(name)
    if (group := await groups.describe_group(kafka.client, name)) is None:
        raise UnknownKey(f"there is no group {name!r}")
    members = [
        MemberDescription(
            id=member.id,
            client_id=member.client_id,
            instance_id=member.instance_id,
            assignment={topic: [tp.partition for tp in own] for topic, own in by_topic(sorted(member.partitions))},
        )
        for member in group.members
    ]
    generation = -1 if group.epoch is None else group.epoch
    return GroupDescription(
        id=name, protocol=group.type, state=group.state, generation=generation, members=members, rebalance_reason=""
    )


@performs_outside(DescribeGroup)
async def describe_group(command: DescribeGroup, kafka: ExternalKafka) -> GroupDescription:
    return await _description(kafka, command.group)


@performs_outside(WaitForGroup)
async def wait_for_group(command: WaitForGroup, kafka: ExternalKafka) -> GroupDescription:
    return await until_group(command, kafka.harness, partial(_description, kafka, command.group))


async def _share_positions(kafka: ExternalKafka, name: str) -> dict[TopicPartition, SharePosition] | None:
    """None if there is no share group of that name."""
    group = await groups.describe_group(kafka.client, name)
    return await share_positions(kafka.client, name) if group and group.type == "share" else None


async def commits_of(kafka: ExternalKafka, group: str, patience_s: float = 0) -> Offsets:
    """`patience_s` is how long to wait for the offsets of a transaction that is ending."""
    kafka.ownership.named_groups.add(group)
    if (positions := await _share_positions(kafka, group)) is not None:
        return {tp: one.start_offset for tp, one in positions.items() if one.start_offset is not None}
    with trio.move_on_after(patience_s):
        return await committed_offsets(kafka.client, group, stable=True)
    return await committed_offsets(kafka.client, group)


def _nested(offsets: Offsets) -> dict[str, dict[int, int]]:
    return {topic: {tp.partition: offsets[tp] for tp in own} for topic, own in by_topic(sorted(offsets))}


@performs_outside(ReadOffsets)
async def read_offsets(command: ReadOffsets, kafka: ExternalKafka) -> dict[str, dict[int, int]]:
    return _nested(await commits_of(kafka, command.group, MARKERS_S))


@performs_outside(WaitForCommit)
async def wait_for_commit(command: WaitForCommit, kafka: ExternalKafka) -> int:
    async def offsets() -> dict[str, dict[int, int]]:
        await partitions_of(kafka, command.topic, command.partition)
        return _nested(await commits_of(kafka, command.group))

    return await until_commit(command, kafka.harness, offsets)


async def resolve(kafka: ExternalKafka, positions: Positions) -> Offsets:
    offsets = {}
    for topic, given in positions.items():
        bounds = await bounds_of(kafka, topic, None)
        each = given if isinstance(given, dict) else {tp.partition: given for tp in bounds.starts}
        for index, position in each.items():
            if (tp := TopicPartition(topic, index)) not in bounds.starts:
                raise NotYet(f"there is no partition {index} of topic {topic!r}, which has {len(bounds.starts)}")
            named = bounds.starts if position == "earliest" else bounds.ends
            offsets[tp] = named[tp] if isinstance(position, str) else position
    return offsets


async def commit(kafka: ExternalKafka, group: str, offsets: Offsets, *, share: bool = False) -> None:
    if not offsets:
        return
    try:
        await kafka.ownership.commit(group, offsets, share=share)
    except Failure as failure:
        if failure.code in (ErrorCode.UNKNOWN_MEMBER_ID, ErrorCode.REBALANCE_IN_PROGRESS):
            raise NeedsControl("to set the offsets of a group that has members") from None
        raise


@performs_outside(SetOffsets)
async def set_offsets(command: SetOffsets, kafka: ExternalKafka) -> None:
    await commit(kafka, command.group, await resolve(kafka, command.offsets), share=command.share)


async def _lags(kafka: ExternalKafka, group: str, only: str | None, patience_s: float = 0) -> list[PartitionLag]:
    committed = await commits_of(kafka, group, patience_s)
    names = [only] if only else []
    if only is None:
        assigned = {topic for member in (await _description(kafka, group)).members for topic in member.assignment}
        names = sorted(await kafka.client.existing(assigned | {tp.topic for tp in committed}))
        if not names:
            raise NotYet(f"group {group!r} has committed nothing and is assigned no topic")
    positions = await _share_positions(kafka, group)
    skips_aborted = positions is None or await _reads_committed(kafka, group)
    lags = []
    for name in names:
        bounds = await bounds_of(kafka, name, None, patience_s)
        lags += [await _lag(kafka, bounds, tp, committed.get(tp), skips_aborted) for tp in bounds.starts]
    if positions is None:
        return lags
    positions = await _share_positions(kafka, group) or {}  # after the ends, so that it counts all records below them
    for at, one in enumerate(lags):
        position = positions.get(TopicPartition(one.topic, one.partition))
        if position and position.lag is not None:  # it leaves out the later records that are done with
            lags[at] = replace(one, lag=position.lag, unread=max(0, min(one.unread, position.lag)))
    return lags


async def _reads_committed(kafka: ExternalKafka, share_group: str) -> bool:
    try:
        settings = await describe_config(kafka.client, ConfigResource(ResourceType.GROUP, share_group))
    except Failure as failure:
        if failure.code != ErrorCode.GROUP_AUTHORIZATION_FAILED:
            raise
        return False  # Kafka's default, with which no wait ends too early
    return any((one.name, one.value) == ("share.isolation.level", "read_committed") for one in settings)


async def _lag(
    kafka: ExternalKafka, bounds: Bounds, tp: TopicPartition, committed: int | None, skips_aborted: bool
) -> PartitionLag:
    start, end = max(committed or 0, bounds.starts[tp]), bounds.ends[tp]
    found = Found(1)
    await read(kafka, Bounds({tp: start}, bounds.stable_ends, bounds.ends), lambda _: start, skips_aborted, found)
    has_unread = found.records or max(start, bounds.stable_ends[tp]) < end
    unread = end - start if has_unread else 0
    lag = partition_lag(committed, end)
    return PartitionLag(topic=tp.topic, partition=tp.partition, committed=committed, end=end, lag=lag, unread=unread)


@performs_outside(ReadLag)
async def read_lag(command: ReadLag, kafka: ExternalKafka) -> list[PartitionLag]:
    return await _lags(kafka, command.group, command.topic, MARKERS_S)


@performs_outside(WaitForZeroLag)
async def wait_for_zero_lag(command: WaitForZeroLag, kafka: ExternalKafka) -> list[PartitionLag]:
    lags = partial(_lags, kafka, command.group, command.topic)
    return await until_zero_lag(command, kafka.harness, lags, partial(_description, kafka, command.group))
