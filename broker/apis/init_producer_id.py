"""InitProducerId: a fresh id for an idempotent producer, from any broker, or the next epoch of a transactional id."""

from odradek.broker.coordination.fencing import code_for_client
from odradek.broker.requests.context import RequestContext
from odradek.broker.requests.routes import handles
from odradek.broker.security.access import Operation, Resource, ResourceType
from odradek.coordinator.outcome import Producer
from odradek.coordinator.transactions.transaction import NO_EPOCH, NO_PRODUCER_ID
from odradek.wire.errors import ErrorCode, Refusal
from odradek.wire.messages.init_producer_id import InitProducerIdRequest, InitProducerIdResponse


@handles(InitProducerIdRequest)
async def init_producer_id(request: InitProducerIdRequest, context: RequestContext) -> InitProducerIdResponse:
    try:
        producer = await _init(request, context)
    except Refusal as refusal:
        code = code_for_client(refusal.code, knows_fenced=context.version >= 4)
        return InitProducerIdResponse(error_code=code, producer_id=NO_PRODUCER_ID, producer_epoch=NO_EPOCH)
    return InitProducerIdResponse(producer_id=producer.producer_id, producer_epoch=producer.producer_epoch)


async def _init(request: InitProducerIdRequest, context: RequestContext) -> Producer:
    if request.transactional_id is not None:
        context.require(Operation.WRITE, Resource.transactional_id(request.transactional_id))
    elif not context.allows_any(
        Operation.WRITE, ResourceType.TOPIC
    ):  # enough since idempotence is the default, KIP-679
        context.require(Operation.IDEMPOTENT_WRITE, Resource.cluster())
    if (request.producer_id == NO_PRODUCER_ID) != (request.producer_epoch == NO_EPOCH):
        raise Refusal(ErrorCode.INVALID_REQUEST)
    transactions = context.services.transactions
    if request.transactional_id is None:
        return Producer(await transactions.producer_ids.take(), 0)
    holder = None if request.producer_id == NO_PRODUCER_ID else Producer(request.producer_id, request.producer_epoch)
    return await transactions.init_producer(
        request.transactional_id, request.transaction_timeout_ms, holder, context.connection_id
    )
