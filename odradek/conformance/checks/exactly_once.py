"""Offsets that are committed inside a transaction (KIP-447)."""

from functools import partial

from odradek.conformance.check import check
from odradek.conformance.drivers.consumers import settled_consumer
from odradek.conformance.drivers.groups import Group, metadata_limit_bytes, new_group
from odradek.conformance.drivers.partitions import Partition, missing_partition, shared_partition
from odradek.conformance.drivers.producers import Transactional, new_idempotent, new_transactional
from odradek.conformance.probe import Probe
from odradek.wire.errors import ErrorCode
from odradek.wire.messages.txn_offset_commit import TxnOffsetCommitRequest


async def _set_up(t: Probe) -> tuple[Transactional, Group, Partition]:
    return await new_transactional(t), await new_group(t), await shared_partition(t)


async def _pending(t: Probe) -> tuple[Transactional, Group, Partition]:
    """Offset 3 is committed, and offset 8 waits in a transaction."""
    producer, group, partition = await _set_up(t)
    t.given(await group.commit(partition, 3), "commit an offset")
    t.expect(await producer.commit_offset(group, partition, 8, "pending"), partition_index=partition.index)
    return producer, group, partition


@check("TxnOffsetCommit", needs="OffsetCommit, OffsetFetch, InitProducerId, AddOffsetsToTxn, EndTxn")
async def offsets_commit(t: Probe) -> None:
    """An offset in a transaction takes effect, with its metadata, only when that commits."""
    producer, group, partition = await _pending(t)
    t.expect(await group.committed(partition), committed_offset=3)
    await producer.finish(commit=True)
    await t.eventually(lambda: group.committed(partition), committed_offset=8, metadata="pending")


@check("TxnOffsetCommit", needs="OffsetFetch 7+, OffsetCommit, InitProducerId, AddOffsetsToTxn, EndTxn")
async def offsets_abort(t: Probe) -> None:
    """An abort drops the offset, and leaves the one before stable."""
    producer, group, partition = await _pending(t)
    await producer.finish(commit=False)
    await t.eventually(lambda: group.committed(partition, require_stable=True), committed_offset=3)


@check("OffsetFetch 7+", needs="OffsetCommit, InitProducerId, AddOffsetsToTxn, EndTxn, TxnOffsetCommit")
async def require_stable(t: Probe) -> None:
    """With require_stable a pending offset gets UNSTABLE_OFFSET_COMMIT, until its transaction ends."""
    producer, group, partition = await _pending(t)
    t.expect(
        await group.committed(partition, require_stable=True), ErrorCode.UNSTABLE_OFFSET_COMMIT, committed_offset=-1
    )
    t.expect(
        t.only(t.only((await group.offsets(None, require_stable=True)).topics).partitions),
        ErrorCode.UNSTABLE_OFFSET_COMMIT,
    )
    await producer.finish(commit=True)
    await t.eventually(lambda: group.committed(partition, require_stable=True), committed_offset=8)


@check("TxnOffsetCommit", needs="OffsetFetch 7+, OffsetCommit, InitProducerId, AddOffsetsToTxn, EndTxn")
async def later_plain_commit_wins(t: Probe) -> None:
    """A plain commit that comes after the pending one is not overwritten when the transaction commits."""
    producer, group, partition = await _pending(t)
    t.given(await group.commit(partition, 5), "commit an offset")
    await producer.finish(commit=True)
    await t.eventually(lambda: group.committed(partition, require_stable=True), committed_offset=5)


@check("InitProducerId", needs="OffsetFetch 7+, OffsetCommit, AddOffsetsToTxn, TxnOffsetCommit")
async def restart_drops_offsets(t: Probe) -> None:
    """A producer's restart drops the offsets that its predecessor left pending."""
    producer, group, partition = await _pending(t)
    t.expect(await producer.init())
    await t.eventually(lambda: group.committed(partition, require_stable=True), committed_offset=3)


@check("AddOffsetsToTxn", needs="InitProducerId, DescribeTransactions")
async def group_is_added(t: Probe) -> None:
    """AddOffsetsToTxn opens a transaction that holds a partition of the offsets topic."""
    producer = await new_transactional(t)
    t.expect(await producer.add_group(await new_group(t)))
    t.expect(
        t.only(t.expect(await producer.describe(), transaction_state="Ongoing").topics), topic="__consumer_offsets"
    )


@check("TxnOffsetCommit 0-4", needs="InitProducerId")
async def group_was_not_added(t: Probe) -> None:
    """Without AddOffsetsToTxn a commit gets INVALID_TXN_STATE, or in v4 TRANSACTION_ABORTABLE."""
    producer, group, partition = await _set_up(t)
    error = ErrorCode.TRANSACTION_ABORTABLE if t.version(TxnOffsetCommitRequest) == 4 else ErrorCode.INVALID_TXN_STATE
    # Kafka verifies the requests of several clients in one batch, and picks the code by the version of the first.
    await t.eventually(lambda: producer.commit_offset(group, partition, 8, add=False), error)


@check("TxnOffsetCommit", needs="OffsetCommit, InitProducerId, AddOffsetsToTxn")
async def zombie_cannot_commit(t: Probe) -> None:
    """A superseded producer's commit gets INVALID_PRODUCER_EPOCH."""
    producer, group, partition = await _pending(t)
    zombie = producer.zombie()
    t.given(await producer.init(), "start the producer again")
    t.expect(await zombie.commit_offset(group, partition, 9, add=False), ErrorCode.INVALID_PRODUCER_EPOCH)


