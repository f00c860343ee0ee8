"""Join, stay in or leave a share group (KIP-932).

A null field means that nothing has changed since the last heartbeat.
"""

from __future__ import annotations

from odradek.wire.declaration import (
    GroupId,
    Int16,
    Int32,
    MemberId,
    PartitionIndex,
    Request,
    Response,
    Struct,
    TopicId,
    TopicName,
    answers,
    message,
)
from odradek.wire.uuids import ZERO_UUID


@message(key=76, versions=(1, 1), flexible_since=0)
class ShareGroupHeartbeatRequest(Request["ShareGroupHeartbeatResponse"], kw_only=True):
    group_id: GroupId = ""
    member_id: MemberId = ""
    member_epoch: Int32 = 0
    rack_id: str | None = None
    subscribed_topic_names: list[TopicName] | None = None


class TopicPartitions(Struct, kw_only=True):
    topic_id: TopicId = ZERO_UUID
    partitions: list[PartitionIndex] = []


class Assignment(Struct, kw_only=True):
    topic_partitions: list[TopicPartitions] = []


@answers(ShareGroupHeartbeatRequest)
class ShareGroupHeartbeatResponse(Response, kw_only=True):
    throttle_time_ms: Int32 = 0
    error_code: Int16 = 0
    error_message: str | None = None
    member_id: MemberId | None = None
    member_epoch: Int32 = 0
    heartbeat_interval_ms: Int32 = 0
    assignment: Assignment | None = None
