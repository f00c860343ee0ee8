"""ShareAcknowledge: accept, release, reject or renew acquired records without fetching more, or close the session."""

from odradek.broker.apis.helpers.share_requests import Acknowledgements, close_session, hint_at_leaders, identify
from odradek.broker.requests.context import RequestContext
from odradek.broker.requests.routes import handles
from odradek.broker.sharing.sessions import CLOSING_EPOCH, OPENING_EPOCH
from odradek.wire.errors import ErrorCode, Refusal
from odradek.wire.messages.share_acknowledge import (
    PartitionData,
    ShareAcknowledgeRequest,
    ShareAcknowledgeResponse,
    ShareAcknowledgeTopicResponse,
)


@handles(ShareAcknowledgeRequest)
async def share_acknowledge(request: ShareAcknowledgeRequest, context: RequestContext) -> ShareAcknowledgeResponse:
    group_id, member_id = identify(request, context)
    if request.share_session_epoch == OPENING_EPOCH:
        raise Refusal(ErrorCode.INVALID_SHARE_SESSION_EPOCH)
    shares = context.services.share_partitions
    session = shares.sessions.resume(group_id, member_id, request.share_session_epoch)
    refusals = await Acknowledgements(request, context, session).confirmed()
    if request.share_session_epoch == CLOSING_EPOCH:
        await close_session(context, session)

    answers = {key: _answer(key[1], refusal) for key, refusal in refusals.items()}
    topics: dict[bytes, list[PartitionData]] = {}
    for (topic_id, _), answer in answers.items():
        topics.setdefault(topic_id, []).append(answer)
    return ShareAcknowledgeResponse(
        acquisition_lock_timeout_ms=shares.settings.rules(group_id).lock_duration_ms,
        responses=[ShareAcknowledgeTopicResponse(topic_id=topic, partitions=each) for topic, each in topics.items()],
        node_endpoints=hint_at_leaders(context, answers.items()),
    )


def _answer(index: int, refusal: Refusal | None) -> PartitionData:
    if refusal is None:
        return PartitionData(partition_index=index)
    return PartitionData(partition_index=index, error_code=refusal.code, error_message=refusal.message)
