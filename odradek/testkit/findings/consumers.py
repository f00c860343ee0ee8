"""Follows each member of a consumer or streams group: what it owns, and how long it may go without a poll."""

from collections.abc import Callable, Iterable
from math import inf
from typing import Any

import msgspec

from odradek.coordinator.groups.embedded import CONSUMER_PROTOCOL_TYPE, read_assignment, read_subscription
from odradek.coordinator.groups.streams.topology import inputs_of
from odradek.testkit.findings.ledger import Recent, short
from odradek.testkit.findings.traffic import ClientConnection, Exchange
from odradek.wire.messages.consumer_group_heartbeat import ConsumerGroupHeartbeatRequest, ConsumerGroupHeartbeatResponse
from odradek.wire.messages.join_group import JoinGroupRequest, JoinGroupResponse
from odradek.wire.messages.streams_group_heartbeat import (
    StreamsGroupHeartbeatRequest,
    StreamsGroupHeartbeatResponse,
    TaskIds,
)
from odradek.wire.messages.sync_group import SyncGroupRequest, SyncGroupResponse

Partitions = dict[str | bytes, frozenset[int]]
"""By the topic's name in a classic or streams group, and by its id under KIP-848."""

_LATE_S = 0.5
_RETRIES_END_S = 5.0
_MOST_INPUTS = 1000  # topics of a topology, for the same reason as the next
_MOST_BYTES_READ = 16 * 1024  # of a subscription or an assignment: a longer one would hold up other clients


class Consumer(msgspec.Struct):
    group: str
    id: str
    joined_timestamp: int
    on: ClientConnection
    """The connection of its latest request as a member."""
    max_poll_s: float = inf
    heartbeat_s: float = inf
    """The longest pause between its heartbeats. Known only of those that may stop them without leaving."""
    generation: int | None = None
    """That in which it owns `owned`. None under KIP-848, where a member's epoch may rise while its partitions stay."""
    assigned: Partitions = {}
    assigned_at: float = inf
    owned: Partitions | None = None
    """Those assigned, and those that it has yet to give up. None if that is not known."""
    brought: Partitions | None = None
    """What it still owned when it last joined, as under cooperative rebalancing (KIP-429)."""
    inputs: dict[str, list[str]] = {}
    """In a streams group, the topics that the tasks of each subtopology read."""
    committed_on: ClientConnection | None = None
    committed_at: float = -inf
    advanced_at: tuple[float, float] = (-inf, -inf)
    """When it made its last two commits that moved an offset forward."""
    may_retry_until: float = -inf
    """Up to when its client library may send a commit again that has failed."""

    def note_failed_commit(self, at: float) -> None:
        self.may_retry_until = max(self.may_retry_until, at + _RETRIES_END_S)

    def note_partitions(self, reported: Partitions | None, told: Partitions | None, at: float) -> None:
        """Follow what a heartbeat says that the member has, and what its answer assigns. None is no news."""
        if self.owned is None:
            return
        if reported is not None:
            self.owned = _union(reported, self.assigned)
        if told is not None:
            if told and not self.assigned:
                self.assigned_at = at
            self.assigned, self.owned = told, _union(self.owned, told)


