"""A Kafka cluster for a test or a script: a thin handle on brokers that run in a child process."""

import logging
import os
import shutil
import warnings
from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import Literal, Self

from odradek.broker.settings.security_preset import SecurityPreset
from odradek.broker.settings.setting import as_text
from odradek.cluster.broker_handle import BrokerHandle
from odradek.cluster.child_process import shared_child
from odradek.cluster.controls.base import Duration, seconds
from odradek.cluster.controls.client_metrics import ClientMetricControls
from odradek.cluster.controls.faults import FaultControls
from odradek.cluster.controls.findings import FindingControls
from odradek.cluster.controls.groups import GroupControls
from odradek.cluster.controls.journal import JournalControls
from odradek.cluster.controls.records import RecordControls
from odradek.cluster.controls.schemas import SchemaControls
from odradek.cluster.controls.services import ServiceControls
from odradek.cluster.controls.state import SeedSource, StateControls, load_seed
from odradek.cluster.errors import ClusterError
from odradek.cluster.operation import Channel, Steps, operation
from odradek.cluster.running_server import RunningServer
from odradek.commands.cluster import (
    AddBroker,
    ClusterDescription,
    CreateTopic,
    CutOff,
    DescribeCluster,
    DescribePartition,
    FindCoordinator,
    GetClientConfig,
    Heal,
    MoveCoordinator,
    MoveLeader,
    PartitionDescription,
    WaitForIsr,
)
from odradek.commands.findings import SEVERITIES, Severity, kinds_named
from odradek.commands.pipe import ServeHttp, StartCluster, StopCluster, SuperviseServices

Config = Mapping[str, object]


