"""All that one partition of `__consumer_offsets` holds, and what transitions may look at besides."""

from collections.abc import Callable, Mapping
from typing import Any

import msgspec

from odradek.coordinator.controller.image import MetadataImage
from odradek.coordinator.groups.group_type import G, Group, GroupType, GroupTypes
from odradek.coordinator.groups.sessions import Session, SessionTimeout
from odradek.coordinator.groups.settings import BrokerSettings, group_settings
from odradek.coordinator.offsets.table import OffsetTable
from odradek.wire.errors import ErrorCode, Refusal


class OffsetsGroupCreated(msgspec.Struct, frozen=True):
    """A commit makes a group for its offsets, even if it then stores none."""

    group_id: str


class GroupTable:
    def __init__(self, settings: BrokerSettings, image: Callable[[], MetadataImage], types: GroupTypes) -> None:
        self.types = types
        self.settings = settings
        self.image = image
        self.groups: dict[str, Group] = {}
        self.offsets = OffsetTable()
        # Apart from the groups, so that sessions run on while a group changes its protocol.
        self.sessions: dict[SessionTimeout, Session] = {}

    def group(self, group_id: str) -> Group:
        """Return the group, or refuse with GROUP_ID_NOT_FOUND."""
        if group_id not in self.groups:
            raise Refusal(ErrorCode.GROUP_ID_NOT_FOUND, f"Group {group_id} not found.")
        return self.groups[group_id]

    def group_of(self, group_class: type[G], group_id: str) -> G:
        """Return the group if it is of this class. On the error, Kafka's tools ask again with another type's API."""
        group = self.group(group_id)
        if not isinstance(group, group_class):
            raise Refusal(ErrorCode.GROUP_ID_NOT_FOUND, f"Group {group_id} is not a {group_class.kind} group.")
        return group

    def group_with_offsets(self, group_id: str) -> Group | None:
        """Return the group if it exists. Refuses one of a type that commits no offsets."""
        group = self.groups.get(group_id)
        if group is not None and not self.type_of(group).has_offsets:
            raise Refusal(ErrorCode.GROUP_ID_NOT_FOUND, f"Group {group_id} is a {group.kind} group.")
        return group

    def settings_of(self, group_id: str) -> Mapping[str, Any]:
        return group_settings(self.settings, self.image(), group_id)

    def type_of(self, group: Group) -> GroupType[Any]:
        return self.types.by_kind[group.kind]
