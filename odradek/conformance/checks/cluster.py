"""The cluster as an operator sees it: brokers, the quorum, log folders, elections and reassignments."""

from odradek.conformance.check import check
from odradek.conformance.drivers.batches import batch
from odradek.conformance.drivers.partitions import Partition, missing_partition, new_partition, shared_partition
from odradek.conformance.drivers.topics import NO_SUCH_BROKER, new_topic, topic_name
from odradek.conformance.matching import SOME_TEXT, at_least, between, excluding, including, one_of, other_than
from odradek.conformance.probe import Probe
from odradek.wire.errors import ErrorCode
from odradek.wire.messages import describe_quorum, elect_leaders
from odradek.wire.messages.alter_replica_log_dirs import (
    AlterReplicaLogDir,
    AlterReplicaLogDirPartitionResult,
    AlterReplicaLogDirsRequest,
    AlterReplicaLogDirTopic,
)
from odradek.wire.messages.describe_cluster import DescribeClusterRequest
from odradek.wire.messages.describe_log_dirs import (
    DescribableLogDirTopic,
    DescribeLogDirsRequest,
    DescribeLogDirsResult,
)
from odradek.wire.messages.describe_quorum import DescribeQuorumRequest, ResponsePartitionData
from odradek.wire.messages.elect_leaders import ElectLeadersRequest
from odradek.wire.messages.list_partition_reassignments import (
    ListPartitionReassignmentsRequest,
    ListPartitionReassignmentsTopics,
)

_CONTROLLERS = 2
_PREFERRED, _UNCLEAN = 0, 1
_METADATA_LOG = "__cluster_metadata"


async def _quorum(t: Probe, name: str) -> ResponsePartitionData:
    topic = describe_quorum.TopicData(topic_name=name, partitions=[describe_quorum.PartitionData()])
    return t.only(t.only(t.expect(await t.ask(DescribeQuorumRequest(topics=[topic]))).topics).partitions)


async def _log_dirs(t: Probe, broker: int, topics: list[DescribableLogDirTopic] | None) -> list[DescribeLogDirsResult]:
    return t.expect(await t.ask(DescribeLogDirsRequest(topics=topics), broker), results=other_than([])).results


async def _folder_of(t: Probe, partition: Partition) -> DescribeLogDirsResult:
    wanted = DescribableLogDirTopic(topic=partition.name, partitions=[partition.index])
    return t.only([each for each in await _log_dirs(t, partition.broker, [wanted]) if each.topics])


async def _move(t: Probe, partition: Partition, path: str) -> AlterReplicaLogDirPartitionResult:
    folder = AlterReplicaLogDir(
        path=path, topics=[AlterReplicaLogDirTopic(name=partition.name, partitions=[partition.index])]
    )
    return t.only(t.only((await t.ask(AlterReplicaLogDirsRequest(dirs=[folder]), partition.broker)).results).partitions)


@check("DescribeCluster")
async def describe(t: Probe) -> None:
    """DescribeCluster tells the same cluster id and brokers as Metadata, and a controller among them."""
    response = await t.ask(DescribeClusterRequest())
    t.expect(response, cluster_id=t.target.cluster_id, controller_id=one_of(*t.target.brokers), endpoint_type=1)
    t.equal("brokers", {each.broker_id: (each.host, each.port) for each in response.brokers}, t.target.brokers)


@check("DescribeCluster")
async def operations(t: Probe) -> None:
    """The cluster's authorized operations are given only when asked for."""
    t.expect(await t.ask(DescribeClusterRequest()), cluster_authorized_operations=-(2**31))
    t.expect(
        await t.ask(DescribeClusterRequest(include_cluster_authorized_operations=True)),
        cluster_authorized_operations=at_least(0),
    )


@check("DescribeCluster 1+")
async def endpoint_type(t: Probe) -> None:
    """A broker answers MISMATCHED_ENDPOINT_TYPE for controllers, and UNSUPPORTED_ENDPOINT_TYPE for other types."""
    t.expect(await t.ask(DescribeClusterRequest(endpoint_type=_CONTROLLERS)), ErrorCode.MISMATCHED_ENDPOINT_TYPE)
    t.expect(await t.ask(DescribeClusterRequest(endpoint_type=9)), ErrorCode.UNSUPPORTED_ENDPOINT_TYPE)


