"""ShareGroupHeartbeat: all that a member of a share group says to its coordinator. It gets its records from leaders."""

from odradek.broker.apis.helpers.callers import caller_of
from odradek.broker.apis.helpers.features import require_feature
from odradek.broker.network.yield_budget import YieldBudget
from odradek.broker.requests.context import RequestContext
from odradek.broker.requests.routes import handles
from odradek.broker.security.access import Operation, Resource
from odradek.coordinator.controller.features import SHARE_VERSION
from odradek.coordinator.groups.share.heartbeat import check_request, heartbeat
from odradek.wire.errors import ErrorCode, Refusal
from odradek.wire.messages.share_group_heartbeat import ShareGroupHeartbeatRequest, ShareGroupHeartbeatResponse

_MAX_MEMBER_ID_LENGTH = 36  # of a UUID with its dashes


@handles(ShareGroupHeartbeatRequest)
async def share_group_heartbeat(
    request: ShareGroupHeartbeatRequest, context: RequestContext
) -> ShareGroupHeartbeatResponse:
    require_feature(context, SHARE_VERSION)
    context.require(Operation.READ, Resource.group(request.group_id))
    if not 0 < len(request.member_id) <= _MAX_MEMBER_ID_LENGTH:
        raise Refusal(ErrorCode.INVALID_REQUEST)
    async for name in YieldBudget().over(request.subscribed_topic_names or ()):
        context.require(Operation.DESCRIBE, Resource.topic(name))
    check_request(request)
    return await context.services.groups.write(
        request.group_id, lambda builder: heartbeat(builder, request, caller_of(context))
    )
