"""A consumer group and its members. Only `replay.py` changes them.

Three epochs drive the protocol. The group's rises when a member or a subscribed topic changes. The assignment's follows
when a new target has been worked out. A member's follows when it has given up all that the target takes from it.

Kafka's counterpart is `ConsumerGroup`.
"""

import copy
from collections import Counter
from collections.abc import Collection
from typing import ClassVar

import msgspec

from odradek.coordinator.groups.consumer.records import ClassicMemberMetadata, ConsumerGroupMemberMetadataValue
from odradek.coordinator.groups.consumer.states import MemberState, State
from odradek.coordinator.groups.embedded import CONSUMER_PROTOCOL_TYPE
from odradek.coordinator.groups.modern import FIRST_EPOCH, Partition
from odradek.coordinator.groups.rebalance_history import Rebalance
from odradek.wire.errors import ErrorCode, Refusal

NO_PROFILE = ConsumerGroupMemberMetadataValue(
    instance_id=None, rack_id=None, server_assignor=None, classic_member_metadata=None
)


class Member(msgspec.Struct, frozen=True, kw_only=True):
    id: str
    profile: ConsumerGroupMemberMetadataValue = msgspec.field(default_factory=lambda: NO_PROFILE)
    epoch: int = 0
    previous_epoch: int = -1
    state: MemberState = MemberState.STABLE
    assigned: dict[Partition, int] = {}  # with the epoch at which it got each
    revoking: dict[Partition, int] = {}  # no longer assigned, but its own until it says that it has let go

    @property
    def classic(self) -> ClassicMemberMetadata | None:
        """Set if the member speaks the classic protocol."""
        return self.profile.classic_member_metadata

    @property
    def pattern(self) -> str:
        return self.profile.subscribed_topic_regex or ""

    def held(self) -> dict[Partition, int]:
        """Return the partitions that the member may be reading, each with the epoch at which it got it."""
        return self.assigned | self.revoking


class ConsumerGroup:
    kind: ClassVar[str] = "consumer"
    protocol_type = CONSUMER_PROTOCOL_TYPE

    def __init__(self, group_id: str) -> None:
        self.id = group_id
        self.epoch = FIRST_EPOCH
        self.topics_hash = 0
        self.members: dict[str, Member] = {}
        self.assignment_epoch = FIRST_EPOCH
        self.assigned_at_ms = 0
        self.targets: dict[str, frozenset[Partition]] = {}
        self.matches: dict[str, frozenset[str]] = {}  # pattern -> topic names

        # Indexes of the members.
        self.owners: dict[Partition, str] = {}
        self.static_members: dict[str, str] = {}  # instance id -> member id
        self.subscribers: Counter[str] = Counter()  # by topic name
        self.pattern_users: Counter[str] = Counter()

        # Soft state.
        self.topics_checked_at = -1  # a revision of the cluster's metadata
        self.matched_at: dict[str, int] = {}  # the same for each pattern
        self.told_to_rejoin: dict[str, None] = {}  # classic members
        self.told_protocols: dict[str, str | None] = {}  # of classic members that have not joined since the upgrade
        self.rebalance_reason = ""
        self.rebalances: tuple[Rebalance, ...] = ()

    def copy(self) -> "ConsumerGroup":
        """Return a copy that can be changed. Members and targets are immutable, so the two share them."""
        copied = copy.copy(self)
        vars(copied).update({name: value.copy() for name, value in vars(self).items() if isinstance(value, dict)})
        return copied

    @property
    def is_empty(self) -> bool:
        return not self.members

    @property
    def state(self) -> State:
        if not self.members:
            return State.EMPTY
        if self.epoch > self.assignment_epoch:
            return State.ASSIGNING
        if all(member.state is MemberState.STABLE and member.epoch == self.epoch for member in self.members.values()):
            return State.STABLE
        return State.RECONCILING

    def member(self, member_id: str, instance_id: str | None = None) -> Member:
        """Return the member. Refuses an unknown one, and a static one that another process has replaced."""
        if instance_id is not None:
            holder = self.static_members.get(instance_id)
            if holder is None:
                raise Refusal(ErrorCode.UNKNOWN_MEMBER_ID, f"No member has the instance id {instance_id}.")
            if holder != member_id:
                raise Refusal(ErrorCode.FENCED_INSTANCE_ID, f"The instance id {instance_id} belongs to {holder}.")
        if member_id not in self.members:
            raise Refusal(ErrorCode.UNKNOWN_MEMBER_ID, f"Group {self.id} has no member {member_id}.")
        return self.members[member_id]

    def topics_of(self, member: Member) -> frozenset[str]:
        return self.matches.get(member.pattern, frozenset()).union(member.profile.subscribed_topic_names)

    def subscribed_topics(self) -> Collection[str]:
        return set(self.subscribers).union(*self.matches.values())

    def assignor(self, available: tuple[str, ...]) -> str:
        """Return the assignor that most members ask for. A tie goes to the one that the broker lists first."""
        votes = Counter(member.profile.server_assignor for member in self.members.values())
        return max(available, key=lambda name: votes[name])
