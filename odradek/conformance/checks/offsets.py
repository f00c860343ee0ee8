"""Committing, fetching and deleting a group's offsets."""

import trio

from odradek.conformance.check import check
from odradek.conformance.drivers.coordinators import coordinator_of
from odradek.conformance.drivers.groups import Group, metadata_limit_bytes, new_group, offering, subscription
from odradek.conformance.drivers.partitions import (
    Partition,
    missing_partition,
    new_partition,
    new_partitions,
    shared_partition,
)
from odradek.conformance.drivers.topics import delete, new_topic
from odradek.conformance.probe import Probe
from odradek.wire.errors import ErrorCode
from odradek.wire.messages.offset_commit import OffsetCommitRequest
from odradek.wire.messages.offset_delete import OffsetDeleteResponse, OffsetDeleteResponsePartition
from odradek.wire.messages.offset_fetch import OffsetFetchRequest, OffsetFetchRequestGroup, OffsetFetchResponseGroup


async def _fresh(t: Probe) -> tuple[Group, Partition]:
    return await new_group(t), await shared_partition(t)


def _offsets(answer: OffsetFetchResponseGroup) -> dict[int, int]:
    return {each.partition_index: each.committed_offset for topic in answer.topics for each in topic.partitions}


def _result(t: Probe, response: OffsetDeleteResponse) -> OffsetDeleteResponsePartition:
    return t.only(t.only(t.expect(response).topics).partitions)


@check("OffsetCommit", "OffsetFetch")
async def commit_and_fetch(t: Probe) -> None:
    """With no member id and generation -1, a new group stores an offset and its metadata."""
    group, partition = await _fresh(t)
    t.expect(await group.commit(partition, 42, "žluťoučký"), partition_index=partition.index)
    t.expect(
        await group.committed(partition), committed_offset=42, metadata="žluťoučký", partition_index=partition.index
    )


@check("OffsetCommit", needs="OffsetFetch")
async def last_commit_wins(t: Probe) -> None:
    """The last commit wins, whether it is lower, or past the end of the log."""
    group, partition = await _fresh(t)
    for offset in (2**63 - 1, 3, 0):
        t.expect(await group.commit(partition, offset))
        t.expect(await group.committed(partition), committed_offset=offset)


@check("OffsetCommit", "OffsetFetch")
async def null_metadata(t: Probe) -> None:
    """Null metadata comes back empty."""
    group, partition = await _fresh(t)
    t.expect(await group.commit(partition, 1, None))
    t.expect(await group.committed(partition), committed_offset=1, metadata="")


@check("OffsetCommit", needs="OffsetFetch")
async def metadata_limit(t: Probe) -> None:
    """Metadata above offset.metadata.max.bytes gets OFFSET_METADATA_TOO_LARGE, and is not stored."""
    (group, partition), limit = await _fresh(t), metadata_limit_bytes(t)
    t.expect(await group.commit(partition, 1, "m" * limit))
    t.expect(await group.commit(partition, 2, "m" * (limit + 1)), ErrorCode.OFFSET_METADATA_TOO_LARGE)
    t.expect(await group.committed(partition), committed_offset=1)


@check("OffsetCommit 6+", "OffsetFetch 5+")
async def leader_epoch(t: Probe) -> None:
    """The leader epoch of a commit is stored with it (KIP-320)."""
    group, partition = await _fresh(t)
    t.expect(await group.commit(partition, 1, leader_epoch=7))
    t.expect(await group.committed(partition), committed_leader_epoch=7)


@check("OffsetCommit 2-4", needs="OffsetFetch")
async def default_retention(t: Probe) -> None:
    """A retention time of -1 means the broker's default, not that the offset has expired."""
    group, partition = await _fresh(t)
    t.expect(await group.commit(partition, 1, retention_time_ms=-1))
    await trio.sleep(0.05)
    t.expect(await group.committed(partition), committed_offset=1)


@check("OffsetFetch", needs="OffsetCommit")
async def groups_are_separate(t: Probe) -> None:
    """One group's offsets are not another's."""
    (group, partition), other = await _fresh(t), await new_group(t)
    t.given(await group.commit(partition, 1), "commit an offset")
    t.given(await other.commit(partition, 2), "commit an offset")
    t.expect(await group.committed(partition), committed_offset=1)


@check("OffsetCommit 1-9")
async def commit_to_unknown_topic(t: Probe) -> None:
    """An unknown topic gets UNKNOWN_TOPIC_OR_PARTITION."""
    t.expect(await (await new_group(t)).commit(missing_partition(t), 1), ErrorCode.UNKNOWN_TOPIC_OR_PARTITION)


