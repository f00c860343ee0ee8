"""Copies partitions from one leader: fetch, append, and fetch again from the new log end offset.

Kafka's counterpart is `ReplicaFetcherThread`.

It holds a fetch session (KIP-227), so a request names only the partitions that have moved.
"""

from __future__ import annotations

import math
from collections.abc import Awaitable, Callable
from contextlib import suppress

import msgspec
import trio

from odradek.broker.metadata.context import BrokerContext
from odradek.broker.metadata.controller_client import ControllerClient
from odradek.broker.metadata.peers import Peers
from odradek.broker.network.client import Client, ConnectionFailed
from odradek.broker.replication.fetch_session import next_epoch
from odradek.broker.replication.partition import Partition
from odradek.broker.replication.throttle import ReplicationQuota
from odradek.broker.replication.truncation import restart_within_leader, truncate_to_common_history
from odradek.wire.errors import ErrorCode, Refusal
from odradek.wire.messages.fetch import (
    UNKNOWN_HIGH_WATERMARK,
    UNSTATED_HIGH_WATERMARK,
    FetchPartition,
    FetchRequest,
    FetchResponse,
    FetchTopic,
    ForgottenTopic,
    PartitionData,
    ReplicaState,
)

# Most failures mean only that one of the two brokers has yet to hear the latest metadata, so retries start soon.
_FIRST_PAUSE_S = 0.005
_SHARED_TIMEOUT_S = 0.05  # so a fetch may time out this much later than `replica.socket.timeout.ms` says

_Key = tuple[bytes, int]


class _FetchState(msgspec.Struct, eq=False):
    """One partition in one leader epoch. A reply is used only by the very state that asked for it."""

    partition: Partition
    leader_epoch: int
    asked: bool = False
    """Until then it takes nothing from a reply. A session tells each change once, so it asks to be told again."""
    is_behind: bool = True  # the leader's high watermark, as far as we know
    saved_start_offset: int = 0
    pause_s: float = 0.0
    last_error: ErrorCode = ErrorCode.NONE

    def has_unsaved_start(self) -> bool:
        return self.partition.syncs_acks_all and self.saved_start_offset < self.partition.log.start_offset

    def start_offset(self) -> int:
        """The log start offset that the leader is told."""
        return self.saved_start_offset if self.has_unsaved_start() else self.partition.log.start_offset


