"""Groups as ListGroups, DescribeGroups and ConsumerGroupDescribe show them."""

from collections.abc import Iterable, Set

from odradek.coordinator.controller.image import MetadataImage
from odradek.coordinator.groups.classic.group import ClassicGroup
from odradek.coordinator.groups.classic.states import State
from odradek.coordinator.groups.consumer.group import ConsumerGroup
from odradek.coordinator.groups.modern import Partition, by_topic
from odradek.coordinator.groups.table import GroupTable
from odradek.wire.messages import consumer_group_describe as consumer
from odradek.wire.messages.describe_groups import DescribedGroup, DescribedGroupMember
from odradek.wire.messages.list_groups import ListedGroup

_CLASSIC_MEMBER, _CONSUMER_MEMBER = 0, 1


def list_groups(table: GroupTable, states: Set[str], kinds: Set[str]) -> list[ListedGroup]:
    """List the groups in these states and of these types.

    The filters are in lower case, and an empty one passes all.
    """
    listed = []
    for group in table.groups.values():
        state = group.state.value
        spellings = (state.lower(), state.lower().replace("notready", "not_ready"))  # Kafka knows only the second
        if (not states or not states.isdisjoint(spellings)) and (not kinds or group.kind in kinds):
            listed.append(
                ListedGroup(
                    group_id=group.id, protocol_type=group.protocol_type, group_state=state, group_type=group.kind
                )
            )
    return listed


def describe_classic_group(table: GroupTable, group_id: str) -> DescribedGroup:
    """Describe a classic group. Its protocol and the members' metadata are shown only while it is Stable."""
    group = table.group_of(ClassicGroup, group_id)
    is_stable = group.state is State.STABLE
    members = [
        DescribedGroupMember(
            member_id=member.id,
            group_instance_id=member.instance_id,
            client_id=member.client_id,
            client_host=member.client_host,
            member_metadata=member.metadata(group.protocol) if is_stable else b"",
            member_assignment=member.assignment,
        )
        for member in group.members.values()
    ]
    return DescribedGroup(
        group_id=group.id,
        group_state=group.state.value,
        protocol_type=group.protocol_type,
        protocol_data=(group.protocol or "") if is_stable else "",
        members=members,
    )


def describe_consumer_group(table: GroupTable, group_id: str) -> consumer.DescribedGroup:
    group, image = table.group_of(ConsumerGroup, group_id), table.image()
    members = [
        consumer.Member(
            member_id=member.id,
            instance_id=member.profile.instance_id,
            rack_id=member.profile.rack_id,
            member_epoch=member.epoch,
            client_id=member.profile.client_id,
            client_host=member.profile.client_host,
            subscribed_topic_names=member.profile.subscribed_topic_names,
            subscribed_topic_regex=member.pattern,
            assignment=_assignment(member.held(), image),
            target_assignment=_assignment(group.targets.get(member.id, ()), image),
            member_type=_CLASSIC_MEMBER if member.classic else _CONSUMER_MEMBER,
        )
        for member in group.members.values()
    ]
    return consumer.DescribedGroup(
        group_id=group.id,
        group_state=group.state.value,
        group_epoch=group.epoch,
        assignment_epoch=group.assignment_epoch,
        assignor_name=group.assignor(table.settings["group.consumer.assignors"]),
        members=members,
    )


def _assignment(partitions: Iterable[Partition], image: MetadataImage) -> consumer.Assignment:
    return consumer.Assignment(
        topic_partitions=[
            consumer.TopicPartitions(topic_id=id_, topic_name=image.topics_by_id[id_].name, partitions=indexes)
            for id_, indexes in by_topic(partitions).items()
            if id_ in image.topics_by_id
        ]
    )
