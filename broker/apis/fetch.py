"""Fetch: read batches from partitions, waiting for them if need be.

A consumer reads below the high watermark, or with read_committed below the last stable offset. A follower reads to
the end of the log, and its fetch offset tells the leader how far it has got.
"""

from odradek.broker.apis.helpers.fetching import Answer, Fetch
from odradek.broker.apis.helpers.leader_hints import LeaderHints
from odradek.broker.replication.fetch_session import NO_SESSION
from odradek.broker.requests.context import RequestContext
from odradek.broker.requests.routes import handles
from odradek.broker.security.access import Operation, Resource
from odradek.wire.errors import ErrorCode, Refusal
from odradek.wire.messages.fetch import (
    FetchableTopicResponse,
    FetchRequest,
    FetchResponse,
    LeaderIdAndEpoch,
    NodeEndpoint,
    PartitionData,
)

_FIRST_WITH_STORAGE_ERROR = 6
_FIRST_WITH_TOPIC_IDS = 13
_FIRST_WITH_REPLICA_STATE = 15
_FIRST_WITH_HINTS = 16


@handles(FetchRequest)
async def fetch(request: FetchRequest, context: RequestContext) -> FetchResponse:
    replica_id = (
        request.replica_state.replica_id if context.version >= _FIRST_WITH_REPLICA_STATE else request.replica_id
    )
    if replica_id >= 0 and not context.allows(Operation.CLUSTER_ACTION, Resource.cluster()):
        # Before sessions are looked at, since a follower's new session ends its old one.
        return FetchResponse(responses=_refuse_all(request, ErrorCode.TOPIC_AUTHORIZATION_FAILED))
    session = context.services.replicas.fetch_sessions.resume(
        request, replica_id, context.version >= _FIRST_WITH_TOPIC_IDS
    )
    try:
        answers = await Fetch(request, context, session).serve()
    except Refusal as refusal:
        refused = _refuse_all(request, refusal.code) if context.version < _FIRST_WITH_TOPIC_IDS else []
        return FetchResponse(error_code=refusal.code, session_id=request.session_id, responses=refused)
    finally:
        if session.id == NO_SESSION:
            session.close()

    topics: list[FetchableTopicResponse] = []
    for cursor, data in answers:
        if not topics or topics[-1].topic_id != cursor.topic_id or topics[-1].topic != cursor.topic:
            topics.append(FetchableTopicResponse(topic=cursor.topic, topic_id=cursor.topic_id, partitions=[]))
        topics[-1].partitions.append(data)
    response = FetchResponse(session_id=session.id, responses=topics)
    if failed := [(cursor, data) for cursor, data in answers if data.error_code]:
        _explain(response, failed, context)
    return response


def _explain(response: FetchResponse, failed: list[Answer], context: RequestContext) -> None:
    """Put errors in the terms of the client's version."""
    hints = LeaderHints(context)
    for cursor, data in failed:
        if data.error_code == ErrorCode.KAFKA_STORAGE_ERROR and context.version < _FIRST_WITH_STORAGE_ERROR:
            data.error_code = ErrorCode.NOT_LEADER_OR_FOLLOWER
        misdirected = data.error_code in (ErrorCode.NOT_LEADER_OR_FOLLOWER, ErrorCode.FENCED_LEADER_EPOCH)
        if misdirected and context.version >= _FIRST_WITH_HINTS:
            leader, epoch = hints.leader_of(cursor.topic, cursor.topic_id, data.partition_index)
            data.current_leader = LeaderIdAndEpoch(leader_id=leader, leader_epoch=epoch)
    response.node_endpoints = [
        NodeEndpoint(node_id=broker, host=host, port=port, rack=rack)
        for broker, (host, port, rack) in hints.addresses.items()
    ]


def _refuse_all(request: FetchRequest, code: ErrorCode) -> list[FetchableTopicResponse]:
    return [
        FetchableTopicResponse(
            topic=topic.topic,
            topic_id=topic.topic_id,
            partitions=[
                PartitionData(partition_index=asked.partition, error_code=code, high_watermark=-1, records=b"")
                for asked in topic.partitions
            ],
        )
        for topic in request.topics
    ]
