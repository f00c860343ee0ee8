"""Metadata: the brokers, and the leader of each partition. Asking for a topic that does not exist may create it."""

from collections.abc import Collection
from contextlib import suppress
from functools import partial
from itertools import compress
from typing import Final
from weakref import WeakKeyDictionary

import trio

from odradek.broker.apis.helpers.describing import broker_for_admin_requests, listed_brokers, reachable_brokers
from odradek.broker.network.yield_budget import YieldBudget
from odradek.broker.requests.context import RequestContext
from odradek.broker.requests.routes import handles
from odradek.broker.security.access import Operation, Resource
from odradek.coordinator.controller.commands import CreateTopics, NewTopic
from odradek.coordinator.controller.image import NO_LEADER, PartitionState, Topic
from odradek.coordinator.controller.topic_names import name_problem
from odradek.coordinator.controller.topics import MAX_PARTITIONS_PER_REQUEST
from odradek.coordinator.coordinators import INTERNAL_TOPICS
from odradek.wire.errors import ErrorCode, Refusal
from odradek.wire.messages.metadata import (
    MetadataRequest,
    MetadataRequestTopic,
    MetadataResponse,
    MetadataResponseBroker,
    MetadataResponsePartition,
    MetadataResponseTopic,
)
from odradek.wire.uuids import ZERO_UUID

# Short, since the client may need the rest of the reply to find a new leader. It asks again for what is missing.
_AUTO_CREATE_TIMEOUT_S: Final = 2
_KAFKAS_CREATION_S: Final = 0.2

_described: WeakKeyDictionary[Topic, tuple[object, list[MetadataResponsePartition]]] = WeakKeyDictionary()


@handles(MetadataRequest)
async def metadata(request: MetadataRequest, context: RequestContext) -> MetadataResponse:
    wanted = None if context.version == 0 and not request.topics else request.topics
    if wanted is None:
        topics = _describe(
            context, [topic for topic in context.broker.metadata.image.topics.values() if _may_see(context, topic.name)]
        )
    elif ids := [topic.topic_id for topic in wanted if topic.topic_id != ZERO_UUID]:
        if context.version < 12:  # the field came two versions before the broker's support for it
            return _failure(wanted, ErrorCode.INVALID_REQUEST)
        topics = _by_id(context, dict.fromkeys(ids))
    elif any(topic.name is None for topic in wanted):
        return _failure(wanted, ErrorCode.INVALID_REQUEST if context.version < 12 else ErrorCode.UNKNOWN_SERVER_ERROR)
    else:
        may_create = request.allow_auto_topic_creation and context.broker.settings["auto.create.topics.enable"]
        topics = await _by_name(context, dict.fromkeys(topic.name or "" for topic in wanted), may_create)

    if request.include_topic_authorized_operations:
        for topic in topics:
            if topic.name is not None and topic.error_code != ErrorCode.TOPIC_AUTHORIZATION_FAILED:
                topic.topic_authorized_operations = context.authorized_operations(Resource.topic(topic.name))
    brokers = listed_brokers(context)
    response = MetadataResponse(
        brokers=[
            MetadataResponseBroker(node_id=broker.id, host=host, port=port, rack=broker.rack)
            for broker, host, port in brokers
        ],
        cluster_id=context.broker.cluster_id,
        controller_id=broker_for_admin_requests(context, brokers),
        topics=topics,
    )
    if request.include_cluster_authorized_operations:
        may_ask = context.allows(Operation.DESCRIBE, Resource.cluster())
        response.cluster_authorized_operations = context.authorized_operations(Resource.cluster()) if may_ask else 0
    return response


def _by_id(context: RequestContext, ids: Collection[bytes]) -> list[MetadataResponseTopic]:
    refused, found = [], []
    for topic_id in ids:
        topic = context.broker.metadata.image.topics_by_id.get(topic_id)
        if topic and _may_see(context, topic.name):
            found.append(topic)
        else:
            code = ErrorCode.TOPIC_AUTHORIZATION_FAILED if topic else ErrorCode.UNKNOWN_TOPIC_ID
            refused.append(MetadataResponseTopic(error_code=code, name=None, topic_id=topic_id))
    return refused + _describe(context, found)


