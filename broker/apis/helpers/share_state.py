"""What the five share state APIs have in common. Brokers send them, so each needs CLUSTER_ACTION."""

from collections import Counter, defaultdict
from functools import partial
from typing import Any

from odradek.broker.coordination.partitioning import coordinator_of
from odradek.broker.network.peer_names import client_id_of, is_a_broker
from odradek.broker.network.yield_budget import YieldBudget
from odradek.broker.requests.context import RequestContext
from odradek.broker.security.access import Operation, Resource
from odradek.coordinator.coordinators import OFFSETS_TOPIC
from odradek.coordinator.groups.records import Entry
from odradek.coordinator.outcome import Now
from odradek.coordinator.share_state import operations
from odradek.coordinator.share_state.key import SharePartitionKey
from odradek.coordinator.share_state.shard import ShareShard
from odradek.wire.errors import ErrorCode, Refusal

_MOST_ROUNDS = 4  # each waits for its replicas


async def results_of(
    operation: operations.Operation, request: Any, context: RequestContext, topic_result: type, partition_result: type
) -> list[Any]:
    """Perform the operation on each share-partition of the request, and return the results by topic."""
    budget = YieldBudget()
    if not context.allows(Operation.CLUSTER_ACTION, Resource.cluster()):  # the denial mirrors the request, repeats too
        code, message = ErrorCode.CLUSTER_AUTHORIZATION_FAILED, "Cluster authorization failed."
        denied = partial(partition_result, error_code=code, error_message=message)
        return [
            topic_result(
                topic_id=topic.topic_id,
                partitions=[denied(partition=data.partition) async for data in budget.over(topic.partitions)],
            )
            async for topic in budget.over(request.topics)
        ]
    # A partition that is named again is served again, in a later round, and gets the last of its answers.
    rounds: defaultdict[int, dict[SharePartitionKey, Any]] = defaultdict(dict)
    mentions: Counter[SharePartitionKey] = Counter()
    async for topic in budget.over(request.topics):
        async for data in budget.over(topic.partitions):
            key = SharePartitionKey(request.group_id, topic.topic_id, data.partition)
            rounds[min(mentions[key], _MOST_ROUNDS - 1)][key] = data
            mentions[key] += 1
    # Kafka answers a request with an empty part with nothing at all, unless it initialises.
    has_empty_topic = operation is not operations.initialize and not all(topic.partitions for topic in request.topics)
    if not request.group_id or has_empty_topic:
        return []
    if operation in (operations.initialize, operations.delete) and is_a_broker(context.client_id):
        operation = partial(_unless_deposed, context.client_id, operation)
    results: dict[SharePartitionKey, Any] = {}
    for asked in rounds.values():
        results |= await context.services.share_state.perform(operation, asked)
    topics: dict[bytes, list[Any]] = {}
    async for key in budget.over(mentions):
        result = results[key]
        if isinstance(result, Refusal):
            message = result.message or result.code.name
            result = partition_result(partition=key.partition, error_code=result.code, error_message=message)
        topics.setdefault(key.topic_id, []).append(result)
    return [topic_result(topic_id=topic_id, partitions=partitions) for topic_id, partitions in topics.items()]


def _unless_deposed(
    sender: str, operation: operations.Operation, shard: ShareShard, key: SharePartitionKey, asked: Any, now: Now
) -> tuple[Any, Entry | None]:
    """Let only the group's present coordinator wipe out state. No epoch in the request would fence an earlier one."""
    if sender != client_id_of(coordinator_of(shard.image(), OFFSETS_TOPIC, key.group_id).id):
        raise Refusal(ErrorCode.COORDINATOR_NOT_AVAILABLE, "Another broker is the group's coordinator.")
    return operation(shard, key, asked, now)
