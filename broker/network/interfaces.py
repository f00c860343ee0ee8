"""What a broker needs of a network. Real TCP and the simulation's network both provide it."""

from collections.abc import Callable, Coroutine, Sequence
from typing import Any, Protocol

from odradek.wire.frames import Buffer

ALL_INTERFACES = ("", "0.0.0.0", "::")

Step = Callable[[], Coroutine[Any, Any, bool]]
"""A piece of work on a connection. Returns whether the connection goes on."""


class ConnectionFailed(Exception):
    """A connection could not be made, or broke. Whether a request sent on it took effect is unknown."""

    def __init__(self, reason: str, *, refused: bool = False) -> None:
        super().__init__(reason)
        self.refused = refused
        """The peer's machine answered that nothing listens there, which a slow or cut-off peer never does."""


class LoginFailed(ConnectionFailed):
    """One side refused the other's certificate or credentials. Trying again will not help."""


class Connection(Protocol):
    @property
    def local_host(self) -> str: ...

    @property
    def peer_host(self) -> str: ...

    async def receive_some(self, max_bytes: int) -> bytes:
        """At least one byte, or none once the peer has closed. Raises ConnectionFailed."""

    def has_buffered_bytes(self) -> bool:
        """Whether it holds bytes that it has taken from the network and not yet given out."""

    async def send(self, parts: Sequence[Buffer]) -> None:
        """Send the parts in order, waiting while the peer does not read. Raises ConnectionFailed."""

    def peer_has_closed(self) -> bool:
        """Whether the peer is known to have gone, without reading anything."""

    def close(self) -> None:
        """Close the connection. A task that waits on this connection gets ConnectionFailed."""


class Listener(Protocol):
    """A bound port. It refuses connections unless it is being served, and a stopped broker comes back on it."""

    @property
    def port(self) -> int: ...

    def listen(self) -> None:
        """From now on, connections wait for ``serve`` rather than being refused."""

    async def serve(self, accepted: Callable[[Connection], None]) -> None:
        """Hand over each new connection, until cancelled."""

    def stop_listening(self) -> None: ...

    def close(self) -> None:
        """Give up the port."""


class Selector(Protocol):
    """Decides in which task a server's connections are read."""

    async def run(self) -> None:
        """Do the selector's own work. Start it in the nursery of the tasks that call `serve`."""

    async def serve(self, connection: Connection, read: Step, write: Step) -> None:
        """Run the two steps in turn, until one returns False or raises. The connection is one as it was accepted.

        `read` reads, and deals with all that it has read. `write` sends the replies that this has left unsent.
        """

    def close(self) -> None: ...


class OwnTaskSelector:
    """Runs each step in the connection's own task, where its read waits. It works on every system and network."""

    async def run(self) -> None:
        return

    async def serve(self, connection: Connection, read: Step, write: Step) -> None:
        while await read() and await write():
            pass

    def close(self) -> None:
        return


class Network(Protocol):
    def bind(self, host: str, port: int) -> Listener:
        """Take a port, any free one for 0. Raises OSError."""

    async def connect(self, host: str, port: int) -> Connection:
        """Raises ConnectionFailed."""

    def selector(self) -> Selector:
        """A selector for the connections that this network's listeners accept."""
