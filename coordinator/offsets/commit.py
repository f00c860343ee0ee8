"""OffsetCommit and TxnOffsetCommit: who may commit, and the records that a commit becomes."""

from collections.abc import Iterator

import msgspec

from odradek.coordinator.groups.outcome_builder import Caller, OutcomeBuilder
from odradek.coordinator.groups.table import OffsetsGroupCreated
from odradek.coordinator.offsets.records import NO_EXPIRY, OffsetCommitValue, OffsetsCommitted
from odradek.coordinator.outcome import Producer
from odradek.wire.errors import ErrorCode, Refusal
from odradek.wire.messages.offset_commit import OffsetCommitRequestPartition
from odradek.wire.uuids import ZERO_UUID

_INT64_MAX = 2**63 - 1


class Committer(msgspec.Struct, frozen=True):
    """Who commits. A consumer that assigns its own partitions, or an administrator, gives none of the three."""

    member_id: str = ""
    instance_id: str | None = None
    generation: int = -1  # or the member epoch

    @property
    def is_anonymous(self) -> bool:
        return self.generation < 0 and not self.member_id and self.instance_id is None


class NewOffsets(msgspec.Struct, frozen=True):
    """What a request commits in one topic."""

    topic: str
    topic_id: bytes
    partitions: list[OffsetCommitRequestPartition]


def commit(
    builder: OutcomeBuilder,
    group_id: str,
    who: Committer,
    offsets: list[NewOffsets],
    caller: Caller,
    retention_ms: int = -1,
) -> list[ErrorCode]:
    """Handle an OffsetCommit, and return an error code for each offset. A refusal holds for them all."""
    group = builder.table.group_with_offsets(group_id)
    if group is None:
        if who.generation >= 0:
            raise Refusal(ErrorCode.GROUP_ID_NOT_FOUND if caller.version >= 9 else ErrorCode.ILLEGAL_GENERATION)
        builder.changes.append(OffsetsGroupCreated(group_id))
    elif who.generation >= 0 or not group.is_empty:
        if who.is_anonymous:
            raise Refusal(ErrorCode.UNKNOWN_MEMBER_ID)  # it would pull the position from under a running consumer
        builder.table.type_of(group).check_commit(builder, group, who, _storable(builder, offsets), caller)
    return store(builder, group_id, offsets, retention_ms)


def commit_in_transaction(
    builder: OutcomeBuilder, group_id: str, who: Committer, offsets: list[NewOffsets], producer: Producer, version: int
) -> list[ErrorCode]:
    """Handle a TxnOffsetCommit. The offsets stay pending until the transaction's marker.

    Naming the member fences a worker that has lost its partitions (KIP-447). Older producers cannot, and are trusted.
    """
    group = builder.table.group_with_offsets(group_id)
    if group is None:
        if who.generation >= 0:
            raise Refusal(ErrorCode.GROUP_ID_NOT_FOUND if version >= 6 else ErrorCode.ILLEGAL_GENERATION)
        builder.changes.append(OffsetsGroupCreated(group_id))
    elif who.generation >= 0 or not group.is_empty:
        partitions = _storable(builder, offsets)
        builder.table.type_of(group).check_transactional_commit(builder, group, who, partitions, version)
    builder.transaction = producer
    return store(builder, group_id, offsets)


def store(builder: OutcomeBuilder, group_id: str, offsets: list[NewOffsets], retention_ms: int = -1) -> list[ErrorCode]:
    """Write the offsets without checking who asks. They go in one batch, so a crash keeps all of them or none."""
    max_metadata = builder.settings["offset.metadata.max.bytes"]
    now_ms = builder.now.ms
    expiry_ms = NO_EXPIRY if retention_ms == -1 else max(0, min(now_ms + retention_ms, _INT64_MAX))
    builder.atomic = True
    errors: list[ErrorCode] = []
    stored, too_large = ErrorCode.NONE, ErrorCode.OFFSET_METADATA_TOO_LARGE
    for new in offsets:
        topic_id = new.topic_id if expiry_ms == NO_EXPIRY else ZERO_UUID  # no version of the record has both
        partitions, values = [], []
        for asked in new.partitions:
            metadata = asked.committed_metadata or ""
            if 2 * len(metadata) > max_metadata and _is_too_large(metadata, max_metadata):  # else it surely fits
                errors.append(too_large)
                continue
            value = OffsetCommitValue(
                offset=asked.committed_offset,
                leader_epoch=asked.committed_leader_epoch,
                metadata=metadata,
                commit_timestamp=now_ms if asked.commit_timestamp == -1 else asked.commit_timestamp,
                expire_timestamp=expiry_ms,
                topic_id=topic_id,
            )
            partitions.append(asked.partition_index)
            values.append(value)
            errors.append(stored)
        if partitions:
            builder.records.append(OffsetsCommitted(group_id, new.topic, partitions, values))
    return errors


def _is_too_large(metadata: str, max_metadata: int) -> bool:
    """Return whether metadata is past the limit, which Kafka measures in UTF-16 units despite the setting's name."""
    return len(metadata.encode("utf-16-le", "replace")) > 2 * max_metadata


def _storable(builder: OutcomeBuilder, offsets: list[NewOffsets]) -> Iterator[tuple[bytes, int]]:
    """Yield each topic id and partition. An offset that is refused for its size does not make the others stale."""
    max_metadata = builder.settings["offset.metadata.max.bytes"]
    for new in offsets:
        for asked in new.partitions:
            if not _is_too_large(asked.committed_metadata or "", max_metadata):
                yield new.topic_id, asked.partition_index
