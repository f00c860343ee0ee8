"""Notices that the target has died."""

from contextlib import suppress

import trio

from odradek.broker.network.client import Client, ConnectionFailed, LoginFailed
from odradek.conformance.target import Target
from odradek.wire.errors import MalformedMessage, Refusal
from odradek.wire.messages.api_versions import ApiVersionsRequest


class Liveness:
    """Watches the brokers that answered when it began. It serves for one life of the target."""

    def __init__(self, target: Target, timeout_s: float) -> None:
        self.lost = trio.Event()
        self.symptom = ""
        self._target = target
        self._timeout_s = timeout_s
        self._watched: list[int] = []
        self._clients: dict[int, Client] = {}
        self._asking = trio.Lock()
        self._rounds = 0

    async def begin(self) -> None:
        self._watched = [broker for broker in self._target.brokers if not await self._trouble_at(broker)]

    async def holds(self) -> bool:
        """Whether every broker answers a request that is sent after this call. Callers that wait together share one."""
        rounds = self._rounds
        async with self._asking:
            if rounds == self._rounds and not self.lost.is_set():
                self._rounds += 1
                for broker in self._watched:
                    # The first try can be on a connection that the broker has closed as idle.
                    if await self._trouble_at(broker) and (trouble := await self._trouble_at(broker)):
                        self.symptom = f"broker {broker} {trouble}"
                        self.lost.set()
                        break
        return not self.lost.is_set()

    def close(self) -> None:
        for client in self._clients.values():
            client.close()

    async def _trouble_at(self, broker: int) -> str:
        """Nothing if the broker answers at all. Whether it answers well is for the checks to say."""
        trouble = f"did not answer ApiVersions within {self._timeout_s:g} s"
        with trio.move_on_after(self._timeout_s):
            try:
                if broker not in self._clients:
                    self._clients[broker] = await self._target.connect(self._target.brokers[broker])
                client = self._clients[broker]
                await client.send(ApiVersionsRequest(), 0)
                client.in_flight.pop_oldest()
                with suppress(MalformedMessage):
                    if await client.next_payload() is None:
                        raise ConnectionFailed("closed")
                return ""
            except (LoginFailed, Refusal):
                return ""
            except ConnectionFailed:
                trouble = "no longer takes connections"
        if broker in self._clients:
            self._clients.pop(broker).close()
        return trouble
