import pytest

from odradek.coordinator.controller import brokers
from odradek.coordinator.controller.commands import ElectLeaders, LeaveIsr, MoveLeader, SetConfigs
from odradek.coordinator.controller.image import TOPIC_RESOURCE, BrokerInfo
from odradek.coordinator.controller.recovery import elect_by_logs, needs_recovery, replicas_to_hear
from odradek.wire.errors import ErrorCode, Refusal
from tests.coordinator.controller.machine import Machine


@pytest.fixture
def machine():
    machine = Machine(3, min_isr=2)
    machine.create()
    return machine


def roles(machine):
    state = machine.state()
    return state.leader, state.isr, state.elr


def test_the_next_replica_in_sync_takes_over_from_a_fenced_leader(machine):
    machine.propose([1, 3])
    machine.fence(1)
    assert (machine.state().leader, machine.state().leader_epoch) == (3, 1)


def test_a_fenced_follower_leaves_the_isr_within_the_same_leader_epoch(machine):
    machine.fence(3)
    assert roles(machine) == (1, (1, 2), ())
    assert (machine.state().leader_epoch, machine.state().partition_epoch) == (0, 1)


def test_only_replicas_dropped_below_the_minimum_stay_electable(machine):
    machine.fence(3, 2, 1)
    assert roles(machine) == (-1, (), (2, 1))
    machine.unfence(3)
    assert roles(machine) == (-1, (), (2, 1))
    machine.unfence(2)
    assert roles(machine) == (2, (2,), (1,))
    machine.propose([2, 3])
    assert roles(machine) == (2, (2, 3), ())


def test_the_last_leader_does_not_lead_again_after_a_crash(machine):
    machine.fence(3, 2)
    machine.start(1)
    assert roles(machine) == (-1, (), (2,))
    machine.start(2, clean=True)
    assert roles(machine) == (2, (2,), ())


def test_a_restart_within_the_session_is_a_death_and_a_birth(machine):
    old_epoch = machine.epoch(1)
    assert machine.register(1, clean=True) > old_epoch
    assert roles(machine) == (2, (2, 3), ())
    for decision in (brokers.fence, brokers.unfence, brokers.allocate_producer_ids):
        with pytest.raises(Refusal, match="STALE_BROKER_EPOCH"):
            machine.run(decision, 1, old_epoch)


def test_a_clean_marker_from_an_older_life_earns_no_trust(machine):
    first_epoch = machine.epoch(1)
    machine.fence(3, 2, 1)
    machine.register(1, clean=True)
    assert machine.state().elr == (2, 1)
    machine.run(brokers.register, BrokerInfo(1, -1, incarnation=b"third"), first_epoch)
    assert machine.state().elr == (2,)


def test_a_repeated_registration_changes_nothing(machine):
    revision = machine.image.revision
    assert machine.run(brokers.register, machine.image.brokers[1], -1) == machine.epoch(1)
    assert machine.image.revision == revision


def test_a_lone_replica_leads_again_after_a_crash_in_a_new_epoch():
    machine = Machine(1)
    machine.create(replication_factor=1)
    machine.start(1)
    assert (roles(machine), machine.state().leader_epoch) == ((1, (1,), ()), 2)


def test_lowering_the_minimum_ends_the_elr(machine):
    machine.propose([1])
    assert machine.state().elr == (2, 3)
    machine.submit(SetConfigs(TOPIC_RESOURCE, "t", {"min.insync.replicas": "1"}))
    assert machine.state().elr == ()


def test_allowing_unclean_election_revives_a_partition_and_ends_the_elr(machine):
    machine.propose([1, 2])
    machine.fence(1, 2)
    assert machine.state().leader == -1
    machine.submit(SetConfigs(TOPIC_RESOURCE, "t", {"unclean.leader.election.enable": " True"}))
    assert roles(machine) == (3, (3,), ())


def test_an_unclean_election_on_request(machine):
    def elect():
        return [verdict.code for verdict in machine.submit(ElectLeaders([("t", 0)], unclean=True))]

    assert elect() == [ErrorCode.ELECTION_NOT_NEEDED]
    machine.fence(3, 2, 1)
    assert elect() == [ErrorCode.ELIGIBLE_LEADERS_NOT_AVAILABLE]
    machine.unfence(3)
    assert elect() == [ErrorCode.NONE]
    assert roles(machine) == (3, (3,), ())


def test_the_preferred_replica_is_elected_once_it_is_in_sync(machine):
    machine.start(1)
    assert [each.code for each in machine.submit(ElectLeaders(None))] == [ErrorCode.PREFERRED_LEADER_NOT_AVAILABLE]
    machine.propose([2, 3, 1])
    assert [each.code for each in machine.submit(ElectLeaders(None))] == [ErrorCode.NONE]
    assert machine.state().leader == 1
    assert machine.submit(ElectLeaders(None)) == []


def test_a_leader_moves_only_within_the_isr(machine):
    machine.propose([1, 3])
    with pytest.raises(Refusal, match="not in the ISR"):
        machine.submit(MoveLeader("t", 0, 2))
    machine.submit(MoveLeader("t", 0, 3))
    assert (machine.state().leader, machine.state().leader_epoch, machine.state().replicas) == (3, 1, (1, 2, 3))


def test_a_broker_that_cannot_write_hands_over_unless_it_is_the_last(machine):
    partitions = [(machine.image.topics["t"].id, 0)]
    for broker_id in (1, 2, 3):
        machine.submit(LeaveIsr(broker_id, partitions))
    assert roles(machine) == (3, (3,), (2,))
    machine.submit(LeaveIsr(3, partitions, lost_data=True))
    assert roles(machine) == (2, (2,), ())


