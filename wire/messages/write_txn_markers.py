"""A transaction coordinator has leaders write its decision into their partitions."""

from __future__ import annotations

from typing import Annotated

from odradek.wire.declaration import (
    Int8,
    Int16,
    Int32,
    PartitionIndex,
    ProducerId,
    Request,
    Response,
    Since,
    Struct,
    TopicName,
    answers,
    message,
)


class WritableTxnMarkerTopic(Struct, kw_only=True):
    name: TopicName = ""
    partition_indexes: list[PartitionIndex] = []


class WritableTxnMarker(Struct, kw_only=True):
    producer_id: ProducerId = 0
    producer_epoch: Int16 = 0
    transaction_result: bool = False
    topics: list[WritableTxnMarkerTopic] = []
    coordinator_epoch: Int32 = 0
    transaction_version: Annotated[Int8, Since(2)] = 0


@message(key=27, versions=(1, 2), flexible_since=1)
class WriteTxnMarkersRequest(Request["WriteTxnMarkersResponse"], kw_only=True):
    markers: list[WritableTxnMarker] = []


class WritableTxnMarkerPartitionResult(Struct, kw_only=True):
    partition_index: PartitionIndex = 0
    error_code: Int16 = 0


class WritableTxnMarkerTopicResult(Struct, kw_only=True):
    name: TopicName = ""
    partitions: list[WritableTxnMarkerPartitionResult] = []


class WritableTxnMarkerResult(Struct, kw_only=True):
    producer_id: ProducerId = 0
    topics: list[WritableTxnMarkerTopicResult] = []


@answers(WriteTxnMarkersRequest)
class WriteTxnMarkersResponse(Response, kw_only=True):
    markers: list[WritableTxnMarkerResult] = []
