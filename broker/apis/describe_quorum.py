"""DescribeQuorum. There is no Raft here, so the controller is shown as a quorum of one.

Its epoch is the leader epoch, and the store's revision the high watermark.
"""

from uuid import NAMESPACE_OID, uuid5

from odradek.broker.apis.helpers.describing import admin_timeout_s, standard_message
from odradek.broker.network.yield_budget import YieldBudget
from odradek.broker.requests.context import RequestContext
from odradek.broker.requests.routes import handles
from odradek.broker.security.access import Operation, Resource
from odradek.coordinator.controller.features import KRAFT_VERSION, feature_level
from odradek.coordinator.controller.topic_names import METADATA_TOPIC
from odradek.wire.errors import ErrorCode
from odradek.wire.messages.describe_quorum import (
    DescribeQuorumRequest,
    DescribeQuorumResponse,
    Listener,
    Node,
    ReplicaState,
    ResponsePartitionData,
    ResponseTopicData,
    TopicData,
)


@handles(DescribeQuorumRequest)
async def describe_quorum(request: DescribeQuorumRequest, context: RequestContext) -> DescribeQuorumResponse:
    context.require(Operation.DESCRIBE, Resource.cluster(), explain=True)
    asked = [(topic.topic_name, [each.partition_index for each in topic.partitions]) for topic in request.topics]
    if asked != [(METADATA_TOPIC, [0])]:
        budget = YieldBudget()
        return DescribeQuorumResponse(topics=[await _unknown(topic, budget) for topic in request.topics])
    await context.services.controller.catch_up(admin_timeout_s(context, 0))
    image, now_ms = context.broker.metadata.image, context.broker.env.clock.now_ms()
    voter = ReplicaState(
        replica_id=image.controller_id,
        log_end_offset=image.revision,
        last_fetch_timestamp=now_ms,
        last_caught_up_timestamp=now_ms,
    )
    if feature_level(image, KRAFT_VERSION) >= 1:  # a voter is then known by its directory too (KIP-853)
        voter.replica_directory_id = uuid5(NAMESPACE_OID, f"{context.broker.cluster_id}/{image.controller_id}").bytes
    quorum = ResponsePartitionData(
        leader_id=image.controller_id,
        leader_epoch=image.controller_epoch,
        high_watermark=image.revision,
        current_voters=[voter],
    )
    address = context.address_of(image.brokers[image.controller_id])
    listeners = [Listener(name=context.listener, host=address[0], port=address[1])] if address else []
    return DescribeQuorumResponse(
        topics=[ResponseTopicData(topic_name=METADATA_TOPIC, partitions=[quorum])],
        nodes=[Node(node_id=image.controller_id, listeners=listeners)],
    )


async def _unknown(topic: TopicData, budget: YieldBudget) -> ResponseTopicData:
    code = ErrorCode.UNKNOWN_TOPIC_OR_PARTITION
    partitions = [
        ResponsePartitionData(
            partition_index=each.partition_index, error_code=code, error_message=standard_message(code)
        )
        async for each in budget.over(topic.partitions)
    ]
    return ResponseTopicData(topic_name=topic.topic_name, partitions=partitions)
