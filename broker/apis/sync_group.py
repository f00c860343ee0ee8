"""SyncGroup: the leader of a classic group hands in the assignment, and each member waits for its share."""

from odradek.broker.apis.helpers.callers import caller_of
from odradek.broker.coordination.group_coordinator import require_group_id
from odradek.broker.requests.context import RequestContext
from odradek.broker.requests.routes import handles
from odradek.broker.security.access import Operation, Resource
from odradek.coordinator.groups import routing
from odradek.wire.errors import ErrorCode, Refusal
from odradek.wire.messages.sync_group import SyncGroupRequest, SyncGroupResponse


@handles(SyncGroupRequest)
async def sync_group(request: SyncGroupRequest, context: RequestContext) -> SyncGroupResponse:
    if context.version >= 5 and None in (request.protocol_type, request.protocol_name):
        raise Refusal(ErrorCode.INCONSISTENT_GROUP_PROTOCOL)  # KIP-559 makes both mandatory
    context.require(Operation.READ, Resource.group(request.group_id))
    require_group_id(request.group_id)
    try:
        return await context.services.groups.write(
            request.group_id, lambda builder: routing.sync(builder, request, caller_of(context))
        )
    except Refusal as refusal:
        # Older clients treat a loading coordinator as fatal here. On this code they join again, and wait there.
        if refusal.code == ErrorCode.COORDINATOR_LOAD_IN_PROGRESS:
            raise Refusal(ErrorCode.REBALANCE_IN_PROGRESS) from None
        if refusal.code == ErrorCode.UNKNOWN_SERVER_ERROR:  # the followers would wait for an assignment in vain
            await context.services.groups.force_rebalance(request.group_id, "its assignment was too large to store")
        raise
