"""The versions that Kafka 3.9 serves and Kafka 4 dropped (KIP-896), as far as `wire` has no declaration of them.

Odradek serves none of these. Each is an API of its own here, with the key and the name of its successor.
"""

from __future__ import annotations

from typing import Annotated

from odradek.wire.declaration import Int16, Int32, Int64, Records, Request, Response, Since, Struct, answers, message
from odradek.wire.messages.alter_replica_log_dirs import AlterReplicaLogDir, AlterReplicaLogDirTopicResult
from odradek.wire.messages.fetch import FetchTopic
from odradek.wire.messages.offset_commit import OffsetCommitRequestTopic, OffsetCommitResponseTopic
from odradek.wire.messages.offset_fetch import OffsetFetchRequestTopic, OffsetFetchResponseTopic
from odradek.wire.messages.produce import TopicProduceData
from odradek.wire.messages.write_txn_markers import WritableTxnMarker, WritableTxnMarkerResult


@message(key=0, versions=(0, 2))
class ProduceRequest(Request["ProduceResponse"], kw_only=True):
    acks: Int16 = -1
    timeout_ms: Int32 = 30_000
    topic_data: list[TopicProduceData]


class ProducedPartition(Struct, kw_only=True):
    index: Int32
    error_code: Int16
    base_offset: Int64
    log_append_time_ms: Annotated[Int64, Since(2)] = -1


class ProducedTopic(Struct, kw_only=True):
    name: str
    partitions: list[ProducedPartition]


@answers(ProduceRequest)
class ProduceResponse(Response, kw_only=True):
    topics: list[ProducedTopic]
    throttle_time_ms: Annotated[Int32, Since(1)] = 0


@message(key=1, versions=(0, 3))
class FetchRequest(Request["FetchResponse"], kw_only=True):
    replica_id: Int32 = -1
    max_wait_ms: Int32 = 0
    min_bytes: Int32 = 0
    max_bytes: Annotated[Int32, Since(3)] = 2**31 - 1
    topics: list[FetchTopic]


class FetchedPartition(Struct, kw_only=True):
    partition_index: Int32
    error_code: Int16
    high_watermark: Int64
    records: Records | None


class FetchedTopic(Struct, kw_only=True):
    name: str
    partitions: list[FetchedPartition]


@answers(FetchRequest)
class FetchResponse(Response, kw_only=True):
    throttle_time_ms: Annotated[Int32, Since(1)] = 0
    topics: list[FetchedTopic]


class OffsetQuery(Struct, kw_only=True):
    partition_index: Int32
    timestamp: Int64
    max_num_offsets: Int32


class OffsetQueryTopic(Struct, kw_only=True):
    name: str
    partitions: list[OffsetQuery]


@message(key=2, versions=(0, 0))
class ListOffsetsRequest(Request["ListOffsetsResponse"], kw_only=True):
    replica_id: Int32 = -1
    topics: list[OffsetQueryTopic]


class OffsetList(Struct, kw_only=True):
    partition_index: Int32
    error_code: Int16
    offsets: list[Int64]


class OffsetListTopic(Struct, kw_only=True):
    name: str
    partitions: list[OffsetList]


@answers(ListOffsetsRequest)
class ListOffsetsResponse(Response, kw_only=True):
    topics: list[OffsetListTopic]


@message(key=8, versions=(0, 0))
class OffsetCommitRequest(Request["OffsetCommitResponse"], kw_only=True):
    group_id: str
    topics: list[OffsetCommitRequestTopic]


@answers(OffsetCommitRequest)
class OffsetCommitResponse(Response, kw_only=True):
    topics: list[OffsetCommitResponseTopic]


@message(key=9, versions=(0, 0))
class OffsetFetchRequest(Request["OffsetFetchResponse"], kw_only=True):
    group_id: str
    topics: list[OffsetFetchRequestTopic]


@answers(OffsetFetchRequest)
class OffsetFetchResponse(Response, kw_only=True):
    topics: list[OffsetFetchResponseTopic]


class EpochQuery(Struct, kw_only=True):
    partition: Int32
    leader_epoch: Int32


class EpochQueryTopic(Struct, kw_only=True):
    name: str
    partitions: list[EpochQuery]


@message(key=23, versions=(0, 1))
class OffsetForLeaderEpochRequest(Request["OffsetForLeaderEpochResponse"], kw_only=True):
    topics: list[EpochQueryTopic]


class EpochEnd(Struct, kw_only=True):
    error_code: Int16
    partition: Int32
    leader_epoch: Annotated[Int32, Since(1)] = -1
    end_offset: Int64


class EpochEndTopic(Struct, kw_only=True):
    name: str
    partitions: list[EpochEnd]


@answers(OffsetForLeaderEpochRequest)
class OffsetForLeaderEpochResponse(Response, kw_only=True):
    topics: list[EpochEndTopic]


@message(key=27, versions=(0, 0))
class WriteTxnMarkersRequest(Request["WriteTxnMarkersResponse"], kw_only=True):
    markers: list[WritableTxnMarker]


@answers(WriteTxnMarkersRequest)
class WriteTxnMarkersResponse(Response, kw_only=True):
    markers: list[WritableTxnMarkerResult]


@message(key=34, versions=(0, 0))
class AlterReplicaLogDirsRequest(Request["AlterReplicaLogDirsResponse"], kw_only=True):
    dirs: list[AlterReplicaLogDir]


@answers(AlterReplicaLogDirsRequest)
class AlterReplicaLogDirsResponse(Response, kw_only=True):
    throttle_time_ms: Int32
    results: list[AlterReplicaLogDirTopicResult]


RETIRED = {shape.api.name: shape.api for shape in Request.__subclasses__() if shape.__module__ == __name__}
