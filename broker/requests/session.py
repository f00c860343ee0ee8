"""What a broker knows about one connection. Kafka's counterpart is `KafkaChannel`."""

from __future__ import annotations

from collections.abc import Callable
from typing import TYPE_CHECKING, Protocol

import msgspec

from odradek.broker.network.interfaces import Connection

if TYPE_CHECKING:
    from odradek.broker.network.buffers import ConnectionBuffers
    from odradek.broker.requests.login import Login

ANONYMOUS = "User:ANONYMOUS"


class Origin(Protocol):
    """A program that has ports of its own on the brokers, so that its connections can be told from all others."""

    name: str

    def address_of(self, broker_id: int) -> tuple[str, int] | None:
        """Its address on that broker, if it has one."""


class Session(msgspec.Struct, eq=False):
    id: int
    listener: str
    client_host: str
    local_host: str
    connection: Connection | None
    """None for the calls that a broker makes to itself."""
    principal: str = ANONYMOUS
    login: Login | None = None
    """None on a listener without SASL."""
    muted_until: float = 0.0
    """A client that is over its quota is not read until then."""
    client_id: str | None = None
    """As given in the latest request."""
    client_software: tuple[str, str] = ("unknown", "unknown")
    """The name and version that it gave in ApiVersions."""
    client_port: int | None = None
    request_bytes: int = 0
    """The size of the latest request."""
    active_at: float = 0.0
    sends_files: bool = False
    """Whether a `FileRange` may stand in for the records of a reply."""
    buffers: ConnectionBuffers | None = None
    """None for the calls that a broker makes to itself."""
    arrived_at: float | None = None
    """When the latest request came, at the latest, if it was left unread while the connection was muted."""
    is_cut_off: bool = False
    """Whether the broker has closed the connection of its own accord."""
    origin: Origin | None = None
    """None unless it came in by such a program's port."""
    on_disconnect: Callable[[], None] | None = None
    warned_of: set[str] = msgspec.field(default_factory=set)

    def __str__(self) -> str:
        name = "" if self.client_id is None else f" {self.client_id[:100]!r}"
        return f"client{name} at {self.client_host}"
