"""One ZooKeeper server on loopback."""

import shutil
import socket
from collections.abc import Mapping
from pathlib import Path

from compat_tests.ports import free_ports
from compat_tests.process import Process
from compat_tests.reference.artifacts import OLDEST, java_command
from compat_tests.reference.server import LocalServer


class ZooKeeper(LocalServer):
    """Started by `with`. `kill()` and `start()` bring it back at the same address with the same data."""

    def __init__(
        self,
        *,
        folder: Path | None = None,
        port: int | None = None,
        users: Mapping[str, str] | None = None,
        key_store: Path | None = None,
        trust_store: Path | None = None,
    ) -> None:
        """`users` may log in with SASL. With the two stores, in PEM, it also speaks TLS at `tls_address`."""
        super().__init__(folder, "zookeeper")
        free_port, self._tls_port = free_ports(2)
        self.port = port or free_port
        self.address = f"127.0.0.1:{self.port}"
        self.tls_address = f"127.0.0.1:{self._tls_port}"
        self.process: Process | None = None
        self._users = users or {}
        self._key_store = key_store
        self._trust_store = trust_store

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
            "preAllocSize": 1024,  # KiB of log, which keeps a copy small
            **self._tls_settings(),
        }
        self.folder.mkdir(parents=True, exist_ok=True)
        options = []
        if self._users:
            users = "".join(f' user_{name}="{password}"' for name, password in self._users.items())
            jaas = f"Server {{ org.apache.zookeeper.server.auth.DigestLoginModule required{users}; }};"
            (self.folder / "jaas.conf").write_text(jaas, encoding="utf-8")
            options.append(f"-Djava.security.auth.login.config={self.folder / 'jaas.conf'}")
            settings["authProvider.sasl"] = "org.apache.zookeeper.server.auth.SASLAuthenticationProvider"
        file = self.folder / "zoo.cfg"
        file.write_text("".join(f"{name}={value}\n" for name, value in settings.items()))
        command = java_command("org.apache.zookeeper.server.ZooKeeperServerMain", file, release=OLDEST, options=options)
        self.process = Process(command, self.folder / "zookeeper.log")
        self.process.until(self._is_serving, "it was ready")

    def kill(self) -> None:
        if self.process is not None:
            self.process.kill()
            self.process = None

    def back_up(self, copy: Path) -> Path:
        return Path(shutil.copytree(self.folder / "version-2", copy))

    def restore(self, copy: Path | None) -> None:
        """Restart with the data of that copy, or with none."""
        self.kill()
        shutil.rmtree(self.folder / "version-2")
        if copy:
            shutil.copytree(copy, self.folder / "version-2")
        self.start()

    def _tls_settings(self) -> dict[str, object]:
        if not (self._key_store and self._trust_store):
            return {}
        return {
            "serverCnxnFactory": "org.apache.zookeeper.server.NettyServerCnxnFactory",
            "secureClientPortAddress": "127.0.0.1",
            "secureClientPort": self._tls_port,
            "ssl.keyStore.location": self._key_store.as_posix(),
            "ssl.trustStore.location": self._trust_store.as_posix(),
            "ssl.clientAuth": "want",
        }

    def _is_serving(self) -> bool:
        """The port opens before the data is loaded. Only a server that takes sessions reports its mode."""
        try:
            with socket.create_connection(("127.0.0.1", self.port), timeout=2) as connection:
                connection.sendall(b"srvr")
                with connection.makefile("rb") as reply:
                    return b"Mode:" in reply.read()
        except OSError:
            return False
