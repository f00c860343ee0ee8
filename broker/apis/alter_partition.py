"""AlterPartition: a leader asks the controller to change the ISR of some partitions (KIP-497)."""

from odradek.broker.requests.context import RequestContext
from odradek.broker.requests.routes import handles
from odradek.broker.security.access import Operation, Resource
from odradek.coordinator.controller.draft import Draft
from odradek.coordinator.controller.isr import UNKNOWN_BROKER_EPOCH, IsrProposal, alter_isr
from odradek.wire.errors import ErrorCode
from odradek.wire.messages.alter_partition import (
    AlterPartitionRequest,
    AlterPartitionResponse,
    PartitionData,
    ResponsePartitionData,
    ResponseTopicData,
)


@handles(AlterPartitionRequest)
async def alter_partition(request: AlterPartitionRequest, context: RequestContext) -> AlterPartitionResponse:
    context.require(Operation.CLUSTER_ACTION, Resource.cluster())
    proposals = [_proposal(topic.topic_id, data) for topic in request.topics for data in topic.partitions]

    def alter(draft: Draft) -> list[ResponseTopicData]:
        codes = iter(alter_isr(draft, request.broker_id, request.broker_epoch, proposals))
        return [
            ResponseTopicData(
                topic_id=topic.topic_id,
                partitions=[
                    _result(draft, topic.topic_id, data.partition_index, next(codes)) for data in topic.partitions
                ],
            )
            for topic in request.topics
        ]

    return AlterPartitionResponse(topics=await context.services.election.active().writer.execute(alter))


def _proposal(topic_id: bytes, data: PartitionData) -> IsrProposal:
    members = [(member.broker_id, member.broker_epoch) for member in data.new_isr_with_epochs]
    members += [(broker_id, UNKNOWN_BROKER_EPOCH) for broker_id in data.new_isr]  # before v3
    return IsrProposal(topic_id, data.partition_index, data.leader_epoch, data.partition_epoch, members)


def _result(draft: Draft, topic_id: bytes, index: int, code: ErrorCode) -> ResponsePartitionData:
    if code:
        return ResponsePartitionData(partition_index=index, error_code=code)
    state = draft.partition(draft.image.topics_by_id[topic_id], index)
    return ResponsePartitionData(
        partition_index=index,
        leader_id=state.leader,
        leader_epoch=state.leader_epoch,
        isr=list(state.isr),
        partition_epoch=state.partition_epoch,
    )
