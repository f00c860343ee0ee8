"""Share groups as their coordinator sees them: members, offsets, and the state that the share coordinator keeps."""

from __future__ import annotations

import secrets
from typing import Any

from odradek.conformance.created_resources import Topic, Undo
from odradek.conformance.drivers.coordinators import find
from odradek.conformance.drivers.groups import Group
from odradek.conformance.drivers.partitions import Partition
from odradek.conformance.verdicts import NotSupported
from odradek.wire.errors import ErrorCode
from odradek.wire.messages import alter_share_group_offsets as alters
from odradek.wire.messages import delete_share_group_offsets as forgets
from odradek.wire.messages import delete_share_group_state as deletes
from odradek.wire.messages import describe_share_group_offsets as describes
from odradek.wire.messages import initialize_share_group_state as initializes
from odradek.wire.messages import read_share_group_state as reads
from odradek.wire.messages import read_share_group_state_summary as summaries
from odradek.wire.messages import write_share_group_state as writes
from odradek.wire.messages.share_group_describe import DescribedGroup, ShareGroupDescribeRequest
from odradek.wire.messages.share_group_heartbeat import ShareGroupHeartbeatRequest, ShareGroupHeartbeatResponse
from odradek.wire.uuids import uuid_text

SHARE_KEY = 2
AVAILABLE, ACKNOWLEDGED, ARCHIVED = 0, 2, 4
_LEAVE = -1


def _require_share_groups(error_code: int) -> None:
    if error_code == ErrorCode.UNSUPPORTED_VERSION:
        raise NotSupported("the target advertises share groups but has them switched off")


class ShareMember:
    def __init__(self, group: Group, *topics: Topic) -> None:
        self.group = group
        self.id = uuid_text(secrets.token_bytes(16))
        self.epoch = 0
        self.assigned: list[tuple[bytes, int]] = []
        self._t = group.t
        self._names = [topic.name for topic in topics]
        leaving = ShareGroupHeartbeatRequest(group_id=group.name, member_id=self.id, member_epoch=_LEAVE)
        self._t.created.undo.append(Undo(leaving, group.broker))

    async def heartbeat(self, **fields: Any) -> ShareGroupHeartbeatResponse:
        usual: dict[str, Any] = {"group_id": self.group.name, "member_id": self.id, "member_epoch": self.epoch}
        response = await self.group.ask(ShareGroupHeartbeatRequest(**usual | fields))
        _require_share_groups(response.error_code)
        if response.error_code == ErrorCode.NONE:
            self.epoch = response.member_epoch
            if response.assignment is not None:
                topics = response.assignment.topic_partitions
                self.assigned = sorted((topic.topic_id, index) for topic in topics for index in topic.partitions)
        return response

    async def join(self, **fields: Any) -> ShareGroupHeartbeatResponse:
        return await self.heartbeat(**{"member_epoch": 0, "subscribed_topic_names": self._names} | fields)

    async def leave(self) -> ShareGroupHeartbeatResponse:
        return await self.heartbeat(member_epoch=_LEAVE)

    async def until_assigned(self, count: int) -> None:
        async def assigned() -> int:
            self._t.expect(await self.heartbeat())
            return len(self.assigned)

        await self._t.becomes("partitions assigned", assigned, count)


async def settled_member(group: Group, topic: Topic, **joining: Any) -> ShareMember:
    """The group's first member, which has all of the topic."""
    member = ShareMember(group, topic)
    group.t.given(await member.join(**joining), "join a share group")
    await member.until_assigned(len(topic.partitions))
    return member


async def describe_share_group(group: Group, **fields: Any) -> DescribedGroup:
    described = group.t.only((await group.ask(ShareGroupDescribeRequest(group_ids=[group.name], **fields))).groups)
    _require_share_groups(described.error_code)
    return described


async def share_offsets(group: Group, partition: Partition | None) -> describes.DescribeShareGroupOffsetsResponseGroup:
    """Describe the group's offsets in one partition, or in all."""
    asked = describes.DescribeShareGroupOffsetsRequestGroup(group_id=group.name, topics=None)
    if partition is not None:
        topic = describes.DescribeShareGroupOffsetsRequestTopic(topic_name=partition.name, partitions=[partition.index])
        asked.topics = [topic]
    described = group.t.only((await group.ask(describes.DescribeShareGroupOffsetsRequest(groups=[asked]))).groups)
    _require_share_groups(described.error_code)
    return described


async def share_offset(group: Group, partition: Partition) -> describes.DescribeShareGroupOffsetsResponsePartition:
    t = group.t
    return t.only(t.only(t.expect(await share_offsets(group, partition)).topics).partitions)


async def send_alter(group: Group, partition: Partition, offset: int) -> alters.AlterShareGroupOffsetsResponse:
    entry = alters.AlterShareGroupOffsetsRequestPartition(partition_index=partition.index, start_offset=offset)
    topic = alters.AlterShareGroupOffsetsRequestTopic(topic_name=partition.name, partitions=[entry])
    response = await group.ask(alters.AlterShareGroupOffsetsRequest(group_id=group.name, topics=[topic]))
    _require_share_groups(response.error_code)
    return response


