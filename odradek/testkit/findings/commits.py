"""Rules on committed offsets: they go forward, stay within the log, and are for the member's own partitions.

A commit is compared with the cluster as it is when the commit arrives, and is reported if it is then accepted.
"""

from __future__ import annotations

from collections.abc import Iterator
from math import inf
from typing import TYPE_CHECKING, Any

from odradek.testkit.findings import kinds
from odradek.testkit.findings.consumers import Consumer, Consumers
from odradek.testkit.findings.facts import ClusterFacts
from odradek.testkit.findings.kinds import Kind
from odradek.testkit.findings.ledger import Ledger, Recent, short
from odradek.testkit.findings.reads import Reads
from odradek.testkit.findings.traffic import Exchange, Suspicion
from odradek.wire.errors import ErrorCode
from odradek.wire.messages.txn_offset_commit import TxnOffsetCommitRequest
from odradek.wire.uuids import ZERO_UUID

if TYPE_CHECKING:
    from odradek.coordinator.controller.image import Topic
    from odradek.coordinator.offsets.records import OffsetCommitValue

_NOTHING: frozenset[int] = frozenset()


class Commits:
    def __init__(self, ledger: Ledger, facts: ClusterFacts, consumers: Consumers, reads: Reads) -> None:
        self._ledger, self._facts, self._consumers, self._reads = ledger, facts, consumers, reads
        self._furthest: Recent[tuple[str, str], dict[int, int]] = Recent()
        """By group, topic and partition: the offset that a client last moved it forward to."""
        self._went_back_at: Recent[tuple[str, str, int], float] = Recent()

    def asked(self, exchange: Exchange) -> None:
        request: Any = exchange.request
        connection, group = exchange.connection, short(request.group_id)
        consumer = self._consumers.get(group, request.member_id) if request.member_id else None
        if consumer is not None and consumer.committed_on not in (None, connection):
            consumer.note_failed_commit(exchange.asked_at)  # one may have been lost with the connection
        committed = self._facts.committed(connection.broker, request.group_id) or {}
        has_advanced = False
        for sent in request.topics:
            if (topic := self._facts.topic(connection.broker, sent.name, sent.topic_id)) is None:
                continue
            commits, ends = committed.get(topic.name, {}), self._reads.of(topic.name).ends
            owned = _owned(consumer, request.generation_id_or_member_epoch, topic)
            if (furthest := self._furthest.get((group, topic.name))) is None:
                self._furthest.put((group, topic.name), furthest := {})
            for partition in sent.partitions:
                index, offset = partition.partition_index, partition.committed_offset
                commit = commits.get(index)
                before = -1 if commit is None else commit.value.offset
                if offset > before and 0 <= index < len(topic.partitions):
                    furthest[index], has_advanced = offset, True
                    if offset > ends.get(index, 0):
                        self._check_end(exchange, topic, index, offset)
                elif commit is not None and 0 <= offset < before:
                    was_sent = before <= furthest.get(index, -1)
                    self._check_step_back(exchange, consumer, topic, partition, commit.value, was_sent)
                if owned is not None and index not in owned:
                    kind = _unless_retried(kinds.UNOWNED_COMMIT, consumer, exchange)
                    _suspect(exchange, kind, topic, index, offset, "which is not assigned to it")
        if consumer is not None:
            _note_commit(consumer, exchange, has_advanced)
            self._consumers.note_commit(consumer)

    def _check_end(self, exchange: Exchange, topic: Topic, index: int, offset: int) -> None:
        if (end := self._facts.end_offset(topic, index, exchange.connection.client_id)) is None:
            return
        reads = self._reads.of(topic.name)
        reads.ends[index] = max(end, reads.ends.get(index, 0))
        if offset > end:
            kind, reader = kinds.COMMIT_PAST_END, reads.read_by.get(index)
            is_reading = reader and reader.client_id == exchange.connection.client_id and not reader.closed_by
            if _may_be_a_reset(exchange.request) and not is_reading:
                kind = kind._replace(severity="note", advice="A consumer that starts there follows auto.offset.reset.")
            _suspect(exchange, kind, topic, index, offset, f"which ends at {end}")

    def _check_step_back(
        self,
        exchange: Exchange,
        consumer: Consumer | None,
        topic: Topic,
        partition: Any,
        before: OffsetCommitValue,
        was_sent: bool,
    ) -> None:
        """Suspect a commit below the last, unless it is a reset or the cluster has caused it."""
        request: Any = exchange.request
        index = partition.partition_index
        if _may_be_a_reset(request):
            return
        if not was_sent and before.commit_timestamp >= (consumer.joined_timestamp if consumer else 0):
            return  # the test has moved the offset under a running consumer
        end = self._facts.end_offset(topic, index, exchange.connection.client_id)
        if (
            before.topic_id not in (topic.id, ZERO_UUID)
            or (end is not None and before.offset > end)
            or partition.committed_leader_epoch > before.leader_epoch >= 0
        ):
            return  # the log has been cut or replaced since
        key = (short(request.group_id), topic.name, index)
        last_step_at = self._went_back_at.get(key, -inf)
        self._went_back_at.put(key, exchange.asked_at)
        if self._reads.of(topic.name).sent_back_at.get(index, -inf) > last_step_at:
            return  # it has followed auto.offset.reset
        kind = _unless_retried(kinds.BACKWARD_COMMIT, consumer, exchange)
        _suspect(exchange, kind, topic, index, partition.committed_offset, f"which was at {before.offset}")

    def answered(self, exchange: Exchange) -> None:
        request: Any = exchange.request
        if exchange.errors and (consumer := self._consumers.get(request.group_id, request.member_id)):
            # librdkafka keeps a commit with a stale epoch until its next epoch or connection, however late that is.
            consumer.note_failed_commit(
                inf if ErrorCode.STALE_MEMBER_EPOCH in exchange.errors else exchange.answered_at
            )
        if not exchange.suspicions:
            return
        accepted = set(_accepted(exchange.response))
        for kind, topic, index, message in exchange.suspicions:
            if (topic.name, index) in accepted or (topic.id, index) in accepted:
                subject = f"{short(request.group_id)} {topic.name}-{index}"
                self._ledger.add(kind, exchange.connection.client_id, subject, message)


