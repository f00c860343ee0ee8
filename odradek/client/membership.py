"""Being a member of a consumer group, in the classic protocol. A KIP-848 group takes such members too."""

from collections.abc import Sequence
from itertools import cycle

from odradek.client.cluster_client import ClusterClient
from odradek.client.errors import Failure, check
from odradek.client.offsets import Offsets, commit_offsets
from odradek.client.topic_partition import TopicPartition, by_topic
from odradek.coordinator.groups.consumer.assignors import Subscriber, assign_ranges
from odradek.coordinator.groups.embedded import (
    CONSUMER_PROTOCOL_TYPE,
    read_assignment,
    read_subscription,
    write_assignment,
)
from odradek.wire.codec import encode
from odradek.wire.errors import ErrorCode
from odradek.wire.messages.consumer_protocol import (
    ConsumerProtocolAssignment,
    ConsumerProtocolSubscription,
)
from odradek.wire.messages.consumer_protocol import TopicPartition as AssignedTopic
from odradek.wire.messages.heartbeat import HeartbeatRequest
from odradek.wire.messages.join_group import JoinGroupRequest, JoinGroupRequestProtocol, JoinGroupResponse
from odradek.wire.messages.leave_group import LeaveGroupRequest, MemberIdentity
from odradek.wire.messages.sync_group import SyncGroupRequest, SyncGroupRequestAssignment, SyncGroupResponse

_SESSION_TIMEOUT_MS = 30_000
_REBALANCE_TIMEOUT_MS = 60_000
_LONGEST_REBALANCE_S = 305  # the slowest member decides, and Java's allow themselves five minutes
_SUBSCRIPTION_VERSION = 1
_MUST_JOIN = (
    ErrorCode.MEMBER_ID_REQUIRED,
    ErrorCode.UNKNOWN_MEMBER_ID,
    ErrorCode.ILLEGAL_GENERATION,
    ErrorCode.REBALANCE_IN_PROGRESS,
)


def assigned_partitions(data: bytes) -> list[TopicPartition]:
    assignment = read_assignment(data) or ConsumerProtocolAssignment()
    return [
        TopicPartition(topic.topic, index) for topic in assignment.assigned_partitions for index in topic.partitions
    ]


