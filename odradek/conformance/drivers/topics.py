"""Making topics, and finding them ready."""

from __future__ import annotations

import secrets
from collections.abc import Mapping
from typing import Any

from odradek.conformance.created_resources import Topic
from odradek.conformance.display import error_name
from odradek.conformance.probe import Probe
from odradek.conformance.settings import topic_overrides
from odradek.conformance.verdicts import Blocked, CouldNotRun, NotSupported
from odradek.wire.error_codes import error_codes
from odradek.wire.messages.create_partitions import (
    CreatePartitionsAssignment,
    CreatePartitionsRequest,
    CreatePartitionsTopic,
    CreatePartitionsTopicResult,
)
from odradek.wire.messages.create_topics import (
    CreatableReplicaAssignment,
    CreatableTopic,
    CreatableTopicConfig,
    CreatableTopicResult,
    CreateTopicsRequest,
)
from odradek.wire.messages.delete_topics import DeletableTopicResult, DeleteTopicsRequest, DeleteTopicState
from odradek.wire.messages.list_offsets import ListOffsetsPartition, ListOffsetsRequest, ListOffsetsTopic
from odradek.wire.messages.metadata import (
    MetadataRequest,
    MetadataRequestTopic,
    MetadataResponsePartition,
    MetadataResponseTopic,
)
from odradek.wire.uuids import ZERO_UUID

Configs = Mapping[str, str | None]

NO_SUCH_BROKER = 987_654


def topic_name(t: Probe, ending: str = "") -> str:
    """A new name. If a topic comes to have it, that is removed after the check."""
    name = t.name("topic") + ending
    t.created.topics.append(name)
    return name


def missing_topic(t: Probe) -> Topic:
    """A topic that was never created, as a client with stale metadata might know it."""
    return Topic(
        topic_name(t),
        b"\x7f" + secrets.token_bytes(15),
        [MetadataResponsePartition(leader_id=t.target.controller, leader_epoch=-1)],
    )


def creatable(
    name: str, partitions: int = 1, replicas: int = 1, configs: Configs | None = None, **fields: Any
) -> CreatableTopic:
    listed = [CreatableTopicConfig(name=key, value=value) for key, value in (configs or {}).items()]
    return CreatableTopic(name=name, num_partitions=partitions, replication_factor=replicas, configs=listed, **fields)


def placed(name: str, *replicas: list[int], first: int = 0) -> CreatableTopic:
    """A topic with a partition for each list of brokers."""
    assignments = [
        CreatableReplicaAssignment(partition_index=index, broker_ids=brokers)
        for index, brokers in enumerate(replicas, first)
    ]
    return creatable(name, -1, -1, assignments=assignments)


async def create(t: Probe, topic: CreatableTopic, **fields: Any) -> CreatableTopicResult:
    return t.only((await t.ask(CreateTopicsRequest(topics=[topic], **fields))).topics)


async def delete(t: Probe, name: str | None, topic_id: bytes = ZERO_UUID) -> DeletableTopicResult:
    states = [DeleteTopicState(name=name, topic_id=topic_id)]
    request = DeleteTopicsRequest(topics=states, topic_names=[name or ""], timeout_ms=30_000)
    return t.only((await t.ask(request)).responses)


async def add_partitions(
    t: Probe, name: str, count: int, *replicas: list[int], **fields: Any
) -> CreatePartitionsTopicResult:
    assignments = [CreatePartitionsAssignment(broker_ids=brokers) for brokers in replicas] or None
    topic = CreatePartitionsTopic(name=name, count=count, assignments=assignments)
    return t.only((await t.ask(CreatePartitionsRequest(topics=[topic], timeout_ms=30_000, **fields))).results)


async def look_up(
    t: Probe, name: str, broker: int | None = None, may_create: bool = False, **fields: Any
) -> MetadataResponseTopic:
    request = MetadataRequest(topics=[MetadataRequestTopic(name=name)], allow_auto_topic_creation=may_create, **fields)
    return t.only((await t.ask(request, broker)).topics)


async def new_topic(
    t: Probe, partitions: int = 1, configs: Configs | None = None, *, replicas: int = 3, leader: int | None = None
) -> Topic:
    """Create a topic with at most that many replicas. Without CreateTopics, auto-creation sets its partitions."""
    name = topic_name(t)
    if t.target.serves(CreateTopicsRequest.api):
        brokers = sorted(t.target.brokers, key=lambda broker: broker != leader)[:replicas]
        wanted = creatable(name, partitions, len(brokers)) if leader is None else placed(name, *[brokers] * partitions)
        wanted.configs = creatable(name, configs={**topic_overrides(t.target.settings), **(configs or {})}).configs
        t.given(await create(t, wanted), "create a topic")
        return await ready(t, name, partitions)
    if t.target.settings.get("auto.create.topics.enable") == "false":
        raise CouldNotRun("the target has neither CreateTopics nor auto-creation")
    if configs or topic_overrides(t.target.settings):
        raise NotSupported("the target does not advertise CreateTopics, and the topic needs settings of its own")
    return await ready(t, name, may_create=True)


async def ready(t: Probe, name: str, partitions: int = 1, may_create: bool = False) -> Topic:
    """Wait until every broker knows the topic and its leaders serve it: Kafka answers a creation before either."""
    for broker in t.target.brokers:
        async for _ in t.attempts():
            found = await look_up(t, name, broker, may_create)
            if len(found.partitions) >= partitions and not any(error_codes(found)):
                break
        else:
            raise Blocked(f"a new topic did not get its partitions and leaders: {error_name(found.error_code)}")
    topic = Topic(name, found.topic_id, sorted(found.partitions, key=lambda each: each.partition_index))
    if t.target.serves(ListOffsetsRequest.api):
        for leader in sorted({each.leader_id for each in topic.partitions}):
            await _until_served(t, topic, leader)
    return topic


async def _until_served(t: Probe, topic: Topic, leader: int) -> None:
    led = [
        ListOffsetsPartition(partition_index=each.partition_index, timestamp=-1)
        for each in topic.partitions
        if each.leader_id == leader
    ]
    request = ListOffsetsRequest(replica_id=-1, topics=[ListOffsetsTopic(name=topic.name, partitions=led)])
    async for _ in t.attempts():
        if not any(error_codes(await t.ask(request, leader, version=t.version(ListOffsetsRequest, at_most=3)))):
            return
    raise Blocked("the leader of a new topic did not start to serve it")
