"""DeleteGroups: remove groups that have no members, and their offsets or share state with them."""

from odradek.broker.apis.helpers.group_by_group import answer_each
from odradek.broker.requests.context import RequestContext
from odradek.broker.requests.routes import handles
from odradek.broker.security.access import Operation, Resource
from odradek.wire.errors import Refusal
from odradek.wire.messages.delete_groups import DeletableGroupResult, DeleteGroupsRequest, DeleteGroupsResponse


@handles(DeleteGroupsRequest)
async def delete_groups(request: DeleteGroupsRequest, context: RequestContext) -> DeleteGroupsResponse:
    group_ids = dict.fromkeys(request.groups_names)
    return DeleteGroupsResponse(
        results=await answer_each(context, group_ids, lambda group_id: _delete(group_id, context))
    )


async def _delete(group_id: str, context: RequestContext) -> DeletableGroupResult:
    try:
        context.require(Operation.DELETE, Resource.group(group_id))
        await context.services.groups.share.delete_group(group_id)
    except Refusal as refusal:
        return DeletableGroupResult(group_id=group_id, error_code=refusal.code)
    return DeletableGroupResult(group_id=group_id)
