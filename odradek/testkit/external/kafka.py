"""One test's use of a Kafka that is not ours, and the table of the commands that work there."""

from collections.abc import Awaitable, Callable
from typing import Any, TypeVar

from odradek.client.cluster_client import ClusterClient
from odradek.commands.base import Command
from odradek.commands.state import Seed
from odradek.testkit.external.ownership import Ownership
from odradek.testkit.harness import Harness

Performer = TypeVar("Performer", bound=Callable[[Any, "ExternalKafka"], Awaitable[Any]])

PERFORMERS: dict[type[Command[Any]], Callable[[Any, "ExternalKafka"], Awaitable[Any]]] = {}


def performs_outside(shape: type[Command[Any]]) -> Callable[[Performer], Performer]:
    def register(performer: Performer) -> Performer:
        PERFORMERS[shape] = performer
        return performer

    return register


class ExternalKafka:
    def __init__(self, client: ClusterClient, harness: Harness, ownership: Ownership, address: str) -> None:
        """`harness` has no brokers. It supervises the services, and keeps their timeline."""
        self.client = client
        self.harness = harness
        self.ownership = ownership
        self.bootstrap_servers = address
        self.seeds: list[Seed] = []
        """Those that a reset applies again."""
