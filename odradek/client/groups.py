"""Looking at groups of every type from outside, and deleting them."""

from collections.abc import Callable, Sequence
from functools import partial
from typing import Any, NamedTuple

from odradek.client.cluster_client import ClusterClient
from odradek.client.errors import Failure, check
from odradek.client.membership import assigned_partitions
from odradek.client.topic_partition import TopicPartition, by_topic
from odradek.coordinator.coordinators import OFFSETS_TOPIC
from odradek.coordinator.groups.embedded import CONSUMER_PROTOCOL_TYPE
from odradek.coordinator.groups.streams.tasks import tasks_in
from odradek.wire.declaration import Request
from odradek.wire.errors import ErrorCode
from odradek.wire.messages import streams_group_describe as streams
from odradek.wire.messages.consumer_group_describe import (
    Assignment,
    ConsumerGroupDescribeRequest,
    ConsumerGroupDescribeResponse,
)
from odradek.wire.messages.delete_groups import DeleteGroupsRequest, DeleteGroupsResponse
from odradek.wire.messages.describe_groups import DescribeGroupsRequest, DescribeGroupsResponse
from odradek.wire.messages.list_groups import ListedGroup, ListGroupsRequest
from odradek.wire.messages.offset_delete import (
    OffsetDeleteRequest,
    OffsetDeleteRequestPartition,
    OffsetDeleteRequestTopic,
    OffsetDeleteResponse,
)
from odradek.wire.messages.share_group_describe import Assignment as ShareAssignment
from odradek.wire.messages.share_group_describe import (
    ShareGroupDescribeRequest,
    ShareGroupDescribeResponse,
)

_NO_SUCH_GROUP = (ErrorCode.GROUP_ID_NOT_FOUND, ErrorCode.UNSUPPORTED_VERSION)


class Member(NamedTuple):
    id: str
    instance_id: str | None
    client_id: str
    host: str
    partitions: list[TopicPartition]
    epoch: int | None = None
    target: Sequence[TopicPartition] = ()
    """The partitions that it is to have when the rebalance is over."""
    is_upgraded: bool | None = None
    """In a group of the consumer protocol, False for a member that speaks the classic one."""
    tasks: dict[str, list[str]] | None = None
    """In a streams group, its active and its standby tasks. `partitions` are those that the active ones read."""


class Group(NamedTuple):
    id: str
    type: str
    state: str
    assignor: str
    members: list[Member]
    epoch: int | None = None
    assignment_epoch: int | None = None


async def list_groups(cluster: ClusterClient) -> list[ListedGroup]:
    """List the groups of all brokers. Each knows only those that it coordinates."""

    async def attempt() -> list[ListedGroup]:
        await cluster.look_up([])
        found: dict[str, ListedGroup] = {}
        for broker, address in list(cluster.brokers.items()):
            response = await cluster.ask(address, ListGroupsRequest())
            check(response.error_code, f"broker {broker}")
            found |= {group.group_id: group for group in response.groups}
        return [found[name] for name in sorted(found)]

    return await cluster.retrying(attempt)


async def require_all_coordinators(cluster: ClusterClient) -> None:
    """Fail if some groups have no coordinator, since no broker lists those. Not every user may see that."""
    try:
        topic = (await cluster.existing([OFFSETS_TOPIC])).get(OFFSETS_TOPIC)
    except Failure as failure:
        if failure.code != ErrorCode.TOPIC_AUTHORIZATION_FAILED:
            raise
        return
    if topic and (count := sum(partition.leader_id < 0 for partition in topic.partitions)):
        raise Failure(f"groups may be missing: {count} partitions of {OFFSETS_TOPIC} have no leader")


async def describe_group(cluster: ClusterClient, name: str) -> Group | None:
    """Describe a group of any type, or give None. Each type's request knows only its own groups."""
    questions: list[tuple[Request[Any], Callable[[str, Any], Group | None]]] = [
        (ConsumerGroupDescribeRequest(group_ids=[name]), _consumer_group),
        (ShareGroupDescribeRequest(group_ids=[name]), _share_group),
    ]
    group = await cluster.at_coordinator(name, DescribeGroupsRequest(groups=[name]), partial(_classic_group, name))
    for request, read in questions:
        if group is None and cluster.serves(request.api):
            group = await cluster.at_coordinator(name, request, partial(read, name))
    if group is None and cluster.serves(streams.StreamsGroupDescribeRequest.api):
        group = await _streams_group(cluster, name)
    return group