@check("OffsetCommit")
async def commit_to_unknown_partition(t: Probe) -> None:
    """A partition that the topic lacks gets UNKNOWN_TOPIC_OR_PARTITION."""
    group, partition = await _fresh(t)
    t.expect(await group.commit(partition.sibling(9999), 1), ErrorCode.UNKNOWN_TOPIC_OR_PARTITION)


@check("OffsetCommit 10+", "OffsetFetch 10+", only="4.4")
async def unknown_topic_id(t: Probe) -> None:
    """An unknown topic id gets UNKNOWN_TOPIC_ID."""
    group, missing = await new_group(t), missing_partition(t)
    t.expect(await group.commit(missing, 1), ErrorCode.UNKNOWN_TOPIC_ID)
    t.expect(await group.committed(missing), ErrorCode.UNKNOWN_TOPIC_ID, committed_offset=-1)


@check("OffsetCommit", needs="OffsetFetch, JoinGroup, SyncGroup")
async def member_commits(t: Probe) -> None:
    """A member commits with its id and the current generation, and gets ILLEGAL_GENERATION for another."""
    group, partition = await _fresh(t)
    member = await group.stable()
    t.expect(await member.commit(partition, 1))
    t.expect(
        await member.commit(partition, 2, generation_id_or_member_epoch=member.generation + 1),
        ErrorCode.ILLEGAL_GENERATION,
    )
    t.expect(await group.committed(partition), committed_offset=1)


@check("OffsetCommit", needs="JoinGroup, LeaveGroup, SyncGroup")
async def outsider_commits(t: Probe) -> None:
    """While a group has members, a commit by anybody else gets UNKNOWN_MEMBER_ID. Once it is empty, anybody may."""
    group, partition = await _fresh(t)
    member = await group.stable()
    t.expect(await group.commit(partition, 1), ErrorCode.UNKNOWN_MEMBER_ID)
    t.expect(await member.commit(partition, 1, member_id="nobody"), ErrorCode.UNKNOWN_MEMBER_ID)
    t.given(await member.leave(), "leave a group")
    t.expect(await group.commit(partition, 1))


@check("OffsetCommit")
async def generation_of_unknown_group(t: Probe) -> None:
    """A commit with a generation to an unknown group gets ILLEGAL_GENERATION, or from v9 GROUP_ID_NOT_FOUND."""
    group, partition = await _fresh(t)
    newer = t.by_release(kafka_3=ErrorCode.ILLEGAL_GENERATION, kafka_4=ErrorCode.GROUP_ID_NOT_FOUND)
    error = newer if t.version(OffsetCommitRequest) >= 9 else ErrorCode.ILLEGAL_GENERATION
    t.expect(await group.commit(partition, 1, member_id="nobody", generation_id_or_member_epoch=3), error)


@check("OffsetCommit", needs="JoinGroup, Heartbeat, SyncGroup")
async def commit_while_joins_are_collected(t: Probe) -> None:
    """A member can commit while joins are collected, as it gives up its partitions."""
    group, partition = await _fresh(t)
    leader = await group.stable()
    await group.joining(leader)
    t.expect(await leader.commit(partition, 5))


@check("OffsetCommit", needs="JoinGroup")
async def commit_before_the_sync(t: Probe) -> None:
    """While the group waits for its leader's sync, a commit gets REBALANCE_IN_PROGRESS."""
    group, partition = await _fresh(t)
    member = await group.member()
    t.given(await member.join(), "join a group")
    t.expect(await member.commit(partition, 5), ErrorCode.REBALANCE_IN_PROGRESS)


@check("OffsetFetch", needs="OffsetCommit, JoinGroup, LeaveGroup, SyncGroup")
async def offsets_outlive_members(t: Probe) -> None:
    """Offsets stay when the last member leaves."""
    group, partition = await _fresh(t)
    member = await group.stable()
    t.given(await member.commit(partition, 5), "commit an offset")
    t.given(await member.leave(), "leave a group")
    t.expect(await group.committed(partition), committed_offset=5)


@check("OffsetFetch", needs="OffsetCommit")
async def nothing_committed(t: Probe) -> None:
    """A partition with no commit is listed with offset -1, empty metadata and no error, in an unknown group too."""
    group, partition = await _fresh(t)
    t.expect(await group.committed(partition), committed_offset=-1, metadata="", committed_leader_epoch=-1)
    t.given(await group.commit(partition, 5), "commit an offset")
    t.expect(await group.committed(partition.sibling(9999)), committed_offset=-1, metadata="")


