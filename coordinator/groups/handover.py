"""What consumer and streams groups have in common: a member must let go of something before another may have it.

Both have static members, a timeout for letting go, and commits that are fenced by epochs.
"""

from collections.abc import Iterable
from typing import TypeVar

import msgspec

from odradek.coordinator.groups.modern import ModernGroup
from odradek.wire.errors import ErrorCode, Refusal

STATIC_LEAVE_EPOCH = -2  # a static member has stopped, and what it had waits for its return


class RebalanceTimeout(msgspec.Struct, frozen=True):
    """The rebalance timeout has passed while the group waited for this member to let go, to rejoin or to sync."""

    group_id: str
    member_id: str


M = TypeVar("M")


class HandoverGroup(ModernGroup[M]):
    """A group with static members. A member's epoch rises only when it has given up all that the target takes away."""

    def __init__(self, group_id: str) -> None:
        super().__init__(group_id)
        self.static_members: dict[str, str] = {}  # instance id -> member id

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


def is_stale_commit(epoch: int, member_epoch: int, held_since: Iterable[int | None]) -> bool:
    """Return whether a commit's epoch is stale.

    A commit may cross a heartbeat, so an older epoch will do for partitions that the member has held since (KIP-1251).
    `held_since` has the epoch at which it got each partition of the commit, or None for one that is not its own.
    """
    if epoch >= member_epoch:
        return epoch > member_epoch
    return any(since is None or since > epoch for since in held_since)
