import pytest

from odradek.coordinator.groups import admin
from odradek.coordinator.groups.consumer.states import State
from odradek.coordinator.groups.consumer.target import Matches
from odradek.coordinator.groups.settings import GROUP_RESOURCE
from odradek.wire.errors import ErrorCode
from tests.coordinator.groups.bench import Bench, refused
from tests.support.group_requests import REBALANCE_MS, assigned


@pytest.fixture
def bench():
    return Bench({"group.consumer.assignment.interval.ms": 0, "group.consumer.assignors": "range,uniform"})


def share_between_two(bench, **fields):
    """Leaves "a" with partitions 0 and 1, and "b" with 2 and 3, both at epoch 3."""
    bench.beat("a", 0, **fields), bench.beat("b", 0), bench.beat("a", 2)
    bench.beat("a", 2, bench.partitions(0, 1)), bench.beat("b", 3)
    assert bench.group.state is State.STABLE


def test_a_partition_moves_only_once_its_owner_has_let_go(bench):
    everything, first, second = bench.partitions(0, 1, 2, 3), bench.partitions(0, 1), bench.partitions(2, 3)
    assert assigned(bench.beat("a", 0)) == everything
    assert assigned(bench.beat("b", 0)) == set()
    told = bench.beat("a", 2, everything)
    assert (told.member_epoch, assigned(told)) == (2, first)
    assert bench.beat("a", 2).member_epoch == 2
    assert assigned(bench.beat("b", 3)) is None
    assert bench.group.state is State.RECONCILING
    assert bench.beat("a", 2, first).member_epoch == 3
    assert assigned(bench.beat("b", 3)) == second


def test_a_steady_heartbeat_writes_nothing(bench):
    share_between_two(bench)
    records = len(bench.log)
    bench.put_topic("unrelated", 1)
    assert assigned(bench.beat("a", 3)) is None
    bench.restart(compact_upto=records)
    assert assigned(bench.beat("b", 3)) is None
    assert len(bench.log) == records


def test_a_member_that_will_not_let_go_is_removed_even_by_the_next_coordinator(bench):
    bench.beat("a", 0), bench.beat("b", 0), bench.beat("a", 2)
    bench.restart()
    bench.wait(REBALANCE_MS)
    assert assigned(bench.beat("b", 3)) == bench.partitions(0, 1, 2, 3)
    with refused(ErrorCode.UNKNOWN_MEMBER_ID):
        bench.beat("a", 2)


def test_a_group_can_have_its_own_session_timeout_within_the_brokers_bounds(bench):
    bench.image.configs[GROUP_RESOURCE, "g"] = {
        "consumer.session.timeout.ms": "90000",
        "consumer.heartbeat.interval.ms": "7000",
    }
    assert bench.beat("a", 0).heartbeat_interval_ms == 7000
    bench.wait(59_999)
    assert bench.group.state is State.STABLE
    bench.wait(1)
    assert bench.group.state is State.EMPTY


def test_the_previous_epoch_is_accepted_only_from_a_member_that_owns_nothing_extra(bench):
    share_between_two(bench)
    assert bench.beat("a", 2, bench.partitions(0, 1)).member_epoch == 3
    for epoch, owned in ((2, bench.partitions(0, 2)), (2, None), (1, set()), (4, set())):
        with refused(ErrorCode.FENCED_MEMBER_EPOCH):
            bench.beat("a", epoch, owned)


def test_the_previous_epoch_is_fenced_once_a_waiting_member_has_been_heard_again(bench):
    bench.beat("a", 0), bench.beat("b", 0), bench.beat("c", 0)
    assert bench.beat("b", 3, set()).member_epoch == 4
    assert bench.beat("b", 4, set()).member_epoch == 4
    records = len(bench.log)
    bench.beat("b", 4, set())
    assert len(bench.log) == records
    with refused(ErrorCode.FENCED_MEMBER_EPOCH):
        bench.beat("b", 3, set())


def test_added_partitions_and_a_recreated_topic_are_shared_out(bench):
    bench.beat("a", 0)
    bench.put_topic("orders", 5)
    old = assigned(bench.beat("a", 2))
    assert old == bench.partitions(*range(5))
    bench.delete_topic("orders")
    bench.put_topic("orders", 1)
    assert assigned(bench.beat("a", 3, old)) == set()
    assert assigned(bench.beat("a", 3, set())) == bench.partitions(0)


