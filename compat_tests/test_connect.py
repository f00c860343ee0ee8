"""A distributed Kafka Connect worker, which keeps all its state in topics and finds its peers through a group."""

import http.client
import json
from contextlib import closing
from pathlib import Path

import pytest

from compat_tests.clients.builds import java_classes
from compat_tests.observer import unique
from compat_tests.ports import free_ports
from compat_tests.process import Process
from compat_tests.reference import java_command

pytestmark = pytest.mark.toolchain

SOURCE = Path(__file__).parent / "applications" / "CountingConnector.java"


class Worker:
    def __init__(self, bootstrap_servers, replicas, folder):
        [self._port] = free_ports(1)
        self._folder = folder
        name = unique("connect")
        settings = {
            "bootstrap.servers": bootstrap_servers,
            "group.id": name,
            "listeners": f"http://127.0.0.1:{self._port}",
            "key.converter": "org.apache.kafka.connect.storage.StringConverter",
            "value.converter": "org.apache.kafka.connect.storage.StringConverter",
            "offset.flush.interval.ms": 200,
            "plugin.discovery": "service_load",  # scanning every jar takes longer than the rest of the test
        }
        for store in ("config", "offset", "status"):
            settings |= {f"{store}.storage.topic": f"{name}-{store}", f"{store}.storage.replication.factor": replicas}
        (folder / "worker.properties").write_text("".join(f"{key}={value}\n" for key, value in settings.items()))
        services = folder / "manifest" / "META-INF" / "services"
        services.mkdir(parents=True)
        (services / "org.apache.kafka.connect.source.SourceConnector").write_text("CountingConnector\n")

    def start(self):
        command = java_command(
            "org.apache.kafka.connect.cli.ConnectDistributed",
            self._folder / "worker.properties",
            extra_classpath=[java_classes(SOURCE), self._folder / "manifest"],
        )
        return Process(command, self._folder / "connect.log")

    def ask(self, method, path, body=None):
        """The answer of its REST API, or None while it is starting or rebalancing."""
        try:
            with closing(http.client.HTTPConnection("127.0.0.1", self._port, timeout=30)) as connection:
                connection.request(method, path, body and json.dumps(body), {"Content-Type": "application/json"})
                response = connection.getresponse()
                return json.load(response) if response.status < 300 else None
        except OSError:
            return None

    def kept_offsets(self):
        return [each["offset"] for each in (self.ask("GET", "/connectors/counter/offsets") or {}).get("offsets", [])]


def test_a_connector_and_its_offsets_outlive_the_worker(server, observer, tmp_path):
    topic = observer.create_topic("numbers", 1)
    worker = Worker(server.bootstrap_servers, observer.replicas, tmp_path)
    config = {"name": "counter", "connector.class": "CountingConnector", "topic": topic, "limit": "100"}
    path = "/connectors/counter/config"

    with worker.start() as process:
        process.until(lambda: worker.ask("PUT", path, config), "it took the connector", 120)
        process.until(lambda: worker.kept_offsets() == [{"last": 100}], "it had stored the offset")
        process.stop()

    with worker.start() as process:
        assert process.until(lambda: worker.ask("GET", path), "it knew the connector", 120) == config
        process.until(lambda: worker.ask("PUT", path, config | {"limit": "150"}), "it took the change")
        process.until(lambda: worker.kept_offsets() == [{"last": 150}], "it had gone on counting")

    assert [int(record.value) for record in observer.read(topic)] == list(range(1, 151))
