"""Serves one Fetch: sees what there is, waits until it is enough, and reads it. Kafka's wait is `DelayedFetch`."""

from __future__ import annotations

import math
from operator import attrgetter

import trio

from odradek.broker.network.file_range import FileRange
from odradek.broker.replication.fetch_session import CLOSING_EPOCH, NO_SESSION, OPENING_EPOCH, Cursor, FetchSession
from odradek.broker.replication.lending import lend
from odradek.broker.replication.partition import Partition
from odradek.broker.replication.replica_selector import NO_PREFERENCE, preferred_replica, selects_by_rack
from odradek.broker.replication.waits import tick_after
from odradek.broker.requests.context import RequestContext
from odradek.broker.security.access import Operation, Resource
from odradek.storage.segments import LogSlice
from odradek.wire.declaration import Buffer
from odradek.wire.errors import ErrorCode, Refusal
from odradek.wire.messages.fetch import (
    AbortedTransaction,
    EpochEndOffset,
    FetchPartition,
    FetchRequest,
    PartitionData,
)
from odradek.wire.records.batch import CorruptBatch

READ_COMMITTED = 1
DEBUGGING_CONSUMER = -2  # may read from any replica

_FIRST_TO_READ_FROM_FOLLOWERS = 11
_BYTES_PER_STEP = 4 << 20  # then other clients get a turn
_BYTES_PER_PARTITION = 8 << 10  # looking at a partition costs about as much as reading this

_TURN = attrgetter("turn")

Answer = tuple[Cursor, PartitionData]


class _Unknown(Refusal):
    """The partition is not one that this client can be shown to exist. That alone does not end a long poll."""