def _owned(consumer: Consumer | None, generation: int, topic: Topic) -> frozenset[int] | None:
    """The partitions of a topic that the committer owns, or None if that is not known."""
    if consumer is None or consumer.owned is None or consumer.generation not in (None, generation):
        return None
    return consumer.owned.get(topic.name) or consumer.owned.get(topic.id, _NOTHING)


def _suspect(exchange: Exchange, kind: Kind, topic: Topic, index: int, offset: int, problem: str) -> None:
    request: Any = exchange.request
    message = f"committed offset {offset} of group {short(request.group_id)!r} for {topic.name}-{index}, {problem}"
    if exchange.suspicions is None:
        exchange.suspicions = []
    exchange.suspicions.append(Suspicion(kind, topic, index, message))


def _note_commit(consumer: Consumer, exchange: Exchange, has_advanced: bool) -> None:
    consumer.committed_on, consumer.committed_at = exchange.connection, exchange.asked_at
    if has_advanced:
        consumer.advanced_at = (consumer.advanced_at[1], exchange.asked_at)


def _may_be_a_reset(request: Any) -> bool:
    """Whether a commit may be an administrator's. That of a consumer that assigns its own partitions looks the same."""
    return not request.member_id and not isinstance(request, TxnOffsetCommitRequest)


def _unless_retried(kind: Kind, consumer: Consumer | None, exchange: Exchange) -> Kind:
    """The kind, as a note if the commit may be one that had failed, and that librdkafka has sent again by itself."""
    if consumer and exchange.connection.is_librdkafka and exchange.asked_at < consumer.may_retry_until:
        return kind._replace(severity="note", advice="librdkafka retries a failed commit even when it is out of date.")
    return kind


def _accepted(response: Any) -> Iterator[tuple[str | bytes, int]]:
    for topic in response.topics:
        for result in topic.partitions:
            if not result.error_code:
                yield topic.name or topic.topic_id, result.partition_index
