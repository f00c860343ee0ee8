"""Describing, altering and deleting where share groups start."""

from odradek.broker.security.access import ResourceType
from odradek.conformance.check import check
from odradek.conformance.drivers.batches import batch
from odradek.conformance.drivers.groups import Group, new_group
from odradek.conformance.drivers.partitions import Partition, new_partition, shared_partition
from odradek.conformance.drivers.rules import A_USER, become_restricted, possible_user
from odradek.conformance.drivers.share_groups import (
    ACKNOWLEDGED,
    ShareMember,
    alter,
    delete_offsets,
    describe_share_group,
    send_alter,
    settled_member,
    share_offset,
    share_offsets,
    share_state,
    start_at,
    states,
)
from odradek.conformance.drivers.topics import add_partitions, missing_topic, new_topic
from odradek.conformance.probe import Probe
from odradek.wire.errors import ErrorCode
from odradek.wire.uuids import ZERO_UUID

_DESCRIBE, _ALTER, _DELETE = "DescribeShareGroupOffsets", "AlterShareGroupOffsets", "DeleteShareGroupOffsets"
_HEARTBEAT = "ShareGroupHeartbeat"


async def _started(t: Probe, offset: int = 3) -> tuple[Group, Partition]:
    group, partition = await new_group(t), await shared_partition(t)
    await start_at(group, partition, offset)
    return group, partition


async def _expect_of_all(group: Group, partition: Partition, error: ErrorCode) -> None:
    group.t.expect(await share_offsets(group, None), error)
    group.t.expect(await send_alter(group, partition, 0), error)
    group.t.expect(await delete_offsets(group, partition.name), error)


@check(_ALTER, _DESCRIBE, needs="ShareGroupDescribe, Produce", only="4.4")
async def altering_creates_the_group(t: Probe) -> None:
    """Altering creates an empty share group, whose lag is what follows its start offset."""
    group, partition = await new_group(t), await new_partition(t)
    await partition.fill(batch(*[b"value"] * 10))
    topic = t.only(t.expect(await send_alter(group, partition, 4)).responses)
    t.expect(t.only(t.expect(topic, topic_name=partition.name, topic_id=partition.topic.id).partitions))
    t.expect(await share_offset(group, partition), start_offset=4, lag=6)
    t.expect(await describe_share_group(group), group_state="Empty", group_epoch=1)
    t.expect(await alter(group, partition, 1))
    t.expect(await share_offset(group, partition), start_offset=1, lag=9)


@check(f"{_DESCRIBE} 1+", needs=f"{_ALTER}, WriteShareGroupState 1+, Produce", only="4.4")
async def lag_leaves_out_completed(t: Probe) -> None:
    """Records after the start offset whose delivery is complete do not count as lag (KIP-1226)."""
    group, partition = await new_group(t), await new_partition(t)
    await partition.fill(batch(*[b"value"] * 10))
    await start_at(group, partition, 2)
    state = await share_state(partition, group.name)
    t.given(await state.write(states(5, 7, ACKNOWLEDGED), start_offset=2, delivery_complete_count=3), "write state")
    t.expect(await share_offset(group, partition), start_offset=2, lag=5)


@check(_DESCRIBE, only="4.4")
async def no_position(t: Probe) -> None:
    """An unknown group or topic is no error: it has no topics, or the start offset and lag -1."""
    group = await new_group(t)
    t.expect(await share_offsets(group, None), topics=[])
    t.expect(await share_offset(group, await shared_partition(t)), start_offset=-1, lag=-1)
    topic = t.only(t.expect(await share_offsets(group, Partition(t, missing_topic(t), 0))).topics)
    t.expect(t.only(t.expect(topic, topic_id=ZERO_UUID).partitions), start_offset=-1, lag=-1)


@check(_DESCRIBE, needs=f"{_HEARTBEAT}, CreatePartitions", only="4.4")
async def added_partitions_start_at_zero(t: Probe) -> None:
    """A group has no start offset in a new topic until it fetches, but starts at 0 in a partition that is added."""
    topic = await new_topic(t)
    member = await settled_member(await new_group(t), topic)
    t.given(await add_partitions(t, topic.name, 2), "add a partition")
    await member.until_assigned(2)
    shown = t.only(t.expect(await share_offsets(member.group, None)).topics).partitions
    t.equal("start offsets", sorted((each.partition_index, each.start_offset) for each in shown), [(0, -1), (1, 0)])


