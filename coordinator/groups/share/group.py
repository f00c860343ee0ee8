"""A share group and its members. Only `replay.py` changes them. Kafka's counterpart is `ShareGroup`."""

from collections.abc import Collection
from enum import StrEnum
from typing import ClassVar

import msgspec

from odradek.coordinator.groups.modern import ModernGroup, Partition
from odradek.coordinator.groups.share.records import ShareGroupMemberMetadataValue
from odradek.wire.errors import ErrorCode, Refusal

ASSIGNOR = "simple"


class State(StrEnum):
    EMPTY = "Empty"
    STABLE = "Stable"


class Member(msgspec.Struct, frozen=True, kw_only=True):
    id: str
    profile: ShareGroupMemberMetadataValue = msgspec.field(
        default_factory=lambda: ShareGroupMemberMetadataValue(rack_id=None)
    )
    epoch: int = 0
    previous_epoch: int = -1
    assigned: frozenset[Partition] = frozenset()


class StatePartitions(msgspec.Struct, frozen=True):
    """The partitions for which the share coordinator has, or may have, state of this group."""

    initializing: frozenset[Partition] = frozenset()
    initialized: frozenset[Partition] = frozenset()  # only these are assigned
    deleting: frozenset[bytes] = frozenset()  # topic ids

    def topic_ids(self) -> frozenset[bytes]:
        return self.deleting.union(topic_id for topic_id, _ in self.initializing | self.initialized)


class Attempt(msgspec.Struct, frozen=True):
    """A request about one topic that is on its way to the share coordinator."""

    epoch: int
    started_ms: int  # on the monotonic clock


class ShareGroup(ModernGroup[Member]):
    kind: ClassVar[str] = "share"
    protocol_type = "share"

    def __init__(self, group_id: str) -> None:
        super().__init__(group_id)
        self.targets: dict[str, frozenset[Partition]] = {}
        self.partitions = StatePartitions()
        self.has_had_partitions = False

        # Soft state.
        self.attempts: dict[bytes, Attempt] = {}  # by topic id

    @property
    def state(self) -> State:
        return State.STABLE if self.members else State.EMPTY

    def member(self, member_id: str) -> Member:
        if member_id not in self.members:
            raise Refusal(ErrorCode.UNKNOWN_MEMBER_ID, f"Member {member_id} is not a member of group {self.id}.")
        return self.members[member_id]

    def subscribed_topics(self) -> Collection[str]:
        return {name for member in self.members.values() for name in member.profile.subscribed_topic_names}
