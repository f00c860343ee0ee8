"""CreatePartitions: raise the partition count of topics. Each succeeds or fails alone."""

from collections import Counter

from odradek.broker.apis.helpers.describing import topic_change_timeout_s
from odradek.broker.network.yield_budget import YieldBudget
from odradek.broker.requests.context import RequestContext
from odradek.broker.requests.routes import handles
from odradek.broker.security.access import Operation, Resource
from odradek.coordinator.controller.commands import CreatePartitions, MorePartitions, Verdict
from odradek.wire.errors import ErrorCode, Refusal
from odradek.wire.messages.create_partitions import (
    CreatePartitionsRequest,
    CreatePartitionsResponse,
    CreatePartitionsTopic,
    CreatePartitionsTopicResult,
)


@handles(CreatePartitionsRequest)
async def create_partitions(request: CreatePartitionsRequest, context: RequestContext) -> CreatePartitionsResponse:
    refused, budget = {}, YieldBudget()
    async for name, count in budget.over(Counter(topic.name for topic in request.topics).items()):
        if count > 1:
            refused[name] = Verdict(name, code=ErrorCode.INVALID_REQUEST, message="Duplicate topic name.")
        elif not context.allows(Operation.ALTER, Resource.topic(name)):
            refused[name] = Verdict(name, code=ErrorCode.TOPIC_AUTHORIZATION_FAILED)
    verdicts = list(refused.values())
    if topics := [_more_partitions(topic) async for topic in budget.over(request.topics) if topic.name not in refused]:
        command = CreatePartitions(topics, request.validate_only)
        try:
            verdicts += await context.services.controller.submit(
                command, topic_change_timeout_s(context, request.timeout_ms)
            )
        except Refusal as refusal:
            verdicts = [Verdict.refused(refusal, topic.name) async for topic in budget.over(request.topics)]
    return CreatePartitionsResponse(
        results=[
            CreatePartitionsTopicResult(name=verdict.topic, error_code=verdict.code, error_message=verdict.message)
            async for verdict in budget.over(verdicts)
        ]
    )


def _more_partitions(topic: CreatePartitionsTopic) -> MorePartitions:
    assignments = None if topic.assignments is None else [assignment.broker_ids for assignment in topic.assignments]
    return MorePartitions(topic.name, topic.count, assignments)
