"""BrokerHeartbeat: a broker is alive, and says whether it wants to serve."""

from functools import partial

from odradek.broker.requests.context import RequestContext
from odradek.broker.requests.routes import handles
from odradek.broker.security.access import Operation, Resource
from odradek.wire.messages.broker_heartbeat import BrokerHeartbeatRequest, BrokerHeartbeatResponse


@handles(BrokerHeartbeatRequest)
async def broker_heartbeat(request: BrokerHeartbeatRequest, context: RequestContext) -> BrokerHeartbeatResponse:
    context.require(Operation.CLUSTER_ACTION, Resource.cluster())
    controller = context.services.election.active()
    context.on_close(partial(controller.heartbeats.connection_closed, request.broker_id, context.connection_id))
    is_caught_up = await controller.heartbeat(
        request.broker_id,
        request.broker_epoch,
        request.current_metadata_offset,
        context.connection_id,
        want_fence=request.want_fence or request.want_shut_down,
    )
    is_fenced = not context.broker.metadata.image.is_live(request.broker_id)
    return BrokerHeartbeatResponse(
        is_caught_up=is_caught_up, is_fenced=is_fenced, should_shut_down=request.want_shut_down and is_fenced
    )
