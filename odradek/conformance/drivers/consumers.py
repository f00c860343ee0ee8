"""Members that speak the consumer protocol of KIP-848."""

from __future__ import annotations

import secrets
from typing import Any

from odradek.conformance.created_resources import Topic
from odradek.conformance.drivers.groups import LONG_MS, Group
from odradek.conformance.drivers.partitions import Partition
from odradek.conformance.verdicts import NotSupported
from odradek.wire.errors import ErrorCode
from odradek.wire.messages import consumer_group_describe, consumer_group_heartbeat
from odradek.wire.messages.consumer_group_describe import ConsumerGroupDescribeRequest
from odradek.wire.messages.consumer_group_heartbeat import ConsumerGroupHeartbeatRequest, ConsumerGroupHeartbeatResponse
from odradek.wire.messages.offset_commit import OffsetCommitResponsePartition
from odradek.wire.uuids import uuid_text


class Consumer:
    def __init__(self, group: Group, *topics: Topic, **joining: Any) -> None:
        """The keywords are fields of the heartbeat with which it joins."""
        self.group = group
        self.id = uuid_text(secrets.token_bytes(16))
        self.epoch = 0
        self.assigned: list[tuple[bytes, int]] = []
        """As last told. The coordinator learns that it has been taken up only from `acknowledge`."""
        self._t = group.t
        self._joining = {
            "rebalance_timeout_ms": LONG_MS,
            "subscribed_topic_names": [topic.name for topic in topics],
            "topic_partitions": [],
        } | joining

    async def heartbeat(self, **fields: Any) -> ConsumerGroupHeartbeatResponse:
        usual: dict[str, Any] = {"group_id": self.group.name, "member_id": self.id, "member_epoch": self.epoch}
        response = await self.group.ask(ConsumerGroupHeartbeatRequest(**usual | fields))
        if response.error_code == ErrorCode.UNSUPPORTED_VERSION:
            raise NotSupported("the target advertises ConsumerGroupHeartbeat but has the protocol switched off")
        if response.error_code == ErrorCode.NONE:
            self.id, self.epoch = response.member_id or self.id, response.member_epoch
            if response.assignment is not None:
                topics = response.assignment.topic_partitions
                self.assigned = sorted((topic.topic_id, index) for topic in topics for index in topic.partitions)
        return response

    async def join(self, **fields: Any) -> ConsumerGroupHeartbeatResponse:
        return await self.heartbeat(**{"member_epoch": 0} | self._joining | fields)

    async def acknowledge(self, **fields: Any) -> ConsumerGroupHeartbeatResponse:
        owned: dict[bytes, list[int]] = {}
        for topic_id, index in self.assigned:
            owned.setdefault(topic_id, []).append(index)
        listed = [
            consumer_group_heartbeat.TopicPartitions(topic_id=topic_id, partitions=indexes)
            for topic_id, indexes in owned.items()
        ]
        return await self.heartbeat(topic_partitions=listed, **fields)

    async def resubscribe(self, *names: str, **fields: Any) -> ConsumerGroupHeartbeatResponse:
        """Subscribe to these topics in a heartbeat with all its fields, since some brokers read no other."""
        return await self.acknowledge(rebalance_timeout_ms=LONG_MS, subscribed_topic_names=list(names), **fields)

    async def until_assigned(self, count: int, acknowledge: bool = True) -> None:
        async def assigned() -> int:
            self._t.expect(await self.heartbeat())
            return len(self.assigned)

        await self._t.becomes("partitions assigned", assigned, count)
        if acknowledge:
            self._t.expect(await self.acknowledge())

    async def commit(
        self, partition: Partition, offset: int, epoch: int | None = None
    ) -> OffsetCommitResponsePartition:
        epoch = self.epoch if epoch is None else epoch
        return await self.group.commit(partition, offset, member_id=self.id, generation_id_or_member_epoch=epoch)


async def settled_consumer(group: Group, topic: Topic, **joining: Any) -> Consumer:
    """The group's first member, which owns all of the topic."""
    consumer = Consumer(group, topic, **joining)
    group.t.given(await consumer.join(), "join a consumer group")
    await consumer.until_assigned(len(topic.partitions))
    return consumer


async def describe_consumers(group: Group, **fields: Any) -> consumer_group_describe.DescribedGroup:
    return group.t.only((await group.ask(ConsumerGroupDescribeRequest(group_ids=[group.name], **fields))).groups)


def partitions_of(topic: Topic) -> list[tuple[bytes, int]]:
    return [(topic.id, each.partition_index) for each in topic.partitions]
