"""InspectGroups: the groups coordinated here, for any broker's console.

Unlike Kafka's requests it says which shards it covers, tells why groups rebalanced, and waits for no replica.
"""

from odradek.broker.network.yield_budget import YieldBudget
from odradek.broker.requests.context import RequestContext
from odradek.broker.requests.routes import handles
from odradek.broker.security.access import Operation, Resource
from odradek.coordinator.groups.group_type import Group, MemberSummary
from odradek.coordinator.groups.rebalance_history import Rebalance
from odradek.coordinator.groups.table import GroupTable
from odradek.wire.messages.inspect_groups import (
    AssignedTopic,
    CausingClient,
    CommittedTopic,
    InspectedGroup,
    InspectedMember,
    InspectGroupsRequest,
    InspectGroupsResponse,
    RebalanceCause,
)


@handles(InspectGroupsRequest)
async def inspect_groups(request: InspectGroupsRequest, context: RequestContext) -> InspectGroupsResponse:
    context.require(Operation.CLUSTER_ACTION, Resource.cluster())
    runtime = context.services.groups.runtime
    shards = runtime.loaded()
    response = InspectGroupsResponse(shards=list(shards))
    if request.group_ids is None:
        response.group_ids = [group_id for shard in shards.values() for group_id in shard.groups]
    async for group_id in YieldBudget().over(dict.fromkeys(request.group_ids or ())):
        if shards and (shard := shards.get(runtime.index_of(group_id))) and group_id in shard.groups:
            response.groups.append(_inspect(shard, shard.groups[group_id], request.with_members))
    return response


def _inspect(shard: GroupTable, group: Group, with_members: bool) -> InspectedGroup:
    image = shard.image()
    inspected = InspectedGroup(
        id=group.id,
        kind=group.kind,
        state=group.state.value,
        epoch=group.epoch,
        member_count=len(group.members),
        subscribed_topics=sorted(group.subscribed_topics() or ()),
    )
    for name, commits in shard.offsets.committed(group.id).items():
        kept = {index: commit.value.offset for index, commit in commits.items() if not commit.outlived(name, image)}
        inspected.committed.append(CommittedTopic(name=name, partitions=list(kept), offsets=list(kept.values())))
    if with_members:
        inspected.members = list(map(_member, shard.type_of(group).summarize_members(group, image)))
        inspected.rebalances = list(map(_cause, group.rebalances))
    return inspected


def _member(member: MemberSummary) -> InspectedMember:
    topics = [AssignedTopic(name=name, partitions=indexes) for name, indexes in member.assignment.items()]
    return InspectedMember(
        id=member.id,
        client_id=member.client_id,
        instance_id=member.instance_id,
        assignment=topics,
        active_tasks=list(member.active_tasks),
        standby_tasks=list(member.standby_tasks),
    )


def _cause(rebalance: Rebalance) -> RebalanceCause:
    return RebalanceCause(
        generation=rebalance.generation,
        reason=rebalance.reason,
        timestamp=-1 if rebalance.at_ms is None else rebalance.at_ms,
        clients=[CausingClient(id=client.id, host=client.host) for client in rebalance.clients],
    )
