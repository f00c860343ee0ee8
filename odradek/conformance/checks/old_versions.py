"""The first versions of other APIs, which Kafka 3.9 serves and Kafka 4 does not."""

from odradek.conformance import retired
from odradek.conformance.check import check
from odradek.conformance.drivers.batches import batch
from odradek.conformance.drivers.groups import new_group
from odradek.conformance.drivers.partitions import EARLIEST, LATEST, Partition, new_partition, shared_partition
from odradek.conformance.drivers.producers import new_idempotent
from odradek.conformance.matching import one_of
from odradek.conformance.probe import Probe
from odradek.wire.errors import ErrorCode
from odradek.wire.messages.alter_replica_log_dirs import AlterReplicaLogDir, AlterReplicaLogDirTopic
from odradek.wire.messages.offset_commit import OffsetCommitRequestPartition, OffsetCommitRequestTopic
from odradek.wire.messages.offset_fetch import OffsetFetchRequestTopic
from odradek.wire.messages.write_txn_markers import WritableTxnMarker, WritableTxnMarkerTopic


async def _list_offsets(partition: Partition, timestamp: int, count: int) -> retired.OffsetList:
    query = retired.OffsetQuery(partition_index=partition.index, timestamp=timestamp, max_num_offsets=count)
    request = retired.ListOffsetsRequest(topics=[retired.OffsetQueryTopic(name=partition.name, partitions=[query])])
    return partition.t.only(partition.t.only((await partition.t.ask(request, partition.broker)).topics).partitions)


async def _end_of_epoch(partition: Partition, epoch: int) -> retired.EpochEnd:
    query = retired.EpochQuery(partition=partition.index, leader_epoch=epoch)
    topics = [retired.EpochQueryTopic(name=partition.name, partitions=[query])]
    response = await partition.t.ask(retired.OffsetForLeaderEpochRequest(topics=topics), partition.broker)
    return partition.t.only(partition.t.only(response.topics).partitions)


@check("ListOffsets 0", needs="Produce", only="3.9")
async def list_of_offsets(t: Probe) -> None:
    """The answer lists the log end offset and then each segment's start, newest first, up to the number asked for."""
    partition = await (await new_partition(t)).fill(batch(b"0", b"1"), batch(b"2"))
    t.expect(await _list_offsets(partition, LATEST, 5), offsets=[3, 0])
    t.expect(await _list_offsets(partition, LATEST, 1), offsets=[3])
    t.expect(await _list_offsets(partition, EARLIEST, 5), offsets=[0])


@check("ListOffsets 0", needs="Produce", only="3.9")
async def empty_list_of_offsets(t: Probe) -> None:
    """The list is empty for a time before every segment was last written, and for an unknown partition."""
    partition = await (await new_partition(t)).fill(batch())
    t.expect(await _list_offsets(partition, 1, 5), offsets=[])
    t.expect(await _list_offsets(partition.sibling(9999), LATEST, 1), ErrorCode.UNKNOWN_TOPIC_OR_PARTITION, offsets=[])


@check("OffsetCommit 0", "OffsetFetch 0", only="3.9")
async def offsets_in_zookeeper(t: Probe) -> None:
    """v0 keeps offsets in ZooKeeper. Without it both APIs get UNSUPPORTED_VERSION; a commit that is taken is kept."""
    group, partition = await new_group(t), await shared_partition(t)
    entry = OffsetCommitRequestPartition(partition_index=partition.index, committed_offset=7)
    commit = [OffsetCommitRequestTopic(name=partition.name, partitions=[entry])]
    answer = t.only(
        t.only((await group.ask(retired.OffsetCommitRequest(group_id=group.name, topics=commit))).topics).partitions
    )
    code = t.expect(answer, one_of(ErrorCode.NONE, ErrorCode.UNSUPPORTED_VERSION)).error_code
    wanted = [OffsetFetchRequestTopic(name=partition.name, partition_indexes=[partition.index])]
    fetched = await group.ask(retired.OffsetFetchRequest(group_id=group.name, topics=wanted))
    t.expect(t.only(t.only(fetched.topics).partitions), ErrorCode(code), committed_offset=-1 if code else 7)


@check("OffsetForLeaderEpoch 0-1", needs="Produce", only="3.9")
async def end_of_an_epoch(t: Probe) -> None:
    """The current epoch ends at the log end offset, a later one at -1. From v1 the answer names the epoch (KIP-279)."""
    partition = await (await new_partition(t)).fill(batch(b"0", b"1"))
    t.expect(await _end_of_epoch(partition, partition.epoch), end_offset=2, leader_epoch=partition.epoch)
    t.expect(await _end_of_epoch(partition, partition.epoch + 1), end_offset=-1, leader_epoch=-1)


@check("WriteTxnMarkers 0", needs="InitProducerId, ListOffsets", only="3.9")
async def marker(t: Probe) -> None:
    """A marker in the layout without tagged fields is written."""
    producer, partition = await new_idempotent(t), await new_partition(t)
    topics = [WritableTxnMarkerTopic(name=partition.name, partition_indexes=[partition.index])]
    request = retired.WriteTxnMarkersRequest(markers=[WritableTxnMarker(producer_id=producer.id, topics=topics)])
    result = t.expect(t.only((await t.ask(request, partition.broker)).markers), producer_id=producer.id)
    t.expect(t.only(t.only(result.topics).partitions), partition_index=partition.index)
    await partition.expect_end(1)


@check("AlterReplicaLogDirs 0", only="3.9")
async def unknown_folder(t: Probe) -> None:
    """A folder that is not one of log.dirs gets LOG_DIR_NOT_FOUND in v0 too."""
    partition = await shared_partition(t)
    topics = [AlterReplicaLogDirTopic(name=partition.name, partitions=[partition.index])]
    request = retired.AlterReplicaLogDirsRequest(dirs=[AlterReplicaLogDir(path=f"/{t.name('folder')}", topics=topics)])
    t.expect(t.only(t.only((await t.ask(request, partition.broker)).results).partitions), ErrorCode.LOG_DIR_NOT_FOUND)
