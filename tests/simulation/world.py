"""A cluster, its clients' shared history, and the one source of chance that drives them."""

from contextlib import suppress
from random import Random

import trio

from odradek.broker.metadata.sqlite_store import SqliteStore
from odradek.coordinator.controller.commands import CreateTopics, NewTopic
from odradek.history.checker import Violation
from odradek.history.events import History
from odradek.wire.errors import Refusal
from tests.simulation.deliveries import DELIVERY_LIMIT, LOCK_S, Deliveries
from tests.simulation.machine import Machine, WallClock
from tests.simulation.network import Fabric
from tests.simulation.store import StoreService
from tests.simulation.topics import CONFIGS, PARTITIONS, SCRATCH
from tests.support.partitions import batch

TRANSACTION_PARTITIONS = 2
SETTINGS = {
    "min.insync.replicas": "2",
    "offsets.topic.num.partitions": "1",
    "offsets.topic.replication.factor": "3",
    "transaction.state.log.num.partitions": str(TRANSACTION_PARTITIONS),
    "transaction.state.log.replication.factor": "3",
    "transaction.state.log.min.isr": "2",
    "transaction.abort.timed.out.transaction.cleanup.interval.ms": "1000",
    "group.min.session.timeout.ms": "1000",
    "group.consumer.min.session.timeout.ms": "1000",
    "group.consumer.session.timeout.ms": "3000",
    "group.consumer.min.heartbeat.interval.ms": "500",
    "group.consumer.heartbeat.interval.ms": "700",
    "group.share.min.session.timeout.ms": "1000",
    "group.share.session.timeout.ms": "3000",
    "group.share.min.heartbeat.interval.ms": "500",
    "group.share.heartbeat.interval.ms": "700",
    "group.share.min.record.lock.duration.ms": "1000",
    "group.share.record.lock.duration.ms": str(round(LOCK_S * 1000)),
    "group.share.delivery.count.limit": str(DELIVERY_LIMIT),
    "group.share.initialize.retry.interval.ms": "3000",
    "share.coordinator.state.topic.num.partitions": "1",
    "share.coordinator.state.topic.replication.factor": "3",
    "share.coordinator.state.topic.min.isr": "2",
    "share.coordinator.state.topic.prune.interval.ms": "2000",
    "share.coordinator.cold.partition.snapshot.interval.ms": "3000",
    "share.coordinator.snapshot.update.records.per.snapshot": "8",
    "share.coordinator.write.timeout.ms": "1000",
    "offsets.commit.timeout.ms": "1000",
    "request.timeout.ms": "2000",
    "broker.heartbeat.interval.ms": "700",
    "broker.session.timeout.ms": "2000",
    "leader.imbalance.check.interval.seconds": "7",
    "replica.lag.time.max.ms": "1500",
    "replica.fetch.wait.max.ms": "700",
    "replica.fetch.backoff.ms": "300",
    "replica.socket.timeout.ms": "1500",
    "replica.high.watermark.checkpoint.interval.ms": "3000",
    "internal.segment.bytes": "4000",
    "log.index.interval.bytes": "500",
    "log.initial.task.delay.ms": "500",
    "log.retention.check.interval.ms": "2000",
    "log.check.interval.ms": "6000",
    "log.cleaner.backoff.ms": "1500",
    "log.cleaner.delete.retention.ms": "2000",
    "log.flush.offset.checkpoint.interval.ms": "4000",
}
SYNCING = {
    "by default": {},
    "each write": {"log.flush.acks.all": "false", "log.flush.interval.messages": "1"},
    "never": {"log.flush.acks.all": "false"},
}
ALONE = {name: "1" for name in SETTINGS if name.endswith(("replication.factor", "min.isr", "insync.replicas"))}


class World:
    def __init__(self, seed, brokers, tasks, trace):
        self.random = Random(seed)
        self.tasks = tasks
        self.trace = trace
        self.clock = WallClock()  # the clients'
        self.history = History()
        self.deliveries = Deliveries()
        self.violations = []
        self.fabric = Fabric(self.random, trace)
        self.store = StoreService(SqliteStore(None), self.random, tasks)
        self.replicas = min(3, brokers)
        syncing = self.random.choices(list(SYNCING), weights=(6, 1, 3))[0]
        self.syncs_before_acks = syncing != "never"
        self.settings = SETTINGS | SYNCING[syncing] | (ALONE if brokers == 1 else {})
        if self.random.random() < 0.4:  # followers then catch up a batch at a time
            self.settings["replica.fetch.max.bytes"] = "300"
        self.machines = {broker_id: Machine(self, broker_id) for broker_id in range(1, brokers + 1)}
        self.awaiting_acknowledgement = trio.lowlevel.ParkingLot()
        self.watchers_epochs = {}  # all who watch end offsets are one client, which never goes back to an old leader
        self.is_loading = True
        self.is_input_complete = False

    async def start(self):
        for machine in self.machines.values():
            await machine.start()
        await self.until(lambda: self.image and len(self.image.live_brokers()) == len(self.machines))
        await self.submit(
            CreateTopics(
                [NewTopic(name, count, self.replicas, CONFIGS.get(name, {})) for name, count in PARTITIONS.items()]
            )
        )
        self.topic_ids = {name: self.image.topics[name].id for name in PARTITIONS}

    @property
    def nodes(self):
        return [machine.node for machine in self.machines.values() if machine.node]

    @property
    def image(self):
        """The newest metadata that a living broker has."""
        return max((node.metadata.image for node in self.nodes), key=lambda image: image.revision, default=None)

    def partition_states(self):
        topics = self.image.topics.values() if self.image else ()
        return [(topic.name, index, state) for topic in topics for index, state in enumerate(topic.partitions)]

    def is_whole(self):
        """Every broker serves in its latest life, and every replica is in sync."""
        image = self.image
        return (
            len(self.nodes) == len(self.machines)
            and all(
                node.ready.is_set()
                and not node.log_dir.offline
                and image.is_live(node.id)
                and image.brokers[node.id].epoch == node.controller.broker_epoch
                for node in self.nodes
            )
            and all(len(state.isr) == len(state.replicas) == self.replicas for _, _, state in self.partition_states())
        )

    async def submit(self, command):
        """As an operator would, through some broker. It may well be refused."""
        if ready := [node for node in self.nodes if node.ready.is_set()]:
            try:
                await self.random.choice(ready).controller.submit(command, timeout_s=2)
            except Refusal as refusal:
                self.trace.note(f"{type(command).__name__} is refused: {refusal}")

    async def create_scratch_topic(self):
        """Its one record is its id, so that a replica which has kept that of an earlier topic differs."""
        await self.submit(CreateTopics([NewTopic(SCRATCH, 1, self.replicas)]))
        await trio.sleep(0.05)
        for node in self.nodes:
            if (partition := node.replicas.get(SCRATCH, 0)) and partition.is_leader:
                with suppress(Refusal):
                    partition.append_from_coordinator(batch(partition.topic_id))

    def violate(self, promise, detail):
        """For what the history does not show."""
        self.trace.note(f"VIOLATION {detail}")
        self.violations.append(Violation(promise, detail))

    async def pause(self, longest_s):
        await trio.sleep(self.random.uniform(0, longest_s))

    async def until(self, condition):
        while not condition():
            await trio.sleep(0.1)
