"""Produce: append one batch to each of some partitions. Each succeeds or fails alone.

With acks=0 there is no reply, with acks=1 it comes once the leader has the batch, and with acks=all once every
replica in the ISR has it. From v10 a wrong broker names the right one, and from v13 topics are named by id.
"""

import logging
from contextlib import suppress

import trio

from odradek.broker.call import Call, HangUp
from odradek.broker.dispatch import handles
from odradek.broker.pacing import ITEMS_PER_STEP
from odradek.broker.replication.leader_hints import LeaderHints
from odradek.broker.replication.producing import ACKS_ALL, Write, append_all, verify_transaction
from odradek.broker.security.access import Operation, Resource
from odradek.coordinator.controller.image import Topic
from odradek.wire.errors import ErrorCode, Refusal
from odradek.wire.messages.produce import (
    LeaderIdAndEpoch,
    NodeEndpoint,
    PartitionProduceResponse,
    ProduceRequest,
    ProduceResponse,
    TopicProduceData,
    TopicProduceResponse,
)

_FIRST_WITH_HINTS = 10
_FIRST_WITH_TOPIC_IDS = 13
_CATCH_UP_TIMEOUT_S = 1
_UNKNOWN = (ErrorCode.UNKNOWN_TOPIC_OR_PARTITION, ErrorCode.UNKNOWN_TOPIC_ID)


@handles(ProduceRequest)
async def produce(request: ProduceRequest, call: Call) -> ProduceResponse | None:
    response, writes, has_refused = await _admit(request, call)
    if has_refused and any(write.result.error_code in _UNKNOWN for write in writes):
        # The client may have heard of a new topic before we did. Were its first batch refused and its second, already
        # on its way, accepted, the first would be lost (KAFKA-15591).
        with trio.move_on_after(_CATCH_UP_TIMEOUT_S), suppress(Refusal):
            await call.node.controller.catch_up()
        response, writes, _ = await _admit(request, call)
    if request.transactional_id is not None:
        await verify_transaction(call, request.transactional_id, [w for w in writes if not w.result.error_code])
    await append_all(writes, request.acks, request.timeout_ms, request.transactional_id is not None)

    failed = [write for write in writes if write.result.error_code]
    if request.acks == 0:
        if failed:  # losing the connection is the only news that such a producer gets; it then refreshes its metadata
            code = ErrorCode(failed[0].result.error_code)
            raise HangUp(f"its write to {failed[0].topic!r} with acks=0 failed with {code.name}", level=logging.INFO)
        return None
    if failed and call.version >= _FIRST_WITH_HINTS:
        _add_leader_hints(response, failed, call)
    return response


async def _admit(request: ProduceRequest, call: Call) -> tuple[ProduceResponse, list[Write], bool]:
    """Lay out the response, fail the writes that are refused before any log is looked at, and say if there are any."""
    image = call.node.view.image
    responses, writes, has_refused = [], [], False
    for sent in request.topic_data:
        by_id = call.version >= _FIRST_WITH_TOPIC_IDS
        topic = image.topics_by_id.get(sent.topic_id) if by_id else image.topics.get(sent.name)
        objection = _objection(request, call, sent, topic)
        results = []
        for data in sent.partition_data:
            result = PartitionProduceResponse(index=data.index)
            write = Write(call, topic.name if topic else sent.name, data.records, result)
            if objection is not None:
                write.fail(Refusal(objection))
            elif topic is None or not 0 <= data.index < len(topic.partitions):
                write.fail(Refusal(ErrorCode.UNKNOWN_TOPIC_OR_PARTITION))
            elif request.acks not in (ACKS_ALL, 0, 1):
                write.fail(Refusal(ErrorCode.INVALID_REQUIRED_ACKS))
            has_refused = has_refused or result.error_code != 0
            results.append(result)
            writes.append(write)
            if len(writes) % ITEMS_PER_STEP == 0:
                await trio.lowlevel.checkpoint()
        if results:
            responses.append(TopicProduceResponse(name=sent.name, topic_id=sent.topic_id, partition_responses=results))
    return ProduceResponse(responses=responses), writes, has_refused


def _objection(request: ProduceRequest, call: Call, sent: TopicProduceData, topic: Topic | None) -> ErrorCode | None:
    """Authorise first, so that a stranger cannot learn which topics exist."""
    guarded = call.node.authorizer is not None
    transactional_id = request.transactional_id
    if guarded and transactional_id is not None:  # noqa: SIM102 - the outer test is the fast path
        if not call.allows(Operation.WRITE, Resource.transactional_id(transactional_id)):
            return ErrorCode.TRANSACTIONAL_ID_AUTHORIZATION_FAILED
    if topic is None and call.version >= _FIRST_WITH_TOPIC_IDS:
        return ErrorCode.UNKNOWN_TOPIC_ID
    if guarded and not call.allows(Operation.WRITE, Resource.topic(topic.name if topic else sent.name)):
        return ErrorCode.TOPIC_AUTHORIZATION_FAILED
    return None


def _add_leader_hints(response: ProduceResponse, failed: list[Write], call: Call) -> None:
    hints = LeaderHints(call)
    for write in failed:
        if write.result.error_code == ErrorCode.NOT_LEADER_OR_FOLLOWER:
            leader, epoch = hints.leader_of(write.topic, b"", write.result.index)
            write.result.current_leader = LeaderIdAndEpoch(leader_id=leader, leader_epoch=epoch)
    response.node_endpoints = [
        NodeEndpoint(node_id=broker, host=host, port=port, rack=rack)
        for broker, (host, port, rack) in hints.addresses.items()
    ]
