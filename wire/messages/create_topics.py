"""Create topics, from a partition count and replication factor or from an explicit placement."""

from __future__ import annotations

from typing import Annotated

from odradek.wire.declaration import (
    Int8,
    Int16,
    Int32,
    Request,
    Response,
    Since,
    Struct,
    Tag,
    Uuid,
    answers,
    message,
)
from odradek.wire.uuids import ZERO_UUID


class CreatableReplicaAssignment(Struct, kw_only=True):
    partition_index: Int32 = 0
    broker_ids: list[Int32] = []


class CreatableTopicConfig(Struct, kw_only=True):
    name: str = ""
    value: str | None = ""


class CreatableTopic(Struct, kw_only=True):
    name: str = ""
    num_partitions: Int32 = 0
    replication_factor: Int16 = 0
    assignments: list[CreatableReplicaAssignment] = []
    configs: list[CreatableTopicConfig] = []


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
    name: str = ""
    topic_id: Annotated[Uuid, Since(7)] = ZERO_UUID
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
