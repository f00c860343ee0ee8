"""JoinGroup: a member of a classic group asks to join the next generation, and waits until that is formed."""

from msgspec.structs import replace

from odradek.broker.apis.helpers.callers import caller_of
from odradek.broker.coordination.group_coordinator import require_group_id
from odradek.broker.requests.context import RequestContext
from odradek.broker.requests.routes import handles
from odradek.broker.security.access import Operation, Resource
from odradek.coordinator.groups import routing
from odradek.coordinator.groups.consumer.classic_members import RefusedByConsumerGroup
from odradek.wire.errors import ErrorCode, Refusal
from odradek.wire.messages.join_group import JoinGroupRequest, JoinGroupResponse

_NOT_FROM_THE_GROUP = (
    ErrorCode.GROUP_AUTHORIZATION_FAILED,
    ErrorCode.NOT_COORDINATOR,
    ErrorCode.COORDINATOR_LOAD_IN_PROGRESS,
)


@handles(JoinGroupRequest)
async def join_group(request: JoinGroupRequest, context: RequestContext) -> JoinGroupResponse:
    settings = context.broker.settings
    try:
        context.require(Operation.READ, Resource.group(request.group_id))
        require_group_id(request.group_id)
        lowest, highest = settings["group.min.session.timeout.ms"], settings["group.max.session.timeout.ms"]
        if not lowest <= request.session_timeout_ms <= highest:
            raise Refusal(ErrorCode.INVALID_SESSION_TIMEOUT)
        caller = caller_of(context)
        response = await context.services.groups.write(
            request.group_id, lambda builder: routing.join(builder, request, caller)
        )
    except Refusal as refusal:
        is_bare = refusal.code in _NOT_FROM_THE_GROUP or isinstance(refusal, RefusedByConsumerGroup)
        response = JoinGroupResponse(error_code=refusal.code, member_id="" if is_bare else request.member_id)
    if response.error_code or not response.protocol_name:
        return replace(response, protocol_name=None if context.version >= 7 else "")
    return response
