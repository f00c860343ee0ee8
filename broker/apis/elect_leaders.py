"""ElectLeaders: give partitions to their preferred replica, or revive leaderless ones at the risk of losing records."""

from itertools import islice
from typing import Final

from odradek.broker.apis.helpers.describing import admin_timeout_s, standard_message
from odradek.broker.network.yield_budget import YieldBudget
from odradek.broker.requests.context import RequestContext
from odradek.broker.requests.routes import handles
from odradek.broker.security.access import Operation, Resource
from odradek.coordinator.controller.commands import ElectLeaders, Verdict
from odradek.wire.errors import ErrorCode, Refusal
from odradek.wire.messages.elect_leaders import (
    ElectLeadersRequest,
    ElectLeadersResponse,
    PartitionResult,
    ReplicaElectionResult,
)

_PREFERRED: Final = 0
_UNCLEAN: Final = 1


@handles(ElectLeadersRequest)
async def elect_leaders(request: ElectLeadersRequest, context: RequestContext) -> ElectLeadersResponse:
    asked = request.topic_partitions
    partitions = None if asked is None else [(topic.topic, index) for topic in asked for index in topic.partitions]
    code, budget = ErrorCode.NONE, YieldBudget()
    try:
        context.require(Operation.ALTER, Resource.cluster())
        if request.election_type not in (_PREFERRED, _UNCLEAN):
            raise Refusal(ErrorCode.INVALID_REQUEST, f"Unknown election type {request.election_type}")
        command = ElectLeaders(partitions, unclean=request.election_type == _UNCLEAN)
        verdicts = await context.services.controller.submit(command, admin_timeout_s(context, request.timeout_ms))
    except Refusal as refusal:
        code = refusal.code
        verdicts = [Verdict.refused(refusal, *partition) async for partition in budget.over(partitions or ())]

    grouped: list[tuple[str, list[Verdict]]]
    if asked is None:  # every topic is listed, with those of its partitions that needed an election
        by_topic: dict[str, list[Verdict]] = {} if code else {name: [] for name in context.broker.metadata.image.topics}
        for verdict in verdicts:
            by_topic.setdefault(verdict.topic, []).append(verdict)
        grouped = list(by_topic.items())
    else:
        remaining = iter(verdicts)
        grouped = [(topic.topic, list(islice(remaining, len(topic.partitions)))) async for topic in budget.over(asked)]
    results = [
        ReplicaElectionResult(topic=name, partition_result=await budget.map(_result, group)) for name, group in grouped
    ]
    return ElectLeadersResponse(error_code=code, replica_election_results=results)


def _result(verdict: Verdict) -> PartitionResult:
    message = verdict.message or standard_message(verdict.code)
    return PartitionResult(partition_id=verdict.index, error_code=verdict.code, error_message=message)
