"""Acquire records for a member of a share group, and acknowledge those of its last fetch (KIP-932).

The acquire mode (KIP-1206) and renewing a lock (KIP-1222) came in v2.
"""

from __future__ import annotations

from typing import Annotated

from odradek.wire.declaration import (
    Detail,
    GroupId,
    Int8,
    Int16,
    Int32,
    Int64,
    MemberId,
    PartitionIndex,
    Records,
    Request,
    Response,
    Since,
    Struct,
    TopicId,
    answers,
    message,
)
from odradek.wire.messages.share_acknowledge import AcknowledgementBatch, LeaderIdAndEpoch, NodeEndpoint
from odradek.wire.uuids import ZERO_UUID


class FetchPartition(Struct, kw_only=True):
    partition_index: PartitionIndex = 0
    acknowledgement_batches: Annotated[list[AcknowledgementBatch], Detail()] = []


class FetchTopic(Struct, kw_only=True):
    topic_id: TopicId = ZERO_UUID
    partitions: list[FetchPartition] = []


class ForgottenTopic(Struct, kw_only=True):
    topic_id: TopicId = ZERO_UUID
    partitions: list[PartitionIndex] = []


@message(key=78, versions=(1, 2), flexible_since=0)
class ShareFetchRequest(Request["ShareFetchResponse"], kw_only=True):
    group_id: GroupId | None = None
    member_id: MemberId | None = ""
    share_session_epoch: Int32 = 0
    max_wait_ms: Int32 = 0
    min_bytes: Int32 = 0
    max_bytes: Int32 = 2**31 - 1
    max_records: Int32 = 0
    batch_size: Int32 = 0
    share_acquire_mode: Annotated[Int8, Since(2)] = 0
    is_renew_ack: Annotated[bool, Since(2)] = False
    topics: list[FetchTopic] = []
    forgotten_topics_data: Annotated[list[ForgottenTopic], Detail()] = []


class AcquiredRecords(Struct, kw_only=True):
    first_offset: Int64 = 0
    last_offset: Int64 = 0
    delivery_count: Int16 = 0


class PartitionData(Struct, kw_only=True):
    partition_index: PartitionIndex = 0
    error_code: Int16 = 0
    error_message: str | None = None
    acknowledge_error_code: Int16 = 0
    acknowledge_error_message: str | None = None
    current_leader: LeaderIdAndEpoch = LeaderIdAndEpoch()
    records: Records = b""
    acquired_records: list[AcquiredRecords] = []


class ShareFetchableTopicResponse(Struct, kw_only=True):
    topic_id: TopicId = ZERO_UUID
    partitions: list[PartitionData] = []


@answers(ShareFetchRequest)
class ShareFetchResponse(Response, kw_only=True):
    throttle_time_ms: Int32 = 0
    error_code: Int16 = 0
    error_message: str | None = None
    acquisition_lock_timeout_ms: Int32 = 0
    responses: list[ShareFetchableTopicResponse] = []
    node_endpoints: list[NodeEndpoint] = []
