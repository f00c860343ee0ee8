"""DeleteShareGroupState: forget share-partitions."""

from odradek.broker.apis.helpers.share_state import results_of
from odradek.broker.requests.context import RequestContext
from odradek.broker.requests.routes import handles
from odradek.coordinator.share_state import operations
from odradek.wire.messages.delete_share_group_state import (
    DeleteShareGroupStateRequest,
    DeleteShareGroupStateResponse,
    DeleteStateResult,
    PartitionResult,
)


@handles(DeleteShareGroupStateRequest)
async def delete_share_group_state(
    request: DeleteShareGroupStateRequest, context: RequestContext
) -> DeleteShareGroupStateResponse:
    results = await results_of(operations.delete, request, context, DeleteStateResult, PartitionResult)
    return DeleteShareGroupStateResponse(results=results)