@check("DescribeCluster 2+", only="4.4")
async def fenced_brokers(t: Probe) -> None:
    """When fenced brokers are included, the live ones are marked as not fenced."""
    brokers = t.expect(await t.ask(DescribeClusterRequest(include_fenced_brokers=True))).brokers
    t.equal("live brokers", sorted(each.broker_id for each in brokers if not each.is_fenced), sorted(t.target.brokers))


@check("DescribeQuorum")
async def quorum(t: Probe) -> None:
    """The metadata quorum has a leader, who is one of its voters."""
    quorum = await _quorum(t, _METADATA_LOG)
    t.expect(quorum, leader_id=one_of(*(each.replica_id for each in quorum.current_voters)), leader_epoch=at_least(0))


@check("DescribeQuorum")
async def quorum_of_another_topic(t: Probe) -> None:
    """Any topic but the metadata log gets UNKNOWN_TOPIC_OR_PARTITION."""
    t.expect(await _quorum(t, topic_name(t)), ErrorCode.UNKNOWN_TOPIC_OR_PARTITION)


@check("DescribeLogDirs", needs="Produce")
async def partition_size(t: Probe) -> None:
    """A partition's size is that of its batches."""
    records = batch(bytes(700))
    partition = await (await new_partition(t)).fill(records)
    described = t.only(t.only(t.expect(await _folder_of(t, partition), log_dir=SOME_TEXT).topics).partitions)
    t.expect(described, partition_index=partition.index, partition_size=len(records), offset_lag=0, is_future_key=False)


@check("DescribeLogDirs")
async def log_dirs_null_and_empty(t: Probe) -> None:
    """A null topic list means all partitions, and an empty one none."""
    partition = await shared_partition(t)
    everything = [topic.name for each in await _log_dirs(t, partition.broker, None) for topic in each.topics]
    t.equal("topics", everything, including(partition.name))
    for each in await _log_dirs(t, partition.broker, []):
        t.expect(each, topics=[])


@check("DescribeLogDirs 4+")
async def disk_space(t: Probe) -> None:
    """A log folder tells the size of its disk and how much of that is free (KIP-827)."""
    for each in await _log_dirs(t, t.target.controller, []):
        t.expect(each, total_bytes=at_least(1), usable_bytes=between(0, each.total_bytes))


@check("AlterReplicaLogDirs", needs="DescribeLogDirs")
async def move_to_same_folder(t: Probe) -> None:
    """Moving a replica to the folder that it is in succeeds."""
    partition = await shared_partition(t)
    t.expect(await _move(t, partition, (await _folder_of(t, partition)).log_dir), partition_index=partition.index)


@check("AlterReplicaLogDirs")
async def move_to_unknown_folder(t: Probe) -> None:
    """A folder that is not one of log.dirs gets LOG_DIR_NOT_FOUND."""
    t.expect(await _move(t, await shared_partition(t), f"/{t.name('folder')}"), ErrorCode.LOG_DIR_NOT_FOUND)


@check("AlterReplicaLogDirs", needs="DescribeLogDirs")
async def move_unknown_replica(t: Probe) -> None:
    """Moving a partition that does not exist gets UNKNOWN_TOPIC_OR_PARTITION."""
    path = (await _log_dirs(t, t.target.controller, []))[0].log_dir
    t.expect(await _move(t, missing_partition(t), path), ErrorCode.UNKNOWN_TOPIC_OR_PARTITION)


@check("AlterReplicaLogDirs", needs="DescribeLogDirs", brokers=2)
async def move_absent_replica(t: Probe) -> None:
    """A replica that is not on this broker gets REPLICA_NOT_AVAILABLE, on which the reassignment tool retries."""
    non_replica = Partition(t, await new_topic(t, replicas=1), 0).at_other_broker()
    path = (await _log_dirs(t, non_replica.broker, []))[0].log_dir
    t.expect(await _move(t, non_replica, path), ErrorCode.REPLICA_NOT_AVAILABLE)


