"""The brokers of one process: one data folder, one metadata store, and a port and a log folder for each."""

from collections.abc import Iterator, Mapping
from contextlib import AsyncExitStack, contextmanager
from pathlib import Path
from typing import TYPE_CHECKING

import msgspec
import trio
from msgspec.structs import replace

from odradek.broker.hosting.broker import Broker
from odradek.broker.hosting.data_folder import FORMAT, DataFolder, FolderRefused, Identity, open_data_folder
from odradek.broker.hosting.node import Node
from odradek.broker.hosting.ports import Binding, PortRefused, bind_listeners
from odradek.broker.hosting.preferred_leaders import restore_preferred_leaders
from odradek.broker.hosting.secured_folder import record_protections, refuse_downgrade
from odradek.broker.hosting.startup_barrier import StartupBarrier
from odradek.broker.hosting.store_opening import StoreOpener
from odradek.broker.metadata.store import Store, StoreError
from odradek.broker.network.buffers import Buffers
from odradek.broker.network.environment import Environment
from odradek.broker.requests.metrics import RequestMetrics
from odradek.broker.security.setup import warn_if_open_to_all
from odradek.broker.settings.listeners import address_text
from odradek.broker.settings.security_preset import SecurityPreset
from odradek.broker.settings.setting import BadSetting
from odradek.broker.settings.values import Settings
from odradek.storage.log_dir import LogDir, LogDirUnusable
from odradek.testkit.faults.injector import FaultInjector
from odradek.testkit.findings.connections import CheckedConnections
from odradek.testkit.saved_state import Saved
from odradek.wire.uuids import random_uuid, uuid_text

if TYPE_CHECKING:
    from odradek.broker.security.credentials_for_tests import TestCredentials

MAX_BROKERS = 100
_SETTLE_TIMEOUT_S = 10


class HostError(Exception):
    """A host, or one of its brokers, cannot do what was asked. The message is one line, meant for the user."""


class HostPlan(msgspec.Struct, frozen=True, kw_only=True):
    path: Path
    config: Mapping[str, str] = {}
    broker_config: Mapping[int, Mapping[str, str]] = {}
    brokers: int | None = None  # None: as many as the folder holds, or one
    port: int | None = None
    throwaway: bool = False  # the metadata stays in memory, and nobody will read the folder again
    security: SecurityPreset | None = None
    recovers_metadata: bool = False  # rebuild metadata that is damaged or older than the logs, instead of refusing


class HostedBroker(msgspec.Struct, eq=False):
    broker: Broker
    bindings: list[Binding]
    turn: trio.Lock = msgspec.field(default_factory=trio.Lock)  # one start or stop at a time
    starting: trio.CancelScope = msgspec.field(default_factory=trio.CancelScope)
    last_folder: LogDir | None = None

    @property
    def address(self) -> str:
        return next(binding.local_address for binding in self.bindings if binding.is_bootstrap)

    @property
    def node(self) -> Node | None:
        """None unless it serves clients."""
        node = self.broker.node
        return node if node and node.ready.is_set() else None


