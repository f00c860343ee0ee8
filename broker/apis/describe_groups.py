"""DescribeGroups: the state and members of classic groups."""

from odradek.broker.apis.helpers.group_by_group import add_authorized_operations, answer_each
from odradek.broker.requests.context import RequestContext
from odradek.broker.requests.routes import handles
from odradek.broker.security.access import Operation, Resource
from odradek.coordinator.groups import describe
from odradek.wire.errors import ErrorCode, Refusal
from odradek.wire.messages.describe_groups import DescribedGroup, DescribeGroupsRequest, DescribeGroupsResponse


@handles(DescribeGroupsRequest)
async def describe_groups(request: DescribeGroupsRequest, context: RequestContext) -> DescribeGroupsResponse:
    groups = await answer_each(context, request.groups, lambda group_id: _describe(group_id, context), _bytes_in)
    if request.include_authorized_operations:
        add_authorized_operations(context, groups)
    return DescribeGroupsResponse(groups=groups)


async def _describe(group_id: str, context: RequestContext) -> DescribedGroup:
    try:
        context.require(Operation.DESCRIBE, Resource.group(group_id))
        return await context.services.groups.runtime.read(
            group_id, lambda shard: describe.describe_classic_group(shard, group_id)
        )
    except Refusal as refusal:
        if refusal.code != ErrorCode.GROUP_ID_NOT_FOUND:
            return DescribedGroup(group_id=group_id, error_code=refusal.code)
        # Before version 6 the state alone says that there is no such group (KIP-1043).
        error = refusal.code if context.version >= 6 else ErrorCode.NONE
        return DescribedGroup(group_id=group_id, group_state="Dead", error_code=error, error_message=refusal.message)


def _bytes_in(group: DescribedGroup) -> int:
    return sum(
        len(member.member_id) + len(member.client_id) + len(member.member_metadata) + len(member.member_assignment)
        for member in group.members
    )
