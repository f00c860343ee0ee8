"""Serves the fetch of one ShareFetch: waits for records and acquires them. Kafka's wait is `DelayedShareFetch`."""

from __future__ import annotations

import trio

from odradek.broker.apis.helpers.share_requests import check_partition, topic_name
from odradek.broker.replication.record_reader import visible_end
from odradek.broker.replication.waits import Waiters, tick_after, wake_all
from odradek.broker.requests.context import RequestContext
from odradek.broker.sharing.leader import SharePartitionLeader
from odradek.broker.sharing.reading import Room
from odradek.broker.sharing.sessions import ShareSession, TopicIdPartition
from odradek.coordinator.share_partition.acquiring import Demand
from odradek.wire.errors import ErrorCode, Refusal
from odradek.wire.messages.share_fetch import PartitionData, ShareFetchRequest

Answers = dict[TopicIdPartition, PartitionData]

_BATCH_OPTIMIZED, _RECORD_LIMIT = 0, 1


class ShareFetch:
    def __init__(self, request: ShareFetchRequest, context: RequestContext, session: ShareSession) -> None:
        self._request = request
        self._context = context
        self._session = session
        self._shares = context.services.share_partitions
        self._max_bytes: int = min(request.max_bytes, context.broker.settings["fetch.max.bytes"])
        self._min_bytes = min(request.min_bytes, self._max_bytes)
        self._answers: Answers = {}
        self._leaders: dict[TopicIdPartition, SharePartitionLeader] = {}
        self._waiters: Waiters = {}

    async def serve(self) -> Answers:
        """Answer the partitions that failed, and those that could be read. Raises Refusal for the whole request."""
        self._find_leaders()
        if self._leaders and self._request.max_wait_ms > 0 and not self._is_ready():
            await self._wait()
        if self._leaders:
            await self._collect()
        return self._answers

    def _find_leaders(self) -> None:
        request, session = self._request, self._session
        readable = []
        for key, partition in session.partitions.items():
            partition.topic = partition.topic or topic_name(self._context, key[0])
            try:
                readable.append((check_partition(self._context, partition.topic, key[1]), key))
            except Refusal as refusal:
                self._fail(key, refusal)
        if readable and request.share_acquire_mode not in (_BATCH_OPTIMIZED, _RECORD_LIMIT):
            raise Refusal(ErrorCode.UNKNOWN_SERVER_ERROR)  # as Kafka
        if not request.max_records or not self._max_bytes:
            return
        for topic, key in readable:
            try:
                self._leaders[key] = self._shares.load(session.group_id, topic, key)
            except Refusal as refusal:
                self._fail(key, refusal)

    def _fail(self, key: TopicIdPartition, refusal: Refusal) -> None:
        self._answers[key] = PartitionData(partition_index=key[1], error_code=refusal.code)

    def _fetch_offsets(self) -> dict[TopicIdPartition, int]:
        """Where to read each partition that is loaded, and has room for more records in flight."""
        offsets = {}
        for key, leader in list(self._leaders.items()):
            if leader.closed_by or not leader.partition.is_leader:
                self._fail(key, leader.closed_by or Refusal(ErrorCode.NOT_LEADER_OR_FOLLOWER))
                del self._leaders[key]
            elif leader.is_loaded and (offset := leader.state.next_fetch_offset(leader.rules)) is not None:
                offsets[key] = offset
        return offsets

    # Waiting

    def _is_ready(self) -> bool:
        offsets, available = self._fetch_offsets(), 0
        for key, offset in offsets.items():
            leader = self._leaders[key]
            log = leader.partition.log
            if offset < log.start_offset:
                return True
            if offset < (end := visible_end(log, leader.rules.read_committed)):
                if self._min_bytes <= 1:
                    return True
                try:
                    available += min(log.bytes_between(offset, end), self._max_bytes // len(offsets))
                except Refusal:
                    return True  # reading it will fail in the same way, and report it
        return not self._leaders or (bool(offsets) and available >= self._min_bytes)

    async def _wait(self) -> None:
        watched = [
            watchers
            for leader in self._leaders.values()
            for watchers in (leader.watchers, leader.partition.consumers_watching)
        ]
        deadline = tick_after(trio.current_time(), self._request.max_wait_ms / 1000)
        # Kafka lets a fetch wait to its end even when all its partitions have failed meanwhile.
        outwaits_failures = self._context.broker.settings["strict"]
        try:
            while trio.current_time() < deadline:
                for watchers in watched:
                    watchers[self] = None
                await self._context.services.replicas.deadlines.wait(self._waiters, deadline)
                if self._is_ready() and (self._leaders or not outwaits_failures):
                    return
        finally:
            for watchers in watched:
                watchers.pop(self, None)

    def notify(self) -> None:
        """Wake the fetch: the log has grown, or records have been released or have left the flight."""
        wake_all(self._waiters)

    def note_news(self) -> None:
        """Do nothing: only followers are told of news that does not end a wait."""

    # Acquiring

    async def _collect(self) -> None:
        request, session, max_bytes = self._request, self._session, self._max_bytes
        if buffers := self._context.session.buffers:
            free = buffers.room_for_fetch(max_bytes, is_follower=False)
            max_bytes = await buffers.reserve_fetch(max_bytes, is_follower=False) if free is None else free
        if not self._shares.sessions.is_open(session):
            return  # it ended during the wait, and nothing would release these records before their locks ran out
        offsets = self._fetch_offsets()
        records_left, size = request.max_records, 0
        for key in offsets:
            answer = self._answers[key] = PartitionData(partition_index=key[1])
            if max_bytes < 0:
                answer.error_code = ErrorCode.UNKNOWN_SERVER_ERROR  # as Kafka
            elif records_left > 0:
                demand = Demand(records_left, request.batch_size, request.share_acquire_mode == _RECORD_LIMIT)
                room = Room(max(0, min(max_bytes // len(offsets), max_bytes - size)), at_least_one=not size)
                try:
                    records, acquired = self._leaders[key].acquire(session.member_id, demand, room)
                except Refusal as refusal:
                    answer.error_code = refusal.code
                    continue
                answer.records, answer.acquired_records = records, acquired
                records_left -= sum(each.last_offset - each.first_offset + 1 for each in acquired)
                size += len(records)
                if acquired and key in session.partitions:  # to the back, so that it cannot starve the others
                    session.partitions[key] = session.partitions.pop(key)
        if buffers:
            buffers.hold_fetch(size, is_follower=False)
