"""The controller asks a broker where its logs end, to elect the best of several (KIP-966). Kafka has no such API."""

from __future__ import annotations

from typing import Annotated

from odradek.wire.declaration import (
    Detail,
    Int16,
    Int32,
    Int64,
    PartitionIndex,
    Request,
    Response,
    Struct,
    TopicId,
    answers,
    message,
)
from odradek.wire.uuids import ZERO_UUID


class Replica(Struct, kw_only=True):
    topic_id: TopicId = ZERO_UUID
    partition_index: PartitionIndex = 0


@message(key=1000, versions=(0, 0), flexible_since=0)
class ReplicaLogEndsRequest(Request["ReplicaLogEndsResponse"], kw_only=True):
    revision: Int64 = 0  # of the metadata that the broker must have seen before it answers
    replicas: Annotated[list[Replica], Detail()] = []


class ReplicaLogEnd(Struct, kw_only=True):
    error_code: Int16 = 0
    last_epoch: Int32 = -1  # of the last batch
    end_offset: Int64 = -1


@answers(ReplicaLogEndsRequest)
class ReplicaLogEndsResponse(Response, kw_only=True):
    error_code: Int16 = 0
    broker_epoch: Int64 = -1
    ends: list[ReplicaLogEnd] = []  # in the order of the request
