"""The faults. They come in storms of a few at a time, and between storms all is healed.

With a minimum ISR of 2, one replica may lose data (KIP-966). So a machine loses its disk only while the cluster has
been whole since the last such loss. Where nothing is synced before it is acknowledged, a power cut is such a loss too.
Otherwise any number of machines may lose power at any time. A flipped bit can lie unnoticed, so after one no other
machine loses data.
"""

import errno
import struct
from collections import Counter

import trio

from odradek.broker.coordination.partitioning import partition_of
from odradek.coordinator.controller.commands import DeleteTopics, MoveLeader, Reassign
from odradek.coordinator.coordinators import TRANSACTIONS_TOPIC
from odradek.history.events import Outcome, Send
from odradek.wire.messages.alter_partition import AlterPartitionRequest
from odradek.wire.messages.end_txn import EndTxnRequest
from odradek.wire.messages.produce import ProduceRequest
from odradek.wire.messages.write_txn_markers import WriteTxnMarkersRequest
from tests.simulation.readers import watch_closely
from tests.simulation.topics import PARTITIONS, SCRATCH
from tests.simulation.world import TRANSACTION_PARTITIONS
from tests.simulation.writers import OLD_TRANSACTOR

_API_KEY = struct.Struct(">4xh")


class Nemesis:
    def __init__(self, world, favoured=()):
        """The faults that are `favoured`, by name, strike often if this world is meant to survive them."""
        self.world = world
        self.random = world.random
        self.struck = Counter()
        self._may_lose_data = True
        self._damaged = None
        faults = [self.crash, self.crash_in_a_disk_call, self.crash_everything, self.lose_power, self.restart_cleanly]
        faults += [self.fill_disk, self.break_disk, self.run_out_of_descriptors, self.step_wall_clock]
        faults += [self.delay_requests, self.hold_back_an_end_txn, self.reset_connections]
        faults += [self.confuse_store, self.recreate_topic]
        if world.syncs_before_acks:
            faults += [self.lose_all_power, self.lose_all_power]
        if world.syncs_before_acks and len(world.machines) > 1:
            faults += [self.lose_all_power_and_a_disk]
        if len(world.machines) > 1:
            faults += [self.replace_disk, self.isolate, self.cut_one_way, self.cut_off_followers, self.lose_store]
            faults += [self.move_leader, self.depose_controller, self.fail_over_twice, self.flip_bits, self.flip_bits]
        if len(world.machines) > world.replicas:
            faults += [self.reassign, self.reassign]
        # Each run has only some of them, so that those meet each other often.
        self._faults = self.random.sample(faults, self.random.randint(3, 8))
        self._faults += [fault for fault in dict.fromkeys(faults) if fault.__name__ in favoured] * len(self._faults)

    async def rage(self, storms):
        if self.recreate_topic in self._faults:
            await self.world.create_scratch_topic()
        for _ in range(storms):
            await self.world.pause(1.5)
            self._may_lose_data |= self.world.is_whole()
            for _ in range(self.random.randint(1, 3)):
                fault = self.random.choice(self._faults)
                self.world.trace.note(f"FAULT {fault.__name__}")
                if await fault() is not False:  # which says that it could not strike
                    self.struck[fault.__name__] += 1
                await self.world.pause(self.random.choice([0.1, 1, 3]))
            await self.heal()

    async def heal(self):
        world = self.world
        world.trace.note("HEAL")
        world.fabric.heal()
        world.fabric.doomed_sends.clear()
        world.store.heal()
        for machine in world.machines.values():
            if machine.node and machine.node.log_dir.offline:
                machine.crash()
            machine.disk.capacity = 1 << 40
            if machine.broker:
                machine.disk.restart()
            await machine.start()

    # Processes

    async def crash(self):
        machine = self._any_machine()
        machine.crash()
        await self._perhaps_restart(machine)

    async def crash_in_a_disk_call(self):
        machine = self._any_machine()
        machine.disk.crash_after(self.random.randrange(30), self._spend_power_loss(machine))

    async def crash_everything(self):
        for machine in self.world.machines.values():
            machine.crash()
        await self._perhaps_restart(*self.world.machines.values())

    async def lose_power(self):
        machine = self._any_machine()
        may_lose_power = self._spend_power_loss(machine)
        machine.crash(may_lose_power)
        await self._perhaps_restart(machine)
        return may_lose_power

    async def lose_all_power(self):
        await self._cut_all_power()
        await self._perhaps_restart(*self.world.machines.values())

    async def lose_all_power_and_a_disk(self):
        """What was acknowledged is then only on the other disks, so they must have synced it."""
        await self._cut_all_power()
        return await self.replace_disk()

    async def _cut_all_power(self):
        """Just after an acknowledgement, if one comes soon: that is when a missing sync shows."""
        with trio.move_on_after(0.5):
            await self.world.awaiting_acknowledgement.park()
        for machine in self.world.machines.values():
            machine.crash(power_loss=True)

    async def restart_cleanly(self):
        machine = self._any_machine()
        await machine.stop()
        await self._perhaps_restart(machine)

    async def step_wall_clock(self):
        """On one machine or on all, and for good. Clocks stay within the hour that a record may be ahead."""
        error_ms = self.random.choice([-30 * 60_000, -2000, 2000, 20 * 60_000])
        for machine in self.random.choice([[self._any_machine()], self.world.machines.values()]):
            machine.clock.error_ms = error_ms

    # Disks

    async def replace_disk(self):
        machine = self._damaged or self._any_machine()
        if not self._spend_data_loss(machine):
            return False
        machine.replace_disk()
        await self._perhaps_restart(machine)
        return True

    async def flip_bits(self):
        """In records, or in any other file. Most files are read only at a start, so that may follow."""
        machine = self._damaged or self._any_machine()
        if not any(machine.files().values()) or not self._spend_data_loss(machine):
            return False
        self._damaged = machine
        way_down = self.random.choice([None, None, "stop", "crash"])
        if way_down == "stop":
            await machine.stop()
        elif way_down == "crash":
            machine.crash()
        for _ in range(self.random.randint(1, 4)):
            files = [path for path, size in machine.files().items() if size]
            segments = [path for path in files if path.suffix == ".log"]
            machine.flip_bit(self.random.choice(self.random.choice([files, segments or files])))
        await self._perhaps_restart(machine)
        return True

    async def run_out_of_descriptors(self):
        """Nothing can be opened. That says nothing about the disk, so the broker has to outlast it."""
        self._any_machine().disk.run_out_of_descriptors()

    async def fill_disk(self):
        disk = self._any_machine().disk
        disk.capacity = disk.used + self.random.randrange(500)

    async def break_disk(self):
        calls = self.random.choice([None, ["write"], ["sync"], ["read"]])
        self._any_machine().disk.fail(
            errno.EIO, after=self.random.randrange(10), times=self.random.randint(1, 3), calls=calls
        )

    # The network

    async def isolate(self):
        """Its clients still reach it, so it goes on as a leader that the others have replaced."""
        machine = self._any_machine()
        for other in self._others(machine):
            self.world.fabric.cut(machine.host, other.host)
            self.world.fabric.cut(other.host, machine.host)
        self.world.store.cut_off(machine.id)
        await self.world.pause(2)
        if (term := self.world.store.term).node_id == machine.id:
            term.resign()

    async def cut_one_way(self):
        source, target = self.random.sample(list(self.world.machines.values()), 2)
        self.world.fabric.cut(source.host, target.host)

    async def cut_off_followers(self):
        machine = self._any_machine()
        for other in self._others(machine):
            self.world.fabric.cut(machine.host, other.host)
            await self.world.pause(1)

    async def delay_requests(self):
        """Long enough for the sender to give up and send again, so that the original arrives after its retry."""
        request = self.random.choice([ProduceRequest, EndTxnRequest, AlterPartitionRequest, WriteTxnMarkersRequest])

        def delay_s(connection, frame):
            is_request = connection.is_caller and _API_KEY.unpack_from(frame)[0] == request.api.key
            return self.random.uniform(1.5, 4) if is_request and self.random.random() < 0.4 else 0

        self.world.fabric.doomed_sends.append(delay_s)

    async def hold_back_an_end_txn(self):
        """One of the older protocol arrives in the midst of the next transaction, at times at a new coordinator."""
        world, release, held = self.world, trio.Event(), []

        def hold(connection, frame):
            is_end = connection.local_host == OLD_TRANSACTOR and _API_KEY.unpack_from(frame)[0] == EndTxnRequest.api.key
            if is_end and not held:
                connection.peer.held_until = release
                held.append(len(world.history.all(Send)))
            return 0

        def has_written_again():
            later = world.history.all(Send)[held[0] :] if held else ()
            return any(send.producer == OLD_TRANSACTOR and send.outcome is Outcome.OK for send in later)

        world.fabric.doomed_sends.append(hold)
        with trio.move_on_after(4) as patience:
            while not has_written_again():
                await world.awaiting_acknowledgement.park()
        index = partition_of(OLD_TRANSACTOR, TRANSACTION_PARTITIONS)
        state = world.image and world.image.partition(TRANSACTIONS_TOPIC, index)
        if state and self.random.random() < 0.3:
            for broker_id in self.random.choice(state.replicas), state.leader:
                await world.submit(MoveLeader(TRANSACTIONS_TOPIC, index, broker_id))
        release.set()
        return not patience.cancelled_caught

    async def reset_connections(self):
        """A reply that is lost makes the client send what was applied once more."""

        def reset(connection, frame):
            if not connection.is_caller and self.random.random() < 0.1:
                connection.peer.close()
            return 0

        self.world.fabric.doomed_sends.append(reset)

    # Metadata

    async def confuse_store(self):
        self.world.store.unknown_rate = 0.4

    async def lose_store(self):
        for broker_id in self.random.sample(list(self.world.machines), self.random.randint(1, 3)):
            self.world.store.cut_off(broker_id)

    async def depose_controller(self):
        self.world.store.term.resign()

    async def move_leader(self):
        """A client asks for the end offset all the while, since a new leader's is stale only for a moment."""
        if states := self.world.partition_states():
            topic, index, state = self.random.choice(states)
            async with trio.open_nursery() as watching:
                if topic in PARTITIONS:
                    await watching.start(watch_closely, self.world, topic, index)
                await self.world.submit(MoveLeader(topic, index, self.random.choice(state.replicas)))

    async def fail_over_twice(self):
        """Each leader dies with a tail that nobody has copied, before the next has learnt what was committed."""
        for _ in range(2):
            machine = self._any_machine()
            for other in self._others(machine):
                self.world.fabric.cut(machine.host, other.host)
            await self.world.pause(0.7)
            machine.crash()
            self.world.fabric.heal()
            await self.world.pause(0.5)
            await machine.start()

    async def reassign(self):
        if states := self.world.partition_states():
            topic, index, _ = self.random.choice(states)
            replicas = self.random.sample(list(self.world.machines), self.world.replicas)
            await self.world.submit(Reassign([(topic, index, replicas)]))

    async def recreate_topic(self):
        """Its replicas must go, also from a broker that is down now, and a new topic of its name inherits nothing."""
        world = self.world
        if old := world.image and world.image.topics.get(SCRATCH):
            await world.submit(DeleteTopics([old.id]))
            await world.pause(0.3)
        if self.random.random() < 0.7:
            await world.create_scratch_topic()
        return bool(old)

    def _any_machine(self):
        return self.random.choice(list(self.world.machines.values()))

    def _others(self, machine):
        return [other for other in self.world.machines.values() if other is not machine]

    def _spend_power_loss(self, machine):
        return self.world.syncs_before_acks or self._spend_data_loss(machine)

    def _spend_data_loss(self, machine):
        if self._damaged:
            return machine is self._damaged
        may_lose, self._may_lose_data = self._may_lose_data and len(self.world.machines) > 1, False
        return may_lose

    async def _perhaps_restart(self, *machines):
        """At once, that is, and so within its session."""
        for machine in machines:
            if self.random.random() < 0.5:
                await self.world.pause(0.3)
                await machine.start()


FAULTS = [name for name in vars(Nemesis) if not name.startswith("_") and name not in ("rage", "heal")]
