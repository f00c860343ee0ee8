"""What each of the five share state APIs does to one share-partition.

Two epochs fence writers. The leader epoch is the partition's, and a leader announces it by reading. The state epoch is
the group's at the time when it set the start offset, so a leader that has not heard of a reset cannot undo it.
"""

from collections.abc import Callable
from typing import Any

from msgspec.structs import replace

from odradek.coordinator.groups.records import Entry
from odradek.coordinator.outcome import Now
from odradek.coordinator.share_state.batches import combine
from odradek.coordinator.share_state.key import NO_COUNT, NO_START_OFFSET, SharePartitionKey
from odradek.coordinator.share_state.log_format import ShareSnapshotValue, ShareUpdateKey, ShareUpdateValue
from odradek.coordinator.share_state.shard import ShareShard, ShareState, snapshot, updated
from odradek.wire.errors import ErrorCode, Refusal
from odradek.wire.messages import delete_share_group_state as deletes
from odradek.wire.messages import initialize_share_group_state as initializes
from odradek.wire.messages import read_share_group_state as reads
from odradek.wire.messages import read_share_group_state_summary as summaries
from odradek.wire.messages import write_share_group_state as writes

Operation = Callable[[ShareShard, SharePartitionKey, Any, Now], tuple[Any, Entry | None]]
"""From a partition's part of the request to its part of the response, and the record to write. It may refuse."""

_MAX_GROUP_ID_BYTES = 2**15 - 1  # that a record's key can hold


def initialize(
    shard: ShareShard, key: SharePartitionKey, asked: initializes.PartitionData, now: Now
) -> tuple[initializes.PartitionResult, Entry]:
    """Start the share-partition afresh, whether or not it exists."""
    _require_natural({"partition id": key.partition, "state epoch": asked.state_epoch})
    if len(key.group_id.encode()) > _MAX_GROUP_ID_BYTES:
        raise Refusal(ErrorCode.INVALID_REQUEST, f"The group id has more than {_MAX_GROUP_ID_BYTES} bytes.")
    if state := shard.states.get(key):
        _check_state_epoch(state, asked.state_epoch)
    _require_partition(shard, key)
    value = ShareSnapshotValue(
        snapshot_epoch=state.value.snapshot_epoch + 1 if state else 0,
        state_epoch=asked.state_epoch,
        start_offset=asked.start_offset,
        delivery_complete_count=NO_COUNT if asked.start_offset == NO_START_OFFSET else 0,
        create_timestamp=now.ms,
        write_timestamp=now.ms,
    )
    return initializes.PartitionResult(partition=key.partition), snapshot(key, value)


def read(
    shard: ShareShard, key: SharePartitionKey, asked: reads.PartitionData, now: Now
) -> tuple[reads.PartitionResult, Entry | None]:
    """Return the state. A new leader's epoch is stored first, so that the old leader can add nothing to it."""
    _require_natural({"partition id": key.partition, "leader epoch": asked.leader_epoch})
    state = _state_for_leader(shard, key, asked.leader_epoch, "Read")
    _require_partition(shard, key)
    value = state.value
    result = reads.PartitionResult(
        partition=key.partition,
        state_epoch=value.state_epoch,
        start_offset=value.start_offset,
        state_batches=value.state_batches,
    )
    if asked.leader_epoch == state.highest_leader_epoch:
        return result, None
    return result, _record(shard, key, replace(_no_change(value), leader_epoch=asked.leader_epoch), now)


