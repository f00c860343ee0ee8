"""The members of share groups, with their subscriptions and assignments."""

from __future__ import annotations

from msgspec import field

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


@message(key=77, versions=(1, 1), flexible_since=0)
class ShareGroupDescribeRequest(Request["ShareGroupDescribeResponse"], kw_only=True):
    group_ids: list[GroupId] = []
    include_authorized_operations: bool = False


class TopicPartitions(Struct, kw_only=True):
    topic_id: TopicId = ZERO_UUID
    topic_name: TopicName = ""
    partitions: list[PartitionIndex] = []


class Assignment(Struct, kw_only=True):
    topic_partitions: list[TopicPartitions] = []


class Member(Struct, kw_only=True):
    member_id: MemberId = ""
    rack_id: str | None = None
    member_epoch: Int32 = 0
    client_id: str = ""
    client_host: str = ""
    subscribed_topic_names: list[TopicName] = []
    assignment: Assignment = field(default_factory=Assignment)


class DescribedGroup(Struct, kw_only=True):
    error_code: Int16 = 0
    error_message: str | None = None
    group_id: GroupId = ""
    group_state: str = ""
    group_epoch: Int32 = 0
    assignment_epoch: Int32 = 0
    assignor_name: str = ""
    members: list[Member] = []
    authorized_operations: Int32 = -2147483648


@answers(ShareGroupDescribeRequest)
class ShareGroupDescribeResponse(Response, kw_only=True):
    throttle_time_ms: Int32 = 0
    groups: list[DescribedGroup] = []
