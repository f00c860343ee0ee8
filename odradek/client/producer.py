"""An idempotent producer. Each partition has one batch under way, which is sent again as it is until it is answered."""

from collections import deque
from dataclasses import dataclass, field
from itertools import islice
from random import Random

from odradek.client.addresses import Address
from odradek.client.cluster_client import ClusterClient
from odradek.client.errors import NEW_PARTITION, Failure, RetriableError, check, failure_of
from odradek.client.topic_partition import TopicPartition, by_topic
from odradek.wire.errors import ErrorCode
from odradek.wire.messages.describe_configs import DescribeConfigsRequest, DescribeConfigsResource
from odradek.wire.messages.init_producer_id import InitProducerIdRequest
from odradek.wire.messages.produce import (
    PartitionProduceData,
    PartitionProduceResponse,
    ProduceRequest,
    TopicProduceData,
)
from odradek.wire.records.build import build_batch, max_size_of, split_records
from odradek.wire.records.compression import Compression
from odradek.wire.records.partitioner import partition_for_key
from odradek.wire.records.record import Record

_BATCH_BYTES = 512 * 1024
_STICKY_BYTES = 16 * 1024  # of records without a key, before the next partition has its turn (KIP-794)
_BROKER_RESOURCE = 4
_TOO_LARGE = (ErrorCode.MESSAGE_TOO_LARGE, ErrorCode.RECORD_LIST_TOO_LARGE)
_FORGOTTEN = (ErrorCode.UNKNOWN_PRODUCER_ID, ErrorCode.OUT_OF_ORDER_SEQUENCE_NUMBER)


@dataclass
class _Lane:
    """One partition's records that are not yet acknowledged. `batch` holds the first `count` of them."""

    epoch: int
    sequence: int = 0
    waiting: deque[Record] = field(default_factory=deque)
    batch_limit: int = _BATCH_BYTES
    batch: bytes | None = None
    count: int = 0
    tries: int = 0


class Producer:
    def __init__(self, remote: ClusterClient, random: Random, compression: Compression, acks: int = -1) -> None:
        self.written = 0
        self._remote, self._compression, self._acks = remote, compression, acks
        self._id, self._epoch = -1, 0
        self._lanes: dict[TopicPartition, _Lane] = {}
        self._due: set[TopicPartition] = set()
        self._keyless_bytes = random.randrange(2**16) * _STICKY_BYTES

    async def open_topic(self, topic: str) -> None:
        """Learn its partitions. The broker creates it, if it does that for producers."""
        remote = self._remote

        async def attempt() -> None:
            if topic not in await remote.look_up([topic], create=True):
                # Kafka gives the same answer while it is creating the topic as when it never will.
                kind = RetriableError if await self._may_create_topics() else Failure
                raise kind(f"topic {topic!r} does not exist: create it with `odradek topics create`")

        await remote.retrying(attempt)
        if self._id < 0:
            await remote.retrying(self._get_id)

    async def _may_create_topics(self) -> bool:
        """True if the broker does not tell."""
        broker = DescribeConfigsResource(
            resource_type=_BROKER_RESOURCE,
            resource_name=str(min(self._remote.brokers, default=0)),
            configuration_keys=["auto.create.topics.enable"],
        )
        if not self._remote.brokers or not self._remote.serves(DescribeConfigsRequest.api):
            return True
        address = self._remote.brokers[int(broker.resource_name)]
        response = await self._remote.ask(address, DescribeConfigsRequest(resources=[broker]))
        return not any(each.value == "false" for result in response.results for each in result.configs)

    async def _get_id(self) -> None:
        response = await self._remote.ask_any(InitProducerIdRequest(transactional_id=None))
        check(response.error_code, "asking for a producer id")
        self._id, self._epoch = response.producer_id, response.producer_epoch

    def add(self, topic: str, record: Record, partition: int | None = None) -> None:
        """Queue a record for an open topic. A key picks the partition as in the Java client."""
        count = len(self._remote.topics[topic].partitions)
        if partition is None and record.key is not None:
            partition = partition_for_key(record.key, count)
        elif partition is None:
            partition = self._keyless_bytes // _STICKY_BYTES % count
            self._keyless_bytes += max_size_of(record)
        place = TopicPartition(topic, partition)
        if (lane := self._lanes.get(place)) is None:
            lane = self._lanes[place] = _Lane(self._epoch)
        lane.waiting.append(record)
        self._due.add(place)

    async def flush(self) -> None:
        await self._remote.at_leaders(self._due, self._send)

    async def _send(self, leader: Address, places: list[TopicPartition]) -> None:
        topics = [
            TopicProduceData(
                name=name,
                partition_data=[PartitionProduceData(index=at.partition, records=self._next_batch(at)) for at in own],
            )
            for name, own in by_topic(places)
        ]
        request = ProduceRequest(acks=self._acks, timeout_ms=self._remote.broker_timeout_ms, topic_data=topics)
        response = await self._remote.ask(leader, request)
        answers = {
            TopicPartition(topic.name, at.index): at for topic in response.responses for at in topic.partition_responses
        }
        problems = [problem for place in places if (problem := self._settle(place, answers.get(place)))]
        if problems:
            raise min(problems, key=lambda problem: isinstance(problem, RetriableError))

    def _next_batch(self, place: TopicPartition) -> bytes:
        lane = self._lanes[place]
        if lane.batch is None:
            records = next(split_records(lane.waiting, lane.batch_limit))
            lane.count, lane.tries = len(records), 0
            lane.batch = build_batch(
                records,
                compression=self._compression,
                producer_id=self._id,
                producer_epoch=lane.epoch,
                base_sequence=lane.sequence,
            )
        lane.tries += 1
        return lane.batch

    def _settle(self, place: TopicPartition, answer: PartitionProduceResponse | None) -> Failure | None:
        lane = self._lanes[place]
        if answer is None:
            return RetriableError(f"{place}: the broker's answer left it out")
        if answer.error_code in (ErrorCode.NONE, ErrorCode.DUPLICATE_SEQUENCE_NUMBER):
            for _ in range(lane.count):
                lane.waiting.popleft()
            self.written += lane.count
            lane.sequence, lane.batch = (lane.sequence + lane.count) % 2**31, None
            if not lane.waiting:
                self._due.remove(place)
            return None
        if answer.error_code in _TOO_LARGE and lane.count > 1:
            lane.batch_limit, lane.batch = sum(map(max_size_of, islice(lane.waiting, lane.count))) // 2, None
            return None
        if answer.error_code in _FORGOTTEN and lane.tries == 1 and lane.sequence:
            # No earlier try can have landed, so it is safe to number the records anew (KIP-360).
            lane.epoch, lane.sequence, lane.batch = lane.epoch + 1, 0, None
            return None
        reasons = [error.batch_index_error_message for error in answer.record_errors]
        message = next(filter(None, reasons), answer.error_message)
        return failure_of(answer.error_code, str(place), message, NEW_PARTITION)