class ReplicaFetcher:
    def __init__(
        self,
        broker: BrokerContext,
        leader: int,
        controller: ControllerClient,
        peers: Peers,
        throttle: ReplicationQuota,
        checkpoint: Callable[[], Awaitable[None]],
    ) -> None:
        self._broker = broker
        self._controller = controller
        self._peers = peers
        self._throttle = throttle
        self._checkpoint = checkpoint
        self.leader = leader
        self._states: dict[_Key, _FetchState] = {}
        self._moved: dict[_Key, None] = {}  # the leader's session has yet to hear of these
        self._forgotten: dict[_Key, None] = {}
        self._delayed: dict[_Key, float] = {}  # failed or throttled, and out of the session until this time
        self._session_id = 0
        self._session_epoch = 0
        self._broker_epoch = -1
        self._pause_s = 0.0
        self._pause = trio.CancelScope()
        self._round = trio.CancelScope()
        self._fetched_now: trio.Event | None = None  # while somebody waits in `fetch_now`
        self._running = trio.CancelScope()

    @property
    def is_empty(self) -> bool:
        return not self._states

    def add(self, partition: Partition) -> None:
        key = (partition.topic_id, partition.index)
        state = self._states.get(key)
        if state is None or state.leader_epoch != partition.leader_epoch:
            self._states[key] = _FetchState(partition, partition.leader_epoch)
            self._delayed.pop(key, None)
            self._ask_for(key)
            self.retry_now()

    def remove(self, partition: Partition) -> None:
        key = (partition.topic_id, partition.index)
        del self._states[key]
        self._delayed.pop(key, None)
        self._stop_asking_for(key)

    def retry_now(self) -> None:
        self._pause_s = 0.0
        self._pause.cancel()

    async def fetch_now(self) -> None:
        """Abandon the fetch that waits at the leader, and return after one that does not wait, or once closed."""
        if self._fetched_now is None:
            self._fetched_now = trio.Event()
        self._round.cancel()
        await self._fetched_now.wait()

    def close(self) -> None:
        self._running.cancel()
        if self._fetched_now is not None:
            self._fetched_now.set()

    def _ask_for(self, key: _Key) -> None:
        self._forgotten.pop(key, None)
        self._moved[key] = None

    def _stop_asking_for(self, key: _Key) -> None:
        self._moved.pop(key, None)
        self._forgotten[key] = None

    def _longer(self, pause_s: float) -> float:
        longest_s: float = self._broker.settings["replica.fetch.backoff.ms"] / 1000
        return max(_FIRST_PAUSE_S, min(2 * pause_s, longest_s))

    async def _sleep_until(self, deadline: float) -> None:
        with trio.CancelScope(deadline=deadline) as self._pause:
            await trio.sleep_forever()

    async def run(self) -> None:
        with self._running:
            while True:
                try:
                    await self._fetch_until_failure()
                except (ConnectionFailed, Refusal, trio.TooSlowError) as failure:
                    self._broker.log.debug("Fetching from broker %d failed: %r", self.leader, failure)
                self._pause_s = self._longer(self._pause_s)
                await self._sleep_until(trio.current_time() + self._pause_s)

    async def _fetch_until_failure(self) -> None:
        settings = self._broker.settings
        timeout_s = (settings["replica.socket.timeout.ms"] + settings["replica.fetch.wait.max.ms"]) / 1000
        self._session_epoch = 0  # the last reply may have been lost, so start afresh
        with trio.fail_after(timeout_s):
            client = await self._peers.connect(self.leader)
        try:
            while True:
                await self._until_ready_to_ask()
                # A cancel scope costs a tenth of a round, so the rounds that follow each other at once share one.
                last_start = trio.current_time() + _SHARED_TIMEOUT_S
                with trio.move_on_at(last_start + timeout_s) as self._round:
                    await self._fetch_while_ready(client, last_start)
                if self._round.cancelled_caught:
                    raise trio.TooSlowError
        finally:
            client.close()

    async def _fetch_while_ready(self, client: Client, last_start: float) -> None:
        while True:
            fetched_now = self._fetched_now
            await self._process(await client.request(self._next_request()), client)
            self._pause_s = 0.0
            if self._round.cancel_called:
                return
            if fetched_now is not None:
                self._fetched_now = None
                fetched_now.set()
            if self._may_have_to_wait() or trio.current_time() > last_start:
                return

    def _may_have_to_wait(self) -> bool:
        """Whether `_until_ready_to_ask` has anything to do."""
        for key in self._moved:
            state = self._states[key]
            if not state.partition.is_synced() or state.has_unsaved_start():
                return True
        return bool(self._delayed) or not self._states

    async def _until_ready_to_ask(self) -> None:
        may_save = True
        while True:
            for key in [key for key, until in self._delayed.items() if until <= trio.current_time()]:
                del self._delayed[key]
                if not self._hold_back(key):
                    self._ask_for(key)
            if len(self._delayed) == len(self._states):
                await self._sleep_until(min(self._delayed.values(), default=math.inf))
                continue
            # A fetch vouches for all before its offset, so what must be synced is synced first.
            moved = [self._states[key] for key in self._moved]
            unsynced = next((state.partition for state in moved if not state.partition.is_synced()), None)
            if unsynced is not None:
                with trio.CancelScope() as self._pause:
                    await unsynced.progress()
            elif may_save and (states := [state for state in moved if state.has_unsaved_start()]):
                may_save = False
                await self._save_start_offsets(states)
            else:
                return

    async def _save_start_offsets(self, states: list[_FetchState]) -> None:
        """Write start offsets down before a fetch reports them: DeleteRecords is acknowledged on that report."""
        starts = {state: state.partition.log.start_offset for state in states}
        with suppress(Refusal):  # on a full disk fetches go on with the old ones, to learn what else may be deleted
            await self._checkpoint()
            for state, offset in starts.items():
                state.saved_start_offset = offset

    def _next_request(self) -> FetchRequest:
        broker, settings = self._broker, self._broker.settings
        if self._broker_epoch != self._controller.broker_epoch:
            self._broker_epoch, self._session_epoch = self._controller.broker_epoch, 0
        if self._session_epoch == 0:
            self._moved = {key: None for key in self._states if key not in self._delayed}
            self._forgotten = {}
        topics: dict[bytes, list[FetchPartition]] = {}
        moved, self._moved = self._moved, {}
        for key in moved:
            state = self._states[key]
            topics.setdefault(key[0], []).append(self._position(state))
            if state.has_unsaved_start():
                self._moved[key] = None
        forgotten: dict[bytes, list[int]] = {}
        for topic_id, index in self._forgotten:
            forgotten.setdefault(topic_id, []).append(index)
        self._forgotten = {}
        wait_ms = settings["replica.fetch.wait.max.ms"] if self._fetched_now is None else 0
        if self._delayed:
            wait_ms = min(wait_ms, math.ceil((min(self._delayed.values()) - trio.current_time()) * 1000))
        return FetchRequest(
            replica_state=ReplicaState(replica_id=broker.id, replica_epoch=self._broker_epoch),
            max_wait_ms=wait_ms,
            min_bytes=settings["replica.fetch.min.bytes"],
            max_bytes=settings["replica.fetch.response.max.bytes"],
            session_id=self._session_id,
            session_epoch=self._session_epoch,
            topics=[FetchTopic(topic_id=topic_id, partitions=asked) for topic_id, asked in topics.items()],
            forgotten_topics_data=[ForgottenTopic(topic_id=key, partitions=gone) for key, gone in forgotten.items()],
        )

    def _position(self, state: _FetchState) -> FetchPartition:
        has_heard_all, state.asked = state.asked, True
        log, max_bytes = state.partition.log, self._broker.settings["replica.fetch.max.bytes"]
        if self._is_throttled(state):
            max_bytes = min(max_bytes, self._throttle.bytes_per_s)
        return FetchPartition(
            partition=state.partition.index,
            current_leader_epoch=state.leader_epoch,
            fetch_offset=log.end_offset,
            last_fetched_epoch=log.epochs.latest_epoch,
            log_start_offset=state.start_offset(),
            partition_max_bytes=max_bytes,
            high_watermark=UNSTATED_HIGH_WATERMARK if has_heard_all else UNKNOWN_HIGH_WATERMARK,
        )

    async def _process(self, response: FetchResponse, client: Client) -> None:
        if response.error_code:
            raise Refusal(ErrorCode(response.error_code))
        self._session_id = response.session_id
        self._session_epoch = next_epoch(self._session_epoch) if response.session_id else 0
        throttled_bytes = 0
        for topic in response.responses:
            for data in topic.partitions:
                key = (topic.topic_id, data.partition_index)
                state = self._states.get(key)
                if state is None or not state.asked:
                    continue
                if data.records and self._is_throttled(state):
                    throttled_bytes += len(data.records)
                try:
                    await self._apply(key, state, data, client)
                except Refusal as refusal:
                    if self._states.get(key) is state:
                        self._delay(key, state, refusal)
        if throttled_bytes:
            self._throttle.charge(throttled_bytes)
            for key in self._states:
                self._hold_back(key)

    def _is_throttled(self, state: _FetchState) -> bool:
        partition = state.partition
        return state.is_behind and self._broker.id not in partition.state.isr and self._throttle.covers(partition)

    def _hold_back(self, key: _Key) -> bool:
        """Take the partition out of the session if the throttle says so. The others of this fetcher go on."""
        state = self._states[key]
        if not self._is_throttled(state) or not (delay_s := self._throttle.delay_s()):
            return False
        state.asked = False
        self._delayed[key] = trio.current_time() + delay_s
        self._stop_asking_for(key)
        return True

    async def _apply(self, key: _Key, state: _FetchState, data: PartitionData, client: Client) -> None:
        partition, log = state.partition, state.partition.log
        state.saved_start_offset = state.start_offset()  # a cut may have lowered it
        before = (log.start_offset, log.end_offset, log.epochs.latest_epoch)
        if data.error_code == ErrorCode.OFFSET_OUT_OF_RANGE:
            if not await restart_within_leader(self._broker, partition, client, lambda: self._states.get(key) is state):
                raise Refusal(ErrorCode.OFFSET_OUT_OF_RANGE)  # the pause keeps a leader that says so again from a flood
            state.pause_s, state.is_behind = 0.0, True
            self._ask_for(key)  # at once: during a pause, retention could delete the new start too
            return
        if data.error_code:
            raise Refusal(ErrorCode(data.error_code))
        if data.diverging_epoch.end_offset >= 0:
            truncate_to_common_history(self._broker, partition, data.diverging_epoch)
            state.asked = False  # the high watermark of this reply is of no use to a log that diverges
        else:
            assert not isinstance(data.records, list)
            partition.copy_from_leader(data.records or b"", data.high_watermark, data.log_start_offset)
        state.pause_s, state.last_error = 0.0, ErrorCode.NONE
        state.is_behind = log.end_offset < data.high_watermark
        if before != (log.start_offset, log.end_offset, log.epochs.latest_epoch):
            self._ask_for(key)
        elif data.records or data.diverging_epoch.end_offset >= 0:
            raise Refusal(ErrorCode.UNKNOWN_SERVER_ERROR, "Its answer changed nothing.")  # and would come again at once

    def _delay(self, key: _Key, state: _FetchState, refusal: Refusal) -> None:
        if refusal.message and refusal.code != state.last_error:  # only our own log's refusals carry a message
            self._broker.log.warning("%s cannot copy from broker %d: %s", state.partition.name, self.leader, refusal)
        if refusal.code == ErrorCode.KAFKA_STORAGE_ERROR and refusal.message:
            state.partition.callbacks.write_failed(state.partition)
        state.last_error, state.asked = refusal.code, False
        state.pause_s = self._longer(state.pause_s)
        self._delayed[key] = trio.current_time() + state.pause_s
        self._stop_asking_for(key)
