from collections import Counter

import pytest

from odradek.coordinator.controller.commands import CreatePartitions, MorePartitions
from odradek.wire.errors import Refusal
from tests.coordinator.controller.machine import Machine


def test_replicas_follow_the_ring_and_each_topic_starts_one_further():
    machine = Machine(4)
    machine.create("a", 5, 2)
    machine.create("b", 2, 3)
    assert machine.placement("a") == [(1, 2), (2, 3), (3, 4), (4, 1), (1, 2)]
    assert machine.placement("b") == [(2, 3, 4), (3, 4, 1)]


def test_added_partitions_continue_their_topics_pattern():
    machine = Machine(3)
    machine.create("other")
    machine.create("t", 2, 2)
    machine.submit(CreatePartitions([MorePartitions("t", 4)]))
    assert machine.placement() == [(2, 3), (3, 1), (1, 2), (2, 3)]


@pytest.mark.parametrize(("racks", "factor"), [("aabbcc", 3), ("aaab", 2), ("aaaabc", 3), ("aabb", 4), ("ab", 1)])
def test_replicas_cover_as_many_racks_as_they_can_and_leaders_are_even(racks, factor):
    machine = Machine(len(racks), racks)
    machine.create("t", 2 * len(racks), factor)
    for replicas in machine.placement():
        assert len(set(replicas)) == factor
        assert len({racks[broker_id - 1] for broker_id in replicas}) == min(factor, len(set(racks)))
    assert set(Counter(replicas[0] for replicas in machine.placement()).values()) == {2}


def test_a_fenced_broker_is_used_only_when_the_others_are_too_few():
    machine = Machine(3)
    machine.fence(2)
    machine.create("two", 4, 2)
    machine.create("t", 1, 3)
    assert {broker_id for replicas in machine.placement("two") for broker_id in replicas} == {1, 3}
    assert (machine.state().replicas, machine.state().isr, machine.state().leader) == ((3, 1, 2), (3, 1), 3)


def test_nothing_is_placed_without_a_live_broker():
    machine = Machine(1)
    machine.fence(1)
    with pytest.raises(Refusal, match="All brokers are currently fenced"):
        machine.create("t", 1, 1)
