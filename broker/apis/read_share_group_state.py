"""ReadShareGroupState: give a partition's new leader the state of its records."""

from odradek.broker.apis.helpers.share_state import results_of
from odradek.broker.requests.context import RequestContext
from odradek.broker.requests.routes import handles
from odradek.coordinator.share_state import operations
from odradek.wire.messages.read_share_group_state import (
    PartitionResult,
    ReadShareGroupStateRequest,
    ReadShareGroupStateResponse,
    ReadStateResult,
)


@handles(ReadShareGroupStateRequest)
async def read_share_group_state(
    request: ReadShareGroupStateRequest, context: RequestContext
) -> ReadShareGroupStateResponse:
    results = await results_of(operations.read, request, context, ReadStateResult, PartitionResult)
    return ReadShareGroupStateResponse(results=results)
