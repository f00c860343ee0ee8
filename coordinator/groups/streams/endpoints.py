"""Tells each member which instance has which partitions' state, so that it can pass on an interactive query.

The map can be large, so it has an epoch of its own, and goes only to a member that knows another one. Kafka's
counterpart is `EndpointToPartitionsManager`.
"""

from collections.abc import Iterable

from odradek.coordinator.groups.streams.draft import Draft
from odradek.coordinator.groups.streams.group import Member
from odradek.coordinator.groups.streams.replay import EndpointsChanged
from odradek.coordinator.groups.streams.tasks import Task
from odradek.wire.messages.streams_group_heartbeat import (
    EndpointToPartitions,
    StreamsGroupHeartbeatResponse,
    TopicPartition,
)


def tell(draft: Draft, before: Member, known_epoch: int, response: StreamsGroupHeartbeatResponse) -> None:
    """Raise the map's epoch if this heartbeat has changed it, and put it in the response if the member lacks it."""
    member = draft.group.members[before.id]
    endpoint = member.profile.user_endpoint
    if endpoint != before.profile.user_endpoint or (endpoint and member.assigned != before.assigned):
        draft.observe(EndpointsChanged(draft.group.id))
    group = draft.group
    response.endpoint_information_epoch = 0 if draft.is_new else group.endpoints_epoch
    if known_epoch != group.endpoints_epoch:
        response.partitions_by_user_endpoint = [
            EndpointToPartitions(
                user_endpoint=each.profile.user_endpoint,
                active_partitions=_partitions(draft, each.assigned.active),
                standby_partitions=_partitions(draft, each.assigned.standby),
            )
            for each in sorted(group.members.values(), key=lambda each: each is member)
            if each.profile.user_endpoint
        ]


def _partitions(draft: Draft, tasks: Iterable[Task]) -> list[TopicPartition]:
    by_topic = draft.group.topology.partitions_of(tasks, draft.builder.table.image())
    return [TopicPartition(topic=topic, partitions=indexes) for topic, indexes in by_topic.items()]
