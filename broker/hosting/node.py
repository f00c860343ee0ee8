"""The parts of one running broker. Each part finds the others here."""

import logging
from collections.abc import Sequence

import trio

from odradek.broker.coordination.group_coordinator import GroupCoordinator
from odradek.broker.coordination.transaction_coordinator import TransactionCoordinator
from odradek.broker.metadata.cache import MetadataCache
from odradek.broker.metadata.checkpoint import CheckpointWriter
from odradek.broker.metadata.controller_client import ControllerClient
from odradek.broker.metadata.peers import Peers
from odradek.broker.metadata.store import Store
from odradek.broker.network.buffers import Buffers
from odradek.broker.network.environment import Environment
from odradek.broker.replication.replica_manager import ReplicaManager
from odradek.broker.requests.metrics import RequestMetrics
from odradek.broker.requests.quotas.table import Quotas
from odradek.broker.security.authorizer import Authorizer
from odradek.broker.security.setup import Security
from odradek.broker.server.socket_server import SocketServer
from odradek.broker.settings.listeners import inter_broker_listener_name
from odradek.broker.settings.values import Settings, TopicSettings
from odradek.coordinator.controller.image import BROKER_RESOURCE, TOPIC_RESOURCE, Endpoint, MetadataDelta
from odradek.storage.log_dir import LogDir
from odradek.testkit.faults.injector import FaultInjector
from odradek.testkit.findings.connections import CheckedConnections


class Node:
    """Lives from a broker's start to its stop. A restart makes a new one, so nothing survives but the disk."""

    def __init__(
        self,
        *,
        broker_id: int,
        cluster_id: str,
        env: Environment,
        settings: Settings,
        endpoints: Sequence[Endpoint],
        folder: LogDir,
        store: Store,
        tasks: trio.Nursery,
        log: logging.Logger,
        tap: FaultInjector,
        traffic: RequestMetrics,
        lookout: CheckedConnections,
        buffers: Buffers,
    ) -> None:
        self.id = broker_id
        self.cluster_id = cluster_id
        self.env = env
        self.settings = settings
        self.endpoints = tuple(endpoints)
        names = [endpoint.listener for endpoint in endpoints]
        by_default = "PLAINTEXT" if "PLAINTEXT" in names else names[0]
        self.inter_broker_listener = inter_broker_listener_name(settings) or by_default
        self.folder = folder
        self.store = store
        self.tasks = tasks
        self.log = log
        self.tap = tap
        self.traffic = traffic
        self.lookout = lookout
        self.buffers = buffers
        self.ready = trio.Event()
        """Clients' requests wait for this, so that none sees a cluster without this broker in it."""
        self._topic_settings: dict[str, TopicSettings] = {}

        self.metadata = MetadataCache(self)
        self.metadata.subscribe(self._follow_settings)  # first, so that the other parts read fresh values
        self.authorizer = Authorizer(self) if settings["authorizer.class.name"] else None
        self.security = Security(self)
        self.quotas = Quotas(self)
        self.server = SocketServer(self)
        self.peers = Peers(self)
        self.controller = ControllerClient(self)
        self.metadata_checkpoint = CheckpointWriter(self)
        self.replicas = ReplicaManager(self)
        self.groups = GroupCoordinator(self)
        self.transactions = TransactionCoordinator(self)

    def topic_settings(self, topic: str) -> TopicSettings:
        """The same object until a setting changes."""
        overrides = self.metadata.image.topic_overrides(topic)
        if not overrides:
            topic = ""  # all such topics share one entry
        if topic not in self._topic_settings:
            self._topic_settings[topic] = self.settings.for_topic(overrides)
        return self._topic_settings[topic]

    def _follow_settings(self, delta: MetadataDelta) -> None:
        configs = self.metadata.image.configs
        cluster_wide, own = (BROKER_RESOURCE, ""), (BROKER_RESOURCE, str(self.id))
        for resource in delta.configs:
            if resource in (cluster_wide, own):
                self.settings.set_dynamic(configs.get(cluster_wide, {}), configs.get(own, {}))
                self._topic_settings.clear()
            elif resource[0] == TOPIC_RESOURCE:
                self._topic_settings.pop(resource[1], None)
