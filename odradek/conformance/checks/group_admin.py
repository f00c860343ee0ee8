"""Describing, listing and deleting groups."""

from odradek.conformance.check import check
from odradek.conformance.drivers.groups import Group, lasting_group, new_group, subscription
from odradek.conformance.drivers.partitions import Partition, shared_partition
from odradek.conformance.matching import SOME_TEXT, at_least
from odradek.conformance.probe import Probe
from odradek.wire.errors import ErrorCode
from odradek.wire.messages.list_groups import ListedGroup


async def _with_offset(t: Probe) -> tuple[Group, Partition]:
    """A group that has only ever committed."""
    group, partition = await new_group(t), await shared_partition(t)
    t.given(await group.commit(partition, 7), "commit an offset")
    return group, partition


@check("DescribeGroups", needs="JoinGroup, SyncGroup")
async def describe_stable(t: Probe) -> None:
    """A stable group is described with its protocol, and each member with its client, metadata and assignment."""
    group = await new_group(t)
    member = await group.stable()
    described = t.expect(
        await group.describe(),
        group_id=group.name,
        group_state="Stable",
        protocol_type="consumer",
        protocol_data="range",
    )
    t.expect(
        t.only(described.members), member_id=member.id, client_id=member.connection.client_id, client_host=SOME_TEXT
    )
    t.expect(
        t.only(described.members), member_metadata=subscription(), member_assignment=b"all", group_instance_id=None
    )


@check("DescribeGroups", needs="OffsetCommit, JoinGroup, Heartbeat, LeaveGroup, SyncGroup")
async def describe_states(t: Probe) -> None:
    """A group goes from CompletingRebalance through Stable and PreparingRebalance to Empty."""
    group = await lasting_group(t)
    first = await group.member()
    t.given(await first.join(), "join a group")
    t.expect(await group.describe(), group_state="CompletingRebalance")
    t.given(await first.sync(), "sync a group")
    second = await group.joining(first)
    t.expect(await group.describe(), group_state="PreparingRebalance")
    t.given(await first.leave(), "leave a group")
    t.given(await second.finish_join(), "join a group")
    t.given(await second.leave(), "leave a group")
    t.expect(await group.describe(), group_state="Empty", members=[], protocol_type="consumer", protocol_data="")


@check("DescribeGroups", needs="JoinGroup, Heartbeat, SyncGroup")
async def describe_during_rebalance(t: Probe) -> None:
    """During a rebalance member metadata is empty. Kafka 4 shows the last assignments, and 3.9 none."""
    group = await new_group(t)
    leader = await group.stable()
    await group.joining(leader)
    member = t.only([each for each in (await group.describe()).members if each.member_id == leader.id])
    t.expect(member, member_metadata=b"", member_assignment=t.by_release(kafka_3=b"", kafka_4=b"all"))


@check("DescribeGroups 0-5")
async def describe_unknown_before_v6(t: Probe) -> None:
    """Up to v5 an unknown group is Dead, with no error."""
    t.expect(await (await new_group(t)).describe(), group_state="Dead", members=[], protocol_type="")


@check("DescribeGroups 6+", only="4.4")
async def describe_unknown(t: Probe) -> None:
    """From v6 an unknown group gets GROUP_ID_NOT_FOUND (KIP-1043)."""
    t.expect(await (await new_group(t)).describe(), ErrorCode.GROUP_ID_NOT_FOUND, error_message=SOME_TEXT)


@check("DescribeGroups 3+", needs="OffsetCommit")
async def describe_operations(t: Probe) -> None:
    """A group's authorized operations are given only when asked for."""
    group, _ = await _with_offset(t)
    t.expect(await group.describe(), authorized_operations=-(2**31))
    t.expect(await group.describe(include_authorized_operations=True), authorized_operations=at_least(1))


@check("ListGroups", needs="JoinGroup, SyncGroup")
async def listed(t: Probe) -> None:
    """A group is listed by its coordinator with its protocol type, state and kind."""
    group = await new_group(t)
    t.equal("before it exists", await group.listed(), [])
    await group.stable()

    async def entry() -> ListedGroup:
        return t.only(await group.listed())

    # Kafka 3.9 answers the SyncGroup before it changes the state, and lists a group without its lock.
    await t.eventually(entry, protocol_type="consumer", group_state="Stable", group_type="classic")


@check("ListGroups", "DescribeGroups", needs="OffsetCommit")
async def only_offsets(t: Probe) -> None:
    """A group that has only committed offsets is Empty, with an empty protocol type."""
    group, _ = await _with_offset(t)
    t.expect(t.only(await group.listed()), protocol_type="", group_state="Empty")
    t.expect(await group.describe(), protocol_type="", group_state="Empty", members=[])


@check("ListGroups 4+", needs="OffsetCommit")
async def state_filter(t: Probe) -> None:
    """The state filter selects groups, whatever its case (KIP-518)."""
    group, _ = await _with_offset(t)
    for states, count in ((["Empty"], 1), (["stable", "EMPTY"], 1), (["Stable"], 0), (["Sleepy"], 0)):
        t.equal(f"listed with {states}", len(await group.listed(states_filter=states)), count)


@check("ListGroups 5+", needs="OffsetCommit")
async def type_filter(t: Probe) -> None:
    """The type filter selects groups, whatever its case."""
    group, _ = await _with_offset(t)
    for types, count in ((["Classic"], 1), (["consumer"], 0)):
        t.equal(f"listed with {types}", len(await group.listed(types_filter=types)), count)


@check("DeleteGroups", needs="OffsetCommit, OffsetFetch, ListGroups")
async def delete_empty(t: Probe) -> None:
    """Deleting an empty group removes it and its offsets."""
    group, partition = await _with_offset(t)
    t.expect(await group.delete(), group_id=group.name)
    t.expect(await group.committed(partition), committed_offset=-1)
    t.equal("listed", await group.listed(), [])


@check("DeleteGroups", needs="OffsetCommit, JoinGroup, LeaveGroup, SyncGroup")
async def delete_with_members(t: Probe) -> None:
    """A group gets NON_EMPTY_GROUP until its last member has left."""
    group = await lasting_group(t)
    member = await group.stable()
    t.expect(await group.delete(), ErrorCode.NON_EMPTY_GROUP)
    t.given(await member.leave(), "leave a group")
    t.expect(await group.delete())


@check("DeleteGroups")
async def delete_unknown(t: Probe) -> None:
    """Deleting an unknown group gets GROUP_ID_NOT_FOUND."""
    t.expect(await (await new_group(t)).delete(), ErrorCode.GROUP_ID_NOT_FOUND)
