"""The schema registry of a cluster."""

from odradek.cluster.controls.base import Controls
from odradek.cluster.errors import ClusterError
from odradek.cluster.operation import Steps, operation
from odradek.cluster.running_server import RunningServer
from odradek.commands.cluster import DescribeCluster, GetRegistryLogin
from odradek.commands.pipe import ServeRegistry


class SchemaControls(Controls):
    @property
    def schema_registry_url(self) -> str:
        """Where Confluent's clients find the registry. Unless `serve_registry` has, the first use opens a free port."""
        return self.serve_registry()

    @operation
    def serve_registry(self, port: int = 0) -> Steps[str]:
        """Open the schema registry on loopback unless it is open, and return its URL. It needs the extra `registry`."""
        return (yield from self._open_registry(port))

    @operation
    def schema_registry_config(self, *, user: str = "admin") -> Steps[dict[str, str]]:
        """All that confluent-kafka's `SchemaRegistryClient` needs: the URL and, with `security`, that user's login."""
        url = yield from self._open_registry(0)
        return {"url": url} | (yield from self._ask(GetRegistryLogin(user=user)))

    def _open_registry(self, port: int) -> Steps[str]:
        if not isinstance(self._running.transport, RunningServer):
            return (yield from self._ask(ServeRegistry(port=port)))
        url = (yield from self._ask(DescribeCluster())).schema_registry_url
        if url is None or (port and not url.endswith(f":{port}")):
            raise ClusterError("a running server opens no more ports: start it with --registry-port")
        return url
