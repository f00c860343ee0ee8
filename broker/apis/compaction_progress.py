"""CompactionProgress: how far this broker has compacted its replicas. See `replication/log_cleaner.py` for why."""

from odradek.broker.requests.context import RequestContext
from odradek.broker.requests.routes import handles
from odradek.broker.security.access import Operation, Resource
from odradek.wire.messages.compaction_progress import (
    AskedPartition,
    CompactionProgressRequest,
    CompactionProgressResponse,
)


@handles(CompactionProgressRequest)
async def compaction_progress(
    request: CompactionProgressRequest, context: RequestContext
) -> CompactionProgressResponse:
    context.require(Operation.CLUSTER_ACTION, Resource.cluster())
    return CompactionProgressResponse(cleaned_offsets=[_cleaned_offset(context, asked) for asked in request.partitions])


def _cleaned_offset(context: RequestContext, asked: AskedPartition) -> int:
    topic = context.broker.metadata.image.topics_by_id.get(asked.topic_id)
    partition = context.services.replicas.get(topic.name, asked.index) if topic else None
    if partition is None or partition.state.partition_epoch != asked.partition_epoch:
        return 0  # the one who asks may not know of every replica
    # A follower may have answered, lost its disk, and begun to copy from us before we compacted.
    followers = partition.leader_state.followers.values() if partition.leader_state else ()
    return max(0, min([partition.log.cleaned_offset, *(follower.end_offset for follower in followers)]))
