"""EndTxn: commit or abort. The answer comes when the decision is safe, which may be before readers can see it.

From v5 it bumps the epoch and returns the one for the next transaction (KIP-890).
"""

from odradek.broker.coordination.fencing import code_for_client
from odradek.broker.requests.context import CloseConnection, RequestContext
from odradek.broker.requests.routes import handles
from odradek.broker.security.access import Operation, Resource
from odradek.coordinator.outcome import Producer
from odradek.coordinator.transactions.ending import DelayedEndTxn
from odradek.wire.errors import Refusal
from odradek.wire.messages.end_txn import EndTxnRequest, EndTxnResponse


@handles(EndTxnRequest)
async def end_txn(request: EndTxnRequest, context: RequestContext) -> EndTxnResponse:
    context.require(Operation.WRITE, Resource.transactional_id(request.transactional_id))
    try:
        producer = await context.services.transactions.end(
            request.transactional_id,
            Producer(request.producer_id, request.producer_epoch),
            commit=request.committed,
            bump=context.version >= 5,
            connection_id=context.connection_id,
        )
    except DelayedEndTxn:
        raise CloseConnection(
            f"its EndTxn for {request.transactional_id[:100]!r} may be meant for an earlier transaction, "
            "since the producer added to the open one on a newer connection"
        ) from None
    except Refusal as refusal:
        return EndTxnResponse(error_code=code_for_client(refusal.code, knows_fenced=context.version >= 2))
    return EndTxnResponse(producer_id=producer.producer_id, producer_epoch=producer.producer_epoch)
