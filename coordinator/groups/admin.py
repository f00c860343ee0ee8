"""What an administrator or a test does to a whole group."""

from collections.abc import Callable

from msgspec.structs import replace

from odradek.coordinator.groups.outcome_builder import OutcomeBuilder
from odradek.coordinator.groups.sessions import ClientGone, SessionChanged
from odradek.coordinator.offsets.records import OffsetCommitKey
from odradek.wire.errors import ErrorCode, Refusal


def delete_group(builder: OutcomeBuilder, group_id: str) -> None:
    """Delete an empty group and its offsets.

    The offsets go first, so that a crash part way leaves a group that can be deleted again.
    """
    group, offsets = builder.table.group(group_id), builder.table.offsets
    if not group.is_empty:
        raise Refusal(ErrorCode.NON_EMPTY_GROUP)
    for topic in offsets.topics(group_id):
        for partition in offsets.in_topic(group_id, topic):
            builder.write(OffsetCommitKey(group=group_id, topic=topic, partition=partition), None)
    builder.table.type_of(group).delete(builder, group)


def force_rebalance(builder: OutcomeBuilder, group_id: str, reason: str) -> None:
    group = builder.table.group(group_id)
    builder.table.type_of(group).force_rebalance(builder, group, reason)


def age_sessions(builder: OutcomeBuilder, step_ms: int, is_gone: Callable[[int | None, str], bool]) -> None:
    """Age the sessions of clients that are gone, after a jump of the clock. A live one would have sent heartbeats."""
    for key, session in builder.table.sessions.items():
        if not is_gone(session.contact.connection_id, session.contact.client_id):
            continue
        aged = replace(session, heard_ms=session.heard_ms - step_ms)
        left_ms = aged.heard_ms + aged.timeout_ms - builder.now.monotonic_ms
        if left_ms <= 0:
            builder.follow_ups.append(ClientGone(key.group_id, key.member_id))
        else:
            builder.changes.append(SessionChanged(key, aged))
            builder.schedule(key, left_ms)
