"""The classic group protocol: joining, syncing, heartbeats and leaving."""

import trio

from odradek.conformance.check import check
from odradek.conformance.drivers.groups import (
    Group,
    lasting_group,
    new_group,
    offering,
    short_ms,
    shortest_session_ms,
    subscription,
)
from odradek.conformance.matching import SOME_TEXT, other_than
from odradek.conformance.probe import Probe
from odradek.wire.errors import ErrorCode
from odradek.wire.messages.join_group import JoinGroupRequest
from odradek.wire.messages.leave_group import MemberIdentity


@check("JoinGroup")
async def first_member_leads(t: Probe) -> None:
    """The first member leads generation 1, and gets its own metadata back."""
    metadata = subscription(user_data=b"mine")
    member = await (await new_group(t)).member(protocols=offering("range", metadata=metadata))
    joined = t.expect(
        await member.join(), generation_id=1, member_id=SOME_TEXT, protocol_name="range", protocol_type="consumer"
    )
    t.expect(joined, leader=member.id, skip_assignment=False)
    t.expect(t.only(joined.members), member_id=member.id, metadata=metadata, group_instance_id=None)


@check("JoinGroup 4+", needs="OffsetCommit")
async def member_id_required(t: Probe) -> None:
    """From v4 a new member first gets MEMBER_ID_REQUIRED and the id to join with (KIP-394)."""
    member = await (await lasting_group(t)).member()
    first = t.expect(
        await member.connection.ask(member.join_request()),
        ErrorCode.MEMBER_ID_REQUIRED,
        member_id=SOME_TEXT,
        generation_id=-1,
    )
    t.expect(await member.connection.ask(member.join_request(member_id=first.member_id)), member_id=first.member_id)


@check("JoinGroup 0-3")
async def old_clients_join_at_once(t: Probe) -> None:
    """Below v4 a new member joins with its first request."""
    member = await (await new_group(t)).member()
    t.expect(await member.connection.ask(member.join_request()), member_id=SOME_TEXT)


@check("JoinGroup")
async def absent_protocol_name(t: Probe) -> None:
    """In a refusal the protocol name is empty below v7 and null from v7."""
    member = await (await new_group(t)).member(member_id="nobody")
    absent = None if t.version(JoinGroupRequest) >= 7 else ""
    t.expect(
        await member.join(),
        ErrorCode.UNKNOWN_MEMBER_ID,
        protocol_name=absent,
        protocol_type=None,
        members=[],
        leader="",
    )


@check("JoinGroup", needs="SyncGroup")
async def join_with_unknown_id(t: Probe) -> None:
    """A member id that the group did not hand out gets UNKNOWN_MEMBER_ID."""
    t.expect(await (await (await new_group(t)).stable()).join(member_id="nobody"), ErrorCode.UNKNOWN_MEMBER_ID)


@check("JoinGroup", "SyncGroup", "Heartbeat", "LeaveGroup")
async def empty_group_id(t: Probe) -> None:
    """An empty group id gets INVALID_GROUP_ID."""
    member = await Group(t, "", t.target.controller).member(member_id="nobody")
    t.expect(await member.join(), ErrorCode.INVALID_GROUP_ID)
    t.expect(await member.sync(protocol_name="range"), ErrorCode.INVALID_GROUP_ID)
    t.expect(await member.heartbeat(), ErrorCode.INVALID_GROUP_ID)
    t.expect(await member.leave(), ErrorCode.INVALID_GROUP_ID)


@check("JoinGroup")
async def session_timeout_bounds(t: Probe) -> None:
    """A session timeout outside the broker's bounds gets INVALID_SESSION_TIMEOUT."""
    member = await (await new_group(t)).member()
    for timeout_ms in (t.setting("group.min.session.timeout.ms", 6000) - 1, 2**31 - 1):
        t.expect(await member.join(session_timeout_ms=timeout_ms), ErrorCode.INVALID_SESSION_TIMEOUT)


@check("JoinGroup")
async def no_protocol(t: Probe) -> None:
    """A first member with no protocol or no protocol type gets INCONSISTENT_GROUP_PROTOCOL."""
    member = await (await new_group(t)).member()
    t.expect(await member.join(protocols=[]), ErrorCode.INCONSISTENT_GROUP_PROTOCOL)
    t.expect(await member.join(protocol_type=""), ErrorCode.INCONSISTENT_GROUP_PROTOCOL)


