"""The replies of one connection on their way out, in the order of their requests."""

from collections import deque
from collections.abc import Awaitable, Callable
from contextlib import suppress
from typing import NamedTuple, Self

import trio
from trio.lowlevel import ParkingLot

from odradek.broker.network.buffers import SMALL_BYTES, ConnectionBuffers
from odradek.broker.network.interfaces import Connection, ConnectionFailed
from odradek.wire.frames import Buffer

_MOST_HELD_BYTES = 16 * 1024


class Promise(NamedTuple):
    """The reply to a request that has had its effect, and now only waits, as a write does for its replicas."""

    is_ready: Callable[[], bool]
    reply: Callable[[], Awaitable[list[Buffer]]]


class ReplyQueue:
    """Lets a connection go on to its next request before the last reply has left.

    The replies to pipelined requests share one write, since a write costs about as much as a small request. They are
    held only while the connection's own task keeps running. Should that have to wait, as it does for a long poll, a
    second task, the courier, gets its turn and sends what is held. The courier also keeps the promises.
    """

    def __init__(self, connection: Connection, buffers: ConnectionBuffers, nursery: trio.Nursery) -> None:
        self.promises: deque[Promise] = deque()  # all later than what is held
        self._connection = connection
        self._buffers = buffers
        self._nursery = nursery
        self._held = bytearray()
        self._courier: ParkingLot | None = None  # most connections never need one
        self._courier_is_awake = self._courier_is_sending = False
        self._courier_failure: Exception | None = None
        self._owner = ParkingLot()  # where the connection's own task waits for the courier
        self._is_closed = False

    async def __aenter__(self) -> Self:
        return self

    async def __aexit__(self, kind: object, error: BaseException | None, traceback: object) -> None:
        """The requests before one that ends the connection are still answered."""
        try:
            if error is None or isinstance(error, Exception):
                with suppress(ConnectionFailed):
                    await self.send([])
                if self._courier_failure is not None:
                    raise self._courier_failure
        finally:
            self._is_closed = True
            if self._courier is not None:
                self._courier.unpark()

    def hold(self, reply: list[Buffer]) -> bool:
        """Take a small reply, to go with the next. If the answer is no, `send` it. Else mind `may_wait`."""
        if self.promises or len(reply) > 1 or len(self._held) + len(reply[0]) > _MOST_HELD_BYTES:
            return False
        self._held += reply[0]
        if self._buffers.reply is not None:
            self._buffers.release_reply()
        return True

    def may_wait(self) -> None:
        """Call before anything that could wait. Calling the courier in vain costs a third of a small request."""
        if self._held and not self._courier_is_awake:
            self._call_courier()

    async def promise(self, promise: Promise, most: int) -> None:
        self.promises.append(promise)
        self._call_courier()
        while len(self.promises) >= most:
            await self._owner.park()

    async def until_promises_are_kept(self) -> None:
        while self.promises or self._courier_is_sending:
            await self._owner.park()

    async def send(self, reply: list[Buffer]) -> None:
        """Send all earlier replies, and then this. Raises ConnectionFailed."""
        buffers = self._buffers
        if len(reply) > 1 or (reply and len(reply[0]) > SMALL_BYTES):
            buffers.hold_reply(reply)
        elif buffers.reply is not None:
            buffers.release_reply()
        if self._courier is not None:
            await self.until_promises_are_kept()
        if self._held:
            held, self._held = self._held, bytearray()
            reply = [held + reply[0], *reply[1:]] if reply and buffers.reply is None else [held, *reply]
        if reply:
            await self._connection.send(reply)
        if buffers.reply is not None:
            buffers.release_reply()

    def _call_courier(self) -> None:
        self._courier_is_awake = True
        if self._courier is None:
            self._courier = ParkingLot()
            self._nursery.start_soon(self._deliver, self._courier)
        else:
            self._courier.unpark()

    async def _deliver(self, courier: ParkingLot) -> None:
        while not self._is_closed:
            if not self._held and not self.promises:
                self._courier_is_awake = False
                await courier.park()
                continue
            try:
                if self.promises and (not self._held or self.promises[0].is_ready()):
                    await self._keep_a_promise()
                else:
                    await self._send_what_is_held()
            except Exception as error:
                if not isinstance(error, ConnectionFailed):
                    self._courier_failure = error
                self._connection.close()  # which is how the connection's own task hears of it
            self._owner.unpark()

    async def _keep_a_promise(self) -> None:
        try:
            reply = await self.promises[0].reply()
            self._held += b"".join(reply)
        finally:
            self.promises.popleft()

    async def _send_what_is_held(self) -> None:
        held, self._held, self._courier_is_sending = self._held, bytearray(), True
        buffers = self._buffers.another()
        try:
            if len(held) > SMALL_BYTES:
                buffers.hold_reply([held])
            await self._connection.send([held])
        finally:
            buffers.release_reply()
            self._courier_is_sending = False