@check("TxnOffsetCommit", needs="InitProducerId")
async def wrong_producer_id(t: Probe) -> None:
    """A producer id that is not the transactional id's gets INVALID_PRODUCER_ID_MAPPING."""
    (producer, group, partition), other = await _set_up(t), await new_idempotent(t)
    t.expect(
        await producer.zombie(id=other.id).commit_offset(group, partition, 9, add=False),
        ErrorCode.INVALID_PRODUCER_ID_MAPPING,
    )


@check("TxnOffsetCommit 3+", needs="JoinGroup, SyncGroup, InitProducerId, AddOffsetsToTxn")
async def member_is_checked(t: Probe) -> None:
    """A commit that names a member is refused for an unknown one or another generation."""
    producer, group, partition = await _set_up(t)
    member = await group.stable()
    commit = partial(producer.commit_offset, group, partition, 8, **member.as_committer())
    t.expect(await commit(member_id="nobody"), ErrorCode.UNKNOWN_MEMBER_ID)
    t.expect(await commit(generation_id_or_member_epoch=member.generation + 1), ErrorCode.ILLEGAL_GENERATION)
    t.expect(await commit())


@check("TxnOffsetCommit", needs="JoinGroup, SyncGroup, InitProducerId, AddOffsetsToTxn")
async def no_member_named(t: Probe) -> None:
    """A commit that names no member is accepted, even while the group has members."""
    producer, group, partition = await _set_up(t)
    await group.stable()
    t.expect(await producer.commit_offset(group, partition, 8))


@check("TxnOffsetCommit 3+", needs="JoinGroup 5+, SyncGroup, InitProducerId, AddOffsetsToTxn")
async def fenced_instance(t: Probe) -> None:
    """A commit in the name of a static member that was replaced gets FENCED_INSTANCE_ID."""
    producer, group, partition = await _set_up(t)
    old = await group.stable(group_instance_id="instance-1")
    t.given(await (await group.member(group_instance_id="instance-1")).join(), "return to the group")
    t.expect(await producer.commit_offset(group, partition, 8, **old.as_committer()), ErrorCode.FENCED_INSTANCE_ID)


@check("TxnOffsetCommit 3+", needs="InitProducerId, AddOffsetsToTxn, ConsumerGroupHeartbeat", only="4.4")
async def consumer_epoch_is_checked(t: Probe) -> None:
    """A consumer-protocol member's wrong epoch gets ILLEGAL_GENERATION, or from v6 STALE_MEMBER_EPOCH."""
    producer, group, partition = await _set_up(t)
    consumer = await settled_consumer(group, partition.topic)
    error = ErrorCode.STALE_MEMBER_EPOCH if t.version(TxnOffsetCommitRequest) >= 6 else ErrorCode.ILLEGAL_GENERATION
    for epoch, expected in ((consumer.epoch + 1, error), (consumer.epoch, ErrorCode.NONE)):
        t.expect(
            await producer.commit_offset(
                group, partition, 8, member_id=consumer.id, generation_id_or_member_epoch=epoch
            ),
            expected,
        )


@check("TxnOffsetCommit 3+", needs="InitProducerId, AddOffsetsToTxn")
async def generation_of_unknown_group(t: Probe) -> None:
    """A member of an unknown group gets ILLEGAL_GENERATION (3.9: UNKNOWN_MEMBER_ID), or from v6 GROUP_ID_NOT_FOUND."""
    producer, group, partition = await _set_up(t)
    older = t.by_release(kafka_3=ErrorCode.UNKNOWN_MEMBER_ID, kafka_4=ErrorCode.ILLEGAL_GENERATION)
    error = ErrorCode.GROUP_ID_NOT_FOUND if t.version(TxnOffsetCommitRequest) >= 6 else older
    t.expect(
        await producer.commit_offset(group, partition, 8, member_id="nobody", generation_id_or_member_epoch=3), error
    )


@check("TxnOffsetCommit", needs="InitProducerId, AddOffsetsToTxn")
async def unknown_partition(t: Probe) -> None:
    """An unknown partition gets UNKNOWN_TOPIC_OR_PARTITION, and from v6 an unknown topic id UNKNOWN_TOPIC_ID."""
    producer, group, partition = await _set_up(t)
    t.expect(await producer.commit_offset(group, partition.sibling(9999), 8), ErrorCode.UNKNOWN_TOPIC_OR_PARTITION)
    error = (
        ErrorCode.UNKNOWN_TOPIC_ID if t.version(TxnOffsetCommitRequest) >= 6 else ErrorCode.UNKNOWN_TOPIC_OR_PARTITION
    )
    t.expect(await producer.commit_offset(group, missing_partition(t), 8), error)


@check("TxnOffsetCommit", needs="InitProducerId, AddOffsetsToTxn")
async def metadata_limit(t: Probe) -> None:
    """Metadata above offset.metadata.max.bytes gets OFFSET_METADATA_TOO_LARGE."""
    producer, group, partition = await _set_up(t)
    t.expect(
        await producer.commit_offset(group, partition, 8, "m" * (metadata_limit_bytes(t) + 1)),
        ErrorCode.OFFSET_METADATA_TOO_LARGE,
    )
