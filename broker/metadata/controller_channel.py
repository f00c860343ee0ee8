"""Sends requests to whichever broker is the controller. Kafka's counterpart is `NodeToControllerChannelManager`."""

from collections.abc import Awaitable, Callable, Iterator
from contextlib import contextmanager
from typing import Final, Protocol, TypeVar

import trio

from odradek.broker.metadata.context import BrokerContext
from odradek.broker.network.interfaces import ConnectionFailed
from odradek.coordinator.controller.image import NO_CONTROLLER, MetadataDelta
from odradek.wire.errors import ErrorCode


class _HasErrorCode(Protocol):
    error_code: int


ResponseT = TypeVar("ResponseT", bound=_HasErrorCode)

_FIRST_PAUSE_S: Final = 0.02
_LONGEST_PAUSE_S: Final = 1
# The second comes from a stranger that now has the port of a controller that is gone.
_WRONG_ADDRESS: Final = (ErrorCode.NOT_CONTROLLER, ErrorCode.INCONSISTENT_CLUSTER_ID)


class ControllerChannel:
    def __init__(self, broker: BrokerContext) -> None:
        self._broker = broker
        self._attempts: dict[trio.CancelScope, None] = {}
        self.last_failure = "no controller has been elected"

    def on_delta(self, delta: MetadataDelta) -> None:
        if delta.controller:
            for attempt in self._attempts:
                attempt.cancel()

    @contextmanager
    def until_next_controller(self) -> Iterator[None]:
        """Leave the block early when a new controller announces itself."""
        with trio.CancelScope() as scope:
            self._attempts[scope] = None
            try:
                yield
            finally:
                del self._attempts[scope]

    async def call(self, send: Callable[[int], Awaitable[ResponseT]]) -> ResponseT:
        """Try `send(controller id)` until a controller answers. The caller sets the time limit."""
        while True:
            with self.until_next_controller():
                controller_id = self._broker.metadata.image.controller_id
                if controller_id == NO_CONTROLLER:
                    await trio.sleep_forever()
                return await self._insist(controller_id, send)

    async def _insist(self, controller_id: int, send: Callable[[int], Awaitable[ResponseT]]) -> ResponseT:
        pause_s = _FIRST_PAUSE_S
        while True:
            try:
                response = await send(controller_id)
            except ConnectionFailed as failure:
                self.last_failure = f"the controller, broker {controller_id}, cannot be reached: {failure}"
            else:
                if response.error_code not in _WRONG_ADDRESS:
                    return response
                self.last_failure = f"broker {controller_id} answers {ErrorCode(response.error_code).name}"
            await trio.sleep(pause_s)
            pause_s = min(2 * pause_s, _LONGEST_PAUSE_S)
