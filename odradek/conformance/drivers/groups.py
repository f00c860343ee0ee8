"""A group, its offsets, and members that speak the classic protocol."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from typing import Any

from msgspec.structs import asdict, replace

from odradek.conformance.connection import Connection
from odradek.conformance.drivers.coordinators import coordinator_of
from odradek.conformance.drivers.partitions import Partition, shared_partition
from odradek.conformance.probe import Probe
from odradek.conformance.verdicts import CouldNotRun
from odradek.wire.codec import encode
from odradek.wire.declaration import Request, ResponseT
from odradek.wire.errors import ErrorCode
from odradek.wire.messages import describe_groups
from odradek.wire.messages.consumer_protocol import ConsumerProtocolSubscription
from odradek.wire.messages.delete_groups import DeletableGroupResult, DeleteGroupsRequest
from odradek.wire.messages.describe_groups import DescribeGroupsRequest
from odradek.wire.messages.heartbeat import HeartbeatRequest, HeartbeatResponse
from odradek.wire.messages.join_group import JoinGroupRequest, JoinGroupRequestProtocol, JoinGroupResponse
from odradek.wire.messages.leave_group import LeaveGroupRequest, LeaveGroupResponse, MemberIdentity, MemberResponse
from odradek.wire.messages.list_groups import ListedGroup, ListGroupsRequest
from odradek.wire.messages.offset_commit import (
    OffsetCommitRequest,
    OffsetCommitRequestPartition,
    OffsetCommitRequestTopic,
    OffsetCommitResponsePartition,
)
from odradek.wire.messages.offset_delete import (
    OffsetDeleteRequest,
    OffsetDeleteRequestPartition,
    OffsetDeleteRequestTopic,
    OffsetDeleteResponse,
)
from odradek.wire.messages.offset_fetch import (
    OffsetFetchRequest,
    OffsetFetchRequestGroup,
    OffsetFetchRequestTopic,
    OffsetFetchRequestTopics,
    OffsetFetchResponseGroup,
    OffsetFetchResponsePartitions,
    OffsetFetchResponseTopics,
)
from odradek.wire.messages.sync_group import SyncGroupRequest, SyncGroupRequestAssignment, SyncGroupResponse

LONG_MS = 60_000
"""A timeout that no check outlasts."""

_TRIES_TO_JOIN = 8
_GROUP_WAS_DROPPED = (ErrorCode.UNKNOWN_MEMBER_ID, ErrorCode.COORDINATOR_NOT_AVAILABLE)


class Group:
    def __init__(self, t: Probe, name: str, broker: int) -> None:
        self.t = t
        self.name = name
        self.broker = broker

    def at_other_broker(self) -> Group:
        return Group(self.t, self.name, self.t.other_broker(self.broker))

    async def ask(self, request: Request[ResponseT], version: int | None = None) -> ResponseT:
        """Send a request. NOT_COORDINATOR is retried only at the broker that should be the coordinator."""
        return await self.t.ask(
            request, self.broker, version=version, once=self.t.created.groups.get(self.name) != self.broker
        )

    async def member(self, **fields: Any) -> Member:
        """A member that has not joined yet. The fields are those of its JoinGroup."""
        return Member(self, await self.t.new_connection(self.broker), fields)

    async def stable(self, **fields: Any) -> Member:
        """The group's first member, which has assigned itself b"all"."""
        member = await self.member(**fields)
        self.t.given(await member.join(), "join a group")
        self.t.given(await member.sync({member: b"all"}), "sync a group")
        return member

    async def joining(self, leader: Member, **fields: Any) -> Member:
        """A new member whose JoinGroup is held, since `leader` has yet to join again."""
        member = await self.member(**fields)
        await member.start_join()
        await self.t.eventually(leader.heartbeat, ErrorCode.REBALANCE_IN_PROGRESS)
        return member

    async def joined_pair(self, **fields: Any) -> tuple[Member, Member]:
        """A leader and a follower, in a group that waits for the leader's SyncGroup. The fields are the follower's."""
        first = await self.stable()
        second = await self.joining(first, **fields)
        joined = self.t.given(await first.join(), "join again")
        self.t.given(await second.finish_join(), "join as the second member")
        return (first, second) if joined.leader == first.id else (second, first)

    async def stable_pair(self, **fields: Any) -> tuple[Member, Member]:
        leader, follower = await self.joined_pair(**fields)
        self.t.given(await leader.sync({leader: b"left", follower: b"right"}), "sync as the leader")
        self.t.given(await follower.sync(), "sync as a follower")
        return leader, follower

    async def describe(self, **fields: Any) -> describe_groups.DescribedGroup:
        return self.t.only((await self.ask(DescribeGroupsRequest(groups=[self.name], **fields))).groups)

    async def until_members(self, count: int) -> None:
        async def members() -> int:
            return len((await self.describe()).members)

        await self.t.becomes("members", members, count)

    async def listed(self, **fields: Any) -> list[ListedGroup]:
        response = self.t.expect(await self.ask(ListGroupsRequest(**fields)))
        return [each for each in response.groups if each.group_id == self.name]

    async def delete(self) -> DeletableGroupResult:
        return self.t.only((await self.ask(DeleteGroupsRequest(groups_names=[self.name]))).results)

    async def remove(self, *members: MemberIdentity) -> LeaveGroupResponse:
        return await self.ask(
            LeaveGroupRequest(group_id=self.name, member_id=members[0].member_id, members=list(members))
        )

    async def commit(
        self, partition: Partition, offset: int, metadata: str | None = "", leader_epoch: int = -1, **fields: Any
    ) -> OffsetCommitResponsePartition:
        entry = OffsetCommitRequestPartition(
            partition_index=partition.index,
            committed_offset=offset,
            committed_metadata=metadata,
            committed_leader_epoch=leader_epoch,
        )
        topic = OffsetCommitRequestTopic(name=partition.name, topic_id=partition.topic.id, partitions=[entry])
        response = await self.ask(OffsetCommitRequest(group_id=self.name, topics=[topic], **fields))
        return self.t.only(self.t.only(response.topics).partitions)

    async def offsets(
        self, partitions: Sequence[Partition] | None, require_stable: bool = False, **member: Any
    ) -> OffsetFetchResponseGroup:
        """Send OffsetFetch, and return the answer in the shape that it has from v8 on."""
        wanted = [
            OffsetFetchRequestTopics(name=each.name, topic_id=each.topic.id, partition_indexes=[each.index])
            for each in partitions or ()
        ]
        old_style = [
            OffsetFetchRequestTopic(name=each.name, partition_indexes=each.partition_indexes) for each in wanted
        ]
        group = OffsetFetchRequestGroup(group_id=self.name, topics=None if partitions is None else wanted, **member)
        response = await self.ask(
            OffsetFetchRequest(
                group_id=self.name,
                topics=None if partitions is None else old_style,
                groups=[group],
                require_stable=require_stable,
            )
        )
        if self.t.version(OffsetFetchRequest) >= 8:
            return self.t.only(response.groups)
        topics = [
            OffsetFetchResponseTopics(
                name=topic.name, partitions=[OffsetFetchResponsePartitions(**asdict(each)) for each in topic.partitions]
            )
            for topic in response.topics
        ]
        return OffsetFetchResponseGroup(group_id=self.name, topics=topics, error_code=response.error_code)

    async def committed(self, partition: Partition, **options: Any) -> OffsetFetchResponsePartitions:
        return self.t.only(self.t.only(self.t.expect(await self.offsets([partition], **options)).topics).partitions)

    async def delete_offset(self, partition: Partition) -> OffsetDeleteResponse:
        topic = OffsetDeleteRequestTopic(
            name=partition.name, partitions=[OffsetDeleteRequestPartition(partition_index=partition.index)]
        )
        return await self.ask(OffsetDeleteRequest(group_id=self.name, topics=[topic]))