def test_a_lone_leader_that_lost_data_goes_on_in_a_new_epoch():
    machine = Machine(1)
    machine.create(replication_factor=1)
    machine.submit(LeaveIsr(1, [(machine.image.topics["t"].id, 0)], lost_data=True))
    assert (machine.state().leader, machine.state().leader_epoch) == (1, 1)


class TestProposals:
    def test_one_that_vouches_for_a_replica_which_has_since_lost_data_is_refused(self, machine):
        machine.propose([1, 3])
        delayed = machine.proposal([1, 2, 3])
        machine.submit(LeaveIsr(2, [(machine.image.topics["t"].id, 0)], lost_data=True))
        assert machine.send(delayed, 1) == ErrorCode.FENCED_LEADER_EPOCH

    def test_one_from_an_earlier_state_is_refused(self, machine):
        stale = machine.proposal([1, 2])
        machine.propose([1, 3])
        assert machine.send(stale, 1) == ErrorCode.INVALID_UPDATE_VERSION
        machine.submit(MoveLeader("t", 0, 3))
        assert machine.send(stale, 1) == ErrorCode.FENCED_LEADER_EPOCH
        assert machine.state().isr == (1, 3)

    def test_one_from_a_later_state_shows_that_the_controller_is_stale(self, machine):
        assert machine.send(machine.proposal([1, 2])._replace(partition_epoch=1), 1) == ErrorCode.NOT_CONTROLLER

    @pytest.mark.parametrize(("isr", "sender"), [([2, 3], 1), ([1, 1], 1), ([], 1), ([1, 4], 1), ([1, 2], 2)])
    def test_nonsense_is_refused(self, machine, isr, sender):
        machine.start(4)
        assert machine.send(machine.proposal(isr), sender) == ErrorCode.INVALID_REQUEST
        assert machine.state().isr == (1, 2, 3)

    def test_a_broker_that_restarted_since_it_caught_up_is_not_admitted(self, machine):
        machine.propose([1, 2])
        delayed = machine.proposal([1, 2, 3])
        machine.start(3)
        assert machine.send(delayed, 1) == ErrorCode.INELIGIBLE_REPLICA

    def test_a_copy_of_a_refused_one_is_never_accepted_later(self, machine):
        machine.fence(3)
        proposal = machine.proposal([1, 2, 3])
        assert machine.send(proposal, 1) == ErrorCode.INELIGIBLE_REPLICA
        machine.unfence(3)
        assert machine.send(proposal, 1) == ErrorCode.INVALID_UPDATE_VERSION


@pytest.mark.parametrize(("in_sync_end", "isr"), [((1, 11), (1, 3)), ((-1, 0), (2,))])
def test_an_epoch_that_no_member_of_the_isr_has_was_never_committed(machine, in_sync_end, isr):
    machine.propose([1, 3])
    for broker_id in (1, 2, 3):
        machine.start(broker_id)
    machine.recover({1: in_sync_end, 2: (2, 11), 3: in_sync_end})
    assert machine.state().isr == isr


@pytest.mark.parametrize("short", [1, 2, 3])
def test_the_last_replica_to_restart_cannot_cut_the_others_down_to_what_it_has_left(machine, short):
    machine.submit(SetConfigs(TOPIC_RESOURCE, "t", {"min.insync.replicas": "1"}))
    for broker_id in (1, 2, 3):
        machine.register(broker_id)
    for broker_id in (1, 2, 3):
        machine.unfence(broker_id)
    machine.recover({1: (2, 20), 2: (2, 20), 3: (2, 20), short: (1, 10)})
    assert {*machine.state().isr} == {1, 2, 3} - {short}


class TestAfterEveryBrokerCrashed:
    @pytest.fixture(autouse=True)
    def crash(self, machine):
        for broker_id in (1, 2, 3):
            machine.start(broker_id)
        assert needs_recovery(machine.state())

    @pytest.mark.parametrize(
        ("ends", "isr"),
        [
            ([(0, 5), (0, 9), (0, 7)], (2,)),
            ([(0, 90), (0, 90), (1, 7)], (3,)),
            ([(-1, 0), (2, 9), (2, 9)], (2, 3)),
            ([(-1, 0), (-1, 0), (-1, 0)], (1, 2, 3)),
            ([(3, 50), (-1, 100), (-1, 0)], (2,)),
        ],
    )
    def test_the_latest_epoch_wins_and_then_the_longest_log(self, machine, ends, isr):
        machine.recover(dict(enumerate(ends, 1)))
        assert roles(machine) == (isr[0], isr, ())

    def test_an_answer_from_a_life_that_has_ended_does_not_count(self, machine):
        answers = machine.poll({1: (0, 5), 2: (0, 9), 3: (0, 7)})
        machine.start(2)
        assert machine.run(elect_by_logs, *answers) == []
        assert machine.state().leader == -1

    def test_it_waits_for_all_at_first_and_for_those_last_in_sync_always(self, machine):
        def to_hear(waits_for_all):
            return replicas_to_hear(machine.state(), machine.image.is_live, waits_for_all=waits_for_all)

        assert to_hear(waits_for_all=True) == [1, 2, 3]
        machine.fence(1)
        assert (to_hear(waits_for_all=True), to_hear(waits_for_all=False)) == (None, [2, 3])
        machine.fence(2)
        assert to_hear(waits_for_all=False) is None
