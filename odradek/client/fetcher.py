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
_MAX_INFLATED_BYTES = 512 * 1024 * 1024
_CHUNK_RECORDS = 2000
_LOOK_FOR_LEADERS_S = 1


class Chunk(NamedTuple):
    place: TopicPartition
    records: list[Record]
    next_offset: int  # past any markers and aborted records that follow


class Fetcher:
    def __init__(self, remote: ClusterClient, positions: Offsets, ends: Offsets | None, committed_only: bool) -> None:
        """With no `ends` it never finishes."""
        self._remote, self.ends, self.committed_only = remote, ends, committed_only
        self._positions = dict(positions)
        self.patience = Backoff(remote)

    def _is_due(self, place: TopicPartition) -> bool:
        return self.ends is None or self._positions[place] < self.ends[place]

    async def run(self, chunks: trio.MemorySendChannel[Chunk]) -> None:
        while due := list(filter(self._is_due, self._positions)):
            if setback := await self._fetch_until_setback(due, chunks):
                await self.patience.pause(setback)
                await self._remote.require(sorted({place.topic for place in due}))
        if self.ends is None:  # a group may have more members than partitions
            await trio.sleep_forever()

    async def _fetch_until_setback(
        self, due: list[TopicPartition], chunks: trio.MemorySendChannel[Chunk]
    ) -> Failure | None:
        led, leaderless = self._remote.by_leader(due)
        setbacks = [failure_of(ErrorCode.LEADER_NOT_AVAILABLE, str(place)) for place in leaderless[:1]]

        async def follow(leader: Address, places: list[TopicPartition]) -> None:
            try:
                while places := list(filter(self._is_due, places)):
                    await self._fetch(leader, places, chunks)
                    if not setbacks:
                        self.patience.renew()
                    # A response is filled in the order asked, so a busy partition must not always come first.
                    places.append(places.pop(0))
            except RetriableError as setback:
                setbacks.append(setback)
                # The other leaders get to finish a fetch, or one that is down would starve them.
                scope = nursery.cancel_scope
                scope.deadline = min(scope.deadline, trio.current_time() + _LOOK_FOR_LEADERS_S)

        async with trio.open_nursery() as nursery:
            if leaderless:
                nursery.cancel_scope.deadline = trio.current_time() + _LOOK_FOR_LEADERS_S
            for leader, places in led.items():
                nursery.start_soon(follow, leader, places)
        return setbacks[0] if setbacks else None

    async def _fetch(
        self, leader: Address, places: list[TopicPartition], chunks: trio.MemorySendChannel[Chunk]
    ) -> None:
        def wanted(at: TopicPartition) -> FetchPartition:
            offset = self._positions[at]
            return FetchPartition(partition=at.partition, fetch_offset=offset, partition_max_bytes=_PARTITION_BYTES)

        request = FetchRequest(
            max_wait_ms=_MAX_WAIT_MS,
            min_bytes=1,
            max_bytes=_RESPONSE_BYTES,
            isolation_level=int(self.committed_only),
            topics=[FetchTopic(topic=name, partitions=list(map(wanted, own))) for name, own in by_topic(places)],
        )
        response = await self._remote.ask(leader, request, _MAX_WAIT_MS / 1000)
        check(response.error_code, "fetching")
        answers = [
            (TopicPartition(topic.topic, at.partition_index), at)
            for topic in response.responses
            for at in topic.partitions
        ]
        for place, answer in sorted(answers, key=lambda pair: pair[1].error_code != 0):
            if answer.error_code == ErrorCode.OFFSET_OUT_OF_RANGE:
                await self._return_to_the_log(place)
                await chunks.send(Chunk(place, [], self._positions[place]))
                continue
            check(answer.error_code, str(place), also_passing=NEW_PARTITION)
            for chunk in self._chunks(place, answer):
                await chunks.send(chunk)
                self._positions[place] = chunk.next_offset

    async def _return_to_the_log(self, place: TopicPartition) -> None:
        """Retention has overtaken us, or the log was cut back."""
        start = (await offsets_at(self._remote, [place], EARLIEST))[place]
        end = (await offsets_at(self._remote, [place], LATEST))[place]
        lost = self._positions[place]
        self._positions[place] = min(max(lost, start), end)
        if self.ends is not None:
            self.ends[place] = min(self.ends[place], end)
        if self._positions[place] != lost:
            self._remote.warn(f"{place} has no offset {lost}: reading on from {self._positions[place]}")

    def _chunks(self, place: TopicPartition, answer: PartitionData) -> Iterator[Chunk]:
        assert not isinstance(answer.records, list)
        aborted = AbortedTransactions((one.producer_id, one.first_offset) for one in answer.aborted_transactions or ())
        position = sent = self._positions[place]
        end = self.ends[place] if self.ends is not None else 2**63
        records: list[Record] = []
        try:
            for header, batch in iter_batches(answer.records or b""):
                if not has_valid_crc(batch):
                    raise CorruptBatch(f"The batch at offset {header.base_offset} fails its CRC")
                if not aborted.hide(header):
                    records += [one for one in read_records(batch, _MAX_INFLATED_BYTES) if position <= one.offset < end]
                position = min(max(position, header.last_offset + 1), end)
                if len(records) >= _CHUNK_RECORDS or header.compression:  # which may have inflated a thousandfold
                    yield Chunk(place, records, position)
                    records, sent = [], position
                if position == end:
                    break
        except CorruptBatch as error:
            yield Chunk(place, records, position)
            raise Failure(f"{place}: {error.message}") from None
        if position > sent:
            yield Chunk(place, records, position)
