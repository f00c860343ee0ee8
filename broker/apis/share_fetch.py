"""ShareFetch: acknowledge the records of the last fetch, and acquire more, waiting for them if need be.

The request has no offsets. The broker knows which records the group has yet to get, and locks them for this member.
"""

from functools import partial

import trio

from odradek.broker.apis.helpers.share_fetching import Answers, ShareFetch
from odradek.broker.apis.helpers.share_requests import (
    Acknowledgements,
    close_session,
    hint_at_leaders,
    identify,
    topic_name,
)
from odradek.broker.requests.context import RequestContext
from odradek.broker.requests.routes import handles
from odradek.broker.sharing.sessions import CLOSING_EPOCH, OPENING_EPOCH, SessionPartition, ShareSession
from odradek.wire.errors import ErrorCode, Refusal
from odradek.wire.messages.share_fetch import (
    PartitionData,
    ShareFetchableTopicResponse,
    ShareFetchRequest,
    ShareFetchResponse,
)


@handles(ShareFetchRequest)
async def share_fetch(request: ShareFetchRequest, context: RequestContext) -> ShareFetchResponse:
    group_id, member_id = identify(request, context)
    if request.is_renew_ack and (request.max_bytes or request.min_bytes or request.max_records or request.max_wait_ms):
        raise Refusal(ErrorCode.INVALID_REQUEST)  # a renewal must not be held up by a fetch
    shares, epoch = context.services.share_partitions, request.share_session_epoch
    acknowledges = any(each.acknowledgement_batches for topic in request.topics for each in topic.partitions)
    if epoch != OPENING_EPOCH:
        session = shares.sessions.resume(group_id, member_id, epoch)
    elif acknowledges:
        raise Refusal(ErrorCode.INVALID_REQUEST)
    else:
        session = await _open_session(request, context, group_id, member_id)
    if epoch != CLOSING_EPOCH:
        _update_partitions(session, request, context)

    acknowledgements = Acknowledgements(request, context, session) if acknowledges else None
    fetches = epoch != CLOSING_EPOCH and not request.is_renew_ack
    answers = await ShareFetch(request, context, session).serve() if fetches else {}
    if epoch > OPENING_EPOCH:
        answers = _news(session, answers)
    endpoints = hint_at_leaders(context, answers.items())
    for key, refusal in (await acknowledgements.confirmed()).items() if acknowledgements else ():
        answer = answers.setdefault(key, PartitionData(partition_index=key[1]))
        if refusal:
            answer.acknowledge_error_code, answer.acknowledge_error_message = refusal.code, refusal.message
    if epoch == CLOSING_EPOCH:
        await close_session(context, session)

    topics: dict[bytes, list[PartitionData]] = {}
    for (topic_id, _), answer in answers.items():
        topics.setdefault(topic_id, []).append(answer)
    return ShareFetchResponse(
        acquisition_lock_timeout_ms=shares.settings.rules(group_id).lock_duration_ms,
        responses=[ShareFetchableTopicResponse(topic_id=topic, partitions=each) for topic, each in topics.items()],
        node_endpoints=endpoints,
    )


async def _open_session(
    request: ShareFetchRequest, context: RequestContext, group_id: str, member_id: str
) -> ShareSession:
    shares = context.services.share_partitions
    await shares.forget_if_reset(group_id)
    named = [(topic.topic_id, each.partition_index) for topic in request.topics for each in topic.partitions]
    if len(set(named)) < len(named):
        if earlier := shares.sessions.get(group_id, member_id):
            shares.drop_session(earlier)
        context.warn_once("named a partition twice in a ShareFetch that opens a session")
        raise Refusal(ErrorCode.UNKNOWN_SERVER_ERROR)  # as Kafka, which has ended the earlier session by then
    try:
        session = shares.sessions.open(group_id, member_id, context.connection_id)
    except Refusal:
        await trio.sleep(max(request.max_wait_ms, 0) / 1000)  # or the client would ask again at once
        raise
    context.on_close(partial(shares.connection_closed, context.connection_id))
    return session


def _update_partitions(session: ShareSession, request: ShareFetchRequest, context: RequestContext) -> None:
    """A request names only the partitions that it adds or acknowledges, and those that it takes away."""
    is_opening = request.share_session_epoch == OPENING_EPOCH
    for topic in request.topics:
        for partition in topic.partitions:
            if (key := (topic.topic_id, partition.partition_index)) not in session.partitions:
                if len(session.partitions) >= context.broker.settings["socket.request.max.elements"]:
                    raise Refusal(ErrorCode.INVALID_REQUEST, "A session is limited by socket.request.max.elements.")
                session.partitions[key] = SessionPartition(topic_name(context, key[0]), must_be_answered=not is_opening)
    for forgotten in () if is_opening else request.forgotten_topics_data:
        for index in forgotten.partitions:
            session.partitions.pop((forgotten.topic_id, index), None)


def _news(session: ShareSession, answers: Answers) -> Answers:
    """Leave out the partitions of which the member would learn nothing."""
    news = {}
    for key, answer in answers.items():
        if (partition := session.partitions.get(key)) is None:
            continue
        if answer.records or answer.error_code or partition.must_be_answered:
            news[key] = answer
        partition.must_be_answered = bool(answer.error_code)
    return news
