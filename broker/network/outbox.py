"""The replies of one connection on their way out."""

from contextlib import suppress
from typing import Self

import trio
from trio.lowlevel import ParkingLot

from odradek.broker.network.interfaces import Connection, ConnectionFailed
from odradek.wire.frames import Buffer

_MOST_HELD_BYTES = 16 * 1024


class Outbox:
    """Lets the replies to pipelined requests share one write, since a write costs about as much as a small request.

    A reply is held only while the connection's own task keeps running. Should a later request have to wait, as a long
    poll does, a second task, the courier, gets its turn and sends what is held.
    """

    def __init__(self, connection: Connection, nursery: trio.Nursery) -> None:
        self._connection = connection
        self._nursery = nursery
        self._held = bytearray()
        self._courier: ParkingLot | None = None  # most connections never need one
        self._courier_done: trio.Event | None = None  # while it is sending
        self._is_closed = False

    async def __aenter__(self) -> Self:
        return self

    async def __aexit__(self, kind: object, error: BaseException | None, traceback: object) -> None:
        """The requests before one that ends the connection are still answered."""
        try:
            if error is None or isinstance(error, Exception):
                with suppress(ConnectionFailed):
                    await self.send([])
        finally:
            self._is_closed = True
            if self._courier is not None:
                self._courier.unpark()

    def hold(self, reply: list[Buffer]) -> bool:
        """Take a small reply, to go with the next. If the answer is no, `send` it."""
        if len(reply) > 1 or len(self._held) + len(reply[0]) > _MOST_HELD_BYTES:
            return False
        if self._courier is None:
            self._courier = ParkingLot()
            self._nursery.start_soon(self._send_what_is_left, self._courier)
        elif not self._held:
            self._courier.unpark()
        self._held += reply[0]
        return True

    async def send(self, reply: list[Buffer]) -> None:
        """Send what is held, and then this. Raises ConnectionFailed."""
        while self._courier_done is not None:
            await self._courier_done.wait()
        if self._held:
            reply, self._held = [self._held, *reply], bytearray()
        if reply:
            await self._connection.send(reply)

    async def _send_what_is_left(self, courier: ParkingLot) -> None:
        while not self._is_closed:
            if not self._held:
                await courier.park()
                continue
            held, self._held = self._held, bytearray()
            done = self._courier_done = trio.Event()
            try:
                await self._connection.send([held])
            except ConnectionFailed:
                self._connection.close()  # which is how the connection's own task hears of it
            finally:
                self._courier_done = None
                done.set()
