"""The parts of one running broker. Each part finds the others here."""

import logging
from collections.abc import Sequence

import trio

from odradek.broker.coordination.groups import Groups
from odradek.broker.coordination.transactions import Transactions
from odradek.broker.environment import Environment
from odradek.broker.lookout import Lookout
from odradek.broker.metadata.checkpoint import CheckpointWriter
from odradek.broker.metadata.link import ControllerLink
from odradek.broker.metadata.store import Store
from odradek.broker.metadata.view import View
from odradek.broker.metrics.traffic import Traffic
from odradek.broker.network.buffers import Buffers
from odradek.broker.network.server import Server
from odradek.broker.peers import Peers
from odradek.broker.quotas.table import Quotas
from odradek.broker.replication.replicas import Replicas
from odradek.broker.security.authorizer import Authorizer
from odradek.broker.security.setup import Security
from odradek.broker.settings.listeners import inter_broker_listener_name
from odradek.broker.settings.values import Settings, TopicSettings
from odradek.broker.tap import Tap
from odradek.coordinator.controller.image import BROKER_RESOURCE, TOPIC_RESOURCE, Delta, Endpoint
from odradek.storage.folder import LogFolder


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
        folder: LogFolder,
        store: Store,
        tasks: trio.Nursery,
        log: logging.Logger,
        tap: Tap,
        traffic: Traffic,
        lookout: Lookout,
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

        self.view = View(self)
        self.view.subscribe(self._follow_settings)  # first, so that the other parts read fresh values
        self.authorizer = Authorizer(self) if settings["authorizer.class.name"] else None
        self.security = Security(self)
        self.quotas = Quotas(self)
        self.server = Server(self)
        self.peers = Peers(self)
        self.controller = ControllerLink(self)
        self.metadata_checkpoint = CheckpointWriter(self)
        self.replicas = Replicas(self)
        self.groups = Groups(self)
        self.transactions = Transactions(self)

    def topic_settings(self, topic: str) -> TopicSettings:
        """The same object until a setting changes."""
        overrides = self.view.image.topic_overrides(topic)
        if not overrides:
            topic = ""  # all such topics share one entry
        if topic not in self._topic_settings:
            self._topic_settings[topic] = self.settings.for_topic(overrides)
        return self._topic_settings[topic]

    def _follow_settings(self, delta: Delta) -> None:
        configs = self.view.image.configs
        cluster_wide, own = (BROKER_RESOURCE, ""), (BROKER_RESOURCE, str(self.id))
        for resource in delta.configs:
            if resource in (cluster_wide, own):
                self.settings.set_dynamic(configs.get(cluster_wide, {}), configs.get(own, {}))
                self._topic_settings.clear()
            elif resource[0] == TOPIC_RESOURCE:
                self._topic_settings.pop(resource[1], None)
