"""DeleteGroups: remove groups that have no members, and their offsets with them."""

from odradek.broker.call import Call
from odradek.broker.coordination.group_by_group import answer_each
from odradek.broker.dispatch import handles
from odradek.broker.security.access import Operation, Resource
from odradek.coordinator.groups import admin
from odradek.wire.errors import Refusal
from odradek.wire.messages.delete_groups import DeletableGroupResult, DeleteGroupsRequest, DeleteGroupsResponse


@handles(DeleteGroupsRequest)
async def delete_groups(request: DeleteGroupsRequest, call: Call) -> DeleteGroupsResponse:
    group_ids = dict.fromkeys(request.groups_names)
    return DeleteGroupsResponse(results=await answer_each(call, group_ids, lambda group_id: _delete(group_id, call)))


async def _delete(group_id: str, call: Call) -> DeletableGroupResult:
    try:
        call.require(Operation.DELETE, Resource.group(group_id))
        await call.node.groups.write(group_id, lambda plan: admin.delete_group(plan, group_id))
    except Refusal as refusal:
        return DeletableGroupResult(group_id=group_id, error_code=refusal.code)
    return DeletableGroupResult(group_id=group_id)
