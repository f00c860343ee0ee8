"""Builds the parts of one running broker and connects them. No part knows this class."""

import logging
from collections.abc import Sequence

import trio

from odradek.broker.controller.election import ControllerElection
from odradek.broker.coordination.group_coordinator import GroupCoordinator
from odradek.broker.coordination.share_coordinator import ShareCoordinator
from odradek.broker.coordination.transaction_coordinator import TransactionCoordinator
from odradek.broker.metadata.cache import MetadataCache
from odradek.broker.metadata.checkpoint import CheckpointWriter
from odradek.broker.metadata.context import BrokerContext
from odradek.broker.metadata.controller_client import ControllerClient
from odradek.broker.metadata.peers import Peers
from odradek.broker.metadata.store import Store
from odradek.broker.network.buffers import Buffers
from odradek.broker.network.environment import Environment
from odradek.broker.replication.replica_manager import ReplicaManager
from odradek.broker.requests.dispatch import serve_own
from odradek.broker.requests.hooks import Hooks
from odradek.broker.requests.quotas.table import Quotas
from odradek.broker.requests.services import Services
from odradek.broker.requests.telemetry.manager import ClientMetricsManager
from odradek.broker.security.authorizer import Authorizer
from odradek.broker.security.delegation_tokens import DelegationTokens
from odradek.broker.server.socket_server import SocketServer
from odradek.broker.settings.values import Settings
from odradek.broker.sharing.manager import SharePartitionManager
from odradek.coordinator.controller.image import Endpoint
from odradek.storage.log_dir import LogDir


class Node:
    """The parts of a broker from its start to its stop. A restart makes new ones, so only the disk survives."""

    def __init__(
        self,
        *,
        broker_id: int,
        cluster_id: str,
        env: Environment,
        settings: Settings,
        endpoints: Sequence[Endpoint],
        log_dir: LogDir,
        store: Store,
        tasks: trio.Nursery,
        log: logging.Logger,
        buffers: Buffers,
        hooks: Hooks,
    ) -> None:
        self.id = broker_id
        self.env = env
        self.settings = settings
        self.log = log
        self.log_dir = log_dir
        self.store = store
        self.tasks = tasks
        self.ready = trio.Event()
        self.metadata = MetadataCache(store)
        broker = self.context = BrokerContext(broker_id, cluster_id, endpoints, settings, self.metadata, env, log)

        self.authorizer = None
        if settings["authorizer.class.name"]:
            self.authorizer = Authorizer(settings, self.metadata.image, log)
            self.metadata.subscribe(self.authorizer.follow)
        tokens = DelegationTokens(settings, self.metadata.image, env.clock)
        self.metadata.subscribe(tokens.follow)
        client_metrics = ClientMetricsManager(self.metadata.image, self._has_left)
        self.metadata.subscribe(client_metrics.follow)
        # The two lambdas and `_has_left` are the places where a lower layer calls a higher one.
        self.peers = Peers(broker, lambda request, version: serve_own(self.services, request, version))
        self.metadata.subscribe(self.peers.follow)
        self.controller = ControllerClient(
            broker,
            self.peers,
            store,
            clean_shutdown_epoch=log_dir.clean_shutdown_epoch,
            is_controller=lambda: self.election.is_controller,
        )
        self.election: ControllerElection = ControllerElection(broker, store, self.peers, self.controller)
        self.metadata_checkpoint = CheckpointWriter(broker, log_dir.volume)
        self.replicas = ReplicaManager(
            broker, log_dir, self.controller, self.peers, ready=self.ready, has_left=self._has_left
        )
        self.share_state = ShareCoordinator(broker, self.replicas, self.controller, self.peers)
        self.groups = GroupCoordinator(broker, self.replicas, self.share_state.persister)
        self.transactions = TransactionCoordinator(
            broker, self.replicas, self.controller, self.peers, self.groups, self._has_left
        )
        self.coordinators = (self.groups, self.transactions, self.share_state)  # one for each row of `COORDINATORS`
        self.share_partitions = SharePartitionManager(
            broker, self.replicas, self.share_state.persister, self.controller, self.peers
        )
        self.services: Services = Services(
            broker=broker,
            authorizer=self.authorizer,
            tokens=tokens,
            quotas=Quotas(broker),
            client_metrics=client_metrics,
            controller=self.controller,
            election=self.election,
            replicas=self.replicas,
            log_dir=log_dir,
            groups=self.groups,
            transactions=self.transactions,
            share_state=self.share_state,
            share_partitions=self.share_partitions,
            ready=self.ready,
            hooks=hooks,
            tasks=tasks,
        )
        self.server: SocketServer = SocketServer(self.services, buffers, tasks)

    def _has_left(self, connection_id: int) -> bool:
        return self.server.has_left(connection_id)
