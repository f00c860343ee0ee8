"""The broker under test. `OdradekServer` and `ReferenceKafka` are started, killed and found in the same way."""

import sys
from dataclasses import dataclass

from compat_tests.ports import free_ports
from compat_tests.process import Process


@dataclass
class RunningServer:
    """A broker that somebody else started: all we have is its address."""

    bootstrap_servers: str


class OdradekServer:
    """`odradek serve` on a lasting data folder, as a user runs it. One process hosts all its brokers."""

    def __init__(self, brokers, config, *, folder):
        self.folder = folder
        self.log = folder / "odradek.log"
        ports = free_ports(brokers)
        self.bootstrap_servers = ",".join(f"127.0.0.1:{port}" for port in ports)
        self._ready_file = folder / "ready.json"
        self._command = [sys.executable, "-P", "-m", "odradek", "serve", "--port", ports[0], "--brokers", brokers]
        self._command += ["--data-dir", folder / "data", "--ready-file", self._ready_file]
        for name, value in config.items():
            self._command += ["--set", f"{name}={value}"]
        self._process = None

    def __enter__(self):
        try:
            self.start()
        except BaseException:
            self.kill()
            raise
        return self

    def __exit__(self, *_):
        self.kill()

    def start(self):
        """Start unless it runs already, and wait until every broker answers."""
        if self._process is None or not self._process.is_running:
            self._ready_file.unlink(missing_ok=True)
            self._process = Process(self._command, self.log)
            self._process.until(self._ready_file.exists, "it was ready")

    def kill(self):
        if self._process is not None:
            self._process.kill()

    def stop(self):
        assert self._process.stop() == 0
