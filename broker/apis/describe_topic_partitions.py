"""DescribeTopicPartitions: topics in order of name, a page of partitions at a time, with their ELR (KIP-966)."""

from odradek.broker.apis.helpers.describing import reachable_brokers
from odradek.broker.requests.context import RequestContext
from odradek.broker.requests.routes import handles
from odradek.broker.security.access import Operation, Resource
from odradek.coordinator.controller.image import NO_LEADER, PartitionState
from odradek.coordinator.controller.topic_names import name_problem
from odradek.coordinator.coordinators import INTERNAL_TOPICS
from odradek.wire.errors import ErrorCode
from odradek.wire.messages.describe_topic_partitions import (
    Cursor,
    DescribeTopicPartitionsRequest,
    DescribeTopicPartitionsResponse,
    DescribeTopicPartitionsResponsePartition,
    DescribeTopicPartitionsResponseTopic,
)


@handles(DescribeTopicPartitionsRequest)
async def describe_topic_partitions(
    request: DescribeTopicPartitionsRequest, context: RequestContext
) -> DescribeTopicPartitionsResponse:
    asked = [topic.name for topic in request.topics]
    cursor = request.cursor or Cursor()
    if cursor.partition_index < 0 or (request.cursor and asked and cursor.topic_name not in asked):
        return DescribeTopicPartitionsResponse(topics=[_failure(name, ErrorCode.INVALID_REQUEST) for name in asked])
    names = sorted({name for name in asked or context.broker.metadata.image.topics if name >= cursor.topic_name})
    denied = dict.fromkeys(name for name in names if not context.allows(Operation.DESCRIBE, Resource.topic(name)))
    limit = max(1, min(request.response_partition_limit, context.broker.settings["max.request.partition.size.limit"]))
    response = _page(context, [name for name in names if name not in denied], cursor, limit)
    if asked:
        response.topics += [_failure(name, ErrorCode.TOPIC_AUTHORIZATION_FAILED) for name in denied]
    return response


def _page(context: RequestContext, names: list[str], cursor: Cursor, room: int) -> DescribeTopicPartitionsResponse:
    reachable = {broker.id for broker, _, _ in reachable_brokers(context)}
    response = DescribeTopicPartitionsResponse()
    for name in names:
        if room == 0:
            response.next_cursor = Cursor(topic_name=name)
            break
        described = DescribeTopicPartitionsResponseTopic(
            name=name,
            is_internal=name in INTERNAL_TOPICS,
            topic_authorized_operations=context.authorized_operations(Resource.topic(name)),
        )
        response.topics.append(described)
        topic = context.broker.metadata.image.topics.get(name)
        if topic is None:
            is_illegal = name_problem(name) is not None
            described.error_code = (
                ErrorCode.INVALID_TOPIC_EXCEPTION if is_illegal else ErrorCode.UNKNOWN_TOPIC_OR_PARTITION
            )
            continue
        first = cursor.partition_index if name == cursor.topic_name else 0
        states = topic.partitions[first : first + room]
        described.topic_id = topic.id
        described.partitions = [_partition(index, state, reachable) for index, state in enumerate(states, first)]
        if first + room < len(topic.partitions):
            response.next_cursor = Cursor(topic_name=name, partition_index=first + room)
            break
        room -= len(states)
    return response


def _partition(index: int, state: PartitionState, reachable: set[int]) -> DescribeTopicPartitionsResponsePartition:
    return DescribeTopicPartitionsResponsePartition(
        partition_index=index,
        leader_id=state.leader if state.leader in reachable else NO_LEADER,
        leader_epoch=state.leader_epoch,
        replica_nodes=list(state.replicas),
        isr_nodes=list(state.isr),
        eligible_leader_replicas=sorted(state.elr),
        last_known_elr=sorted(state.last_known_elr),
        offline_replicas=[replica for replica in state.replicas if replica not in reachable],
    )


def _failure(name: str, code: ErrorCode) -> DescribeTopicPartitionsResponseTopic:
    return DescribeTopicPartitionsResponseTopic(error_code=code, name=name)
