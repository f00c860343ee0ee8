"""The assignments, offsets and lag of a share group. Its start offset in a partition stands for a commit."""

from contextlib import aclosing
from functools import partial

from odradek.broker.hosting.host import Host
from odradek.broker.replication.partition import Partition
from odradek.broker.replication.record_reader import data_batches
from odradek.commands.groups import PartitionLag
from odradek.coordinator.coordinators import OFFSETS_TOPIC
from odradek.coordinator.groups.share.group import ShareGroup
from odradek.coordinator.groups.table import GroupTable
from odradek.coordinator.share_state.key import SharePartitionKey
from odradek.storage.log import Log
from odradek.testkit.control.locating import coordinating_node, leading_node, topic_named
from odradek.testkit.control.registry import CommandFailed
from odradek.testkit.control.waiting import NotYet
from odradek.testkit.share_progress import ShareProgress, progress_in
from odradek.wire.errors import ErrorCode, Refusal
from odradek.wire.records.record import read_records

Progress = dict[str, dict[int, ShareProgress]]


async def share_progress(host: Host, group_id: str) -> Progress | None:
    """A share group's progress by topic and partition. None if there is no share group of that name."""

    def partitions_with_state(table: GroupTable) -> list[tuple[bytes, int]] | None:
        group = table.groups.get(group_id)
        return list(group.partitions.initialized) if isinstance(group, ShareGroup) else None

    if OFFSETS_TOPIC not in host.best_informed().metadata.image.topics:
        return None
    partitions = await coordinating_node(host, "group", group_id).groups.runtime.read(group_id, partitions_with_state)
    if partitions is None:
        return None
    topics = host.best_informed().metadata.image.topics_by_id
    progress: Progress = {}
    for name, index, topic_id in sorted((topics[id_].name, index, id_) for id_, index in partitions if id_ in topics):
        key = SharePartitionKey(group_id, topic_id, index)
        runtime = coordinating_node(host, "share", key.text).share_state.runtime
        if found := await runtime.read(key.text, partial(progress_in, key)):
            progress.setdefault(name, {})[index] = found
    return progress


def require_assignments(group_id: str, table: GroupTable) -> None:
    """Raise NotYet while a member of a share group has yet to hear of its partitions. The group is Stable before."""
    group = table.groups.get(group_id)
    for member in group.members.values() if isinstance(group, ShareGroup) else ():
        if not member.assigned and not table.image().topics.keys().isdisjoint(member.profile.subscribed_topic_names):
            raise NotYet(f"its member {member.id!r} has no partitions yet")


async def share_lag(host: Host, group_id: str, partition: Partition, progress: ShareProgress | None) -> PartitionLag:
    log, end = partition.log, partition.log.high_watermark
    node = leading_node(host, topic_named(host, partition.topic), partition.index)
    read_committed = node.share_partitions.settings.rules(group_id).read_committed
    unfinished = (progress or ShareProgress(0, [])).unfinished(log.start_offset, end)
    unread = 0
    for each in unfinished:  # a leader passes over markers and aborted records without storing that
        if await _has_a_record(log, each, read_committed):
            unread += len(each)
    return PartitionLag(
        topic=partition.topic,
        partition=partition.index,
        committed=progress.start_offset if progress else None,
        end=end,
        lag=progress.lag(end) if progress else None,
        unread=unread,
    )


async def _has_a_record(log: Log, offsets: range, read_committed: bool) -> bool:
    """The offsets may begin and end inside a batch."""
    async with aclosing(data_batches(log, offsets.start, log.high_watermark, read_committed)) as batches:
        async for header, batch in batches:
            if header.base_offset >= offsets.stop:
                break
            if any(record.offset in offsets for record in read_records(batch)):
                return True
    return False


async def set_start_offsets(host: Host, group_id: str, offsets: dict[tuple[str, int], int]) -> None:
    """Set where a share group starts, and make it if it is missing."""
    by_id = {(topic_named(host, topic).id, index): offset for (topic, index), offset in offsets.items()}
    try:
        failures = await coordinating_node(host, "group", group_id).groups.share.alter_offsets(group_id, by_id)
    except Refusal as refusal:
        if refusal.code == ErrorCode.NON_EMPTY_GROUP:
            raise CommandFailed(f"share group {group_id!r} is not empty: stop its members first") from None
        raise
    for failure in failures.values():
        raise failure
    for node in host.nodes():
        node.share_partitions.forget_group(group_id)
