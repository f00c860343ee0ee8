"""The controller with no store and no network: each decision is replayed at once."""

from random import Random

from odradek.broker.metadata.store import apply_to
from odradek.coordinator.controller import brokers
from odradek.coordinator.controller.commands import CreateTopics, NewTopic
from odradek.coordinator.controller.decide import decide
from odradek.coordinator.controller.draft import Draft
from odradek.coordinator.controller.image import BrokerInfo, MetadataImage
from odradek.coordinator.controller.isr import IsrProposal, alter_isr
from odradek.coordinator.controller.policy import Policy
from odradek.coordinator.controller.recovery import LogEnd, LogEnds, elect_by_logs
from odradek.coordinator.controller.replay import replay


class Machine:
    def __init__(self, broker_count=3, racks=None, **policy):
        self.image = MetadataImage()
        self.policy = Policy(**policy)
        self.entries = {}
        self.now_ms = 1000
        self.random = Random(0)
        for broker_id in range(1, broker_count + 1):
            self.start(broker_id, rack=racks[broker_id - 1] if racks else None)

    def run(self, decision, *arguments):
        draft = self.draft()
        before = dict(self.image.brokers), [list(topic.partitions) for topic in self.image.topics.values()]
        result = decision(draft, *arguments)
        assert before == (self.image.brokers, [topic.partitions for topic in self.image.topics.values()])
        if draft.changes:
            self.commit(draft.changes)
        return result

    def draft(self):
        return Draft(self.image, self.policy, self.now_ms)

    def commit(self, changes):
        apply_to(self.entries, changes)
        self.delta = replay(self.image, self.image.revision + 1, changes)

    def submit(self, command):
        return self.run(decide, command)

    def epoch(self, broker_id):
        return self.image.brokers[broker_id].epoch

    def register(self, broker_id, *, clean=False, rack=None):
        newcomer = BrokerInfo(broker_id, -1, rack=rack, incarnation=self.random.randbytes(16))
        return self.run(brokers.register, newcomer, self.epoch(broker_id) if clean else -1)

    def start(self, broker_id, **how):
        self.register(broker_id, **how)
        self.unfence(broker_id)

    def fence(self, *broker_ids):
        for broker_id in broker_ids:
            self.run(brokers.fence, broker_id, self.epoch(broker_id))

    def unfence(self, broker_id):
        self.run(brokers.unfence, broker_id, self.epoch(broker_id))

    def new_topic(self, name, *arguments, **options):
        return NewTopic(name, *arguments, id=self.random.randbytes(16), **options)

    def create(self, name="t", partitions=1, replication_factor=3, configs=None):
        [verdict] = self.submit(CreateTopics([self.new_topic(name, partitions, replication_factor, configs or {})]))
        verdict.check()

    def state(self, name="t", index=0):
        return self.image.partition(name, index)

    def placement(self, name="t"):
        return [state.replicas for state in self.image.topics[name].partitions]

    def proposal(self, isr, name="t", index=0):
        state = self.state(name, index)
        members = [(broker_id, self.epoch(broker_id)) for broker_id in isr]
        return IsrProposal(self.image.topics[name].id, index, state.leader_epoch, state.partition_epoch, members)

    def send(self, proposal, leader):
        [code] = self.run(alter_isr, leader, self.epoch(leader), [proposal])
        return code

    def propose(self, isr, name="t", index=0):
        return self.send(self.proposal(isr, name, index), self.state(name, index).leader)

    def poll(self, ends):
        """The arguments of `elect_by_logs`, from (last epoch, end offset) by broker id."""
        ends = {broker_id: LogEnd(*end) for broker_id, end in ends.items()}
        epochs = {broker_id: self.epoch(broker_id) for broker_id in ends}
        return [LogEnds(self.image.topics["t"].id, 0, self.state().leader_epoch, ends)], epochs

    def recover(self, ends):
        self.run(elect_by_logs, *self.poll(ends))
