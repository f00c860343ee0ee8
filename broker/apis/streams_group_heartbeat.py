"""StreamsGroupHeartbeat: all that a member of a streams group (KIP-1071) says to its coordinator.

The coordinator works out which internal topics are missing, and this handler creates them, with the member's rights.
"""

from msgspec.structs import replace

from odradek.broker.apis.helpers.callers import caller_of
from odradek.broker.apis.helpers.features import require_feature
from odradek.broker.apis.helpers.new_topics import new_topic
from odradek.broker.requests.context import RequestContext
from odradek.broker.requests.quotas.entities import MUTATIONS
from odradek.broker.requests.routes import handles
from odradek.broker.security.access import Operation, Resource
from odradek.coordinator.controller.commands import CreateTopics, Verdict
from odradek.coordinator.controller.features import STREAMS_VERSION
from odradek.coordinator.groups.streams.heartbeat import heartbeat
from odradek.coordinator.groups.streams.topology import topics_named_in
from odradek.coordinator.groups.streams.validation import MAX_QUOTED, check_request, check_topic_names
from odradek.wire.errors import ErrorCode, Refusal
from odradek.wire.messages.create_topics import CreatableTopic, CreatableTopicConfig
from odradek.wire.messages.streams_group_heartbeat import (
    StatusCode,
    StreamsGroupHeartbeatRequest,
    StreamsGroupHeartbeatResponse,
    TopicInfo,
)

_CREATE_TIMEOUT_S = 2  # a heartbeat must not wait long for the controller, and the next one tries again
_FAILURES_SHOWN = 3


@handles(StreamsGroupHeartbeatRequest)
async def streams_group_heartbeat(
    request: StreamsGroupHeartbeatRequest, context: RequestContext
) -> StreamsGroupHeartbeatResponse:
    require_feature(context, STREAMS_VERSION)
    context.require(Operation.READ, Resource.group(request.group_id))
    if request.topology is not None:
        names = topics_named_in(request.topology.subtopologies)
        check_topic_names(names)
        for name in names:
            context.require(Operation.DESCRIBE, Resource.topic(name))
    check_request(request)
    response, missing = await context.services.groups.write(
        request.group_id, lambda builder: heartbeat(builder, request, caller_of(context))
    )
    if missing and (trouble := await _create(missing, context)):
        response.status = [
            replace(each, status_detail=f"{each.status_detail}; {trouble}.")
            if each.status_code == StatusCode.MISSING_INTERNAL_TOPICS
            else each
            for each in response.status or ()
        ]
    return response


async def _create(topics: list[TopicInfo], context: RequestContext) -> str | None:
    """Create the internal topics. Returns what stood in the way, in Kafka's words."""
    if not context.allows(Operation.CREATE, Resource.cluster()):
        denied = [topic.name for topic in topics if not context.allows(Operation.CREATE, Resource.topic(topic.name))]
        if denied:
            return f"Unauthorized to CREATE on topics {', '.join(denied)[:MAX_QUOTED]}"
    verdicts = await _submit(topics, context)
    failed = [each for each in verdicts if each.code not in (ErrorCode.NONE, ErrorCode.TOPIC_ALREADY_EXISTS)]
    if not failed:
        return None
    shown = ", ".join(
        f"{each.topic} ({each.message or ErrorCode(each.code).name})" for each in failed[:_FAILURES_SHOWN]
    )
    more = len(failed) - _FAILURES_SHOWN
    return f"Creation failed: {shown}" + (f" and {more} more" if more > 0 else "")


async def _submit(topics: list[TopicInfo], context: RequestContext) -> list[Verdict]:
    """Ask the controller, within the member's quota on new partitions (KIP-599)."""
    quota = context.services.quotas.of_client(MUTATIONS, context.principal, context.client_id)
    try:
        if quota is not None and quota.spend(0):
            raise Refusal(ErrorCode.THROTTLING_QUOTA_EXCEEDED, "The throttling quota has been exceeded.")
        command = CreateTopics([new_topic(_creatable(topic)) for topic in topics])
        verdicts = await context.services.controller.submit(command, _CREATE_TIMEOUT_S)
    except Refusal as refusal:
        return [Verdict.refused(refusal, topic.name) for topic in topics]
    if quota is not None:
        quota.spend(sum(each.partitions for each in verdicts if not each.code))
    return verdicts


def _creatable(topic: TopicInfo) -> CreatableTopic:
    return CreatableTopic(
        name=topic.name,
        num_partitions=topic.partitions,
        replication_factor=topic.replication_factor or -1,
        configs=[CreatableTopicConfig(name=each.key, value=each.value) for each in topic.topic_configs],
    )
