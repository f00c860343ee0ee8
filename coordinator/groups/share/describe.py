"""A share group as ShareGroupDescribe shows it."""

from odradek.coordinator.controller.image import MetadataImage
from odradek.coordinator.groups.modern import by_topic
from odradek.coordinator.groups.share.group import ASSIGNOR, Member, ShareGroup
from odradek.coordinator.groups.table import GroupTable
from odradek.wire.messages import share_group_describe as described


def describe_share_group(table: GroupTable, group_id: str) -> described.DescribedGroup:
    group = table.group_of(ShareGroup, group_id)
    members = [
        described.Member(
            member_id=member.id,
            rack_id=member.profile.rack_id,
            member_epoch=member.epoch,
            client_id=member.profile.client_id,
            client_host=member.profile.client_host,
            subscribed_topic_names=member.profile.subscribed_topic_names,
            assignment=described.Assignment(topic_partitions=assigned_topics(member, table.image())),
        )
        for member in group.members.values()
    ]
    return described.DescribedGroup(
        group_id=group.id,
        group_state=group.state.value,
        group_epoch=group.epoch,
        assignment_epoch=group.assignment_epoch,
        assignor_name=ASSIGNOR,
        members=members,
    )


def assigned_topics(member: Member, image: MetadataImage) -> list[described.TopicPartitions]:
    return [
        described.TopicPartitions(topic_id=id_, topic_name=image.topics_by_id[id_].name, partitions=indexes)
        for id_, indexes in by_topic(member.assigned).items()
        if id_ in image.topics_by_id
    ]
