"""Fences the brokers that have died. Kafka's counterpart is `BrokerHeartbeatManager`.

The sure way is its silence for a whole session timeout. The quick way is a hint: its heartbeat connection closed and
its port refuses a new one. A wrong guess costs a failover and never a record, since safety rests on epochs.
"""

from contextlib import suppress
from functools import partial
from typing import Final

import msgspec
import trio

from odradek.broker.controller.writer import MetadataWriter
from odradek.broker.metadata.context import BrokerContext
from odradek.broker.metadata.peers import Peers
from odradek.coordinator.controller.brokers import fence
from odradek.wire.errors import Refusal

# A dying process may close its listener a moment after its connections.
_PROBE_PAUSES_S: Final = (0, 0.02, 0.1, 0.5)


class _Session(msgspec.Struct, eq=False):
    broker_id: int
    epoch: int
    deadline: float
    due_revision: int  # where the metadata stood when the session began or was last renewed
    connection_id: int | None = None  # the id of the open connection that its heartbeats come on


class BrokerHeartbeats:
    """Keeps a session for each broker. Sessions are not stored, so a new controller gives every broker a fresh one."""

    def __init__(self, broker: BrokerContext, writer: MetadataWriter, tasks: trio.Nursery, peers: Peers) -> None:
        self._broker = broker
        self._peers = peers
        self._writer = writer
        self._tasks = tasks
        self._timeout_s: float = broker.settings["broker.session.timeout.ms"] / 1000
        self._sessions: dict[int, _Session] = {}

    def expect_all(self, predecessor: int, silence_s: float) -> None:
        """Start a session for each live broker, and probe its port, since it may have died with the last controller.

        If that one was deposed by falling silent, its silence so far counts against its session. It keeps the
        time of one heartbeat, which a living broker sends as soon as it hears of us.
        """
        for broker in self._broker.metadata.image.live_brokers():
            session = self._session(broker.id, broker.epoch)
            if broker.id == predecessor and session.connection_id is None:
                interval_s = self._broker.settings["broker.heartbeat.interval.ms"] / 1000
                session.deadline -= min(silence_s, max(0, self._timeout_s - interval_s))
            if broker.id != self._broker.id:
                self._tasks.start_soon(self._probe, session)

    def heard(self, broker_id: int, epoch: int, revision: int, connection_id: int) -> bool:
        """Count a heartbeat, unless the broker has stopped following the metadata: it would never see what it leads."""
        session = self._session(broker_id, epoch)
        session.connection_id = connection_id
        if revision < session.due_revision:
            return False
        session.due_revision = self._broker.metadata.image.revision
        session.deadline = trio.current_time() + self._timeout_s
        return True

    def is_connected(self, broker_id: int) -> bool:
        session = self._sessions.get(broker_id)
        return session is not None and session.connection_id is not None

    def connection_closed(self, broker_id: int, connection_id: int) -> None:
        session = self._sessions.get(broker_id)
        if session and session.connection_id == connection_id:
            session.connection_id = None
            self._tasks.start_soon(self._probe, session)

    def close(self) -> None:
        self._sessions.clear()

    def _session(self, broker_id: int, epoch: int) -> _Session:
        session = self._sessions.get(broker_id)
        if session is None or session.epoch != epoch:
            deadline = trio.current_time() + self._timeout_s
            session = self._sessions[broker_id] = _Session(
                broker_id, epoch, deadline, self._broker.metadata.image.revision
            )
            self._tasks.start_soon(self._expire, session)
        return session

    async def _expire(self, session: _Session) -> None:
        while (deadline := session.deadline) > trio.current_time():
            await trio.sleep_until(deadline)
            if trio.current_time() > deadline + self._timeout_s / 4:
                # It is this process that stood still, as on a laptop that slept. The heartbeats may be waiting.
                session.deadline = max(session.deadline, trio.current_time() + self._timeout_s / 2)
        if self._sessions.get(session.broker_id) is session:
            del self._sessions[session.broker_id]
            await self._fence(session, f"no heartbeat kept it alive for {self._timeout_s:g} s")

    async def _probe(self, session: _Session) -> None:
        for pause_s in () if self._broker.settings["strict"] else _PROBE_PAUSES_S:
            await trio.sleep(pause_s)
            if session.connection_id is not None or not self._is_unfenced(session):
                return
            if await self._peers.refuses_connections(session.broker_id) and session.connection_id is None:
                await self._fence(session, "its port refuses connections")

    async def _fence(self, session: _Session, reason: str) -> None:
        if self._is_unfenced(session):
            with suppress(Refusal):  # a new incarnation has taken its place, or the epoch is over
                await self._writer.execute(partial(fence, broker_id=session.broker_id, epoch=session.epoch))
                self._broker.log.info("Broker %d is fenced: %s", session.broker_id, reason)

    def _is_unfenced(self, session: _Session) -> bool:
        broker = self._broker.metadata.image.brokers.get(session.broker_id)
        return broker is not None and broker.epoch == session.epoch and not broker.fenced
