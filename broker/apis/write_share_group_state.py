"""WriteShareGroupState: store what has become of records. The reply waits until that is replicated."""

from odradek.broker.apis.helpers.share_state import results_of
from odradek.broker.requests.context import RequestContext
from odradek.broker.requests.routes import handles
from odradek.coordinator.share_state import operations
from odradek.wire.messages.write_share_group_state import (
    PartitionResult,
    WriteShareGroupStateRequest,
    WriteShareGroupStateResponse,
    WriteStateResult,
)


@handles(WriteShareGroupStateRequest)
async def write_share_group_state(
    request: WriteShareGroupStateRequest, context: RequestContext
) -> WriteShareGroupStateResponse:
    results = await results_of(operations.write, request, context, WriteStateResult, PartitionResult)
    return WriteShareGroupStateResponse(results=results)
