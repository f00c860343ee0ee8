"""BrokerRegistration: a broker that starts gets a new broker epoch from the controller."""

from odradek.broker.metadata.lifecycle import NO_EPOCH, SECURITY_PROTOCOLS
from odradek.broker.requests.context import RequestContext
from odradek.broker.requests.routes import handles
from odradek.broker.security.access import Operation, Resource
from odradek.coordinator.controller.image import BrokerInfo, Endpoint
from odradek.wire.errors import ErrorCode, Refusal
from odradek.wire.messages.broker_registration import BrokerRegistrationRequest, BrokerRegistrationResponse, Listener


@handles(BrokerRegistrationRequest)
async def broker_registration(
    request: BrokerRegistrationRequest, context: RequestContext
) -> BrokerRegistrationResponse:
    context.require(Operation.CLUSTER_ACTION, Resource.cluster())
    if request.cluster_id != context.broker.cluster_id:
        raise Refusal(ErrorCode.INCONSISTENT_CLUSTER_ID)
    if request.broker_id < 0 or not request.listeners:
        raise Refusal(ErrorCode.INVALID_REGISTRATION)
    endpoints = tuple(map(_endpoint, request.listeners))
    newcomer = BrokerInfo(request.broker_id, NO_EPOCH, endpoints, request.rack, incarnation=request.incarnation_id)
    epoch = await context.services.election.active().register(newcomer, request.previous_broker_epoch)
    return BrokerRegistrationResponse(broker_epoch=epoch)


def _endpoint(listener: Listener) -> Endpoint:
    if not 0 <= listener.security_protocol < len(SECURITY_PROTOCOLS):
        raise Refusal(ErrorCode.INVALID_REGISTRATION)
    return Endpoint(listener.name, listener.host, listener.port, SECURITY_PROTOCOLS[listener.security_protocol])
