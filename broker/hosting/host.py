"""The brokers of one process: one data folder, one metadata store, and a port and a log folder for each."""

from collections.abc import Mapping
from contextlib import AsyncExitStack, nullcontext
from typing import TYPE_CHECKING

import msgspec
import trio
from msgspec.structs import replace

from odradek.broker.hosting.broker import Broker
from odradek.broker.hosting.data_folder import Identity, open_data_folder
from odradek.broker.hosting.errors import HostError, as_host_error
from odradek.broker.hosting.node import Node
from odradek.broker.hosting.options import HostOptions, check_broker_count, choose_broker_ids, effective_settings
from odradek.broker.hosting.ports import Binding, bind_listeners
from odradek.broker.hosting.preferred_leaders import restore_preferred_leaders
from odradek.broker.hosting.secured_folder import DowngradeCheck, record_protections
from odradek.broker.hosting.startup_barrier import StartupBarrier
from odradek.broker.hosting.store_opening import AroundStore, StoreOpener, zookeeper_is_optional
from odradek.broker.metadata.store import Store
from odradek.broker.network.buffers import Buffers
from odradek.broker.network.environment import Environment
from odradek.broker.requests.hooks import Hooks
from odradek.broker.security.setup import warn_if_open_to_all
from odradek.broker.settings.security_preset import SecurityPreset
from odradek.broker.settings.values import Settings

if TYPE_CHECKING:
    from odradek.broker.security.credentials_for_tests import TestCredentials

_SETTLE_TIMEOUT_S = 10


class HostedBroker(msgspec.Struct, eq=False):
    broker: Broker
    bindings: list[Binding]
    lock: trio.Lock = msgspec.field(default_factory=trio.Lock)  # one start or stop at a time
    starting: trio.CancelScope = msgspec.field(default_factory=trio.CancelScope)

    @property
    def address(self) -> str:
        return next(binding.local_address for binding in self.bindings if binding.is_bootstrap)

    @property
    def node(self) -> Node | None:
        """The running broker, or None unless it serves clients."""
        node = self.broker.node
        return node if node and node.ready.is_set() else None