class Fetch:
    def __init__(self, request: FetchRequest, context: RequestContext, session: FetchSession) -> None:
        self._request = request
        self._context = context
        self._broker = context.broker
        self._services = context.services
        self._session = session
        self._is_full = request.session_epoch in (OPENING_EPOCH, CLOSING_EPOCH)
        self._committed_only = request.isolation_level == READ_COMMITTED and not session.is_follower
        self._max_bytes: int = min(request.max_bytes, context.broker.settings["fetch.max.bytes"])
        self._min_bytes = min(request.min_bytes, self._max_bytes)
        self._rack = (
            request.rack_id if request.rack_id and not session.is_follower and selects_by_rack(self._broker) else ""
        )
        self._needs_leader = session.is_follower or (
            context.version < _FIRST_TO_READ_FROM_FOLLOWERS and session.replica_id != DEBUGGING_CONSUMER
        )
        self._checks = object()  # marks the cursors that this fetch has checked
        self._has_records = False
        self._held_until = math.inf  # by the replication throttle

    async def serve(self) -> list[Answer]:
        """Answer each partition. Raises Refusal if the request fails as a whole."""
        session, authorizer = self._session, self._services.authorizer
        if session.id != NO_SESSION:
            rights = authorizer and (authorizer.changes, self._context.principal, self._context.client_host)
            session.serve_on((self._needs_leader, self._committed_only, self._rack, rights))
        has_known_level = 0 <= self._request.isolation_level <= READ_COMMITTED
        if not has_known_level and any(map(self._exists, session.cursors.values())):
            raise Refusal(ErrorCode.UNKNOWN_SERVER_ERROR)  # Kafka looks at the level only once it has a log to read
        if session.is_follower:
            self._note_follower_positions()
        if self._request.max_wait_ms > 0 and self._min_bytes > 0 and not self._is_ready():
            await self._wait()
        return await self._collect()

    def _note_follower_positions(self) -> None:
        """Tell the leader how far a follower has got.

        Only the arrival of a request proves that it is alive and holds what it says.
        """
        isr_manager, follower = self._services.replicas.isr_manager, self._session.replica_id
        epoch = self._request.replica_state.replica_epoch
        for cursor in list(self._session.notified):
            position = cursor.position
            try:
                if self._check(cursor) is None:
                    isr_manager.follower_fetched(
                        cursor.partition, follower, epoch, position.fetch_offset, position.log_start_offset
                    )
            except Refusal:
                continue  # reading it will fail in the same way, and report it

    def _check(self, cursor: Cursor) -> EpochEndOffset | None:
        """Set the cursor's partition, and return where the fetcher's history leaves its log. Raises Refusal.

        A good result holds while the cursor watches the partition and is not notified.
        """
        if cursor.checked_by is self._checks and cursor.position.fetch_offset >= cursor.partition.log.start_offset:
            return None
        cursor.partition = self._locate(cursor)
        if (divergence := _divergence(cursor.partition, cursor.position)) is None:
            cursor.checked_by = self._checks
        return divergence

    def _locate(self, cursor: Cursor) -> Partition:
        """The replica that may answer for this cursor."""
        session, image, position = self._session, self._broker.metadata.image, cursor.position
        is_deleted = False
        if session.uses_topic_ids:
            if (topic := image.topics_by_id.get(cursor.topic_id)) is not None:
                cursor.name = topic.name
            elif cursor.name:
                is_deleted = True  # the session goes on by the name, which another topic may have taken
            else:
                raise _Unknown(ErrorCode.UNKNOWN_TOPIC_ID)
        name = cursor.name
        if self._services.authorizer is not None and not self._may_read(name):
            raise _Unknown(ErrorCode.TOPIC_AUTHORIZATION_FAILED)
        partition = self._services.replicas.get(name, position.partition)
        if partition is None or is_deleted:
            if image.partition(name, position.partition) is None:
                raise _Unknown(ErrorCode.UNKNOWN_TOPIC_OR_PARTITION)
            if is_deleted:
                raise Refusal(ErrorCode.INCONSISTENT_TOPIC_ID)
            partition = self._services.replicas.held_here(name, position.partition)
        partition.check_epoch(max(position.current_leader_epoch, -1))  # unlike ListOffsets, any negative one is none
        if self._needs_leader:
            followers = partition.leading().followers
            if session.is_follower and session.replica_id not in followers:
                # It may know of a reassignment that we have yet to hear of.
                knows_epoch = position.current_leader_epoch >= 0
                raise Refusal(ErrorCode.UNKNOWN_LEADER_EPOCH if knows_epoch else ErrorCode.NOT_LEADER_OR_FOLLOWER)
        return partition

    def _exists(self, cursor: Cursor) -> bool:
        try:
            self._locate(cursor)
        except Refusal as refusal:
            return not isinstance(refusal, _Unknown)
        return True

    def _may_read(self, topic: str) -> bool:
        return self._session.is_follower or self._context.allows(Operation.READ, Resource.topic(topic))

    def _visible_end(self, partition: Partition) -> int:
        if self._session.is_follower:
            if self._is_throttled(partition) and (delay_s := self._services.replicas.leader_throttle.delay_s()):
                self._held_until = min(self._held_until, trio.current_time() + delay_s)
                return partition.log.start_offset
            return partition.log.end_offset
        return partition.log.last_stable_offset if self._committed_only else partition.log.high_watermark

    def _seeks_admission(self, partition: Partition) -> bool:
        """Whether this is a follower outside the ISR. Each of its fetches is looked at, even if nothing has changed."""
        return self._session.is_follower and self._session.replica_id not in partition.leading().in_sync

    def _is_throttled(self, partition: Partition) -> bool:
        """Whether the replication throttle applies.

        Never a follower that keeps up, since the high watermark waits for it even before it is admitted.
        """
        replicas = self._services.replicas
        return (
            self._seeks_admission(partition)
            and replicas.leader_throttle.covers(partition)
            and partition.leading().followers[self._session.replica_id].caught_up_at < partition.oldest_allowed()
        )

    # Waiting

    async def _wait(self) -> None:
        session, replicas = self._session, self._services.replicas
        started = trio.current_time()
        deadline = tick_after(started, self._request.max_wait_ms / 1000)
        while True:
            if session.is_follower:
                longest_s = replicas.fetch_sessions.longest_wait_s(session.replica_id)
                deadline = min(deadline, started + longest_s, self._held_until)
            await replicas.deadlines.wait(session.waiters, deadline)
            if trio.current_time() >= deadline or self._is_ready():
                return

    def _is_ready(self) -> bool:
        """Whether there is enough to answer. If not, every cursor is left watching its partition."""
        session = self._session
        available = unknown = 0
        for cursor in list(session.notified):
            position = cursor.position
            try:
                if self._check(cursor) is not None or self._cannot_wait(cursor, partition := cursor.partition):
                    return True
                end = self._visible_end(partition)
                if position.fetch_offset < end:
                    if self._min_bytes == 1 or position.partition_max_bytes < 0:
                        return True
                    size = partition.log.bytes_between(position.fetch_offset, end)
                    available += min(size, max(position.partition_max_bytes, 1))
                elif (self._is_full or not _has_moved(cursor, partition)) and not self._seeks_admission(partition):
                    del session.notified[cursor]
                cursor.watch(partition)
            except _Unknown:
                unknown += 1
            except Refusal:
                return True
        return available >= self._min_bytes or unknown == len(session.cursors)

    def _cannot_wait(self, cursor: Cursor, partition: Partition) -> bool:
        if not self._session.is_follower:
            return bool(self._rack) and self._redirection(cursor, partition) != NO_PREFERENCE
        # DeleteRecords waits for followers to learn the new start, and their own consumers for the watermark.
        return self._session.id != NO_SESSION and (
            cursor.sent_start_offset != partition.log.start_offset
            or (cursor.sent_high_watermark != partition.log.high_watermark and selects_by_rack(self._broker))
        )

    def _redirection(self, cursor: Cursor, partition: Partition) -> int:
        return preferred_replica(self._broker, partition, self._rack, cursor.position.fetch_offset)

    # Reading

    async def _collect(self) -> list[Answer]:
        """Read the partitions. A full fetch hears of every partition, an incremental one only of those with news."""
        session = self._session
        answers: list[Answer] = []
        unknown: list[Answer] = []
        bytes_left, work, copied = self._max_bytes, 0, 0
        if buffers := self._context.session.buffers:
            if (room := buffers.room_for_fetch(bytes_left, session.is_follower)) is None:
                room = await buffers.reserve_fetch(bytes_left, session.is_follower)
                self._checks = object()
            bytes_left = room
        # A negative budget fails only the session's first partition, which may be one without news.
        due = session.cursors.values() if self._is_full or bytes_left < 0 else session.notified
        for cursor in sorted(due, key=_TURN):
            if work > _BYTES_PER_STEP:
                if buffers:
                    buffers.hold_fetch(copied + bytes_left, session.is_follower)
                await trio.lowlevel.checkpoint()
                work, self._checks = 0, object()
            work += _BYTES_PER_PARTITION
            try:
                data, has_news = self._read(cursor, bytes_left)
            except Refusal as refusal:
                is_unknown = isinstance(refusal, _Unknown)
                (unknown if is_unknown else answers).append((cursor, _failure(cursor, refusal.code, is_unknown)))
                session.notified[cursor] = None
                if not is_unknown:
                    bytes_left = max(0, bytes_left)
                continue
            if has_news or self._is_full:
                answers.append((cursor, data))
            size = len(data.records or b"")
            bytes_left, work = max(0, bytes_left - size), work + size
            if size and not isinstance(data.records, FileRange):
                copied += size
        if buffers:
            buffers.hold_fetch(copied, session.is_follower)
        return answers + self._response_order(unknown) if unknown else answers

    def _response_order(self, unknown: list[Answer]) -> list[Answer]:
        """Sort as Kafka does: partitions that exist, then unknown ids, then the rest. A new session keeps the order."""
        unknown.sort(key=lambda answer: answer[1].error_code != ErrorCode.UNKNOWN_TOPIC_ID)
        if self._is_full:
            for cursor, _ in unknown:
                cursor.turn = next(self._session.turns)
        return unknown

    def _read(self, cursor: Cursor, bytes_left: int) -> tuple[PartitionData, bool]:
        divergence = self._check(cursor)
        partition, position, notified = cursor.partition, cursor.position, self._session.notified
        log, end = partition.log, self._visible_end(partition)
        data = PartitionData(
            partition_index=position.partition,
            high_watermark=log.high_watermark,
            last_stable_offset=log.last_stable_offset,
            log_start_offset=log.start_offset,
            aborted_transactions=[] if self._committed_only else None,
            records=b"",
        )
        has_news = True
        if divergence is not None:
            data.diverging_epoch, data.aborted_transactions = divergence, None
        elif self._rack and (elsewhere := self._redirection(cursor, partition)) != NO_PREFERENCE:
            data.preferred_read_replica, data.aborted_transactions = elsewhere, None
        elif position.fetch_offset >= end:
            has_news = self._is_full or _has_moved(cursor, partition)
            if self._session.id != NO_SESSION and not self._seeks_admission(partition):
                notified.pop(cursor, None)
                cursor.watch(partition)
        elif self._read_records(partition, position, end, bytes_left, data):
            notified[cursor] = None
            if not self._is_full:
                cursor.turn = next(self._session.turns)  # to the back, so that a busy partition cannot starve others
        else:
            has_news = _has_moved(cursor, partition)
        cursor.sent_high_watermark, cursor.sent_start_offset = log.high_watermark, log.start_offset
        return data, has_news

    def _read_records(
        self, partition: Partition, position: FetchPartition, end: int, bytes_left: int, data: PartitionData
    ) -> bool:
        """Read one partition's records.

        The first batch of a response comes whole whatever the limits, or a consumer would stall on it (KIP-74).
        """
        max_bytes = min(position.partition_max_bytes, bytes_left)
        if max_bytes < 0:
            raise Refusal(ErrorCode.UNKNOWN_SERVER_ERROR)  # as Kafka, which too notices only when there are records
        if self._has_records and not max_bytes:
            return False
        throttle = self._services.replicas.leader_throttle if self._is_throttled(partition) else None
        if throttle:
            max_bytes = min(max_bytes, throttle.bytes_per_s)
        found, records = self._find_records(partition, position.fetch_offset, max_bytes, end)
        if not found.size:
            data.aborted_transactions = None  # as Kafka has it when the first batch does not fit
            return False
        if throttle:
            throttle.charge(found.size)
        data.records = records
        if self._committed_only:
            data.aborted_transactions = [
                AbortedTransaction(producer_id=aborted.producer_id, first_offset=aborted.first_offset)
                for aborted in partition.log.aborted_between(position.fetch_offset, found.next_offset)
            ]
        self._has_records = True
        return True

    def _find_records(self, partition: Partition, offset: int, max_bytes: int, end: int) -> tuple[LogSlice, Buffer]:
        log, at_least_one = partition.log, not self._has_records
        located = None
        try:
            # A follower gets a copy: it reads above the high watermark, where a new leader's records may replace
            # ours.
            if not self._session.is_follower and self._context.session.sends_files:
                located = log.locate(offset, max_bytes, end, at_least_one)
                if (lent := lend(self._services.replicas.log_manager.checker, partition, offset, located)) is not None:
                    return located, lent
            found = log.read(offset, max_bytes, end, at_least_one, located)
        except CorruptBatch:
            if partition.is_under_repair:
                raise Refusal(ErrorCode.NOT_LEADER_OR_FOLLOWER) from None  # a sound replica is about to take over
            raise
        return found, found.data()


