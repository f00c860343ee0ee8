"""ReplicaLogEnds: tell the controller where this broker's logs end, so that it can elect the best."""

from odradek.broker.network.yield_budget import YieldBudget
from odradek.broker.requests.context import RequestContext
from odradek.broker.requests.routes import handles
from odradek.broker.security.access import Operation, Resource
from odradek.wire.errors import ErrorCode
from odradek.wire.messages.replica_log_ends import Replica, ReplicaLogEnd, ReplicaLogEndsRequest, ReplicaLogEndsResponse


@handles(ReplicaLogEndsRequest)
async def replica_log_ends(request: ReplicaLogEndsRequest, context: RequestContext) -> ReplicaLogEndsResponse:
    context.require(Operation.CLUSTER_ACTION, Resource.cluster())
    await context.services.ready.wait()
    await context.broker.metadata.reach(
        request.revision
    )  # by then the partitions have no leader, and the logs stand still
    ends = [_end_of(context, replica) async for replica in YieldBudget().over(request.replicas)]
    return ReplicaLogEndsResponse(broker_epoch=context.services.controller.broker_epoch, ends=ends)


def _end_of(context: RequestContext, replica: Replica) -> ReplicaLogEnd:
    topic = context.broker.metadata.image.topics_by_id.get(replica.topic_id)
    partition = context.services.replicas.get(topic.name, replica.partition_index) if topic else None
    # A log under repair is about to be cut, and would be elected for records that it no longer has.
    if partition is None or partition.is_under_repair:
        return ReplicaLogEnd(error_code=ErrorCode.REPLICA_NOT_AVAILABLE)
    log = partition.log
    # Not the table's latest epoch: a leader notes its epoch before it writes, and may never have written.
    return ReplicaLogEnd(last_epoch=log.epochs.epoch_at(log.end_offset - 1), end_offset=log.end_offset)