class Host:
    """Runs the brokers. `await nursery.start(host.run)` returns once every one answers, or raises HostError."""

    def __init__(
        self,
        env: Environment,
        options: HostOptions,
        store: Store | None = None,
        *,
        hooks: Hooks | None = None,
        around_store: AroundStore = nullcontext,
    ) -> None:
        """`store` takes the place of metadata.sqlite, for a disk that SQLite cannot open."""
        self.env = env
        self.options = options
        self.brokers: dict[int, HostedBroker] = {}
        self.credentials: TestCredentials | None = None
        self._hooks = hooks
        self._around_store = around_store
        self._store = store
        self._stopping = trio.Event()
        self._disks_failed = trio.Event()
        self._disk_failure = ""
        self._ended = trio.Event()

    async def run(self, task_status: trio.TaskStatus[None] = trio.TASK_STATUS_IGNORED) -> None:
        """Serve until `stop`. Being cancelled is a crash of every broker."""
        try:
            with as_host_error():
                async with AsyncExitStack() as self._resources:
                    await self._prepare()
                    async with trio.open_nursery() as self._tasks:
                        await self.start_together(list(self.brokers))
                        if not self.options.throwaway:
                            running = [hosted.broker.settings for hosted in self.brokers.values()]
                            record_protections(self.env.disk, self.options.path, running)
                        task_status.started()
                        await self._stopping.wait()
                        await self._stop_brokers()
                        self._tasks.cancel_scope.cancel()
        finally:
            self._ended.set()

    async def run_without_brokers(self, task_status: trio.TaskStatus[None] = trio.TASK_STATUS_IGNORED) -> None:
        """Run only `tasks`, until `stop`. It touches no folder and no port."""
        try:
            async with trio.open_nursery() as self._tasks:
                task_status.started()
                await self._stopping.wait()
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
        """A nursery whose tasks are cancelled once the brokers have stopped, before the folder is unlocked."""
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
        """Start one more broker, with these settings of its own, and return its id."""
        broker_id = max(self.brokers) + 1
        with as_host_error():
            check_broker_count(len(self.brokers) + 1)
            self._create_broker(broker_id, self._bind(broker_id, config), config)
            self._folder.record(replace(self._identity, broker_ids=list(self.brokers)))
        await self.start_broker(broker_id)
        return broker_id

    async def start_together(self, broker_ids: list[int]) -> None:
        """Start these brokers, which open to clients at the same moment."""
        async with trio.open_nursery() as starting:
            barrier = StartupBarrier(broker_ids)
            for broker_id in broker_ids:
                starting.start_soon(self.start_broker, broker_id, barrier)
        if len(broker_ids) > 1:
            if not self.best_informed().settings["strict"]:
                await restore_preferred_leaders(self.best_informed())
            await self.settle()

    async def start_broker(self, broker_id: int, barrier: StartupBarrier | None = None) -> None:
        """Start a broker, unless it runs."""
        hosted = self.hosted(broker_id)
        async with hosted.lock:
            if self._stopping.is_set():
                raise HostError("the cluster is stopping")
            if hosted.broker.node is None:
                with as_host_error(), trio.CancelScope() as hosted.starting:
                    await self._tasks.start(hosted.broker.run, barrier, name=f"broker {broker_id}")
                if hosted.node is None:
                    raise HostError(f"broker {broker_id} was killed while it started")
                hosted.node.tasks.start_soon(self._watch_disk, hosted.node)
        await self.settle()

    async def raise_when_every_disk_has_failed(self) -> None:
        """Raise HostError once no broker has a disk left, since a supervisor restarts only one that has ended."""
        await self._disks_failed.wait()
        raise HostError(f"the data folder {self.options.path} has failed: {self._disk_failure}")

    async def _watch_disk(self, node: Node) -> None:
        self._disk_failure = await node.replicas.log_dir_failures.failure()
        if sum(each.replicas.log_dir_failures.has_failed for each in self.nodes()) == len(self.brokers):
            self._disks_failed.set()

    async def _stop_brokers(self) -> None:
        for hosted in self.brokers.values():
            hosted.starting.cancel()
        if self.options.throwaway and self._identity.metadata == "sqlite":
            return  # nobody is left to hand anything to, and nothing will be read again
        # The controller goes last, so that the others have someone to hand their leaderships to.
        controller_id = self.best_informed().metadata.image.controller_id if self.nodes() else None
        async with trio.open_nursery() as stopping:
            for broker_id, hosted in self.brokers.items():
                if broker_id != controller_id:
                    stopping.start_soon(hosted.broker.stop)
        if controller_id in self.brokers:
            await self.brokers[controller_id].broker.stop()

    async def _prepare(self) -> None:
        """Lock the folder, bind the ports, open the metadata and create the brokers.

        All that can be refused comes before the folder is changed.
        """
        options, disk = self.options, self.env.disk
        self.buffers = Buffers.of(Settings(options.config))
        if options.security is not None:
            from odradek.broker.security.credentials_for_tests import check_preset

            check_preset(options.security)
        opened = open_data_folder(disk, options.path, recovers=options.recovers_metadata)
        self._folder = self._resources.enter_context(opened)
        with zookeeper_is_optional(self._folder):
            broker_ids = await choose_broker_ids(options, self._folder)
        self._first_id = broker_ids[0]
        configs = {broker_id: options.broker_config.get(broker_id, {}) for broker_id in broker_ids}
        bindings = {broker_id: self._bind(broker_id, own) for broker_id, own in configs.items()}
        wanted = {broker_id: Settings({**options.config, **own}) for broker_id, own in configs.items()}
        downgrade = DowngradeCheck(disk, options.path, wanted)
        downgrade.check_folder()

        opener = StoreOpener(self.env, options, self._folder, self._resources, self._around_store, downgrade)
        protocols = {binding.spec.protocol for own in bindings.values() for binding in own}
        self._store, identity = await opener.open(broker_ids, protocols, self._store)
        if options.security is not None:
            self._make_credentials(options.security, [binding for own in bindings.values() for binding in own])
        downgrade.accept()
        self._folder.record(identity)
        for broker_id, own in configs.items():
            self._create_broker(broker_id, bindings[broker_id], own)

    def _make_credentials(self, preset: SecurityPreset, bindings: list[Binding]) -> None:
        from odradek.broker.security.credentials_for_tests import TestCredentials

        listeners = [binding.spec for binding in bindings]
        self.credentials = TestCredentials(self.options.path / "security", preset, listeners, self.env.disk)
        self.options = replace(self.options, config={**self.credentials.broker_settings(), **self.options.config})
        first = [binding for binding in bindings if binding.is_bootstrap]
        addresses = ",".join(binding.local_address for binding in first)
        self.credentials.write_client_files(Settings(self.options.config), first[0].spec, addresses)

    @property
    def _identity(self) -> Identity:
        assert self._folder.identity is not None
        return self._folder.identity

    def _bind(self, broker_id: int, own: Mapping[str, str]) -> list[Binding]:
        settings = Settings({**self.options.config, **own})
        offset, port = (0, None) if "listeners" in own else (broker_id - self._first_id, self.options.port)
        bindings = bind_listeners(self.env.network, settings, offset=offset, port=port)
        for binding in bindings:
            self._resources.callback(binding.bound.listener.close)
            if not offset:
                warn_if_open_to_all(settings, binding.spec)
        return bindings

    def _create_broker(self, broker_id: int, bindings: list[Binding], own: Mapping[str, str]) -> None:
        path = self._folder.broker_path(broker_id)
        settings = effective_settings({**self.options.config, **own}, broker_id, path, bindings)
        listeners = [binding.bound for binding in bindings]
        broker = Broker(
            broker_id,
            self.cluster_id,
            self.env,
            settings,
            path,
            self.store,
            listeners,
            self.buffers,
            self._hooks,
        )
        self.brokers[broker_id] = HostedBroker(broker, bindings)
