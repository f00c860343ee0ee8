"""Fails a ShareFetch or a ShareAcknowledge as Kafka would.

Three things set them apart from other requests. The session counts each of them, so the handler must see even one whose
partitions all fail. A ShareFetch has two codes for a partition, one for the fetch and one for the acknowledgements that
came with it. And a fetch locks records, so one that fails must give them back.
"""

from __future__ import annotations

from collections.abc import Awaitable, Callable, Collection
from typing import Any

from msgspec.structs import replace

from odradek.broker.apis.helpers.share_requests import ShareRequest, close_session
from odradek.broker.requests.context import RequestContext
from odradek.broker.sharing.sessions import CLOSING_EPOCH, TopicIdPartition
from odradek.testkit.faults.error_responses import Failure
from odradek.testkit.faults.items import Item, share_session
from odradek.wire.errors import ErrorCode
from odradek.wire.messages import share_acknowledge, share_fetch
from odradek.wire.messages.share_acknowledge import LeaderIdAndEpoch
from odradek.wire.messages.share_fetch import ShareFetchRequest, ShareFetchResponse

_ABOUT_THE_WHOLE = (
    ErrorCode.GROUP_AUTHORIZATION_FAILED,
    ErrorCode.INVALID_SHARE_SESSION_EPOCH,
    ErrorCode.SHARE_SESSION_LIMIT_REACHED,
    ErrorCode.SHARE_SESSION_NOT_FOUND,
    ErrorCode.UNKNOWN_MEMBER_ID,
    ErrorCode.UNSUPPORTED_VERSION,
)
_OF_READING_THE_LOG = (ErrorCode.CORRUPT_MESSAGE, ErrorCode.KAFKA_STORAGE_ERROR, ErrorCode.OFFSET_NOT_AVAILABLE)
# The share coordinator is asked to store acknowledgements. A fetch needs it only to load the partition.
_OF_ACKNOWLEDGING = (ErrorCode.INVALID_RECORD_STATE, ErrorCode.COORDINATOR_NOT_AVAILABLE)
_NO_HINT = LeaderIdAndEpoch(leader_id=-1, leader_epoch=-1)  # the default would send the client to broker 0


def acknowledged_in(request: ShareRequest) -> set[TopicIdPartition]:
    return {
        (topic.topic_id, each.partition_index)
        for topic in request.topics
        for each in topic.partitions
        if each.acknowledgement_batches
    }


def without_acknowledgements(request: Any, partitions: Collection[TopicIdPartition]) -> Any:
    """A copy of a request that still names these partitions, and acknowledges nothing in them."""
    topics = [
        replace(
            topic,
            partitions=[
                replace(each, acknowledgement_batches=[])
                if (topic.topic_id, each.partition_index) in partitions
                else each
                for each in topic.partitions
            ],
        )
        for topic in request.topics
    ]
    return replace(request, topics=topics)


def able_to_fail(request: ShareRequest, items: list[Item], failure: Failure) -> list[Item]:
    """The items that can have this error. Only an acknowledgement can get INVALID_RECORD_STATE."""
    if failure.code is not ErrorCode.INVALID_RECORD_STATE:
        return items
    acknowledged = acknowledged_in(request)
    return [item for item in items if (item.get("topic_id"), item.get("partition")) in acknowledged]


class ShareFailure:
    """One error for some items of one request."""

    def __init__(self, request: ShareRequest, context: RequestContext, items: list[Item], failure: Failure) -> None:
        self._request, self._context, self._failure = request, context, failure
        self._partitions = [(item["topic_id"], item["partition"]) for item in items if "partition" in item]
        self._is_whole = failure.code in _ABOUT_THE_WHOLE or not self._partitions
        self._acknowledgements = acknowledged_in(request).intersection(self._partitions)
        self._fetches = set(self._partitions)
        if not isinstance(request, ShareFetchRequest):
            self._acknowledgements, self._fetches = set(self._partitions), set()
        elif failure.code in _OF_ACKNOWLEDGING or request.is_renew_ack or request.share_session_epoch == CLOSING_EPOCH:
            if self._acknowledgements:  # the partitions that it only fetches from go on
                self._partitions = [key for key in self._partitions if key in self._acknowledgements]
                self._fetches = set()
        elif failure.code in _OF_READING_THE_LOG:
            self._acknowledgements = set()

    async def work_on_the_rest(self, work: Callable[[Any], Awaitable[Any]]) -> Any:
        """Serve what is not to fail. An error ends a long poll."""
        if self._is_whole:
            return self._request.api.response()
        request = without_acknowledgements(self._request, self._acknowledgements)
        return await work(replace(request, max_wait_ms=0) if isinstance(request, ShareFetchRequest) else request)

    async def put_into(self, response: Any) -> Any:
        """Add the error to a response. The records that it then lacks are available again, and count no delivery."""
        code, message = self._failure
        answers = {
            (topic.topic_id, each.partition_index): each for topic in response.responses for each in topic.partitions
        }
        if isinstance(response, ShareFetchResponse):
            for key in answers.keys() if self._is_whole else answers.keys() & self._fetches:
                self._give_back(key, answers[key].acquired_records)
        if self._is_whole:
            if code is ErrorCode.SHARE_SESSION_NOT_FOUND and (session := share_session(self._request, self._context)):
                await close_session(self._context, session)  # as with any session that is gone, its locks end
            return type(response)(error_code=code, error_message=message)

        module: Any = share_fetch if isinstance(response, ShareFetchResponse) else share_acknowledge
        for key in self._partitions:
            answer = answers.get(key) or module.PartitionData(partition_index=key[1])
            if module is share_acknowledge or key in self._fetches:
                answer = replace(answer, error_code=code, error_message=message, current_leader=_NO_HINT)
            if key in self._fetches:
                answer = replace(answer, records=b"", acquired_records=[])
            if module is share_fetch and key in self._acknowledgements:
                answer = replace(answer, acknowledge_error_code=code, acknowledge_error_message=message)
            answers[key] = answer
        by_topic: dict[bytes, list[Any]] = {}
        for (topic_id, _), answer in answers.items():
            by_topic.setdefault(topic_id, []).append(answer)
        shape = module.ShareFetchableTopicResponse if module is share_fetch else module.ShareAcknowledgeTopicResponse
        return replace(response, responses=[shape(topic_id=id_, partitions=each) for id_, each in by_topic.items()])

    def _give_back(self, key: TopicIdPartition, acquired: list[share_fetch.AcquiredRecords]) -> None:
        request = self._request
        if acquired and (leader := self._context.services.share_partitions.get(request.group_id or "", key)):
            leader.state.undo_acquiring(request.member_id or "", acquired)
            leader.notify_watchers()