@check("JoinGroup", needs="Heartbeat, SyncGroup")
async def nothing_in_common(t: Probe) -> None:
    """A joiner of another type, or with no protocol in common, gets INCONSISTENT_GROUP_PROTOCOL and disturbs nobody."""
    group = await new_group(t)
    leader, newcomer = await group.stable(), await group.member()
    t.expect(await newcomer.join(protocols=offering("sticky")), ErrorCode.INCONSISTENT_GROUP_PROTOCOL)
    t.expect(await newcomer.join(protocol_type="connect"), ErrorCode.INCONSISTENT_GROUP_PROTOCOL)
    t.expect(await leader.heartbeat())


@check("JoinGroup", needs="Heartbeat, SyncGroup, DescribeGroups")
async def protocol_vote(t: Probe) -> None:
    """The protocol is chosen by vote among those that all members support."""
    group = await new_group(t)
    leader = await group.stable(protocols=offering("a", "b", "c"))
    await group.joining(leader, protocols=offering("d", "b", "a"))
    await group.joining(leader, protocols=offering("c", "b", "a"))
    await group.until_members(3)
    t.expect(await leader.join(), protocol_name="b")


@check("JoinGroup", "SyncGroup")
async def opaque_bytes(t: Probe) -> None:
    """Metadata and assignments are relayed untouched: Connect's are no subscriptions."""
    member = await (await new_group(t)).member(
        protocol_type="connect", protocols=offering("sessioned", metadata=b"\xff\0?")
    )
    t.expect(t.only(t.expect(await member.join(), protocol_type="connect").members), metadata=b"\xff\0?")
    t.expect(
        await member.sync({member: b"\xfe"}), assignment=b"\xfe", protocol_type="connect", protocol_name="sessioned"
    )


@check("JoinGroup", needs="Heartbeat, SyncGroup")
async def join_is_held(t: Probe) -> None:
    """A new member's JoinGroup is held until the others have joined again, and all get the next generation."""
    group = await new_group(t)
    leader = await group.stable()
    follower, generation = await group.joining(leader), leader.generation
    await follower.connection.expect_silence()
    t.expect(await leader.join(), generation_id=generation + 1, leader=leader.id)
    t.expect(
        await follower.finish_join(), generation_id=generation + 1, leader=leader.id, member_id=other_than(leader.id)
    )


@check("JoinGroup", needs="Heartbeat, SyncGroup")
async def only_the_leader_sees_members(t: Probe) -> None:
    """The leader's answer lists every member with its metadata, and the others' list none."""
    group, metadata = await new_group(t), subscription(user_data=b"second")
    leader = await group.stable()
    follower = await group.joining(leader, protocols=offering("range", metadata=metadata))
    members = t.expect(await leader.join()).members
    t.expect(await follower.finish_join(), members=[])
    t.equal(
        "members",
        {each.member_id: each.metadata for each in members},
        {leader.id: subscription(), follower.id: metadata},
    )


@check("JoinGroup", needs="Heartbeat, SyncGroup")
async def unchanged_follower(t: Probe) -> None:
    """A follower that joins again unchanged gets the current generation, with no rebalance."""
    leader, follower = await (await new_group(t)).stable_pair()
    t.expect(await follower.join(), generation_id=leader.generation, members=[])
    t.expect(await leader.heartbeat())


@check("JoinGroup", needs="Heartbeat, SyncGroup")
async def changed_follower(t: Probe) -> None:
    """A follower that joins again with other metadata starts a rebalance, as cooperative consumers need."""
    leader, follower = await (await new_group(t)).stable_pair()
    await follower.start_join(protocols=offering("range", metadata=subscription(user_data=b"new")))
    await t.eventually(leader.heartbeat, ErrorCode.REBALANCE_IN_PROGRESS)


@check("JoinGroup", needs="Heartbeat, SyncGroup")
async def leader_joins_again(t: Probe) -> None:
    """A leader that joins again starts a rebalance, even unchanged."""
    leader, follower = await (await new_group(t)).stable_pair()
    await leader.start_join()
    await t.eventually(follower.heartbeat, ErrorCode.REBALANCE_IN_PROGRESS)


@check("JoinGroup")
async def repeated_join(t: Probe) -> None:
    """While the group waits for its leader's sync, a repeated JoinGroup gets the same generation again."""
    member = await (await new_group(t)).member()
    generation = t.expect(await member.join()).generation_id
    t.expect(t.only(t.expect(await member.join(), generation_id=generation).members), member_id=member.id)


@check("SyncGroup", needs="JoinGroup, Heartbeat")
async def followers_wait_for_the_leader(t: Probe) -> None:
    """A follower's SyncGroup is held until the leader's, and each gets its own assignment."""
    leader, follower = await (await new_group(t)).joined_pair()
    held = await follower.connection.send(follower.sync_request())
    await follower.connection.expect_silence()
    t.expect(await leader.sync({leader: b"left", follower: b"right"}), assignment=b"left")
    t.expect(await follower.connection.answer_to(held), assignment=b"right")


