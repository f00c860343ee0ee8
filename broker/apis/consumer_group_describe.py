"""ConsumerGroupDescribe: the epochs, members and assignments of consumer groups (KIP-848)."""

from odradek.broker.apis.helpers.features import require_feature
from odradek.broker.apis.helpers.group_by_group import add_authorized_operations, answer_each
from odradek.broker.coordination.group_coordinator import require_group_id
from odradek.broker.requests.context import RequestContext
from odradek.broker.requests.routes import handles
from odradek.broker.security.access import Operation, Resource
from odradek.coordinator.controller.features import GROUP_VERSION
from odradek.coordinator.groups import describe
from odradek.wire.codec import encode
from odradek.wire.errors import ErrorCode, Refusal
from odradek.wire.messages.consumer_group_describe import (
    ConsumerGroupDescribeRequest,
    ConsumerGroupDescribeResponse,
    DescribedGroup,
)


@handles(ConsumerGroupDescribeRequest)
async def consumer_group_describe(
    request: ConsumerGroupDescribeRequest, context: RequestContext
) -> ConsumerGroupDescribeResponse:
    groups = await answer_each(context, request.group_ids, lambda group_id: _describe(group_id, context), _bytes_in)
    if request.include_authorized_operations:
        add_authorized_operations(context, groups)
    return ConsumerGroupDescribeResponse(groups=groups)


async def _describe(group_id: str, context: RequestContext) -> DescribedGroup:
    try:
        require_feature(context, GROUP_VERSION)
        context.require(Operation.DESCRIBE, Resource.group(group_id))
        require_group_id(group_id)
        group = await context.services.groups.runtime.read(
            group_id, lambda shard: describe.describe_consumer_group(shard, group_id)
        )
        if not all(context.allows(Operation.DESCRIBE, Resource.topic(name)) for name in _assigned_topics(group)):
            raise Refusal(
                ErrorCode.TOPIC_AUTHORIZATION_FAILED, "The group reads topics that the client may not describe."
            )
    except Refusal as refusal:
        return DescribedGroup(group_id=group_id, error_code=refusal.code, error_message=refusal.message)
    return group


def _assigned_topics(group: DescribedGroup) -> set[str]:
    assignments = [each for member in group.members for each in (member.assignment, member.target_assignment)]
    return {topic.topic_name for assignment in assignments for topic in assignment.topic_partitions}


def _bytes_in(group: DescribedGroup) -> int:
    return len(encode(ConsumerGroupDescribeResponse(groups=[group]), 0)) if group.members else 0
