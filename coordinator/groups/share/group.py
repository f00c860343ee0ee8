"""A share group and its members. Only `replay.py` changes them. Kafka's counterpart is `ShareGroup`."""

import copy
from collections.abc import Collection
from enum import StrEnum
from typing import ClassVar

import msgspec

from odradek.coordinator.groups.modern import FIRST_EPOCH, Partition
from odradek.coordinator.groups.rebalance_history import Rebalance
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


class ShareGroup:
    kind: ClassVar[str] = "share"
    protocol_type = "share"

    def __init__(self, group_id: str) -> None:
        self.id = group_id
        self.epoch = FIRST_EPOCH
        self.topics_hash = 0
        self.members: dict[str, Member] = {}
        self.assignment_epoch = FIRST_EPOCH
        self.assigned_at_ms = 0
        self.targets: dict[str, frozenset[Partition]] = {}
        self.partitions = StatePartitions()
        self.has_had_partitions = False

        # Soft state.
        self.topics_checked_at = -1  # a revision of the cluster's metadata
        self.attempts: dict[bytes, Attempt] = {}  # by topic id
        self.rebalance_reason = ""
        self.rebalances: tuple[Rebalance, ...] = ()

    def copy(self) -> "ShareGroup":
        """Return a copy on which records can be replayed."""
        copied = copy.copy(self)
        copied.members, copied.targets = dict(self.members), dict(self.targets)
        return copied

    @property
    def is_empty(self) -> bool:
        return not self.members

    @property
    def state(self) -> State:
        return State.STABLE if self.members else State.EMPTY

    def member(self, member_id: str) -> Member:
        if member_id not in self.members:
            raise Refusal(ErrorCode.UNKNOWN_MEMBER_ID, f"Member {member_id} is not a member of group {self.id}.")
        return self.members[member_id]

    def subscribed_topics(self) -> Collection[str]:
        return {name for member in self.members.values() for name in member.profile.subscribed_topic_names}
