"""Members of a classic group that have an instance id (KIP-345)."""

from odradek.conformance.check import check
from odradek.conformance.drivers.groups import Member, new_group
from odradek.conformance.drivers.partitions import shared_partition
from odradek.conformance.matching import other_than, starting_with
from odradek.conformance.probe import Probe
from odradek.wire.errors import ErrorCode
from odradek.wire.messages.join_group import JoinGroupResponse
from odradek.wire.messages.leave_group import MemberIdentity

_INSTANCE = "instance-1"


async def _restart(member: Member) -> tuple[Member, JoinGroupResponse]:
    """The same instance, as a new process that does not know its member id."""
    successor = await member.group.member(group_instance_id=member.instance_id)
    return successor, await successor.join()


@check("JoinGroup 5+")
async def joins_at_once(t: Probe) -> None:
    """A static member joins with its first request, and its id starts with its instance id and a dash."""
    member = await (await new_group(t)).member(group_instance_id=_INSTANCE)
    joined = t.expect(await member.connection.ask(member.join_request()), member_id=starting_with(f"{_INSTANCE}-"))
    t.expect(t.only(joined.members), group_instance_id=_INSTANCE)


@check("JoinGroup 5+", needs="SyncGroup 3+, Heartbeat")
async def return_without_rebalance(t: Probe) -> None:
    """A static member that returns gets a new id and its old assignment, with no rebalance."""
    leader, old = await (await new_group(t)).stable_pair(group_instance_id=_INSTANCE)
    new, joined = await _restart(old)
    t.expect(joined, generation_id=leader.generation, member_id=other_than("", old.id), leader=leader.id)
    t.expect(await new.sync(), assignment=b"right")
    t.expect(await leader.heartbeat())


@check("JoinGroup 5+", "SyncGroup 3+", "Heartbeat 3+", "LeaveGroup 3+", "OffsetCommit 7+")
async def old_id_is_fenced(t: Probe) -> None:
    """Once an instance has returned, its old member id gets FENCED_INSTANCE_ID everywhere."""
    partition, old = await shared_partition(t), await (await new_group(t)).stable(group_instance_id=_INSTANCE)
    t.given((await _restart(old))[1], "return to the group")
    t.expect(await old.heartbeat(), ErrorCode.FENCED_INSTANCE_ID)
    t.expect(await old.sync(), ErrorCode.FENCED_INSTANCE_ID)
    t.expect(await old.commit(partition, 1), ErrorCode.FENCED_INSTANCE_ID)
    t.expect(await old.join(), ErrorCode.FENCED_INSTANCE_ID)
    t.expect(await old.leave(), ErrorCode.FENCED_INSTANCE_ID)


@check("JoinGroup 9+", needs="SyncGroup")
async def returning_leader_skips_assignment(t: Probe) -> None:
    """From v9 a returning leader is named leader, sees the members and is told not to assign (KIP-814)."""
    new, joined = await _restart(await (await new_group(t)).stable(group_instance_id=_INSTANCE))
    t.expect(t.only(t.expect(joined, leader=new.id, skip_assignment=True).members), member_id=new.id)


@check("JoinGroup 5-8", needs="SyncGroup")
async def returning_leader_before_v9(t: Probe) -> None:
    """Below v9 a returning leader is told that its old id leads, so that it does not assign."""
    old = await (await new_group(t)).stable(group_instance_id=_INSTANCE)
    t.expect((await _restart(old))[1], leader=old.id, members=[], member_id=other_than(old.id))


@check("JoinGroup 5+", needs="Heartbeat, SyncGroup")
async def return_before_the_sync(t: Probe) -> None:
    """A static member that returns while the group waits for its leader's sync starts a rebalance."""
    group = await new_group(t)
    leader, _ = await group.joined_pair(group_instance_id=_INSTANCE)
    await (await group.member(group_instance_id=_INSTANCE)).start_join()
    await t.eventually(leader.heartbeat, ErrorCode.REBALANCE_IN_PROGRESS)


@check("JoinGroup 5+", needs="Heartbeat, SyncGroup")
async def held_join_is_fenced(t: Probe) -> None:
    """A held JoinGroup gets FENCED_INSTANCE_ID when another process joins as that instance."""
    group = await new_group(t)
    first = await group.joining(await group.stable(), group_instance_id=_INSTANCE)
    await (await group.member(group_instance_id=_INSTANCE)).start_join()
    t.expect(await first.finish_join(), ErrorCode.FENCED_INSTANCE_ID)


@check("LeaveGroup 3+", needs="JoinGroup 5+, Heartbeat, SyncGroup")
async def removed_by_instance_id(t: Probe) -> None:
    """An operator can remove a static member by its instance id alone."""
    group = await new_group(t)
    member = await group.stable(group_instance_id=_INSTANCE)
    for error in (ErrorCode.NONE, ErrorCode.UNKNOWN_MEMBER_ID):
        t.expect(
            t.only((await group.remove(MemberIdentity(group_instance_id=_INSTANCE))).members),
            error,
            group_instance_id=_INSTANCE,
        )
    t.expect(await member.heartbeat(), ErrorCode.UNKNOWN_MEMBER_ID)


@check("DescribeGroups 4+", needs="JoinGroup 5+, SyncGroup")
async def described(t: Probe) -> None:
    """DescribeGroups tells a member's instance id."""
    group = await new_group(t)
    await group.stable(group_instance_id=_INSTANCE)
    t.expect(t.only((await group.describe()).members), group_instance_id=_INSTANCE)
