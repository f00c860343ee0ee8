"""One ZooKeeper server on loopback."""

import socket
from pathlib import Path

from compat_tests.ports import free_ports
from compat_tests.process import Process
from compat_tests.reference.artifacts import OLDEST, java_command
from compat_tests.reference.server import LocalServer


class ZooKeeper(LocalServer):
    """Started by `with`. `kill()` and `start()` bring it back at the same address with the same data."""

    def __init__(self, *, folder: Path | None = None, port: int | None = None) -> None:
        super().__init__(folder, "zookeeper")
        self.port = port or free_ports(1)[0]
        self.address = f"127.0.0.1:{self.port}"
        self.process: Process | None = None

    def start(self) -> None:
        settings = {
            "dataDir": self.folder.as_posix(),
            "clientPortAddress": "127.0.0.1",
            "clientPort": self.port,
            # A session lasts at least two ticks, and tests want short ones.
            "tickTime": 200,
            "maxSessionTimeout": 60_000,
            "maxClientCnxns": 0,
            "admin.enableServer": "false",
        }
        self.folder.mkdir(parents=True, exist_ok=True)
        file = self.folder / "zoo.cfg"
        file.write_text("".join(f"{name}={value}\n" for name, value in settings.items()))
        command = java_command("org.apache.zookeeper.server.ZooKeeperServerMain", file, release=OLDEST)
        self.process = Process(command, self.folder / "zookeeper.log")
        self.process.until(self._is_serving, "it was ready")

    def kill(self) -> None:
        if self.process is not None:
            self.process.kill()
            self.process = None

    def _is_serving(self) -> bool:
        """The port opens before the data is loaded. Only a server that takes sessions reports its mode."""
        try:
            with socket.create_connection(("127.0.0.1", self.port), timeout=2) as connection:
                connection.sendall(b"srvr")
                with connection.makefile("rb") as reply:
                    return b"Mode:" in reply.read()
        except OSError:
            return False