def test_the_assignment_interval_batches_joins_but_does_not_delay_unsubscribing():
    bench = Bench()
    bench.beat("a", 0), bench.beat("b", 0), bench.beat("c", 0)
    assert assigned(bench.beat("a", 2, subscribed_topic_names=[])) == set()
    assert (bench.group.state, bench.group.assignment_epoch) == (State.ASSIGNING, 2)
    bench.wait(1000)
    bench.beat("a", 2, set())
    assert [len(assigned(bench.beat(member, 2))) for member in "bc"] == [2, 2]


def test_a_pattern_is_stored_with_its_topics_for_as_long_as_it_is_used(bench):
    bench.put_topic("offers", 1)
    matches = Matches("o.*", frozenset({"offers"}), bench.image.revision)
    answer = bench.beat("a", 0, matches=matches, subscribed_topic_regex="o.*")
    assert assigned(answer) == bench.partitions(0, 1, 2, 3) | bench.partitions(0, topic="offers")
    bench.restart()
    assert bench.group.matches == {"o.*": {"offers"}}
    assert assigned(bench.beat("a", 2, subscribed_topic_regex="")) == bench.partitions(0, 1, 2, 3)
    assert bench.group.matches == {}


def test_a_static_member_that_steps_away_hands_its_partitions_to_its_successor(bench):
    share_between_two(bench, instance_id="i")
    with refused(ErrorCode.UNRELEASED_INSTANCE_ID):
        bench.beat("z", 0, instance_id="i")
    bench.beat("a", -2, instance_id="i")
    bench.restart()
    assert assigned(bench.beat("b", 3)) is None
    answer = bench.beat("z", 0, instance_id="i")
    assert (answer.member_epoch, assigned(answer)) == (3, bench.partitions(0, 1))
    with refused(ErrorCode.FENCED_INSTANCE_ID):
        bench.beat("a", 3, instance_id="i")


def test_a_full_group_takes_only_a_returning_static_member():
    bench = Bench({"group.consumer.max.size": 1})
    bench.beat("a", 0, instance_id="i"), bench.beat("a", -2, instance_id="i")
    with refused(ErrorCode.GROUP_MAX_SIZE_REACHED):
        bench.beat("b", 0)
    assert bench.beat("b", 0, instance_id="i").member_epoch == 2


def test_an_earlier_epoch_commits_only_partitions_held_since_then(bench):
    share_between_two(bench)
    bench.restart()
    assert bench.commit(5, "a", 2, index=0) == ErrorCode.NONE
    for member, epoch in (("a", 2), ("b", 2), ("b", 4)):
        with refused(ErrorCode.STALE_MEMBER_EPOCH):
            bench.commit(5, member, epoch, index=3)
    with refused(ErrorCode.UNSUPPORTED_VERSION):
        bench.commit(5, "a", 3, version=8)
    with refused(ErrorCode.STALE_MEMBER_EPOCH):
        bench.committed(member_id="a", member_epoch=2)
    assert bench.committed(member_id="a", member_epoch=3) == {("orders", 0): 5}


@pytest.mark.parametrize(
    ("fields", "code"),
    [
        ({"group_id": " "}, ErrorCode.INVALID_REQUEST),
        ({"instance_id": ""}, ErrorCode.INVALID_REQUEST),
        ({"rebalance_timeout_ms": -1}, ErrorCode.INVALID_REQUEST),
        ({"topic_partitions": None}, ErrorCode.INVALID_REQUEST),
        ({"subscribed_topic_names": None}, ErrorCode.INVALID_REQUEST),
        ({"server_assignor": "sticky"}, ErrorCode.UNSUPPORTED_ASSIGNOR),
    ],
)
def test_a_bad_request_to_join_creates_no_group(bench, fields, code):
    with refused(code):
        bench.beat("a", 0, **fields)
    assert not bench.log


def test_deleting_a_group_leaves_a_tombstone_for_every_key(bench):
    share_between_two(bench, subscribed_topic_regex="x", matches=Matches("x", frozenset(), 0))
    bench.commit(1, "a", 3), bench.beat("a", -1), bench.beat("b", -1)
    bench.ask(lambda builder: admin.delete_group(builder, "g"))
    assert set({key: value for key, value, _ in bench.log}.values()) == {None}
    assert (bench.shard.groups, bench.shard.sessions) == ({}, {})


def test_a_member_hears_of_a_deleted_topic_only_once_it_has_let_go(bench):
    bench.beat("a", 0), bench.beat("b", 0), bench.beat("a", 2)
    bench.delete_topic("orders")
    assert assigned(bench.beat("a", 2)) is None
    assert assigned(bench.beat("a", 2, set())) == set()
