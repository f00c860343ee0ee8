"""How the brokers of one process feed their clients' traffic to one observer. It outlives a broker's restart."""

from __future__ import annotations

from typing import TYPE_CHECKING

import trio

from odradek.broker.network.peer_names import is_a_broker
from odradek.testkit.findings.traffic import Conversation, Exchange, Side

if TYPE_CHECKING:
    from odradek.broker.network.environment import Clock
    from odradek.broker.network.framing import FrameReader
    from odradek.testkit.findings.checker import ClientChecker
    from odradek.wire.errors import MalformedMessage
    from odradek.wire.frames import RequestHeader


class CheckedConnections:
    """While there is no observer, a session has no `ConnectionObserver`, and a request costs two looks at that."""

    def __init__(self) -> None:
        self.observer: ClientChecker | None = None

    def begin(self, clock: Clock) -> None:
        """Start afresh, with no findings."""
        from odradek.broker.apis.api_versions import advertised_versions
        from odradek.testkit.findings.checker import ClientChecker

        advertised = {api.api_key: range(api.min_version, api.max_version + 1) for api in advertised_versions()}
        self.observer = ClientChecker(trio.current_time, clock.now_ms, advertised)

    def watch(self, broker_id: int) -> ConnectionObserver | None:
        return None if self.observer is None else ConnectionObserver(self, self.observer, Conversation(broker_id))


class ConnectionObserver:
    """On one connection."""

    def __init__(self, lookout: CheckedConnections, observer: ClientChecker, conversation: Conversation) -> None:
        self._lookout = lookout
        self.observer = observer
        self.conversation = conversation
        self.ended = trio.Event()
        self._is_a_broker = self._has_judged_last = False

    def asked(self, header: RequestHeader, body: memoryview, max_elements: int) -> Exchange | None:
        self._is_a_broker = is_a_broker(header.client_id)
        if self._is_a_broker or self._lookout.observer is not self.observer:
            return None
        exchange = self.observer.asked(self.conversation, header, body, max_elements)
        self._has_judged_last = exchange.request is None
        return exchange

    def unreadable(self, problem: MalformedMessage) -> None:
        if not self._has_judged_last and not self._is_a_broker:
            self.observer.unreadable(self.conversation, problem)

    async def while_muted(self, frames: FrameReader, until: float) -> None:
        """A throttled connection is not read, which would make every client look patient."""
        if (throttle := self.conversation.throttle) and frames.has_whole_frame():
            self.conversation.arrived_at = throttle.told_at  # at the latest, however late a busy broker gets here
            return
        with trio.move_on_at(until):
            await frames.wait_for_bytes()
            self.conversation.arrived_at = trio.current_time()

    def closed(self, by: Side) -> None:
        self.observer.closed(self.conversation, by)
        self.ended.set()
