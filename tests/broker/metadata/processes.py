"""A broker as an `odradek serve` process, and how to write to and read from its topic `t`."""

import sys

import pytest

from compat_tests.ports import free_ports
from compat_tests.process import Process
from tests.broker.metadata.requests import ask, metadata, quorum
from tests.support.partitions import BY_NAME, at, batch, fetch_request, produce_request, values_in
from tests.support.raw import RawClient
from tests.support.waiting import wait_until


class Served:
    """One process, which keeps its folder and its port from one start to the next."""

    def __init__(self, folder, broker_id, config, brokers=1):
        folder.mkdir()
        self.folder, self.id, self.brokers = folder, broker_id, brokers
        self.config = {"broker.id": broker_id, **config}
        self.ports = free_ports(brokers)
        self.address = f"127.0.0.1:{self.ports[0]}"
        self.ready_file = folder / "ready.json"
        self.process = None
        self.flags = []

    def launch(self):
        self.ready_file.unlink(missing_ok=True)
        command = [sys.executable, "-P", "-m", "odradek", "serve", "--port", self.ports[0], "--brokers", self.brokers]
        command += ["--data-dir", self.folder / "data", "--ready-file", self.ready_file, *self.flags]
        command += [word for name, value in self.config.items() for word in ("--set", f"{name}={value}")]
        self.process = Process(command, self.folder / "log")

    def refusal(self):
        """Start it, see it fail, and return its last line."""
        self.launch()
        return self.last_words()

    def last_words(self):
        """Wait for it to fail, and return its last line."""
        with pytest.raises(RuntimeError, match=r"ended with status [12]\."):
            self.process.finish()
        log = self.process.log.read_text()
        assert "Traceback" not in log
        return log.splitlines()[-1]

    def kill(self):
        if self.process:
            self.process.kill()


def start(*servers):
    for server in servers:
        server.launch()
    for server in servers:
        server.process.until(server.ready_file.exists, "it was ready")


def described(witness):
    """As in Kafka, a broker may hear of a new topic a moment after another has made it."""
    return wait_until(lambda: (reply := ask(witness, metadata("t"))).topics[0].partitions and reply)


def partition(witness):
    return described(witness).topics[0].partitions[0]


def on_leader(witness, request):
    reply = wait_until(lambda: (reply := described(witness)).topics[0].partitions[0].leader_id > 0 and reply)
    [leader] = [broker for broker in reply.brokers if broker.node_id == reply.topics[0].partitions[0].leader_id]
    with RawClient(f"{leader.host}:{leader.port}") as client:
        return client.request(request, BY_NAME).responses[0]


def write(witness, *values):
    """A leader may learn that it is one a moment after the witness does."""
    request = produce_request("t", batch(*values))
    wait_until(lambda: on_leader(witness, request).partition_responses[0].error_code == 0)


def read(witness):
    return values_in(on_leader(witness, fetch_request("t", at(0))).partitions[0].records)


def controller_id(witness):
    return ask(witness, quorum()).topics[0].partitions[0].leader_id


def wait_for_isr(witness, *servers):
    wait_until(lambda: sorted(partition(witness).isr_nodes) == sorted(server.id for server in servers))
