"""ReplicaLogEnds: tell the controller where this broker's logs end, so that it can elect the best."""

from odradek.broker.call import Call
from odradek.broker.dispatch import handles
from odradek.broker.pacing import Pace
from odradek.broker.security.access import Operation, Resource
from odradek.wire.errors import ErrorCode
from odradek.wire.messages.replica_log_ends import Replica, ReplicaLogEnd, ReplicaLogEndsRequest, ReplicaLogEndsResponse


@handles(ReplicaLogEndsRequest)
async def replica_log_ends(request: ReplicaLogEndsRequest, call: Call) -> ReplicaLogEndsResponse:
    call.require(Operation.CLUSTER_ACTION, Resource.cluster())
    await call.node.ready.wait()
    await call.node.view.reach(request.revision)  # by then the partitions have no leader, and the logs stand still
    ends = [_end_of(call, replica) async for replica in Pace().over(request.replicas)]
    return ReplicaLogEndsResponse(broker_epoch=call.node.controller.broker_epoch, ends=ends)


def _end_of(call: Call, replica: Replica) -> ReplicaLogEnd:
    topic = call.node.view.image.topics_by_id.get(replica.topic_id)
    partition = call.node.replicas.get(topic.name, replica.partition_index) if topic else None
    # A log under repair is about to be cut, and would be elected for records that it no longer has.
    if partition is None or partition in call.node.replicas.disk_trouble.under_repair:
        return ReplicaLogEnd(error_code=ErrorCode.REPLICA_NOT_AVAILABLE)
    log = partition.log
    # Not the table's latest epoch: a leader notes its epoch before it writes, and may never have written.
    return ReplicaLogEnd(last_epoch=log.epochs.epoch_at(log.end_offset - 1), end_offset=log.end_offset)
