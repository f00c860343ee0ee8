"""A streams group as StreamsGroupDescribe shows it."""

from collections.abc import Mapping

from msgspec.structs import replace

from odradek.coordinator.groups.streams import assignor
from odradek.coordinator.groups.streams.group import NO_OFFSETS, Member, StreamsGroup
from odradek.coordinator.groups.streams.tasks import NO_TASKS, Task, Tasks, task_ids
from odradek.coordinator.groups.table import GroupTable
from odradek.wire.messages import streams_group_describe as described
from odradek.wire.messages.streams_group_heartbeat import TaskOffset, TopicInfo


def describe(table: GroupTable, group_id: str, *, with_description: bool) -> described.DescribedGroup:
    group = table.group_of(StreamsGroup, group_id)
    result = described.DescribedGroup(
        group_id=group.id,
        group_state=group.state.value,
        group_epoch=group.epoch,
        assignment_epoch=group.assignment_epoch,
        topology=_topology(group),
        members=[_member(group, member) for member in group.members.values()],
        assignor_name=assignor.NAME,
    )
    if with_description:
        statuses = described.DescriptionStatus
        result.topology_description = group.description
        result.topology_description_status = statuses.AVAILABLE if group.description else statuses.NOT_STORED
    return result


def _topology(group: StreamsGroup) -> described.Topology:
    """Show the topology, with the partition counts of its internal topics once it is ready to run."""
    counts = group.configured.partitions if group.configured and not group.configured.problem else {}

    def internal(topics: list[TopicInfo]) -> list[TopicInfo]:
        ordered = sorted(topics, key=lambda topic: topic.name)
        return [replace(topic, partitions=counts.get(topic.name, topic.partitions)) for topic in ordered]

    subtopologies = [
        described.Subtopology(
            subtopology_id=id_,
            source_topics=sorted(set(each.source_topics)),
            repartition_sink_topics=sorted(set(each.repartition_sink_topics)),
            state_changelog_topics=internal(each.state_changelog_topics),
            repartition_source_topics=internal(each.repartition_source_topics),
        )
        for id_, each in sorted(group.topology.subtopologies.items())
    ]
    return described.Topology(epoch=group.topology.epoch, subtopologies=subtopologies)


def _member(group: StreamsGroup, member: Member) -> described.Member:
    profile, reported = member.profile, group.task_offsets.get(member.id, NO_OFFSETS)
    return described.Member(
        member_id=member.id,
        member_epoch=member.epoch,
        instance_id=profile.instance_id,
        rack_id=profile.rack_id,
        client_id=profile.client_id,
        client_host=profile.client_host,
        topology_epoch=profile.topology_epoch,
        process_id=profile.process_id,
        user_endpoint=profile.user_endpoint,
        client_tags=profile.client_tags,
        task_offsets=_offsets(reported.offsets),
        task_end_offsets=_offsets(reported.end_offsets),
        assignment=_assignment(member.assigned),
        target_assignment=_assignment(group.targets.get(member.id, NO_TASKS)),
    )


def _assignment(tasks: Tasks) -> described.Assignment:
    return described.Assignment(active_tasks=task_ids(tasks.active), standby_tasks=task_ids(tasks.standby))


def _offsets(offsets: Mapping[Task, int]) -> list[TaskOffset]:
    return [
        TaskOffset(subtopology_id=task.subtopology, partition=task.partition, offset=offset)
        for task, offset in sorted(offsets.items())
    ]
