"""One request and its reply, also when the reply comes before the request has been read."""

import trio
from starlette.responses import Response
from starlette.types import Message, Receive, Send

_LINGER_S = 5


class Exchange:
    def __init__(self, receive: Receive, send: Send) -> None:
        self._receive = receive
        self._send = send
        self._is_read = trio.Event()

    async def receive(self) -> Message:
        message = await self._receive()
        if not message.get("more_body"):
            self._is_read.set()
        return message

    async def reply(self, response: Response) -> None:
        """Send the reply at once, but end it only when the rest of the body has been dropped.

        Most clients send all before they read. If we closed on them, they would report only a broken pipe.
        """
        await self._send(
            {"type": "http.response.start", "status": response.status_code, "headers": response.raw_headers}
        )
        await self._send({"type": "http.response.body", "body": response.body, "more_body": True})
        async with trio.open_nursery() as nursery:
            nursery.start_soon(self._drop_input)
            with trio.move_on_after(_LINGER_S):
                await self._is_read.wait()
            await self._send({"type": "http.response.body"})
            nursery.cancel_scope.cancel()

    async def _drop_input(self) -> None:
        """hypercorn's queue is short, and while it is full the connection cannot even close."""
        while True:
            await self.receive()
