"""One connection to one ZooKeeper server: kazoo under trio.

A connection has a kazoo client and a ZooKeeper session to itself, and all three end together. kazoo is never left to
reconnect: meanwhile it would queue calls until they block the caller, and it would wait for ever for a server that has
been restored from a copy. kazoo's callbacks run on its own threads, and do nothing there but wake a task.
"""

import logging
import math
import socket
import ssl
import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from typing import Any, Final, NamedTuple

import trio

from odradek.broker.metadata.store import StoreError, StoreUnreachable
from odradek.broker.metadata.zookeeper_settings import INSTALL_HINT, Server, ZooKeeperSecurity

try:
    from kazoo import exceptions
    from kazoo.client import KazooClient
    from kazoo.handlers.threading import SequentialThreadingHandler
    from kazoo.protocol.states import KazooState, KeeperState
    from kazoo.security import CREATOR_ALL_ACL, OPEN_ACL_UNSAFE
except ImportError as error:
    raise StoreUnreachable(f"zookeeper.connect needs kazoo: {INSTALL_HINT}") from error

__all__ = ["CREATOR_ALL_ACL", "OPEN_ACL_UNSAFE", "Connection", "Interrupted", "ZNode", "exceptions"]

# Each call writes a byte to a blocking socket pair, which on Linux is full after 278 such writes.
MAX_CALLS_IN_FLIGHT: Final = 32
_SHORTEST_TIMEOUT_S: Final = 1
# A ZooKeeper with no SASL users gives each step of a login an empty answer, and kazoo would go on for ever.
_MAX_WRITES_TO_LOG_IN: Final = 20
_LOST: Final = (
    exceptions.AuthFailedError,
    exceptions.ConnectionLoss,
    exceptions.OperationTimeoutError,
    exceptions.RequestTimeoutError,
    exceptions.SessionExpiredError,
    exceptions.SessionMovedError,
    exceptions.ThrottledOpError,
    exceptions.UnknownSessionError,
)


class Interrupted(Exception):
    """The connection has ended, for the reason in the message. A write may or may not have been applied."""


class ZNode(NamedTuple):
    data: bytes
    version: int
    created: tuple[int, int]  # the zxid and the time, which tell it from another node of the same name


class Connection:
    def __init__(
        self, server: Server, ip: str, session_timeout_s: float, security: ZooKeeperSecurity, notify: Callable[[], None]
    ) -> None:
        """`notify` is called when a watch fires."""
        self.ended = trio.Event()
        self._reason = ""
        self._server = server
        self._security = security
        self._notify = notify
        self._timeout_s = max(session_timeout_s, _SHORTEST_TIMEOUT_S)
        self._token = trio.lowlevel.current_trio_token()
        self._slots = trio.Semaphore(MAX_CALLS_IN_FLIGHT)
        self._waits: set[trio.CancelScope] = set()
        self._has_session = trio.Event()
        self._stopped = trio.Event()
        self._handler = _Handler(server.host, security.tls, self._timeout_s, self._on_thread_end)
        self.client = KazooClient(
            str(Server(ip, server.port)),
            timeout=session_timeout_s,
            handler=self._handler,
            connection_retry={"max_tries": 0},
            default_acl=CREATOR_ALL_ACL if security.closes_nodes else None,
            sasl_options=_sasl_options(security),
            logger=logging.Logger("kazoo", logging.CRITICAL),  # it logs each request, with its data
        )
        self.client.add_listener(self._on_state)

    async def open(self) -> None:
        """Connect and log in. Raises `Interrupted`."""
        try:
            self.client.start_async()
        except (OSError, RuntimeError) as error:  # out of descriptors, or of threads
            self.end(str(error))
        with self._while_open(math.inf):  # kazoo has a time limit of its own
            await self._has_session.wait()
        # kazoo reports the session before it logs in, and sends requests only after.
        try:
            await self.call(lambda client: client.sync_async("/"))
        except exceptions.KazooException as error:
            raise Interrupted(f"it answers {type(error).__name__}") from error
        self._handler.writes_left = math.inf

    async def call(self, start: Callable[[Any], Any]) -> Any:
        """Make one of the client's `*_async` calls and wait for its result. Cancelling does not take the call back."""
        pending, done = None, trio.Event()

        def finish() -> None:
            if not done.is_set():
                done.set()
                self._slots.release()

        with self._while_open(self._timeout_s):
            await self._slots.acquire()
            pending = start(self.client)
            pending.rawlink(lambda _: self._from_thread(finish))
            await done.wait()
        if pending is not None and pending.ready() and not self.ended.is_set():
            if not isinstance(pending.exception, _LOST):
                self.raise_if_denied(pending.exception)
                return pending.get_nowait()
            self.end(self._why_lost())
        self.end(f"no answer within {self._timeout_s:g} s")
        raise Interrupted(self._reason)

    async def get(self, path: str, *, watch: bool = False) -> ZNode | None:
        """Read a node, if it exists. Only then can it be watched this way."""
        try:
            data, stat = await self.call(lambda client: client.get_async(path, self._watcher if watch else None))
        except exceptions.NoNodeError:
            return None
        return ZNode(data or b"", stat.version, (stat.czxid, stat.ctime))

    async def exists(self, path: str, *, watch: bool = False) -> bool:
        return await self.call(lambda client: client.exists_async(path, self._watcher if watch else None)) is not None

    async def children(self, path: str) -> list[str]:
        try:
            return sorted(await self.call(lambda client: client.get_children_async(path)))
        except exceptions.NoNodeError:
            return []

    def raise_if_denied(self, result: object) -> None:
        if isinstance(result, exceptions.NoAuthError):
            raise StoreError(
                f"ZooKeeper at {self._server} denies this broker the cluster's nodes: give all brokers the same "
                "zookeeper.sasl.username, or certificates with the same subject"
            )
        if isinstance(result, exceptions.InvalidACLError):
            raise StoreError(
                f"ZooKeeper at {self._server} has not authenticated this broker, so the nodes cannot be closed: "
                "give ZooKeeper a SASL user for it, or let it ask for client certificates"
            )

    def end(self, reason: str = "the connection was closed") -> None:
        """Close the connection without blocking. If ZooKeeper still hears of it, its ephemeral nodes go at once."""
        if not self.ended.is_set():
            self._reason = reason
            self.ended.set()
            for wait in self._waits:
                wait.cancel()
            trio.lowlevel.start_thread_soon(self._stop_client, lambda _: self._from_thread(self._stopped.set))

    async def aclose(self) -> None:
        self.end()
        await self._stopped.wait()

    @contextmanager
    def _while_open(self, timeout_s: float) -> Iterator[None]:
        """Leave the block early when the connection ends, or after that time."""
        with trio.move_on_after(0 if self.ended.is_set() else timeout_s) as wait:
            self._waits.add(wait)
            try:
                yield
            finally:
                self._waits.remove(wait)

    def _why_lost(self) -> str:
        if self.client.client_state == KeeperState.AUTH_FAILED:
            return f"it refuses the login of {self._security.username!r} (zookeeper.sasl.username and .password)"
        return "it closed the connection"

    # On kazoo's threads

    def _stop_client(self) -> None:
        try:
            self.client.stop()
        finally:
            self.client.close()

    def _watcher(self, _event: object) -> None:
        self._from_thread(self._notify)

    def _on_state(self, state: str) -> None:
        if state == KazooState.CONNECTED:
            self._from_thread(self._has_session.set)
        else:
            self._from_thread(self.end, self._why_lost())

    def _on_thread_end(self, reason: str) -> None:
        self._from_thread(self.end, reason)

    def _from_thread(self, callback: Callable[..., None], *arguments: object) -> None:
        with suppress(trio.RunFinishedError):
            self._token.run_sync_soon(callback, *arguments)


