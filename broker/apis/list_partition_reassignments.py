"""ListPartitionReassignments: the moves under way. Unknown topics and partitions are passed over in silence."""

from collections.abc import Iterable

from odradek.broker.apis.helpers.describing import admin_timeout_s
from odradek.broker.network.yield_budget import YieldBudget
from odradek.broker.requests.context import RequestContext
from odradek.broker.requests.routes import handles
from odradek.broker.security.access import Operation, Resource
from odradek.wire.errors import Refusal
from odradek.wire.messages.list_partition_reassignments import (
    ListPartitionReassignmentsRequest,
    ListPartitionReassignmentsResponse,
    OngoingPartitionReassignment,
    OngoingTopicReassignment,
)


@handles(ListPartitionReassignmentsRequest)
async def list_partition_reassignments(
    request: ListPartitionReassignmentsRequest, context: RequestContext
) -> ListPartitionReassignmentsResponse:
    try:
        context.require(Operation.DESCRIBE, Resource.cluster(), explain=True)
    except Refusal as refusal:
        return _refuse(request, refusal)
    # A stale view would report a move that has only just been started as finished.
    await context.services.controller.catch_up(admin_timeout_s(context, request.timeout_ms))
    image = context.broker.metadata.image
    asked: list[tuple[str, Iterable[int]]]
    if request.topics is None:
        asked = [(topic.name, range(len(topic.partitions))) for topic in image.topics.values()]
    else:
        asked = [(topic.name, topic.partition_indexes) for topic in request.topics]
    topics = []
    async for name, indexes in YieldBudget().over(asked):
        moving = [
            OngoingPartitionReassignment(
                partition_index=index,
                replicas=list(state.replicas),
                adding_replicas=list(state.adding),
                removing_replicas=list(state.removing),
            )
            for index in indexes
            if (state := image.partition(name, index)) and state.is_reassigning
        ]
        if moving:
            topics.append(OngoingTopicReassignment(name=name, partitions=moving))
    return ListPartitionReassignmentsResponse(error_message=None, topics=topics)


def _refuse(request: ListPartitionReassignmentsRequest, refusal: Refusal) -> ListPartitionReassignmentsResponse:
    """Refuse the request. Kafka repeats the partitions that were asked for."""
    topics = [
        OngoingTopicReassignment(
            name=topic.name,
            partitions=[OngoingPartitionReassignment(partition_index=index) for index in topic.partition_indexes],
        )
        for topic in request.topics or ()
    ]
    return ListPartitionReassignmentsResponse(error_code=refusal.code, error_message=refusal.message, topics=topics)