@check("SyncGroup", needs="JoinGroup, Heartbeat")
async def omitted_member(t: Probe) -> None:
    """A member that the leader leaves out gets empty bytes."""
    leader, follower = await (await new_group(t)).joined_pair()
    t.expect(await leader.sync({leader: b"all"}))
    t.expect(await follower.sync(), assignment=b"")


@check("SyncGroup", needs="JoinGroup")
async def sync_when_stable(t: Probe) -> None:
    """In a stable group SyncGroup returns the assignment in force, and cannot change it."""
    member = await (await new_group(t)).stable()
    t.expect(await member.sync({member: b"other"}), assignment=b"all")


@check("SyncGroup", needs="JoinGroup, Heartbeat")
async def new_round_releases_sync(t: Probe) -> None:
    """A new rebalance answers a held SyncGroup with REBALANCE_IN_PROGRESS."""
    group = await new_group(t)
    leader, follower = await group.joined_pair()
    held = await follower.connection.send(follower.sync_request())
    await group.joining(leader)
    t.expect(await follower.connection.answer_to(held), ErrorCode.REBALANCE_IN_PROGRESS, assignment=b"")
    t.expect(await leader.sync({leader: b"late"}), ErrorCode.REBALANCE_IN_PROGRESS)


@check("SyncGroup 5+", needs="JoinGroup")
async def sync_with_other_protocol(t: Probe) -> None:
    """A SyncGroup that names another protocol or type gets INCONSISTENT_GROUP_PROTOCOL (KIP-559)."""
    member = await (await new_group(t)).stable()
    t.expect(await member.sync(protocol_name="sticky"), ErrorCode.INCONSISTENT_GROUP_PROTOCOL)
    t.expect(await member.sync(protocol_type="connect"), ErrorCode.INCONSISTENT_GROUP_PROTOCOL)


@check("SyncGroup", "Heartbeat", needs="JoinGroup")
async def wrong_generation(t: Probe) -> None:
    """Any generation but the current one gets ILLEGAL_GENERATION."""
    member = await (await new_group(t)).stable()
    for generation in (member.generation - 1, member.generation + 1):
        t.expect(await member.sync(generation_id=generation), ErrorCode.ILLEGAL_GENERATION)
        t.expect(await member.heartbeat(generation_id=generation), ErrorCode.ILLEGAL_GENERATION)


@check("SyncGroup", "Heartbeat", "LeaveGroup", needs="JoinGroup")
async def unknown_member(t: Probe) -> None:
    """A member that the group does not have gets UNKNOWN_MEMBER_ID."""
    member = await (await new_group(t)).stable()
    member.id = "nobody"
    t.expect(await member.sync(), ErrorCode.UNKNOWN_MEMBER_ID)
    t.expect(await member.heartbeat(), ErrorCode.UNKNOWN_MEMBER_ID)
    t.expect(await member.leave(), ErrorCode.UNKNOWN_MEMBER_ID)


@check("SyncGroup", "Heartbeat", "LeaveGroup")
async def unknown_group(t: Probe) -> None:
    """A group that does not exist gets UNKNOWN_MEMBER_ID, which makes a client join anew."""
    member = await (await new_group(t)).member(member_id="nobody")
    t.expect(await member.sync(protocol_name="range"), ErrorCode.UNKNOWN_MEMBER_ID)
    t.expect(await member.heartbeat(), ErrorCode.UNKNOWN_MEMBER_ID)
    t.expect(await member.leave(), ErrorCode.UNKNOWN_MEMBER_ID)


@check("Heartbeat", needs="JoinGroup, SyncGroup")
async def heartbeat_by_state(t: Probe) -> None:
    """A heartbeat gets REBALANCE_IN_PROGRESS while joins are collected, and no error before or after."""
    group = await new_group(t)
    leader = await group.stable()
    t.expect(await leader.heartbeat())
    await group.joining(leader)
    t.given(await leader.join(), "join again")
    t.expect(await leader.heartbeat())


@check("LeaveGroup", needs="JoinGroup, Heartbeat, SyncGroup")
async def leaving_rebalances(t: Probe) -> None:
    """A member that leaves is unknown from then on, and the rest rebalance without it."""
    leader, follower = await (await new_group(t)).stable_pair()
    t.expect(await leader.leave())
    t.expect(await leader.heartbeat(), ErrorCode.UNKNOWN_MEMBER_ID)
    t.expect(await follower.heartbeat(), ErrorCode.REBALANCE_IN_PROGRESS)
    t.only(t.expect(await follower.join(), leader=follower.id, generation_id=leader.generation + 1).members)