async def alter(group: Group, partition: Partition, offset: int) -> alters.AlterShareGroupOffsetsResponsePartition:
    t = group.t
    return t.only(t.only(t.expect(await send_alter(group, partition, offset)).responses).partitions)


async def start_at(group: Group, partition: Partition, offset: int) -> None:
    """Give the group a start offset. Kafka lists it among the group's only after it has answered."""

    async def topics() -> list[str]:
        return [topic.topic_name for topic in (await share_offsets(group, None)).topics]

    await group.t.eventually(lambda: alter(group, partition, offset))
    await group.t.becomes("topics with offsets", topics, [partition.name])


async def delete_offsets(group: Group, topic_name: str) -> forgets.DeleteShareGroupOffsetsResponse:
    topic = forgets.DeleteShareGroupOffsetsRequestTopic(topic_name=topic_name)
    response = await group.ask(forgets.DeleteShareGroupOffsetsRequest(group_id=group.name, topics=[topic]))
    _require_share_groups(response.error_code)
    return response


def states(first: int, last: int, state: int, count: int = 1) -> writes.StateBatch:
    return writes.StateBatch(first_offset=first, last_offset=last, delivery_state=state, delivery_count=count)


class ShareState:
    """Sends what brokers send to the coordinator of one share-partition."""

    def __init__(self, partition: Partition, group_id: str, broker: int, once: bool = False) -> None:
        self.t = partition.t
        self.group_id = group_id
        self.topic_id = partition.topic.id
        self.index = partition.index
        self.broker = broker
        self._partition = partition
        self._once = once

    def at_other_broker(self) -> ShareState:
        return ShareState(self._partition, self.group_id, self.t.other_broker(self.broker), once=True)

    async def initialize(self, state_epoch: int = 1, start_offset: int = 0) -> initializes.PartitionResult:
        data = initializes.PartitionData(partition=self.index, state_epoch=state_epoch, start_offset=start_offset)
        topic = initializes.InitializeStateData(topic_id=self.topic_id, partitions=[data])
        result: initializes.PartitionResult = await self._ask(initializes.InitializeShareGroupStateRequest, topic)
        return result

    async def read(self, leader_epoch: int = 0) -> reads.PartitionResult:
        data = reads.PartitionData(partition=self.index, leader_epoch=leader_epoch)
        topic = reads.ReadStateData(topic_id=self.topic_id, partitions=[data])
        result: reads.PartitionResult = await self._ask(reads.ReadShareGroupStateRequest, topic)
        return result

    async def write(self, *batches: writes.StateBatch, state_epoch: int = 1, **fields: Any) -> writes.PartitionResult:
        data = writes.PartitionData(
            partition=self.index, state_epoch=state_epoch, state_batches=list(batches), **fields
        )
        topic = writes.WriteStateData(topic_id=self.topic_id, partitions=[data])
        result: writes.PartitionResult = await self._ask(writes.WriteShareGroupStateRequest, topic)
        return result

    async def delete(self) -> deletes.PartitionResult:
        topic = deletes.DeleteStateData(
            topic_id=self.topic_id, partitions=[deletes.PartitionData(partition=self.index)]
        )
        result: deletes.PartitionResult = await self._ask(deletes.DeleteShareGroupStateRequest, topic)
        return result

    async def summary(self) -> summaries.PartitionResult:
        data = summaries.PartitionData(partition=self.index)
        topic = summaries.ReadStateSummaryData(topic_id=self.topic_id, partitions=[data])
        result: summaries.PartitionResult = await self._ask(summaries.ReadShareGroupStateSummaryRequest, topic)
        return result

    async def _ask(self, request: type, topic: object) -> Any:
        """Kafka's coordinator hears of a new topic a little later than its broker shows it."""
        exists = 0 <= self.index < len(self._partition.topic.partitions)
        async for _ in self.t.attempts():
            response = await self.t.ask(request(group_id=self.group_id, topics=[topic]), self.broker, once=self._once)
            result = self.t.only(self.t.only(response.results).partitions)
            if result.error_code != ErrorCode.UNKNOWN_TOPIC_OR_PARTITION or not exists:
                break
        return result


async def share_state(partition: Partition, group_id: str | None = None) -> ShareState:
    """The state of a share-partition, by default of a new group. It goes when the topic is deleted."""
    t, group_id = partition.t, group_id or partition.t.name("group")
    found = await find(t, f"{group_id}:{uuid_text(partition.topic.id)}:{partition.index}", SHARE_KEY)
    if found.error_code == ErrorCode.CLUSTER_AUTHORIZATION_FAILED:
        raise NotSupported("the user may not act as a broker")
    return ShareState(partition, group_id, t.given(found, "find a coordinator").node_id)
