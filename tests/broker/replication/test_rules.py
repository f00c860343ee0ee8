"""Rules that guard against a race, tried at the very moment that a socket cannot aim for."""

import pytest

from odradek.broker.replication.leader_state import LeaderState
from odradek.coordinator.controller.commands import DeleteTopics, MoveLeader
from odradek.wire.errors import ErrorCode, Refusal
from odradek.wire.messages.fetch import ReplicaState
from odradek.wire.records.control import build_marker
from tests.support.inside import inside, until
from tests.support.partitions import at, batch, fetch_request

NOW = 100.0


def anyone(broker, epoch):
    return True


def leadership(in_sync, ends, start_offset=0):
    led = LeaderState(start_offset)
    led.assign(list(ends), in_sync, partition_epoch=0, now=0.0)
    for broker, end in ends.items():
        led.followers[broker].fetched(end, leader_end=50, now=1.0)
    return led


@pytest.mark.parametrize(("in_sync", "proposed"), [([2, 3], [2]), ([2], [2, 3])])
def test_the_watermark_waits_for_both_isrs_until_the_controller_has_decided(in_sync, proposed):
    led = leadership(in_sync, {2: 40, 3: 10})
    led.propose(proposed, leader_epoch=0, partition_epoch=0)
    led.assign([2, 3], in_sync, partition_epoch=0, now=NOW)
    assert led.replicated_up_to(50, NOW, anyone) == 10
    led.assign([2, 3], [2], partition_epoch=1, now=NOW)
    assert led.replicated_up_to(50, NOW, anyone) == 40


def test_a_follower_joins_only_once_it_has_reached_the_start_of_the_epoch():
    led = leadership([], {2: 29, 3: 30}, start_offset=30)
    assert [led.may_join(broker, 20, anyone) for broker in (2, 3)] == [False, True]
    assert not led.may_join(3, 31, anyone)


def test_a_follower_that_was_removed_must_fetch_again_before_it_can_return():
    led = leadership([2], {2: 50})
    led.assign([2], [], partition_epoch=1, now=NOW)
    assert not led.may_join(2, 50, anyone)


def test_a_follower_that_is_always_one_fetch_behind_keeps_up():
    led = leadership([2, 3], {2: 0, 3: 0})
    for second in range(2, 100):
        led.followers[2].fetched(50 * (second - 1), leader_end=50 * second, now=second)
        led.followers[3].fetched(second, leader_end=50 * second, now=second)
    assert led.keeping_up(5000, oldest_allowed=90) == [2]


async def test_a_marker_during_verification_voids_it():
    async with inside() as cluster:
        partition = cluster.partition()
        guard = partition.begin_verification(7, 0)
        partition.check_verification(guard, 7, 0)
        partition.append_from_coordinator(build_marker(7, 0, False, 0, 1000))
        with pytest.raises(Refusal) as refused:
            partition.check_verification(guard, 7, 0)
        assert refused.value.code == ErrorCode.INVALID_TXN_STATE


async def test_under_transactions_v2_the_last_transactions_marker_leaves_the_next_ones_guard_alone():
    async with inside() as cluster:
        partition = cluster.partition()
        guard = partition.begin_verification(7, 1, transactions_v2=True)
        partition.append_from_coordinator(build_marker(7, 1, True, 0, 1000), transactions_v2=True)
        partition.check_verification(guard, 7, 1)
        partition.append_from_coordinator(build_marker(7, 2, False, 0, 1000), transactions_v2=True)
        with pytest.raises(Refusal) as refused:
            partition.check_verification(guard, 7, 1)
        assert refused.value.code == ErrorCode.INVALID_PRODUCER_EPOCH


async def test_verification_that_spans_another_leaders_term_is_retried():
    async with inside(2) as cluster:
        first, second = cluster.state.replicas
        partition = cluster.partition()
        guard = partition.begin_verification(7, 0)
        for heir in (second, first):
            await cluster.node(first).controller.submit(MoveLeader("t", 0, heir))
        with pytest.raises(Refusal) as refused:
            partition.check_verification(guard, 7, 0)
        assert refused.value.code == ErrorCode.NOT_LEADER_OR_FOLLOWER


async def test_a_write_is_not_acknowledged_by_a_later_term_of_the_same_leader():
    async with inside(2) as cluster:
        first, second = cluster.state.replicas
        partition = cluster.partition()
        await cluster.produce(batch(b"a"))
        for heir in (second, first):
            await cluster.node(first).controller.submit(MoveLeader("t", 0, heir))
        with pytest.raises(Refusal) as refused:
            await partition.replicated(1, leader_epoch=0, timeout_s=10)
        assert refused.value.code == ErrorCode.NOT_LEADER_OR_FOLLOWER


async def test_a_fetch_from_a_followers_earlier_life_does_not_move_the_watermark():
    async with inside(2) as cluster:
        follower = cluster.node(cluster.state.replicas[1])
        await cluster.produce(batch(b"a"))
        follower.replicas.fetchers.stall()
        await cluster.produce(batch(b"b"), acks=1)
        life = ReplicaState(replica_id=follower.id, replica_epoch=follower.controller.broker_epoch - 1)
        request = fetch_request("t", at(0, 2), replica_state=life)
        request.topics[0].topic_id = cluster.partition().topic_id
        with await cluster.connect() as client:
            await client.request(request)
        assert cluster.partition().log.high_watermark == 1


async def test_a_followers_fetch_looks_at_no_idle_partition():
    async with inside(2, {"replica.fetch.wait.max.ms": 10}, partitions=20) as cluster:
        await cluster.produce(batch(b"a"))
        (session,) = cluster.node().replicas.fetch_sessions._sessions.values()
        await until(lambda: len(session.cursors) == 10 and not session.notified)


async def test_a_topic_deleted_while_a_broker_was_down_goes_when_it_returns():
    async with inside(2) as cluster:
        await cluster.produce(batch(b"a"))
        leader, away = cluster.state.replicas
        path = f"{cluster.node(away).log_dir.path}/t-0"
        await cluster.harness.stop_broker(away)
        await cluster.node(leader).controller.submit(DeleteTopics([cluster.partition().topic_id]))
        assert cluster.disk.exists(path)
        await cluster.host.start_broker(away)
        assert not cluster.disk.exists(path)
