"""InitializeShareGroupState: create share-partitions, or set them to a new start offset."""

from odradek.broker.apis.helpers.share_state import results_of
from odradek.broker.requests.context import RequestContext
from odradek.broker.requests.routes import handles
from odradek.coordinator.share_state import operations
from odradek.wire.messages.initialize_share_group_state import (
    InitializeShareGroupStateRequest,
    InitializeShareGroupStateResponse,
    InitializeStateResult,
    PartitionResult,
)


@handles(InitializeShareGroupStateRequest)
async def initialize_share_group_state(
    request: InitializeShareGroupStateRequest, context: RequestContext
) -> InitializeShareGroupStateResponse:
    results = await results_of(operations.initialize, request, context, InitializeStateResult, PartitionResult)
    return InitializeShareGroupStateResponse(results=results)
