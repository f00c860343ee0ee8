"""Say what became of records that a member of a share group has acquired (KIP-932).

Renewing a lock came in v2 (KIP-1222).
"""

from __future__ import annotations

from typing import Annotated

from odradek.wire.declaration import (
    BrokerId,
    Detail,
    GroupId,
    Int8,
    Int16,
    Int32,
    Int64,
    MemberId,
    PartitionIndex,
    Request,
    Response,
    Since,
    Struct,
    TopicId,
    answers,
    message,
)
from odradek.wire.uuids import ZERO_UUID


class AcknowledgementBatch(Struct, kw_only=True):
    """A range of offsets, with one type for all of them or one for each."""

    first_offset: Int64 = 0
    last_offset: Int64 = 0
    acknowledge_types: list[Int8] = []


class AcknowledgePartition(Struct, kw_only=True):
    partition_index: PartitionIndex = 0
    acknowledgement_batches: Annotated[list[AcknowledgementBatch], Detail()] = []


class AcknowledgeTopic(Struct, kw_only=True):
    topic_id: TopicId = ZERO_UUID
    partitions: list[AcknowledgePartition] = []


@message(key=79, versions=(1, 2), flexible_since=0)
class ShareAcknowledgeRequest(Request["ShareAcknowledgeResponse"], kw_only=True):
    group_id: GroupId | None = None
    member_id: MemberId | None = ""
    share_session_epoch: Int32 = 0
    is_renew_ack: Annotated[bool, Since(2)] = False
    topics: list[AcknowledgeTopic] = []


class LeaderIdAndEpoch(Struct, kw_only=True, frozen=True):  # type: ignore[misc]
    leader_id: Int32 = 0
    leader_epoch: Int32 = 0


class PartitionData(Struct, kw_only=True):
    partition_index: PartitionIndex = 0
    error_code: Int16 = 0
    error_message: str | None = None
    current_leader: LeaderIdAndEpoch = LeaderIdAndEpoch()


class ShareAcknowledgeTopicResponse(Struct, kw_only=True):
    topic_id: TopicId = ZERO_UUID
    partitions: list[PartitionData] = []


class NodeEndpoint(Struct, kw_only=True):
    node_id: BrokerId = 0
    host: str = ""
    port: Int32 = 0
    rack: str | None = None


@answers(ShareAcknowledgeRequest)
class ShareAcknowledgeResponse(Response, kw_only=True):
    throttle_time_ms: Int32 = 0
    error_code: Int16 = 0
    error_message: str | None = None
    acquisition_lock_timeout_ms: Annotated[Int32, Since(2)] = 0
    responses: list[ShareAcknowledgeTopicResponse] = []
    node_endpoints: list[NodeEndpoint] = []
