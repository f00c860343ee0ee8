"""An idempotent producer. Each partition has one batch under way, which is sent again as it is until it is answered."""

from collections import deque
from collections.abc import Callable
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
class _PartitionQueue:
    """One partition's records that are not yet acknowledged. `batch` holds the first `count` of them."""

    epoch: int
    sequence: int = 0
    waiting: deque[Record] = field(default_factory=deque)
    batch_limit: int = _BATCH_BYTES
    batch: bytes | None = None
    count: int = 0
    tries: int = 0


class Producer:
    def __init__(self, cluster: ClusterClient, random: Random, compression: Compression, acks: int = -1) -> None:
        self.written = 0
        self.on_written: Callable[[list[Record], PartitionProduceResponse], None] = lambda *_: None
        """Hears of the records of each batch that is acknowledged."""
        self._cluster, self._compression, self._acks = cluster, compression, acks
        self._id, self._epoch = -1, 0
        self._queues: dict[TopicPartition, _PartitionQueue] = {}
        self._due: set[TopicPartition] = set()
        self._keyless_bytes = random.randrange(2**16) * _STICKY_BYTES

    async def open_topic(self, topic: str) -> bool:
        """Look up a topic's partitions, and say whether the broker has created it, as it may do for producers."""
        cluster = self._cluster
        is_new = topic not in await cluster.existing([topic])

        async def attempt() -> None:
            if topic not in await cluster.look_up([topic], create=True):
                # Kafka gives the same answer while it is creating the topic as when it never will.
                kind = RetriableError if await self._may_create_topics() else Failure
                raise kind(f"topic {topic!r} does not exist: create it with `odradek topics create`")

        if is_new:
            await cluster.retrying(attempt)
        if self._id < 0:
            await cluster.retrying(self._get_id)
        return is_new

    async def _may_create_topics(self) -> bool:
        """True if the broker does not tell."""
        broker = DescribeConfigsResource(
            resource_type=_BROKER_RESOURCE,
            resource_name=str(min(self._cluster.brokers, default=0)),
            configuration_keys=["auto.create.topics.enable"],
        )
        if not self._cluster.brokers or not self._cluster.serves(DescribeConfigsRequest.api):
            return True
        address = self._cluster.brokers[int(broker.resource_name)]
        response = await self._cluster.ask(address, DescribeConfigsRequest(resources=[broker]))
        return not any(each.value == "false" for result in response.results for each in result.configs)

    async def _get_id(self) -> None:
        response = await self._cluster.ask_any(InitProducerIdRequest(transactional_id=None))
        check(response.error_code, "asking for a producer id")
        self._id, self._epoch = response.producer_id, response.producer_epoch

    def add(self, topic: str, record: Record, partition: int | None = None) -> None:
        """Queue a record for an open topic. A key picks the partition as in the Java client."""
        count = len(self._cluster.topics[topic].partitions)
        if partition is None and record.key is not None:
            partition = partition_for_key(record.key, count)
        elif partition is None:
            partition = self._keyless_bytes // _STICKY_BYTES % count
            self._keyless_bytes += max_size_of(record)
        tp = TopicPartition(topic, partition)
        if (queue := self._queues.get(tp)) is None:
            queue = self._queues[tp] = _PartitionQueue(self._epoch)
        queue.waiting.append(record)
        self._due.add(tp)

    async def flush(self) -> None:
        await self._cluster.at_leaders(self._due, self._send)

    async def _send(self, leader: Address, partitions: list[TopicPartition]) -> None:
        topics = [
            TopicProduceData(
                name=name,
                partition_data=[PartitionProduceData(index=at.partition, records=self._next_batch(at)) for at in own],
            )
            for name, own in by_topic(partitions)
        ]
        request = ProduceRequest(acks=self._acks, timeout_ms=self._cluster.broker_timeout_ms, topic_data=topics)
        response = await self._cluster.ask(leader, request)
        answers = {
            TopicPartition(topic.name, at.index): at for topic in response.responses for at in topic.partition_responses
        }
        problems = [problem for tp in partitions if (problem := self._settle(tp, answers.get(tp)))]
        if problems:
            raise min(problems, key=lambda problem: isinstance(problem, RetriableError))

    def _next_batch(self, tp: TopicPartition) -> bytes:
        queue = self._queues[tp]
        if queue.batch is None:
            records = next(split_records(queue.waiting, queue.batch_limit))
            queue.count, queue.tries = len(records), 0
            queue.batch = build_batch(
                records,
                compression=self._compression,
                producer_id=self._id,
                producer_epoch=queue.epoch,
                base_sequence=queue.sequence,
            )
        queue.tries += 1
        return queue.batch

    def _settle(self, tp: TopicPartition, answer: PartitionProduceResponse | None) -> Failure | None:
        queue = self._queues[tp]
        if answer is None:
            return RetriableError(f"{tp}: the broker's answer left it out")
        if answer.error_code in (ErrorCode.NONE, ErrorCode.DUPLICATE_SEQUENCE_NUMBER):
            self.on_written([queue.waiting.popleft() for _ in range(queue.count)], answer)
            self.written += queue.count
            queue.sequence, queue.batch = (queue.sequence + queue.count) % 2**31, None
            if not queue.waiting:
                self._due.remove(tp)
            return None
        if answer.error_code in _TOO_LARGE and queue.count > 1:
            queue.batch_limit, queue.batch = sum(map(max_size_of, islice(queue.waiting, queue.count))) // 2, None
            return None
        if answer.error_code in _FORGOTTEN and queue.tries == 1 and queue.sequence:
            # No earlier try can have landed, so it is safe to number the records anew (KIP-360).
            queue.epoch, queue.sequence, queue.batch = queue.epoch + 1, 0, None
            return None
        reasons = [error.batch_index_error_message for error in answer.record_errors]
        message = next(filter(None, reasons), answer.error_message)
        return failure_of(answer.error_code, str(tp), message, NEW_PARTITION)
