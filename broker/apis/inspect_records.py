"""InspectRecords: batches of a partition led here, for any broker's console.

Fetch cannot read backwards, and does not tell what became of a transaction past the last stable offset.
"""

from odradek.broker.apis.helpers.inspection import leader_log, read_range
from odradek.broker.replication.record_reader import transaction_outcome
from odradek.broker.requests.context import RequestContext
from odradek.broker.requests.routes import handles
from odradek.broker.security.access import Operation, Resource
from odradek.wire.messages.inspect_records import InspectRecordsRequest, InspectRecordsResponse, TransactionalBatch

_MOST_BYTES = 64 * 1024


@handles(InspectRecordsRequest)
async def inspect_records(request: InspectRecordsRequest, context: RequestContext) -> InspectRecordsResponse:
    context.require(Operation.CLUSTER_ACTION, Resource.cluster())
    log = leader_log(context, request.topic_id, request.index)
    max_bytes = min(max(request.max_bytes, 1), _MOST_BYTES)
    batches = read_range(log, request.low, request.high, max_bytes, request.backwards)
    return InspectRecordsResponse(
        records=b"".join(batch for _, batch in batches),
        transactional_batches=[
            TransactionalBatch(base_offset=header.base_offset, outcome=outcome)
            for header, _ in batches
            if not header.is_control and (outcome := transaction_outcome(log, header))
        ],
    )
