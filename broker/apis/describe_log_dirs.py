"""DescribeLogDirs: this broker's one folder of logs, and the size of each replica in it."""

from contextlib import suppress

from odradek.broker.requests.context import RequestContext
from odradek.broker.requests.routes import handles
from odradek.broker.security.access import Operation, Resource
from odradek.wire.errors import ErrorCode
from odradek.wire.messages.describe_log_dirs import (
    DescribeLogDirsPartition,
    DescribeLogDirsRequest,
    DescribeLogDirsResponse,
    DescribeLogDirsResult,
    DescribeLogDirsTopic,
)


@handles(DescribeLogDirsRequest)
async def describe_log_dirs(request: DescribeLogDirsRequest, context: RequestContext) -> DescribeLogDirsResponse:
    context.require(Operation.DESCRIBE, Resource.cluster())
    folder = context.services.log_dir
    if folder.offline:
        failed = DescribeLogDirsResult(log_dir=folder.path, error_code=ErrorCode.KAFKA_STORAGE_ERROR)
        return DescribeLogDirsResponse(results=[failed])

    wanted = {(topic.topic, index) for topic in request.topics or () for index in topic.partitions}
    topics: dict[str, list[DescribeLogDirsPartition]] = {}
    for partition in context.services.replicas.all():
        if request.topics is None or (partition.topic, partition.index) in wanted:
            size = DescribeLogDirsPartition(partition_index=partition.index, partition_size=partition.log.size_bytes)
            topics.setdefault(partition.topic, []).append(size)
    result = DescribeLogDirsResult(
        log_dir=folder.path,
        topics=[DescribeLogDirsTopic(name=name, partitions=sizes) for name, sizes in topics.items()],
    )
    with suppress(OSError):  # they stay -1, for unknown
        result.total_bytes, result.usable_bytes = folder.disk.space(folder.path)
    return DescribeLogDirsResponse(results=[result])