class Consumers:
    def __init__(self, now_ms: Callable[[], int]) -> None:
        self._now_ms = now_ms
        self._consumers: Recent[tuple[str, str], Consumer] = Recent()
        self._committers: Recent[tuple[str, str], None] = Recent()

    def get(self, group_id: str, member_id: str) -> Consumer | None:
        return self._consumers.get((short(group_id), short(member_id)))

    def pop(self, group_id: str, member_id: str) -> Consumer | None:
        return self._consumers.pop((short(group_id), short(member_id)), None)

    def note_commit(self, consumer: Consumer) -> None:
        self._committers.put((consumer.group, consumer.on.client_id), None)

    def ever_commits(self, consumer: Consumer) -> bool:
        """Whether its client has committed for its group, as this member or as an earlier or a later one."""
        return (consumer.group, consumer.on.client_id) in self._committers

    def answered(self, exchange: Exchange) -> None:
        request, response = exchange.request, exchange.response
        if isinstance(request, ConsumerGroupHeartbeatRequest) and isinstance(response, ConsumerGroupHeartbeatResponse):
            self._heartbeat(exchange, request, response)
        elif isinstance(request, StreamsGroupHeartbeatRequest) and isinstance(response, StreamsGroupHeartbeatResponse):
            self._streams_heartbeat(exchange, request, response)
        elif exchange.errors:
            return
        elif isinstance(request, JoinGroupRequest) and isinstance(response, JoinGroupResponse):
            self._joined(exchange, request, response)
        elif isinstance(request, SyncGroupRequest) and isinstance(response, SyncGroupResponse):
            self._synced(exchange, request, response)

    def _joined(self, exchange: Exchange, request: JoinGroupRequest, response: JoinGroupResponse) -> None:
        if request.protocol_type != CONSUMER_PROTOCOL_TYPE:
            return
        consumer = self._member(exchange, request.group_id, response.member_id, request.rebalance_timeout_ms)
        if request.group_instance_id is not None:
            consumer.heartbeat_s = request.session_timeout_ms / 1000
        metadata = next((one.metadata for one in request.protocols if one.name == response.protocol_name), b"")
        subscription = read_subscription(metadata) if len(metadata) <= _MOST_BYTES_READ else None
        consumer.brought = _by_topic(subscription.owned_partitions, "topic") if subscription else None
        consumer.owned, consumer.assigned, consumer.assigned_at = None, {}, inf

    def _synced(self, exchange: Exchange, request: SyncGroupRequest, response: SyncGroupResponse) -> None:
        consumer = self.get(request.group_id, request.member_id)
        if consumer is None or len(response.assignment) > _MOST_BYTES_READ:
            return
        if assignment := read_assignment(response.assignment):
            consumer.on, consumer.generation = exchange.connection, request.generation_id
            consumer.assigned = _by_topic(assignment.assigned_partitions, "topic")
            consumer.assigned_at = exchange.answered_at
            consumer.owned = None if consumer.brought is None else _union(consumer.assigned, consumer.brought)

    def _heartbeat(
        self, exchange: Exchange, request: ConsumerGroupHeartbeatRequest, response: ConsumerGroupHeartbeatResponse
    ) -> None:
        if consumer := self._heard_from(exchange, request, response):
            reported, told = request.topic_partitions, response.assignment
            consumer.note_partitions(
                None if reported is None else _by_topic(reported, "topic_id"),
                None if told is None else _by_topic(told.topic_partitions, "topic_id"),
                exchange.answered_at,
            )

    def _streams_heartbeat(
        self, exchange: Exchange, request: StreamsGroupHeartbeatRequest, response: StreamsGroupHeartbeatResponse
    ) -> None:
        if consumer := self._heard_from(exchange, request, response):
            if request.topology is not None:
                consumer.inputs = {each.subtopology_id: inputs_of(each) for each in request.topology.subtopologies}
                if sum(map(len, consumer.inputs.values())) > _MOST_INPUTS:
                    consumer.inputs, consumer.owned = {}, None
            reported, told = (_read_by(each.active_tasks, consumer.inputs) for each in (request, response))
            consumer.note_partitions(reported, told, exchange.answered_at)

    def _heard_from(
        self,
        exchange: Exchange,
        request: ConsumerGroupHeartbeatRequest | StreamsGroupHeartbeatRequest,
        response: ConsumerGroupHeartbeatResponse | StreamsGroupHeartbeatResponse,
    ) -> Consumer | None:
        """Return the member that has joined or stayed with this heartbeat, if it has been followed since it joined."""
        if request.member_epoch < 0 or exchange.errors:
            return None
        member_id = response.member_id or request.member_id
        if request.member_epoch == 0:
            was_fenced = self.pop(request.group_id, member_id) is not None
            joined = self._member(exchange, request.group_id, member_id, request.rebalance_timeout_ms)
            joined.owned = {}
            if was_fenced:  # the commits that it had queued go out with its new epoch
                joined.note_failed_commit(exchange.answered_at)
        if (consumer := self.get(request.group_id, member_id)) is None or consumer.owned is None:
            return None
        consumer.on, consumer.heartbeat_s = exchange.connection, response.heartbeat_interval_ms / 1000 + _LATE_S
        return consumer

    def _member(self, exchange: Exchange, group_id: str, member_id: str, rebalance_timeout_ms: int) -> Consumer:
        key = (short(group_id), short(member_id))
        consumer = self._consumers.get(key) or Consumer(*key, self._now_ms(), exchange.connection)
        consumer.on = exchange.connection
        if rebalance_timeout_ms > 0:  # clients give their max.poll.interval.ms
            consumer.max_poll_s = rebalance_timeout_ms / 1000
        self._consumers.put(key, consumer)
        return consumer


def _by_topic(topics: Iterable[Any], field: str) -> Partitions:
    """A topic may be listed more than once."""
    indexes: dict[str | bytes, set[int]] = {}
    for topic in topics:
        if topic.partitions:
            indexes.setdefault(getattr(topic, field), set()).update(topic.partitions)
    return {topic: frozenset(each) for topic, each in indexes.items()}


def _read_by(tasks: list[TaskIds] | None, inputs: dict[str, list[str]]) -> Partitions | None:
    if tasks is None:
        return None
    partitions: Partitions = {}
    for subtopology, indexes in _by_topic(tasks, "subtopology_id").items():
        partitions |= dict.fromkeys(inputs.get(str(subtopology), ()), indexes)
    return partitions


def _union(some: Partitions, others: Partitions) -> Partitions:
    return some | others | {topic: some[topic] | others[topic] for topic in some.keys() & others.keys()}
