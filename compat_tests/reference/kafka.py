"""An Apache Kafka cluster on loopback."""

import socket
import struct
from collections.abc import Mapping, Sequence
from pathlib import Path

from compat_tests.ports import free_ports
from compat_tests.process import Process
from compat_tests.reference.artifacts import NEWEST, java_command
from compat_tests.reference.server import LocalServer

_CLUSTER_ID = "b2RyYWRlay1yZWZlcmVuYw"
_CONTROLLER_ID = 100


class ReferenceKafka(LocalServer):
    """Brokers 1 to N, started by `with`. A lone broker is its own controller; several share a separate one.

    `config` is laid over each broker's settings. In its values `{port}`, `{second_port}`, `{controller_port}` and
    `{id}` stand for that broker's own, so that it can replace the listeners. Readiness is asked on `{port}`, so keep
    that plaintext. Data goes to a temporary folder unless `folder` is given. `plug_ins` go on the class path.
    """

    def __init__(
        self,
        brokers: int = 1,
        config: Mapping[str, object] | None = None,
        *,
        release: str = NEWEST,
        folder: Path | None = None,
        port: int | None = None,
        quick_start: bool = False,
        plug_ins: Sequence[Path] = (),
    ) -> None:
        super().__init__(folder, "reference-kafka")
        self.release = release
        self.broker_ids = list(range(1, brokers + 1))
        self._controller_port, *spare = free_ports(2 * brokers + 1)
        self.ports = dict(zip(self.broker_ids, range(port, port + brokers) if port else spare[:brokers], strict=True))
        self.second_ports = dict(zip(self.broker_ids, spare[brokers:], strict=True))
        self.bootstrap_servers = ",".join(f"127.0.0.1:{port}" for port in self.ports.values())
        self.processes: dict[int, Process] = {}
        self._config = config or {}
        self._quick_start = quick_start
        self._plug_ins = plug_ins
        self._controller_id = 1 if brokers == 1 else _CONTROLLER_ID

    def log_folder(self, node_id: int) -> Path:
        """That node's `log.dirs`."""
        return self.folder / f"node-{node_id}"

    def start(self, *node_ids: int) -> None:
        """Start these nodes, or all that are down, and wait until every running broker knows the others."""
        self.folder.mkdir(parents=True, exist_ok=True)
        for node_id in node_ids or dict.fromkeys([self._controller_id, *self.broker_ids]):
            if node_id not in self.processes:
                self.processes[node_id] = self._launch(node_id)
        running = [broker_id for broker_id in self.broker_ids if broker_id in self.processes]
        for broker_id in running:
            self.processes[broker_id].until(
                lambda port=self.ports[broker_id]: _brokers_known_at(port) >= len(running), "it was ready", 180
            )

    def kill(self, *node_ids: int) -> None:
        """SIGKILL these nodes, or all."""
        for node_id in node_ids or list(self.processes):
            self.processes.pop(node_id).kill()

    def stop(self, *node_ids: int) -> None:
        """Shut these nodes down cleanly, or all of them, the controller last."""
        for node_id in node_ids or sorted(self.processes):
            self.processes.pop(node_id).stop()

    def _launch(self, node_id: int) -> Process:
        file = self.folder / f"node-{node_id}.properties"
        file.write_text("".join(f"{name}={value}\n" for name, value in self._settings(node_id).items()))
        log = self.folder / f"node-{node_id}.log"
        if not self.log_folder(node_id).exists():
            arguments = ("format", "--cluster-id", _CLUSTER_ID, "--config", file)
            Process(java_command("kafka.tools.StorageTool", *arguments, release=self.release), log).finish()
        command = java_command(
            "kafka.Kafka",
            file,
            release=self.release,
            options=("-Xms1g", "-Xmx1g"),
            quick_start=self._quick_start,
            extra_classpath=self._plug_ins,
        )
        return Process(command, log)

    def _settings(self, node_id: int) -> dict[str, object]:
        roles, listeners = [], []
        if node_id in self.ports:
            roles.append("broker")
            listeners.append(f"PLAINTEXT://127.0.0.1:{self.ports[node_id]}")
        if node_id == self._controller_id:
            roles.append("controller")
            listeners.append(f"CONTROLLER://127.0.0.1:{self._controller_port}")
        copies = min(3, len(self.broker_ids))
        settings: dict[str, object] = {
            "node.id": node_id,
            "process.roles": ",".join(roles),
            "listeners": ",".join(listeners),
            "controller.listener.names": "CONTROLLER",
            "controller.quorum.voters": f"{self._controller_id}@127.0.0.1:{self._controller_port}",
            "log.dirs": self.log_folder(node_id).as_posix(),
            # Odradek's defaults where they differ from Kafka's, so that the two are compared on equal terms.
            "group.initial.rebalance.delay.ms": 0,
            "offsets.topic.replication.factor": copies,
            "transaction.state.log.replication.factor": copies,
            "transaction.state.log.min.isr": min(2, copies),
            "share.coordinator.state.topic.replication.factor": copies,
            "share.coordinator.state.topic.min.isr": min(2, copies),
        }
        placeholders = {"{port}": self.ports.get(node_id), "{controller_port}": self._controller_port, "{id}": node_id}
        placeholders["{second_port}"] = self.second_ports.get(node_id)
        for name, value in self._config.items():
            if node_id not in self.ports and name in ("listeners", "advertised.listeners"):
                continue
            text = str(value).lower() if isinstance(value, bool) else str(value)
            for placeholder, own in placeholders.items():
                text = text.replace(placeholder, str(own))
            settings[name] = text
        return settings


def _brokers_known_at(port: int) -> int:
    """Ask with Metadata v1 for no topics. Written by hand, so that the reference depends on none of Odradek."""
    request = struct.pack(">hhihi", 3, 1, 0, -1, 0)  # API key, version, correlation id, null client id, no topics
    try:
        with socket.create_connection(("127.0.0.1", port), timeout=5) as connection:
            connection.sendall(struct.pack(">i", len(request)) + request)
            with connection.makefile("rb") as reply:
                _size, _correlation_id, brokers = struct.unpack(">iii", reply.read(12))
    except (OSError, struct.error):
        return 0
    return int(brokers)
