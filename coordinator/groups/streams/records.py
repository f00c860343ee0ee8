"""A streams group as `__consumer_offsets` stores it: like a consumer group, but with tasks and a topology."""

from typing import Annotated

from odradek.coordinator.groups.records import RecordType
from odradek.wire.declaration import Int8, Int32, Int64, Struct, Tag, schema
from odradek.wire.messages.streams_group_heartbeat import Endpoint, KeyValue, Subtopology, TaskIds


@schema()
class StreamsGroupMetadataKey(Struct, kw_only=True):
    group_id: str = ""


@schema(flexible_since=0)
class StreamsGroupMetadataValue(Struct, kw_only=True):
    epoch: Int32 = 0
    metadata_hash: Int64 = 0  # of the topology's topics
    validated_topology_epoch: Annotated[Int32, Tag(0)] = -1  # -1 while the topics do not fit the topology
    last_assignment_configs: Annotated[list[KeyValue] | None, Tag(1)] = []
    # What Kafka's plug-in holds. Our descriptions are soft state, so these stay -1.
    stored_description_topology_epoch: Annotated[Int32, Tag(2)] = -1
    failed_description_topology_epoch: Annotated[Int32, Tag(3)] = -1


@schema()
class StreamsGroupMemberMetadataKey(Struct, kw_only=True):
    group_id: str = ""
    member_id: str = ""


@schema(flexible_since=0)
class StreamsGroupMemberMetadataValue(Struct, kw_only=True):
    instance_id: str | None = ""
    rack_id: str | None = ""
    client_id: str = ""
    client_host: str = ""
    rebalance_timeout_ms: Int32 = -1
    topology_epoch: Int32 = 0
    process_id: str = ""
    user_endpoint: Endpoint | None = None
    client_tags: list[KeyValue] = []


@schema()
class StreamsGroupTargetAssignmentMetadataKey(Struct, kw_only=True):
    group_id: str = ""


@schema(flexible_since=0)
class StreamsGroupTargetAssignmentMetadataValue(Struct, kw_only=True):
    assignment_epoch: Int32 = 0
    assignment_timestamp: Annotated[Int64, Tag(0)] = 0


@schema()
class StreamsGroupTargetAssignmentMemberKey(Struct, kw_only=True):
    group_id: str = ""
    member_id: str = ""


@schema(flexible_since=0)
class StreamsGroupTargetAssignmentMemberValue(Struct, kw_only=True):
    active_tasks: list[TaskIds] = []
    standby_tasks: list[TaskIds] = []
    warmup_tasks: list[TaskIds] = []


@schema()
class StreamsGroupCurrentMemberAssignmentKey(Struct, kw_only=True):
    group_id: str = ""
    member_id: str = ""


class AssignedTaskIds(Struct, kw_only=True):
    subtopology_id: str = ""
    partitions: list[Int32] = []
    assignment_epochs: Annotated[list[Int32] | None, Tag(0)] = []  # at which each active task was assigned


@schema(flexible_since=0)
class StreamsGroupCurrentMemberAssignmentValue(Struct, kw_only=True):
    member_epoch: Int32 = 0
    previous_member_epoch: Int32 = 0
    state: Int8 = 0
    active_tasks: list[AssignedTaskIds] = []
    standby_tasks: list[AssignedTaskIds] = []
    warmup_tasks: list[AssignedTaskIds] = []
    active_tasks_pending_revocation: list[AssignedTaskIds] = []
    standby_tasks_pending_revocation: list[AssignedTaskIds] = []
    warmup_tasks_pending_revocation: list[AssignedTaskIds] = []


@schema()
class StreamsGroupTopologyKey(Struct, kw_only=True):
    group_id: str = ""


@schema(flexible_since=0)
class StreamsGroupTopologyValue(Struct, kw_only=True):
    epoch: Int32 = 0
    subtopologies: list[Subtopology] = []


Key = (
    StreamsGroupMetadataKey
    | StreamsGroupMemberMetadataKey
    | StreamsGroupTargetAssignmentMetadataKey
    | StreamsGroupTargetAssignmentMemberKey
    | StreamsGroupCurrentMemberAssignmentKey
    | StreamsGroupTopologyKey
)

RECORD_TYPES = (
    RecordType(17, StreamsGroupMetadataKey, StreamsGroupMetadataValue),
    RecordType(19, StreamsGroupMemberMetadataKey, StreamsGroupMemberMetadataValue),
    RecordType(20, StreamsGroupTargetAssignmentMetadataKey, StreamsGroupTargetAssignmentMetadataValue),
    RecordType(21, StreamsGroupTargetAssignmentMemberKey, StreamsGroupTargetAssignmentMemberValue),
    RecordType(22, StreamsGroupCurrentMemberAssignmentKey, StreamsGroupCurrentMemberAssignmentValue),
    RecordType(23, StreamsGroupTopologyKey, StreamsGroupTopologyValue),
)
