"""Writes a record to a group's dead-letter topic for each record that the group gives up (KIP-1191).

Kafka's counterpart is `ShareGroupDLQStateManager`.
"""

from collections.abc import Iterator
from copy import copy

from odradek.broker.metadata.context import BrokerContext
from odradek.broker.metadata.controller_client import ControllerClient
from odradek.broker.metadata.peers import Peers
from odradek.broker.network.interfaces import ConnectionFailed
from odradek.broker.replication.partition import Partition
from odradek.broker.sharing.settings import ShareSettings
from odradek.coordinator.controller.commands import CreateTopics, NewTopic
from odradek.coordinator.controller.image import NO_LEADER, Topic
from odradek.coordinator.share_partition.in_flight import Run
from odradek.wire.errors import ErrorCode, Refusal
from odradek.wire.messages.produce import PartitionProduceData, ProduceRequest, TopicProduceData
from odradek.wire.records.batch import HEADER_SIZE, CorruptBatch
from odradek.wire.records.build import build_batch
from odradek.wire.records.record import Record, read_records

PASSING_ERRORS = frozenset(
    {
        ErrorCode.NETWORK_EXCEPTION,
        ErrorCode.REQUEST_TIMED_OUT,
        ErrorCode.LEADER_NOT_AVAILABLE,
        ErrorCode.NOT_LEADER_OR_FOLLOWER,
        ErrorCode.UNKNOWN_TOPIC_ID,
        ErrorCode.UNKNOWN_TOPIC_OR_PARTITION,
        ErrorCode.TOPIC_ALREADY_EXISTS,
        ErrorCode.NOT_ENOUGH_REPLICAS,
        ErrorCode.NOT_ENOUGH_REPLICAS_AFTER_APPEND,
        ErrorCode.KAFKA_STORAGE_ERROR,
    }
)
"""After these the write is tried again for as long as it takes. Others need an operator."""

_OPT_IN = "errors.deadletterqueue.group.enable"
_TIMEOUT_MS = 30_000
_RECORD_OVERHEAD, _HEADER_OVERHEAD = 32, 6  # at most, for the lengths and the deltas


class DeadLetterWriter:
    def __init__(
        self, broker: BrokerContext, settings: ShareSettings, controller: ControllerClient, peers: Peers
    ) -> None:
        self._broker = broker
        self._settings = settings
        self._controller = controller
        self._peers = peers

    async def write(self, group_id: str, source: Partition, run: Run) -> int:
        """Write one batch, for as much of the run as fits. Returns the last offset covered. Raises Refusal."""
        run = copy(run)  # retention may cut the run itself meanwhile
        topic = await self._topic(self._settings.rules(group_id).dead_letter_topic)
        max_bytes = self._broker.topic_settings(topic.name)["max.message.bytes"]
        letters: list[Record] = []
        room = max_bytes - HEADER_SIZE
        for letter in self._letters(group_id, source, run):
            if _size(letter) > max_bytes - HEADER_SIZE:
                letter = Record(headers=letter.headers, timestamp=letter.timestamp)  # they still say where it is
            room -= _size(letter)
            if room < 0 and letters:
                break
            letters.append(letter)
        await self._produce(topic, source.index % len(topic.partitions), build_batch(letters))
        return run.first + len(letters) - 1

    async def _topic(self, name: str) -> Topic:
        """Find or create the topic. It must have opted in, since the broker writes there and not the consumer."""
        settings, topics = self._broker.settings, self._broker.metadata.image.topics
        prefix = settings["errors.deadletterqueue.topic.name.prefix"]
        if not name:
            raise Refusal(ErrorCode.INVALID_CONFIG, "The group has no errors.deadletterqueue.topic.name any more.")
        if not name.startswith(prefix):
            raise Refusal(ErrorCode.INVALID_CONFIG, f"The name {name!r} does not start with {prefix!r}.")
        if name not in topics:
            if not settings["errors.deadletterqueue.auto.create.topics.enable"]:
                raise Refusal(ErrorCode.INVALID_CONFIG, f"There is no topic {name!r}.")
            new = NewTopic(name, configs={_OPT_IN: "true", "message.timestamp.type": "CreateTime"})
            for verdict in await self._controller.submit(CreateTopics([new])):
                verdict.check()
        if (topic := self._broker.metadata.image.topics.get(name)) is None:
            raise Refusal(ErrorCode.UNKNOWN_TOPIC_OR_PARTITION)
        if not self._broker.topic_settings(name)[_OPT_IN]:
            raise Refusal(ErrorCode.INVALID_CONFIG, f"The topic {name!r} does not have {_OPT_IN}=true.")
        return topic

    def _letters(self, group_id: str, source: Partition, run: Run) -> Iterator[Record]:
        """One for each offset, with headers that say where the record is and why it was given up."""
        values = self._settings.of(group_id)
        is_exhausted = not run.was_rejected and run.delivery_count >= values["share.delivery.count.limit"]
        reason = "Offset delivery count exceeded the threshold." if is_exhausted else "Offset rejected by client."
        copies = values["errors.deadletterqueue.copy.record.enable"]
        originals = _records(source, run.first, run.last) if copies else iter(())
        original, now_ms = next(originals, None), self._broker.env.clock.now_ms()
        for offset in range(run.first, run.last + 1):
            facts = {"topic": source.topic, "partition": source.index, "offset": offset, "group": group_id}
            facts |= {"delivery.count": run.delivery_count, "message": reason}
            headers = [(f"__dlq.errors.{name}", str(fact).encode()) for name, fact in facts.items()]
            if original is None or original.offset > offset:
                yield Record(headers=headers, timestamp=now_ms)
            else:
                yield Record(original.key, original.value, headers, now_ms)
                original = next(originals, None)

    async def _produce(self, topic: Topic, index: int, batch: bytes) -> None:
        if (leader := topic.partitions[index].leader) == NO_LEADER:
            raise Refusal(ErrorCode.LEADER_NOT_AVAILABLE)
        data = TopicProduceData(topic_id=topic.id, partition_data=[PartitionProduceData(index=index, records=batch)])
        request = ProduceRequest(acks=-1, timeout_ms=_TIMEOUT_MS, topic_data=[data])
        try:
            response = await self._peers.request(leader, request)
        except ConnectionFailed as failure:
            raise Refusal(ErrorCode.NETWORK_EXCEPTION, str(failure)) from None
        answer = response.responses[0].partition_responses[0]
        if answer.error_code:
            raise Refusal(ErrorCode(answer.error_code), answer.error_message)


def _records(source: Partition, first: int, last: int) -> Iterator[Record]:
    """The records at these offsets, as far as they can be read."""
    if not source.is_leader:
        raise Refusal(ErrorCode.NOT_LEADER_OR_FOLLOWER)
    offset = max(first, source.log.start_offset)
    try:
        while offset <= last and (found := source.log.read(offset, 0, source.log.high_watermark)).size:
            yield from (record for record in read_records(found.data()) if offset <= record.offset <= last)
            offset = found.next_offset
    except CorruptBatch:
        return


def _size(letter: Record) -> int:
    headers = sum(len(name) + len(value or b"") + _HEADER_OVERHEAD for name, value in letter.headers)
    return _RECORD_OVERHEAD + len(letter.key or b"") + len(letter.value or b"") + headers
