"""What consumer and streams groups have in common: a member must let go of something before another may have it.

Both have static members, a timeout for letting go, commits that are fenced by epochs, and heartbeats of several steps.
"""

import copy
from collections.abc import Callable, Iterable
from typing import Any, Generic, Protocol, Self, TypeVar

import msgspec

from odradek.coordinator.groups.modern import FIRST_EPOCH
from odradek.coordinator.groups.outcome_builder import OutcomeBuilder
from odradek.coordinator.groups.rebalance_history import Rebalance
from odradek.wire.declaration import Struct
from odradek.wire.errors import ErrorCode, Refusal

STATIC_LEAVE_EPOCH = -2  # a static member has stopped, and what it had waits for its return


class RebalanceTimeout(msgspec.Struct, frozen=True):
    """The rebalance timeout has passed while the group waited for this member to let go, to rejoin or to sync."""

    group_id: str
    member_id: str


class _Member(Protocol):
    @property
    def id(self) -> str: ...


M = TypeVar("M", bound=_Member)


class HandoverGroup(Generic[M]):
    """The epochs and the members of a group.

    Three epochs drive the protocol. The group's rises when a member or a topic changes. The assignment's follows when a
    new target has been worked out. A member's follows when it has given up all that the target takes from it.
    """

    def __init__(self, group_id: str) -> None:
        self.id = group_id
        self.epoch = FIRST_EPOCH
        self.topics_hash = 0
        self.members: dict[str, M] = {}
        self.static_members: dict[str, str] = {}  # instance id -> member id
        self.assignment_epoch = FIRST_EPOCH
        self.assigned_at_ms = 0

        # Soft state.
        self.topics_checked_at = -1  # a revision of the cluster's metadata
        self.rebalance_reason = ""
        self.rebalances: tuple[Rebalance, ...] = ()

    def copy(self) -> Self:
        """Return a copy that can be changed. What the group's dictionaries hold is immutable, so the two share it."""
        copied = copy.copy(self)
        vars(copied).update({name: value.copy() for name, value in vars(self).items() if isinstance(value, dict)})
        return copied

    @property
    def is_empty(self) -> bool:
        return not self.members

    def member(self, member_id: str, instance_id: str | None = None) -> M:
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

    def index_instance(self, member_id: str, old: str | None, new: str | None) -> None:
        """Follow a change of a member's instance id."""
        if old is not None and self.static_members.get(old) == member_id:
            del self.static_members[old]
        if new is not None:
            self.static_members[new] = member_id


G = TypeVar("G", bound=HandoverGroup[Any])


class GroupDraft(Generic[G]):
    """A group as it will be once the outcome's records so far are written.

    One heartbeat can change a member, raise the epoch, set a new target and move the member towards it. Each step must
    see the one before, and none may touch the real group, so each record is replayed on a copy. The copy is made at the
    first record: a heartbeat that changes nothing costs nothing.
    """

    def __init__(self, builder: OutcomeBuilder, group: G, replay: Callable[[G, Any, Any], None]) -> None:
        self.builder = builder
        self.group = self.original = group
        self._replay = replay

    def _write(self, key: Struct, value: Struct | None) -> None:
        self._replay(self._own_copy(), key, value)
        self.builder.write(key, value)

    def _own_copy(self) -> G:
        if self.group is self.original:
            self.group = self.group.copy()
        return self.group


def is_stale_commit(epoch: int, member_epoch: int, held_since: Iterable[int | None]) -> bool:
    """Return whether a commit's epoch is stale.

    A commit may cross a heartbeat, so an older epoch will do for partitions that the member has held since (KIP-1251).
    `held_since` has the epoch at which it got each partition of the commit, or None for one that is not its own.
    """
    if epoch >= member_epoch:
        return epoch > member_epoch
    return any(since is None or since > epoch for since in held_since)
