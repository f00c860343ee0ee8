"""A share group member's session with one leader: acquiring records, and saying what became of them."""

from collections.abc import Iterator, Mapping, Sequence
from contextlib import closing
from enum import IntEnum
from typing import NamedTuple

from odradek.client.addresses import Address
from odradek.client.cluster_client import ClusterClient
from odradek.client.errors import NEW_PARTITION, Failure, check, failure_of
from odradek.client.fetcher import MAX_INFLATED_BYTES, Chunk
from odradek.client.topic_partition import TopicPartition, by_topic
from odradek.wire.errors import ErrorCode
from odradek.wire.messages.share_acknowledge import (
    AcknowledgementBatch,
    AcknowledgePartition,
    AcknowledgeTopic,
    ShareAcknowledgeRequest,
)
from odradek.wire.messages.share_fetch import FetchPartition, FetchTopic, PartitionData, ShareFetchRequest
from odradek.wire.records.batch import CorruptBatch, has_valid_crc, iter_batches
from odradek.wire.records.record import Record, read_records

_MAX_WAIT_MS = 500
_RESPONSE_BYTES = 16 * 1024 * 1024
_RECORD_LIMIT_MODE = 1  # no more records than asked for, even if that is part of a batch (KIP-1206)
_FINAL_EPOCH = -1
_START_ANEW = (
    ErrorCode.SHARE_SESSION_NOT_FOUND,
    ErrorCode.INVALID_SHARE_SESSION_EPOCH,
    ErrorCode.SHARE_SESSION_LIMIT_REACHED,
    *NEW_PARTITION,
)


class Outcome(IntEnum):
    GAP = 0  # an offset that has no record
    ACCEPT = 1
    RELEASE = 2
    REJECT = 3


class Acquired(NamedTuple):
    """The offsets from `first_offset` up to the chunk's `next_offset`, which are locked for this member."""

    first_offset: int
    chunk: Chunk


class ShareSession:
    """It keeps to one connection, since a broker ends a session whose connection closes."""

    def __init__(
        self, cluster: ClusterClient, leader: Address, group: str, member_id: str, partitions: Sequence[TopicPartition]
    ) -> None:
        self._cluster, self._leader = cluster.with_own_connections(), leader
        self._group, self._member_id = group, member_id
        self._partitions = partitions
        self._ids = {tp.topic: cluster.topics[tp.topic].topic_id for tp in partitions}
        self._epoch = 0
        self.problem: Failure | None = None
        """Why the last fetch failed for a partition, while it may have worked for others."""

    async def acquire(self, most: int) -> list[Acquired]:
        topics = [
            FetchTopic(
                topic_id=self._ids[name], partitions=[FetchPartition(partition_index=at.partition) for at in own]
            )
            for name, own in by_topic(self._partitions)
        ]
        request = ShareFetchRequest(
            group_id=self._group,
            member_id=self._member_id,
            share_session_epoch=self._epoch,
            max_wait_ms=_MAX_WAIT_MS,
            min_bytes=1,
            max_bytes=_RESPONSE_BYTES,
            max_records=most,
            batch_size=most,
            share_acquire_mode=_RECORD_LIMIT_MODE,
            topics=topics,
        )
        epoch, self._epoch = self._epoch, 0  # a request that gets no answer loses the session
        response = await self._cluster.ask(self._leader, request, _MAX_WAIT_MS / 1000)
        check(response.error_code, f"group {self._group!r}", response.error_message, _START_ANEW)
        self._epoch = epoch + 1
        names = {topic_id: name for name, topic_id in self._ids.items()}
        acquired: list[Acquired] = []
        for topic in response.responses:
            for answer in topic.partitions:
                tp = TopicPartition(names[topic.topic_id], answer.partition_index)
                if answer.error_code:
                    self.problem = failure_of(answer.error_code, str(tp), answer.error_message, _START_ANEW)
                else:
                    acquired += _acquired_in(tp, answer)
        return acquired

    async def acknowledge(self, outcomes: Mapping[TopicPartition, Mapping[int, Outcome]], closes: bool = False) -> None:
        """Say what became of some offsets."""
        topics = [
            AcknowledgeTopic(
                topic_id=self._ids[name],
                partitions=[
                    AcknowledgePartition(partition_index=at.partition, acknowledgement_batches=_batches(outcomes[at]))
                    for at in own
                ],
            )
            for name, own in by_topic(outcomes)
        ]
        epoch, self._epoch = self._epoch, 0
        request = ShareAcknowledgeRequest(
            group_id=self._group,
            member_id=self._member_id,
            share_session_epoch=_FINAL_EPOCH if closes else epoch,
            topics=topics,
        )
        response = await self._cluster.ask(self._leader, request)
        check(response.error_code, f"group {self._group!r}", response.error_message, _START_ANEW)
        self._epoch = 0 if closes else epoch + 1
        for topic in response.responses:
            for answer in topic.partitions:
                check(answer.error_code, f"group {self._group!r}", answer.error_message, _START_ANEW)

    async def close(self) -> None:
        """Release every record that has not been acknowledged."""
        with closing(self._cluster):
            if self.is_open:
                await self.acknowledge({}, closes=True)

    @property
    def is_open(self) -> bool:
        return self._epoch > 0


def _acquired_in(tp: TopicPartition, answer: PartitionData) -> Iterator[Acquired]:
    """A response has whole batches, and only some of their records may be ours."""
    assert not isinstance(answer.records, list)
    records: dict[int, Record] = {}
    append_timed: set[int] = set()
    try:
        for header, batch in iter_batches(answer.records or b""):
            if not has_valid_crc(batch):
                raise CorruptBatch(f"The batch at offset {header.base_offset} fails its CRC")
            found = {} if header.is_control else {one.offset: one for one in read_records(batch, MAX_INFLATED_BYTES)}
            records |= found
            append_timed.update(found if header.has_log_append_time else ())
    except CorruptBatch as error:
        raise Failure(f"{tp}: {error.message}") from None
    for span in answer.acquired_records:
        first, run = span.first_offset, list[Record]()
        for record in filter(None, map(records.get, range(first, span.last_offset + 1))):
            if run and (record.offset in append_timed) != (run[0].offset in append_timed):
                yield Acquired(first, Chunk(tp, run, record.offset, run[0].offset in append_timed, span.delivery_count))
                first, run = record.offset, []
            run.append(record)
        has_append_times = bool(run) and run[0].offset in append_timed
        yield Acquired(first, Chunk(tp, run, span.last_offset + 1, has_append_times, span.delivery_count))


def _batches(outcomes: Mapping[int, Outcome]) -> list[AcknowledgementBatch]:
    """One for each run of offsets with the same outcome."""
    batches: list[AcknowledgementBatch] = []
    for offset, outcome in sorted(outcomes.items()):
        if batches and batches[-1].last_offset == offset - 1 and batches[-1].acknowledge_types == [outcome]:
            batches[-1].last_offset = offset
        else:
            batches.append(
                AcknowledgementBatch(first_offset=offset, last_offset=offset, acknowledge_types=[int(outcome)])
            )
    return batches
