"""Keeps a broker connected to ZooKeeper: one connection at a time, and a new one whenever that ends.

Making a session is a write that a quorum agrees on, so a new connection shows all that the last one did. The exception
is a ZooKeeper that has been restored from a copy, which is why each is checked before any call goes through it.
"""

import socket
from collections.abc import AsyncIterator, Awaitable, Callable, Iterator, Sequence
from contextlib import asynccontextmanager, contextmanager, suppress
from typing import Any, Final, TypeVar

import trio

from odradek.broker.metadata.store import StoreError, StoreUnreachable
from odradek.broker.metadata.zookeeper_connection import Connection, Interrupted, ZNode, exceptions
from odradek.broker.metadata.zookeeper_settings import Server, ZooKeeperSecurity, log

T = TypeVar("T")

_FIRST_PAUSE_S: Final = 0.1
_LONGEST_PAUSE_S: Final = 1
_CLOSE_TIMEOUT_S: Final = 2
_SILENCE: Final = "no answer: it may be down, cut off, or differ from the broker about TLS"


class ZooKeeperSession:
    def __init__(self, servers: Sequence[Server], session_timeout_s: float, security: ZooKeeperSecurity) -> None:
        self.hosts = ",".join(map(str, servers))
        self.notified = trio.Event()
        """Set when a watch fires or the connection changes. Take it before the read that leaves the watch."""
        self._servers = servers
        self._session_timeout_s = session_timeout_s
        self._security = security
        self._has_been_lost = False
        self._failures: dict[Server, str] = {}
        self._logged: set[tuple[Server, str]] = set()
        self._dialled: Connection | None = None
        self.connection: Connection
        """The latest that has passed the check. It may have ended."""

    async def open(self, timeout_s: float) -> None:
        """Make the first connection. Raises `StoreError`."""
        with trio.move_on_after(timeout_s):
            self.connection = await self._dial()
            return
        reasons = "; ".join(dict.fromkeys(self._failures.get(server, _SILENCE) for server in self._servers))
        message = f"cannot reach ZooKeeper at {self.hosts} (zookeeper.connect) within {timeout_s:g} s: {reasons}"
        raise StoreUnreachable(message)

    async def stay_connected(self, check: Callable[[Connection], Awaitable[None]]) -> None:
        """Replace each connection that ends. Raises what `check` raises about the new one."""
        while True:
            await self.connection.ended.wait()
            self._has_been_lost = True
            self._logged.clear()
            log.warning("Lost ZooKeeper at %s: leaders go on serving, but metadata cannot change", self.hosts)
            self._notify()  # watches do not outlive a connection
            while self.connection.ended.is_set():
                await trio.sleep(_FIRST_PAUSE_S)
                with suppress(Interrupted), self.explained():
                    connection = await self._dial()
                    await check(connection)
                    self.connection = connection
            log.warning("ZooKeeper at %s is back", self.hosts)
            self._notify()

    async def repeat(self, call: Callable[[Connection], Awaitable[T]]) -> T:
        """Make a call that is safe to repeat until it gets through. Without a connection it waits, outside kazoo."""
        while True:
            while self.connection.ended.is_set():
                await self.notified.wait()
            with suppress(Interrupted), self.explained():
                return await call(self.connection)

    @contextmanager
    def explained(self) -> Iterator[None]:
        """Turn an answer that the caller did not expect into a `StoreError`."""
        try:
            yield
        except exceptions.KazooException as error:
            raise StoreError(f"cannot use ZooKeeper at {self.hosts}: it answers {type(error).__name__}") from error

    async def get(self, path: str, *, watch: bool = False) -> ZNode | None:
        return await self.repeat(lambda connection: connection.get(path, watch=watch))

    async def exists(self, path: str, *, watch: bool = False) -> bool:
        return await self.repeat(lambda connection: connection.exists(path, watch=watch))

    async def children(self, path: str) -> list[str]:
        return await self.repeat(lambda connection: connection.children(path))

    def transaction(self) -> Any:
        return self.connection.client.transaction()

    async def applied(self, transaction: Any) -> bool:
        """Commit once, never again blindly. Raises `Interrupted`."""
        connection = self.connection
        if transaction.client is not connection.client:
            raise Interrupted("the connection was replaced")
        results = await connection.call(lambda _: transaction.commit_async())
        for result in results:  # kazoo does not raise a transaction's errors: it returns them
            connection.raise_if_denied(result)
        return not any(isinstance(result, Exception) for result in results)

    async def aclose(self) -> None:
        """Ending the session removes the controller's node at once."""
        if self._dialled:
            with trio.move_on_after(_CLOSE_TIMEOUT_S, shield=True):
                await self._dialled.aclose()

    async def _dial(self) -> Connection:
        """Try all addresses at once and keep the first that gives a session, so that a silent one costs no time."""
        async with trio.open_nursery() as race:
            for server in self._servers:
                race.start_soon(self._keep_trying, server, race.cancel_scope)
        assert self._dialled is not None
        return self._dialled

    async def _keep_trying(self, server: Server, race: trio.CancelScope) -> None:
        pause_s = _FIRST_PAUSE_S
        while True:
            try:
                found = await trio.socket.getaddrinfo(server.host, server.port, type=socket.SOCK_STREAM)
            except (OSError, UnicodeError):
                found = []
                self._note_failure(server, f"the name {server.host} does not resolve")
            async with trio.open_nursery() as attempts:
                for ip in {str(address[0]) for *_, address in found}:
                    attempts.start_soon(self._try, server, ip, race)
            await trio.sleep(pause_s)
            pause_s = min(2 * pause_s, _LONGEST_PAUSE_S)

    async def _try(self, server: Server, ip: str, race: trio.CancelScope) -> None:
        connection = Connection(server, ip, self._session_timeout_s, self._security, self._notify)
        try:
            await connection.open()
            if not race.cancel_called:
                self._dialled = connection
                race.cancel()
        except Interrupted as failure:
            self._note_failure(server, str(failure))
        finally:
            if connection is not self._dialled:
                connection.end()

    def _note_failure(self, server: Server, reason: str) -> None:
        if self._has_been_lost and (server, reason) not in self._logged:
            self._logged.add((server, reason))
            log.warning("Cannot reach ZooKeeper at %s: %s", server, reason)
        self._failures[server] = reason

    def _notify(self) -> None:
        self.notified.set()
        self.notified = trio.Event()


@asynccontextmanager
async def connect(
    servers: Sequence[Server], session_timeout_s: float, timeout_s: float, security: ZooKeeperSecurity
) -> AsyncIterator[ZooKeeperSession]:
    session = ZooKeeperSession(servers, session_timeout_s, security)
    try:
        await session.open(timeout_s)
        yield session
    finally:
        await session.aclose()