def _classic_group(name: str, response: DescribeGroupsResponse) -> Group | None:
    for group in response.groups:
        if group.error_code not in _NO_SUCH_GROUP:
            check(group.error_code, f"group {name!r}", group.error_message)
        if not group.error_code and group.group_state != "Dead":
            reads = group.protocol_type == CONSUMER_PROTOCOL_TYPE  # Connect's assignments are something else
            members = [
                Member(
                    one.member_id,
                    one.group_instance_id,
                    one.client_id,
                    one.client_host,
                    assigned_partitions(one.member_assignment) if reads else [],
                )
                for one in group.members
            ]
            return Group(name, "classic", group.group_state, group.protocol_data, members)
    return None


def _consumer_group(name: str, response: ConsumerGroupDescribeResponse) -> Group | None:
    for group in response.groups:
        if group.error_code not in _NO_SUCH_GROUP:
            check(group.error_code, f"group {name!r}", group.error_message)
            members = [
                Member(
                    one.member_id,
                    one.instance_id,
                    one.client_id,
                    one.client_host,
                    _partitions_in(one.assignment),
                    one.member_epoch,
                    _partitions_in(one.target_assignment),
                    None if one.member_type < 0 else one.member_type == 1,
                )
                for one in group.members
            ]
            epochs = group.group_epoch, group.assignment_epoch
            return Group(name, "consumer", group.group_state, group.assignor_name, members, *epochs)
    return None


def _share_group(name: str, response: ShareGroupDescribeResponse) -> Group | None:
    for group in response.groups:
        if group.error_code not in _NO_SUCH_GROUP:
            check(group.error_code, f"group {name!r}", group.error_message)
            members = [
                Member(
                    one.member_id,
                    None,
                    one.client_id,
                    one.client_host,
                    _partitions_in(one.assignment),
                    one.member_epoch,
                )
                for one in group.members
            ]
            epochs = group.group_epoch, group.assignment_epoch
            return Group(name, "share", group.group_state, group.assignor_name, members, *epochs)
    return None


def _partitions_in(assignment: Assignment | ShareAssignment) -> list[TopicPartition]:
    return [TopicPartition(topic.topic_name, at) for topic in assignment.topic_partitions for at in topic.partitions]


async def _streams_group(cluster: ClusterClient, name: str) -> Group | None:
    def read(response: streams.StreamsGroupDescribeResponse) -> streams.DescribedGroup | None:
        for group in response.groups:
            if group.error_code not in _NO_SUCH_GROUP:
                check(group.error_code, f"group {name!r}", group.error_message)
                return group
        return None

    group = await cluster.at_coordinator(name, streams.StreamsGroupDescribeRequest(group_ids=[name]), read)
    if group is None:
        return None
    inputs = {
        each.subtopology_id: [*each.source_topics, *(topic.name for topic in each.repartition_source_topics)]
        for each in (group.topology and group.topology.subtopologies) or ()
    }
    topics = await cluster.existing(sorted({topic for names in inputs.values() for topic in names}))

    def read_by(assignment: streams.Assignment) -> list[TopicPartition]:
        return [
            TopicPartition(topic, task.partition)
            for task in sorted(tasks_in(assignment.active_tasks))
            for topic in inputs.get(task.subtopology, ())
            if topic in topics and task.partition < len(topics[topic].partitions)  # some inputs may have fewer
        ]

    members = [
        Member(
            one.member_id,
            one.instance_id,
            one.client_id,
            one.client_host,
            read_by(one.assignment),
            one.member_epoch,
            read_by(one.target_assignment),
            tasks={
                "active_tasks": [str(task) for task in sorted(tasks_in(one.assignment.active_tasks))],
                "standby_tasks": [str(task) for task in sorted(tasks_in(one.assignment.standby_tasks))],
            },
        )
        for one in group.members
    ]
    epochs = group.group_epoch, group.assignment_epoch
    return Group(name, "streams", group.group_state, group.assignor_name or "", members, *epochs)


async def delete_group(cluster: ClusterClient, name: str) -> None:
    def read(response: DeleteGroupsResponse) -> None:
        for result in response.results:
            check(result.error_code, f"group {name!r}", result.error_message)

    await cluster.at_coordinator(name, DeleteGroupsRequest(groups_names=[name]), read)


async def delete_offsets(cluster: ClusterClient, name: str, partitions: Sequence[TopicPartition]) -> None:
    def read(response: OffsetDeleteResponse) -> None:
        check(response.error_code, f"group {name!r}")
        for topic in response.topics:
            for answer in topic.partitions:
                check(answer.error_code, f"group {name!r}, {TopicPartition(topic.name, answer.partition_index)}")

    topics = [
        OffsetDeleteRequestTopic(
            name=topic, partitions=[OffsetDeleteRequestPartition(partition_index=at.partition) for at in own]
        )
        for topic, own in by_topic(partitions)
    ]
    await cluster.at_coordinator(name, OffsetDeleteRequest(group_id=name, topics=topics), read)
