"""A broker asks a coordinator about its groups, of whatever type, for the console. Not one of Kafka's APIs."""

from __future__ import annotations

from odradek.wire.declaration import Int16, Int32, Int64, Request, Response, Struct, answers, message


@message(key=1022, versions=(0, 0), flexible_since=0)
class InspectGroupsRequest(Request["InspectGroupsResponse"], kw_only=True):
    group_ids: list[str] | None = None  # null asks for the ids of all, and nothing else about them
    with_members: bool = False  # and with rebalances


class AssignedTopic(Struct, kw_only=True):
    name: str = ""
    partitions: list[Int32] = []


class InspectedMember(Struct, kw_only=True):
    id: str = ""
    client_id: str = ""
    instance_id: str | None = None
    assignment: list[AssignedTopic] = []
    active_tasks: list[str] = []
    standby_tasks: list[str] = []


class CommittedTopic(Struct, kw_only=True):
    name: str = ""
    partitions: list[Int32] = []
    offsets: list[Int64] = []  # in the order of `partitions`


class CausingClient(Struct, kw_only=True):
    id: str = ""
    host: str = ""


class RebalanceCause(Struct, kw_only=True):
    generation: Int32 = 0
    reason: str = ""
    timestamp: Int64 = -1
    clients: list[CausingClient] = []


class InspectedGroup(Struct, kw_only=True):
    id: str = ""
    kind: str = ""
    state: str = ""
    epoch: Int32 = 0
    member_count: Int32 = 0
    subscribed_topics: list[str] = []
    committed: list[CommittedTopic] = []
    members: list[InspectedMember] = []
    rebalances: list[RebalanceCause] = []


@answers(InspectGroupsRequest)
class InspectGroupsResponse(Response, kw_only=True):
    error_code: Int16 = 0
    shards: list[Int32] = []  # the partitions of `__consumer_offsets` that the answer covers
    group_ids: list[str] = []
    groups: list[InspectedGroup] = []
