"""Create topics, from a partition count and replication factor or from an explicit placement."""

from __future__ import annotations

from typing import Annotated

from odradek.wire.declaration import (
    BrokerId,
    Detail,
    Int8,
    Int16,
    Int32,
    PartitionIndex,
    Request,
    Response,
    Since,
    Struct,
    Tag,
    TopicId,
    TopicName,
    answers,
    message,
)
from odradek.wire.uuids import ZERO_UUID


class CreatableReplicaAssignment(Struct, kw_only=True):
    partition_index: PartitionIndex = 0
    broker_ids: list[BrokerId] = []


class CreatableTopicConfig(Struct, kw_only=True):
    name: str = ""
    value: str | None = ""


class CreatableTopic(Struct, kw_only=True):
    name: TopicName = ""
    num_partitions: Int32 = 0
    replication_factor: Int16 = 0
    assignments: Annotated[list[CreatableReplicaAssignment], Detail()] = []
    configs: Annotated[list[CreatableTopicConfig], Detail()] = []


@message(key=19, versions=(0, 7), flexible_since=5)
class CreateTopicsRequest(Request["CreateTopicsResponse"], kw_only=True):
    topics: list[CreatableTopic] = []
    timeout_ms: Int32 = 60000
    validate_only: Annotated[bool, Since(1)] = False


class CreatableTopicConfigs(Struct, kw_only=True):
    name: str = ""
    value: str | None = ""
    read_only: bool = False
    config_source: Int8 = -1
    is_sensitive: bool = False


class CreatableTopicResult(Struct, kw_only=True):
    name: TopicName = ""
    topic_id: Annotated[TopicId, Since(7)] = ZERO_UUID
    error_code: Int16 = 0
    error_message: Annotated[str | None, Since(1)] = ""
    topic_config_error_code: Annotated[Int16, Since(5), Tag(0)] = 0
    num_partitions: Annotated[Int32, Since(5)] = -1
    replication_factor: Annotated[Int16, Since(5)] = -1
    configs: Annotated[list[CreatableTopicConfigs] | None, Since(5)] = []


@answers(CreateTopicsRequest)
class CreateTopicsResponse(Response, kw_only=True):
    throttle_time_ms: Annotated[Int32, Since(2)] = 0
    topics: list[CreatableTopicResult] = []
