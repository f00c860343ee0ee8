"""Random histories of one partition, with a model of its logs in which a log is only a length."""

from random import Random

import pytest

from odradek.coordinator.controller.commands import ElectLeaders, Reassign, SetConfigs
from odradek.coordinator.controller.image import TOPIC_RESOURCE
from odradek.coordinator.controller.leadership import settle_all
from odradek.coordinator.controller.recovery import needs_recovery, replicas_to_hear
from tests.coordinator.controller.machine import Machine

BROKERS = [1, 2, 3, 4]


class Model:
    def __init__(self, seed):
        self.random = Random(seed)
        self.machine = Machine(len(BROKERS))
        self.machine.create(configs={"min.insync.replicas": "2"})
        self.lengths = dict.fromkeys(BROKERS, 0)
        self.committed = 0
        self.delayed = []

    def write(self):
        state = self.machine.state()
        min_isr = self.machine.draft().min_isr(self.machine.image.topics["t"])
        if len(state.isr) >= min(min_isr, len(state.replicas)):
            self.committed += 1
            self.lengths.update(dict.fromkeys(state.isr, self.committed))

    def propose(self):
        state = self.machine.state()
        if state.leader != -1:
            isr = [each for each in state.replicas if each == state.leader or self.random.random() < 0.7]
            self.lengths.update(dict.fromkeys(isr, self.committed))
            proposal = self.machine.proposal(isr)
            self.delayed.append((proposal, state.leader))
            self.machine.send(proposal, state.leader)

    def resend(self):
        if self.delayed:
            self.machine.send(*self.random.choice(self.delayed))

    def fence(self):
        self.machine.fence(self.random.choice(BROKERS))

    def unfence(self):
        self.machine.unfence(self.random.choice(BROKERS))

    def restart(self):
        self.machine.start(self.random.choice(BROKERS), clean=True)

    def crash(self):
        """It loses records unless that would be the last complete copy, which no election could make up for."""
        victim, state = self.random.choice(BROKERS), self.machine.state()
        if any(other != victim for other in state.isr + state.elr):
            self.lengths[victim] = self.random.randint(0, self.lengths[victim])
        self.machine.start(victim)

    def recover(self):
        state = self.machine.state()
        waits_for_all = self.random.random() < 0.5
        if needs_recovery(state) and (
            asked := replicas_to_hear(state, self.machine.image.is_live, waits_for_all=waits_for_all)
        ):
            self.machine.recover({broker_id: (0, self.lengths[broker_id]) for broker_id in asked})

    def reassign(self):
        target = self.random.sample(BROKERS, self.random.randint(1, 3)) if self.random.random() < 0.7 else None
        self.machine.submit(Reassign([("t", 0, target)]))

    def configure(self):
        self.machine.submit(SetConfigs(TOPIC_RESOURCE, "t", {"min.insync.replicas": self.random.choice("1223")}))

    def prefer(self):
        self.machine.submit(ElectLeaders(None))

    def step(self):
        before = self.machine.state()
        common = [self.write, self.propose, self.unfence, self.recover]
        rare = [self.resend, self.fence, self.restart, self.crash, self.reassign, self.configure, self.prefer]
        self.random.choice(common * 2 + rare)()
        state = self.machine.state()
        self.lengths.update({broker_id: 0 for broker_id in BROKERS if broker_id not in state.replicas})

        assert all(self.lengths[broker_id] == self.committed for broker_id in state.isr + state.elr)
        assert any(self.lengths[broker_id] == self.committed for broker_id in state.replicas)
        assert state.leader in state.isr if state.isr else state.leader == -1
        assert all(map(self.machine.image.is_live, state.isr))
        assert state == before or state.partition_epoch > before.partition_epoch
        assert state.leader == before.leader or state.leader_epoch > before.leader_epoch
        draft = self.machine.draft()
        settle_all(draft)
        assert draft.changes == {}


@pytest.mark.parametrize("seeds", [range(25), pytest.param(range(25, 1500), marks=pytest.mark.soak)])
def test_every_electable_replica_holds_every_committed_record(seeds):
    committed = 0
    for seed in seeds:
        model = Model(seed)
        for _ in range(200):
            model.step()
        for broker_id in BROKERS:
            model.machine.unfence(broker_id)
        model.recover()
        assert model.machine.state().leader != -1, seed
        committed += model.committed
    assert committed > 5 * len(seeds)
