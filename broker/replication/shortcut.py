"""The short way for a Produce that its connection has sent before, but for the batch.

librdkafka names one partition in each Produce, and so does any producer with little to send. Decoding such a request,
finding its topic and encoding its response is half of the broker's work on it, and comes out the same each time. So
that much is remembered. The batch is checked and appended by the very code that every other batch goes through.
"""

from __future__ import annotations

from typing import TYPE_CHECKING, NamedTuple

from msgspec.structs import replace

from odradek.broker.apis.helpers.delayed_produce import complete
from odradek.broker.apis.helpers.partition_append import PartitionAppend
from odradek.broker.requests.context import RequestContext
from odradek.broker.requests.routes import promise
from odradek.coordinator.controller.image import Topic
from odradek.wire.errors import Refusal
from odradek.wire.frames import Buffer, response_frame
from odradek.wire.messages.produce import (
    PartitionProduceData,
    PartitionProduceResponse,
    ProduceRequest,
    ProduceResponse,
    TopicProduceResponse,
)
from odradek.wire.records.batch import starts_with_transactional_batch
from odradek.wire.records.validation import SlowToRewrite
from odradek.wire.stencil import START_AT, RequestStencil, ResponseStencil

if TYPE_CHECKING:
    from odradek.broker.hosting.node import Node
    from odradek.broker.requests.session import Session
    from odradek.broker.server.reply_queue import Promise

_MOST_KNOWN = 64  # on one connection
_LONGEST_CLIENT_ID = 255


class _Known(NamedTuple):
    asked: RequestStencil
    answered: ResponseStencil
    topic: Topic
    request: ProduceRequest
    """Without its records."""
    write: PartitionAppend


def remember(request: ProduceRequest, context: RequestContext) -> None:
    """Call with a Produce for one partition, outside any transaction, that was appended."""
    node, session = context.node, context.session
    if session.connection is None or session.login is not None or node.authorizer is not None:
        return
    if not _is_looked_at(node, session) and len(context.client_id) <= _LONGEST_CLIENT_ID:
        session.shortcut = session.shortcut or Shortcut(node, session)
        session.shortcut.learn(request, context.version)


def _is_looked_at(node: Node, session: Session) -> bool:
    """Faults, the journal, metrics, quotas and findings all need the decoded request."""
    return bool(node.tap.is_on or node.traffic.is_on or node.quotas.rates or session.watch)


class Shortcut:
    """What one connection has asked before."""

    def __init__(self, node: Node, session: Session) -> None:
        self._node = node
        self._session = session
        self._seen: set[object] = set()
        self._known: dict[int, dict[bytes, _Known]] = {}  # by the length of a stencil's start, and then by that start

    def learn(self, request: ProduceRequest, version: int) -> None:
        sent, client_id = request.topic_data[0], self._session.client_id
        index, image = sent.partition_data[0].index, self._node.metadata.image
        likeness = (sent.name, sent.topic_id, index, version, request.acks, request.timeout_ms, client_id)
        topic = image.topics.get(sent.name) if sent.name else image.topics_by_id.get(sent.topic_id)
        if topic is None or likeness in self._seen or len(self._seen) >= _MOST_KNOWN:
            return
        self._seen.add(likeness)

        def request_with(records: bytes) -> ProduceRequest:
            data = PartitionProduceData(index=index, records=records)
            return replace(request, topic_data=[replace(sent, partition_data=[data])])

        def result_with(number: int) -> PartitionProduceResponse:
            return PartitionProduceResponse(
                index=index, base_offset=number, log_append_time_ms=number, log_start_offset=number
            )

        asked = RequestStencil(request_with, version, client_id)
        answered = ResponseStencil(lambda number: _response_to(request, result_with(number)), version)
        write = self._new_write(topic, index, version, client_id)
        self._keep(_Known(asked, answered, topic, request_with(b""), write))

    def _new_write(self, topic: Topic, index: int, version: int, client_id: str | None) -> PartitionAppend:
        context = RequestContext(self._node, self._session, version, client_id)
        return PartitionAppend(context, topic.name, topic.id, None, PartitionProduceResponse(index=index))

    def _keep(self, known: _Known) -> None:
        self._known.setdefault(START_AT + len(known.asked.start), {})[known.asked.start] = known

    def answer(self, payload: memoryview) -> list[Buffer] | Promise | None:
        """None if the request must go the long way. It has then had no effect."""
        for end in self._known:
            if known := self._known[end].get(payload[START_AT:end].tobytes()):
                break
        else:
            return None
        asked, answered, topic, request, write = known
        node, result = self._node, write.result
        if _is_looked_at(node, self._session) or node.metadata.image.topics.get(topic.name) is not topic:
            self._session.shortcut = None
            return None
        if (cut := asked.cut(payload)) is None or starts_with_transactional_batch(cut[1]):
            return None
        correlation_id, write.records = cut
        result.log_append_time_ms = -1
        try:
            header = write.append(request.acks)
        except SlowToRewrite:
            return None
        except Refusal as refusal:
            write.fail(refusal)
            return self._leave(known, [], correlation_id)
        finally:
            write.records = None
        if not write.is_acknowledgeable(request.acks):
            return self._leave(known, [write.kept_waiting(header)], correlation_id)
        return [answered.frame(correlation_id, result.base_offset, result.log_append_time_ms, result.log_start_offset)]

    def _leave(self, known: _Known, unsafe: list[PartitionAppend], correlation_id: int) -> list[Buffer] | Promise:
        """A write that failed or must wait ends in the usual way, and a new one takes its place."""
        write, context = known.write, known.write.context
        unused = self._new_write(known.topic, write.result.index, context.version, context.client_id)
        self._keep(known._replace(write=unused))
        response = _response_to(known.request, write.result)
        complete(known.request, response, [write], unsafe, context)
        if context.unfinished is None:
            return response_frame(response, context.version, correlation_id)
        return promise(context.unfinished, context, response, correlation_id)


def _response_to(request: ProduceRequest, result: PartitionProduceResponse) -> ProduceResponse:
    sent = request.topic_data[0]
    return ProduceResponse(
        responses=[TopicProduceResponse(name=sent.name, topic_id=sent.topic_id, partition_responses=[result])]
    )
