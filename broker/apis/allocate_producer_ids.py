"""AllocateProducerIds: a broker reserves a block of producer ids."""

from functools import partial

from odradek.broker.requests.context import RequestContext
from odradek.broker.requests.routes import handles
from odradek.broker.security.access import Operation, Resource
from odradek.coordinator.controller import brokers
from odradek.wire.messages.allocate_producer_ids import AllocateProducerIdsRequest, AllocateProducerIdsResponse


@handles(AllocateProducerIdsRequest)
async def allocate_producer_ids(
    request: AllocateProducerIdsRequest, context: RequestContext
) -> AllocateProducerIdsResponse:
    context.require(Operation.CLUSTER_ACTION, Resource.cluster())
    block = await context.services.election.active().writer.execute(
        partial(brokers.allocate_producer_ids, broker_id=request.broker_id, epoch=request.broker_epoch)
    )
    return AllocateProducerIdsResponse(producer_id_start=block.start, producer_id_len=len(block))
