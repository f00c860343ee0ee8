"""AlterPartitionReassignments: start or cancel moves of partitions. The reply does not wait for the copying."""

from itertools import islice

from odradek.broker.apis.helpers.describing import admin_timeout_s
from odradek.broker.network.yield_budget import YieldBudget
from odradek.broker.requests.context import RequestContext
from odradek.broker.requests.routes import handles
from odradek.broker.security.access import Operation, Resource
from odradek.coordinator.controller.commands import Reassign, Verdict
from odradek.wire.errors import Refusal
from odradek.wire.messages.alter_partition_reassignments import (
    AlterPartitionReassignmentsRequest,
    AlterPartitionReassignmentsResponse,
    ReassignablePartitionResponse,
    ReassignableTopicResponse,
)


@handles(AlterPartitionReassignmentsRequest)
async def alter_partition_reassignments(
    request: AlterPartitionReassignmentsRequest, context: RequestContext
) -> AlterPartitionReassignmentsResponse:
    targets = [
        (topic.name, each.partition_index, each.replicas) for topic in request.topics for each in topic.partitions
    ]
    response, budget = AlterPartitionReassignmentsResponse(), YieldBudget()
    try:
        context.require(Operation.ALTER, Resource.cluster(), explain=True)
        if not request.topics:
            return response
        command = Reassign(targets, request.allow_replication_factor_change)
        verdicts = await context.services.controller.submit(command, admin_timeout_s(context, request.timeout_ms))
        response.allow_replication_factor_change = request.allow_replication_factor_change
        response.error_message = None
    except Refusal as refusal:
        verdicts = [Verdict.refused(refusal, name, index) async for name, index, _ in budget.over(targets)]
        response.error_code, response.error_message = refusal.code, refusal.message
    results = iter(await budget.map(_result, verdicts))
    response.responses = [
        ReassignableTopicResponse(name=topic.name, partitions=list(islice(results, len(topic.partitions))))
        async for topic in budget.over(request.topics)
    ]
    return response


def _result(of: Verdict) -> ReassignablePartitionResponse:
    return ReassignablePartitionResponse(partition_index=of.index, error_code=of.code, error_message=of.message)
