"""Turns clients' requests into the events of a trace, and says which faults can strike at each."""

from __future__ import annotations

from dataclasses import dataclass, field
from typing import Any

import trio

from odradek.broker.hosting.host import Host
from odradek.broker.requests.exchange import Exchange
from odradek.broker.requests.served import TELEMETRY_APIS
from odradek.commands.heartbeat_apis import HEARTBEAT_APIS
from odradek.commands.plans import FETCHES, KILL_AT_WORK, Event, Span
from odradek.coordinator.controller.image import MetadataImage
from odradek.coordinator.coordinators import INTERNAL_TOPICS, OFFSETS_TOPIC, TRANSACTIONS_TOPIC
from odradek.coordinator.groups.embedded import read_assignment
from odradek.testkit.faults.items import Item, items_in
from odradek.testkit.faults.layout import request_layout
from odradek.testkit.faults.planned.retriable import retriable_errors
from odradek.testkit.faults.planned.spans import Positions, committed, fetched, is_idempotent, sent, written
from odradek.testkit.journal.shares import SHARE_APIS, acknowledge_errors
from odradek.testkit.services.instance import Instance, instance_of
from odradek.testkit.services.memberships import Memberships
from odradek.wire.declaration import Request, Response
from odradek.wire.error_codes import error_codes
from odradek.wire.errors import ErrorCode
from odradek.wire.messages.api_versions import ApiVersionsRequest
from odradek.wire.messages.fetch import FetchRequest, FetchResponse
from odradek.wire.messages.join_group import JoinGroupRequest
from odradek.wire.messages.produce import ProduceRequest, ProduceResponse
from odradek.wire.messages.share_fetch import ShareFetchResponse
from odradek.wire.messages.sync_group import SyncGroupResponse

TO_LEADERS = ("Produce", "Fetch", "ListOffsets", *SHARE_APIS)
_OPENING_A_CONNECTION = ("ApiVersions", "SaslHandshake", "SaslAuthenticate")
_IN_A_TRANSACTION = ("AddPartitionsToTxn", "AddOffsetsToTxn", "Produce", "TxnOffsetCommit", "EndTxn")
_BETWEEN_FETCH_AND_COMMIT = ("Fetch", "OffsetCommit", *_IN_A_TRANSACTION)
_ONLY_IN_KAFKAJS = "RoundRobinAssigner"  # it does not tell its name
_JOINS = ("JoinGroup", *HEARTBEAT_APIS)


@dataclass(eq=False)
class Client:
    """One run of a service's instance, or all other connections with one client id."""

    who: str
    instance: Instance | None
    memberships: Memberships
    groups: dict[str, bool] = field(default_factory=dict)
    """Those that it has joined, each with whether it did so by the classic protocol."""
    is_in_a_share_group: bool = False
    """Such a group is not among `groups`: to be evicted from it, or to see it rebalance, takes no record away."""
    software: str = ""
    assignment: Event | None = None
    """Its latest SyncGroup."""
    positions: Positions = field(default_factory=dict)
    connections: set[tuple[int, int]] = field(default_factory=set)
    """Those on which it has taken a step, as the broker's id and the connection's."""
    topics: set[str] = field(default_factory=set)
    """Those that it has asked for in a Metadata request."""


@dataclass
class Call:
    """A request that is a step."""

    exchange: Exchange
    request: Request[Any]
    client: Client
    event: Event
    group: str | None
    transactional_id: str | None
    new_topics: list[str] = field(default_factory=list)
    """Those younger than the trace that its client asks for, for the first time."""

    @property
    def coordinator(self) -> tuple[str, str] | None:
        """The internal topic and the key of the coordinator that the request goes to, if it goes to one."""
        if self.event.api in (*TO_LEADERS, "FindCoordinator"):
            return None
        if self.transactional_id and self.event.api != "TxnOffsetCommit":
            return TRANSACTIONS_TOPIC, self.transactional_id
        return (OFFSETS_TOPIC, self.group) if self.group else None


