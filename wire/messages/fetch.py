"""Read record batches, as a consumer or as a follower, waiting for them if need be.

Sessions came in v7 (KIP-227), leader epochs in v9 (KIP-320), reading from a follower in v11 (KIP-392) and topic ids
in v13.
"""

from __future__ import annotations

from typing import Annotated

from odradek.wire.declaration import (
    BrokerId,
    Detail,
    Int8,
    Int16,
    Int32,
    Int64,
    PartitionIndex,
    ProducerId,
    Records,
    Request,
    Response,
    Since,
    Struct,
    Tag,
    TopicId,
    TopicName,
    Until,
    Uuid,
    answers,
    message,
)
from odradek.wire.uuids import ZERO_UUID

# What a follower may say of the high watermark that it knows (KIP-1166).
UNKNOWN_HIGH_WATERMARK = -1
UNSTATED_HIGH_WATERMARK = 2**63 - 1


class ReplicaState(Struct, kw_only=True, frozen=True):  # type: ignore[misc]
    replica_id: BrokerId = -1
    replica_epoch: Int64 = -1


class FetchPartition(Struct, kw_only=True):
    partition: PartitionIndex = 0
    current_leader_epoch: Annotated[Int32, Since(9)] = -1
    fetch_offset: Int64 = 0
    last_fetched_epoch: Annotated[Int32, Since(12)] = -1
    log_start_offset: Annotated[Int64, Since(5)] = -1
    partition_max_bytes: Int32 = 0
    replica_directory_id: Annotated[Uuid, Since(17), Tag(0)] = ZERO_UUID
    high_watermark: Annotated[Int64, Since(18), Tag(1)] = UNSTATED_HIGH_WATERMARK


class FetchTopic(Struct, kw_only=True):
    topic: Annotated[TopicName, Until(12)] = ""
    topic_id: Annotated[TopicId, Since(13)] = ZERO_UUID
    partitions: list[FetchPartition] = []


class ForgottenTopic(Struct, kw_only=True):
    topic: Annotated[TopicName, Until(12)] = ""
    topic_id: Annotated[TopicId, Since(13)] = ZERO_UUID
    partitions: list[PartitionIndex] = []


@message(key=1, versions=(4, 18), flexible_since=12)
class FetchRequest(Request["FetchResponse"], kw_only=True):
    cluster_id: Annotated[str | None, Since(12), Tag(0)] = None
    replica_id: Annotated[BrokerId, Until(14)] = -1
    replica_state: Annotated[ReplicaState, Since(15), Tag(1)] = ReplicaState()
    max_wait_ms: Int32 = 0
    min_bytes: Int32 = 0
    max_bytes: Int32 = 2**31 - 1
    isolation_level: Int8 = 0
    session_id: Annotated[Int32, Since(7)] = 0
    session_epoch: Annotated[Int32, Since(7)] = -1
    topics: list[FetchTopic] = []
    forgotten_topics_data: Annotated[list[ForgottenTopic], Since(7), Detail()] = []
    rack_id: Annotated[str, Since(11)] = ""


class EpochEndOffset(Struct, kw_only=True, frozen=True):  # type: ignore[misc]
    epoch: Int32 = -1
    end_offset: Int64 = -1


class LeaderIdAndEpoch(Struct, kw_only=True, frozen=True):  # type: ignore[misc]
    leader_id: BrokerId = -1
    leader_epoch: Int32 = -1


class SnapshotId(Struct, kw_only=True, frozen=True):  # type: ignore[misc]
    end_offset: Int64 = -1
    epoch: Int32 = -1


class AbortedTransaction(Struct, kw_only=True):
    producer_id: ProducerId = 0
    first_offset: Int64 = 0


class PartitionData(Struct, kw_only=True):
    partition_index: PartitionIndex = 0
    error_code: Int16 = 0
    high_watermark: Int64 = 0
    last_stable_offset: Int64 = -1
    log_start_offset: Annotated[Int64, Since(5)] = -1
    diverging_epoch: Annotated[EpochEndOffset, Since(12), Tag(0)] = EpochEndOffset()
    current_leader: Annotated[LeaderIdAndEpoch, Since(12), Tag(1)] = LeaderIdAndEpoch()
    snapshot_id: Annotated[SnapshotId, Since(12), Tag(2)] = SnapshotId()
    aborted_transactions: list[AbortedTransaction] | None = []
    preferred_read_replica: Annotated[BrokerId, Since(11)] = -1
    records: Records | None = None


class FetchableTopicResponse(Struct, kw_only=True):
    topic: Annotated[TopicName, Until(12)] = ""
    topic_id: Annotated[TopicId, Since(13)] = ZERO_UUID
    partitions: list[PartitionData] = []


class NodeEndpoint(Struct, kw_only=True):
    node_id: BrokerId = 0
    host: str = ""
    port: Int32 = 0
    rack: str | None = None


@answers(FetchRequest)
class FetchResponse(Response, kw_only=True):
    throttle_time_ms: Int32 = 0
    error_code: Annotated[Int16, Since(7)] = 0
    session_id: Annotated[Int32, Since(7)] = 0
    responses: list[FetchableTopicResponse] = []
    node_endpoints: Annotated[list[NodeEndpoint], Since(16), Tag(0)] = []
