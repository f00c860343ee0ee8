"""A share group as `__consumer_offsets` stores it. What it has consumed is in `__share_group_state`."""

from __future__ import annotations

from typing import Annotated

from odradek.coordinator.groups.records import RecordType
from odradek.wire.declaration import Int8, Int32, Int64, Struct, Tag, Uuid, schema
from odradek.wire.uuids import ZERO_UUID


@schema()
class ShareGroupMetadataKey(Struct, kw_only=True):
    group_id: str = ""


@schema(flexible_since=0)
class ShareGroupMetadataValue(Struct, kw_only=True):
    epoch: Int32 = 0
    metadata_hash: Int64 = 0


@schema()
class ShareGroupMemberMetadataKey(Struct, kw_only=True):
    group_id: str = ""
    member_id: str = ""


@schema(flexible_since=0)
class ShareGroupMemberMetadataValue(Struct, kw_only=True):
    rack_id: str | None = ""
    client_id: str = ""
    client_host: str = ""
    subscribed_topic_names: list[str] = []


@schema()
class ShareGroupTargetAssignmentMetadataKey(Struct, kw_only=True):
    group_id: str = ""


@schema(flexible_since=0)
class ShareGroupTargetAssignmentMetadataValue(Struct, kw_only=True):
    assignment_epoch: Int32 = 0
    assignment_timestamp: Annotated[Int64, Tag(0)] = 0


@schema()
class ShareGroupTargetAssignmentMemberKey(Struct, kw_only=True):
    group_id: str = ""
    member_id: str = ""


class TopicPartition(Struct, kw_only=True):
    topic_id: Uuid = ZERO_UUID
    partitions: list[Int32] = []


@schema(flexible_since=0)
class ShareGroupTargetAssignmentMemberValue(Struct, kw_only=True):
    topic_partitions: list[TopicPartition] = []


@schema()
class ShareGroupCurrentMemberAssignmentKey(Struct, kw_only=True):
    group_id: str = ""
    member_id: str = ""


class TopicPartitions(Struct, kw_only=True):
    topic_id: Uuid = ZERO_UUID
    partitions: list[Int32] = []


@schema(flexible_since=0)
class ShareGroupCurrentMemberAssignmentValue(Struct, kw_only=True):
    member_epoch: Int32 = 0
    previous_member_epoch: Int32 = 0
    state: Int8 = 0
    assigned_partitions: list[TopicPartitions] = []


@schema()
class ShareGroupStatePartitionMetadataKey(Struct, kw_only=True):
    group_id: str = ""


class TopicPartitionsInfo(Struct, kw_only=True):
    topic_id: Uuid = ZERO_UUID
    topic_name: str = ""
    partitions: list[Int32] = []


class TopicInfo(Struct, kw_only=True):
    topic_id: Uuid = ZERO_UUID
    topic_name: str = ""


@schema(flexible_since=0)
class ShareGroupStatePartitionMetadataValue(Struct, kw_only=True):
    initializing_topics: list[TopicPartitionsInfo] = []
    initialized_topics: list[TopicPartitionsInfo] = []
    deleting_topics: list[TopicInfo] = []


Key = (
    ShareGroupMetadataKey
    | ShareGroupMemberMetadataKey
    | ShareGroupTargetAssignmentMetadataKey
    | ShareGroupTargetAssignmentMemberKey
    | ShareGroupCurrentMemberAssignmentKey
    | ShareGroupStatePartitionMetadataKey
)

RECORD_TYPES = (
    RecordType(11, ShareGroupMetadataKey, ShareGroupMetadataValue),
    RecordType(10, ShareGroupMemberMetadataKey, ShareGroupMemberMetadataValue),
    RecordType(12, ShareGroupTargetAssignmentMetadataKey, ShareGroupTargetAssignmentMetadataValue),
    RecordType(13, ShareGroupTargetAssignmentMemberKey, ShareGroupTargetAssignmentMemberValue),
    RecordType(14, ShareGroupCurrentMemberAssignmentKey, ShareGroupCurrentMemberAssignmentValue),
    RecordType(15, ShareGroupStatePartitionMetadataKey, ShareGroupStatePartitionMetadataValue),
)
