"""LeaveGroup: one member goes, or from version 3 several, each with an answer of its own."""

from odradek.broker.coordination.group_coordinator import require_group_id
from odradek.broker.network.yield_budget import YieldBudget
from odradek.broker.requests.context import RequestContext
from odradek.broker.requests.routes import handles
from odradek.broker.security.access import Operation, Resource
from odradek.coordinator.groups import routing
from odradek.wire.messages.leave_group import LeaveGroupRequest, LeaveGroupResponse, MemberIdentity, MemberResponse


@handles(LeaveGroupRequest)
async def leave_group(request: LeaveGroupRequest, context: RequestContext) -> LeaveGroupResponse:
    group_id = request.group_id
    context.require(Operation.READ, Resource.group(group_id))
    require_group_id(group_id)
    leavers = request.members if context.version >= 3 else [MemberIdentity(member_id=request.member_id)]
    errors = await context.services.groups.write(group_id, lambda builder: routing.leave(builder, group_id, leavers))
    if context.version < 3:
        return LeaveGroupResponse(error_code=errors[0])
    return LeaveGroupResponse(
        members=[
            MemberResponse(member_id=leaver.member_id, group_instance_id=leaver.group_instance_id, error_code=error)
            async for leaver, error in YieldBudget().over(zip(leavers, errors, strict=True))
        ]
    )
