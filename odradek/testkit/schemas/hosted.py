"""The schema registry of the brokers in this process. It works whether or not its port is open."""

from collections.abc import Awaitable

from odradek.broker.hosting.host import Host
from odradek.registry import formats, schema_process
from odradek.registry.entities import SchemaVersion
from odradek.registry.operations import lookups
from odradek.registry.parsing import Parser
from odradek.registry.store import Store
from odradek.testkit.harness import Harness
from odradek.testkit.host_client import HostClient


class HostedRegistry:
    """Its methods raise RegistryError."""

    def __init__(self, host: Host) -> None:
        self.store = Store(HostClient(host), parser=Parser(schema_process.parse))

    def subjects(self) -> Awaitable[list[str]]:
        return self.store.read(lambda catalog: sorted(filter(catalog.has_subject, catalog.subjects)))

    def versions(self, subject: str) -> Awaitable[list[SchemaVersion]]:
        return self.store.read(lambda catalog: lookups.versions_of(catalog, subject))

    def compatibility(self, subject: str) -> Awaitable[str]:
        return self.store.read(lambda catalog: catalog.config_of(subject).compatibility_level or "")

    def schema_by_id(self, schema_id: formats.SchemaId, subject: str | None = None) -> Awaitable[formats.Schema]:
        return self.store.compute(lambda catalog: lookups.schema_by_id(catalog, schema_id, subject))


def registry_of(harness: Harness) -> HostedRegistry:
    if harness.registry is None:
        harness.registry = HostedRegistry(harness.host)
    return harness.registry
