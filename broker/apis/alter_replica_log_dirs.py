"""AlterReplicaLogDirs: put replicas in a given folder. A broker has one, so they are there already or cannot be."""

from odradek.broker.network.yield_budget import YieldBudget
from odradek.broker.requests.context import RequestContext
from odradek.broker.requests.routes import handles
from odradek.broker.security.access import Operation, Resource
from odradek.wire.errors import ErrorCode, Refusal
from odradek.wire.messages.alter_replica_log_dirs import (
    AlterReplicaLogDirPartitionResult,
    AlterReplicaLogDirsRequest,
    AlterReplicaLogDirsResponse,
    AlterReplicaLogDirTopicResult,
)


@handles(AlterReplicaLogDirsRequest)
async def alter_replica_log_dirs(
    request: AlterReplicaLogDirsRequest, context: RequestContext
) -> AlterReplicaLogDirsResponse:
    if not context.allows(Operation.ALTER, Resource.cluster()):
        return await _denial(request)
    topics: dict[str, dict[int, AlterReplicaLogDirPartitionResult]] = {}
    budget = YieldBudget()
    for target in request.dirs:
        async for topic in budget.over(target.topics):
            async for index in budget.over(topic.partitions):
                code = _move(context, topic.name, index, target.path)
                result = AlterReplicaLogDirPartitionResult(partition_index=index, error_code=code)
                topics.setdefault(topic.name, {})[index] = result
    results = [
        AlterReplicaLogDirTopicResult(topic_name=name, partitions=list(partitions.values()))
        async for name, partitions in budget.over(topics.items())
    ]
    return AlterReplicaLogDirsResponse(results=results)


async def _denial(request: AlterReplicaLogDirsRequest) -> AlterReplicaLogDirsResponse:
    """Mirror the request, with its repeats and its empty topics."""
    code, budget = ErrorCode.CLUSTER_AUTHORIZATION_FAILED, YieldBudget()
    results = [
        AlterReplicaLogDirTopicResult(
            topic_name=topic.name,
            partitions=[
                AlterReplicaLogDirPartitionResult(partition_index=index, error_code=code)
                async for index in budget.over(topic.partitions)
            ],
        )
        for target in request.dirs
        async for topic in budget.over(target.topics)
    ]
    return AlterReplicaLogDirsResponse(results=results)


def _move(context: RequestContext, topic: str, index: int, path: str) -> ErrorCode:
    try:
        if path != context.services.log_dir.path:
            return ErrorCode.LOG_DIR_NOT_FOUND
        if context.services.log_dir.offline:
            return ErrorCode.KAFKA_STORAGE_ERROR
        context.services.replicas.held_here(topic, index)
    except Refusal as refusal:
        # Kafka's reassignment tool retries on this code until the replica has arrived.
        return ErrorCode.REPLICA_NOT_AVAILABLE if refusal.code == ErrorCode.NOT_LEADER_OR_FOLLOWER else refusal.code
    return ErrorCode.NONE
