"""What the groups that the broker assigns have in common: consumer, share and streams groups.

Kafka's counterpart is `ModernGroup`.
"""

import copy
from collections.abc import Iterable
from hashlib import blake2b
from typing import Generic, Self, TypeVar

import msgspec

from odradek.coordinator.controller.image import MetadataImage, Topic
from odradek.coordinator.groups.rebalance_history import Client, Rebalance, with_rebalance
from odradek.wire.errors import ErrorCode, Refusal

Partition = tuple[bytes, int]
"""A topic id and an index."""

FIRST_EPOCH = 1  # of a new group
JOIN_EPOCH = 0
LEAVE_EPOCH = -1

M = TypeVar("M")


class RebalanceCaused(msgspec.Struct, frozen=True):
    """Why the group's epoch has just risen."""

    group_id: str
    reason: str
    at_ms: int
    clients: tuple[Client, ...]


class ModernGroup(Generic[M]):
    """The epochs and the members of a group.

    Three epochs drive the protocol. The group's rises when a member or a topic changes. The assignment's follows when a
    new target has been worked out. A member's follows when it moves to that target.
    """

    def __init__(self, group_id: str) -> None:
        self.id = group_id
        self.epoch = FIRST_EPOCH
        self.topics_hash = 0
        self.members: dict[str, M] = {}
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

    def note_rebalance(self, cause: RebalanceCaused) -> None:
        self.rebalance_reason = cause.reason
        self.rebalances = with_rebalance(self.rebalances, self.epoch, cause.reason, cause.at_ms, cause.clients)


def refuse_blank(**fields: str | None) -> None:
    """Refuse a heartbeat in which one of these fields is present and blank. The keywords are the protocol's names."""
    for field, text in fields.items():
        if text is not None and not text.strip():
            raise Refusal(ErrorCode.INVALID_REQUEST, f"{field} can't be empty.")


def by_topic(partitions: Iterable[Partition]) -> dict[bytes, list[int]]:
    """Group partitions by topic id, sorted, so that the same assignment always gives the same bytes."""
    indexes: dict[bytes, list[int]] = {}
    for topic_id, index in sorted(partitions):
        indexes.setdefault(topic_id, []).append(index)
    return indexes


def existing_topics(names: Iterable[str], image: MetadataImage) -> list[Topic]:
    return [image.topics[name] for name in sorted(names) if name in image.topics]


def topics_hash(names: Iterable[str], image: MetadataImage) -> int:
    """Return a number that changes when one of these topics is created, deleted or given partitions."""
    facts = b"".join(topic.id + len(topic.partitions).to_bytes(4) for topic in existing_topics(names, image))
    return int.from_bytes(blake2b(facts, digest_size=8).digest(), signed=True) if facts else 0
