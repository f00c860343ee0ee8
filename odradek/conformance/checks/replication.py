"""What takes several brokers: asking the wrong one, and moving leaders and replicas."""

from functools import partial

from odradek.conformance.check import check
from odradek.conformance.drivers.batches import batch, headers_in, values_in
from odradek.conformance.drivers.partitions import EARLIEST, LATEST, Partition, shared_partition
from odradek.conformance.drivers.producers import new_idempotent
from odradek.conformance.drivers.topics import new_topic, ready
from odradek.conformance.matching import at_least
from odradek.conformance.probe import Probe
from odradek.wire.errors import ErrorCode
from odradek.wire.messages import produce


async def _replicated(t: Probe, replicas: int = 2) -> Partition:
    """With two records."""
    return await Partition(t, await new_topic(t, replicas=replicas), 0).fill(batch(b"a", b"b"))


def _follower_of(partition: Partition) -> Partition:
    """The same partition, with requests going to a follower."""
    follower = next(each for each in partition.topic.partitions[0].replica_nodes if each != partition.broker)
    return Partition(partition.t, partition.topic, 0, follower)


async def _hand_over(t: Probe, partition: Partition) -> Partition:
    """Make the follower lead, and return the partition as it is then."""
    successor = (_follower_of(partition)).broker
    t.given(await partition.reassign([successor, partition.broker]), "reorder replicas")
    await t.eventually(lambda: partition.elect(0))
    for broker in t.target.brokers:
        await t.eventually(partial(partition.state, broker), leader_id=successor)
    return Partition(t, await ready(t, partition.name), 0)


@check("CreateTopics", brokers=2)
async def replicas_on_distinct_brokers(t: Probe) -> None:
    """A new partition's replicas are on distinct brokers, and all in sync."""
    for each in (await new_topic(t, 2, replicas=2)).partitions:
        t.equal("distinct replicas", len(set(each.replica_nodes)), 2)
        t.equal("in sync", sorted(each.isr_nodes), sorted(each.replica_nodes))


@check("Produce", brokers=2)
async def produce_to_follower(t: Probe) -> None:
    """A write to a follower gets NOT_LEADER_OR_FOLLOWER, from v10 with the leader and its address (KIP-951)."""
    leader = await _replicated(t)
    follower = _follower_of(leader)
    hint = produce.LeaderIdAndEpoch(leader_id=leader.broker, leader_epoch=leader.epoch)
    await t.eventually(
        lambda: follower.produce(batch()), ErrorCode.NOT_LEADER_OR_FOLLOWER, current_leader=hint, base_offset=-1
    )
    host, port = t.target.brokers[leader.broker]
    endpoint = produce.NodeEndpoint(node_id=leader.broker, host=host, port=port)
    whole = await t.ask(follower.produce_request(batch()), follower.broker)
    for each in whole.node_endpoints:
        each.rack = None
    t.expect(whole, node_endpoints=[endpoint])


@check("Fetch 11+", needs="Produce", brokers=2)
async def fetch_from_follower(t: Probe) -> None:
    """From v11 a consumer may read from a follower, which has the leader's records (KIP-392)."""
    follower = _follower_of(await _replicated(t))
    t.equal("values", values_in(await t.eventually(follower.fetch, high_watermark=2)), [b"a", b"b"])


@check("Fetch 4-10", brokers=2)
async def old_fetch_from_follower(t: Probe) -> None:
    """Below v11 a follower answers NOT_LEADER_OR_FOLLOWER."""
    follower = _follower_of(await shared_partition(t))
    await t.eventually(follower.fetch, ErrorCode.NOT_LEADER_OR_FOLLOWER)


@check("Fetch", needs="Produce", brokers=2)
async def fetch_from_stranger(t: Probe) -> None:
    """A broker with no replica answers NOT_LEADER_OR_FOLLOWER."""
    non_replica = (await _replicated(t, replicas=1)).at_other_broker()
    await t.eventually(non_replica.fetch, ErrorCode.NOT_LEADER_OR_FOLLOWER, records=b"")


