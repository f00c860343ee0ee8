"""One run of a service's program, from its start until its last process has ended."""

from __future__ import annotations

import logging
import signal
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from functools import partial
from typing import TYPE_CHECKING

import trio

from odradek.broker.hosting.errors import HostError
from odradek.broker.hosting.node import Node
from odradek.broker.hosting.ports import PortRefused
from odradek.broker.requests.context import CloseConnection
from odradek.broker.requests.session import Session
from odradek.testkit.services.memberships import Memberships
from odradek.testkit.services.output import LineCutter
from odradek.testkit.services.ports import OwnPorts
from odradek.testkit.services.process_tree import ProcessTree

if TYPE_CHECKING:
    from odradek.testkit.services.service import Service

_LAST_OUTPUT_S = 1  # a process that is beyond our reach can hold the pipe open
_OUTPUT_REST_S = 0.002


class Instance:
    """It is the `origin` of each connection that its processes make."""

    def __init__(self, service: Service, number: int, start_count: int) -> None:
        self.service = service
        self.number = number
        self.start_count = start_count
        self.name = service.name if number == 1 else f"{service.name}#{number}"
        self.memberships = Memberships(service.host)
        self.is_gone = False
        """Whether it has exited or is being killed. No request of its own is served after that."""
        self.is_paused = False
        self.was_killed = False
        self.stays_down_s = 0.0
        """How long the supervisor leaves it dead after a kill."""
        self.was_stopped = False
        self.status: int | None = None
        self.started_at = trio.current_time()
        self.ended = trio.Event()
        self.waits: set[trio.CancelScope] = set()
        """Those of its requests that a fault holds or delays."""
        self._host = service.host
        self._ports = OwnPorts(self._host, self)
        self._keeps_static_members = False
        self._last_connections: list[tuple[Node, int]] = []

    @property
    def pid(self) -> int:
        return self._tree.pid

    def address_of(self, broker_id: int) -> tuple[str, int] | None:
        return self._ports.address_of(broker_id)

    async def run(self, task_status: trio.TaskStatus[None] = trio.TASK_STATUS_IGNORED) -> None:
        """Start the program, and tidy up after it. Raises HostError if it cannot be started."""
        try:
            self._tree = await self._start()
            try:
                self._note(("started" if self.start_count == 1 else "started again") + f" as process {self.pid}")
                task_status.started()
                async with trio.open_nursery() as reading:
                    reading.start_soon(self._read_output)
                    if self.service.program.splits_output:
                        reading.start_soon(partial(self._read_output, of_errors=True))
                    self.status = await self._tree.wait()
                    self._refuse_requests()
                    reading.cancel_scope.deadline = trio.current_time() + _LAST_OUTPUT_S
            finally:
                await self._tree.aclose()
            if not self.was_killed:
                self._note(describe_exit(self.status))
            self._ports.close()
            await self._disconnect()
        finally:
            self.is_gone = True
            self._ports.close()
            self.ended.set()

    async def kill(self) -> None:
        """Send SIGKILL to all its processes, and return when they, their requests and their sessions have ended."""
        if not self.is_gone:
            self.was_killed = True
            self._keeps_static_members = False
            self._note("killed")
            self._refuse_requests()
            self._tree.kill()
        with trio.CancelScope(shield=True):
            await self.ended.wait()

    async def stop(self, *, keeps_static_members: bool = False) -> None:
        """Send SIGTERM, and kill it if it takes longer than the service allows."""
        if not self.is_gone:
            self.was_stopped = True
            self._keeps_static_members = keeps_static_members
            await self.resume()
            self._note("sent SIGTERM")
            self._tree.send_signal(signal.SIGTERM)
            with trio.move_on_after(self.service.program.stop_timeout_s):
                await self.ended.wait()
        await self.kill()

    async def pause(self) -> None:
        if not (self.is_gone or self.is_paused):
            self.is_paused = True
            self._note("paused")
            await self._tree.pause()

    async def resume(self) -> None:
        if self.is_paused and not self.is_gone:
            self.is_paused = False
            self._note("resumed")
            await self._tree.resume()

    async def end_sessions(self) -> None:
        """Remove its members from their groups, as their session timeout would."""
        self._note("evicted from its groups")
        await self.memberships.end([(node, session.id) for node, session in self._sessions()])

    async def _start(self) -> ProcessTree:
        program = self.service.program
        env = {"PYTHONUNBUFFERED": "1", **program.env, "ODRADEK_INSTANCE": str(self.number)}
        try:
            return await ProcessTree.start(
                [self._ports.redirect(argument) for argument in program.command],
                env={name: self._ports.redirect(text) for name, text in env.items()},
                cwd=program.cwd,
                captures_output=True,
                splits_output=program.splits_output,
                grace_s=program.stop_timeout_s,
            )
        except (OSError, PortRefused) as error:
            reason = error.strerror if isinstance(error, OSError) else error
            raise HostError(f"cannot run {program.command[0]!r}: {reason}") from None

    async def _read_output(self, *, of_errors: bool = False) -> None:
        output = self.service.errors if of_errors else self.service.output
        cutter, data = LineCutter(), None
        while data != b"":
            data = await self._tree.read_output(of_errors=of_errors)
            for line in cutter.feed(data):
                output.add(self.number, line)
                self.service.timeline.output(self.name, line)
            if data and not self.is_gone:
                await trio.sleep(_OUTPUT_REST_S)  # or a program that prints without end would hold up the brokers

    def _refuse_requests(self) -> None:
        self.is_gone = True
        self._last_connections += [(node, session.id) for node, session in self._sessions()]

    async def _disconnect(self) -> None:
        """Drop its requests and connections. That waits for its death, since it must not see them fail."""
        for wait in self.waits:
            wait.cancel()
        for _, session in self._sessions():
            if session.connection is not None:
                session.connection.close()
        for node, connection_id in self._last_connections:  # or a ShareFetch that waits would keep its records locked
            node.share_partitions.connection_closed(connection_id)
        for node in {node for node, _ in self._last_connections}.intersection(self._host.nodes()):
            await node.share_partitions.settle()
        await self.memberships.end(self._last_connections, keeps_static=self._keeps_static_members)

    def _sessions(self) -> list[tuple[Node, Session]]:
        nodes = self._host.nodes()
        return [(node, each) for node in nodes for each in node.server.sessions.values() if each.origin is self]

    def _note(self, text: str) -> None:
        self.service.timeline.note(self.name, text)


def instance_of(session: Session) -> Instance | None:
    """The instance that made this connection, or None for any other client."""
    return session.origin if isinstance(session.origin, Instance) else None


def drop_if_killed(session: Session) -> None:
    """Raise CloseConnection if this is the connection of an instance that has died."""
    if (instance := instance_of(session)) and instance.is_gone:
        raise CloseConnection(f"{instance.name} has died", level=logging.DEBUG)


@contextmanager
def dropped_if_killed(session: Session) -> Iterator[None]:
    """End a wait with CloseConnection if the instance that sent the request dies, or has died."""
    drop_if_killed(session)
    waits = instance.waits if (instance := instance_of(session)) else set()
    with trio.CancelScope() as wait:
        waits.add(wait)
        try:
            yield
        finally:
            waits.discard(wait)
    drop_if_killed(session)


def describe_exit(status: int) -> str:
    if status >= 0:
        return f"exited with status {status}"
    with suppress(ValueError):
        return f"was ended by {signal.Signals(-status).name}"
    return f"was ended by signal {-status}"