@check("OffsetFetch 1-9")
async def fetch_unknown_topic(t: Probe) -> None:
    """A topic that does not exist is listed with offset -1 and no error."""
    t.expect(await (await new_group(t)).committed(missing_partition(t)), committed_offset=-1)


@check("OffsetFetch 2+", needs="OffsetCommit")
async def null_and_empty_topics(t: Probe) -> None:
    """A null topic list means all of the group's offsets, and an empty one none."""
    group, (first, second) = await new_group(t), await new_partitions(t, 2)
    t.expect(await group.offsets(None), topics=[])
    for partition, offset in ((first, 5), (second, 6)):
        t.given(await group.commit(partition, offset), "commit an offset")
    t.equal("offsets", _offsets(t.expect(await group.offsets(None))), {first.index: 5, second.index: 6})
    t.expect(await group.offsets([]), topics=[])


@check("OffsetFetch 8+", needs="OffsetCommit")
async def several_groups(t: Probe) -> None:
    """One request can ask for several groups, and each is answered under its id (KIP-709)."""
    group, partition = await _fresh(t)
    t.given(await group.commit(partition, 5), "commit an offset")
    for _ in range(30 * len(t.target.brokers)):
        if await coordinator_of(t, other := t.name("group")) == group.broker:
            break
    wanted = [OffsetFetchRequestGroup(group_id=name, topics=None) for name in (other, group.name)]
    answers = (await group.ask(OffsetFetchRequest(groups=wanted))).groups
    t.equal(
        "offsets",
        {each.group_id: _offsets(t.expect(each)) for each in answers},
        {other: {}, group.name: {partition.index: 5}},
    )


@check("OffsetFetch 2-9", needs="OffsetCommit, DeleteTopics")
async def deleted_topic(t: Probe) -> None:
    """Deleting a topic deletes the offsets that were committed for it."""
    group, partition = await new_group(t), Partition(t, await new_topic(t), 0)
    t.given(await group.commit(partition, 5), "commit an offset")
    t.given(await delete(t, partition.name), "delete a topic")
    await t.eventually(lambda: group.committed(partition), committed_offset=-1)


@check("OffsetDelete", needs="OffsetCommit, OffsetFetch")
async def delete_offset(t: Probe) -> None:
    """OffsetDelete removes the named offsets and no others."""
    group, (first, second) = await new_group(t), await new_partitions(t, 2)
    for partition in (first, second):
        t.given(await group.commit(partition, 5), "commit an offset")
    t.expect(_result(t, await group.delete_offset(first)), partition_index=first.index)
    t.equal("offsets", _offsets(await group.offsets(None)), {second.index: 5})


@check("OffsetDelete")
async def delete_from_unknown_group(t: Probe) -> None:
    """An unknown group gets GROUP_ID_NOT_FOUND, and an empty group id INVALID_GROUP_ID."""
    group, partition = await _fresh(t)
    t.expect(await group.delete_offset(partition), ErrorCode.GROUP_ID_NOT_FOUND)
    t.expect(await Group(t, "", group.broker).delete_offset(partition), ErrorCode.INVALID_GROUP_ID)


@check("OffsetDelete", needs="OffsetCommit")
async def delete_of_unknown_topic(t: Probe) -> None:
    """An unknown topic gets UNKNOWN_TOPIC_OR_PARTITION."""
    group, partition = await _fresh(t)
    t.given(await group.commit(partition, 5), "commit an offset")
    t.expect(_result(t, await group.delete_offset(missing_partition(t))), ErrorCode.UNKNOWN_TOPIC_OR_PARTITION)


@check("OffsetDelete", needs="JoinGroup, SyncGroup")
async def delete_while_subscribed(t: Probe) -> None:
    """A topic that a member subscribes to gets GROUP_SUBSCRIBED_TO_TOPIC, and others can be deleted."""
    (group, subscribed), other = await _fresh(t), await new_partition(t)
    await group.stable(protocols=offering("range", metadata=subscription(subscribed.name)))
    t.expect(_result(t, await group.delete_offset(subscribed)), ErrorCode.GROUP_SUBSCRIBED_TO_TOPIC)
    t.expect(_result(t, await group.delete_offset(other)))


@check("OffsetDelete", needs="JoinGroup, SyncGroup")
async def delete_from_other_protocol(t: Probe) -> None:
    """A group whose members are not consumers gets NON_EMPTY_GROUP."""
    group, partition = await _fresh(t)
    await group.stable(protocol_type="connect")
    t.expect(await group.delete_offset(partition), ErrorCode.NON_EMPTY_GROUP)
