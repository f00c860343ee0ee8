"""ConsumerGroupHeartbeat: all that a member of a consumer group (KIP-848) says to its coordinator."""

from odradek.broker.apis.helpers.callers import caller_of
from odradek.broker.apis.helpers.features import require_feature
from odradek.broker.coordination.patterns import WholeNameMatcher
from odradek.broker.requests.context import RequestContext
from odradek.broker.requests.routes import handles
from odradek.broker.security.access import Operation, Resource
from odradek.coordinator.controller.features import GROUP_VERSION
from odradek.coordinator.groups.consumer.heartbeat import check_request, heartbeat, pattern_to_match
from odradek.coordinator.groups.consumer.target import Matches
from odradek.wire.errors import Refusal
from odradek.wire.messages.consumer_group_heartbeat import ConsumerGroupHeartbeatRequest, ConsumerGroupHeartbeatResponse


@handles(ConsumerGroupHeartbeatRequest)
async def consumer_group_heartbeat(
    request: ConsumerGroupHeartbeatRequest, context: RequestContext
) -> ConsumerGroupHeartbeatResponse:
    require_feature(context, GROUP_VERSION)
    context.require(Operation.READ, Resource.group(request.group_id))
    for name in request.subscribed_topic_names or ():
        context.require(Operation.DESCRIBE, Resource.topic(name))
    check_request(request, context.version, context.broker.settings)
    matches = await _match(request, context)
    return await context.services.groups.write(
        request.group_id, lambda builder: heartbeat(builder, request, caller_of(context), matches)
    )


async def _match(request: ConsumerGroupHeartbeatRequest, context: RequestContext) -> Matches | Refusal | None:
    """Match the member's pattern against the topics.

    A member waits only for its own pattern, which matches no topic that the member may not know of.
    """
    groups = context.services.groups
    pattern = pattern_to_match((await groups.runtime.hosted(request.group_id)).state, request)
    if not pattern:
        return None
    try:
        if context.broker.settings["strict"] and not groups.deferred_matching.is_ready(request.group_id, pattern):
            await WholeNameMatcher.of(pattern)  # a bad one is refused at once
            return None
        topics, revision = await groups.matcher.match(pattern)
    except Refusal as refusal:
        return refusal
    visible = frozenset(name for name in topics if context.allows(Operation.DESCRIBE, Resource.topic(name)))
    return Matches(pattern, visible, revision)
