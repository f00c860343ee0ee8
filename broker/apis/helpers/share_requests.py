"""What ShareFetch and ShareAcknowledge have in common: who is asking, acknowledgements, and leader hints."""

from collections.abc import Iterable, Sequence

from odradek.broker.apis.helpers.leader_hints import LeaderHints
from odradek.broker.requests.context import RequestContext
from odradek.broker.security.access import Operation, Resource
from odradek.broker.sharing.leader import StateWrite
from odradek.broker.sharing.sessions import ShareSession, TopicIdPartition
from odradek.coordinator.share_partition.acknowledging import check_form
from odradek.wire.errors import ErrorCode, Refusal
from odradek.wire.messages import share_acknowledge, share_fetch
from odradek.wire.messages.share_acknowledge import AcknowledgementBatch, LeaderIdAndEpoch, NodeEndpoint

ShareRequest = share_fetch.ShareFetchRequest | share_acknowledge.ShareAcknowledgeRequest
_Answer = share_fetch.PartitionData | share_acknowledge.PartitionData

_LONGEST_MEMBER_ID = 36


def identify(request: ShareRequest, context: RequestContext) -> tuple[str, str]:
    """Return the group id and the member id. As in Kafka, nobody asks the group whether it has such a member."""
    if not context.services.share_partitions.settings.level:
        raise Refusal(ErrorCode.UNSUPPORTED_VERSION)
    if request.group_id is None:
        raise Refusal(ErrorCode.INVALID_REQUEST)
    context.require(Operation.READ, Resource.group(request.group_id))
    if not request.member_id or len(request.member_id) > _LONGEST_MEMBER_ID:
        raise Refusal(ErrorCode.INVALID_REQUEST)
    return request.group_id, request.member_id


def check_partition(context: RequestContext, topic: str | None, index: int) -> str:
    """Refuse a partition that does not exist or may not be read. `topic` is None for an unknown id."""
    if topic is None:
        raise Refusal(ErrorCode.UNKNOWN_TOPIC_ID)
    if context.services.authorizer is not None:
        context.require(Operation.READ, Resource.topic(topic))
    if context.broker.metadata.image.partition(topic, index) is None:
        raise Refusal(ErrorCode.UNKNOWN_TOPIC_OR_PARTITION)
    return topic


def topic_name(context: RequestContext, topic_id: bytes) -> str | None:
    topic = context.broker.metadata.image.topics_by_id.get(topic_id)
    return topic.name if topic else None


class Acknowledgements:
    """Those of one request. They are applied at once, and confirmed when the share coordinator has stored them."""

    def __init__(self, request: ShareRequest, context: RequestContext, session: ShareSession) -> None:
        self._context = context
        self._session = session
        self._refusals: dict[TopicIdPartition, Refusal | None] = {}
        self._writes: dict[TopicIdPartition, StateWrite] = {}
        asked = {
            (topic.topic_id, partition.partition_index): partition.acknowledgement_batches
            for topic in request.topics
            for partition in topic.partitions
        }
        self._has_reached_a_partition = False
        for key, batches in asked.items():
            try:
                self._apply(key, batches, request.is_renew_ack)
            except Refusal as refusal:
                self._refusals[key] = refusal
            else:
                self._refusals[key] = None

    def _apply(self, key: TopicIdPartition, batches: Sequence[AcknowledgementBatch], may_renew: bool) -> None:
        context = self._context
        if (topic := topic_name(context, key[0])) is not None:
            check_form(batches, may_renew)
        check_partition(context, topic, key[1])
        if not batches:
            return
        self._has_reached_a_partition = True
        if (leader := context.services.share_partitions.get(self._session.group_id, key)) is None:
            # Kafka says this of any share partition that it has not loaded, also after its leader has moved.
            raise Refusal(ErrorCode.UNKNOWN_TOPIC_OR_PARTITION, "This server does not host this topic-partition.")
        if write := leader.acknowledge(self._session.member_id, batches):
            self._writes[key] = write

    async def confirmed(self) -> dict[TopicIdPartition, Refusal | None]:
        """Wait for the writes, and return how each partition fared."""
        for key, write in self._writes.items():
            if not write.done.is_set():
                await write.done.wait()
            self._refusals[key] = write.refusal
        if self._has_reached_a_partition:
            return self._refusals
        return {key: refusal for key, refusal in self._refusals.items() if refusal}  # as Kafka


async def close_session(context: RequestContext, session: ShareSession) -> None:
    """End the session, and wait until others can get the records that its member still held."""
    for write in context.services.share_partitions.close_session(session):
        await write.done.wait()


def hint_at_leaders(context: RequestContext, answers: Iterable[tuple[TopicIdPartition, _Answer]]) -> list[NodeEndpoint]:
    """Name the leader in each answer that sends the client elsewhere, and return those brokers' addresses."""
    hints = LeaderHints(context)
    for (topic_id, index), answer in answers:
        if answer.error_code == ErrorCode.NOT_LEADER_OR_FOLLOWER:
            leader, epoch = hints.leader_of("", topic_id, index)
            answer.current_leader = LeaderIdAndEpoch(leader_id=leader, leader_epoch=epoch)
    return [
        NodeEndpoint(node_id=broker, host=host, port=port, rack=rack)
        for broker, (host, port, rack) in hints.addresses.items()
    ]
