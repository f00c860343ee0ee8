"""A consumer group and its members. Only `replay.py` changes them.

Kafka's counterpart is `ConsumerGroup`.
"""

from collections import Counter
from collections.abc import Collection
from typing import ClassVar

import msgspec

from odradek.coordinator.groups.consumer.records import ClassicMemberMetadata, ConsumerGroupMemberMetadataValue
from odradek.coordinator.groups.consumer.states import MemberState, State
from odradek.coordinator.groups.embedded import CONSUMER_PROTOCOL_TYPE
from odradek.coordinator.groups.handover import HandoverGroup
from odradek.coordinator.groups.modern import Partition
from odradek.coordinator.java_hash import winner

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


class ConsumerGroup(HandoverGroup[Member]):
    kind: ClassVar[str] = "consumer"
    protocol_type = CONSUMER_PROTOCOL_TYPE

    def __init__(self, group_id: str) -> None:
        super().__init__(group_id)
        self.targets: dict[str, frozenset[Partition]] = {}
        self.matches: dict[str, frozenset[str]] = {}  # pattern -> topic names

        # Indexes of the members.
        self.owners: dict[Partition, str] = {}
        self.subscribers: Counter[str] = Counter()  # by topic name
        self.pattern_users: Counter[str] = Counter()

        # Soft state.
        self.matched_at: dict[str, int] = {}  # the same for each pattern
        self.told_to_rejoin: dict[str, None] = {}  # classic members
        self.told_protocols: dict[str, str | None] = {}  # of classic members that have not joined since the upgrade

    @property
    def state(self) -> State:
        if not self.members:
            return State.EMPTY
        if self.epoch > self.assignment_epoch:
            return State.ASSIGNING
        if all(member.state is MemberState.STABLE and member.epoch == self.epoch for member in self.members.values()):
            return State.STABLE
        return State.RECONCILING

    def topics_of(self, member: Member) -> frozenset[str]:
        return self.matches.get(member.pattern, frozenset()).union(member.profile.subscribed_topic_names)

    def subscribed_topics(self) -> Collection[str]:
        return set(self.subscribers).union(*self.matches.values())

    def assignor(self, available: tuple[str, ...]) -> str:
        """Return the assignor that most members ask for. If none asks, it is the first that the broker lists."""
        votes = Counter(member.profile.server_assignor for member in self.members.values())
        return winner({name: votes[name] for name in available if votes[name]} or {available[0]: 0})
