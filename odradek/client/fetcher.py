"""Fetching from all leaders at once, and following them when they move."""

from collections.abc import Iterator
from typing import NamedTuple

import trio

from odradek.client.addresses import Address
from odradek.client.cluster_client import Backoff, ClusterClient
from odradek.client.errors import NEW_PARTITION, Failure, RetriableError, check, failure_of
from odradek.client.offsets import EARLIEST, LATEST, Offsets, offsets_at
from odradek.client.topic_partition import TopicPartition, by_topic
from odradek.wire.errors import ErrorCode
from odradek.wire.messages.fetch import FetchPartition, FetchRequest, FetchTopic, PartitionData
from odradek.wire.records.batch import CorruptBatch, has_valid_crc, iter_batches
from odradek.wire.records.isolation import AbortedTransactions
from odradek.wire.records.record import Record, read_records

_MAX_WAIT_MS = 500
_PARTITION_BYTES, _RESPONSE_BYTES = 1024 * 1024, 16 * 1024 * 1024
MAX_INFLATED_BYTES = 512 * 1024 * 1024
_CHUNK_RECORDS = 2000
_LOOK_FOR_LEADERS_S = 1


class Chunk(NamedTuple):
    tp: TopicPartition
    records: list[Record]
    next_offset: int  # past any markers and aborted records that follow
    has_append_times: bool = False  # whether the broker gave the records their timestamps
    delivery_count: int | None = None  # in a share group


class Fetcher:
    def __init__(self, cluster: ClusterClient, positions: Offsets, ends: Offsets | None, committed_only: bool) -> None:
        """With no `ends` it never finishes."""
        self._cluster, self.ends, self.committed_only = cluster, ends, committed_only
        self._positions = dict(positions)
        self.backoff = Backoff(cluster)

    def _is_due(self, tp: TopicPartition) -> bool:
        return self.ends is None or self._positions[tp] < self.ends[tp]

    async def run(self, chunks: trio.MemorySendChannel[Chunk]) -> None:
        while due := list(filter(self._is_due, self._positions)):
            if error := await self._fetch_until_error(due, chunks):
                await self.backoff.pause(error)
                await self._cluster.require(sorted({tp.topic for tp in due}))
        if self.ends is None:  # a group may have more members than partitions
            await trio.sleep_forever()

    async def _fetch_until_error(
        self, due: list[TopicPartition], chunks: trio.MemorySendChannel[Chunk]
    ) -> Failure | None:
        led, leaderless = self._cluster.by_leader(due)
        errors = [failure_of(ErrorCode.LEADER_NOT_AVAILABLE, str(tp)) for tp in leaderless[:1]]

        async def follow(leader: Address, partitions: list[TopicPartition]) -> None:
            try:
                while partitions := list(filter(self._is_due, partitions)):
                    await self._fetch(leader, partitions, chunks)
                    if not errors:
                        self.backoff.renew()
                    # A response is filled in the order asked, so a busy partition must not always come first.
                    partitions.append(partitions.pop(0))
            except RetriableError as error:
                errors.append(error)
                # The other leaders get to finish a fetch, or one that is down would starve them.
                scope = nursery.cancel_scope
                scope.deadline = min(scope.deadline, trio.current_time() + _LOOK_FOR_LEADERS_S)

        async with trio.open_nursery() as nursery:
            if leaderless:
                nursery.cancel_scope.deadline = trio.current_time() + _LOOK_FOR_LEADERS_S
            for leader, partitions in led.items():
                nursery.start_soon(follow, leader, partitions)
        return errors[0] if errors else None

    async def _fetch(
        self, leader: Address, partitions: list[TopicPartition], chunks: trio.MemorySendChannel[Chunk]
    ) -> None:
        def wanted(at: TopicPartition) -> FetchPartition:
            offset = self._positions[at]
            return FetchPartition(partition=at.partition, fetch_offset=offset, partition_max_bytes=_PARTITION_BYTES)

        request = FetchRequest(
            max_wait_ms=_MAX_WAIT_MS,
            min_bytes=1,
            max_bytes=_RESPONSE_BYTES,
            isolation_level=int(self.committed_only),
            topics=[FetchTopic(topic=name, partitions=list(map(wanted, own))) for name, own in by_topic(partitions)],
        )
        response = await self._cluster.ask(leader, request, _MAX_WAIT_MS / 1000)
        check(response.error_code, "fetching")
        answers = [
            (TopicPartition(topic.topic, at.partition_index), at)
            for topic in response.responses
            for at in topic.partitions
        ]
        for tp, answer in sorted(answers, key=lambda pair: pair[1].error_code != 0):
            if answer.error_code == ErrorCode.OFFSET_OUT_OF_RANGE:
                await self._return_to_the_log(tp)
                await chunks.send(Chunk(tp, [], self._positions[tp]))
                continue
            check(answer.error_code, str(tp), also_retriable=NEW_PARTITION)
            for chunk in self._chunks(tp, answer):
                await chunks.send(chunk)
                self._positions[tp] = chunk.next_offset

    async def _return_to_the_log(self, tp: TopicPartition) -> None:
        """Retention has overtaken us, or the log was cut back."""
        start = (await offsets_at(self._cluster, [tp], EARLIEST))[tp]
        end = (await offsets_at(self._cluster, [tp], LATEST))[tp]
        lost = self._positions[tp]
        self._positions[tp] = min(max(lost, start), end)
        if self.ends is not None:
            self.ends[tp] = min(self.ends[tp], end)
        if self._positions[tp] != lost:
            self._cluster.warn(f"{tp} has no offset {lost}: reading on from {self._positions[tp]}")

    def _chunks(self, tp: TopicPartition, answer: PartitionData) -> Iterator[Chunk]:
        assert not isinstance(answer.records, list)
        aborted = AbortedTransactions((one.producer_id, one.first_offset) for one in answer.aborted_transactions or ())
        position = sent = self._positions[tp]
        end = self.ends[tp] if self.ends is not None else 2**63
        records: list[Record] = []
        has_append_times = False
        try:
            for header, batch in iter_batches(answer.records or b""):
                if not has_valid_crc(batch):
                    raise CorruptBatch(f"The batch at offset {header.base_offset} fails its CRC")
                if not aborted.hide(header):
                    if records and header.has_log_append_time != has_append_times:
                        yield Chunk(tp, records, position, has_append_times)
                        records, sent = [], position
                    has_append_times = header.has_log_append_time
                    records += [one for one in read_records(batch, MAX_INFLATED_BYTES) if position <= one.offset < end]
                position = min(max(position, header.last_offset + 1), end)
                if len(records) >= _CHUNK_RECORDS or header.compression:  # which may have inflated a thousandfold
                    yield Chunk(tp, records, position, has_append_times)
                    records, sent = [], position
                if position == end:
                    break
        except CorruptBatch as error:
            yield Chunk(tp, records, position, has_append_times)
            raise Failure(f"{tp}: {error.message}") from None
        if position > sent:
            yield Chunk(tp, records, position, has_append_times)
