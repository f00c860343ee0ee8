import pytest

from odradek.coordinator.groups.classic.states import State
from odradek.wire.errors import ErrorCode
from tests.coordinator.groups.bench import Bench, refused
from tests.support.group_requests import REBALANCE_MS, assigned, assignment, subscription

CONFIG = {"group.consumer.assignment.interval.ms": 0, "group.consumer.assignors": "range"}


@pytest.fixture
def bench():
    return Bench(CONFIG)


def owning(*indexes):
    return {"range": subscription("orders", owned=indexes)}


def test_a_cooperative_member_hands_over_in_two_joins_and_the_group_turns_back_when_the_new_one_leaves(bench):
    [old] = bench.form(1, [assignment(0, 1, 2, 3)])
    bench.commit(7, old, 1)
    assert assigned(bench.beat("new", 0)) == set()
    assert bench.heartbeat(old, 1) == ErrorCode.REBALANCE_IN_PROGRESS
    assert bench.join(old, owning(0, 1, 2, 3)).response.generation_id == 1
    assert bench.sync(old, 1).response.assignment == assignment(0, 1)
    assert assigned(bench.beat("new", 2)) is None
    assert bench.join(old, owning(0, 1)).response.generation_id == 2
    assert assigned(bench.beat("new", 2)) == bench.partitions(2, 3)
    bench.beat("new", -1)
    assert (bench.group.kind, bench.heartbeat(old, 2)) == ("classic", ErrorCode.REBALANCE_IN_PROGRESS)
    assert bench.join(old, owning(0, 1)).response.leader == old
    bench.restart(compact_upto=len(bench.log))
    assert (bench.group.kind, bench.committed()) == ("classic", {("orders", 0): 7})


def test_an_upgrade_in_the_middle_of_a_rebalance_respects_what_members_still_read(bench):
    [old] = bench.form(1, [assignment(0, 1, 2, 3)])
    bench.join(old, owning(0, 1, 2, 3))
    newcomer = bench.join()  # the rebalance starts over, and the assignment is forgotten
    assert assigned(bench.beat("new", 0)) == set()
    assert newcomer.response.error_code == ErrorCode.REBALANCE_IN_PROGRESS


