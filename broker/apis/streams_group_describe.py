"""StreamsGroupDescribe: the topologies, members and tasks of streams groups (KIP-1071)."""

from odradek.broker.apis.helpers.features import require_feature
from odradek.broker.apis.helpers.group_by_group import add_authorized_operations, answer_each
from odradek.broker.coordination.group_coordinator import require_group_id
from odradek.broker.requests.context import RequestContext
from odradek.broker.requests.routes import handles
from odradek.broker.security.access import Operation, Resource
from odradek.coordinator.controller.features import STREAMS_VERSION
from odradek.coordinator.groups.streams.describe import describe
from odradek.coordinator.groups.streams.topology import topics_named_in
from odradek.wire.codec import encode
from odradek.wire.errors import ErrorCode, Refusal
from odradek.wire.messages.streams_group_describe import (
    DescribedGroup,
    StreamsGroupDescribeRequest,
    StreamsGroupDescribeResponse,
)


@handles(StreamsGroupDescribeRequest)
async def streams_group_describe(
    request: StreamsGroupDescribeRequest, context: RequestContext
) -> StreamsGroupDescribeResponse:
    groups = await answer_each(
        context,
        request.group_ids,
        lambda group_id: _describe(group_id, context, with_description=request.include_topology_description),
        lambda group: len(encode(StreamsGroupDescribeResponse(groups=[group]), context.version)),
    )
    if request.include_authorized_operations:
        add_authorized_operations(context, groups)
    return StreamsGroupDescribeResponse(groups=groups)


async def _describe(group_id: str, context: RequestContext, *, with_description: bool) -> DescribedGroup:
    try:
        require_feature(context, STREAMS_VERSION)
        context.require(Operation.DESCRIBE, Resource.group(group_id))
        require_group_id(group_id)
        group = await context.services.groups.runtime.read(
            group_id, lambda shard: describe(shard, group_id, with_description=with_description)
        )
        topics = topics_named_in(group.topology.subtopologies or ()) if group.topology else []
        if not all(context.allows(Operation.DESCRIBE, Resource.topic(name)) for name in topics):
            raise Refusal(
                ErrorCode.TOPIC_AUTHORIZATION_FAILED, "The group uses topics that the client may not describe."
            )
    except Refusal as refusal:
        return DescribedGroup(group_id=group_id, error_code=refusal.code, error_message=refusal.message)
    return group
