"""What every type of group provides. Kafka's counterpart is the interface `Group`.

A type has a folder of its own, with a `Group` that holds the state and a `GroupType` that holds the behaviour, and a
row in `all_types.py`. Code that serves all groups asks the group's type, and never tests for a class.
"""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections.abc import Collection, Iterable, Mapping
from enum import StrEnum
from types import UnionType
from typing import TYPE_CHECKING, Any, ClassVar, Generic, NamedTuple, Protocol, TypeVar

from odradek.wire.errors import ErrorCode, Refusal

if TYPE_CHECKING:
    from odradek.coordinator.controller.image import MetadataImage
    from odradek.coordinator.groups.outcome_builder import Caller, OutcomeBuilder
    from odradek.coordinator.groups.rebalance_history import Rebalance
    from odradek.coordinator.groups.records import RecordType
    from odradek.coordinator.offsets.commit import Committer
    from odradek.coordinator.outcome import Parked
    from odradek.wire.messages.heartbeat import HeartbeatRequest
    from odradek.wire.messages.join_group import JoinGroupRequest, JoinGroupResponse
    from odradek.wire.messages.leave_group import MemberIdentity
    from odradek.wire.messages.sync_group import SyncGroupRequest, SyncGroupResponse


class Group(Protocol):
    """The state of one group, as far as all types share it."""

    kind: ClassVar[str]  # the type's name in ListGroups
    id: str
    protocol_type: str
    rebalance_reason: str
    rebalances: tuple[Rebalance, ...]

    def __init__(self, group_id: str) -> None: ...

    @property
    def state(self) -> StrEnum: ...

    @property
    def epoch(self) -> int: ...

    @property
    def members(self) -> Mapping[str, object]: ...

    @property
    def is_empty(self) -> bool: ...

    def subscribed_topics(self) -> Collection[str] | None:
        """Return the topics that the members read, or None if that is not known."""


class MemberSummary(NamedTuple):
    id: str
    client_id: str
    instance_id: str | None
    assignment: dict[str, list[int]]  # by topic name
    active_tasks: tuple[str, ...] = ()  # in a streams group, like the next
    standby_tasks: tuple[str, ...] = ()


G = TypeVar("G", bound=Group)


class GroupType(ABC, Generic[G]):
    """The behaviour of one type of group. By default it refuses other types' requests and is only deleted by hand."""

    group_class: type[G]
    records: tuple[RecordType, ...]
    """The tombstone of the first deletes the group."""
    changes: type | UnionType | tuple[()] = ()
    """The classes that `apply` takes. Each has a `group_id`."""
    events: type | UnionType | tuple[()] = ()
    """The classes that `on_event` takes. Each has a `group_id`."""
    is_only_offsets_when_empty = False
    """Whether an empty group expires with its last offset, and a JoinGroup may replace it with a classic group."""
    has_offsets = True
    """Whether offsets can be committed for the group."""

    # State

    def group_id_of(self, key: Any) -> str:
        group_id: str = key.group_id
        return group_id

    @abstractmethod
    def replay(self, group: G, key: Any, value: Any) -> None:
        """Apply one of the type's records, other than the tombstone that deletes the group."""

    def apply(self, group: G, change: Any) -> None:
        """Apply one of the type's changes to soft state."""
        raise NotImplementedError

    @abstractmethod
    def summarize_members(self, group: G, image: MetadataImage) -> list[MemberSummary]:
        """List the members with their partitions, for tests and the console."""

    # Transitions

    @abstractmethod
    def on_loaded(self, builder: OutcomeBuilder, group: G) -> None:
        """Start the group's sessions and timers on a new coordinator."""

    def on_event(self, builder: OutcomeBuilder, group: G, event: Any) -> None:
        """Handle one of the type's timers or follow-ups."""
        raise NotImplementedError

    def on_topics_deleted(self, builder: OutcomeBuilder, group: G) -> None:
        """Drop what the group keeps about topics that are gone, apart from its offsets."""

    @abstractmethod
    def on_session_timeout(self, builder: OutcomeBuilder, group: G, member_id: str, *, is_gone: bool) -> None:
        """End or renew a session that has run out. `is_gone` says that the client is known to have disconnected."""

    @abstractmethod
    def force_rebalance(self, builder: OutcomeBuilder, group: G, reason: str) -> None: ...

    @abstractmethod
    def delete(self, builder: OutcomeBuilder, group: G) -> None:
        """Write a tombstone for each of the group's records, but not for its offsets."""

    # Offsets

    def check_commit(
        self, builder: OutcomeBuilder, group: G, who: Committer, partitions: Iterable[tuple[bytes, int]], caller: Caller
    ) -> None:
        """Refuse an OffsetCommit that is not from a current member."""
        raise Refusal(ErrorCode.GROUP_ID_NOT_FOUND)

    def check_transactional_commit(
        self, builder: OutcomeBuilder, group: G, who: Committer, partitions: Iterable[tuple[bytes, int]], version: int
    ) -> None:
        """Refuse a TxnOffsetCommit that names a member that is not current."""
        raise Refusal(ErrorCode.GROUP_ID_NOT_FOUND)

    def check_fetch(self, group: G, member_id: str, member_epoch: int) -> None:
        """Refuse an OffsetFetch that names a member that is not current. Types without member epochs refuse none."""

    def can_expire_offsets(self, group: G) -> bool:
        return True

    def retention_start_ms(self, group: G) -> int | None:
        """Return when the retention of all the group's offsets began, or None if each counts from its commit."""
        return None

    # The requests of the classic protocol

    def join(
        self, builder: OutcomeBuilder, group: G, request: JoinGroupRequest, caller: Caller
    ) -> JoinGroupResponse | Parked:
        raise Refusal(ErrorCode.INCONSISTENT_GROUP_PROTOCOL)

    def sync(
        self, builder: OutcomeBuilder, group: G, request: SyncGroupRequest, caller: Caller
    ) -> SyncGroupResponse | Parked:
        raise Refusal(ErrorCode.UNKNOWN_MEMBER_ID)

    def heartbeat(self, builder: OutcomeBuilder, group: G, request: HeartbeatRequest, caller: Caller) -> ErrorCode:
        raise Refusal(ErrorCode.UNKNOWN_MEMBER_ID)

    def leave(self, builder: OutcomeBuilder, group: G, leavers: list[MemberIdentity]) -> list[ErrorCode]:
        return [ErrorCode.UNKNOWN_MEMBER_ID] * len(leavers)


class GroupTypes:
    """A table of group types, indexed by name and by their records."""

    def __init__(self, *types: GroupType[Any]) -> None:
        self.by_kind = {each.group_class.kind: each for each in types}
        self.by_key = {record.key: each for each in types for record in each.records}
        self.record_by_key = {record.key: record for each in types for record in each.records}
        self.record_by_number = {record.number: record for record in self.record_by_key.values()}
        assert len(self.by_kind) == len(types), "two group types have one name"
        assert len(self.record_by_number) == sum(len(each.records) for each in types), "two records have one number"
