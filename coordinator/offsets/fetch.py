"""OffsetFetch: where a group should go on reading."""

from odradek.coordinator.groups.table import GroupTable
from odradek.coordinator.offsets.table import Commit
from odradek.wire.errors import ErrorCode
from odradek.wire.messages.offset_fetch import (
    OffsetFetchRequestGroup,
    OffsetFetchResponsePartitions,
    OffsetFetchResponseTopics,
)

NO_OFFSET = -1


def fetch(
    table: GroupTable, request: OffsetFetchRequestGroup, *, require_stable: bool
) -> list[OffsetFetchResponseTopics]:
    """Return the group's offsets in the named topics, or in all if none is named. An unknown group has none."""
    _check_member(table, request)
    group_id, image = request.group_id, table.image()
    committed = table.offsets.committed(group_id)

    def answer(topic: str, index: int) -> OffsetFetchResponsePartitions:
        if require_stable and table.offsets.is_pending(group_id, topic, index):
            # The last owner's transaction is still open: reading on from the old offset could repeat its work.
            return no_offset(index, ErrorCode.UNSTABLE_OFFSET_COMMIT)
        commit = committed.get(topic, {}).get(index)
        return no_offset(index) if commit is None or commit.outlived(topic, image) else _found(index, commit)

    if request.topics is not None:
        return [
            OffsetFetchResponseTopics(
                name=topic.name,
                topic_id=topic.topic_id,
                partitions=[answer(topic.name, index) for index in topic.partition_indexes],
            )
            for topic in request.topics
        ]
    topics = []
    for name, commits in committed.items():
        partitions = [answer(name, index) for index in sorted(commits) if not commits[index].outlived(name, image)]
        if partitions:
            topics.append(OffsetFetchResponseTopics(name=name, topic_id=image.topics[name].id, partitions=partitions))
    return topics


def no_offset(index: int, error: ErrorCode = ErrorCode.NONE) -> OffsetFetchResponsePartitions:
    return OffsetFetchResponsePartitions(partition_index=index, committed_offset=NO_OFFSET, error_code=error)


def _found(index: int, commit: Commit) -> OffsetFetchResponsePartitions:
    return OffsetFetchResponsePartitions(
        partition_index=index,
        committed_offset=commit.value.offset,
        committed_leader_epoch=commit.value.leader_epoch,
        metadata=commit.value.metadata,
    )


def _check_member(table: GroupTable, request: OffsetFetchRequestGroup) -> None:
    group = table.groups.get(request.group_id)
    if group is not None and (request.member_id is not None or request.member_epoch >= 0):
        table.type_of(group).check_fetch(group, request.member_id or "", request.member_epoch)
