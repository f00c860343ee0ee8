"""What happens to a classic group other than a request, and the names under which requests are parked."""

import msgspec

from odradek.coordinator.groups.rebalance_history import Client


class RebalanceNeeded(msgspec.Struct, frozen=True):
    """Move the group to PreparingRebalance, unless it is there."""

    group_id: str
    reason: str
    clients: tuple[Client, ...] = ()


class TryCompleteJoin(msgspec.Struct, frozen=True):
    """Complete the join phase if every member has joined."""

    group_id: str


class JoinDeadline(msgspec.Struct, frozen=True):
    """The join phase has run out of time."""

    group_id: str


class SyncDeadline(msgspec.Struct, frozen=True):
    """The members' time to send SyncGroup has run out."""

    group_id: str


Event = RebalanceNeeded | TryCompleteJoin | JoinDeadline | SyncDeadline


class InJoin(msgspec.Struct, frozen=True):
    """The key of a parked JoinGroup."""

    group_id: str
    member_id: str


class InSync(msgspec.Struct, frozen=True):
    """The key of a parked SyncGroup."""

    group_id: str
    member_id: str
