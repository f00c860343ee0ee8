"""The table of group types. A row here is all that the code outside a type's own folder needs to know of it."""

from odradek.coordinator.groups.classic.group_type import ClassicGroupType
from odradek.coordinator.groups.consumer.group_type import ConsumerGroupType
from odradek.coordinator.groups.group_type import GroupTypes
from odradek.coordinator.groups.share.group_type import ShareGroupType
from odradek.coordinator.groups.streams.group_type import StreamsGroupType

GROUP_TYPES = GroupTypes(
    ClassicGroupType(),
    ConsumerGroupType(),
    ShareGroupType(),
    StreamsGroupType(),
)