class Member:
    """A classic member with its own connection, since a JoinGroup or SyncGroup that is held blocks all behind it."""

    def __init__(self, group: Group, connection: Connection, fields: dict[str, Any]) -> None:
        self.group = group
        self.connection = connection
        self.id: str = fields.pop("member_id", "")
        self.generation = -1
        self.instance_id: str | None = fields.get("group_instance_id")
        self._t = group.t
        self._protocol: str | None = None
        usual: dict[str, Any] = {
            "session_timeout_ms": long_session_ms(group.t),
            "rebalance_timeout_ms": LONG_MS,
            "protocol_type": "consumer",
            "protocols": offering("range"),
        }
        self._join = JoinGroupRequest(group_id=group.name, **usual | fields)

    def join_request(self, **fields: Any) -> JoinGroupRequest:
        return replace(self._join, **{"member_id": self.id} | fields)

    async def start_join(self, **fields: Any) -> None:
        """Get an id first where that takes a request of its own, and send the JoinGroup that may be held."""
        self._held_join = await self.connection.send(self.join_request(**fields))
        if not self.id and self.instance_id is None and self._held_join.version >= 4:
            first = await self.connection.answer_to(self._held_join)
            if first.error_code == ErrorCode.MEMBER_ID_REQUIRED:
                self.id = first.member_id
                self._held_join = await self.connection.send(self.join_request(**fields))

    async def finish_join(self, extra_s: float = 0) -> JoinGroupResponse:
        response = self._held_join.response or await self.connection.answer_to(self._held_join, extra_s)
        if response.error_code == ErrorCode.NONE:
            self.id, self.generation, self._protocol = (
                response.member_id,
                response.generation_id,
                response.protocol_name,
            )
        return response

    async def join(self, **fields: Any) -> JoinGroupResponse:
        """Join, and like a client start again if the group is gone, as Kafka 3.9 drops empty ones with any topic."""
        is_new = not self.id and "member_id" not in fields
        for _ in range(_TRIES_TO_JOIN):
            await self.start_join(**fields)
            response = await self.finish_join()
            if not is_new or response.error_code not in _GROUP_WAS_DROPPED:
                break
            self.id = ""
        return response

    def sync_request(self, assignments: Mapping[Member, bytes] | None = None, **fields: Any) -> SyncGroupRequest:
        listed = [
            SyncGroupRequestAssignment(member_id=each.id, assignment=given)
            for each, given in (assignments or {}).items()
        ]
        usual: dict[str, Any] = self._identity() | {
            "protocol_type": self._join.protocol_type,
            "protocol_name": self._protocol,
        }
        return SyncGroupRequest(assignments=listed, **usual | fields)

    async def sync(self, assignments: Mapping[Member, bytes] | None = None, **fields: Any) -> SyncGroupResponse:
        return await self.connection.ask(self.sync_request(assignments, **fields), once=True)

    async def heartbeat(self, **fields: Any) -> HeartbeatResponse:
        return await self.group.ask(HeartbeatRequest(**self._identity() | fields))

    async def leave(self) -> LeaveGroupResponse | MemberResponse:
        """Send LeaveGroup, and return the part of the answer that is about this member."""
        response = await self.group.remove(MemberIdentity(member_id=self.id, group_instance_id=self.instance_id))
        return self._t.only(response.members) if response.members else response

    async def commit(self, partition: Partition, offset: int, **fields: Any) -> OffsetCommitResponsePartition:
        return await self.group.commit(partition, offset, **self.as_committer() | fields)

    def as_committer(self) -> dict[str, Any]:
        return {
            "member_id": self.id,
            "generation_id_or_member_epoch": self.generation,
            "group_instance_id": self.instance_id,
        }

    def _identity(self) -> dict[str, Any]:
        return {
            "group_id": self.group.name,
            "generation_id": self.generation,
            "member_id": self.id,
            "group_instance_id": self.instance_id,
        }


