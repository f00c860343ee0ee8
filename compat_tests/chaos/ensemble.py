"""Three `odradek serve` processes on one ZooKeeper, and what can be asked about them from outside."""

import os
import signal
import sys
from contextlib import suppress

from compat_tests.ports import free_ports
from compat_tests.process import Process
from odradek.wire.messages.metadata import MetadataRequest
from tests.broker.metadata.requests import quorum
from tests.support.raw import RawClient
from tests.support.waiting import wait_until

PATIENCE_S = 90
SETTINGS = {
    "min.insync.replicas": 2,
    "auto.create.topics.enable": "false",
    # Short timers, so that a pause of a few seconds outlasts them.
    "zookeeper.session.timeout.ms": 2000,
    "zookeeper.connection.timeout.ms": PATIENCE_S * 1000,
    "broker.session.timeout.ms": 2000,
    "broker.heartbeat.interval.ms": 300,
    "replica.lag.time.max.ms": 2000,
    "leader.imbalance.check.interval.seconds": 3,
    "offsets.topic.num.partitions": 3,
    "transaction.state.log.num.partitions": 3,
    "internal.segment.bytes": 20_000,
}


class BrokerProcess:
    """Keeps its folder and its port from one start to the next."""

    def __init__(self, broker_id, zookeeper_address, folder):
        self.id = broker_id
        [port] = free_ports(1)
        self.address = f"127.0.0.1:{port}"
        self.data = folder / f"data-{broker_id}"
        self.log = folder / f"broker-{broker_id}.log"
        self.process = None
        self._ready_file = folder / f"ready-{broker_id}.json"
        self._command = [sys.executable, "-P", "-m", "odradek", "serve", "--port", port]
        self._command += ["--data-dir", self.data, "--ready-file", self._ready_file]
        for name, value in {**SETTINGS, "broker.id": broker_id, "zookeeper.connect": zookeeper_address}.items():
            self._command += ["--set", f"{name}={value}"]

    def launch(self):
        if self.process is None:
            self._ready_file.unlink(missing_ok=True)
            self.process = Process(self._command, self.log)

    def wait_until_ready(self):
        self.process.until(self._ready_file.exists, "it was ready", PATIENCE_S)
        self.process.check_running()

    def kill(self):
        if self.process is not None:
            self.process.kill()
            self.process = None

    def stop(self):
        assert self.process.stop() == 0, f"broker {self.id} did not stop cleanly: see {self.log}"
        self.process = None

    def pause(self):
        os.kill(self.process.pid, signal.SIGSTOP)

    def resume(self):
        if self.process is not None:
            os.kill(self.process.pid, signal.SIGCONT)

    def ask(self, request, version=None, timeout_s=1):
        """None if it is down or does not answer in time."""
        with suppress(OSError), RawClient(self.address, timeout_s=timeout_s) as client:
            return client.request(request, version)
        return None

    def stored(self, topic, index):
        """Its copy of a partition, byte for byte."""
        return b"".join(file.read_bytes() for file in sorted(self.data.glob(f"**/{topic}-{index}/*.log")))


class Ensemble:
    def __init__(self, zookeeper, folder):
        self.zookeeper = zookeeper
        self.brokers = [BrokerProcess(broker_id, zookeeper.address, folder) for broker_id in (1, 2, 3)]
        self.bootstrap_servers = ",".join(broker.address for broker in self.brokers)

    def __enter__(self):
        return self

    def __exit__(self, *_):
        for broker in self.brokers:
            broker.kill()

    def broker(self, broker_id):
        return self.brokers[broker_id - 1]

    def controller(self):
        def agreed():
            replies = [broker.ask(quorum()) for broker in self.brokers]
            ids = {reply.topics[0].partitions[0].leader_id if reply and reply.topics else -1 for reply in replies}
            return len(ids) == 1 and min(ids) > 0 and self.broker(min(ids))

        return wait_until(agreed, PATIENCE_S, "the brokers to name one controller")

    def heal(self):
        """Bring back all that is down or paused, and wait until every replica is in sync."""
        if self.zookeeper.process is None:
            self.zookeeper.start()
        os.kill(self.zookeeper.process.pid, signal.SIGCONT)
        for broker in self.brokers:
            broker.resume()
            broker.launch()
        for broker in self.brokers:
            broker.wait_until_ready()
        wait_until(self._is_whole, PATIENCE_S, "every broker to report full ISRs")

    def _is_whole(self):
        for broker in self.brokers:
            broker.process.check_running()
            reply = broker.ask(MetadataRequest(topics=None), timeout_s=5)
            if reply is None or len(reply.brokers) < len(self.brokers):
                return False
            if any(len(each.isr_nodes) < len(self.brokers) for topic in reply.topics for each in topic.partitions):
                return False
        return True