@check("ElectLeaders")
async def preferred_election_not_needed(t: Probe) -> None:
    """A partition led by its first replica gets ELECTION_NOT_NEEDED."""
    partition = await shared_partition(t)
    t.expect(await partition.elect(_PREFERRED), ErrorCode.ELECTION_NOT_NEEDED, partition_id=partition.index)


@check("ElectLeaders 1+")
async def unclean_election_not_needed(t: Probe) -> None:
    """An unclean election for a partition that has a leader gets ELECTION_NOT_NEEDED."""
    t.expect(await (await shared_partition(t)).elect(_UNCLEAN), ErrorCode.ELECTION_NOT_NEEDED)


@check("ElectLeaders")
async def election_for_unknown_partition(t: Probe) -> None:
    """An unknown topic or partition gets UNKNOWN_TOPIC_OR_PARTITION."""
    for partition in (missing_partition(t), (await shared_partition(t)).sibling(9999)):
        t.expect(await partition.elect(_PREFERRED), ErrorCode.UNKNOWN_TOPIC_OR_PARTITION)


@check("ElectLeaders 1+")
async def unknown_election_type(t: Probe) -> None:
    """An election that is neither preferred nor unclean gets INVALID_REQUEST."""
    wanted = elect_leaders.TopicPartitions(topic=topic_name(t), partitions=[0])
    t.expect(await t.ask(ElectLeadersRequest(election_type=9, topic_partitions=[wanted])), ErrorCode.INVALID_REQUEST)


@check("ElectLeaders")
async def election_for_nothing(t: Probe) -> None:
    """An empty list of partitions, unlike a null one, elects nobody."""
    t.expect(await t.ask(ElectLeadersRequest(topic_partitions=[])), replica_election_results=[])


@check("AlterPartitionReassignments", "ListPartitionReassignments")
async def reassign_to_the_same(t: Probe) -> None:
    """Reassigning a partition to the replicas that it has succeeds, and is not listed."""
    partition = await shared_partition(t)
    t.expect(await partition.reassign((await partition.state()).replica_nodes))
    wanted = ListPartitionReassignmentsTopics(name=partition.name, partition_indexes=[partition.index])
    t.expect(await t.ask(ListPartitionReassignmentsRequest(topics=[wanted])), topics=[])


@check("AlterPartitionReassignments")
async def reassign_to_invalid_replicas(t: Probe) -> None:
    """An unknown, repeated or no broker gets INVALID_REPLICA_ASSIGNMENT."""
    partition = await shared_partition(t)
    for replicas in ([NO_SUCH_BROKER], [partition.broker] * 2, []):
        t.expect(await partition.reassign(replicas), ErrorCode.INVALID_REPLICA_ASSIGNMENT)


@check("AlterPartitionReassignments")
async def reassign_unknown_partition(t: Probe) -> None:
    """An unknown topic or partition gets UNKNOWN_TOPIC_OR_PARTITION."""
    for partition in (missing_partition(t), (await shared_partition(t)).sibling(9999)):
        t.expect(await partition.reassign([partition.broker]), ErrorCode.UNKNOWN_TOPIC_OR_PARTITION)


@check("AlterPartitionReassignments")
async def cancel_nothing(t: Probe) -> None:
    """Null replicas cancel a reassignment, and get NO_REASSIGNMENT_IN_PROGRESS if there is none."""
    t.expect(await (await shared_partition(t)).reassign(None), ErrorCode.NO_REASSIGNMENT_IN_PROGRESS)


@check("ListPartitionReassignments")
async def list_all_reassignments(t: Probe) -> None:
    """A null topic list means all reassignments, and a topic at rest has none."""
    name = (await shared_partition(t)).name
    t.equal(
        "topics",
        [each.name for each in t.expect(await t.ask(ListPartitionReassignmentsRequest())).topics],
        excluding(name),
    )
