"""Moving partitions between brokers (KIP-455)."""

from collections.abc import Mapping, Sequence

from odradek.client.cluster_client import ClusterClient
from odradek.client.errors import Failure, RetriableError, check, failure_of
from odradek.client.topic_partition import TopicPartition, by_topic
from odradek.wire.errors import ErrorCode
from odradek.wire.messages.alter_partition_reassignments import (
    AlterPartitionReassignmentsRequest,
    AlterPartitionReassignmentsResponse,
    ReassignablePartition,
    ReassignableTopic,
)
from odradek.wire.messages.list_partition_reassignments import (
    ListPartitionReassignmentsRequest,
    ListPartitionReassignmentsResponse,
    OngoingPartitionReassignment,
)

Moves = dict[TopicPartition, OngoingPartitionReassignment]


async def reassign(
    cluster: ClusterClient, targets: Mapping[TopicPartition, list[int] | None]
) -> dict[TopicPartition, Failure]:
    """Start moving partitions to these replicas.

    None cancels a move. Each partition is taken or refused alone, and the refusals are returned.
    """

    def read(response: AlterPartitionReassignmentsResponse) -> dict[TopicPartition, Failure]:
        check(response.error_code, "reassigning", response.error_message)
        refused = {}
        for topic in response.responses:
            for answer in topic.partitions:
                if answer.error_code:
                    tp = TopicPartition(topic.name, answer.partition_index)
                    refused[tp] = failure_of(answer.error_code, str(tp), answer.error_message)
                    if isinstance(refused[tp], RetriableError):
                        raise refused[tp]
        return refused

    topics = [
        ReassignableTopic(
            name=name,
            partitions=[ReassignablePartition(partition_index=at.partition, replicas=targets[at]) for at in own],
        )
        for name, own in by_topic(targets)
    ]
    request = AlterPartitionReassignmentsRequest(topics=topics, timeout_ms=cluster.broker_timeout_ms)
    return await cluster.at_controller(request, read)


async def moves_under_way(cluster: ClusterClient) -> Moves:
    def read(response: ListPartitionReassignmentsResponse) -> Moves:
        check(response.error_code, "listing reassignments", response.error_message)
        return {
            TopicPartition(topic.name, move.partition_index): move
            for topic in response.topics
            for move in topic.partitions
        }

    return await cluster.at_controller(ListPartitionReassignmentsRequest(timeout_ms=cluster.broker_timeout_ms), read)


async def visible_moves(cluster: ClusterClient) -> Moves | None:
    """The moves under way, or None if the broker is too old to list them or this user may not."""
    try:
        return await moves_under_way(cluster) if cluster.serves(ListPartitionReassignmentsRequest.api) else None
    except Failure as failure:
        if failure.code != ErrorCode.CLUSTER_AUTHORIZATION_FAILED:
            raise
        return None


def replication_factor(replicas: Sequence[int], move: OngoingPartitionReassignment | None) -> int:
    """How many replicas a partition has, without those that a move is still filling."""
    return len(set(replicas) - set(move.adding_replicas if move else ()))