async def new_group(t: Probe) -> Group:
    """A name that no group has, and a coordinator that is ready for it."""
    name = t.name("group")
    group = Group(t, name, await coordinator_of(t, name))
    t.created.groups[name] = group.broker
    if t.target.serves(OffsetFetchRequest.api):
        # A member's requests may be held, and so are not retried. This one is, until the coordinator has loaded.
        wanted = [OffsetFetchRequestTopic(name=name, partition_indexes=[0])]
        request = OffsetFetchRequest(group_id=name, topics=wanted, groups=[OffsetFetchRequestGroup(group_id=name)])
        await t.ask(request, group.broker, version=t.version(OffsetFetchRequest, at_most=7))
    return group


async def lasting_group(t: Probe) -> Group:
    """A new group with an offset, without which a broker may drop a group whenever it has no members."""
    group = await new_group(t)
    t.given(await group.commit(await shared_partition(t), 7), "commit an offset")
    return group


def subscription(*topics: str, user_data: bytes | None = None) -> bytes:
    return b"\0\0" + encode(ConsumerProtocolSubscription(topics=list(topics), user_data=user_data), 0)


def offering(*names: str, metadata: bytes | None = None) -> list[JoinGroupRequestProtocol]:
    return [
        JoinGroupRequestProtocol(name=name, metadata=subscription() if metadata is None else metadata) for name in names
    ]


def metadata_limit_bytes(t: Probe) -> int:
    limit = t.setting("offset.metadata.max.bytes", 4096)
    if limit >= 2**15 - 1:
        raise CouldNotRun("offset.metadata.max.bytes is above the longest string")
    return limit


def short_ms(t: Probe) -> int:
    """A timeout that a check waits for. It must not run out between two steps, so a slow target gets a longer one."""
    return min(max(int(t.timeout_s * 400), 6000), LONG_MS // 4)


def long_session_ms(t: Probe) -> int:
    """The session timeout within the target's bounds that is nearest to LONG_MS."""
    shortest, longest = (t.target.number(f"group.{bound}.session.timeout.ms") for bound in ("min", "max"))
    return min(max(LONG_MS, shortest or 0), longest or 2**31 - 1)


def shortest_session_ms(t: Probe) -> int:
    shortest = max(t.setting("group.min.session.timeout.ms", 6000), short_ms(t))
    if shortest > LONG_MS:
        raise CouldNotRun("the target's shortest session is too long to wait for")
    return shortest
