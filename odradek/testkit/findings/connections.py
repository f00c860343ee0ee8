"""Feeds the clients' traffic of all brokers of one process to one `ClientChecker`."""

from __future__ import annotations

from typing import TYPE_CHECKING

import msgspec
import trio

from odradek.broker.network.peer_names import is_a_broker
from odradek.broker.requests.hooks import Observer, Side
from odradek.testkit.findings import traffic
from odradek.testkit.findings.facts import HostFacts
from odradek.testkit.services.instance import instance_of

if TYPE_CHECKING:
    from odradek.broker.hosting.host import Host
    from odradek.broker.requests.exchange import Exchange
    from odradek.broker.requests.session import Session
    from odradek.testkit.findings.checker import ClientChecker
    from odradek.wire.declaration import Response
    from odradek.wire.errors import MalformedMessage

_LONGEST_CATCH_UP_S = 1.0
_SHORTEST_CLIENT_TIMEOUT_S = 0.01


class _Checked(msgspec.Struct):
    connection: traffic.ClientConnection
    ended: trio.Event


class ConnectionObserver(Observer):
    """Checks the connections that are opened while it is installed."""

    def __init__(self, host: Host) -> None:
        from odradek.broker.apis.api_versions import advertised_versions
        from odradek.testkit.findings.checker import ClientChecker

        advertised = {api.api_key: range(api.min_version, api.max_version + 1) for api in advertised_versions()}
        self.checker: ClientChecker = ClientChecker(
            trio.current_time, host.env.clock.now_ms, advertised, facts=HostFacts(host)
        )
        assert self.checker.work is not None
        self._work, self._duplicates = self.checker.work, self.checker.work.duplicates
        self._connections: dict[Session, _Checked] = {}
        self._unanswered: dict[Exchange, traffic.Exchange] = {}

    async def catch_up(self) -> None:
        """Wait for the brokers to read to the end of the connections that clients have just closed, and search logs."""
        unfinished = set(self.checker.with_unfinished_work())
        ending = [
            known.ended
            for session, known in self._connections.items()
            if known.connection in unfinished and session.connection and session.connection.peer_has_closed()
        ]
        with trio.move_on_after(_LONGEST_CATCH_UP_S):
            for ended in ending:
                await ended.wait()
        for exchange, seen in self._unanswered.items():
            if seen.writes and _client_has_closed(exchange):
                self._duplicates.lost(seen, client_has_closed=True)
        await self._duplicates.search()

    async def leave_logs(self) -> None:
        """Search the logs a last time and forget what is known of them, before others take their place."""
        await self._duplicates.search()
        self._work.forget_logs()

    def opened(self, session: Session, broker_id: int) -> None:
        self._connections[session] = _Checked(traffic.ClientConnection(broker_id), trio.Event())

    def received(self, exchange: Exchange) -> None:
        session = exchange.context.session
        if exchange.is_from_broker or (known := self._connections.get(session)) is None:
            return
        arrived_at = session.arrived_at or exchange.received_at
        seen = self.checker.begin(known.connection, exchange.header, exchange.body, arrived_at)
        if exchange.problem is not None:
            self.checker.malformed(seen, exchange.problem)
        elif exchange.is_large:
            self.checker.skipped(seen)
        elif exchange.request is not None:
            self.checker.decoded(seen, exchange.request, exchange.trailing_bytes)
            self._unanswered[exchange] = seen

    def delayed(self, exchange: Exchange, response: Response) -> None:
        if seen := self._unanswered.get(exchange):
            self.checker.delayed(seen, response)

    def answered(self, exchange: Exchange) -> None:
        if (seen := self._unanswered.pop(exchange, None)) and exchange.response is not None:
            self.checker.end(seen, exchange.response, exchange.errors, exchange.answered_at)
            is_late = seen.writes and exchange.answered_at - exchange.received_at > _SHORTEST_CLIENT_TIMEOUT_S
            if is_late and _client_has_closed(exchange):
                self._duplicates.lost(seen, client_has_closed=True)

    def dropped(self, exchange: Exchange) -> None:
        if (seen := self._unanswered.pop(exchange, None)) and seen.writes:
            self._duplicates.lost(seen, client_has_closed=_client_has_closed(exchange))

    def unreadable(self, session: Session, problem: MalformedMessage) -> None:
        if (known := self._connections.get(session)) and not (is_a_broker(session.client_id) or _was_killed(session)):
            self.checker.unreadable(known.connection, problem)

    def closed(self, session: Session, by: Side) -> None:
        if known := self._connections.pop(session, None):
            self.checker.closed(known.connection, "broker" if _was_killed(session) else by)
            known.ended.set()


def _was_killed(session: Session) -> bool:
    """Whether a test or a fault has killed the service without notice, so that it could not tidy up."""
    instance = instance_of(session)
    return instance is not None and instance.was_killed and not instance.was_stopped


def _client_has_closed(exchange: Exchange) -> bool:
    session = exchange.context.session
    return session.connection is not None and not session.is_cut_off and session.connection.peer_has_closed()
