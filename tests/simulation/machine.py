"""One simulated machine: a disk that outlives its broker, and the ways in which both can die."""

from pathlib import PurePosixPath
from random import Random

import trio

from odradek.broker.hosting.broker import BoundListener, Broker
from odradek.broker.metadata.lifecycle import CannotJoin
from odradek.broker.network.environment import Environment
from odradek.broker.settings.values import Settings
from odradek.coordinator.controller.image import Endpoint
from odradek.storage.directory import METADATA
from odradek.storage.log_dir import LogDirUnusable
from odradek.testkit.simulated_disk import SimulatedDisk
from tests.simulation.network import HostNetwork
from tests.simulation.routing import PORT
from tests.simulation.store import StoreClient

CLUSTER_ID = "c2ltdWxhdGVkLWNsdXN0ZQ"
FOLDER = PurePosixPath("/data")


class WallClock:
    def __init__(self):
        self.error_ms = 0

    def now_ms(self):
        return 1_700_000_000_000 + int(trio.current_time() * 1000) + self.error_ms


class _Disk(SimulatedDisk):
    """Syncs take time. A crash can strike inside any disk call, and takes the process with it."""

    def __init__(self, machine):
        random = machine.world.random
        super().__init__(Random(random.random()), windows=random.random() < 0.2, now_ms=machine.clock.now_ms)
        self.machine = machine

    def crash(self, power_loss=False, under=""):
        ids = {path: self.peek(path) for path in self.machine.files() if path.name == METADATA} if power_loss else {}
        super().crash(power_loss, under)
        self.machine.torn += [path for path, content in ids.items() if self.peek(path) != content]
        self.machine.die(power_loss)

    def peek(self, path):
        """The file's bytes, if any. No fault touches this."""
        file = self._find(self._parts(path))
        return bytes(file.data) if file else b""

    async def offload(self, work):
        """Like a thread, it cannot be cancelled. The broker runs on meanwhile, either before the work or after it."""
        random = self.machine.world.random
        is_done_first = random.random() < 0.5
        result = work() if is_done_first else None
        with trio.CancelScope(
            shield=True, relative_deadline=random.uniform(0, 0.1 if random.random() < 0.03 else 0.005)
        ):
            await trio.sleep_forever()
        return result if is_done_first else work()


class Machine:
    def __init__(self, world, broker_id):
        self.world = world
        self.id = broker_id
        self.host = f"broker-{broker_id}"
        self.clock = WallClock()
        self.disk = _Disk(self)
        self.flipped = []
        """Each file that a bit was flipped in, with its bytes up to that one."""
        self.torn = []
        """Each `partition.metadata` that lost power before it was synced."""
        self.broker = None
        self._life = None
        self._ended = trio.Event()
        self._ended.set()

    @property
    def node(self):
        """None unless the process is alive."""
        return self.broker and self.broker.node

    async def start(self):
        if self.broker is not None:
            return
        await self._ended.wait()
        world = self.world
        self.disk.restart()
        world.fabric.dark_hosts.discard(self.host)
        world.fabric.wake()
        network = HostNetwork(world.fabric, self.host)
        env = Environment(self.clock, Random(world.random.random()), network, self.disk)
        listener = BoundListener(Endpoint("PLAINTEXT", self.host, PORT), network.bind(self.host, PORT))
        settings = Settings({**world.settings, "broker.id": str(self.id)})
        self.broker = Broker(self.id, CLUSTER_ID, env, settings, FOLDER, StoreClient(world.store, self.id), [listener])
        self._life, self._ended = trio.CancelScope(), trio.Event()
        world.tasks.start_soon(self._live, self.broker, self._life, self._ended)

    async def stop(self):
        if self.broker is not None:
            await self.broker.stop()

    def crash(self, power_loss=False):
        self.disk.crash(power_loss)

    def files(self):
        return {PurePosixPath(path): size for path, size in self.disk.file_sizes(FOLDER).items()}

    def flip_bit(self, path):
        bit = self.disk.flip_bit(path)
        self.world.trace.note(f"broker {self.id} has bit {bit % 8} of byte {bit // 8} flipped in {path}")
        self.flipped.append((path, self.disk.peek(path)[: bit // 8 + 1]))

    def has_damaged_records(self):
        """Nothing reads or repairs a stray."""
        served = [(path, start) for path, start in self.flipped if not path.parent.name.endswith("-stray")]
        return any(path.suffix == ".log" and self.disk.peek(path).startswith(start) for path, start in served)

    def replace_disk(self):
        self.crash()
        self.disk = _Disk(self)

    def die(self, power_loss):
        """Disk, network and store are cut off first, or `finally` blocks would tidy up as no dead process can."""
        if self.broker is not None:
            self.world.trace.note(f"broker {self.id} {'loses power' if power_loss else 'ends'}")
            if power_loss:
                self.world.fabric.dark_hosts.add(self.host)
            self.broker.env.network.unplug()
            self.broker.store.is_unplugged = True
            self.broker = None
            self._life.cancel()

    async def _live(self, broker, life, ended):
        def is_alive(_record):
            return self.broker is broker

        broker.log.addFilter(is_alive)  # the dead complain of their disk
        try:
            with life:
                await broker.run()
        except* (CannotJoin, LogDirUnusable) as reasons:
            self.world.trace.note(f"broker {self.id} gives up: {reasons.exceptions[0]!r}")
        finally:
            broker.log.removeFilter(is_alive)  # every broker with this id has the same logger, in later tests too
            if self.broker is broker:
                self.die(power_loss=False)
            ended.set()
