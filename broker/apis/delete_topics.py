"""DeleteTopics, by name or by id. Each broker removes its own replicas when it sees the topic go."""

from collections import Counter

from odradek.broker.apis.helpers.describing import standard_message, topic_change_timeout_s
from odradek.broker.network.yield_budget import YieldBudget
from odradek.broker.requests.context import RequestContext
from odradek.broker.requests.routes import handles
from odradek.broker.security.access import Operation, Resource
from odradek.coordinator.controller.commands import DeleteTopics
from odradek.coordinator.controller.image import Topic
from odradek.wire.errors import ErrorCode, Refusal
from odradek.wire.messages.delete_topics import DeletableTopicResult, DeleteTopicsRequest, DeleteTopicsResponse
from odradek.wire.uuids import ZERO_UUID

_Wanted = tuple[str | None, bytes]  # a name or an id


@handles(DeleteTopicsRequest)
async def delete_topics(request: DeleteTopicsRequest, context: RequestContext) -> DeleteTopicsResponse:
    wanted: list[_Wanted] = [(topic.name, topic.topic_id) for topic in request.topics]
    wanted += [(name, ZERO_UUID) for name in request.topic_names]
    try:
        return DeleteTopicsResponse(
            responses=await _delete(context, wanted, topic_change_timeout_s(context, request.timeout_ms))
        )
    except Refusal as refusal:
        return DeleteTopicsResponse(
            responses=[_result(each, refusal.code) async for each in YieldBudget().over(wanted)]
        )


async def _delete(context: RequestContext, wanted: list[_Wanted], timeout_s: float) -> list[DeletableTopicResult]:
    if not context.broker.settings["delete.topic.enable"]:
        raise Refusal(ErrorCode.TOPIC_DELETION_DISABLED if context.version >= 3 else ErrorCode.INVALID_REQUEST)
    await context.services.controller.catch_up(timeout_s)  # the topic may just have been made through another broker
    results, budget = [], YieldBudget()
    doomed: dict[bytes, list[str]] = {}
    counts = Counter(wanted)
    async for each, count in budget.over(counts.items()):
        found = _refuse_malformed(each, count) or _find(context, each)
        if isinstance(found, Topic):
            doomed.setdefault(found.id, []).append(found.name)
        else:
            results.append(found)
    ids = []
    for topic_id, names in doomed.items():
        if len(names) == 1:
            ids.append(topic_id)
        else:
            message = "The provided topic name maps to an ID that was already supplied."
            results.append(_result((names[0], topic_id), ErrorCode.INVALID_REQUEST, message))
    verdicts = await context.services.controller.submit(DeleteTopics(ids), timeout_s) if ids else []
    async for verdict in budget.over(verdicts):
        name, code = doomed[verdict.topic_id][0], verdict.code
        if code and (name, ZERO_UUID) in counts:  # somebody else was quicker
            code = ErrorCode.UNKNOWN_TOPIC_OR_PARTITION
        results.append(_result((name, verdict.topic_id), code, standard_message(code)))
    return results


def _refuse_malformed(wanted: _Wanted, count: int) -> DeletableTopicResult | None:
    name, topic_id = wanted
    if name is None and topic_id == ZERO_UUID:
        message = "Neither topic name nor id were specified."
    elif name is not None and topic_id != ZERO_UUID:
        message = "You may not specify both topic name and topic id."
    elif count > 1:
        message = "Duplicate topic id." if name is None else "Duplicate topic name."
    else:
        return None
    return _result(wanted, ErrorCode.INVALID_REQUEST, message)


def _find(context: RequestContext, wanted: _Wanted) -> Topic | DeletableTopicResult:
    """Find the topic to delete. Whoever may not describe a topic learns neither its name nor whether it exists."""
    image = context.broker.metadata.image
    name, topic_id = wanted
    topic = image.topics_by_id.get(topic_id) if name is None else image.topics.get(name)
    if name is None and topic is None:
        return _result(wanted, ErrorCode.UNKNOWN_TOPIC_ID, standard_message(ErrorCode.UNKNOWN_TOPIC_ID))
    resource = Resource.topic(topic.name if topic else name or "")
    may_delete_any = context.allows(Operation.DELETE, Resource.cluster())
    may_delete = may_delete_any or context.allows(Operation.DELETE, resource)
    # An id needs only the right to delete. A name needs the right to describe too, which an ACL can deny alone.
    if not (may_delete_any or (may_delete and name is None) or context.allows(Operation.DESCRIBE, resource)):
        code = ErrorCode.TOPIC_AUTHORIZATION_FAILED
    elif topic is None:
        code = ErrorCode.UNKNOWN_TOPIC_OR_PARTITION
    elif not may_delete:
        code, wanted = ErrorCode.TOPIC_AUTHORIZATION_FAILED, (topic.name, topic_id)
    else:
        return topic
    return _result(wanted, code, standard_message(code))


def _result(topic: _Wanted, code: ErrorCode, message: str | None = None) -> DeletableTopicResult:
    return DeletableTopicResult(name=topic[0], topic_id=topic[1], error_code=code, error_message=message)