async def _by_name(context: RequestContext, names: Collection[str], may_create: bool) -> list[MetadataResponseTopic]:
    known = context.broker.metadata.image.topics
    budget = YieldBudget()
    visible = await budget.map(partial(_may_see, context), names)
    allowed = dict.fromkeys(compress(names, visible))
    codes = {name: ErrorCode.TOPIC_AUTHORIZATION_FAILED for name in names if name not in allowed}
    if may_create and (missing := [name for name in allowed if name not in known]):
        if not context.allows(Operation.CREATE, Resource.cluster()):
            denied = [name for name in missing if not context.allows(Operation.CREATE, Resource.topic(name))]
            codes |= dict.fromkeys(denied, ErrorCode.TOPIC_AUTHORIZATION_FAILED)
        new = [name for name in missing if name not in codes and not name_problem(name)]
        if context.broker.settings["strict"]:
            context.services.tasks.start_soon(_create_later, context, new)
        else:
            await _create(context, new)
    topics = _describe(context, [known[name] for name in allowed if name in known and name not in codes])
    topics += await budget.map(_unknown, [name for name in allowed if name not in known and name not in codes])
    return topics + [MetadataResponseTopic(error_code=code, name=name) for name, code in codes.items()]


def _unknown(name: str) -> MetadataResponseTopic:
    code = ErrorCode.INVALID_TOPIC_EXCEPTION if name_problem(name) else ErrorCode.UNKNOWN_TOPIC_OR_PARTITION
    return MetadataResponseTopic(error_code=code, name=name, is_internal=name in INTERNAL_TOPICS)


async def _create_later(context: RequestContext, names: list[str]) -> None:
    """Create topics in the background, as Kafka does. librdkafka asks twice in a row, and must be refused twice."""
    await trio.sleep(_KAFKAS_CREATION_S)
    await _create(context, names)


async def _create(context: RequestContext, names: list[str]) -> None:
    """Create missing topics.

    Unlike Kafka, wait for the topics: a first reply that already shows them spares the client a retry.
    """
    controller = context.services.controller
    batch_size = max(1, MAX_PARTITIONS_PER_REQUEST // context.broker.settings["num.partitions"])
    with trio.move_on_after(_AUTO_CREATE_TIMEOUT_S):
        for name in INTERNAL_TOPICS:
            if name in names:
                with suppress(Refusal):
                    await controller.ensure_internal_topic(name)
        if topics := [NewTopic(name) for name in names if name not in INTERNAL_TOPICS][:batch_size]:
            try:
                for verdict in await controller.submit(CreateTopics(topics)):
                    if verdict.code != ErrorCode.TOPIC_ALREADY_EXISTS:
                        verdict.check()
            except Refusal as refusal:
                context.warn_once(f"asked for a topic that cannot be created: {refusal}")


def _describe(context: RequestContext, topics: list[Topic]) -> list[MetadataResponseTopic]:
    reachable = {broker.id for broker, _, _ in reachable_brokers(context)}
    return [
        MetadataResponseTopic(
            name=topic.name,
            topic_id=topic.id,
            is_internal=topic.is_internal,
            partitions=_partitions(context, topic, reachable),
        )
        for topic in topics
    ]


def _partitions(context: RequestContext, topic: Topic, reachable: set[int]) -> list[MetadataResponsePartition]:
    """A topic's partitions, from a cache.

    Replies share this list, so nobody may change it. Building it for 10,000 partitions would hold up all clients.
    """
    conditions = (topic.revision, reachable, context.version == 0, context.version >= 6)
    cached = _described.get(topic)
    if cached is None or cached[0] != conditions:
        partitions = [_partition(context, index, state, reachable) for index, state in enumerate(topic.partitions)]
        cached = _described[topic] = (conditions, partitions)
    return cached[1]


def _partition(
    context: RequestContext, index: int, state: PartitionState, reachable: set[int]
) -> MetadataResponsePartition:
    partition = MetadataResponsePartition(
        partition_index=index,
        leader_id=state.leader,
        leader_epoch=state.leader_epoch,
        replica_nodes=list(state.replicas),
        isr_nodes=list(state.isr),
    )
    if state.leader not in reachable:
        lacks_listener = state.leader != NO_LEADER and context.version >= 6
        partition.error_code = ErrorCode.LISTENER_NOT_FOUND if lacks_listener else ErrorCode.LEADER_NOT_AVAILABLE
        partition.leader_id = NO_LEADER
    if not reachable.issuperset(state.replicas):
        partition.offline_replicas = [replica for replica in state.replicas if replica not in reachable]
        if context.version == 0:  # its clients expect to find every replica among the brokers
            partition.error_code = partition.error_code or ErrorCode.REPLICA_NOT_AVAILABLE
            partition.replica_nodes = [replica for replica in state.replicas if replica in reachable]
            partition.isr_nodes = [replica for replica in state.isr if replica in reachable]
    return partition


def _may_see(context: RequestContext, name: str) -> bool:
    return context.allows(Operation.DESCRIBE, Resource.topic(name))


def _failure(wanted: list[MetadataRequestTopic], code: ErrorCode) -> MetadataResponse:
    topics = [MetadataResponseTopic(error_code=code, name=each.name or "", topic_id=each.topic_id) for each in wanted]
    return MetadataResponse(topics=topics, error_code=code)
