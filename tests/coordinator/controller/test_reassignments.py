import pytest

from odradek.coordinator.controller.commands import CreateInternalTopic, Reassign
from odradek.coordinator.controller.policy import InternalTopicPolicy
from odradek.coordinator.coordinators import TRANSACTIONS_TOPIC
from odradek.wire.errors import ErrorCode, Refusal
from tests.coordinator.controller.machine import Machine


@pytest.fixture
def machine():
    machine = Machine(4)
    machine.create(replication_factor=2)
    return machine


def move(machine, replicas, **options):
    [verdict] = machine.submit(Reassign([("t", 0, replicas)], **options))
    return verdict.code


def layout(machine):
    state = machine.state()
    return state.replicas, state.adding, state.removing


def test_the_old_replicas_leave_when_all_the_new_are_in_sync(machine):
    move(machine, [4, 3])
    machine.propose([1, 2, 3])
    assert layout(machine) == ((4, 3, 1, 2), (3, 4), (1, 2))
    machine.propose([1, 2, 3, 4])
    assert layout(machine) == ((4, 3), (), ())
    assert (machine.state().leader, machine.state().isr, machine.state().leader_epoch) == (4, (3, 4), 1)


def test_a_new_order_needs_no_copying_and_keeps_the_leader(machine):
    move(machine, [2, 1])
    assert (layout(machine), machine.state().leader, machine.state().leader_epoch) == (((2, 1), (), ()), 1, 0)


def test_the_only_replica_in_sync_is_not_removed(machine):
    machine.propose([1])
    move(machine, [2])
    assert layout(machine) == ((2, 1), (), (1,))
    machine.propose([1, 2])
    assert (layout(machine), machine.state().leader) == (((2,), (), ()), 2)


def test_a_move_does_not_end_below_the_minimum_isr():
    machine = Machine(3, min_isr=2)
    machine.create()
    machine.propose([1, 3])
    move(machine, [1, 2])
    assert machine.state().removing == (3,)


def test_a_second_target_still_waits_for_replicas_that_the_first_was_adding(machine):
    move(machine, [1, 3])
    move(machine, [3, 2])
    assert layout(machine) == ((3, 2, 1), (3,), (1,))


def test_cancelling_drops_the_new_replicas(machine):
    move(machine, [3, 4])
    machine.propose([1, 2, 3])
    assert move(machine, None) == ErrorCode.NONE
    assert (layout(machine), machine.state().isr) == (((1, 2), (), ()), (1, 2))
    assert move(machine, None) == ErrorCode.NO_REASSIGNMENT_IN_PROGRESS


def test_cancelling_is_refused_when_only_a_new_replica_has_the_records(machine):
    move(machine, [3, 4])
    machine.propose([1, 2, 3])
    machine.fence(1, 2)
    assert move(machine, None) == ErrorCode.INVALID_REPLICA_ASSIGNMENT


def test_a_change_of_replication_factor_can_be_forbidden(machine):
    assert move(machine, [1, 2, 3], allow_replication_factor_change=False) == ErrorCode.INVALID_REPLICATION_FACTOR
    assert move(machine, [1, 3], allow_replication_factor_change=False) == ErrorCode.NONE
    assert move(machine, [1, 4], allow_replication_factor_change=False) == ErrorCode.NONE


def with_transaction_log(broker_count, **policy):
    machine = Machine(broker_count, internal_topics={TRANSACTIONS_TOPIC: InternalTopicPolicy(2, min_isr=2, **policy)})
    machine.submit(CreateInternalTopic(TRANSACTIONS_TOPIC, bytes(range(16))))
    return machine


def test_an_internal_topic_grows_to_three_replicas_and_its_minimum_isr_follows():
    machine = with_transaction_log(1)

    def min_isr():
        return machine.image.topic_overrides(TRANSACTIONS_TOPIC)["min.insync.replicas"]

    for broker_id in (2, 3, 4):
        machine.start(broker_id)
    machine.propose([1, 2], TRANSACTIONS_TOPIC, 0)
    assert min_isr() == "1"
    machine.propose([1, 2], TRANSACTIONS_TOPIC, 1)
    assert min_isr() == "2"
    for index, replicas in enumerate(machine.placement(TRANSACTIONS_TOPIC)):
        machine.propose(replicas, TRANSACTIONS_TOPIC, index)
        state = machine.state(TRANSACTIONS_TOPIC, index)
        assert (len(state.replicas), len(state.isr), state.is_reassigning) == (3, 3, False)


def test_an_internal_topic_with_a_chosen_factor_is_neither_weakened_nor_grown():
    with pytest.raises(Refusal, match="INVALID_REPLICATION_FACTOR"):
        with_transaction_log(2, starts_small=False)
    machine = with_transaction_log(1, replication_factor=1, grows=False)
    machine.start(2)
    assert machine.placement(TRANSACTIONS_TOPIC) == [(1,), (1,)]