class Tracer:
    def __init__(self, host: Host) -> None:
        self._host = host
        self._began = trio.current_time()
        self._old_topics = set(host.best_informed().metadata.image.topics) if host.nodes() else set()
        self._clients: dict[Instance | str, Client] = {}
        self.open_transactions: dict[str, Client] = {}

    @property
    def elapsed_s(self) -> float:
        return round(trio.current_time() - self._began, 3)

    def client_of(self, exchange: Exchange) -> Client:
        context, request = exchange.context, exchange.request
        instance = instance_of(context.session)
        if (client := self._clients.get(instance or context.client_id)) is None:
            who = instance.service.name if instance else context.client_id
            client = self._clients[instance or context.client_id] = Client(who, instance, Memberships(self._host))
        if isinstance(request, ApiVersionsRequest) and request.client_software_name:
            client.software = f"{request.client_software_name} {request.client_software_version}"
        if isinstance(request, FetchRequest) and client.assignment:
            client.assignment.is_unused = False
        client.memberships.note(exchange)
        return client

    def abandoned_transactions(self) -> dict[str, Client]:
        """The open transactions of instances that have died, by transactional id."""
        return {name: one for name, one in self.open_transactions.items() if one.instance and one.instance.is_gone}

    def has_joined(self, instance: Instance) -> bool:
        client = self._clients.get(instance)
        return client is not None and (bool(client.groups) or client.is_in_a_share_group)

    def has_synced(self, instance: Instance) -> bool:
        """Whether a classic group has given it an assignment, if only an empty one."""
        return instance in self._clients and self._clients[instance].assignment is not None

    def members_behind(self, client: Client) -> list[Client]:
        """The group members whose work a request is part of. In the test's process, a producer has an id of its own."""
        if client.groups or client.instance:
            return [client] if client.groups else []
        return [other for other in self._clients.values() if other.groups and other.instance is None]

    def call_of(
        self, exchange: Exchange, request: Request[Any], client: Client, spans: list[Span], step: str | None = None
    ) -> Call | None:
        """Describe a request, unless it opens a connection or is telemetry.

        `spans` are those that it fetched or acknowledges. `step` is given where that is not the request's API.
        """
        api, context = step or request.api.name, exchange.context
        if api in _OPENING_A_CONNECTION or api in TELEMETRY_APIS:
            return None
        image = context.broker.metadata.image
        items = [] if api == "Fetch" else items_in(request, request_layout(request.api, context.version), image)
        group, transactional_id = _first(items, "group"), _first(items, "transactional_id")
        topics = [span.topic for span in spans] or [item["topic"] for item in items if item.get("topic")]
        event = self.event_of(client.who, api, client.instance)
        event.subjects = [group] if group else sorted(set(topics))
        if isinstance(request, JoinGroupRequest) and any(one.name == _ONLY_IN_KAFKAJS for one in request.protocols):
            client.software = "kafkajs"
        event.software = client.software
        event.is_transactional = transactional_id is not None
        event.spans = spans or committed(request, image)
        if isinstance(request, ProduceRequest):
            event.spans, event.is_idempotent = sent(request, image), is_idempotent(request)
        call = Call(exchange, request, client, event, group, transactional_id)
        if api == "Metadata":
            call.new_topics = sorted(set(topics) - client.topics - self._old_topics - set(INTERNAL_TOPICS))
            client.topics.update(topics)
        event.faults = self._faults_at(call, image)
        client.connections.add((context.broker.id, context.connection_id))
        if api == "ShareGroupHeartbeat":
            client.is_in_a_share_group = True
        elif api in _JOINS and group:
            client.groups[group] = api == "JoinGroup"
        return call

    def event_of(self, who: str, api: str, instance: Instance | None = None) -> Event:
        number, start = (instance.number, instance.start_count) if instance else (None, 1)
        return Event(at_s=self.elapsed_s, who=who, api=api, instance=number, start=start)

    def fetched(self, exchange: Exchange, request: FetchRequest, response: object, client: Client) -> list[Span]:
        if not isinstance(response, FetchResponse):
            return []
        return fetched(request, response, client.positions, exchange.context.broker.metadata.image)

    def note_work(self, call: Call, response: Response | None) -> None:
        """Learn from what the broker did, whether or not the client will hear of it."""
        context, event = call.exchange.context, call.event
        if isinstance(response, ProduceResponse):
            event.spans = written(event.spans, response, context.broker.metadata.image)
        if call.transactional_id and not (response and any(error_codes(response, context.version))):
            if event.api in ("EndTxn", "InitProducerId"):
                self.open_transactions.pop(call.transactional_id, None)
            elif event.api in _IN_A_TRANSACTION:
                self.open_transactions[call.transactional_id] = call.client

    def note_reply(self, call: Call, response: Response | None) -> None:
        call.event.is_answered = True
        if (
            isinstance(response, SyncGroupResponse)
            and not response.error_code
            and (given := read_assignment(response.assignment))
        ):
            call.event.is_unused = any(topic.partitions for topic in given.assigned_partitions)
            call.client.assignment = call.event
        if response is not None:
            codes = dict.fromkeys(error_codes(response, call.exchange.context.version))
            call.event.errors = [ErrorCode(code).name for code in codes if code]
            if isinstance(response, ShareFetchResponse) and call.event.api == "ShareAcknowledge":
                call.event.errors = call.event.errors if response.error_code else acknowledge_errors(response)

    def _faults_at(self, call: Call, image: MetadataImage) -> list[str]:
        api, instance = call.event.api, call.client.instance
        context = call.exchange.context
        if (
            api == "Metadata"
            and not instance
            and (context.broker.id, context.connection_id) not in call.client.connections
        ):
            # Some clients give up if their bootstrap fails. That is for a supervisor to mend, and this one has none.
            return ["late-reply", *["unknown-topic"] * bool(call.new_topics)]
        faults = ["lose-reply", "late-reply", "restart-broker"]
        if api not in FETCHES:  # they are steps only once they have arrived and got records
            faults += ["lose-request", "late-request"]
        faults += retriable_errors(call.request, context.version, api)
        if api in SHARE_APIS:
            faults.append("expire-locks")
        if api in ("Produce", "Fetch", *SHARE_APIS) and call.event.spans:
            state = image.partition(call.event.spans[0].topic, call.event.spans[0].partition)
            faults += ["no-leader", *["move-leader"] * (state is not None and len(state.isr) > 1)]
        if call.coordinator:
            topic = image.topics.get(call.coordinator[0])
            faults += ["no-coordinator", *["move-coordinator"] * bool(topic and len(topic.partitions[0].isr) > 1)]
        if call.new_topics:
            faults.append("unknown-topic")
        is_open = call.transactional_id in self.open_transactions
        if (is_open and api in _IN_A_TRANSACTION) or (call.transactional_id and api == "Produce"):
            faults.append("transaction-timeout")
        members = self.members_behind(call.client) if api in _BETWEEN_FETCH_AND_COMMIT else []
        if members:
            faults += ["evict", *["rebalance"] * any(any(member.groups.values()) for member in members)]
        if instance and not instance.service.is_stopped:
            if instance.service.program.restart:
                faults += [KILL_AT_WORK if api in FETCHES else "kill-before", "kill-after"]
            if instance.service.has_several and api in _BETWEEN_FETCH_AND_COMMIT:
                faults += ["add-instance", "zombie"]
        return faults


def _first(items: list[Item], role: str) -> str | None:
    return next((str(item[role]) for item in items if item.get(role)), None)
