"""The state, members and assignments of groups that use the protocol of KIP-848."""

from __future__ import annotations

from typing import Annotated

from msgspec import field

from odradek.wire.declaration import (
    GroupId,
    GroupInstanceId,
    Int8,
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


@message(key=69, versions=(0, 1), flexible_since=0)
class ConsumerGroupDescribeRequest(Request["ConsumerGroupDescribeResponse"], kw_only=True):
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
    instance_id: GroupInstanceId | None = None
    rack_id: str | None = None
    member_epoch: Int32 = 0
    client_id: str = ""
    client_host: str = ""
    subscribed_topic_names: list[TopicName] = []
    subscribed_topic_regex: str | None = None
    assignment: Assignment = field(default_factory=Assignment)
    target_assignment: Assignment = field(default_factory=Assignment)
    member_type: Annotated[Int8, Since(1)] = -1


class DescribedGroup(Struct, kw_only=True):
    error_code: Int16 = 0
    error_message: str | None = None
    group_id: GroupId = ""
    group_state: str = ""
    group_epoch: Int32 = 0
    assignment_epoch: Int32 = 0
    assignor_name: str = ""
    members: list[Member] = []
    authorized_operations: Int32 = -(2**31)


@answers(ConsumerGroupDescribeRequest)
class ConsumerGroupDescribeResponse(Response, kw_only=True):
    throttle_time_ms: Int32 = 0
    groups: list[DescribedGroup] = []