@check(_ALTER, only="4.4")
async def altering_what_is_unknown(t: Probe) -> None:
    """Altering the offset in an unknown topic or partition gets UNKNOWN_TOPIC_OR_PARTITION."""
    group = await new_group(t)
    for partition in (Partition(t, missing_topic(t), 0), (await shared_partition(t)).sibling(10_000)):
        t.expect(await alter(group, partition, 0), ErrorCode.UNKNOWN_TOPIC_OR_PARTITION)


@check(_DELETE, needs=f"{_ALTER}, {_DESCRIBE}", only="4.4")
async def deleting(t: Probe) -> None:
    """Deleting a topic's offsets leaves none, and deleting none gets UNKNOWN_TOPIC_OR_PARTITION."""
    group, partition = await _started(t)
    t.expect(t.only(t.expect(await delete_offsets(group, partition.name)).responses), topic_id=partition.topic.id)
    t.expect(await share_offsets(group, None), topics=[])
    t.expect(await share_offset(group, partition), start_offset=-1)
    for name in (partition.name, missing_topic(t).name):
        t.expect(t.only(t.expect(await delete_offsets(group, name)).responses), ErrorCode.UNKNOWN_TOPIC_OR_PARTITION)


@check("DeleteGroups", needs=f"{_ALTER}, {_DESCRIBE}", only="4.4")
async def offsets_go_with_the_group(t: Probe) -> None:
    """Deleting a share group deletes its offsets."""
    group, partition = await _started(t)
    t.expect(await group.delete())
    t.expect(await share_offset(group, partition), start_offset=-1)


@check(_ALTER, _DELETE, needs=_HEARTBEAT, only="4.4")
async def only_while_empty(t: Probe) -> None:
    """The offsets of a share group with members cannot be altered or deleted: NON_EMPTY_GROUP."""
    group, partition = await new_group(t), await shared_partition(t)
    t.given(await ShareMember(group, missing_topic(t)).join(), "join a share group")
    t.expect(await send_alter(group, partition, 0), ErrorCode.NON_EMPTY_GROUP)
    t.expect(await delete_offsets(group, partition.name), ErrorCode.NON_EMPTY_GROUP)


@check(_ALTER, _DELETE, needs="OffsetCommit", only="4.4")
async def no_such_share_group(t: Probe) -> None:
    """Altering or deleting gets GROUP_ID_NOT_FOUND for another type of group, and INVALID_GROUP_ID for no name."""
    group, partition = await new_group(t), await shared_partition(t)
    t.expect(await delete_offsets(group, partition.name), ErrorCode.GROUP_ID_NOT_FOUND)
    t.given(await group.commit(partition, 1), "commit an offset")
    for each, error in (
        (group, ErrorCode.GROUP_ID_NOT_FOUND),
        (Group(t, "", group.broker), ErrorCode.INVALID_GROUP_ID),
    ):
        t.expect(await send_alter(each, partition, 0), error)
        t.expect(await delete_offsets(each, partition.name), error)


@check(_DESCRIBE, _ALTER, _DELETE, brokers=2, only="4.4")
async def elsewhere(t: Probe) -> None:
    """Only its coordinator lists or changes a share group's offsets, but any broker describes named partitions."""
    group, partition = await _started(t)
    await _expect_of_all(group.at_other_broker(), partition, ErrorCode.NOT_COORDINATOR)
    t.expect(await share_offset(group.at_other_broker(), partition), start_offset=3)


@check(_DESCRIBE, _ALTER, _DELETE, needs=A_USER, broker_wide=True, only="4.4")
async def forbidden_group(t: Probe) -> None:
    """The offsets of a forbidden share group get GROUP_AUTHORIZATION_FAILED."""
    user, group, partition = await possible_user(t), await new_group(t), await shared_partition(t)
    await become_restricted(t, user, (ResourceType.GROUP, group.name))
    await _expect_of_all(group, partition, ErrorCode.GROUP_AUTHORIZATION_FAILED)


@check(_DESCRIBE, _ALTER, _DELETE, needs=A_USER, broker_wide=True, only="4.4")
async def forbidden_topic(t: Probe) -> None:
    """A share group's offsets in a forbidden topic get TOPIC_AUTHORIZATION_FAILED, and are not listed."""
    user, group, partition = await possible_user(t), await new_group(t), Partition(t, await new_topic(t), 0)
    await start_at(group, partition, 3)
    await become_restricted(t, user, (ResourceType.TOPIC, partition.name), allowed=((ResourceType.GROUP, group.name),))
    refused = ErrorCode.TOPIC_AUTHORIZATION_FAILED
    t.expect(await share_offset(group, partition), refused, start_offset=-1)
    t.expect(await share_offsets(group, None), topics=[])
    t.expect(await alter(group, partition, 0), refused)
    t.expect(t.only(t.expect(await delete_offsets(group, partition.name)).responses), refused)
