"""A consumer group as `__consumer_offsets` stores it: in small records, so that a member's step writes little."""

from typing import Annotated

from msgspec import field

from odradek.coordinator.groups.records import RecordType
from odradek.wire.declaration import Int8, Int32, Int64, Struct, Tag, Uuid, schema
from odradek.wire.uuids import ZERO_UUID


@schema()
class ConsumerGroupMetadataKey(Struct, kw_only=True):
    group_id: str = ""


@schema(flexible_since=0)
class ConsumerGroupMetadataValue(Struct, kw_only=True):
    epoch: Int32 = 0
    metadata_hash: Annotated[Int64, Tag(0)] = 0  # of the subscribed topics


@schema()
class ConsumerGroupMemberMetadataKey(Struct, kw_only=True):
    group_id: str = ""
    member_id: str = ""


class ClassicProtocol(Struct, kw_only=True):
    name: str = ""
    metadata: bytes = b""


class ClassicMemberMetadata(Struct, kw_only=True):
    session_timeout_ms: Int32 = 0
    supported_protocols: list[ClassicProtocol] = []


@schema(flexible_since=0)
class ConsumerGroupMemberMetadataValue(Struct, kw_only=True):
    instance_id: str | None = ""
    rack_id: str | None = ""
    client_id: str = ""
    client_host: str = ""
    subscribed_topic_names: list[str] = []
    subscribed_topic_regex: str | None = ""
    rebalance_timeout_ms: Int32 = -1
    server_assignor: str | None = ""
    # None is not the default, so a member of the new protocol has to spell it out.
    classic_member_metadata: Annotated[ClassicMemberMetadata | None, Tag(0)] = field(
        default_factory=ClassicMemberMetadata
    )


@schema()
class ConsumerGroupTargetAssignmentMetadataKey(Struct, kw_only=True):
    group_id: str = ""


@schema(flexible_since=0)
class ConsumerGroupTargetAssignmentMetadataValue(Struct, kw_only=True):
    assignment_epoch: Int32 = 0
    assignment_timestamp: Annotated[Int64, Tag(0)] = 0


@schema()
class ConsumerGroupTargetAssignmentMemberKey(Struct, kw_only=True):
    group_id: str = ""
    member_id: str = ""


class TopicPartition(Struct, kw_only=True):
    topic_id: Uuid = ZERO_UUID
    partitions: list[Int32] = []


@schema(flexible_since=0)
class ConsumerGroupTargetAssignmentMemberValue(Struct, kw_only=True):
    topic_partitions: list[TopicPartition] = []


@schema()
class ConsumerGroupCurrentMemberAssignmentKey(Struct, kw_only=True):
    group_id: str = ""
    member_id: str = ""


class TopicPartitions(Struct, kw_only=True):
    topic_id: Uuid = ZERO_UUID
    partitions: list[Int32] = []
    assignment_epochs: Annotated[list[Int32] | None, Tag(0)] = []  # at which each was assigned (KIP-1251)


@schema(flexible_since=0)
class ConsumerGroupCurrentMemberAssignmentValue(Struct, kw_only=True):
    member_epoch: Int32 = 0
    previous_member_epoch: Int32 = 0
    state: Int8 = 0
    assigned_partitions: list[TopicPartitions] = []
    partitions_pending_revocation: list[TopicPartitions] = []


@schema()
class ConsumerGroupRegularExpressionKey(Struct, kw_only=True):
    group_id: str = ""
    regular_expression: str = ""


@schema(flexible_since=0)
class ConsumerGroupRegularExpressionValue(Struct, kw_only=True):
    topics: list[str] = []
    version: Int64 = 0  # of the cluster's metadata
    timestamp: Int64 = 0


Key = (
    ConsumerGroupMetadataKey
    | ConsumerGroupMemberMetadataKey
    | ConsumerGroupTargetAssignmentMetadataKey
    | ConsumerGroupTargetAssignmentMemberKey
    | ConsumerGroupCurrentMemberAssignmentKey
    | ConsumerGroupRegularExpressionKey
)

RECORD_TYPES = (
    RecordType(3, ConsumerGroupMetadataKey, ConsumerGroupMetadataValue),
    RecordType(5, ConsumerGroupMemberMetadataKey, ConsumerGroupMemberMetadataValue),
    RecordType(6, ConsumerGroupTargetAssignmentMetadataKey, ConsumerGroupTargetAssignmentMetadataValue),
    RecordType(7, ConsumerGroupTargetAssignmentMemberKey, ConsumerGroupTargetAssignmentMemberValue),
    RecordType(8, ConsumerGroupCurrentMemberAssignmentKey, ConsumerGroupCurrentMemberAssignmentValue),
    RecordType(16, ConsumerGroupRegularExpressionKey, ConsumerGroupRegularExpressionValue),
)
