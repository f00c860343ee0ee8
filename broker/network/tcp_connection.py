"""A connection on one of the machine's own sockets.

It uses a plain non-blocking socket and asks trio only to wait: trio's own sockets would go through the scheduler on
every send as well, which doubles the cost of a small request.
"""

import os
import select
import socket
import sys
from collections import deque
from collections.abc import Callable, Coroutine, Sequence
from contextlib import suppress
from itertools import islice
from time import perf_counter  # on Windows `monotonic` moves in steps of 16 ms, far longer than a turn
from typing import Any, TypeVar

import trio
from trio.lowlevel import notify_closing, wait_readable, wait_writable

from odradek.broker.network.descriptors import SocketBudget
from odradek.broker.network.file_range import FileRange
from odradek.broker.network.interfaces import ConnectionFailed
from odradek.wire.frames import Buffer

Room = TypeVar("Room")
Received = TypeVar("Received")

CAN_SEND_FILES = sys.platform == "linux"
LONGEST_TURN_S = 0.001
"""How long a task goes on reading what has already arrived, before other tasks run."""

_MORE_FOLLOWS: int = getattr(socket, "MSG_MORE", 0)  # keeps a header from travelling as a packet of its own
_MAX_PARTS_PER_SEND = 512  # below every system's IOV_MAX


class TcpConnection:
    def __init__(self, connected: socket.socket, budget: SocketBudget | None = None) -> None:
        self._socket = connected
        self._budget = budget
        self.on_progress: Callable[[], None] = lambda: None
        """Called when a peer that kept a send waiting has read some more."""
        self.on_close: Callable[[], None] | None = None
        """Called just before the socket is closed."""
        self.is_readable = False
        """Whether bytes are known to have arrived since the last read."""
        self._turn_ends = 0.0
        try:
            connected.setblocking(False)
            connected.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
            self.local_host: str = connected.getsockname()[0]
            peer = connected.getpeername()
            self.peer_host: str = peer[0]
            self.peer_port: int = peer[1]
        except OSError:
            connected.close()
            raise
        if budget is not None:
            budget.open.add(self)

    def fileno(self) -> int:
        return self._socket.fileno()

    def has_buffered_bytes(self) -> bool:
        return False

    async def until_readable(self) -> None:
        """Wait for bytes, or for the peer to close. Raises ConnectionFailed."""
        if (descriptor := self._socket.fileno()) == -1:
            raise ConnectionFailed("the connection is closed")
        try:
            await wait_readable(descriptor)
        except (OSError, trio.ClosedResourceError) as error:
            raise ConnectionFailed(f"the connection broke: {error}") from None
        self.is_readable = True

    def receive_some(self, max_bytes: int) -> Coroutine[Any, Any, bytes]:
        return self._receive(self._socket.recv, max_bytes)

    def receive_into(self, room: memoryview) -> Coroutine[Any, Any, int]:
        """Like `receive_some`, without the copy."""
        return self._receive(self._socket.recv_into, room)

    async def _receive(self, receive: Callable[[Room], Received], room: Room) -> Received:
        """Receive some bytes. A busy peer has sent more by now, so during its turn we look before we wait."""
        if not self.is_readable and perf_counter() > self._turn_ends:
            await self.until_readable()
        while True:
            if self.is_readable:
                self.is_readable, self._turn_ends = False, perf_counter() + LONGEST_TURN_S
            try:
                return receive(room)
            except BlockingIOError:
                pass
            except (OSError, ValueError) as error:
                raise ConnectionFailed(f"the connection broke: {error}") from None
            await self.until_readable()

    async def send(self, parts: Sequence[Buffer | FileRange]) -> None:
        try:
            if len(parts) == 1 and not isinstance(only := parts[0], FileRange):  # nearly every reply
                try:
                    sent = self._socket.send(only)
                except BlockingIOError:
                    sent = 0
                if sent == len(only):
                    return
                parts = [memoryview(only)[sent:]]
            await self._send_parts(parts)
        except (OSError, ValueError, trio.ClosedResourceError) as error:
            raise ConnectionFailed(f"the connection broke: {error}") from None

    async def _send_parts(self, parts: Sequence[Buffer | FileRange]) -> None:
        buffers: deque[Buffer] = deque()
        for part in parts:
            if isinstance(part, FileRange):
                await self._send_buffers(buffers, _MORE_FOLLOWS)
                await self._send_file(part)
            else:
                buffers.append(part)
        await self._send_buffers(buffers, 0)

    async def _send_buffers(self, unsent: deque[Buffer], flags: int) -> None:
        while unsent:
            try:
                if sys.platform == "win32":
                    sent = self._socket.send(unsent[0])
                else:
                    sent = self._socket.sendmsg(islice(unsent, _MAX_PARTS_PER_SEND), (), flags)
            except BlockingIOError:
                await self._until_writable()
                continue
            while unsent and sent >= len(unsent[0]):
                sent -= len(unsent.popleft())
            if sent:
                unsent[0] = memoryview(unsent[0])[sent:]
                await self._until_writable()  # also where a reply of 50 MB lets the others have a turn

    async def _send_file(self, part: FileRange) -> None:
        if sys.platform == "linux":
            position, end = part.position, part.position + part.size
            while part.is_intact():
                with suppress(BlockingIOError):
                    sent = os.sendfile(self._socket.fileno(), part.descriptor, position, end - position)
                    if not sent:
                        break
                    position += sent
                if position == end:
                    part.close()
                    return
                await self._until_writable()
        raise ConnectionFailed("the log was truncated while it was being sent")

    async def _until_writable(self) -> None:
        await wait_writable(self._socket)
        self.on_progress()

    def peer_has_closed(self) -> bool:
        try:
            if sys.platform == "linux":  # also sees an end that lies behind unread requests
                poller = select.poll()
                poller.register(self._socket, select.POLLRDHUP)
                return bool(poller.poll(0))
            else:  # noqa: RET505
                return not self._socket.recv(1, socket.MSG_PEEK)
        except BlockingIOError:
            return False
        except (OSError, ValueError):
            return True

    def detach(self) -> socket.socket:
        """Give the socket to code that does its own reading and writing. It stays counted until `close`."""
        return socket.socket(fileno=self._socket.detach())

    def close(self) -> None:
        if self._budget is not None:
            self._budget.open.discard(self)
        if self._socket.fileno() != -1:
            if self.on_close is not None:
                self.on_close()
            notify_closing(self._socket)
            self._socket.close()
