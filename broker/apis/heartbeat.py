"""Heartbeat: a member of a classic group shows that it is alive, and learns whether a rebalance has begun."""

from odradek.broker.apis.helpers.callers import caller_of
from odradek.broker.coordination.group_coordinator import require_group_id
from odradek.broker.requests.context import RequestContext
from odradek.broker.requests.routes import handles
from odradek.broker.security.access import Operation, Resource
from odradek.coordinator.groups import routing
from odradek.wire.errors import ErrorCode, Refusal
from odradek.wire.messages.heartbeat import HeartbeatRequest, HeartbeatResponse


@handles(HeartbeatRequest)
async def heartbeat(request: HeartbeatRequest, context: RequestContext) -> HeartbeatResponse:
    context.require(Operation.READ, Resource.group(request.group_id))
    require_group_id(request.group_id)
    caller = caller_of(context)
    try:
        error = await context.services.groups.write(
            request.group_id, lambda builder: routing.heartbeat(builder, request, caller)
        )
    except Refusal as refusal:
        # No session runs while the group loads, so the member may as well carry on.
        error = ErrorCode.NONE if refusal.code == ErrorCode.COORDINATOR_LOAD_IN_PROGRESS else refusal.code
    return HeartbeatResponse(error_code=error)
