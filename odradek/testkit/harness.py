"""A host together with all that tests add to it. Commands are performed on this."""

from collections.abc import Awaitable, Callable, Mapping
from functools import cached_property, partial
from typing import TYPE_CHECKING

from odradek.broker.hosting.errors import HostError
from odradek.broker.hosting.host import Host
from odradek.broker.hosting.options import HostOptions
from odradek.broker.metadata.store import Store
from odradek.broker.network.environment import Environment
from odradek.broker.requests.hooks import Hooks
from odradek.broker.requests.metrics import RequestMetrics
from odradek.commands.registry_apis import SCHEMAS_TOPIC
from odradek.storage.log_dir import LogDir
from odradek.testkit.notifier import Notifier
from odradek.testkit.restoring import restoring
from odradek.testkit.saved_state import SavedState

if TYPE_CHECKING:
    from odradek.commands.faults import AddFault
    from odradek.registry.api.call import Call
    from odradek.testkit.faults.injector import FaultInjector
    from odradek.testkit.findings.connections import ConnectionObserver
    from odradek.testkit.journal.journal import Journal
    from odradek.testkit.schemas.hosted import HostedRegistry
    from odradek.testkit.services.supervisor import Services
    from odradek.testkit.telemetry.pushes import KeptPushes


class Harness:
    """Start with `await nursery.start(harness.host.run)`. Its parts outlive the restart of a broker."""

    def __init__(self, env: Environment, options: HostOptions, store: Store | None = None) -> None:
        self.hooks = Hooks(telemetry_exporter=lambda push: self.client_metrics.add(push))
        self.notifier = Notifier(self.hooks)
        self.request_metrics = RequestMetrics()
        self.connections: ConnectionObserver | None = None
        """None unless clients are checked for findings."""
        self.registry: HostedRegistry | None = None
        """The schema registry, once it has been used."""
        self.registry_environment: dict[str, str] = {}
        """The variables by which a program finds the registry, once its port is open."""
        self.program_environment: dict[str, str] = {}
        """The variables by which a service finds brokers that are not this host's."""
        self.registry_hooks: list[Callable[[Call], Awaitable[AddFault | None]]] = []
        """Each is asked for a fault to apply to one request to the registry."""
        self.saved = SavedState(env.disk, options.path)
        self.stopped_log_dirs: dict[int, LogDir | None] = {}
        """By broker id, as each was when its broker went down: it knows what had been synced."""
        self.host = Host(env, options, store, hooks=self.hooks, around_store=partial(restoring, self.saved))

    # A plain `serve` uses none of these, and starts sooner without their modules.

    @cached_property
    def journal(self) -> "Journal":
        from odradek.testkit.journal.journal import Journal

        return Journal()

    @cached_property
    def client_metrics(self) -> "KeptPushes":
        from odradek.testkit.telemetry.pushes import KeptPushes

        return KeptPushes()

    @cached_property
    def injector(self) -> "FaultInjector":
        from odradek.testkit.faults.injector import FaultInjector

        return FaultInjector(self.hooks, self.journal, self.notifier)

    @cached_property
    def services(self) -> "Services":
        from odradek.testkit.services.supervisor import Services

        return Services(self.host, self.hooks, self.journal, self.notifier)

    @property
    def has_schemas(self) -> bool:
        """Whether the registry's topic exists. Asking loads nothing of the registry."""
        return any(SCHEMAS_TOPIC in node.metadata.image.topics for node in self.host.nodes())

    async def stop(self) -> None:
        """Stop all services and then all brokers in good order, for which the brokers must reach one another."""
        self.heal()
        if "services" in vars(self):
            await self.services.stop()
        await self.host.stop()

    async def add_broker(self, config: Mapping[str, str]) -> int:
        self._require_finished_restore()
        return await self.host.add_broker(config)

    async def start_broker(self, broker_id: int) -> None:
        """Start a broker, unless it runs. Its cuts are healed first, or it could not join its cluster."""
        self._require_finished_restore()
        if self.host.hosted(broker_id).node is None:
            for node in self.host.nodes():
                node.peers.heal(broker_id)
            self.stopped_log_dirs.pop(broker_id, None)
        await self.host.start_broker(broker_id)

    async def stop_broker(self, broker_id: int) -> None:
        hosted = self.host.hosted(broker_id)
        async with hosted.lock:
            self._keep_log_dir(broker_id)
            await hosted.broker.stop()
        await self.host.settle()

    async def kill_broker(self, broker_id: int) -> None:
        """Kill a broker without taking its lock, so that this also ends a start or a stop that hangs."""
        hosted = self.host.hosted(broker_id)
        self._keep_log_dir(broker_id)
        hosted.starting.cancel()
        await hosted.broker.kill()

    def heal(self) -> None:
        """Let all brokers reach one another, and be the controller, again."""
        for node in self.host.nodes():
            for broker_id in self.host.brokers:
                node.peers.heal(broker_id)
            node.election.stand_aside(False)

    def _keep_log_dir(self, broker_id: int) -> None:
        """A broker that is still starting has not opened all its logs, so nothing is known of them."""
        hosted = self.host.hosted(broker_id)
        if hosted.broker.node is not None:
            self.stopped_log_dirs[broker_id] = hosted.node.log_dir if hosted.node else None

    def _require_finished_restore(self) -> None:
        if self.saved.pending_restore.value:
            raise HostError("a restore or reset is unfinished: repeat it, or start the cluster again")
