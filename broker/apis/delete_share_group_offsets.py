"""DeleteShareGroupOffsets: make an empty share group forget topics, so that `share.auto.offset.reset` applies again."""

from odradek.broker.apis.helpers.error_messages import always_with_a_message
from odradek.broker.apis.helpers.features import require_feature
from odradek.broker.network.yield_budget import YieldBudget
from odradek.broker.requests.context import RequestContext
from odradek.broker.requests.routes import handles
from odradek.broker.security.access import Operation, Resource
from odradek.coordinator.controller.features import SHARE_VERSION
from odradek.wire.errors import ErrorCode, Refusal
from odradek.wire.messages.delete_share_group_offsets import (
    DeleteShareGroupOffsetsRequest,
    DeleteShareGroupOffsetsResponse,
    DeleteShareGroupOffsetsResponseTopic,
)
from odradek.wire.uuids import ZERO_UUID


@handles(DeleteShareGroupOffsetsRequest)
async def delete_share_group_offsets(
    request: DeleteShareGroupOffsetsRequest, context: RequestContext
) -> DeleteShareGroupOffsetsResponse:
    require_feature(context, SHARE_VERSION)
    context.require(Operation.DELETE, Resource.group(request.group_id), explain=True)
    if not request.group_id:
        raise Refusal(ErrorCode.INVALID_GROUP_ID, "The group id is invalid.")
    answers, allowed, budget = [], [], YieldBudget()
    async for name in budget.over(topic.topic_name for topic in request.topics):
        if context.allows(Operation.READ, Resource.topic(name)):
            allowed.append(name)
        else:
            answers.append(
                _answer(name, ZERO_UUID, Refusal(ErrorCode.TOPIC_AUTHORIZATION_FAILED, "Topic authorization failed."))
            )
    known = context.broker.metadata.image.topics
    ids = {name: known[name].id for name in allowed if name in known}
    with always_with_a_message():
        failures = await context.services.groups.share.delete_offsets(request.group_id, set(ids.values()))
    if failures is None:  # Kafka says nothing of the topics then
        return DeleteShareGroupOffsetsResponse(responses=answers)
    answers += [_answer(name, id_, failures[id_]) for name, id_ in ids.items() if id_ in failures]
    async for name in budget.over(allowed):
        if ids.get(name) not in failures:
            message = (
                "There is no offset information to delete."
                if name in ids
                else "This server does not host this topic-partition."
            )
            answers.append(_answer(name, ZERO_UUID, Refusal(ErrorCode.UNKNOWN_TOPIC_OR_PARTITION, message)))
    return DeleteShareGroupOffsetsResponse(responses=answers)


def _answer(name: str, topic_id: bytes, failure: Refusal | None) -> DeleteShareGroupOffsetsResponseTopic:
    answer = DeleteShareGroupOffsetsResponseTopic(topic_name=name, topic_id=topic_id)
    if failure is not None:
        answer.error_code, answer.error_message = failure.code, failure.message or failure.code.name
    return answer
