"""AllocateProducerIds: a broker reserves a block of producer ids."""

from functools import partial

from odradek.broker.call import Call
from odradek.broker.dispatch import handles
from odradek.broker.security.access import Operation, Resource
from odradek.coordinator.controller import brokers
from odradek.wire.messages.allocate_producer_ids import AllocateProducerIdsRequest, AllocateProducerIdsResponse


@handles(AllocateProducerIdsRequest)
async def allocate_producer_ids(request: AllocateProducerIdsRequest, call: Call) -> AllocateProducerIdsResponse:
    call.require(Operation.CLUSTER_ACTION, Resource.cluster())
    block = await call.node.controller.office().writer.execute(
        partial(brokers.allocate_producer_ids, broker_id=request.broker_id, epoch=request.broker_epoch)
    )
    return AllocateProducerIdsResponse(producer_id_start=block.start, producer_id_len=len(block))