def test_a_classic_member_that_does_not_rejoin_when_told_is_removed(bench):
    [old] = bench.form(1, [assignment(0, 1, 2, 3)])
    bench.beat("new", 0)
    for _ in range(6):
        assert bench.heartbeat(old, 1) == ErrorCode.REBALANCE_IN_PROGRESS
        bench.wait(REBALANCE_MS // 6)
    assert assigned(bench.beat("new", 2)) == bench.partitions(0, 1, 2, 3)


def test_a_static_member_changes_protocol_both_ways_without_moving_a_partition(bench):
    _, other = bench.form(2, [assignment(0, 1), assignment(2, 3)], static=True)
    answer = bench.beat("new", 0, instance_id="instance-0")
    assert assigned(answer) == bench.partitions(0, 1)
    epoch = bench.join(other, group_instance_id="instance-1").response.generation_id
    bench.beat("new", -2, instance_id="instance-0")
    back = bench.join(group_instance_id="instance-0").response
    assert (bench.group.state, back.generation_id) == (State.STABLE, epoch)
    assert bench.sync(back.member_id, epoch).response.assignment == assignment(0, 1)


@pytest.mark.parametrize(
    ("config", "group"),
    [
        ({"group.consumer.migration.policy": "downgrade"}, {"shares": [assignment(0)]}),
        ({}, {"shares": [assignment(0)], "protocol_type": "connect"}),
    ],
)
def test_a_refused_upgrade_leaves_the_classic_group_alone(config, group):
    bench = Bench(config)
    [member] = bench.form(1, **group)
    with refused(ErrorCode.GROUP_ID_NOT_FOUND):
        bench.beat("new", 0)
    assert bench.heartbeat(member, 1) == ErrorCode.NONE


@pytest.mark.parametrize("share", [assignment(0, user_data=b"tasks"), b"junk"])
def test_an_upgrade_that_fails_on_a_members_bytes_makes_parked_members_rejoin(bench, share):
    [member] = bench.form(1, [share])
    parked = bench.join()
    assert bench.beat("new", 0).error_code == ErrorCode.GROUP_ID_NOT_FOUND
    assert parked.response.error_code == ErrorCode.REBALANCE_IN_PROGRESS
    again = bench.join(member)
    assert again.response is None
    assert bench.join(parked.response.member_id).response.generation_id == again.response.generation_id == 2


def test_the_policy_can_forbid_the_way_back():
    bench = Bench({"group.consumer.migration.policy": "UPGRADE"})
    bench.form(1, [assignment(0)])
    bench.beat("new", 0), bench.beat("new", -1)
    assert bench.group.kind == "consumer"


def test_classic_members_left_alone_in_a_consumer_group_get_new_partitions_after_the_assignment_interval():
    bench = Bench({"group.consumer.migration.policy": "upgrade"})
    bench.beat("new", 0)
    old = bench.join().response.member_id
    bench.beat("new", -1), bench.wait(1000)
    epoch = bench.join(old).response.generation_id
    bench.put_topic("orders", 5)
    assert bench.heartbeat(old, epoch) == ErrorCode.NONE
    bench.wait(1000)
    assert bench.heartbeat(old, epoch) == ErrorCode.REBALANCE_IN_PROGRESS
    assert bench.sync(old, bench.join(old).response.generation_id).response.assignment == assignment(*range(5))


def test_a_group_too_large_for_one_record_does_not_go_back():
    bench = Bench({"message.max.bytes": 5000})
    bench.beat("new", 0)
    for _ in range(3):
        bench.join(protocols={"range": subscription("x" * 2000)})
    bench.beat("new", -1)
    assert (bench.group.kind, len(bench.group.members)) == ("consumer", 3)


def test_an_empty_group_goes_to_either_protocol_with_its_offsets():
    bench = Bench({"group.consumer.migration.policy": "disabled"})
    bench.commit(7)
    bench.beat("new", 0), bench.beat("new", -1)
    assert bench.join().response.generation_id == 1
    bench.restart()
    assert (bench.group.kind, bench.committed()) == ("classic", {("orders", 0): 7})


def test_the_epoch_carries_on_from_a_rebalance_that_waits_only_for_a_handed_out_id(bench):
    first, second = bench.form(2)
    assert bench.join(version=4).response.error_code == ErrorCode.MEMBER_ID_REQUIRED
    bench.leave(first), bench.leave(second)
    assert (bench.group.state, bench.group.generation) == (State.PREPARING, 2)
    assert bench.beat("new", 0).member_epoch == 3


BOTH = {"range": subscription("orders"), "sticky": subscription("orders")}


def test_a_sync_may_name_the_protocol_that_was_elected_before_the_upgrade(bench):
    [first] = bench.form(1, [assignment(0)], protocols=BOTH)
    second = bench.join(protocols={"sticky": subscription("orders")})
    assert bench.join(first, BOTH).response.protocol_name == second.response.protocol_name == "sticky"
    bench.beat("new", 0, subscribed_topic_names=[])
    assert bench.sync(first, 2, protocol_name="sticky").response.error_code == ErrorCode.REBALANCE_IN_PROGRESS
    told = bench.join(first, BOTH).response
    with refused(ErrorCode.INCONSISTENT_GROUP_PROTOCOL):
        bench.sync(first, told.generation_id, protocol_name="sticky")


def test_a_sync_may_name_the_protocol_that_was_told_before_the_downgrade(bench):
    bench.beat("new", 0)
    bench.join(protocols={"sticky": subscription("orders")})
    told = bench.join(protocols=BOTH).response
    bench.beat("new", -1)
    assert (told.protocol_name, bench.group.protocol) == ("range", "sticky")
    with refused(ErrorCode.REBALANCE_IN_PROGRESS):
        bench.sync(told.member_id, told.generation_id, protocol_name="range")


def downgrade_without_a_round(bench):
    """The answer to a member that is told "range", just as it makes the group a classic one with "sticky"."""
    bench.beat("new", 0, instance_id="instance", subscribed_topic_names=[])
    bench.join(protocols={"sticky": subscription("orders")})
    told = bench.join(protocols={"range": subscription(), "sticky": subscription()}, group_instance_id="instance")
    assert (told.response.protocol_name, bench.group.protocol, bench.group.state) == ("range", "sticky", State.STABLE)
    return told.response


def test_a_sync_is_answered_with_the_protocol_that_was_told_before_the_downgrade(bench):
    told = downgrade_without_a_round(bench)
    assert bench.sync(told.member_id, told.generation_id, protocol_name="range").response.protocol_name == "range"


def test_a_new_coordinator_does_not_know_the_protocol_that_was_told_before_the_downgrade(bench):
    told = downgrade_without_a_round(bench)
    bench.restart()
    with refused(ErrorCode.INCONSISTENT_GROUP_PROTOCOL):
        bench.sync(told.member_id, told.generation_id, protocol_name="range")


def test_a_new_coordinator_does_not_know_the_protocol_that_was_elected_before_the_upgrade(bench):
    [first] = bench.form(1, [assignment(0)], protocols=BOTH)
    bench.join(protocols={"sticky": subscription("orders")}), bench.join(first, BOTH)
    bench.beat("new", 0, subscribed_topic_names=[])
    bench.restart()
    with refused(ErrorCode.INCONSISTENT_GROUP_PROTOCOL):
        bench.sync(first, 2, protocol_name="sticky")


def test_a_downgrade_and_an_upgrade_leave_a_partition_with_the_member_that_still_reads_it(bench):
    bench.form(1, [assignment(0, 1, 2, 3)])
    bench.beat("new", 0), bench.beat("new", -1)
    assert assigned(bench.beat("new", 0)) == set()


def test_a_static_member_that_turns_an_unsettled_group_classic_starts_a_rebalance(bench):
    bench.form(1, [assignment(0, 1, 2, 3)])
    bench.beat("new", 0, instance_id="instance")
    bench.join(group_instance_id="instance")
    assert (bench.group.kind, bench.group.state) == ("classic", State.PREPARING)


def test_an_unknown_members_join_leaves_an_empty_consumer_group_and_its_offsets_alone(bench):
    bench.beat("new", 0), bench.beat("new", -1), bench.commit(7)
    with refused(ErrorCode.UNKNOWN_MEMBER_ID):
        bench.join("stranger")
    assert (bench.group.kind, bench.committed()) == ("consumer", {("orders", 0): 7})


def test_an_empty_instance_id_is_an_instance_id_and_none_is_none(bench):
    bench.beat("new", 0, instance_id="instance")
    bench.join(group_instance_id="")
    assert bench.leave("") == ErrorCode.UNKNOWN_MEMBER_ID
    assert bench.leave("", instance_id="") == ErrorCode.NONE


def test_with_migration_disabled_no_classic_member_joins_a_consumer_group():
    bench = Bench({"group.consumer.migration.policy": "disabled"})
    bench.beat("new", 0)
    with refused(ErrorCode.INCONSISTENT_GROUP_PROTOCOL):
        bench.join()


def test_a_classic_heartbeat_leaves_a_due_target_to_the_members_of_the_new_protocol(bench):
    bench.beat("stays", 0), bench.beat("leaves", 0)
    old = bench.join().response
    bench.beat("leaves", -1)
    assert bench.heartbeat(old.member_id, old.generation_id) == ErrorCode.NONE


@pytest.mark.parametrize("newcomer", [{"instance_id": "instance-0"}, {"subscribed_topic_names": []}])
def test_an_upgrade_does_not_lose_the_rebalance_that_it_interrupts(bench, newcomer):
    _, leaving = bench.form(2, [assignment(0, 1), assignment(2, 3)], static=True)
    bench.leave(leaving)
    bench.beat("new", 0, **newcomer)
    assert frozenset().union(*bench.group.targets.values()) == bench.partitions(0, 1, 2, 3)
