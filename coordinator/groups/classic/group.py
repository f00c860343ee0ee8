"""A classic group and its members. Only `replay.py` changes them. Kafka's counterpart is `ClassicGroup`."""

from collections import Counter
from collections.abc import Collection, Iterable
from typing import ClassVar

import msgspec

from odradek.coordinator.groups.classic.records import GroupMetadataValue, MemberMetadata
from odradek.coordinator.groups.classic.states import State
from odradek.coordinator.groups.embedded import CONSUMER_PROTOCOL_TYPE, read_topics
from odradek.coordinator.groups.rebalance_history import Rebalance
from odradek.coordinator.java_hash import winner
from odradek.wire.errors import ErrorCode, Refusal


class Member(msgspec.Struct, frozen=True, kw_only=True):
    id: str
    instance_id: str | None  # a static member keeps this across restarts, while its id changes (KIP-345)
    client_id: str
    client_host: str
    rebalance_timeout_ms: int
    session_timeout_ms: int
    protocols: dict[str, bytes]  # its metadata for each, the preferred one first
    assignment: bytes = b""

    def metadata(self, protocol: str | None) -> bytes:
        """Return the member's metadata for a protocol, or for its preferred one if it has dropped that since."""
        if protocol in self.protocols:
            return self.protocols[protocol]
        return next(iter(self.protocols.values()))


class ClassicGroup:
    """The state of a classic group. One without a protocol type has never had members, and only keeps offsets."""

    kind: ClassVar[str] = "classic"

    def __init__(self, group_id: str) -> None:
        self.id = group_id
        self.state = State.EMPTY
        self.state_since_ms: int | None = None
        self.generation = 0
        self.protocol_type = ""
        self.protocol: str | None = None
        self.leader: str | None = None
        self.members: dict[str, Member] = {}
        self.static_members: dict[str, str] = {}  # instance id -> member id
        self.supporters: Counter[str] = Counter()  # protocol -> members that have it

        # Soft state. Dictionaries serve as sets, for their order.
        self.pending_members: dict[str, None] = {}  # ids whose owners have yet to join with them (KIP-394)
        self.joining: dict[str, None] = {}  # parked in JoinGroup
        self.new_members: dict[str, None] = {}  # have not been part of a generation yet
        self.syncing: dict[str, None] = {}  # parked in SyncGroup
        self.unsynced: dict[str, None] = {}  # have sent no SyncGroup in this generation
        self.initial_delay_left_ms: int | None = None  # None unless the rebalance began with an empty group
        self.grew = False  # during the current stretch of the initial delay
        self.subscriptions: tuple[bytes, ...] | None = None  # the members' metadata when the generation began
        self.was_downgraded = False  # the generation is a consumer group's last epoch
        self.rebalance_reason = ""
        self.rebalances: tuple[Rebalance, ...] = ()

    @property
    def epoch(self) -> int:
        return self.generation

    @property
    def is_empty(self) -> bool:
        return self.state is State.EMPTY

    def member(self, member_id: str, instance_id: str | None) -> Member:
        """Return the member. Refuses an unknown one, and a static one that another process has replaced."""
        if instance_id is not None:
            if instance_id not in self.static_members:
                raise Refusal(ErrorCode.UNKNOWN_MEMBER_ID)
            if self.static_members[instance_id] != member_id:
                raise Refusal(ErrorCode.FENCED_INSTANCE_ID)
        if member_id not in self.members:
            raise Refusal(ErrorCode.UNKNOWN_MEMBER_ID)
        return self.members[member_id]

    def current_member(self, member_id: str, instance_id: str | None, generation: int) -> Member:
        """Return the member, if it is in the current generation."""
        member = self.member(member_id, instance_id)
        if generation != self.generation:
            raise Refusal(ErrorCode.ILLEGAL_GENERATION)
        return member

    def accepts(self, protocol_type: str, protocols: Collection[str]) -> bool:
        """Return whether a member with these protocols would have one in common with all the others."""
        if self.state is State.EMPTY:
            return bool(protocol_type and protocols)
        shared = any(self.supporters[name] == len(self.members) for name in protocols)
        return protocol_type == self.protocol_type and shared

    def rebalance_timeout_ms(self) -> int:
        return max((member.rebalance_timeout_ms for member in self.members.values()), default=0)

    def subscribed_topics(self) -> Collection[str] | None:
        """Return the topics that the current generation reads. A JoinGroup counts once the join phase is over.

        None if the members are no consumers, have had no generation yet, or their metadata cannot be read.
        """
        if self.is_empty:
            return ()
        if self.subscriptions is None or self.protocol_type != CONSUMER_PROTOCOL_TYPE:
            return None
        topics: set[str] = set()
        for metadata in dict.fromkeys(self.subscriptions):
            names = read_topics(metadata)
            if names is None:
                return None
            topics.update(names)
        return topics

    def stable_record(self, members: Iterable[Member], leader: str | None, now_ms: int) -> GroupMetadataValue:
        """Return the record of the current generation, with these members."""
        return GroupMetadataValue(
            protocol_type=self.protocol_type,
            generation=self.generation,
            protocol=self.protocol,
            leader=leader,
            current_state_timestamp=now_ms,
            members=[stored(member, self.protocol) for member in members],
        )


def stored(member: Member, protocol: str | None) -> MemberMetadata:
    return MemberMetadata(
        member_id=member.id,
        group_instance_id=member.instance_id,
        client_id=member.client_id,
        client_host=member.client_host,
        rebalance_timeout=member.rebalance_timeout_ms,
        session_timeout=member.session_timeout_ms,
        subscription=member.metadata(protocol),
        assignment=member.assignment,
    )


def empty_record(protocol_type: str, generation: int, now_ms: int) -> GroupMetadataValue:
    return GroupMetadataValue(
        protocol_type=protocol_type, generation=generation, protocol=None, leader=None, current_state_timestamp=now_ms
    )


def elect_protocol(members: Collection[Member]) -> str:
    """Choose the protocol: each member votes for its favourite among those that all have. Joining ensures one."""
    supporters = Counter(name for member in members for name in member.protocols)
    votes = Counter(next(name for name in member.protocols if supporters[name] == len(members)) for member in members)
    return winner(votes)
