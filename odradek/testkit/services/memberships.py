"""Which members of consumer groups an instance of a service is, and ending their sessions ahead of their timeout."""

from collections import defaultdict
from collections.abc import Collection
from contextlib import suppress
from functools import partial
from typing import Any

import trio

from odradek.broker.hosting.host import Host
from odradek.broker.hosting.node import Node
from odradek.broker.requests.exchange import Exchange
from odradek.commands.heartbeat_apis import HEARTBEAT_APIS
from odradek.coordinator.groups.outcome_builder import OutcomeBuilder
from odradek.coordinator.groups.sessions import ClientGone
from odradek.wire.errors import Refusal
from odradek.wire.messages.join_group import JoinGroupRequest

_CALLER_WAITS_S = 1
_LOOK_FOR_COORDINATOR_S = 0.05
_GIVE_UP_S = 60

Connections = Collection[tuple[Node, int]]


class Memberships:
    def __init__(self, host: Host) -> None:
        self._host = host
        self._member_ids: defaultdict[str, set[str]] = defaultdict(set)  # by group
        self._static_groups: set[str] = set()

    def note(self, exchange: Exchange) -> None:
        """Learn from one of the instance's requests, and from its response if it has one yet."""
        request: Any = exchange.request
        if isinstance(request, JoinGroupRequest) or (request is not None and request.api.name in HEARTBEAT_APIS):
            member_ids = (request.member_id, getattr(exchange.response, "member_id", None))
            self._member_ids[request.group_id].update(filter(None, member_ids))
            if getattr(request, "group_instance_id", None) or getattr(request, "instance_id", None):
                self._static_groups.add(request.group_id)

    async def end(self, connections: Connections, *, keeps_static: bool = False) -> None:
        """End the sessions. Where a group has no coordinator just now, that follows when it has one.

        A member that waits in its first JoinGroup has not been told its id, and is known by one of `connections`.
        """
        ended = []
        for group_id, member_ids in self._member_ids.items():
            if not (keeps_static and group_id in self._static_groups):
                ended.append(trio.Event())
                self._host.tasks.start_soon(self._end_in, group_id, set(member_ids), connections, ended[-1])
        with trio.move_on_after(_CALLER_WAITS_S):
            for event in ended:
                await event.wait()

    async def _end_in(self, group_id: str, member_ids: set[str], connections: Connections, ended: trio.Event) -> None:
        def time_out(node: Node, builder: OutcomeBuilder) -> None:
            builder.follow_ups += [
                ClientGone(group_id, key.member_id)
                for key, session in builder.table.sessions.items()
                if key.group_id == group_id
                and (key.member_id in member_ids or (node, session.contact.connection_id) in connections)
            ]

        with trio.move_on_after(_GIVE_UP_S):
            while True:
                for node in self._host.nodes():
                    with suppress(Refusal):  # it is not the coordinator, or not yet
                        await node.groups.write(group_id, partial(time_out, node))
                        ended.set()
                        return
                await trio.sleep(_LOOK_FOR_COORDINATOR_S)
