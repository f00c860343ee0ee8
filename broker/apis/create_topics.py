"""CreateTopics. Each topic succeeds or fails alone, and is usable on this broker by the time of the reply."""

from collections import Counter

from odradek.broker.apis.helpers.describing import topic_change_timeout_s
from odradek.broker.apis.helpers.new_topics import new_topic
from odradek.broker.network.yield_budget import YieldBudget
from odradek.broker.requests.context import RequestContext
from odradek.broker.requests.routes import handles
from odradek.broker.security.access import Operation, Resource
from odradek.broker.settings.topic import describe
from odradek.coordinator.controller.commands import CreateTopics, NewTopic, Verdict
from odradek.coordinator.controller.topic_names import METADATA_TOPIC
from odradek.wire.errors import ErrorCode, Refusal
from odradek.wire.messages.create_topics import (
    CreatableTopicConfigs,
    CreatableTopicResult,
    CreateTopicsRequest,
    CreateTopicsResponse,
)

_Described = dict[tuple[tuple[str, str], ...], list[CreatableTopicConfigs]]


@handles(CreateTopicsRequest)
async def create_topics(request: CreateTopicsRequest, context: RequestContext) -> CreateTopicsResponse:
    budget = YieldBudget()
    refused = await _refuse_early(request, context)
    topics = [new_topic(topic) async for topic in budget.over(request.topics) if topic.name not in refused]
    try:
        command = CreateTopics(topics, request.validate_only)
        verdicts = (
            await context.services.controller.submit(command, topic_change_timeout_s(context, request.timeout_ms))
            if topics
            else []
        )
    except Refusal as refusal:
        failures = [_failure(Verdict.refused(refusal, each.name)) async for each in budget.over(request.topics)]
        return CreateTopicsResponse(topics=failures)
    described: _Described = {}
    results = [
        _failure(verdict) if verdict.code else _success(context, topic, verdict, described)
        async for topic, verdict in budget.over(zip(topics, verdicts, strict=True))
    ]
    return CreateTopicsResponse(topics=results + await budget.map(_failure, refused.values()))


async def _refuse_early(request: CreateTopicsRequest, context: RequestContext) -> dict[str, Verdict]:
    counts = Counter(topic.name for topic in request.topics)
    refused = {
        name: Verdict(name, code=ErrorCode.INVALID_REQUEST, message="Duplicate topic name.")
        for name, count in counts.items()
        if count > 1
    }
    if METADATA_TOPIC in counts:
        message = f"Creation of internal topic {METADATA_TOPIC} is prohibited."
        refused.setdefault(METADATA_TOPIC, Verdict(METADATA_TOPIC, code=ErrorCode.INVALID_REQUEST, message=message))
    if not context.allows(Operation.CREATE, Resource.cluster()):
        async for name in YieldBudget().over(counts):
            if name not in refused and not context.allows(Operation.CREATE, Resource.topic(name)):
                refused[name] = Verdict(
                    name, code=ErrorCode.TOPIC_AUTHORIZATION_FAILED, message="Authorization failed."
                )
    return refused


def _success(context: RequestContext, topic: NewTopic, verdict: Verdict, described: _Described) -> CreatableTopicResult:
    result = CreatableTopicResult(name=topic.name, topic_id=verdict.topic_id, error_message=None)
    if not context.allows(Operation.DESCRIBE_CONFIGS, Resource.topic(topic.name)):
        result.topic_config_error_code = ErrorCode.TOPIC_AUTHORIZATION_FAILED
    elif context.version >= 5:
        overrides = tuple(topic.configs.items())
        if overrides not in described:  # the topics of a large request mostly share theirs
            described[overrides] = [
                CreatableTopicConfigs(
                    name=config.name, value=topic.configs.get(config.name, config.value), config_source=config.source
                )
                for config in describe(context.broker.settings, topic.configs)
            ]
        result.configs = described[overrides]
        result.num_partitions, result.replication_factor = verdict.partitions, verdict.replication_factor
    return result


def _failure(verdict: Verdict) -> CreatableTopicResult:
    return CreatableTopicResult(name=verdict.topic, error_code=verdict.code, error_message=verdict.message)
