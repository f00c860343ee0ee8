"""Join, stay in or leave a group whose assignment the broker computes (KIP-848).

A null field means that nothing has changed since the last heartbeat.
"""

from __future__ import annotations

from typing import Annotated

from odradek.wire.declaration import (
    GroupId,
    GroupInstanceId,
    Int16,
    Int32,
    MemberId,
    PartitionIndex,
    Request,
    Response,
    Since,
    Struct,
    TopicId,
    TopicName,
    answers,
    message,
)
from odradek.wire.uuids import ZERO_UUID


class TopicPartitions(Struct, kw_only=True):
    topic_id: TopicId = ZERO_UUID
    partitions: list[PartitionIndex] = []


@message(key=68, versions=(0, 1), flexible_since=0)
class ConsumerGroupHeartbeatRequest(Request["ConsumerGroupHeartbeatResponse"], kw_only=True):
    group_id: GroupId = ""
    member_id: MemberId = ""
    member_epoch: Int32 = 0
    instance_id: GroupInstanceId | None = None
    rack_id: str | None = None
    rebalance_timeout_ms: Int32 = -1
    subscribed_topic_names: list[TopicName] | None = None
    subscribed_topic_regex: Annotated[str | None, Since(1)] = None
    server_assignor: str | None = None
    topic_partitions: list[TopicPartitions] | None = None


class Assignment(Struct, kw_only=True):
    topic_partitions: list[TopicPartitions] = []


@answers(ConsumerGroupHeartbeatRequest)
class ConsumerGroupHeartbeatResponse(Response, kw_only=True):
    throttle_time_ms: Int32 = 0
    error_code: Int16 = 0
    error_message: str | None = None
    member_id: MemberId | None = None
    member_epoch: Int32 = 0
    heartbeat_interval_ms: Int32 = 0
    assignment: Assignment | None = None
