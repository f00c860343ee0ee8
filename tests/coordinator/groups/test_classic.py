import pytest

from odradek.coordinator.groups import admin
from odradek.coordinator.groups.classic.states import State
from odradek.wire.errors import ErrorCode
from tests.coordinator.groups.bench import Bench, refused
from tests.support.group_requests import REBALANCE_MS, SESSION_MS, subscription


@pytest.fixture
def bench():
    return Bench()


def keep_beating(bench, ms, members, generation):
    for _ in range(ms // 5000):
        for member in members:
            bench.heartbeat(member, generation)
        bench.wait(5000)


def test_only_the_leader_is_shown_the_members(bench):
    [leader] = bench.form(1)
    follower = bench.join()
    assert follower.response is None
    assert bench.heartbeat(leader, 1) == ErrorCode.REBALANCE_IN_PROGRESS
    answer = bench.join(leader).response
    assert [member.member_id for member in answer.members] == [leader, follower.response.member_id]
    assert (follower.response.generation_id, follower.response.leader, follower.response.members) == (2, leader, [])


def test_followers_wait_for_the_leaders_assignment_and_get_no_bytes_if_left_out(bench):
    [leader] = bench.form(1)
    joins = [bench.join(), bench.join()]
    bench.join(leader)
    second, third = (join.response.member_id for join in joins)
    syncs = [bench.sync(second, 2), bench.sync(third, 2)]
    assert [sync.response for sync in syncs] == [None, None]
    assert bench.heartbeat(leader, 2) == ErrorCode.NONE
    assert bench.sync(leader, 2, {leader: b"one", second: b"two"}).response.assignment == b"one"
    assert [sync.response.assignment for sync in syncs] == [b"two", b""]
    assert bench.group.state is State.STABLE


def test_a_new_rebalance_releases_those_that_wait_for_the_assignment(bench):
    leader, follower = bench.form(2)
    bench.join(leader), bench.join(follower)
    waiting = bench.sync(follower, 3)
    bench.join()
    assert waiting.response.error_code == ErrorCode.REBALANCE_IN_PROGRESS
    with refused(ErrorCode.REBALANCE_IN_PROGRESS):
        bench.sync(leader, 3)


def test_a_rebalance_waits_for_an_id_that_was_handed_out_until_its_session_ends(bench):
    [leader] = bench.form(1)
    offer = bench.join(version=4).response
    assert (offer.error_code, bench.group.state) == (ErrorCode.MEMBER_ID_REQUIRED, State.STABLE)
    rejoin = bench.join(leader)
    bench.wait(SESSION_MS - 1)
    assert rejoin.response is None
    bench.wait(1)
    assert rejoin.response.generation_id == 2
    with refused(ErrorCode.UNKNOWN_MEMBER_ID):
        bench.join(offer.member_id, version=4)


def test_the_protocol_is_elected_among_those_that_all_have(bench):
    first = {"own": b"", "range": b"r", "sticky": b"s"}
    leader = bench.join(protocols=first).response.member_id
    for _ in range(2):
        bench.join(protocols={"sticky": b"s", "range": b"r"})
    answer = bench.join(leader, first).response
    assert (answer.protocol_name, {member.metadata for member in answer.members}) == ("sticky", {b"s"})
    assert bench.join(protocols={"own": b""}).response.error_code == ErrorCode.INCONSISTENT_GROUP_PROTOCOL
    assert bench.join(protocol_type="connect").response.error_code == ErrorCode.INCONSISTENT_GROUP_PROTOCOL


def test_an_unchanged_follower_causes_no_rebalance_but_a_changed_one_does(bench):
    protocols = {"cooperative-sticky": subscription("orders"), "range": b""}
    _, follower = bench.form(2, protocols=protocols)
    assert bench.join(follower, protocols).response.generation_id == 2
    assert bench.group.state is State.STABLE
    bench.join(follower, protocols | {"cooperative-sticky": subscription("orders", owned=[1])}, reason="revoked")
    assert bench.group.state is State.PREPARING
    assert bench.group.rebalance_reason == f"{follower} changed its metadata: revoked"


def test_a_silent_member_is_dropped_and_leadership_passes_on(bench):
    leader, follower = bench.form(2)
    keep_beating(bench, SESSION_MS, [follower], 2)
    assert bench.join(follower).response.leader == follower
    with refused(ErrorCode.UNKNOWN_MEMBER_ID):
        bench.heartbeat(leader, 2)


def test_the_rebalance_timeout_drops_who_does_not_rejoin_and_spares_who_is_parked(bench):
    leader, follower = bench.form(2)
    parked = bench.join(leader)
    keep_beating(bench, REBALANCE_MS, [follower], 2)
    assert [member.member_id for member in parked.response.members] == [leader]


def test_a_member_that_never_syncs_is_dropped_despite_its_heartbeats(bench):
    leader, follower = bench.form(2)
    bench.join(leader), bench.join(follower), bench.sync(leader, 3)
    keep_beating(bench, REBALANCE_MS, [leader, follower], 3)
    assert (list(bench.group.members), bench.group.state) == ([leader], State.PREPARING)


def test_a_parked_new_member_is_given_up_after_five_minutes(bench):
    [leader] = bench.form(1, rebalance_timeout_ms=3_600_000)
    newcomer = bench.join()
    keep_beating(bench, 295_000, [leader], 1)
    assert newcomer.response is None
    keep_beating(bench, 5000, [leader], 1)
    assert newcomer.response.error_code == ErrorCode.UNKNOWN_MEMBER_ID


def test_the_initial_delay_grows_with_each_new_member_up_to_the_rebalance_timeout():
    bench = Bench({"group.initial.rebalance.delay.ms": 3000})
    joins = []
    for _ in range(4):
        joins.append(bench.join(rebalance_timeout_ms=8000))
        assert joins[0].response is None
        bench.wait(2000)
    assert [join.response.generation_id for join in joins] == [1] * 4


def test_a_full_group_refuses_new_members_and_shrinks_to_a_lowered_limit():
    bench = Bench({"group.max.size": 3})
    first, second, third = bench.form(3)
    assert bench.join().response.error_code == ErrorCode.GROUP_MAX_SIZE_REACHED
    bench.settings = Bench({"group.max.size": 2}).settings
    bench.restart()
    joins = [bench.join(member) for member in (first, second, third)]
    assert [join.response.error_code for join in joins] == [0, 0, ErrorCode.GROUP_MAX_SIZE_REACHED]


def test_the_last_to_leave_ends_the_generation_for_good(bench):
    [member] = bench.form(1)
    assert [bench.leave(member), bench.leave(member)] == [ErrorCode.NONE, ErrorCode.UNKNOWN_MEMBER_ID]
    bench.restart()
    assert (bench.group.state, bench.group.generation, bench.shard.sessions) == (State.EMPTY, 2, {})


def test_a_new_coordinator_carries_on_from_the_last_stable_generation(bench):
    leader, follower = bench.form(2)
    bench.join()
    bench.restart()
    assert bench.heartbeat(follower, 2) == ErrorCode.NONE
    assert bench.sync(follower, 2).response.assignment == follower.encode()
    keep_beating(bench, SESSION_MS, [follower], 2)
    assert leader not in bench.group.members


def test_a_static_member_returns_to_its_assignment_and_fences_its_earlier_self(bench):
    leader, old = bench.form(2, static=True)
    answer = bench.join(group_instance_id="instance-1", version=5).response
    assert (answer.generation_id, answer.leader) == (2, leader)
    assert answer.member_id.startswith("instance-1-")
    bench.restart()
    assert bench.sync(answer.member_id, 2).response.assignment == old.encode()
    with refused(ErrorCode.FENCED_INSTANCE_ID):
        bench.heartbeat(old, 2, group_instance_id="instance-1")


def test_a_returning_static_leader_is_kept_from_assigning(bench):
    old, _ = bench.form(2, static=True)
    answer = bench.join(group_instance_id="instance-0", version=8).response
    assert (answer.leader, answer.members, answer.skip_assignment) == (old, [], False)
    answer = bench.join(group_instance_id="instance-0", version=9).response
    assert (answer.leader, len(answer.members), answer.skip_assignment) == (answer.member_id, 2, True)


def test_a_static_member_that_returns_while_the_leader_assigns_starts_another_rebalance(bench):
    leader, follower = bench.form(2, static=True)
    bench.join(leader), bench.join(follower)
    parked = bench.sync(follower, 3)
    bench.join(group_instance_id="instance-1")
    assert (parked.response.error_code, bench.group.state) == (ErrorCode.FENCED_INSTANCE_ID, State.PREPARING)


def test_a_static_member_that_misses_a_rebalance_stays_in_the_group(bench):
    leader, follower = bench.form(2, static=True, session_timeout_ms=100_000)
    parked = bench.join(follower, {"range": b"changed"})
    bench.wait(REBALANCE_MS)
    assert parked.response.leader == follower
    assert [member.member_id for member in parked.response.members] == [leader, follower]
    assert bench.leave("", "instance-0") == ErrorCode.NONE
    assert list(bench.group.members) == [follower]


def test_a_name_too_long_to_store_is_refused(bench):
    bench.form(1)
    with refused(ErrorCode.INVALID_REQUEST):
        bench.join(group_instance_id="\N{REPLACEMENT CHARACTER}" * 20_000)
    assert bench.group.state is State.STABLE


def test_a_forced_rebalance_makes_every_member_rejoin(bench):
    members = bench.form(2)
    bench.ask(lambda builder: admin.force_rebalance(builder, "g", "why not"))
    assert {bench.heartbeat(member, 2) for member in members} == {ErrorCode.REBALANCE_IN_PROGRESS}


@pytest.mark.parametrize("wall_step_ms", [0, -900_000, 900_000])
def test_jumps_of_the_clock_add_up_and_end_only_the_sessions_of_clients_that_are_gone(bench, wall_step_ms):
    live, gone = bench.form(2)
    bench.heartbeat(gone, 2, connection_id=7)
    bench.wall_step_ms = wall_step_ms

    def jump():
        bench.ask(lambda builder: admin.age_sessions(builder, SESSION_MS // 2, lambda connection, _: connection == 7))
        return list(bench.group.members)

    assert [jump(), jump(), jump()] == [[live, gone], [live], [live]]
