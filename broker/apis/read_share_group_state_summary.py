"""ReadShareGroupStateSummary: where share-partitions start, and how many records after that are done."""

from odradek.broker.apis.helpers.share_state import results_of
from odradek.broker.requests.context import RequestContext
from odradek.broker.requests.routes import handles
from odradek.coordinator.share_state import operations
from odradek.wire.messages.read_share_group_state_summary import (
    PartitionResult,
    ReadShareGroupStateSummaryRequest,
    ReadShareGroupStateSummaryResponse,
    ReadStateSummaryResult,
)


@handles(ReadShareGroupStateSummaryRequest)
async def read_share_group_state_summary(
    request: ReadShareGroupStateSummaryRequest, context: RequestContext
) -> ReadShareGroupStateSummaryResponse:
    results = await results_of(operations.read_summary, request, context, ReadStateSummaryResult, PartitionResult)
    return ReadShareGroupStateSummaryResponse(results=results)
