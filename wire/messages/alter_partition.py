"""A leader proposes a new set of in-sync replicas to the controller (KIP-497)."""

from __future__ import annotations

from typing import Annotated

from odradek.wire.declaration import (
    BrokerId,
    Int8,
    Int16,
    Int32,
    Int64,
    PartitionIndex,
    Request,
    Response,
    Since,
    Struct,
    TopicId,
    Until,
    answers,
    message,
)
from odradek.wire.uuids import ZERO_UUID


class BrokerState(Struct, kw_only=True):
    broker_id: BrokerId = 0
    broker_epoch: Int64 = -1


class PartitionData(Struct, kw_only=True):
    partition_index: PartitionIndex = 0
    leader_epoch: Int32 = 0
    new_isr: Annotated[list[BrokerId], Until(2)] = []
    new_isr_with_epochs: Annotated[list[BrokerState], Since(3)] = []
    leader_recovery_state: Int8 = 0
    partition_epoch: Int32 = 0


class TopicData(Struct, kw_only=True):
    topic_id: TopicId = ZERO_UUID
    partitions: list[PartitionData] = []


@message(key=56, versions=(2, 3), flexible_since=0)
class AlterPartitionRequest(Request["AlterPartitionResponse"], kw_only=True):
    broker_id: BrokerId = 0
    broker_epoch: Int64 = -1
    topics: list[TopicData] = []


class ResponsePartitionData(Struct, kw_only=True):
    partition_index: PartitionIndex = 0
    error_code: Int16 = 0
    leader_id: BrokerId = 0
    leader_epoch: Int32 = 0
    isr: list[BrokerId] = []
    leader_recovery_state: Int8 = 0
    partition_epoch: Int32 = 0


class ResponseTopicData(Struct, kw_only=True):
    topic_id: TopicId = ZERO_UUID
    partitions: list[ResponsePartitionData] = []


@answers(AlterPartitionRequest)
class AlterPartitionResponse(Response, kw_only=True):
    throttle_time_ms: Int32 = 0
    error_code: Int16 = 0
    topics: list[ResponseTopicData] = []
