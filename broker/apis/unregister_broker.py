"""UnregisterBroker: forget a broker that is gone for good, so that it is no longer listed or given replicas."""

from odradek.broker.requests.context import RequestContext
from odradek.broker.requests.routes import handles
from odradek.broker.security.access import Operation, Resource
from odradek.coordinator.controller.commands import UnregisterBroker
from odradek.wire.errors import ErrorCode, Refusal
from odradek.wire.messages.unregister_broker import UnregisterBrokerRequest, UnregisterBrokerResponse


@handles(UnregisterBrokerRequest)
async def unregister_broker(request: UnregisterBrokerRequest, context: RequestContext) -> UnregisterBrokerResponse:
    context.require(Operation.ALTER, Resource.cluster(), explain=True)
    await context.services.controller.catch_up()
    broker = context.broker.metadata.image.brokers.get(request.broker_id)
    if broker is None:
        raise Refusal(ErrorCode.BROKER_ID_NOT_REGISTERED, f"Broker ID {request.broker_id} is not currently registered")
    await context.services.controller.submit(UnregisterBroker(broker.id, broker.epoch))
    return UnregisterBrokerResponse()