class Host:
    """Start with `await nursery.start(host.run)`, which returns once every broker answers, or raises HostError."""

    def __init__(self, env: Environment, plan: HostPlan, store: Store | None = None) -> None:
        """A simulation brings its own `store`."""
        self.env = env
        self.plan = plan
        self.brokers: dict[int, HostedBroker] = {}
        self.kit: TestCredentials | None = None
        self.tap = FaultInjector()
        self.traffic = RequestMetrics()
        self.lookout = CheckedConnections()
        self.saved = Saved(env.disk, plan.path)
        self._store = store
        self._stopping = trio.Event()
        self._disks_failed = trio.Event()
        self._disk_failure = ""
        self._ended = trio.Event()

    async def run(self, task_status: trio.TaskStatus[None] = trio.TASK_STATUS_IGNORED) -> None:
        """Being cancelled is a crash of every broker."""
        try:
            with one_line():
                async with AsyncExitStack() as self._resources:
                    await self._prepare()
                    self._resources.callback(self.saved.discard)
                    async with trio.open_nursery() as self._tasks:
                        await self.start_together(list(self.brokers))
                        if not self.plan.throwaway:
                            running = [hosted.broker.settings for hosted in self.brokers.values()]
                            record_protections(self.env.disk, self.plan.path, running)
                        task_status.started()
                        await self._stopping.wait()
                        await self._stop_brokers()
                        self._tasks.cancel_scope.cancel()
        finally:
            self._ended.set()

    async def stop(self) -> None:
        self._stopping.set()
        await self._ended.wait()

    @property
    def cluster_id(self) -> str:
        return self._identity.cluster_id

    @property
    def store(self) -> Store:
        assert self._store is not None
        return self._store

    @property
    def tasks(self) -> trio.Nursery:
        """For work that ends only with the host."""
        return self._tasks

    @property
    def bootstrap_servers(self) -> str:
        return ",".join(hosted.address for hosted in self.brokers.values())

    def hosted(self, broker_id: int) -> HostedBroker:
        if broker_id not in self.brokers:
            raise HostError(f"there is no broker {broker_id}: the ids are {list(self.brokers)}")
        return self.brokers[broker_id]

    def nodes(self) -> list[Node]:
        return [hosted.node for hosted in self.brokers.values() if hosted.node]

    def best_informed(self) -> Node:
        """The running broker with the newest metadata, and of those the controller, which no cut keeps from itself."""
        if not self.nodes():
            raise HostError("no broker is running")
        return max(
            self.nodes(), key=lambda node: (node.metadata.image.revision, node.metadata.image.controller_id == node.id)
        )

    async def settle(self) -> None:
        """Wait until every running broker knows what any of them knows now, so that a client may ask whichever."""
        revision = max((node.metadata.image.revision for node in self.nodes()), default=0)
        with trio.move_on_after(_SETTLE_TIMEOUT_S):  # one may stop meanwhile, or be without ZooKeeper
            for node in self.nodes():
                await node.metadata.reach(revision)

    async def add_broker(self, config: Mapping[str, str]) -> int:
        broker_id = max(self.brokers) + 1
        with one_line():
            _check_count(len(self.brokers) + 1)
            self._place(broker_id, self._bind(broker_id, config), config)
            self._folder.record(replace(self._identity, broker_ids=list(self.brokers)))
        await self.start_broker(broker_id)
        return broker_id

    async def start_together(self, broker_ids: list[int]) -> None:
        async with trio.open_nursery() as starting:
            line = StartupBarrier(broker_ids)
            for broker_id in broker_ids:
                starting.start_soon(self.start_broker, broker_id, line)
        if len(broker_ids) > 1:
            await restore_preferred_leaders(self.best_informed())
            await self.settle()

    async def start_broker(self, broker_id: int, line: StartupBarrier | None = None) -> None:
        """Does nothing if it runs."""
        hosted = self.hosted(broker_id)
        async with hosted.turn:
            if self._stopping.is_set():
                raise HostError("the cluster is stopping")
            if self.saved.pending_restore.value:
                raise HostError("a restore or reset is unfinished: repeat it, or start the cluster again")
            if hosted.broker.node is None:
                hosted.last_folder = None
                with one_line(), trio.CancelScope() as hosted.starting:
                    await self._tasks.start(hosted.broker.run, line, name=f"broker {broker_id}")
                if hosted.node is None:
                    raise HostError(f"broker {broker_id} was killed while it started")
                hosted.last_folder = hosted.node.folder
                hosted.node.tasks.start_soon(self._watch_disk, hosted.node)
        await self.settle()

    async def stop_broker(self, broker_id: int) -> None:
        hosted = self.hosted(broker_id)
        async with hosted.turn:
            await hosted.broker.stop()
        await self.settle()

    async def kill_broker(self, broker_id: int) -> None:
        """Takes no turn, so that it also ends a start or a stop that hangs."""
        hosted = self.hosted(broker_id)
        hosted.starting.cancel()
        await hosted.broker.kill()

    async def raise_when_every_disk_has_failed(self) -> None:
        """Such a process serves nothing, and a supervisor restarts only one that has ended."""
        await self._disks_failed.wait()
        raise HostError(f"the data folder {self.plan.path} has failed: {self._disk_failure}")

    async def _watch_disk(self, node: Node) -> None:
        self._disk_failure = await node.replicas.log_dir_failures.failure()
        if sum(each.replicas.log_dir_failures.has_failed for each in self.nodes()) == len(self.brokers):
            self._disks_failed.set()

    def heal(self) -> None:
        for node in self.nodes():
            for broker_id in self.brokers:
                node.peers.heal(broker_id)
            node.controller.stand_aside(False)

    async def _stop_brokers(self) -> None:
        for hosted in self.brokers.values():
            hosted.starting.cancel()
        if self.plan.throwaway and self._identity.metadata == "sqlite":
            return  # nobody is left to hand anything to, and nothing will be read again
        self.heal()
        # The controller goes last, so that the others have someone to hand their leaderships to.
        controller_id = self.best_informed().metadata.image.controller_id if self.nodes() else None
        async with trio.open_nursery() as stopping:
            for broker_id, hosted in self.brokers.items():
                if broker_id != controller_id:
                    stopping.start_soon(hosted.broker.stop)
        if controller_id in self.brokers:
            await self.brokers[controller_id].broker.stop()

    async def _prepare(self) -> None:
        """All that can be refused comes before the first write to the folder."""
        settings = Settings(self.plan.config)
        self.buffers = Buffers.of(settings)
        opened = open_data_folder(self.env.disk, self.plan.path, recovers=self.plan.recovers_metadata)
        self._folder = self._resources.enter_context(opened)
        broker_ids = _broker_ids(self._folder, settings, self.plan.brokers)
        self._first_id = broker_ids[0]
        if strangers := [broker_id for broker_id in self.plan.broker_config if broker_id not in broker_ids]:
            raise HostError(f"there are settings for broker {strangers[0]}, but the ids are {broker_ids}")
        configs = {broker_id: self.plan.broker_config.get(broker_id, {}) for broker_id in broker_ids}
        bindings = {broker_id: self._bind(broker_id, config) for broker_id, config in configs.items()}
        has_run = bool(self._folder.broker_ids())
        await self._open_store(settings, broker_ids, {each.spec.protocol for own in bindings.values() for each in own})
        if has_run or settings["zookeeper.connect"]:  # a new folder may join a secured cluster
            wanted = {broker_id: Settings({**self.plan.config, **own}) for broker_id, own in configs.items()}
            await refuse_downgrade(self.env.disk, self.plan.path, self.store, wanted)
        if self.plan.security is not None:
            self._make_kit(self.plan.security, list(bindings.values()))
        for broker_id, config in configs.items():
            self._place(broker_id, bindings[broker_id], config)

    def _make_kit(self, wanted: SecurityPreset, bindings: list[list[Binding]]) -> None:
        from odradek.broker.security.credentials_for_tests import TestCredentials

        listeners = [binding.spec for own in bindings for binding in own]
        self.kit = TestCredentials(self.plan.path / "security", wanted, listeners, self.env.disk)
        self.plan = replace(self.plan, config={**self.kit.broker_settings(), **self.plan.config})
        first = [binding for own in bindings for binding in own if binding.is_bootstrap]
        addresses = ",".join(binding.local_address for binding in first)
        self.kit.write_client_files(Settings(self.plan.config), first[0].spec, addresses)

    async def _open_store(self, settings: Settings, broker_ids: list[int], protocols: set[str]) -> None:
        opener = StoreOpener(self.env, self._folder, self.saved, self._resources, recovers=self.plan.recovers_metadata)
        known_id = opener.cluster_id()
        cluster_id = known_id or uuid_text(random_uuid(self.env.random))
        identity = Identity(FORMAT, cluster_id=cluster_id, broker_ids=broker_ids, metadata="sqlite")
        if settings["zookeeper.connect"]:
            self._store = await opener.open_zookeeper(identity, known_id is None, settings, protocols)
        elif self._store or self.plan.throwaway:
            self._store = await opener.open_in_memory(identity, self._store)
        else:
            self._store = await opener.open_sqlite(identity)

    @property
    def _identity(self) -> Identity:
        assert self._folder.identity is not None
        return self._folder.identity

    def _bind(self, broker_id: int, own: Mapping[str, str]) -> list[Binding]:
        settings = Settings({**self.plan.config, **own})
        offset, port = (0, None) if "listeners" in own else (broker_id - self._first_id, self.plan.port)
        bindings = bind_listeners(self.env.network, settings, offset=offset, port=port)
        for binding in bindings:
            self._resources.callback(binding.bound.listener.close)
            if not offset:
                warn_if_open_to_all(settings, binding.spec)
        return bindings

    def _place(self, broker_id: int, bindings: list[Binding], own: Mapping[str, str]) -> None:
        """Its settings come to say what is really so, since DescribeConfigs reports them."""
        assert self._store is not None
        path = self._folder.broker_path(broker_id)
        config = {**self.plan.config, **own, "broker.id": str(broker_id), "node.id": str(broker_id)}
        config["log.dirs"] = str(path)
        config["listeners"] = ",".join(
            f"{spec.name}://{address_text(spec.host, bound.listener.port)}" for spec, bound, _ in bindings
        )
        if "advertised.listeners" in config:
            told = [binding.bound.endpoint for binding in bindings]
            config["advertised.listeners"] = ",".join(f"{e.listener}://{address_text(e.host, e.port)}" for e in told)
        if "inter.broker.listener.name" in config:
            config["inter.broker.listener.name"] = config["inter.broker.listener.name"].upper()
        listeners = [binding.bound for binding in bindings]
        broker = Broker(
            broker_id,
            self.cluster_id,
            self.env,
            Settings(config),
            path,
            self._store,
            listeners,
            self.tap,
            self.traffic,
            self.lookout,
            self.buffers,
        )
        self.brokers[broker_id] = HostedBroker(broker, bindings)


