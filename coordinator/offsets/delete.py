"""OffsetDelete: drop a group's offsets for topics that it no longer reads (KIP-496)."""

from odradek.coordinator.groups.embedded import CONSUMER_PROTOCOL_TYPE
from odradek.coordinator.groups.outcome_builder import OutcomeBuilder
from odradek.coordinator.offsets.records import OffsetCommitKey
from odradek.wire.errors import ErrorCode, Refusal


def delete_offsets(builder: OutcomeBuilder, group_id: str, partitions: list[tuple[str, int]]) -> list[ErrorCode]:
    group = builder.table.group_with_offsets(group_id) or builder.table.group(group_id)
    if not group.is_empty and group.kind == "classic" and group.protocol_type != CONSUMER_PROTOCOL_TYPE:
        raise Refusal(ErrorCode.NON_EMPTY_GROUP)  # there is no telling what its members read
    subscribed = group.subscribed_topics()
    errors = []
    for topic, index in partitions:
        if subscribed is None or topic in subscribed:
            errors.append(ErrorCode.GROUP_SUBSCRIBED_TO_TOPIC)
            continue
        if builder.table.offsets.holds(group_id, topic, index):
            builder.write(OffsetCommitKey(group=group_id, topic=topic, partition=index), None)
        errors.append(ErrorCode.NONE)
    return errors
