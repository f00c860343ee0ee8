"""All that one partition of `__consumer_offsets` holds, and what transitions may look at besides."""

from collections.abc import Callable
from typing import Any, Protocol

import msgspec

from odradek.coordinator.controller.image import MetadataImage
from odradek.coordinator.groups.classic.group import ClassicGroup
from odradek.coordinator.groups.consumer.group import ConsumerGroup
from odradek.coordinator.groups.sessions import Session, SessionTimeout
from odradek.coordinator.offsets.table import OffsetTable
from odradek.wire.errors import ErrorCode, Refusal

Group = ClassicGroup | ConsumerGroup


class OffsetsGroupCreated(msgspec.Struct, frozen=True):
    """A commit makes a group for its offsets, even if it then stores none."""

    group_id: str


class BrokerSettings(Protocol):
    def __getitem__(self, name: str, /) -> Any: ...


class GroupTable:
    def __init__(self, settings: BrokerSettings, image: Callable[[], MetadataImage]) -> None:
        self.settings = settings
        self.image = image
        self.groups: dict[str, Group] = {}
        self.offsets = OffsetTable()
        # Apart from the groups, so that sessions run on while a group changes its protocol.
        self.sessions: dict[SessionTimeout, Session] = {}

    def group(self, group_id: str) -> Group:
        if group_id not in self.groups:
            raise Refusal(ErrorCode.GROUP_ID_NOT_FOUND, f"Group {group_id} not found.")
        return self.groups[group_id]

    def classic_group(self, group_id: str) -> ClassicGroup:
        group = self.group(group_id)
        if not isinstance(group, ClassicGroup):
            raise Refusal(ErrorCode.GROUP_ID_NOT_FOUND, f"Group {group_id} is not a classic group.")
        return group

    def consumer_group(self, group_id: str) -> ConsumerGroup:
        """On this error for a classic group, Kafka's tools ask again with the classic API."""
        group = self.group(group_id)
        if not isinstance(group, ConsumerGroup):
            raise Refusal(ErrorCode.GROUP_ID_NOT_FOUND, f"Group {group_id} is not a consumer group.")
        return group