def _broker_ids(folder: DataFolder, settings: Settings, count: int | None) -> list[int]:
    known = folder.broker_ids()
    first = known[0] if known else settings["broker.id"]
    if settings.is_set("broker.id") and settings["broker.id"] != first:
        raise FolderRefused(
            f"the data folder {folder.path} belongs to broker {first}, and broker.id is {settings['broker.id']}"
        )
    count = max(len(known), 1) if count is None else count
    _check_count(count)
    if count < len(known):
        raise FolderRefused(f"the data folder {folder.path} holds {len(known)} brokers, and cannot run with {count}")
    return list(range(first, first + count))


def _check_count(count: int) -> None:
    if not 1 <= count <= MAX_BROKERS:
        raise HostError(f"one process runs 1 to {MAX_BROKERS} brokers, not {count}")


_EXPLAINED = (HostError, BadSetting, PortRefused, FolderRefused, LogDirUnusable, StoreError)


@contextmanager
def one_line() -> Iterator[None]:
    """Failures that come with an explanation leave as one HostError, however many nurseries have wrapped them."""
    try:
        yield
    except Exception as error:
        explained, bugs = ExceptionGroup("", [error]).split(_EXPLAINED)
        if bugs or not explained:
            raise
        first: Exception = explained
        while isinstance(first, ExceptionGroup):
            first = first.exceptions[0]
        raise HostError(str(first)) from None
