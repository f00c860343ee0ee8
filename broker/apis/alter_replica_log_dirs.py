"""AlterReplicaLogDirs: put replicas in a given folder. A broker has one, so they are there already or cannot be."""

from odradek.broker.call import Call
from odradek.broker.dispatch import handles
from odradek.broker.pacing import Pace
from odradek.broker.security.access import Operation, Resource
from odradek.wire.errors import ErrorCode, Refusal
from odradek.wire.messages.alter_replica_log_dirs import (
    AlterReplicaLogDirPartitionResult,
    AlterReplicaLogDirsRequest,
    AlterReplicaLogDirsResponse,
    AlterReplicaLogDirTopicResult,
)


@handles(AlterReplicaLogDirsRequest)
async def alter_replica_log_dirs(request: AlterReplicaLogDirsRequest, call: Call) -> AlterReplicaLogDirsResponse:
    topics: dict[str, dict[int, AlterReplicaLogDirPartitionResult]] = {}
    pace = Pace()
    for target in request.dirs:
        async for topic in pace.over(target.topics):
            async for index in pace.over(topic.partitions):
                code = _move(call, topic.name, index, target.path)
                result = AlterReplicaLogDirPartitionResult(partition_index=index, error_code=code)
                topics.setdefault(topic.name, {})[index] = result
    results = [
        AlterReplicaLogDirTopicResult(topic_name=name, partitions=list(partitions.values()))
        async for name, partitions in pace.over(topics.items())
    ]
    return AlterReplicaLogDirsResponse(results=results)


def _move(call: Call, topic: str, index: int, path: str) -> ErrorCode:
    try:
        call.require(Operation.ALTER, Resource.cluster())
        if path != call.node.folder.path:
            return ErrorCode.LOG_DIR_NOT_FOUND
        if call.node.folder.offline:
            return ErrorCode.KAFKA_STORAGE_ERROR
        call.node.replicas.held_here(topic, index)
    except Refusal as refusal:
        # Kafka's reassignment tool retries on this code until the replica has arrived.
        return ErrorCode.REPLICA_NOT_AVAILABLE if refusal.code == ErrorCode.NOT_LEADER_OR_FOLLOWER else refusal.code
    return ErrorCode.NONE