class Membership:
    def __init__(self, cluster: ClusterClient, group: str) -> None:
        self.group = group
        self.group_topics: list[str] = []
        """As the leader, every member's topics: only the leader can notice that they need sharing out again."""
        self._cluster, self._subject = cluster, f"group {group!r}"
        self._id, self._generation = "", -1

    async def join(self, topics: Sequence[str]) -> list[TopicPartition]:
        """Join the group, and give this member's partitions once the rebalance is over."""
        while True:
            try:
                return await self._sync(await self._join(topics))
            except Failure as failure:
                self._expect_rebalance(failure)

    def _expect_rebalance(self, failure: Failure) -> None:
        if failure.code not in _MUST_JOIN:
            raise failure
        if failure.code == ErrorCode.UNKNOWN_MEMBER_ID:
            self._id = ""

    async def _join(self, topics: Sequence[str]) -> JoinGroupResponse:
        def read(response: JoinGroupResponse) -> JoinGroupResponse:
            self._id = response.member_id or self._id
            check(response.error_code, self._subject)
            self._generation = response.generation_id
            return response

        subscription = encode(ConsumerProtocolSubscription(topics=list(topics)), _SUBSCRIPTION_VERSION)
        metadata = _SUBSCRIPTION_VERSION.to_bytes(2) + subscription
        request = JoinGroupRequest(
            group_id=self.group,
            member_id=self._id,
            session_timeout_ms=_SESSION_TIMEOUT_MS,
            rebalance_timeout_ms=_REBALANCE_TIMEOUT_MS,
            protocol_type=CONSUMER_PROTOCOL_TYPE,
            protocols=[JoinGroupRequestProtocol(name=name, metadata=metadata) for name in ("range", "roundrobin")],
        )
        return await self._cluster.at_coordinator(self.group, request, read, _LONGEST_REBALANCE_S)

    async def _sync(self, joined: JoinGroupResponse) -> list[TopicPartition]:
        def read(response: SyncGroupResponse) -> list[TopicPartition]:
            check(response.error_code, self._subject)
            return assigned_partitions(response.assignment)

        request = SyncGroupRequest(
            group_id=self.group,
            member_id=self._id,
            generation_id=self._generation,
            protocol_type=CONSUMER_PROTOCOL_TYPE,
            protocol_name=joined.protocol_name,
            assignments=await self._share_out(joined),
        )
        return await self._cluster.at_coordinator(self.group, request, read, _LONGEST_REBALANCE_S)

    async def _share_out(self, joined: JoinGroupResponse) -> list[SyncGroupRequestAssignment]:
        """Only the leader is told the members."""
        wanted = {
            member.member_id: (read_subscription(member.metadata) or ConsumerProtocolSubscription()).topics
            for member in joined.members
        }
        self.group_topics = sorted({topic for topics in wanted.values() for topic in topics})
        sizes = {
            name: len(topic.partitions) for name, topic in (await self._cluster.existing(self.group_topics)).items()
        }
        shares = (_round_robin if joined.protocol_name == "roundrobin" else _ranges)(wanted, sizes)
        assignments = []
        for member in joined.members:
            topics = [
                AssignedTopic(topic=name, partitions=[tp.partition for tp in own])
                for name, own in by_topic(shares[member.member_id])
            ]
            data = write_assignment(ConsumerProtocolAssignment(assigned_partitions=topics), member.metadata)
            assignments.append(SyncGroupRequestAssignment(member_id=member.member_id, assignment=data))
        return assignments

    async def heartbeat(self) -> bool:
        """Send a heartbeat. False if it is time to join again."""
        request = HeartbeatRequest(group_id=self.group, member_id=self._id, generation_id=self._generation)
        try:
            await self._cluster.at_coordinator(self.group, request, lambda it: check(it.error_code, self._subject))
        except Failure as failure:
            self._expect_rebalance(failure)
            return False
        return True

    async def commit(self, offsets: Offsets) -> bool:
        """Commit offsets as this member. False if the group has rebalanced without it."""
        try:
            await commit_offsets(self._cluster, self.group, offsets, self._id, self._generation)
        except Failure as failure:
            self._expect_rebalance(failure)
            return False
        return True

    async def leave(self) -> None:
        if self._id:
            members = [MemberIdentity(member_id=self._id)]
            request = LeaveGroupRequest(group_id=self.group, member_id=self._id, members=members)
            try:
                await self._cluster.at_coordinator(self.group, request, lambda it: check(it.error_code, self._subject))
            except Failure as failure:
                self._expect_rebalance(failure)


def _ranges(wanted: dict[str, list[str]], sizes: dict[str, int]) -> dict[str, list[TopicPartition]]:
    """The coordinator's own assignor, with names standing in for topic ids."""
    subscribers = [
        Subscriber(member, None, frozenset(topic.encode() for topic in topics if topic in sizes), frozenset())
        for member, topics in wanted.items()
    ]
    shares = assign_ranges(subscribers, {topic.encode(): size for topic, size in sizes.items()})
    return {
        member: [TopicPartition(topic.decode(), index) for topic, index in share] for member, share in shares.items()
    }


def _round_robin(wanted: dict[str, list[str]], sizes: dict[str, int]) -> dict[str, list[TopicPartition]]:
    shares: dict[str, list[TopicPartition]] = {member: [] for member in wanted}
    turns = cycle(sorted(wanted))
    for topic, size in sorted(sizes.items()):
        for index in range(size):
            shares[next(member for member in turns if topic in wanted[member])].append(TopicPartition(topic, index))
    return shares
