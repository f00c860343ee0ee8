"""FindCoordinator, and what a broker says when it is not the one."""

from odradek.conformance.check import check
from odradek.conformance.drivers.consumers import Consumer, describe_consumers
from odradek.conformance.drivers.coordinators import GROUP_KEY, TRANSACTION_KEY, find
from odradek.conformance.drivers.groups import new_group
from odradek.conformance.drivers.partitions import shared_partition
from odradek.conformance.drivers.producers import new_transactional
from odradek.conformance.drivers.topics import missing_topic
from odradek.conformance.matching import one_of
from odradek.conformance.probe import Probe
from odradek.wire.errors import ErrorCode
from odradek.wire.messages.find_coordinator import FindCoordinatorRequest


@check("FindCoordinator")
async def finds_a_listed_broker(t: Probe) -> None:
    """A group's coordinator is a listed broker, with its real id and address."""
    name = t.name("group")
    found = t.expect(await find(t, name), key=name, node_id=one_of(*t.target.brokers))
    t.equal("address", (found.host, found.port), t.target.brokers[found.node_id])


@check("FindCoordinator 1+")
async def all_brokers_agree(t: Probe) -> None:
    """Every broker names the same coordinator, each time, for groups and for transactions."""
    for key_type in (GROUP_KEY, TRANSACTION_KEY):
        name = t.name("key")
        first = t.expect(await find(t, name, key_type))
        for broker in t.target.brokers:
            t.expect(await find(t, name, key_type, broker), node_id=first.node_id)


@check("FindCoordinator 4+")
async def batch_of_keys(t: Probe) -> None:
    """Each key of a batch is echoed with a coordinator of its own, and no keys get none."""
    names = [t.name("group") for _ in range(5)]
    found = (await t.ask(FindCoordinatorRequest(coordinator_keys=names))).coordinators
    t.equal("keys", sorted(t.expect(each).key for each in found), sorted(names))
    t.expect(await t.ask(FindCoordinatorRequest()), coordinators=[])


@check("FindCoordinator 1+")
async def unknown_key_type(t: Probe) -> None:
    """An unknown key type gets INVALID_REQUEST."""
    t.expect(await find(t, t.name("key"), 9), ErrorCode.INVALID_REQUEST, node_id=-1)


@check("JoinGroup", "SyncGroup", "Heartbeat", "LeaveGroup", brokers=2)
async def membership_elsewhere(t: Probe) -> None:
    """A broker that is not the group's coordinator answers its members NOT_COORDINATOR."""
    member = await (await new_group(t)).at_other_broker().member(member_id="somebody")
    t.expect(await member.join(), ErrorCode.NOT_COORDINATOR)
    t.expect(await member.sync(protocol_name="range"), ErrorCode.NOT_COORDINATOR)
    t.expect(await member.heartbeat(), ErrorCode.NOT_COORDINATOR)
    t.expect(await member.leave(), ErrorCode.NOT_COORDINATOR)


@check("OffsetCommit", "OffsetFetch 2+", "OffsetDelete", brokers=2)
async def offsets_elsewhere(t: Probe) -> None:
    """A broker that is not the group's coordinator refuses its offsets with NOT_COORDINATOR."""
    group, partition = (await new_group(t)).at_other_broker(), await shared_partition(t)
    t.expect(await group.commit(partition, 1), ErrorCode.NOT_COORDINATOR)
    t.expect(await group.offsets([partition]), ErrorCode.NOT_COORDINATOR)
    t.expect(await group.delete_offset(partition), ErrorCode.NOT_COORDINATOR)


@check("OffsetFetch 1", brokers=2)
async def offsets_elsewhere_in_v1(t: Probe) -> None:
    """OffsetFetch v1 has no error of its own, so Kafka 4 puts a group's error on each partition."""
    answer = await (await new_group(t)).at_other_broker().offsets([await shared_partition(t)])
    codes = [each.error_code for topic in answer.topics for each in topic.partitions]
    t.equal("partition errors", codes, t.by_release(kafka_3=[], kafka_4=[ErrorCode.NOT_COORDINATOR]))


@check("DescribeGroups", "DeleteGroups", brokers=2)
async def administration_elsewhere(t: Probe) -> None:
    """Only its coordinator describes or deletes a group: others answer NOT_COORDINATOR."""
    group = (await new_group(t)).at_other_broker()
    t.expect(await group.describe(), ErrorCode.NOT_COORDINATOR)
    t.expect(await group.delete(), ErrorCode.NOT_COORDINATOR)


@check("ConsumerGroupHeartbeat", "ConsumerGroupDescribe", brokers=2, only="4.4")
async def consumers_elsewhere(t: Probe) -> None:
    """The consumer protocol's requests get NOT_COORDINATOR from another broker."""
    group = (await new_group(t)).at_other_broker()
    t.expect(await Consumer(group, missing_topic(t)).join(), ErrorCode.NOT_COORDINATOR)
    t.expect(await describe_consumers(group), ErrorCode.NOT_COORDINATOR)


@check("InitProducerId", "AddPartitionsToTxn", "AddOffsetsToTxn", "EndTxn", "DescribeTransactions", brokers=2)
async def transactions_elsewhere(t: Probe) -> None:
    """A broker that is not a transaction's coordinator answers NOT_COORDINATOR."""
    producer = (await new_transactional(t)).at_other_broker()
    t.expect(await producer.init(), ErrorCode.NOT_COORDINATOR)
    t.expect(await producer.add(await shared_partition(t)), ErrorCode.NOT_COORDINATOR)
    t.expect(await producer.add_group(await new_group(t)), ErrorCode.NOT_COORDINATOR)
    t.expect(await producer.end(commit=True), ErrorCode.NOT_COORDINATOR)
    t.expect(await producer.describe(), ErrorCode.NOT_COORDINATOR)


@check("TxnOffsetCommit", needs="InitProducerId, AddOffsetsToTxn", brokers=2)
async def transactional_offsets_elsewhere(t: Probe) -> None:
    """TxnOffsetCommit belongs with the group's coordinator: others answer NOT_COORDINATOR."""
    producer, group = await new_transactional(t), (await new_group(t)).at_other_broker()
    t.expect(await producer.commit_offset(group, await shared_partition(t), 1), ErrorCode.NOT_COORDINATOR)