class _Handler(SequentialThreadingHandler):  # type: ignore[misc]
    """Gives kazoo its socket and its threads, and reports when the client has given up."""

    def __init__(self, host: str, tls: ssl.SSLContext | None, timeout_s: float, on_end: Callable[[str], None]) -> None:
        super().__init__()
        self._host = host
        self._tls = tls
        self._timeout_s = timeout_s
        self._on_end = on_end
        self.writes_left: float = _MAX_WRITES_TO_LOG_IN

    def create_connection(self, address: tuple[str, int], **_: object) -> socket.socket:
        try:
            plain = socket.create_connection(address, self._timeout_s)
            plain.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
            return self._tls.wrap_socket(plain, server_hostname=self._host) if self._tls else plain
        except OSError as error:
            self._on_end(str(error.strerror or error))
            raise

    def select(self, readers: list[socket.socket], writers: list[socket.socket], *others: Any) -> Any:
        """Counts what TLS has decrypted and kazoo has not read yet, which the operating system knows nothing of."""
        self.writes_left -= len(writers)
        if self.writes_left < 0:
            self._on_end("it does not take part in the login: give it SASL users")
            raise ConnectionAbortedError
        buffered = [reader for reader in readers if isinstance(reader, ssl.SSLSocket) and reader.pending()]
        return (buffered, [], []) if buffered else super().select(readers, writers, *others)

    def spawn(self, function: Callable[[], None]) -> threading.Thread:
        def run() -> None:
            try:
                function()
            except Exception as error:  # kazoo lets an answer that it does not know end its thread
                self._on_end(f"its answer cannot be used ({type(error).__name__})")
            else:
                self._on_end("it gives no session: it may lack a quorum, or differ from the broker about TLS")

        thread = threading.Thread(target=run, name="kazoo", daemon=True)
        thread.start()
        return thread


def _sasl_options(security: ZooKeeperSecurity) -> dict[str, str | bytes] | None:
    if not (security.username and security.password):
        return None
    # RFC 2831 hashes a password as Latin-1 if it fits. ZooKeeper does so, and pure-sasl leaves it to its caller.
    password = security.password.encode("latin-1" if max(security.password) <= "\xff" else "utf-8", "replace")
    return {"mechanism": "DIGEST-MD5", "username": security.username, "password": password}