def _divergence(partition: Partition, position: FetchPartition) -> EpochEndOffset | None:
    """Where the fetcher's history leaves ours, if it does (KIP-595). Refuses an offset outside the log."""
    log = partition.log
    if position.fetch_offset < log.start_offset:
        raise Refusal(ErrorCode.OFFSET_OUT_OF_RANGE)
    if position.last_fetched_epoch >= 0:
        epoch, end_offset = log.epochs.end_of(position.last_fetched_epoch, log.end_offset)
        if end_offset < 0:
            raise Refusal(ErrorCode.OFFSET_OUT_OF_RANGE)
        if epoch < position.last_fetched_epoch or end_offset < position.fetch_offset:
            return EpochEndOffset(epoch=epoch, end_offset=end_offset)
    if position.fetch_offset > log.end_offset:
        raise Refusal(ErrorCode.OFFSET_OUT_OF_RANGE)
    return None


def _has_moved(cursor: Cursor, partition: Partition) -> bool:
    log = partition.log
    return cursor.sent_high_watermark != log.high_watermark or cursor.sent_start_offset != log.start_offset


def _failure(cursor: Cursor, code: ErrorCode, is_unknown: bool) -> PartitionData:
    cursor.sent_high_watermark = -1  # so that the end of the trouble is news too
    # The records are empty, never null: librdkafka would fail the whole response.
    return PartitionData(
        partition_index=cursor.position.partition,
        error_code=code,
        high_watermark=-1,
        aborted_transactions=[] if is_unknown else None,
        records=b"",
    )
