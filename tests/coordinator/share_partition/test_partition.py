"""The state machine against a model that keeps one entry for each offset."""

import random
from bisect import bisect_left

import pytest

from odradek.coordinator.share_partition.acquiring import Demand, choose
from odradek.coordinator.share_partition.in_flight import Lock
from odradek.coordinator.share_partition.partition import SharePartition
from odradek.coordinator.share_partition.rules import Rules
from odradek.coordinator.share_partition.states import COMPLETE, RecordState
from odradek.wire.errors import ErrorCode, Refusal
from odradek.wire.messages.write_share_group_state import StateBatch
from tests.support.share_consumers import ACCEPT, REJECT, RELEASE, RENEW, acks

RULES = Rules(lock_duration_ms=20, delivery_count_limit=4, max_record_locks=30)


class Run:
    """Members work through a log while writes fail, locks run out and the leader changes."""

    def __init__(self, seed):
        self.chance = chance = random.Random(seed)
        self.batches, offset = [], 0
        while offset < 150:
            self.batches.append((offset, last := offset + chance.choice([0, 2, 9])))
            offset = last + 1
        self.end, self.now = offset, 0
        self.state = SharePartition(0)
        self.stored, self.stored_start = {}, 0  # state and count by offset
        self.locks = {}  # by offset
        self.writes = []

    def batch_at(self, offset):
        return self.batches[bisect_left(self.batches, offset, key=lambda batch: batch[1])]

    def fetch(self, member):
        first = self.state.next_fetch_offset(RULES)
        if first is None or first >= self.end:
            return
        demand = Demand(self.chance.choice([1, 4, 50]), self.chance.choice([1, 50]), self.chance.random() < 0.5)
        chosen = choose(self.state.in_flight, RULES, demand, first, self.end - 1, self.batch_at)
        lock, got = Lock(member, self.now + RULES.lock_duration_ms), 0
        for each in self.state.acquire(chosen, lock):
            for offset in range(each.first_offset, each.last_offset + 1):
                state, count = self.stored.get(offset, (RecordState.AVAILABLE, 0))
                assert (offset in self.locks, state, each.delivery_count) == (False, RecordState.AVAILABLE, count + 1)
                assert each.delivery_count <= RULES.delivery_count_limit
                self.locks[offset], got = lock, got + 1
        assert 0 < got <= (demand.max_records if demand.is_strict else self.end)
        assert self.state.in_flight.size < RULES.max_record_locks + 10

    def acknowledge(self, member):
        first = self.chance.choice(list(self.locks) or [0])
        types = [
            self.chance.choice([ACCEPT, RELEASE, RELEASE, REJECT, RENEW]) for _ in range(self.chance.randint(1, 3))
        ]
        offsets = range(max(first, self.state.in_flight.start_offset), first + len(types))
        changing = {offset for runs in self.writes for run in runs for offset in range(run.first, run.last + 1)}
        holds = all(each in self.locks and self.locks[each].member_id == member for each in offsets)
        before = self.snapshot()
        try:
            runs = self.state.acknowledge(member, [acks(first, first + len(types) - 1, *types)], RULES, self.now)
        except Refusal:
            assert not holds or changing.intersection(offsets)
            assert self.snapshot() == before
        else:
            assert holds
            self.writes.append(runs)

    def expire(self, _):
        self.now += 5
        self.writes.append(self.state.expire_locks(RULES, self.now))

    def finish_write(self, _):
        if not self.writes:
            return
        runs = self.writes.pop(0)
        if self.chance.random() < 0.15:
            self.state.roll_back(runs)
            return
        self.stored_start = self.state.in_flight.start_offset
        for run in runs:
            for offset in range(run.first, run.last + 1):
                self.stored[offset] = (run.next_state, run.delivery_count)
                del self.locks[offset]
        self.state.commit(runs)
        done = {offset for offset, (state, _) in self.stored.items() if state in COMPLETE}
        assert self.state.in_flight.start_offset == min(set(range(self.end + 1)) - done)
        if not any(self.writes):
            assert self.state.in_flight.start_offset + self.state.delivery_complete_count() == len(done)

    def fail_over(self, _):
        stored = [
            StateBatch(first_offset=offset, last_offset=offset, delivery_state=state, delivery_count=count)
            for offset, (state, count) in sorted(self.stored.items())
        ]
        self.state, self.locks, self.writes = SharePartition(self.stored_start, stored), {}, []

    def snapshot(self):
        return [(run.first, run.last, run.state, run.next_state, run.lock) for run in self.state.in_flight.runs]


@pytest.mark.parametrize("seed", range(5))
def test_every_record_is_completed_and_none_has_two_holders_or_comes_again(seed):
    run = Run(seed)
    steps = [run.fetch, run.acknowledge, run.expire, run.finish_write, run.fail_over]
    for _ in range(20_000):
        if run.state.in_flight.start_offset == run.end:
            break
        run.chance.choices(steps, [20, 40, 8, 40, 1])[0](run.chance.choice("ab"))
    assert (run.state.in_flight.start_offset, run.state.in_flight.runs) == (run.end, [])


def acquired(state, last, aborted=()):
    first = state.next_fetch_offset(RULES)
    chosen = choose(state.in_flight, RULES, Demand(500, 500, False), first, last, lambda _: (first, last))
    return [(each.first_offset, each.last_offset) for each in state.acquire(chosen, Lock("a", 20), aborted)]


def test_an_aborted_transaction_larger_than_the_limit_does_not_block_the_partition():
    state = SharePartition(0)
    assert acquired(state, 99, aborted=[(0, 99)]) == []
    assert acquired(state, 100) == [(100, 100)]


def test_the_cost_of_an_acknowledgement_does_not_follow_the_offsets_that_it_names():
    state = SharePartition(0)
    acquired(state, 9)
    with pytest.raises(Refusal) as refused:
        state.acknowledge("a", [acks(0, 2**63 - 1, ACCEPT)], RULES, 0)
    assert refused.value.code == ErrorCode.INVALID_REQUEST


def test_two_ranges_may_not_decide_one_record():
    state = SharePartition(0)
    acquired(state, 9)
    with pytest.raises(Refusal) as refused:
        state.acknowledge("a", [acks(0, 4, ACCEPT), acks(4, 9, RELEASE)], RULES, 0)
    assert refused.value.code == ErrorCode.INVALID_RECORD_STATE
