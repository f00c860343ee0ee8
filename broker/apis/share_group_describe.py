"""ShareGroupDescribe: the epochs, members and assignments of share groups."""

from odradek.broker.apis.helpers.error_messages import always_with_a_message
from odradek.broker.apis.helpers.features import require_feature
from odradek.broker.apis.helpers.group_by_group import add_authorized_operations, answer_each
from odradek.broker.coordination.group_coordinator import require_group_id
from odradek.broker.requests.context import RequestContext
from odradek.broker.requests.routes import handles
from odradek.broker.security.access import Operation, Resource
from odradek.coordinator.controller.features import SHARE_VERSION
from odradek.coordinator.groups.share.describe import describe_share_group
from odradek.wire.codec import encode
from odradek.wire.errors import ErrorCode, Refusal
from odradek.wire.messages.share_group_describe import (
    DescribedGroup,
    ShareGroupDescribeRequest,
    ShareGroupDescribeResponse,
)


@handles(ShareGroupDescribeRequest)
async def share_group_describe(
    request: ShareGroupDescribeRequest, context: RequestContext
) -> ShareGroupDescribeResponse:
    groups = await answer_each(context, request.group_ids, lambda group_id: _describe(group_id, context), _bytes_in)
    if request.include_authorized_operations:
        add_authorized_operations(context, groups)
    return ShareGroupDescribeResponse(groups=groups)


async def _describe(group_id: str, context: RequestContext) -> DescribedGroup:
    try:
        require_feature(context, SHARE_VERSION)
        context.require(Operation.DESCRIBE, Resource.group(group_id))
        require_group_id(group_id)
        with always_with_a_message():
            group = await context.services.groups.runtime.read(
                group_id, lambda shard: describe_share_group(shard, group_id)
            )
        names = {topic.topic_name for member in group.members for topic in member.assignment.topic_partitions}
        if not all(context.allows(Operation.DESCRIBE, Resource.topic(name)) for name in names):
            raise Refusal(
                ErrorCode.TOPIC_AUTHORIZATION_FAILED, "The group reads topics that the client may not describe."
            )
    except Refusal as refusal:
        return DescribedGroup(group_id=group_id, error_code=refusal.code, error_message=refusal.message)
    return group


def _bytes_in(group: DescribedGroup) -> int:
    return len(encode(ShareGroupDescribeResponse(groups=[group]), 1)) if group.members else 0
