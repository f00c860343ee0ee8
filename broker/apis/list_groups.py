"""ListGroups: the groups that this broker coordinates. A client asks every broker."""

from odradek.broker.requests.context import RequestContext
from odradek.broker.requests.routes import handles
from odradek.broker.security.access import Operation, Resource
from odradek.coordinator.groups import describe
from odradek.wire.messages.list_groups import ListGroupsRequest, ListGroupsResponse


@handles(ListGroupsRequest)
async def list_groups(request: ListGroupsRequest, context: RequestContext) -> ListGroupsResponse:
    states = {state.strip().lower() for state in request.states_filter}
    kinds = {kind.lower() for kind in request.types_filter}
    shards = await context.services.groups.runtime.read_all(lambda shard: describe.list_groups(shard, states, kinds))
    sees_all = context.allows(Operation.DESCRIBE, Resource.cluster())
    return ListGroupsResponse(
        groups=[
            group
            for groups in shards
            for group in groups
            if sees_all or context.allows(Operation.DESCRIBE, Resource.group(group.group_id))
        ]
    )