@check("LeaveGroup", needs="JoinGroup, Heartbeat, SyncGroup")
async def leaving_ends_the_wait(t: Probe) -> None:
    """When the last member that a rebalance waits for leaves, the rebalance completes."""
    group = await new_group(t)
    leader = await group.stable()
    follower = await group.joining(leader)
    t.expect(await leader.leave())
    t.expect(await follower.finish_join(), leader=follower.id)


@check("LeaveGroup 3+", needs="JoinGroup, SyncGroup")
async def batch_leave(t: Probe) -> None:
    """Several members leave in one request, each with a result of its own."""
    group = await new_group(t)
    member = await group.stable()
    response = t.expect(await group.remove(MemberIdentity(member_id="nobody"), MemberIdentity(member_id=member.id)))
    results = {each.member_id: each for each in response.members}
    t.expect(results["nobody"], ErrorCode.UNKNOWN_MEMBER_ID)
    t.expect(results[member.id])


@check("JoinGroup", needs="Heartbeat, SyncGroup")
async def disconnecting_is_not_leaving(t: Probe) -> None:
    """A member whose connection closes stays in the group."""
    leader, follower = await (await new_group(t)).stable_pair()
    follower.connection.close()
    await trio.sleep(0.05)
    t.expect(await leader.heartbeat())
    t.expect(await follower.heartbeat())


@check("JoinGroup", needs="Heartbeat, SyncGroup", slow=True)
async def session_expires(t: Probe) -> None:
    """A member that is silent for its session timeout is removed, and the rest rebalance."""
    session_ms = shortest_session_ms(t)
    leader, follower = await (await new_group(t)).stable_pair(session_timeout_ms=session_ms)
    await t.eventually(leader.heartbeat, ErrorCode.REBALANCE_IN_PROGRESS, extra_s=session_ms / 1000)
    t.expect(await follower.heartbeat(), ErrorCode.UNKNOWN_MEMBER_ID)


@check("Heartbeat", needs="JoinGroup, SyncGroup", slow=True)
async def heartbeats_keep_alive(t: Probe) -> None:
    """Heartbeats keep a member in the group past its session timeout."""
    session_ms = shortest_session_ms(t)
    member = await (await new_group(t)).stable(session_timeout_ms=session_ms)
    for _ in range(10):
        await trio.sleep(session_ms / 8000)
        t.expect(await member.heartbeat())


@check("JoinGroup 1+", needs="Heartbeat, SyncGroup", slow=True)
async def held_member_does_not_expire(t: Probe) -> None:
    """A member whose JoinGroup is held cannot send heartbeats, and so outlasts its session timeout."""
    session_ms = shortest_session_ms(t)
    leader, follower = await (await new_group(t)).stable_pair(session_timeout_ms=session_ms)
    await follower.start_join(protocols=offering("range", "sticky"))
    await trio.sleep(session_ms / 1000 + 1)
    t.equal("members", len(t.expect(await leader.join()).members), 2)
    t.expect(await follower.finish_join())


@check("JoinGroup 1+", needs="Heartbeat, SyncGroup", slow=True)
async def rebalance_timeout(t: Probe) -> None:
    """A member that does not join again within the rebalance timeout is left out."""
    group = await new_group(t)
    leader = await group.stable(rebalance_timeout_ms=short_ms(t))
    newcomer = await group.joining(leader, rebalance_timeout_ms=short_ms(t))
    t.only(t.expect(await newcomer.finish_join(short_ms(t) / 1000), leader=newcomer.id).members)
    t.expect(await leader.heartbeat(), ErrorCode.UNKNOWN_MEMBER_ID)


@check("JoinGroup 1+", needs="Heartbeat", slow=True)
async def member_that_never_syncs(t: Probe) -> None:
    """A member that sends heartbeats but no SyncGroup is removed after the rebalance timeout."""
    member = await (await new_group(t)).member(rebalance_timeout_ms=short_ms(t))
    t.given(await member.join(), "join a group")
    await t.eventually(member.heartbeat, ErrorCode.UNKNOWN_MEMBER_ID, extra_s=short_ms(t) / 1000)


@check("JoinGroup 4+", needs="SyncGroup", slow=True)
async def unclaimed_id_expires(t: Probe) -> None:
    """An id that was handed out and never used holds up a rebalance only for its session timeout."""
    group, session_ms = await new_group(t), shortest_session_ms(t)
    leader, ghost = await group.stable(), await group.member(session_timeout_ms=session_ms)
    ghost.id = t.expect(await ghost.connection.ask(ghost.join_request()), ErrorCode.MEMBER_ID_REQUIRED).member_id
    await leader.start_join()
    t.only(t.expect(await leader.finish_join(session_ms / 1000)).members)
    t.expect(await ghost.join(), ErrorCode.UNKNOWN_MEMBER_ID)
