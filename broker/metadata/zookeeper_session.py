"""kazoo under trio. Its callbacks run on its own threads, and do nothing there but wake a task."""

import logging
from collections.abc import AsyncIterator, Callable
from contextlib import asynccontextmanager, suppress
from typing import Any, Final

import trio

from odradek.broker.metadata.store import StoreError

try:
    from kazoo.client import KazooClient, KazooState
    from kazoo.exceptions import (
        ConnectionLoss,
        KazooException,
        NoNodeError,
        OperationTimeoutError,
        SessionExpiredError,
        SessionMovedError,
    )
    from kazoo.handlers.threading import KazooTimeoutError
except ImportError as error:
    raise StoreError("zookeeper.connect needs kazoo: pip install 'odradek[cluster]'") from error

__all__ = ["INTERRUPTED", "KazooException", "ZooKeeperSession", "connect", "log"]

# After one of these, a write may or may not have been applied.
INTERRUPTED: Final = (ConnectionLoss, SessionExpiredError, SessionMovedError, OperationTimeoutError)

_RETRY_S: Final = 0.1
_CLOSE_TIMEOUT_S: Final = 2

log = logging.getLogger("odradek.zookeeper")


class ZooKeeperSession:
    def __init__(self, hosts: str, session_timeout_s: float) -> None:
        self.hosts = hosts
        self.disconnections = 0
        self.stirred = trio.Event()
        """Set when a watch fires or the connection changes. Take it before the read that leaves the watch."""
        self._token = trio.lowlevel.current_trio_token()
        self._is_closing = False
        quiet = logging.Logger("kazoo", logging.CRITICAL)  # it logs each failed attempt to connect
        retry = {"max_tries": -1, "delay": _RETRY_S, "max_delay": 1}
        self.client = KazooClient(hosts, timeout=session_timeout_s, connection_retry=retry, logger=quiet)
        self.client.add_listener(lambda state: self._from_thread(self._on_state, state))

    def watcher(self, _event: object) -> None:
        self._from_thread(self._stir)

    async def result(self, pending: Any) -> Any:
        """Wait for one of kazoo's `*_async` calls. Cancelling does not take the call back."""
        done = trio.Event()
        pending.rawlink(lambda _: self._from_thread(done.set))
        await done.wait()
        return pending.get_nowait()

    async def read(self, call: Callable[[], Any]) -> Any:
        """Repeat a call that changes nothing until it gets through. None if there is no such node."""
        while True:
            try:
                return await self.result(call())
            except NoNodeError:
                return None
            except INTERRUPTED:
                await trio.sleep(_RETRY_S)

    async def get(self, path: str, *, watch: bool = False) -> tuple[bytes, int] | None:
        """A node's data and version. Only a node that exists can be watched this way."""
        found = await self.read(lambda: self.client.get_async(path, self.watcher if watch else None))
        return None if found is None else (found[0], found[1].version)

    async def exists(self, path: str, *, watch: bool = False) -> bool:
        return await self.read(lambda: self.client.exists_async(path, self.watcher if watch else None)) is not None

    async def children(self, path: str) -> list[str]:
        return sorted(await self.read(lambda: self.client.get_children_async(path)) or ())

    async def applied(self, transaction: Any) -> bool:
        """Commit once, never again blindly. kazoo does not raise a transaction's errors: it returns them."""
        return not any(isinstance(result, Exception) for result in await self.result(transaction.commit_async()))

    def close(self) -> None:
        """Blocks. Ending the session removes the controller's node at once."""
        self._is_closing = True
        self.client.stop()
        self.client.close()

    def _on_state(self, state: str) -> None:
        # A client that is cut off hears SUSPENDED and never LOST, so the two count the same.
        if state != KazooState.CONNECTED and not self._is_closing:
            self.disconnections += 1
            if state == KazooState.SUSPENDED:
                log.warning("Lost ZooKeeper at %s: leaders go on serving, but metadata cannot change", self.hosts)
        elif self.disconnections and not self._is_closing:
            log.warning("ZooKeeper at %s is back", self.hosts)
        self._stir()  # watches do not outlive a connection

    def _stir(self) -> None:
        self.stirred.set()
        self.stirred = trio.Event()

    def _from_thread(self, callback: Callable[..., None], *arguments: object) -> None:
        with suppress(trio.RunFinishedError):
            self._token.run_sync_soon(callback, *arguments)


@asynccontextmanager
async def connect(hosts: str, session_timeout_s: float, timeout_s: float) -> AsyncIterator[ZooKeeperSession]:
    try:
        session = ZooKeeperSession(hosts, session_timeout_s)
    except ValueError as error:
        raise StoreError(f"zookeeper.connect must be host:port,...[/chroot], and {hosts!r} is not: {error}") from None
    try:
        try:
            await trio.to_thread.run_sync(session.client.start, timeout_s, abandon_on_cancel=True)
        except KazooTimeoutError:
            raise StoreError(f"cannot reach ZooKeeper at {hosts} (zookeeper.connect) within {timeout_s:g} s") from None
        yield session
    finally:
        with trio.move_on_after(_CLOSE_TIMEOUT_S, shield=True):
            await trio.to_thread.run_sync(session.close, abandon_on_cancel=True)