class Cluster(
    RecordControls,
    GroupControls,
    FaultControls,
    JournalControls,
    ClientMetricControls,
    FindingControls,
    ServiceControls,
    SchemaControls,
    StateControls,
):
    """Real brokers on loopback, from `start` to `stop` or for the length of a `with` or `async with` block.

    Every method that talks to the cluster also has an awaitable form: `await cluster.create_topic.aio("orders")`.
    """

    def __init__(
        self,
        brokers: int | None = None,
        config: Config | None = None,
        *,
        topics: Iterable[str] | Mapping[str, int | Mapping[str, object]] | None = None,
        seed: SeedSource | None = None,
        broker_config: Mapping[int, Config] | None = None,
        data_dir: str | os.PathLike[str] | None = None,
        port: int | None = None,
        security: Literal["SASL_SSL", "SASL_PLAINTEXT", "SSL"] | None = None,
        users: Mapping[str, str | None] | None = None,
        strict: bool = False,
        fail_on_findings: Severity | None = None,
        ignore_findings: str | Iterable[str] = (),
    ) -> None:
        """
        `brokers`: how many. By default one, or as many as `data_dir` holds.
        `config`: Kafka's broker settings. `broker_config` adds some for single brokers by id, such as `broker.rack`.
        `topics`: names, or a mapping from each name to its number of partitions or to what a seed says of a topic.
        `seed`: a YAML, JSON or TOML file of topics, records and offsets, or the same structure as a mapping.
        `data_dir`: a folder that lasts. Without one, data goes to a temporary folder and is never synced.
        `port`: the first broker's, the others taking the next ones. By default free ports, unless `listeners` is set.
        `security`: a protocol to demand of clients, with a throwaway CA and users. See `client_config`.
        `users`: passwords by name, None for a random one. By default alice and bob. There is always an admin.
        `strict`: make clients wait and retry wherever Kafka does, such as for a topic that is being created.
        `fail_on_findings`: "note", "warning" or "error". The `with` block then ends with `assert_no_findings`.
        `ignore_findings`: the kinds that `fail_on_findings` does not fail on, such as "duplicate-write".
        """
        if fail_on_findings not in (None, *SEVERITIES):
            raise ValueError(f"fail_on_findings is {fail_on_findings!r}: expected one of {', '.join(SEVERITIES)}")
        self._fail_on_findings, self._ignored_findings = fail_on_findings, kinds_named(ignore_findings)
        if users is not None and security is None:
            raise TypeError('users need security, such as security="SASL_SSL"')
        if topics is not None and not isinstance(topics, Mapping):
            topics = [topics] if isinstance(topics, str) else list(topics)
        self._start = StartCluster(
            seeds=[load_seed(source) for source in (topics and {"topics": topics}, seed) if source],
            brokers=brokers,
            config=_texts(config) | ({"strict": "true"} if strict else {}),
            broker_config={broker_id: _texts(own) for broker_id, own in (broker_config or {}).items()},
            data_dir=None if data_dir is None else str(Path(data_dir).absolute()),
            port=port,
            log_level=logging.getLogger("odradek").getEffectiveLevel(),
            security=None if security is None else SecurityPreset(protocol=security, users=dict(users or {})),
        )
        self._description: ClusterDescription | None = None
        self._http_url: str | None = None
        self._start_warnings: list[str] = []
        self._server: RunningServer | None = None
        self._own_supervisor: Channel | None = None

    @classmethod
    def attach(cls, url: str | None = None, *, token: str | None = None) -> Self:
        """Return a handle on an `odradek serve` that runs already, by its HTTP address. `stop` leaves it running.

        The defaults are ODRADEK_URL and, for the server that this names, ODRADEK_TOKEN, as `odradek run` sets them.
        """
        named = os.environ.get("ODRADEK_URL")
        if not (url := url or named):
            raise ClusterError("give the server's HTTP address, or set ODRADEK_URL")
        if token is None and url == named:
            token = os.environ.get("ODRADEK_TOKEN")
        cluster = cls()
        cluster._server = RunningServer(url, token)
        cluster.start()
        return cluster

    def __enter__(self) -> Self:
        if not self._channel:
            self.start()
        return self

    def __exit__(self, failure: object = None, *_: object) -> None:
        try:
            if self._fail_on_findings and self._channel and failure is None:
                self.assert_no_findings(self._fail_on_findings, ignore=self._ignored_findings)
        finally:
            self.stop()

    async def __aenter__(self) -> Self:
        if not self._channel:
            await self.start.aio()
        return self

    async def __aexit__(self, failure: object = None, *_: object) -> None:
        try:
            if self._fail_on_findings and self._channel and failure is None:
                await self.assert_no_findings.aio(self._fail_on_findings, ignore=self._ignored_findings)
        finally:
            await self.stop.aio()

    def __repr__(self) -> str:
        return f"<Cluster at {self.bootstrap_servers}>" if self._channel else "<Cluster, not running>"

    @operation
    def start(self) -> Steps[None]:
        """Start the brokers, and return when every one serves clients."""
        if self._channel:
            raise ClusterError("the cluster is running already")
        self._channel = yield from self._begin()
        for warning in self._start_warnings:
            warnings.warn(warning, stacklevel=4)

    def _begin(self) -> Steps[Channel]:
        if self._server:
            channel = Channel(self._server, 0)
            self._description = yield from channel.ask(DescribeCluster())
            self._http_url = self._server.url
            return channel
        child = shared_child()
        channel = Channel(child, child.new_id())
        started = yield from channel.open(self._start)
        self._description = started.description
        self._start_warnings = started.warnings
        return channel

    def _supervisor(self) -> Steps[Channel]:
        """No server runs programs for its HTTP port, so the services of an attached one run in our own child."""
        if self._running.transport is not self._server:
            return self._running
        if self._own_supervisor is None:
            now = yield from self._ask(DescribeCluster())
            found = {"KAFKA_BOOTSTRAP_SERVERS": now.bootstrap_servers, "SCHEMA_REGISTRY_URL": now.schema_registry_url}
            child = shared_child()
            channel = Channel(child, child.new_id())
            yield from channel.open(SuperviseServices(env={name: text for name, text in found.items() if text}))
            if self._own_supervisor:  # another task was quicker
                yield from channel.ask(StopCluster())
            self._own_supervisor = self._own_supervisor or channel
        return self._own_supervisor

    @operation
    def stop(self) -> Steps[None]:
        """Stop the brokers, and remove the data unless it is in a `data_dir`. Does nothing if none is running."""
        channel, self._channel, self._http_url = self._channel, None, None
        if self._server:
            channel, self._own_supervisor = self._own_supervisor, None
        if channel is None or channel.transport.inherited:
            return
        try:
            yield from channel.ask(StopCluster())
        except ClusterError:
            if channel.transport.alive:
                raise
            if self._start.data_dir is None and not self._server:
                shutil.rmtree(self.data_dir, ignore_errors=True)

    @property
    def bootstrap_servers(self) -> str:
        """The address of each broker, running or not, joined by commas."""
        return self._described.bootstrap_servers

    @property
    def http_url(self) -> str:
        """Where other programs send commands as JSON. Unless `serve_http` has, the first use opens a free port."""
        return self._http_url or self.serve_http()

    @operation
    def serve_http(self, port: int = 0, *, token: str | None = None, allow_test_controls: bool = False) -> Steps[str]:
        """Open the HTTP port on loopback, and return its URL. It needs the extra `http`.

        Brokers with authentication or an authorizer need a `token`. With a `data_dir`, commands that disturb clients or
        lose data need `allow_test_controls`.
        """
        if self._http_url:
            raise ClusterError(f"HTTP is served already, at {self._http_url}")
        url = yield from self._ask(ServeHttp(port=port, token=token, allow_test_controls=allow_test_controls))
        self._http_url = url
        return url

    @property
    def cluster_id(self) -> str:
        return self._described.cluster_id

    @property
    def data_dir(self) -> Path:
        return Path(self._described.data_dir)

    @property
    def brokers(self) -> list[BrokerHandle]:
        return [BrokerHandle(self._running, broker) for broker in self._described.brokers]

    def broker(self, broker_id: int) -> BrokerHandle:
        brokers = {broker.id: broker for broker in self.brokers}
        if broker_id not in brokers:
            raise ClusterError(f"there is no broker {broker_id!r}: the ids are {list(brokers)}")
        return brokers[broker_id]

    @operation
    def client_config(
        self,
        client: Literal["librdkafka", "kafka-python", "java"] = "librdkafka",
        *,
        user: str = "admin",
        mechanism: str | None = None,
        listener: str | None = None,
    ) -> Steps[dict[str, str]]:
        """All that such a client needs to connect: the address and, with `security`, that user's credentials."""
        command = GetClientConfig(client=client, user=user, mechanism=mechanism, listener=listener)
        return (yield from self._ask(command))

    @operation
    def add_broker(self, config: Config | None = None) -> Steps[BrokerHandle]:
        """Start one more broker, with the next id. The internal topics gain a replica on it while they have under 3."""
        added = yield from self._ask(AddBroker(config=_texts(config)))
        self._description = yield from self._ask(DescribeCluster())
        return self.broker(added.id)

    @operation
    def controller(self) -> Steps[int | None]:
        """The id of the broker that is the controller, if any is."""
        return (yield from self._ask(DescribeCluster())).controller

    @operation
    def create_topic(
        self, name: str, partitions: int = -1, replication_factor: int = -1, config: Config | None = None
    ) -> Steps[None]:
        """Create a topic, and return when every running broker knows it. -1 takes the broker's default."""
        yield from self._ask(
            CreateTopic(name=name, partitions=partitions, replication_factor=replication_factor, config=_texts(config))
        )

    @operation
    def partition(self, topic: str, index: int = 0) -> Steps[PartitionDescription]:
        """A partition's `leader`, `leader_epoch`, `replicas` and `isr`."""
        return (yield from self._ask(DescribePartition(topic=topic, index=index)))

    @operation
    def wait_for_isr(
        self, topic: str, index: int = 0, isr: Iterable[int] | None = None, *, timeout: Duration = 30
    ) -> Steps[PartitionDescription]:
        """Wait until exactly these brokers are in sync, by default all replicas. `timeout` is in seconds."""
        wanted = None if isr is None else list(isr)
        return (yield from self._ask(WaitForIsr(topic=topic, index=index, isr=wanted, timeout_s=seconds(timeout))))

    @operation
    def move_leader(self, topic: str, index: int = 0, *, to: int | None = None) -> Steps[int]:
        """Make another replica in sync the leader, and return its id."""
        return (yield from self._ask(MoveLeader(topic=topic, index=index, to=to)))

    @operation
    def coordinator(
        self,
        *,
        group: str | None = None,
        transactional_id: str | None = None,
        share_partition: tuple[str, int] | None = None,
    ) -> Steps[int]:
        """The id of the broker that coordinates this group or transactional id.

        With `share_partition`, a topic and an index, it is the one that keeps a share group's state there.
        """
        kind, key = _coordinator_key(group, transactional_id, share_partition)
        return (yield from self._ask(FindCoordinator(kind=kind, key=key)))

    @operation
    def move_coordinator(
        self,
        *,
        group: str | None = None,
        transactional_id: str | None = None,
        share_partition: tuple[str, int] | None = None,
        to: int | None = None,
    ) -> Steps[int]:
        """Make another broker the coordinator of this group or transactional id, and return its id."""
        kind, key = _coordinator_key(group, transactional_id, share_partition)
        return (yield from self._ask(MoveCoordinator(kind=kind, key=key, to=to)))

    @operation
    def cut_off(self, brokers: Iterable[int], others: Iterable[int] | None = None) -> Steps[None]:
        """Cut `brokers` off from `others`, by default from all the rest, until `heal`. Clients still reach them all."""
        yield from self._ask(CutOff(brokers=list(brokers), others=None if others is None else list(others)))

    @operation
    def heal(self) -> Steps[None]:
        """Let all brokers reach one another again."""
        yield from self._ask(Heal())

    @property
    def _described(self) -> ClusterDescription:
        if self._description is None:
            raise ClusterError("the cluster has not been started: use it in a `with` block, or call start()")
        return self._description


def _texts(config: Config | None) -> dict[str, str]:
    return {name: text for name, value in (config or {}).items() if (text := as_text(value)) is not None}


def _coordinator_key(
    group: str | None, transactional_id: str | None, share_partition: tuple[str, int] | None
) -> tuple[Literal["group", "transaction", "share"], str]:
    if group is not None and transactional_id is None:
        if share_partition is None:
            return "group", group
        topic, index = share_partition
        return "share", f"{group}:{topic}:{index}"
    if transactional_id is not None and group is None and share_partition is None:
        return "transaction", transactional_id
    raise TypeError("give either group or transactional_id, and share_partition only with group")