@check("ListOffsets", "OffsetForLeaderEpoch", "DeleteRecords", brokers=2)
async def only_the_leader_answers(t: Probe) -> None:
    """A follower refuses offset look-ups and deletions with NOT_LEADER_OR_FOLLOWER."""
    follower = _follower_of(await shared_partition(t))
    await t.eventually(lambda: follower.offset_at(LATEST), ErrorCode.NOT_LEADER_OR_FOLLOWER)
    t.expect(await follower.end_of_epoch(0), ErrorCode.NOT_LEADER_OR_FOLLOWER)
    t.expect(await follower.delete_before(0), ErrorCode.NOT_LEADER_OR_FOLLOWER)


@check("DescribeProducers", needs="Produce", brokers=2)
async def producers_at_stranger(t: Probe) -> None:
    """A broker with no replica cannot describe producers: NOT_LEADER_OR_FOLLOWER."""
    await t.eventually((await _replicated(t, replicas=1)).at_other_broker().producers, ErrorCode.NOT_LEADER_OR_FOLLOWER)


@check("ElectLeaders", needs="Produce, Fetch, AlterPartitionReassignments", brokers=2)
async def preferred_election(t: Probe) -> None:
    """A preferred election moves the lead to the first replica, at a higher epoch and with all records."""
    old = await _replicated(t)
    new = await _hand_over(t, old)
    t.equal("epoch", new.epoch, at_least(old.epoch + 1))
    t.expect(await new.produce(batch(b"c")), base_offset=2)
    t.equal("epochs", [header.leader_epoch for header in headers_in(await new.read())], [old.epoch, new.epoch])


@check(
    "Fetch 9+",
    "ListOffsets 4+",
    "OffsetForLeaderEpoch",
    needs="Produce, ElectLeaders, AlterPartitionReassignments",
    brokers=2,
)
async def fenced_epoch(t: Probe) -> None:
    """A leader epoch below the leader's own gets FENCED_LEADER_EPOCH."""
    old = await _replicated(t)
    new = await _hand_over(t, old)
    t.expect(await new.fetch(new.at(0, current_leader_epoch=old.epoch)), ErrorCode.FENCED_LEADER_EPOCH)
    t.expect(await new.offset_at(LATEST, current_leader_epoch=old.epoch), ErrorCode.FENCED_LEADER_EPOCH)
    t.expect(await new.end_of_epoch(0, current_leader_epoch=old.epoch), ErrorCode.FENCED_LEADER_EPOCH)


@check("OffsetForLeaderEpoch", needs="Produce, ListOffsets, ElectLeaders, AlterPartitionReassignments", brokers=2)
async def end_of_past_epoch(t: Probe) -> None:
    """A past epoch ends where the next one began, and its offsets keep it."""
    old = await _replicated(t)
    new = await (await _hand_over(t, old)).fill(batch())
    t.expect(await new.end_of_epoch(old.epoch), leader_epoch=old.epoch, end_offset=2)
    t.expect(await new.offset_at(EARLIEST), leader_epoch=old.epoch)
    t.expect(await new.offset_at(LATEST), leader_epoch=new.epoch)


@check("Produce", needs="ListOffsets, InitProducerId, ElectLeaders, AlterPartitionReassignments", brokers=2)
async def duplicate_after_failover(t: Probe) -> None:
    """A new leader recognises a batch that the old one had written."""
    old, producer = await _replicated(t), await new_idempotent(t)
    new = await _hand_over(t, await old.fill(producer.batch(0)))
    t.expect(await new.produce(producer.batch(0)), base_offset=2)
    await new.expect_end(3)


@check("AlterPartitionReassignments", needs="Produce, Fetch", brokers=2)
async def reassignment(t: Probe) -> None:
    """A partition that is reassigned to another broker arrives there with its records."""
    old = await _replicated(t, replicas=1)
    new = old.at_other_broker()
    t.expect(await old.reassign([new.broker]))
    await t.eventually(old.state, replica_nodes=[new.broker], leader_id=new.broker, isr_nodes=[new.broker])
    t.equal("values", values_in(await t.eventually(new.fetch, high_watermark=2)), [b"a", b"b"])


@check("AlterPartitionReassignments 1+", brokers=2, only="4.4")
async def replication_factor_is_guarded(t: Probe) -> None:
    """A reassignment that may not change the replica count gets INVALID_REPLICATION_FACTOR if it would."""
    partition = await shared_partition(t)
    t.expect(
        await partition.reassign([partition.broker], allow_replication_factor_change=False),
        ErrorCode.INVALID_REPLICATION_FACTOR,
    )
