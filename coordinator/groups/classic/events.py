"""What happens to a classic group other than a request, and the names under which requests are parked."""

import msgspec


class RebalanceNeeded(msgspec.Struct, frozen=True):
    group_id: str
    reason: str


class TryCompleteJoin(msgspec.Struct, frozen=True):
    """The round may have all that it waits for."""

    group_id: str


class JoinDeadline(msgspec.Struct, frozen=True):
    group_id: str


class SyncDeadline(msgspec.Struct, frozen=True):
    group_id: str


Event = RebalanceNeeded | TryCompleteJoin | JoinDeadline | SyncDeadline


class InJoin(msgspec.Struct, frozen=True):
    group_id: str
    member_id: str


class InSync(msgspec.Struct, frozen=True):
    group_id: str
    member_id: str
