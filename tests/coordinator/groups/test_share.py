"""A share group's transitions, with the test in the place of the share coordinator."""

from collections import Counter
from random import Random

import pytest

from odradek.coordinator.groups.share import state_partitions
from odradek.coordinator.groups.share.assignor import assign
from odradek.coordinator.groups.share.describe import describe_share_group
from odradek.coordinator.groups.share.heartbeat import heartbeat
from odradek.coordinator.offsets.expiry import TopicsDeleted
from odradek.wire.errors import ErrorCode
from odradek.wire.messages.share_group_heartbeat import ShareGroupHeartbeatRequest
from tests.coordinator.groups.bench import Bench, refused

RETRY_MS = 30_000


class ShareBench(Bench):
    def __init__(self, **config):
        self.asked = []
        super().__init__({"group.share.assignment.interval.ms": 0} | config)

    def _apply(self, outcome):
        super()._apply(outcome)
        self.asked += outcome.effects

    def beat(self, member_id="m", topics=("orders",), epoch=None):
        """Returns the member's partitions."""
        known = self.shard.groups.get("g") and self.group.members.get(member_id)
        epoch = (known.epoch if known else 0) if epoch is None else epoch
        request = ShareGroupHeartbeatRequest(
            group_id="g", member_id=member_id, member_epoch=epoch, subscribed_topic_names=list(topics)
        )
        assignment = self.ask(lambda builder: heartbeat(builder, request, self.caller(1))).response.assignment
        return assignment and {
            (each.topic_id, index) for each in assignment.topic_partitions for index in each.partitions
        }

    def answer(self, asked, done=None):
        done = asked.start_offsets.keys() if done is None else done
        return self.ask(lambda builder: state_partitions.end_initializing(builder, asked, done)).response

    def settle(self):
        self.beat()
        self.answer(self.asked.pop())
        assert self.beat() == self.partitions(0, 1, 2, 3)


@pytest.fixture
def bench():
    return ShareBench()


def test_only_partitions_with_state_are_assigned_and_the_others_are_asked_for_again(bench):
    assert bench.beat() == bench.beat() == set()
    [first] = bench.asked
    bench.answer(first, bench.partitions(0, 2))
    assert bench.beat() == bench.partitions(0, 2)
    assert bench.asked[1].start_offsets.keys() == bench.partitions(1, 3)
    assert bench.asked[1].state_epoch > first.state_epoch


def test_asking_again_does_not_move_a_new_topics_start_to_its_beginning(bench):
    bench.beat()
    bench.answer(bench.asked[0], set())
    bench.beat()
    assert set(bench.asked[1].start_offsets.values()) == {-1}


@pytest.mark.parametrize("has_moved", [False, True])
def test_a_late_answer_does_not_count_while_a_later_request_is_on_its_way(bench, has_moved):
    bench.beat()
    bench.restart() if has_moved else bench.wait(RETRY_MS)
    bench.beat()
    first, second = bench.asked
    assert second.state_epoch > first.state_epoch
    assert bench.answer(first) == bench.beat() == set()
    assert bench.answer(second) == bench.beat() == bench.partitions(0, 1, 2, 3)


def test_no_state_is_made_for_a_topic_while_its_old_state_is_being_deleted(bench):
    bench.settle()
    bench.beat(epoch=-1)
    doomed = bench.ask(lambda builder: state_partitions.delete_group(builder, "g")).response
    assert set(doomed) == bench.partitions(0, 1, 2, 3)
    assert (bench.beat(), bench.asked) == (set(), [])
    bench.ask(lambda builder: state_partitions.end_deleting(builder, "g", {doomed[0][0]}, set()))
    bench.settle()


def test_a_deletion_that_was_cut_short_is_finished_by_the_next(bench):
    bench.settle()
    bench.beat(epoch=-1)
    doomed = bench.ask(lambda builder: state_partitions.delete_group(builder, "g")).response
    bench.restart()
    assert bench.ask(lambda builder: state_partitions.delete_group(builder, "g")).response == doomed
    bench.ask(lambda builder: state_partitions.end_deleting(builder, "g", {doomed[0][0]}, set()))
    assert bench.ask(lambda builder: state_partitions.delete_group(builder, "g")).response == []
    bench.restart(compact_upto=len(bench.log))
    assert bench.shard.groups == {}


def test_a_topic_that_is_made_again_is_new_to_the_group(bench):
    bench.settle()
    bench.delete_topic("orders")
    bench.post(TopicsDeleted(("orders",), len(bench.log)))
    assert bench.group.partitions.topic_ids() == set()
    bench.put_topic("orders", 4)
    bench.settle()


def test_a_silent_member_is_removed_and_its_empty_group_never_expires(bench):
    bench.settle()
    bench.restart()
    bench.wait(44_999)
    assert list(bench.group.members) == ["m"]
    bench.wait(1)
    assert (bench.group.state, bench.group.rebalance_reason) == ("Empty", "the session of m timed out")
    bench.advance_ageing(365 * 24 * 3_600_000)
    assert bench.group.partitions.initialized == bench.partitions(0, 1, 2, 3)


def test_joins_within_the_assignment_interval_share_one_assignment():
    bench = ShareBench(**{"group.share.assignment.interval.ms": 1000, "group.share.max.size": 2})
    bench.beat()
    bench.answer(bench.asked.pop())
    assert bench.beat("n") == bench.beat() == set()
    with refused(ErrorCode.GROUP_MAX_SIZE_REACHED):
        bench.beat("o")
    bench.wait(1000)
    assert len(bench.beat()) == len(bench.beat("n")) == 2


def test_a_group_is_the_same_after_any_compaction(bench):
    bench.put_topic("returns", 2)
    bench.settle()
    bench.beat("n", ("orders", "returns"))
    bench.answer(bench.asked.pop())
    bench.beat("o")
    bench.beat(epoch=-1)
    bench.beat("n", ("returns",))

    def seen():
        described = describe_share_group(bench.shard, "g")
        described.members.sort(key=lambda member: member.member_id)
        return described, bench.group.targets, bench.group.partitions

    before = seen()
    for upto in range(len(bench.log) + 1):
        bench.restart(compact_upto=upto)
        assert seen() == before, upto


@pytest.mark.parametrize("seed", range(20))
def test_the_assignor_leaves_nobody_idle_and_nothing_unread_and_is_sticky(seed):
    random = Random(seed)
    partitions = {bytes([topic]): list(range(random.randint(1, 7))) for topic in range(random.randint(1, 3))}
    everything = {(topic, index) for topic in partitions for index in partitions[topic]}
    shares = {}
    for _ in range(15):
        members = {f"m{number}": set(partitions) for number in random.sample(range(12), random.randint(1, 12))}
        shares = assign(members, partitions, shares)
        sharing = Counter(partition for share in shares.values() for partition in share)
        sizes = [len(share) for share in shares.values()]
        assert sharing.keys() == everything
        assert max(sharing.values()) <= -(-len(members) // len(everything))
        assert 1 <= min(sizes) >= max(sizes) - 1
        again = assign(members, partitions, shares)
        assert all(again[member] >= shares[member] for member in members)


def test_members_with_different_topics_are_balanced_topic_by_topic():
    before = {"x": {(b"a", 0), (b"b", 0)}}
    shares = assign({"x": {b"a"}, "y": {b"a", b"b"}, "z": set()}, {b"a": [0, 1], b"b": [0]}, before)
    assert shares == {"x": {(b"a", 0)}, "y": {(b"a", 1), (b"b", 0)}, "z": set()}
