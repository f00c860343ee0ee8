"""The parts of a broker that handlers delegate to. Kafka passes the same to the constructor of `KafkaApis`."""

import msgspec
import trio

from odradek.broker.controller.election import ControllerElection
from odradek.broker.coordination.group_coordinator import GroupCoordinator
from odradek.broker.coordination.share_coordinator import ShareCoordinator
from odradek.broker.coordination.transaction_coordinator import TransactionCoordinator
from odradek.broker.metadata.context import BrokerContext
from odradek.broker.metadata.controller_client import ControllerClient
from odradek.broker.replication.replica_manager import ReplicaManager
from odradek.broker.requests.hooks import Hooks
from odradek.broker.requests.quotas.table import Quotas
from odradek.broker.requests.telemetry.manager import ClientMetricsManager
from odradek.broker.security.authorizer import Authorizer
from odradek.broker.security.delegation_tokens import DelegationTokens
from odradek.broker.sharing.manager import SharePartitionManager
from odradek.storage.log_dir import LogDir


class Services(msgspec.Struct, kw_only=True):
    broker: BrokerContext
    authorizer: Authorizer | None
    tokens: DelegationTokens
    quotas: Quotas
    client_metrics: ClientMetricsManager
    controller: ControllerClient
    election: ControllerElection
    replicas: ReplicaManager
    log_dir: LogDir
    groups: GroupCoordinator
    transactions: TransactionCoordinator
    share_state: ShareCoordinator
    share_partitions: SharePartitionManager
    ready: trio.Event
    """Clients' requests wait for this, so that none sees a cluster without this broker in it."""
    hooks: Hooks
    tasks: trio.Nursery
    """For work that outlasts its request. It ends with the broker."""
    one_large_message: trio.Lock = msgspec.field(default_factory=trio.Lock)
    """Held while a thread works on one. More threads would only take turns from the event loop."""
