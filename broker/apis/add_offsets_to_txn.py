"""AddOffsetsToTxn: add the group's partition of `__consumer_offsets`, ahead of a TxnOffsetCommit."""

from odradek.broker.coordination.fencing import code_for_client
from odradek.broker.requests.context import RequestContext
from odradek.broker.requests.routes import handles
from odradek.broker.security.access import Operation, Resource
from odradek.coordinator.outcome import Producer
from odradek.wire.errors import Refusal
from odradek.wire.messages.add_offsets_to_txn import AddOffsetsToTxnRequest, AddOffsetsToTxnResponse


@handles(AddOffsetsToTxnRequest)
async def add_offsets_to_txn(request: AddOffsetsToTxnRequest, context: RequestContext) -> AddOffsetsToTxnResponse:
    context.require(Operation.WRITE, Resource.transactional_id(request.transactional_id))
    context.require(Operation.READ, Resource.group(request.group_id))
    transactions = context.services.transactions
    producer = Producer(request.producer_id, request.producer_epoch)
    partition = transactions.offsets_partition(request.group_id)
    try:
        await transactions.add_partitions(request.transactional_id, producer, [partition], 0, context.connection_id)
    except Refusal as refusal:
        return AddOffsetsToTxnResponse(error_code=code_for_client(refusal.code, knows_fenced=context.version >= 2))
    return AddOffsetsToTxnResponse()