def write(
    shard: ShareShard, key: SharePartitionKey, asked: writes.PartitionData, now: Now
) -> tuple[writes.PartitionResult, Entry]:
    """Add to the state. Writes may overtake each other, so the start offset and the count never go back."""
    _require_natural(
        {"partition id": key.partition, "leader epoch": asked.leader_epoch, "state epoch": asked.state_epoch}
    )
    state = _state_for_leader(shard, key, asked.leader_epoch, "Write")
    _check_state_epoch(state, asked.state_epoch)
    _require_partition(shard, key)
    update = _no_change(state.value)
    update.start_offset, update.delivery_complete_count = max(
        (update.start_offset, update.delivery_complete_count), (asked.start_offset, asked.delivery_complete_count)
    )
    if any(update.start_offset <= batch.last_offset < batch.first_offset for batch in asked.state_batches):
        raise Refusal(ErrorCode.UNKNOWN_SERVER_ERROR, "A state batch ends before it begins.")  # Kafka's code
    update.state_batches = combine(asked.state_batches, update.start_offset)
    return writes.PartitionResult(partition=key.partition), _record(shard, key, update, now)


def delete(
    shard: ShareShard, key: SharePartitionKey, asked: deletes.PartitionData, now: Now
) -> tuple[deletes.PartitionResult, Entry | None]:
    _require_natural({"partition id": key.partition})
    _require_partition(shard, key)
    return deletes.PartitionResult(partition=key.partition), snapshot(key, None) if key in shard.states else None


def read_summary(
    shard: ShareShard, key: SharePartitionKey, asked: summaries.PartitionData, now: Now
) -> tuple[summaries.PartitionResult, None]:
    _require_natural({"partition id": key.partition})
    _require_partition(shard, key)
    value = shard.states[key].value if key in shard.states else ShareSnapshotValue(start_offset=NO_START_OFFSET)
    result = summaries.PartitionResult(
        partition=key.partition,
        state_epoch=value.state_epoch,
        leader_epoch=value.leader_epoch,
        start_offset=value.start_offset,
        delivery_complete_count=value.delivery_complete_count,
    )
    return result, None


def _no_change(value: ShareSnapshotValue) -> ShareUpdateValue:
    return ShareUpdateValue(
        snapshot_epoch=value.snapshot_epoch,
        leader_epoch=value.leader_epoch,
        start_offset=value.start_offset,
        delivery_complete_count=value.delivery_complete_count,
    )


def _record(shard: ShareShard, key: SharePartitionKey, update: ShareUpdateValue, now: Now) -> Entry:
    """Return the update as a record, or a snapshot that includes it if there have been enough since the last."""
    state = shard.states[key]
    if state.updates < shard.settings["share.coordinator.snapshot.update.records.per.snapshot"]:
        return Entry(ShareUpdateKey(group_id=key.group_id, topic_id=key.topic_id, partition=key.partition), update)
    value = updated(state.value, update)
    return snapshot(
        key, replace(value, snapshot_epoch=value.snapshot_epoch + 1, create_timestamp=now.ms, write_timestamp=now.ms)
    )


def _require_natural(numbers: dict[str, int]) -> None:
    for name, number in numbers.items():
        if number < 0:
            raise Refusal(ErrorCode.INVALID_REQUEST, f"The {name} cannot be a negative number.")


def _require_partition(shard: ShareShard, key: SharePartitionKey) -> None:
    topic = shard.image().topics_by_id.get(key.topic_id)
    if topic is None or key.partition >= len(topic.partitions):
        raise Refusal(ErrorCode.UNKNOWN_TOPIC_OR_PARTITION)


def _state_for_leader(shard: ShareShard, key: SharePartitionKey, leader_epoch: int, verb: str) -> ShareState:
    if (state := shard.states.get(key)) is None:
        raise Refusal(ErrorCode.INVALID_REQUEST, f"{verb} operation on uninitialized share partition not allowed.")
    if leader_epoch < state.highest_leader_epoch:
        raise Refusal(ErrorCode.FENCED_LEADER_EPOCH, f"A leader of epoch {state.highest_leader_epoch} has taken over.")
    return state


def _check_state_epoch(state: ShareState, state_epoch: int) -> None:
    if state_epoch < state.value.state_epoch:
        raise Refusal(ErrorCode.FENCED_STATE_EPOCH, f"The state was reset in epoch {state.value.state_epoch}.")
